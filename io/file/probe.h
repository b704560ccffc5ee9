/* probe.h: looks at a file before it is read: whether it is the file that it was, and whether it is
 * still being written. It blocks. */
#pragma once

#include "io/file/catalog.h"
#include "io/file/options.h"

/* A file that no one has open for writing is quiet once it has not changed for so long. The first
 * is for a flow that waits for it, if it is known that there is no writer. */
#define HR_BRIEF_QUIET_US HR_SECOND
#define HR_QUIET_US (4 * HR_SECOND)
#define HR_ABANDONED_US HR_MINUTE

typedef enum hr_probe_verdict {
    HR_PROBE_READABLE,
    HR_PROBE_VANISHED,
    HR_PROBE_SHRUNK,
    HR_PROBE_REWRITTEN,
} hr_probe_verdict;

typedef struct hr_probe {
    const hr_file_source_config *config;
    hr_disk *disk;
    hr_file file;          /* Set its path. It is open during the format's `examine`. */
    uint64_t size;         /* As listed. What has come since is left for the next listing. */
    int64_t modified_us;   /* On the wall clock, and not in the future. */
    hr_file_extent before; /* Zeroed for a new file. */
    bool waits;            /* For a file that is about to be quiet. */

    /* For `examine` to set. The caller may require some too. */
    hr_calm wanted;   /* Any more would make no difference that is known yet. */
    hr_calm required; /* With less, none of it is read. */
    bool marks_end;   /* It shows where it ends, so it is quiet as soon as it has no writer. */

    /* Results. */
    hr_probe_verdict verdict;
    hr_file_extent extent;
    hr_calm calm;
    bool is_settling; /* Nothing but time keeps it from being quiet. */
    hr_buffer bytes;  /* Its head. Working memory, which the caller provides and frees. */
} hr_probe;

hr_status hr_probe_file(hr_probe *probe, hr_error *err);
/* For `examine`: the file's last `size` bytes, or all if it has fewer. None if it has shrunk. */
hr_status hr_probe_tail(hr_probe *probe, size_t size, hr_text *tail, hr_error *err);
