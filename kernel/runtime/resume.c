/* resume.c: brings a graph that was just built to where its last checkpoint left it. */
#include <strings.h>

#include "kernel/data/datetime.h"
#include "kernel/runtime/checkpoint.h"
#include "kernel/runtime/definition.h"

typedef struct restoring {
    hr_checkpointer *checkpointer;
    hr_restoration *levels;
} restoring;

static hr_status settle_doubt(hr_checkpointer *self, hr_error *err) {
    const hr_stage_commons *commons = &self->graph->commons;
    const hr_sink_vtable *sink = commons->spec->sink;
    const hr_text pending =
        hr_store_is_in_doubt(self->store) ? hr_store_current(self->store)->pending : hr_text_of("");
    bool is_lost = false;
    HR_TRY(hr_store_sync(self->store, err));
    if (sink->recover != NULL) HR_TRY(sink->recover(commons->sink, pending, &is_lost, err));
    HR_TRY(hr_store_settle(self->store, is_lost, err));
    if (sink->tidy != NULL) HR_TRY(sink->tidy(commons->sink, err));
    return is_lost ? hr_manifest_match(self->store, commons->spec, err) : HR_OK;
}

static void announce_new_call(const hr_checkpointer *self, const hr_layout_item *call) {
    hr_buffer time = {0};
    hr_format_timestamp(&time, call->since_us - hr_floor_mod(call->since_us, HR_SECOND));
    if (hr_buffer_terminate(&time) != NULL)
        hr_log(self->graph->home->host, HR_LOG_NOTICE,
               "flow \"%s\" keeps its state, but the aggregate \"%s\" is new: it counts from the "
               "checkpoint of %s UTC, and leaves out the rows read before",
               self->next.flow, call->name, time.data);
    hr_buffer_free(&time);
}

static hr_status plan_restoration(hr_checkpointer *self, const hr_manifest *stored, uint32_t index,
                                  hr_restoration *out, hr_error *err) {
    const uint32_t lane_count = self->graph->commons.lane_count;
    const hr_layout *old = &stored->layouts[index];
    hr_layout *layout = &self->next.layouts[index];
    void **lanes = HR_ARENA_ARRAY(&self->arena, void *, lane_count);
    uint32_t *stored_calls = HR_ARENA_ARRAY(&self->arena, uint32_t, layout->call_count);
    if (lanes == NULL || stored_calls == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t lane = 0; lane < lane_count; lane++)
        lanes[lane] = hr_graph_lanes(self->graph, index + 1)[lane]->operation;
    *out = (hr_restoration){lanes, lane_count, old, stored_calls};
    HR_TRY(hr_layout_match(old, layout, stored_calls, err));

    /* All of a log's entries have one layout. */
    self->must_rewrite |= old->call_count != layout->call_count;
    for (uint32_t i = 0; i < layout->call_count; i++) {
        self->must_rewrite |= stored_calls[i] != i;
        const bool is_new = stored_calls[i] == HR_NEW_CALL;
        layout->calls[i].since_us =
            is_new ? stored->written_us : old->calls[stored_calls[i]].since_us;
        if (is_new) announce_new_call(self, &layout->calls[i]);
    }
    return HR_OK;
}

static hr_status restore_block(void *context, uint32_t owner, hr_text block, hr_error *err) {
    const restoring *self = context;
    hr_graph *graph = self->checkpointer->graph;
    if (owner == HR_LOG_SOURCE) {
        hr_buffer_append(&self->checkpointer->journal, block.data, block.size);
        return self->checkpointer->journal.failed ? HR_FAIL_MEMORY(err) : HR_OK;
    }
    if (owner > hr_graph_keyed_count(graph))
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint has state for an unknown operator");
    hr_stage *const *lanes = hr_graph_lanes(graph, owner);
    HR_TRY(lanes[0]->steps[0].vtable->restore(&self->levels[owner - 1], block, err));
    for (uint32_t lane = 0; lane < graph->commons.lane_count; lane++) hr_keyed_measure(lanes[lane]);
    return hr_control_status(graph->commons.control, err);
}

