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
    int64_t
        as_of_us; /* As in hr_feed_report, of its last segment; or HR_NEVER if that is not here. */
    bool has_refreshed; /* A view, since the group was founded. */
} hr_posting;

typedef struct hr_notice {
    const char *member; /* Empty if no one has the shard. */
    int64_t written_us; /* Since 1970. */
    hr_posting *postings;
    size_t posting_count;
} hr_notice;

/* An owner writes it at least this often. */
#define HR_NOTICE_PERIOD_US (2 * HR_SECOND)

hr_status hr_notice_save(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard,
                         const hr_notice *notice, hr_error *err);
/* One that is missing, or can't be read, has no member and no postings. */
hr_notice hr_notice_load(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard);
