#include "sim_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"
#include "kernel/data/key.h"

enum { NAME_SIZE = 124, MOST_OPEN = 256, ROOT = 0 };
/* Above any real descriptor, so that a call that bypasses hr_io fails. */
enum { FIRST_FD = 1 << 24 };

typedef struct blob {
    char *data;
    size_t size;
} blob;

#define ITEMS(blob, type) ((type *)(blob).data)
#define COUNT(blob, type) ((blob).size / sizeof(type))

typedef struct entry {
    char name[NAME_SIZE];
    int node;
} entry;

/* What reaches the disk as one, unless it is a write that is torn. */
typedef struct change {
    enum { WRITE, TRUNCATE, NAME } kind;
    size_t offset;
    blob bytes;
    entry removed, added; /* Either may have no name. */
} change;

/* A folder's contents are its entries. */
typedef struct node {
    bool is_folder;
    blob cached, durable;
    blob unsynced; /* Of `change`. */
} node;

struct sim_disk {
    blob nodes;
};

static struct {
    pthread_mutex_t lock;
    sim_disk *disk;
    sim_script script;
    size_t operations;
    bool has_changed;
    struct handle {
        int fd, node, flags; /* `fd` is 0 while it is free. */
    } handles[MOST_OPEN];
} mount = {PTHREAD_MUTEX_INITIALIZER};

static void write_at(blob *to, size_t offset, const void *data, size_t size) {
    if (size == 0) return;
    if (offset + size > to->size) {
        char *grown = realloc(to->data, offset + size);
        if (grown == NULL) abort();
        memset(grown + to->size, 0, offset + size - to->size);
        *to = (blob){grown, offset + size};
    }
    memcpy(to->data + offset, data, size);
}

static blob blob_of(const void *data, size_t size) {
    blob copy = {0};
    write_at(&copy, 0, data, size);
    return copy;
}

static void duplicate(blob *shared) { *shared = blob_of(shared->data, shared->size); }

static node *node_at(const sim_disk *disk, int index) {
    if (index < 0) abort();
    return &ITEMS(disk->nodes, node)[index];
}

static int add_node(sim_disk *disk, bool is_folder) {
    write_at(&disk->nodes, disk->nodes.size, &(node){is_folder}, sizeof(node));
    return (int)COUNT(disk->nodes, node) - 1;
}

static entry *find_entry(blob folder, const char *name) {
    for (size_t i = 0; i < COUNT(folder, entry); i++)
        if (strcmp(ITEMS(folder, entry)[i].name, name) == 0) return &ITEMS(folder, entry)[i];
    return NULL;
}

static void remove_entry(blob *folder, const char *name) {
    entry *found = find_entry(*folder, name);
    if (found == NULL) return;
    *found = ITEMS(*folder, entry)[COUNT(*folder, entry) - 1];
    folder->size -= sizeof(entry);
}

static void apply(blob *to, const change *made) {
    if (made->kind == WRITE) write_at(to, made->offset, made->bytes.data, made->bytes.size);
    if (made->kind == TRUNCATE) to->size = 0;
    if (made->kind != NAME) return;
    remove_entry(to, made->removed.name);
    remove_entry(to, made->added.name);
    if (made->added.name[0] != '\0') write_at(to, to->size, &made->added, sizeof(entry));
}

static void make_change(node *of, change made) {
    apply(&of->cached, &made);
    write_at(&of->unsynced, of->unsynced.size, &made, sizeof made);
    mount.has_changed = true;
}

static void drop_unsynced(node *of) {
    for (size_t i = 0; i < COUNT(of->unsynced, change); i++)
        free(ITEMS(of->unsynced, change)[i].bytes.data);
    of->unsynced.size = 0;
}

static void sync_node(node *of) {
    for (size_t i = 0; i < COUNT(of->unsynced, change); i++)
        apply(&of->durable, &ITEMS(of->unsynced, change)[i]);
    drop_unsynced(of);
}

sim_disk *sim_new(void) {
    sim_disk *disk = calloc(1, sizeof *disk);
    if (disk == NULL) abort();
    add_node(disk, true);
    return disk;
}