static hr_status restore_state(hr_checkpointer *self, const hr_manifest *stored, hr_error *err) {
    const uint32_t lane_count = self->graph->commons.lane_count;
    restoring context = {self, HR_ARENA_NEW(&self->arena, hr_restoration, stored->layout_count)};
    if (context.levels == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < stored->layout_count; i++)
        HR_TRY(plan_restoration(self, stored, i, &context.levels[i], err));
    HR_TRY(hr_store_replay(self->store, restore_block, &context, err));

    for (uint32_t i = 0; i < stored->layout_count; i++) {
        const hr_layout *layout = &stored->layouts[i];
        int64_t watermark_us = HR_NO_WATERMARK;
        for (uint32_t lane = 0; layout->expires && lane < layout->lane_count; lane++)
            watermark_us = HR_MAX(watermark_us, layout->watermarks_us[lane]);
        for (uint32_t lane = 0; lane < lane_count; lane++)
            hr_keyed_resume(hr_graph_lanes(self->graph, i + 1)[lane], watermark_us);
    }
    /* A watermark that closed nothing may have been on another column. */
    if (stored->layout_count > 0 && stored->layouts[0].expires) {
        self->next.watermark_us = stored->watermark_us;
        self->next.fastest_us = stored->fastest_us;
    }
    for (uint32_t lane = 0; lane < lane_count; lane++)
        hr_graph_lanes(self->graph, 0)[lane]->tracker.fastest_us = self->next.fastest_us;
    return HR_OK;
}

/* An expectation keeps its counts for as long as it keeps its name. */
static void resume_tallies(hr_checkpointer *self, const hr_manifest *stored) {
    const hr_flow_spec *spec = self->graph->commons.spec;
    self->next.tallies = HR_ARENA_NEW(&self->arena, hr_tally, 2 * (size_t)spec->tally_count);
    if (self->next.tallies == NULL) return;
    self->next.tally_count = spec->tally_count;
    self->tallies_before = self->next.tallies + spec->tally_count;
    for (uint32_t i = 0; i < spec->tally_count; i++) {
        hr_tally *tally = &self->tallies_before[i];
        *tally = spec->tallies[i];
        for (uint32_t j = 0; j < stored->tally_count; j++) {
            const hr_tally *old = &stored->tallies[j];
            if (strcasecmp(old->dataset, tally->dataset) != 0 ||
                strcasecmp(old->name, tally->name) != 0)
                continue;
            tally->passed = old->passed;
            tally->failed = old->failed;
        }
    }
}

static hr_status resume_stored(hr_checkpointer *self, hr_error *err) {
    HR_TRY(settle_doubt(self, err));
    const hr_manifest *stored = hr_store_current(self->store);
    hr_manifest *next = &self->next;
    next->is_complete = stored->is_complete;
    if (stored->is_complete) return HR_OK;

    next->flow_id = stored->flow_id;
    next->epochs = stored->epochs;
    next->origin = (hr_text){hr_arena_string(&self->arena, stored->origin), stored->origin.size};
    next->fingerprint = stored->fingerprint;
    self->totals_before = stored->totals;
    resume_tallies(self, stored);
    hr_buffer_append(&self->position, stored->position.data, stored->position.size);
    HR_TRY(hr_manifest_define(&self->arena, self->graph->commons.spec, next, err));
    for (hr_layout *layout = next->layouts; layout < next->layouts + next->layout_count; layout++) {
        layout->lane_count = self->graph->commons.lane_count;
        layout->watermarks_us = HR_ARENA_NEW(&self->arena, int64_t, layout->lane_count);
    }
    if (self->arena.failed || self->position.failed) return HR_FAIL_MEMORY(err);
    return restore_state(self, stored, err);
}

hr_status hr_checkpoint_resume(hr_checkpointer *self, hr_graph *graph, hr_store *store,
                               hr_error *err) {
    *self = (hr_checkpointer){graph, store, hr_manifest_blank(), HR_NO_WATERMARK};
    const bool was_in_doubt = store != NULL && hr_store_is_in_doubt(store);
    const uint64_t number = was_in_doubt ? hr_store_current(store)->number : 0;
    if (store != NULL) HR_TRY(resume_stored(self, err));
    /* Finishing a commit is headway too, so a flow's retries are counted afresh. */
    self->has_written = was_in_doubt && hr_store_current(store)->number == number;
    if (self->next.is_complete) return HR_OK;
    for (uint32_t level = 1; level <= hr_graph_keyed_count(graph); level++)
        for (uint32_t lane = 0; lane < graph->commons.lane_count; lane++)
            hr_keyed_measure(hr_graph_lanes(graph, level)[lane]);
    hr_checkpoint_read_reports(self);
    const hr_status status = hr_graph_open_source(graph, hr_buffer_text(&self->position),
                                                  hr_buffer_text(&self->journal), err);
    hr_buffer_free(&self->journal);
    return status;
}
