/* flow.c: the triggers, which decide when a flow's epochs begin and end. */
#include "kernel/runtime/flow.h"

#include <inttypes.h>

#include "kernel/runtime/checkpoint.h"

/* A stopping flow waits for its sink for as long as the sink takes some rows this often. */
#define STOP_PATIENCE_US (10 * HR_SECOND)

/* A long micro-batch is checkpointed at the trigger's interval, but not more often than this. */
#define SHORTEST_CUT_US (100 * HR_MILLISECOND)

struct hr_flow {
    hr_control control;
    hr_graph graph;
    hr_checkpointer checkpointer;
    uint64_t batches;
    hr_watermark_gate gate; /* For micro-batches from a source that gates the watermark. */
    int64_t input_us;       /* When the last plan that had input ended. */
    bool has_finished;
    atomic_bool is_running;
    _Atomic uint64_t epochs;
    hr_lane_counters counters[];
};

hr_flow *hr_flow_new(const hr_flow_spec *spec, const hr_flow_home *home, uint32_t first_worker) {
    const uint32_t lanes = hr_workers_count(home->workers);
    hr_flow *flow = hr_alloc_zeroed(1, sizeof(hr_flow) + lanes * sizeof(hr_lane_counters));
    if (flow == NULL) return NULL;
    hr_control_init(&flow->control);
    flow->graph =
        (hr_graph){{spec, &flow->control, lanes, home->budget}, home, first_worker, flow->counters};
    for (uint32_t lane = 0; lane < lanes; lane++)
        flow->counters[lane].watermark_us = HR_NO_WATERMARK;
    return flow;
}

