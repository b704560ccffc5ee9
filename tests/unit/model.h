/* model.h: random types and values as plain trees, the reference for the columnar code.
 * Ownership: all that a model makes lives in its arena. Running out of memory is not handled. */
#pragma once

#include "kernel/data/builder.h"

typedef struct model {
    hr_arena arena;
    uint64_t random; /* Starts as the seed. */
} model;

typedef struct model_value {
    bool is_null;
    hr_int128 integer; /* Also booleans and decimals. */
    double real;
    hr_text text;
    struct model_value *items; /* A list's elements, or a struct's fields. */
    uint32_t item_count;
} model_value;

uint32_t model_below(model *source, uint32_t limit);
const hr_type *model_type(model *source, int max_depth);
/* Drawn from few enough values that equal and nearly equal ones are common. */
model_value *model_values(model *source, const hr_type *type, uint32_t count);

/* Spark's order: NULL first, NaN last, and the two zeros equal. Gives -1, 0 or 1. */
int model_compare(const hr_type *type, const model_value *a, const model_value *b);
void model_append(hr_builder *builder, const model_value *value);
/* NULL if `arena` fails. */
const hr_column *model_column(hr_arena *arena, const hr_type *type, const model_value *values,
                              uint32_t count);
/* Fails the test unless the column is well formed and holds these values. */
void model_check(const hr_column *column, const model_value *values, uint32_t count);
