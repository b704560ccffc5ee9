/* mend.h: removes from a batch what libparquet can't write, or other programs can't read. */
#pragma once

#include "kernel/data/column.h"

/* `out` has every column and field, only UTF-8 in its strings, and no elements under a NULL list.
 * It shares with `batch` all that was in order. False if out of memory. */
bool hr_parquet_mend(hr_arena *arena, const hr_type *schema, const hr_batch *batch, hr_batch *out);
