#include "kernel/runtime/latency.h"

#include <stdlib.h>

#define RECENT_US HR_MINUTE
/* A batch is timed if it was read this long, or comes this many rows, after the last that was. */
#define PROBE_PERIOD_US (50 * HR_MILLISECOND)
#define PROBE_ROWS UINT64_C(8192)
#define MOST_THINNING 24

static const int64_t bounds_us[HR_LATENCY_BOUNDS] = {
    100,      250,      500,       1000,      2500,      5000,      10000,   25000,
    50000,    100000,   250000,    500000,    1000000,   2500000,   5000000, 10000000,
    30000000, 60000000, 120000000, 300000000, 900000000, 3600000000};

void hr_latency_add(hr_latency *self, int64_t now_us, int64_t latency_us, uint64_t rows) {
    size_t bucket = 0;
    while (bucket < HR_LATENCY_BOUNDS && latency_us > bounds_us[bucket]) bucket++;
    self->rows[bucket] += rows;
    const double seconds = (double)latency_us * (double)rows / HR_SECOND;
    for (double sum = self->sum_seconds;
         !atomic_compare_exchange_weak(&self->sum_seconds, &sum, sum + seconds);)
        continue;
    hr_latency_sample *sample = &self->samples[self->sample_count++ % HR_LATENCY_SAMPLES];
    sample->latency_us = latency_us;
    sample->rows = rows;
    sample->time_us = now_us;
}

typedef struct weighted {
    int64_t latency_us;
    uint64_t rows;
} weighted;

static int compare_latencies(const void *a, const void *b) {
    const int64_t first_us = ((const weighted *)a)->latency_us,
                  second_us = ((const weighted *)b)->latency_us;
    return (first_us > second_us) - (first_us < second_us);
}

static int64_t percentile(const weighted *sorted, size_t count, uint64_t rows, unsigned percent) {
    uint64_t passed = 0;
    for (size_t i = 0; i < count; i++)
        if ((passed += sorted[i].rows) * 100 >= rows * percent) return sorted[i].latency_us;
    return HR_UNKNOWN;
}

/* Returns how many it has put. */
static size_t put_recent(const hr_latency *self, int64_t now_us, weighted *out) {
    size_t count = 0;
    const uint64_t sample_count = self->sample_count;
    for (size_t i = 0; i < HR_MIN(sample_count, HR_LATENCY_SAMPLES); i++) {
        const hr_latency_sample *sample = &self->samples[i];
        const int64_t time_us = sample->time_us;
        if (time_us != 0 && now_us - time_us <= RECENT_US)
            out[count++] = (weighted){sample->latency_us, sample->rows};
    }
    return count;
}

const hr_latency_report *hr_latency_read(const hr_latency *self, int64_t now_us, hr_arena *arena) {
    return hr_latency_read_all(&self, 1, now_us, arena);
}

const hr_latency_report *hr_latency_read_all(const hr_latency *const *all, size_t all_count,
                                             int64_t now_us, hr_arena *arena) {
    hr_latency_report *report = HR_ARENA_NEW(arena, hr_latency_report, 1);
    uint64_t *rows = HR_ARENA_NEW(arena, uint64_t, HR_LATENCY_BOUNDS);
    weighted of_one[HR_LATENCY_SAMPLES];
    weighted *recent =
        all_count <= 1 ? of_one : HR_ARENA_ARRAY(arena, weighted, all_count * HR_LATENCY_SAMPLES);
    if (report == NULL || rows == NULL || recent == NULL) return NULL;
    *report = (hr_latency_report){bounds_us, rows, HR_LATENCY_BOUNDS};
    size_t count = 0;
    for (size_t each = 0; each < all_count; each++) {
        uint64_t so_far = 0;
        for (size_t i = 0; i < HR_LATENCY_BOUNDS; i++) rows[i] += so_far += all[each]->rows[i];
        report->count += so_far + all[each]->rows[HR_LATENCY_BOUNDS];
        report->sum_seconds += all[each]->sum_seconds;
        count += put_recent(all[each], now_us, recent + count);
    }

    uint64_t recent_rows = 0;
    for (size_t i = 0; i < count; i++) recent_rows += recent[i].rows;
    qsort(recent, count, sizeof *recent, compare_latencies);
    report->p50_us = percentile(recent, count, recent_rows, 50);
    report->p95_us = percentile(recent, count, recent_rows, 95);
    report->p99_us = percentile(recent, count, recent_rows, 99);
    report->max_us = percentile(recent, count, recent_rows, 100);
    return report;
}

