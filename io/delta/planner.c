#include "io/delta/planner.h"

#include <inttypes.h>

/* Lanes share a file that has several times this size, if it has row groups enough. */
#define PIECE_BYTES ((int64_t)4 << 20)
#define MOST_PIECES_PER_LANE 2

void hr_delta_piece_release(hr_delta_piece *piece) {
    if (piece->step != NULL && --piece->step->references == 0) {
        hr_arena_free(&piece->step->arena);
        hr_free(piece->step);
    }
    *piece = (hr_delta_piece){0};
}

hr_delta_span hr_delta_file_span(const hr_delta_step *step, size_t file) {
    hr_delta_span span = {{step->version, (int64_t)file}, {step->version, (int64_t)file + 1}};
    if (file + 1 >= step->file_count) span.end = (hr_delta_place){step->version + 1};
    return span;
}

/* ---- Looking ---- */

/* Takes the flow's name twice. */
#define START_OVER                                                                               \
    "run with --full-refresh %s, which rebuilds what the flow writes; or, to keep that and add " \
    "to it, run: headrace reset %s"

static hr_status check_identity(const hr_delta_planner *self, const hr_delta_snapshot *newest,
                                hr_error *err) {
    if (!hr_text_equal(self->resumed.table_id, hr_text_of(newest->metadata.id)))
        hr_error_set(err, HR_ERR_CHECKPOINT, hr_nowhere(),
                     "DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE",
                     "the Delta table \"%s\" is not the one that the flow has been reading: it was "
                     "replaced, or the flow now names another",
                     self->config->folder);
    else if (self->config->is_streaming && newest->version + 1 < self->next_version)
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "the Delta table \"%s\" is back at version %" PRId64
                      ", but the flow has read version %" PRId64,
                      self->config->folder, newest->version, self->next_version - 1);
    else
        return HR_OK;
    return hr_error_hint(err, "To read it from its start, " START_OVER, self->context->flow,
                         self->context->flow);
}

/* The feed is asked first, so that the table holds all that its answer covers. */
static hr_status look(hr_delta_planner *self, hr_arena *arena, hr_delta_snapshot *out,
                      hr_error *err) {
    int64_t as_of_us = hr_feed_as_of(self->feed);
    if (self->context->real_time || (self->context->continuous && self->feed == NULL)) {
        const int64_t now_us = hr_now_us();
        as_of_us = HR_MIN(as_of_us, now_us);
    }
    HR_TRY(hr_delta_source_look(self->config, self->table, self->disk, arena, out, err));
    self->newest = (hr_delta_sighting){out->version, as_of_us};
    return HR_OK;
}

static bool has_planned(const hr_delta_planner *self, int64_t version) {
    return version < (self->next.step != NULL ? self->next.step->version : self->next_version);
}

bool hr_delta_planner_is_caught_up(const hr_delta_planner *self) {
    return has_planned(self, self->newest.version);
}

/* ---- Reading versions ---- */

static hr_status refuse_change(const hr_delta_planner *self, int64_t version,
                               const hr_delta_change *change, hr_error *err) {
    const bool adds = change->added_count > 0;
    hr_error_set(err, HR_ERR_QUERY, hr_nowhere(),
                 adds ? "DELTA_SOURCE_TABLE_IGNORE_CHANGES" : "DELTA_SOURCE_IGNORE_DELETE",
                 "version %" PRId64 " of the Delta table \"%s\" %s rows (it removes \"%s\"), but a "
                 "stream can only follow appends",
                 version, self->config->folder, adds ? "changes" : "deletes", change->removed_path);
    return hr_error_hint(err,
                         "To pass over such commits, set the option skipChangeCommits to true. To "
                         "read the table afresh, " START_OVER,
                         self->context->flow, self->context->flow);
}

