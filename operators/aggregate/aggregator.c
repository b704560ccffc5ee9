#include "operators/aggregate/aggregator.h"

#include "operators/operators.h"

static hr_status open_aggregator(const hr_operator_context *context, void **out, hr_error *err) {
    const hr_aggregate *plan = &context->node->aggregate;
    hr_aggregator *self = HR_NEW(hr_aggregator, 1);
    hr_aggregate_slot *slots = HR_NEW(hr_aggregate_slot, plan->call_count);
    if (self == NULL || slots == NULL) {
        hr_free(self);
        hr_free(slots);
        return HR_FAIL_MEMORY(err);
    }
    *self = (hr_aggregator){*context,
                            plan,
                            hr_windows_of(plan),
                            slots,
                            .snapshot = {.mark = context->is_saved},
                            .watermark_us = HR_NO_WATERMARK,
                            .first_open = INT64_MIN};
    for (uint32_t i = 0; i < plan->call_count; i++) {
        const uint32_t column = (plan->time == HR_TIME_WINDOW) + plan->key_count + i;
        if (hr_usage_field(context->node->usage, column) == NULL) continue;
        const hr_accumulator *accumulator = plan->calls[i]->data;
        slots[self->slot_count++] = (hr_aggregate_slot){
            plan->calls[i], plan->filters[i], accumulator, self->buckets.state_size, column};
        self->buckets.state_size += (accumulator->size + 7) & ~7U;
        self->owns_memory |= accumulator->release != NULL;
    }
    *out = self;
    return HR_OK;
}

bool hr_aggregator_schedule(hr_aggregator *self, hr_bucket *bucket) {
    const bool expires = self->plan->expires && bucket->span.first <= bucket->span.last;
    bucket->due_us =
        expires ? hr_window_time(&self->windows, bucket->window, self->windows.closes_after_us)
                : HR_END_OF_TIME;
    return hr_buckets_add(&self->buckets, bucket);
}

hr_bucket *hr_aggregator_bucket(hr_aggregator *self, hr_window_span span, int64_t window) {
    hr_bucket *bucket = hr_buckets_find(&self->buckets, span, window);
    if (bucket != NULL) return bucket;
    bucket = hr_bucket_new(&self->buckets, span);
    if (bucket == NULL) return NULL;
    bucket->window = window;
    if (hr_aggregator_schedule(self, bucket)) return bucket;
    hr_bucket_free(&self->buckets, bucket);
    return NULL;
}

void hr_aggregator_retire(hr_aggregator *self, hr_bucket *bucket) {
    bucket->is_retired = true;
    if (!bucket->is_frozen) hr_bucket_list_push(&self->retired, bucket);
}

static bool advance(void *aggregator, int64_t watermark_us) {
    hr_aggregator *self = aggregator;
    self->watermark_us = watermark_us;
    if (self->plan->expires)
        self->first_open =
            hr_window_after(&self->windows, watermark_us, self->windows.closes_after_us);
    const hr_bucket *earliest = hr_buckets_earliest(&self->buckets);
    return earliest != NULL && earliest->due_us <= watermark_us;
}

void hr_aggregator_release(hr_aggregator *self, char *entry) {
    for (const hr_aggregate_slot *slot = self->slots; slot < self->slots + self->slot_count; slot++)
        if (slot->accumulator->release != NULL)
            self->heap_bytes -= slot->accumulator->release(entry + slot->offset);
}

bool hr_aggregator_sweep(hr_aggregator *self, size_t budget) {
    while (self->retired.first != NULL) {
        const hr_key_table *table = &self->retired.first->table;
        for (char *entry;
             self->owns_memory && (entry = hr_table_next(table, &self->retired_cursor)) != NULL;) {
            hr_aggregator_release(self, entry);
            if (--budget == 0) return false;
        }

        self->retired_cursor = (hr_table_cursor){0};
        hr_bucket_free(&self->buckets, hr_bucket_list_pop(&self->retired));
    }
    return true;
}

static void stats(const void *aggregator, hr_operator_stats *out) {
    const hr_aggregator *self = aggregator;
    const hr_table_totals *totals = &self->buckets.totals;
    const hr_bucket *earliest = hr_buckets_earliest(&self->buckets);
    const size_t span_bytes =
        HR_BUFFER_COUNT(&self->buckets.heap, hr_bucket *) * HR_SAVED_SPAN_BYTES;
    *out = (hr_operator_stats){self->late_rows, totals->entries, totals->bytes + self->heap_bytes,
                               totals->entry_bytes + self->heap_bytes + span_bytes,
                               earliest != NULL ? earliest->due_us : HR_END_OF_TIME};
}

static void close_aggregator(void *aggregator) {
    hr_aggregator *self = aggregator;
    hr_bucket *bucket;
    for (size_t i = 0; i < HR_BUFFER_COUNT(&self->snapshot.buckets, hr_bucket *); i++) {
        bucket = HR_BUFFER_ITEMS(&self->snapshot.buckets, hr_bucket *)[i];
        if (bucket->is_retired) hr_bucket_list_push(&self->retired, bucket);
    }
    while ((bucket = hr_buckets_take_earliest(&self->buckets)) != NULL ||
           (bucket = hr_bucket_list_pop(&self->closing.panes)) != NULL)
        hr_bucket_list_push(&self->retired, bucket);
    if (self->closing.merged != NULL) hr_bucket_list_push(&self->retired, self->closing.merged);
    (void)hr_aggregator_sweep(self, SIZE_MAX);
    hr_buckets_free(&self->buckets);
    hr_buffer_free(&self->snapshot.buckets);
    hr_buffer_free(&self->snapshot.block);
    hr_free(self->slots);
    hr_free(self);
}

const hr_operator_vtable hr_aggregate_operator = {
    .name = "aggregate",

    .open = open_aggregator,
    .consume = hr_aggregator_consume,
    .advance = advance,
    .emit = hr_aggregator_emit,
    .freeze = hr_aggregator_freeze,
    .save = hr_aggregator_save,
    .restore = hr_aggregator_restore,
    .stats = stats,
    .close = close_aggregator,
};