void hr_stopwatch_init(hr_stopwatch *self, hr_latencies *latencies, const hr_sink_vtable *sink,
                       bool is_exactly_once) {
    self->latencies = latencies;
    self->has_delivered = sink->has_delivered;
    self->awaits_commit = is_exactly_once || (sink->has_delivered == NULL &&
                                              sink->prepare != NULL && sink->commit != NULL);
}

static void record(const hr_stopwatch *self, hr_stamp stamp, int64_t end_us, uint64_t rows) {
    const int64_t latency_us = end_us - stamp.read_us;
    hr_latency_add(&self->latencies->from_read, end_us, latency_us, rows);
    if (stamp.queued_us != HR_UNKNOWN)
        hr_latency_add(&self->latencies->from_record, end_us, latency_us + stamp.queued_us, rows);
}

/* The rows since the last probe fare as it does. */
static void credit_untimed(hr_stopwatch *self) {
    if (self->waiting.count > 0)
        self->waiting.items[self->waiting.count - 1].rows += self->untimed;
    else if (self->untimed > 0)
        record(self, self->last, self->last_end_us, self->untimed);
    self->untimed = 0;
}

static void thin_out(hr_stopwatch *self) {
    hr_probe *probes = self->waiting.items;
    self->waiting.count /= 2;
    for (size_t i = 0; i < self->waiting.count; i++) {
        probes[i] = probes[2 * i];
        probes[i].rows += probes[2 * i + 1].rows;
    }
    self->thinning = HR_MIN(self->thinning + 1, MOST_THINNING);
}

void hr_stopwatch_take(hr_stopwatch *self, hr_stamp stamp, uint32_t rows) {
    self->taken += rows;
    if (self->latencies == NULL || stamp.read_us == 0) return;
    /* Among several inputs, a batch may have been read long before the last. */
    if (self->last.read_us != 0 &&
        llabs(stamp.read_us - self->last.read_us) < PROBE_PERIOD_US << self->thinning &&
        self->untimed < PROBE_ROWS << self->thinning) {
        self->untimed += rows;
        return;
    }
    credit_untimed(self);
    if (self->waiting.count == HR_PROBES) thin_out(self);
    self->waiting.items[self->waiting.count++] = (hr_probe){stamp, rows, self->taken};
    self->last = stamp;
}

void hr_stopwatch_collect(hr_stopwatch *self, void *sink, uint32_t lane) {
    hr_probes *waiting = &self->waiting;
    uint32_t ended = 0;
    for (; ended < waiting->count; ended++) {
        const hr_probe *probe = &waiting->items[ended];
        if (self->has_delivered != NULL &&
            !self->has_delivered(sink, lane, self->taken - probe->taken))
            break;
        self->last_end_us = hr_now_us();
        record(self, probe->stamp, self->last_end_us, probe->rows);
    }
    if (ended == 0) return;
    waiting->count -= ended;
    memmove(waiting->items, waiting->items + ended, waiting->count * sizeof(hr_probe));
    if (waiting->count == 0) self->thinning = 0;
}

void hr_stopwatch_seal(hr_stopwatch *self) {
    credit_untimed(self);
    self->last = (hr_stamp){0};
    if (!self->awaits_commit) return;
    self->sealed = self->waiting;
    self->waiting.count = self->thinning = 0;
}

void hr_stopwatch_commit(hr_stopwatch *self) {
    const int64_t now_us = hr_now_us();
    for (uint32_t i = 0; i < self->sealed.count; i++)
        record(self, self->sealed.items[i].stamp, now_us, self->sealed.items[i].rows);
    self->sealed.count = 0;
}
