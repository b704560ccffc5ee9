/* triggers.c: decides when a flow's epochs begin and end. */
#include "kernel/runtime/running.h"

/* A stopping flow waits for its sink for as long as the sink takes some rows this often. */
#define STOP_PATIENCE_US (10 * HR_SECOND)
/* A long micro-batch is checkpointed at the trigger's interval, but not more often than this. */
#define SHORTEST_CUT_US (100 * HR_MILLISECOND)
/* How often a RealTime flow looks whether its sides' inputs have changed unannounced. */
#define SIDE_POLL_US HR_SECOND
/* Between commits to a repartition topic, in a backlog. Its rows are late anyway, and a longer
 * epoch saves transactions and combines more of them. */
#define CATCH_UP_INTERVAL_US HR_SECOND
/* A first micro-batch comes at once. Behind a repartition topic its rows need this long to arrive.
 */
#define FIRST_BATCH_US (3 * CATCH_UP_INTERVAL_US)

/* Anything that grows while the flow gets on. */
static uint64_t headway(hr_flow *flow) {
    hr_flow_metrics metrics;
    hr_flow_measure(flow, &metrics);
    uint64_t shuffled_rows = 0;
    for (uint32_t lane = 0; lane < flow->graph.commons.lane_count; lane++)
        shuffled_rows += flow->counters[lane].sent_rows + flow->counters[lane].received_rows;
    return shuffled_rows + metrics.rows_in + metrics.rows_out + hr_flow_dead_letter_rows(flow) +
           flow->checkpointer.blocks;
}

