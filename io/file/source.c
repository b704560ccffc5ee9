/* source.c: read_files. The planner fills a queue with pieces of files, and each lane takes the
 * next when it is free. The control thread plans a micro-batch; under RealTime a watcher thread
 * plans whenever the queue runs out. */
#include <inttypes.h>

#include "io/file/file.h"
#include "io/file/lines.h"
#include "io/file/planner.h"
#include "kernel/base/thread.h"

/* So that the first rows of a large backlog do not wait until all of it is planned. */
#define MOST_REAL_TIME_FILES 256

/* A warning does not hold up a checkpoint to count the lines of more than this. */
#define MOST_COUNTED_BYTES ((uint64_t)64 << 20)

/* The first malformed line of a run. */
typedef struct bad_line {
    bool is_known;
    hr_origin origin;
    const hr_field *mismatch;
} bad_line;

typedef struct lane_reader {
    hr_line_reader lines;
    hr_json_parser *parser;
    uint32_t malformed_rows;
    /* Any file may hold any times, so a lane is one split without order. */
    hr_split split;
    uint64_t reached;  /* In the current piece. */
    hr_buffer done;    /* Pieces, or parts of them, that were read since the last barrier. */
    hr_buffer marked;  /* Those before it. */
    hr_batch overflow; /* Lines that were arrays gave more rows than a batch holds. */
    uint32_t overflow_row;
    hr_arena overflow_arena;
    char apart[HR_CACHE_LINE];
} lane_reader;

typedef struct file_source {
    const hr_connector_context *context;
    const hr_file_source_config *config;
    hr_usage usage;
    bool tracks_idleness;
    hr_arena arena;
    hr_file_catalog catalog;
    hr_file_planner planner;
    hr_buffer planned; /* The next queue. */
    pthread_t watcher;
    bool has_watcher, has_reported_bad_line;

    pthread_mutex_t lock; /* Guards what follows. It is never held over a file operation. */
    pthread_cond_t changed;
    hr_buffer queue;
    size_t taken;
    /* What was written before the first is in pieces that have been taken; the second is the same
     * once the queue is empty. */
    int64_t taken_as_of_us, queued_as_of_us;
    bool is_closing;
    hr_error failure; /* The watcher's. */
    bad_line bad_line;

    lane_reader lanes[];
} file_source;

/* ---- Planning ---- */

static bool is_queue_empty(const file_source *source) {
    return source->taken == HR_BUFFER_COUNT(&source->queue, hr_file_piece);
}

/* The queue is empty. */
static hr_status refill(file_source *source, int64_t most_files, bool *has_input, hr_error *err) {
    source->planned.size = 0;
    HR_TRY(hr_file_planner_next(&source->planner, most_files, &source->planned, err));
    *has_input = source->planned.size > 0;
    pthread_mutex_lock(&source->lock);
    const hr_buffer spent = source->queue;
    source->queue = source->planned;
    source->planned = spent;
    source->taken = 0;
    source->taken_as_of_us = source->queued_as_of_us;
    if (hr_file_planner_is_caught_up(&source->planner))
        source->queued_as_of_us = source->planner.listed_us;
    pthread_mutex_unlock(&source->lock);
    return HR_OK;
}

static hr_status source_plan(void *self, bool *has_input, hr_error *err) {
    file_source *source = self;
    return refill(source, source->config->most_files, has_input, err);
}

static void wake_lanes(const file_source *source) {
    for (uint32_t i = 0; i < source->context->lane_count; i++)
        hr_task_wake(source->context->lanes[i].task);
}

/* False if the source is closing. */
static bool await_demand(file_source *source) {
    const hr_file_planner *planner = &source->planner;
    const int64_t due_us = hr_file_planner_is_caught_up(planner) ? planner->next_listing_us : 0;
    pthread_mutex_lock(&source->lock);
    while (!source->is_closing && (!is_queue_empty(source) || hr_now_us() < due_us))
        (void)hr_cond_wait_until(&source->changed, &source->lock,
                                 is_queue_empty(source) ? due_us : HR_NEVER);
    const bool goes_on = !source->is_closing;
    pthread_mutex_unlock(&source->lock);
    return goes_on;
}

