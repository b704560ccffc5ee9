#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "kernel/base/clock.h"
#include "kernel/base/memory.h"
#include "kernel/loop/poller.h"

typedef struct poller {
    int fd;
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
    const poller *epoll = self;
    const int64_t timeout_ms =
        timeout_us < 0 ? -1 : hr_floor_div(timeout_us - 1, HR_MILLISECOND) + 1;
    struct epoll_event event;
    (void)epoll_wait(epoll->fd, &event, 1, (int)HR_MIN(timeout_ms, INT_MAX));
}

const hr_poller_vtable hr_epoll_poller = {open_poller, sleep_poller, .close = close_poller};
