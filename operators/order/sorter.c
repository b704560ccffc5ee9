/* sorter.c: rows into records, and back. */
#include "operators/order/sorter.h"

#include "kernel/data/key.h"

enum { PREFETCH_ROWS = 8, SLACK_ROWS = 2 * HR_BATCH_ROWS };

/* The first byte of each value in a key. */
enum { NULL_FIRST, NOT_NULL, NULL_LAST };

/* Copies whole words, so it reads and writes up to seven bytes too many. */
static inline char *copy_words(char *to, hr_text from, uint64_t flipped) {
    for (size_t done = 0; done < from.size; done += sizeof flipped) {
        uint64_t word;
        memcpy(&word, from.data + done, sizeof word);
        word ^= flipped;
        memcpy(to + done, &word, sizeof word);
    }
    return to + from.size;
}

static inline char *put_value(char *to, hr_text value, const hr_sort_key *key) {
    char *end = copy_words(to, value, key->is_descending ? UINT64_MAX : 0);
    *to = (char)(value.data[0] != 0 ? NOT_NULL : key->has_nulls_first ? NULL_FIRST : NULL_LAST);
    return end;
}

/* A binary column of the rows' keys, or NULL. */
static const hr_column *encode_keys(const hr_sorter *sorter, hr_arena *arena,
                                    const hr_batch *batch) {
    const uint32_t key_count = hr_node_key_count(sorter->node), rows = batch->rows;
    const hr_column **values = HR_ARENA_ARRAY(arena, const hr_column *, sorter->order_count);
    hr_builder *keys = hr_builder_new(arena, hr_type_of(HR_BINARY), &hr_usage_all, rows);
    if (values == NULL || keys == NULL) return NULL;
    size_t size = key_count > 0 ? (size_t)batch->keys->offsets[rows] : 0;
    for (uint32_t i = 0; i < sorter->order_count; i++) {
        values[i] =
            hr_key_encode(arena, &batch->columns[key_count + sorter->order[i].column], 1, rows);
        if (values[i] == NULL) return NULL;
        size += (size_t)values[i]->offsets[rows];
    }
    char *to = hr_buffer_reserve(&keys->bytes, size + sizeof(uint64_t));
    if (to == NULL) return NULL;
    for (uint32_t row = 0; row < rows; row++) {
        if (key_count > 0) to = copy_words(to, hr_column_text(batch->keys, row), 0);
        for (uint32_t i = 0; i < sorter->order_count; i++)
            to = put_value(to, hr_column_text(values[i], row), &sorter->order[i]);
        keys->bytes.size = (size_t)(to - keys->bytes.data);
        hr_builder_end_bytes(keys);
    }
    return hr_builder_finish(keys);
}

static uint32_t payload_width(const hr_sorter *sorter) {
    return sorter->node->input->schema->field_count - hr_node_key_count(sorter->node);
}

/* A binary column of the stored columns in these rows, or NULL. */
static const hr_column *encode_payload(const hr_sorter *sorter, hr_arena *arena,
                                       const hr_batch *batch, const uint32_t *rows,
                                       uint32_t count) {
    const uint32_t width = payload_width(sorter);
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, width);
    if (columns == NULL) return NULL;
    hr_batch stored = {batch->rows, 0, columns};
    for (uint32_t i = 0; i < width; i++)
        if (hr_usage_field(sorter->stored, i) != NULL)
            columns[stored.column_count++] = batch->columns[batch->column_count - width + i];
    if (count < batch->rows && !hr_batch_gather(arena, &stored, rows, count, &stored)) return NULL;
    return hr_row_encode(arena, stored.columns, stored.column_count, count);
}

static size_t footprint(size_t size) { return (sizeof(hr_sort_record) + size + 3) & ~(size_t)3; }

/* Keeps only the first `wanted` rows, in new memory. */
static bool compact(hr_sorter *sorter) {
    const size_t count = sorter->wanted;
    if (!hr_sorter_sort(sorter, count)) return false;
    hr_sort_entry *entries = HR_BUFFER_ITEMS(&sorter->entries, hr_sort_entry);
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += footprint(entries[i].record->size);
    hr_arena kept = {0};
    char *to = hr_arena_alloc(&kept, bytes);
    if (to == NULL) return false;
    for (size_t i = 0; i < count; i++) {
        const size_t size = footprint(entries[i].record->size);
        entries[i].record = memcpy(to, entries[i].record, size);
        to += size;
    }
    hr_arena_free(&sorter->records);
    sorter->records = kept;
    sorter->record_bytes = bytes;
    sorter->entries.size = count * sizeof *entries;
    sorter->ranges.size = sorter->sorted = 0;
    sorter->cutoff = entries[count - 1].record;
    return true;
}

