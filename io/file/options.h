/* options.h: the options of the file source. Results live in the binding's arena. */
#pragma once

#include "io/formats/json/decoder.h"
#include "kernel/plan/connector.h"

typedef struct hr_file_source_config {
    const char *path; /* Without "file:", a leading "./" or a trailing slash. */
    const hr_type *schema;
    const hr_json_decoder *decoder;
    bool is_streaming, ignores_missing;
    int64_t most_files; /* In one micro-batch. */
} hr_file_source_config;

hr_status hr_file_source_bind(hr_source_binding *binding, hr_error *err);
