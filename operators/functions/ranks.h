/* ranks.h: compares the rows of a column of any type that has an order, and keeps sets of them.
 * Ownership: everything lives in the arena that it is given. */
#pragma once

#include "kernel/data/key.h"

/* Rows compare as their words do. Where those tie, `bytes` decide, unless that is NULL. */
typedef struct hr_ranks {
    const uint64_t *words;
    const hr_column *bytes;
    const uint64_t *validity;
} hr_ranks;

/* With `has_two_zeros`, a FLOAT or DOUBLE -0.0 differs from 0.0. False if out of memory, or given a
 * NULL column. */
bool hr_rank(hr_arena *arena, const hr_column *column, bool has_two_zeros, hr_ranks *ranks);

/* In these, neither row is NULL. */
static inline bool hr_ranks_equal(const hr_ranks *a, uint32_t i, const hr_ranks *b, uint32_t j) {
    return a->words[i] == b->words[j] &&
           (a->bytes == NULL ||
            hr_text_equal(hr_column_text(a->bytes, i), hr_column_text(b->bytes, j)));
}
static inline bool hr_ranks_less(const hr_ranks *ranks, uint32_t i, uint32_t j) {
    if (ranks->bytes == NULL || ranks->words[i] != ranks->words[j])
        return ranks->words[i] < ranks->words[j];
    return hr_text_compare(hr_column_text(ranks->bytes, i), hr_column_text(ranks->bytes, j)) < 0;
}

/* Up to this many members are searched one by one. */
#define HR_SHORT_SET 16

/* Rows with different values, NULL being one. It is cleared for each list. */
typedef struct hr_element_set {
    hr_arena *arena;
    hr_ranks ranks;
    uint32_t null_member, count, members[HR_SHORT_SET];
    uint32_t *slots;                  /* Open addressing, at most half full. */
    size_t slot_count, slot_capacity; /* The first is 0 while the set is short. */
} hr_element_set;

/* Each is false if out of memory. */
bool hr_element_set_open(hr_arena *arena, const hr_column *elements, bool has_two_zeros,
                         hr_element_set *set);
bool hr_element_set_widen(hr_element_set *set, size_t most);
/* Makes room for `most` members. */
static inline bool hr_element_set_clear(hr_element_set *set, size_t most) {
    set->null_member = HR_NULL_ROW;
    set->count = 0;
    set->slot_count = 0;
    return most <= HR_SHORT_SET || hr_element_set_widen(set, most);
}

/* Where the member that equals `element` is, or else would be. */
uint32_t *hr_element_set_slot(const hr_element_set *set, uint32_t element);

/* The member that equals `element`, or HR_NULL_ROW. */
static inline uint32_t hr_element_set_find(const hr_element_set *set, uint32_t element) {
    if (!hr_mask_has(set->ranks.validity, element)) return set->null_member;
    if (set->slot_count != 0) return *hr_element_set_slot(set, element);
    for (uint32_t i = 0; i < set->count; i++)
        if (hr_ranks_equal(&set->ranks, set->members[i], &set->ranks, element))
            return set->members[i];
    return HR_NULL_ROW;
}

/* The member that equals `element`, which becomes one if there is none. */
static inline uint32_t hr_element_set_add(hr_element_set *set, uint32_t element) {
    const bool is_null = !hr_mask_has(set->ranks.validity, element);
    if (is_null || set->slot_count != 0) {
        uint32_t *slot = is_null ? &set->null_member : hr_element_set_slot(set, element);
        if (*slot == HR_NULL_ROW) *slot = element;
        return *slot;
    }
    const uint32_t member = hr_element_set_find(set, element);
    if (member != HR_NULL_ROW) return member;
    set->members[set->count++] = element;
    return element;
}
