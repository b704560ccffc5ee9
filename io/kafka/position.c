#include "io/kafka/position.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#define MASK '#' /* No topic's name has it. */
/* Of a key and of a value, so that a fingerprint costs the same for any record. */
#define FINGERPRINTED_BYTES 128

typedef struct masked_name {
    char text[18];
} masked_name;

static masked_name mask(const char *topic) {
    masked_name name;
    (void)snprintf(name.text, sizeof name.text, "%c%016" PRIx64, MASK,
                   (uint64_t)XXH3_64bits(topic, strlen(topic)));
    return name;
}

bool hr_kafka_point_is_masked(const hr_kafka_point *point) { return point->next.topic[0] == MASK; }

uint64_t hr_kafka_fingerprint(const rd_kafka_message_t *record) {
    const uint64_t time_ms = (uint64_t)rd_kafka_message_timestamp(record, NULL);
    const uint64_t of_key = XXH3_64bits_withSeed(
        record->key, HR_MIN(record->key_len, FINGERPRINTED_BYTES), time_ms + record->key_len);
    return XXH3_64bits_withSeed(record->payload, HR_MIN(record->len, FINGERPRINTED_BYTES),
                                of_key + record->len);
}

static void sort(hr_kafka_position position) {
    if (position.count > 1)
        qsort(position.points, position.count, sizeof(hr_kafka_point), hr_kafka_offset_compare);
}

void hr_kafka_position_encode(hr_kafka_position position, bool secret_topics, hr_buffer *out) {
    sort(position);
    hr_put_u64(out, position.subscription);
    hr_put_u64(out, position.awaits_topics);
    hr_put_u64(out, position.has_end);
    hr_put_u64(out, position.count);
    for (size_t i = 0; i < position.count; i++) {
        const hr_kafka_point *point = &position.points[i];
        const masked_name masked = mask(point->next.topic);
        hr_put_text(out, hr_text_of(secret_topics ? masked.text : point->next.topic));
        hr_put_i64(out, point->next.partition);
        hr_put_i64(out, point->next.offset);
        hr_put_i64(out, point->last);
        hr_put_i64(out, point->identity.topic_id);
        hr_put_i64(out, point->identity.witness);
        hr_put_u64(out, point->identity.fingerprint);
    }
}

hr_status hr_kafka_position_decode(hr_arena *arena, hr_text bytes, hr_kafka_position *out,
                                   hr_error *err) {
    hr_decoder in = {bytes};
    out->subscription = hr_get_u64(&in);
    out->awaits_topics = hr_get_u64(&in) != 0;
    out->has_end = hr_get_u64(&in) != 0;
    out->count = hr_get_count(&in);
    out->points = HR_ARENA_ARRAY(arena, hr_kafka_point, out->count);
    if (out->points == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < out->count && !in.failed; i++) {
        hr_kafka_point *point = &out->points[i];
        point->next.topic = hr_arena_string(arena, hr_get_text(&in));
        if (point->next.topic == NULL) return HR_FAIL_MEMORY(err);
        const uint64_t partition = hr_get_u64(&in);
        point->next.partition = (int32_t)(partition & INT32_MAX);
        point->next.offset = hr_get_i64(&in);
        point->last = hr_get_i64(&in);
        point->identity.topic_id = hr_get_i64(&in);
        point->identity.witness = hr_get_i64(&in);
        point->identity.fingerprint = hr_get_u64(&in);
        in.failed |= partition > INT32_MAX || point->next.offset < 0 || point->last < 0;
    }
    if (in.failed || in.rest.size > 0)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint's Kafka offsets can't be read");
    sort(*out);
    return HR_OK;
}

/* In the form that the option startingOffsets takes. */
static void write_offsets(const hr_kafka_position *position, bool lasts, hr_buffer *out) {
    hr_buffer_char(out, '{');
    for (size_t i = 0; i < position->count; i++) {
        const hr_kafka_point *point = &position->points[i];
        if (i > 0 && strcmp(point[-1].next.topic, point->next.topic) == 0)
            hr_buffer_char(out, ',');
        else
            hr_buffer_printf(
                out, "%s\"%s\":{", i > 0 ? "}," : "",
                hr_kafka_topic_shown(point->next.topic, hr_kafka_point_is_masked(point)));
        hr_buffer_printf(out, "\"%" PRId32 "\":%" PRId64, point->next.partition,
                         lasts ? point->last : point->next.offset);
    }
    hr_buffer_string(out, position->count > 0 ? "}}" : "}");
}

void hr_kafka_position_explain(hr_text bytes, hr_buffer *out) {
    hr_arena arena = {0};
    hr_kafka_position position;
    hr_error ignored;
    if (hr_kafka_position_decode(&arena, bytes, &position, &ignored) == HR_OK) {
        write_offsets(&position, false, out);
        if (position.has_end) {
            hr_buffer_string(out, " of ");
            write_offsets(&position, true, out);
        }
    }
    hr_arena_free(&arena);
}

static int compare_topics(const void *left, const void *right) {
    return strcmp(((const hr_kafka_offset *)left)->topic, ((const hr_kafka_offset *)right)->topic);
}

static hr_kafka_point *find(const hr_kafka_position *position, const char *name,
                            int32_t partition) {
    const hr_kafka_offset wanted = {name, partition};
    if (position->count == 0) return NULL;
    return bsearch(&wanted, position->points, position->count, sizeof(hr_kafka_point),
                   partition == HR_KAFKA_ANY_PARTITION ? compare_topics : hr_kafka_offset_compare);
}

hr_kafka_point *hr_kafka_position_find(const hr_kafka_position *position, const char *topic,
                                       int32_t partition) {
    hr_kafka_point *point = find(position, topic, partition);
    return point != NULL ? point : find(position, mask(topic).text, partition);
}

bool hr_kafka_position_is_subscribed(const hr_kafka_position *position, const hr_kafka_point *point,
                                     const hr_kafka_source_options *options) {
    const hr_kafka_offset *at = &point->next;
    if (position->subscription == options->subscription) return true;
    if (options->pattern != NULL)
        return !hr_kafka_point_is_masked(point) && hr_kafka_may_read(options, at->topic);
    for (size_t i = 0; i < options->named.count; i++) {
        const hr_kafka_offset *named = &options->named.items[i];
        if ((!options->assigned || named->partition == at->partition) &&
            hr_kafka_position_find(position, named->topic, at->partition) == point)
            return true;
    }
    return false;
}

bool hr_kafka_position_is_obsolete(const void *config, hr_text bytes) {
    const hr_kafka_source_options *options = config;
    hr_arena arena = {0};
    hr_kafka_position position;
    hr_error ignored;
    bool is_obsolete = hr_kafka_position_decode(&arena, bytes, &position, &ignored) == HR_OK &&
                       position.subscription != options->subscription;
    for (size_t i = 0; is_obsolete && i < position.count; i++)
        is_obsolete = !hr_kafka_position_is_subscribed(&position, &position.points[i], options);
    hr_arena_free(&arena);
    return is_obsolete;
}
