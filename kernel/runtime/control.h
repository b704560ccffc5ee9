/* control.h: what a flow's control thread and its stages tell each other.
 *
 * One epoch is in flight at a time. The control thread orders it; each reader ends it with a
 * barrier; keyed stages align the barriers; and each writer settles it once all before is
 * delivered. */
#pragma once

#include <stdatomic.h>

#include "kernel/base/clock.h"
#include "kernel/base/error.h"

typedef struct hr_order {
    int64_t watermark_us; /* Fixed for a micro-batch. */
    bool is_last;         /* Readers read nothing after it. */
} hr_order;

typedef struct hr_control {
    /* `order` is written before `orders` rises, and not again until that epoch has settled. */
    hr_order order;
    _Atomic uint64_t orders;
    atomic_bool is_stopping, has_failed;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t unsettled;
    hr_error error; /* The first; constant once `has_failed`. */
} hr_control;

void hr_control_init(hr_control *control);
void hr_control_destroy(hr_control *control);

/* Any thread. */
void hr_control_stop(hr_control *control);
void hr_control_fail(hr_control *control, const hr_error *err);
void hr_control_settle(hr_control *control);

/* The control thread. Both waits end early if the flow fails, and if `heeds_stop` on a stop. */
void hr_control_order(hr_control *control, hr_order order, uint32_t writers);
bool hr_control_await_settled(hr_control *control, int64_t deadline_us, bool heeds_stop);
void hr_control_sleep(hr_control *control, int64_t deadline_us); /* Heeds a stop. */
