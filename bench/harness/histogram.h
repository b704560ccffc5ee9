/* histogram.h: percentiles of latencies, to within 1%, in constant memory. Starts zeroed.
 * Threads: one at a time. */
#pragma once

#include <stdint.h>

#define HR_HISTOGRAM_STEPS 128 /* Buckets in each doubling. */

typedef struct hr_histogram {
    uint64_t count;
    uint64_t buckets[64 * HR_HISTOGRAM_STEPS];
} hr_histogram;

/* Negative values count as 0. */
void hr_histogram_add(hr_histogram *histogram, int64_t value);
/* The top of the bucket that holds that rank, so never less than the true value; 0 when empty. */
int64_t hr_histogram_percentile(const hr_histogram *histogram, double percent);