static void *watch(void *argument) {
    file_source *source = argument;
    const int64_t most_files = HR_MIN(source->config->most_files, MOST_REAL_TIME_FILES);
    hr_error err;
    for (bool has_input; await_demand(source);) {
        if (refill(source, most_files, &has_input, &err) != HR_OK) {
            pthread_mutex_lock(&source->lock);
            source->failure = err;
            pthread_mutex_unlock(&source->lock);
            wake_lanes(source);
            break;
        }
        if (has_input || source->tracks_idleness) wake_lanes(source);
    }
    return NULL;
}

/* ---- Workers ---- */

/* Starts the lane on the next piece, if there is one. */
static hr_status take_piece(file_source *source, lane_reader *lane, hr_error *err) {
    hr_file_piece piece = {0};
    pthread_mutex_lock(&source->lock);
    const hr_status status = source->failure.status;
    if (status != HR_OK) {
        *err = source->failure;
    } else if (is_queue_empty(source)) {
        lane->split.caught_up_us = source->queued_as_of_us;
    } else {
        piece = HR_BUFFER_ITEMS(&source->queue, hr_file_piece)[source->taken++];
        lane->split.caught_up_us = source->taken_as_of_us;
        if (is_queue_empty(source)) pthread_cond_signal(&source->changed);
    }
    pthread_mutex_unlock(&source->lock);
    if (piece.file == NULL) return status;
    lane->reached = piece.span.start;
    hr_line_reader_start(&lane->lines, &piece);
    return HR_OK;
}

static bool note_progress(lane_reader *lane, uint64_t reached) {
    if (reached == lane->reached) return true;
    hr_file_piece step = lane->lines.piece;
    step.span = (hr_file_span){lane->reached, reached};
    lane->reached = reached;
    if (lane->done.size > 0) {
        hr_file_piece *last = &HR_BUFFER_ITEMS(
            &lane->done, hr_file_piece)[HR_BUFFER_COUNT(&lane->done, hr_file_piece) - 1];
        if (last->file == step.file && last->span.end == step.span.start) {
            step.span.start = last->span.start;
            lane->done.size -= sizeof step;
        }
    }
    hr_buffer_append(&lane->done, &step, sizeof step);
    return !lane->done.failed;
}

static hr_origin origin_at(const lane_reader *lane, uint64_t offset) {
    const uint64_t number = lane->lines.piece.file->number;
    return (hr_origin){(int64_t)(number << HR_FILE_OFFSET_BITS | offset), 0};
}

/* Makes `out` name the line at `offset` as the cause of `err`. */
static hr_status blame(const lane_reader *lane, uint64_t offset, hr_arena *arena, hr_batch *out,
                       const hr_error *err) {
    hr_origin *origin = HR_ARENA_ARRAY(arena, hr_origin, 1);
    if (origin != NULL) *origin = origin_at(lane, offset);
    *out = (hr_batch){.rows = 1, .origins = origin};
    return err->status;
}

static hr_status decode(file_source *source, lane_reader *lane, const hr_lines *lines,
                        hr_arena *arena, hr_batch *out, hr_error *err) {
    const int32_t *starts = lines->column.offsets;
    const hr_json_input input = {&lines->column, NULL, &source->usage};
    hr_json_output output;
    const hr_status status =
        hr_json_decode(source->config->decoder, lane->parser, &input, arena, &output, err);
    if (status == HR_ERR_DATA)
        return blame(lane, lines->offset + (uint64_t)starts[output.failed_row], arena, out, err);
    HR_TRY(status);
    lane->malformed_rows = output.malformed_rows;
    if (output.malformed_rows > 0) {
        const uint64_t offset = lines->offset + (uint64_t)starts[output.first_malformed_row];
        pthread_mutex_lock(&source->lock);
        if (!source->bad_line.is_known)
            source->bad_line = (bad_line){true, origin_at(lane, offset), output.first_mismatch};
        pthread_mutex_unlock(&source->lock);
    }

    const hr_column *rows = output.column;
    hr_origin *origins = HR_ARENA_ARRAY(arena, hr_origin, rows->length);
    if (origins == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t line = 0, row = 0; line < lines->column.length; line++)
        for (; row < output.row_ends[line]; row++)
            origins[row] = origin_at(lane, lines->offset + (uint64_t)starts[line]);
    *out = (hr_batch){rows->length, rows->type->field_count, rows->children, origins};
    return HR_OK;
}

