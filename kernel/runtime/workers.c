#include "kernel/runtime/workers.h"

#include <sched.h>

#include "kernel/base/memory.h"
#include "kernel/base/thread.h"

typedef struct worker {
    hr_loop *loop;
    int64_t spin_us;
    pthread_t thread;
} worker;

struct hr_workers {
    uint32_t count;
    worker each[HR_MAX_WORKERS];
};

static void *run_worker(void *argument) {
    const worker *self = argument;
    hr_loop_run(self->loop, self->spin_us);
    return NULL;
}

static uint32_t default_count(void) {
    cpu_set_t usable;
    if (sched_getaffinity(0, sizeof usable, &usable) != 0) return 1;
    return (uint32_t)HR_MIN(HR_MAX(CPU_COUNT(&usable) / 4, 1), HR_MAX_WORKERS);
}

hr_status hr_workers_start(uint32_t count, hr_loop_kind kind, int64_t spin_us, hr_workers **out,
                           hr_error *err) {
    hr_workers *workers = HR_NEW(hr_workers, 1);
    if (workers == NULL) return HR_FAIL_MEMORY(err);
    if (count == 0) count = default_count();
    for (; workers->count < count; workers->count++) {
        worker *added = &workers->each[workers->count];
        added->spin_us = spin_us;
        hr_status status = hr_loop_open(kind, &added->loop, err);
        if (status == HR_OK)
            status = hr_thread_start(&added->thread, "hr-worker", run_worker, added, err);
        if (status != HR_OK) {
            hr_loop_close(added->loop);
            hr_workers_free(workers);
            return status;
        }
    }
    *out = workers;
    return HR_OK;
}

void hr_workers_free(hr_workers *workers) {
    if (workers == NULL) return;
    for (uint32_t i = 0; i < workers->count; i++) hr_loop_quit(workers->each[i].loop);
    for (uint32_t i = 0; i < workers->count; i++) {
        pthread_join(workers->each[i].thread, NULL);
        hr_loop_close(workers->each[i].loop);
    }
    hr_free(workers);
}

uint32_t hr_workers_count(const hr_workers *workers) { return workers->count; }

hr_loop *hr_workers_loop(const hr_workers *workers, uint32_t index) {
    return workers->each[index].loop;
}
