/* partial.c: gives up the entries of an aggregate that only combines rows, for another to absorb.
 * Each is its span of windows, a count of its rows, and its states as a checkpoint has them. */
#include "operators/aggregate/aggregator.h"

static uint64_t *rows_of(const hr_aggregator *self, char *entry) {
    return (uint64_t *)(entry + self->slots.state_size);
}

void hr_aggregator_count_rows(const hr_aggregator *self, char *const *entries,
                              const uint64_t *active, uint32_t rows) {
    HR_FOR_EACH_SET (row, active, rows) ++*rows_of(self, entries[row]);
}

static void put_entry(const hr_aggregator *self, const hr_bucket *bucket, char *entry,
                      hr_builder *keys, hr_builder *states) {
    const hr_text key = hr_entry_key(&bucket->table, entry);
    hr_builder_bytes(keys, key.data, key.size);
    if (self->plan->time != HR_TIME_NONE) {
        hr_put_i64(&states->bytes, bucket->span.first);
        hr_put_varint(&states->bytes, (uint64_t)bucket->span.last - (uint64_t)bucket->span.first);
    }
    hr_put_varint(&states->bytes, *rows_of(self, entry));
    hr_slots_save(&self->slots, entry, &states->bytes);
    hr_builder_end_bytes(states);
}

hr_status hr_aggregator_spill(void *aggregator, hr_eval *eval, hr_batch *out, bool *more) {
    hr_aggregator *self = aggregator;
    hr_arena *arena = eval->arena;
    hr_builder *keys = hr_builder_new(arena, hr_type_of(HR_BINARY), &hr_usage_all, HR_BATCH_ROWS),
               *states = hr_builder_new(arena, hr_type_of(HR_BINARY), &hr_usage_all, HR_BATCH_ROWS);
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, 1);
    if (keys == NULL || states == NULL || columns == NULL) return HR_FAIL_MEMORY(eval->err);
    for (const hr_bucket *bucket; keys->length < HR_BATCH_ROWS &&
                                  keys->bytes.size + states->bytes.size < HR_BATCH_BYTES &&
                                  (bucket = hr_buckets_earliest(&self->buckets)) != NULL;) {
        char *entry = hr_table_next(&bucket->table, &self->closing_cursor);
        if (entry != NULL) {
            put_entry(self, bucket, entry, keys, states);
            continue;
        }
        self->closing_cursor = (hr_table_cursor){0};
        hr_aggregator_retire(self, hr_buckets_take_earliest(&self->buckets));
    }
    *more = !hr_aggregator_sweep(self, (size_t)4 * HR_BATCH_ROWS) || self->buckets.heap.size > 0;
    *out = (hr_batch){keys->length, 1, columns, .keys = hr_builder_finish(keys)};
    columns[0] = hr_builder_finish(states);
    if (out->keys != NULL) out->hashes = hr_key_hash(arena, out->keys);
    return out->hashes == NULL || columns[0] == NULL ? HR_FAIL_MEMORY(eval->err) : HR_OK;
}

hr_partial hr_partial_of(const hr_aggregator *self, hr_text bytes) {
    hr_decoder in = {bytes};
    hr_partial partial = {HR_TIMELESS};
    if (self->plan->time != HR_TIME_NONE) {
        partial.span.first = hr_get_i64(&in);
        partial.span.last = (int64_t)((uint64_t)partial.span.first + hr_get_varint(&in));
    }
    partial.rows = hr_get_varint(&in);
    partial.states = in.rest;
    return partial;
}
