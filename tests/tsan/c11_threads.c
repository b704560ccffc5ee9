/* c11_threads.c: lets ThreadSanitizer follow librdkafka. Linked into programs by the tsan preset.
 *
 * librdkafka uses <threads.h>, which glibc implements without passing through the pthread functions
 * that ThreadSanitizer intercepts. These definitions take glibc's place and do pass through them,
 * so its threads and locks are known, and our code is checked on its threads as on our own. glibc
 * lays mtx_t and cnd_t out as their pthread twins. */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

/* A tail call would make a lock seem to come from librdkafka, and be ignored with the rest. Each
 * function here therefore does something after its pthread call. */
#define INTERPOSED __attribute__((visibility("default")))

/* librdkafka is not instrumented, so the atomics that order its own memcpy and free calls cannot be
 * seen. This ignores those calls only. No report about an access by our code is suppressed. */
INTERPOSED const char *__tsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)
const char *__tsan_default_suppressions(void) { return "called_from_lib:librdkafka.so\n"; }

static int c11_result(int code) {
    switch (code) {
    case 0: return thrd_success;
    case ETIMEDOUT: return thrd_timedout;
    case EBUSY: return thrd_busy;
    default: return thrd_error;
    }
}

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

INTERPOSED int mtx_init(mtx_t *mutex, int type) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (type & mtx_recursive) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    const int code = pthread_mutex_init((pthread_mutex_t *)mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return c11_result(code);
}

INTERPOSED void mtx_destroy(mtx_t *mutex) { pthread_mutex_destroy((pthread_mutex_t *)mutex); }

INTERPOSED int mtx_lock(mtx_t *mutex) {
    return c11_result(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

INTERPOSED int mtx_trylock(mtx_t *mutex) {
    return c11_result(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

INTERPOSED int mtx_unlock(mtx_t *mutex) {
    return c11_result(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

INTERPOSED int cnd_wait(cnd_t *condition, mtx_t *mutex) {
    // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp)
    return c11_result(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

INTERPOSED int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until) {
    return c11_result(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, until));
}
