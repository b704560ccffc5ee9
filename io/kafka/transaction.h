/* transaction.h: an exactly-once sink's run of Kafka transactions, one for each epoch with rows.
 *
 * Kafka can't resume a transaction after a crash, so its commit is what decides: a checkpoint
 * counts if the marker holds its token. After any failure the flow starts again from a checkpoint.
 * Threads: the control thread, except where noted. */
#pragma once

#include <stdatomic.h>

#include "io/kafka/marker.h"
#include "io/kafka/sink_options.h"

/* It points into itself, and owns no memory. */
typedef struct hr_kafka_transactions {
    const hr_connector_context *context;
    const hr_kafka_sink_options *options;
    char id[32];                /* Of the producer, and of the marker's group. */
    hr_kafka_settings settings; /* For the producer. */
    hr_option properties[5];
    char numbers[2][24];

    hr_kafka_marker marker;
    hr_kafka_token tokens[2];     /* Of the transaction being committed, and of the one before. */
    int64_t marker_written_us;    /* 0 until this run has written it. */
    _Atomic int64_t first_row_us; /* Of the open transaction; 0 while it has none. */
    bool is_committing;
} hr_kafka_transactions;

/* Fills in a zeroed `self`, `settings` above all. */
void hr_kafka_transactions_init(hr_kafka_transactions *self, const hr_connector_context *context);
/* Fences earlier producers, ends what they left open, and begins the first transaction. */
hr_status hr_kafka_transactions_start(hr_kafka_transactions *self, hr_kafka_client *producer,
                                      hr_error *err);
/* Aborts the open transaction, if Kafka answers soon, so that readers need not wait for it. */
void hr_kafka_transactions_end(hr_kafka_transactions *self);

/* Worker, before it sends rows. */
static inline void hr_kafka_transactions_note_rows(hr_kafka_transactions *self) {
    if (HR_UNLIKELY(self->first_row_us == 0))
        atomic_compare_exchange_strong(&self->first_row_us, &(int64_t){0}, hr_now_us());
}
/* Any thread. Replaces `err`, which came from `code`, if the transaction has a better reason. */
hr_status hr_kafka_transactions_explain(const hr_kafka_transactions *self, rd_kafka_resp_err_t code,
                                        hr_error *err);

/* As in connector.h. `topic` is one that the flow has written to, and lives as long as `self`. */
hr_status hr_kafka_transactions_recover(hr_kafka_transactions *self, hr_text pending, bool *is_lost,
                                        hr_error *err);
hr_status hr_kafka_transactions_prepare(hr_kafka_transactions *self, const char *topic,
                                        hr_buffer *pending, hr_error *err);
hr_status hr_kafka_transactions_commit(hr_kafka_transactions *self, hr_error *err);
