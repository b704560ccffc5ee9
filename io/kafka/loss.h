/* loss.h: what a source does about records that it can no longer read. Threads: any. */
#pragma once

#include "io/kafka/source_options.h"

typedef struct hr_kafka_judge {
    const hr_kafka_source_options *options;
    const hr_host *host;
    const char *flow;
} hr_kafka_judge;

/* `topic "a" partition 1`, without secrets. */
typedef struct hr_kafka_label {
    char text[288];
} hr_kafka_label;

hr_kafka_label hr_kafka_label_of(const hr_kafka_offset *which, bool secret);

/* Fails with Spark's KAFKA_DATA_LOSS.`kind`, or only logs if failOnDataLoss is false. */
hr_status hr_kafka_lose(const hr_kafka_judge *judge, const char *kind, hr_error *err,
                        const char *format, ...) HR_PRINTF(4);
/* The same, for the offsets from `from` up to `earliest`, where the log now starts. */
hr_status hr_kafka_lose_range(const hr_kafka_judge *judge, const char *kind, const char *label,
                              int64_t from, int64_t earliest, hr_error *err);
/* For a partition that is first seen with its log starting at `earliest`. */
hr_status hr_kafka_check_added(const hr_kafka_judge *judge, const char *label, int64_t earliest,
                               hr_error *err);
hr_status hr_kafka_lose_partition(const hr_kafka_judge *judge, const char *label, hr_error *err);
hr_status hr_kafka_lose_topic(const hr_kafka_judge *judge, const char *label, hr_error *err);
hr_status hr_kafka_lose_tail(const hr_kafka_judge *judge, const char *label, int64_t old_end,
                             int64_t end, hr_error *err);
