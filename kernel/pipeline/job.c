#include "kernel/pipeline/job.h"

#include <inttypes.h>

#include "kernel/pipeline/freshness.h"
#include "kernel/pipeline/hosted.h"
#include "kernel/pipeline/redaction.h"
#include "kernel/runtime/term.h"

#define FIRST_PAUSE_US (100 * HR_MILLISECOND)
#define LONGEST_PAUSE_US (5 * HR_SECOND)
#define OUTAGE_REMINDER_US HR_MINUTE

static void announce_running(void *job) { hr_job_enter(job, HR_FLOW_RUNNING, NULL); }

void hr_job_init(hr_job *job) {
    job->meter.announce = announce_running;
    job->meter.context = job;
    hr_meter_init(&job->meter);
    job->counted = (hr_flow_report){
        .state = HR_FLOW_STARTING, .state_since_us = hr_wall_us(), .watermark_us = HR_NO_WATERMARK};
    hr_control_init(&job->idle);
    pthread_mutex_init(&job->lock, NULL);
}

void hr_job_destroy(hr_job *job) {
    hr_flow_free(job->flow);
    hr_workers_free(job->own_workers);
    hr_buffer_free(&job->term);
    hr_control_destroy(&job->idle);
    hr_meter_destroy(&job->meter);
    pthread_mutex_destroy(&job->lock);
}

void hr_job_stop(hr_job *job) {
    pthread_mutex_lock(&job->lock);
    hr_control_stop(&job->idle);
    if (job->flow != NULL) hr_flow_stop(job->flow);
    pthread_mutex_unlock(&job->lock);
}

void hr_job_rearm(hr_job *job) {
    job->idle.is_stopping = false;
    job->has_term = false;
}

void hr_job_fail(hr_job *job, const hr_error *err) {
    pthread_mutex_lock(&job->lock);
    if (job->is_attempting) hr_flow_fail(job->flow, err);
    pthread_mutex_unlock(&job->lock);
}

/* With the lock held. */
static void measure(const hr_job *job, hr_flow_metrics *out) {
    *out = (hr_flow_metrics){.watermark_us = HR_NO_WATERMARK};
    if (job->flow != NULL) hr_flow_measure(job->flow, out);
    out->rows_in += job->earlier.rows_in;
    out->rows_out += job->earlier.rows_out;
    out->malformed_rows += job->earlier.malformed_rows;
    out->epochs += job->earlier.epochs;
}

bool hr_job_measure(hr_job *job, hr_flow_metrics *out) {
    pthread_mutex_lock(&job->lock);
    measure(job, out);
    const bool is_attempting = job->is_attempting;
    pthread_mutex_unlock(&job->lock);
    return is_attempting;
}

/* With the lock held. */
static hr_flow_report count_all(const hr_job *job) {
    hr_flow_report all = job->counted;
    if (job->flow == NULL) return all;
    hr_flow_metrics latest;
    hr_flow_measure(job->flow, &latest);
    all.rows_in += latest.rows_in;
    all.rows_out += latest.rows_out;
    all.late_rows += latest.late_rows;
    all.malformed_rows += latest.malformed_rows;
    all.dead_letter_rows += hr_flow_dead_letter_rows(job->flow);
    all.repartition_rows_sent += hr_flow_sent_rows(job->flow);
    all.future_rows += latest.future_rows;
    all.state_rows = latest.state_rows;
    all.state_bytes = latest.state_bytes;
    if (latest.watermark_us != HR_NO_WATERMARK) all.watermark_us = latest.watermark_us;
    return all;
}

const char *hr_flow_state_name(hr_flow_state state) {
    static const char *const names[] = {
        [HR_FLOW_WAITING] = "waiting", [HR_FLOW_STARTING] = "starting",
        [HR_FLOW_RUNNING] = "running", [HR_FLOW_DONE] = "done",
        [HR_FLOW_FAILED] = "failed",   [HR_FLOW_SKIPPED] = "skipped",
        [HR_FLOW_BLOCKED] = "blocked"};
    return names[state];
}

void hr_job_report(hr_job *job, hr_arena *arena, hr_flow_report *out) {
    pthread_mutex_lock(&job->lock);
    *out = count_all(job);
    if (job->error[0] != '\0' && arena != NULL)
        out->error = hr_arena_string(arena, hr_text_of(job->error));
    pthread_mutex_unlock(&job->lock);
    const hr_flow_state state = out->state;
    out->state_name =
        state == HR_FLOW_STARTING && out->error != NULL ? "retrying" : hr_flow_state_name(state);
    out->is_ready =
        state != HR_FLOW_STARTING && state != HR_FLOW_FAILED && state != HR_FLOW_BLOCKED;
}

static void format_without_secrets(const hr_job *job, hr_error err, char *text, size_t size) {
    (void)hr_pipeline_redact_error(job->pipeline, err.status, &err);
    hr_error_format(&err, text, size);
}

