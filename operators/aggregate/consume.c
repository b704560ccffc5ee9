/* consume.c: finds each row's entry, and then runs each accumulator over the whole batch. */
#include "kernel/plan/rejects.h"
#include "operators/aggregate/aggregator.h"

/* How many rows ahead a look-up's memory is asked for. */
enum { SLOT_LOOKAHEAD = 16 };

/* A batch on its way in. Sliding windows that emit updates take a pass for each window of a row. */
typedef struct intake {
    const hr_batch *batch;
    hr_window_span *spans; /* For each row, its open windows that no pass has dealt with. */
    uint64_t *active;      /* The rows that have any. */
    uint32_t active_count;
    hr_bucket **buckets; /* Of this pass; NULL for a row that is not active. */
    /* How many rows the three above describe. If just one, all the others are in its windows. */
    uint32_t rows;

    char **entries;
} intake;

/* True if all the rows are in the same windows, and none is dropped. */
static bool is_in_one_pane(const hr_aggregator *self, const hr_batch *batch) {
    if (self->plan->time == HR_TIME_NONE) return true;
    const hr_column *times = batch->columns[self->plan->time_column];
    if (times->validity != NULL && hr_mask_count(times->validity, batch->rows) < batch->rows)
        return false;
    const int64_t *times_us = hr_event_times(times);
    const hr_pane pane = hr_pane_at(&self->windows, times_us[0]);
    for (uint32_t row = 1; row < batch->rows; row++)
        if (times_us[row] < pane.from_us || times_us[row] > pane.to_us) return false;
    return pane.span.last >= self->first_open;
}

static void assign_windows(hr_aggregator *self, const hr_eval *eval, intake *in) {
    const hr_batch *batch = in->batch;
    const hr_column *times =
        self->plan->time == HR_TIME_NONE ? NULL : batch->columns[self->plan->time_column];
    const int64_t *times_us = times != NULL ? hr_event_times(times) : NULL;
    hr_pane pane = {.from_us = 1, .to_us = 0};
    in->active_count = in->rows;
    for (uint32_t row = 0; row < in->rows; row++) {
        bool is_dropped;
        if (times == NULL || !hr_column_is_valid(times, row)) {
            in->spans[row] = HR_TIMELESS;
            is_dropped = self->plan->time == HR_TIME_WINDOW;
        } else {
            const int64_t time_us = times_us[row];
            if (time_us < pane.from_us || time_us > pane.to_us)
                pane = hr_pane_at(&self->windows, time_us);
            in->spans[row] =
                (hr_window_span){HR_MAX(pane.span.first, self->first_open), pane.span.last};
            is_dropped = pane.span.last < self->first_open;
            self->late_rows += is_dropped;
            if (HR_UNLIKELY(is_dropped)) hr_reject_late(eval, row, time_us);
        }
        if (HR_UNLIKELY(is_dropped)) {
            hr_bit_clear(in->active, row);
            in->active_count--;
        }
    }
}

static bool find_buckets(hr_aggregator *self, intake *in) {
    hr_bucket *bucket = NULL;
    for (uint32_t row = 0; row < in->rows; row++) {
        in->buckets[row] = NULL;
        if (!hr_bit(in->active, row)) continue;
        hr_window_span span = in->spans[row];
        if (self->context.emits_updates) span.last = HR_MIN(span.first, span.last);
        if (bucket == NULL || bucket->span.first != span.first || bucket->span.last != span.last)
            bucket = hr_aggregator_bucket(self, span, span.first);
        if (bucket == NULL) return false;
        in->buckets[row] = bucket;
    }
    return true;
}

/* The key's entry, ready to change. `guess` is from hr_table_guess. NULL if out of memory. */
static inline char *touch_entry(hr_aggregator *self, hr_bucket *bucket, uint64_t hash, hr_text key,
                                char *guess) {
    hr_key_table *table = &bucket->table;
    char *entry = guess;
    bool is_new = false;
    if (HR_UNLIKELY(entry == NULL || !hr_keys_equal(hr_entry_key(table, entry), key))) {
        const size_t count_before = table->count;
        entry = hr_table_upsert(table, hash, key);
        if (entry == NULL) return NULL;
        is_new = table->count > count_before;
    }
    if (HR_UNLIKELY(hr_entry_header_of(table, entry)->mark != self->snapshot.mark) &&
        !hr_aggregator_mark(self, bucket, entry, is_new))
        return NULL;
    return entry;
}

