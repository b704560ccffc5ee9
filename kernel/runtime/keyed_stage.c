/* keyed_stage.c: feeds a keyed operator from every lane, aligns their barriers, moves its
 * watermark, and decides when it emits. */
#include "kernel/runtime/shuffle.h"
#include "kernel/runtime/stage.h"

/* Under RealTime a change leaves at once, unless more input is already waiting. Then it is held for
 * as long as the backlog has lasted so far, within these limits, so that catching up costs few
 * updates of a key instead of one for each row. The end of the backlog ends the hold. */
#define SHORTEST_HOLD_US (50 * HR_MILLISECOND)
#define LONGEST_HOLD_US HR_SECOND

enum { BLOCK_SLOTS = 4 };

typedef struct keyed {
    hr_stage stage;
    const hr_operator_vtable *vtable;
    hr_operator_stats stats;
    hr_arena scratch;
    uint32_t next_input;
    bool is_holding;   /* An eager operator still borrows that input's message. */
    int64_t passed_us; /* The watermark under which all that it closed has left. */
    hr_watermark_gate gate;
    int64_t watermark_us;

    uint32_t barriers;            /* Inputs that are at the barrier. */
    int64_t barrier_watermark_us; /* The least that they brought. */
    bool is_closing;              /* What the watermark closed must leave before more comes in. */
    bool is_flushing;             /* Changes are leaving. */
    int64_t flush_at_us;          /* HR_NEVER while there are no changes. */

    bool has_backlog;
    int64_t backlog_since_us;
    bool follows_watermark; /* There is one below it. */
    hr_stamp stamp;         /* For what leaves. */

    bool is_saving;
    hr_ring block_ring; /* To the control thread, which writes them. */
    hr_buffer blocks[BLOCK_SLOTS];
} keyed;

static hr_status open_keyed(hr_stage *stage, hr_error *err) {
    keyed *self = (keyed *)stage;
    self->vtable = stage->level->steps[0].vtable;
    self->gate = HR_NEW_GATE;
    hr_ring_init(&self->block_ring, BLOCK_SLOTS);
    self->watermark_us = HR_NO_WATERMARK;
    self->barrier_watermark_us = HR_END_OF_TIME;
    self->flush_at_us = HR_NEVER;
    self->passed_us = HR_NO_WATERMARK;
    self->follows_watermark =
        hr_node_find(stage->level->steps[0].node, hr_node_is_watermark, NULL) != NULL;
    for (uint32_t i = 0; i < stage->input_count; i++) stage->inputs[i].progress = HR_NO_PROGRESS;
    const hr_flow_spec *spec = stage->commons->spec;
    const hr_operator_context context = {
        stage->level->steps[0].node, spec->emits_updates, spec->is_real_time,
        stage->commons->is_saved,    stage->lane,         stage->commons->lane_count};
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
    hr_budget_change(stage->commons->budget, self->stats.state_bytes, 0);
    for (size_t i = 0; i < BLOCK_SLOTS; i++) hr_buffer_free(&self->blocks[i]);
    hr_arena_free(&self->scratch);
}

static void advance(keyed *self, int64_t watermark_us) {
    if (watermark_us <= self->watermark_us) return;
    self->watermark_us = watermark_us;
    self->is_closing |= self->vtable->advance(self->stage.operation, watermark_us);
    /* Later operators lag behind a join. */
    if (watermark_us != HR_END_OF_TIME &&
        watermark_us >
            atomic_load_explicit(&self->stage.counters->watermark_us, memory_order_relaxed))
        atomic_store_explicit(&self->stage.counters->watermark_us, watermark_us,
                              memory_order_relaxed);
}

