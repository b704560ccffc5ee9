/* latency.h: how long rows take from their source to their sink's acknowledgement.
 *
 * Each batch carries a stamp. A writer's stopwatch times some of them, and each such probe stands
 * for the rows up to the next. */
#pragma once

#include <stdatomic.h>

#include "kernel/plan/connector.h"

typedef struct hr_stamp {
    int64_t read_us;   /* On hr_now_us's clock; 0 if there is no stamp. */
    int64_t queued_us; /* How long the record had been in the source by then, or HR_UNKNOWN. */
} hr_stamp;

#define HR_LATENCY_BOUNDS 22
#define HR_LATENCY_SAMPLES 512

typedef struct hr_latency_sample {
    _Atomic int64_t time_us, latency_us;
    _Atomic uint64_t rows;
} hr_latency_sample;

/* Zeroed is empty. Any thread writes or reads it, without a lock. A reader may so pair one sample's
 * latency with another's rows, which moves no percentile by much. */
typedef struct hr_latency {
    _Atomic uint64_t rows[HR_LATENCY_BOUNDS + 1];
    _Atomic double sum_seconds;
    _Atomic uint64_t sample_count;
    hr_latency_sample samples[HR_LATENCY_SAMPLES];
} hr_latency;

typedef struct hr_latencies {
    hr_latency from_read, from_record;
} hr_latencies;

void hr_latency_add(hr_latency *self, int64_t now_us, int64_t latency_us, uint64_t rows);
/* NULL if out of memory. */
const hr_latency_report *hr_latency_read(const hr_latency *self, int64_t now_us, hr_arena *arena);
const hr_latency_report *hr_latency_read_all(const hr_latency *const *all, size_t all_count,
                                             int64_t now_us, hr_arena *arena);

#define HR_PROBES 32

typedef struct hr_probe {
    hr_stamp stamp;
    uint64_t rows;  /* That it stands for. */
    uint64_t taken; /* By the sink, up to the end of its batch. */
} hr_probe;

typedef struct hr_probes {
    uint32_t count;
    hr_probe items[HR_PROBES];
} hr_probes;

/* One writer's. Threads: its worker, unless noted. */
typedef struct hr_stopwatch {
    hr_latencies *latencies; /* NULL if nothing is timed. */
    bool awaits_commit;
    bool (*has_delivered)(void *sink, uint32_t lane, uint64_t later_rows);

    uint64_t taken, untimed; /* Rows: all, and those since the last probe's batch. */
    hr_stamp last;           /* Of the last probe, */
    int64_t last_end_us;     /* and when it ended, if it has. */
    uint32_t thinning;       /* Probes are 2^this times further apart, as so many wait. */
    hr_probes waiting, sealed;
} hr_stopwatch;

/* `self` is zeroed. */
void hr_stopwatch_init(hr_stopwatch *self, hr_latencies *latencies, const hr_sink_vtable *sink,
                       bool is_exactly_once);
void hr_stopwatch_take(hr_stopwatch *self, hr_stamp stamp, uint32_t rows); /* The sink has them. */
void hr_stopwatch_seal(hr_stopwatch *self);
void hr_stopwatch_commit(hr_stopwatch *self); /* Control, once what was sealed is committed. */

void hr_stopwatch_collect(hr_stopwatch *self, void *sink, uint32_t lane);
static inline void hr_stopwatch_poll(hr_stopwatch *self, void *sink, uint32_t lane) {
    if (self->waiting.count > 0 && !self->awaits_commit) hr_stopwatch_collect(self, sink, lane);
}
