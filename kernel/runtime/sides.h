/* sides.h: the tables that a flow's stages look rows up in, as they were last built.
 * Threads: the flow's control thread replaces them. Each stage follows in its own time, and a table
 * is freed when the last has left it. */
#pragma once

#include "kernel/runtime/flow.h"

typedef struct hr_side_table {
    void *table;
    uint64_t bytes;
    uint32_t holders;
} hr_side_table;

typedef struct hr_sides {
    const hr_side_vtable *vtable;
    hr_budget *budget;
    _Atomic uint64_t bytes;
    _Atomic uint64_t version;
    pthread_mutex_t lock;    /* Guards `current`, and each table's holders. */
    hr_side_table **current; /* By hr_side.index; NULL until built. */
    uint32_t count;
} hr_sides;

/* What one stage holds. Both arrays have an entry for each side, and start out zeroed. */
typedef struct hr_side_view {
    uint64_t version;
    hr_side_table **held;
    const void **tables;
} hr_side_view;

/* The caller has set all but the lock, in an otherwise zeroed struct. */
void hr_sides_init(hr_sides *sides);
void hr_sides_destroy(hr_sides *sides); /* After the views have left. */

/* Any thread. Brings the flow's and the engine's count of memory up to the table's size. */
void hr_sides_measure(hr_sides *sides, hr_side_table *table);
/* Takes a table from HR_NEW that no one holds. */
void hr_sides_replace(hr_sides *sides, uint32_t index, hr_side_table *table);
void hr_sides_discard(hr_sides *sides, hr_side_table *table);

void hr_sides_catch_up(hr_sides *sides, hr_side_view *view);
static inline void hr_sides_follow(hr_sides *sides, hr_side_view *view) {
    if (HR_UNLIKELY(atomic_load_explicit(&sides->version, memory_order_relaxed) != view->version))
        hr_sides_catch_up(sides, view);
}
void hr_sides_leave(hr_sides *sides, hr_side_view *view);
