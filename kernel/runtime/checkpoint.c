#include "kernel/runtime/checkpoint.h"

/* A log is rewritten when it is this many times what it would be then, plus the slack. So each
 * change pays for a bounded share of the rewrite, and a restore reads a bounded multiple of the
 * state. */
#define MOST_BLOAT 2
#define SLACK_BYTES ((uint64_t)32 << 10)

void hr_checkpoint_free(hr_checkpointer *self) {
    hr_buffer_free(&self->position);
    hr_buffer_free(&self->journal);
    hr_buffer_free(&self->pending);
    hr_arena_free(&self->arena);
}

bool hr_checkpoint_is_bloated(const hr_checkpointer *self) {
    /* A log that was just rewritten is as small as it gets, whatever the estimate says. */
    if (self->store == NULL || self->rewrites) return false;
    const hr_log_extent log = hr_store_current(self->store)->log;
    return log.size > MOST_BLOAT * (self->saved_bytes + log.journal_bytes) + SLACK_BYTES;
}

bool hr_checkpoint_begin(hr_checkpointer *self) {
    self->rewrites = self->must_rewrite || hr_checkpoint_is_bloated(self);
    self->must_rewrite = false;
    if (self->store != NULL) self->number = hr_store_begin(self->store, self->rewrites);
    return self->rewrites;
}

hr_status hr_checkpoint_write_blocks(hr_checkpointer *self, hr_error *err) {
    for (uint32_t level = 1; level <= hr_graph_keyed_count(self->graph); level++) {
        for (uint32_t lane = 0; lane < self->graph->commons.lane_count; lane++) {
            hr_stage *stage = hr_graph_lanes(self->graph, level)[lane];
            for (const hr_buffer *block; (block = hr_keyed_peek_block(stage)) != NULL;
                 self->blocks++) {
                HR_TRY(hr_store_append(self->store, level, hr_buffer_text(block), err));
                hr_keyed_pop_block(stage);
            }
        }
    }
    return HR_OK;
}

void hr_checkpoint_read_reports(hr_checkpointer *self) {
    hr_manifest *next = &self->next;
    next->due_us = HR_END_OF_TIME;
    next->state_rows = self->saved_bytes = 0;
    for (uint32_t level = 1; level <= hr_graph_keyed_count(self->graph); level++) {
        for (uint32_t lane = 0; lane < self->graph->commons.lane_count; lane++) {
            const hr_stage_report *report = &hr_graph_lanes(self->graph, level)[lane]->report;
            if (self->store != NULL)
                next->layouts[level - 1].watermarks_us[lane] = report->watermark_us;
            self->applied_us = HR_MAX(self->applied_us, report->watermark_us);
            next->due_us = HR_MIN(next->due_us, report->stats.due_us);
            next->state_rows += report->stats.state_rows;
            self->saved_bytes += report->stats.saved_bytes;
        }
    }
    next->watermark_us = HR_MAX(next->watermark_us, self->applied_us);
}

static void read_tallies(hr_checkpointer *self) {
    for (uint32_t i = 0; i < self->next.tally_count; i++) {
        hr_tally *total = &self->next.tallies[i];
        *total = self->tallies_before[i];
        for (uint32_t level = 0; level <= hr_graph_keyed_count(self->graph); level++) {
            for (uint32_t lane = 0; lane < self->graph->commons.lane_count; lane++) {
                const hr_tally *counted =
                    &hr_graph_lanes(self->graph, level)[lane]->tallies_at_barrier[i];
                total->passed += counted->passed;
                total->failed += counted->failed;
            }
        }
    }
}

static void read_progress(hr_checkpointer *self, hr_order order) {
    hr_manifest *next = &self->next;
    hr_totals *totals = &next->totals;
    *totals = self->totals_before;
    self->was_cut = false;
    for (uint32_t lane = 0; lane < self->graph->commons.lane_count; lane++) {
        const hr_stage *reader = hr_graph_lanes(self->graph, 0)[lane];
        self->was_cut |= reader->report.was_cut;
        next->fastest_us = HR_MAX(next->fastest_us, reader->report.watermark_us);
        const hr_totals *counted = &reader->counters->at_barrier;
        totals->rows_in += counted->rows_in;
        totals->rows_out += counted->rows_out;
        totals->late_rows += counted->late_rows;
        totals->malformed_rows += counted->malformed_rows;
        totals->future_rows += counted->future_rows;
    }
    hr_checkpoint_read_reports(self);
    read_tallies(self);
    if (order.batch > 0 && !self->was_cut && !self->graph->commons.source_vtable->gates_watermark)
        next->watermark_us = HR_MAX(next->watermark_us, next->fastest_us);
    next->is_complete = order.watermark_us == HR_END_OF_TIME && !self->was_cut;
}

static hr_status write_manifest(hr_checkpointer *self, bool *is_written, hr_error *err) {
    const hr_stage_commons *commons = &self->graph->commons;
    self->position.size = self->journal.size = 0;
    if (commons->source_vtable->save != NULL)
        HR_TRY(commons->source_vtable->save(commons->source, self->rewrites, &self->position,
                                            &self->journal, err));
    if (self->position.failed || self->journal.failed || self->pending.failed)
        return HR_FAIL_MEMORY(err);
    /* A flow that is complete never reads its log again. */
    if (self->next.is_complete)
        (void)hr_store_begin(self->store, true);
    else
        HR_TRY(hr_store_append(self->store, HR_LOG_SOURCE, hr_buffer_text(&self->journal), err));
    self->next.position = hr_buffer_text(&self->position);
    self->next.pending = hr_buffer_text(&self->pending);
    return hr_store_commit(self->store, &self->next, is_written, err);
}

hr_status hr_checkpoint_commit(hr_checkpointer *self, hr_order order, hr_error *err) {
    const hr_stage_commons *commons = &self->graph->commons;
    const hr_sink_vtable *sink = commons->spec->sink;
    read_progress(self, order);
    if (commons->spec->replaces && self->was_cut) return HR_OK;
    const uint64_t epoch = self->next.epochs++;
    self->pending.size = 0;
    if (sink->prepare != NULL)
        HR_TRY(sink->prepare(commons->sink, self->number, &self->pending, err));
    bool is_written = false;
    if (self->store != NULL) HR_TRY(write_manifest(self, &is_written, err));
    if (sink->commit != NULL) HR_TRY(sink->commit(commons->sink, epoch, err));
    self->has_written |= is_written;
    self->has_output = self->pending.size > 0;
    if (!is_written) return HR_OK;
    HR_TRY(hr_store_settle(self->store, false, err));
    return sink->tidy != NULL ? sink->tidy(commons->sink, err) : HR_OK;
}
