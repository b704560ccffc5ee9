#include <errno.h>
#include <fcntl.h>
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
    unsigned in_flight;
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
    uring->is_watching = wake_fd < 0;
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
        io_uring_sqe_set_data(request, NULL);
        uring->is_watching = true;
    }
    struct __kernel_timespec timeout = {timeout_us / HR_SECOND, timeout_us % HR_SECOND * 1000};
    struct io_uring_cqe *completion;
    /* A time-out or an interruption only means that the loop looks at its tasks again. */
    (void)io_uring_submit_and_wait_timeout(&uring->ring, &completion, 1,
                                           timeout_us < 0 ? NULL : &timeout, NULL);
}

static void prepare(struct io_uring_sqe *request, const hr_io *io) {
    /* The kernel transfers under 2 GiB at a time anyway. */
    const unsigned size = (unsigned)HR_MIN(io->size - io->done, 1U << 30);
    const uint64_t offset = io->offset + io->done;
    if (io->op == HR_IO_OPEN)
        io_uring_prep_openat(request, AT_FDCWD, io->path, io->flags | O_CLOEXEC, HR_FILE_MODE);
    else if (io->op == HR_IO_READ)
        io_uring_prep_read(request, io->fd, (char *)io->data + io->done, size, offset);
    else if (io->op == HR_IO_WRITE)
        io_uring_prep_write(request, io->fd, (char *)io->data + io->done, size, offset);
    else if (io->op == HR_IO_SYNC)
        io_uring_prep_fsync(request, io->fd, 0);
    else if (io->op == HR_IO_CLOSE)
        io_uring_prep_close(request, io->fd);
    else if (io->op == HR_IO_RENAME)
        io_uring_prep_renameat(request, AT_FDCWD, io->path, AT_FDCWD, io->new_path, 0);
    else
        io_uring_prep_unlinkat(request, AT_FDCWD, io->path, 0);
}

static bool submit(void *self, hr_io *io) {
    poller *uring = self;
    /* Linux 5.13 has no request for the later operations. One place is kept for the wake-ups. */
    if (io->op > HR_IO_REMOVE || uring->in_flight + 1 == QUEUE_DEPTH) return false;
    struct io_uring_sqe *request = io_uring_get_sqe(&uring->ring);
    if (request == NULL) return false;
    prepare(request, io);
    io_uring_sqe_set_data(request, io);
    uring->in_flight++;
    return true;
}

static hr_io *reap(void *self, int64_t *result) {
    poller *uring = self;
    /* What a failure leaves queued goes with the next call. */
    if (io_uring_sq_ready(&uring->ring) > 0) (void)io_uring_submit(&uring->ring);
    for (struct io_uring_cqe *completion; io_uring_peek_cqe(&uring->ring, &completion) == 0;) {
        hr_io *io = io_uring_cqe_get_data(completion);
        *result = completion->res;
        if (io == NULL && !(completion->flags & IORING_CQE_F_MORE)) uring->is_watching = false;
        io_uring_cqe_seen(&uring->ring, completion);
        if (io == NULL) continue;
        uring->in_flight--;
        return io;
    }
    return NULL;
}

const hr_poller_vtable hr_uring_poller = {open_poller, sleep_poller, submit, reap, close_poller};
