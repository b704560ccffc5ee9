/* reader.h: one lane of a Kafka source. It fetches the lane's partitions without a consumer group,
 * and knows the position in each. Threads: one at a time; only opening and closing block. */
#pragma once

#include "io/kafka/ledger.h"
#include "io/kafka/monitor.h"

typedef struct hr_kafka_reader hr_kafka_reader;

/* Starts fetching the partitions that the lane has so far. */
hr_status hr_kafka_reader_open(hr_kafka_ledger *ledger, hr_kafka_monitor *monitor, uint32_t lane,
                               hr_kafka_reader **out, hr_error *err);
void hr_kafka_reader_close(hr_kafka_reader *reader); /* Accepts NULL. */

/* As `read`, `splits`, `listed_us` and `written_us` in connector.h. */
hr_status hr_kafka_reader_read(hr_kafka_reader *reader, hr_arena *arena, hr_batch *out,
                               hr_read_state *state, hr_error *err);
uint32_t hr_kafka_reader_splits(const hr_kafka_reader *reader, const hr_split **splits);
int64_t hr_kafka_reader_listed_us(const hr_kafka_reader *reader);
int64_t hr_kafka_reader_written_us(const hr_kafka_reader *reader);

/* As `mark` in connector.h. */
void hr_kafka_reader_mark(hr_kafka_reader *reader);
/* The hr_kafka_points of the last mark. Until the next, any thread may read them. */
const hr_buffer *hr_kafka_reader_marked(const hr_kafka_reader *reader);
