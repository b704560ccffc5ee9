#include <inttypes.h>

#include "io/kafka/kafka.h"
#include "io/kafka/producer.h"
#include "io/kafka/transaction.h"
#include "kernel/data/builder.h"
#include "kernel/plan/rejects.h"

#define HEADER_OVERHEAD_BYTES 10 /* Two lengths. */
#define STALLED_AFTER_US (3 * HR_SECOND)

typedef struct sink_lane {
    hr_kafka_writer *writer;
    bool is_stalled;
    atomic_bool
        is_held; /* From its seal until the commit: later rows are for the next transaction. */
} sink_lane;

typedef struct sink {
    const hr_connector_context *context;
    const hr_kafka_sink_options *options;
    pthread_mutex_t lock; /* Guards the two below. */
    uint32_t stalled_count;
    hr_kafka_outage outage;
    sink_lane *lanes;
    bool is_transactional;
    hr_kafka_transactions *transactions; /* These, or those of the sink that it shares them with. */
    hr_kafka_transactions own_transactions;
    const char *letter_topic; /* Of a dead-letter sink that shares these. */
} sink;

/* The columns that make up the records of one batch. Each but `values` may be NULL. */
typedef struct record_columns {
    const hr_column *keys, *values, *topics, *partitions, *headers;
} record_columns;

static bool runs_transactions(const sink *kafka) {
    return kafka->is_transactional && !kafka->options->shares_transactions;
}

static void sink_close(void *self) {
    sink *kafka = self;
    hr_kafka_transactions_end(&kafka->own_transactions);
    for (uint32_t i = 0; kafka->lanes != NULL && i < kafka->context->lane_count; i++)
        hr_kafka_writer_close(kafka->lanes[i].writer);
    pthread_mutex_destroy(&kafka->lock);
    hr_free(kafka->lanes);
    hr_free(kafka);
}

static hr_status open_lanes(sink *kafka, hr_error *err) {
    const hr_connector_context *context = kafka->context;
    const hr_option *topic = kafka->options->topic;
    const hr_kafka_settings *settings = &kafka->options->settings;
    sink *owner = kafka->options->shares_transactions ? context->beside : kafka;
    kafka->transactions = &owner->own_transactions;
    if (owner != kafka) owner->letter_topic = kafka->options->topic->value;
    if (runs_transactions(kafka)) hr_kafka_transactions_init(kafka->transactions, context);
    if (kafka->is_transactional) settings = &kafka->transactions->settings;
    const hr_kafka_writer_config config = {.settings = settings,
                                           .topic = topic != NULL ? topic->value : NULL,
                                           .secret_topic = topic != NULL && topic->secret,
                                           .pins_keys = kafka->options->updating,
                                           .is_transactional = kafka->is_transactional};
    if (context->shard.index == 0) hr_kafka_note_unused(config.settings, context);
    if ((kafka->lanes = HR_NEW(sink_lane, context->lane_count)) == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < context->lane_count; i++)
        HR_TRY(hr_kafka_writer_open(context, i, &config, &kafka->lanes[i].writer, err));
    const uint32_t producer_count = kafka->is_transactional ? 1 : context->lane_count;
    for (uint32_t i = 0; i < producer_count; i++)
        HR_TRY(hr_kafka_writer_await(kafka->lanes[i].writer, err));
    if (!runs_transactions(kafka)) return HR_OK;
    return hr_kafka_transactions_start(kafka->transactions,
                                       hr_kafka_writer_client(kafka->lanes[0].writer), err);
}

static hr_status sink_open(const hr_connector_context *context, void **self, hr_error *err) {
    sink *kafka = HR_NEW(sink, 1);
    if (kafka == NULL) return HR_FAIL_MEMORY(err);
    kafka->context = context;
    kafka->options = context->config;
    kafka->is_transactional = kafka->options->delivery != NULL;
    pthread_mutex_init(&kafka->lock, NULL);
    const hr_status status = open_lanes(kafka, err);
    if (status == HR_OK)
        *self = kafka;
    else
        sink_close(kafka);
    return status;
}

/* False if out of memory. */
static bool encode(const hr_kafka_payload *payload, const hr_batch *batch, hr_arena *scratch,
                   const hr_column **out) {
    if (payload->json == NULL) {
        *out = payload->column_count > 0 ? batch->columns[payload->columns[0]] : NULL;
        return true;
    }
    const hr_column **fields = HR_ARENA_ARRAY(scratch, const hr_column *, payload->column_count);
    hr_builder *builder =
        hr_builder_new(scratch, hr_type_of(HR_BINARY), &hr_usage_all, batch->rows);
    if (fields == NULL || builder == NULL) return false;
    for (uint32_t i = 0; i < payload->column_count; i++)
        fields[i] = batch->columns[payload->columns[i]];
    for (uint32_t row = 0; row < batch->rows; row++) {
        hr_json_write_row(payload->json, fields, row, &builder->bytes);
        hr_builder_end_bytes(builder);
    }
    return (*out = hr_builder_finish(builder)) != NULL;
}

