/* stage.h: one lane of one step of a flow, run as a task on the lane's worker.
 *
 * A stage has a head (a reader, a keyed operator or a writer). The stateless operators that follow
 * the head in the plan are fused into it. */
#pragma once

#include "kernel/runtime/control.h"
#include "kernel/runtime/flow.h"
#include "kernel/runtime/outlet.h"

/* Written by one lane's worker and read by any thread. */
typedef struct hr_lane_counters {
    _Atomic uint64_t rows_in, rows_out, late_rows, malformed_rows, future_rows;
    _Atomic uint64_t state_rows, state_bytes;
    _Atomic int64_t watermark_us;
    hr_totals at_barrier; /* For the control thread, once the epoch has settled. */
    char apart[HR_CACHE_LINE];
} hr_lane_counters;

/* There is one writer, so no locked instruction is needed. */
static inline void hr_count(_Atomic uint64_t *counter, uint64_t added) {
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + added,
                          memory_order_relaxed);
}

/* A plan node and its operator. A watermark has none: its reader observes it. */
typedef struct hr_step {
    const hr_node *node;
    const hr_operator_vtable *vtable;
} hr_step;

/* What all of a flow's stages share. Only `control` changes while they run. */
typedef struct hr_stage_commons {
    const hr_flow_spec *spec;
    hr_control *control;
    uint32_t lane_count;
    hr_budget *budget;
    bool is_saved;
    const hr_source_vtable *source_vtable;
    void *source, *sink;
} hr_stage_commons;

typedef struct hr_stage hr_stage;

typedef struct hr_stage_vtable {
    size_t size; /* Of the struct that starts with the hr_stage. It starts out zeroed. */
    hr_status (*open)(hr_stage *stage, hr_error *err); /* May be NULL, as may `close`. */
    /* A bounded amount of work. Sets `*has_more` to be called again. Errors go to stage->error. */
    hr_status (*step)(hr_stage *stage, bool *has_more);
    void (*close)(hr_stage *stage); /* Also if `open` failed or was never called. */
} hr_stage_vtable;

extern const hr_stage_vtable hr_reader_stage, hr_keyed_stage, hr_writer_stage;

/* Where a stage stood at the last barrier. The control thread reads it once that has settled. */
typedef struct hr_stage_report {
    bool was_cut;         /* A reader had not finished its micro-batch. */
    int64_t watermark_us; /* A reader's fastest split's; a keyed stage's own. */
    int64_t caught_up_us; /* The least among a reader's splits, if the flow has a feed. */
    hr_operator_stats stats;
} hr_stage_report;

/* The input row that caused a stage's error, and the lane that read it. */
typedef struct hr_culprit {
    bool is_known;
    uint32_t lane;
    hr_origin origin;
} hr_culprit;

struct hr_stage {
    const hr_stage_vtable *vtable;
    const hr_stage_commons *commons;
    uint32_t lane;
    hr_lane_counters *counters;
    hr_task *task;
    const hr_step *steps; /* The head, then what is fused. A writer has none. */
    size_t step_count;
    hr_channel **inputs; /* A keyed stage has one from each lane, a writer one from its own. */
    uint32_t input_count;
    hr_outlet outlet;
    hr_event_tracker tracker; /* Used by a reader whose steps include a watermark. */
    void *operation;          /* A keyed stage's operator. */
    hr_stage_report report;
    hr_tally *tallies_at_barrier;
    hr_eval eval;
    hr_error error;
    hr_culprit culprit;
};

/* The caller fills in the rest, and then opens it. NULL if out of memory. */
hr_stage *hr_stage_new(const hr_stage_vtable *vtable, hr_loop *loop);
void hr_stage_free(hr_stage *stage); /* After its task has stopped. Accepts NULL. */

/* Runs the fused operators over `batch`, in the evaluator's arena. */
hr_status hr_stage_transform(hr_stage *stage, hr_batch *batch);
void hr_stage_note_tallies(hr_stage *stage); /* At a barrier. */
/* Makes `row` of `batch`, which the reader of `lane` read, the culprit of the error. */
hr_status hr_stage_blame(hr_stage *stage, uint32_t lane, const hr_batch *batch, uint32_t row);

/* For the control thread. Before a keyed stage starts: accounts for what was restored so far, and
 * then moves it to the checkpoint's watermark. */
void hr_keyed_measure(hr_stage *stage);
void hr_keyed_resume(hr_stage *stage, int64_t watermark_us);
/* While it runs: the oldest block of its snapshot, or NULL; and the end of that loan. */
const hr_buffer *hr_keyed_peek_block(hr_stage *stage);
void hr_keyed_pop_block(hr_stage *stage);
