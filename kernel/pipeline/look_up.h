/* look_up.h: one key of a running aggregate, from text to JSON. Threads: any but a worker. */
#pragma once

#include "kernel/pipeline/job.h"

/* The flow's first aggregate, among its keyed operators; their count if it has none. */
uint32_t hr_looked_up_operator(const hr_flow_spec *spec);

typedef struct hr_look_up {
    const char *const *key;
    size_t key_count;
    uint32_t timeout_ms;
    struct hr_group *group; /* That the flow runs in, or NULL. */
} hr_look_up;

/* Appends the answer. Fails as hr_engine_look_up does. */
hr_status hr_job_look_up(hr_job *job, hr_look_up wanted, hr_buffer *out, hr_error *err);
