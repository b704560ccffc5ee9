/* projection.h: which of a table's columns a flow reads, and by what names its files know them.
 * Threads: immutable once made. */
#pragma once

#include "io/delta/table.h"
#include "kernel/data/column.h"

typedef struct hr_delta_projection {
    const hr_type *schema; /* The flow's. */
    const hr_type *stored; /* The same, with the names in the files, which never change. */
    const hr_usage *usage;
} hr_delta_projection;

/* `out` lives in `arena`, and borrows the other arguments. */
hr_status hr_delta_projection_init(hr_arena *arena, const hr_type *schema, const hr_usage *usage,
                                   const hr_delta_metadata *metadata, hr_delta_projection *out,
                                   hr_error *err);
/* Fails if a table with `metadata` has lost a column that is read, or changed its type. */
hr_status hr_delta_projection_check(const hr_delta_projection *projection,
                                    const hr_delta_metadata *metadata, hr_error *err);

#define HR_DELTA_IN_FILE UINT32_MAX

/* Where the columns of a file that was added under some metadata are. */
typedef struct hr_delta_sources {
    const uint32_t *partitions; /* For each: an index into partition values, or HR_DELTA_IN_FILE. */
    hr_usage file_usage;
    bool reads_file;
} hr_delta_sources;

/* False if out of memory. */
bool hr_delta_projection_locate(const hr_delta_projection *projection,
                                const hr_delta_metadata *metadata, hr_arena *arena,
                                hr_delta_sources *out);

/* A column that was read as part of `stored`, as `type`. NULL if out of memory. */
const hr_column *hr_delta_projection_rename(hr_arena *arena, const hr_column *column,
                                            const hr_type *type);
