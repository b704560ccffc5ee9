/* notice.h: what the owner of a group's shard tells the others, by a file in the storage folder.
 * It holds only what stays true, or what is merely shown, so it need be neither durable nor fenced.
 * It lives in an arena. Threads: any. */
#pragma once

#include "kernel/base/clock.h"
#include "kernel/loop/disk.h"

/* The parts that one flow has in the shard. */
typedef struct hr_posting {
    const char *flow;
    hr_flow_state state;
    /* As in hr_feed_report, of its last segment; or HR_NEVER if that is not here. */
    int64_t as_of_us;
    bool has_refreshed;   /* A view, since the group was founded. */
    int64_t watermark_us; /* If the flow's partitioning is declared. */
} hr_posting;

typedef struct hr_notice {
    const char *member; /* Empty if no one has the shard. */
    int64_t written_us; /* Since 1970. */
    hr_posting *postings;
    size_t posting_count;
    bool is_stale; /* When it was loaded, a living owner would have written a newer one. */
} hr_notice;

/* An owner writes it at least this often. */
#define HR_NOTICE_PERIOD_US (2 * HR_SECOND)

hr_status hr_notice_save(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard,
                         const hr_notice *notice, hr_error *err);
/* One that is missing, or can't be read, has no member and no postings. */
hr_notice hr_notice_load(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard);
const char *hr_notice_owner(const hr_notice *notice); /* NULL if it has none, or is stale. */
const hr_posting *hr_notice_find(const hr_notice *notice, const char *flow); /* Or NULL. */

/* A member without a shard is a spare. It shows itself by a notice under its own name. */
typedef struct hr_spares {
    const hr_notice *items;
    size_t count;
} hr_spares;

hr_status hr_spare_save(hr_disk *disk, hr_arena *arena, const char *storage, const char *member,
                        hr_error *err);
void hr_spare_remove(hr_disk *disk, hr_arena *arena, const char *storage, const char *member);
hr_spares hr_spares_load(hr_disk *disk, hr_arena *arena, const char *storage);
