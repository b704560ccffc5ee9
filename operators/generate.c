/* generate.c: a row for each element of a list, beside the columns of the row that holds it. */
#include "operators/operators.h"

typedef struct position {
    uint32_t row;
    int32_t element; /* Within that row's list. */
} position;

/* Long values would otherwise make a batch of as many copies as it has rows. */
static size_t repeated_bytes(const hr_node *node, const hr_batch *input, uint32_t row) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < input->column_count; i++)
        if (hr_usage_field(node->usage, i) != NULL)
            bytes += hr_column_row_bytes(input->columns[i], row);
    return bytes;
}

static uint32_t choose_rows(const hr_node *node, const hr_batch *input, position *at,
                            uint32_t *rows, uint32_t *elements) {
    const hr_column *list = input->columns[node->generate.column];
    uint32_t count = 0;
    for (size_t bytes = 0; at->row < input->rows; *at = (position){at->row + 1}) {
        const int32_t first = list->offsets[at->row];
        const int32_t size =
            hr_column_is_valid(list, at->row) ? list->offsets[at->row + 1] - first : 0;
        const size_t row_bytes = size > 1 ? repeated_bytes(node, input, at->row) : 0;
        for (; at->element < HR_MAX(size, (int32_t)node->generate.is_outer); at->element++) {
            if (count == HR_BATCH_ROWS || bytes > HR_BATCH_BYTES) return count;
            rows[count] = at->row;
            elements[count++] = size > 0 ? (uint32_t)(first + at->element) : HR_NULL_ROW;
            bytes += row_bytes;
        }
    }
    return count;
}

static const hr_column *positions(hr_arena *arena, const hr_column *list, const uint32_t *rows,
                                  const uint32_t *elements, uint32_t count) {
    hr_builder *builder = hr_builder_new(arena, hr_type_of(HR_INT), &hr_usage_all, count);
    for (uint32_t i = 0; builder != NULL && i < count; i++) {
        if (elements[i] == HR_NULL_ROW)
            hr_builder_null(builder);
        else
            hr_builder_int32(builder, (int32_t)elements[i] - list->offsets[rows[i]]);
    }
    return hr_builder_finish(builder);
}

static hr_status generate(const hr_node *node, hr_eval *eval, hr_expansion *expansion,
                          hr_batch *out) {
    hr_arena *arena = eval->arena;
    const hr_batch *input = &expansion->input;
    const hr_generate *plan = &node->generate;
    const uint32_t column_count = node->schema->field_count;
    if (expansion->state == NULL) expansion->state = HR_ARENA_NEW(&expansion->arena, position, 1);
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, 2 * HR_BATCH_ROWS);
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, column_count);
    if (expansion->state == NULL || rows == NULL || columns == NULL)
        return HR_FAIL_MEMORY(eval->err);
    uint32_t *elements = rows + HR_BATCH_ROWS;
    const uint32_t count = choose_rows(node, input, expansion->state, rows, elements);
    expansion->has_more = ((position *)expansion->state)->row < input->rows;

    uint32_t next = 0;
    for (; next < input->column_count; next++)
        if (hr_usage_field(node->usage, next) != NULL) columns[next] = input->columns[next];
    if (!hr_batch_gather(arena, &(hr_batch){input->rows, column_count, columns, input->origins},
                         rows, count, out))
        return HR_FAIL_MEMORY(eval->err);
    memcpy((void *)columns, (const void *)out->columns, next * sizeof(hr_column *));
    out->columns = columns;

    const hr_column *list = input->columns[plan->column], *items = list->children[0];
    if (plan->has_position) columns[next++] = positions(arena, list, rows, elements, count);
    for (uint32_t field = 0; next < column_count; next++, field++) {
        if (hr_usage_field(node->usage, next) == NULL) continue;
        const hr_column *values =
            !plan->is_spread ? items
                             : hr_column_view(arena, items->children[field],
                                              items->type->fields[field].type, items->validity);
        if (values != NULL) columns[next] = hr_column_gather(arena, values, elements, count);
    }
    return arena->failed ? HR_FAIL_MEMORY(eval->err) : HR_OK;
}

const hr_operator_vtable hr_generate_operator = {.name = "generate", .expand = generate};
