#include "operators/functions/list.h"

#include "operators/functions/ranks.h"

const hr_fault hr_too_many_elements = {"COLLECTION_SIZE_LIMIT_EXCEEDED",
                                       "more than 67,108,864 elements or 1 GiB from one batch"},
               hr_index_of_zero = {"INVALID_INDEX_OF_ZERO", "a position of 0",
                                   "The first element is at 1, and the last at -1."},
               hr_null_list = {NULL};

const hr_column *hr_list_new(const hr_call *call, const int32_t *offsets,
                             const hr_column *elements) {
    const hr_type *type = call->expr->type;
    const hr_column **children = NULL;
    hr_column *list = hr_column_new_struct(call->arena, type, call->rows, call->valid, &children);
    elements = hr_column_view(call->arena, elements, hr_type_element(type), NULL);
    if (list == NULL || offsets == NULL || elements == NULL) return NULL;
    list->offsets = offsets;
    children[0] = elements;
    return list;
}

const hr_column *hr_entries_new(const hr_call *call, const hr_column *keys,
                                const hr_column *values) {
    if (keys == NULL || values == NULL) return NULL;
    const hr_column **children = NULL;
    const hr_column *entries = hr_column_new_struct(call->arena, hr_type_element(call->expr->type),
                                                    keys->length, NULL, &children);
    if (entries == NULL) return NULL;
    children[0] = keys;
    children[1] = values;
    return entries;
}

const hr_column *hr_all_elements(const hr_call *call) {
    const uint32_t count = call->expr->arg_count;
    if (count == 0) return hr_column_nulls(call->arena, hr_type_element(call->expr->type), 0);
    if (count == 1) return hr_list_elements(call->args[0]);
    const hr_column **parts = HR_ARENA_ARRAY(call->arena, const hr_column *, count);
    if (parts == NULL) return NULL;
    for (uint32_t i = 0; i < count; i++) parts[i] = hr_list_elements(call->args[i]);
    return hr_column_concat(call->arena, parts, count);
}

const int32_t *hr_zip_lists(const hr_call *call, uint32_t count, const hr_column **zipped) {
    int32_t *offsets = HR_ARENA_ARRAY(call->arena, int32_t, (size_t)call->rows + 1);
    if (offsets == NULL) return NULL;
    size_t total = 0;
    offsets[0] = 0;
    for (uint32_t row = 0; row < call->rows; row++) {
        uint32_t longest = 0;
        for (uint32_t i = 0; i < count && hr_mask_has(call->valid, row); i++)
            longest = HR_MAX(longest, hr_list_size(call->args[i], row));
        total += longest;
        offsets[row + 1] = (int32_t)total;
    }
    if (total > INT32_MAX) return NULL;
    for (uint32_t i = 0; i < count; i++) {
        const hr_column *list = call->args[i];
        zipped[i] = hr_list_elements(list);
        if (zipped[i]->length == total &&
            memcmp(list->offsets, offsets, (call->rows + 1) * sizeof *offsets) == 0)
            continue;
        uint32_t *picks = HR_ARENA_ARRAY(call->arena, uint32_t, total);
        if (picks == NULL) return NULL;
        for (uint32_t row = 0; row < call->rows; row++) {
            const uint32_t first = hr_list_first(list, row), size = hr_list_size(list, row);
            for (uint32_t j = 0; j < (uint32_t)(offsets[row + 1] - offsets[row]); j++)
                picks[(uint32_t)offsets[row] + j] = j < size ? first + j : HR_NULL_ROW;
        }
        zipped[i] = hr_column_gather(call->arena, zipped[i], picks, (uint32_t)total);
        if (zipped[i] == NULL) return NULL;
    }
    return offsets;
}

hr_status hr_evaluate_lists(const hr_call *lazy, uint32_t count, hr_call *call) {
    hr_expr strict = *lazy->expr;
    strict.mode = HR_ARGS_STRICT;
    strict.arg_count = count;
    const hr_status status = hr_call_prepare(lazy->eval, &strict, lazy->batch, lazy->valid, call);
    call->expr = lazy->expr;
    return status;
}

static inline const hr_fault *pick_all(hr_picker *picker, uint32_t row) {
    uint32_t base = 0;
    for (uint32_t i = 0; i < picker->call->expr->arg_count; i++) {
        const hr_column *list = picker->args[i];
        hr_pick_run(picker, base + hr_list_first(list, row), hr_list_size(list, row));
        base += hr_list_elements(list)->length;
    }
    return NULL;
}

hr_status hr_concat_lists(const hr_call *call, const hr_column **out) {
    return hr_pick_lists(call, pick_all, NULL, hr_all_elements(call), out);
}

hr_status hr_check_map_keys(const hr_call *call, const hr_column *map) {
    static const hr_fault null_key = {"NULL_MAP_KEY", "a NULL key"},
                          repeated = {"DUPLICATED_MAP_KEY", "a repeated key",
                                      "The keys of a map must differ."};
    hr_element_set seen;
    if (map == NULL || !hr_element_set_open(call->arena, hr_map_keys(map), false, &seen))
        return HR_FAIL_MEMORY(call->eval->err);
    HR_FOR_EACH_SET (row, map->validity, call->rows) {
        if (!hr_element_set_clear(&seen, hr_list_size(map, row)))
            return HR_FAIL_MEMORY(call->eval->err);
        HR_FOR_EACH_ELEMENT(entry, map, row) {
            if (!hr_column_is_valid(hr_map_keys(map), entry)) return hr_raise(call, row, &null_key);
            if (hr_element_set_add(&seen, entry) != entry) return hr_raise(call, row, &repeated);
        }
    }
    return HR_OK;
}