static hr_status consume(keyed *self, const hr_stage_input *from, const hr_message *message) {
    hr_stage *stage = &self->stage;
    const hr_batch *batch = &message->batch;
    if (HR_UNLIKELY(stage->letters != NULL)) {
        const hr_node *node = stage->level->steps[0].node;
        const hr_node *input = from->sender->level->side == 0 ? node->input : node->second;
        hr_letters_follow(stage->letters, (hr_letter_input){from->sender, message->records, batch,
                                                            input->schema, self->watermark_us});
    }
    hr_arena_reset(&self->scratch);
    stage->eval.arena = &self->scratch;
    const hr_shuffle *shuffle = from->sender->level->shuffle;
    if (shuffle != NULL && shuffle->is_combined)
        return self->vtable->absorb(stage->operation, &stage->eval, &stage->spilled, batch);
    if (self->vtable->consume(stage->operation, &stage->eval, from->sender->level->side, batch) !=
        HR_OK)
        return hr_stage_blame(stage, from->sender, batch, stage->eval.failed_row);
    return HR_OK;
}

static void finish_message(keyed *self, hr_stage_input *from, const hr_message *message) {
    from->progress = message->progress;
    from->has_more = message->has_more;
    from->is_at_barrier = message->is_barrier;
    if (message->is_barrier) {
        self->barriers++;
        self->barrier_watermark_us = HR_MIN(self->barrier_watermark_us, message->watermark_us);
    }
    hr_channel_pop(from->channel);
}

static bool gathers_changes(const keyed *self) {
    return self->stage.commons->spec->emits_updates && !self->vtable->is_eager;
}

/* Changes are as old as the first row behind them. All else leaves because of the last. */
static void note_stamp(keyed *self, const hr_message *message) {
    if (gathers_changes(self) ? self->stamp.read_us == 0 && message->batch.rows > 0
                              : message->stamp.read_us > self->stamp.read_us)
        self->stamp = message->stamp;
}

