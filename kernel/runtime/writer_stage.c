/* writer_stage.c: hands batches to one lane of the sink, and settles barriers once it has
 * delivered. */
#include "kernel/runtime/stage.h"

typedef struct writer {
    hr_stage stage;
    hr_arena scratch;
    uint32_t row; /* How much of the oldest message the sink has taken. */
    bool is_sealed;
} writer;

static hr_status write_message(writer *self, const hr_message *message, bool *is_written) {
    hr_stage *stage = &self->stage;
    const hr_sink_vtable *vtable = stage->commons->spec->sink;
    const hr_batch *batch = &message->batch;
    if (batch->rows > 0) {
        const uint32_t first = self->row;
        if (vtable->write(stage->commons->sink, stage->lane, batch, &self->row, &self->scratch,
                          &stage->error) != HR_OK)
            return hr_stage_blame(stage, stage->lane, batch, self->row);
        hr_count(&stage->counters->rows_out, self->row - first);
        if (self->row < batch->rows) return HR_OK;
        self->row = 0;
        hr_arena_reset(&self->scratch);
    }
    if (message->is_barrier) {
        if (vtable->seal != NULL) vtable->seal(stage->commons->sink, stage->lane);
        self->is_sealed = true;
        stage->counters->at_barrier.rows_out = stage->counters->rows_out;
    }
    *is_written = true;
    return HR_OK;
}

static hr_status step_writer(hr_stage *stage, bool *has_more) {
    writer *self = (writer *)stage;
    const hr_message *message = hr_channel_peek(stage->inputs[0]);
    if (message != NULL) {
        bool is_written = false;
        HR_TRY(write_message(self, message, &is_written));
        if (is_written) {
            hr_channel_pop(stage->inputs[0]);
            *has_more = hr_channel_peek(stage->inputs[0]) != NULL;
        }
    }
    const hr_sink_vtable *vtable = stage->commons->spec->sink;
    bool is_settled = true;
    if (vtable->poll != NULL)
        HR_TRY(vtable->poll(stage->commons->sink, stage->lane, &is_settled, &stage->error));
    if (self->is_sealed && is_settled) {
        self->is_sealed = false;
        hr_control_settle(stage->commons->control);
    }
    return HR_OK;
}

static void close_writer(hr_stage *stage) { hr_arena_free(&((writer *)stage)->scratch); }

const hr_stage_vtable hr_writer_stage = {sizeof(writer), NULL, step_writer, close_writer};
