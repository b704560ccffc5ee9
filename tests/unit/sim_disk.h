/* sim_disk.h: a file system in memory, behind hr_io_simulate, that knows what is durable.
 *
 * A file's contents are durable after its sync, and a name after its folder's. A failed sync of a
 * file leaves its changes readable but never stores them, whatever a later sync says.
 * Threads: the mounted disk serves any thread. The calls here are for while no engine is open, or
 * for a watcher. Nothing here uses hr_alloc, which tests make fail. */
#pragma once

#include "kernel/base/codec.h"
#include "kernel/loop/io.h"
#include "model.h"

typedef struct sim_disk sim_disk;

sim_disk *sim_new(void);
/* What a process that died now would leave: all that it wrote, durable or not. */
sim_disk *sim_copy(const sim_disk *disk);
void sim_free(sim_disk *disk); /* Accepts NULL. */

/* Keeps a random part of what is not durable, tearing some writes; with NULL, none of it. */
void sim_lose_power(sim_disk *disk, model *random);

typedef struct sim_script {
    size_t failing;  /* The operation that goes wrong, from 1; 0 for none. */
    int error;       /* Its errno. With 0 a transfer is short, and anything else gets EIO. */
    bool is_lasting; /* So do all later ones that need space. */
    /* Called after each operation that changed anything, while the others wait. */
    void (*watch)(void *context, const sim_disk *disk, const hr_io *io);
    void *context;
} sim_script;

void sim_mount(sim_disk *disk, sim_script script);
/* Returns the number of operations, and fails the test if a file was left open. */
size_t sim_unmount(void);

/* These two act durably. Folders are made as needed. */
void sim_put(sim_disk *disk, const char *path, hr_text contents);
void sim_delete(sim_disk *disk, const char *path);
/* `data` is NULL if there is no such file. It lasts until the file changes. */
hr_text sim_get(const sim_disk *disk, const char *path);

typedef void (*sim_visitor)(void *context, const char *path, hr_text contents);
/* Each file in or below `folder`, which need not exist. */
void sim_walk(const sim_disk *disk, const char *folder, sim_visitor visit, void *context);
/* A hash of the names and contents of those files. */
uint64_t sim_digest(const sim_disk *disk, const char *folder);
