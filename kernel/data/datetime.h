/* datetime.h: dates, timestamps and intervals to and from text. */
#pragma once

#include "kernel/data/type.h"
#include "kernel/data/zone.h"

/* Each takes all that Spark's cast from a string takes, blanks around it included. */
bool hr_parse_date(hr_text text, int32_t *days);
/* `id` is HR_TIMESTAMP, or HR_TIMESTAMP_NTZ, which drops any zone. `zone` is for a text with none.
 */
bool hr_parse_timestamp_in(hr_text text, hr_type_id id, hr_zone zone, int64_t *time_us);
static inline bool hr_parse_timestamp(hr_text text, hr_type_id id, int64_t *time_us) {
    const hr_zone utc = {NULL, 0};
    return hr_parse_timestamp_in(text, id, utc, time_us);
}
/* The body of an ANSI interval, such as "1 02:03:04.5" or "1-6", or a whole "INTERVAL '...' DAY".
 * Gives microseconds or months. */
bool hr_parse_interval(hr_text text, const hr_type *type, int64_t *value);

void hr_format_date(hr_buffer *out, int32_t days);
void hr_format_timestamp(hr_buffer *out, int64_t time_us);     /* "2024-01-02 03:04:05.12". */
void hr_format_timestamp_iso(hr_buffer *out, int64_t time_us); /* "2024-01-02T03:04:05.120". */
/* The same on the zone's clocks, and then "Z" or "+01:00". */
void hr_format_instant_iso(hr_buffer *out, hr_zone zone, int64_t instant_us);
void hr_format_interval(hr_buffer *out, const hr_type *type,
                        int64_t value); /* "INTERVAL '2' DAY" */

/* The length of an interval's unit: months for a year or a month, otherwise microseconds. */
int64_t hr_interval_unit_size(hr_interval_unit unit);