static const hr_column *column_at(const hr_batch *batch, uint32_t index) {
    return index == HR_KAFKA_NO_COLUMN ? NULL : batch->columns[index];
}

static bool is_set(const hr_column *column, uint32_t row) {
    return column != NULL && hr_column_is_valid(column, row);
}

/* librdkafka tells NULL from empty by the pointer. */
static hr_text bytes_at(const hr_column *column, uint32_t row) {
    if (!is_set(column, row)) return (hr_text){0};
    const hr_text text = hr_column_text(column, row);
    return text.size > 0 ? text : hr_text_of("");
}

static bool has_headers(const record_columns *columns, uint32_t row) {
    const hr_column *lists = columns->headers;
    return is_set(lists, row) && lists->offsets[row + 1] > lists->offsets[row];
}

static hr_status choose_partition(const sink *kafka, const record_columns *columns, uint32_t row,
                                  hr_kafka_record *record, hr_error *err) {
    if (!is_set(columns->partitions, row)) {
        /* Spreading would reorder the updates of a group that has no key. */
        record->partition =
            kafka->options->updating && record->key.data == NULL ? 0 : RD_KAFKA_PARTITION_UA;
        return HR_OK;
    }
    record->partition = HR_VALUES(columns->partitions, int32_t)[row];
    if (record->partition >= 0) return HR_OK;
    return HR_FAIL(err, HR_ERR_DATA,
                   "the column \"partition\" is %" PRId32 ", but must not be negative",
                   record->partition);
}

static hr_status add_headers(const hr_column *lists, uint32_t row, hr_kafka_record *record,
                             hr_error *err) {
    const hr_column *pairs = lists->children[0];
    const uint32_t first = (uint32_t)lists->offsets[row], end = (uint32_t)lists->offsets[row + 1];
    for (uint32_t i = first; i < end; i++)
        if (!is_set(pairs, i) || !is_set(pairs->children[0], i))
            return HR_FAIL(err, HR_ERR_DATA, "a header of a Kafka record has a NULL key");

    record->headers = rd_kafka_headers_new(end - first);
    for (uint32_t i = first; i < end; i++) {
        const hr_text name = bytes_at(pairs->children[0], i),
                      value = bytes_at(pairs->children[1], i);
        rd_kafka_header_add(record->headers, name.data, (ssize_t)name.size, value.data,
                            (ssize_t)value.size);
        record->header_size += name.size + value.size + HEADER_OVERHEAD_BYTES;
    }
    return HR_OK;
}

static hr_status find_route(const sink *kafka, sink_lane *lane, const hr_column *topics,
                            uint32_t row, hr_kafka_route **out, hr_error *err) {
    if (topics != NULL && !hr_column_is_valid(topics, row)) {
        hr_error_set(err, HR_ERR_DATA, hr_nowhere(), "KAFKA_NULL_TOPIC_IN_DATA",
                     "the column \"topic\" is NULL");
        return hr_error_hint(err, "Use coalesce, or give the sink the option \"topic\".");
    }
    const hr_text topic =
        topics != NULL ? hr_column_text(topics, row) : hr_text_of(kafka->options->topic->value);
    return hr_kafka_writer_route(lane->writer, topic, out, err);
}

static hr_status make_record(const sink *kafka, sink_lane *lane, const record_columns *columns,
                             uint32_t row, hr_kafka_route **route, hr_kafka_record *out,
                             hr_error *err) {
    if (*route == NULL || columns->topics != NULL) {
        HR_TRY(find_route(kafka, lane, columns->topics, row, route, err));
        if (kafka->is_transactional) hr_kafka_transactions_note_rows(kafka->transactions);
    }
    *out = (hr_kafka_record){bytes_at(columns->keys, row), bytes_at(columns->values, row)};
    HR_TRY(choose_partition(kafka, columns, row, out, err));
    return has_headers(columns, row) ? add_headers(columns->headers, row, out, err) : HR_OK;
}

static hr_status send_rows(const sink *kafka, sink_lane *lane, const record_columns *columns,
                           uint32_t rows, uint32_t *row, hr_error *err) {
    hr_rejects *rejects = kafka->context->lanes[lane - kafka->lanes].rejects;
    for (hr_kafka_route *route = NULL; *row < rows; ++*row) {
        hr_kafka_record record;
        const hr_status made = make_record(kafka, lane, columns, *row, &route, &record, err);
        const hr_status status = made == HR_OK ? hr_kafka_route_send(route, &record, err) : made;
        if (HR_LIKELY(status == HR_OK)) continue;
        if (status != HR_ERR_DATA || rejects == NULL ||
            (made == HR_OK && !hr_kafka_writer_forgive(lane->writer)))
            return status;
        rejects->take_refused(rejects, *row, err);
    }
    return HR_OK;
}

static hr_status explain(const sink *kafka, const sink_lane *lane, hr_error *err) {
    if (!kafka->is_transactional) return err->status;
    return hr_kafka_transactions_explain(kafka->transactions, hr_kafka_writer_refusal(lane->writer),
                                         err);
}

