#include <inttypes.h>

#include "io/kafka/kafka.h"
#include "io/kafka/locate.h"
#include "io/kafka/reader.h"
#include "io/kafka/sink_options.h"

typedef struct source {
    hr_kafka_source_options options; /* For its shard. */
    hr_source_context context;       /* With those. */
    hr_kafka_ledger ledger;
    hr_kafka_cluster cluster;
    hr_kafka_monitor *monitor;
    hr_kafka_reader *readers[HR_MAX_WORKERS];
    bool awaits_topics;
} source;

/* Clusters are not compared, since one may have several addresses. */
static bool is_fed_by_earlier_flow(const hr_pin_context *context) {
    for (size_t i = 0; i < context->earlier_output_count; i++) {
        if (context->earlier_outputs[i].sink != &hr_kafka_sink) continue;
        const hr_kafka_sink_options *sink = context->earlier_outputs[i].config;
        if (sink->topic == NULL || hr_kafka_may_read(context->config, sink->topic->value))
            return true;
    }
    return false;
}

/* Appends where a new flow starts or, given `stored`, only checks that. */
static hr_status inspect(const hr_pin_context *context, const hr_text *stored, hr_buffer *out,
                         hr_error *err) {
    const hr_kafka_source_options *options = context->config;
    hr_kafka_cluster cluster = {0};
    hr_kafka_survey survey = {&cluster,
                              {options, context->host, context->flow},
                              context->starts_later,
                              is_fed_by_earlier_flow(context)};
    hr_kafka_position position;
    hr_status status = hr_kafka_cluster_open(&cluster, options, false, err);
    if (status == HR_OK && stored != NULL) {
        status = hr_kafka_locate_stored(&survey, *stored, &position, err);
    } else if (status == HR_OK) {
        status = hr_kafka_locate_start(&survey, context->shared, &position, err);
        if (status == HR_OK) hr_kafka_position_encode(position, options->secret_topics, out);
    }
    hr_arena_free(&survey.arena);
    hr_kafka_cluster_close(&cluster);
    return status;
}

