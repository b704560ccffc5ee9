/* aggregator.h: one lane of a hash aggregation. consume.c takes rows in, emit.c gives them out, and
 * snapshot.c and restore.c take its state to and from a checkpoint.
 *
 * When updates are emitted, each window has a bucket, and a row changes every window that it is in.
 * Otherwise sliding windows share panes: a row changes one bucket, and slider.c adds them up
 * as windows close. */
#pragma once

#include "operators/aggregate/slider.h"

/* A snapshot is saved in small steps while rows go on. An entry that is about to change saves
 * itself first, so all are saved as they were at the barrier. */
typedef struct hr_snapshot {
    /* Entries that changed since the barrier have this mark, 1 or 2; those that the snapshot still
     * needs have the other, and the rest 0. Without checkpoints it stays 0, and nothing is tracked.
     */
    uint32_t mark;
    bool is_whole;          /* It needs the unmarked entries too. */
    hr_buffer buckets;      /* hr_bucket *: the frozen ones. The last is being saved. */
    size_t taken;           /* Of that bucket's unsaved entries. */
    hr_table_cursor cursor; /* In its table, if that is walked. */
    hr_buffer block;
    hr_window_span block_span; /* Of the block's last entry. */
} hr_snapshot;

/* What a snapshot takes for a bucket, besides its entries. */
#define HR_SAVED_SPAN_BYTES (1 + sizeof(hr_window_span))

typedef struct hr_aggregator {
    hr_operator_context context;
    const hr_aggregate *plan;
    hr_windows windows;
    hr_slots slots;

    bool is_emitting; /* The last step of `emit` asked for another. */
    hr_buckets buckets;
    hr_bucket_list changed;         /* Those with changes. */
    hr_table_cursor closing_cursor; /* In the earliest bucket. */
    hr_slider slider;
    hr_bucket_list retired; /* Emitted, and waiting to be freed. */
    hr_table_cursor retired_cursor;
    hr_snapshot snapshot;

    int64_t watermark_us;
    int64_t first_open; /* Windows before this one are closed. */
    uint64_t late_rows;
    size_t heap_bytes;
} hr_aggregator;

/* Where groups without an event time go. Only the end of the input closes it. */
#define HR_TIMELESS ((hr_window_span){INT64_MAX, INT64_MIN})

/* The bucket of `span` whose next window is `window`, made if need be. NULL if out of memory. */
hr_bucket *hr_aggregator_bucket(hr_aggregator *self, hr_window_span span, int64_t window);
bool hr_aggregator_is_due(const hr_aggregator *self); /* The watermark has closed a window. */
void hr_aggregator_retire(hr_aggregator *self, hr_bucket *bucket);
/* Frees retired buckets, releasing at most `budget` entries. True if none is left. */
bool hr_aggregator_sweep(hr_aggregator *self, size_t budget);

hr_status hr_aggregator_consume(void *aggregator, hr_eval *eval, uint32_t input,
                                const hr_batch *batch);
/* Makes sure that the one group of an aggregate without keys exists, and counts as changed. */
bool hr_aggregator_touch_total(hr_aggregator *self);
hr_status hr_aggregator_emit(void *aggregator, hr_eval *eval, bool changes, hr_batch *out,
                             bool *more);
hr_status hr_aggregator_peek(void *aggregator, hr_eval *eval, uint64_t hash, hr_text key,
                             hr_batch *out, bool *is_partial);

/* What one shard's rows have added to one key in one pane. */
typedef struct hr_partial {
    hr_window_span span;
    uint64_t rows;
    hr_text states;
} hr_partial;

/* A partial aggregator's entries have a count of their rows after the states. */
void hr_aggregator_count_rows(const hr_aggregator *self, char *const *entries,
                              const uint64_t *active, uint32_t rows);
hr_status hr_aggregator_spill(void *aggregator, hr_eval *eval, hr_batch *out, bool *more);
hr_partial hr_partial_of(const hr_aggregator *self, hr_text bytes);
hr_status hr_aggregator_absorb(void *aggregator, hr_eval *eval, const hr_restoration *spilled,
                               const hr_batch *batch);

/* Comes before the first change of an entry since the barrier. False if out of memory. */
bool hr_aggregator_mark(hr_aggregator *self, hr_bucket *bucket, char *entry, bool is_new);
void hr_aggregator_freeze(void *aggregator, bool is_whole);
hr_status hr_aggregator_save(void *aggregator, hr_buffer *block, bool *more, hr_error *err);
hr_status hr_aggregator_restore(const hr_restoration *restoration, hr_text block, hr_error *err);
