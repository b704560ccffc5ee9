/* group_notices.c: tells the other members how far this one's parts have come, and hears how far
 * theirs have. */
#include "kernel/data/key.h"
#include "kernel/pipeline/group.h"

/* How soon news travels, if some flow waits for it. Every member reads every notice, so a larger
 * group takes longer. */
#define NEWS_US (100 * HR_MILLISECOND)
#define NEWS_PER_SHARD_US (10 * HR_MILLISECOND)

static bool is_last(const hr_part *part) {
    return part->segment == NULL || part->segment->sends == NULL;
}

/* False if the flow has no part in the shard. */
static bool sum_up(hr_group_flow *flow, uint32_t shard, hr_posting *out) {
    *out = (hr_posting){flow->job->definition->spec.name,
                        flow->is_done ? HR_FLOW_DONE : HR_FLOW_RUNNING, HR_NEVER,
                        flow->has_refreshed, HR_NO_WATERMARK};
    bool is_here = false;
    HR_FOR_EACH_PART (each, flow) {
        if (each->shard != shard) continue;
        is_here = true;
        out->has_refreshed |= each->job.has_refreshed;
        if (is_last(each)) out->as_of_us = hr_feed_as_of(each->definition.spec.feed);
        hr_flow_metrics metrics;
        if (each->definition.spec.part.placement != NULL && hr_job_measure(&each->job, &metrics))
            out->watermark_us = metrics.watermark_us;
        const hr_flow_state state = each->has_failed   ? HR_FLOW_FAILED
                                    : each->has_thread ? hr_job_state(&each->job)
                                                       : HR_FLOW_WAITING;
        if (out->state == HR_FLOW_RUNNING || (state == HR_FLOW_FAILED && !flow->is_done))
            out->state = state;
    }
    return is_here;
}

void hr_group_post(hr_group *group, uint32_t shard, bool is_held) {
    const hr_pipeline *pipeline = group->agenda->pipeline;
    hr_arena_reset(&group->scratch);
    hr_notice notice = {
        is_held ? group->membership.member : "", hr_wall_us(),
        HR_ARENA_NEW(&group->scratch, hr_posting, hr_pipeline_flow_count(pipeline))};
    if (notice.postings == NULL) return;
    uint64_t hash = is_held;
    HR_FOR_EACH_GROUP_FLOW (each, group) {
        hr_posting *posting = &notice.postings[notice.posting_count];
        if (!sum_up(each, shard, posting)) continue;
        notice.posting_count++;
        hash = hr_key_hash_mix(hr_key_hash_mix(hash, (uint64_t)posting->as_of_us),
                               posting->state * 2 + posting->has_refreshed);
    }
    const int64_t now_us = hr_now_us();
    if (hash == group->posted[shard] && now_us - group->posted_us[shard] < HR_NOTICE_PERIOD_US)
        return;
    group->posted[shard] = hash;
    group->posted_us[shard] = now_us;
    hr_error err;
    const bool could_post = group->can_post;
    group->can_post = hr_notice_save(group->agenda->disk, &group->scratch, pipeline->engine.storage,
                                     shard, &notice, &err) == HR_OK;
    if (could_post && !group->can_post)
        hr_log(pipeline->host, HR_LOG_WARNING, "the other members hear nothing of this one: %s",
               err.message);
}

void hr_group_post_spare(hr_group *group, bool is_leaving) {
    const hr_membership *membership = &group->membership;
    const char *storage = group->agenda->pipeline->engine.storage;
    bool is_spare = !is_leaving && group->joined != NULL && membership->is_admitted;
    for (uint32_t shard = 0; shard < membership->shard_count; shard++)
        is_spare &= membership->tenures[shard] == HR_TENURE_NONE;
    if (is_spare ? hr_now_us() < group->spare_due_us : group->spare_due_us == 0) return;
    group->spare_due_us = is_spare ? hr_now_us() + HR_NOTICE_PERIOD_US : 0;
    hr_arena_reset(&group->scratch);
    if (is_spare)
        (void)hr_spare_save(group->agenda->disk, &group->scratch, storage, membership->member,
                            &(hr_error){0});
    else
        hr_spare_remove(group->agenda->disk, &group->scratch, storage, membership->member);
}

static void hear_of(hr_group_flow *flow, const hr_notice *notices) {
    const hr_flow_spec *spec = &flow->job->definition->spec;
    int64_t as_of_us = HR_NEVER;
    bool has_refreshed = false;
    HR_FOR_EACH_PART (each, flow) {
        if (!is_last(each)) continue;
        const hr_posting *posting = hr_notice_find(&notices[each->shard], spec->name);
        as_of_us = HR_MIN(as_of_us, posting != NULL ? posting->as_of_us : 0);
        flow->is_done |= posting != NULL && posting->state == HR_FLOW_DONE;
        has_refreshed |= posting != NULL && posting->has_refreshed;
        if (posting != NULL && posting->watermark_us > flow->leading_us)
            flow->leading_us = posting->watermark_us;
    }
    if (flow->is_done) as_of_us = HR_NEVER;
    /* Two readings of one time differ a little, as each goes by two clocks. */
    if (spec->feed != NULL && as_of_us - HR_MILLISECOND > flow->as_of_us) {
        flow->as_of_us = as_of_us;
        hr_feed_report(spec->feed, spec->feed_writer, as_of_us, true);
    }
    if (!has_refreshed || flow->has_refreshed) return;
    flow->has_refreshed = true;
    flow->job->refreshed(flow->job);
}

static int64_t reading_period_us(const hr_group *group) {
    bool is_awaited = false;
    HR_FOR_EACH_GROUP_FLOW (each, group) {
        const hr_flow_spec *spec = &each->job->definition->spec;
        is_awaited |= !each->is_done && (spec->is_once || spec->feed != NULL);
    }
    const int64_t period_us = HR_MAX(NEWS_US, NEWS_PER_SHARD_US * group->membership.shard_count);
    return is_awaited ? period_us : HR_MAX(5 * period_us, HR_SECOND);
}

void hr_group_read_notices(hr_group *group) {
    if (hr_now_us() - group->read_us < reading_period_us(group)) return;
    group->read_us = hr_now_us();
    hr_arena arena = {0};
    hr_notice notices[HR_MAX_SHARDS] = {0};
    for (uint32_t shard = 0; shard < group->membership.shard_count; shard++)
        notices[shard] = hr_notice_load(group->agenda->disk, &arena,
                                        group->agenda->pipeline->engine.storage, shard);
    const char *storage = group->agenda->pipeline->engine.storage;
    const hr_spares spares = hr_spares_load(group->agenda->disk, &arena, storage);
    for (size_t i = 0; i < spares.count; i++)
        if (spares.items[i].is_stale)
            hr_spare_remove(group->agenda->disk, &arena, storage, spares.items[i].member);
    HR_FOR_EACH_GROUP_FLOW (each, group) hear_of(each, notices);
    pthread_mutex_lock(&group->lock);
    hr_arena_free(&group->notice_arena);
    group->notice_arena = arena;
    group->spares = spares;
    memcpy(group->notices, notices, sizeof notices);
    pthread_mutex_unlock(&group->lock);
}
