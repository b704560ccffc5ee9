/* stage.h: one lane of one step of a flow, run as a task on the lane's worker.
 *
 * A stage has a head (a reader, a keyed operator or a writer). The stateless operators that follow
 * the head in the plan are fused into it. */
#pragma once

#include "kernel/runtime/control.h"
#include "kernel/runtime/letters.h"
#include "kernel/runtime/meter.h"
#include "kernel/runtime/outlet.h"
#include "kernel/runtime/sides.h"

/* Written by one lane's worker and read by any thread. */
typedef struct hr_lane_counters {
    _Atomic uint64_t rows_in, rows_out, late_rows, malformed_rows, future_rows;
    _Atomic uint64_t dead_letter_rows;
    _Atomic uint64_t sent_rows, received_rows; /* Into and out of repartition topics. */
    _Atomic uint64_t state_rows, state_bytes;
    _Atomic int64_t watermark_us;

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
    hr_sides *sides;
    const hr_host *host;
    void *sink, *letter_sink;
    hr_meter *meter;        /* NULL for a side, and for a query in a callback. */
    hr_live_tally *tallies; /* The meter's, also in a side; or NULL. */
} hr_stage_commons;

typedef struct hr_stage hr_stage;

/* The stages, one for each lane, that have the same steps. */
typedef struct hr_level {
    const hr_step *steps; /* The head, then what is fused. The writers have none. */
    size_t step_count;
    hr_stage **lanes;          /* And then NULL. */
    struct hr_level *receiver; /* NULL for the writers. */
    uint32_t side;             /* Which of the receiver's inputs it is part of. */
    uint32_t sender_count;
    const struct hr_shuffle *shuffle; /* That its readers read, or NULL. */
    /* Keyed: its place in the outline, and what checks that its rows are in the right shard. */
    uint32_t keyed_index;
    const struct hr_placement *placement;
    bool writes_letters;      /* They are the dead-letter sink's writers. */
    atomic_bool is_satisfied; /* See hr_operator_stats. */
    /* Readers, once the source is open. */
    const hr_source_vtable *source_vtable;
    void *source;
    hr_source_context source_context;
    /* Readers that share a read are a list, all of which the stages of its first level run. */
    struct hr_level *lead; /* That first level; NULL in itself. */
    struct hr_level *next_branch;
    const hr_step *shared_steps; /* In the first: one for each of the hr_shared_read's. */
} hr_level;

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
    int64_t listed_us;    /* As in hr_source_vtable, if a reader has that and a watermark. */
    int64_t barrier_us;   /* When a reader sent it. */
    hr_operator_stats stats;
    hr_totals totals; /* Its own. */
} hr_stage_report;

/* The input row that caused a stage's error. */
typedef struct hr_culprit {
    const hr_stage *reader; /* NULL if none is known. */
    hr_origin origin;
} hr_culprit;

typedef struct hr_stage_input {
    hr_channel *channel;
    const hr_stage *sender;
    hr_progress progress;
    bool has_more, is_at_barrier;
} hr_stage_input;

typedef struct hr_stage_expansion {
    const hr_step *step;
    hr_expansion work;
} hr_stage_expansion;

struct hr_stage {
    const hr_stage_vtable *vtable;
    const hr_stage_commons *commons;
    hr_level *level;
    uint32_t lane;
    hr_lane_counters *counters;
    hr_totals totals; /* Its own share of those. */
    hr_task *task;
    /* From each level that sends to it: one from every lane, but for a writer only from its own. */
    hr_stage_input *inputs;
    uint32_t input_count;
    hr_outlet outlet;
    hr_arena *output; /* From hr_outlet_begin. */
    hr_stage_expansion *expansions;
    uint32_t expansion_count;
    uint32_t unfinished_count; /* Of those. Until it is 0, only hr_stage_resume makes output. */
    hr_side_view sides;
    hr_event_tracker tracker; /* Used by a reader whose steps include a watermark. */
    void *operation;          /* A keyed stage's operator. */
    hr_restoration spilled;   /* If that takes partial states: how they are laid out. */
    hr_stage_report report;
    hr_tally *tallies_at_barrier;
    hr_tally *tallies_shown; /* What it has added to the meter's. */
    hr_gauge gauge;          /* A reader's. */
    atomic_bool is_behind;   /* A reader has had a backlog ever since its last barrier. */
    atomic_bool is_asked;    /* A keyed stage has a question to answer. */
    hr_letters *letters; /* NULL without dead letters, and in a branch that another stage runs. */
    hr_eval eval;
    hr_error error;
    hr_culprit culprit;
};

/* The caller fills in the lane and the connections, and then opens it. `arena` outlives it. NULL if
 * out of memory. */
hr_stage *hr_stage_new(const hr_stage_vtable *vtable, const hr_stage_commons *commons,
                       hr_level *level, hr_arena *arena, hr_loop *loop);
void hr_stage_free(hr_stage *stage); /* After its task has stopped. Accepts NULL. */

/* Its vtable's step, between two tries to send its dead letters. */
hr_status hr_stage_step(hr_stage *stage, bool *has_more);

#define HR_STAGE_COUNT(stage, counter, added)           \
    do {                                                \
        const uint64_t counted = (added);               \
        (stage)->totals.counter += counted;             \
        hr_count(&(stage)->counters->counter, counted); \
    } while (0)

/* Its dead letters wait for their sink, so it must take no rows. It is woken when it may. */
static inline bool hr_stage_is_held(const hr_stage *stage) {
    return HR_UNLIKELY(stage->letters != NULL) && hr_letters_are_full(stage->letters);
}

/* With `output` set: gives the evaluator the arena in which the head makes its next batch. */
void hr_stage_begin_batch(hr_stage *stage);
/* Runs the fused operators over that batch. What is left of it, if it has rows, is in `output`. */
hr_status hr_stage_transform(hr_stage *stage, hr_batch *batch);
/* The same from `step` on. No step before it expands. */
hr_status hr_stage_transform_from(hr_stage *stage, const hr_step *step, hr_batch *batch);
void hr_stage_observe(hr_stage *stage, const hr_batch *batch); /* What a watermark's step does. */
hr_status hr_stage_resume(hr_stage *stage, hr_batch *batch);   /* The next part of a batch. */
void hr_stage_note_barrier(
    hr_stage *stage); /* Puts its counts into its report, and ends its dead letters' epoch. */
/* Makes `row` of `batch`, whose origins are those of `reader`, the culprit of the error. */
hr_status hr_stage_blame(hr_stage *stage, const hr_stage *reader, const hr_batch *batch,
                         uint32_t row);

/* For the control thread. Before a keyed stage starts: accounts for what was restored so far, and
 * then moves it to the checkpoint's watermark. */
void hr_keyed_measure(hr_stage *stage);
void hr_keyed_resume(hr_stage *stage, int64_t watermark_us);
/* While it runs: the oldest block of its snapshot, or NULL; and the end of that loan. */
const hr_buffer *hr_keyed_peek_block(hr_stage *stage);
void hr_keyed_pop_block(hr_stage *stage);

hr_stopwatch *hr_writer_stopwatch(hr_stage *stage);
