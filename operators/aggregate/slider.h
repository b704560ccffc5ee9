/* slider.h: adds panes up into sliding windows, with a few merges for each row that leaves, however
 * many panes a window has.
 *
 * Once its first window closes a pane never changes, as later rows get a bucket of their own. It is
 * then *active*. Windows leave in runs. For each key, a run has the sum of the panes that last to
 * its end, and a chain of sums of the others: one for each window, of the panes that reach it. A
 * window's row is the first sum plus one link. None of this is saved; the panes are. */
#pragma once

#include "operators/aggregate/buckets.h"
#include "operators/aggregate/harvest.h"

/* Zeroed is idle. */
typedef struct hr_slider {
    hr_buffer active; /* hr_bucket *, in the order of their last windows. */
    int64_t window;   /* The next to leave, if a pane is active. */
    bool is_leaving;  /* That has begun. */

    hr_bucket *sums; /* Of the run, or NULL. */
    int64_t run_end; /* Its last window. */
    hr_arena links;
    size_t link_bytes, heap_bytes; /* Of the links, and owned by their states. */
    hr_table_totals totals;

    hr_buffer pending;      /* hr_bucket *: active, and not yet in the sums. The last is next. */
    hr_table_cursor cursor; /* In that pane or, after the last, in the sums. */
    hr_buffer copies;       /* char *: entries of the harvest that own memory for its sake. */
} hr_slider;

struct hr_aggregator;

/* A step of closing the earliest window, which is due. */
hr_status hr_slider_step(struct hr_aggregator *self, hr_eval *eval, hr_harvest *crop);
void hr_slider_drop_copies(struct hr_aggregator *self); /* When done with the harvest. */
void hr_slider_close(struct hr_aggregator *self);       /* Retires its buckets. */
