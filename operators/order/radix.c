/* radix.c: the sort itself. A range of entries is radix-sorted on the next eight bytes in which its
 * keys differ, and then each run that ties is a range of its own. Runs are taken from the left and
 * only on demand, so a LIMIT leaves most of them alone. No key is a prefix of another. */
#include "operators/order/sorter.h"

enum {
    FEW_ENTRIES = 24,
    SURVEYED_WORDS = 4,
    SURVEYED_BYTES = 8 * SURVEYED_WORDS,
    PREFETCH_ROWS = 8
};

/* Sorted by prefix. Keys with equal prefixes are equal in their first `depth` bytes. */
typedef struct range {
    size_t end, depth;
} range;

/* Eight bytes of the key, the first of them lowest, and zeros past its end. */
static inline uint64_t key_word(const hr_sort_record *record, size_t at) {
    if (at >= record->key_size) return 0;
    uint64_t word;
    memcpy(&word, record->bytes + at, sizeof word);
    const size_t left = record->key_size - at;
    return left >= sizeof word ? word : word & ((UINT64_C(1) << 8 * left) - 1);
}

/* Sets the prefixes of keys that are equal up to `depth`. Returns the depth that they cover. Bytes
 * that all keys share, such as the high ones of small numbers, are left out. */
static size_t load_prefixes(hr_sort_entry *entries, size_t count, size_t depth) {
    uint64_t model[SURVEYED_WORDS], differences[SURVEYED_WORDS] = {0};
    for (size_t word = 0; word < SURVEYED_WORDS; word++)
        model[word] = key_word(entries[0].record, depth + 8 * word);
    for (size_t i = 1; i < count; i++) {
        if (i + PREFETCH_ROWS < count) __builtin_prefetch(entries[i + PREFETCH_ROWS].record);
        for (size_t word = 0; word < SURVEYED_WORDS; word++)
            differences[word] |= model[word] ^ key_word(entries[i].record, depth + 8 * word);
    }
    size_t places[8], place_count = 0, seen = 0;
    for (; seen < SURVEYED_BYTES; seen++) {
        if ((uint8_t)(differences[seen / 8] >> seen % 8 * 8) == 0) continue;
        if (place_count == HR_COUNT_OF(places)) break;
        places[place_count++] = depth + seen;
    }
    for (size_t i = 0; i < count; i++) {
        const hr_sort_record *record = entries[i].record;
        uint64_t prefix = 0;
        for (size_t j = 0; j < place_count; j++)
            prefix = prefix << 8 |
                     (places[j] < record->key_size ? (uint8_t)record->bytes[places[j]] : 0);
        entries[i].prefix = prefix;
    }
    return depth + seen;
}

/* Puts `from` into `to`, which may be the same. */
static void insert_by_prefix(const hr_sort_entry *from, hr_sort_entry *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const hr_sort_entry entry = from[i];
        size_t at = i;
        for (; at > 0 && to[at - 1].prefix > entry.prefix; at--) to[at] = to[at - 1];
        to[at] = entry;
    }
}

/* `home`, where the result goes, is `from` or `other`. Each level uses up eight bits. */
static void sort_by_prefix(hr_sort_entry *from, hr_sort_entry *other, hr_sort_entry *home,
                           size_t count) {
    uint64_t differences = 0;
    bool is_sorted = true;
    for (size_t i = 1; count > FEW_ENTRIES && i < count; i++) {
        differences |= from[i].prefix ^ from[0].prefix;
        is_sorted &= from[i - 1].prefix <= from[i].prefix;
    }
    if (is_sorted) {
        insert_by_prefix(from, home, count);
        return;
    }
    const int shift = HR_MAX(56 - __builtin_clzll(differences), 0);
    size_t next[256] = {0};
    for (size_t i = 0; i < count; i++) next[(uint8_t)(from[i].prefix >> shift)]++;
    for (size_t digit = 0, start = 0; digit < 256; digit++) {
        const size_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) other[next[(uint8_t)(from[i].prefix >> shift)]++] = from[i];
    for (size_t digit = 0, start = 0; digit < 256; start = next[digit++]) {
        const size_t size = next[digit] - start;
        if (size > FEW_ENTRIES)
            sort_by_prefix(other + start, from + start, home + start, size);
        else
            insert_by_prefix(other + start, home + start, size);
    }
}

static inline hr_text key_from(const hr_sort_entry *entry, size_t depth) {
    return (hr_text){entry->record->bytes + depth, entry->record->key_size - depth};
}

static void insert_by_key(hr_sort_entry *entries, size_t count, size_t depth) {
    for (size_t i = 1; i < count; i++) {
        const hr_sort_entry entry = entries[i];
        const hr_text key = key_from(&entry, depth);
        size_t at = i;
        for (; at > 0 && hr_text_compare(key_from(&entries[at - 1], depth), key) > 0; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/* Takes up the next `count` entries, whose keys are equal up to `depth`. */
static bool open_range(hr_sorter *sorter, size_t count, size_t depth) {
    hr_sort_entry *entries = HR_BUFFER_ITEMS(&sorter->entries, hr_sort_entry) + sorter->sorted;
    const bool is_settled = count == 1 || depth >= entries[0].record->key_size;
    if (is_settled || count <= FEW_ENTRIES / 2) {
        if (!is_settled) insert_by_key(entries, count, depth);
        sorter->sorted += count;
        return true;
    }
    void *spare = hr_buffer_reserve(&sorter->spare, count * sizeof *entries);
    if (spare == NULL) return false;
    const range opened = {sorter->sorted + count, load_prefixes(entries, count, depth)};
    sort_by_prefix(entries, spare, entries, count);
    hr_buffer_append(&sorter->ranges, &opened, sizeof opened);
    return !sorter->ranges.failed;
}

bool hr_sorter_sort(hr_sorter *sorter, size_t count) {
    const hr_sort_entry *entries = HR_BUFFER_ITEMS(&sorter->entries, hr_sort_entry);
    const size_t total = hr_sorter_count(sorter);
    hr_buffer *ranges = &sorter->ranges;
    while (sorter->sorted < HR_MIN(count, total)) {
        if (ranges->size == 0) {
            if (!open_range(sorter, total, 0)) return false;
            continue;
        }
        const range open = HR_BUFFER_ITEMS(ranges, range)[HR_BUFFER_COUNT(ranges, range) - 1];
        const size_t first = sorter->sorted;
        size_t end = first + 1;
        while (end < open.end && entries[end].prefix == entries[first].prefix) end++;
        if (end == open.end) ranges->size -= sizeof open;
        for (size_t i = first; i < end && i + PREFETCH_ROWS < total; i++)
            __builtin_prefetch(entries[i + PREFETCH_ROWS].record);
        if (!open_range(sorter, end - first, open.depth)) return false;
    }
    return true;
}