void hr_job_enter(hr_job *job, hr_flow_state state, const hr_error *err) {
    char error[sizeof job->error] = "";
    if (err != NULL) format_without_secrets(job, *err, error, sizeof error);
    pthread_mutex_lock(&job->lock);
    const bool is_new = state != job->counted.state || (err != NULL) != (job->error[0] != '\0');
    if (is_new) job->counted.state_since_us = hr_wall_us();
    job->counted.state = state;
    job->counted.retries += state == HR_FLOW_STARTING && err != NULL;
    memcpy(job->error, error, sizeof error);
    pthread_mutex_unlock(&job->lock);
    if (is_new) job->changed(job);
}

hr_flow_state hr_job_state(hr_job *job) {
    pthread_mutex_lock(&job->lock);
    const hr_flow_state state = job->counted.state;
    pthread_mutex_unlock(&job->lock);
    return state;
}

void hr_job_log(const hr_job *job, hr_log_level level, const hr_error *err) {
    char text[sizeof *err + 64];
    hr_error_format(err, text, sizeof text);
    hr_log(job->pipeline->host, level, "%s", text);
}

bool hr_job_has_finished(const hr_job *job) {
    return job->was_current || (job->flow != NULL && hr_flow_has_finished(job->flow));
}

/* A part is first taken from whoever had it last. */
static hr_status open_store(hr_job *self, hr_error *err) {
    const hr_pipeline_flow *definition = self->definition;
    const bool is_part = definition->spec.part.is_part;
    hr_assignment *assignment = self->assignment;
    HR_TRY(hr_part_check_lease(&definition->spec.part, err));
    if (is_part && !self->has_term)
        HR_TRY(hr_term_begin(assignment->disk, definition->folder, &self->term, err));
    self->has_term = is_part;
    return hr_store_open(assignment->disk, is_part ? self->term.data : definition->folder,
                         HR_STORE_ALL, self->pipeline->host, &assignment->store, err);
}

static hr_status run_stored(hr_job *self, hr_error *err) {
    const hr_pipeline_flow *definition = self->definition;
    hr_assignment *assignment = self->assignment;
    if (assignment->store == NULL) HR_TRY(open_store(self, err));
    if (definition->spec.replaces)
        HR_TRY(hr_view_begin(self->pipeline, definition, assignment->store, self->pins,
                             &self->was_current, err));
    if (self->was_current) return HR_OK;
    HR_TRY(hr_store_check_exists(assignment->store, err));
    return hr_flow_run(self->flow, assignment->disk, assignment->store, err);
}

