#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include <liburing.h>

#include "kernel/base/clock.h"
#include "kernel/base/memory.h"
#include "kernel/loop/poller.h"

/* The kernel keeps completions that don't fit in a list, so neither limits the sockets. */
enum { QUEUE_DEPTH = 64, LOOP_COMPLETIONS = 1024 };

typedef struct poller {
    struct io_uring ring;
    int wake_fd;
    bool is_watching;
    bool has_queued_files; /* These go to the kernel at once; sockets ride with the next sleep. */
    unsigned files_in_flight;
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
    struct io_uring_params params = {.flags = wake_fd < 0 ? 0 : IORING_SETUP_CQSIZE,
                                     .cq_entries = LOOP_COMPLETIONS};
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

static void glance(void *self) {
    poller *uring = self;
    /* What a failure leaves queued goes with the next call. */
    if (io_uring_sq_ready(&uring->ring) > 0) (void)io_uring_submit(&uring->ring);
    uring->has_queued_files &= io_uring_sq_ready(&uring->ring) > 0;
}

/* NULL while the kernel takes no more, which it does again once completions are reaped. */
static struct io_uring_sqe *new_request(poller *uring) {
    if (io_uring_sq_space_left(&uring->ring) == 0) glance(uring);
    return io_uring_get_sqe(&uring->ring);
}

static void sleep_poller(void *self, int64_t timeout_us) {
    poller *uring = self;
    struct io_uring_sqe *request = uring->is_watching ? NULL : new_request(uring);
    if (request != NULL) {
        io_uring_prep_poll_multishot(request, uring->wake_fd, POLLIN);
        io_uring_sqe_set_data(request, NULL);
        uring->is_watching = true;
    }
    if (!uring->is_watching) return; /* Nothing could wake it. */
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
    /* Linux 5.13 has no request for the later operations. */
    if (io->op > HR_IO_REMOVE || uring->files_in_flight == QUEUE_DEPTH) return false;
    struct io_uring_sqe *request = new_request(uring);
    if (request == NULL) return false;
    prepare(request, io);
    io_uring_sqe_set_data(request, io);
    uring->files_in_flight++;
    uring->has_queued_files = true;
    return true;
}

static bool watch(void *self, hr_io *io) {
    struct io_uring_sqe *request = new_request(self);
    if (request == NULL) {
        errno = EAGAIN;
        return false;
    }
    /* An accept request would not wait on a non-blocking socket in older kernels, and would fail
     * for want of a descriptor before any client had come. So it is a poll, and `reap` accepts. */
    if (io->op == HR_IO_ACCEPT)
        io_uring_prep_poll_add(request, io->fd, POLLIN);
    else if (io->op == HR_IO_RECEIVE)
        io_uring_prep_recv(request, io->fd, io->data, io->size, 0);
    else
        io_uring_prep_send(request, io->fd, io->data, io->size, MSG_NOSIGNAL);
    io_uring_sqe_set_data(request, io);
    return true;
}

static bool cancel(void *self, hr_io *io) {
    struct io_uring_sqe *request = new_request(self);
    if (request == NULL) return false;
    io_uring_prep_cancel(request, io, 0);
    io_uring_sqe_set_data(request, self); /* Marks a completion that means nothing. */
    return true;
}

static hr_io *reap(void *self, int64_t *result) {
    poller *uring = self;
    if (uring->has_queued_files) glance(uring);
    for (struct io_uring_cqe *completion; io_uring_peek_cqe(&uring->ring, &completion) == 0;) {
        hr_io *io = io_uring_cqe_get_data(completion);
        *result = completion->res;
        if (io == NULL && !(completion->flags & IORING_CQE_F_MORE)) uring->is_watching = false;
        io_uring_cqe_seen(&uring->ring, completion);
        if (io == NULL || (void *)io == self) continue;
        if (!hr_io_is_on_socket(io))
            uring->files_in_flight--;
        else if (*result == -EINTR)
            *result = -EAGAIN;
        else if (io->op == HR_IO_ACCEPT && *result >= 0)
            *result = hr_io_call(io);
        return io;
    }
    return NULL;
}

const hr_poller_vtable hr_uring_poller = {
    .open = open_poller,
    .sleep = sleep_poller,
    .submit = submit,
    .watch = watch,
    .cancel = cancel,
    .glance = glance,
    .reap = reap,
    .close = close_poller,
};
