/* outlet.h: a stage's way out: one channel, or the keyed exchange over a channel to each lane.
 * Threads: the sending stage's worker. */
#pragma once

#include "kernel/runtime/channel.h"

typedef struct hr_outlet {
    bool is_keyed;
    bool is_encoded; /* Its batches have their keys and hashes already. */
    uint32_t key_count;
    const bool *matches_null; /* Set for a join, to which a key that can't match is NULL. */
    bool passes_records;      /* Also to other workers, where rows may turn out to be late. */
    uint32_t lane, route_count;
    struct hr_route *routes;
    hr_arena scratch;
} hr_outlet;

/* Sends to `count` channels that lie side by side, of which the one for `lane` stays on this
 * worker. The caller sets `is_keyed` and `key_count`. False if out of memory. */
bool hr_outlet_connect(hr_outlet *outlet, hr_channel *channels, uint32_t count, uint32_t lane);
void hr_outlet_free(hr_outlet *outlet);
/* Before any message: from now on `task`, of the same worker, sends and is woken. */
void hr_outlet_hand_over(hr_outlet *outlet, hr_task *task);

/* An empty arena in which to build the next message, or NULL if a channel is full. */
hr_arena *hr_outlet_begin(hr_outlet *outlet);
/* Follows hr_outlet_begin. A channel that would learn nothing from the message gets none. */
hr_status hr_outlet_send(hr_outlet *outlet, hr_message *message, hr_error *err);

/* The rows' numbers in order of their owners. Owner i has those from ends[i - 1] to ends[i]; there
 * is room for one more. NULL if out of memory. */
const uint32_t *hr_sort_by_owner(hr_arena *arena, const hr_batch *batch, uint32_t owners,
                                 uint32_t *ends);
