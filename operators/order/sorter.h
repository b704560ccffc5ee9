/* sorter.h: keeps copies of rows, and gives them back in order. Equal rows stay in the order in
 * which they came. Threads: one at a time. Each bool result is false if out of memory. */
#pragma once

#include "kernel/plan/operator.h"

/* `bytes` has the key, whose byte order is the rows' order, and then the stored columns. */
typedef struct hr_sort_record {
    uint32_t partition_size; /* How much of the key the node's own keys make up. */
    uint32_t key_size, size;
    char bytes[];
} hr_sort_record;

typedef struct hr_sort_entry {
    uint64_t prefix; /* The bytes of the key that are being sorted on. */
    const hr_sort_record *record;
} hr_sort_entry;

/* The owner sets the first five, and zeroes the rest. */
typedef struct hr_sorter {
    const hr_node *node; /* Its keys sort before `order` does. */
    const hr_sort_key *order;
    uint32_t order_count;
    const hr_usage *stored; /* Has a field for each payload column to give back. */
    uint64_t wanted;        /* At least 1. Rows that can't be among that many first are dropped. */

    hr_buffer entries; /* Of hr_sort_entry. */
    hr_buffer spare;   /* As many again, to sort with. */
    hr_buffer ranges;  /* What is left to sort. */
    size_t sorted;     /* The entries before this one are in their places. */
    hr_arena records;
    size_t record_bytes;
    const hr_sort_record *cutoff; /* The last of `wanted` rows, once it has had that many. */
} hr_sorter;

/* Takes input of the node. Not after hr_sorter_sort. */
bool hr_sorter_add(hr_sorter *sorter, hr_arena *scratch, const hr_batch *batch);
/* Puts at least the first `count` rows in their places, or all if there are fewer. */
bool hr_sorter_sort(hr_sorter *sorter, size_t count);
/* Where a batch of sorted rows from `first` on should end, at `end` at the latest. */
size_t hr_sorter_batch_end(const hr_sorter *sorter, size_t first, size_t end);
/* The payload of these sorted rows. `out` has room for all columns of the node. */
bool hr_sorter_read(const hr_sorter *sorter, hr_arena *arena, size_t first, uint32_t count,
                    const hr_column **out);
void hr_sorter_stats(const hr_sorter *sorter, hr_operator_stats *out);
void hr_sorter_clear(hr_sorter *sorter); /* Frees all rows. */

static inline size_t hr_sorter_count(const hr_sorter *sorter) {
    return HR_BUFFER_COUNT(&sorter->entries, hr_sort_entry);
}
static inline const hr_sort_record *hr_sorter_record(const hr_sorter *sorter, size_t row) {
    return HR_BUFFER_ITEMS(&sorter->entries, hr_sort_entry)[row].record;
}
static inline hr_text hr_sort_record_key(const hr_sort_record *record) {
    return (hr_text){record->bytes, record->key_size};
}
