/* writer_stage.c: hands batches to one lane of a sink, and settles barriers once it has
 * delivered. */
#include "kernel/runtime/shuffle.h"
#include "kernel/runtime/stage.h"

typedef struct writer {
    hr_stage stage;
    const hr_sink_vtable *vtable;
    hr_arena scratch;
    uint32_t next_input;
    uint32_t row;      /* How much of its oldest message the sink has taken. */
    uint32_t written;  /* Those of them that it has not rejected. */
    uint32_t refused;  /* Rejected rows that are yet to be set against those taken. */
    uint32_t barriers; /* Inputs that are at the barrier. */
    bool is_sealed;
    hr_stopwatch stopwatch;
} writer;

static hr_status open_writer(hr_stage *stage, HR_UNUSED hr_error *err) {
    const bool writes_letters = stage->level->writes_letters;
    hr_meter *meter = writes_letters ? NULL : stage->commons->meter;
    const hr_flow_spec *spec = stage->commons->spec;
    ((writer *)stage)->vtable = writes_letters ? spec->dead_letters.sink : spec->sink;
    hr_stopwatch_init(hr_writer_stopwatch(stage), meter != NULL ? &meter->latencies : NULL,
                      spec->sink, spec->is_exactly_once);
    return HR_OK;
}

hr_stopwatch *hr_writer_stopwatch(hr_stage *stage) { return &((writer *)stage)->stopwatch; }

static void *sink_of(const hr_stage *stage) {
    return stage->level->writes_letters ? stage->commons->letter_sink : stage->commons->sink;
}

static bool feeds_shuffle(const hr_stage *stage) {
    return stage->commons->spec->part.sends != NULL && !stage->level->writes_letters;
}

/* At a barrier, in a flow of one lane. */
static int64_t caught_up_us(const hr_stage *stage) {
    int64_t least_us = stage->input_count == 0 ? stage->report.caught_up_us : HR_NEVER;
    for (uint32_t i = 0; i < stage->input_count; i++) {
        const int64_t own_us = caught_up_us(stage->inputs[i].sender);
        least_us = HR_MIN(least_us, own_us);
    }
    return least_us;
}

static void pass_progress(const hr_stage *stage) {
    hr_sender_progress progress = {HR_TIMELESS_PROGRESS, caught_up_us(stage)};
    int64_t listed_us = HR_NEVER;
    for (const hr_stage_input *input = stage->inputs; input < stage->inputs + stage->input_count;
         input++) {
        progress.event_time = hr_progress_merge(progress.event_time, input->progress);
        if (input->sender->input_count == 0)
            listed_us = HR_MIN(listed_us, input->sender->report.listed_us);
    }
    /* Other shards may have found a new topic first, and must not pass this one's share of it. */
    if (progress.event_time.slowest_us == INT64_MAX)
        progress.event_time.idle_as_of_us = HR_MIN(progress.event_time.idle_as_of_us, listed_us);
    hr_shuffle_sink_note(sink_of(stage), progress);
}

static hr_status write_rows(writer *self, const hr_stage_input *from, const hr_message *message) {
    hr_stage *stage = &self->stage;
    const hr_batch *batch = &message->batch;
    if (HR_UNLIKELY(stage->letters != NULL))
        hr_letters_follow(stage->letters, (hr_letter_input){from->sender, message->records, batch,
                                                            stage->commons->spec->root->schema});
    const uint32_t first = self->row;
    const uint64_t letters_before = stage->totals.dead_letter_rows;
    if (self->vtable->write(sink_of(stage), stage->lane, batch, &self->row, &self->scratch,
                            &stage->error) != HR_OK)
        return hr_stage_blame(stage, from->sender, batch, self->row);
    /* A sink may reject rows that lie ahead of those that it has taken so far. */
    self->refused += (uint32_t)(stage->totals.dead_letter_rows - letters_before);
    const uint32_t passed_over = HR_MIN(self->refused, self->row - first);
    self->refused -= passed_over;
    self->written += self->row - first - passed_over;
    if (feeds_shuffle(stage))
        hr_count(&stage->counters->sent_rows, self->row - first);
    else if (!stage->level->writes_letters)
        HR_STAGE_COUNT(stage, rows_out, self->row - first - passed_over);
    return HR_OK;
}

static hr_status write_message(writer *self, hr_stage_input *from, const hr_message *message,
                               bool *is_written) {
    hr_stage *stage = &self->stage;
    const hr_sink_vtable *vtable = self->vtable;
    const hr_batch *batch = &message->batch;
    if (vtable->expect_more != NULL)
        vtable->expect_more(sink_of(stage), stage->lane, message->has_more);
    if (batch->rows > 0) {
        HR_TRY(write_rows(self, from, message));
        if (self->row < batch->rows) return HR_OK;
        if (self->written > 0) hr_stopwatch_take(&self->stopwatch, message->stamp, self->written);
        self->row = self->written = 0;
        hr_arena_reset(&self->scratch);
    }
    *is_written = true;
    from->is_at_barrier = message->is_barrier;
    if (!message->is_barrier) return HR_OK;
    from->progress = message->progress;
    if (++self->barriers < stage->input_count) return HR_OK;
    if (feeds_shuffle(stage)) pass_progress(stage);
    if (vtable->seal != NULL) vtable->seal(sink_of(stage), stage->lane);
    hr_stopwatch_seal(&self->stopwatch);
    self->is_sealed = true;
    self->barriers = 0;
    for (uint32_t i = 0; i < stage->input_count; i++) stage->inputs[i].is_at_barrier = false;
    hr_stage_note_barrier(stage);
    return HR_OK;
}

/* The next message, taking the inputs in turn from `next_input`, which it leaves at that one. */
static const hr_message *find_message(writer *self) {
    const hr_stage *stage = &self->stage;
    for (uint32_t left = stage->input_count; left > 0; left--) {
        const hr_stage_input *from = &stage->inputs[self->next_input];
        const hr_message *message = from->is_at_barrier ? NULL : hr_channel_peek(from->channel);
        if (message != NULL) return message;
        if (++self->next_input == stage->input_count) self->next_input = 0;
    }
    return NULL;
}

static hr_status step_writer(hr_stage *stage, bool *has_more) {
    writer *self = (writer *)stage;
    HR_TRY(hr_part_check_lease(&stage->commons->spec->part, &stage->error));
    const hr_message *message = hr_stage_is_held(stage) ? NULL : find_message(self);
    if (message != NULL) {
        hr_stage_input *from = &stage->inputs[self->next_input];
        bool is_written = false;
        HR_TRY(write_message(self, from, message, &is_written));
        if (is_written) {
            hr_channel_pop(from->channel);
            if (++self->next_input == stage->input_count) self->next_input = 0;
            *has_more = find_message(self) != NULL;
        }
    }
    const hr_sink_vtable *vtable = self->vtable;
    bool is_settled = true;
    if (vtable->poll != NULL)
        HR_TRY(vtable->poll(sink_of(stage), stage->lane, &is_settled, &stage->error));
    hr_stopwatch_poll(&self->stopwatch, sink_of(stage), stage->lane);
    if (self->is_sealed && is_settled) {
        self->is_sealed = false;
        hr_control_settle(stage->commons->control);
    }
    return HR_OK;
}

static void close_writer(hr_stage *stage) { hr_arena_free(&((writer *)stage)->scratch); }

const hr_stage_vtable hr_writer_stage = {sizeof(writer), open_writer, step_writer, close_writer};
