#include "kernel/runtime/stage.h"

static bool run_step(void *context) {
    hr_stage *stage = context;
    hr_control *control = stage->commons->control;
    if (atomic_load_explicit(&control->has_failed, memory_order_relaxed)) return false;
    bool has_more = false;
    const hr_status status = stage->vtable->step(stage, &has_more);
    hr_count(&stage->counters->malformed_rows, stage->eval.malformed_rows);
    stage->eval.malformed_rows = 0;
    if (status != HR_OK) hr_control_fail(control, &stage->error);
    return has_more;
}

hr_stage *hr_stage_new(const hr_stage_vtable *vtable, hr_loop *loop) {
    hr_stage *stage = hr_alloc_zeroed(1, vtable->size);
    if (stage == NULL) return NULL;
    stage->vtable = vtable;
    stage->eval.err = &stage->error;
    stage->eval.failed_row = HR_NULL_ROW;
    stage->task = hr_task_new(loop, run_step, stage);
    if (stage->task != NULL) return stage;
    hr_free(stage);
    return NULL;
}

void hr_stage_free(hr_stage *stage) {
    if (stage == NULL) return;
    if (stage->vtable->close != NULL) stage->vtable->close(stage);
    hr_eval_free(&stage->eval);
    hr_tracker_free(&stage->tracker);
    hr_outlet_free(&stage->outlet);
    hr_task_free(stage->task);
    hr_free(stage);
}

hr_status hr_stage_transform(hr_stage *stage, hr_batch *batch) {
    for (size_t i = 1; i < stage->step_count && batch->rows > 0; i++) {
        const hr_step *step = &stage->steps[i];
        if (step->vtable != NULL) {
            if (step->vtable->transform(step->node, &stage->eval, batch) != HR_OK)
                return hr_stage_blame(stage, stage->lane, batch, stage->eval.failed_row);
        } else if (step->node->streaming) {
            hr_count(&stage->counters->future_rows,
                     hr_tracker_observe(&stage->tracker, batch, hr_wall_us()));
        }
    }
    return HR_OK;
}

void hr_stage_note_tallies(hr_stage *stage) {
    memcpy(stage->tallies_at_barrier, stage->eval.tallies,
           stage->commons->spec->tally_count * sizeof(hr_tally));
}

hr_status hr_stage_blame(hr_stage *stage, uint32_t lane, const hr_batch *batch, uint32_t row) {
    if (stage->error.status == HR_ERR_DATA && batch->origins != NULL && row < batch->rows)
        stage->culprit = (hr_culprit){true, lane, batch->origins[row]};
    return stage->error.status;
}
