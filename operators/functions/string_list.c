/* Functions over a list of strings: concat_ws and elt. */
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

static const hr_fault *concat_ws(hr_row *row) {
    if (hr_row_is_null(row, 0)) return hr_give_null(row);
    const hr_text separator = hr_row_text(row, 0);
    bool is_first = true;
    for (uint32_t arg = 1; arg < row->arg_count; arg++) {
        if (hr_row_is_null(row, arg)) continue;
        const hr_column *items = row->args[arg];
        size_t at = row->index, end = at + 1;
        if (items->type->id == HR_ARRAY) {
            end = (size_t)items->offsets[at + 1];
            at = (size_t)items->offsets[at];
            items = items->children[0];
        }
        for (; at < end; at++) {
            if (!hr_column_is_valid(items, at)) continue;
            if (!hr_row_fits(row, separator.size)) return &hr_too_long;
            if (!is_first) hr_append_padded(row->bytes, separator);
            hr_append_padded(row->bytes, hr_column_text(items, at));
            is_first = false;
        }
    }
    return hr_give_appended(row);
}
HR_ROW_KERNEL(concat_ws)

static hr_status bind_concat_ws(hr_binding *binding, hr_expr *call) {
    const hr_type *string = hr_type_of(HR_STRING), *array = hr_type_array(binding->arena, string);
    if (array == NULL) return HR_FAIL_MEMORY(binding->err);
    for (uint32_t i = 0; i < call->arg_count; i++)
        HR_TRY(hr_coerce_argument(binding, call, i,
                                  i > 0 && call->args[i]->type->id == HR_ARRAY ? array : string));
    return hr_bind_kernel(binding, call, string, HR_ARGS_NULLABLE, concat_ws_kernel);
}

static const hr_fault *take_chosen(hr_row *row) {
    if (hr_row_is_null(row, 0)) return hr_give_null(row);
    const uint32_t chosen = (uint32_t)hr_row_int(row, 0);
    return hr_row_is_null(row, chosen) ? hr_give_null(row)
                                       : hr_give_text(row, hr_row_text(row, chosen));
}

/* Computes each candidate only for the rows that choose it. */
static hr_status elt(const hr_call *call, const hr_column **out) {
    static const hr_fault outside = {"INVALID_ARRAY_INDEX", "an index out of range",
                                     "The first candidate is 1."};
    const uint32_t count = call->expr->arg_count;
    const hr_column **args = HR_ARENA_NEW(call->arena, const hr_column *, count);
    uint64_t **masks = HR_ARENA_NEW(call->arena, uint64_t *, count);
    if (args == NULL || masks == NULL) return HR_FAIL_MEMORY(call->eval->err);
    HR_TRY(hr_evaluate_argument(call, 0, call->valid, &args[0]));
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        if (!hr_column_is_valid(args[0], row)) continue;
        const int32_t chosen = HR_VALUES(args[0], int32_t)[row];
        if (chosen < 1 || (uint32_t)chosen >= count) return hr_raise(call, row, &outside);
        if (masks[chosen] == NULL) masks[chosen] = hr_bitmap_new(call->arena, call->rows, false);
        if (masks[chosen] == NULL) return HR_FAIL_MEMORY(call->eval->err);
        hr_bit_set(masks[chosen], row);
    }
    for (uint32_t i = 1; i < count; i++)
        if (masks[i] != NULL) HR_TRY(hr_evaluate_argument(call, i, masks[i], &args[i]));
    hr_call evaluated = *call;
    evaluated.args = args;
    return hr_each_row(&evaluated, take_chosen, NULL, out);
}

static hr_status bind_elt(hr_binding *binding, hr_expr *call) {
    bool all_binary = true;
    for (uint32_t i = 1; i < call->arg_count; i++)
        all_binary &= call->args[i]->type->id == HR_BINARY;
    HR_TRY(hr_coerce_signature(binding, call, all_binary ? "ib" : "is"));
    return hr_bind_kernel(binding, call, call->args[1]->type, HR_ARGS_LAZY, elt);
}

const hr_function hr_string_list_functions[] = {
    {"concat_ws", 1, HR_MANY_ARGS, bind_concat_ws, 0, 0, "concat_ws(separator, a, ...)",
     "Strings, and those in arrays, with the separator between them. Skips NULLs."},
    {"elt", 2, HR_MANY_ARGS, bind_elt, 0, 0, "elt(n, a, ...)",
     "String or binary number `n`, from 1. Out of range is an error."},
    {NULL},
};