/* Versions up to the one that it opened at may have any columns: files are matched by name. */
static hr_status adopt_metadata(hr_delta_planner *self, int64_t version, hr_error *err) {
    hr_arena arena = {0};
    hr_delta_change change;
    hr_status status = hr_delta_read_change(self->table, self->disk, version, self->metadata,
                                            &arena, &change, err);
    if (status == HR_OK && version > self->opened_version &&
        hr_delta_projection_check(&self->projection, change.metadata, err) != HR_OK)
        status = hr_error_prefix(err, "can't read version %" PRId64 " of the Delta table \"%s\": ",
                                 version, self->config->folder);
    hr_arena_free(status == HR_OK ? &self->metadata_arena : &arena);
    HR_TRY(status);
    self->metadata_arena = arena;
    self->metadata = change.metadata;
    return HR_OK;
}

static hr_status read_commit(hr_delta_planner *self, hr_delta_step *step, hr_error *err) {
    hr_delta_change change;
    HR_TRY(hr_delta_read_change(self->table, self->disk, step->version, self->metadata,
                                &step->arena, &change, err));
    const hr_delta_change_rule rule = self->config->change_rule;
    const hr_delta_span whole = {{step->version}, {step->version + 1}};
    hr_delta_span unread;
    if (!hr_delta_spans_find_gap(&self->resumed.spans, whole, &unread) ||
        (change.removed_count > 0 && rule == HR_DELTA_SKIP_CHANGES))
        change.added_count = 0;
    else if (change.removed_count > 0 &&
             rule < (change.added_count > 0 ? HR_DELTA_IGNORE_CHANGES : HR_DELTA_IGNORE_DELETES))
        return refuse_change(self, step->version, &change, err);
    step->files = change.added;
    step->file_count = change.added_count;
    /* The step's own copy goes when its files have been read. */
    return change.metadata != NULL ? adopt_metadata(self, step->version, err) : HR_OK;
}

static hr_status fill_step(hr_delta_planner *self, hr_delta_step *step, hr_error *err) {
    if (step->version == self->resumed.snapshot_version) {
        hr_delta_snapshot snapshot;
        HR_TRY(hr_delta_at(self->table, self->disk, step->version, true, &step->arena, &snapshot,
                           err));
        step->files = snapshot.files;
        step->file_count = snapshot.file_count;
    } else {
        HR_TRY(read_commit(self, step, err));
    }
    if (!hr_delta_projection_locate(&self->projection, self->metadata, &step->arena,
                                    &step->sources))
        return HR_FAIL_MEMORY(err);
    return HR_OK;
}

static hr_status begin_step(hr_delta_planner *self, hr_error *err) {
    hr_delta_step *step = self->next.step = HR_NEW(hr_delta_step, 1);
    if (step == NULL) return HR_FAIL_MEMORY(err);
    step->references = 1;
    step->version = self->next_version;
    const hr_status status = fill_step(self, step, err);
    if (status == HR_OK)
        self->next_version++;
    else
        hr_delta_piece_release(&self->next);
    return status;
}

/* ---- Handing out ---- */

static void add_pieces(const hr_delta_planner *self, int64_t size_bytes, hr_buffer *pieces) {
    hr_delta_piece piece = self->next;
    const uint32_t lanes = self->context->lane_count;
    const int64_t most = lanes > 1 ? (int64_t)lanes * MOST_PIECES_PER_LANE : 1;
    piece.part_count = (uint32_t)HR_MAX(1, HR_MIN(size_bytes / PIECE_BYTES, most));
    for (; piece.part < piece.part_count; piece.part++) {
        if (hr_buffer_reserve(pieces, sizeof piece) == NULL) return;
        piece.step->references++;
        hr_buffer_append(pieces, &piece, sizeof piece);
    }
}

static hr_status hand_out(hr_delta_planner *self, int64_t files, hr_buffer *pieces,
                          hr_buffer *passed, hr_error *err) {
    /* As in Spark, the file that passes the limit on bytes is still taken. */
    for (int64_t bytes = self->config->most_bytes;
         files > 0 && bytes > 0 && !hr_delta_planner_is_caught_up(self);) {
        if (self->next.step == NULL && begin_step(self, err) != HR_OK)
            return pieces->size > 0 ? HR_OK : err->status;
        const hr_delta_step *step = self->next.step;
        hr_delta_span unread;
        const bool is_unread = hr_delta_spans_find_gap(
            &self->resumed.spans, hr_delta_file_span(step, self->next.file), &unread);
        if (is_unread && step->file_count == 0) {
            hr_delta_spans_add(passed, unread);
        } else if (is_unread) {
            const int64_t size_bytes = HR_MAX(0, step->files[self->next.file].size_bytes);
            add_pieces(self, size_bytes, pieces);
            files--;
            bytes -= size_bytes;
        }
        if (++self->next.file >= step->file_count) hr_delta_piece_release(&self->next);
    }
    return HR_OK;
}

