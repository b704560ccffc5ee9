/* Each flow's thread pins its start, waits until all have and until its predecessors are done, and
 * then runs the flow, retrying it from its last checkpoint. */
#include "kernel/pipeline/scheduler.h"

#include <inttypes.h>
#include <strings.h>

#include "kernel/base/machine.h"
#include "kernel/base/thread.h"
#include "kernel/pipeline/reset.h"

#define FIRST_PAUSE_US (100 * HR_MILLISECOND)
#define LONGEST_PAUSE_US (5 * HR_SECOND)
#define OUTAGE_REMINDER_US HR_MINUTE

typedef struct job {
    hr_scheduler *scheduler;
    const hr_pipeline_flow *definition;
    hr_assignment *assignment;
    size_t component; /* The same for all jobs that edges connect. */
    pthread_t thread;
    bool has_thread;

    /* Under the scheduler's lock. */
    hr_flow_state state;
    hr_flow *flow; /* Of the latest attempt. */
    bool is_attempting;
    bool lacks_start; /* It could not be pinned. */
} job;

struct hr_scheduler {
    const hr_pipeline *pipeline;
    hr_agenda agenda;
    hr_workers *workers;
    hr_shared shared, pins;
    hr_budget budget;
    hr_flow_home home;

    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t changed;
    bool is_stopping;
    size_t unpinned_count, running_count;
    hr_error first_error;
    size_t job_count;
    job jobs[];
};

#define FOR_EACH_JOB(each, scheduler) \
    for (job *each = (scheduler)->jobs; each < (scheduler)->jobs + (scheduler)->job_count; each++)

static void join_components(hr_scheduler *scheduler, size_t kept, size_t merged) {
    FOR_EACH_JOB (each, scheduler)
        if (each->component == merged) each->component = kept;
}

hr_scheduler *hr_scheduler_new(const hr_pipeline *pipeline) {
    const size_t count = hr_pipeline_flow_count(pipeline);
    hr_scheduler *scheduler = hr_alloc_zeroed(1, sizeof(hr_scheduler) + count * sizeof(job));
    if (scheduler == NULL) return NULL;
    scheduler->pipeline = pipeline;
    hr_shared_init(&scheduler->shared);
    hr_shared_init(&scheduler->pins);
    pthread_mutex_init(&scheduler->lock, NULL);
    hr_cond_init(&scheduler->changed);
    if (!hr_agenda_init(&scheduler->agenda, pipeline)) {
        hr_scheduler_free(scheduler);
        return NULL;
    }
    scheduler->job_count = count;
    for (size_t i = 0; i < count; i++)
        scheduler->jobs[i] = (job){scheduler, hr_pipeline_flow_at(pipeline, i),
                                   &scheduler->agenda.flows[i], i, .state = HR_FLOW_STARTING};
    FOR_EACH_JOB (each, scheduler)
        for (size_t i = 0; i < each->definition->predecessor_count; i++)
            join_components(scheduler, each->component,
                            scheduler->jobs[each->definition->predecessors[i]].component);
    return scheduler;
}

void hr_scheduler_free(hr_scheduler *scheduler) {
    if (scheduler == NULL) return;
    hr_scheduler_stop(scheduler);
    FOR_EACH_JOB (each, scheduler)
        if (each->has_thread) pthread_join(each->thread, NULL);
    FOR_EACH_JOB (each, scheduler) hr_flow_free(each->flow);
    hr_workers_free(scheduler->workers);
    hr_agenda_free(&scheduler->agenda);
    hr_shared_destroy(&scheduler->shared);
    hr_shared_destroy(&scheduler->pins);
    pthread_cond_destroy(&scheduler->changed);
    pthread_mutex_destroy(&scheduler->lock);
    hr_free(scheduler);
}

hr_agenda *hr_scheduler_agenda(hr_scheduler *scheduler) { return &scheduler->agenda; }