static hr_status attempt(hr_job *self, hr_error *err) {
    hr_assignment *assignment = self->assignment;
    self->own_home = *self->home;
    self->own_home.own_workers = &self->own_workers;
    self->own_home.own_offset = self->own_number * hr_workers_count(self->home->workers);
    if (!hr_meter_prepare(&self->meter, &self->definition->spec)) return HR_FAIL_MEMORY(err);
    hr_flow *flow = hr_flow_new(&self->definition->spec, &self->own_home, self->first_worker);
    if (flow != NULL) hr_flow_use_meter(flow, &self->meter);
    pthread_mutex_lock(&self->lock);
    hr_flow_metrics so_far;
    measure(self, &so_far);
    if (self->flow != NULL && hr_flow_has_finished(self->flow)) self->earlier = so_far;
    self->counted = count_all(self);
    hr_flow_free(self->flow);
    self->flow = flow;
    self->is_attempting = flow != NULL;
    if (flow != NULL && self->idle.is_stopping) hr_flow_stop(flow);
    pthread_mutex_unlock(&self->lock);
    if (flow == NULL) return HR_FAIL_MEMORY(err);

    self->was_current = false;
    hr_status status =
        self->definition->spec.may_block ? hr_flow_home_step_aside(&self->own_home, err) : HR_OK;
    if (status == HR_OK)
        status = self->definition->folder != NULL ? run_stored(self, err)
                                                  : hr_flow_run(flow, assignment->disk, NULL, err);
    const hr_manifest *stored =
        assignment->store == NULL ? NULL : hr_store_current(assignment->store);
    if (stored != NULL) self->stored_epochs = stored->epochs;
    hr_store_close(assignment->store);
    assignment->store = NULL;
    pthread_mutex_lock(&self->lock);
    self->is_attempting = false;
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* False if the pipeline is stopping. */
static bool pause_until(hr_job *self, int64_t deadline_us) {
    hr_control_sleep(&self->idle, deadline_us);
    return !self->idle.is_stopping;
}

/* An input can't replay, so a retry would go on without the rows since the last checkpoint. */
static bool would_lose_rows(const hr_job *self) {
    HR_FOR_EACH_INPUT(each, self->pipeline)
    if (hr_input_is_past(each, self->definition->spec.name, self->stored_epochs)) return true;
    return false;
}

/* A retry keeps its term, so it would only fail again. */
static bool was_replaced(const hr_job *self) {
    return self->has_term && hr_term_is_over(self->assignment->disk, self->term.data);
}

static hr_status run(hr_job *self, bool is_proven, hr_error *err) {
    const char *name = self->definition->spec.name;
    const int64_t most_retries = self->definition->max_retries;
    int64_t retries = 0, pause_us = FIRST_PAUSE_US, remind_us = 0;
    for (;;) {
        const hr_status status = attempt(self, err);
        if (self->definition->folder == NULL ||
            (status != HR_ERR_IO && status != HR_ERR_DATA && status != HR_ERR_OUTAGE) ||
            would_lose_rows(self) || was_replaced(self))
            return status;
        hr_flow_metrics metrics;
        hr_flow_measure(self->flow, &metrics);
        is_proven |= metrics.state == HR_FLOW_RUNNING;
        if (hr_flow_has_checkpointed(self->flow)) {
            retries = remind_us = 0;
            pause_us = FIRST_PAUSE_US;
        }
        if (status == HR_ERR_OUTAGE && !is_proven) return status;
        const bool waits = status == HR_ERR_OUTAGE && self->pipeline->is_continuous;
        /* Waiting for a broker is a clean place to be stopped in. */
        if (!pause_until(self, 0))
            return waits && metrics.state != HR_FLOW_RUNNING ? HR_OK : status;
        if (!waits && retries++ == most_retries) return status;

        hr_job_enter(self, HR_FLOW_STARTING, err);
        hr_error warning = *err;
        warning.hint[0] = '\0';
        if (waits)
            hr_error_prefix(&warning, "flow \"%s\" waits for an outage to end: ", name);
        else
            hr_error_prefix(&warning,
                            "flow \"%s\" will be retried (%" PRId64 " of %" PRId64 "): ", name,
                            retries, most_retries);
        if (!waits || hr_now_us() >= remind_us) {
            hr_job_log(self, HR_LOG_WARNING, &warning);
            remind_us = waits ? hr_now_us() + OUTAGE_REMINDER_US : 0;
        }
        if (!pause_until(self, hr_now_us() + pause_us)) return waits ? HR_OK : status;
        pause_us = HR_MIN(pause_us * 2, LONGEST_PAUSE_US);
    }
}

/* How far the tables that the flow reads have come. */
static int64_t inputs_as_of(const hr_pipeline_flow *flow) {
    int64_t as_of_us = HR_NEVER;
    for (uint32_t i = 0; i < flow->spec.table_count; i++) {
        const int64_t own_us = hr_feed_as_of(flow->spec.tables[i]->feed);
        as_of_us = HR_MIN(as_of_us, own_us);
    }
    return as_of_us;
}

void hr_job_tell_feed(const hr_job *job, int64_t as_of_us) {
    const hr_flow_spec *spec = &job->definition->spec;
    /* Recovery may have finished a commit that no one has been told of. */
    if (spec->feed != NULL)
        hr_feed_report(spec->feed, spec->feed_writer, as_of_us, !job->was_current);
}

static hr_status refresh_continuously(hr_job *self, bool is_proven, hr_error *err) {
    for (; !self->idle.is_stopping; is_proven = true) {
        const int64_t began_us = hr_now_us(), as_of_us = inputs_as_of(self->definition);
        HR_TRY(run(self, is_proven, err));
        if (!hr_job_has_finished(self)) break;
        hr_job_enter(self, HR_FLOW_RUNNING, NULL); /* Also if the view was current. */
        hr_job_tell_feed(self, HR_MIN(began_us, as_of_us));
        if (!atomic_exchange(&self->has_refreshed, true)) self->refreshed(self);
        hr_control_pause(&self->idle, began_us, self->definition->spec.interval_us,
                         !self->was_current, self->definition->predecessors.size > 0);
    }
    return HR_OK;
}

static hr_status follow_inputs(hr_job *self, hr_error *err) {
    const hr_flow_spec *spec = &self->definition->spec;
    hr_listener *listeners = hr_control_listen(&self->idle, spec->tables, spec->table_count, true);
    if (listeners == NULL) return HR_FAIL_MEMORY(err);
    const hr_status status = refresh_continuously(self, spec->part.is_part, err);
    hr_control_unlisten(listeners, spec->tables, spec->table_count);
    return status;
}

hr_status hr_job_perform(hr_job *self, bool is_proven, hr_error *err) {
    const hr_flow_spec *spec = &self->definition->spec;
    if (spec->replaces && self->pipeline->is_continuous) return follow_inputs(self, err);
    HR_TRY(run(self, is_proven, err));
    if (hr_job_has_finished(self))
        hr_job_tell_feed(self, spec->is_once && !spec->replaces ? HR_NEVER
                                                                : inputs_as_of(self->definition));
    return HR_OK;
}
