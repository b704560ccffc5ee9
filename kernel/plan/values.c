/* values.c: the source of rows that the plan itself holds. The first lane reads them, in order. */
#include "kernel/plan/connector.h"
#include "kernel/plan/node.h"

typedef struct values {
    const hr_batch *rows;
    uint32_t next;
} values;

static hr_status open_values(const hr_source_context *context, void **self, hr_error *err) {
    values *source = HR_NEW(values, 1);
    if (source == NULL) return HR_FAIL_MEMORY(err);
    source->rows = context->connector.config;
    hr_decoder position = {context->position};
    const uint64_t next = hr_get_u64(&position);
    source->next = (uint32_t)HR_MIN(next, source->rows->rows);
    *self = source;
    return HR_OK;
}

static hr_status plan_values(void *self, bool *has_input, HR_UNUSED hr_error *err) {
    const values *source = self;
    *has_input = source->next < source->rows->rows;
    return HR_OK;
}

static hr_status read_values(void *self, uint32_t lane, hr_arena *arena, hr_batch *out,
                             hr_read_state *state, hr_error *err) {
    values *source = self;
    *state = HR_READ_DONE;
    if (lane > 0) return HR_OK;
    const uint32_t count = HR_MIN(source->rows->rows - source->next, HR_BATCH_ROWS);
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, count);
    if (rows == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < count; i++) rows[i] = source->next++;
    if (source->next < source->rows->rows) *state = HR_READ_AGAIN;
    return hr_batch_gather(arena, source->rows, rows, count, out) ? HR_OK : HR_FAIL_MEMORY(err);
}

/* A batch's lanes stand still from their barrier until the next epoch, so no mark is needed. */
static hr_status save_values(void *self, HR_UNUSED bool rewrites, hr_buffer *position,
                             HR_UNUSED hr_buffer *journal, HR_UNUSED hr_error *err) {
    hr_put_u64(position, ((const values *)self)->next);
    return HR_OK;
}

static const hr_source_vtable values_source = {
    .name = "values",
    .fingerprint = hr_fixed_fingerprint,
    .open = open_values,
    .plan = plan_values,
    .read = read_values,
    .save = save_values,
    .close = hr_free,
};

hr_node *hr_node_values(hr_arena *arena, const hr_type *schema, const hr_batch *rows,
                        hr_place place) {
    hr_node *node = hr_node_new(arena, HR_NODE_SCAN, NULL, schema, place);
    hr_batch *kept = HR_ARENA_ARRAY(arena, hr_batch, 1);
    if (node == NULL || kept == NULL) return NULL;
    *kept = *rows;
    node->scan = (hr_scan){.source = &values_source, .config = kept};
    return node;
}
