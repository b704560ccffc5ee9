/* state_log.h: a file of checksummed blocks that checkpoints append their changes to. Each checksum
 * takes in the one before, so a manifest's covers all that it refers to. Threads: one at a time. */
#pragma once

#include "kernel/loop/disk.h"
#include "kernel/runtime/manifest.h"

/* A block's owner is a keyed operator or a source, by its place in the outline. */
static inline uint32_t hr_log_keyed_owner(uint32_t index) { return index + 1; }
static inline uint32_t hr_log_source_owner(uint32_t index) { return -index; }
static inline bool hr_log_is_source(uint32_t owner) { return (int32_t)owner <= 0; }

/* Writes the block at the end of `extent`, which it moves. */
hr_status hr_log_append(hr_disk *disk, hr_file file, hr_log_extent *extent, uint32_t owner,
                        hr_text block, hr_error *err);

typedef hr_status (*hr_block_reader)(void *context, uint32_t owner, hr_text block, hr_error *err);

/* Checks each block of `extent` and hands it to `reader`, unless that is NULL. Damage, or a missing
 * file, is HR_ERR_CHECKPOINT. */
hr_status hr_log_replay(hr_disk *disk, const char *path, hr_log_extent extent,
                        hr_block_reader reader, void *context, hr_error *err);
