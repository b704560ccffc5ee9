/* meter.h: what is measured of one flow, through all of its attempts, beyond its lanes' counters.
 * Threads: as noted. A worker never takes `lock`. */
#pragma once

#include "kernel/base/thread.h"
#include "kernel/runtime/event_time.h"
#include "kernel/runtime/flow.h"
#include "kernel/runtime/latency.h"

struct hr_graph;
struct hr_stage;

/* What one reader shows of itself. Its worker writes it. */
typedef struct hr_gauge {
    _Atomic uint64_t rows_in;
    _Atomic int64_t slowest_us, fastest_us, idle_as_of_us;
    _Atomic uint32_t slowest_split, stalest_split;
    atomic_bool is_lively;
} hr_gauge;

static inline void hr_gauge_show(hr_gauge *gauge, const hr_progress *progress) {
    atomic_store_explicit(&gauge->slowest_us, progress->slowest_us, memory_order_relaxed);
    atomic_store_explicit(&gauge->fastest_us, progress->fastest_us, memory_order_relaxed);
    atomic_store_explicit(&gauge->idle_as_of_us, progress->idle_as_of_us, memory_order_relaxed);
    atomic_store_explicit(&gauge->slowest_split, progress->slowest_split, memory_order_relaxed);
    atomic_store_explicit(&gauge->stalest_split, progress->stalest_split, memory_order_relaxed);
    atomic_store_explicit(&gauge->is_lively, progress->is_lively, memory_order_relaxed);
}

typedef struct hr_live_tally {
    _Atomic uint64_t passed, failed;
} hr_live_tally;

/* One split of one lane. */
typedef struct hr_split_place {
    uint32_t lane, split;
} hr_split_place;

/* Of one of the outline's scans. */
typedef struct hr_source_reading {
    uint64_t rows_in;
    bool is_shared; /* An earlier scan reads for it, and has the rows and the backlogs. */
    bool has_backlogs;
    hr_buffer backlogs;
    /* Of all its lanes, and only while the flow runs. */
    hr_progress progress;
    hr_split_place slowest, stalest;
} hr_source_reading;

typedef struct hr_checkpoint_times {
    uint64_t count;
    int64_t total_us, last_us;
    int64_t ended_us; /* Since 1970. */
} hr_checkpoint_times;

/* It lives in an arena. */
typedef struct hr_reading {
    bool is_live;
    hr_source_reading *sources;
    hr_tally *tallies;
    hr_checkpoint_times checkpoints;
} hr_reading;

typedef struct hr_meter {
    /* Set by the owner, in an otherwise zeroed meter. The control thread calls it, without a lock,
     * when the flow has begun to run. */
    void (*announce)(void *context);
    void *context;

    hr_latencies latencies;

    pthread_mutex_t lock;         /* Guards this group. */
    hr_live_tally *tallies;       /* NULL if it has none. Constant once prepared. */
    const struct hr_graph *graph; /* While it runs. */
    hr_source_reading *ended;     /* As the last attempt that ran left them, or NULL. */
    hr_arena ended_arena;
    hr_checkpoint_times checkpoints;

    pthread_mutex_t asking; /* Guards the questions (question.h). It comes after `lock`. */
    hr_cond answered;
    struct hr_question *questions;
} hr_meter;

void hr_meter_init(hr_meter *meter);
void hr_meter_destroy(hr_meter *meter);

/* Any thread. False if out of memory. */
bool hr_meter_read(hr_meter *meter, const hr_flow_spec *spec, hr_arena *arena, hr_reading *out);
uint64_t hr_meter_checkpoint_count(hr_meter *meter);

/* The control thread. All but the first accept a flow without a meter. */
bool hr_meter_prepare(hr_meter *meter, const hr_flow_spec *spec); /* False if out of memory. */
void hr_meter_attach(const struct hr_graph *graph);               /* Right before it starts. */
void hr_meter_announce(hr_meter *meter);
void hr_meter_note_checkpoint(const struct hr_graph *graph);
void hr_meter_detach(const struct hr_graph *graph); /* Before it closes, however far it got. */

/* A stage's worker. */
hr_stamp hr_meter_note_read(struct hr_stage *reader, uint32_t rows);
void hr_meter_show_tallies(struct hr_stage *stage);
