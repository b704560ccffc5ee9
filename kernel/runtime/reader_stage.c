/* reader_stage.c: takes batches from one lane of the source, and ends each epoch with a barrier.
 *
 * One reader runs all the branches of a shared read. It reads only when each has room, and gives
 * all their barriers in one step. So no branch ever waits for another that is held at a barrier. */
#include "kernel/runtime/branches.h"
#include "kernel/runtime/shuffle.h"

typedef struct reader {
    hr_stage stage;
    bool tracks_time;
    hr_progress progress;
    /* The rest is only used in the first branch. */
    uint64_t barriers;
    uint64_t finished_batch; /* The last micro-batch that it has read all of. */
    bool has_ended, is_expanding, is_drained, is_exhausted;
    hr_read_state state;       /* Of its last read. */
    hr_stamp stamp;            /* Of the last that had rows. */
    const hr_records *records; /* With dead letters: of its last read, or NULL. */
    hr_branching branching;
} reader;

static reader *next_branch(const reader *branch) {
    const hr_level *next = branch->stage.level->next_branch;
    return next != NULL ? (reader *)next->lanes[branch->stage.lane] : NULL;
}

#define FOR_EACH_BRANCH(each, first) \
    for (reader *each = (first); each != NULL; each = next_branch(each))

static hr_status open_reader(hr_stage *stage, HR_UNUSED hr_error *err) {
    reader *self = (reader *)stage;
    const hr_shuffle *shuffle = stage->level->shuffle;
    self->progress =
        shuffle != NULL && shuffle->has_watermark ? HR_NO_PROGRESS : HR_TIMELESS_PROGRESS;
    stage->tracker.fastest_us = HR_NO_WATERMARK;
    for (size_t i = 1; i < stage->level->step_count; i++) {
        const hr_node *node = stage->level->steps[i].node;
        if (node->kind != HR_NODE_WATERMARK) continue;
        self->progress = HR_NO_PROGRESS;
        const hr_flow_spec *spec = stage->commons->spec;
        stage->tracker = (hr_event_tracker){node->watermark, spec->idle_timeout_us,
                                            spec->guards_future, HR_NO_WATERMARK};
        self->tracks_time = true;
    }
    return HR_OK;
}

static void close_reader(hr_stage *stage) { hr_arena_free(&((reader *)stage)->branching.arena); }

static void note_end(reader *self) {
    const hr_stage_commons *commons = self->stage.commons;
    self->state = HR_READ_WAITING;
    if (self->is_exhausted) return;
    self->is_exhausted = true;
    FOR_EACH_BRANCH (each, self)
        if (++commons->control->ended_sources == commons->spec->outline.scan_count)
            hr_control_stop(commons->control);
}

static bool is_shared(const reader *self) { return self->stage.level->next_branch != NULL; }

static const hr_column *column_named(const hr_batch *batch, const hr_type *schema,
                                     const char *name) {
    return name != NULL ? batch->columns[hr_type_find_field(schema, name, 0)] : NULL;
}

/* For a source whose rows are their own records. Numbers them. NULL if out of memory. */
static const hr_records *rows_as_records(const hr_stage *stage, hr_batch *batch) {
    hr_arena *arena = stage->eval.arena;
    const hr_source_vtable *source = stage->level->source_vtable;
    const hr_type *schema = stage->level->steps[0].node->schema;
    hr_records *records = HR_ARENA_NEW(arena, hr_records, 1);
    const hr_column **parts = HR_ARENA_NEW(arena, const hr_column *, HR_RECORD_PARTS);
    hr_origin *origins = HR_ARENA_ARRAY(arena, hr_origin, batch->rows);
    if (records == NULL || parts == NULL || origins == NULL) return NULL;
    for (uint32_t row = 0; row < batch->rows; row++)
        origins[row] = (hr_origin){batch->origins[row].position, batch->origins[row].split, row};
    batch->origins = origins;
    parts[HR_RECORD_CONTENT] = column_named(batch, schema, source->content_column);
    parts[HR_RECORD_KEY] = column_named(batch, schema, source->key_column);
    *records = source->content_column != NULL
                   ? (hr_records){{batch->rows, HR_RECORD_PARTS, parts}}
                   : (hr_records){{batch->rows, batch->column_count, batch->columns}, schema};
    return records;
}

