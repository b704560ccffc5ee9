/* store.h: one flow's checkpoints, in a folder of their own.
 *
 * A checkpoint is a manifest and the start of a state log. Renaming the manifest into place commits
 * it, unless it has something pending with the sink: then it is in doubt for as long as the one
 * before it is still there. Threads: one at a time. Only the holder of the storage lock may change
 * a store. */
#pragma once

#include "kernel/runtime/state_log.h"

typedef struct hr_store hr_store;

/* How much hr_store_open checks. */
typedef enum hr_store_care {
    HR_STORE_MANIFESTS, /* Enough to tell whether a query fits. */
    HR_STORE_ALL,       /* The state log too. */
    HR_STORE_SALVAGE,   /* For a reset: any manifest that can be read will do, and so will none. */
} hr_store_care;

/* Reads the store in `folder`, or in its latest term (term.h), and changes nothing. The folder
 * need not exist. It passes over a damaged
 * checkpoint, with a warning, only if repeating what that one wrote keeps the sink's guarantee. */
hr_status hr_store_open(hr_disk *disk, const char *folder, hr_store_care care, const hr_host *host,
                        hr_store **out, hr_error *err);
void hr_store_close(hr_store *store); /* Accepts NULL. */

/* NULL if the flow has never started. It lives until the store next changes. */
const hr_manifest *hr_store_current(const hr_store *store);
hr_status hr_store_check_exists(const hr_store *store, hr_error *err); /* Fails if it is NULL. */
const char *hr_store_folder(const hr_store *store);
hr_disk *hr_store_disk(const hr_store *store);
bool hr_store_has_files(const hr_store *store); /* Even if none could be read. */
bool hr_store_is_in_doubt(const hr_store *store);
hr_status hr_store_replay(hr_store *store, hr_block_reader reader, void *context, hr_error *err);

/* Starts the flow afresh, all at once, from `first`, whose number it sets. */
hr_status hr_store_restart(hr_store *store, const hr_manifest *first, hr_error *err);
/* Deletes all but the copy of the first manifest, as the checkpoint is elsewhere now. */
hr_status hr_store_clear(hr_store *store, hr_error *err);
/* Comes before the store is trusted with output: a process that died may have left it unsynced. */
hr_status hr_store_sync(hr_store *store, hr_error *err);
/* Ends any doubt, going back to the checkpoint before if `is_lost`, and deletes what is not needed.
 */
hr_status hr_store_settle(hr_store *store, bool is_lost, hr_error *err);

/* The next checkpoint: begin, append blocks, commit; then commit the sink, and settle.
 * `rewrites` starts a new log. After a failure the store can only be closed. */
uint64_t hr_store_begin(hr_store *store, bool rewrites); /* Returns its number. */
hr_status hr_store_append(hr_store *store, uint32_t owner, hr_text block, hr_error *err);
/* In the place of those two, in an empty store: a second name for the log of `owner`. Neither may
 * append to it afterwards. */
hr_status hr_store_share_log(hr_store *store, hr_store *owner, hr_error *err);
/* Sets the number, time and log of `next`. Writes nothing, and says so, if it holds no news. */
hr_status hr_store_commit(hr_store *store, const hr_manifest *next, bool *is_written,
                          hr_error *err);
