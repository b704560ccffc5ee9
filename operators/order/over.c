/* over.c: window functions. It sorts all of a lane's rows, and then takes them a chunk of whole
 * partitions at a time. */
#include "operators/order/over.h"

#include "operators/operators.h"
#include "operators/order/sorter.h"

typedef struct over {
    hr_sorter sorter;
    const hr_node *node;
    uint32_t width; /* Of the payload. */
    hr_usage stored;
    bool has_all;

    hr_arena arena; /* The chunk's. */
    hr_chunk chunk;
    hr_results *results; /* For each call. */
    size_t first;        /* The chunk's first row, in the sorter. */
    uint32_t given;      /* How many of its rows have left. */
    const hr_usage *stored_fields[];
} over;

static bool is_read(const over *self, uint32_t column) {
    return hr_usage_field(self->node->usage, column) != NULL;
}

/* A column that is only sorted on is not stored a second time. */
static void choose_stored(over *self) {
    const hr_over *plan = &self->node->over;
    const hr_usage **stored = self->stored_fields;
    self->stored.fields = stored;
    for (uint32_t i = 0; i < self->width; i++) stored[i] = hr_usage_field(self->node->usage, i);
    for (uint32_t i = 0; i < plan->call_count; i++) {
        if (!is_read(self, self->width + i)) continue;
        const hr_expr *call = plan->calls[i];
        for (uint32_t arg = 0; arg < call->arg_count; arg++)
            if (call->args[arg]->kind == HR_EXPR_COLUMN)
                stored[call->args[arg]->index] = &hr_usage_all;
        for (const hr_edge *edge = plan->frames[i].edges; edge < plan->frames[i].edges + 2; edge++)
            if (edge->kind == HR_EDGE_VALUE)
                stored[edge->key_column] = stored[edge->limit_column] = &hr_usage_all;
    }
}

static hr_status open_over(const hr_operator_context *context, void **out, hr_error *err) {
    const hr_node *node = context->node;
    const uint32_t width = node->schema->field_count - node->over.call_count;
    over *self = *out = hr_alloc_zeroed(1, sizeof *self + width * sizeof(hr_usage *));
    if (self == NULL) return HR_FAIL_MEMORY(err);
    self->node = node;
    self->width = width;
    self->sorter =
        (hr_sorter){node, node->over.order, node->over.order_count, &self->stored, UINT64_MAX};
    choose_stored(self);
    return HR_OK;
}

static hr_status consume(void *operation, hr_eval *eval, HR_UNUSED uint32_t input,
                         const hr_batch *batch) {
    return hr_sorter_add(&((over *)operation)->sorter, eval->arena, batch)
               ? HR_OK
               : HR_FAIL_MEMORY(eval->err);
}

static bool advance(void *operation, int64_t watermark_us) {
    return ((over *)operation)->has_all = watermark_us == HR_END_OF_TIME;
}

/* Whether the sorted row is in the partition of the one before it, or even ties with that. */
static bool continues(const hr_sorter *sorter, size_t row, bool as_peer) {
    const hr_sort_record *a = hr_sorter_record(sorter, row - 1), *b = hr_sorter_record(sorter, row);
    if (as_peer) return hr_text_equal(hr_sort_record_key(a), hr_sort_record_key(b));
    return a->partition_size == b->partition_size &&
           (a->partition_size == 0 || memcmp(a->bytes, b->bytes, a->partition_size) == 0);
}

static const hr_span *find_spans(over *self, uint32_t rows, bool of_peers) {
    hr_span *spans = HR_ARENA_ARRAY(&self->arena, hr_span, rows);
    for (uint32_t start = 0, end = 1; spans != NULL && start < rows; end++) {
        if (end < rows && continues(&self->sorter, self->first + end, of_peers)) continue;
        for (const hr_span span = {start, end}; start < end; start++) spans[start] = span;
    }
    return spans;
}

static void close_chunk(over *self) {
    for (uint32_t i = 0; self->results != NULL && i < self->node->over.call_count; i++)
        hr_slider_release(self->results[i].slider);
    self->first += self->chunk.batch.rows;
    self->chunk = (hr_chunk){0};
    self->results = NULL;
    self->given = 0;
    hr_arena_reset(&self->arena);
}

