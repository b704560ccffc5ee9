/* offsets.h: lists of partitions with a number each, and the JSON in which options give them. */
#pragma once

#include "kernel/base/buffer.h"

/* What Spark's options and Kafka's protocol both put in place of an offset or a timestamp. */
#define HR_KAFKA_LATEST INT64_C(-1)
#define HR_KAFKA_EARLIEST INT64_C(-2)

typedef struct hr_kafka_offset {
    const char *topic;
    int32_t partition;
    int64_t offset; /* Or a timestamp in milliseconds, where one is to be looked up. */
} hr_kafka_offset;

typedef struct hr_kafka_offsets {
    hr_kafka_offset *items;
    size_t count;
} hr_kafka_offsets;

/* Reads {"topic":{"0":23}}, or {"topic":[0]} if `bare`, into `arena`. False if the text has another
 * shape, or the arena has failed. */
bool hr_kafka_offsets_parse(hr_arena *arena, const char *text, bool bare, hr_kafka_offsets *out);

/* By topic, then partition. For qsort and bsearch, over anything that starts with an offset. */
int hr_kafka_offset_compare(const void *left, const void *right);
/* False if a partition is there twice. */
bool hr_kafka_offsets_sort(hr_kafka_offsets list);
/* In a sorted list; NULL if it is not there. */
hr_kafka_offset *hr_kafka_offsets_find(hr_kafka_offsets list, const char *topic, int32_t partition);
/* The same partitions, all with `offset`. Check the arena for failure. */
hr_kafka_offsets hr_kafka_offsets_like(hr_arena *arena, hr_kafka_offsets list, int64_t offset);
/* The list that was appended to `buffer`. */
hr_kafka_offsets hr_kafka_offsets_in(const hr_buffer *buffer);
