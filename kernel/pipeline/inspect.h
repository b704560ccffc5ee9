/* inspect.h: reads a flow's checkpoint without the storage lock, while the flow may be replacing
 * it, and the members of a group handing its parts over. Threads: one at a time. */
#pragma once

#include "kernel/pipeline/spread_record.h"
#include "kernel/plan/registry.h"
#include "kernel/runtime/store.h"

/* One part of a flow's checkpoint, or all of it. */
typedef struct hr_inspected_part {
    const hr_spread_record *record; /* NULL if the flow is whole. */
    uint32_t segment;
    hr_shard shard;
    hr_store *store; /* A part's has a manifest. */
    hr_error damage; /* Set if the newest checkpoint is damaged, and the one before stands in. */
    hr_host host;
} hr_inspected_part;

typedef struct hr_inspection {
    hr_arena arena;
    const hr_spread_record *record;
    hr_inspected_part *parts; /* By segment, and then by shard. None after a failure. */
    size_t part_count;
} hr_inspection;

#define HR_FOR_EACH_INSPECTED(each, inspection)         \
    for (hr_inspected_part *each = (inspection)->parts; \
         each != NULL && each < (inspection)->parts + (inspection)->part_count; each++)

/* Reads more from a store that was just opened. It gets the parts in order, but may get one again,
 * or start over from the first; the stores that it had of those are closed by then. */
typedef hr_status (*hr_inspector)(void *context, const hr_inspected_part *part, hr_error *err);

/* Opens and checks each store of the flow in `folder`, and hands it to `inspector`, unless that is
 * NULL. */
hr_status hr_inspect(hr_disk *disk, const char *folder, hr_inspector inspector, void *context,
                     hr_inspection *out, hr_error *err);
void hr_inspection_close(hr_inspection *inspection);
const hr_error *hr_inspection_damage(const hr_inspection *inspection); /* The first, or NULL. */

/* ---- inspect_sum.c ---- */

/* The manifest that a flow in parts would have if it were whole, for showing. It has no log but
 * its size, and points into the parts' manifests. NULL if out of memory. */
const hr_manifest *hr_inspection_sum(const hr_inspection *inspection, const hr_registry *registry,
                                     hr_arena *arena);
/* NULL unless the engine has that source, and it can be spread. */
const hr_spreading *hr_stored_spreading(const hr_registry *registry,
                                        const hr_stored_source *source);
