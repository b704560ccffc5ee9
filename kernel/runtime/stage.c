#include "kernel/runtime/stage.h"

#include "kernel/runtime/pauser.h"
#include "kernel/runtime/placement.h"
#include "kernel/runtime/question.h"

hr_status hr_stage_step(hr_stage *stage, bool *has_more) {
    if (HR_LIKELY(stage->letters == NULL)) return stage->vtable->step(stage, has_more);
    HR_TRY(hr_letters_send(stage->letters, &stage->error));
    HR_TRY(stage->vtable->step(stage, has_more));
    return hr_letters_send(stage->letters, &stage->error);
}

static bool run_step(void *context) {
    hr_stage *stage = context;
    hr_control *control = stage->commons->control;
    if (atomic_load_explicit(&control->has_failed, memory_order_relaxed)) return false;
    bool has_more = false;
    hr_status status;
    if (stage->eval.pauser == NULL)
        status = hr_stage_step(stage, &has_more);
    else if (!hr_pauser_step(stage->eval.pauser, &status, &has_more))
        return false;
    HR_STAGE_COUNT(stage, malformed_rows, stage->eval.malformed_rows);
    stage->eval.malformed_rows = 0;
    if (stage->commons->tallies != NULL) hr_meter_show_tallies(stage);
    if (status != HR_OK)
        hr_control_fail(control, &stage->error);
    else if (HR_UNLIKELY(atomic_load(&stage->is_asked)))
        has_more |= hr_question_answer(stage);
    return has_more;
}

static bool expands(const hr_step *step) {
    return step->vtable != NULL && step->vtable->expand != NULL;
}

hr_stage *hr_stage_new(const hr_stage_vtable *vtable, const hr_stage_commons *commons,
                       hr_level *level, hr_arena *arena, hr_loop *loop) {
    const uint32_t tally_count = commons->spec->tally_count, side_count = commons->sides->count;
    uint32_t expansion_count = 0;
    for (size_t i = 1; i < level->step_count; i++) expansion_count += expands(&level->steps[i]);
    hr_stage made = {
        vtable,
        commons,
        level,
        .expansions = HR_ARENA_NEW(arena, hr_stage_expansion, expansion_count),
        .expansion_count = expansion_count,
        .sides = {0, HR_ARENA_NEW(arena, hr_side_table *, side_count),
                  HR_ARENA_NEW(arena, const void *, side_count)},
        .tallies_at_barrier = HR_ARENA_NEW(arena, hr_tally, tally_count),
        .tallies_shown = HR_ARENA_NEW(arena, hr_tally, tally_count),
        .eval = {.failed_row = HR_NULL_ROW, .tallies = HR_ARENA_NEW(arena, hr_tally, tally_count)}};
    hr_stage *stage = arena->failed ? NULL : hr_alloc_zeroed(1, vtable->size);
    if (stage == NULL) return NULL;
    *stage = made;
    stage->eval.err = &stage->error;
    stage->eval.batch_time_us = &commons->control->batch_time_us;
    stage->eval.sides = stage->sides.tables;
    const bool may_pause = commons->spec->may_pause && vtable != &hr_writer_stage;
    if (may_pause) stage->eval.pauser = hr_pauser_new(stage);
    if (!may_pause || stage->eval.pauser != NULL) stage->task = hr_task_new(loop, run_step, stage);
    if (stage->task != NULL) return stage;
    hr_pauser_free(stage->eval.pauser);
    hr_free(stage);
    return NULL;
}

void hr_stage_free(hr_stage *stage) {
    if (stage == NULL) return;
    hr_pauser_free(stage->eval.pauser);
    if (stage->vtable->close != NULL) stage->vtable->close(stage);
    for (uint32_t i = 0; i < stage->expansion_count; i++)
        hr_arena_free(&stage->expansions[i].work.arena);
    hr_sides_leave(stage->commons->sides, &stage->sides);
    hr_letters_free(stage->letters);
    hr_eval_free(&stage->eval);
    hr_tracker_free(&stage->tracker);
    hr_outlet_free(&stage->outlet);
    hr_task_free(stage->task);
    hr_free(stage);
}