sim_disk *sim_copy(const sim_disk *disk) {
    sim_disk *copy = ITEMS(blob_of(disk, sizeof *disk), sim_disk);
    duplicate(&copy->nodes);
    for (int i = 0; i < (int)COUNT(copy->nodes, node); i++) {
        node *each = node_at(copy, i);
        duplicate(&each->cached);
        duplicate(&each->durable);
        duplicate(&each->unsynced);
        for (size_t j = 0; j < COUNT(each->unsynced, change); j++)
            duplicate(&ITEMS(each->unsynced, change)[j].bytes);
    }
    return copy;
}

void sim_free(sim_disk *disk) {
    if (disk == NULL) return;
    for (int i = 0; i < (int)COUNT(disk->nodes, node); i++) {
        node *each = node_at(disk, i);
        drop_unsynced(each);
        free(each->cached.data);
        free(each->durable.data);
        free(each->unsynced.data);
    }
    free(disk->nodes.data);
    free(disk);
}

/* Leaves the start of a write, or its end. */
static change tear(change whole, model *random) {
    const size_t cut = model_below(random, (uint32_t)whole.bytes.size);
    if (model_below(random, 2) == 0) return (change){WRITE, whole.offset, {whole.bytes.data, cut}};
    return (change){WRITE, whole.offset + cut, {whole.bytes.data + cut, whole.bytes.size - cut}};
}

static void keep_some(node *of, model *random) {
    enum { NONE, ALL, NEWEST, SOME, WAYS };
    const uint32_t way = model_below(random, WAYS);
    const size_t count = COUNT(of->unsynced, change);
    for (size_t i = 0; i < count; i++) {
        change kept = ITEMS(of->unsynced, change)[i];
        if (way == SOME && kept.kind == WRITE && model_below(random, 2) == 0)
            kept = tear(kept, random);
        if (way == ALL || (way == NEWEST && i + 1 == count) ||
            (way == SOME && model_below(random, 2) == 0))
            apply(&of->durable, &kept);
    }
}

void sim_lose_power(sim_disk *disk, model *random) {
    for (int i = 0; i < (int)COUNT(disk->nodes, node); i++) {
        node *each = node_at(disk, i);
        if (random != NULL) keep_some(each, random);
        drop_unsynced(each);
        each->cached.size = 0;
        write_at(&each->cached, 0, each->durable.data, each->durable.size);
    }
}

/* Where a path leads. Either number may be a negative errno. */
typedef struct place {
    int folder;
    entry last;
} place;

static place resolve(const sim_disk *disk, const char *path) {
    place at = {ROOT, {.node = ROOT}};
    for (size_t size; *path != '\0'; path += size + (path[size] == '/')) {
        size = strcspn(path, "/");
        if (size == 0 || (size == 1 && *path == '.')) continue;
        at.folder = at.last.node;
        if (at.folder >= 0 && !node_at(disk, at.folder)->is_folder) at.folder = -ENOTDIR;
        if (size >= NAME_SIZE) at.folder = -ENAMETOOLONG;
        if (at.folder < 0) return (place){at.folder, {.node = at.folder}};
        memcpy(at.last.name, path, size);
        at.last.name[size] = '\0';
        const entry *found = find_entry(node_at(disk, at.folder)->cached, at.last.name);
        at.last.node = found != NULL ? found->node : -ENOENT;
    }
    return at;
}

static int create(sim_disk *disk, place at, bool is_folder) {
    if (at.folder < 0) return at.folder;
    if (at.last.node >= 0) return -EEXIST;
    at.last.node = add_node(disk, is_folder);
    make_change(node_at(disk, at.folder), (change){NAME, .added = at.last});
    return at.last.node;
}

static struct handle *handle_of(int fd) {
    for (size_t i = 0; i < MOST_OPEN; i++)
        if (mount.handles[i].fd == fd) return &mount.handles[i];
    return NULL;
}

static int open_file(sim_disk *disk, const hr_io *io) {
    const place at = resolve(disk, io->path);
    const bool creates = (io->flags & O_CREAT) && (at.last.node < 0 || (io->flags & O_EXCL));
    const int index = creates ? create(disk, at, false) : at.last.node;
    if (index < 0) return index;
    node *file = node_at(disk, index);
    if ((io->flags & O_DIRECTORY) && !file->is_folder) return -ENOTDIR;
    if ((io->flags & O_TRUNC) && !creates) make_change(file, (change){TRUNCATE});
    struct handle *handle = handle_of(0);
    if (handle == NULL) return -EMFILE;
    /* fcntl is called on the storage lock. */
    const int fd = strcmp(at.last.name, "lock") == 0 ? memfd_create("lock", MFD_CLOEXEC)
                                                     : FIRST_FD + (int)(handle - mount.handles);
    if (fd < 0) return -errno;
    *handle = (struct handle){fd, index, io->flags};
    return fd;
}

