#include "kernel/base/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * HR_SECOND + now.tv_nsec / 1000;
}

int64_t hr_now_us(void) { return read_clock(CLOCK_MONOTONIC); }
int64_t hr_wall_us(void) { return read_clock(CLOCK_REALTIME); }

void hr_sleep_us(int64_t duration_us) {
    nanosleep(&(struct timespec){duration_us / HR_SECOND, duration_us % HR_SECOND * 1000}, NULL);
}

void hr_cond_init(pthread_cond_t *cond) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool hr_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_us) {
    if (deadline_us == HR_NEVER) return pthread_cond_wait(cond, mutex) == 0;
    const struct timespec deadline = {deadline_us / HR_SECOND, deadline_us % HR_SECOND * 1000};
    return pthread_cond_timedwait(cond, mutex, &deadline) == 0;
}
