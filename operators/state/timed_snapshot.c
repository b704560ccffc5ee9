/* timed_snapshot.c: a block is records, each of which adds an entry or says that an earlier one has
 * been matched. Entries with the same side, key, value and expiry can stand in for each other. */
#include "operators/state/timed.h"

#define BLOCK_BYTES ((size_t)128 << 10)

/* The low bits of a record's first number. Above them is the key's size. */
enum { IS_SECOND = 1, IS_MATCHED = 2, IS_MATCH_ONLY = 4, FLAG_BITS = 3 };

static void put_record(hr_buffer *out, const hr_timed_entry *entry, unsigned flags) {
    hr_put_varint(out, (uint64_t)entry->key_size << FLAG_BITS | flags | entry->side);
    hr_put_varint(out, entry->value_size);
    hr_put_i64(out, entry->expiry_us);
    hr_buffer_append(out, entry + 1, (size_t)entry->key_size + entry->value_size);
}

void hr_timed_match(hr_timed_store *store, hr_timed_entry *entry) {
    entry->matched_epoch = store->epoch;
    if (store->is_saved && entry->born_epoch != store->epoch)
        put_record(&store->matches, entry, IS_MATCH_ONLY);
}

void hr_timed_freeze(hr_timed_store *store, bool is_whole) {
    for (size_t log = 0; log < HR_TIMED_LOGS; log++) {
        HR_FOR_EACH_ITEM (hr_timed_chunk *, chunk, &store->logs[log].chunks) {
            (*chunk)->frozen = (*chunk)->used;
            if (is_whole) (*chunk)->saved = 0;
        }
    }
    if (is_whole) hr_buffer_free(&store->matches);
    const size_t first_log = store->watermark_us == HR_END_OF_TIME ? HR_TIMED_LOGS : 0;
    store->snapshot = (hr_timed_snapshot){true, store->watermark_us, first_log, 0, store->matches};
    store->matches = (hr_buffer){0};
    store->epoch++;
}

hr_status hr_timed_save(hr_timed_store *store, hr_buffer *block, bool *more, hr_error *err) {
    hr_timed_snapshot *snapshot = &store->snapshot;
    *more = true;
    if (snapshot->matches.size > 0 || snapshot->matches.failed) {
        hr_buffer_free(block);
        *block = snapshot->matches;
        snapshot->matches = (hr_buffer){0};
        return block->failed ? HR_FAIL_MEMORY(err) : HR_OK;
    }
    for (size_t seen = 0; snapshot->log < HR_TIMED_LOGS && seen < BLOCK_BYTES;) {
        const hr_buffer *chunks = &store->logs[snapshot->log].chunks;
        if (snapshot->chunk == HR_BUFFER_COUNT(chunks, hr_timed_chunk *)) {
            snapshot->log++;
            snapshot->chunk = 0;
            continue;
        }
        hr_timed_chunk *chunk = HR_BUFFER_ITEMS(chunks, hr_timed_chunk *)[snapshot->chunk];
        /* A chunk's expiry only rises, so what was frozen of it has expired too. */
        if (chunk->expiry_us <= snapshot->watermark_us) chunk->saved = chunk->frozen;
        if (chunk->saved == chunk->frozen) {
            snapshot->chunk++;
            continue;
        }
        const hr_timed_entry *entry = (const hr_timed_entry *)(chunk->entries + chunk->saved);
        /* A match since the barrier belongs to the next snapshot. */
        const bool was_matched = entry->matched_epoch != 0 && entry->matched_epoch != store->epoch;
        if (entry->expiry_us > snapshot->watermark_us)
            put_record(block, entry, was_matched ? IS_MATCHED : 0);
        const size_t size = hr_timed_size(entry->key_size, entry->value_size);
        chunk->saved += size;
        seen += size;
    }
    *more = snapshot->is_saving = snapshot->log < HR_TIMED_LOGS;
    return block->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static void restore_match(hr_timed_cursor cursor, hr_text value, int64_t expiry_us) {
    for (hr_timed_entry *entry; (entry = hr_timed_next(&cursor)) != NULL;) {
        if (entry->matched_epoch == 0 && entry->expiry_us == expiry_us &&
            hr_text_equal(hr_timed_value(entry), value)) {
            entry->matched_epoch = 1;
            return;
        }
    }
}

hr_status hr_timed_restore(const hr_restoration *restoration, hr_text block,
                           hr_status (*added)(void *lane, hr_timed_entry *entry, hr_error *err),
                           hr_error *err) {
    const hr_layout *stored = restoration->stored;
    for (hr_decoder in = {block}; in.rest.size > 0;) {
        const uint64_t head = hr_get_varint(&in), value_size = hr_get_varint(&in);
        const int64_t expiry_us = hr_get_i64(&in);
        const hr_text key = hr_get_bytes(&in, head >> FLAG_BITS),
                      value = hr_get_bytes(&in, value_size);
        if (in.failed)
            return HR_FAIL(err, HR_ERR_CHECKPOINT,
                           "a block of the checkpoint's state makes no sense");
        const uint64_t hash = hr_key_hash_one(key);
        if (stored->expires &&
            expiry_us <= stored->watermarks_us[hr_key_owner(hash, stored->lane_count)])
            continue;
        if (!hr_restoration_keeps(restoration, hash, key)) continue;
        void *lane = restoration->lanes[hr_key_owner(hash, restoration->lane_count)];
        hr_timed_store *store = lane;
        const uint32_t side = head & IS_SECOND;
        const uint64_t span_hash = hr_timed_hash(store, hash, expiry_us);
        if (head & IS_MATCH_ONLY) {
            restore_match(hr_timed_find(store, side, span_hash, key), value, expiry_us);
            continue;
        }
        hr_timed_entry *entry = hr_timed_add(store, side, span_hash, key, value, expiry_us);
        if (entry == NULL) return HR_FAIL_MEMORY(err);
        entry->born_epoch = 0;
        entry->matched_epoch = (head & IS_MATCHED) != 0;
        const hr_buffer *chunks = &hr_timed_log_of(store, side, expiry_us)->chunks;
        hr_timed_chunk *chunk = ((hr_timed_chunk **)(chunks->data + chunks->size))[-1];
        chunk->saved = chunk->used;
        if (added != NULL) HR_TRY(added(lane, entry, err));
    }
    return HR_OK;
}
