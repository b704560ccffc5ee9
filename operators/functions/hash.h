/* hash.h: Spark's hash, for the functions that are built on it. */
#pragma once

#include "kernel/data/column.h"

/* What xxhash64 gives for each row. NULL if out of memory. */
const uint64_t *hr_xxhash64_rows(hr_arena *arena, const hr_column *column);
