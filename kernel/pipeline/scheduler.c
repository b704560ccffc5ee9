/* Each flow's thread pins its start, waits until all have and until its turn has come, and then
 * runs its job. */
#include "kernel/pipeline/scheduler.h"

#include <inttypes.h>
#include <strings.h>

#include "kernel/base/shared.h"
#include "kernel/base/thread.h"
#include "kernel/pipeline/event_log.h"
#include "kernel/pipeline/group.h"
#include "kernel/pipeline/hosted.h"
#include "kernel/pipeline/job.h"
#include "kernel/pipeline/member_report.h"
#include "kernel/pipeline/reset.h"

/* How often a waiting ONCE flow looks whether the writers of a table have caught up. */
#define CATCH_UP_POLL_US (20 * HR_MILLISECOND)

typedef struct member {
    hr_job job;
    hr_scheduler *scheduler;
    struct member *leader; /* Leads to one member for all that DEPENDS ON connects. */
    hr_thread thread;
    bool has_thread;

    /* Under the scheduler's lock. */
    hr_flow_state state;
    bool has_refreshed;            /* A view, at least once in this run. */
    const struct member *unpinned; /* In a leader: one of its members could not be pinned. */
    const struct member *blocker;  /* Why it does not start, unless that is a stop. */
} member;

struct hr_scheduler {
    hr_pipeline *pipeline;
    hr_agenda agenda;
    hr_workers *workers;
    hr_fibers *_Atomic fibers; /* If the host steps them. */
    pthread_t stepper;         /* Set before `fibers`. */
    hr_shared shared, pins;
    hr_budget budget;
    hr_flow_home home;
    int64_t started_us;
    hr_group *_Atomic group; /* NULL for a lone process. Set under the lock. */
    hr_event_log *events;    /* From the start until the last flow ends; NULL if it is off. */

    pthread_mutex_t lock; /* Guards what follows. */
    hr_cond changed;
    bool is_stopping;
    int64_t started_wall_us; /* 0 until then. */
    size_t unpinned_count, unended_count;
    atomic_size_t running_count;
    hr_error first_error;
    size_t member_count;
    member members[];
};

#define FOR_EACH_MEMBER(each, scheduler)      \
    for (member *each = (scheduler)->members; \
         each < (scheduler)->members + (scheduler)->member_count; each++)

static member *leader_of(member *self) {
    while (self->leader != self) self = self->leader = self->leader->leader;
    return self;
}

static void log_change(hr_job *job) {
    const member *self = (const member *)job;
    hr_event_log_note(self->scheduler->events, (size_t)(self - self->scheduler->members));
}

static void note_refresh(hr_job *job) {
    member *self = (member *)job;
    pthread_mutex_lock(&self->scheduler->lock);
    self->has_refreshed = true;
    hr_cond_wake(&self->scheduler->changed);
    pthread_mutex_unlock(&self->scheduler->lock);
}

hr_scheduler *hr_scheduler_new(hr_pipeline *pipeline) {
    const size_t count = hr_pipeline_flow_count(pipeline);
    hr_scheduler *scheduler = hr_alloc_zeroed(1, sizeof(hr_scheduler) + count * sizeof(member));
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
    scheduler->member_count = count;
    for (size_t i = 0; i < count; i++) {
        member *each = &scheduler->members[i];
        *each = (member){{pipeline, hr_pipeline_flow_at(pipeline, i), &scheduler->agenda.flows[i],
                          &scheduler->home, &scheduler->pins, log_change, note_refresh,
                          (uint32_t)i + 1, (uint32_t)i},
                         scheduler,
                         each,
                         .state = HR_FLOW_STARTING};
        hr_job_init(&each->job);
    }
    FOR_EACH_MEMBER (each, scheduler) {
        HR_FOR_EACH_EDGE (edge, each->job.definition) {
            if (edge->dataset != NULL) continue;
            member *leader = leader_of(each);
            leader_of(&scheduler->members[edge->flow])->leader = leader;
        }
    }
    FOR_EACH_MEMBER (each, scheduler) each->leader = leader_of(each);
    return scheduler;
}