static hr_status keep_records(reader *self, hr_batch *batch, uint32_t skipped) {
    hr_stage *stage = &self->stage;
    const hr_source_vtable *source = stage->level->source_vtable;
    hr_letters_note_skipped(stage->letters, skipped);
    self->records = NULL;
    if (batch->rows > 0 && batch->origins != NULL) {
        if (source->records != NULL)
            self->records = source->records(stage->level->source, stage->lane);
        if (self->records == NULL) self->records = rows_as_records(stage, batch);
        if (self->records == NULL) return HR_FAIL_MEMORY(&stage->error);
    }
    hr_letters_follow(stage->letters, (hr_letter_input){stage, self->records});
    return HR_OK;
}

static hr_status read_batch(reader *self, hr_batch *batch) {
    hr_stage *stage = &self->stage;
    const hr_source_vtable *vtable = stage->level->source_vtable;
    void *source = stage->level->source;
    FOR_EACH_BRANCH (each, self) hr_sides_follow(stage->commons->sides, &each->stage.sides);
    if (is_shared(self))
        hr_branching_begin(&self->branching, stage);
    else
        hr_stage_begin_batch(stage);
    self->state = HR_READ_WAITING;
    if (vtable->read(source, stage->lane, stage->eval.arena, batch, &self->state, &stage->error) !=
        HR_OK)
        return hr_stage_blame(stage, stage, batch, 0);
    if (self->state == HR_READ_ENDED) note_end(self);
    const uint32_t malformed =
        vtable->malformed != NULL ? vtable->malformed(source, stage->lane) : 0;
    stage->eval.malformed_rows += malformed;
    if (HR_UNLIKELY(stage->letters != NULL)) HR_TRY(keep_records(self, batch, malformed));
    if (stage->level->shuffle == NULL) {
        HR_STAGE_COUNT(stage, rows_in, batch->rows);
    } else {
        hr_count(&stage->counters->received_rows, batch->rows);
        self->progress = hr_shuffle_source_progress(source);
        hr_gauge_show(&stage->gauge, &self->progress);
    }
    if (batch->rows > 0) self->stamp = hr_meter_note_read(stage, batch->rows);
    FOR_EACH_BRANCH (each, self) {
        if (!each->tracks_time) continue;
        const hr_split *splits = NULL;
        const uint32_t count = vtable->splits(source, stage->lane, &splits);
        if (!hr_tracker_follow(&each->stage.tracker, splits, count))
            return HR_FAIL_MEMORY(&stage->error);
    }
    return is_shared(self) ? hr_branching_run(&self->branching, stage, batch) : HR_OK;
}

/* Counts and errors of all branches leave through the first. */
static hr_status report_for(reader *self, hr_stage *branch, hr_status status) {
    if (branch == &self->stage) return status;
    self->stage.eval.malformed_rows += branch->eval.malformed_rows;
    branch->eval.malformed_rows = 0;
    if (status != HR_OK) self->stage.error = branch->error;
    return status;
}

/* Its part of the batch that was just read, or the next part of its expansion. */
static hr_status feed_branch(reader *self, reader *branch, const hr_batch *read) {
    hr_stage *stage = &branch->stage;
    hr_message message = {
        .watermark_us = HR_NO_WATERMARK, .records = self->records, .stamp = self->stamp};
    if (self->is_expanding) {
        if (stage->unfinished_count > 0) HR_TRY(hr_stage_resume(stage, &message.batch));
    } else if (is_shared(self)) {
        HR_TRY(hr_branching_transform(&self->branching, stage, &message.batch));
    } else {
        message.batch = *read;
        HR_TRY(hr_stage_transform(stage, &message.batch));
    }
    message.has_more = stage->unfinished_count > 0 ||
                       (self->state != HR_READ_WAITING && self->state != HR_READ_DONE);
    if (branch->tracks_time && stage->unfinished_count == 0) {
        branch->progress = hr_tracker_progress(&stage->tracker);
        if (branch->progress.slowest_us == INT64_MAX) {
            const int64_t leading_us = hr_part_leading_us(&stage->commons->spec->part);
            branch->progress.fastest_us = HR_MAX(branch->progress.fastest_us, leading_us);
        }
        hr_gauge_show(&stage->gauge, &branch->progress);
    }
    message.progress = branch->progress;
    return hr_outlet_send(&stage->outlet, &message, &stage->error);
}

static hr_status feed_branches(reader *self) {
    hr_batch batch = {0};
    if (!self->is_expanding) HR_TRY(read_batch(self, &batch));
    bool is_expanding = false;
    FOR_EACH_BRANCH (each, self) {
        HR_TRY(report_for(self, &each->stage, feed_branch(self, each, &batch)));
        is_expanding |= each->stage.unfinished_count > 0;
    }
    self->is_expanding = is_expanding;
    return HR_OK;
}

