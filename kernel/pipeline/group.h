/* group.h: runs this process's share of a pipeline, as one member of a group.
 *
 * The group has a fixed number of shards, which the flows' source deals out (spreading.h). Each
 * part of each flow is in one of them, and runs where that is held. One thread, the keeper, follows
 * the membership, and starts and stops the parts' threads. group.c has that; group_parts.c makes
 * the parts, and group_notices.c tells the other members of them. */
#pragma once

#include "kernel/pipeline/job.h"
#include "kernel/pipeline/notice.h"

typedef struct hr_part {
    hr_job job;
    hr_pipeline_flow definition; /* The flow's, with the part's spec and folder. */
    hr_assignment assignment;
    const hr_segment *segment; /* NULL if it is all of its flow. */
    uint32_t shard;            /* The group's. */

    /* The keeper's. */
    hr_thread thread;
    bool is_stopping, is_lost, has_failed;
    int64_t retry_us;
    atomic_bool has_thread;

    /* Its thread's, until it has ended. */
    atomic_bool has_ended;
    bool was_replaced;
    hr_status status;
    hr_error error;
} hr_part;

typedef struct hr_group_flow {
    hr_job *job; /* It runs nothing, but shows the flow's state on this member. */
    hr_part *parts;
    size_t part_count;
    _Atomic int64_t leading_us; /* As in hr_part_spec. The keeper raises it. */

    /* The keeper's. */
    bool is_done, has_refreshed; /* On any member. */
    int64_t as_of_us;            /* What its table's feed was last told. */
    bool has_run;
    hr_flow_state shown;

    /* Under the group's lock. */
    bool may_run; /* Its turn has come. */
    bool has_ended;
    hr_error error; /* With a status if it has ended in failure. */
} hr_group_flow;

typedef struct hr_group {
    /* Set by the caller, in an otherwise zeroed group. The keeper makes both calls, holding no
     * lock.
     */
    hr_agenda *agenda;
    const hr_flow_home *home;
    hr_shared *pins;
    void (*give_up)(void *context); /* The run has to stop. */
    void *context;

    hr_arena arena;
    hr_group_flow *flows;
    uint32_t job_count;
    _Atomic int64_t lease_us;
    hr_thread keeper;
    bool has_keeper;

    /* The keeper's. */
    const hr_spreading *spreading;
    hr_membership membership;
    void *joined; /* NULL while it is no member. */
    bool has_lapsed, can_post;
    bool is_announced[HR_MAX_SHARDS];
    hr_arena scratch;
    int64_t posted_us[HR_MAX_SHARDS], read_us;
    uint64_t posted[HR_MAX_SHARDS]; /* A hash of what was. */
    int64_t spare_due_us;           /* 0 unless it has a spare's notice out. */

    pthread_mutex_t lock; /* Guards what follows. */
    hr_cond changed;
    bool is_stopping;
    hr_arena notice_arena;
    hr_notice notices[HR_MAX_SHARDS]; /* As last read. */
    hr_spares spares;
} hr_group;

#define HR_FOR_EACH_GROUP_FLOW(each, group)    \
    for (hr_group_flow *each = (group)->flows; \
         each < (group)->flows + hr_pipeline_flow_count((group)->agenda->pipeline); each++)
#define HR_FOR_EACH_PART(each, flow) \
    for (hr_part *each = (flow)->parts; each < (flow)->parts + (flow)->part_count; each++)

/* After the agenda is prepared. `jobs[i]` is flow i's. Close it even if this fails. */
hr_status hr_group_open(hr_group *group, hr_job *const *jobs, hr_error *err);
void hr_group_close(hr_group *group); /* Stops it and waits. */

/* Any thread. Lets the flow's parts run here, and waits until it is done on any member, or this one
 * stops. */
hr_status hr_group_run(hr_group *group, size_t index, hr_error *err);
void hr_group_stop(hr_group *group); /* Any thread. It hands its shards over, and leaves. */

/* ---- For the keeper ---- */

hr_status hr_group_make_parts(hr_group *group, hr_group_flow *flow, hr_error *err);
void hr_group_free_parts(hr_group_flow *flow);
hr_status hr_part_start(hr_part *part, hr_error *err);

/* Writes the shard's notice if there is news, or it is due. */
void hr_group_post(hr_group *group, uint32_t shard, bool is_held);
void hr_group_post_spare(hr_group *group, bool is_leaving); /* Or takes that back. */
void hr_group_read_notices(hr_group *group);                /* If it is time to. */