void hr_scheduler_free(hr_scheduler *scheduler) {
    if (scheduler == NULL) return;
    hr_fibers *outer = hr_fibers_enter(scheduler->fibers);
    hr_scheduler_stop(scheduler);
    FOR_EACH_MEMBER (each, scheduler)
        if (each->has_thread) hr_thread_join(each->thread);
    hr_event_log_finish(scheduler->events, true); /* If no flow's thread started. */
    if (scheduler->group != NULL) hr_group_close(scheduler->group);
    hr_free(scheduler->group);
    FOR_EACH_MEMBER (each, scheduler) hr_job_destroy(&each->job);
    hr_shared_destroy(&scheduler->shared);
    hr_shared_destroy(&scheduler->pins);
    hr_workers_free(scheduler->workers);
    hr_fibers_enter(outer);
    hr_agenda_free(&scheduler->agenda);
    hr_cond_destroy(&scheduler->changed);
    pthread_mutex_destroy(&scheduler->lock);
    hr_free(scheduler);
}

hr_agenda *hr_scheduler_agenda(hr_scheduler *scheduler) { return &scheduler->agenda; }

static void weigh(hr_job *job, hr_job **largest, uint64_t *largest_bytes) {
    hr_flow_metrics metrics;
    if (!hr_job_measure(job, &metrics) || metrics.state_bytes <= *largest_bytes) return;
    *largest = job;
    *largest_bytes = metrics.state_bytes;
}

static void fail_largest(void *context) {
    hr_scheduler *scheduler = context;
    const hr_group *group = scheduler->group;
    hr_job *largest = NULL;
    uint64_t largest_bytes = 0;
    FOR_EACH_MEMBER (each, scheduler) {
        weigh(&each->job, &largest, &largest_bytes);
        if (group == NULL) continue;
        HR_FOR_EACH_PART (part, &group->flows[each - scheduler->members])
            weigh(&part->job, &largest, &largest_bytes);
    }
    /* A flow that has failed already gives its memory back before it stops attempting. */
    if (largest == NULL || scheduler->budget.used_bytes <= scheduler->budget.limit_bytes) return;
    hr_error err;
    (void)HR_FAIL(&err, HR_ERR_MEMORY,
                  "state passed the memory limit of %.1f MiB, and this flow's is the largest, "
                  "at %.1f MiB",
                  (double)scheduler->budget.limit_bytes / (1 << 20),
                  (double)largest_bytes / (1 << 20));
    hr_error_hint(&err, "Its last checkpoint is intact. Raise --memory-limit, or let old "
                        "groups expire with a watermark and a window.");
    hr_job_fail(largest, &err);
}

typedef enum turn { TURN_NOW, TURN_LATER, TURN_WHEN_CAUGHT_UP, TURN_NEVER } turn;

/* In a continuous pipeline a reader runs alongside its dataset's writers. But it must not take a
 * view for empty before that is computed, nor, if it reads only once, a table that is still behind.
 */
static turn turn_after(const member *self, const hr_pipeline_edge *edge) {
    const hr_scheduler *scheduler = self->scheduler;
    const member *before = &scheduler->members[edge->flow];
    const hr_flow_spec *spec = &self->job.definition->spec;
    const bool is_alongside = edge->dataset != NULL && scheduler->pipeline->is_continuous;
    const bool reads_once = spec->is_once && !spec->replaces;
    if (is_alongside && !reads_once && (before->has_refreshed || !hr_target_is_view(edge->dataset)))
        return TURN_NOW;
    if (before->state == HR_FLOW_FAILED || before->state == HR_FLOW_BLOCKED) return TURN_NEVER;
    if (before->state >= HR_FLOW_DONE) return TURN_NOW;
    if (!is_alongside || !reads_once) return TURN_LATER;
    return hr_feed_as_of(edge->dataset->table->feed) >= scheduler->started_us ? TURN_NOW
                                                                              : TURN_WHEN_CAUGHT_UP;
}

