#include "kernel/runtime/control.h"

void hr_control_init(hr_control *control) {
    pthread_mutex_init(&control->lock, NULL);
    hr_cond_init(&control->changed);
}

void hr_control_destroy(hr_control *control) {
    pthread_cond_destroy(&control->changed);
    pthread_mutex_destroy(&control->lock);
}

void hr_control_notify(hr_control *control) {
    pthread_mutex_lock(&control->lock);
    control->has_news = true;
    pthread_mutex_unlock(&control->lock);
    pthread_cond_signal(&control->changed);
}

void hr_control_stop(hr_control *control) {
    control->is_stopping = true;
    hr_control_notify(control);
}

void hr_control_fail(hr_control *control, const hr_error *err) {
    pthread_mutex_lock(&control->lock);
    if (!control->has_failed) control->error = *err;
    control->has_failed = true;
    pthread_mutex_unlock(&control->lock);
    hr_control_notify(control);
}

hr_status hr_control_status(const hr_control *control, hr_error *err) {
    if (!control->has_failed) return HR_OK;
    *err = control->error;
    return err->status;
}

void hr_control_settle(hr_control *control) {
    if (--control->unsettled == 0) hr_control_notify(control);
}

void hr_control_order(hr_control *control, hr_order order, uint32_t settlers) {
    control->unsettled = settlers;
    control->is_cutting = false;
    control->order = order;
    control->orders++;
}

bool hr_control_wait(hr_control *control, int64_t deadline_us) {
    pthread_mutex_lock(&control->lock);
    while (!control->has_news && hr_cond_wait_until(&control->changed, &control->lock, deadline_us))
        continue;
    const bool has_news = control->has_news;
    control->has_news = false;
    pthread_mutex_unlock(&control->lock);
    return has_news;
}

void hr_control_sleep(hr_control *control, int64_t deadline_us) {
    while (!control->is_stopping && !control->has_failed && hr_control_wait(control, deadline_us))
        continue;
}
