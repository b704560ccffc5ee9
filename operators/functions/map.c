/* Functions that take maps apart, or make them from arrays and other maps. */
#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/list.h"

enum { KEYS, VALUES, ENTRIES };

static hr_status take_part(const hr_call *call, const hr_column **out) {
    const int part = call->expr->function->variant;
    const hr_column *map = call->args[0], *entries = hr_list_elements(map);
    *out = hr_list_new(call, map->offsets, part == ENTRIES ? entries : entries->children[part]);
    return HR_OK;
}

static hr_status bind_part(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_list(binding, call, 0, HR_MAP));
    const int part = call->function->variant;
    const hr_type *entry = hr_type_element(call->args[0]->type);
    return hr_bind_kernel(
        binding, call,
        hr_type_array(binding->arena, part == ENTRIES ? entry : entry->fields[part].type),
        HR_ARGS_STRICT, take_part);
}

static hr_status from_arrays(const hr_call *call, const hr_column **out) {
    static const hr_fault uneven = {"INVALID_PARAMETER_VALUE", "arrays of different sizes"};
    HR_FOR_EACH_SET (row, call->valid, call->rows)
        if (hr_list_size(call->args[0], row) != hr_list_size(call->args[1], row))
            return hr_raise(call, row, &uneven);
    const hr_column *parts[2];
    const int32_t *offsets = hr_zip_lists(call, 2, parts);
    if (offsets == NULL) return HR_FAIL_MEMORY(call->eval->err);
    *out = hr_list_new(call, offsets, hr_entries_new(call, parts[0], parts[1]));
    return hr_check_map_keys(call, *out);
}

static hr_status bind_from_arrays(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_list(binding, call, 0, HR_ARRAY));
    HR_TRY(hr_coerce_list(binding, call, 1, HR_ARRAY));
    HR_TRY(hr_require_order(binding, call, 0));
    return hr_bind_kernel(binding, call,
                          hr_type_map(binding->arena, hr_type_element(call->args[0]->type),
                                      hr_type_element(call->args[1]->type)),
                          HR_ARGS_STRICT, from_arrays);
}

static inline const hr_fault *pick_entries(hr_picker *picker, uint32_t row) {
    HR_FOR_EACH_ELEMENT(entry, picker->args[0], row) {
        if (!hr_column_is_valid(hr_list_elements(picker->args[0]), entry)) return &hr_null_list;
        hr_pick(picker, entry);
    }
    return NULL;
}

static hr_status from_entries(const hr_call *call, const hr_column **out) {
    const hr_column *array = call->args[0];
    const hr_column *entries = hr_entries_new(call, hr_map_keys(array), hr_map_values(array));
    if (hr_list_elements(array)->validity == NULL)
        *out = hr_list_new(call, array->offsets, entries);
    else
        HR_TRY(hr_pick_lists(call, pick_entries, NULL, entries, out));
    return hr_check_map_keys(call, *out);
}

static hr_status bind_from_entries(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (type->id != HR_ARRAY || hr_type_element(type)->field_count != 2 ||
        hr_type_contains(hr_key_type(type), HR_MAP))
        return hr_refuse_argument(binding, call, 0,
                                  "an array of structs of a key, without maps, and a value");
    return hr_bind_kernel(binding, call,
                          hr_type_map(binding->arena, hr_key_type(type), hr_value_type(type)),
                          HR_ARGS_STRICT, from_entries);
}

static hr_status concat_maps(const hr_call *call, const hr_column **out) {
    HR_TRY(hr_concat_lists(call, out));
    return hr_check_map_keys(call, *out);
}

static hr_status bind_concat(hr_binding *binding, hr_expr *call) {
    for (uint32_t i = 0; i < call->arg_count; i++)
        HR_TRY(hr_require_list(binding, call, i, HR_MAP));
    const hr_type *type = hr_type_of(HR_STRING);
    if (call->arg_count == 0)
        type = hr_type_map(binding->arena, type, type);
    else
        HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 1, "the maps", &type));
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT, concat_maps);
}

const hr_function hr_map_functions[] = {
    {"map_keys", 1, 1, bind_part, KEYS, 0, "map_keys(map)", "An array of the keys."},
    {"map_values", 1, 1, bind_part, VALUES, 0, "map_values(map)", "An array of the values."},
    {"map_entries", 1, 1, bind_part, ENTRIES, 0, "map_entries(map)",
     "An array of structs of `key` and `value`."},
    {"map_from_arrays", 2, 2, bind_from_arrays, 0, 0, "map_from_arrays(keys, values)",
     "A map from arrays of one size. A NULL or repeated key is an error."},
    {"map_from_entries", 1, 1, bind_from_entries, 0, 0, "map_from_entries(structs)",
     "A map from an array of structs of two fields. NULL if a struct is."},
    {"map_concat", 0, HR_MANY_ARGS, bind_concat, 0, 0, "map_concat(map, ...)",
     "The entries of all the maps. A key that two have is an error."},
    {NULL},
};
