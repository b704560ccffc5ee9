/* resume.c: brings a graph that was just built to where its last checkpoint left it. */
#include <strings.h>

#include "kernel/data/datetime.h"
#include "kernel/runtime/checkpoint.h"
#include "kernel/runtime/definition.h"
#include "kernel/runtime/placement.h"

typedef struct restoring {
    hr_checkpointer *checkpointer;
    hr_restoration *levels;
    const hr_level *level; /* Of the block being restored. */
    hr_arena scratch;
} restoring;

/* The shards of a flow all start from its whole state, which is the first log of each. A later one
 * is the shard's own, and may hold a join's rows whose NULL keys belong nowhere. */
#define SHARED_LOG 1

static bool is_in_shard(void *context, uint64_t hash, hr_text key) {
    restoring *self = context;
    const hr_level *level = self->level;
    const hr_shard shard = self->checkpointer->graph->commons.spec->part.shard;
    if (!self->scratch.failed) hr_arena_reset(&self->scratch);
    return hr_shard_of_key(level->placement, shard.count, level->keyed_index, level->steps[0].node,
                           hash, key, &self->scratch) == shard.index;
}

static hr_status settle_doubt(hr_checkpointer *self, hr_error *err) {
    const hr_graph *graph = self->graph;
    const hr_manifest *doubted =
        hr_store_is_in_doubt(self->store) ? hr_store_current(self->store) : NULL;
    bool is_lost = false;
    HR_TRY(hr_store_sync(self->store, err));
    HR_TRY(hr_outputs_recover(graph, doubted, &is_lost, err));
    HR_TRY(hr_store_settle(self->store, is_lost, err));
    HR_TRY(hr_outputs_tidy(graph, err));
    return is_lost ? hr_manifest_match(self->store, graph->commons.spec, err) : HR_OK;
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
    HR_FOR_EACH_STAGE (stage, &self->graph->keyed[index]) lanes[stage->lane] = stage->operation;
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

/* A changed query is settled before it runs, so what waits in a repartition topic was spilled under
 * the stored layout. That lasts until the next checkpoint, which ends a settling flow. */
static void note_spilled(const hr_checkpointer *self, uint32_t index, hr_restoration restoration) {
    if (!self->graph->commons.control->is_settling) restoration.stored = &self->next.layouts[index];
    self->graph->keyed[index].lanes[0]->spilled = restoration;
}

static hr_status restore_block(void *context, uint32_t owner, hr_text block, hr_error *err) {
    restoring *self = context;
    hr_checkpointer *checkpointer = self->checkpointer;
    const hr_graph *graph = checkpointer->graph;
    const bool is_source = hr_log_is_source(owner);
    const uint32_t index = is_source ? -owner : owner - 1;
    if (index >= (is_source ? checkpointer->next.source_count : checkpointer->next.layout_count))
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint has state for an unknown operator");
    if (is_source) {
        hr_buffer *journal = &checkpointer->sources[index].journal;
        hr_buffer_append(journal, block.data, block.size);
        return journal->failed ? HR_FAIL_MEMORY(err) : HR_OK;
    }
    self->level = &graph->keyed[index];
    HR_TRY(self->level->steps[0].vtable->restore(&self->levels[index], block, err));
    if (self->scratch.failed) return HR_FAIL_MEMORY(err);
    HR_FOR_EACH_STAGE (stage, &graph->keyed[index]) hr_keyed_measure(stage);
    return hr_control_status(graph->commons.control, err);
}

static hr_status restore_state(hr_checkpointer *self, const hr_manifest *stored, hr_error *err) {
    restoring context = {self, HR_ARENA_NEW(&self->arena, hr_restoration, stored->layout_count)};
    if (context.levels == NULL) return HR_FAIL_MEMORY(err);
    const hr_part_spec *part = &self->graph->commons.spec->part;
    for (uint32_t i = 0; i < stored->layout_count; i++) {
        hr_restoration *level = &context.levels[i];
        HR_TRY(plan_restoration(self, stored, i, level, err));
        if (part->is_repartitioned) note_spilled(self, i, *level);
        level->keeps =
            part->shard.count > 0 && stored->log.number == SHARED_LOG ? is_in_shard : NULL;
        level->context = &context;
    }
    const hr_status status = hr_store_replay(self->store, restore_block, &context, err);
    hr_arena_free(&context.scratch);
    HR_TRY(status);

    bool expires = part->is_repartitioned && self->graph->commons.spec->outline.uses_watermark;
    for (uint32_t i = 0; i < stored->layout_count; i++) {
        const hr_layout *layout = &stored->layouts[i];
        int64_t watermark_us = HR_NO_WATERMARK;
        for (uint32_t lane = 0; layout->expires && lane < layout->lane_count; lane++)
            watermark_us = HR_MAX(watermark_us, layout->watermarks_us[lane]);
        HR_FOR_EACH_STAGE (stage, &self->graph->keyed[i]) hr_keyed_resume(stage, watermark_us);
        expires |= layout->expires;
    }
    /* A watermark that closed nothing may have been on another column. */
    if (!expires) return HR_OK;
    for (uint32_t i = 0; i < stored->source_count; i++) {
        self->next.sources[i].fastest_us = stored->sources[i].fastest_us;
        HR_FOR_EACH_STAGE (stage, &self->graph->levels[i])
            stage->tracker.fastest_us = stored->sources[i].fastest_us;
    }
    self->next.watermark_us = stored->watermark_us;
    self->next.fastest_us = hr_checkpoint_fastest(self);
    return HR_OK;
}

/* An expectation keeps its counts for as long as it keeps its name. */
static void resume_tallies(hr_checkpointer *self, const hr_manifest *stored) {
    for (hr_tally *tally = self->tallies_before;
         tally < self->tallies_before + self->next.tally_count; tally++) {
        for (uint32_t i = 0; i < stored->tally_count; i++) {
            const hr_tally *old = &stored->tallies[i];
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

    /* The former owner may still write to the old log, and other shards may share it. */
    self->must_rewrite = self->graph->commons.spec->part.is_part;
    next->flow_id = stored->flow_id;
    next->epochs = stored->epochs;
    next->fingerprint = stored->fingerprint;
    self->totals_before = stored->totals;
    resume_tallies(self, stored);
    for (uint32_t i = 0; i < stored->source_count && i < next->source_count; i++) {
        const hr_stored_source *source = &stored->sources[i];
        next->sources[i].origin =
            (hr_text){hr_arena_string(&self->arena, source->origin), source->origin.size};
        hr_buffer_append(&self->sources[i].position, source->position.data, source->position.size);
        if (self->arena.failed || self->sources[i].position.failed) return HR_FAIL_MEMORY(err);
    }
    return restore_state(self, stored, err);
}

/* As of a flow that has not run. */
static hr_status begin_manifest(hr_checkpointer *self, hr_error *err) {
    const hr_stage_commons *commons = &self->graph->commons;
    const hr_flow_spec *spec = commons->spec;
    hr_manifest *next = &self->next;
    HR_TRY(hr_manifest_define(&self->arena, spec, next, err));
    for (hr_layout *layout = next->layouts; layout < next->layouts + next->layout_count; layout++) {
        layout->lane_count = commons->lane_count;
        layout->watermarks_us = HR_ARENA_NEW(&self->arena, int64_t, layout->lane_count);
    }
    self->sources = HR_ARENA_NEW(&self->arena, hr_saved_source, next->source_count);
    next->tallies = HR_ARENA_NEW(&self->arena, hr_tally, spec->tally_count);
    self->tallies_before = HR_ARENA_NEW(&self->arena, hr_tally, spec->tally_count);
    if (self->arena.failed) return HR_FAIL_MEMORY(err);
    for (; next->tally_count < spec->tally_count; next->tally_count++)
        self->tallies_before[next->tally_count] = spec->tallies[next->tally_count];
    return HR_OK;
}

static const hr_shared_read *read_of(const hr_level *reader) {
    return reader->steps[0].node->share.read;
}

static bool is_at_same_place(const hr_checkpointer *self, const hr_level *a, const hr_level *b) {
    const hr_saved_source *first = &self->sources[a - self->graph->levels],
                          *second = &self->sources[b - self->graph->levels];
    return hr_text_equal(hr_buffer_text(&first->position), hr_buffer_text(&second->position)) &&
           hr_text_equal(hr_buffer_text(&first->journal), hr_buffer_text(&second->journal));
}

/* Equal scans that once read by themselves may have stopped at different places. Then each goes on
 * by itself. */
static hr_status share_read(hr_checkpointer *self, hr_level *lead, hr_error *err) {
    hr_graph *graph = self->graph;
    for (const hr_level *other = lead + 1; other < graph->keyed; other++) {
        if (read_of(other) != read_of(lead) || is_at_same_place(self, lead, other)) continue;
        hr_log(graph->home->host, HR_LOG_NOTICE,
               "flow \"%s\" reads its %s source once for each time that it names it, as the "
               "checkpoint has them at different positions",
               self->next.flow, lead->steps[0].node->scan.source->name);
        return HR_OK;
    }
    for (hr_level *other = lead + 1; other < graph->keyed; other++)
        if (read_of(other) == read_of(lead)) HR_TRY(hr_graph_share_read(graph, lead, other, err));
    return HR_OK;
}

static hr_status open_sources(hr_checkpointer *self, hr_error *err) {
    hr_graph *graph = self->graph;
    HR_FOR_EACH_READER (level, graph) {
        hr_saved_source *saved = &self->sources[level - graph->levels];
        if (read_of(level) != NULL && !graph->commons.spec->part.is_repartitioned &&
            !hr_node_is_later_scan(level->steps[0].node))
            HR_TRY(share_read(self, level, err));
        if (level->lead == NULL) {
            HR_TRY(hr_graph_open_source(graph, level, hr_buffer_text(&saved->position),
                                        hr_buffer_text(&saved->journal), err));
            self->is_gated |= level->source_vtable->gates_watermark;
        }
        hr_buffer_free(&saved->journal);
    }
    return HR_OK;
}

hr_status hr_checkpoint_resume(hr_checkpointer *self, hr_graph *graph, hr_store *store,
                               hr_error *err) {
    *self = (hr_checkpointer){graph, store, self->outer, .next = hr_manifest_blank(),
                              .applied_us = HR_NO_WATERMARK};
    HR_TRY(begin_manifest(self, err));
    const bool was_in_doubt = store != NULL && hr_store_is_in_doubt(store);
    const uint64_t number = was_in_doubt ? hr_store_current(store)->number : 0;
    if (store != NULL) HR_TRY(resume_stored(self, err));
    /* Finishing a commit is headway too, so a flow's retries are counted afresh. */
    self->has_written = was_in_doubt && hr_store_current(store)->number == number;
    if (self->next.is_complete) return HR_OK;
    HR_FOR_EACH_KEYED (level, graph)
        HR_FOR_EACH_STAGE (stage, level) hr_keyed_measure(stage);
    hr_checkpoint_read_reports(self, HR_NO_WATERMARK);
    return open_sources(self, err);
}