static bool copy_rows(hr_arena *arena, const hr_batch *batch, uint32_t first, uint32_t count,
                      hr_batch *out) {
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, count);
    if (rows == NULL) return false;
    for (uint32_t i = 0; i < count; i++) rows[i] = first + i;
    return hr_batch_gather(arena, batch, rows, count, out);
}

static hr_status drain_overflow(lane_reader *lane, hr_arena *arena, hr_batch *out,
                                hr_read_state *state, hr_error *err) {
    const uint32_t count = HR_MIN(lane->overflow.rows - lane->overflow_row, HR_BATCH_ROWS);
    if (!copy_rows(arena, &lane->overflow, lane->overflow_row, count, out))
        return HR_FAIL_MEMORY(err);
    lane->overflow_row += count;
    *state = lane->overflow_row < lane->overflow.rows ? HR_READ_PARTWAY : HR_READ_AGAIN;
    if (*state == HR_READ_AGAIN) hr_arena_free(&lane->overflow_arena);
    return HR_OK;
}

static hr_status source_read(void *self, uint32_t index, hr_arena *arena, hr_batch *out,
                             hr_read_state *state, hr_error *err) {
    file_source *source = self;
    lane_reader *lane = &source->lanes[index];
    lane->malformed_rows = 0;
    if (lane->overflow_row < lane->overflow.rows)
        return drain_overflow(lane, arena, out, state, err);
    if (hr_line_reader_is_finished(&lane->lines)) HR_TRY(take_piece(source, lane, err));
    if (hr_line_reader_is_finished(&lane->lines)) {
        *state = source->context->real_time ? HR_READ_WAITING : HR_READ_DONE;
        return HR_OK;
    }

    hr_lines lines;
    if (hr_line_reader_next(&lane->lines, arena, &lines, err) != HR_OK)
        return blame(lane, lines.offset, arena, out, err);
    if (!note_progress(lane, lines.reached)) return HR_FAIL_MEMORY(err);
    const bool waits = lane->lines.io.is_pending && lane->lines.cursor == lane->lines.ready.size;
    *state = waits ? HR_READ_BEHIND : HR_READ_AGAIN;
    if (lines.column.length == 0) return HR_OK;
    HR_TRY(decode(source, lane, &lines, arena, out, err));
    if (out->rows <= HR_BATCH_ROWS) return HR_OK;
    lane->overflow_row = 0;
    if (!copy_rows(&lane->overflow_arena, out, 0, out->rows, &lane->overflow))
        return HR_FAIL_MEMORY(err);
    return drain_overflow(lane, arena, out, state, err);
}

static uint32_t source_splits(void *self, uint32_t index, const hr_split **splits) {
    *splits = &((file_source *)self)->lanes[index].split;
    return 1;
}

static uint32_t source_malformed(void *self, uint32_t index) {
    return ((file_source *)self)->lanes[index].malformed_rows;
}

static void source_mark(void *self, uint32_t index) {
    lane_reader *lane = &((file_source *)self)->lanes[index];
    const hr_buffer spent = lane->marked;
    lane->marked = lane->done;
    lane->done = spent;
    lane->done.size = 0;
}

/* ---- Control ---- */

static void name_line(file_source *source, hr_origin origin, uint64_t most_bytes, hr_buffer *out) {
    const uint64_t number = (uint64_t)origin.position >> HR_FILE_OFFSET_BITS;
    const uint64_t offset = (uint64_t)origin.position - (number << HR_FILE_OFFSET_BITS);
    const char *path = hr_file_catalog_path(&source->catalog, number);
    const uint64_t line =
        offset <= most_bytes ? hr_line_number_at(source->context->disk, path, offset) : 0;
    hr_buffer_printf(out, "file \"%s\" %s %" PRIu64, path, line > 0 ? "line" : "byte",
                     line > 0 ? line : offset);
}

static void report_bad_line(file_source *source) {
    pthread_mutex_lock(&source->lock);
    const bad_line first = source->bad_line;
    pthread_mutex_unlock(&source->lock);
    if (!first.is_known || source->has_reported_bad_line) return;
    source->has_reported_bad_line = true;
    hr_error cause = {0};
    hr_json_explain_malformed(&source->arena, first.mismatch, &cause);
    hr_buffer place = {.arena = &source->arena};
    name_line(source, first.origin, MOST_COUNTED_BYTES, &place);
    if (hr_buffer_terminate(&place) != NULL)
        hr_log(source->context->host, HR_LOG_WARNING,
               "%s is malformed: %s; further malformed lines are only counted", place.data,
               cause.message);
}

