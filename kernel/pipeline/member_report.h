/* member_report.h: what one member of a group reports. member_report.c has the flows' figures,
 * which are those of its own parts; member_hold.c what holds their watermarks. Threads: any. */
#pragma once

#include "kernel/pipeline/group.h"
#include "kernel/pipeline/report.h"

/* Each is NULL if out of memory. The second gives all but `waits_for`. */
const hr_group_report *hr_member_report_group(hr_group *group, hr_arena *arena);
hr_flow_report *hr_member_report_flow(hr_group *group, size_t index, hr_arena *arena);
void hr_member_measure(const hr_group_flow *flow, hr_flow_metrics *out); /* All but the name. */

/* For a message, as in `shard 2, which member "b" has`. NULL if out of memory. */
const char *hr_member_describe_shard(hr_group *group, uint32_t shard, hr_arena *arena);

/* A spread flow, as it was just read. */
typedef struct hr_parts_reading {
    hr_group *group;
    const hr_group_flow *flow;
    const hr_reading *parts; /* One for each. */
    hr_reading whole;        /* In the terms of the flow's own outline. Shards stand for lanes. */
    hr_pipeline_flow definition; /* The flow's, under the trigger that its parts have. */
    const size_t *places;        /* Of its scans among the report's sources. */
    size_t first_topic;          /* There, of the topic that segment 0 sends to. */
} hr_parts_reading;

/* `segment` is NULL for a whole flow, whose `index` is 0. */
static inline hr_part *hr_group_flow_part(const hr_group_flow *flow, const hr_segment *segment,
                                          uint32_t index) {
    hr_part *first = flow->parts;
    while (first->segment != segment) first++;
    return first + index;
}

/* The segment that sends to this one's scan, which reads a repartition topic. */
static inline const hr_segment *hr_sender_of(const hr_spread *spread, const hr_segment *segment,
                                             uint32_t scan) {
    const hr_shuffle *shuffle = segment->spec.outline.scans[scan].node->scan.config;
    return &spread->segments[shuffle->conduit.number];
}

/* NULL if nothing holds it, or out of memory. */
const hr_watermark_hold *hr_member_report_hold(const hr_parts_reading *reading,
                                               const hr_flow_report *flow, hr_arena *arena);
