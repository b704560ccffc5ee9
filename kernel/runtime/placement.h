/* placement.h: which shard has a key, where the input is declared to be partitioned by it already.
 * Threads: any. */
#pragma once

#include "kernel/plan/spreading.h"

typedef struct hr_placement {
    const hr_spreading *spreading;
    hr_partitioner partitioner;
    uint32_t partition_count, shard_count;
    const uint32_t *keys; /* For each of the outline's keyed operators, that key's index. */
} hr_placement;

bool hr_can_place(const hr_type *type); /* As the key of a record. */

/* For the input of the keyed operator `index`, whose keys are not encoded yet. Fails with
 * HR_ERR_DATA, and sets `*bad_row`, if a row belongs to another shard. */
hr_status hr_placement_check(const hr_placement *placement, uint32_t index, const hr_node *keyed,
                             uint32_t shard, const hr_batch *batch, uint32_t *bad_row,
                             hr_error *err);
/* The shard of one of that operator's stored keys. Without a placement it goes by `hash`. Check
 * `scratch` for failure. */
uint32_t hr_shard_of_key(const hr_placement *placement, uint32_t shard_count, uint32_t index,
                         const hr_node *keyed, uint64_t hash, hr_text key, hr_arena *scratch);
