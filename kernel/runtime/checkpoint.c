#include "kernel/runtime/checkpoint.h"

/* A log is rewritten when it is this many times what it would be then, plus the slack. So each
 * change pays for a bounded share of the rewrite, and a restore reads a bounded multiple of the
 * state. */
#define MOST_BLOAT 2
#define SLACK_BYTES ((uint64_t)32 << 10)

void hr_checkpoint_free(hr_checkpointer *self) {
    for (uint32_t i = 0; self->sources != NULL && i < self->next.source_count; i++) {
        hr_buffer_free(&self->sources[i].position);
        hr_buffer_free(&self->sources[i].journal);
    }
    hr_buffer_free(&self->pending.rows);
    hr_buffer_free(&self->pending.letters);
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
    HR_FOR_EACH_KEYED (level, self->graph) {
        const uint32_t owner = hr_log_keyed_owner((uint32_t)(level - self->graph->keyed));
        HR_FOR_EACH_STAGE (stage, level) {
            for (const hr_buffer *block; (block = hr_keyed_peek_block(stage)) != NULL;
                 self->blocks++) {
                HR_TRY(hr_store_append(self->store, owner, hr_buffer_text(block), err));
                hr_keyed_pop_block(stage);
            }
        }
    }
    return HR_OK;
}

void hr_checkpoint_read_reports(hr_checkpointer *self, int64_t ordered_us) {
    hr_manifest *next = &self->next;
    next->due_us = HR_END_OF_TIME;
    next->state_rows = self->saved_bytes = 0;
    int64_t least_us = HR_END_OF_TIME, most_us = HR_NO_WATERMARK;
    HR_FOR_EACH_KEYED (level, self->graph) {
        int64_t level_us = HR_NO_WATERMARK;
        HR_FOR_EACH_STAGE (stage, level) {
            const hr_stage_report *report = &stage->report;

            next->layouts[level - self->graph->keyed].watermarks_us[stage->lane] =
                report->watermark_us;
            level_us = HR_MAX(level_us, report->watermark_us);
            next->due_us = HR_MIN(next->due_us, report->stats.due_us);
            next->state_rows += report->stats.state_rows;
            self->saved_bytes += report->stats.saved_bytes;
        }
        least_us = HR_MIN(least_us, level_us);
        most_us = HR_MAX(most_us, level_us);
    }
    /* An operator after a join lags behind the flow, and one that followed a single source under
     * RealTime may be ahead of it. */
    const int64_t flow_us = HR_MAX(least_us, ordered_us);
    self->applied_us = HR_MAX(self->applied_us, HR_MIN(flow_us, most_us));
    next->watermark_us = HR_MAX(next->watermark_us, self->applied_us);
}

/* As in Spark: each WATERMARK follows its latest row, and the flow the slowest of them. */
int64_t hr_checkpoint_fastest(const hr_checkpointer *self) {
    const hr_outline *outline = &self->graph->commons.spec->outline;
    int64_t least_us = HR_END_OF_TIME;
    /* The scans below one watermark are next to each other. */
    for (uint32_t i = 0; i < outline->scan_count;) {
        const hr_node *watermark = outline->scans[i].watermark;
        int64_t fastest_us = HR_NO_WATERMARK;
        for (; i < outline->scan_count && outline->scans[i].watermark == watermark; i++)
            fastest_us = HR_MAX(fastest_us, self->next.sources[i].fastest_us);
        if (watermark != NULL) least_us = HR_MIN(least_us, fastest_us);
    }
    return least_us == HR_END_OF_TIME ? HR_NO_WATERMARK : least_us;
}

static void read_tallies(hr_checkpointer *self) {
    for (uint32_t i = 0; i < self->next.tally_count; i++) {
        hr_tally *total = &self->next.tallies[i];
        *total = self->tallies_before[i];
        HR_FOR_EACH_ITEM (hr_stage *, each, &self->graph->stages) {
            total->passed += (*each)->tallies_at_barrier[i].passed;
            total->failed += (*each)->tallies_at_barrier[i].failed;
        }
        if (self->outer == NULL || !self->next.is_complete) continue;
        self->outer->tallies_before[i].passed += total->passed;
        self->outer->tallies_before[i].failed += total->failed;
    }
}