static bool can_drain(const hr_flow *flow) {
    HR_FOR_EACH_SOURCE (level, &flow->graph)
        if (level->source_vtable->drain != NULL) return true;
    return false;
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
                               can_drain(flow) ? "the source can't replay, so they may be lost"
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

static void report(const hr_flow *flow, int64_t as_of_us, bool has_committed) {
    const hr_flow_spec *spec = flow->graph.commons.spec;
    /* A backfill holds its table's readers back until it is complete. */
    if (spec->feed != NULL)
        hr_feed_report(spec->feed, spec->feed_writer, spec->is_once ? 0 : as_of_us, has_committed);
}

static hr_status run_epoch(hr_flow *flow, hr_order order, int64_t cut_us, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    const uint32_t savers = commons->is_saved ? commons->spec->outline.keyed_count : 0;
    const uint32_t writers = 1 + flow->graph.has_letter_sink;
    order.saves_all = hr_checkpoint_begin(&flow->checkpointer);
    hr_control_order(&flow->control, order, (writers + savers) * commons->lane_count);
    hr_graph_wake_readers(&flow->graph);
    HR_TRY(await_epoch(flow, cut_us, err));
    const uint64_t committed = flow->checkpointer.next.epochs;
    HR_TRY(hr_checkpoint_commit(&flow->checkpointer, order, err));
    if (flow->checkpointer.next.epochs > committed) hr_meter_note_checkpoint(&flow->graph);
    flow->epochs++;
    return HR_OK;
}

static hr_status sleep_until_barrier(hr_flow *flow, int64_t barrier_us, hr_error *err) {
    hr_control *control = &flow->control;
    for (int64_t now_us;
         flow->sides.count > 0 && !control->is_stopping && (now_us = hr_now_us()) < barrier_us;) {
        HR_TRY(hr_control_status(control, err));
        HR_TRY(hr_flow_refresh_sides(flow, err));
        hr_control_pause(control, now_us, HR_MIN(barrier_us - now_us, SIDE_POLL_US), false, false);
    }
    hr_control_sleep(control, barrier_us);
    return HR_OK;
}

static bool puts_off_barrier(const hr_flow *flow, int64_t waited_us) {
    if (flow->graph.commons.spec->part.sends == NULL || waited_us >= CATCH_UP_INTERVAL_US ||
        flow->control.is_stopping || flow->control.has_failed)
        return false;
    HR_FOR_EACH_SOURCE (level, &flow->graph)
        if (level->lanes[0]->is_behind) return true;
    return false;
}

static hr_status run_real_time(hr_flow *flow, hr_error *err) {
    const hr_flow_spec *spec = flow->graph.commons.spec;
    int64_t began_us = hr_now_us();
    for (hr_order order = {.watermark_us = HR_NO_WATERMARK}; !order.is_last;) {
        const int64_t interval_us = spec->part.emits_at_barriers && flow->epochs == 0
                                        ? HR_MIN(spec->interval_us, FIRST_BATCH_US)
                                        : spec->interval_us;
        /* At least once, however long the last epoch took. */
        int64_t barrier_us = hr_add_saturating(began_us, interval_us);
        if (hr_now_us() >= barrier_us) HR_TRY(hr_flow_refresh_sides(flow, err));
        HR_TRY(sleep_until_barrier(flow, barrier_us, err));
        while (puts_off_barrier(flow, barrier_us - began_us))
            HR_TRY(sleep_until_barrier(flow, barrier_us += interval_us, err));
        began_us = hr_now_us();
        order.is_last = flow->control.is_stopping;
        order.drains = order.is_last && can_drain(flow);
        HR_TRY(run_epoch(flow, order, HR_NEVER, err));
        int64_t as_of_us = began_us;
        HR_FOR_EACH_SOURCE (level, &flow->graph)
            HR_FOR_EACH_STAGE (reader, level)
                as_of_us = HR_MIN(as_of_us, reader->report.caught_up_us);
        report(flow, as_of_us, flow->checkpointer.has_output);
    }
    return HR_OK;
}

/* Reads what the sources have planned. A long batch is cut into several epochs, so that a crash
 * repeats little of it, unless that would emit a key more than once. */
static hr_status run_planned(hr_flow *flow, int64_t watermark_us, int64_t as_of_us, hr_error *err) {
    const hr_stage_commons *commons = &flow->graph.commons;
    const bool emits_changes =
        commons->spec->emits_updates && commons->spec->outline.keyed_count > 0;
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

/* On a stop: one more batch, of what the sources that can't replay have already received. */
static hr_status drain_sources(hr_flow *flow, hr_error *err) {
    const hr_flow_spec *spec = flow->graph.commons.spec;
    if (!can_drain(flow) || spec->replaces || !spec->outline.can_be_saved) return HR_OK;
    const hr_order last = {++flow->batches, flow->checkpointer.next.watermark_us, .drains = true};
    flow->control.batch_time_us = hr_wall_us();
    HR_TRY(run_epoch(flow, last, HR_NEVER, err));
    report(flow, 0, flow->checkpointer.has_output);
    return HR_OK;
}

/* What the sources have planned. */
typedef struct planned {
    bool has_input;
    int64_t as_of_us;
    int64_t gate_us; /* The same, of those that gate the watermark. */
} planned;

static hr_status plan_sources(hr_flow *flow, int64_t began_us, planned *out, hr_error *err) {
    *out = (planned){false, began_us, HR_NEVER};
    HR_FOR_EACH_SOURCE (level, &flow->graph) {
        const hr_source_vtable *source = level->source_vtable;
        bool has_input = false;
        HR_TRY(source->plan(level->source, &has_input, err));
        const int64_t as_of_us =
            source->planned_as_of != NULL ? source->planned_as_of(level->source) : began_us;
        out->has_input |= has_input;
        out->as_of_us = HR_MIN(out->as_of_us, as_of_us);
        if (source->gates_watermark) out->gate_us = HR_MIN(out->gate_us, as_of_us);
    }
    return HR_OK;
}

/* What the micro-batch that was just planned may close. As in Spark, that is what the ones before
 * it reached. */
static int64_t batch_watermark(hr_flow *flow, planned batch) {
    const hr_manifest *progress = &flow->checkpointer.next;
    /* The two differ after a stop that came when a batch had just been read. */
    if (!flow->checkpointer.is_gated)
        return batch.has_input ? progress->watermark_us
                               : HR_MAX(progress->watermark_us, progress->fastest_us);
    const hr_progress read = {INT64_MAX, progress->fastest_us, batch.gate_us};
    /* The rows behind `fastest_us` were there by the last plan that had any, so that is when they
     * began to wait; evidence may have come since. */
    (void)hr_gate_update(&flow->gate, read, flow->input_us);
    const int64_t released_us = hr_gate_update(&flow->gate, read, flow->input_us);
    return HR_MAX(progress->watermark_us, released_us);
}

static bool reads_only_feeds(const hr_flow *flow) {
    HR_FOR_EACH_SOURCE (level, &flow->graph) {
        const hr_table *table = level->steps[0].node->scan.table;
        if (table == NULL || table->feed == NULL) return false;
    }
    return true;
}

static bool have_sources_ended(const hr_flow *flow) {
    HR_FOR_EACH_SOURCE (level, &flow->graph) {
        const hr_source_vtable *source = level->source_vtable;
        if (source->has_ended == NULL || !source->has_ended(level->source)) return false;
    }
    return true;
}

/* A micro-batch without input runs if the watermark has something to close, or to store that
 * aggregates were added or removed. */
static hr_status run_micro_batches(hr_flow *flow, hr_error *err) {
    const hr_flow_spec *spec = flow->graph.commons.spec;
    flow->gate = HR_NEW_GATE;
    flow->input_us = hr_now_us();
    while (!flow->control.is_stopping) {
        const int64_t began_us = hr_now_us();
        const int64_t leading_us = hr_part_leading_us(&spec->part); /* From before the plan. */
        planned batch;
        HR_TRY(plan_sources(flow, began_us, &batch, err));
        if (!batch.has_input && spec->is_once) return run_planned(flow, HR_END_OF_TIME, 0, err);
        int64_t watermark_us = batch_watermark(flow, batch);
        if (batch.has_input)
            flow->input_us = hr_now_us();
        else
            watermark_us = HR_MAX(watermark_us, leading_us);
        const bool has_work =
            batch.has_input || flow->checkpointer.must_rewrite ||
            (spec->outline.uses_watermark && (watermark_us > flow->checkpointer.applied_us ||
                                              hr_checkpoint_is_bloated(&flow->checkpointer)));
        if (has_work) {
            flow->control.batch_time_us = hr_wall_us();
            HR_TRY(hr_flow_refresh_sides(flow, err));
            HR_TRY(run_planned(flow, watermark_us, batch.as_of_us, err));
        } else {
            report(flow, batch.as_of_us, false);
        }
        const bool is_ending = !spec->is_continuous || have_sources_ended(flow);
        flow->has_finished = is_ending && !has_work;
        if (flow->has_finished) break;
        if (is_ending) continue;
        hr_control_pause(&flow->control, began_us, spec->interval_us, batch.has_input,
                         reads_only_feeds(flow));
        HR_TRY(hr_control_status(&flow->control, err));
    }
    return flow->has_finished ? HR_OK : drain_sources(flow, err);
}

hr_status hr_flow_trigger(hr_flow *flow, hr_error *err) {
    const hr_flow_spec *spec = flow->graph.commons.spec;
    if (flow->control.is_settling)
        return run_epoch(flow, (hr_order){.watermark_us = HR_NO_WATERMARK, .is_last = true},
                         HR_NEVER, err);
    if (!spec->root->streaming) {
        HR_TRY(plan_sources(flow, 0, &(planned){0}, err));
        HR_TRY(run_planned(flow, HR_END_OF_TIME, 0, err));
        return flow->checkpointer.was_cut ? drain_sources(flow, err) : HR_OK;
    }
    hr_listener *listeners = hr_control_listen(&flow->control, spec->tables, spec->table_count,
                                               spec->is_real_time || !spec->outline.uses_watermark);
    if (listeners == NULL) return HR_FAIL_MEMORY(err);
    const hr_status status =
        spec->is_real_time ? run_real_time(flow, err) : run_micro_batches(flow, err);
    hr_control_unlisten(listeners, spec->tables, spec->table_count);
    return status;
}
