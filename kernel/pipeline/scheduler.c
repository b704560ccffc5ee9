#include "kernel/pipeline/scheduler.h"

#include "kernel/base/thread.h"
#include "kernel/pipeline/settings.h"

typedef struct job {
    hr_scheduler *scheduler;
    const hr_pipeline_flow *definition;
    hr_flow *flow;
    pthread_t thread;
    bool has_thread, has_ended, has_failed;
} job;

struct hr_scheduler {
    const hr_pipeline *pipeline;
    hr_workers *workers;
    hr_shared shared;
    hr_flow_home home;

    pthread_mutex_t lock; /* Guards what follows, the jobs included. */
    pthread_cond_t ended;
    bool is_stopping;
    size_t running_count;
    hr_error first_error;
    size_t job_count;
    job jobs[];
};

hr_scheduler *hr_scheduler_new(const hr_pipeline *pipeline) {
    const size_t count = hr_pipeline_flow_count(pipeline);
    hr_scheduler *scheduler = hr_alloc_zeroed(1, sizeof(hr_scheduler) + count * sizeof(job));
    if (scheduler == NULL) return NULL;
    scheduler->pipeline = pipeline;
    scheduler->job_count = count;
    for (size_t i = 0; i < count; i++)
        scheduler->jobs[i] = (job){scheduler, hr_pipeline_flow_at(pipeline, i)};
    hr_shared_init(&scheduler->shared);
    pthread_mutex_init(&scheduler->lock, NULL);
    hr_cond_init(&scheduler->ended);
    return scheduler;
}

void hr_scheduler_free(hr_scheduler *scheduler) {
    if (scheduler == NULL) return;
    hr_scheduler_stop(scheduler);
    for (job *each = scheduler->jobs; each < scheduler->jobs + scheduler->job_count; each++) {
        if (each->has_thread) pthread_join(each->thread, NULL);
        hr_flow_free(each->flow);
    }
    hr_workers_free(scheduler->workers);
    hr_shared_destroy(&scheduler->shared);
    pthread_cond_destroy(&scheduler->ended);
    pthread_mutex_destroy(&scheduler->lock);
    hr_free(scheduler);
}

static void report_failure(const job *failed, hr_error *err) {
    if (failed->definition->statement->kind == HR_STATEMENT_FLOW)
        hr_error_prefix(err, "flow \"%s\" failed: ", failed->definition->spec.name);
    char text[sizeof *err + 64];
    hr_error_format(err, text, sizeof text);
    hr_log(failed->scheduler->pipeline->host, HR_LOG_ERROR, "%s", text);
}

static void *run_job(void *argument) {
    job *self = argument;
    hr_scheduler *scheduler = self->scheduler;
    hr_error err;
    const bool has_failed = hr_flow_run(self->flow, &err) != HR_OK;
    if (has_failed) report_failure(self, &err);

    pthread_mutex_lock(&scheduler->lock);
    self->has_ended = true;
    self->has_failed = has_failed;
    if (has_failed && scheduler->first_error.status == HR_OK) scheduler->first_error = err;
    scheduler->running_count--;
    pthread_cond_broadcast(&scheduler->ended);
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static hr_status start_job(hr_scheduler *scheduler, size_t index, hr_error *err) {
    job *started = &scheduler->jobs[index];
    started->flow = hr_flow_new(&started->definition->spec, &scheduler->home, (uint32_t)index);
    if (started->flow == NULL) return HR_FAIL_MEMORY(err);
    if (scheduler->is_stopping) hr_flow_stop(started->flow);
    HR_TRY(hr_thread_start(&started->thread, "hr-flow", run_job, started, err));
    started->has_thread = true;
    scheduler->running_count++;
    return HR_OK;
}

hr_status hr_scheduler_start(hr_scheduler *scheduler, uint32_t workers, hr_error *err) {
    const hr_pipeline *pipeline = scheduler->pipeline;
    hr_worker_settings settings;
    HR_TRY(hr_settings_of_workers(pipeline->settings, &settings, err));
    HR_TRY(hr_workers_start(workers, settings.loop, settings.spin_us, &scheduler->workers, err));
    scheduler->home =
        (hr_flow_home){pipeline->registry, scheduler->workers, pipeline->host, &scheduler->shared};

    hr_status status = HR_OK;
    pthread_mutex_lock(&scheduler->lock);
    for (size_t i = 0; i < scheduler->job_count && status == HR_OK; i++)
        status = start_job(scheduler, i, err);
    pthread_mutex_unlock(&scheduler->lock);
    if (status != HR_OK) hr_scheduler_stop(scheduler);
    return status;
}

void hr_scheduler_stop(hr_scheduler *scheduler) {
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_stopping = true;
    for (size_t i = 0; i < scheduler->job_count; i++)
        if (scheduler->jobs[i].flow != NULL) hr_flow_stop(scheduler->jobs[i].flow);
    pthread_mutex_unlock(&scheduler->lock);
}

bool hr_scheduler_wait(hr_scheduler *scheduler, int64_t deadline_us) {
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->running_count > 0 &&
           hr_cond_wait_until(&scheduler->ended, &scheduler->lock, deadline_us))
        continue;
    const bool has_ended = scheduler->running_count == 0;
    pthread_mutex_unlock(&scheduler->lock);
    return has_ended;
}

hr_status hr_scheduler_result(hr_scheduler *scheduler, hr_error *err) {
    pthread_mutex_lock(&scheduler->lock);
    const hr_status status = scheduler->first_error.status;
    if (status != HR_OK) *err = scheduler->first_error;
    pthread_mutex_unlock(&scheduler->lock);
    return status;
}

void hr_scheduler_measure(hr_scheduler *scheduler, size_t flow, hr_flow_metrics *out) {
    const job *measured = &scheduler->jobs[flow];
    *out = (hr_flow_metrics){.state = HR_FLOW_STARTING, .watermark_us = HR_NO_WATERMARK};
    pthread_mutex_lock(&scheduler->lock);
    if (measured->flow != NULL) hr_flow_measure(measured->flow, out);
    if (measured->has_ended) out->state = measured->has_failed ? HR_FLOW_FAILED : HR_FLOW_DONE;
    pthread_mutex_unlock(&scheduler->lock);
    out->name = measured->definition->spec.name;
}
