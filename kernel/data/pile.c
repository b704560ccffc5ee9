#include "kernel/data/pile.h"

static size_t weigh(const hr_builder *builder) {
    if (builder == NULL) return 0;
    size_t bytes = builder->bytes.size + builder->length * HR_MAX(hr_type_width(builder->type), 4);
    for (uint32_t i = 0; i < builder->type->field_count; i++) bytes += weigh(builder->children[i]);
    return bytes;
}

bool hr_pile_add(hr_pile *pile, const hr_type *schema, const hr_usage *usage,
                 const hr_batch *batch) {
    if (pile->builder == NULL)
        pile->builder = hr_builder_new(&pile->arena, schema, usage, batch->rows);
    if (pile->builder == NULL) return false;
    const hr_column rows = {.type = schema, .length = batch->rows, .children = batch->columns};
    hr_builder_copy_rows(pile->builder, &rows, 0, batch->rows);
    pile->rows += batch->rows;
    pile->bytes = weigh(pile->builder);
    return !pile->arena.failed;
}

bool hr_pile_finish(hr_pile *pile, hr_batch *out) {
    const hr_column *rows = hr_builder_finish(pile->builder);
    if (rows == NULL) return false;
    *out = (hr_batch){rows->length, rows->type->field_count, rows->children};
    return true;
}

void hr_pile_clear(hr_pile *pile) {
    hr_arena_reset(&pile->arena);
    *pile = (hr_pile){.arena = pile->arena};
}

void hr_pile_free(hr_pile *pile) {
    hr_arena_free(&pile->arena);
    *pile = (hr_pile){0};
}
