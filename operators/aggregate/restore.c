/* restore.c: deals saved entries out to the lanes that now own their keys. */
#include "operators/aggregate/aggregator.h"

/* Entries are read in runs, so that their look-ups wait for memory together. */
enum { RUN_ENTRIES = 64 };

typedef struct arrival {
    hr_aggregator *lane;
    hr_bucket *bucket;
    uint64_t hash;
    hr_text key, states;
} arrival;

typedef struct restorer {
    const hr_restoration *plan;
    hr_decoder in;
    hr_window_span span;
    int64_t first_open[HR_MAX_WORKERS];     /* For each lane of the checkpoint. */
    hr_bucket *last_bucket[HR_MAX_WORKERS]; /* For each of ours, in this span. */
} restorer;

/* Leaves `out->bucket` NULL for a change of span, and for an entry whose windows have all closed.
 * False if out of memory. */
static bool read_entry(restorer *self, arrival *out) {
    const hr_restoration *plan = self->plan;
    hr_decoder *in = &self->in;
    out->bucket = NULL;
    const uint64_t tag = hr_get_varint(in);
    if (tag == 0) {
        self->span.first = hr_get_i64(in);
        self->span.last = hr_get_i64(in);
        memset((void *)self->last_bucket, 0, plan->lane_count * sizeof(hr_bucket *));
        return true;
    }
    out->key = hr_get_bytes(in, tag - 1);
    out->states = hr_slots_take_saved(plan->stored, in);
    out->hash = hr_key_hash_one(out->key);
    const hr_slots *slots = &((const hr_aggregator *)plan->lanes[0])->slots;
    if (!in->failed && !hr_slots_are_sound(slots, plan, out->key, out->states)) in->failed = true;

    /* Lanes may have stood at different watermarks, and each had emitted what its own closed. */
    const int64_t first_open = self->first_open[hr_key_owner(out->hash, plan->stored->lane_count)];
    const hr_window_span span = self->span;
    if (in->failed || (span.first <= span.last && span.last < first_open) ||
        !hr_restoration_keeps(plan, out->hash, out->key))
        return true;
    const int64_t window = HR_MAX(span.first, first_open);
    const uint32_t lane = hr_key_owner(out->hash, plan->lane_count);
    out->lane = plan->lanes[lane];
    if (self->last_bucket[lane] == NULL || self->last_bucket[lane]->window != window)
        self->last_bucket[lane] = hr_aggregator_bucket(out->lane, span, window);
    out->bucket = self->last_bucket[lane];
    if (out->bucket != NULL) hr_table_prefetch_slot(&out->bucket->table, out->hash);
    return out->bucket != NULL;
}

static bool store_entry(const restorer *self, const arrival *saved) {
    hr_aggregator *lane = saved->lane;
    char *entry = hr_table_upsert(&saved->bucket->table, saved->hash, saved->key);
    if (entry == NULL) return false;
    hr_slots_release(&lane->slots, entry, &lane->heap_bytes);
    return hr_slots_load(&lane->slots, self->plan, saved->states, entry, &lane->heap_bytes);
}

static bool restore_run(restorer *self) {
    arrival run[RUN_ENTRIES];
    size_t count = 0;
    while (count < RUN_ENTRIES && self->in.rest.size > 0) {
        if (!read_entry(self, &run[count])) return false;
        count += run[count].bucket != NULL;
    }
    for (size_t i = 0; i < count; i++) hr_table_prefetch_entry(&run[i].bucket->table, run[i].hash);
    for (size_t i = 0; i < count; i++)
        if (!store_entry(self, &run[i])) return false;
    return true;
}

hr_status hr_aggregator_restore(const hr_restoration *restoration, hr_text block, hr_error *err) {
    const hr_layout *stored = restoration->stored;
    const hr_windows *windows = &((const hr_aggregator *)restoration->lanes[0])->windows;
    restorer self = {restoration, {block}};
    for (uint32_t i = 0; i < stored->lane_count; i++) {
        const int64_t watermark_us = stored->expires ? stored->watermarks_us[i] : HR_NO_WATERMARK;
        self.first_open[i] = watermark_us == HR_NO_WATERMARK
                                 ? INT64_MIN
                                 : hr_window_after(windows, watermark_us, windows->closes_after_us);
    }
    bool is_ok = true;
    while (is_ok && self.in.rest.size > 0) is_ok = restore_run(&self);
    if (!is_ok) return HR_FAIL_MEMORY(err);
    return self.in.failed ? HR_FAIL(err, HR_ERR_CHECKPOINT, "an entry is damaged") : HR_OK;
}
