#include <xxhash.h>

#include "kernel/data/column_codec.h"
#include "kernel/data/key.h"
#include "kernel/runtime/shuffle.h"

enum { PROGRESS, ROWS, PARTIALS };

typedef struct __attribute__((packed)) header {
    uint32_t size; /* Of what follows it. */
    uint64_t checksum;
} header;

static uint64_t sign(uint64_t hash, const hr_type *type, const hr_usage *usage) {
    if (usage == NULL) return hr_key_hash_mix(hash, UINT64_MAX);
    hash = hr_key_hash_mix(hash, (uint64_t)type->id << 16 | (uint64_t)type->precision << 8 |
                                     (uint64_t)type->scale);
    for (uint32_t i = 0; i < type->field_count; i++) {
        const uint64_t name = hr_key_hash_one(hr_text_of(type->fields[i].name));
        hash = sign(hr_key_hash_mix(hash, name), type->fields[i].type, hr_usage_field(usage, i));
    }
    return hash;
}

/* Partial states are as their receiver's checkpoint lays them out, so they need no signature. */
uint64_t hr_shuffle_signature(const hr_shuffle *shuffle) {
    return shuffle->is_combined ? 0 : sign(0, shuffle->input->schema, shuffle->input->usage);
}

static size_t begin_item(uint64_t kind, hr_buffer *out) {
    const size_t start = out->size;
    hr_buffer_append(out, &(header){0}, sizeof(header));
    hr_put_varint(out, kind);
    return start;
}

/* Only those who can read the storage folder know the seed, so nothing foreign is decoded. */
static uint64_t checksum_of(const hr_shuffle *shuffle, hr_text body) {
    return XXH3_64bits_withSeed(body.data, body.size, shuffle->seed);
}

static void end_item(const hr_shuffle *shuffle, size_t start, hr_buffer *out) {
    const hr_text body = {out->data + start + sizeof(header), out->size - start - sizeof(header)};
    out->failed |= body.size > UINT32_MAX;
    if (out->failed) return;
    const header head = {(uint32_t)body.size, checksum_of(shuffle, body)};
    memcpy(out->data + start, &head, sizeof head);
}

size_t hr_shuffle_item_size(const char *item) {
    header head;
    memcpy(&head, item, sizeof head);
    return sizeof head + head.size;
}

void hr_shuffle_put_rows(const hr_shuffle *shuffle, uint64_t signature, const hr_batch *rows,
                         hr_arena *scratch, hr_buffer *out) {
    const size_t start = begin_item(shuffle->is_combined ? PARTIALS : ROWS, out);
    hr_put_varint(out, signature);
    hr_put_varint(out, rows->rows);
    hr_column_encode(scratch, rows->keys, out);
    const hr_usage *usage = shuffle->is_combined ? &hr_usage_all : shuffle->input->usage;
    for (uint32_t i = 0; i < rows->column_count; i++)
        hr_column_encode_part(scratch, rows->columns[i], hr_usage_field(usage, i), out);
    end_item(shuffle, start, out);
}

void hr_shuffle_put_progress(const hr_shuffle *shuffle, uint32_t sender,
                             hr_sender_progress progress, hr_buffer *out) {
    const size_t start = begin_item(PROGRESS, out);
    hr_put_varint(out, sender);
    hr_put_i64(out, progress.event_time.slowest_us);
    hr_put_i64(out, progress.event_time.fastest_us);
    hr_put_i64(out, hr_to_wall_us(progress.event_time.idle_as_of_us));
    hr_put_varint(out, progress.event_time.is_lively);
    hr_put_i64(out, hr_to_wall_us(progress.caught_up_us));
    end_item(shuffle, start, out);
}

static void take_progress(const hr_shuffle *shuffle, hr_decoder *in, hr_sender_progress *senders) {
    const uint64_t sender = hr_get_varint(in);
    hr_sender_progress progress = {0};
    progress.event_time.slowest_us = hr_get_i64(in);
    progress.event_time.fastest_us = hr_get_i64(in);
    progress.event_time.idle_as_of_us = hr_from_wall_us(hr_get_i64(in));
    progress.event_time.is_lively = hr_get_varint(in) != 0;
    progress.caught_up_us = hr_from_wall_us(hr_get_i64(in));
    in->failed |= sender >= shuffle->sender_count;
    if (!in->failed) senders[sender] = progress;
}

static void take_rows(const hr_shuffle *shuffle, hr_decoder *in, hr_arena *arena, hr_batch *out) {
    const hr_type *schema = shuffle->input->schema, *bytes = hr_type_of(HR_BINARY);
    const uint32_t rows = (uint32_t)hr_get_varint(in);
    const uint32_t count = shuffle->is_combined ? 1 : schema->field_count;
    const hr_column *keys = hr_column_decode(arena, in, bytes, rows, true);
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, count);
    if (keys == NULL || columns == NULL) return;
    for (uint32_t i = 0; i < count; i++)
        columns[i] = hr_column_decode(
            arena, in, shuffle->is_combined ? bytes : schema->fields[i].type, rows, true);
    *out = (hr_batch){rows, count, columns, .keys = keys, .hashes = hr_key_hash(arena, keys)};
}

static hr_status refuse_foreign(const hr_shuffle *shuffle, hr_error *err) {
    (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                  "the repartition topic \"%s\" holds a record that the flow did not write",
                  shuffle->conduit.topic);
    return hr_error_hint(err, "Let nothing else write to it, and reset the flow.");
}

hr_status hr_shuffle_take(const hr_shuffle *shuffle, uint64_t signature, hr_decoder *in,
                          hr_arena *arena, hr_batch *rows, hr_sender_progress *senders,
                          hr_error *err) {
    header head = {0};
    const hr_text head_bytes = hr_get_bytes(in, sizeof head);
    if (!in->failed) memcpy(&head, head_bytes.data, sizeof head);
    hr_decoder body = {hr_get_bytes(in, head.size)};
    if (in->failed || checksum_of(shuffle, body.rest) != head.checksum)
        return refuse_foreign(shuffle, err);

    const uint64_t kind = hr_get_varint(&body);
    if (kind == PROGRESS) {
        take_progress(shuffle, &body, senders);
    } else if (kind == (shuffle->is_combined ? PARTIALS : ROWS) &&
               hr_get_varint(&body) == signature) {
        take_rows(shuffle, &body, arena, rows);
    } else {
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "the repartition topic \"%s\" still holds rows of the flow's earlier "
                      "definition, which had other columns",
                      shuffle->conduit.topic);
        return hr_error_hint(err, "Run the earlier definition once without --group, stop it, and "
                                  "then make the change.");
    }
    if (arena->failed) return HR_FAIL_MEMORY(err);
    return body.failed || body.rest.size > 0 ? refuse_foreign(shuffle, err) : HR_OK;
}
