#include "io/builtin/strands.h"

#include <inttypes.h>

static hr_strand get_gap(hr_decoder *in) {
    hr_strand gap;
    gap.next = gap.first = gap.marked = hr_get_u64(in);
    gap.end = hr_get_u64(in);
    gap.stride = hr_get_u64(in);
    in->failed |= gap.stride == 0;
    gap.stride = HR_MAX(gap.stride, 1);
    return gap;
}

hr_status hr_strands_open(hr_strands *strands, hr_decoder *position, uint32_t readers, uint64_t end,
                          bool take_turns, hr_error *err) {
    *strands = (hr_strands){.readers = readers};
    if (position->rest.size > 0) {
        strands->level = hr_get_u64(position);
        strands->gap_count = hr_get_count(position);
    }
    hr_strand *items = strands->items = HR_NEW(hr_strand, strands->gap_count + readers);
    if (items == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < strands->gap_count; i++) {
        items[i] = get_gap(position);
        items[i].end = HR_MIN(items[i].end, end);
    }
    const uint64_t level = strands->level;
    const hr_uint128 rows = end - HR_MIN(level, end);
    for (uint32_t lane = 0; lane < readers; lane++) {
        hr_strand *part = &items[strands->gap_count + lane];
        *part = take_turns ? (hr_strand){level + lane, end, readers}
                           : (hr_strand){level + (uint64_t)(rows * lane / readers),
                                         level + (uint64_t)(rows * (lane + 1) / readers), 1};
        part->first = part->marked = part->next;
    }
    if (!position->failed) return HR_OK;
    hr_strands_close(strands);
    return HR_FAIL(err, HR_ERR_CHECKPOINT, "the source's stored position makes no sense");
}

void hr_strands_close(hr_strands *strands) {
    hr_free(strands->items);
    strands->items = NULL;
}

hr_strand *hr_strands_current(const hr_strands *strands, uint32_t lane) {
    if (lane >= strands->readers) return NULL;
    for (size_t i = lane; i < strands->gap_count; i += strands->readers)
        if (strands->items[i].next < strands->items[i].end) return &strands->items[i];
    hr_strand *part = &strands->items[strands->gap_count + lane];
    return part->next < part->end ? part : NULL;
}

bool hr_strands_have_rows(const hr_strands *strands, uint64_t below) {
    for (size_t i = 0; i < strands->gap_count + strands->readers; i++)
        if (hr_strand_rows(&strands->items[i], below) > 0) return true;
    return false;
}

void hr_strands_mark(hr_strands *strands, uint32_t lane) {
    if (lane >= strands->readers) return;
    for (size_t i = lane; i < strands->gap_count; i += strands->readers)
        strands->items[i].marked = strands->items[i].next;
    hr_strand *part = &strands->items[strands->gap_count + lane];
    part->marked = part->next;
}

uint64_t hr_strands_save(const hr_strands *strands, hr_buffer *position) {
    const hr_strand *gaps = strands->items, *parts = gaps + strands->gap_count;
    const hr_strand *end = parts + strands->readers;
    uint64_t level = strands->level, gap_count = 0;
    for (const hr_strand *part = parts; part < end; part++)
        if (part->marked != part->first) level = HR_MAX(level, part->marked - part->stride + 1);
    for (const hr_strand *each = gaps; each < end; each++)
        gap_count += each->marked < HR_MIN(each->end, level);
    hr_put_u64(position, level);
    hr_put_u64(position, gap_count);
    for (const hr_strand *each = gaps; each < end; each++) {
        const uint64_t gap[] = {each->marked, HR_MIN(each->end, level), each->stride};
        if (gap[0] < gap[1]) hr_buffer_append(position, gap, sizeof gap);
    }
    return level;
}

hr_status hr_strands_pin(HR_UNUSED const hr_pin_context *context, hr_buffer *position,
                         hr_error *err) {
    hr_put_u64(position, 0);
    hr_put_u64(position, 0);
    return position->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

void hr_strands_explain(hr_text position, hr_buffer *out) {
    hr_decoder in = {position};
    uint64_t rows = hr_get_u64(&in);
    for (size_t left = hr_get_count(&in); left > 0; left--) {
        const hr_strand gap = get_gap(&in);
        rows -= hr_strand_rows(&gap, gap.end);
    }
    hr_buffer_printf(out, "%" PRIu64 " rows read", rows);
}
