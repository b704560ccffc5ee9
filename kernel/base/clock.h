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

/* A time on one of those clocks as the other has it, for other machines. 0 and HR_NEVER stay. */
int64_t hr_to_wall_us(int64_t monotonic_us);
int64_t hr_from_wall_us(int64_t wall_us);
