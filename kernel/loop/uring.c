#include <errno.h>
#include <poll.h>

#include <liburing.h>

#include "kernel/base/clock.h"
#include "kernel/base/memory.h"
#include "kernel/loop/poller.h"

enum { QUEUE_DEPTH = 64 };

typedef struct poller {
    struct io_uring ring;
    int wake_fd;
    bool is_watching;
} poller;

static void close_poller(void *self) {
    poller *uring = self;
    io_uring_queue_exit(&uring->ring);
    hr_free(uring);
}

static void *open_poller(int wake_fd) {
    poller *uring = HR_NEW(poller, 1);
    if (uring == NULL) return NULL;
    uring->wake_fd = wake_fd;
    struct io_uring_params params = {0};
    const int result = io_uring_queue_init_params(QUEUE_DEPTH, &uring->ring, &params);
    if (result < 0) {
        hr_free(uring);
        errno = -result;
        return NULL;
    }
    /* Multishot polls have no feature bit of their own; this one came with them, in Linux 5.13. */
    if (!(params.features & IORING_FEAT_RSRC_TAGS)) {
        close_poller(uring);
        errno = ENOSYS;
        return NULL;
    }
    return uring;
}

static void sleep_poller(void *self, int64_t timeout_us) {
    poller *uring = self;
    struct io_uring_sqe *request = uring->is_watching ? NULL : io_uring_get_sqe(&uring->ring);
    if (request != NULL) {
        io_uring_prep_poll_multishot(request, uring->wake_fd, POLLIN);
        uring->is_watching = true;
    }
    struct __kernel_timespec timeout = {timeout_us / HR_SECOND, timeout_us % HR_SECOND * 1000};
    struct io_uring_cqe *completion;
    /* A time-out or an interruption only means that the loop looks at its tasks again. */
    (void)io_uring_submit_and_wait_timeout(&uring->ring, &completion, 1,
                                           timeout_us < 0 ? NULL : &timeout, NULL);
    unsigned head, seen = 0;
    io_uring_for_each_cqe(&uring->ring, head, completion) {
        if (!(completion->flags & IORING_CQE_F_MORE)) uring->is_watching = false;
        seen++;
    }
    io_uring_cq_advance(&uring->ring, seen);
}

const hr_poller_vtable hr_uring_poller = {open_poller, sleep_poller, close_poller};
