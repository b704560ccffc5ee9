/* comparison.h: Spark's equality and order, for the functions that need them. */
#pragma once

#include "kernel/plan/function.h"

/* Refuses an argument that is or holds a map, since maps do not compare. */
hr_status hr_require_order(hr_binding *binding, const hr_expr *call, uint32_t arg);

/* Whether the types are equal, whatever their structs' fields are called. */
bool hr_same_shape(const hr_type *a, const hr_type *b);

/* A column of bytes that compare as the values do. NULL if out of memory. */
const hr_column *hr_ordered_bytes(hr_arena *arena, const hr_column *column);

/* A bitmap of the rows in which columns of one type and length are equal; arbitrary where either is
 * NULL. NULL if out of memory. */
uint64_t *hr_equal_rows(hr_arena *arena, const hr_column *a, const hr_column *b);
