#include "kernel/pipeline/group.h"

#include <inttypes.h>
#include <unistd.h>

#define TICK_US (50 * HR_MILLISECOND)
#define HURRIED_TICK_US (5 * HR_MILLISECOND) /* While the group waits for this member. */
#define RECLAIM_PAUSE_US HR_SECOND
#define FAILURE_PAUSE_US (30 * HR_SECOND)

static const hr_host *host_of(const hr_group *group) { return group->agenda->pipeline->host; }

static bool is_stopping(hr_group *group) {
    pthread_mutex_lock(&group->lock);
    const bool answer = group->is_stopping;
    pthread_mutex_unlock(&group->lock);
    return answer;
}

static bool is_wanted(hr_group *group, const hr_group_flow *flow) {
    pthread_mutex_lock(&group->lock);
    const bool answer = flow->may_run && !group->is_stopping && !flow->is_done;
    pthread_mutex_unlock(&group->lock);
    return answer;
}

static void note_failure(hr_group *group, hr_group_flow *flow, const hr_error *err) {
    pthread_mutex_lock(&group->lock);
    if (flow->error.status == HR_OK) flow->error = *err;
    pthread_mutex_unlock(&group->lock);
}

static void give_up(hr_group *group, const hr_error *err) {
    HR_FOR_EACH_GROUP_FLOW (each, group)
        if (!each->is_done) note_failure(group, each, err);
    group->give_up(group->context);
}

/* ---- Parts ---- */

/* NULL if there is none. */
static const hr_part *failed_part(const hr_group_flow *flow) {
    HR_FOR_EACH_PART (each, flow)
        if (each->has_failed) return each;
    return NULL;
}

/* A member that ended would take its other flows down with it, and one that only gave the part up
 * would hold a shard that no one runs. So it ends only if nothing else is running, as a lone
 * process does, and otherwise tries again. */
static void judge_failure(hr_group *group, hr_group_flow *flow, hr_part *part) {
    bool runs_others = false;
    HR_FOR_EACH_GROUP_FLOW (each, group)
        runs_others |= each != flow && is_wanted(group, each) && failed_part(each) == NULL;
    part->has_failed = true;
    part->retry_us = hr_now_us() + FAILURE_PAUSE_US;
    if (!runs_others) {
        note_failure(group, flow, &part->error);
        group->give_up(group->context);
        return;
    }
    hr_error shown = part->error;
    hr_error_prefix(&shown,
                    "flow \"%s\" failed in shard %" PRIu32 ", and is tried again in %d seconds: ",
                    part->definition.spec.name, part->shard, (int)(FAILURE_PAUSE_US / HR_SECOND));
    hr_job_log(&part->job, HR_LOG_ERROR, &shown);
}

static void reap(hr_group *group, hr_group_flow *flow, hr_part *part) {
    hr_thread_join(part->thread);
    part->has_thread = false;
    if (part->is_lost || part->was_replaced || hr_now_us() >= group->lease_us) {
        /* If the shard is still ours, it was a member that had lost it who took it. */
        part->retry_us = part->is_lost ? 0 : hr_now_us() + RECLAIM_PAUSE_US;
    } else if (part->status == HR_OK) {
        flow->is_done |= part->segment == NULL && !part->definition.spec.replaces &&
                         (!part->is_stopping || hr_job_has_finished(&part->job));
    } else if (!part->is_stopping) {
        judge_failure(group, flow, part);
    } else if (is_stopping(group)) {
        note_failure(group, flow, &part->error);
    } else {
        hr_error shown = part->error;
        hr_error_prefix(&shown,
                        "flow \"%s\" hands shard %" PRIu32 " over as of its last checkpoint: ",
                        part->definition.spec.name, part->shard);
        hr_job_log(&part->job, HR_LOG_WARNING, &shown);
    }
}

static void tend_part(hr_group *group, hr_group_flow *flow, hr_part *part, bool may_run) {
    const hr_tenure tenure =
        group->has_lapsed ? HR_TENURE_LOST : group->membership.tenures[part->shard];
    if (part->has_thread && tenure == HR_TENURE_LOST && !part->is_lost) {
        hr_error err;
        (void)HR_FAIL(&err, HR_ERR_CHECKPOINT, "the shard has gone to another member");
        part->is_lost = true;
        hr_job_fail(&part->job, &err);
    }
    may_run &= tenure == HR_TENURE_HELD;
    if (part->has_thread && !may_run && !part->is_stopping) {
        part->is_stopping = true;
        hr_job_stop(&part->job);
    }
    if (part->has_thread && part->has_ended) {
        reap(group, flow, part);
    } else if (tenure == HR_TENURE_NONE) {
        part->has_failed = false;
        part->retry_us = 0;
    } else if (part->has_thread) {
        part->has_failed &= hr_job_state(&part->job) != HR_FLOW_RUNNING;
    } else if (may_run && hr_now_us() >= part->retry_us &&
               hr_part_start(part, &part->error) != HR_OK) {
        judge_failure(group, flow, part);
    }
}

