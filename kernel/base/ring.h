/* ring.h: the counters of a bounded queue between two threads. The slots are the caller's array, so
 * a slot's memory is reused in place and nothing is copied or freed across threads.
 * Threads: one producer, one consumer. Never blocks or allocates. */
#pragma once

#include "kernel/base/common.h"

#define HR_RING_NONE UINT32_MAX

/* The compiler's atomics, not <stdatomic.h>, so that the C++ benchmarks can include this. Each side
 * has a cache line to itself, wherever the ring lies, and rereads the other's only when it must. */
typedef struct hr_ring {
    uint32_t mask;
    char before_producer[HR_CACHE_LINE];
    uint32_t tail, known_head;
    char before_consumer[HR_CACHE_LINE];
    uint32_t head, known_tail;
    char after_consumer[HR_CACHE_LINE];
} hr_ring;

/* `capacity` is a power of two. */
static inline void hr_ring_init(hr_ring *ring, uint32_t capacity) {
    memset(ring, 0, sizeof *ring);
    ring->mask = capacity - 1;
}

/* Producer: the slot to fill, the same one until it is published; HR_RING_NONE when full. */
static inline uint32_t hr_ring_claim(hr_ring *ring) {
    if (ring->tail - ring->known_head > ring->mask) {
        /* Pairs with the store in hr_ring_release. Without it the producer could overwrite a slot
         * that the consumer is still reading. */
        ring->known_head = __atomic_load_n(&ring->head, __ATOMIC_SEQ_CST);
        if (ring->tail - ring->known_head > ring->mask) return HR_RING_NONE;
    }
    return ring->tail & ring->mask;
}

static inline void hr_ring_publish(hr_ring *ring) {
    /* Pairs with the load in hr_ring_peek. Without it the consumer could see the new tail yet read
     * the slot's previous contents. It also takes part in the total order of hr_ring_release. */
    __atomic_store_n(&ring->tail, ring->tail + 1, __ATOMIC_SEQ_CST);
}

/* Consumer: the oldest slot, the same one until it is released; HR_RING_NONE when empty. */
static inline uint32_t hr_ring_peek(hr_ring *ring) {
    if (ring->head == ring->known_tail) {
        ring->known_tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
        if (ring->head == ring->known_tail) return HR_RING_NONE;
    }
    return ring->head & ring->mask;
}

/* Returns true if the ring was full, so that the producer may be waiting to be woken. */
static inline bool hr_ring_release(hr_ring *ring) {
    const uint32_t released = ring->head;
    /* The producer stores tail and then loads head; this stores head and then loads tail. In one
     * total order, either the producer finds the room or this finds that the ring was full. */
    __atomic_store_n(&ring->head, released + 1, __ATOMIC_SEQ_CST);
    ring->known_tail = __atomic_load_n(&ring->tail, __ATOMIC_SEQ_CST);
    return ring->known_tail - released > ring->mask;
}
