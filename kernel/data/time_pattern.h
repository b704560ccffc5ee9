/* time_pattern.h: dates and timestamps to and from text by Spark's datetime patterns, such as
 * "dd/MM/yyyy HH:mm[:ss]". Names are English.
 * Threads: a pattern is immutable. */
#pragma once

#include "kernel/base/error.h"
#include "kernel/data/type.h"
#include "kernel/data/zone.h"

typedef struct hr_time_pattern hr_time_pattern;

typedef enum hr_pattern_use {
    HR_PATTERN_FORMAT,
    HR_PATTERN_PARSE,
    HR_PATTERN_PARSE_ANY, /* A TIMESTAMP_NTZ drops an offset, rather than refusing it. */
} hr_pattern_use;

/* Compiles `text`, in `arena`, for values of `id`: HR_DATE, HR_TIMESTAMP or HR_TIMESTAMP_NTZ.
 * Refuses, by name, letters that are invalid or not supported for that type and use.
 * An HR_TIMESTAMP is written on the clocks of `zone`, and read on them if it has no offset. */
hr_status hr_time_pattern_new(hr_arena *arena, hr_text text, hr_type_id id, hr_pattern_use use,
                              hr_zone zone, const hr_time_pattern **out, hr_error *err);

/* Values are days for a date, and otherwise microseconds. */

void hr_time_pattern_format(const hr_time_pattern *pattern, hr_buffer *out, int64_t value);
/* False unless all of `text` matches and names a real time. Parts that the pattern lacks are those
 * of 1970-01-01 00:00:00. A date ignores any time and offset. */
bool hr_time_pattern_parse(const hr_time_pattern *pattern, hr_text text, int64_t *value);