static int64_t transfer(node *file, const hr_io *io, int flags, bool is_short) {
    const size_t offset = io->offset + io->done;
    char *data = (char *)io->data + io->done;
    size_t size = io->size - io->done;
    if (file->is_folder) return -EISDIR;
    if ((flags & O_ACCMODE) == (io->op == HR_IO_READ ? O_WRONLY : O_RDONLY)) return -EBADF;
    if (io->op == HR_IO_READ)
        size = offset < file->cached.size ? HR_MIN(size, file->cached.size - offset) : 0;
    if (is_short) size -= size / 2;
    if (size == 0) return 0;
    if (io->op == HR_IO_READ)
        memcpy(data, file->cached.data + offset, size);
    else
        make_change(file, (change){WRITE, offset, blob_of(data, size)});
    return (int64_t)size;
}

/* `fault` is 0, an errno, or -1 for a short transfer. */
static int64_t use_handle(sim_disk *disk, const hr_io *io, int fault) {
    struct handle *handle = io->fd > 0 ? handle_of(io->fd) : NULL;
    if (handle == NULL) return -EBADF;
    node *file = node_at(disk, handle->node);
    if (io->op == HR_IO_CLOSE) {
        if (handle->fd < FIRST_FD) close(handle->fd);
        handle->fd = 0;
    } else if (io->op == HR_IO_SYNC) {
        mount.has_changed = file->unsynced.size > 0;
        if (fault == 0) sync_node(file);
        if (!file->is_folder) drop_unsynced(file);
    } else if (fault <= 0) {
        return transfer(file, io, handle->flags, fault < 0);
    }
    return -fault;
}

static int rename_file(sim_disk *disk, place from, place to) {
    if (to.folder < 0) return to.folder;
    change moved = {NAME, .added = to.last};
    moved.added.node = from.last.node;
    if (from.folder == to.folder)
        moved.removed = from.last;
    else
        make_change(node_at(disk, from.folder), (change){NAME, .removed = from.last});
    make_change(node_at(disk, to.folder), moved);
    return 0;
}

static int link_file(sim_disk *disk, place from, place to) {
    if (to.folder < 0) return to.folder;
    if (to.last.node >= 0) return -EEXIST;
    to.last.node = from.last.node;
    make_change(node_at(disk, to.folder), (change){NAME, .added = to.last});
    return 0;
}

static int64_t use_path(sim_disk *disk, const hr_io *io) {
    if (io->op == HR_IO_OPEN) return open_file(disk, io);
    const place at = resolve(disk, io->path);
    if (io->op == HR_IO_MAKE_FOLDER) {
        const int made = create(disk, at, true);
        return HR_MIN(made, 0);
    }
    if (at.last.node < 0) return at.last.node;
    const node *found = node_at(disk, at.last.node);
    if (io->op == HR_IO_RENAME) return rename_file(disk, at, resolve(disk, io->new_path));
    if (io->op == HR_IO_LINK) return link_file(disk, at, resolve(disk, io->new_path));
    if (io->op == HR_IO_REMOVE || io->op == HR_IO_REMOVE_FOLDER) {
        if (found->is_folder != (io->op == HR_IO_REMOVE_FOLDER))
            return found->is_folder ? -EISDIR : -ENOTDIR;
        if (found->is_folder && found->cached.size > 0) return -ENOTEMPTY;
        make_change(node_at(disk, at.folder), (change){NAME, .removed = at.last});
    } else if (io->op == HR_IO_STAT || io->op == HR_IO_STAT_LINK) {
        /* Files are as old as the order in which they were made. */
        *(struct stat *)io->data = (struct stat){.st_mode = found->is_folder ? S_IFDIR : S_IFREG,
                                                 .st_ino = (ino_t)at.last.node + 1,
                                                 .st_size = (off_t)found->cached.size,
                                                 .st_mtim = {at.last.node}};
    } else {
        if (!found->is_folder) return -ENOTDIR;
        hr_buffer *names = io->data;
        for (size_t i = 0; i < COUNT(found->cached, entry); i++) {
            const char *name = ITEMS(found->cached, entry)[i].name;
            hr_buffer_append(names, name, strlen(name) + 1);
        }
        if (names->failed) return -ENOMEM;
    }
    return 0;
}

