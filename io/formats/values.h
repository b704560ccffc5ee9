/* values.h: the values that Spark reads alike from a JSON string and from a CSV field.
 * Each appends a row, or returns false and appends none. `scratch` does not hold `text`. */
#pragma once

#include "kernel/data/builder.h"
#include "kernel/data/time_pattern.h"

bool hr_read_decimal(hr_text text, hr_buffer *scratch, hr_builder *out); /* Ignores commas. */
bool hr_read_date(hr_text text, hr_buffer *scratch, hr_builder *out);
bool hr_read_timestamp(hr_text text, hr_zone zone, hr_buffer *scratch, hr_builder *out);
bool hr_read_timestamp_ntz(hr_text text, hr_builder *out); /* Refuses a zone. */
bool hr_read_by_pattern(hr_text text, const hr_time_pattern *pattern, hr_builder *out);
bool hr_read_interval(hr_text text, hr_builder *out);
