/* datetime.h: dates, timestamps and intervals to and from text. The session time zone is UTC. */
#pragma once

#include "kernel/base/clock.h"
#include "kernel/data/type.h"

/* Each takes all that Spark's cast from a string takes, blanks around it included. */
bool hr_parse_date(hr_text text, int32_t *days);
/* `id` is HR_TIMESTAMP, or HR_TIMESTAMP_NTZ, which drops any zone. */
bool hr_parse_timestamp(hr_text text, hr_type_id id, int64_t *time_us);
/* The body of an ANSI interval, such as "1 02:03:04.5" or "1-6", or a whole "INTERVAL '...' DAY".
 * Gives microseconds or months. */
bool hr_parse_interval(hr_text text, const hr_type *type, int64_t *value);

void hr_format_date(hr_buffer *out, int32_t days);
void hr_format_timestamp(hr_buffer *out, int64_t time_us);     /* "2024-01-02 03:04:05.12". */
void hr_format_timestamp_iso(hr_buffer *out, int64_t time_us); /* "2024-01-02T03:04:05.120". */
void hr_format_interval(hr_buffer *out, const hr_type *type,
                        int64_t value); /* "INTERVAL '2' DAY" */

/* The length of an interval's unit: months for a year or a month, otherwise microseconds. */
int64_t hr_interval_unit_size(hr_interval_unit unit);

/* The proleptic Gregorian calendar. */
typedef struct hr_civil_date {
    int32_t year, month, day;
} hr_civil_date;

hr_civil_date hr_date_to_civil(int64_t days);
int64_t hr_date_from_civil(hr_civil_date date);
int32_t hr_days_in_month(int32_t year, int32_t month);
