/* freshness.h: tells whether a materialized view has to be computed again.
 * Threads: its flow's control thread. */
#pragma once

#include "kernel/pipeline/pipeline.h"

/* Sets `*is_current` if the view holds what its definition would give now. Otherwise starts its
 * flow afresh in `store`. `shared` lasts from one call to the next. */
hr_status hr_view_begin(const hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_store *store,
                        hr_shared *shared, bool *is_current, hr_error *err);
