/* compaction.h: merges a table's small files. Files of one partition and of about one size are
 * merged once there are enough of them, so a row is rewritten a few times at most.
 * Threads: the table's maintenance thread, without its lock. */
#pragma once

#include "io/delta/handle.h"

typedef enum hr_delta_round {
    HR_DELTA_ROUND_IDLE,
    HR_DELTA_ROUND_WORKED, /* Another may find more work. */
    HR_DELTA_ROUND_BEATEN, /* Another process took some of the same files first. */
} hr_delta_round;

/* Does one bounded round, in one commit. `unreadable` belongs to the caller, and remembers the
 * files that could not be read, which are left out. */
hr_status hr_delta_compact(hr_delta_table *table, hr_disk *disk, hr_buffer *unreadable,
                           hr_delta_round *outcome, hr_error *err);

/* Makes a commit after which no round that has begun, in any process, can commit its files. */
hr_status hr_delta_void_compactions(hr_delta_table *table, hr_disk *disk, hr_error *err);
