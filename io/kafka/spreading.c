/* spreading.c: Kafka's partitions as shards, and its topics as conduits. */
#include <ctype.h>
#include <inttypes.h>

#include "io/kafka/columns.h"
#include "io/kafka/kafka.h"
#include "io/kafka/membership.h"
#include "io/kafka/position.h"
#include "io/kafka/sink_options.h"
#include "io/kafka/topics.h"

#define LONGEST_FLOW_NAME 100 /* In a topic's. */
#define TRANSACTION_ALLOWANCE_US HR_MINUTE

static uint32_t count_partitions(hr_text bytes) {
    hr_arena arena = {0};
    hr_kafka_position position;
    uint32_t count = 0;
    if (hr_kafka_position_decode(&arena, bytes, &position, &(hr_error){0}) == HR_OK)
        for (size_t i = 0; i < position.count; i++)
            count = HR_MAX(count, (uint32_t)position.points[i].next.partition + 1);
    hr_arena_free(&arena);
    return count;
}

static hr_status select_points(hr_arena *arena, const hr_text *positions, size_t count,
                               hr_shard shard, hr_buffer *out, hr_error *err) {
    hr_buffer points = {.arena = arena};
    hr_kafka_position each = {0};
    for (size_t i = 0; i < count; i++) {
        HR_TRY(hr_kafka_position_decode(arena, positions[i], &each, err));
        for (const hr_kafka_point *point = each.points; point < each.points + each.count; point++)
            if (hr_shard_has_partition(shard, point->next.partition))
                hr_buffer_append(&points, point, sizeof *point);
    }
    each.points = HR_BUFFER_ITEMS(&points, hr_kafka_point);
    each.count = HR_BUFFER_COUNT(&points, hr_kafka_point);
    hr_kafka_position_encode(each, false, out); /* Secret names are masked already. */
    return points.failed || out->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status select_positions(const hr_text *positions, size_t count, hr_shard shard,
                                  hr_buffer *out, hr_error *err) {
    hr_arena arena = {0};
    const hr_status status = select_points(&arena, positions, count, shard, out, err);
    hr_arena_free(&arena);
    return status;
}

/* These three never look at the topic. */
static uint32_t place(hr_partitioner partitioner, hr_text key, uint32_t partition_count) {
    return (uint32_t)(partitioner == HR_PARTITIONER_MURMUR2 ? rd_kafka_msg_partitioner_murmur2
                      : partitioner == HR_PARTITIONER_CRC32 ? rd_kafka_msg_partitioner_consistent
                                                            : rd_kafka_msg_partitioner_fnv1a)(
        NULL, key.data, key.size, (int32_t)partition_count, NULL, NULL);
}

static const char *name_conduit(hr_arena *arena, const hr_conduit *conduit) {
    hr_buffer name = {.arena = arena};
    hr_buffer_string(&name, HR_KAFKA_OWN_PREFIX);
    for (size_t i = 0; i < LONGEST_FLOW_NAME && conduit->flow[i] != '\0'; i++) {
        const unsigned char c = (unsigned char)conduit->flow[i];
        hr_buffer_char(&name, c < 128 && isalnum(c) ? (char)tolower(c) : '_');
    }
    hr_buffer_printf(&name, "-%016" PRIx64 "-%" PRIu32, conduit->id, conduit->number);
    return hr_buffer_terminate(&name);
}

/* Dead letters that are exactly once have to be in the conduit's transactions, so it is then in
 * their cluster. */
static hr_kafka_settings settings_for(hr_arena *arena, const hr_scan *scan, hr_conduit *conduit) {
    const hr_kafka_sink_options *letters = conduit->letters.config;
    if (conduit->letters.sink != &hr_kafka_sink || letters->delivery == NULL)
        return ((const hr_kafka_source_options *)scan->config)->settings;
    hr_kafka_sink_options *sharing = HR_ARENA_ARRAY(arena, hr_kafka_sink_options, 1);
    if (sharing != NULL) {
        *sharing = *letters;
        sharing->shares_transactions = true;
    }
    conduit->letters.config = sharing;
    return letters->settings;
}

static hr_status bind_conduit(hr_arena *arena, const hr_scan *scan, hr_conduit *conduit,
                              hr_error *err) {
    static const uint32_t content_column = 0;
    hr_kafka_settings settings = settings_for(arena, scan, conduit);
    settings.unused = settings.idle_security = NULL;
    conduit->topic = name_conduit(arena, conduit);
    const hr_type *schema = hr_kafka_schema(arena, false);
    hr_kafka_source_options *reading = HR_ARENA_NEW(arena, hr_kafka_source_options, 1);
    hr_kafka_sink_options *writing = HR_ARENA_NEW(arena, hr_kafka_sink_options, 1);
    hr_kafka_offset *named = HR_ARENA_NEW(arena, hr_kafka_offset, 1);
    hr_usage *usage = HR_ARENA_NEW(arena, hr_usage, 1);
    const hr_usage **fields =
        schema == NULL ? NULL : HR_ARENA_NEW(arena, const hr_usage *, schema->field_count);
    if (fields == NULL || arena->failed) return HR_FAIL_MEMORY(err);

    named->topic = conduit->topic;
    *reading = (hr_kafka_source_options){settings,
                                         schema,
                                         .streaming = true,
                                         .named = {named, 1},
                                         .start.everywhere = HR_KAFKA_EARLIEST,
                                         .end.everywhere = HR_KAFKA_LATEST,
                                         .fail_on_data_loss = true,
                                         .max_offsets = INT64_MAX,
                                         .outage_limit_us = 2 * HR_MINUTE,
                                         .is_conduit = true};
    reading->settings.role = HR_KAFKA_CONSUMER;
    hr_kafka_settings_force(arena, &reading->settings, "isolation.level", "read_committed");
    *writing = (hr_kafka_sink_options){
        settings,
        hr_option_push(arena, NULL, "topic", conduit->topic, hr_nowhere()),
        .topic_column = HR_KAFKA_NO_COLUMN,
        .partition_column = 1,
        .headers_column = HR_KAFKA_NO_COLUMN,
        .value = {&content_column, 1},
        .delivery = hr_option_push(arena, NULL, "delivery", "exactly_once", hr_nowhere()),
        .transaction_timeout_us = conduit->interval_us + TRANSACTION_ALLOWANCE_US};
    writing->settings.role = HR_KAFKA_PRODUCER;
    hr_kafka_settings_force(arena, &writing->settings, "message.max.bytes",
                            HR_KAFKA_OWN_RECORD_BYTES);

    conduit->writer = (hr_flow_output){&hr_kafka_sink, writing};
    conduit->source = &hr_kafka_source;
    conduit->source_config = reading;
    conduit->content_column = hr_type_find_field(schema, hr_kafka_source.content_column, 0);
    fields[conduit->content_column] = &hr_usage_all;
    usage->fields = fields;
    conduit->usage = usage;
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_kafka_own_topic topic_of(const hr_conduit *conduit) {
    const hr_kafka_source_options *options = conduit->source_config;
    return (hr_kafka_own_topic){&options->settings, conduit->topic, conduit->partition_count};
}

static hr_status create_conduit(const hr_conduit *conduit, hr_error *err) {
    return hr_kafka_topic_create(topic_of(conduit), err);
}

static hr_status remove_conduit(const hr_conduit *conduit, hr_error *err) {
    return hr_kafka_topic_delete(topic_of(conduit), err);
}

static hr_status trim_conduit(const hr_conduit *conduit, hr_text bytes, hr_error *err) {
    hr_arena arena = {0};
    hr_kafka_position position;
    hr_status status = hr_kafka_position_decode(&arena, bytes, &position, err);
    for (size_t i = 0; status == HR_OK && i < position.count; i++)
        status = hr_kafka_topic_trim(topic_of(conduit), position.points[i].next.partition,
                                     position.points[i].next.offset, err);
    hr_arena_free(&arena);
    return status;
}

const hr_spreading hr_kafka_spreading = {
    .count_partitions = count_partitions,
    .select = select_positions,
    .place = place,
    .bind_conduit = bind_conduit,
    .create_conduit = create_conduit,
    .remove_conduit = remove_conduit,
    .trim_conduit = trim_conduit,
    .join = hr_kafka_join,
    .poll = hr_kafka_poll_group,
    .release = hr_kafka_release_shards,
    .leave = hr_kafka_leave,
};
