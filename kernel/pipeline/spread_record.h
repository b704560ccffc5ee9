/* spread_record.h: how a flow's checkpoint is cut into parts for a group. For as long as the flow's
 * folder has this record, the parts are its checkpoint. It lives in an arena. Threads: any. Only a
 * process that has the storage folder to itself may save or remove it. */
#pragma once

#include "kernel/loop/disk.h"
#include "kernel/runtime/placement.h"

typedef struct hr_spread_record {
    uint64_t id, seed;   /* Random: for its topics' names, and for their checksums. */
    uint64_t definition; /* A hash of the flow's. */
    uint32_t group_shard_count;
    uint32_t segment_count;
    uint32_t *shard_counts; /* One for each segment. */
    hr_placement
        placement;      /* Without partitions unless it is declared. `spreading` is not stored. */
    uint32_t key_count; /* In that. */
} hr_spread_record;

/* `*out` is NULL if the flow in `folder` is whole. */
hr_status hr_spread_record_load(hr_disk *disk, hr_arena *arena, const char *folder,
                                hr_spread_record **out, hr_error *err);
hr_status hr_spread_record_save(hr_disk *disk, hr_arena *arena, const char *folder,
                                const hr_spread_record *record, hr_error *err);
/* Removes it, durably, and then the parts. Neither need exist. */
hr_status hr_spread_record_remove(hr_disk *disk, hr_arena *arena, const char *folder,
                                  hr_error *err);

/* Of one part's store. NULL if out of memory. */
const char *hr_part_folder(hr_arena *arena, const char *folder, uint32_t segment, uint32_t shard);
/* After a reset that could not delete the flow's repartition topics. */
void hr_spread_record_mention_topics(const hr_spread_record *record, const char *flow,
                                     const hr_host *host);
