/* event_files.h: the event log's folder of numbered files, whose sizes add up to a limit at most.
 * No file is renamed or synced. Each member of a group writes files of its own, and deletes
 * anyone's to keep to the limit. Threads: one at a time, which holds the storage lock. */
#pragma once

#include "kernel/loop/disk.h"

/* Set the first three, `file`, as HR_NO_FILE, and `member`, and zero the rest. */
typedef struct hr_event_files {
    hr_disk *disk;
    const char *folder;
    uint64_t limit_bytes;

    hr_file file;        /* The newest. */
    const char *member;  /* A plain name, or NULL outside a group. */
    uint64_t own_number; /* Of the last file that it began. */
    hr_arena arena;
    hr_buffer known; /* The files, the oldest first, while one is open. */
    bool is_torn;    /* The newest does not end in a newline. */
} hr_event_files;

/* Whole lines. After a failure, the next call starts from what it finds in the folder. */
hr_status hr_event_files_append(hr_event_files *self, hr_text lines, hr_error *err);
void hr_event_files_close(hr_event_files *self);