static hr_status source_pin(const hr_pin_context *context, hr_buffer *position, hr_error *err) {
    HR_TRY(inspect(context, NULL, position, err));
    return position->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status source_check_replay(const hr_pin_context *context, hr_text position,
                                     hr_error *err) {
    const hr_kafka_source_options *options = context->config;
    if (!options->fail_on_data_loss || hr_kafka_position_is_obsolete(options, position))
        return HR_OK;
    return inspect(context, &position, NULL, err);
}

static void source_close(void *self) {
    source *kafka = self;
    hr_kafka_monitor_stop(kafka->monitor);
    for (size_t i = 0; i < HR_COUNT_OF(kafka->readers); i++)
        hr_kafka_reader_close(kafka->readers[i]);
    hr_kafka_cluster_close(&kafka->cluster);
    hr_kafka_ledger_close(&kafka->ledger);
    hr_free(kafka);
}

static void warn_of_absence(const hr_kafka_ledger *ledger, hr_kafka_offsets partitions) {
    const hr_kafka_source_options *options = ledger->options;
    const hr_kafka_judge *judge = &ledger->judge;
    if (options->pattern != NULL && partitions.count == 0 && options->shard.index == 0)
        hr_log(judge->host, HR_LOG_WARNING, "flow \"%s\": no topic at %s matches \"%s\"%s",
               judge->flow, options->settings.brokers, hr_option_shown(options->pattern),
               ledger->bounded ? "" : "; waiting for one");
    for (size_t i = 0; i < options->named.count; i++) {
        const hr_kafka_offset *named = &options->named.items[i];
        if (hr_shard_has_partition(options->shard, named->partition) &&
            hr_kafka_offsets_find(partitions, named->topic, named->partition) == NULL)
            hr_log(judge->host, HR_LOG_WARNING, "flow \"%s\": %s does not exist at %s%s",
                   judge->flow, hr_kafka_label_of(named, options->secret_topics).text,
                   options->settings.brokers, ledger->bounded ? "" : "; waiting for it");
    }
}

static hr_status fill_ledger(hr_kafka_ledger *ledger, hr_kafka_survey *survey, hr_error *err) {
    const hr_text stored = ledger->context->position;
    hr_kafka_position position;
    HR_TRY(stored.size > 0 ? hr_kafka_locate_stored(survey, stored, &position, err)
                           : hr_kafka_locate_start(survey, NULL, &position, err));
    warn_of_absence(ledger, survey->partitions);
    for (size_t i = 0; i < position.count; i++) {
        const hr_kafka_point *point = &position.points[i];
        hr_kafka_partition partition;
        HR_TRY(hr_kafka_ledger_draft(ledger, &point->next, &partition, err));
        partition.identity = point->identity;
        partition.start = point->next.offset;
        partition.end = survey->ends.items[i].offset;
        partition.sampled_us = survey->sampled_us;
        if (ledger->bounded) partition.last = position.has_end ? point->last : partition.end;
        HR_TRY(hr_kafka_ledger_add(ledger, &partition, err));
    }
    return HR_OK;
}

static hr_status start(source *kafka, const hr_source_context *context, hr_error *err) {
    hr_kafka_ledger *ledger = &kafka->ledger;
    HR_TRY(hr_kafka_ledger_open(ledger, context, err));
    if (context->connector.shard.index == 0)
        hr_kafka_note_unused(&ledger->options->settings, &context->connector);
    HR_TRY(hr_kafka_cluster_open(&kafka->cluster, ledger->options, false, err));
    hr_kafka_survey survey = {&kafka->cluster, ledger->judge, .fixes_end = ledger->bounded};
    const hr_status status = fill_ledger(ledger, &survey, err);
    kafka->awaits_topics = survey.awaits_topics;
    hr_arena_free(&survey.arena);
    HR_TRY(status);
    HR_TRY(hr_kafka_monitor_start(&kafka->cluster, ledger, &kafka->monitor, err));
    for (uint32_t i = 0; i < context->connector.lane_count; i++)
        HR_TRY(hr_kafka_reader_open(ledger, kafka->monitor, i, &kafka->readers[i], err));
    return HR_OK;
}

static hr_status source_open(const hr_source_context *context, void **self, hr_error *err) {
    source *kafka = HR_NEW(source, 1);
    if (kafka == NULL) return HR_FAIL_MEMORY(err);
    kafka->options = *(const hr_kafka_source_options *)context->connector.config;
    kafka->options.shard = context->connector.shard;
    kafka->context = *context;
    kafka->context.connector.config = &kafka->options;
    const hr_status status = start(kafka, &kafka->context, err);
    if (status == HR_OK)
        *self = kafka;
    else
        source_close(kafka);
    return status;
}

static hr_status source_plan(void *self, bool *has_input, hr_error *err) {
    source *kafka = self;
    if (!kafka->ledger.bounded) hr_kafka_monitor_refresh(kafka->monitor);
    return hr_kafka_ledger_plan(&kafka->ledger, has_input, err);
}

static int64_t source_planned_as_of(void *self) {
    return ((source *)self)->ledger.planned_as_of_us;
}

static hr_status source_read(void *self, uint32_t lane, hr_arena *arena, hr_batch *out,
                             hr_read_state *state, hr_error *err) {
    const source *kafka = self;
    return hr_kafka_reader_read(kafka->readers[lane], arena, out, state, err);
}

static uint32_t source_splits(void *self, uint32_t lane, const hr_split **splits) {
    const source *kafka = self;
    return hr_kafka_reader_splits(kafka->readers[lane], splits);
}

static int64_t source_listed_us(void *self, uint32_t lane) {
    const source *kafka = self;
    return hr_kafka_reader_listed_us(kafka->readers[lane]);
}

static void source_describe(void *self, uint32_t lane, hr_origin origin, hr_buffer *out) {
    source *kafka = self;
    pthread_mutex_lock(&kafka->ledger.lock);
    const char *label = hr_kafka_ledger_split(&kafka->ledger, lane, origin.split)->label;
    pthread_mutex_unlock(&kafka->ledger.lock);
    hr_buffer_printf(out, "%s offset %" PRId64, label, origin.position);
}

static void source_locate(void *self, uint32_t lane, hr_origin origin, HR_UNUSED hr_arena *arena,
                          hr_whereabouts *out) {
    hr_kafka_ledger *ledger = &((source *)self)->ledger;
    pthread_mutex_lock(&ledger->lock);
    const hr_kafka_partition *partition = hr_kafka_ledger_split(ledger, lane, origin.split);
    out->topic = hr_kafka_topic_shown(partition->topic, ledger->options->secret_topics);
    out->partition = partition->id;
    pthread_mutex_unlock(&ledger->lock);
    out->offset = origin.position;
}

static void source_mark(void *self, uint32_t lane) {
    const source *kafka = self;
    hr_kafka_reader_mark(kafka->readers[lane]);
}

static hr_status source_save(void *self, HR_UNUSED bool rewrites, hr_buffer *out,
                             HR_UNUSED hr_buffer *journal, hr_error *err) {
    const source *kafka = self;
    const hr_kafka_source_options *options = kafka->ledger.options;
    hr_buffer points = {0};
    for (uint32_t i = 0; i < kafka->ledger.context->connector.lane_count; i++) {
        const hr_buffer *marked = hr_kafka_reader_marked(kafka->readers[i]);
        hr_buffer_append(&points, marked->data, marked->size);
        points.failed |= marked->failed;
    }
    const hr_kafka_position position = {
        options->subscription, kafka->awaits_topics, !options->streaming,
        HR_BUFFER_ITEMS(&points, hr_kafka_point), HR_BUFFER_COUNT(&points, hr_kafka_point)};
    hr_kafka_position_encode(position, options->secret_topics, out);
    const hr_status status = points.failed ? HR_FAIL_MEMORY(err) : HR_OK;
    hr_buffer_free(&points);
    return status;
}

static int64_t source_written_us(void *self, uint32_t lane) {
    const source *kafka = self;
    return hr_kafka_reader_written_us(kafka->readers[lane]);
}

static void source_committed(void *self) { hr_kafka_ledger_commit(&((source *)self)->ledger); }

static void source_backlogs(void *self, hr_arena *arena, hr_buffer *out) {
    hr_kafka_ledger_backlogs(&((source *)self)->ledger, arena, out);
}

const hr_source_vtable hr_kafka_source = {
    .name = "kafka",
    .streams_by_default = true,
    .spreading = &hr_kafka_spreading,
    .bind = hr_kafka_source_bind,
    .pin = source_pin,
    .is_pin_obsolete = hr_kafka_position_is_obsolete,
    .check_replay = source_check_replay,
    .explain_position = hr_kafka_position_explain,
    .open = source_open,
    .plan = source_plan,
    .planned_as_of = source_planned_as_of,
    .read = source_read,
    .splits = source_splits,
    .listed_us = source_listed_us,
    .describe = source_describe,
    .content_column = "value",
    .key_column = "key",
    .locate = source_locate,
    .mark = source_mark,
    .save = source_save,
    .written_us = source_written_us,
    .committed = source_committed,
    .backlogs = source_backlogs,
    .close = source_close,
};
