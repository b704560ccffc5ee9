#include "operators/state/rows.h"

#define SEGMENT_ROWS (1U << HR_SEGMENT_BITS)
#define SEGMENT_BYTES ((uint64_t)16 << 20)
/* The last number is HR_NULL_ROW. */
#define MOST_SEGMENTS ((1U << (32 - HR_SEGMENT_BITS)) - 1)

void hr_rows_free(hr_rows *rows) {
    hr_buffer_free(&rows->segments);
    hr_arena_free(&rows->arena);
    hr_arena_free(&rows->staging);
    *rows = (hr_rows){0};
}

/* A builder has room to spare, so the segment is copied once more. */
static bool close_segment(hr_rows *rows) {
    const hr_column **columns = HR_ARENA_NEW(&rows->staging, const hr_column *, rows->column_count);
    uint32_t *all = HR_ARENA_ARRAY(&rows->staging, uint32_t, rows->staged_rows);
    if (columns == NULL || all == NULL) return false;
    for (uint32_t i = 0; i < rows->column_count; i++)
        if (rows->builders[i] != NULL &&
            (columns[i] = hr_builder_finish(rows->builders[i])) == NULL)
            return false;
    hr_batch segment = {rows->staged_rows, rows->column_count, columns};
    if (!hr_batch_gather(&rows->arena, &segment, all, hr_mask_rows(NULL, rows->staged_rows, all),
                         &segment))
        return false;
    hr_buffer_append(&rows->segments, &segment, sizeof segment);
    rows->bytes += hr_batch_bytes(&segment) - rows->staged_bytes;
    rows->staged_bytes = rows->staged_rows = 0;
    hr_arena_reset(&rows->staging);
    return !rows->segments.failed;
}

static bool open_segment(hr_rows *rows, const hr_batch *batch) {
    rows->column_count = batch->column_count;
    rows->builders = HR_ARENA_NEW(&rows->staging, hr_builder *, batch->column_count);
    for (uint32_t i = 0; rows->builders != NULL && i < batch->column_count; i++)
        if (batch->columns[i] != NULL)
            rows->builders[i] =
                hr_builder_new(&rows->staging, batch->columns[i]->type, &hr_usage_all, batch->rows);
    return !rows->staging.failed && HR_BUFFER_COUNT(&rows->segments, hr_batch) < MOST_SEGMENTS;
}

bool hr_rows_add(hr_rows *rows, const hr_batch *batch, uint32_t *first) {
    assert(batch->rows <= SEGMENT_ROWS);
    if ((rows->staged_rows + batch->rows > SEGMENT_ROWS || rows->staged_bytes > SEGMENT_BYTES) &&
        !close_segment(rows))
        return false;
    if (rows->staged_rows == 0 && !open_segment(rows, batch)) return false;
    *first =
        (uint32_t)HR_BUFFER_COUNT(&rows->segments, hr_batch) << HR_SEGMENT_BITS | rows->staged_rows;
    for (uint32_t i = 0; i < rows->column_count; i++)
        if (rows->builders[i] != NULL)
            hr_builder_copy_rows(rows->builders[i], batch->columns[i], 0, batch->rows);
    const size_t bytes =
        hr_batch_bytes(&(hr_batch){batch->rows, batch->column_count, batch->columns});
    rows->staged_rows += batch->rows;
    rows->staged_bytes += bytes;
    rows->count += batch->rows;
    rows->bytes += bytes;
    return !rows->staging.failed;
}

bool hr_rows_finish(hr_rows *rows) {
    const bool is_done = rows->staged_rows == 0 || close_segment(rows);
    hr_arena_free(&rows->staging);
    return is_done;
}

/* With `width` a constant, the copy is a single move. */
static inline __attribute__((always_inline)) void
copy_values(hr_builder *builder, const hr_batch *segments, uint32_t column, const uint32_t *numbers,
            uint32_t count, size_t width) {
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = numbers[i] % SEGMENT_ROWS;
        const hr_column *from = numbers[i] == HR_NULL_ROW
                                    ? NULL
                                    : segments[numbers[i] >> HR_SEGMENT_BITS].columns[column];
        if (from == NULL || !hr_column_is_valid(from, row))
            hr_builder_null(builder);
        else if (width > 0)
            hr_builder_fixed(builder, HR_VALUES(from, char) + row * width, width);
        else if (hr_type_is_bytes(from->type))
            hr_builder_bytes(builder, hr_column_text(from, row).data,
                             hr_column_text(from, row).size);
        else
            hr_builder_copy(builder, from, row);
    }
}

const hr_column *hr_rows_gather(const hr_rows *rows, hr_arena *arena, uint32_t column,
                                const hr_type *type, const uint32_t *numbers, uint32_t count) {
    const hr_batch *segments = HR_BUFFER_ITEMS(&rows->segments, hr_batch);
    if (HR_BUFFER_COUNT(&rows->segments, hr_batch) == 1)
        return hr_column_gather(arena, segments[0].columns[column], numbers, count);
    hr_builder *builder = hr_builder_new(arena, type, &hr_usage_all, count);
    if (builder == NULL) return NULL;
    switch (hr_type_width(type)) {
    case 4: copy_values(builder, segments, column, numbers, count, 4); break;
    case 8: copy_values(builder, segments, column, numbers, count, 8); break;
    default: copy_values(builder, segments, column, numbers, count, 0); break;
    }
    return hr_builder_finish(builder);
}
