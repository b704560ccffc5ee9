/* side.h: the rows of a side, by key. side.c builds them; probe.c joins with them, and subquery.c
 * has the functions that read them. Threads: read-only once built. */
#pragma once

#include "kernel/plan/function.h"
#include "kernel/plan/operator.h"
#include "operators/state/rows.h"
#include "operators/state/table.h"

/* The rows of one key, in the order of their arrival. */
typedef struct hr_chain {
    uint32_t first, last;
} hr_chain;

/* For IN: what is known of the rows that share all keys but the last. */
typedef struct hr_in_group {
    uint64_t has_null;
} hr_in_group;

typedef struct hr_built_side {
    const hr_side *plan;
    hr_key_table chains, groups;
    hr_table_totals totals;
    hr_rows rows;   /* The payload. */
    hr_buffer next; /* For each row's number, the next in its chain, or HR_NULL_ROW. */
} hr_built_side;

extern const hr_side_vtable hr_side_builder;
extern const hr_function hr_subquery_functions[];

/* The entry of each row's key, or NULL. NULL if out of memory. */
char *const *hr_side_find(const hr_key_table *table, hr_arena *arena, const hr_column *const *keys,
                          uint32_t key_count, uint32_t rows);

static inline uint32_t hr_side_next(const hr_built_side *side, uint32_t row) {
    return HR_BUFFER_ITEMS(&side->next, uint32_t)[row];
}
