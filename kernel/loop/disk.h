/* disk.h: files, for threads that may block. Errors name the path and the cause.
 * Threads: one at a time for each disk. */
#pragma once

#include <sys/stat.h>

#include "kernel/loop/loop.h"

typedef struct hr_disk hr_disk;

hr_status hr_disk_open(hr_loop_kind kind, hr_disk **out, hr_error *err);
void hr_disk_close(hr_disk *disk); /* Accepts NULL. */

/* Runs the operations side by side, in no order, and waits for them all. Each has its own result.
 */
void hr_disk_run(hr_disk *disk, hr_io *ios, size_t count);
/* HR_OK, or the failure of an operation that has ended. Set `path` even where `fd` names the file.
 */
hr_status hr_io_status(const hr_io *io, hr_error *err);
/* One operation and its status. */
hr_status hr_disk_do(hr_disk *disk, hr_io *io, hr_error *err);

/* An open file. `path` is borrowed. */
typedef struct hr_file {
    const char *path;
    int fd; /* -1 when it is closed. */
} hr_file;

#define HR_NO_FILE ((hr_file){NULL, -1})

hr_status hr_file_open(hr_disk *disk, const char *path, int flags, hr_file *file, hr_error *err);
void hr_file_close(hr_disk *disk, hr_file *file); /* Accepts a closed file. */
/* Appends `size` bytes from `offset`, or as many as there are. */
hr_status hr_file_read(hr_disk *disk, hr_file file, uint64_t offset, size_t size, hr_buffer *out,
                       hr_error *err);
hr_status hr_file_write(hr_disk *disk, hr_file file, uint64_t offset, hr_text bytes, hr_error *err);
/* After a failure the kernel may have dropped what was written, whatever a second call says. */
hr_status hr_file_sync(hr_disk *disk, hr_file file, hr_error *err);

/* Makes the names in a folder durable. */
hr_status hr_disk_sync_folder(hr_disk *disk, const char *path, hr_error *err);
/* Makes the folder and any missing parents, durably. */
hr_status hr_disk_make_folders(hr_disk *disk, const char *path, hr_error *err);
/* Appends each name and a zero. A folder that does not exist has none. */
hr_status hr_disk_list(hr_disk *disk, const char *path, hr_buffer *names, hr_error *err);
hr_status hr_disk_remove(hr_disk *disk, const char *path, hr_error *err); /* It need not exist. */
/* Removes a file, or a folder and all in it, following no link. It need not exist. Not durable. */
hr_status hr_disk_remove_tree(hr_disk *disk, const char *path, hr_error *err);
/* Fills `facts` if there is such a file or folder, following links. */
hr_status hr_disk_examine(hr_disk *disk, const char *path, struct stat *facts, bool *exists,
                          hr_error *err);
/* Appends `path`, after the working folder if it is relative, and terminates `out`. */
hr_status hr_path_absolute(const char *path, hr_buffer *out, hr_error *err);
/* Appends a whole file. */
hr_status hr_disk_load(hr_disk *disk, const char *path, hr_buffer *out, hr_error *err);
/* Replaces `folder/name` durably, and all at once, by way of `folder/.name`. */
hr_status hr_disk_save(hr_disk *disk, const char *folder, const char *name, hr_text bytes,
                       hr_error *err);

#define HR_FOR_EACH_NAME(name, names)                                                            \
    for (const char *name = (names)->data; name != NULL && name < (names)->data + (names)->size; \
         name += strlen(name) + 1)