static void fail_largest(void *context) {
    hr_scheduler *scheduler = context;
    hr_flow *largest = NULL;
    uint64_t largest_bytes = 0;
    pthread_mutex_lock(&scheduler->lock);
    FOR_EACH_JOB (each, scheduler) {
        hr_flow_metrics metrics = {0};
        if (each->is_attempting) hr_flow_measure(each->flow, &metrics);
        if (metrics.state_bytes <= largest_bytes) continue;
        largest = each->flow;
        largest_bytes = metrics.state_bytes;
    }
    /* A flow that has failed already gives its memory back before it stops attempting. */
    if (largest != NULL && scheduler->budget.used_bytes > scheduler->budget.limit_bytes) {
        hr_error err;
        (void)HR_FAIL(&err, HR_ERR_MEMORY,
                      "state passed the memory limit of %.1f MiB, and this flow's is the largest, "
                      "at %.1f MiB",
                      (double)scheduler->budget.limit_bytes / (1 << 20),
                      (double)largest_bytes / (1 << 20));
        hr_error_hint(&err, "Its last checkpoint is intact. Raise --memory-limit, or let old "
                            "groups expire with a watermark and a window.");
        hr_flow_fail(largest, &err);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

static void log_error(const job *self, hr_log_level level, const hr_error *err) {
    char text[sizeof *err + 64];
    hr_error_format(err, text, sizeof text);
    hr_log(self->scheduler->pipeline->host, level, "%s", text);
}

static hr_status attempt(job *self, hr_error *err) {
    hr_scheduler *scheduler = self->scheduler;
    hr_assignment *assignment = self->assignment;
    hr_flow *flow =
        hr_flow_new(&self->definition->spec, &scheduler->home, (uint32_t)(self - scheduler->jobs));
    pthread_mutex_lock(&scheduler->lock);
    hr_flow_free(self->flow);
    self->flow = flow;
    self->is_attempting = flow != NULL;
    if (flow != NULL && scheduler->is_stopping) hr_flow_stop(flow);
    pthread_mutex_unlock(&scheduler->lock);
    if (flow == NULL) return HR_FAIL_MEMORY(err);

    hr_status status = HR_OK;
    if (assignment->folder != NULL && assignment->store == NULL)
        status = hr_store_open(assignment->disk, assignment->folder, HR_STORE_ALL,
                               scheduler->pipeline->host, &assignment->store, err);
    if (status == HR_OK && assignment->store != NULL && hr_store_current(assignment->store) == NULL)
        status = HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint \"%s\" has disappeared",
                         assignment->folder);
    if (status == HR_OK) status = hr_flow_run(flow, assignment->disk, assignment->store, err);
    hr_store_close(assignment->store);
    assignment->store = NULL;
    pthread_mutex_lock(&scheduler->lock);
    self->is_attempting = false;
    pthread_mutex_unlock(&scheduler->lock);
    return status;
}

/* False if the pipeline is stopping. */
static bool pause_until(hr_scheduler *scheduler, int64_t deadline_us) {
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->is_stopping &&
           hr_cond_wait_until(&scheduler->changed, &scheduler->lock, deadline_us))
        continue;
    const bool goes_on = !scheduler->is_stopping;
    pthread_mutex_unlock(&scheduler->lock);
    return goes_on;
}

/* `is_proven` says that the flow has run before, or has waited its turn. Otherwise a broker that it
 * can't reach is more likely mistyped than down. */
