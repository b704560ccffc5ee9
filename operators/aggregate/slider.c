#include "operators/aggregate/aggregator.h"

/* States that grow are copied into each link, so runs are cut short to keep them within this. */
#define MOST_COPIED_BYTES ((size_t)64 << 20)

/* The sum of a key's panes whose last window is from `last` to before the end of the run. */
typedef struct chain_link {
    struct chain_link *later;
    int64_t last;
    char states[];
} chain_link;

/* It follows the states in an entry of the sums. */
typedef struct key_sums {
    chain_link *chain;
    bool has_lasting; /* The entry's own states hold a pane. */
} key_sums;

/* Merges that wait to be run together, in this order. */
typedef struct merges {
    const hr_slots *slots;
    hr_eval *eval;
    size_t *heap_bytes;
    uint32_t count;
    char *into[256], *from[256];
} merges;

static void begin_merges(merges *list, hr_aggregator *self, hr_eval *eval, size_t *heap_bytes) {
    list->slots = &self->slots;
    list->eval = eval;
    list->heap_bytes = heap_bytes;
    list->count = 0;
}

static hr_status run_merges(merges *list) {
    const uint32_t count = list->count;
    list->count = 0;
    return hr_slots_merge(list->slots, list->eval, list->into, list->from, count, list->heap_bytes);
}

static inline hr_status merge(merges *list, char *into, char *from) {
    __builtin_prefetch(from);
    list->into[list->count] = into;
    list->from[list->count++] = from;
    return list->count == HR_COUNT_OF(list->into) ? run_merges(list) : HR_OK;
}

static key_sums *sums_of(const hr_aggregator *self, char *entry) {
    return (key_sums *)(entry + self->slots.state_size);
}

static size_t pane_count(const hr_buffer *panes) { return HR_BUFFER_COUNT(panes, hr_bucket *); }

static hr_bucket **panes_of(const hr_buffer *panes) { return HR_BUFFER_ITEMS(panes, hr_bucket *); }

static void push_pane(hr_buffer *panes, hr_bucket *pane) {
    hr_buffer_append(panes, (const void *)&pane, sizeof(hr_bucket *));
}

/* ---- Beginning a window ---- */

static bool activate_earliest(hr_aggregator *self) {
    hr_slider *slider = &self->slider;
    if (hr_buffer_reserve(&slider->active, sizeof(hr_bucket *)) == NULL) return false;
    hr_bucket *pane = hr_buckets_take_earliest(&self->buckets),
              **active = panes_of(&slider->active);
    size_t at = pane_count(&slider->active);
    for (; at > 0 && active[at - 1]->span.last > pane->span.last; at--) active[at] = active[at - 1];
    active[at] = pane;
    slider->active.size += sizeof(hr_bucket *);
    if (slider->sums != NULL) push_pane(&slider->pending, pane);
    return true;
}

static bool begin_run(hr_aggregator *self) {
    hr_slider *slider = &self->slider;
    slider->sums = hr_bucket_new(&self->buckets, HR_TIMELESS);
    if (slider->sums == NULL) return false;
    hr_table_init(&slider->sums->table, self->slots.state_size + sizeof(key_sums), &slider->totals);

    hr_bucket *const *active = panes_of(&slider->active);
    const size_t count = pane_count(&slider->active);
    size_t entries = 0, lasting = 0;
    for (size_t i = 0; i < count; i++) entries += active[i]->table.count;
    const size_t owned_bytes = self->heap_bytes / HR_MAX(self->buckets.totals.entries, 1) * entries;
    const int64_t most_links = (int64_t)(MOST_COPIED_BYTES / HR_MAX(owned_bytes, 1));
    slider->run_end =
        HR_MIN(active[count - 1]->span.last, hr_add_saturating(slider->window, most_links));

    /* A chain is built from its end, so that each pane adds just one link. */
    while (lasting < count && active[lasting]->span.last < slider->run_end) lasting++;
    for (size_t i = 0; i < lasting; i++) push_pane(&slider->pending, active[i]);
    for (size_t i = count; i-- > lasting;) push_pane(&slider->pending, active[i]);
    return true;
}

