/* over.h: what the files of the "over" operator share. Threads: the lane's worker. */
#pragma once

#include "kernel/plan/function.h"
#include "kernel/plan/node.h"

typedef struct hr_span {
    uint32_t start, end; /* Empty if they are equal. */
} hr_span;

/* Whole partitions, in order. All that is made for it lives in `arena`. */
typedef struct hr_chunk {
    const hr_over *plan;
    hr_arena *arena;
    hr_batch batch;
    const hr_span *partitions, *peers; /* Those of each row. */
} hr_chunk;

/* Each row's frame. Within a partition neither edge moves back. NULL if out of memory. */
const hr_span *hr_find_frames(const hr_chunk *chunk, const hr_row_frame *frame);

/* A call's results for a chunk. */
typedef struct hr_results {
    /* Either the rows of `values` that `picks` names, which if NULL are all of them in order, */
    const hr_column *values;
    const uint32_t *picks;
    struct hr_slider *slider; /* or what this computes, batch by batch. */
    size_t bytes;             /* About how much memory the states of an aggregate take. */
} hr_results;

/* For a function that is not an aggregate. False if out of memory. */
bool hr_run_window_function(const hr_chunk *chunk, const hr_call *call, const hr_row_frame *frame,
                            hr_results *out);

/* `*out` stays in place. Even after a failure it may have a slider, to be released. */
hr_status hr_run_window_aggregate(const hr_chunk *chunk, const hr_call *call,
                                  const hr_row_frame *frame, hr_results *out);
/* The results of these rows, which follow the last ones asked for, in the evaluator's arena. */
hr_status hr_slide(struct hr_slider *self, hr_span rows, const hr_column **out);
void hr_slider_release(struct hr_slider *self); /* Accepts NULL. */
