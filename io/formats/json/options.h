/* options.h: Spark's JSON options. As there, reading and writing each accept the other's. */
#pragma once

#include "io/formats/options.h"

typedef struct hr_json_options {
    hr_format_options shared;
    bool ignore_null_fields;
} hr_json_options;

/* Refuses an option that is unknown, or that is unsupported and not at its default. */
hr_status hr_json_options_parse(hr_arena *arena, const hr_option *list, hr_pattern_use use,
                                hr_json_options *out, hr_error *err);

/* Appends the name of each of Spark's JSON options, as a `const char *`. */
void hr_json_option_names(hr_buffer *names);
