#include "operators/aggregate/buckets.h"

void hr_bucket_list_push(hr_bucket_list *list, hr_bucket *bucket) {
    bucket->next = NULL;
    if (list->first == NULL)
        list->first = bucket;
    else
        list->last->next = bucket;
    list->last = bucket;
}

hr_bucket *hr_bucket_list_pop(hr_bucket_list *list) {
    hr_bucket *bucket = list->first;
    if (bucket != NULL) list->first = bucket->next;
    return bucket;
}

hr_bucket *hr_bucket_new(hr_buckets *buckets, hr_window_span span) {
    hr_bucket *bucket = HR_NEW(hr_bucket, 1);
    if (bucket == NULL) return NULL;
    hr_table_init(&bucket->table, buckets->state_size, &buckets->totals);
    bucket->span = span;
    bucket->window = span.first;
    buckets->totals.bytes += sizeof *bucket;
    return bucket;
}

void hr_bucket_free(hr_buckets *buckets, hr_bucket *bucket) {
    buckets->totals.bytes -= sizeof *bucket;
    hr_table_free(&bucket->table);
    hr_buffer_free(&bucket->changes);
    hr_buffer_free(&bucket->unsaved);
    hr_free(bucket);
}

static size_t bucket_count(const hr_buckets *buckets) {
    return HR_BUFFER_COUNT(&buckets->heap, hr_bucket *);
}

static hr_bucket **chain_of(const hr_buckets *buckets, hr_window_span span) {
    const uint64_t mixed = (uint64_t)span.last * UINT64_C(0x9e3779b97f4a7c15);
    return &buckets->chains[(mixed >> 32) & (buckets->chain_count - 1)];
}

hr_bucket *hr_buckets_find(const hr_buckets *buckets, hr_window_span span, int64_t window) {
    hr_bucket *bucket = buckets->chain_count == 0 ? NULL : *chain_of(buckets, span);
    while (bucket != NULL && (bucket->span.first != span.first || bucket->span.last != span.last ||
                              bucket->window != window))
        bucket = bucket->next_alike;
    return bucket;
}

static void link_bucket(hr_buckets *buckets, hr_bucket *bucket) {
    hr_bucket **chain = chain_of(buckets, bucket->span);
    bucket->next_alike = *chain;
    *chain = bucket;
}

static bool grow_chains(hr_buckets *buckets) {
    const size_t count = HR_MAX(buckets->chain_count * 2, 16);
    hr_bucket **chains = HR_NEW(hr_bucket *, count);
    if (chains == NULL) return false;
    hr_free((void *)buckets->chains);
    buckets->chains = chains;
    buckets->chain_count = count;
    for (size_t i = 0; i < bucket_count(buckets); i++)
        link_bucket(buckets, HR_BUFFER_ITEMS(&buckets->heap, hr_bucket *)[i]);
    return true;
}

static bool is_earlier(const hr_bucket *a, const hr_bucket *b) {
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->window < b->window;
}

bool hr_buckets_add(hr_buckets *buckets, hr_bucket *bucket) {
    size_t at = bucket_count(buckets);
    if (at == buckets->chain_count && !grow_chains(buckets)) return false;
    if (hr_buffer_reserve(&buckets->heap, sizeof(hr_bucket *)) == NULL) return false;
    buckets->heap.size += sizeof(hr_bucket *);
    hr_bucket **heap = HR_BUFFER_ITEMS(&buckets->heap, hr_bucket *);
    for (; at > 0 && is_earlier(bucket, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = bucket;
    link_bucket(buckets, bucket);
    return true;
}

const hr_bucket *hr_buckets_earliest(const hr_buckets *buckets) {
    return bucket_count(buckets) == 0 ? NULL : HR_BUFFER_ITEMS(&buckets->heap, hr_bucket *)[0];
}

hr_bucket *hr_buckets_take_earliest(hr_buckets *buckets) {
    if (bucket_count(buckets) == 0) return NULL;
    hr_bucket **heap = HR_BUFFER_ITEMS(&buckets->heap, hr_bucket *);
    buckets->heap.size -= sizeof(hr_bucket *);
    const size_t count = bucket_count(buckets);
    hr_bucket *earliest = heap[0], *sinking = heap[count];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && is_earlier(heap[child + 1], heap[child])) child++;
        if (!is_earlier(heap[child], sinking)) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;

    hr_bucket **link = chain_of(buckets, earliest->span);
    while (*link != earliest) link = &(*link)->next_alike;
    *link = earliest->next_alike;
    return earliest;
}

void hr_buckets_free(hr_buckets *buckets) {
    hr_free((void *)buckets->chains);
    hr_buffer_free(&buckets->heap);
}
