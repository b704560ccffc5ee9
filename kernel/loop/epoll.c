#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "kernel/base/clock.h"
#include "kernel/base/memory.h"
#include "kernel/loop/poller.h"

enum { MOST_EVENTS = 256 };

typedef struct poller {
    int fd;
    int event_count, next_event;
    struct epoll_event events[MOST_EVENTS]; /* Each points to its operation; a wake-up to none. */
} poller;

static void close_poller(void *self) {
    poller *epoll = self;
    if (epoll->fd >= 0) close(epoll->fd);
    hr_free(epoll);
}

static void *open_poller(int wake_fd) {
    poller *epoll = HR_NEW(poller, 1);
    if (epoll == NULL) return NULL;
    epoll->fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    if (epoll->fd >= 0 && (wake_fd < 0 || epoll_ctl(epoll->fd, EPOLL_CTL_ADD, wake_fd, &wake) == 0))
        return epoll;
    const int failure = errno;
    close_poller(epoll);
    errno = failure;
    return NULL;
}

static void sleep_poller(void *self, int64_t timeout_us) {
    poller *epoll = self;
    const int64_t timeout_ms =
        timeout_us < 0 ? -1 : hr_floor_div(timeout_us - 1, HR_MILLISECOND) + 1;
    const int count =
        epoll_wait(epoll->fd, epoll->events, MOST_EVENTS, (int)HR_MIN(timeout_ms, INT_MAX));
    epoll->event_count = HR_MAX(count, 0);
}

static void glance(void *self) { sleep_poller(self, 0); }

/* A descriptor stays in the set, disarmed, until it is closed. */
static bool watch(void *self, hr_io *io) {
    const poller *epoll = self;
    struct epoll_event event = {(io->op == HR_IO_SEND ? EPOLLOUT : EPOLLIN) | EPOLLONESHOT, {io}};
    return epoll_ctl(epoll->fd, EPOLL_CTL_MOD, io->fd, &event) == 0 ||
           (errno == ENOENT && epoll_ctl(epoll->fd, EPOLL_CTL_ADD, io->fd, &event) == 0);
}

static bool cancel(void *self, hr_io *io) {
    poller *epoll = self;
    if (epoll->event_count == MOST_EVENTS) return false;
    (void)epoll_ctl(epoll->fd, EPOLL_CTL_DEL, io->fd, NULL);
    epoll->events[epoll->event_count++].data.ptr = io;
    return true;
}

static hr_io *reap(void *self, int64_t *result) {
    poller *epoll = self;
    while (epoll->next_event < epoll->event_count) {
        hr_io *io = epoll->events[epoll->next_event++].data.ptr;
        if (io == NULL) continue;
        *result = io->is_cancelled ? -ECANCELED : hr_io_call(io);
        return io;
    }
    epoll->event_count = epoll->next_event = 0;
    return NULL;
}

const hr_poller_vtable hr_epoll_poller = {
    .open = open_poller,
    .sleep = sleep_poller,
    .watch = watch,
    .cancel = cancel,
    .glance = glance,
    .reap = reap,
    .close = close_poller,
};
