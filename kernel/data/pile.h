/* pile.h: copies batches, however small, into one. Threads: one at a time. */
#pragma once

#include "kernel/data/builder.h"

/* Zeroed is empty. It must stay in place while it holds rows. */
typedef struct hr_pile {
    hr_arena arena;
    hr_builder *builder;
    uint32_t rows;
    size_t bytes; /* Roughly. */
} hr_pile;

/* Copies what is in `usage`. Until the clear, each call gives the same schema and usage. False if
 * out of memory. */
bool hr_pile_add(hr_pile *pile, const hr_type *schema, const hr_usage *usage,
                 const hr_batch *batch);
/* Once, after at least one add. `out` lasts until the clear. False if out of memory. */
bool hr_pile_finish(hr_pile *pile, hr_batch *out);
void hr_pile_clear(hr_pile *pile); /* Keeps the memory. */
void hr_pile_free(hr_pile *pile);  /* Leaves it empty and usable. */
