/* storage.h: a pipeline's storage folder: its lock, and where checkpoints and tables are. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/runtime/store.h"
#include "kernel/sql/sql.h"

/* Makes the folder if need be, and fails if another engine, in any process, holds it. The lock
 * lasts until `lock` is closed, or the process ends. */
hr_status hr_storage_lock(hr_disk *disk, hr_arena *arena, const char *storage, hr_file *lock,
                          hr_error *err);
/* The same for a member of a group, which only keeps lone processes out. */
hr_status hr_storage_share(hr_disk *disk, hr_arena *arena, const char *storage, hr_file *lock,
                           hr_error *err);
/* There is either one founder, or any number of members. False if that stands in the way. */
typedef enum hr_role { HR_ROLE_NONE, HR_ROLE_MEMBER, HR_ROLE_FOUNDER } hr_role;
bool hr_storage_take_role(hr_file lock, hr_role role);
/* Where a running group keeps its charter and notices. NULL if out of memory. */
const char *hr_storage_group_folder(hr_arena *arena, const char *storage);
hr_status hr_storage_forget_group(hr_disk *disk, hr_arena *arena, const char *storage,
                                  hr_error *err);
/* True if some engine holds the lock. It does not get in the way of one that is taking it. */
bool hr_storage_is_locked(hr_disk *disk, hr_arena *arena, const char *storage);

/* The folder of a flow's store. Names that differ only in letter case share it. NULL if out of
 * memory. */
const char *hr_storage_flow_folder(hr_arena *arena, const char *storage, const char *flow);
/* Appends the folder of each store, and a zero. */
hr_status hr_storage_list(hr_disk *disk, const char *storage, hr_buffer *folders, hr_error *err);

/* Deletes a store's folder, durably and all at once. The other comes first: it ends a removal that
 * a crash broke off. */
hr_status hr_storage_remove_flow(hr_disk *disk, hr_arena *arena, const char *storage,
                                 const char *folder, hr_error *err);
hr_status hr_storage_finish_removal(hr_disk *disk, hr_arena *arena, const char *storage,
                                    hr_error *err);

/* The folder of a table: one for each part of its name, in lower case unless `keeps_case`. Refuses
 * a name that could lead anywhere else. */
hr_status hr_storage_table_folder(hr_arena *arena, const char *storage, hr_name name,
                                  bool keeps_case, const char **out, hr_error *err);

/* Fails, for a flow that has no checkpoint, suggesting one that has. */
hr_status hr_storage_refuse_flow(hr_disk *disk, hr_arena *arena, const char *storage,
                                 const char *flow, hr_error *err);
/* Opens the store of a flow that has started, or else fails in that way. */
hr_status hr_storage_open_flow(hr_disk *disk, hr_arena *arena, const char *storage,
                               const char *flow, hr_store_care care, const hr_host *host,
                               hr_store **out, hr_error *err);
