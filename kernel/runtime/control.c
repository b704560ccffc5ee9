#include "kernel/runtime/control.h"

void hr_control_init(hr_control *control) {
    pthread_mutex_init(&control->lock, NULL);
    hr_cond_init(&control->changed);
}

void hr_control_destroy(hr_control *control) {
    pthread_cond_destroy(&control->changed);
    pthread_mutex_destroy(&control->lock);
}

static void signal_and_unlock(hr_control *control) {
    pthread_cond_signal(&control->changed);
    pthread_mutex_unlock(&control->lock);
}

void hr_control_stop(hr_control *control) {
    pthread_mutex_lock(&control->lock);
    control->is_stopping = true;
    signal_and_unlock(control);
}

void hr_control_fail(hr_control *control, const hr_error *err) {
    pthread_mutex_lock(&control->lock);
    if (!control->has_failed) control->error = *err;
    control->has_failed = true;
    signal_and_unlock(control);
}

void hr_control_settle(hr_control *control) {
    pthread_mutex_lock(&control->lock);
    control->unsettled--;
    signal_and_unlock(control);
}

void hr_control_order(hr_control *control, hr_order order, uint32_t writers) {
    pthread_mutex_lock(&control->lock);
    control->unsettled = writers;
    control->order = order;
    control->orders++;
    pthread_mutex_unlock(&control->lock);
}

static bool wait_for_change(hr_control *control, int64_t deadline_us, bool heeds_stop) {
    if (control->has_failed || (heeds_stop && control->is_stopping)) return false;
    return hr_cond_wait_until(&control->changed, &control->lock, deadline_us);
}

bool hr_control_await_settled(hr_control *control, int64_t deadline_us, bool heeds_stop) {
    pthread_mutex_lock(&control->lock);
    while (control->unsettled > 0 && wait_for_change(control, deadline_us, heeds_stop)) continue;
    const bool is_settled = control->unsettled == 0;
    pthread_mutex_unlock(&control->lock);
    return is_settled;
}

void hr_control_sleep(hr_control *control, int64_t deadline_us) {
    pthread_mutex_lock(&control->lock);
    while (wait_for_change(control, deadline_us, true)) continue;
    pthread_mutex_unlock(&control->lock);
}