static void show_state(const hr_group *group, hr_group_flow *flow) {
    const hr_part *failed = failed_part(flow);
    hr_flow_state state =
        group->joined != NULL && group->membership.is_admitted ? HR_FLOW_RUNNING : HR_FLOW_STARTING;
    HR_FOR_EACH_PART (each, flow)
        if (group->membership.tenures[each->shard] == HR_TENURE_HELD &&
            (!each->has_thread || hr_job_state(&each->job) != HR_FLOW_RUNNING))
            state = HR_FLOW_STARTING;
    if (failed != NULL) state = HR_FLOW_FAILED;
    if (state == flow->shown || (failed != NULL && failed->has_thread)) return;
    flow->shown = state;
    hr_job_enter(flow->job, state, failed != NULL ? &failed->error : NULL);
    if (state != HR_FLOW_RUNNING || flow->has_run || flow->parts->segment == NULL) return;
    flow->has_run = true;
    hr_log(host_of(group), HR_LOG_NOTICE, "flow \"%s\" is running",
           flow->job->definition->spec.name);
}

/* Marks the shards in which a part still runs. */
static void tend_flow(hr_group *group, hr_group_flow *flow, bool *is_busy) {
    const bool may_run = is_wanted(group, flow);
    HR_FOR_EACH_PART (each, flow) {
        tend_part(group, flow, each, may_run);
        is_busy[each->shard] |= each->has_thread;
    }
    if (may_run && !flow->is_done) show_state(group, flow);
}

static void end_flows(hr_group *group) {
    pthread_mutex_lock(&group->lock);
    HR_FOR_EACH_GROUP_FLOW (flow, group) {
        bool is_over = !flow->has_ended && (flow->is_done || group->is_stopping);
        HR_FOR_EACH_PART (each, flow) is_over &= !each->has_thread;
        flow->has_ended |= is_over;
        if (is_over) hr_cond_wake(&group->changed);
    }
    pthread_mutex_unlock(&group->lock);
}

/* ---- Membership ---- */

static void announce_shards(hr_group *group) {
    const hr_membership *membership = &group->membership;
    hr_buffer list = {0};
    bool has_changed = false;
    for (uint32_t shard = 0; shard < membership->shard_count; shard++) {
        const bool is_held = membership->tenures[shard] != HR_TENURE_NONE;
        has_changed |= is_held != group->is_announced[shard];
        group->is_announced[shard] = is_held;
    }
    for (uint32_t shard = 0; has_changed && shard < membership->shard_count; shard++)
        if (group->is_announced[shard])
            hr_buffer_printf(&list, "%s%" PRIu32, list.size > 0 ? ", " : "", shard);
    if (has_changed && hr_buffer_terminate(&list) != NULL)
        hr_log(host_of(group), HR_LOG_NOTICE, "member \"%s\" has %s%s of group \"%s\"",
               membership->member, list.size > 0 ? "shards " : "no shard", list.data,
               membership->group);
    hr_buffer_free(&list);
}

/* It ends a little before the session would, had this been the last heartbeat. */
static void renew_lease(hr_group *group) {
    const int64_t session_us = group->membership.session_us;
    group->lease_us = hr_now_us() + session_us - HR_MIN(session_us / 4, HR_SECOND);
}

static hr_status join(hr_group *group, hr_error *err) {
    HR_TRY(group->spreading->join(&group->membership, &group->joined, err));
    group->has_lapsed = false;
    renew_lease(group);
    return HR_OK;
}

static void leave(hr_group *group) {
    if (group->joined != NULL) group->spreading->leave(group->joined);
    group->joined = NULL;
}

/* A member that was held up can't tell whether it still is one, so it drops all and joins anew. */
static void follow_membership(hr_group *group, int64_t timeout_us) {
    hr_error err;
    hr_status status;
    if (group->joined != NULL) {
        status = group->spreading->poll(group->joined, timeout_us, &err);
        if (!group->has_lapsed && hr_now_us() >= group->lease_us) {
            group->has_lapsed = true;
            hr_log(host_of(group), HR_LOG_WARNING,
                   "member \"%s\" was held up for about as long as its session lasts, so it drops "
                   "its shards and joins again",
                   group->membership.member);
        }
        if (!group->has_lapsed) renew_lease(group);
    } else if ((status = join(group, &err)) == HR_ERR_OUTAGE) {
        hr_log(host_of(group), HR_LOG_WARNING, "member \"%s\" keeps trying to join: %s",
               group->membership.member, err.message);
        hr_sleep_us(RECLAIM_PAUSE_US);
        return;
    }
    if (status == HR_OK) return;
    group->has_lapsed = true;
    give_up(group, &err);
}

/* Writes the notices, and lets go of the shards that are asked back. True if some of those are
 * still busy. */
static bool settle_shards(hr_group *group, const bool *is_busy, bool is_leaving) {
    const hr_membership *membership = &group->membership;
    bool is_awaited = false, has_recalls = false;
    for (uint32_t shard = 0; shard < membership->shard_count; shard++) {
        const hr_tenure tenure = group->has_lapsed ? HR_TENURE_LOST : membership->tenures[shard];
        const bool is_going = is_leaving || tenure >= HR_TENURE_RECALLED;
        if (tenure == HR_TENURE_HELD || tenure == HR_TENURE_RECALLED)
            hr_group_post(group, shard, is_busy[shard] || !is_going);
        has_recalls |= is_going;
        is_awaited |= is_going && is_busy[shard];
    }
    if (is_awaited || !has_recalls || group->joined == NULL) return is_awaited;
    if (group->has_lapsed || is_leaving)
        leave(group);
    else
        group->spreading->release(group->joined);
    return false;
}

