/* compaction.h: merges a table's small files. Files of one partition and of about one size are
 * merged once there are enough of them, so a row is rewritten a few times at most.
 * Threads: the table's maintenance thread, without its lock. */
#pragma once

#include "io/delta/handle.h"

/* Does one bounded round, in one commit. `*has_more` says that another may find work. `unreadable`
 * belongs to the caller, and remembers the files that could not be read, which are left out. */
hr_status hr_delta_compact(hr_delta_table *table, hr_disk *disk, hr_buffer *unreadable,
                           bool *has_more, hr_error *err);
