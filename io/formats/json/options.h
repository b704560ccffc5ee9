/* options.h: Spark's JSON options. As there, reading and writing each accept the other's. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/data/time_pattern.h"

typedef struct hr_json_options {
    bool fail_fast, drops_malformed, ignore_null_fields;
    const char *corrupt_column;
    const hr_time_pattern *date, *timestamp, *timestamp_ntz; /* NULL for ISO 8601. */
} hr_json_options;

/* Refuses an option that is unknown, or that is unsupported and not at its default. */
hr_status hr_json_options_parse(hr_arena *arena, const hr_option *list, hr_pattern_use use,
                                hr_json_options *out, hr_error *err);

/* Appends the name of each of Spark's JSON options, as a `const char *`. */
void hr_json_option_names(hr_buffer *names);

/* NULL if no pattern was given for this type. */
const hr_time_pattern *hr_json_pattern_for(const hr_json_options *options, const hr_type *type);