static int64_t caught_up_us(const hr_stage *stage) {
    const hr_split *splits = NULL;
    int64_t least_us = HR_NEVER;
    for (uint32_t i =
             stage->level->source_vtable->splits(stage->level->source, stage->lane, &splits);
         i-- > 0;)
        least_us = HR_MIN(least_us, splits[i].caught_up_us);
    return least_us;
}

static hr_status end_epoch(reader *self, hr_order order) {
    hr_stage *stage = &self->stage;
    const hr_source_vtable *source = stage->level->source_vtable;
    if (source->mark != NULL) source->mark(stage->level->source, stage->lane);
    stage->report.was_cut = self->finished_batch != order.batch;
    const hr_flow_spec *spec = stage->commons->spec;
    if (spec->is_real_time && spec->feed != NULL) stage->report.caught_up_us = caught_up_us(stage);
    stage->report.listed_us = self->tracks_time && source->listed_us != NULL
                                  ? source->listed_us(stage->level->source, stage->lane)
                                  : HR_NEVER;
    stage->report.barrier_us = hr_now_us();
    self->has_ended = order.is_last;
    self->barriers++;

    /* A micro-batch closes nothing until all of it is read. */
    const int64_t watermark_us = stage->report.was_cut ? HR_NO_WATERMARK : order.watermark_us;
    FOR_EACH_BRANCH (each, self) {
        hr_stage *branch = &each->stage;
        branch->report.watermark_us = hr_tracker_progress(&branch->tracker).fastest_us;
        hr_stage_note_barrier(branch);
        hr_message barrier = {
            .progress = each->progress, .is_barrier = true, .watermark_us = watermark_us};
        HR_TRY(report_for(self, branch, hr_outlet_send(&branch->outlet, &barrier, &branch->error)));
    }
    return HR_OK;
}

static bool is_satisfied(reader *self) {
    FOR_EACH_BRANCH (each, self) {
        const hr_level *level = each->stage.level;
        while (level != NULL && !atomic_load_explicit(&level->is_satisfied, memory_order_relaxed))
            level = level->receiver;
        if (level == NULL) return false;
    }
    return true;
}

static hr_status step_reader(hr_stage *stage, bool *has_more) {
    reader *self = (reader *)stage;
    const hr_control *control = stage->commons->control;
    const bool is_real_time = stage->commons->spec->is_real_time;
    const bool has_order = control->orders > self->barriers;
    if (self->has_ended || ((!is_real_time || control->is_settling) && !has_order) ||
        hr_stage_is_held(stage))
        return HR_OK;
    FOR_EACH_BRANCH (each, self) {
        each->stage.output = hr_outlet_begin(&each->stage.outlet);
        if (each->stage.output == NULL) return HR_OK;
    }

    const hr_level *level = stage->level;
    const bool takes_rest = control->is_settling ? level->shuffle != NULL
                                                 : has_order && control->order.drains &&
                                                       level->source_vtable->drain != NULL;
    const bool drains = takes_rest && !self->is_drained;
    if (drains && level->shuffle == NULL) level->source_vtable->drain(level->source, stage->lane);
    const bool was_expanding = self->is_expanding;
    const bool may_end = has_order && !drains && !was_expanding && self->state != HR_READ_PARTWAY;
    if (may_end && !is_real_time && is_satisfied(self)) self->finished_batch = control->order.batch;
    /* Under RealTime both numbers stay 0. */
    if (may_end && (self->finished_batch == control->order.batch || control->is_cutting ||
                    control->order.drains)) {
        *has_more = true;
        stage->is_behind = true;
        return end_epoch(self, control->order);
    }
    HR_TRY(feed_branches(self));
    const hr_read_state state = self->is_expanding ? HR_READ_PARTWAY : self->state;
    if (state == HR_READ_WAITING)
        atomic_store_explicit(&stage->is_behind, false, memory_order_relaxed);
    if (state == HR_READ_DONE) self->finished_batch = control->order.batch;
    self->is_drained = drains && state == HR_READ_DONE;
    /* A wake-up that came during an expansion's steps has been used up by them. */
    *has_more = (state != HR_READ_WAITING && state != HR_READ_BEHIND) || was_expanding;
    return HR_OK;
}

const hr_stage_vtable hr_reader_stage = {sizeof(reader), open_reader, step_reader, close_reader};
