/* convert.h: makes Spark's values of CSV's fields, a column at a time. */
#pragma once

#include "io/formats/csv/options.h"
#include "kernel/data/builder.h"

typedef struct hr_csv_cells {
    const hr_csv_options *options;
    const hr_text
        *values; /* With a NULL pointer for a NULL. They may be read HR_PADDING too far. */
    uint32_t count;
    bool is_utf8;
} hr_csv_cells;

/* Appends a row for each value to the empty `out`, which has room for them. One that does not suit
 * the type is NULL; it returns false if there was any. */
bool hr_csv_convert(const hr_csv_cells *cells, hr_builder *out);

/* Reads nanValue, positiveInf and negativeInf. */
bool hr_csv_parse_special(const hr_csv_options *options, hr_text text, double *value);
