/* io.h: one operation on a file or a socket. Everything that Headrace stores or reads from disk is
 * one of these, run by a loop for a task (loop.h) or by a disk for a thread that may block
 * (disk.h). */
#pragma once

#include "kernel/base/buffer.h"

typedef enum hr_io_op {
    HR_IO_OPEN,        /* path, flags; gives the descriptor. */
    HR_IO_READ,        /* fd, data, size, offset; gives the size, which is less only at the end. */
    HR_IO_WRITE,       /* fd, data, size, offset; gives the size. */
    HR_IO_SYNC,        /* fd, of a file or a folder. */
    HR_IO_CLOSE,       /* fd. */
    HR_IO_RENAME,      /* path, new_path. Replaces what is there. */
    HR_IO_REMOVE,      /* path, of a file. */
    HR_IO_MAKE_FOLDER, /* path. */
    HR_IO_STAT,        /* path; fills the struct stat at `data`, following links. */
    HR_IO_LIST,        /* path; appends each name, and a zero, to the hr_buffer at `data`. */
    HR_IO_STAT_LINK,   /* As HR_IO_STAT, but of a symbolic link itself. */
    HR_IO_LINK,        /* path, new_path. A second name for a file; fails if that is taken. */
    HR_IO_REMOVE_FOLDER, /* path, of an empty folder. */
    /* fd, open for reading; gives 1 if any process has the file open for writing, else 0. It fails
     * where that can't be told: for another user's file, or on a network file system. */
    HR_IO_FIND_WRITER,

    /* On sockets: for tasks only, and one at a time on a descriptor. Each waits for the peer. After
     * -EAGAIN or -ECANCELED nothing was transferred, and it may be started again. */
    HR_IO_ACCEPT,  /* fd, which is non-blocking; gives the connection's descriptor. */
    HR_IO_RECEIVE, /* fd, data, size; gives the size of what has arrived, or 0 at the end. */
    HR_IO_SEND,    /* fd, data, size; gives the size taken, which may be less. Raises no SIGPIPE. */
} hr_io_op;

/* It, and all that it points to, must stay in place while it is pending. */
typedef struct hr_io {
    hr_io_op op;
    int fd, flags;
    const char *path, *new_path;
    void *data;
    size_t size;
    uint64_t offset;

    bool is_pending;
    int64_t result; /* A negative errno on failure. */
    size_t done;    /* Of a transfer that is being continued. */
    struct hr_task *task;
    /* On a socket: in the task's list of those that are pending, and then of those that ended. */
    struct hr_io *previous, *next;
    bool is_cancelled;
} hr_io;

static inline bool hr_io_is_on_socket(const hr_io *io) { return io->op >= HR_IO_ACCEPT; }

/* One plain system call for what is left of `io`. Gives its result, or a negative errno. On a
 * socket it never waits, but gives -EAGAIN. */
int64_t hr_io_call(const hr_io *io);

/* For tests that simulate a disk: while set, every file operation of the process goes to `call`
 * instead of to io_uring or hr_io_call. Set it, or NULL, while no engine is open. */
void hr_io_simulate(int64_t (*call)(const hr_io *io));
