/* emit.c: turns changed entries and closed windows into rows, a bounded step at a time. */
#include "operators/aggregate/aggregator.h"

/* The entries of one output batch. Their buckets outlive it. */
typedef struct harvest {
    uint32_t count;
    size_t work;         /* Entries and buckets handled, whether or not they gave rows. */
    size_t bytes;        /* Of keys and, by estimate, of results that are not of fixed size. */
    size_t result_bytes; /* That estimate, for one entry. */
    char **entries;
    const char **keys;
    int64_t *windows;
} harvest;

static bool is_full(const harvest *crop) {
    return crop->work >= HR_BATCH_ROWS || crop->bytes >= HR_BATCH_BYTES;
}

static void reap(harvest *crop, const hr_key_table *table, char *entry, int64_t window) {
    const hr_text key = hr_entry_key(table, entry);
    crop->entries[crop->count] = entry;
    crop->keys[crop->count] = key.data;
    crop->windows[crop->count++] = window;
    crop->bytes += key.size + crop->result_bytes;
    crop->work++;
}

/* Buckets take turns, so that one that keeps changing starves no other. */
static void reap_changes(hr_aggregator *self, harvest *crop) {
    while (self->changed.first != NULL && !is_full(crop)) {
        hr_bucket *bucket = hr_bucket_list_pop(&self->changed);
        char **changes = HR_BUFFER_ITEMS(&bucket->changes, char *);
        const size_t count = HR_BUFFER_COUNT(&bucket->changes, char *);
        while (bucket->changes_taken < count && !is_full(crop)) {
            char *entry = changes[bucket->changes_taken++];
            hr_entry_header_of(&bucket->table, entry)->is_changed = false;
            reap(crop, &bucket->table, entry, bucket->window);
        }
        const size_t left = count - bucket->changes_taken;
        if (left <= bucket->changes_taken) {
            memmove((void *)changes, (const void *)(changes + bucket->changes_taken),
                    left * sizeof *changes);
            bucket->changes.size = left * sizeof *changes;
            bucket->changes_taken = 0;
        }
        if (left > 0) hr_bucket_list_push(&self->changed, bucket);
    }
}

static bool is_due(const hr_aggregator *self) {
    const hr_bucket *earliest = hr_buckets_earliest(&self->buckets);
    return earliest != NULL && earliest->due_us <= self->watermark_us;
}

static bool is_closing(const hr_aggregator *self) {
    return self->closing.panes.first != NULL || self->closing.merged != NULL || is_due(self);
}

/* Takes every bucket that has rows of the next window to close. */
static bool begin_window(hr_aggregator *self) {
    hr_closing *closing = &self->closing;
    closing->window = hr_buckets_earliest(&self->buckets)->window;
    while (is_due(self) && hr_buckets_earliest(&self->buckets)->window == closing->window)
        hr_bucket_list_push(&closing->panes, hr_buckets_take_earliest(&self->buckets));
    const hr_bucket *first = closing->panes.first;
    if (first->next == NULL) return true;
    closing->merged = hr_bucket_new(&self->buckets, HR_TIMELESS);
    return closing->merged != NULL;
}

/* Moves the first of the closing panes on to its next window, if it is in another. */
static bool finish_pane(hr_aggregator *self) {
    hr_bucket *pane = hr_bucket_list_pop(&self->closing.panes);
    self->closing.cursor = (hr_table_cursor){0};
    const bool is_needed = pane->window < pane->span.last;
    if (is_needed) {
        pane->window++;
        if (hr_aggregator_schedule(self, pane)) return true;
    }
    hr_aggregator_retire(self, pane);
    return !is_needed;
}

/* Adds some more of the first closing pane to the merged window. */
static hr_status merge_pane(hr_aggregator *self, hr_eval *eval, harvest *crop) {
    const hr_key_table *from = &self->closing.panes.first->table;
    hr_key_table *into = &self->closing.merged->table;
    const size_t most = HR_MIN(from->count, HR_BATCH_ROWS - crop->work);
    char **parts = HR_ARENA_ARRAY(eval->arena, char *, most);
    char **sums = HR_ARENA_ARRAY(eval->arena, char *, most);
    if (parts == NULL || sums == NULL) return HR_FAIL_MEMORY(eval->err);
    hr_call call = {.eval = eval, .arena = eval->arena};
    for (char *part;
         call.rows < most && (part = hr_table_next(from, &self->closing.cursor)) != NULL;) {
        const hr_text key = hr_entry_key(from, part);

        parts[call.rows] = part;
        sums[call.rows] = hr_table_upsert(into, hr_key_hash_one(key), key);
        if (sums[call.rows++] == NULL) return HR_FAIL_MEMORY(eval->err);
    }
    crop->work += HR_MAX(call.rows, 1);
    for (const hr_aggregate_slot *slot = self->slots; slot < self->slots + self->slot_count;
         slot++) {
        call.expr = slot->call;
        HR_TRY(slot->accumulator->merge(&call, sums, parts, slot->offset, &self->heap_bytes));
    }
    return call.rows > 0 || finish_pane(self) ? HR_OK : HR_FAIL_MEMORY(eval->err);
}

