/* flow.c: the triggers, which decide when a flow's epochs begin and end. */
#include "kernel/runtime/flow.h"

#include "kernel/runtime/graph.h"

/* A stopping flow waits for its sink for as long as the sink takes some rows this often. */
#define STOP_PATIENCE_US (10 * HR_SECOND)
/* The least time between two looks at a source that had nothing. */
#define SHORTEST_POLL_US (10 * HR_MILLISECOND)

struct hr_flow {
    hr_control control;
    hr_graph graph;
    atomic_bool is_running;
    _Atomic uint64_t epochs;
    hr_lane_counters counters[];
};

hr_flow *hr_flow_new(const hr_flow_spec *spec, const hr_flow_home *home, uint32_t first_worker) {
    const uint32_t lanes = hr_workers_count(home->workers);
    hr_flow *flow = hr_alloc_zeroed(1, sizeof(hr_flow) + lanes * sizeof(hr_lane_counters));
    if (flow == NULL) return NULL;
    hr_control_init(&flow->control);
    flow->graph = (hr_graph){{spec, &flow->control, lanes}, home, first_worker, flow->counters};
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

static hr_status failure_of(const hr_flow *flow, hr_error *err) {
    if (!flow->control.has_failed) return HR_OK;
    *err = flow->control.error;
    return err->status;
}

static hr_status await_epoch(hr_flow *flow, hr_error *err) {
    bool is_settled = hr_control_await_settled(&flow->control, HR_NEVER, true);
    if (!is_settled) hr_graph_wake_readers(&flow->graph);
    hr_flow_metrics before, after;
    hr_flow_measure(flow, &after);
    while (!is_settled && !flow->control.has_failed) {
        before = after;
        is_settled =
            hr_control_await_settled(&flow->control, hr_now_us() + STOP_PATIENCE_US, false);
        hr_flow_measure(flow, &after);
        if (!is_settled && !flow->control.has_failed && after.rows_out == before.rows_out)
            return HR_FAIL(err, HR_ERR_IO, "stopped before the sink confirmed all of its rows");
    }
    return failure_of(flow, err);
}

static hr_status run_epoch(hr_flow *flow, hr_order order, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    hr_control_order(&flow->control, order, commons->lane_count);
    hr_graph_wake_readers(&flow->graph);
    HR_TRY(await_epoch(flow, err));
    const hr_sink_vtable *sink = commons->spec->sink;
    if (sink->commit != NULL) HR_TRY(sink->commit(commons->sink, flow->epochs, err));
    flow->epochs++;
    return HR_OK;
}

static hr_status run_real_time(hr_flow *flow, hr_error *err) {
    const int64_t interval_us = flow->graph.commons.spec->interval_us;
    int64_t began_us = hr_now_us();
    for (hr_order order = {HR_NO_WATERMARK}; !order.is_last;) {
        hr_control_sleep(&flow->control, hr_add_saturating(began_us, interval_us));
        began_us = hr_now_us();
        order.is_last = flow->control.is_stopping;
        HR_TRY(run_epoch(flow, order, err));
    }
    return HR_OK;
}

/* As in Spark, a micro-batch runs under the watermark that the ones before it reached, and one
 * without input runs if that watermark has something to close. */
static hr_status run_micro_batches(hr_flow *flow, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    int64_t applied_us = HR_FIRST_BATCH_WATERMARK, reached_us = applied_us;
    while (!flow->control.is_stopping) {
        const int64_t began_us = hr_now_us();
        bool has_input = false;
        HR_TRY(commons->source_vtable->plan(commons->source, &has_input, err));
        if (has_input || (flow->graph.closes_state && reached_us > applied_us)) {
            HR_TRY(run_epoch(flow, (hr_order){reached_us, false}, err));
            applied_us = reached_us;
            const int64_t fastest_us = hr_graph_fastest_us(&flow->graph);
            reached_us = HR_MAX(reached_us, fastest_us);
        }
        if (commons->spec->is_continuous) {
            const int64_t pause_us =
                HR_MAX(commons->spec->interval_us, has_input ? 0 : SHORTEST_POLL_US);
            hr_control_sleep(&flow->control, hr_add_saturating(began_us, pause_us));
            HR_TRY(failure_of(flow, err));
        } else if (!has_input) {
            break;
        }
    }
    return HR_OK;
}

static hr_status run_batch(hr_flow *flow, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    bool has_input;
    HR_TRY(commons->source_vtable->plan(commons->source, &has_input, err));
    return run_epoch(flow, (hr_order){HR_END_OF_TIME, true}, err);
}

hr_status hr_flow_run(hr_flow *flow, hr_error *err) {
    const hr_flow_spec *spec = flow->graph.commons.spec;
    hr_status status = hr_graph_start(&flow->graph, err);
    if (status == HR_OK) {
        flow->is_running = true;
        hr_log(flow->graph.home->host, HR_LOG_NOTICE, "flow \"%s\" is running", spec->name);
        status = !spec->root->streaming ? run_batch(flow, err)
                 : spec->is_real_time   ? run_real_time(flow, err)
                                        : run_micro_batches(flow, err);
    }
    hr_graph_close(&flow->graph);
    return status == HR_OK ? failure_of(flow, err) : status;
}
