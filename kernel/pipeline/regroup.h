/* regroup.h: turns a flow's checkpoint into those of its parts, and back. Until the flow's spread
 * record is saved, or removed, the old form counts, so after a crash each starts again.
 * Threads: one, in a process that has the storage folder to itself and runs no flow. */
#pragma once

#include "kernel/pipeline/spread.h"

typedef struct hr_regrouping {
    const hr_flow_home *home;
    hr_disk *disk;
    const hr_pipeline_flow *flow;
} hr_regrouping;

/* Ends any doubt in the flow's own store, and brings it to the flow's present definition. */
hr_status hr_regroup_settle(hr_regrouping self, hr_store *whole, hr_error *err);
/* After that. The store can only be closed afterwards. */
hr_status hr_regroup_split(hr_regrouping self, const hr_spread *spread, hr_store *whole,
                           hr_error *err);
/* First takes in all that waits in the repartition topics, and then deletes them. */
hr_status hr_regroup_gather(hr_regrouping task, const hr_spread *spread, hr_error *err);
void hr_regroup_remove_topics(hr_regrouping self, const hr_spread *spread); /* Or warns. */
