/* workers.h: the threads that run every flow's stages, each on an event loop of its own. */
#pragma once

#include "kernel/loop/loop.h"

typedef struct hr_workers hr_workers;

/* A `count` of 0 takes a quarter of the usable cores: each worker keeps Kafka threads busy too. */
hr_status hr_workers_start(uint32_t count, hr_loop_kind kind, int64_t spin_us, hr_workers **out,
                           hr_error *err);
void hr_workers_free(hr_workers *workers); /* After their tasks are freed. Accepts NULL. */

uint32_t hr_workers_count(const hr_workers *workers);
hr_loop *hr_workers_loop(const hr_workers *workers, uint32_t index);
