#include <inttypes.h>

#include "kernel/base/fiber.h"
#include "kernel/runtime/running.h"

hr_status hr_flow_home_step_aside(hr_flow_home *home, hr_error *err) {
    /* A stepped engine has only its host's thread. */
    if (home->own_workers == NULL || hr_fibers_current() != NULL) return HR_OK;
    if (*home->own_workers == NULL)
        HR_TRY(hr_workers_start(hr_workers_count(home->workers), home->loop_kind, 0,
                                home->own_workers, err));
    home->workers = *home->own_workers;
    home->worker_offset = home->own_offset;
    return HR_OK;
}

hr_flow *hr_flow_new(const hr_flow_spec *spec, const hr_flow_home *home, uint32_t first_worker) {
    const uint32_t lanes = spec->part.shard.count > 0 ? 1 : hr_workers_count(home->workers);
    hr_flow *flow = hr_alloc_zeroed(1, sizeof(hr_flow) + lanes * sizeof(hr_lane_counters));
    if (flow == NULL) return NULL;
    hr_control_init(&flow->control);
    flow->graph = (hr_graph){
        {spec, &flow->control, lanes, home->budget, .sides = &flow->sides, .host = home->host},
        home,
        first_worker,
        flow->counters};
    for (uint32_t lane = 0; lane < lanes; lane++)
        flow->counters[lane].watermark_us = HR_NO_WATERMARK;
    return flow;
}

void hr_flow_free(hr_flow *flow) {
    if (flow == NULL) return;
    hr_control_destroy(&flow->control);
    hr_free(flow);
}

void hr_flow_use_meter(hr_flow *flow, hr_meter *meter) {
    flow->graph.commons.meter = meter;
    flow->graph.commons.tallies = meter->tallies;
}

void hr_flow_stop(hr_flow *flow) { hr_control_stop(&flow->control); }

void hr_flow_fail(hr_flow *flow, const hr_error *err) { hr_control_fail(&flow->control, err); }

bool hr_flow_has_finished(const hr_flow *flow) {
    return flow->has_finished || flow->checkpointer.next.is_complete;
}

bool hr_flow_has_checkpointed(const hr_flow *flow) { return flow->checkpointer.has_written; }

void hr_flow_measure(hr_flow *flow, hr_flow_metrics *out) {
    *out = (hr_flow_metrics){.state = flow->is_running ? HR_FLOW_RUNNING : HR_FLOW_STARTING,
                             .epochs = flow->epochs,
                             .state_bytes = flow->sides.bytes,
                             .watermark_us = INT64_MAX};
    for (uint32_t lane = 0; lane < flow->graph.commons.lane_count; lane++) {
        const hr_lane_counters *counters = &flow->counters[lane];
        out->rows_in += counters->rows_in;
        out->rows_out += counters->rows_out;
        out->late_rows += counters->late_rows;
        out->malformed_rows += counters->malformed_rows;
        out->future_rows += counters->future_rows;
        out->state_rows += counters->state_rows;
        out->state_bytes += counters->state_bytes;
        const int64_t watermark_us = counters->watermark_us;
        out->watermark_us = HR_MIN(out->watermark_us, watermark_us);
    }
}

uint64_t hr_flow_dead_letter_rows(const hr_flow *flow) {
    uint64_t rows = 0;
    for (uint32_t lane = 0; lane < flow->graph.commons.lane_count; lane++)
        rows += flow->counters[lane].dead_letter_rows;
    return rows;
}

uint64_t hr_flow_sent_rows(const hr_flow *flow) { return flow->counters[0].sent_rows; }

static hr_status open_sides(hr_flow *flow, hr_error *err) {
    const hr_flow_home *home = flow->graph.home;
    const uint32_t count = flow->graph.commons.spec->side_count;
    if (count == 0) return HR_OK;
    const char *name = hr_node_name(HR_NODE_LOOKUP);
    const hr_operator_vtable *lookup = hr_registry_find(home->registry, HR_ENTRY_OPERATOR, name);
    if (lookup == NULL)
        return HR_FAIL(err, HR_ERR_USAGE, "the engine has no \"%s\" operator", name);
    flow->sides.vtable = lookup->sides;
    flow->sides.budget = home->budget;
    flow->sides.current = HR_NEW(hr_side_table *, count);
    flow->side_fingerprints = HR_ARENA_NEW(&flow->graph.arena, uint64_t, count);
    if (flow->sides.current == NULL || flow->side_fingerprints == NULL) return HR_FAIL_MEMORY(err);
    flow->sides.count = count;
    return HR_OK;
}

