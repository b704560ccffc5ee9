/* position.h: how much of a Delta table a flow has read.
 *
 * Rows have an order: those of a snapshot's files, if the flow began with one, and then those of
 * each later commit's files. A position is the spans of that order that have been read. Spans that
 * touch are merged, so there is one, and one more for each lane that ran ahead of another.
 *
 * The bytes are a format number, and then the fields of hr_delta_position in order.
 * Threads: one at a time. */
#pragma once

#include "kernel/base/codec.h"
#include "kernel/base/error.h"

/* The end of a file is spelled as the start of the next, and so is the end of a version. */
typedef struct hr_delta_place {
    int64_t version, file, row;
} hr_delta_place;

typedef struct hr_delta_span {
    hr_delta_place start, end;
} hr_delta_span;

typedef struct hr_delta_position {
    hr_text start;    /* The starting option that it came from, or empty. Both are borrowed. */
    hr_text table_id; /* Empty if there was no table yet. */
    bool is_pin;      /* The flow has not run since. */
    int64_t snapshot_version; /* The version that stands for all of its live files, or -1. */
    hr_buffer spans;          /* The first begins before any version. */
} hr_delta_position;

int hr_delta_place_compare(hr_delta_place a, hr_delta_place b);

/* Appends to a list of spans, or extends its last one. */
void hr_delta_spans_add(hr_buffer *spans, hr_delta_span span);
/* Sorts the list, and merges what touches. */
void hr_delta_spans_tidy(hr_buffer *spans);
/* Of a tidy list: the first part of `span` that it does not cover. False if there is none. */
bool hr_delta_spans_find_gap(const hr_buffer *spans, hr_delta_span span, hr_delta_span *gap);

/* Makes all before `version` count as read, and nothing else. */
void hr_delta_position_start_at(hr_delta_position *position, int64_t version);
hr_delta_place hr_delta_position_first_unread(const hr_delta_position *position);

void hr_delta_position_encode(const hr_delta_position *position, hr_buffer *out);
/* `out` is zeroed, and borrows `bytes`. The caller frees its spans, even after a failure. */
hr_status hr_delta_position_decode(hr_text bytes, hr_delta_position *out, hr_error *err);
void hr_delta_position_explain(hr_text bytes, hr_buffer *out);
