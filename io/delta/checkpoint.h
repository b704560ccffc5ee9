/* checkpoint.h: a table's state as Parquet, one action a row. Threads: any that may block. */
#pragma once

#include "io/delta/layout.h"
#include "io/delta/state.h"

/* Applies a checkpoint of any kind to an empty state. */
hr_status hr_delta_checkpoint_read(hr_disk *disk, const char *folder,
                                   const hr_delta_checkpoint *checkpoint, hr_delta_state *state,
                                   hr_error *err);

/* Writes a classic checkpoint of these entries, durably, and points _last_checkpoint at it unless
 * that has a later one. A checkpoint that is there stays, as someone may be reading it. */
hr_status hr_delta_checkpoint_write(hr_disk *disk, const char *folder, int64_t version,
                                    hr_delta_entry *const *entries, size_t count, bool *is_new,
                                    hr_error *err);

/* The checkpoint that _last_checkpoint names, which need not exist. False if it names none. */
bool hr_delta_checkpoint_hint(hr_disk *disk, hr_arena *arena, const char *folder,
                              hr_delta_checkpoint *out);
/* Its version if it does exist, and otherwise HR_DELTA_NO_VERSION. */
int64_t hr_delta_checkpoint_last(hr_disk *disk, const char *folder);
