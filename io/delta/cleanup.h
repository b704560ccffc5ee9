/* cleanup.h: deletes what a table no longer needs. Whatever the log says, only Parquet files that
 * lie under the table's folder, past no link, and files of the log itself are deleted.
 * Threads: the table's maintenance thread, without its lock. */
#pragma once

#include "io/delta/handle.h"

/* Forgets the removes that are past retention, after deleting their files if the table is ours. */
hr_status hr_delta_expire_files(hr_delta_table *table, hr_disk *disk, hr_error *err);

/* Deletes the data files that we wrote and no one will commit, and old drafts. */
hr_status hr_delta_sweep(hr_delta_table *table, hr_disk *disk, hr_error *err);

/* Deletes the log before the newest checkpoint that is past retention. `version` has just been
 * checkpointed. */
hr_status hr_delta_expire_log(hr_disk *disk, const char *folder, int64_t version,
                              int64_t retention_us, hr_error *err);
