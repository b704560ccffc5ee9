/* graph.h: a plan cut into stages, one for each lane, joined by channels and to the connectors.
 * Threads: the flow's control thread. */
#pragma once

#include "kernel/runtime/stage.h"

typedef struct hr_graph {
    /* Set by the caller, in an otherwise zeroed graph, but for the connectors in `commons`. */
    hr_stage_commons commons;
    const hr_flow_home *home;
    uint32_t first_worker;
    hr_lane_counters *counters;
    hr_disk *disk;
    uint64_t flow_id, stored_epochs;
    const char *folder;

    hr_arena arena;
    hr_buffer stages;   /* hr_stage *: the readers, each keyed operator's lanes, the writers. */
    hr_buffer channels; /* hr_channel *. */
    bool closes_state;  /* The watermark makes some operator emit or evict. */
    bool has_sink;
    hr_source_context source_context;
    hr_connector_context sink_context;
} hr_graph;

/* In this order. Close the graph however far it got. */
hr_status hr_graph_build(hr_graph *graph, hr_error *err);
hr_status hr_graph_open_sink(hr_graph *graph, hr_error *err);
hr_status hr_graph_open_source(hr_graph *graph, hr_text position, hr_text journal, hr_error *err);
void hr_graph_start(hr_graph *graph);
/* After the flow has failed with `err`: stops it, and adds where the row to blame came from. */
void hr_graph_name_culprit(hr_graph *graph, hr_error *err);
void hr_graph_close(hr_graph *graph);

uint32_t hr_graph_keyed_count(const hr_graph *graph);
/* The stages, one for each lane, of the readers (0) or of a keyed operator (from 1). */
hr_stage *const *hr_graph_lanes(const hr_graph *graph, uint32_t level);
void hr_graph_wake_readers(const hr_graph *graph);