static bool begin_window(hr_aggregator *self) {
    hr_slider *slider = &self->slider;
    if (slider->active.size == 0) slider->window = hr_buckets_earliest(&self->buckets)->window;
    for (const hr_bucket *next;
         (next = hr_buckets_earliest(&self->buckets)) != NULL && next->window <= slider->window;)
        if (!activate_earliest(self)) return false;
    slider->is_leaving = true;
    return (slider->sums != NULL || begin_run(self)) && !slider->pending.failed;
}

/* ---- Adding a pane ---- */

/* Only a pane of rows that came after their first window had closed walks along the chain. */
static hr_status add_to_chain(hr_aggregator *self, merges *list, chain_link **at, int64_t last,
                              char *part, hr_harvest *crop) {
    for (; *at != NULL && (*at)->last <= last; at = &(*at)->later, crop->work++) {
        HR_TRY(merge(list, (*at)->states, part));
        if ((*at)->last == last) return HR_OK;
    }
    const size_t size = sizeof(chain_link) + self->slots.state_size;
    chain_link *added = hr_arena_alloc_zeroed(&self->slider.links, size);
    if (added == NULL) return HR_FAIL_MEMORY(list->eval->err);
    self->slider.link_bytes += size;
    added->later = *at;
    added->last = last;
    *at = added;
    HR_TRY(merge(list, added->states, part));
    return added->later != NULL ? merge(list, added->states, added->later->states) : HR_OK;
}

static hr_status add_some(hr_aggregator *self, hr_eval *eval, hr_harvest *crop) {
    enum { RUN_ENTRIES = 64 }; /* Their look-ups wait for memory together. */
    hr_slider *slider = &self->slider;
    const hr_bucket *pane = panes_of(&slider->pending)[pane_count(&slider->pending) - 1];
    hr_key_table *sums = &slider->sums->table;
    char *parts[RUN_ENTRIES];
    uint64_t hashes[RUN_ENTRIES];
    size_t count = 0;
    for (; count < RUN_ENTRIES && (parts[count] = hr_table_next(&pane->table, &slider->cursor));
         count++) {
        hashes[count] = hr_key_hash_one(hr_entry_key(&pane->table, parts[count]));
        hr_table_prefetch_slot(sums, hashes[count]);
    }
    for (size_t i = 0; i < count; i++) hr_table_prefetch_entry(sums, hashes[i]);

    const bool is_lasting = pane->span.last >= slider->run_end;
    merges list;
    begin_merges(&list, self, eval, is_lasting ? &self->heap_bytes : &slider->heap_bytes);
    for (size_t i = 0; i < count; i++) {
        char *entry = hr_table_upsert(sums, hashes[i], hr_entry_key(&pane->table, parts[i]));
        if (entry == NULL) return HR_FAIL_MEMORY(eval->err);
        key_sums *key = sums_of(self, entry);
        key->has_lasting |= is_lasting;
        HR_TRY(is_lasting
                   ? merge(&list, entry, parts[i])
                   : add_to_chain(self, &list, &key->chain, pane->span.last, parts[i], crop));
    }
    crop->work += count;
    if (count < RUN_ENTRIES) {
        slider->pending.size -= sizeof(hr_bucket *);
        slider->cursor = (hr_table_cursor){0};
    }
    return run_merges(&list);
}

/* ---- Giving a window's rows ---- */

static void drop_first_link(hr_aggregator *self, key_sums *key) {
    hr_slots_release(&self->slots, key->chain->states, &self->slider.heap_bytes);
    key->chain = key->chain->later;
}

static void end_run(hr_aggregator *self) {
    hr_slider *slider = &self->slider;
    hr_aggregator_retire(self, slider->sums);
    slider->sums = NULL;
    hr_arena_free(&slider->links);
    slider->link_bytes = 0;
}

