/* strands.h: which of the rows 0, 1, 2 and so on a generating source has yet to give, and which
 * lane gives them.
 *
 * A position is a level, below which every row was read, except for a list of gaps. So it does not
 * depend on the number of lanes: they share out the gaps, and then the rows from the level on.
 * Threads: as for the source's calls of the same names. */
#pragma once

#include "kernel/plan/connector.h"

/* The rows next, next + stride and so on, below `end`. */
typedef struct hr_strand {
    uint64_t next, end, stride;
    uint64_t first, marked; /* What `next` was at the start, and at the last barrier. */
} hr_strand;

typedef struct hr_strands {
    uint64_t level; /* Of the position that it was opened at. */
    uint32_t readers;
    size_t gap_count;
    hr_strand *items; /* The gaps, and then each reader's part of the rest. */
} hr_strands;

/* The lanes below `readers` take the rows below `end`: in turn, or else a stretch each. `position`
 * may be empty. */
hr_status hr_strands_open(hr_strands *strands, hr_decoder *position, uint32_t readers, uint64_t end,
                          bool take_turns, hr_error *err);
void hr_strands_close(hr_strands *strands);

/* The strand that the lane reads now, or NULL if it has none left. */
hr_strand *hr_strands_current(const hr_strands *strands, uint32_t lane);
bool hr_strands_have_rows(const hr_strands *strands, uint64_t below);
static inline uint64_t hr_strand_rows(const hr_strand *strand, uint64_t below) {
    const uint64_t end = HR_MIN(strand->end, below);
    return strand->next < end ? (end - strand->next - 1) / strand->stride + 1 : 0;
}

void hr_strands_mark(hr_strands *strands, uint32_t lane);
uint64_t hr_strands_save(const hr_strands *strands, hr_buffer *position); /* Returns the level. */

/* For hr_source_vtable. */
hr_status hr_strands_pin(const hr_pin_context *context, hr_buffer *position, hr_error *err);
void hr_strands_explain(hr_text position, hr_buffer *out);