/* With the lock held. `*blocker` is the cause of TURN_NEVER. */
static turn turn_of(const member *self, const member **blocker) {
    /* If a backfill ran although the live flow has no start, what arrived meanwhile would be lost.
     */
    *blocker = self->leader->unpinned;
    if (*blocker != NULL) return TURN_NEVER;
    turn latest = self->scheduler->unpinned_count > 0 ? TURN_LATER : TURN_NOW;
    HR_FOR_EACH_EDGE (edge, self->job.definition) {
        const turn next = turn_after(self, edge);
        if (next == TURN_NEVER) *blocker = &self->scheduler->members[edge->flow];
        if (next == TURN_NEVER) return next;
        latest = HR_MAX(latest, next);
    }
    return latest;
}

/* With the lock held. Lists the flows that it has to wait for, or that have blocked it. */
static void list_awaited(const member *self, hr_arena *arena, hr_flow_report *out) {
    const char **names =
        HR_ARENA_ARRAY(arena, const char *,
                       1 + HR_BUFFER_COUNT(&self->job.definition->predecessors, hr_pipeline_edge));
    out->waits_for = names;
    if (names == NULL) return;
    if (out->state == HR_FLOW_BLOCKED && self->blocker != NULL)
        names[out->waits_for_count++] = self->blocker->job.definition->spec.name;
    if (out->state != HR_FLOW_WAITING) return;
    HR_FOR_EACH_EDGE (edge, self->job.definition) {
        const char *name = self->scheduler->members[edge->flow].job.definition->spec.name;
        bool is_wanted = turn_after(self, edge) != TURN_NOW;
        for (size_t i = 0; i < out->waits_for_count; i++) is_wanted &= names[i] != name;
        if (is_wanted) names[out->waits_for_count++] = name;
    }
}

static const hr_flow_report *report_flow(void *context, size_t index, hr_arena *arena) {
    hr_scheduler *scheduler = context;
    hr_group *group = scheduler->group;
    hr_flow_report *flow = group != NULL ? hr_member_report_flow(group, index, arena)
                                         : hr_report_flow(&scheduler->members[index].job, arena);
    if (flow == NULL) return NULL;
    pthread_mutex_lock(&scheduler->lock);
    list_awaited(&scheduler->members[index], arena, flow);
    pthread_mutex_unlock(&scheduler->lock);
    return arena->failed ? NULL : flow;
}

static bool has_to_wait(const member *self) {
    bool waits = false;
    pthread_mutex_lock(&self->scheduler->lock);
    HR_FOR_EACH_EDGE (edge, self->job.definition) waits |= turn_after(self, edge) != TURN_NOW;
    pthread_mutex_unlock(&self->scheduler->lock);
    return waits;
}

/* False if the flow must not start. */
static bool await_turn(member *self) {
    hr_scheduler *scheduler = self->scheduler;
    const member *blocker = NULL;
    if (has_to_wait(self)) hr_job_enter(&self->job, HR_FLOW_WAITING, NULL);
    pthread_mutex_lock(&scheduler->lock);
    if (self->job.definition->predecessors.size > 0) self->state = HR_FLOW_WAITING;
    /* Rows that an input has taken are delivered, however early the stop comes. */
    const bool must_drain =
        self->job.definition->predecessors.size == 0 && hr_flow_streams_input(self->job.definition);
    for (turn next; (must_drain || !scheduler->is_stopping) &&
                    (next = turn_of(self, &blocker)) != TURN_NOW && next != TURN_NEVER;)
        (void)hr_cond_wait_until(&scheduler->changed, &scheduler->lock,
                                 next == TURN_LATER ? HR_NEVER : hr_now_us() + CATCH_UP_POLL_US);
    const bool may_start = (must_drain || !scheduler->is_stopping) && blocker == NULL;
    const bool is_unpinned = self->leader->unpinned != NULL;
    self->state = self->job.definition->spec.replaces ? HR_FLOW_RUNNING : HR_FLOW_STARTING;
    self->blocker = blocker;
    pthread_mutex_unlock(&scheduler->lock);
    if (may_start) hr_job_enter(&self->job, HR_FLOW_STARTING, NULL);
    if (blocker != NULL)
        hr_log(scheduler->pipeline->host, HR_LOG_WARNING,
               "flow \"%s\" does not start, because flow \"%s\" did not %s",
               self->job.definition->spec.name, blocker->job.definition->spec.name,
               is_unpinned ? "find where to start" : "complete");
    return may_start;
}

