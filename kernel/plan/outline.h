/* outline.h: the nodes of a plan that a checkpoint speaks of, in the order in which it counts them:
 * inputs before their node, and the first input before the second. Sides are left out. It lives in
 * an arena. */
#pragma once

#include "kernel/plan/node.h"

typedef struct hr_outline_scan {
    const hr_node *node;
    const hr_node *watermark; /* The one above it, or NULL. */
    /* If it reads a repartition topic: the input of a keyed operator that it stands for. */
    const hr_node *replaced;
} hr_outline_scan;

typedef struct hr_outline {
    const hr_outline_scan *scans;
    const hr_node *const *keyed;
    uint32_t scan_count, keyed_count;
    bool uses_watermark; /* It makes some operator emit, evict or drop rows. */
    bool can_be_saved;   /* Otherwise an operator's state is never checkpointed. */
} hr_outline;

bool hr_outline_of(hr_arena *arena, const hr_node *root,
                   hr_outline *out); /* False if out of memory. */
