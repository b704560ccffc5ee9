/* probe.h: looks at both ends of a file before it is read: whether it is JSON Lines, whether it is
 * the file that it was, and whether its last line is complete. It blocks. */
#pragma once

#include "io/file/catalog.h"
#include "kernel/loop/disk.h"

typedef enum hr_probe_verdict {
    HR_PROBE_READABLE,
    HR_PROBE_VANISHED,
    HR_PROBE_SHRUNK,
    HR_PROBE_REWRITTEN,
} hr_probe_verdict;

typedef struct hr_probe {
    const char *path;
    uint64_t size;         /* As listed. What has come since is left for the next listing. */
    hr_file_extent before; /* Zeroed for a new file. */
    bool may_grow;         /* A last line that is not complete is left out. */
    /* Results. */
    hr_probe_verdict verdict;
    hr_file_extent extent;
    bool has_cut_record; /* What was left out is more than blanks. */
} hr_probe;

/* `scratch` is working memory, which the caller frees. */
hr_status hr_probe_file(hr_disk *disk, hr_probe *probe, hr_buffer *scratch, hr_error *err);
