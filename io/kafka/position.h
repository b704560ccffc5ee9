/* position.h: where a source stands in each partition, as checkpoints hold it. docs/kafka.md has
 * the bytes. A position lives in an arena. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "io/kafka/source_options.h"

#define HR_KAFKA_NO_LIMIT INT64_MAX
#define HR_KAFKA_NO_WITNESS INT64_C(-1)

/* What tells a partition's log from a later one of the same name. */
typedef struct hr_kafka_identity {
    int64_t topic_id;     /* A hash of Kafka's; 0 if that is not known. */
    int64_t witness;      /* The offset of a record that it held, */
    uint64_t fingerprint; /* and a hash of that record. */
} hr_kafka_identity;

typedef struct hr_kafka_point {
    hr_kafka_offset next; /* To read. Once stored, a secret topic has a hash for its name. */
    int64_t last;         /* The end of a batch read, or HR_KAFKA_NO_LIMIT. */
    hr_kafka_identity identity;
} hr_kafka_point;

typedef struct hr_kafka_position {
    uint64_t subscription; /* As in the options that it was made under. */
    bool awaits_topics;    /* A named topic need not exist yet. */
    bool has_end;          /* Partitions that come later are no part of the read. */
    hr_kafka_point *points;
    size_t count;
} hr_kafka_position;

uint64_t hr_kafka_fingerprint(const rd_kafka_message_t *record);

/* Sorts the points, and appends the position. */
void hr_kafka_position_encode(hr_kafka_position position, bool secret_topics, hr_buffer *out);
hr_status hr_kafka_position_decode(hr_arena *arena, hr_text bytes, hr_kafka_position *out,
                                   hr_error *err);
void hr_kafka_position_explain(hr_text bytes, hr_buffer *out);

/* The calls below take a position that was decoded, or one of its points. */

#define HR_KAFKA_ANY_PARTITION (-1)

/* NULL if it is not there. */
hr_kafka_point *hr_kafka_position_find(const hr_kafka_position *position, const char *topic,
                                       int32_t partition);
bool hr_kafka_point_is_masked(const hr_kafka_point *point);
/* Whether `options` still ask for the point's partition, as far as can be told without Kafka. */
bool hr_kafka_position_is_subscribed(const hr_kafka_position *position, const hr_kafka_point *point,
                                     const hr_kafka_source_options *options);
/* As `is_pin_obsolete` in connector.h: the subscription has changed, and keeps no partition. */
bool hr_kafka_position_is_obsolete(const void *config, hr_text bytes);
