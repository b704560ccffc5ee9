/* clock.h: time in microseconds. */
#pragma once

#include <pthread.h>

#include "kernel/base/common.h"

#define HR_MILLISECOND INT64_C(1000)
#define HR_SECOND INT64_C(1000000)
#define HR_MINUTE (60 * HR_SECOND)
#define HR_HOUR (60 * HR_MINUTE)
#define HR_DAY (24 * HR_HOUR)
#define HR_NEVER INT64_MAX

int64_t hr_now_us(void);  /* Monotonic and positive. Deadlines use this clock. */
int64_t hr_wall_us(void); /* Since 1970. */

void hr_sleep_us(int64_t duration_us); /* Never on a worker. A signal may cut it short. */

/* A condition variable that takes deadlines on the monotonic clock. */
void hr_cond_init(pthread_cond_t *cond);
/* False if the deadline, which may be HR_NEVER, passed. */
bool hr_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_us);
