/* poller.h: how a loop sleeps in the kernel, on io_uring or on epoll.
 * Threads: after `open`, one thread makes every call until `close`. */
#pragma once

#include "kernel/base/common.h"

typedef struct hr_poller_vtable {
    /* Each write to the eventfd `wake_fd` ends one sleep; no one reads it. NULL and errno on
     * failure. */
    void *(*open)(int wake_fd);
    /* Until a wake-up, or for `timeout_us` unless that is negative. May return early. */
    void (*sleep)(void *self, int64_t timeout_us);
    void (*close)(void *self);
} hr_poller_vtable;

extern const hr_poller_vtable hr_uring_poller, hr_epoll_poller;
