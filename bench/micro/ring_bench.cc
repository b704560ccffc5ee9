// The cost of passing one message through a ring, on one thread and between two.
#include <benchmark/benchmark.h>

#include <array>

extern "C" {
#include "kernel/base/ring.h"
}

namespace {

constexpr uint32_t capacity = 8;
hr_ring ring;
std::array<uint64_t, capacity> slots;

void send(uint64_t message) {
    uint32_t slot = 0;
    while ((slot = hr_ring_claim(&ring)) == HR_RING_NONE) continue;
    slots[slot] = message;
    hr_ring_publish(&ring);
}

void receive() {
    uint32_t slot = 0;
    while ((slot = hr_ring_peek(&ring)) == HR_RING_NONE) continue;
    benchmark::DoNotOptimize(slots[slot]);
    hr_ring_release(&ring);
}

void pass_messages(benchmark::State &state) {
    if (state.thread_index() == 0) hr_ring_init(&ring, capacity);
    const bool sends = state.thread_index() == 0;
    const bool receives = state.thread_index() == state.threads() - 1;
    uint64_t message = 0;
    while (state.KeepRunning()) {
        if (sends) send(message++);
        if (receives) receive();
    }
    if (receives) state.SetItemsProcessed(state.iterations());
}

BENCHMARK(pass_messages)->Threads(1)->Threads(2)->UseRealTime();

} // namespace
