/* reader_stage.c: takes batches from one lane of the source, and ends each epoch with a barrier. */
#include "kernel/runtime/stage.h"

typedef struct reader {
    hr_stage stage;
    uint64_t barriers;
    bool tracks_time;
    bool has_read_batch; /* The micro-batch is all read, and only its barrier is left. */
    bool has_ended;
    hr_progress progress;
} reader;

static hr_status open_reader(hr_stage *stage, HR_UNUSED hr_error *err) {
    reader *self = (reader *)stage;
    self->progress = HR_NO_PROGRESS;
    for (size_t i = 1; i < stage->step_count; i++) {
        const hr_node *node = stage->steps[i].node;
        if (node->kind != HR_NODE_WATERMARK || !node->streaming) continue;
        const hr_flow_spec *spec = stage->commons->spec;
        stage->tracker =
            (hr_event_tracker){node->watermark, spec->idle_timeout_us, spec->guards_future};
        self->tracks_time = true;
    }
    return HR_OK;
}

static hr_status read_batch(reader *self, hr_message *message, hr_read_state *state) {
    hr_stage *stage = &self->stage;
    const hr_source_vtable *vtable = stage->commons->source_vtable;
    void *source = stage->commons->source;
    HR_TRY(vtable->read(source, stage->lane, stage->eval.arena, &message->batch, state,
                        &stage->error));
    hr_count(&stage->counters->rows_in, message->batch.rows);
    if (self->tracks_time) {
        const hr_split *splits = NULL;
        const uint32_t count = vtable->splits(source, stage->lane, &splits);
        if (!hr_tracker_follow(&stage->tracker, splits, count))
            return HR_FAIL_MEMORY(&stage->error);
    }
    HR_TRY(hr_stage_transform(stage, &message->batch));
    if (self->tracks_time) self->progress = hr_tracker_progress(&stage->tracker);
    return HR_OK;
}

static hr_status step_reader(hr_stage *stage, bool *has_more) {
    reader *self = (reader *)stage;
    const hr_control *control = stage->commons->control;
    const bool is_real_time = stage->commons->spec->is_real_time;
    const bool has_order = control->orders > self->barriers;
    if (self->has_ended || (!is_real_time && !has_order)) return HR_OK;
    stage->eval.arena = hr_outlet_begin(&stage->outlet);
    if (stage->eval.arena == NULL) return HR_OK;

    hr_message message = {.watermark_us = HR_NO_WATERMARK};
    if (has_order && (is_real_time || self->has_read_batch || control->is_stopping)) {
        message.is_barrier = true;
        /* A micro-batch that a stop cuts short closes nothing. */
        if (self->has_read_batch) message.watermark_us = control->order.watermark_us;
        self->has_ended = control->order.is_last;
        self->has_read_batch = false;
        self->barriers++;
        *has_more = true;
    } else {
        hr_read_state state = HR_READ_WAITING;
        HR_TRY(read_batch(self, &message, &state));
        message.has_more = state == HR_READ_AGAIN || state == HR_READ_BEHIND;
        self->has_read_batch = state == HR_READ_DONE;
        *has_more = state == HR_READ_AGAIN || state == HR_READ_DONE;
    }
    message.progress = self->progress;
    return hr_outlet_send(&stage->outlet, &message, &stage->error);
}

const hr_stage_vtable hr_reader_stage = {sizeof(reader), open_reader, step_reader, NULL};
