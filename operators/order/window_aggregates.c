/* window_aggregates.c: any aggregate function, over frames.
 *
 * Each row gets a state of its own, and a frame's state is merged from those, from left to right.
 * Frames with the same start share a running state. A long frame that slides takes whole blocks
 * from a tree, in which each state stands for FANOUT below it. */
#include "operators/order/over.h"

enum { FANOUT_BITS = 3, FANOUT = 1 << FANOUT_BITS, LEVELS = 11, SHORT_FRAME = 32, QUEUE = 512 };

typedef struct level {
    char *states;
    size_t count;
    /* A block is only merged when a frame needs it: across partitions, a sum could overflow. */
    uint64_t *is_merged;
} level;

typedef struct hr_slider {
    hr_call call;
    const hr_accumulator *accumulator;
    size_t stride;
    size_t *bytes;
    const hr_span *frames;
    level levels[LEVELS];
    char *running;
    hr_span held;     /* The rows that `running` has. */
    hr_status status; /* Of the merges so far. */
    uint32_t queued;
    char *into[QUEUE], *from[QUEUE]; /* Merges that are still to be run, in this order. */
} slider;

static void release_states(const slider *self, char *states, size_t count) {
    for (size_t i = 0; self->accumulator->release != NULL && states != NULL && i < count; i++)
        *self->bytes -= self->accumulator->release(states + i * self->stride);
}

void hr_slider_release(slider *self) {
    if (self == NULL) return;
    for (int i = 0; i < LEVELS; i++)
        release_states(self, self->levels[i].states, self->levels[i].count);
    release_states(self, self->running, 1);
}

static void flush(slider *self) {
    self->call.rows = self->queued;
    self->queued = 0;
    if (self->status == HR_OK && self->call.rows > 0)
        self->status =
            self->accumulator->merge(&self->call, self->into, self->from, 0, self->bytes);
}

static inline void merge(slider *self, char *into, char *from) {
    self->into[self->queued] = into;
    self->from[self->queued] = from;
    if (++self->queued == QUEUE) flush(self);
}

static char *block_state(slider *self, int height, size_t index) {
    const level *at = &self->levels[height];
    char *state = at->states + index * self->stride;
    if (height == 0 || hr_bit(at->is_merged, index)) return state;
    hr_bit_set(at->is_merged, index);
    for (size_t i = 0; i < FANOUT; i++)
        merge(self, state, block_state(self, height - 1, index * FANOUT + i));
    return state;
}

static void merge_rows(slider *self, char *into, hr_span rows) {
    for (size_t row = rows.start; row < rows.end; row++)
        merge(self, into, self->levels[0].states + row * self->stride);
}

static void merge_blocks(slider *self, char *into, hr_span rows) {
    for (size_t row = rows.start; row < rows.end;) {
        const int fitting = 63 - __builtin_clzll(rows.end - row),
                  height = __builtin_ctzll(row | (size_t)1 << fitting) / FANOUT_BITS;
        merge(self, into, block_state(self, height, row >> height * FANOUT_BITS));
        row += (size_t)1 << height * FANOUT_BITS;
    }
}

static void merge_frame(slider *self, char *into, hr_span frame) {
    if (self->running == NULL) {
        (frame.end - frame.start <= SHORT_FRAME ? merge_rows : merge_blocks)(self, into, frame);
        return;
    }
    if (frame.start != self->held.start) {
        flush(self);
        release_states(self, self->running, 1);
        memset(self->running, 0, self->stride);
        self->held = (hr_span){frame.start, frame.start};
    }
    merge_rows(self, self->running, (hr_span){self->held.end, frame.end});
    self->held.end = frame.end;
    merge(self, into, self->running);
}

/* A pointer to each of `count` states, or NULL. */
static char **list_states(const slider *self, hr_arena *arena, char *states, uint32_t count) {
    char **entries = HR_ARENA_ARRAY(arena, char *, count);
    for (uint32_t i = 0; entries != NULL && i < count; i++) entries[i] = states + i * self->stride;
    return entries;
}

