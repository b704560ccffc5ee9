/* flow.h: runs one plan from its sources to its sink.
 * Threads: hr_flow_run is the flow's control thread. Stop and metrics are for any thread. */
#pragma once

#include <stdatomic.h>

#include "kernel/plan/outline.h"
#include "kernel/plan/registry.h"
#include "kernel/runtime/store.h"
#include "kernel/runtime/workers.h"

/* Where a flow's dead letters go. The flags are hr_sink_binding's. */
typedef struct hr_letter_spec {
    const hr_sink_vtable *sink; /* NULL if it has none. */
    const void *config;
    const char *target;
    const hr_type *schema;
    bool is_exactly_once, decides_commit, limits_rows;
} hr_letter_spec;

/* What a flow has besides, if it is a part that a group deals out. Otherwise it is zeroed. */
typedef struct hr_part_spec {
    bool is_part;
    hr_shard shard;                       /* Unless that is zeroed, it has one lane. */
    const struct hr_placement *placement; /* If its input is declared to be partitioned by key. */
    const struct hr_shuffle *sends;       /* If its sink is a repartition topic. */
    bool is_repartitioned;                /* It is one of the segments that such topics join. */
    bool emits_at_barriers; /* It runs under RealTime, but stands in for micro-batches. */
    /* Unless NULL: from this time on another member may have it, so it must write nothing. */
    const _Atomic int64_t *lease_us;
    /* With a placement: the highest watermark of any shard, which one without input follows. */
    const _Atomic int64_t *leading_us;
} hr_part_spec;

static inline int64_t hr_part_leading_us(const hr_part_spec *part) {
    return part->leading_us != NULL ? *part->leading_us : HR_NO_WATERMARK;
}

static inline hr_status hr_part_check_lease(const hr_part_spec *part, hr_error *err) {
    if (part->lease_us == NULL || hr_now_us() < *part->lease_us) return HR_OK;
    return HR_FAIL(err, HR_ERR_CHECKPOINT, "this member was held up for too long to go on");
}

typedef struct hr_flow_spec {
    const char *name;
    const hr_node *root;
    const hr_sink_vtable *sink;
    const void *sink_config;
    const char *target;
    const hr_option *depends_on; /* The keys are names. */
    bool emits_updates, is_exactly_once, is_once;
    bool is_continuous, is_real_time;
    bool takes_whole_batches;
    bool may_block; /* It calls a function of the host that may. */
    bool may_pause; /* It calls a function with HR_MAY_PAUSE. */
    bool replaces;  /* A materialized view: it commits all of its rows or none. */
    bool is_nested; /* A query in a callback, whose start is not logged. */
    hr_feed *feed;  /* Of the table that it writes, if another flow reads that; else NULL. */
    size_t feed_writer;
    const hr_tally *tallies; /* The names of its expectations. */
    uint32_t tally_count;
    hr_outline outline;
    hr_side *const *sides; /* Each after those of its own plan. */
    uint32_t side_count;
    const hr_table *const *tables; /* Those that it reads. */
    uint32_t table_count;
    int64_t interval_us; /* Between micro-batches, or under RealTime between barriers. */
    int64_t idle_timeout_us;
    bool guards_future;
    hr_letter_spec dead_letters;
    hr_part_spec part;
} hr_flow_spec;

/* The memory that the state of all an engine's flows takes. */
typedef struct hr_budget {
    _Atomic uint64_t used_bytes;
    uint64_t limit_bytes;
    void (*exceeded)(void *context); /* Any thread, whenever state grows while over the limit. */
    void *context;
} hr_budget;

/* Any thread. Something that took `before` bytes now takes `after`. */
static inline void hr_budget_change(hr_budget *budget, uint64_t before, uint64_t after) {
    if (after == before) return;
    const uint64_t used_bytes =
        atomic_fetch_add(&budget->used_bytes, after - before) + after - before;
    if (used_bytes > budget->limit_bytes && after > before) budget->exceeded(budget->context);
}

/* What an engine lends its flows. */
typedef struct hr_flow_home {
    const hr_registry *registry;
    const hr_workers *workers;
    const hr_host *host;
    hr_shared *shared;
    hr_budget *budget;
    hr_loop_kind loop_kind;
    uint32_t worker_offset; /* Makes hr_lane.worker differ between sets of workers. */
    /* Where the workers are kept that one flow has to itself, or NULL; and their offset. */
    hr_workers **own_workers;
    uint32_t own_offset;
} hr_flow_home;

/* Moves to the flow's own workers, if it may have any, and starts them the first time. */
hr_status hr_flow_home_step_aside(hr_flow_home *home, hr_error *err);

typedef struct hr_flow hr_flow;

/* Keeps both pointers. Lane 0 goes to worker `first_worker`, so that narrow flows spread out.
 * NULL if out of memory. */
hr_flow *hr_flow_new(const hr_flow_spec *spec, const hr_flow_home *home, uint32_t first_worker);
void hr_flow_free(hr_flow *flow); /* Not while it runs. Accepts NULL. */
struct hr_meter;
/* Before it runs. The meter is prepared for its spec, and outlives it. */
void hr_flow_use_meter(hr_flow *flow, struct hr_meter *meter);

/* Goes on from the checkpoint in `store`, which is NULL for a query. Blocks until the input ends,
 * the flow is stopped, or it fails. Once for each flow. */
hr_status hr_flow_run(hr_flow *flow, hr_disk *disk, hr_store *store, hr_error *err);
/* In the place of hr_flow_run, for a spec that is not continuous: ends any doubt, and takes in what
 * waits in its repartition topics, but reads no other input. */
hr_status hr_flow_settle(hr_flow *flow, hr_disk *disk, hr_store *store, hr_error *err);
/* The same, but it only ends any doubt, and with that any open transaction. */
hr_status hr_flow_recover(hr_flow *flow, hr_disk *disk, hr_store *store, hr_error *err);
/* After hr_flow_run: it read all that it was to, and was not stopped short. */
bool hr_flow_has_finished(const hr_flow *flow);
bool hr_flow_has_checkpointed(const hr_flow *flow); /* During hr_flow_run, which has returned. */
void hr_flow_stop(hr_flow *flow);
void hr_flow_fail(hr_flow *flow, const hr_error *err);
/* Fills in all but the name. The state is HR_FLOW_STARTING or HR_FLOW_RUNNING. */
void hr_flow_measure(hr_flow *flow, hr_flow_metrics *out);
uint64_t hr_flow_dead_letter_rows(const hr_flow *flow);
uint64_t hr_flow_sent_rows(const hr_flow *flow); /* To a repartition topic, from its one lane. */
