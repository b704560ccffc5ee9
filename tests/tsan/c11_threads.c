/* c11_threads.c: lets ThreadSanitizer follow librdkafka. Linked into programs by the tsan preset.
 *
 * librdkafka uses <threads.h>, which glibc implements without passing through the pthread functions
 * that ThreadSanitizer intercepts. These definitions take glibc's place, so that its threads and
 * the order that its locks impose are known, and our code is checked on its threads as on our own.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

#include "interpose.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
/* librdkafka and Arrow are not instrumented, so the atomics that order their own memcpy and free
 * calls cannot be seen. Arrow makes some of those through libstdc++. This ignores those calls only.
 * No report about an access by our code is suppressed. */
INTERPOSED const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:librdkafka.so\n"
           "called_from_lib:libarrow.so\n"
           "called_from_lib:libparquet.so\n"
           "called_from_lib:headrace-parquet.so\n"
           "called_from_lib:libstdc++.so\n"
           /* At exit Arrow unlocks in a tail call, which is seen although the lock was not. */
           "mutex:libarrow.so\n";
}
// NOLINTEND(bugprone-reserved-identifier)

static int c11_result(int code) { return code == 0 ? thrd_success : thrd_error; }

typedef struct thread_start {
    thrd_start_t function;
    void *argument;
} thread_start;

static void *run_thread(void *owned) {
    const thread_start start = *(thread_start *)owned;
    free(owned);
    return (void *)(intptr_t)start.function(start.argument); // NOLINT(performance-no-int-to-ptr)
}

INTERPOSED int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
    thread_start *start = malloc(sizeof *start);
    if (start == NULL) return thrd_nomem;
    *start = (thread_start){function, argument};
    const int code = pthread_create(thread, NULL, run_thread, start);
    if (code != 0) free(start);
    return c11_result(code);
}

INTERPOSED int thrd_join(thrd_t thread, int *result) {
    void *value = NULL;
    const int code = pthread_join(thread, &value);
    if (result != NULL) *result = (int)(intptr_t)value;
    return c11_result(code);
}

INTERPOSED int thrd_detach(thrd_t thread) { return c11_result(pthread_detach(thread)); }

/* Locks stay glibc's and are only annotated. As pthread mutexes, their creation and destruction
 * would be checked too, and those are ordered by the atomics that cannot be seen. */
static struct {
    int (*lock)(mtx_t *);
    int (*trylock)(mtx_t *);
    int (*unlock)(mtx_t *);
    int (*wait)(cnd_t *, mtx_t *);
    int (*timedwait)(cnd_t *, mtx_t *, const struct timespec *);
} glibc;

__attribute__((constructor)) static void find_glibc(void) {
    *(void **)&glibc.lock = dlsym(RTLD_NEXT, "mtx_lock");
    *(void **)&glibc.trylock = dlsym(RTLD_NEXT, "mtx_trylock");
    *(void **)&glibc.unlock = dlsym(RTLD_NEXT, "mtx_unlock");
    *(void **)&glibc.wait = dlsym(RTLD_NEXT, "cnd_wait");
    *(void **)&glibc.timedwait = dlsym(RTLD_NEXT, "cnd_timedwait");
}

static int acquired(mtx_t *mutex, int result) {
    if (result == thrd_success || result == thrd_timedout) __tsan_acquire(mutex);
    return result;
}

INTERPOSED int mtx_lock(mtx_t *mutex) { return acquired(mutex, glibc.lock(mutex)); }

INTERPOSED int mtx_trylock(mtx_t *mutex) { return acquired(mutex, glibc.trylock(mutex)); }

INTERPOSED int mtx_unlock(mtx_t *mutex) {
    __tsan_release(mutex);
    return glibc.unlock(mutex);
}

INTERPOSED int cnd_wait(cnd_t *condition, mtx_t *mutex) {
    __tsan_release(mutex);
    return acquired(mutex, glibc.wait(condition, mutex));
}

INTERPOSED int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until) {
    __tsan_release(mutex);
    return acquired(mutex, glibc.timedwait(condition, mutex, until));
}
