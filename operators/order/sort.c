/* sort.c: ORDER BY, LIMIT and OFFSET. */
#include "operators/operators.h"
#include "operators/order/sorter.h"

typedef struct sort {
    hr_sorter sorter;
    const hr_node *node;
    /* Rows are numbered from 0, in their order or else as they come. These two bound the result. */
    size_t next, end;
    bool has_all;
    /* Without an order: */
    const hr_batch *batch; /* Borrowed until its rows have left. */
    size_t seen;
} sort;

static hr_status open_sort(const hr_operator_context *context, void **out, hr_error *err) {
    sort *self = *out = HR_NEW(sort, 1);
    if (self == NULL) return HR_FAIL_MEMORY(err);
    const hr_node *node = self->node = context->node;
    self->next = (size_t)node->sort.offset;
    self->end = self->next + (size_t)node->sort.limit;
    self->sorter =
        (hr_sorter){node, node->sort.order, node->sort.order_count, node->usage, self->end};
    return HR_OK;
}

static hr_status consume(void *operation, hr_eval *eval, HR_UNUSED uint32_t input,
                         const hr_batch *batch) {
    sort *self = operation;
    if (self->next >= self->end) return HR_OK;
    if (self->node->sort.order_count > 0)
        return hr_sorter_add(&self->sorter, eval->arena, batch) ? HR_OK : HR_FAIL_MEMORY(eval->err);
    self->seen += batch->rows;
    if (self->seen > self->next) self->batch = batch;
    return HR_OK;
}

static bool advance(void *operation, int64_t watermark_us) {
    return ((sort *)operation)->has_all = watermark_us == HR_END_OF_TIME;
}

static bool pass_on(sort *self, hr_arena *arena, hr_batch *out) {
    const hr_batch *batch = self->batch;
    const uint32_t first = (uint32_t)(batch->rows - (self->seen - self->next)),
                   count = (uint32_t)(HR_MIN(self->seen, self->end) - self->next);
    self->batch = NULL;
    self->next += count;
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, count);
    if (rows == NULL) return false;
    for (uint32_t i = 0; i < count; i++) rows[i] = first + i;
    return hr_gather_payload(self->node, arena, batch, rows, count, out);
}

static bool give_sorted(sort *self, hr_arena *arena, hr_batch *out) {
    hr_sorter *sorter = &self->sorter;
    const size_t first = self->next, end = HR_MIN(self->end, hr_sorter_count(sorter));
    const uint32_t width = self->node->schema->field_count;
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, width);
    if (columns == NULL || !hr_sorter_sort(sorter, HR_MIN(end, first + HR_BATCH_ROWS)))
        return false;
    self->next = hr_sorter_batch_end(sorter, first, end);
    *out = (hr_batch){(uint32_t)(self->next - first), width, columns};
    return hr_sorter_read(sorter, arena, first, out->rows, columns);
}

static hr_status emit(void *operation, hr_eval *eval, HR_UNUSED bool changes, hr_batch *out,
                      bool *more) {
    sort *self = operation;
    *more = self->has_all && self->next < HR_MIN(self->end, hr_sorter_count(&self->sorter));
    if (self->has_all && !*more) hr_sorter_clear(&self->sorter);
    if (self->batch != NULL ? pass_on(self, eval->arena, out)
                            : !*more || give_sorted(self, eval->arena, out))
        return HR_OK;
    return HR_FAIL_MEMORY(eval->err);
}

static void stats(const void *operation, hr_operator_stats *out) {
    const sort *self = operation;
    hr_sorter_stats(&self->sorter, out);
    out->is_satisfied = self->next >= self->end;
}

static void close_sort(void *operation) {
    hr_sorter_clear(&((sort *)operation)->sorter);
    hr_free(operation);
}

const hr_operator_vtable hr_sort_operator = {
    .name = "sort",
    .is_eager = true,
    .open = open_sort,
    .consume = consume,
    .advance = advance,
    .emit = emit,
    .stats = stats,
    .close = close_sort,
};
