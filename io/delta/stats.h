/* stats.h: a data file's statistics, by which other readers skip it. A bound that can't be given
 * safely is left out. Threads: any. */
#pragma once

#include "io/formats/parquet/parquet.h"
#include "kernel/base/options.h"

/* The JSON, in `arena`, for a finished file of `rows` rows and `schema`. The table's `properties`
 * say which columns it covers. */
hr_status hr_delta_stats_of(hr_parquet_writer *writer, const hr_type *schema, int64_t rows,
                            const hr_option *properties, hr_arena *arena, const char **out,
                            hr_error *err);
