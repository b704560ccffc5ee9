/* survey.h: what Kafka says of a source's partitions when the source is pinned, checked or opened.
 * Threads: one at a time. Each question blocks for up to HR_KAFKA_OPEN_TIMEOUT_US. */
#pragma once

#include "io/kafka/cluster.h"
#include "io/kafka/loss.h"

/* Set the first five, zero the rest, and free the arena afterwards. */
typedef struct hr_kafka_survey {
    hr_kafka_cluster *cluster;
    hr_kafka_judge judge;
    bool awaits_topics;  /* A named topic need not exist yet. */
    bool awaits_records; /* A flow that this one waits for may write to its topics. */

    bool fixes_end; /* A read that ends is being opened. */

    hr_arena arena;
    /* Sorted, with topic ids for offsets. All other lists here are in this order. */
    hr_kafka_offsets partitions;
    hr_kafka_offsets earliest, ends;
    int64_t sampled_us; /* When the ends were asked for. */
} hr_kafka_survey;

/* Finds the partitions. Those of `stored`, which may be NULL, can be missing without an error. */
hr_status hr_kafka_survey_list(hr_kafka_survey *self, const hr_kafka_position *stored,
                               hr_error *err);
/* Waits for the transactions that are open now, as what was committed behind them lies past the
 * ends. */
hr_status hr_kafka_survey_await_transactions(hr_kafka_survey *self, hr_error *err);
/* What `bound` asks for in each partition: an offset, HR_KAFKA_EARLIEST or HR_KAFKA_LATEST. */
hr_status hr_kafka_survey_resolve(hr_kafka_survey *self, const hr_kafka_bound *bound,
                                  hr_kafka_offsets *out, hr_error *err);
/* Finds where the logs start and end. It comes last, so that all that was resolved lies within. */
hr_status hr_kafka_survey_measure(hr_kafka_survey *self, hr_error *err);
/* The ends, or for each partition the end that the first survey to ask `shared` found. */
hr_status hr_kafka_survey_agree(hr_kafka_survey *self, hr_shared *shared, hr_kafka_offsets *out,
                                hr_error *err);
