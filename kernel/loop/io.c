#include "kernel/loop/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "kernel/loop/poller.h"

static int64_t (*simulation)(const hr_io *io);

void hr_io_simulate(int64_t (*call)(const hr_io *io)) { simulation = call; }

static int list_folder(const char *path, hr_buffer *names) {
    DIR *folder = opendir(path);
    if (folder == NULL) return -1;
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder)) != NULL;) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            hr_buffer_append(names, entry->d_name, strlen(entry->d_name) + 1);
    }
    const int failure = names->failed ? ENOMEM : errno;
    closedir(folder);
    errno = failure;
    return failure == 0 ? 0 : -1;
}

/* Linux grants a read lease only while there is no writer. One that opens the file in the instant
 * that the lease is held waits, and raises a signal: so that is one which is ignored by default,
 * and it is aimed at this thread. */
static int find_writer(int fd) {
    struct statfs system;
    if (fstatfs(fd, &system) < 0) return -1;
    const uint32_t kind = (uint32_t)system.f_type;
    /* These also refuse a lease that their server has not granted. */
    errno = EOPNOTSUPP;
    if (kind == NFS_SUPER_MAGIC || kind == CIFS_SUPER_MAGIC || kind == SMB2_SUPER_MAGIC) return -1;
    const struct f_owner_ex owner = {F_OWNER_TID, gettid()};
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETOWN_EX, &owner) < 0) return -1;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0) return errno == EAGAIN ? 1 : -1;
    return fcntl(fd, F_SETLEASE, F_UNLCK);
}

static int64_t call_system(const hr_io *io) {
    const off_t offset = (off_t)(io->offset + io->done);
    switch (io->op) {
    case HR_IO_OPEN: return open(io->path, io->flags | O_CLOEXEC, HR_FILE_MODE);
    case HR_IO_READ: return pread(io->fd, (char *)io->data + io->done, io->size - io->done, offset);
    case HR_IO_WRITE:
        return pwrite(io->fd, (char *)io->data + io->done, io->size - io->done, offset);
    case HR_IO_SYNC: return fsync(io->fd);
    case HR_IO_CLOSE: return close(io->fd);
    case HR_IO_RENAME: return rename(io->path, io->new_path);
    case HR_IO_REMOVE: return unlink(io->path);
    case HR_IO_MAKE_FOLDER: return mkdir(io->path, 0777);
    case HR_IO_STAT: return stat(io->path, io->data);
    case HR_IO_LIST: return list_folder(io->path, io->data);
    case HR_IO_STAT_LINK: return lstat(io->path, io->data);
    case HR_IO_LINK: return link(io->path, io->new_path);
    case HR_IO_REMOVE_FOLDER: return rmdir(io->path);
    case HR_IO_FIND_WRITER: return find_writer(io->fd);
    case HR_IO_ACCEPT: return accept4(io->fd, NULL, NULL, SOCK_CLOEXEC);
    case HR_IO_RECEIVE: return recv(io->fd, io->data, io->size, MSG_DONTWAIT);
    case HR_IO_SEND: return send(io->fd, io->data, io->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    return 0;
}

int64_t hr_io_call(const hr_io *io) {
    const int64_t result = call_system(io);
    return result < 0 ? -errno : result;
}

/* Records the result of one call. False if the operation has more to do. */
static bool absorb(hr_io *io, int64_t result) {
    if ((io->op == HR_IO_READ || io->op == HR_IO_WRITE) && (result >= 0 || result == -EINTR)) {
        io->done += (size_t)HR_MAX(result, 0);
        if (result != 0 && io->done < io->size) return false;
        result = io->op == HR_IO_WRITE && io->done < io->size ? -ENOSPC : (int64_t)io->done;
    }
    io->result = result;
    io->is_pending = false;
    return true;
}

static void continue_io(const hr_poller *poller, hr_io *io) {
    const hr_poller_vtable *vtable = poller->vtable;
    if (hr_io_is_on_socket(io)) {
        if (!vtable->watch(poller->self, io)) (void)absorb(io, -errno);
        return;
    }
    if (simulation == NULL && vtable->submit != NULL && vtable->submit(poller->self, io)) return;
    while (!absorb(io, simulation != NULL ? simulation(io) : hr_io_call(io))) continue;
}

void hr_poller_start(const hr_poller *poller, hr_io *io) {
    io->is_pending = true;
    io->is_cancelled = false;
    io->done = 0;
    continue_io(poller, io);
}

hr_io *hr_poller_finished(const hr_poller *poller) {
    int64_t result;
    for (hr_io *io; (io = poller->vtable->reap(poller->self, &result)) != NULL;) {
        if (!absorb(io, result)) continue_io(poller, io);
        if (!io->is_pending) return io;
    }
    return NULL;
}

bool hr_poller_open(hr_poller *poller, hr_loop_kind kind, int wake_fd) {
    *poller = (hr_poller){&hr_uring_poller};
    if (kind != HR_LOOP_EPOLL) poller->self = hr_uring_poller.open(wake_fd);
    if (poller->self == NULL && kind != HR_LOOP_IO_URING)
        *poller = (hr_poller){&hr_epoll_poller, hr_epoll_poller.open(wake_fd)};
    return poller->self != NULL;
}
