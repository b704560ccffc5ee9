/* file.h: files as a source and as a sink. */
#pragma once

#include "kernel/plan/connector.h"

extern const hr_source_vtable hr_file_sources[]; /* One without a name ends them. */
extern const hr_sink_vtable hr_json_sink, hr_csv_sink, hr_parquet_sink;