static hr_status source_save(void *self, bool rewrites, hr_buffer *position, hr_buffer *journal,
                             hr_error *err) {
    file_source *source = self;
    for (uint32_t i = 0; i < source->context->lane_count; i++) {
        const hr_buffer *marked = &source->lanes[i].marked;
        for (size_t j = 0; j < HR_BUFFER_COUNT(marked, hr_file_piece); j++)
            HR_TRY(hr_file_catalog_record(&source->catalog,
                                          &HR_BUFFER_ITEMS(marked, hr_file_piece)[j], err));
    }
    report_bad_line(source);
    hr_file_catalog_save(&source->catalog, rewrites, position, journal);
    return HR_OK;
}

static void source_describe(void *self, HR_UNUSED uint32_t lane, hr_origin origin, hr_buffer *out) {
    name_line(self, origin, UINT64_MAX, out);
}

static void source_close(void *self) {
    file_source *source = self;
    pthread_mutex_lock(&source->lock);
    source->is_closing = true;
    pthread_cond_signal(&source->changed);
    pthread_mutex_unlock(&source->lock);
    if (source->has_watcher) pthread_join(source->watcher, NULL);
    report_bad_line(source);
    for (uint32_t i = 0; i < source->context->lane_count; i++) {
        lane_reader *lane = &source->lanes[i];
        hr_line_reader_close(&lane->lines, source->context->disk);
        hr_json_parser_free(lane->parser);
        hr_buffer_free(&lane->done);
        hr_buffer_free(&lane->marked);
        hr_arena_free(&lane->overflow_arena);
    }
    hr_buffer_free(&source->planned);
    hr_buffer_free(&source->queue);
    hr_file_planner_close(&source->planner);
    hr_file_catalog_free(&source->catalog);
    hr_arena_free(&source->arena);
    pthread_cond_destroy(&source->changed);
    pthread_mutex_destroy(&source->lock);
    hr_free(source);
}

static hr_status start_source(file_source *source, const hr_source_context *context,
                              hr_error *err) {
    /* Rows have to be built even where none of their columns is read. */
    const uint32_t field_count = source->config->schema->field_count;
    const hr_usage **fields = HR_ARENA_ARRAY(&source->arena, const hr_usage *, field_count);
    if (fields == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < field_count; i++) fields[i] = hr_usage_field(context->usage, i);
    source->usage.fields = fields;
    for (uint32_t i = 0; i < source->context->lane_count; i++) {
        source->lanes[i].parser = hr_json_parser_new();
        if (source->lanes[i].parser == NULL) return HR_FAIL_MEMORY(err);
    }
    HR_TRY(hr_file_catalog_restore(&source->catalog, context->position, context->journal, err));
    HR_TRY(hr_file_planner_open(&source->planner, source->context, &source->catalog, err));
    if (!source->context->real_time) return HR_OK;
    HR_TRY(hr_thread_start(&source->watcher, "hr-files", watch, source, err));
    source->has_watcher = true;
    return HR_OK;
}

static hr_status source_open(const hr_source_context *context, void **self, hr_error *err) {
    const hr_connector_context *connector = &context->connector;
    file_source *source =
        hr_alloc_zeroed(1, sizeof *source + connector->lane_count * sizeof(lane_reader));
    if (source == NULL) return HR_FAIL_MEMORY(err);
    source->context = connector;
    source->config = connector->config;
    source->tracks_idleness = context->tracks_idleness;
    hr_file_catalog_init(&source->catalog);
    pthread_mutex_init(&source->lock, NULL);
    hr_cond_init(&source->changed);
    for (uint32_t i = 0; i < connector->lane_count; i++)
        source->lanes[i] =
            (lane_reader){{connector->lanes[i].task, -1, source->config->ignores_missing},
                          .split.is_unordered = true};
    const hr_status status = start_source(source, context, err);
    if (status == HR_OK)
        *self = source;
    else
        source_close(source);
    return status;
}

const hr_source_vtable hr_file_source = {
    .name = "files",
    .bind = hr_file_source_bind,
    .explain_position = hr_file_explain_position,
    .open = source_open,
    .plan = source_plan,
    .read = source_read,
    .splits = source_splits,
    .malformed = source_malformed,
    .describe = source_describe,
    .mark = source_mark,
    .save = source_save,
    .close = source_close,
};