static hr_status run_graph(hr_flow *flow, hr_store *store, hr_error *err) {
    hr_graph *graph = &flow->graph;
    const hr_flow_spec *spec = graph->commons.spec;
    HR_TRY(open_sides(flow, err));
    HR_TRY(hr_graph_build(graph, err));
    HR_TRY(hr_graph_open_sinks(graph, err));
    HR_TRY(hr_checkpoint_resume(&flow->checkpointer, graph, store, err));
    const bool is_settling = flow->control.is_settling;
    if (flow->checkpointer.next.is_complete || flow->control.only_recovers ||
        (is_settling && !flow->checkpointer.must_rewrite))
        return HR_OK;
    if (!spec->is_real_time && flow->control.batch_time_us == 0)
        flow->control.batch_time_us = hr_wall_us();
    HR_TRY(hr_flow_refresh_sides(flow, err));
    if (spec->side_count > 0 && flow->sides.current[spec->side_count - 1] == NULL)
        return HR_OK; /* Stopped. */
    hr_meter_attach(graph);
    hr_graph_start(graph);
    flow->is_running = true;
    hr_meter_announce(graph->commons.meter);
    if (!spec->replaces && !spec->is_nested && !is_settling && spec->part.shard.count == 0)
        hr_log(graph->home->host, HR_LOG_NOTICE, "flow \"%s\" is running", spec->name);
    return hr_flow_trigger(flow, err);
}

static void log_violations(const hr_flow *flow) {
    const hr_checkpointer *counted = &flow->checkpointer;
    for (uint32_t i = 0; counted->has_written && i < counted->next.tally_count; i++) {
        const hr_tally *now = &counted->next.tallies[i], *before = &counted->tallies_before[i];
        if (now->failed > before->failed)
            hr_log(flow->graph.home->host, HR_LOG_NOTICE,
                   "flow \"%s\": expectation \"%s\" of \"%s\": %" PRIu64 " passed, %" PRIu64
                   " failed",
                   counted->next.flow, now->name, now->dataset, now->passed - before->passed,
                   now->failed - before->failed);
    }
}

hr_status hr_flow_run(hr_flow *flow, hr_disk *disk, hr_store *store, hr_error *err) {
    flow->graph.disk = disk;
    const hr_flow_spec *spec = flow->graph.commons.spec;
    flow->graph.commons.is_saved = store != NULL && spec->outline.can_be_saved && !spec->replaces;
    hr_sides_init(&flow->sides);
    if (store != NULL) {
        flow->graph.flow_id = hr_store_current(store)->flow_id;
        flow->graph.stored_epochs = hr_store_current(store)->epochs;
        flow->graph.folder = hr_store_folder(store);
    }
    const hr_status status = run_graph(flow, store, err);
    if (status == HR_ERR_DATA) hr_graph_name_culprit(&flow->graph, err);
    log_violations(flow);
    hr_meter_detach(&flow->graph);
    hr_graph_close(&flow->graph);
    hr_sides_destroy(&flow->sides);
    hr_free((void *)flow->sides.current);
    hr_checkpoint_free(&flow->checkpointer);
    return status == HR_OK ? hr_control_status(&flow->control, err) : status;
}

hr_status hr_flow_settle(hr_flow *flow, hr_disk *disk, hr_store *store, hr_error *err) {
    flow->control.is_settling = true;
    return hr_flow_run(flow, disk, store, err);
}

hr_status hr_flow_recover(hr_flow *flow, hr_disk *disk, hr_store *store, hr_error *err) {
    flow->control.only_recovers = true;
    return hr_flow_settle(flow, disk, store, err);
}