void hr_flow_free(hr_flow *flow) {
    if (flow == NULL) return;
    hr_control_destroy(&flow->control);
    hr_free(flow);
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

/* Anything that grows while the flow gets on. */
static uint64_t headway(hr_flow *flow) {
    hr_flow_metrics metrics;
    hr_flow_measure(flow, &metrics);
    return metrics.rows_out + flow->checkpointer.blocks;
}

/* Writes the snapshot as it comes, until the epoch settles. Cuts it at `cut_us`, or on a stop. */
static hr_status await_epoch(hr_flow *flow, int64_t cut_us, hr_error *err) {
    hr_control *control = &flow->control;
    int64_t give_up_us = HR_NEVER;
    uint64_t last_headway = UINT64_MAX;
    for (;;) {
        const bool is_settled = control->unsettled == 0;
        HR_TRY(hr_control_status(control, err));
        HR_TRY(hr_checkpoint_write_blocks(&flow->checkpointer, err));
        if (is_settled) return HR_OK;

        const int64_t now_us = hr_now_us();
        if (control->is_stopping && (give_up_us == HR_NEVER || now_us >= give_up_us)) {
            if (headway(flow) == last_headway)
                return HR_FAIL(err, HR_ERR_IO,
                               "stopped before the sink confirmed all of its rows; %s",
                               flow->graph.commons.source_vtable->drain != NULL
                                   ? "the source can't replay, so they may be lost"
                                   : "the next run writes them again");
            last_headway = headway(flow);
            give_up_us = now_us + STOP_PATIENCE_US;
        }
        if (!control->is_cutting && (control->is_stopping || now_us >= cut_us)) {
            control->is_cutting = true;
            hr_graph_wake_readers(&flow->graph);
        }
        hr_control_wait(control, control->is_cutting ? give_up_us : cut_us);
    }
}

static hr_feed *read_feed(const hr_flow_spec *spec) {
    const hr_table *table = hr_node_scan(spec->root)->scan.table;
    return table != NULL ? table->feed : NULL;
}

static void report(const hr_flow *flow, int64_t as_of_us, bool has_committed) {
    const hr_flow_spec *spec = flow->graph.commons.spec;
    /* A backfill holds its table's readers back until it is complete. */
    if (spec->feed != NULL)
        hr_feed_report(spec->feed, spec->feed_writer, spec->is_once ? 0 : as_of_us, has_committed);
}

static hr_status run_epoch(hr_flow *flow, hr_order order, int64_t cut_us, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    const uint32_t savers = commons->is_saved ? hr_graph_keyed_count(&flow->graph) : 0;
    order.saves_all = hr_checkpoint_begin(&flow->checkpointer);
    hr_control_order(&flow->control, order, (1 + savers) * commons->lane_count);
    hr_graph_wake_readers(&flow->graph);
    HR_TRY(await_epoch(flow, cut_us, err));
    HR_TRY(hr_checkpoint_commit(&flow->checkpointer, order, err));
    flow->epochs++;
    return HR_OK;
}

static hr_status run_real_time(hr_flow *flow, hr_error *err) {
    const int64_t interval_us = flow->graph.commons.spec->interval_us;
    int64_t began_us = hr_now_us();
    for (hr_order order = {.watermark_us = HR_NO_WATERMARK}; !order.is_last;) {
        hr_control_sleep(&flow->control, hr_add_saturating(began_us, interval_us));
        began_us = hr_now_us();
        order.is_last = flow->control.is_stopping;
        order.drains = order.is_last && flow->graph.commons.source_vtable->drain != NULL;
        HR_TRY(run_epoch(flow, order, HR_NEVER, err));
        int64_t as_of_us = began_us;
        for (uint32_t lane = 0; lane < flow->graph.commons.lane_count; lane++)
            as_of_us = HR_MIN(as_of_us, hr_graph_lanes(&flow->graph, 0)[lane]->report.caught_up_us);
        report(flow, as_of_us, flow->checkpointer.has_output);
    }
    return HR_OK;
}

/* Reads what the source has planned. A long batch is cut into several epochs, so that a crash
 * repeats little of it, unless that would emit a key more than once. */
static hr_status run_planned(hr_flow *flow, int64_t watermark_us, int64_t as_of_us, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    const bool emits_changes =
        commons->spec->emits_updates && hr_graph_keyed_count(&flow->graph) > 0;
    const bool is_cut = commons->is_saved && !emits_changes && !commons->spec->takes_whole_batches;
    const int64_t period_us = HR_MAX(commons->spec->interval_us, SHORTEST_CUT_US);
    const hr_order order = {++flow->batches, watermark_us};
    do {
        HR_TRY(run_epoch(flow, order, is_cut ? hr_add_saturating(hr_now_us(), period_us) : HR_NEVER,
                         err));
        report(flow, flow->checkpointer.was_cut ? 0 : as_of_us, flow->checkpointer.has_output);
    } while (flow->checkpointer.was_cut && !flow->control.is_stopping);
    return HR_OK;
}

/* On a stop: one more batch, of what a source that can't replay has already received. */
static hr_status drain_source(hr_flow *flow, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    if (commons->source_vtable->drain == NULL || commons->spec->replaces) return HR_OK;
    const hr_order last = {++flow->batches, flow->checkpointer.next.watermark_us, .drains = true};
    HR_TRY(run_epoch(flow, last, HR_NEVER, err));
    report(flow, 0, flow->checkpointer.has_output);
    return HR_OK;
}

/* What the micro-batch that was just planned may close. As in Spark, that is what the ones
 * before it reached. */
static int64_t batch_watermark(hr_flow *flow, bool has_input, int64_t as_of_us) {
    const hr_manifest *progress = &flow->checkpointer.next;
    /* The two differ after a stop that came when a batch had just been read. */
    if (!flow->graph.commons.source_vtable->gates_watermark)
        return has_input ? progress->watermark_us
                         : HR_MAX(progress->watermark_us, progress->fastest_us);
    const hr_progress read = {INT64_MAX, progress->fastest_us, as_of_us};
    /* The rows behind `fastest_us` were there by the last plan that had any, so that is when they
     * began to wait; evidence may have come since. */
    (void)hr_gate_update(&flow->gate, read, flow->input_us);
    return HR_MAX(progress->watermark_us, hr_gate_update(&flow->gate, read, flow->input_us));
}

/* A micro-batch without input runs if the watermark has something to close, or to store that
 * aggregates were added or removed. */
static hr_status run_micro_batches(hr_flow *flow, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    const hr_source_vtable *source = commons->source_vtable;
    const hr_flow_spec *spec = commons->spec;
    flow->gate = HR_NEW_GATE;
    flow->input_us = hr_now_us();
    while (!flow->control.is_stopping) {
        const int64_t began_us = hr_now_us();
        bool has_input = false;
        HR_TRY(source->plan(commons->source, &has_input, err));
        if (!has_input && spec->is_once) return run_planned(flow, HR_END_OF_TIME, 0, err);
        const int64_t planned_us =
            source->planned_as_of != NULL ? source->planned_as_of(commons->source) : began_us;
        const int64_t watermark_us = batch_watermark(flow, has_input, planned_us);
        const int64_t as_of_us = HR_MIN(began_us, planned_us);
        if (has_input) flow->input_us = hr_now_us();
        const bool has_work =
            has_input || flow->checkpointer.must_rewrite ||
            (flow->graph.closes_state && (watermark_us > flow->checkpointer.applied_us ||
                                          hr_checkpoint_is_bloated(&flow->checkpointer)));
        if (has_work)
            HR_TRY(run_planned(flow, watermark_us, as_of_us, err));
        else
            report(flow, as_of_us, false);
        flow->has_finished = !spec->is_continuous && !has_work;
        if (flow->has_finished) break;
        if (!spec->is_continuous) continue;
        hr_control_pause(&flow->control, began_us, spec->interval_us, has_input,
                         read_feed(spec) != NULL);
        HR_TRY(hr_control_status(&flow->control, err));
    }
    return flow->has_finished ? HR_OK : drain_source(flow, err);
}

static hr_status run_batch(hr_flow *flow, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    bool has_input;
    HR_TRY(commons->source_vtable->plan(commons->source, &has_input, err));
    HR_TRY(run_planned(flow, HR_END_OF_TIME, 0, err));
    return flow->checkpointer.was_cut ? drain_source(flow, err) : HR_OK;
}

static hr_status run_graph(hr_flow *flow, hr_store *store, hr_error *err) {
    hr_graph *graph = &flow->graph;
    const hr_flow_spec *spec = graph->commons.spec;
    HR_TRY(hr_graph_build(graph, err));
    HR_TRY(hr_graph_open_sink(graph, err));
    HR_TRY(hr_checkpoint_resume(&flow->checkpointer, graph, store, err));
    if (flow->checkpointer.next.is_complete) return HR_OK;
    hr_graph_start(graph);
    flow->is_running = true;
    if (!spec->replaces && !spec->is_nested)
        hr_log(graph->home->host, HR_LOG_NOTICE, "flow \"%s\" is running", spec->name);
    if (!spec->root->streaming) return run_batch(flow, err);
    if (spec->is_real_time) return run_real_time(flow, err);
    hr_listener listener = {hr_control_nudge, &flow->control, !graph->closes_state};
    hr_feed_listen(read_feed(spec), &listener);
    const hr_status status = run_micro_batches(flow, err);
    hr_feed_unlisten(read_feed(spec), &listener);
    return status;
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
    flow->graph.commons.is_saved = store != NULL;
    if (store != NULL) {
        flow->graph.flow_id = hr_store_current(store)->flow_id;
        flow->graph.stored_epochs = hr_store_current(store)->epochs;
        flow->graph.folder = hr_store_folder(store);
    }
    const hr_status status = run_graph(flow, store, err);
    if (status == HR_ERR_DATA) hr_graph_name_culprit(&flow->graph, err);
    log_violations(flow);
    hr_graph_close(&flow->graph);
    hr_checkpoint_free(&flow->checkpointer);
    return status == HR_OK ? hr_control_status(&flow->control, err) : status;
}
