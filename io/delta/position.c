#include "io/delta/position.h"

#include <inttypes.h>
#include <stdlib.h>

#define FORMAT 1

int hr_delta_place_compare(hr_delta_place a, hr_delta_place b) {
    if (a.version != b.version) return a.version < b.version ? -1 : 1;
    if (a.file != b.file) return a.file < b.file ? -1 : 1;
    return (a.row > b.row) - (a.row < b.row);
}

static bool is_before(hr_delta_place a, hr_delta_place b) {
    return hr_delta_place_compare(a, b) < 0;
}

static bool absorb(hr_delta_span *span, hr_delta_span next) {
    if (is_before(next.start, span->start) || is_before(span->end, next.start)) return false;
    if (is_before(span->end, next.end)) span->end = next.end;
    return true;
}

void hr_delta_spans_add(hr_buffer *spans, hr_delta_span span) {
    const size_t count = HR_BUFFER_COUNT(spans, hr_delta_span);
    if (count == 0 || !absorb(&HR_BUFFER_ITEMS(spans, hr_delta_span)[count - 1], span))
        hr_buffer_append(spans, &span, sizeof span);
}

static int compare_starts(const void *a, const void *b) {
    return hr_delta_place_compare(((const hr_delta_span *)a)->start,
                                  ((const hr_delta_span *)b)->start);
}

void hr_delta_spans_tidy(hr_buffer *spans) {
    hr_delta_span *items = HR_BUFFER_ITEMS(spans, hr_delta_span);
    const size_t count = HR_BUFFER_COUNT(spans, hr_delta_span);
    if (count < 2) return;
    qsort(items, count, sizeof *items, compare_starts);
    size_t last = 0;
    for (size_t i = 1; i < count; i++)
        if (!absorb(&items[last], items[i])) items[++last] = items[i];
    spans->size = (last + 1) * sizeof *items;
}

bool hr_delta_spans_find_gap(const hr_buffer *spans, hr_delta_span span, hr_delta_span *gap) {
    for (size_t i = 0; i < HR_BUFFER_COUNT(spans, hr_delta_span); i++) {
        const hr_delta_span *read = &HR_BUFFER_ITEMS(spans, hr_delta_span)[i];
        if (is_before(span.start, read->start)) {
            if (is_before(read->start, span.end)) span.end = read->start;
            break;
        }
        if (is_before(span.start, read->end)) span.start = read->end;
    }
    *gap = span;
    return is_before(span.start, span.end);
}

void hr_delta_position_start_at(hr_delta_position *position, int64_t version) {
    position->spans.size = 0;
    hr_delta_spans_add(&position->spans, (hr_delta_span){{-1}, {version}});
}

hr_delta_place hr_delta_position_first_unread(const hr_delta_position *position) {
    return HR_BUFFER_ITEMS(&position->spans, hr_delta_span)[0].end;
}

void hr_delta_position_encode(const hr_delta_position *position, hr_buffer *out) {
    hr_put_u64(out, FORMAT);
    hr_put_text(out, position->start);
    hr_put_text(out, position->table_id);
    hr_put_u64(out, position->is_pin);
    hr_put_i64(out, position->snapshot_version);
    hr_put_text(out, hr_buffer_text(&position->spans));
}

hr_status hr_delta_position_decode(hr_text bytes, hr_delta_position *out, hr_error *err) {
    hr_decoder in = {bytes};
    const uint64_t format = hr_get_u64(&in);
    out->start = hr_get_text(&in);
    out->table_id = hr_get_text(&in);
    out->is_pin = hr_get_u64(&in) != 0;
    out->snapshot_version = hr_get_i64(&in);
    const hr_text spans = hr_get_text(&in);
    if (in.failed || format != FORMAT || spans.size == 0 || spans.size % sizeof(hr_delta_span) != 0)
        return HR_FAIL(err, HR_ERR_CHECKPOINT,
                       "the checkpoint's position in a Delta table is damaged, or too new");
    hr_buffer_append(&out->spans, spans.data, spans.size);
    return out->spans.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

void hr_delta_position_explain(hr_text bytes, hr_buffer *out) {
    hr_delta_position position = {0};
    hr_error err;
    if (bytes.size == 0) {
        hr_buffer_string(out, "before the table's snapshot");
    } else if (hr_delta_position_decode(bytes, &position, &err) == HR_OK) {
        const hr_delta_place next = hr_delta_position_first_unread(&position);
        hr_buffer_printf(out, "next: %sversion %" PRId64,
                         next.version == position.snapshot_version ? "the snapshot of " : "",
                         next.version);
        if (next.file > 0 || next.row > 0)
            hr_buffer_printf(out, ", file %" PRId64 ", row %" PRId64, next.file + 1, next.row + 1);
    }
    hr_buffer_free(&position.spans);
}
