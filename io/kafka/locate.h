/* locate.h: finds where a source reads, from its options or from a stored position.
 * Threads: one at a time. Each call blocks on the survey's questions. */
#pragma once

#include "io/kafka/survey.h"

/* Each takes a survey that has asked nothing yet, and gives a position in its arena, with the
 * points in the order of its partitions. */

/* Where the options say. With `pins`, the position is one to store: "latest" is the same for all
 * that share them, and each log can be told from a later one. */
hr_status hr_kafka_locate_start(hr_kafka_survey *survey, hr_shared *pins, hr_kafka_position *out,
                                hr_error *err);
/* Where `stored` says, as far as Kafka and the subscription still allow. Judges what is lost. */
hr_status hr_kafka_locate_stored(hr_kafka_survey *survey, hr_text stored, hr_kafka_position *out,
                                 hr_error *err);
