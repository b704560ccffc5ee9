/* running.h: a flow while it runs, for the runtime's own files. flow.c starts and ends it,
 * triggers.c orders its epochs, and side_queries.c builds its sides. */
#pragma once

#include "kernel/runtime/checkpoint.h"

struct hr_flow {
    hr_control control;
    hr_graph graph;
    hr_checkpointer checkpointer;
    hr_sides sides;
    uint64_t *side_fingerprints;
    uint64_t batches;
    hr_watermark_gate gate; /* For micro-batches from a source that gates the watermark. */
    int64_t input_us;       /* When the last plan that had input ended. */
    bool has_finished;
    atomic_bool is_running;
    _Atomic uint64_t epochs;
    hr_lane_counters counters[];
};

/* With the graph started: until the input ends or the flow is stopped. */
hr_status hr_flow_trigger(hr_flow *flow, hr_error *err);

/* Builds the sides that are missing, or whose inputs have changed. A stop leaves them as they are.
 */
hr_status hr_flow_refresh_sides(hr_flow *flow, hr_error *err);
