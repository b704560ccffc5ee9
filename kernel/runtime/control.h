/* control.h: what a flow's control thread and its stages tell each other.
 *
 * One epoch is in flight at a time. The control thread orders it; each reader ends it with a
 * barrier; keyed stages align the barriers; writers settle it once all before is delivered, and
 * keyed stages once their snapshot is handed over. */
#pragma once

#include <stdatomic.h>

#include "kernel/base/thread.h"
#include "kernel/plan/catalog.h"

typedef struct hr_order {
    uint64_t batch; /* Which micro-batch to read, from 1. One that was cut takes several epochs. */
    int64_t watermark_us; /* Fixed for a micro-batch. */
    bool is_last;         /* Readers read nothing after it. */
    bool drains;          /* Readers first take all that their source has received. */
    bool saves_all;       /* The snapshot is of all the state, not of its changes. */
} hr_order;

typedef struct hr_control {
    /* `order` is written before `orders` rises, and not again until that epoch has settled. */
    hr_order order;
    int64_t batch_time_us; /* Likewise. When the query or micro-batch began; 0 under RealTime. */
    bool only_recovers;    /* See hr_flow_recover. */
    bool is_settling;      /* See hr_flow_settle. It is set before any stage runs. */
    _Atomic uint64_t orders;
    atomic_bool is_cutting; /* Readers end the epoch now, wherever they are in the micro-batch. */
    _Atomic uint32_t unsettled;
    atomic_bool is_stopping, has_failed;
    _Atomic uint32_t ended_sources; /* Those that have said HR_READ_ENDED. */
    atomic_bool is_nudged;          /* A table that the flow reads has news. */

    pthread_mutex_t lock;
    hr_cond changed;
    bool has_news;
    struct hr_control *inner; /* Of a query that the control thread is running. */
    hr_error error;           /* The first; constant once `has_failed`. */
} hr_control;

void hr_control_init(hr_control *control);
void hr_control_destroy(hr_control *control);

/* Any thread. Each ends hr_control_wait. */
void hr_control_notify(hr_control *control);

void hr_control_stop(hr_control *control);
void hr_control_fail(hr_control *control, const hr_error *err);
void hr_control_settle(hr_control *control);

hr_status hr_control_status(const hr_control *control, hr_error *err); /* The failure, if any. */

/* The control thread. Passes stops and failures on to `inner`, until it is set back to NULL. */
void hr_control_nest(hr_control *control, hr_control *inner);

/* The control thread. `settlers` is how many stages will call hr_control_settle. */
void hr_control_order(hr_control *control, hr_order order, uint32_t settlers);
/* False if the deadline came with no news since the last call. */
bool hr_control_wait(hr_control *control, int64_t deadline_us);
void hr_control_sleep(hr_control *control, int64_t deadline_us); /* Or until a stop or a failure. */
/* Has the writers of these tables nudge it. NULL if out of memory; else pass it to the second. */
hr_listener *hr_control_listen(hr_control *control, const hr_table *const *tables, uint32_t count,
                               bool only_commits);
void hr_control_unlisten(hr_listener *listeners, const hr_table *const *tables, uint32_t count);
/* Between two looks at an input, of which the first was at `began_us`. If that had nothing, a nudge
 * ends the pause. `is_announced` says that news is expected to come with one. */
void hr_control_pause(hr_control *control, int64_t began_us, int64_t interval_us, bool had_input,
                      bool is_announced);
