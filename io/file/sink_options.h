/* sink_options.h: the options of the file sinks. Results live in the binding's arena. */
#pragma once

#include "io/formats/json/writer.h"
#include "kernel/plan/connector.h"

typedef struct hr_file_sink_config {
    const char *path;
    const hr_json_writer *writer;
} hr_file_sink_config;

hr_status hr_file_sink_check(const hr_option *options, const hr_option *settings, hr_place place,
                             hr_error *err);
hr_status hr_file_sink_bind(hr_sink_binding *binding, hr_error *err);
