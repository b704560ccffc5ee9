/* columns.h: Kafka records as Spark's columns. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "kernel/base/error.h"
#include "kernel/data/column.h"

/* NULL if out of memory. */
const hr_type *hr_kafka_schema(hr_arena *arena, bool headers);

/* Sets the batch's rows and columns to copies of what `usage` reads of the records. On
 * HR_ERR_DATA, `*bad_row` is the record at fault. */
hr_status hr_kafka_build_columns(hr_arena *arena, const hr_type *schema, const hr_usage *usage,
                                 rd_kafka_message_t *const *records, uint32_t rows, hr_batch *out,
                                 uint32_t *bad_row, hr_error *err);
