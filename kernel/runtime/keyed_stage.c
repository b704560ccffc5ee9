/* keyed_stage.c: feeds a keyed operator from every lane, aligns their barriers, moves its
 * watermark, and decides when it emits. */
#include "kernel/runtime/stage.h"

/* Under RealTime a change leaves at once, unless more input is already waiting. Then it is held for
 * at most this long, so that a backlog costs one update of a key instead of one for each row. */
#define LONGEST_HOLD_US (50 * HR_MILLISECOND)

enum { BLOCK_SLOTS = 4 };

typedef struct input {
    hr_progress progress;
    bool has_more;
    bool is_at_barrier;
} input;

typedef struct keyed {
    hr_stage stage;
    const hr_operator_vtable *vtable;
    hr_operator_stats stats;
    hr_arena scratch;
    input *inputs;
    hr_watermark_gate gate;
    int64_t watermark_us;

    uint32_t barriers;            /* Inputs that are at the barrier. */
    int64_t barrier_watermark_us; /* The least that they brought. */
    bool is_closing;              /* What the watermark closed must leave before more comes in. */
    bool is_flushing;             /* Changes are leaving. */
    int64_t flush_at_us;          /* HR_NEVER while there are no changes. */

    bool is_saving;
    hr_ring block_ring; /* To the control thread, which writes them. */
    hr_buffer blocks[BLOCK_SLOTS];
} keyed;

static hr_status open_keyed(hr_stage *stage, hr_error *err) {
    keyed *self = (keyed *)stage;
    self->vtable = stage->steps[0].vtable;
    self->gate = HR_NEW_GATE;
    hr_ring_init(&self->block_ring, BLOCK_SLOTS);
    self->watermark_us = HR_NO_WATERMARK;
    self->barrier_watermark_us = HR_END_OF_TIME;
    self->flush_at_us = HR_NEVER;
    self->inputs = HR_NEW(input, stage->input_count);
    if (self->inputs == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < stage->input_count; i++) self->inputs[i].progress = HR_NO_PROGRESS;
    const hr_flow_spec *spec = stage->commons->spec;
    const hr_operator_context context = {stage->steps[0].node, spec->emits_updates,
                                         spec->is_real_time,   stage->commons->is_saved,
                                         stage->lane,          stage->commons->lane_count};
    HR_TRY(self->vtable->open(&context, &self->stage.operation, err));
    if (!spec->is_real_time && context.node->streaming) {
        self->watermark_us = HR_FIRST_BATCH_WATERMARK;
        (void)self->vtable->advance(self->stage.operation, self->watermark_us);
    }
    return HR_OK;
}

static void close_keyed(hr_stage *stage) {
    keyed *self = (keyed *)stage;
    if (self->stage.operation != NULL) self->vtable->close(self->stage.operation);
    stage->commons->budget->used_bytes -= self->stats.state_bytes;
    for (size_t i = 0; i < BLOCK_SLOTS; i++) hr_buffer_free(&self->blocks[i]);
    hr_arena_free(&self->scratch);
    hr_free(self->inputs);
}

static void advance(keyed *self, int64_t watermark_us) {
    if (watermark_us <= self->watermark_us) return;
    self->watermark_us = watermark_us;
    self->is_closing |= self->vtable->advance(self->stage.operation, watermark_us);
    if (watermark_us != HR_END_OF_TIME)
        atomic_store_explicit(&self->stage.counters->watermark_us, watermark_us,
                              memory_order_relaxed);
}

static hr_status take_message(keyed *self, uint32_t lane, const hr_message *message) {
    hr_stage *stage = &self->stage;
    if (message->batch.rows > 0) {
        hr_arena_reset(&self->scratch);
        stage->eval.arena = &self->scratch;
        if (self->vtable->consume(self->stage.operation, &stage->eval, &message->batch) != HR_OK)
            return hr_stage_blame(stage, lane, &message->batch, stage->eval.failed_row);
    }
    self->inputs[lane] = (input){message->progress, message->has_more, message->is_barrier};
    if (message->is_barrier) {
        self->barriers++;
        self->barrier_watermark_us = HR_MIN(self->barrier_watermark_us, message->watermark_us);
    }
    return HR_OK;
}

/* Takes at most one message from each input. */
static hr_status take_input(keyed *self, bool *has_taken) {
    hr_stage *stage = &self->stage;
    bool has_rows = false, has_more = false;
    hr_progress progress = {INT64_MAX, HR_NO_WATERMARK, HR_NEVER};
    for (uint32_t lane = 0; lane < stage->input_count; lane++) {
        const input *from = &self->inputs[lane];
        const hr_message *message =
            from->is_at_barrier ? NULL : hr_channel_peek(stage->inputs[lane]);
        if (message != NULL) {
            HR_TRY(take_message(self, lane, message));
            has_rows |= message->batch.rows > 0;
            hr_channel_pop(stage->inputs[lane]);
            *has_taken = true;
        }
        progress = hr_progress_merge(progress, from->progress);
        has_more |= from->has_more;
    }

    const hr_flow_spec *spec = stage->commons->spec;
    if (spec->is_real_time) {
        const int64_t now_us = hr_now_us();
        advance(self, hr_gate_update(&self->gate, progress, now_us));
        if (has_rows && spec->emits_updates && self->flush_at_us == HR_NEVER)
            self->flush_at_us = now_us + LONGEST_HOLD_US;
        if (self->flush_at_us != HR_NEVER && (!has_more || now_us >= self->flush_at_us))
            self->is_flushing = true;
        else
            hr_task_wake_at(stage->task, self->flush_at_us);
    }
    if (self->barriers == stage->input_count) {
        advance(self, self->barrier_watermark_us);
        self->is_flushing = true;
    }
    return HR_OK;
}