static bool read_chunk(over *self) {
    hr_sorter *sorter = &self->sorter;
    const size_t total = hr_sorter_count(sorter);
    size_t end = HR_MIN(self->first + HR_BATCH_ROWS, total);
    for (;; end++) {
        if (end >= sorter->sorted && !hr_sorter_sort(sorter, end + HR_BATCH_ROWS)) return false;
        if (end == total || !continues(sorter, end, false)) break;
    }
    if (end - self->first > INT32_MAX) return false;
    const uint32_t rows = (uint32_t)(end - self->first);
    const hr_column **columns = HR_ARENA_ARRAY(&self->arena, const hr_column *, self->width);
    self->results = HR_ARENA_NEW(&self->arena, hr_results, self->node->over.call_count);
    self->chunk =
        (hr_chunk){&self->node->over, &self->arena, (hr_batch){rows, self->width, columns},
                   find_spans(self, rows, false), find_spans(self, rows, true)};
    return !self->arena.failed && hr_sorter_read(sorter, &self->arena, self->first, rows, columns);
}

static hr_status run_calls(over *self, hr_eval *eval) {
    const hr_over *plan = &self->node->over;
    for (uint32_t i = 0; i < plan->call_count; i++) {
        if (!is_read(self, self->width + i)) continue;
        hr_call call;
        HR_TRY(hr_call_prepare(eval, plan->calls[i], &self->chunk.batch, NULL, &call));
        if (call.expr->function->flags & HR_AGGREGATE)
            HR_TRY(
                hr_run_window_aggregate(&self->chunk, &call, &plan->frames[i], &self->results[i]));
        else if (!hr_run_window_function(&self->chunk, &call, &plan->frames[i], &self->results[i]))
            return HR_FAIL_MEMORY(eval->err);
    }
    return HR_OK;
}

static hr_status open_chunk(over *self, hr_eval *eval) {
    if (!read_chunk(self)) return HR_FAIL_MEMORY(eval->err);
    hr_arena *output = eval->arena;
    eval->arena = &self->arena;
    const hr_status status = run_calls(self, eval);
    eval->arena = output;
    return status;
}

static hr_status give_rows(over *self, hr_eval *eval, hr_batch *out) {
    hr_arena *arena = eval->arena;
    const uint32_t start = self->given, column_count = self->node->schema->field_count;
    self->given = (uint32_t)(hr_sorter_batch_end(&self->sorter, self->first + start,
                                                 self->first + self->chunk.batch.rows) -
                             self->first);
    const uint32_t count = self->given - start;
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, count);
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, column_count);
    if (rows == NULL || columns == NULL) return HR_FAIL_MEMORY(eval->err);
    for (uint32_t i = 0; i < count; i++) rows[i] = start + i;
    for (uint32_t i = 0; i < column_count; i++) {
        if (!is_read(self, i)) continue;
        const hr_results from = i < self->width ? (hr_results){self->chunk.batch.columns[i]}
                                                : self->results[i - self->width];
        if (from.values == NULL)
            HR_TRY(hr_slide(from.slider, (hr_span){start, self->given}, &columns[i]));
        else
            columns[i] = hr_column_gather(arena, from.values,
                                          from.picks != NULL ? from.picks + start : rows, count);
    }
    *out = (hr_batch){count, column_count, columns};
    return arena->failed ? HR_FAIL_MEMORY(eval->err) : HR_OK;
}

static void clear(over *self) {
    close_chunk(self);
    hr_arena_free(&self->arena);
    hr_sorter_clear(&self->sorter);
}

static hr_status emit(void *operation, hr_eval *eval, HR_UNUSED bool changes, hr_batch *out,
                      bool *more) {
    over *self = operation;
    *more = self->has_all && self->first + self->given < hr_sorter_count(&self->sorter);
    if (self->has_all && !*more) clear(self);
    if (!*more) return HR_OK;
    if (self->given == self->chunk.batch.rows) {
        close_chunk(self);
        HR_TRY(open_chunk(self, eval));
    }
    return give_rows(self, eval, out);
}

static void stats(const void *operation, hr_operator_stats *out) {
    const over *self = operation;
    hr_sorter_stats(&self->sorter, out);
    if (self->results == NULL || self->arena.failed) return;
    out->state_bytes += hr_batch_bytes(&self->chunk.batch);
    for (uint32_t i = 0; i < self->node->over.call_count; i++)
        out->state_bytes += self->results[i].bytes + self->chunk.batch.rows * sizeof(hr_span);
}

static void close_over(void *operation) {
    clear(operation);
    hr_free(operation);
}

const hr_operator_vtable hr_over_operator = {
    .name = "over",
    .open = open_over,
    .consume = consume,
    .advance = advance,
    .emit = emit,
    .stats = stats,
    .close = close_over,
};
