/* rows.h: rows of a batch query, held in memory and then read in any order.
 * Threads: one at a time until hr_rows_finish; read-only afterwards. */
#pragma once

#include "kernel/data/builder.h"

/* Rows are kept in segments, so that they neither move nor meet a column's limit of 2 GiB. A row's
 * number is its segment's, and then these bits; so numbers rise, but may have gaps. */
#define HR_SEGMENT_BITS 16

/* Zeroed is empty. */
typedef struct hr_rows {
    hr_buffer segments; /* hr_batch. */
    hr_arena arena, staging;
    hr_builder **builders; /* Of the segment being filled; NULL for a column that is not kept. */
    uint32_t column_count, staged_rows;
    uint64_t count, bytes, staged_bytes;
} hr_rows;

void hr_rows_free(hr_rows *rows);

/* Copies a batch, and gives the number of its first row; the others follow. All batches have the
 * same columns, and each is whole or a NULL pointer. False if out of memory, or of numbers. */
bool hr_rows_add(hr_rows *rows, const hr_batch *batch, uint32_t *first);
bool hr_rows_finish(hr_rows *rows);

/* As hr_column_gather, for a column that is kept and has this type. */
const hr_column *hr_rows_gather(const hr_rows *rows, hr_arena *arena, uint32_t column,
                                const hr_type *type, const uint32_t *numbers, uint32_t count);