/* Lists those of the bucket's `entries` that are not among its changes yet. */
static bool note_changes(hr_aggregator *self, hr_bucket *bucket, char *const *entries,
                         uint32_t count) {
    if (!self->context.emits_updates) return true;
    char **const added = (char **)hr_buffer_reserve(&bucket->changes, count * sizeof *added);
    if (added == NULL) return false;
    const hr_key_table table = bucket->table; /* As a local, no store can change it. */
    size_t added_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        hr_entry_header *header = hr_entry_header_of(&table, entries[i]);
        added[added_count] = entries[i];
        added_count += !header->is_changed; /* No branch, as there is no telling which are. */
        header->is_changed = true;
    }
    if (bucket->changes.size == 0 && added_count > 0) hr_bucket_list_push(&self->changed, bucket);
    bucket->changes.size += added_count * sizeof *added;
    return true;
}

/* Row i is in buckets[i * stride]. As a constant, a stride of 0 takes the bucket out of the loops.
 * Short loops let the processor overlap the loads of many rows. */
static inline __attribute__((always_inline)) bool touch_entries(hr_aggregator *self, intake *in,
                                                                size_t stride, bool looks_ahead) {
    const uint32_t rows = in->batch->rows;
    const uint64_t *hashes = in->batch->hashes;
    const hr_column keys = *in->batch->keys;
    hr_bucket *const *buckets = in->buckets;
    char **restrict entries = in->entries;
    for (uint32_t row = 0; row < rows; row++) {
        const uint32_t far = row + SLOT_LOOKAHEAD;
        if (looks_ahead && far < rows && buckets[far * stride] != NULL)
            hr_table_prefetch_slot(&buckets[far * stride]->table, hashes[far]);
        if (stride > 0 && buckets[row] == NULL) continue;
        const hr_key_table *table = &buckets[row * stride]->table;
        entries[row] = looks_ahead ? hr_table_prefetch_entry(table, hashes[row])
                                   : hr_table_guess(table, hashes[row]);
    }
    for (uint32_t row = 0; row < rows; row++) {
        if (stride > 0 && buckets[row] == NULL) continue;
        entries[row] = touch_entry(self, buckets[row * stride], hashes[row],
                                   hr_column_text(&keys, row), entries[row]);
        if (entries[row] == NULL) return false;
        if (stride > 0 && !note_changes(self, buckets[row], entries + row, 1)) return false;
    }
    return stride > 0 || note_changes(self, buckets[0], entries, rows);
}

/* The entry of a key that all of a batch has. NULL if out of memory. */
static char *touch_only_entry(hr_aggregator *self, hr_bucket *bucket, uint64_t hash, hr_text key) {
    char *entry = touch_entry(self, bucket, hash, key, NULL);
    return entry != NULL && note_changes(self, bucket, &entry, 1) ? entry : NULL;
}

static bool find_entries(hr_aggregator *self, intake *in) {
    const hr_batch *batch = in->batch;
    if (in->rows == batch->rows) return touch_entries(self, in, 1, true);
    if (self->plan->key_count > 0)
        return hr_table_is_large(&in->buckets[0]->table) ? touch_entries(self, in, 0, true)
                                                         : touch_entries(self, in, 0, false);
    char *entry =
        touch_only_entry(self, in->buckets[0], batch->hashes[0], hr_column_text(batch->keys, 0));
    for (uint32_t row = 0; row < batch->rows; row++) in->entries[row] = entry;
    return entry != NULL;
}

static void go_to_next_windows(intake *in) {
    HR_FOR_EACH_SET (row, in->active, in->rows) {
        if (in->spans[row].first < in->spans[row].last) {
            in->spans[row].first++;
        } else {
            hr_bit_clear(in->active, row);
            in->active_count--;
        }
    }
}

/* False if out of memory. */
static bool begin_intake(hr_arena *arena, const hr_batch *batch, uint32_t rows, intake *out) {
    *out = (intake){
        .batch = batch,
        .spans = HR_ARENA_ARRAY(arena, hr_window_span, rows),
        .active = hr_bitmap_new(arena, rows, true),
        .buckets = HR_ARENA_ARRAY(arena, hr_bucket *, rows),
        .rows = rows,
        .entries = HR_ARENA_ARRAY(arena, char *, batch->rows),
    };
    return out->spans != NULL && out->active != NULL && out->buckets != NULL &&
           out->entries != NULL;
}

