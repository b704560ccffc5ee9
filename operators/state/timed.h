/* timed.h: rows that are kept, by key, until the watermark reaches a time that each has.
 *
 * Entries are packed into chunks in the order of their arrival, and never change but for being
 * matched. So a snapshot is what the chunks have gained, and expiry frees whole chunks; until then
 * an entry that has expired is only passed over. timed.c keeps them, and timed_snapshot.c takes
 * them to and from a checkpoint. Threads: one at a time. */
#pragma once

#include "kernel/data/key.h"
#include "kernel/plan/operator.h"

/* The key and then the value follow it. */
typedef struct hr_timed_entry {
    int64_t expiry_us;
    struct hr_timed_entry *next,
        *previous; /* A ring of those with its side, key and span, oldest first. */
    uint32_t key_size : 31, side : 1;
    uint32_t value_size;
    uint32_t born_epoch, matched_epoch; /* The second is 0 until then. */
} hr_timed_entry;

typedef struct hr_timed_chunk {
    size_t size, used;
    size_t saved, frozen; /* Between these lies what the snapshot has yet to save. */
    int64_t expiry_us;    /* The latest of its entries'. */
    _Alignas(hr_timed_entry) char entries[];
} hr_timed_chunk;

typedef struct hr_timed_slot {
    uint64_t hash;
    hr_timed_entry *oldest; /* NULL in an empty slot. */
} hr_timed_slot;

/* Of one key group, so that growing or shrinking rehashes a small part. */
typedef struct hr_timed_index {
    hr_timed_slot *slots;
    uint32_t capacity, count;
} hr_timed_index;

typedef struct hr_timed_snapshot {
    bool is_saving;
    int64_t watermark_us;
    size_t chunk, chunk_count;
    hr_buffer matches; /* Records of the earlier epochs' entries that were matched in its epoch. */
} hr_timed_snapshot;

typedef struct hr_timed_store {
    hr_timed_index indexes[2][HR_KEY_GROUPS];
    hr_buffer chunks;           /* Pointers. */
    hr_timed_chunk *open[2][2]; /* By side; what never expires is apart, so that it pins nothing. */
    int64_t watermark_us;
    int64_t due_us; /* No chunk expires before it. */
    /* Unless 0, a key's entries are indexed apart for each span of 2^this microseconds of expiry.
     */
    uint32_t span_bits;
    uint32_t epoch;
    bool is_saved;
    hr_buffer matches; /* For the next snapshot. */
    hr_timed_snapshot snapshot;
    hr_operator_stats stats;
} hr_timed_store;

void hr_timed_init(hr_timed_store *store, bool is_saved);
void hr_timed_free(hr_timed_store *store);

static inline hr_text hr_timed_key(const hr_timed_entry *entry) {
    return (hr_text){(const char *)(entry + 1), entry->key_size};
}
static inline hr_text hr_timed_value(const hr_timed_entry *entry) {
    return (hr_text){(const char *)(entry + 1) + entry->key_size, entry->value_size};
}
static inline size_t hr_timed_size(size_t key_size, size_t value_size) {
    return (sizeof(hr_timed_entry) + key_size + value_size + 7) & ~(size_t)7;
}

/* When a row with this event time expires. `times` may be NULL. */
static inline int64_t hr_timed_expiry(const hr_column *times, uint32_t row, int64_t lifetime_us) {
    if (times == NULL || lifetime_us == HR_NEVER || !hr_column_is_valid(times, row))
        return HR_NEVER;
    return hr_add_saturating(hr_event_times(times)[row], lifetime_us);
}

/* Counts the row if it is. */
static inline bool hr_timed_is_late(hr_timed_store *store, const hr_column *times, uint32_t row) {
    const bool is_late = times != NULL && store->watermark_us != HR_NO_WATERMARK &&
                         hr_column_is_valid(times, row) &&
                         hr_event_times(times)[row] <= store->watermark_us;
    store->stats.late_rows += is_late;
    return is_late;
}

/* The hash that the functions below take: the key's own, if there are no spans. It stays in the
 * key's group, and differs for each span, as `span_bits` is at least HR_KEY_GROUP_BITS. */
static inline uint64_t hr_timed_hash(const hr_timed_store *store, uint64_t key_hash,
                                     int64_t expiry_us) {
    const uint64_t span = store->span_bits == 0 ? 0 : (uint64_t)expiry_us >> store->span_bits;
    return key_hash ^ (span * UINT64_C(0x9e3779b97f4a7c15) & UINT64_MAX >> HR_KEY_GROUP_BITS);
}

static inline void hr_timed_prefetch(const hr_timed_store *store, uint32_t side, uint64_t hash) {
    const hr_timed_index *index = &store->indexes[side][hr_key_group(hash)];
    if (index->slots != NULL) __builtin_prefetch(&index->slots[hash & (index->capacity - 1)]);
}

/* The key's oldest entry, which may have expired; or NULL. */
hr_timed_entry *hr_timed_find(const hr_timed_store *store, uint32_t side, uint64_t hash,
                              hr_text key);
/* NULL if out of memory. */
hr_timed_entry *hr_timed_add(hr_timed_store *store, uint32_t side, uint64_t hash, hr_text key,
                             hr_text value, int64_t expiry_us);
void hr_timed_match(hr_timed_store *store, hr_timed_entry *entry); /* It was not matched before. */

/* Frees one chunk whose entries have all expired by `watermark_us`. False if there is none, or a
 * snapshot may still need it. */
bool hr_timed_evict(hr_timed_store *store, int64_t watermark_us);

/* As an operator's freeze and save. */
void hr_timed_freeze(hr_timed_store *store, bool is_whole);
hr_status hr_timed_save(hr_timed_store *store, hr_buffer *block, bool *more, hr_error *err);
/* The same for restore, where each lane starts with its store. `added`, unless NULL, sees each
 * entry and is false if out of memory. */
hr_status hr_timed_restore(const hr_restoration *restoration, hr_text block,
                           bool (*added)(void *lane, hr_timed_entry *entry), hr_error *err);