static hr_status run_with_retries(job *self, bool is_proven, hr_error *err) {
    const char *name = self->definition->spec.name;
    const int64_t most_retries = self->definition->max_retries;
    int64_t retries = 0, pause_us = FIRST_PAUSE_US, remind_us = 0;
    for (;;) {
        const hr_status status = attempt(self, err);
        if (self->assignment->folder == NULL ||
            (status != HR_ERR_IO && status != HR_ERR_DATA && status != HR_ERR_OUTAGE))
            return status;
        hr_flow_metrics metrics;
        hr_flow_measure(self->flow, &metrics);
        is_proven |= metrics.state == HR_FLOW_RUNNING;
        if (hr_flow_has_checkpointed(self->flow)) {
            retries = remind_us = 0;
            pause_us = FIRST_PAUSE_US;
        }
        if (status == HR_ERR_OUTAGE && !is_proven) return status;
        const bool waits = status == HR_ERR_OUTAGE && self->scheduler->pipeline->is_continuous;
        /* Waiting for a broker is a clean place to be stopped in. */
        if (!pause_until(self->scheduler, 0))
            return waits && metrics.state != HR_FLOW_RUNNING ? HR_OK : status;
        if (!waits && retries++ == most_retries) return status;

        hr_error warning = *err;
        warning.hint[0] = '\0';
        if (waits)
            hr_error_prefix(&warning, "flow \"%s\" waits for an outage to end: ", name);
        else
            hr_error_prefix(&warning,
                            "flow \"%s\" will be retried (%" PRId64 " of %" PRId64 "): ", name,
                            retries, most_retries);
        if (!waits || hr_now_us() >= remind_us) {
            log_error(self, HR_LOG_WARNING, &warning);
            remind_us = waits ? hr_now_us() + OUTAGE_REMINDER_US : 0;
        }
        if (!pause_until(self->scheduler, hr_now_us() + pause_us)) return waits ? HR_OK : status;
        pause_us = HR_MIN(pause_us * 2, LONGEST_PAUSE_US);
    }
}

static bool has_ended(const job *other) { return other->state >= HR_FLOW_DONE; }

/* With the lock held: what keeps the job from ever starting, or NULL. `*waits` if it can't say yet.
 */
static const job *obstacle(const job *self, bool *waits) {
    hr_scheduler *scheduler = self->scheduler;
    *waits = scheduler->unpinned_count > 0;
    /* If a backfill ran although the live flow has no start, what arrived meanwhile would be lost.
     */
    FOR_EACH_JOB (each, scheduler)
        if (each->lacks_start && each->component == self->component) return each;
    for (size_t i = 0; i < self->definition->predecessor_count; i++) {
        const job *before = &scheduler->jobs[self->definition->predecessors[i]];
        if (before->state == HR_FLOW_FAILED || before->state == HR_FLOW_BLOCKED) return before;
        *waits |= !has_ended(before);
    }
    return NULL;
}

/* False if the job must not start. */
static bool await_turn(job *self) {
    hr_scheduler *scheduler = self->scheduler;
    const job *blocker = NULL;
    pthread_mutex_lock(&scheduler->lock);
    if (self->definition->predecessor_count > 0) self->state = HR_FLOW_WAITING;
    for (bool waits;
         !scheduler->is_stopping && (blocker = obstacle(self, &waits)) == NULL && waits;)
        pthread_cond_wait(&scheduler->changed, &scheduler->lock);
    const bool may_start = !scheduler->is_stopping && blocker == NULL;
    self->state = HR_FLOW_STARTING;
    pthread_mutex_unlock(&scheduler->lock);
    if (blocker != NULL)
        hr_log(scheduler->pipeline->host, HR_LOG_WARNING,
               "flow \"%s\" does not start, because flow \"%s\" did not %s",
               self->definition->spec.name, blocker->definition->spec.name,
               blocker->lacks_start ? "find where to start" : "complete");
    return may_start;
}

static hr_status pin(job *self, hr_error *err) {
    hr_scheduler *scheduler = self->scheduler;
    const hr_assignment *assignment = self->assignment;
    hr_status status = HR_OK;
    if (assignment->store != NULL)
        status = hr_pin_flow(scheduler->pipeline, self->definition, assignment->store,
                             &scheduler->pins, err);
    /* A damaged checkpoint still holds its flow's start; one that could not be read may not. */
    const bool lacks_start = status != HR_OK || (assignment->failure != NULL &&
                                                 assignment->failure->status != HR_ERR_CHECKPOINT);
    pthread_mutex_lock(&scheduler->lock);
    self->lacks_start = lacks_start;
    if (--scheduler->unpinned_count == 0) pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    if (assignment->failure == NULL) return status;
    *err = *assignment->failure;
    return err->status;
}

