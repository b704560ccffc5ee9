/* decoding.h: what the decoders of text formats take and give. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/data/column.h"

#define HR_RESCUED_DATA "_rescued_data" /* The usual value of the option rescuedDataColumn. */

typedef struct hr_decode_input {
    const hr_column *records; /* Strings or binaries. They may be read HR_PADDING too far. */
    const uint64_t *mask;     /* The rows to decode. The others become NULL. */
    const hr_usage *usage;    /* Fields outside it are only checked for syntax. */
    const char *file_path;    /* For the rescued-data column. May be NULL. */
} hr_decode_input;

typedef struct hr_decode_output {
    const hr_column *column; /* In the arena. As long as the input, unless that is a file's. */
    uint32_t *row_ends;      /* For a file's records: how many rows there are up to each's end. */
    uint32_t malformed_rows;
    uint32_t failed_row; /* After HR_ERR_DATA, which the mode FAILFAST gives. */
    /* If any are malformed: the first, and the field that a value did not suit. That is NULL if the
     * fault is in the record's form, and else lasts as long as the decoder. */
    uint32_t first_malformed_row;
    const hr_field *first_mismatch;
} hr_decode_output;
