#include "operators/aggregate/aggregator.h"

#include "operators/operators.h"

static hr_status open_aggregator(const hr_operator_context *context, void **out, hr_error *err) {
    const hr_aggregate *plan = &context->node->aggregate;
    hr_aggregator *self = HR_NEW(hr_aggregator, 1);
    hr_slots slots;
    if (self == NULL || !hr_slots_open(&slots, context->node)) {
        hr_free(self);
        return HR_FAIL_MEMORY(err);
    }
    *self = (hr_aggregator){*context,
                            plan,
                            hr_windows_of(plan),
                            slots,
                            .buckets = {slots.state_size + (context->is_partial ? 8 : 0)},
                            .snapshot = {.mark = context->is_saved},
                            .watermark_us = HR_NO_WATERMARK,
                            .first_open = INT64_MIN};
    *out = self;
    return HR_OK;
}

static int64_t closing_time_us(const hr_aggregator *self, int64_t window) {
    return self->plan->expires
               ? hr_window_time(&self->windows, window, self->windows.closes_after_us)
               : HR_END_OF_TIME;
}

static int64_t due_us(const hr_aggregator *self) {
    if (self->slider.active.size > 0) return closing_time_us(self, self->slider.window);
    const hr_bucket *earliest = hr_buckets_earliest(&self->buckets);
    return earliest != NULL ? earliest->due_us : HR_END_OF_TIME;
}

bool hr_aggregator_is_due(const hr_aggregator *self) {
    return (self->slider.active.size > 0 || self->buckets.heap.size > 0) &&
           due_us(self) <= self->watermark_us;
}

hr_bucket *hr_aggregator_bucket(hr_aggregator *self, hr_window_span span, int64_t window) {
    hr_bucket *bucket = hr_buckets_find(&self->buckets, span, window);
    if (bucket != NULL) return bucket;
    bucket = hr_bucket_new(&self->buckets, span);
    if (bucket == NULL) return NULL;
    bucket->window = window;
    bucket->due_us = span.first <= span.last ? closing_time_us(self, window) : HR_END_OF_TIME;
    if (hr_buckets_add(&self->buckets, bucket)) return bucket;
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
    return hr_aggregator_is_due(self);
}

bool hr_aggregator_sweep(hr_aggregator *self, size_t budget) {
    while (self->retired.first != NULL) {
        const hr_key_table *table = &self->retired.first->table;
        for (char *entry; self->slots.owns_memory &&
                          (entry = hr_table_next(table, &self->retired_cursor)) != NULL;) {
            hr_slots_release(&self->slots, entry, &self->heap_bytes);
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
    const hr_slider *slider = &self->slider;
    const size_t bucket_count = HR_BUFFER_COUNT(&self->buckets.heap, hr_bucket *) +
                                HR_BUFFER_COUNT(&slider->active, hr_bucket *);
    const size_t slider_bytes = slider->totals.bytes + slider->link_bytes + slider->heap_bytes;
    *out = (hr_operator_stats){
        self->late_rows, totals->entries, totals->bytes + self->heap_bytes + slider_bytes,
        totals->entry_bytes + self->heap_bytes + bucket_count * HR_SAVED_SPAN_BYTES, due_us(self)};
}

static void close_aggregator(void *aggregator) {
    hr_aggregator *self = aggregator;
    hr_bucket *bucket;
    for (size_t i = 0; i < HR_BUFFER_COUNT(&self->snapshot.buckets, hr_bucket *); i++) {
        bucket = HR_BUFFER_ITEMS(&self->snapshot.buckets, hr_bucket *)[i];
        if (bucket->is_retired) hr_bucket_list_push(&self->retired, bucket);
    }
    hr_slider_close(self);
    while ((bucket = hr_buckets_take_earliest(&self->buckets)) != NULL)
        hr_bucket_list_push(&self->retired, bucket);
    (void)hr_aggregator_sweep(self, SIZE_MAX);
    hr_buckets_free(&self->buckets);
    hr_buffer_free(&self->snapshot.buckets);
    hr_buffer_free(&self->snapshot.block);
    hr_slots_close(&self->slots);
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
    .peek = hr_aggregator_peek,
    .spill = hr_aggregator_spill,
    .absorb = hr_aggregator_absorb,
    .stats = stats,
    .close = close_aggregator,
};
