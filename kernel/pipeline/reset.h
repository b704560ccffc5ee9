/* reset.h: gives a flow a first checkpoint: when it is new, or to replay it from where it began. */
#pragma once

#include "kernel/pipeline/pipeline.h"

/* Unless the flow has a position for its source, asks the source for one and stores it.
 * Either way its start, or its completion, is durable afterwards, for other flows to rely on. */
hr_status hr_pin_flow(const hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_store *store,
                      hr_shared *pins, hr_error *err);
/* The same, whatever the store holds. The fingerprint is the manifest's. */
hr_status hr_pin_anew(const hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_store *store,
                      hr_shared *pins, uint64_t fingerprint, hr_error *err);
bool hr_needs_pin(const hr_pipeline_flow *flow, const hr_store *store);

/* Fails if the flow can no longer start where it first did. `flow` is NULL if the pipeline does not
 * declare it; the options in its checkpoint then stand in. */
hr_status hr_reset_check(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                         const hr_store *store, hr_error *err);
/* Forgets the progress and state, and says which target will hold rows twice, unless that
 * `is_rebuilt`. If it `is_spread`, its parts go too. */
hr_status hr_reset_store(const hr_pipeline *pipeline, const char *flow, hr_store *store,
                         bool is_rebuilt, bool is_spread, hr_error *err);
/* Both, under the storage lock. */
hr_status hr_reset_flow(const hr_pipeline *pipeline, const char *name, hr_error *err);