bool hr_picker_start(const hr_call *call, const hr_column *source, void *state, hr_picker *picker) {
    if (source == NULL) return false;
    *picker = (hr_picker){call, call->args, state, .capacity = source->length,
                          .limit = HR_MIN(source->length + HR_MAX_NEW_ELEMENTS, (size_t)INT32_MAX)};
    picker->offsets = HR_ARENA_ARRAY(call->arena, int32_t, (size_t)call->rows + 1);
    picker->picks = HR_ARENA_ARRAY(call->arena, uint32_t, picker->capacity);
    if (picker->offsets == NULL || picker->picks == NULL) return false;
    picker->offsets[0] = 0;
    return true;
}

bool hr_picker_grow(hr_picker *picker, size_t more) {
    if (more > picker->limit - picker->count) return false;
    const size_t capacity =
        HR_MIN(HR_MAX(picker->count + more, 2 * picker->capacity), picker->limit);
    uint32_t *picks =
        hr_arena_grow(picker->call->arena, picker->picks, picker->count * sizeof *picks,
                      picker->capacity * sizeof *picks, capacity * sizeof *picks);
    if (picks == NULL) return false;
    picker->picks = picks;
    picker->capacity = capacity;
    return true;
}

hr_status hr_picker_fault(hr_picker *picker, uint32_t row, const hr_fault *fault) {
    const hr_call *call = picker->call;
    if (fault == &hr_null_list && picker->validity == NULL)
        picker->validity = hr_bitmap_new(call->arena, call->rows, true);
    if (call->arena->failed) return HR_FAIL_MEMORY(call->eval->err);
    if (fault != &hr_null_list || picker->validity == NULL) return hr_raise(call, row, fault);
    hr_bit_clear(picker->validity, row);
    picker->count = (size_t)picker->offsets[row];
    return HR_OK;
}

const hr_column *hr_picker_finish(const hr_picker *picker, const hr_column *source) {
    const hr_call *call = picker->call;
    const hr_column *elements =
        hr_column_gather(call->arena, source, picker->picks, (uint32_t)picker->count);
    return hr_column_view(call->arena, hr_list_new(call, picker->offsets, elements),
                          call->expr->type, picker->validity);
}

hr_status hr_require_list(hr_binding *binding, const hr_expr *call, uint32_t arg, hr_type_id id) {
    if (call->args[arg]->type->id == id) return HR_OK;
    hr_refuse_argument(binding, call, arg, id == HR_MAP ? "a map" : "an array");
    return HR_ERR_QUERY;
}

hr_status hr_coerce_list(hr_binding *binding, hr_expr *call, uint32_t arg, hr_type_id id) {
    const hr_type *type = call->args[arg]->type;
    if (type->id != HR_VOID) return hr_require_list(binding, call, arg, id);
    return hr_coerce_to(binding, &call->args[arg],
                        id == HR_MAP ? hr_type_map(binding->arena, type, type)
                                     : hr_type_array(binding->arena, type));
}

static const hr_type *compared_type(const hr_type *list) {
    return list->id == HR_MAP ? hr_key_type(list) : hr_type_element(list);
}

static hr_status coerce_compared(hr_binding *binding, hr_expr **list, const hr_type *type) {
    const hr_type *old = (*list)->type;
    return hr_coerce_to(binding, list,
                        old->id == HR_MAP ? hr_type_map(binding->arena, type, hr_value_type(old))
                                          : hr_type_array(binding->arena, type));
}

static bool is_too_far(const hr_type *from, const hr_type *to, unsigned how) {
    for (uint32_t i = 0; i < from->field_count; i++)
        if (is_too_far(from->fields[i].type, to->fields[i].type, how)) return true;
    const bool must_stay =
        from->id == HR_STRING || (from->id == HR_DECIMAL && !(how & HR_WIDEN_DECIMALS));
    return must_stay && !hr_type_equal(from, to);
}

hr_status hr_coerce_elements(hr_binding *binding, hr_expr *call, uint32_t arg, unsigned how) {
    const bool is_list = how & HR_WITH_LIST;
    const hr_type *own = compared_type(call->args[0]->type), *other = call->args[arg]->type;
    if (is_list) other = compared_type(other);
    const hr_type *common = hr_common_type(binding->arena, own, other);
    if (common == NULL || is_too_far(own, common, how) || is_too_far(other, common, how))
        return HR_FAIL_QUERY(binding->err, call->args[arg]->place, "DATATYPE_MISMATCH",
                             "the arguments of \"%s\" do not go together: %s and %s",
                             call->function->name,
                             hr_type_name(binding->arena, call->args[0]->type),
                             hr_type_name(binding->arena, call->args[arg]->type));
    HR_TRY(coerce_compared(binding, &call->args[0], common));
    return is_list ? coerce_compared(binding, &call->args[arg], common)
                   : hr_coerce_to(binding, &call->args[arg], common);
}

hr_status hr_require_boolean(hr_binding *binding, hr_expr *call, uint32_t arg) {
    if (call->args[arg]->type->id > HR_BOOLEAN)
        return hr_refuse_argument(binding, call, arg, "boolean");
    return hr_coerce_to(binding, &call->args[arg], hr_type_of(HR_BOOLEAN));
}

hr_status hr_require_int(hr_binding *binding, hr_expr *call, uint32_t arg) {
    const hr_type *type = call->args[arg]->type;
    if (!hr_type_is_integer(type) || type->id == HR_BIGINT)
        return hr_refuse_argument(binding, call, arg, "int");
    return hr_coerce_to(binding, &call->args[arg], hr_type_of(HR_INT));
}
