/* thread.h: starts the library's threads. */
#pragma once

#include <pthread.h>

#include "kernel/base/error.h"

/* The thread has all signals blocked, as they belong to the host. `name` is cut to 15 bytes. */
hr_status hr_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                          hr_error *err);
