/* layout.h: the files in a table's _delta_log folder: their names, and how one is put there whole.
 * Threads: any that may block. Paths live in the arena, and are NULL if out of memory. */
#pragma once

#include "kernel/loop/disk.h"

#define HR_DELTA_LOG "_delta_log"
#define HR_DELTA_COMMIT ".json"
#define HR_DELTA_CHECKPOINT ".checkpoint.parquet"
#define HR_DELTA_HINT "_last_checkpoint"
/* Files that are being written for the log lie in the table's own folder, which is swept. */
#define HR_DELTA_DRAFT_PREFIX ".headrace-draft-"

const char *hr_delta_log_path(hr_arena *arena, const char *folder, const char *name);
const char *hr_delta_version_path(hr_arena *arena, const char *folder, int64_t version,
                                  const char *suffix);
hr_status hr_delta_draft_path(hr_arena *arena, const char *folder, const char **out, hr_error *err);

hr_status hr_delta_examine_commit(hr_disk *disk, const char *folder, int64_t version,
                                  struct stat *facts, bool *exists, hr_error *err);
/* Writes and syncs a new file. */
hr_status hr_delta_write_draft(hr_disk *disk, const char *path, hr_text bytes, hr_error *err);
/* Gives the draft `path` as a second name, unless that is taken. */
hr_status hr_delta_link_draft(hr_disk *disk, const char *draft, const char *path, bool *is_linked,
                              hr_error *err);
/* Makes what is in the log durable. A file system that can't be written needs nothing. */
hr_status hr_delta_sync_log(hr_disk *disk, const char *folder, hr_error *err);

/* Makes an NFS client forget which names it has found missing in the log. */
void hr_delta_revalidate_log(hr_disk *disk, const char *folder);

/* A checkpoint of which all parts are there. */
typedef struct hr_delta_checkpoint {
    int64_t version;
    uint32_t part_count; /* 0 unless it is of the multi-part kind. */
    const char *suffix;  /* Otherwise, what follows the version in its name. */
} hr_delta_checkpoint;

const char *hr_delta_checkpoint_path(hr_arena *arena, const char *folder,
                                     const hr_delta_checkpoint *checkpoint, uint32_t part);

/* What follows the version that `name` starts with, or NULL if it starts with none. */
const char *hr_delta_split_name(const char *name, int64_t *version);

/* All of it lives in the arena. */
typedef struct hr_delta_listing {
    hr_buffer names;
    int64_t oldest_commit, newest_commit;   /* -1 if there is none. */
    const hr_delta_checkpoint *checkpoints; /* The newest first. */
    size_t checkpoint_count;
} hr_delta_listing;

hr_status hr_delta_list_log(hr_disk *disk, hr_arena *arena, const char *folder,
                            hr_delta_listing *out, hr_error *err);

/* The first version up to `newest` whose commit exists and was modified at or after `time_us`, or
 * else the one after `newest`. It lists nothing, and takes time only to go forward. */
hr_status hr_delta_search_log(hr_disk *disk, const char *folder, int64_t newest, int64_t time_us,
                              int64_t *version, hr_error *err);

int64_t hr_delta_modified_us(const struct stat *facts);
