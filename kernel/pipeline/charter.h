/* charter.h: what the members of a group have in common, and who gets to decide it.
 *
 * A member that finds no other is the founder. It has the storage folder to itself, prepares it as
 * a lone process would, and writes the charter. The others wait for that, and must agree with it.
 * Threads: one at a time. */
#pragma once

#include "kernel/pipeline/pipeline.h"

typedef struct hr_charter {
    const char *group;   /* Empty while it is being founded. */
    uint64_t storage_id; /* Random. It lasts from one founding to the next. */
    uint64_t definition;
    uint32_t shard_count; /* 0 if there has been none. */
} hr_charter;

/* Hashes of what they do. They leave out secrets, and where the storage folder is mounted. */
hr_status hr_flow_definition(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                             uint64_t *out, hr_error *err);

/* Refuses what can't run as a group. */
hr_status hr_charter_check(hr_pipeline *pipeline, hr_error *err);
/* Zeroed, with an empty name, if there is none. */
hr_status hr_charter_load(hr_disk *disk, hr_arena *arena, const char *storage, hr_charter *out,
                          hr_error *err);

/* Takes a member's lock. A founder gets the last charter, and ends with hr_charter_found. */
hr_status hr_charter_enter(const hr_pipeline *pipeline, hr_disk *disk, hr_arena *arena,
                           hr_file *lock, hr_charter *charter, bool *is_founder, hr_error *err);
/* With its shard count set. */
hr_status hr_charter_found(const hr_pipeline *pipeline, hr_disk *disk, hr_arena *arena,
                           hr_file lock, hr_charter *charter, hr_error *err);
