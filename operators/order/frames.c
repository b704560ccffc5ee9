/* frames.c: which rows a frame holds. */
#include "kernel/data/key.h"
#include "operators/order/over.h"

static int compare_keys(const hr_sort_key *order, hr_text a, hr_text b) {
    const bool is_a_null = a.data[0] == 0, is_b_null = b.data[0] == 0;
    if (is_a_null || is_b_null) return (is_b_null - is_a_null) * (order->has_nulls_first ? 1 : -1);
    return order->is_descending ? hr_text_compare(b, a) : hr_text_compare(a, b);
}

static void set_edge(hr_span *frame, bool is_end, uint32_t row) {
    *(is_end ? &frame->end : &frame->start) = row;
}

static bool find_value_edges(const hr_chunk *chunk, const hr_edge *edge, bool is_end,
                             hr_span *frames) {
    const hr_column *const *columns = chunk->batch.columns;
    const uint32_t rows = chunk->batch.rows;
    const hr_column *keys = hr_key_encode(chunk->arena, &columns[edge->key_column], 1, rows),
                    *limits = hr_key_encode(chunk->arena, &columns[edge->limit_column], 1, rows);
    if (keys == NULL || limits == NULL) return false;
    for (uint32_t row = 0, at = 0; row < rows; row++) {
        const hr_text limit = hr_column_text(limits, row);
        at = HR_MAX(at, chunk->partitions[row].start);
        while (at < chunk->partitions[row].end &&
               compare_keys(chunk->plan->order, hr_column_text(keys, at), limit) < (int)is_end)
            at++;
        set_edge(&frames[row], is_end, at);
    }
    return true;
}

static bool find_edges(const hr_chunk *chunk, const hr_edge *edge, bool is_end, hr_span *frames) {
    if (edge->kind == HR_EDGE_VALUE) return find_value_edges(chunk, edge, is_end, frames);
    const hr_span *spans = edge->kind == HR_EDGE_PEERS ? chunk->peers : chunk->partitions;
    for (uint32_t row = 0; row < chunk->batch.rows; row++) {
        const int64_t start = spans[row].start, end = spans[row].end;
        int64_t at = is_end ? end : start;
        if (edge->kind == HR_EDGE_ROWS) at = HR_MIN(HR_MAX(row + edge->rows + is_end, start), end);
        set_edge(&frames[row], is_end, (uint32_t)at);
    }
    return true;
}

const hr_span *hr_find_frames(const hr_chunk *chunk, const hr_row_frame *frame) {
    hr_span *frames = HR_ARENA_ARRAY(chunk->arena, hr_span, chunk->batch.rows);
    if (frames == NULL || !find_edges(chunk, &frame->edges[0], false, frames) ||
        !find_edges(chunk, &frame->edges[1], true, frames))
        return NULL;
    for (uint32_t row = 0; row < chunk->batch.rows; row++)
        frames[row].end = HR_MAX(frames[row].start, frames[row].end);
    return frames;
}
