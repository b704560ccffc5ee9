/* graph.h: a plan cut into stages, one for each lane, joined by channels and to the connectors.
 * Threads: the flow's control thread. */
#pragma once

#include "kernel/runtime/stage.h"

typedef struct hr_graph {
    /* Set by the caller, in an otherwise zeroed graph: spec, control and lane_count, and these. */
    hr_stage_commons commons;
    const hr_flow_home *home;
    uint32_t first_worker;
    hr_lane_counters *counters;

    hr_arena arena;
    hr_buffer stages;   /* hr_stage *: the readers, each keyed operator's lanes, the writers. */
    hr_buffer channels; /* hr_channel *. */
    bool closes_state;  /* The watermark makes some operator emit or evict. */
    bool has_sink;
    hr_source_context source_context;
    hr_connector_context sink_context;
} hr_graph;

/* Builds the stages, opens the connectors and starts the tasks. Close it even if this fails. */
hr_status hr_graph_start(hr_graph *graph, hr_error *err);
void hr_graph_close(hr_graph *graph);

void hr_graph_wake_readers(const hr_graph *graph);
/* The highest watermark of any split. Only between micro-batches. */
int64_t hr_graph_fastest_us(const hr_graph *graph);
