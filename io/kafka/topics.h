/* topics.h: makes, trims and deletes the topics that a group keeps for itself. Each call blocks, on
 * a client of its own. Threads: any. */
#pragma once

#include "io/kafka/client.h"

#define HR_KAFKA_OWN_PREFIX "_headrace-" /* No subscribePattern matches these. */

typedef struct hr_kafka_own_topic {
    const hr_kafka_settings *settings;
    const char *name;
    uint32_t partition_count;
} hr_kafka_own_topic;

#define HR_KAFKA_OWN_RECORD_BYTES "8388608"

/* It may exist already, and the call returns once it can be used. It keeps its records until they
 * are trimmed. */
hr_status hr_kafka_topic_create(hr_kafka_own_topic topic, hr_error *err);
hr_status hr_kafka_topic_delete(hr_kafka_own_topic topic, hr_error *err); /* It need not exist. */
hr_status hr_kafka_topic_trim(hr_kafka_own_topic topic, int32_t partition, int64_t offset,
                              hr_error *err);