/* Takes at most one message from each input. */
static hr_status take_input(keyed *self, bool *has_taken) {
    hr_stage *stage = &self->stage;
    bool has_rows = false, has_more = false;
    for (; self->next_input < stage->input_count; self->next_input++) {
        hr_stage_input *from = &stage->inputs[self->next_input];
        const hr_message *message = from->is_at_barrier ? NULL : hr_channel_peek(from->channel);
        if (message == NULL) continue;
        *has_taken = true;
        note_stamp(self, message);
        if (message->batch.rows > 0 && !self->is_holding) {
            HR_TRY(consume(self, from, message));
            has_rows = true;
            self->is_holding = self->is_closing = self->vtable->is_eager;
            if (self->is_holding) return HR_OK;
        }
        self->is_holding = false;
        finish_message(self, from, message);
    }
    self->next_input = 0;
    hr_progress progress = HR_TIMELESS_PROGRESS, lanes = HR_TIMELESS_PROGRESS;
    for (uint32_t i = 0; i < stage->input_count; i++) {
        const hr_stage_input *input = &stage->inputs[i];
        lanes = hr_progress_merge(lanes, input->progress);
        has_more |= input->has_more;
        /* The lanes of one level are next to each other. */
        if (i + 1 < stage->input_count && input[1].sender->level == input->sender->level) continue;
        progress = hr_progress_merge(progress, hr_progress_of_source(lanes));
        lanes = HR_TIMELESS_PROGRESS;
    }

    const bool had_backlog = self->has_backlog;
    self->has_backlog = has_more;

    const hr_flow_spec *spec = stage->commons->spec;
    if (spec->part.emits_at_barriers) {
        const int64_t watermark_us = hr_gate_update(&self->gate, progress, hr_now_us());
        if (self->barriers == stage->input_count) advance(self, watermark_us);
    } else if (spec->is_real_time) {
        const int64_t now_us = hr_now_us();
        advance(self, hr_gate_update(&self->gate, progress, now_us));
        if (!had_backlog) self->backlog_since_us = now_us;
        if (has_rows && spec->emits_updates && self->flush_at_us == HR_NEVER)
            self->flush_at_us =
                now_us +
                HR_MIN(HR_MAX(now_us - self->backlog_since_us, SHORTEST_HOLD_US), LONGEST_HOLD_US);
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
    HR_STAGE_COUNT(&self->stage, late_rows, self->stats.late_rows - before.late_rows);
    hr_count(&counters->state_rows, self->stats.state_rows - before.state_rows);
    hr_count(&counters->state_bytes, self->stats.state_bytes - before.state_bytes);
    hr_budget_change(self->stage.commons->budget, before.state_bytes, self->stats.state_bytes);
    if (!self->stats.is_satisfied || before.is_satisfied) return;
    self->stage.level->is_satisfied = true;
    if (self->stage.level->steps[0].node->streaming) hr_control_stop(self->stage.commons->control);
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

/* The watermark of its output. */
static int64_t lagged(const keyed *self, int64_t watermark_us) {
    if (watermark_us == HR_END_OF_TIME) return watermark_us;
    return hr_add_saturating(watermark_us, -hr_node_lag_us(self->stage.level->steps[0].node));
}

static void pass_barrier(keyed *self, hr_message *barrier) {
    hr_stage *stage = &self->stage;
    barrier->is_barrier = true;
    barrier->watermark_us = lagged(self, self->barrier_watermark_us);
    self->barrier_watermark_us = HR_END_OF_TIME;
    self->barriers = 0;
    for (uint32_t i = 0; i < stage->input_count; i++) stage->inputs[i].is_at_barrier = false;

    hr_keyed_measure(stage);
    hr_stage_note_barrier(stage);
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

static hr_status emit(keyed *self, hr_batch *batch) {
    hr_stage *stage = &self->stage;
    bool has_more = false;
    hr_stage_begin_batch(stage);
    HR_TRY(self->vtable->emit(stage->operation, &stage->eval, self->is_flushing, batch, &has_more));
    if (!has_more && self->is_flushing) self->flush_at_us = HR_NEVER;
    if (!has_more) self->is_closing = self->is_flushing = false;
    return hr_stage_transform(stage, batch);
}

static bool has_rows_to_give(const keyed *self) {
    return self->is_closing || self->is_flushing || self->stage.unfinished_count > 0;
}

/* Only a later keyed operator has a use for a watermark that comes without rows. */
static bool has_watermark_to_give(const keyed *self) {
    return self->stage.outlet.is_keyed && self->stage.commons->spec->is_real_time;
}

static hr_status give_output(keyed *self) {
    hr_stage *stage = &self->stage;
    hr_message message = {.stamp = self->stamp};
    if (stage->unfinished_count > 0)
        HR_TRY(hr_stage_resume(stage, &message.batch));
    else if (has_rows_to_give(self))
        HR_TRY(emit(self, &message.batch));
    if (!has_rows_to_give(self)) {
        self->passed_us = self->watermark_us;
        if (gathers_changes(self) && self->flush_at_us == HR_NEVER) self->stamp = (hr_stamp){0};
        if (self->barriers == stage->input_count) pass_barrier(self, &message);
    }
    const int64_t passed_us = lagged(self, self->passed_us);
    message.progress = self->follows_watermark ? (hr_progress){passed_us, passed_us, HR_NEVER}
                                               : HR_TIMELESS_PROGRESS;
    message.has_more = self->has_backlog || has_rows_to_give(self);
    return hr_outlet_send(&stage->outlet, &message, &stage->error);
}

static hr_status move_rows(keyed *self, bool *has_more) {
    hr_stage *stage = &self->stage;
    stage->output = hr_outlet_begin(&stage->outlet);
    if (stage->unfinished_count == 0) hr_sides_follow(stage->commons->sides, &stage->sides);
    /* While the sink is busy, input goes on and merges into the changes that wait. */
    if (!self->is_closing &&
        (!has_rows_to_give(self) || (stage->output == NULL && !self->vtable->is_eager)))
        HR_TRY(take_input(self, has_more));
    if (stage->output != NULL && (has_rows_to_give(self) || has_watermark_to_give(self))) {
        *has_more |= has_rows_to_give(self);
        HR_TRY(give_output(self));
    }
    return HR_OK;
}

static hr_status step_keyed(hr_stage *stage, bool *has_more) {
    keyed *self = (keyed *)stage;
    if (!hr_stage_is_held(stage)) HR_TRY(move_rows(self, has_more));
    if (self->is_saving) HR_TRY(save_some(self, has_more));
    publish_stats(self);
    return HR_OK;
}

const hr_stage_vtable hr_keyed_stage = {sizeof(keyed), open_keyed, step_keyed, close_keyed};