static bool store(hr_sorter *sorter, const hr_batch *batch, const hr_column *keys,
                  const hr_column *payload, const uint32_t *rows) {
    const uint32_t count = payload->length;
    const bool has_partitions = hr_node_key_count(sorter->node) > 0;
    size_t bytes = sizeof(uint64_t);
    for (uint32_t i = 0; i < count; i++)
        bytes += footprint(hr_column_text(keys, rows[i]).size + hr_column_text(payload, i).size);
    char *to = hr_arena_alloc(&sorter->records, bytes);
    hr_sort_entry *entries = (void *)hr_buffer_reserve(&sorter->entries, count * sizeof *entries);
    if (to == NULL || entries == NULL) return false;
    for (uint32_t i = 0; i < count; i++) {
        const hr_text key = hr_column_text(keys, rows[i]), values = hr_column_text(payload, i);
        hr_sort_record *record = (void *)to;
        record->partition_size =
            has_partitions ? (uint32_t)hr_column_text(batch->keys, rows[i]).size : 0;
        record->key_size = (uint32_t)key.size;
        record->size = (uint32_t)(key.size + values.size);
        copy_words(copy_words(record->bytes, key, 0), values, 0);
        entries[i] = (hr_sort_entry){0, record};
        to += footprint(record->size);
    }
    sorter->entries.size += count * sizeof *entries;
    sorter->record_bytes += bytes;
    return true;
}

bool hr_sorter_add(hr_sorter *sorter, hr_arena *scratch, const hr_batch *batch) {
    const hr_column *keys = encode_keys(sorter, scratch, batch);
    uint32_t *rows = HR_ARENA_ARRAY(scratch, uint32_t, batch->rows), count = 0;
    if (keys == NULL || rows == NULL) return false;
    for (uint32_t row = 0; row < batch->rows; row++)
        if (sorter->cutoff == NULL ||
            hr_text_compare(hr_column_text(keys, row), hr_sort_record_key(sorter->cutoff)) < 0)
            rows[count++] = row;
    if (count == 0) return true;
    const hr_column *payload = encode_payload(sorter, scratch, batch, rows, count);
    if (payload == NULL || !store(sorter, batch, keys, payload, rows)) return false;
    const size_t held = hr_sorter_count(sorter);
    return held < SLACK_ROWS || held / 2 < sorter->wanted || compact(sorter);
}

size_t hr_sorter_batch_end(const hr_sorter *sorter, size_t first, size_t end) {
    end = HR_MIN(end, first + HR_BATCH_ROWS);
    for (size_t bytes = 0; first < end && bytes < HR_BATCH_BYTES; first++)
        bytes += hr_sorter_record(sorter, first)->size;
    return first;
}

bool hr_sorter_read(const hr_sorter *sorter, hr_arena *arena, size_t first, uint32_t count,
                    const hr_column **out) {
    const uint32_t width = payload_width(sorter);
    hr_builder **builders = HR_ARENA_ARRAY(arena, hr_builder *, width);
    uint32_t stored = 0;
    for (uint32_t i = 0; builders != NULL && i < width; i++)
        if (hr_usage_field(sorter->stored, i) != NULL)
            builders[stored++] =
                hr_builder_new(arena, sorter->node->schema->fields[i].type, &hr_usage_all, count);
    if (builders == NULL || arena->failed) return false;
    for (size_t row = first; row < first + count; row++) {
        if (row + PREFETCH_ROWS < first + count)
            __builtin_prefetch(hr_sorter_record(sorter, row + PREFETCH_ROWS)->bytes + 32);
        const hr_sort_record *record = hr_sorter_record(sorter, row);
        const char *next = record->bytes + record->key_size;
        for (uint32_t i = 0; i < stored; i++) next = hr_key_decode(next, builders[i]);
    }
    for (uint32_t i = 0; i < width; i++)
        out[i] = hr_usage_field(sorter->stored, i) != NULL ? hr_builder_finish(*builders++) : NULL;
    return !arena->failed;
}

void hr_sorter_stats(const hr_sorter *sorter, hr_operator_stats *out) {
    *out = (hr_operator_stats){.state_rows = hr_sorter_count(sorter),
                               .state_bytes = sorter->record_bytes + 2 * sorter->entries.size,
                               .due_us = HR_END_OF_TIME};
}

void hr_sorter_clear(hr_sorter *sorter) {
    hr_buffer_free(&sorter->entries);
    hr_buffer_free(&sorter->spare);
    hr_buffer_free(&sorter->ranges);
    hr_arena_free(&sorter->records);
    sorter->sorted = sorter->record_bytes = 0;
    sorter->cutoff = NULL;
}
