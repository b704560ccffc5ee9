/* convert.h: makes Spark's values of JSON's scalars. */
#pragma once

#include "io/formats/json/syntax.h"
#include "kernel/data/builder.h"
#include "kernel/data/time_pattern.h"

/* How a column's times are written. */
typedef struct hr_json_times {
    const hr_time_pattern *pattern; /* NULL for ISO 8601. */
    hr_zone zone;
} hr_json_times;

/* A value that is neither null, invalid nor a container. */
typedef struct hr_json_scalar {
    hr_json_kind kind;
    hr_text text; /* A string's is unescaped. It may be read HR_PADDING too far. */
    const hr_json_times *times;
    hr_buffer *scratch; /* For the converter. It does not hold `text`. */
} hr_json_scalar;

/* Appends a row, or returns false and appends none if the value does not suit the type. */
typedef bool hr_json_converter(const hr_json_scalar *value, hr_builder *out);

hr_json_converter *hr_json_converter_for(const hr_type *type, const hr_time_pattern *pattern);

/* Appends the tokens from `first` up to `end`, which make one valid container, as Spark spells them
 * in a string column: without blanks, and with fractions rewritten as doubles. */
void hr_json_respell(hr_buffer *out, const hr_json_record *record, const uint32_t *first,
                     const uint32_t *end);