static void publish_stats(keyed *self) {
    hr_lane_counters *counters = self->stage.counters;
    const hr_operator_stats before = self->stats;
    self->vtable->stats(self->stage.operation, &self->stats);
    hr_count(&counters->late_rows, self->stats.late_rows - before.late_rows);
    hr_count(&counters->state_rows, self->stats.state_rows - before.state_rows);
    const uint64_t added_bytes = self->stats.state_bytes - before.state_bytes;
    if (added_bytes == 0) return;
    hr_count(&counters->state_bytes, added_bytes);
    hr_budget *budget = self->stage.commons->budget;
    const uint64_t used_bytes = atomic_fetch_add(&budget->used_bytes, added_bytes) + added_bytes;
    if (used_bytes > budget->limit_bytes && self->stats.state_bytes > before.state_bytes)
        budget->exceeded(budget->context);
}

void hr_keyed_measure(hr_stage *stage) {
    keyed *self = (keyed *)stage;
    publish_stats(self);
    stage->report = (hr_stage_report){.watermark_us = self->watermark_us, .stats = self->stats};
}

void hr_keyed_resume(hr_stage *stage, int64_t watermark_us) {
    keyed *self = (keyed *)stage;
    /* What was restored may be due under a watermark that it has already. */
    self->is_closing = true;
    advance(self, watermark_us);
    self->gate.watermark_us = self->watermark_us;
    hr_keyed_measure(stage);
}

static void pass_barrier(keyed *self, hr_message *barrier) {
    hr_stage *stage = &self->stage;
    barrier->is_barrier = true;
    barrier->watermark_us = self->barrier_watermark_us;
    self->barrier_watermark_us = HR_END_OF_TIME;
    self->barriers = 0;
    for (uint32_t i = 0; i < stage->input_count; i++) self->inputs[i].is_at_barrier = false;

    hr_keyed_measure(stage);
    hr_stage_note_tallies(stage);
    stage->counters->at_barrier.late_rows = stage->counters->late_rows;
    self->is_saving = stage->commons->is_saved;
    if (self->is_saving)
        self->vtable->freeze(stage->operation, stage->commons->control->order.saves_all);
}

static hr_status save_some(keyed *self, bool *has_more) {
    hr_stage *stage = &self->stage;
    const uint32_t slot = hr_ring_claim(&self->block_ring);
    if (slot == HR_RING_NONE) return HR_OK;
    hr_buffer *block = &self->blocks[slot];
    block->size = 0;
    HR_TRY(self->vtable->save(stage->operation, block, &self->is_saving, &stage->error));
    if (block->size > 0) {
        hr_ring_publish(&self->block_ring);
        hr_control_notify(stage->commons->control);
    }
    if (self->is_saving)
        *has_more = true;
    else
        hr_control_settle(stage->commons->control);
    return HR_OK;
}

const hr_buffer *hr_keyed_peek_block(hr_stage *stage) {
    keyed *self = (keyed *)stage;
    const uint32_t slot = hr_ring_peek(&self->block_ring);
    return slot == HR_RING_NONE ? NULL : &self->blocks[slot];
}

void hr_keyed_pop_block(hr_stage *stage) {
    if (hr_ring_release(&((keyed *)stage)->block_ring)) hr_task_wake(stage->task);
}

static hr_status give_output(keyed *self) {
    hr_stage *stage = &self->stage;
    hr_message message = {.progress = HR_NO_PROGRESS};
    bool has_more = false;
    HR_TRY(self->vtable->emit(self->stage.operation, &stage->eval, self->is_flushing,
                              &message.batch, &has_more));
    HR_TRY(hr_stage_transform(stage, &message.batch));
    if (!has_more) {
        if (self->is_flushing) self->flush_at_us = HR_NEVER;
        self->is_closing = self->is_flushing = false;
        if (self->barriers == stage->input_count) pass_barrier(self, &message);
    }
    return hr_outlet_send(&stage->outlet, &message, &stage->error);
}

static hr_status step_keyed(hr_stage *stage, bool *has_more) {
    keyed *self = (keyed *)stage;
    hr_arena *output = hr_outlet_begin(&stage->outlet);
    /* While the sink is busy, input goes on and merges into the changes that wait. */
    if (!self->is_closing && (!self->is_flushing || output == NULL))
        HR_TRY(take_input(self, has_more));
    if (output != NULL && (self->is_closing || self->is_flushing)) {
        stage->eval.arena = output;
        HR_TRY(give_output(self));
        *has_more = true;
    }
    if (self->is_saving) HR_TRY(save_some(self, has_more));
    publish_stats(self);
    return HR_OK;
}

const hr_stage_vtable hr_keyed_stage = {sizeof(keyed), open_keyed, step_keyed, close_keyed};
