/* poller.h: how a thread sleeps in the kernel and has it work on files and sockets: on io_uring, or
 * on epoll and plain calls. Threads: one at a time. */
#pragma once

#include "kernel/loop/loop.h"

#define HR_FILE_MODE 0666

typedef struct hr_poller_vtable {
    /* Each write to the eventfd `wake_fd`, unless that is -1, ends one sleep; no one reads it.
     * NULL and errno on failure. */
    void *(*open)(int wake_fd);
    /* Until a wake-up or a result, or for `timeout_us` unless that is negative. May return early.
     */
    void (*sleep)(void *self, int64_t timeout_us);
    /* For files; may be NULL. False if the caller has to make a plain call instead. */
    bool (*submit)(void *self, hr_io *io);
    /* For sockets. The operation may wait for the next sleep or glance. False and errno. */
    bool (*watch)(void *self, hr_io *io);
    /* Makes a watched operation end soon. False if there is no room to ask until the next reap. */
    bool (*cancel)(void *self, hr_io *io);
    /* Does for sockets what a sleep does, without waiting. */
    void (*glance)(void *self);
    /* An operation that has a result, or NULL. It follows every sleep, glance and round of
     * cancelling, until it gives NULL. */
    hr_io *(*reap)(void *self, int64_t *result);
    void (*close)(void *self);
} hr_poller_vtable;

extern const hr_poller_vtable hr_uring_poller, hr_epoll_poller;

typedef struct hr_poller {
    const hr_poller_vtable *vtable;
    void *self;
} hr_poller;

bool hr_poller_open(hr_poller *poller, hr_loop_kind kind, int wake_fd); /* False and errno. */
/* Either finishes `io` at once, or leaves it pending until hr_poller_finished returns it. */
void hr_poller_start(const hr_poller *poller, hr_io *io);
hr_io *hr_poller_finished(const hr_poller *poller);