static void end_window(hr_aggregator *self) {
    hr_slider *slider = &self->slider;
    slider->is_leaving = false;
    slider->cursor = (hr_table_cursor){0};
    if (slider->window == slider->run_end) end_run(self);
    hr_bucket **active = panes_of(&slider->active);
    size_t ended = 0;
    while (ended < pane_count(&slider->active) && active[ended]->span.last <= slider->window)
        hr_aggregator_retire(self, active[ended++]);
    slider->active.size -= ended * sizeof(hr_bucket *);
    memmove((void *)active, (const void *)(active + ended), slider->active.size);
    if (slider->active.size > 0) slider->window++;
}

/* The sums may change again before the harvest is read, so it gets a copy, until the run ends. */
static hr_status reap_key(hr_aggregator *self, merges *list, char **entry) {
    const key_sums *key = sums_of(self, *entry);
    char *copy = hr_arena_alloc_zeroed(list->eval->arena, self->slots.state_size);
    if (copy != NULL && self->slots.owns_memory)
        hr_buffer_append(&self->slider.copies, (const void *)&copy, sizeof copy);
    if (copy == NULL || self->slider.copies.failed) return HR_FAIL_MEMORY(list->eval->err);
    if (key->chain != NULL) HR_TRY(merge(list, copy, key->chain->states));
    if (key->has_lasting) HR_TRY(merge(list, copy, *entry));
    *entry = copy;
    return HR_OK;
}

static hr_status reap_some(hr_aggregator *self, hr_eval *eval, hr_harvest *crop) {
    hr_slider *slider = &self->slider;
    const hr_key_table *sums = &slider->sums->table;
    const hr_bounds window = hr_window_bounds(&self->windows, slider->window);
    crop->result_bytes *= pane_count(&slider->active);
    merges list;
    begin_merges(&list, self, eval, &slider->heap_bytes);
    bool is_done = false;
    while (!hr_harvest_is_full(crop)) {
        char *entry = hr_table_next(sums, &slider->cursor);
        is_done = entry == NULL;
        if (is_done) break;
        key_sums *key = sums_of(self, entry);
        if (key->chain != NULL && key->chain->last < slider->window) drop_first_link(self, key);
        if (key->chain == NULL && !key->has_lasting) {
            crop->work++;
            continue;
        }
        const hr_text name = hr_entry_key(sums, entry);
        if (slider->window < slider->run_end) HR_TRY(reap_key(self, &list, &entry));
        hr_harvest_add(crop, entry, name, window);
    }
    crop->result_bytes /= pane_count(&slider->active);
    HR_TRY(run_merges(&list));
    if (is_done) end_window(self);
    return HR_OK;
}

hr_status hr_slider_step(hr_aggregator *self, hr_eval *eval, hr_harvest *crop) {
    if (!self->slider.is_leaving && !begin_window(self)) return HR_FAIL_MEMORY(eval->err);
    return self->slider.pending.size > 0 ? add_some(self, eval, crop) : reap_some(self, eval, crop);
}

void hr_slider_drop_copies(hr_aggregator *self) {
    hr_slider *slider = &self->slider;
    HR_FOR_EACH_ITEM (char *, copy, &slider->copies)
        hr_slots_release(&self->slots, *copy, &slider->heap_bytes);
    slider->copies.size = 0;
}

void hr_slider_close(hr_aggregator *self) {
    hr_slider *slider = &self->slider;
    if (slider->sums != NULL) {
        hr_table_cursor cursor = {0};
        for (char *entry; (entry = hr_table_next(&slider->sums->table, &cursor)) != NULL;)
            while (sums_of(self, entry)->chain != NULL) drop_first_link(self, sums_of(self, entry));
        end_run(self);
    }
    HR_FOR_EACH_ITEM (hr_bucket *, pane, &slider->active)
        hr_bucket_list_push(&self->retired, *pane);
    hr_buffer_free(&slider->active);
    hr_buffer_free(&slider->pending);
    hr_buffer_free(&slider->copies);
}
