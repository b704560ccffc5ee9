/* report.h: puts what is known of a flow into the structs of headrace.h, and spells those as JSON.
 * report.c, report_hold.c and report_json.c have the three parts. Threads: any. */
#pragma once

#include "kernel/pipeline/job.h"

/* A report, and the arena that holds all that it points to. */
typedef struct hr_owned_report {
    hr_report report;
    hr_arena arena;
} hr_owned_report;

/* All but `waits_for`. NULL if out of memory. */
hr_flow_report *hr_report_flow(hr_job *job, hr_arena *arena);

/* Its steps, which member_report.c takes too. The first three give NULL if out of memory. */
hr_flow_report *hr_report_begin(hr_job *job, hr_arena *arena); /* With what the job has counted. */
/* Adds checkpoints, expectations and sources, and gives each scan's place among those. */
const size_t *hr_report_reading(const hr_flow_spec *spec, const hr_reading *reading,
                                hr_arena *arena, hr_flow_report *out);
/* Also NULL if nothing holds the watermark. */
const hr_watermark_hold *hr_report_hold(const hr_pipeline *pipeline,
                                        const hr_pipeline_flow *definition,
                                        const hr_reading *reading, const size_t *places,
                                        const hr_flow_report *flow, hr_arena *arena);
/* Sorts the backlogs, so that they are in the order of the partitions. */
void hr_report_partitions(hr_source_reading *reading, hr_arena *arena, hr_source_report *out);

/* What to call a scan's input: its table, topics or path. */
const char *hr_scan_name(const hr_scan *scan);

/* The scan that holds a running flow's watermark back, and why. */
typedef struct hr_hold {
    const char *cause; /* As in hr_watermark_hold; NULL if nothing holds it. */
    uint32_t scan;
    const hr_split_place *split; /* NULL if it is the scan as a whole. */
    const char *flow;
} hr_hold;

hr_hold hr_find_hold(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                     const hr_reading *reading, int64_t watermark_us);
/* What one scan would allow by itself. */
int64_t hr_scan_watermark(const hr_flow_spec *spec, const hr_reading *reading, uint32_t scan);
/* NULL if out of memory. */
const char *hr_hold_text(const hr_watermark_hold *hold, const hr_source_report *source,
                         hr_arena *arena);

/* As the member `name`. If it `is_brief`, it lists only some partitions, and only those that lag.
 */
void hr_report_spell_flow(const hr_flow_report *flow, const char *name, int64_t now_us,
                          bool is_brief, hr_buffer *out);
