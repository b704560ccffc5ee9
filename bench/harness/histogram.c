#include "bench/harness/histogram.h"

void hr_histogram_add(hr_histogram *histogram, int64_t value) {
    uint64_t leading = value < 0 ? 0 : (uint64_t)value;
    unsigned shift = 0;
    for (; leading >= 2 * HR_HISTOGRAM_STEPS; leading >>= 1) shift++;
    histogram->buckets[shift * HR_HISTOGRAM_STEPS + leading]++;
    histogram->count++;
}

static int64_t bucket_top(unsigned bucket) {
    const unsigned shift = bucket < HR_HISTOGRAM_STEPS ? 0 : bucket / HR_HISTOGRAM_STEPS - 1;
    const uint64_t leading = bucket - shift * HR_HISTOGRAM_STEPS;
    return (int64_t)(((leading + 1) << shift) - 1);
}

int64_t hr_histogram_percentile(const hr_histogram *histogram, double percent) {
    const double rank = (double)histogram->count * percent / 100;
    unsigned bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; (double)seen < rank;) {
        seen += histogram->buckets[++bucket];
    }
    return bucket_top(bucket);
}
