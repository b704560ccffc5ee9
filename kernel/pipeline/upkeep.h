/* upkeep.h: brings a pipeline's stored tables into line with its declarations, before any flow
 * runs. Threads: one at a time. All but the check need the storage lock. */
#pragma once

#include "kernel/pipeline/pipeline.h"

/* Fails if a stored table is not the dataset's own, or can't take its definition. */
hr_status hr_upkeep_check(hr_pipeline *pipeline, hr_disk *disk, hr_error *err);
/* For a flow without a checkpoint: warns if one that is no longer declared wrote its table. */
hr_status hr_upkeep_warn_of_renaming(hr_pipeline *pipeline, hr_disk *disk,
                                     const hr_pipeline_flow *flow, hr_error *err);
/* Records the datasets and memos, and that a full refresh has begun: after a crash, the next run
 * does that again. Resetting the flows comes between this and hr_upkeep_finish. */
hr_status hr_upkeep_begin(hr_pipeline *pipeline, hr_disk *disk, hr_error *err);
/* Creates, clears and extends the tables, and reports those that are no longer declared. */
hr_status hr_upkeep_finish(hr_pipeline *pipeline, hr_disk *disk, hr_error *err);
/* In the place of those two, where another member of the group has done them. */
hr_status hr_upkeep_follow(hr_pipeline *pipeline, hr_disk *disk, hr_error *err);

/* Takes the lock, and deletes the datasets that are no longer declared or read, with the
 * checkpoints of their flows. */
hr_status hr_upkeep_prune(hr_pipeline *pipeline, hr_error *err);
