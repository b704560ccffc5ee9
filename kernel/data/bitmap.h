/* bitmap.h: one bit a row, in Arrow's order. Bits past the last row mean nothing.
 * Where a bitmap is a mask, NULL stands for all ones. */
#pragma once

#include "kernel/base/memory.h"

static inline size_t hr_bitmap_words(size_t rows) { return (rows + 63) / 64; }
static inline bool hr_bit(const uint64_t *bits, size_t row) {
    return (bits[row / 64] >> (row % 64)) & 1;
}
static inline void hr_bit_set(uint64_t *bits, size_t row) {
    bits[row / 64] |= UINT64_C(1) << (row % 64);
}
static inline void hr_bit_clear(uint64_t *bits, size_t row) {
    bits[row / 64] &= ~(UINT64_C(1) << (row % 64));
}
static inline void hr_bit_put(uint64_t *bits, size_t row, bool value) {
    bits[row / 64] = (bits[row / 64] & ~(UINT64_C(1) << (row % 64))) | (uint64_t)value
                                                                           << (row % 64);
}

static inline bool hr_mask_has(const uint64_t *mask, size_t row) {
    return mask == NULL || hr_bit(mask, row);
}
static inline uint64_t hr_mask_word(const uint64_t *mask, size_t word) {
    return mask == NULL ? ~UINT64_C(0) : mask[word];
}

/* Runs the statement that follows for each uint32_t `row` below `rows` that `mask` has. */
#define HR_FOR_EACH_SET(row, mask, rows)        \
    for (uint32_t row = 0; row < (rows); row++) \
        if (!hr_mask_has(mask, row)) {          \
        } else

uint64_t *hr_bitmap_new(hr_arena *arena, size_t rows, bool value);
uint64_t *hr_mask_copy(hr_arena *arena, const uint64_t *mask, size_t rows); /* Never all-NULL. */
/* May return either argument. If out of memory it returns `a`, and the arena has failed. */
const uint64_t *hr_mask_and(hr_arena *arena, const uint64_t *a, const uint64_t *b, size_t rows);
uint32_t hr_mask_count(const uint64_t *mask, size_t rows);
/* Writes the numbers of the rows that `mask` has, and returns how many. */
uint32_t hr_mask_rows(const uint64_t *mask, size_t rows, uint32_t *selected);