/* Takes a batch whole or not at all, so that no row is encoded twice. */
static hr_status sink_write(void *self, uint32_t lane, const hr_batch *batch, uint32_t *row,
                            hr_arena *scratch, hr_error *err) {
    sink *kafka = self;
    sink_lane *writing = &kafka->lanes[lane];
    const hr_kafka_sink_options *options = kafka->options;
    if (writing->is_held || !hr_kafka_writer_has_room(writing->writer)) return HR_OK;

    record_columns columns = {.topics = column_at(batch, options->topic_column),
                              .partitions = column_at(batch, options->partition_column),
                              .headers = column_at(batch, options->headers_column)};
    if (!encode(&options->key, batch, scratch, &columns.keys) ||
        !encode(&options->value, batch, scratch, &columns.values))
        return HR_FAIL_MEMORY(err);
    if (send_rows(kafka, writing, &columns, batch->rows, row, err) == HR_OK) return HR_OK;
    return explain(kafka, writing, err);
}

static void sink_expect_more(void *self, uint32_t lane, bool has_more) {
    const sink *kafka = self;
    hr_kafka_writer_expect_more(kafka->lanes[lane].writer, has_more);
}

static void sink_seal(void *self, uint32_t lane) {
    const sink *kafka = self;
    kafka->lanes[lane].is_held = kafka->is_transactional;
    hr_kafka_writer_seal(kafka->lanes[lane].writer);
}

static void track_outage(sink *kafka, sink_lane *lane, bool is_stalled, int64_t since_us) {
    const char *brokers = kafka->options->settings.brokers;
    pthread_mutex_lock(&kafka->lock);
    kafka->stalled_count = kafka->stalled_count - lane->is_stalled + is_stalled;
    lane->is_stalled = is_stalled;
    if (is_stalled) {
        const hr_kafka_cause cause = hr_kafka_writer_why_silent(lane->writer);
        hr_kafka_outage_note(&kafka->outage, kafka->context, since_us, "write to", brokers,
                             cause.text);
    } else if (kafka->stalled_count == 0) {
        hr_kafka_outage_end(&kafka->outage, kafka->context, "write to", brokers);
    }
    pthread_mutex_unlock(&kafka->lock);
}

static hr_status sink_poll(void *self, uint32_t lane, bool *settled, hr_error *err) {
    sink *kafka = self;
    sink_lane *polled = &kafka->lanes[lane];
    int64_t silence_us;
    if (hr_kafka_writer_poll(polled->writer, settled, &silence_us, err) != HR_OK)
        return explain(kafka, polled, err);
    const bool is_stalled = silence_us >= STALLED_AFTER_US;
    if (HR_UNLIKELY(is_stalled || polled->is_stalled))
        track_outage(kafka, polled, is_stalled, hr_now_us() - silence_us);
    return HR_OK;
}

static bool sink_has_delivered(void *self, uint32_t lane, uint64_t later_rows) {
    const sink *kafka = self;
    return hr_kafka_writer_has_delivered(kafka->lanes[lane].writer, later_rows);
}

static hr_status sink_recover(void *self, hr_text pending, bool *is_lost, hr_error *err) {
    sink *kafka = self;
    if (!runs_transactions(kafka)) return HR_OK;
    return hr_kafka_transactions_recover(kafka->transactions, pending, is_lost, err);
}

static hr_status sink_prepare(void *self, HR_UNUSED uint64_t checkpoint, hr_buffer *pending,
                              hr_error *err) {
    sink *kafka = self;
    if (!runs_transactions(kafka)) return HR_OK;
    const char *topic = NULL;
    for (uint32_t i = 0; topic == NULL && i < kafka->context->lane_count; i++)
        topic = hr_kafka_writer_any_topic(kafka->lanes[i].writer);
    if (topic == NULL) topic = kafka->letter_topic;
    return hr_kafka_transactions_prepare(kafka->transactions, topic, pending, err);
}

static hr_status sink_commit(void *self, HR_UNUSED uint64_t epoch, hr_error *err) {
    sink *kafka = self;
    if (!kafka->is_transactional) return HR_OK;
    if (runs_transactions(kafka)) HR_TRY(hr_kafka_transactions_commit(kafka->transactions, err));
    for (uint32_t i = 0; i < kafka->context->lane_count; i++) {
        kafka->lanes[i].is_held = false;
        hr_task_wake(kafka->context->lanes[i].task);
    }
    return HR_OK;
}

const hr_sink_vtable hr_kafka_sink = {
    .name = "kafka",
    .takes_shards = true,
    .check = hr_kafka_sink_check,
    .bind = hr_kafka_sink_bind,
    .open = sink_open,
    .recover = sink_recover,
    .write = sink_write,
    .expect_more = sink_expect_more,
    .seal = sink_seal,
    .poll = sink_poll,
    .has_delivered = sink_has_delivered,
    .prepare = sink_prepare,
    .commit = sink_commit,
    .close = sink_close,
};
