/* Functions that find one element of an array, or one entry of a map. */
#include "kernel/plan/lambda.h"
#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/list.h"
#include "operators/functions/ranks.h"

enum { SUBSCRIPT, GET, ELEMENT_AT, TRY_ELEMENT_AT, CONTAINS, POSITION, CONTAINS_KEY };

/* These kernels are strict, but evaluate their own arguments: a list that is a constant, or comes
 * from outside a lambda, is then not copied for each row. */
typedef struct lookup {
    const hr_column *list, *wanted;
    const uint32_t *list_rows; /* As from hr_evaluate_shared. */
    const uint64_t *valid;
    uint32_t *found; /* For each row an element, or HR_NULL_ROW. */
} lookup;

static inline uint32_t list_row(const lookup *look, uint32_t row) {
    return look->list_rows == NULL ? row : look->list_rows[row];
}

static hr_status start_lookup(const hr_call *call, lookup *look) {
    *look = (lookup){.found = HR_ARENA_ARRAY(call->arena, uint32_t, call->rows)};
    if (look->found == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) look->found[row] = HR_NULL_ROW;
    HR_TRY(hr_evaluate_shared(call->eval, call->expr->args[0], call->batch, call->valid,
                              &look->list, &look->list_rows));
    const uint64_t *present = look->list->validity;
    if (present != NULL && look->list_rows != NULL) {
        uint64_t *spread = hr_bitmap_new(call->arena, call->rows, false);
        if (spread == NULL) return HR_FAIL_MEMORY(call->eval->err);
        for (uint32_t row = 0; row < call->rows; row++)
            hr_bit_put(spread, row, hr_bit(present, look->list_rows[row]));
        present = spread;
    }
    look->valid = hr_mask_and(call->arena, call->valid, present, call->rows);
    HR_TRY(hr_evaluate_argument(call, 1, look->valid, &look->wanted));
    look->valid = hr_mask_and(call->arena, look->valid, look->wanted->validity, call->rows);
    return call->arena->failed ? HR_FAIL_MEMORY(call->eval->err) : HR_OK;
}

static hr_status refuse_index(const hr_call *call, uint32_t row, int64_t index, int64_t size) {
    const bool is_subscript = call->expr->function->variant == SUBSCRIPT;
    const hr_status status =
        HR_FAIL_ROW(call->eval, call->expr, row,
                    is_subscript ? "INVALID_ARRAY_INDEX" : "INVALID_ARRAY_INDEX_IN_ELEMENT_AT",
                    "index %lld is outside an array of size %lld; the first index is %d",
                    (long long)index, (long long)size, !is_subscript);
    hr_error_hint(call->eval->err, "%s gives NULL instead.",
                  is_subscript ? "get" : "try_element_at");
    return status;
}

static hr_status array_element(const hr_call *call, const hr_column **out) {
    const int variant = call->expr->function->variant;
    lookup look;
    HR_TRY(start_lookup(call, &look));
    HR_FOR_EACH_SET (row, look.valid, call->rows) {
        const int64_t index = HR_VALUES(look.wanted, int64_t)[row];
        const int64_t size = hr_list_size(look.list, list_row(&look, row));
        const int64_t at = variant < ELEMENT_AT ? index : index > 0 ? index - 1 : size + index;
        if (HR_LIKELY(at >= 0 && at < size))
            look.found[row] = hr_list_first(look.list, list_row(&look, row)) + (uint32_t)at;
        else if (variant >= ELEMENT_AT && index == 0)
            return hr_raise(call, row, &hr_index_of_zero);
        else if (variant == SUBSCRIPT || variant == ELEMENT_AT)
            return refuse_index(call, row, index, size);
    }
    *out = hr_column_gather(call->arena, hr_list_elements(look.list), look.found, call->rows);
    return HR_OK;
}

/* Finds the first element, or key, that equals what is wanted. */
static hr_status search(const hr_call *call, lookup *look) {
    HR_TRY(start_lookup(call, look));
    const hr_column *list = look->list;
    hr_ranks held, wanted;
    if (!hr_rank(call->arena, list->type->id == HR_MAP ? hr_map_keys(list) : hr_list_elements(list),
                 false, &held) ||
        !hr_rank(call->arena, look->wanted, false, &wanted))
        return HR_FAIL_MEMORY(call->eval->err);
    HR_FOR_EACH_SET (row, look->valid, call->rows) {
        HR_FOR_EACH_ELEMENT(element, list, list_row(look, row)) {
            if (!hr_ranks_equal(&held, element, &wanted, row) ||
                !hr_mask_has(held.validity, element))
                continue;
            look->found[row] = element;
            break;
        }
    }
    return HR_OK;
}

static hr_status map_value(const hr_call *call, const hr_column **out) {
    lookup look;
    HR_TRY(search(call, &look));
    *out = hr_column_gather(call->arena, hr_map_values(look.list), look.found, call->rows);
    return HR_OK;
}

