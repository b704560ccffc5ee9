#include "kernel/pipeline/report.h"

#include <stdlib.h>

const char *hr_scan_name(const hr_scan *scan) {
    static const char *const keys[] = {"subscribe", "subscribePattern", "assign", "path", ""};
    if (scan->table != NULL) return scan->table->name;
    for (size_t i = 0; i < HR_COUNT_OF(keys); i++) {
        const hr_option *option = hr_option_find(scan->options, keys[i]);
        /* An argument without a name is a path, unless it is a number, as for range(5). */
        if (option != NULL &&
            (keys[i][0] != '\0' || option->value[strspn(option->value, "-0123456789")] != '\0'))
            return hr_option_shown(option);
    }
    return scan->source->name;
}

static void add_known(int64_t *sum, int64_t figure) {
    if (figure != HR_UNKNOWN) *sum = hr_add_saturating(HR_MAX(*sum, 0), figure);
}

static int compare_backlogs(const void *a, const void *b) {
    const hr_backlog *first = a, *second = b;
    const int order = strcmp(first->topic, second->topic);
    return order != 0
               ? order
               : (first->partition > second->partition) - (first->partition < second->partition);
}

void hr_report_partitions(hr_source_reading *reading, hr_arena *arena, hr_source_report *out) {
    hr_backlog *backlogs = HR_BUFFER_ITEMS(&reading->backlogs, hr_backlog);
    const size_t count = HR_BUFFER_COUNT(&reading->backlogs, hr_backlog);
    hr_partition_report *items = HR_ARENA_ARRAY(arena, hr_partition_report, count);
    const hr_partition_report **list = HR_ARENA_ARRAY(arena, const hr_partition_report *, count);
    if (items == NULL || list == NULL) return;
    if (count > 0) qsort(backlogs, count, sizeof *backlogs, compare_backlogs);
    out->lag = out->unread = reading->has_backlogs ? 0 : HR_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        const hr_backlog *each = &backlogs[i];
        items[i] = (hr_partition_report){each->topic, each->partition, each->end - each->committed,
                                         each->end - each->read, each->end};
        list[i] = &items[i];
        add_known(&out->lag, items[i].lag);
        add_known(&out->unread, items[i].unread);
    }
    out->partitions = list;
    out->partition_count = count;
}

/* The scan that reads for this one, which may be itself. */
static uint32_t reader_of(const hr_outline *outline, const hr_reading *reading, uint32_t scan) {
    if (!reading->sources[scan].is_shared) return scan;
    uint32_t first = 0;
    while (outline->scans[first].node->share.read != outline->scans[scan].node->share.read) first++;
    return first;
}

/* Gives each scan's place among the report's sources. */
static const size_t *report_sources(const hr_flow_spec *spec, const hr_reading *reading,
                                    hr_arena *arena, hr_flow_report *out) {
    const uint32_t count = spec->outline.scan_count;
    hr_source_report *items = HR_ARENA_NEW(arena, hr_source_report, count);
    const hr_source_report **list = HR_ARENA_ARRAY(arena, const hr_source_report *, count);
    size_t *places = HR_ARENA_NEW(arena, size_t, count);
    if (items == NULL || list == NULL || places == NULL) return NULL;
    out->sources = list;
    for (uint32_t i = 0; i < count; i++) {
        const int64_t watermark_us = hr_scan_watermark(spec, reading, i);
        const uint32_t reader = reader_of(&spec->outline, reading, i);
        places[i] = reader != i ? places[reader] : out->source_count++;
        hr_source_report *source = &items[places[i]];
        if (reader != i) {
            if (watermark_us != HR_NO_WATERMARK &&
                (source->watermark_us == HR_NO_WATERMARK || watermark_us < source->watermark_us))
                source->watermark_us = watermark_us;
            continue;
        }
        const hr_scan *scan = &spec->outline.scans[i].node->scan;
        *source = (hr_source_report){scan->source->name, hr_scan_name(scan),
                                     reading->sources[i].rows_in, .watermark_us = watermark_us};
        hr_report_partitions(&reading->sources[i], arena, source);
        add_known(&out->lag, source->lag);
        add_known(&out->unread, source->unread);
        list[places[i]] = source;
    }
    return arena->failed ? NULL : places;
}

