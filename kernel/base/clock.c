#include "kernel/base/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * HR_SECOND + now.tv_nsec / 1000;
}

int64_t hr_now_us(void) { return read_clock(CLOCK_MONOTONIC); }
int64_t hr_wall_us(void) { return read_clock(CLOCK_REALTIME); }

int64_t hr_to_wall_us(int64_t monotonic_us) {
    if (monotonic_us <= 0 || monotonic_us == HR_NEVER) return monotonic_us;
    return monotonic_us + (hr_wall_us() - hr_now_us());
}

/* A clock that is ahead of ours proves nothing about our future. */
int64_t hr_from_wall_us(int64_t wall_us) {
    if (wall_us <= 0 || wall_us == HR_NEVER) return wall_us;
    const int64_t age_us = hr_wall_us() - wall_us, own_us = hr_now_us() - HR_MAX(age_us, 0);
    return HR_MAX(own_us, 0);
}