static hr_status contains(const hr_call *call, const hr_column **out) {
    lookup look;
    HR_TRY(search(call, &look));
    const uint64_t *present = hr_list_elements(look.list)->validity;
    uint64_t *known = hr_mask_copy(call->arena, look.valid, call->rows), *bits = NULL;
    *out = known == NULL ? NULL : hr_booleans_new(call, known, &bits);
    if (*out == NULL) return HR_OK;
    for (uint32_t row = 0; row < call->rows; row++) {
        hr_bit_put(bits, row, look.found[row] != HR_NULL_ROW);
        if (present == NULL || look.found[row] != HR_NULL_ROW || !hr_bit(known, row)) continue;
        HR_FOR_EACH_ELEMENT(element, look.list, list_row(&look, row))
        if (!hr_bit(present, element)) hr_bit_clear(known, row);
    }
    return HR_OK;
}

static hr_status position(const hr_call *call, const hr_column **out) {
    lookup look;
    HR_TRY(search(call, &look));
    void *values = NULL;
    *out = hr_column_new(call->arena, call->expr->type, call->rows, look.valid, &values);
    for (uint32_t row = 0; *out != NULL && row < call->rows; row++)
        ((int64_t *)values)[row] =
            look.found[row] == HR_NULL_ROW
                ? 0
                : look.found[row] - hr_list_first(look.list, list_row(&look, row)) + 1;
    return HR_OK;
}

static hr_status bind_element(hr_binding *binding, hr_expr *call) {
    const int variant = call->function->variant;
    const hr_type *base = call->args[0]->type, *index = call->args[1]->type;
    if (variant == SUBSCRIPT && !hr_type_is_list(base))
        return HR_FAIL_QUERY(binding->err, call->place, "INVALID_EXTRACT_BASE_FIELD_TYPE",
                             "only a struct, an array or a map has parts, but this is %s",
                             hr_type_name(binding->arena, base));
    if (base->id == HR_MAP && variant != GET) {
        HR_TRY(variant == SUBSCRIPT ? hr_coerce_argument(binding, call, 1, hr_key_type(base))
                                    : hr_coerce_elements(binding, call, 1, HR_WITH_VALUE));
        return hr_bind_kernel(binding, call, hr_value_type(base), HR_ARGS_LAZY, map_value);
    }
    HR_TRY(hr_require_list(binding, call, 0, HR_ARRAY));
    if (variant == GET)
        HR_TRY(hr_coerce_argument(binding, call, 1, hr_type_of(HR_INT)));
    else if (variant != SUBSCRIPT)
        HR_TRY(hr_require_int(binding, call, 1));
    else if (!hr_type_is_integer(index) && index->id != HR_VOID)
        return hr_refuse_argument(binding, call, 1, "an integer");
    HR_TRY(hr_coerce_to(binding, &call->args[1], hr_type_of(HR_BIGINT)));
    return hr_bind_kernel(binding, call, hr_type_element(base), HR_ARGS_LAZY, array_element);
}

static hr_status bind_search(hr_binding *binding, hr_expr *call) {
    const int variant = call->function->variant;
    HR_TRY(hr_require_list(binding, call, 0, variant == CONTAINS_KEY ? HR_MAP : HR_ARRAY));
    if (variant != POSITION && call->args[1]->type->id == HR_VOID)
        return hr_refuse_argument(binding, call, 1, "a value with a type");
    HR_TRY(hr_coerce_elements(binding, call, 1,
                              variant == POSITION ? HR_WITH_VALUE : HR_WIDEN_DECIMALS));
    HR_TRY(hr_require_order(binding, call, 1));
    return hr_bind_kernel(binding, call, hr_type_of(variant == POSITION ? HR_BIGINT : HR_BOOLEAN),
                          HR_ARGS_LAZY, variant == POSITION ? position : contains);
}

const hr_function hr_list_lookup_functions[] = {
    {"subscript", 2, 2, bind_element, SUBSCRIPT, 0, "array[index], map[key]",
     "An element, counted from 0, or a key's value. A missing index is an error; a missing key "
     "gives NULL."},
    {"get", 2, 2, bind_element, GET, 0, "get(array, index)",
     "An element, counted from 0. NULL for a missing index."},
    {"element_at", 2, 2, bind_element, ELEMENT_AT, 0,
     "element_at(array, position), element_at(map, key)",
     "An element, counted from 1 or back from -1, or a key's value. A missing position is an "
     "error; "
     "a missing key gives NULL."},
    {"try_element_at", 2, 2, bind_element, TRY_ELEMENT_AT, 0, "try_element_at(a, position)",
     "As `element_at`, but NULL for a missing position. Position 0 is still an error."},
    {"array_contains", 2, 2, bind_search, CONTAINS, 0, "array_contains(array, a)",
     "Whether an element equals `a`. NULL if none does and one is NULL."},
    {"array_position", 2, 2, bind_search, POSITION, 0, "array_position(array, a)",
     "Where the first element that equals `a` is, counted from 1; or 0."},
    {"map_contains_key", 2, 2, bind_search, CONTAINS_KEY, 0, "map_contains_key(map, key)",
     "Whether the map has the key."},
    {NULL},
};
