/* spread.h: cuts a flow's plan into what a group deals out.
 *
 * The plan is cut below each input of a keyed operator, into segments that repartition topics join.
 * Each shard of each segment is a part: a flow of its own, with its own checkpoints. A spread lives
 * in an arena. Threads: one at a time. */
#pragma once

#include "kernel/pipeline/pipeline.h"
#include "kernel/pipeline/spread_record.h"
#include "kernel/runtime/shuffle.h"

#define HR_NOT_IN_FLOW UINT32_MAX

typedef struct hr_segment {
    hr_flow_spec spec; /* Of its shard 0. */
    hr_shuffle *sends; /* NULL for the last. */
    /* The places of its scans and keyed operators in the flow's outline. That has no place for the
     * scan of a repartition topic. */
    const uint32_t *scans, *keyed;
} hr_segment;

typedef struct hr_spread {
    hr_spread_record record;
    const hr_spreading *spreading;
    hr_segment *segments; /* Each after those that send to it. */
} hr_spread;

#define HR_FOR_EACH_SEGMENT(each, spread)             \
    for (const hr_segment *each = (spread)->segments; \
         each < (spread)->segments + (spread)->record.segment_count; each++)

/* NULL if the flow can be spread. Otherwise why one member has to run all of it. */
const char *hr_spread_obstacle(const hr_pipeline_flow *flow);
/* Refuses a declared partitioning that does not fit the flow's keys. */
hr_status hr_spread_check(hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_error *err);
/* If so, it is repartitioned whatever is declared. */
bool hr_spread_shares_panes(const hr_pipeline_flow *flow);
/* The most partitions that any of its inputs has in `stored`. */
uint32_t hr_spread_count_partitions(const hr_pipeline_flow *flow, const hr_manifest *stored);

/* A new one, for a flow that has no obstacle and is at `stored`. `*out` is NULL if it would have
 * only one part. */
hr_status hr_spread_plan(hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                         const hr_manifest *stored, uint32_t group_shard_count, hr_spread **out,
                         hr_error *err);
/* As it was recorded. Fails with HR_ERR_CHECKPOINT if the plan no longer falls into those parts. */
hr_status hr_spread_restore(hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                            const hr_spread_record *record, hr_spread **out, hr_error *err);
