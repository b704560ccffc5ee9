/* The greatest or least of a row's arguments. */
#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/loops.h"

enum { LEAST, GREATEST };

/* Folds the arguments, one by one, into the result. Of equal values the first is kept. */
#define KERNEL(name, T, less)                                                                     \
    static hr_status name(const hr_call *call, const hr_column **out) {                           \
        const uint32_t rows = call->rows;                                                         \
        const bool is_greatest = call->expr->function->variant == GREATEST;                       \
        uint64_t *known = hr_mask_copy(call->arena, call->args[0]->validity, rows);               \
        void *values = NULL;                                                                      \
        hr_column *column = hr_column_new(call->arena, call->expr->type, rows, known, &values);   \
        if (known == NULL || column == NULL) return HR_OK;                                        \
        T *restrict const best = memcpy(values, call->args[0]->values, rows * sizeof(T));         \
        if (call->args[0]->validity == NULL) column->validity = NULL;                             \
        for (uint32_t arg = 1; arg < call->expr->arg_count; arg++) {                              \
            const T *const next = call->args[arg]->values;                                        \
            const uint64_t *const has = call->args[arg]->validity, *const had = column->validity; \
            for (size_t row = 0; row < rows; row++) {                                             \
                const T a = best[row], b = next[row];                                             \
                const bool wins = is_greatest ? less(a, b) : less(b, a);                          \
                best[row] = (int)hr_mask_has(has, row) & (wins | !hr_mask_has(had, row)) ? b : a; \
            }                                                                                     \
            if (has == NULL) column->validity = NULL;                                             \
            for (size_t word = 0; has != NULL && word < hr_bitmap_words(rows); word++)            \
                known[word] |= has[word];                                                         \
        }                                                                                         \
        *out = column;                                                                            \
        return HR_OK;                                                                             \
    }

KERNEL(choose_i32, int32_t, HR_LESS)
KERNEL(choose_i64, int64_t, HR_LESS)
KERNEL(choose_f64, double, HR_FLOAT_LESS)
KERNEL(choose_decimal, hr_int128, HR_LESS)

static hr_status choose_any(const hr_call *call, const hr_column **out) {
    const uint32_t count = call->expr->arg_count;
    const int wanted = call->expr->function->variant == GREATEST ? 1 : -1;
    const hr_column **keys = HR_ARENA_ARRAY(call->arena, const hr_column *, count);
    hr_builder *builder = hr_result_builder(call);
    for (uint32_t arg = 0; keys != NULL && arg < count; arg++)
        keys[arg] = hr_ordered_bytes(call->arena, call->args[arg]);
    if (keys == NULL || builder == NULL || call->arena->failed) return HR_OK;
    for (uint32_t row = 0; row < call->rows; row++) {
        uint32_t best = 0;
        for (uint32_t arg = 1; arg < count; arg++) {
            if (!hr_column_is_valid(call->args[arg], row)) continue;
            const int order =
                hr_text_compare(hr_column_text(keys[arg], row), hr_column_text(keys[best], row));
            if (order * wanted > 0 || !hr_column_is_valid(call->args[best], row)) best = arg;
        }
        hr_builder_copy(builder, call->args[best], row);
    }
    *out = hr_builder_finish(builder);
    return HR_OK;
}

static hr_status bind_choice(hr_binding *binding, hr_expr *call) {
    static const hr_kernel kernels[HR_TYPE_IDS] = {
        [HR_INT] = choose_i32,         [HR_BIGINT] = choose_i64, [HR_DOUBLE] = choose_f64,
        [HR_DECIMAL] = choose_decimal, HR_BY_DATETIME(choose),   HR_BY_INTERVAL(choose)};
    /* Spark converts no strings here. */
    bool has_string = false;
    for (uint32_t arg = 0; arg < call->arg_count; arg++)
        has_string |= call->args[arg]->type->id == HR_STRING;
    for (uint32_t arg = 0; has_string && arg < call->arg_count; arg++)
        if (call->args[arg]->type->id != HR_STRING && call->args[arg]->type->id != HR_VOID)
            return hr_refuse_argument(binding, call, arg, "a string, as another is");
    const hr_type *type;
    HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 1, "the arguments", &type));
    HR_TRY(hr_require_order(binding, call, 0));
    return hr_bind_kernel(binding, call, type, HR_ARGS_NULLABLE,
                          kernels[type->id] != NULL ? kernels[type->id] : choose_any);
}

const hr_function hr_greatest_functions[] = {
    {"greatest", 2, HR_MANY_ARGS, bind_choice, GREATEST, 0, "greatest(a, b, ...)",
     "The greatest argument that is not NULL."},
    {"least", 2, HR_MANY_ARGS, bind_choice, LEAST, 0, "least(a, b, ...)",
     "The least argument that is not NULL."},
    {NULL},
};
