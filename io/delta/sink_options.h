/* sink_options.h: validates the Delta sink. Results live in the binding's arena. */
#pragma once

#include "io/delta/conform.h"
#include "io/delta/table.h"
#include "io/formats/parquet/parquet.h"
#include "kernel/plan/catalog.h"

typedef struct hr_delta_sink_config {
    const char *folder;
    hr_place place;
    const hr_type *schema;           /* The flow's. */
    const hr_option *partitioned_by; /* NULL takes an existing table as it is. */
    bool overwrites;
    const hr_table *replaced; /* NULL unless the flow replaces its rows and definition. */
    bool merges_schema;
    hr_parquet_codec codec;
    int64_t file_rows;
} hr_delta_sink_config;

hr_status hr_delta_sink_check(const hr_option *options, const hr_option *settings, hr_place place,
                              hr_error *err);
hr_status hr_delta_sink_bind(hr_sink_binding *binding, hr_error *err);

/* Refuses a table that the flow's columns or partitioning do not fit. */
hr_status hr_delta_sink_match(const hr_delta_sink_config *config, const hr_delta_metadata *metadata,
                              hr_arena *arena, const hr_delta_conformer **out, hr_error *err);