/* What is made for an expansion has to outlast the several messages that come of it. */
static void build_for(hr_stage *stage, uint32_t expansion) {
    stage->eval.arena = stage->output;
    if (expansion == stage->expansion_count) return;
    stage->eval.arena = &stage->expansions[expansion].work.arena;
    hr_arena_reset(stage->eval.arena);
}

void hr_stage_begin_batch(hr_stage *stage) { build_for(stage, 0); }

static hr_status expand(hr_stage *stage, uint32_t index, hr_batch *batch) {
    hr_stage_expansion *expansion = &stage->expansions[index];
    const hr_step *step = expansion->step;
    build_for(stage, index + 1);
    *batch = (hr_batch){0};
    stage->unfinished_count -= expansion->work.has_more;
    expansion->work.has_more = false;
    if (step->vtable->expand(step->node, &stage->eval, &expansion->work, batch) != HR_OK)
        return hr_stage_blame(stage, stage, &expansion->work.input, stage->eval.failed_row);
    stage->unfinished_count += expansion->work.has_more;
    return HR_OK;
}

void hr_stage_observe(hr_stage *stage, const hr_batch *batch) {
    HR_STAGE_COUNT(stage, future_rows, hr_tracker_observe(&stage->tracker, batch, hr_wall_us()));
}

static hr_status check_placement(hr_stage *stage, const hr_batch *batch) {
    const hr_level *keyed = stage->level->receiver;
    uint32_t row = HR_NULL_ROW;
    if (hr_placement_check(keyed->placement, keyed->keyed_index, keyed->steps[0].node,
                           stage->commons->spec->part.shard.index, batch, &row,
                           &stage->error) == HR_OK)
        return HR_OK;
    return hr_stage_blame(stage, stage, batch, row);
}

/* `index` counts the expansions before `step`. */
static hr_status run_from(hr_stage *stage, const hr_step *step, uint32_t index, hr_batch *batch) {
    for (const hr_step *end = stage->level->steps + stage->level->step_count;
         step < end && batch->rows > 0; step++) {
        if (step->vtable == NULL) {
            hr_stage_observe(stage, batch);
        } else if (step->vtable->transform != NULL) {
            if (step->vtable->transform(step->node, &stage->eval, batch) != HR_OK)
                return hr_stage_blame(stage, stage, batch, stage->eval.failed_row);
        } else {
            hr_stage_expansion *expansion = &stage->expansions[index];
            expansion->step = step;
            expansion->work.input = *batch;
            expansion->work.state = NULL;
            HR_TRY(expand(stage, index++, batch));
        }
    }
    return stage->level->receiver->placement != NULL && batch->rows > 0
               ? check_placement(stage, batch)
               : HR_OK;
}

hr_status hr_stage_transform(hr_stage *stage, hr_batch *batch) {
    return run_from(stage, stage->level->steps + 1, 0, batch);
}

hr_status hr_stage_transform_from(hr_stage *stage, const hr_step *step, hr_batch *batch) {
    return run_from(stage, step, 0, batch);
}

hr_status hr_stage_resume(hr_stage *stage, hr_batch *batch) {
    uint32_t index = stage->expansion_count - 1;
    while (!stage->expansions[index].work.has_more) index--;
    HR_TRY(expand(stage, index, batch));
    return run_from(stage, stage->expansions[index].step + 1, index + 1, batch);
}

void hr_stage_note_barrier(hr_stage *stage) {
    if (stage->letters != NULL) hr_letters_note_barrier(stage->letters);
    stage->report.totals = stage->totals;
    stage->report.totals.malformed_rows += stage->eval.malformed_rows;
    memcpy(stage->tallies_at_barrier, stage->eval.tallies,
           stage->commons->spec->tally_count * sizeof(hr_tally));
}

hr_status hr_stage_blame(hr_stage *stage, const hr_stage *reader, const hr_batch *batch,
                         uint32_t row) {
    if (stage->error.status == HR_ERR_DATA && batch->origins != NULL && row < batch->rows)
        stage->culprit = (hr_culprit){reader, batch->origins[row]};
    return stage->error.status;
}
