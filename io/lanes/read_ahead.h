/* read_ahead.h: makes one lane's batches on a thread that may block, a few ahead of the lane.
 * The thread starts when there is work, and ends when there has been none for a while. */
#pragma once

#include "kernel/plan/connector.h"

typedef struct hr_read_ahead hr_read_ahead;

/* What one call of a producer made. It starts zeroed. */
typedef struct hr_produced {
    hr_batch batch;  /* May have no rows. */
    const void *tag; /* The caller's, such as how far reading has come. It may lie in the arena. */
    bool is_last;    /* Nothing follows until the next hr_read_ahead_start. */
} hr_produced;

/* Builds the next batch in `arena`. Calls never overlap, but thread and disk may change between
 * them. A failure is final, and the lane gets it, with `out`, after the batches before it. */
typedef hr_status (*hr_batch_producer)(void *context, hr_disk *disk, hr_arena *arena,
                                       hr_produced *out, hr_error *err);

/* Control. `task` is the lane's. */
hr_status hr_read_ahead_open(hr_task *task, hr_loop_kind kind, hr_batch_producer producer,
                             void *context, hr_read_ahead **out, hr_error *err);
/* Control. Waits for the producer to return, and drops the rest. Accepts NULL. */
void hr_read_ahead_close(hr_read_ahead *ahead);

/* Control or worker. Has the producer called until it says `is_last`; if it is running, it is
 * called at least once more. The producer sees what was written before this call. */
hr_status hr_read_ahead_start(hr_read_ahead *ahead, hr_error *err);
/* Worker. Gives the next that was produced, and moves its memory into `arena` without copying. The
 * producer then has finished with all that came before. If `*is_ready` is false there is none yet,
 * and the lane is woken when there is. */
hr_status hr_read_ahead_take(hr_read_ahead *ahead, hr_arena *arena, hr_produced *out,
                             bool *is_ready, hr_error *err);
