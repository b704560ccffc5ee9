#include "kernel/data/bitmap.h"

uint64_t *hr_bitmap_new(hr_arena *arena, size_t rows, bool value) {
    const size_t size = hr_bitmap_words(rows) * sizeof(uint64_t);
    uint64_t *bits = hr_arena_alloc(arena, size);
    return bits == NULL ? NULL : memset(bits, value ? 0xff : 0, size);
}

uint64_t *hr_mask_copy(hr_arena *arena, const uint64_t *mask, size_t rows) {
    uint64_t *bits = HR_ARENA_ARRAY(arena, uint64_t, hr_bitmap_words(rows));
    if (bits == NULL) return NULL;
    for (size_t word = 0; word < hr_bitmap_words(rows); word++)
        bits[word] = hr_mask_word(mask, word);
    return bits;
}

const uint64_t *hr_mask_and(hr_arena *arena, const uint64_t *a, const uint64_t *b, size_t rows) {
    if (a == NULL) return b;
    if (b == NULL || a == b) return a;
    uint64_t *both = HR_ARENA_ARRAY(arena, uint64_t, hr_bitmap_words(rows));
    if (both == NULL) return a;
    for (size_t word = 0; word < hr_bitmap_words(rows); word++) both[word] = a[word] & b[word];
    return both;
}

static uint64_t word_within(const uint64_t *mask, size_t word, size_t rows) {
    const size_t left = rows - word * 64;
    return hr_mask_word(mask, word) & (left >= 64 ? ~UINT64_C(0) : (UINT64_C(1) << left) - 1);
}

uint32_t hr_mask_count(const uint64_t *mask, size_t rows) {
    if (mask == NULL) return (uint32_t)rows;
    uint32_t count = 0;
    for (size_t word = 0; word < hr_bitmap_words(rows); word++)
        count += (uint32_t)__builtin_popcountll(word_within(mask, word, rows));
    return count;
}

uint32_t hr_mask_rows(const uint64_t *mask, size_t rows, uint32_t *selected) {
    uint32_t count = 0;
    for (size_t word = 0; word < hr_bitmap_words(rows); word++) {
        for (uint64_t bits = word_within(mask, word, rows); bits != 0; bits &= bits - 1)
            selected[count++] = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(bits);
    }
    return count;
}
