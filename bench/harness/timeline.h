/* timeline.h: the moments at which output appeared, to find its span and its stalls. Starts zeroed.
 * Threads: one at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct hr_timeline {
    int64_t *moments_ms;
    size_t count, capacity;
} hr_timeline;

typedef struct hr_span {
    int64_t first_ms, last_ms, longest_gap_ms;
} hr_span;

/* Moments may come in any order: partitions are not read in step. */
void hr_timeline_add(hr_timeline *timeline, int64_t moment_ms);
/* Frees the timeline. */
hr_span hr_timeline_finish(hr_timeline *timeline);
