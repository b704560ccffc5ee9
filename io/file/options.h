/* options.h: binds the file source. Results live in the binding's arena. */
#pragma once

#include "io/file/columns.h"

/* Each way to write the source has its own defaults. */
typedef enum hr_file_spelling {
    HR_READ_FILES,
    HR_CLOUD_FILES,
    HR_SPARK_FILES, /* read_csv and its like. */
} hr_file_spelling;

typedef struct hr_file_source_config {
    hr_file_spelling spelling;
    hr_file_selection files;
    hr_file_columns columns;
    bool is_streaming, ignores_missing, ignores_corrupt, includes_existing, takes_latest_first;
    int64_t most_files; /* In one micro-batch. */
    uint64_t most_bytes;

    const struct hr_file_format *format;
    const hr_option *format_options;
    bool has_given_schema, infers_types;
    const hr_type *schema;      /* What the format gives. */
    const char *rescued_column; /* Or NULL. */
    const char *encoding;       /* NULL for UTF-8. */
    const void *decoder;        /* The format's. */
} hr_file_source_config;

/* `name` is the table function's, and `format` is NULL unless that implies one. */
hr_status hr_file_source_bind(hr_source_binding *binding, const char *name,
                              hr_file_spelling spelling, const struct hr_file_format *format,
                              hr_error *err);