static void read_progress(hr_checkpointer *self, hr_order order) {
    const hr_graph *graph = self->graph;
    hr_manifest *next = &self->next;
    next->totals = self->totals_before;
    self->was_cut = false;
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages)
        hr_totals_add(&next->totals, &(*each)->report.totals);
    HR_FOR_EACH_READER (level, graph) {
        hr_stored_source *source = &next->sources[level - graph->levels];
        HR_FOR_EACH_STAGE (reader, level) {
            self->was_cut |= reader->report.was_cut;
            source->fastest_us = HR_MAX(source->fastest_us, reader->report.watermark_us);
        }
    }
    next->fastest_us = hr_checkpoint_fastest(self);
    hr_checkpoint_read_reports(self, order.watermark_us);
    if (order.batch > 0 && !self->was_cut) {
        if (!self->is_gated) next->watermark_us = HR_MAX(next->watermark_us, next->fastest_us);
        /* As in Spark, how far a source is ahead of the rest does not outlive the run. */
        for (uint32_t i = 0; i < next->source_count; i++)
            next->sources[i].fastest_us = HR_MIN(next->sources[i].fastest_us, next->fastest_us);
    }

    next->is_complete = order.watermark_us == HR_END_OF_TIME && !self->was_cut;
    read_tallies(self);
}

static hr_status save_source(hr_checkpointer *self, uint32_t index, hr_error *err) {
    const hr_level *reader = &self->graph->levels[index];
    /* Each scan of a shared read stores the same, so that a changed query can part them. */
    hr_saved_source *saved =
        &self->sources[reader->lead != NULL ? reader->lead - self->graph->levels : index];
    if (reader->lead == NULL) saved->position.size = saved->journal.size = 0;
    if (reader->lead == NULL && reader->source_vtable->save != NULL)
        HR_TRY(reader->source_vtable->save(reader->source, self->rewrites, &saved->position,
                                           &saved->journal, err));
    if (saved->position.failed || saved->journal.failed) return HR_FAIL_MEMORY(err);
    self->next.sources[index].position = hr_buffer_text(&saved->position);
    if (self->next.is_complete) return HR_OK;
    return hr_store_append(self->store, hr_log_source_owner(index), hr_buffer_text(&saved->journal),
                           err);
}

static hr_status write_manifest(hr_checkpointer *self, bool *is_written, hr_error *err) {
    for (uint32_t i = 0; i < self->next.source_count; i++) HR_TRY(save_source(self, i, err));
    /* A flow that is complete never reads its log again. */
    if (self->next.is_complete) (void)hr_store_begin(self->store, true);
    self->next.pending = hr_buffer_text(&self->pending.rows);
    self->next.letters.pending = hr_buffer_text(&self->pending.letters);
    return hr_store_commit(self->store, &self->next, is_written, err);
}

hr_status hr_checkpoint_commit(hr_checkpointer *self, hr_order order, hr_error *err) {
    const hr_stage_commons *commons = &self->graph->commons;
    read_progress(self, order);
    if (self->was_cut && (commons->spec->replaces || (self->store != NULL && !commons->is_saved)))
        return HR_OK;
    const uint64_t epoch = self->next.epochs++;
    HR_TRY(hr_outputs_prepare(self->graph, self->number, &self->pending, err));
    bool is_written = false;
    if (self->store != NULL) HR_TRY(write_manifest(self, &is_written, err));
    HR_TRY(hr_outputs_commit(self->graph, epoch, err));
    self->has_written |= is_written;
    self->has_output = self->pending.rows.size > 0;
    if (!is_written) return HR_OK;
    HR_TRY(hr_store_settle(self->store, false, err));
    return hr_outputs_tidy(self->graph, err);
}
