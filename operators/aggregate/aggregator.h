/* aggregator.h: one lane of a hash aggregation. consume.c takes rows in and emit.c gives them out.
 *
 * When updates are emitted, each window has a bucket, and a row changes every window that it is in.
 * Otherwise sliding windows share panes: a row changes one bucket, and a window's panes are merged
 * when it closes. */
#pragma once

#include "kernel/plan/function.h"
#include "operators/aggregate/buckets.h"

/* A call whose result is read, and where its state is in an entry. */
typedef struct hr_aggregate_slot {
    const hr_expr *call, *filter;
    const hr_accumulator *accumulator;
    uint32_t offset, column;
} hr_aggregate_slot;

/* The window that is being closed. */
typedef struct hr_closing {
    int64_t window;
    hr_bucket_list panes; /* Taken from the queue, and not yet dealt with. */
    hr_bucket *merged;    /* Their sum, if there were several. */
    hr_table_cursor cursor;
} hr_closing;

typedef struct hr_aggregator {
    hr_operator_context context;
    const hr_aggregate *plan;
    hr_windows windows;
    hr_aggregate_slot *slots;
    uint32_t slot_count;
    bool owns_memory; /* Some accumulator has to be released. */

    hr_buckets buckets;
    hr_bucket_list changed; /* Those with changes. */
    hr_closing closing;
    hr_bucket_list retired; /* Emitted, and waiting to be freed. */
    hr_table_cursor retired_cursor;

    int64_t watermark_us;
    int64_t first_open; /* Windows before this one are closed. */
    uint64_t late_rows, state_rows;
    size_t heap_bytes;
} hr_aggregator;

/* Where groups without an event time go. Only the end of the input closes it. */
#define HR_TIMELESS ((hr_window_span){INT64_MAX, INT64_MIN})

/* Puts the bucket in the queue for its `window`. False if out of memory. */
bool hr_aggregator_schedule(hr_aggregator *self, hr_bucket *bucket);
/* Frees retired buckets, releasing at most `budget` entries. True if none is left. */
bool hr_aggregator_sweep(hr_aggregator *self, size_t budget);

hr_status hr_aggregator_consume(void *aggregator, hr_eval *eval, const hr_batch *batch);
/* Makes sure that the one group of an aggregate without keys exists, and counts as changed. */
bool hr_aggregator_touch_total(hr_aggregator *self);
hr_status hr_aggregator_emit(void *aggregator, hr_eval *eval, bool changes, hr_batch *out,
                             bool *more);