static bool takes_passes(const hr_aggregator *self) {
    return self->context.emits_updates && self->windows.slide_us < self->windows.size_us;
}

hr_status hr_aggregator_consume(void *aggregator, hr_eval *eval, HR_UNUSED uint32_t input,
                                const hr_batch *batch) {
    hr_aggregator *self = aggregator;
    const uint32_t rows = batch->rows > 1 && is_in_one_pane(self, batch) ? 1 : batch->rows;
    intake in;
    if (!begin_intake(eval->arena, batch, rows, &in)) return HR_FAIL_MEMORY(eval->err);
    for (assign_windows(self, eval, &in); in.active_count > 0; go_to_next_windows(&in)) {
        if (!find_buckets(self, &in) || !find_entries(self, &in)) return HR_FAIL_MEMORY(eval->err);
        const uint64_t *active = in.active_count == rows ? NULL : in.active;
        HR_TRY(hr_slots_update(&self->slots, eval, batch, active, in.entries,
                               rows == 1 && self->plan->key_count == 0, &self->heap_bytes));
        if (self->context.is_partial)
            hr_aggregator_count_rows(self, in.entries, active, batch->rows);
        if (!takes_passes(self)) break;
    }
    return HR_OK;
}

/* Gives each partial that is not late its windows, and its states in `loaded`. */
static bool load_partials(hr_aggregator *self, const hr_restoration *spilled, intake *in,
                          char *loaded, size_t *loaded_bytes) {
    in->active_count = in->rows;
    for (uint32_t row = 0; row < in->rows; row++) {
        const hr_partial partial = hr_partial_of(self, hr_column_text(in->batch->columns[0], row));
        const hr_window_span span = partial.span;
        in->spans[row] = (hr_window_span){HR_MAX(span.first, self->first_open), span.last};
        if (span.first <= span.last && span.last < self->first_open) {
            self->late_rows += partial.rows;
            hr_bit_clear(in->active, row);
            in->active_count--;
        } else if (!hr_slots_load(&self->slots, spilled, partial.states,
                                  loaded + (size_t)row * self->slots.state_size, loaded_bytes)) {
            return false;
        }
    }
    return true;
}

static hr_status merge_partials(hr_aggregator *self, hr_eval *eval, intake *in, char *loaded) {
    char **from = HR_ARENA_ARRAY(eval->arena, char *, in->rows);
    for (; in->active_count > 0; go_to_next_windows(in)) {
        if (from == NULL || !find_buckets(self, in) || !find_entries(self, in))
            return HR_FAIL_MEMORY(eval->err);
        uint32_t count = 0;
        HR_FOR_EACH_SET (row, in->active, in->rows) {
            in->entries[count] = in->entries[row];
            from[count++] = loaded + (size_t)row * self->slots.state_size;
        }
        HR_TRY(hr_slots_merge(&self->slots, eval, in->entries, from, count, &self->heap_bytes));
        if (!takes_passes(self)) break;
    }
    return HR_OK;
}

hr_status hr_aggregator_absorb(void *aggregator, hr_eval *eval, const hr_restoration *spilled,
                               const hr_batch *batch) {
    hr_aggregator *self = aggregator;
    const size_t size = self->slots.state_size;
    char *loaded = hr_arena_alloc_zeroed(eval->arena, batch->rows * size);
    size_t loaded_bytes = 0;
    intake in;
    if (loaded == NULL || !begin_intake(eval->arena, batch, batch->rows, &in))
        return HR_FAIL_MEMORY(eval->err);
    const hr_status status = load_partials(self, spilled, &in, loaded, &loaded_bytes)
                                 ? merge_partials(self, eval, &in, loaded)
                                 : HR_FAIL_MEMORY(eval->err);
    for (uint32_t row = 0; self->slots.owns_memory && row < batch->rows; row++)
        hr_slots_release(&self->slots, loaded + row * size, &loaded_bytes);
    return status;
}

bool hr_aggregator_touch_total(hr_aggregator *self) {
    const hr_text key = {"", 0};
    const uint64_t hash = hr_key_hash_one(key);
    if (hr_key_owner(hash, self->context.lane_count) != self->context.lane) return true;
    hr_bucket *bucket = hr_aggregator_bucket(self, HR_TIMELESS, HR_TIMELESS.first);
    return bucket != NULL && touch_only_entry(self, bucket, hash, key) != NULL;
}
