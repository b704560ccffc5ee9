/* job.h: one flow through one run of its pipeline: attempts, and the pauses between them.
 * Threads: the flow's control thread runs it. Stop, fail, measure and report are for any thread. */
#pragma once

#include "kernel/pipeline/agenda.h"
#include "kernel/runtime/control.h"
#include "kernel/runtime/meter.h"

typedef struct hr_job {
    /* Set by the caller, in an otherwise zeroed job, before hr_job_init. */
    const hr_pipeline *pipeline;
    const hr_pipeline_flow *definition;
    hr_assignment *assignment;
    const hr_flow_home *home;
    hr_shared *pins;
    /* The flow's thread calls it, holding no lock, when a report would show another state. */
    void (*changed)(struct hr_job *job);
    void (*refreshed)(struct hr_job *job); /* Likewise, after a view's first refresh. */
    uint32_t own_number;                   /* From 1, and no other job's. */
    uint32_t first_worker;

    hr_meter meter;
    hr_flow_home own_home;
    hr_workers *own_workers; /* NULL until the flow, or a query in its callback, may block. */
    hr_control idle;         /* What it waits on between attempts. */
    bool was_current;        /* The last attempt found a view that needed no refresh. */
    uint64_t stored_epochs;  /* What the checkpoint counted after the last attempt. */
    atomic_bool has_refreshed;
    hr_buffer term; /* A part's: the folder of its store, once it has begun one. */
    bool has_term;  /* No one else is known to have begun another since. */

    pthread_mutex_t lock; /* Guards what follows. */
    hr_flow *flow;        /* Of the latest attempt. */
    bool is_attempting;
    hr_flow_metrics earlier; /* The counts of a view's earlier refreshes. */
    hr_flow_report counted;  /* The counts of all earlier attempts, and the state that is shown. */
    char error[sizeof(hr_error) + 64]; /* Empty unless it has failed, or is being retried. */
} hr_job;

void hr_job_init(hr_job *job);
void hr_job_destroy(hr_job *job);

/* Runs the flow, or keeps the view refreshed, retrying it from its last checkpoint. `is_proven`
 * says that it has run before, or has waited its turn. Otherwise a broker that it can't reach is
 * more likely mistyped than down. */
hr_status hr_job_perform(hr_job *self, bool is_proven, hr_error *err);
void hr_job_rearm(hr_job *job); /* After that, and any stop: it may be performed again. */
void hr_job_tell_feed(const hr_job *job, int64_t as_of_us); /* If its table has readers. */
bool hr_job_has_finished(const hr_job *job); /* After it was performed: it was not stopped short. */

void hr_job_stop(hr_job *job);
void hr_job_fail(hr_job *job, const hr_error *err);
/* True during an attempt, and only then is the state filled in. */
bool hr_job_measure(hr_job *job, hr_flow_metrics *out);
/* Sets the state that reports show. `err` is why it has failed, or is starting again; else NULL. */
void hr_job_enter(hr_job *job, hr_flow_state state, const hr_error *err);
hr_flow_state hr_job_state(hr_job *job); /* That one. */
/* Gives its state, its counts of rows, its watermark and its size, and zeroes the rest. Without an
 * arena it leaves the error out. */
void hr_job_report(hr_job *job, hr_arena *arena, hr_flow_report *out);
const char *hr_flow_state_name(hr_flow_state state);
void hr_job_log(const hr_job *job, hr_log_level level, const hr_error *err);