static hr_status pin(member *self, hr_error *err) {
    hr_scheduler *scheduler = self->scheduler;
    const hr_assignment *assignment = self->job.assignment;
    hr_status status = HR_OK;
    if (assignment->store != NULL && !self->job.definition->spec.replaces)
        status = hr_pin_flow(scheduler->pipeline, self->job.definition, assignment->store,
                             &scheduler->pins, err);
    /* A damaged checkpoint still holds its flow's start; one that could not be read may not. */
    const bool lacks_start = status != HR_OK || (assignment->failure != NULL &&
                                                 assignment->failure->status != HR_ERR_CHECKPOINT);
    pthread_mutex_lock(&scheduler->lock);
    if (lacks_start && self->leader->unpinned == NULL) self->leader->unpinned = self;
    if (--scheduler->unpinned_count == 0) hr_cond_wake(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    if (assignment->failure == NULL) return status;
    *err = *assignment->failure;
    return err->status;
}

static hr_flow_state skip_completed(member *self, hr_store *store, hr_error *err) {
    const hr_manifest *stored = hr_store_current(store);
    /* Likely another pipeline's flow of the same name. */
    if (strcasecmp(stored->target, self->job.definition->spec.target) != 0)
        hr_log(self->scheduler->pipeline->host, HR_LOG_WARNING,
               "flow \"%s\" does not run, because it has completed before, though into sink "
               "\"%s\"; each pipeline needs its own --storage, and `headrace reset %s` runs it "
               "again",
               stored->flow, stored->target, stored->flow);
    if (hr_store_settle(store, false, err) != HR_OK) return HR_FLOW_FAILED;
    hr_job_tell_feed(&self->job, HR_NEVER);
    return HR_FLOW_SKIPPED;
}

static hr_flow_state perform(member *self, hr_error *err) {
    const hr_pipeline *pipeline = self->scheduler->pipeline;
    const hr_pipeline_flow *definition = self->job.definition;
    const hr_flow_spec *spec = &definition->spec;
    hr_store *store = self->job.assignment->store;
    const bool is_new = store == NULL || hr_needs_pin(definition, store);
    if (pin(self, err) != HR_OK) return HR_FLOW_FAILED;
    const hr_manifest *stored = store == NULL ? NULL : hr_store_current(store);
    const bool is_complete =
        !spec->replaces && stored != NULL && stored->is_complete && !hr_store_is_in_doubt(store);
    if (!hr_pipeline_runs(pipeline, definition)) {
        if (is_complete || !spec->is_once || spec->replaces) hr_job_tell_feed(&self->job, HR_NEVER);
        return HR_FLOW_SKIPPED;
    }
    if (is_complete) return skip_completed(self, store, err);
    const bool is_proven =
        spec->depends_on != NULL || (!is_new && stored != NULL && stored->epochs > 0);
    if (!await_turn(self)) return HR_FLOW_BLOCKED;
    if (hr_job_perform(&self->job, is_proven, err) != HR_OK) return HR_FLOW_FAILED;
    return self->job.was_current && !pipeline->is_continuous ? HR_FLOW_SKIPPED : HR_FLOW_DONE;
}

/* The group's founder has pinned it. */
static hr_flow_state perform_in_group(member *self, hr_error *err) {
    hr_scheduler *scheduler = self->scheduler;
    if (!await_turn(self)) return HR_FLOW_BLOCKED;
    return hr_group_run(scheduler->group, (size_t)(self - scheduler->members), err) == HR_OK
               ? HR_FLOW_DONE
               : HR_FLOW_FAILED;
}

/* With the lock held. Whoever has waited for the flows then finds the event log complete. */
static void end_run(hr_scheduler *scheduler) {
    const bool was_stopped = scheduler->is_stopping;
    if (scheduler->group != NULL) hr_group_stop(scheduler->group);
    hr_event_log *events = scheduler->events;
    scheduler->events = NULL;
    pthread_mutex_unlock(&scheduler->lock);
    hr_event_log_finish(events, was_stopped);
    pthread_mutex_lock(&scheduler->lock);
}

static void *run_member(void *argument) {
    member *self = argument;
    hr_scheduler *scheduler = self->scheduler;
    hr_error err;
    const hr_flow_state state =
        scheduler->group != NULL ? perform_in_group(self, &err) : perform(self, &err);
    hr_job_enter(&self->job, state, state == HR_FLOW_FAILED ? &err : NULL);
    if (state == HR_FLOW_FAILED) {
        if (self->job.definition->folder != NULL)
            hr_error_prefix(&err, "flow \"%s\" failed: ", self->job.definition->spec.name);
        hr_job_log(&self->job, HR_LOG_ERROR, &err);
    }
    HR_FOR_EACH_INPUT(each, scheduler->pipeline)
    hr_input_retire(each, self->job.definition->spec.name, state == HR_FLOW_FAILED);
    pthread_mutex_lock(&scheduler->lock);
    self->state = state;
    if (state == HR_FLOW_FAILED && scheduler->first_error.status == HR_OK)
        scheduler->first_error = err;
    if (--scheduler->unended_count == 0) end_run(scheduler);
    scheduler->running_count--;
    hr_cond_wake(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static void give_up(void *scheduler) { hr_scheduler_stop(scheduler); }

static hr_status join_group(hr_scheduler *scheduler, hr_error *err) {
    hr_job **jobs = HR_ARENA_ARRAY(&scheduler->agenda.arena, hr_job *, scheduler->member_count);
    hr_group *group = jobs == NULL ? NULL : HR_NEW(hr_group, 1);
    if (group == NULL) return HR_FAIL_MEMORY(err);
    FOR_EACH_MEMBER (each, scheduler) jobs[each - scheduler->members] = &each->job;
    *group = (hr_group){&scheduler->agenda, &scheduler->home, &scheduler->pins, give_up, scheduler};
    if (hr_group_open(group, jobs, err) != HR_OK) {
        hr_group_close(group);
        hr_free(group);
        return err->status;
    }
    pthread_mutex_lock(&scheduler->lock);
    scheduler->group = group;
    if (scheduler->is_stopping) hr_group_stop(group);
    pthread_mutex_unlock(&scheduler->lock);
    return HR_OK;
}

static hr_status start(hr_scheduler *scheduler, uint32_t workers, hr_error *err) {
    const hr_pipeline *pipeline = scheduler->pipeline;
    hr_engine_settings *settings = &scheduler->pipeline->engine;
    if (workers == HR_STEPPED && settings->group != NULL)
        return HR_FAIL(err, HR_ERR_USAGE, "an engine that its host steps can't run as a group");
    /* For io_uring's work on files, Linux would add threads to the process. */
    if (workers == HR_STEPPED && settings->loop == HR_LOOP_AUTO) settings->loop = HR_LOOP_EPOLL;
    HR_TRY(workers == HR_STEPPED ? hr_workers_open_stepped(settings->loop, &scheduler->workers, err)
                                 : hr_workers_start(workers, settings->loop, settings->spin_us,
                                                    &scheduler->workers, err));
    scheduler->stepper = pthread_self();
    scheduler->fibers = hr_workers_fibers(scheduler->workers);
    hr_fibers_enter(scheduler->fibers);
    if (scheduler->fibers != NULL) scheduler->fibers->waits_for_disk = true;
    scheduler->budget.limit_bytes = hr_settings_memory_bytes(settings);
    scheduler->budget.exceeded = fail_largest;
    scheduler->budget.context = scheduler;
    scheduler->home = (hr_flow_home){pipeline->registry, scheduler->workers, pipeline->host,
                                     &scheduler->shared, &scheduler->budget, settings->loop};
    HR_TRY(hr_agenda_prepare(&scheduler->agenda, &scheduler->home, err));
    scheduler->started_us = hr_now_us();
    HR_TRY(hr_inputs_start(pipeline, workers == HR_STEPPED, err));
    if (settings->group != NULL) HR_TRY(join_group(scheduler, err));
    const char *name = settings->group != NULL ? scheduler->group->membership.member : NULL;
    if (scheduler->agenda.lock.fd >= 0)
        HR_TRY(hr_event_log_start(pipeline, name, report_flow, scheduler, &scheduler->events, err));

    hr_status status = HR_OK;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->started_wall_us = hr_wall_us();
    scheduler->unpinned_count = scheduler->group != NULL ? 0 : scheduler->member_count;
    FOR_EACH_MEMBER (each, scheduler) {
        if (status == HR_OK)
            status = hr_thread_start(&each->thread, "hr-flow", run_member, each, err);
        each->has_thread = status == HR_OK;
        scheduler->running_count += each->has_thread;
        scheduler->unended_count += each->has_thread;
        /* A flow that drains an input would wait for it even after the stop. */
        scheduler->unpinned_count -= !each->has_thread && scheduler->group == NULL;
        if (!each->has_thread) each->leader->unpinned = each;
    }
    pthread_mutex_unlock(&scheduler->lock);
    return status;
}

hr_status hr_scheduler_start(hr_scheduler *scheduler, uint32_t workers, hr_error *err) {
    hr_fibers *outer = hr_fibers_enter(NULL);
    const hr_status status = start(scheduler, workers, err);
    if (status != HR_OK) hr_scheduler_stop(scheduler);
    hr_fibers *fibers = scheduler->fibers;
    if (fibers != NULL) {
        /* So that the flows are running by the time that the host pushes its first row. */
        while (!hr_fibers_are_waiting(fibers)) (void)hr_fibers_run(fibers);
        fibers->waits_for_disk = false;
    }
    hr_fibers_enter(outer);
    return status;
}

hr_step_result hr_scheduler_step(hr_scheduler *scheduler, int64_t timeout_us) {
    hr_fibers *fibers = scheduler->fibers;
    if (scheduler->running_count == 0 || fibers == NULL) return HR_STEP_ENDED;
    if (hr_workers_are_stepping(scheduler->workers)) return HR_STEP_BUSY;
    hr_fibers *outer = hr_fibers_enter(fibers);
    const bool has_more = hr_workers_step(scheduler->workers, timeout_us);
    hr_fibers_enter(outer);
    if (scheduler->running_count == 0) return HR_STEP_ENDED;
    return has_more ? HR_STEP_BUSY : HR_STEP_IDLE;
}

void hr_scheduler_stop(hr_scheduler *scheduler) {
    HR_FOR_EACH_INPUT(each, scheduler->pipeline) hr_input_stop(each);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_stopping = true;
    FOR_EACH_MEMBER (each, scheduler) hr_job_stop(&each->job);
    if (scheduler->group != NULL) hr_group_stop(scheduler->group);
    hr_cond_wake(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
}

/* NULL unless this thread steps the engine. */
static hr_fibers *own_fibers(const hr_scheduler *scheduler) {
    hr_fibers *fibers = scheduler->fibers;
    return fibers != NULL && pthread_equal(scheduler->stepper, pthread_self()) ? fibers : NULL;
}

bool hr_scheduler_wait(hr_scheduler *scheduler, int64_t deadline_us) {
    hr_fibers *fibers = own_fibers(scheduler);
    /* A callback would wait for itself. */
    if (fibers != NULL && hr_workers_are_stepping(scheduler->workers)) return false;
    hr_fibers *outer = hr_fibers_enter(fibers);
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->running_count > 0 &&
           hr_cond_wait_until(&scheduler->changed, &scheduler->lock, deadline_us))
        continue;
    const bool is_over = scheduler->running_count == 0;
    pthread_mutex_unlock(&scheduler->lock);
    hr_fibers_enter(outer);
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
    member *measured = &scheduler->members[flow];
    pthread_mutex_lock(&scheduler->lock);
    if (scheduler->group != NULL)
        hr_member_measure(&scheduler->group->flows[flow], out);
    else if (!hr_job_measure(&measured->job, out) || measured->state == HR_FLOW_RUNNING)
        out->state = measured->state;
    pthread_mutex_unlock(&scheduler->lock);
    out->name = measured->job.definition->statement->name.text;
}

const hr_report *hr_scheduler_report(hr_scheduler *scheduler) {
    hr_owned_report *owned = HR_NEW(hr_owned_report, 1);
    if (owned == NULL) return NULL;
    hr_report *report = &owned->report;
    const hr_flow_report **flows =
        HR_ARENA_NEW(&owned->arena, const hr_flow_report *, scheduler->member_count);
    pthread_mutex_lock(&scheduler->lock);
    const bool has_started = scheduler->started_wall_us != 0;
    *report = (hr_report){scheduler->pipeline->engine.name,
                          hr_wall_us(),
                          has_started ? scheduler->started_wall_us : HR_UNKNOWN,
                          .is_healthy = true,
                          .is_ready = has_started && !scheduler->is_stopping,
                          .is_stopping = scheduler->is_stopping,
                          .memory_limit_bytes = has_started ? scheduler->budget.limit_bytes : 0,
                          .flows = flows,
                          .flow_count = scheduler->member_count};
    pthread_mutex_unlock(&scheduler->lock);
    hr_group *group = scheduler->group;
    if (group != NULL) report->group = hr_member_report_group(group, &owned->arena);
    for (size_t i = 0; flows != NULL && i < report->flow_count; i++) {
        if ((flows[i] = report_flow(scheduler, i, &owned->arena)) == NULL) break;
        report->is_healthy &= flows[i]->state != HR_FLOW_FAILED;
        report->is_ready &= flows[i]->is_ready;
    }
    if (!owned->arena.failed) return report;
    hr_report_free(report);
    return NULL;
}

hr_status hr_scheduler_look_up(hr_scheduler *scheduler, const char *flow, hr_look_up wanted,
                               hr_buffer *out, hr_error *err) {
    const hr_pipeline_flow *found = hr_pipeline_find_flow(scheduler->pipeline, flow);
    if (found == NULL) return HR_FAIL(err, HR_ERR_QUERY, "there is no flow \"%s\"", flow);
    hr_fibers *fibers = own_fibers(scheduler);
    if (fibers != NULL && hr_workers_are_stepping(scheduler->workers))
        return HR_FAIL(err, HR_ERR_USAGE, "a callback of a stepped engine can't look up a key");
    hr_job *job = &scheduler->members[hr_pipeline_flow_index(scheduler->pipeline, found)].job;
    wanted.group = scheduler->group;
    hr_fibers *outer = hr_fibers_enter(fibers);
    const hr_status status = hr_job_look_up(job, wanted, out, err);
    hr_fibers_enter(outer);
    return status;
}