const hr_watermark_hold *hr_report_hold(const hr_pipeline *pipeline,
                                        const hr_pipeline_flow *definition,
                                        const hr_reading *reading, const size_t *places,
                                        const hr_flow_report *flow, hr_arena *arena) {
    const hr_hold found = hr_find_hold(pipeline, definition, reading, flow->watermark_us);
    hr_watermark_hold *hold =
        found.cause != NULL ? HR_ARENA_NEW(arena, hr_watermark_hold, 1) : NULL;
    if (hold == NULL) return NULL;
    *hold = (hr_watermark_hold){found.cause, places[found.scan], .flow = found.flow};
    const hr_source_report *source = flow->sources[hold->source];
    const hr_buffer *backlogs =
        &reading->sources[reader_of(&definition->spec.outline, reading, found.scan)].backlogs;
    for (size_t i = 0; found.split != NULL && i < source->partition_count; i++) {
        const hr_backlog *each = &HR_BUFFER_ITEMS(backlogs, hr_backlog)[i];
        if (each->lane == found.split->lane && each->split == found.split->split)
            hold->partition = source->partitions[i];
    }
    hold->text = hr_hold_text(hold, source, arena);
    return hold;
}

static void report_expectations(const hr_tally *tallies, uint32_t count, hr_arena *arena,
                                hr_flow_report *out) {
    hr_expectation_report *items = HR_ARENA_ARRAY(arena, hr_expectation_report, count);
    const hr_expectation_report **list =
        HR_ARENA_ARRAY(arena, const hr_expectation_report *, count);
    if (items == NULL || list == NULL) return;
    for (uint32_t i = 0; i < count; i++) {
        items[i] = (hr_expectation_report){tallies[i].dataset, tallies[i].name, tallies[i].passed,
                                           tallies[i].failed};
        list[i] = &items[i];
    }
    out->expectations = list;
    out->expectation_count = count;
}

hr_flow_report *hr_report_begin(hr_job *job, hr_arena *arena) {
    hr_flow_report *flow = HR_ARENA_NEW(arena, hr_flow_report, 1);
    if (flow == NULL) return NULL;
    hr_job_report(job, arena, flow);
    flow->name = job->definition->spec.name;
    flow->target = job->definition->spec.target;
    flow->lag = flow->unread = HR_UNKNOWN;
    return flow;
}

const size_t *hr_report_reading(const hr_flow_spec *spec, const hr_reading *reading,
                                hr_arena *arena, hr_flow_report *out) {
    const hr_checkpoint_times *times = &reading->checkpoints;
    out->checkpoints = times->count;
    out->checkpoint_total_us = times->total_us;
    out->checkpoint_duration_us = times->count > 0 ? times->last_us : HR_UNKNOWN;
    out->checkpoint_time_us = times->count > 0 ? times->ended_us : HR_UNKNOWN;
    report_expectations(reading->tallies, spec->tally_count, arena, out);
    return report_sources(spec, reading, arena, out);
}

hr_flow_report *hr_report_flow(hr_job *job, hr_arena *arena) {
    const hr_flow_spec *spec = &job->definition->spec;
    hr_flow_report *flow = hr_report_begin(job, arena);
    hr_reading reading;
    if (flow == NULL || !hr_meter_read(&job->meter, spec, arena, &reading)) return NULL;
    const int64_t now_us = hr_now_us();
    flow->latency = hr_latency_read(&job->meter.latencies.from_read, now_us, arena);
    flow->end_to_end_latency = hr_latency_read(&job->meter.latencies.from_record, now_us, arena);
    const size_t *places = hr_report_reading(spec, &reading, arena, flow);
    if (places == NULL) return NULL;
    flow->watermark_hold =
        hr_report_hold(job->pipeline, job->definition, &reading, places, flow, arena);
    return arena->failed ? NULL : flow;
}

void hr_report_free(const hr_report *report) {
    hr_owned_report *owned = (hr_owned_report *)report;
    if (owned != NULL) hr_arena_free(&owned->arena);
    hr_free(owned);
}