static hr_status finish(slider *self, char *states, uint32_t count, const hr_column **out) {
    char **entries = list_states(self, self->call.arena, states, count);
    self->call.rows = count;
    *out = NULL;
    if (entries != NULL) HR_TRY(self->accumulator->finish(&self->call, entries, 0, out));
    return *out == NULL ? HR_FAIL_MEMORY(self->call.eval->err) : HR_OK;
}

hr_status hr_slide(slider *self, hr_span rows, const hr_column **out) {
    hr_arena *arena = self->call.arena = self->call.eval->arena;
    const uint32_t row_count = rows.end - rows.start;
    uint32_t *picks = HR_ARENA_ARRAY(arena, uint32_t, row_count), count = 0;
    char *states = hr_arena_alloc_zeroed(arena, row_count * self->stride);
    if (picks == NULL || states == NULL) return HR_FAIL_MEMORY(self->call.eval->err);
    const hr_span *frames = self->frames + rows.start;
    for (uint32_t i = 0; i < row_count; i++) {
        if (i == 0 || frames[i].start != frames[i - 1].start || frames[i].end != frames[i - 1].end)
            merge_frame(self, states + count++ * self->stride, frames[i]);
        picks[i] = count - 1;
    }
    flush(self);
    if (self->status == HR_OK) self->status = finish(self, states, count, out);
    if (self->status == HR_OK && count < row_count)
        *out = hr_column_gather(arena, *out, picks, row_count);
    release_states(self, states, count);
    return self->status;
}

static bool add_level(slider *self, int height, size_t count) {
    hr_arena *arena = self->call.arena;
    *self->bytes += count * self->stride;
    self->levels[height] = (level){hr_arena_alloc_zeroed(arena, count * self->stride), count,
                                   hr_bitmap_new(arena, count, false)};
    return !arena->failed;
}

static hr_status aggregate_partitions(slider *self, const hr_chunk *chunk, const hr_call *call,
                                      hr_results *out) {
    uint32_t *picks = HR_ARENA_ARRAY(chunk->arena, uint32_t, call->rows), count = 0;
    char **entries = HR_ARENA_ARRAY(chunk->arena, char *, call->rows);
    if (picks == NULL || entries == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        count += row == chunk->partitions[row].start;
        picks[row] = count - 1;
    }
    if (!add_level(self, 0, count)) return HR_FAIL_MEMORY(call->eval->err);
    char *states = self->levels[0].states;
    for (uint32_t row = 0; row < call->rows; row++)
        entries[row] = states + picks[row] * self->stride;
    HR_TRY(self->accumulator->update(call, entries, 0, self->bytes));
    out->picks = picks;
    return finish(self, states, count, &out->values);
}

hr_status hr_run_window_aggregate(const hr_chunk *chunk, const hr_call *call,
                                  const hr_row_frame *frame, hr_results *out) {
    slider *self = out->slider = HR_ARENA_NEW(chunk->arena, slider, 1);
    if (self == NULL) return HR_FAIL_MEMORY(call->eval->err);
    self->call = (hr_call){call->expr, call->eval, chunk->arena};
    self->accumulator = call->expr->data;
    self->stride = ((size_t)self->accumulator->size + 7) & ~(size_t)7;
    self->bytes = &out->bytes;
    const bool is_running = frame->edges[0].kind == HR_EDGE_UNBOUNDED;
    if (is_running && frame->edges[1].kind == HR_EDGE_UNBOUNDED)
        return aggregate_partitions(self, chunk, call, out);

    self->frames = hr_find_frames(chunk, frame);
    if (is_running) self->running = hr_arena_alloc_zeroed(chunk->arena, self->stride);
    for (int height = 0; height < (is_running ? 1 : LEVELS); height++)
        add_level(self, height, call->rows >> height * FANOUT_BITS);
    char **entries = chunk->arena->failed
                         ? NULL
                         : list_states(self, chunk->arena, self->levels[0].states, call->rows);
    return entries == NULL ? HR_FAIL_MEMORY(call->eval->err)
                           : self->accumulator->update(call, entries, 0, self->bytes);
}