static int next_fault(const hr_io *io) {
    const sim_script *script = &mount.script;
    const size_t number = ++mount.operations;
    const bool needs_space = io->op == HR_IO_WRITE || io->op == HR_IO_SYNC ||
                             (io->op == HR_IO_OPEN && (io->flags & O_CREAT));
    if (number != script->failing &&
        !(script->is_lasting && number > script->failing && needs_space))
        return 0;
    if (script->error != 0) return script->error;
    return io->op == HR_IO_READ || io->op == HR_IO_WRITE ? -1 : EIO;
}

static int64_t call(const hr_io *io) {
    pthread_mutex_lock(&mount.lock);
    mount.has_changed = false;
    const int fault = next_fault(io);
    int64_t result = -fault;
    if (io->op >= HR_IO_READ && io->op <= HR_IO_CLOSE)
        result = use_handle(mount.disk, io, fault);
    else if (fault == 0)
        result = use_path(mount.disk, io);
    if (mount.has_changed && mount.script.watch != NULL)
        mount.script.watch(mount.script.context, mount.disk, io);
    pthread_mutex_unlock(&mount.lock);
    return result;
}

void sim_mount(sim_disk *disk, sim_script script) {
    mount.disk = disk;
    mount.script = script;
    mount.operations = 0;
    memset(mount.handles, 0, sizeof mount.handles);
    hr_io_simulate(call);
}

size_t sim_unmount(void) {
    hr_io_simulate(NULL);
    mount.disk = NULL;
    for (size_t i = 0; i < MOST_OPEN; i++)
        if (mount.handles[i].fd != 0)
            fail_msg("a file was left open when operation %zu was to fail", mount.script.failing);
    return mount.operations;
}

/* Syncs that one name, and nothing else in its folder. */
static void change_durably(node *folder, change made) {
    apply(&folder->cached, &made);
    apply(&folder->durable, &made);
}

static int ensure(sim_disk *disk, const char *path, bool is_folder) {
    place at = resolve(disk, path);
    assert_true(at.folder >= 0);
    if (at.last.node >= 0) return at.last.node;
    at.last.node = add_node(disk, is_folder);
    change_durably(node_at(disk, at.folder), (change){NAME, .added = at.last});
    return at.last.node;
}

void sim_put(sim_disk *disk, const char *path, hr_text contents) {
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        ensure(disk, folder, true);
    }
    const int index = ensure(disk, path, false);
    node *file = node_at(disk, index);
    drop_unsynced(file);
    change_durably(file, (change){TRUNCATE});
    change_durably(file, (change){WRITE, 0, {(char *)contents.data, contents.size}});
}

void sim_delete(sim_disk *disk, const char *path) {
    const place at = resolve(disk, path);
    assert_true(at.last.node >= 0);
    change_durably(node_at(disk, at.folder), (change){NAME, .removed = at.last});
}

static hr_text contents_of(const node *file) {
    return (hr_text){file->cached.size > 0 ? file->cached.data : "", file->cached.size};
}

hr_text sim_get(const sim_disk *disk, const char *path) {
    const int index = resolve(disk, path).last.node;
    return index < 0 ? (hr_text){0} : contents_of(node_at(disk, index));
}

static void walk_node(const sim_disk *disk, const node *at, const char *path, sim_visitor visit,
                      void *context) {
    if (!at->is_folder) visit(context, path, contents_of(at));
    for (size_t i = 0; at->is_folder && i < COUNT(at->cached, entry); i++) {
        const entry *child = &ITEMS(at->cached, entry)[i];
        char below[PATH_MAX];
        (void)stpcpy(stpcpy(stpcpy(below, path), "/"), child->name);
        walk_node(disk, node_at(disk, child->node), below, visit, context);
    }
}

void sim_walk(const sim_disk *disk, const char *folder, sim_visitor visit, void *context) {
    const int index = resolve(disk, folder).last.node;
    if (index >= 0) walk_node(disk, node_at(disk, index), folder, visit, context);
}

static void add_to_digest(void *digest, const char *path, hr_text contents) {
    *(uint64_t *)digest += (hr_key_hash_one(hr_text_of(path)) | 1) * hr_key_hash_one(contents);
}

uint64_t sim_digest(const sim_disk *disk, const char *folder) {
    uint64_t digest = 0;
    sim_walk(disk, folder, add_to_digest, &digest);
    return digest;
}