static hr_flow_state perform(job *self, hr_error *err) {
    hr_store *store = self->assignment->store;
    const bool is_new = store == NULL || hr_needs_pin(self->definition, store);
    if (pin(self, err) != HR_OK) return HR_FLOW_FAILED;
    if (!self->assignment->is_selected) return HR_FLOW_SKIPPED;
    const hr_manifest *stored = store == NULL ? NULL : hr_store_current(store);
    if (stored != NULL && stored->is_complete && !hr_store_is_in_doubt(store)) {
        /* Likely another pipeline's flow of the same name. */
        if (strcasecmp(stored->target, self->definition->spec.target) != 0)
            hr_log(self->scheduler->pipeline->host, HR_LOG_WARNING,
                   "flow \"%s\" does not run, because it has completed before, though into sink "
                   "\"%s\"; each pipeline needs its own --storage, and `headrace reset %s` runs it "
                   "again",
                   stored->flow, stored->target, stored->flow);
        return hr_store_settle(store, false, err) == HR_OK ? HR_FLOW_SKIPPED : HR_FLOW_FAILED;
    }
    const bool is_proven = self->definition->predecessor_count > 0 ||
                           (!is_new && stored != NULL && stored->epochs > 0);
    if (!await_turn(self)) return HR_FLOW_BLOCKED;
    return run_with_retries(self, is_proven, err) == HR_OK ? HR_FLOW_DONE : HR_FLOW_FAILED;
}

static void *run_job(void *argument) {
    job *self = argument;
    hr_scheduler *scheduler = self->scheduler;
    hr_error err;
    const hr_flow_state state = perform(self, &err);
    if (state == HR_FLOW_FAILED) {
        if (self->assignment->folder != NULL)
            hr_error_prefix(&err, "flow \"%s\" failed: ", self->definition->spec.name);
        log_error(self, HR_LOG_ERROR, &err);
    }
    pthread_mutex_lock(&scheduler->lock);
    self->state = state;
    if (state == HR_FLOW_FAILED && scheduler->first_error.status == HR_OK)
        scheduler->first_error = err;
    scheduler->running_count--;
    pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

hr_status hr_scheduler_start(hr_scheduler *scheduler, uint32_t workers, hr_error *err) {
    const hr_pipeline *pipeline = scheduler->pipeline;
    const hr_engine_settings *settings = &pipeline->engine;
    HR_TRY(hr_workers_start(workers, settings->loop, settings->spin_us, &scheduler->workers, err));
    HR_TRY(hr_agenda_prepare(&scheduler->agenda, err));
    scheduler->budget.limit_bytes = settings->memory_limit_bytes != 0
                                        ? settings->memory_limit_bytes
                                        : hr_machine_memory_bytes() / 4 * 3;
    scheduler->budget.exceeded = fail_largest;
    scheduler->budget.context = scheduler;
    scheduler->home = (hr_flow_home){pipeline->registry, scheduler->workers, pipeline->host,
                                     &scheduler->shared, &scheduler->budget, settings->loop};

    hr_status status = HR_OK;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->unpinned_count = scheduler->job_count;
    FOR_EACH_JOB (each, scheduler) {
        if (status == HR_OK) status = hr_thread_start(&each->thread, "hr-flow", run_job, each, err);
        each->has_thread = status == HR_OK;
        scheduler->running_count += each->has_thread;
    }
    pthread_mutex_unlock(&scheduler->lock);
    if (status != HR_OK) hr_scheduler_stop(scheduler);
    return status;
}

void hr_scheduler_stop(hr_scheduler *scheduler) {
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_stopping = true;
    FOR_EACH_JOB (each, scheduler)
        if (each->flow != NULL) hr_flow_stop(each->flow);
    pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
}

bool hr_scheduler_wait(hr_scheduler *scheduler, int64_t deadline_us) {
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->running_count > 0 &&
           hr_cond_wait_until(&scheduler->changed, &scheduler->lock, deadline_us))
        continue;
    const bool is_over = scheduler->running_count == 0;
    pthread_mutex_unlock(&scheduler->lock);
    return is_over;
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
    *out = (hr_flow_metrics){.watermark_us = HR_NO_WATERMARK};
    pthread_mutex_lock(&scheduler->lock);
    if (measured->flow != NULL) hr_flow_measure(measured->flow, out);
    if (!measured->is_attempting) out->state = measured->state;
    pthread_mutex_unlock(&scheduler->lock);
    out->name = measured->definition->spec.name;
}