hr_status hr_delta_planner_next(hr_delta_planner *self, int64_t most_files, hr_buffer *pieces,
                                hr_buffer *passed, hr_error *err) {
    if (self->context->continuous && self->config->is_streaming) {
        hr_arena_reset(&self->scratch);
        hr_delta_snapshot newest;
        HR_TRY(look(self, &self->scratch, &newest, err));
        HR_TRY(check_identity(self, &newest, err));
    }
    if (has_planned(self, self->awaited.version)) self->awaited = self->newest;
    HR_TRY(hand_out(self, most_files, pieces, passed, err));
    if (hr_delta_planner_is_caught_up(self)) self->awaited = self->newest;
    if (has_planned(self, self->awaited.version)) self->as_of_us = self->awaited.as_of_us;
    return pieces->failed || passed->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* ---- Opening and closing ---- */

static hr_status resume(hr_delta_planner *self, hr_text stored, const hr_delta_snapshot *newest,
                        hr_error *err) {
    hr_delta_position *position = &self->resumed;
    stored.data = hr_arena_string(&self->arena, stored);
    if (stored.data == NULL) return HR_FAIL_MEMORY(err);
    if (stored.size > 0) HR_TRY(hr_delta_position_decode(stored, position, err));
    if (stored.size == 0 ||
        (position->is_pin && !hr_text_equal(position->table_id, hr_text_of(newest->metadata.id))))
        HR_TRY(hr_delta_source_begin(self->config, self->table, self->disk, newest, position, err));
    position->is_pin = false;
    self->next_version = hr_delta_position_first_unread(position).version;
    HR_TRY(check_identity(self, newest, err));
    /* A batch that was cut short goes on with the snapshot that it began. */
    if (!self->config->is_streaming) self->newest.version = position->snapshot_version;
    self->awaited = self->newest;
    return HR_OK;
}

hr_status hr_delta_planner_open(hr_delta_planner *self, const hr_source_context *context,
                                hr_error *err) {
    const hr_connector_context *connector = self->context = &context->connector;
    const hr_delta_source_config *config = self->config = connector->config;
    if (config->table != NULL) self->feed = config->table->feed;
    /* It waits for each operation, so a ring would only add to their cost. */
    HR_TRY(hr_disk_open(HR_LOOP_EPOLL, &self->disk, err));
    HR_TRY(hr_delta_acquire(connector->shared, config->folder, connector->host,
                            connector->loop_kind, &self->table, err));
    hr_delta_snapshot *state = HR_ARENA_NEW(&self->arena, hr_delta_snapshot, 1);
    if (state == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(look(self, &self->arena, state, err));
    self->opened_version = state->version;
    HR_TRY(resume(self, context->position, state, err));
    HR_TRY(hr_delta_projection_init(&self->arena, config->schema, context->usage, &state->metadata,
                                    &self->projection, err));
    if (hr_delta_projection_check(&self->projection, &state->metadata, err) != HR_OK)
        return hr_error_prefix(err, "can't read the Delta table \"%s\": ", config->folder);
    self->metadata = &state->metadata;
    if (self->next_version == state->version || hr_delta_planner_is_caught_up(self)) return HR_OK;
    return hr_delta_at(self->table, self->disk, self->next_version, false, &self->arena, state,
                       err);
}

void hr_delta_planner_close(hr_delta_planner *self) {
    hr_delta_piece_release(&self->next);
    hr_delta_release(self->table);
    hr_disk_close(self->disk);
    hr_buffer_free(&self->resumed.spans);
    hr_arena_free(&self->metadata_arena);
    hr_arena_free(&self->scratch);
    hr_arena_free(&self->arena);
}
