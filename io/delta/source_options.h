/* source_options.h: validates the Delta source, and answers what it is asked without being open.
 * Results live in the binding's arena. */
#pragma once

#include "io/delta/position.h"
#include "io/delta/table.h"
#include "kernel/plan/catalog.h"

/* What a stream does with a commit that removes rows. Each but the first passes one that only
 * removes. */
typedef enum hr_delta_change_rule {
    HR_DELTA_REFUSE_CHANGES,
    HR_DELTA_IGNORE_DELETES,
    HR_DELTA_IGNORE_CHANGES,
    HR_DELTA_SKIP_CHANGES,
} hr_delta_change_rule;

typedef enum hr_delta_start {
    HR_DELTA_FROM_SNAPSHOT,
    HR_DELTA_FROM_LATEST,
    HR_DELTA_FROM_VERSION,
    HR_DELTA_FROM_TIME,
} hr_delta_start;

typedef struct hr_delta_source_config {
    const char *folder;    /* NULL if only stored options were bound, and they have no path. */
    const hr_table *table; /* NULL for a path. */
    const hr_type *schema;
    bool is_streaming;
    int64_t version; /* A batch's, or HR_DELTA_NO_VERSION for the newest. */
    hr_delta_start start;
    int64_t start_at;       /* The version or the time. */
    const char *start_text; /* Differs if the two above do. */
    hr_zone zone;           /* For times in options and partition values that have none. */
    hr_delta_change_rule change_rule;
    int64_t most_files, most_bytes; /* In a micro-batch. */
} hr_delta_source_config;

hr_status hr_delta_source_bind(hr_source_binding *binding, hr_error *err);
hr_status hr_delta_source_pin(const hr_pin_context *context, hr_buffer *position, hr_error *err);
bool hr_delta_source_is_pin_obsolete(const void *config, hr_text position);
hr_status hr_delta_source_check_replay(const hr_pin_context *context, hr_text position,
                                       hr_error *err);
hr_status hr_delta_source_fingerprint(const hr_pin_context *context, uint64_t *out, hr_error *err);

/* The state that the options ask for, without files. Fails if there is no table. */
hr_status hr_delta_source_look(const hr_delta_source_config *config, hr_delta_table *table,
                               hr_disk *disk, hr_arena *arena, hr_delta_snapshot *out,
                               hr_error *err);
/* Sets `position` to where the options say that reading begins. `newest` is borrowed by it. */
hr_status hr_delta_source_begin(const hr_delta_source_config *config, hr_delta_table *table,
                                hr_disk *disk, const hr_delta_snapshot *newest,
                                hr_delta_position *position, hr_error *err);
