#include "kernel/base/thread.h"

#include <signal.h>
#include <stdio.h>

hr_status hr_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                          hr_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure != 0) return HR_FAIL(err, HR_ERR_IO, "can't start a thread: %s", strerror(failure));
    char short_name[16];
    (void)snprintf(short_name, sizeof short_name, "%.15s", name);
    pthread_setname_np(*thread, short_name);
    return HR_OK;
}
