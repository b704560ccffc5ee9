#include <inttypes.h>

#include "io/kafka/kafka.h"
#include "io/kafka/locate.h"
#include "io/kafka/reader.h"

typedef struct source {
    hr_kafka_ledger ledger;
    hr_kafka_cluster cluster;
    hr_kafka_monitor *monitor;
    hr_kafka_reader *readers[HR_MAX_WORKERS];
} source;

static void source_close(void *self) {
    source *kafka = self;
    hr_kafka_monitor_stop(kafka->monitor);
    for (size_t i = 0; i < HR_COUNT_OF(kafka->readers); i++)
        hr_kafka_reader_close(kafka->readers[i]);
    hr_kafka_cluster_close(&kafka->cluster);
    hr_kafka_ledger_close(&kafka->ledger);
    hr_free(kafka);
}

static hr_status start(source *kafka, const hr_source_context *context, hr_error *err) {
    hr_kafka_ledger *ledger = &kafka->ledger;
    HR_TRY(hr_kafka_ledger_open(ledger, context, err));
    hr_kafka_note_unused(&ledger->options->settings, &context->connector);
    HR_TRY(hr_kafka_cluster_open(&kafka->cluster, ledger->options, err));
    HR_TRY(hr_kafka_locate(&kafka->cluster, ledger, err));
    HR_TRY(hr_kafka_monitor_start(&kafka->cluster, ledger, &kafka->monitor, err));
    for (uint32_t i = 0; i < context->connector.lane_count; i++)
        HR_TRY(hr_kafka_reader_open(ledger, kafka->monitor, i, &kafka->readers[i], err));
    return HR_OK;
}

static hr_status source_open(const hr_source_context *context, void **self, hr_error *err) {
    source *kafka = HR_NEW(source, 1);
    if (kafka == NULL) return HR_FAIL_MEMORY(err);
    const hr_status status = start(kafka, context, err);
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

static hr_status source_read(void *self, uint32_t lane, hr_arena *arena, hr_batch *out,
                             hr_read_state *state, hr_error *err) {
    const source *kafka = self;
    return hr_kafka_reader_read(kafka->readers[lane], arena, out, state, err);
}

static uint32_t source_splits(void *self, uint32_t lane, const hr_split **splits) {
    const source *kafka = self;
    return hr_kafka_reader_splits(kafka->readers[lane], splits);
}

static void source_describe(void *self, uint32_t lane, hr_origin origin, hr_buffer *out) {
    source *kafka = self;
    pthread_mutex_lock(&kafka->ledger.lock);
    const char *label = hr_kafka_ledger_split(&kafka->ledger, lane, origin.split)->label;
    pthread_mutex_unlock(&kafka->ledger.lock);
    hr_buffer_printf(out, "%s offset %" PRId64, label, origin.position);
}

const hr_source_vtable hr_kafka_source = {
    .name = "kafka",
    .streams_by_default = true,
    .bind = hr_kafka_source_bind,
    .open = source_open,
    .plan = source_plan,
    .read = source_read,
    .splits = source_splits,
    .describe = source_describe,
    .close = source_close,
};
