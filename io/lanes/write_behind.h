/* write_behind.h: passes one lane's batches to a thread that may block on them.
 * Rows are copied and gathered, so the thread hears of them only once they fill a batch, or at a
 * seal. It starts when there is work, and ends when there has been none for a while. */
#pragma once

#include "kernel/plan/connector.h"

typedef struct hr_write_behind hr_write_behind;

/* Calls come in the lane's order and never overlap, but thread and disk may change between them.
 * A failure is final. */
typedef struct hr_batch_consumer {
    /* Borrows a batch of any size, without origins. `scratch` is reset afterwards. */
    hr_status (*consume)(void *context, hr_disk *disk, const hr_batch *batch, hr_arena *scratch,
                         hr_error *err);
    /* All rows before a barrier have been consumed; a barrier with no rows since the last one
     * settles without this call. Control calls see what it wrote once the lane has settled, while
     * `consume` may already be taking the next epoch's rows. */
    hr_status (*seal)(void *context, hr_disk *disk, hr_error *err);
    void *context;
} hr_batch_consumer;

/* Control. `task` is the lane's. `schema` and `usage` are borrowed; what is not in `usage` reaches
 * the consumer as a NULL pointer. */
hr_status hr_write_behind_open(hr_task *task, hr_loop_kind kind, const hr_type *schema,
                               const hr_usage *usage, hr_batch_consumer consumer,
                               hr_write_behind **out, hr_error *err);
/* Control. Waits for the consumer to return, and drops the rest. Accepts NULL. */
void hr_write_behind_close(hr_write_behind *behind);

/* Worker. As a sink's write, seal and poll. */
hr_status hr_write_behind_write(hr_write_behind *behind, const hr_batch *batch, uint32_t *row,
                                hr_error *err);
void hr_write_behind_seal(hr_write_behind *behind);
hr_status hr_write_behind_poll(hr_write_behind *behind, bool *settled, hr_error *err);