/* True at the end of the table. */
static bool reap_table(hr_closing *closing, const hr_key_table *table, harvest *crop) {
    while (!is_full(crop)) {
        char *entry = hr_table_next(table, &closing->cursor);
        if (entry == NULL) return true;
        reap(crop, table, entry, closing->window);
    }
    return false;
}

static hr_status close_some(hr_aggregator *self, hr_eval *eval, harvest *crop) {
    hr_closing *closing = &self->closing;
    bool is_ok = true;
    if (self->context.emits_updates) {
        /* Its last changes have left already. */
        hr_aggregator_retire(self, hr_buckets_take_earliest(&self->buckets));
        crop->work++;
    } else if (closing->merged == NULL) {
        if (closing->panes.first == NULL)
            is_ok = begin_window(self);
        else if (reap_table(closing, &closing->panes.first->table, crop))
            is_ok = finish_pane(self);
    } else if (closing->panes.first != NULL) {
        return merge_pane(self, eval, crop);
    } else if (reap_table(closing, &closing->merged->table, crop)) {
        hr_aggregator_retire(self, closing->merged);
        *closing = (hr_closing){0};
    }
    return is_ok ? HR_OK : HR_FAIL_MEMORY(eval->err);
}

static const hr_column *window_column(const hr_aggregator *self, hr_arena *arena,
                                      const harvest *crop) {
    const hr_type *type = self->context.node->schema->fields[0].type;
    const hr_column **bounds;
    const hr_column *column = hr_column_new_struct(arena, type, crop->count, NULL, &bounds);
    for (int is_end = 0; is_end < 2 && column != NULL; is_end++) {
        void *values;
        bounds[is_end] =
            hr_column_new(arena, type->fields[is_end].type, crop->count, NULL, &values);
        if (bounds[is_end] == NULL) return NULL;
        for (uint32_t row = 0; row < crop->count; row++)
            ((int64_t *)values)[row] = hr_window_time(&self->windows, crop->windows[row],
                                                      is_end ? self->windows.size_us : 0);
    }
    return column;
}

static const hr_column *next_key_column(hr_arena *arena, const hr_type *type, harvest *crop) {
    hr_builder *builder = hr_builder_new(arena, type, &hr_usage_all, crop->count);
    if (builder == NULL) return NULL;
    for (uint32_t row = 0; row < crop->count; row++)
        crop->keys[row] = hr_key_decode(crop->keys[row], builder);
    return hr_builder_finish(builder);
}

static hr_status build_rows(const hr_aggregator *self, hr_eval *eval, harvest *crop,
                            hr_batch *out) {
    hr_arena *arena = eval->arena;
    const hr_type *schema = self->context.node->schema;
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, schema->field_count);
    if (columns == NULL) return HR_FAIL_MEMORY(eval->err);
    const uint32_t first_key = self->plan->time == HR_TIME_WINDOW;
    if (first_key == 1) columns[0] = window_column(self, arena, crop);
    for (uint32_t i = first_key; i < first_key + self->plan->key_count; i++)
        columns[i] = next_key_column(arena, schema->fields[i].type, crop);
    for (const hr_aggregate_slot *slot = self->slots; slot < self->slots + self->slot_count;
         slot++) {
        const hr_call call = {slot->call, eval, arena, .rows = crop->count};
        HR_TRY(
            slot->accumulator->finish(&call, crop->entries, slot->offset, &columns[slot->column]));
    }
    *out = (hr_batch){crop->count, schema->field_count, columns};
    return arena->failed ? HR_FAIL_MEMORY(eval->err) : HR_OK;
}

hr_status hr_aggregator_emit(void *aggregator, hr_eval *eval, bool changes, hr_batch *out,
                             bool *more) {
    hr_aggregator *self = aggregator;
    /* As in Spark, an aggregate without keys gives its row for every batch, even an empty one. */
    const bool is_total = self->plan->key_count == 0 && self->plan->time == HR_TIME_NONE;
    if (is_total && changes && !self->context.is_real_time && !hr_aggregator_touch_total(self))
        return HR_FAIL_MEMORY(eval->err);

    harvest crop = {
        .result_bytes = self->heap_bytes / HR_MAX(self->buckets.totals.entries, 1),
        .entries = HR_ARENA_ARRAY(eval->arena, char *, HR_BATCH_ROWS),
        .keys = HR_ARENA_ARRAY(eval->arena, const char *, HR_BATCH_ROWS),
        .windows = HR_ARENA_ARRAY(eval->arena, int64_t, HR_BATCH_ROWS),
    };
    if (crop.entries == NULL || crop.keys == NULL || crop.windows == NULL)
        return HR_FAIL_MEMORY(eval->err);
    if (changes || is_closing(self)) reap_changes(self, &crop);
    while (is_closing(self) && !is_full(&crop)) HR_TRY(close_some(self, eval, &crop));
    if (crop.count > 0) HR_TRY(build_rows(self, eval, &crop, out));
    const bool is_swept = hr_aggregator_sweep(self, (size_t)4 * HR_BATCH_ROWS);
    *more = !is_swept || is_closing(self) || (changes && self->changed.first != NULL);
    return HR_OK;
}
