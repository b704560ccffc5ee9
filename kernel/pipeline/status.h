/* status.h: says how far each flow in a storage folder has come, from its checkpoint alone.
 * status.c finds that out; status_text.c and status_json.c spell it. Threads: one at a time. */
#pragma once

#include "kernel/pipeline/pipeline.h"
#include "kernel/pipeline/roster.h"
#include "kernel/pipeline/spread_record.h"

/* Appends every flow. Fails with the first one's trouble, if any flow's checkpoint has some. */
hr_status hr_status_report(const hr_pipeline *pipeline, hr_print_format format, hr_buffer *out,
                           hr_error *err);

typedef enum hr_standing {
    HR_STANDING_UNREADABLE,
    HR_STANDING_NOT_RUN,
    HR_STANDING_WAITING,
    HR_STANDING_IN_PROGRESS,
    HR_STANDING_COMPLETE,
} hr_standing;

/* The window that closes next. Under a time key it is one instant. */
typedef struct hr_open_window {
    int64_t start_us, end_us;
    int64_t closing_time_us; /* The event time that takes the watermark to its end. */
    bool has_closing_row;    /* Such a row was read, but the watermark has yet to follow. */
} hr_open_window;

typedef struct hr_flow_status {
    const char *name;
    hr_standing standing;
    const hr_error *trouble;       /* NULL if its newest checkpoint is sound. */
    const hr_manifest *stored;     /* NULL if there is none to read; the rest is then empty. */
    const hr_option *awaited;      /* The keys name the unfinished ONCE flows that it depends on. */
    const char *source, *position; /* Of all its sources, joined by "; ". Either may be empty. */
    bool is_in_doubt;
    const hr_layout *layout; /* NULL unless it holds aggregation state. */
    uint64_t state_bytes;
    int64_t watermark_us;         /* Or HR_NO_WATERMARK. */
    const hr_open_window *window; /* NULL if the watermark has nothing to close. */

    const hr_spread_record *spread; /* NULL if its checkpoint is whole. */
    const hr_group_report *group;   /* NULL unless a group has run in the folder last. */
    const hr_shard_report *const *shards;
    size_t shard_count;
} hr_flow_status;

void hr_status_group_as_text(const hr_group_report *group, hr_buffer *out);
void hr_status_as_text(const hr_flow_status *flow, hr_buffer *out);
/* Uses the engine's to_json, so that values are spelt as in rows. */
hr_status hr_status_as_json(hr_binding *binding, const hr_flow_status *flow, bool is_locked,
                            hr_buffer *out);
