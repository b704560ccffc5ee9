/* intake.h: a task that receives from one lane's connections, and puts their whole lines in the
 * lane's inbox. It runs whether the flow reads or not, until the inbox is full.
 * Threads: the lane's worker, unless noted. */
#pragma once

#include <stdatomic.h>

#include "io/socket/door.h"
#include "io/socket/inbox.h"

/* What a source's intakes share. */
typedef struct hr_intake_commons {
    const hr_source_context *context;
    hr_door *door;
    atomic_size_t long_line_bytes; /* Held by lines that have yet to end. */
} hr_intake_commons;

typedef struct hr_intake {
    hr_intake_commons *commons;
    uint32_t lane;
    hr_task *task;
    hr_inbox inbox;
    struct hr_client *clients;
    int64_t last_tick_us, grace_end_us;
    bool is_draining, is_out_of_memory;
    bool is_full;          /* It has left off receiving, for want of room. */
    atomic_bool has_lines; /* For any thread. */
} hr_intake;

/* Control. Makes the task, which the caller starts once the commons have their door, and stops. */
hr_status hr_intake_open(hr_intake *self, hr_intake_commons *commons, uint32_t lane, hr_error *err);
void hr_intake_close(hr_intake *self); /* Control. Accepts a zeroed one. */

/* The lane is woken whenever this has something new to give, and when the intake has ended. */
hr_status hr_intake_read(hr_intake *self, hr_arena *arena, hr_batch *out, hr_error *err);
/* Takes what the system has received for each connection, and then closes it. */
void hr_intake_drain(hr_intake *self);
bool hr_intake_has_ended(const hr_intake *self); /* No more lines will come. */
