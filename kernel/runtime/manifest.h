/* manifest.h: one checkpoint of one flow, apart from its state log. docs/checkpoint-format.md has
 * the bytes. A decoded manifest lives in an arena. */
#pragma once

#include "kernel/plan/layout.h"

#define HR_CHECKPOINT_VERSION 3

/* The part of a state log that a checkpoint covers. */
typedef struct hr_log_extent {
    uint64_t number; /* Of the checkpoint that began the log; 0 if there is none. */
    uint64_t size, checksum;
    uint64_t journal_bytes; /* How much of it is the sources'. */
} hr_log_extent;

/* Since the flow first started, or was reset. */
typedef struct hr_totals {
    uint64_t rows_in, rows_out, late_rows, malformed_rows, future_rows, dead_letter_rows;
} hr_totals;

static inline void hr_totals_add(hr_totals *sum, const hr_totals *more) {
    sum->rows_in += more->rows_in;
    sum->rows_out += more->rows_out;
    sum->late_rows += more->late_rows;
    sum->malformed_rows += more->malformed_rows;
    sum->future_rows += more->future_rows;
    sum->dead_letter_rows += more->dead_letter_rows;
}

typedef struct hr_stored_source {
    const char *name;
    bool is_streaming;
    /* Its options, and the settings that stand in for them. A secret one has no value. */
    const hr_option *options;
    hr_text origin, position;
    int64_t fastest_us; /* The highest watermark of any of its splits. */
} hr_stored_source;

/* The names are NULL or empty if the flow has no dead-letter sink. */
typedef struct hr_stored_letters {
    const char *target, *sink;
    bool is_exactly_once, decides_commit;
    hr_text pending;
} hr_stored_letters;

typedef struct hr_manifest {
    uint64_t number;
    int64_t written_us;
    uint64_t epochs; /* 0 until the flow has run. */

    uint64_t flow_id;
    const char *flow;
    bool is_once, is_complete;
    const hr_option *depends_on; /* The keys are names. */

    hr_stored_source *sources; /* In the outline's order. None if a reset found nothing to keep. */
    uint32_t source_count;

    const char *target, *sink;
    bool is_exactly_once;
    hr_text pending;

    int64_t watermark_us; /* For the next micro-batch; under RealTime, the highest of any lane. */
    int64_t fastest_us;   /* Where the rows that were read would put it. */
    int64_t delay_us;
    int64_t due_us; /* The watermark that would close something next, or HR_END_OF_TIME. */

    hr_totals totals;
    uint64_t state_rows;
    hr_layout *layouts; /* One for each keyed operator, in the outline's order. */
    uint32_t layout_count;
    hr_log_extent log;

    bool is_view;
    uint64_t fingerprint; /* Of a materialized view's definition and inputs; 0 if it has none. */
    hr_tally *tallies;
    uint32_t tally_count;
    hr_stored_letters letters;
} hr_manifest;

/* Each is about either of its sinks. */
static inline bool hr_manifest_has_pending(const hr_manifest *manifest) {
    return manifest->pending.size > 0 || manifest->letters.pending.size > 0;
}
static inline bool hr_manifest_forbids_repeats(const hr_manifest *manifest) {
    return manifest->is_exactly_once || manifest->letters.is_exactly_once;
}

/* Frames what is appended to `out` after `start`: a mark, the format's version, and a checksum. */
size_t hr_stored_begin(hr_buffer *out);
void hr_stored_end(hr_buffer *out, size_t start);
/* Fails with HR_ERR_CHECKPOINT, naming `path`. `*is_damaged` tells damage from a newer version. */
hr_status hr_stored_open(const char *path, hr_text file, hr_decoder *body, uint64_t *version,
                         bool *is_damaged, hr_error *err);

/* Appends a whole file. */
void hr_manifest_encode(const hr_manifest *manifest, hr_buffer *out);
/* Fails as hr_stored_open does. */
hr_status hr_manifest_decode(hr_arena *arena, const char *path, hr_text file, hr_manifest *out,
                             bool *is_damaged, hr_error *err);
