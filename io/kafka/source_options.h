/* source_options.h: what a Kafka source was asked to read. Immutable, in the binding's arena. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "io/kafka/offsets.h"
#include "io/kafka/settings.h"
#include "kernel/plan/connector.h"

/* Where reading starts or ends. */
typedef struct hr_kafka_bound {
    const hr_option *option; /* That set it, or NULL. */
    bool by_time, by_partition;
    int64_t everywhere;      /* Unless `by_partition`. */
    hr_kafka_offsets listed; /* Sorted. */
} hr_kafka_bound;

typedef struct hr_kafka_source_options {
    hr_kafka_settings settings;
    const hr_type *schema;
    bool streaming;

    const hr_option *pattern; /* NULL if the topics are named. */
    /* Sorted. The partitions if `assigned`; otherwise partition 0 of each topic. */
    hr_kafka_offsets named;
    bool assigned;
    bool secret_topics;
    uint64_t subscription; /* A hash of the option that says what to read. */

    hr_kafka_bound start, end;
    bool latest_if_no_time; /* A starting timestamp that no record has reached is no error. */
    bool fail_on_data_loss;
    int64_t min_offsets, max_offsets, max_delay_us; /* Of a micro-batch. */
    int64_t outage_limit_us;                        /* For a flow that is not continuous. */
    bool is_conduit;                                /* It reads a repartition topic. */
    hr_shard shard;                                 /* Only in the copy that an open source has. */
} hr_kafka_source_options;

hr_status hr_kafka_source_bind(hr_source_binding *binding, hr_error *err);

/* The caller frees `*out` with pcre2_code_free. */
hr_status hr_kafka_compile_pattern(const hr_option *pattern, pcre2_code **out, hr_error *err);

/* False only if the options surely leave the topic out. */
bool hr_kafka_may_read(const hr_kafka_source_options *options, const char *topic);