static void *keep(void *argument) {
    hr_group *group = argument;
    for (bool is_awaited = false, is_leaving = false; is_awaited || !is_leaving;) {
        is_leaving = is_stopping(group);
        if (group->joined != NULL || !is_leaving)
            follow_membership(group, is_awaited || is_leaving ? HURRIED_TICK_US : TICK_US);
        bool is_busy[HR_MAX_SHARDS] = {0};
        HR_FOR_EACH_GROUP_FLOW (each, group) tend_flow(group, each, is_busy);
        is_awaited = settle_shards(group, is_busy, is_leaving);
        if (!is_leaving) announce_shards(group);
        hr_group_post_spare(group, is_leaving);
        hr_group_read_notices(group);
        end_flows(group);
    }
    return NULL;
}

/* ---- The calls ---- */

static const char *name_member(hr_arena *arena) {
    char host[HR_LONGEST_PLAIN_NAME - 16] = "";
    (void)gethostname(host, sizeof host - 1);
    return hr_arena_printf(arena, "%.*s-%d", (int)strspn(host, HR_PLAIN_NAME_CHARACTERS), host,
                           (int)getpid());
}

/* The group is in the cluster of the first scan that can have one, or else in that of the settings.
 */
static void find_cluster(hr_group *group) {
    const hr_pipeline *pipeline = group->agenda->pipeline;
    HR_FOR_EACH_FLOW (flow, pipeline) {
        for (uint32_t i = 0; i < flow->spec.outline.scan_count; i++) {
            const hr_scan *scan = &flow->spec.outline.scans[i].node->scan;
            if ((group->spreading = scan->source->spreading) == NULL) continue;
            group->membership.options = scan->options;
            group->membership.settings = scan->settings;
            return;
        }
    }
    group->membership.settings = hr_pipeline_flow_at(pipeline, 0)->statement->settings;
    const hr_source_vtable *source;
    for (size_t i = 0; group->spreading == NULL &&
                       (source = hr_registry_at(pipeline->registry, HR_ENTRY_SOURCE, i)) != NULL;
         i++)
        group->spreading = source->spreading;
}

hr_status hr_group_open(hr_group *group, hr_job *const *jobs, hr_error *err) {
    const hr_pipeline *pipeline = group->agenda->pipeline;
    const hr_engine_settings *settings = &pipeline->engine;
    const hr_charter *charter = &group->agenda->charter;
    pthread_mutex_init(&group->lock, NULL);
    hr_cond_init(&group->changed);
    group->can_post = true;
    group->membership =
        (hr_membership){settings->group,
                        settings->member != NULL ? settings->member : name_member(&group->arena),
                        charter->storage_id,
                        charter->shard_count,
                        settings->session_us,
                        .host = pipeline->host};
    group->flows = HR_ARENA_NEW(&group->arena, hr_group_flow, hr_pipeline_flow_count(pipeline));
    if (group->flows == NULL || group->arena.failed) return HR_FAIL_MEMORY(err);
    HR_FOR_EACH_GROUP_FLOW (each, group) {
        each->job = jobs[each - group->flows];
        each->shown = HR_FLOW_STARTING;
        HR_TRY(hr_group_make_parts(group, each, err));
    }
    find_cluster(group);
    if (group->spreading == NULL)
        return HR_FAIL(err, HR_ERR_USAGE, "the engine has no source that can form a group");
    HR_TRY(join(group, err));
    HR_TRY(hr_thread_start(&group->keeper, "hr-group", keep, group, err));
    group->has_keeper = true;
    return HR_OK;
}

void hr_group_close(hr_group *group) {
    hr_group_stop(group);
    if (group->has_keeper) hr_thread_join(group->keeper);
    leave(group);
    if (group->flows != NULL)
        HR_FOR_EACH_GROUP_FLOW (each, group) hr_group_free_parts(each);
    hr_arena_free(&group->arena);
    hr_arena_free(&group->scratch);
    hr_arena_free(&group->notice_arena);
    hr_cond_destroy(&group->changed);
    pthread_mutex_destroy(&group->lock);
}

hr_status hr_group_run(hr_group *group, size_t index, hr_error *err) {
    hr_group_flow *flow = &group->flows[index];
    pthread_mutex_lock(&group->lock);
    flow->may_run = true;
    while (!flow->has_ended) hr_cond_wait(&group->changed, &group->lock);
    const hr_status status = flow->error.status;
    if (status != HR_OK) *err = flow->error;
    pthread_mutex_unlock(&group->lock);
    return status;
}

void hr_group_stop(hr_group *group) {
    pthread_mutex_lock(&group->lock);
    group->is_stopping = true;
    pthread_mutex_unlock(&group->lock);
}
