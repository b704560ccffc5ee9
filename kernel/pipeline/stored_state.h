/* stored_state.h: a checkpoint's aggregation state as rows, read without the flow's query.
 * Threads: one at a time; while a flow reads the scan, that flow's. */
#pragma once

#include "kernel/pipeline/pipeline.h"

typedef struct hr_stored_state hr_stored_state;

/* Leaves `*out` NULL, and logs why, if the flow keeps no state. */
hr_status hr_stored_state_load(const hr_pipeline *pipeline, const char *flow, hr_stored_state **out,
                               hr_error *err);
void hr_stored_state_free(hr_stored_state *state); /* Accepts NULL. */

/* A batch of each group's window, keys and aggregates. It can be read once. */
hr_node *hr_stored_state_scan(const hr_stored_state *state);
