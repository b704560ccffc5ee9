#include "check.h"

#include <pthread.h>
#include <semaphore.h>

#include "kernel/base/ring.h"

static void test_holds_exactly_its_capacity_across_the_counters_wrapping(HR_UNUSED void **state) {
    hr_ring ring;
    hr_ring_init(&ring, 4);
    ring.head = ring.known_head = ring.tail = ring.known_tail = UINT32_MAX - 5;
    for (int round = 0; round < 4; round++) {
        uint32_t slots[4];
        assert_int_equal(hr_ring_peek(&ring), HR_RING_NONE);
        for (size_t i = 0; i < 4; i++) {
            slots[i] = hr_ring_claim(&ring);
            assert_in_range(slots[i], 0, 3);
            hr_ring_publish(&ring);
        }
        assert_int_equal(hr_ring_claim(&ring), HR_RING_NONE);
        for (size_t i = 0; i < 4; i++) {
            assert_int_equal(hr_ring_peek(&ring), slots[i]);
            assert_int_equal(hr_ring_release(&ring), i == 0);
        }
    }
}

enum { MESSAGES = 50000 };

/* Each side sleeps as a stage does, so a lost wake-up hangs the test. */
typedef struct link {
    hr_ring ring;
    uint64_t slots[8];
    sem_t has_room, has_message;
} link;

static void *produce(void *argument) {
    link *shared = argument;
    for (uint64_t message = 0; message < MESSAGES; message++) {
        uint32_t slot;
        while ((slot = hr_ring_claim(&shared->ring)) == HR_RING_NONE) sem_wait(&shared->has_room);
        shared->slots[slot] = message;
        hr_ring_publish(&shared->ring);
        sem_post(&shared->has_message);
    }
    return NULL;
}

static void test_passes_everything_in_order_between_threads(HR_UNUSED void **state) {
    for (uint32_t capacity = 1; capacity <= 8; capacity *= 8) {
        link shared;
        hr_ring_init(&shared.ring, capacity);
        sem_init(&shared.has_room, 0, 0);
        sem_init(&shared.has_message, 0, 0);
        pthread_t producer;
        assert_int_equal(pthread_create(&producer, NULL, produce, &shared), 0);
        for (uint64_t message = 0; message < MESSAGES; message++) {
            uint32_t slot;
            while ((slot = hr_ring_peek(&shared.ring)) == HR_RING_NONE)
                sem_wait(&shared.has_message);
            assert_int_equal(shared.slots[slot], message);
            if (hr_ring_release(&shared.ring)) sem_post(&shared.has_room);
        }
        pthread_join(producer, NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_holds_exactly_its_capacity_across_the_counters_wrapping),
        cmocka_unit_test(test_passes_everything_in_order_between_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
