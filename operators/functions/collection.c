/* Making structs, arrays and maps, and reading their parts. */
#include <strings.h>

#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/loops.h"

static hr_status require_pairs(hr_binding *binding, const hr_expr *call) {
    if (call->arg_count % 2 == 0) return HR_OK;
    return HR_FAIL_QUERY(binding->err, call->place, "WRONG_NUM_ARGS",
                         "\"%s\" takes its arguments in pairs, but is given %u",
                         call->function->name, call->arg_count);
}

static hr_status constant_name(hr_binding *binding, const hr_expr *call, uint32_t arg,
                               const char **name) {
    const hr_column *value = NULL;
    if (call->args[arg]->type->id == HR_STRING && hr_expr_is_constant(call->args[arg]))
        HR_TRY(hr_expr_constant(binding, call->args[arg], "a field's name", &value));
    if (value == NULL || !hr_column_is_valid(value, 0)) {
        hr_refuse_argument(binding, call, arg, "a field's name as a constant string");
        return HR_ERR_QUERY;
    }
    *name = hr_arena_string(binding->arena, hr_column_text(value, 0));
    return *name == NULL ? HR_FAIL_MEMORY(binding->err) : HR_OK;
}

/* Lazy, because the columns behind a field that no one reads were never made. */
static hr_status make_struct(const hr_call *call, const hr_column **out) {
    const hr_type *type = call->expr->type;
    const hr_column **children = NULL;
    *out = hr_column_new_struct(call->arena, type, call->rows, NULL, &children);
    for (uint32_t i = 0; *out != NULL && i < type->field_count; i++)
        if (hr_usage_field(call->expr->usage, i) != NULL)
            HR_TRY(hr_evaluate_argument(call, 2 * i + 1, call->valid, &children[i]));
    return HR_OK;
}

static hr_status bind_struct(hr_binding *binding, hr_expr *call) {
    HR_TRY(require_pairs(binding, call));
    const uint32_t count = call->arg_count / 2;
    hr_field *fields = HR_ARENA_ARRAY(binding->arena, hr_field, count);
    if (fields == NULL) return HR_FAIL_MEMORY(binding->err);
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(constant_name(binding, call, 2 * i, &fields[i].name));
        fields[i].type = call->args[2 * i + 1]->type;
    }
    return hr_bind_kernel(binding, call, hr_type_struct(binding->arena, fields, count),
                          HR_ARGS_LAZY, make_struct);
}

static hr_status make_array(const hr_call *call, const hr_column **out) {
    hr_builder *builder = hr_result_builder(call);
    if (builder == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        for (uint32_t i = 0; i < call->expr->arg_count && hr_mask_has(call->valid, row); i++)
            hr_builder_copy(builder->children[0], call->args[i], row);
        hr_builder_end_list(builder);
    }
    *out = hr_builder_finish(builder);
    return HR_OK;
}

static hr_status bind_array(hr_binding *binding, hr_expr *call) {
    const hr_type *element = NULL;
    HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 1, "the elements", &element));
    return hr_bind_kernel(binding, call, hr_type_array(binding->arena, element), HR_ARGS_NULLABLE,
                          make_array);
}

/* Keys come from the query's text, so there are few enough to compare each pair. */
static hr_status check_keys(const hr_call *call) {
    const uint32_t count = call->expr->arg_count / 2;
    const hr_column **keys = HR_ARENA_ARRAY(call->arena, const hr_column *, count);
    if (keys == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t i = 0; i < count; i++) {
        const hr_column *key = call->args[2 * (size_t)i];
        keys[i] = hr_ordered_bytes(call->arena, key);
        if (keys[i] == NULL) return HR_FAIL_MEMORY(call->eval->err);
        HR_FOR_EACH_SET (row, call->valid, call->rows) {
            if (!hr_column_is_valid(key, row))
                return HR_FAIL_ROW(call->eval, call->expr, row, "NULL_MAP_KEY",
                                   "key %u of the map is NULL", i + 1);
            for (uint32_t j = 0; j < i; j++)
                if (hr_text_equal(hr_column_text(keys[i], row), hr_column_text(keys[j], row)))
                    return HR_FAIL_ROW(call->eval, call->expr, row, "DUPLICATED_MAP_KEY",
                                       "keys %u and %u of the map are equal", j + 1, i + 1);
        }
    }
    return HR_OK;
}

static hr_status make_map(const hr_call *call, const hr_column **out) {
    HR_TRY(check_keys(call));
    hr_builder *builder = hr_result_builder(call);
    if (builder == NULL) return HR_FAIL_MEMORY(call->eval->err);
    hr_builder *entries = builder->children[0];
    for (uint32_t row = 0; row < call->rows; row++) {
        for (uint32_t i = 0; i < call->expr->arg_count && hr_mask_has(call->valid, row); i += 2) {
            hr_builder_copy(entries->children[0], call->args[i], row);
            hr_builder_copy(entries->children[1], call->args[i + 1], row);
            hr_builder_end_struct(entries);
        }
        hr_builder_end_list(builder);
    }
    *out = hr_builder_finish(builder);
    return HR_OK;
}

static hr_status bind_map(hr_binding *binding, hr_expr *call) {
    HR_TRY(require_pairs(binding, call));
    const hr_type *key = hr_type_of(HR_VOID), *value = key;
    if (call->arg_count > 0) {
        HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 2, "the keys", &key));
        HR_TRY(hr_coerce_together(binding, call->args + 1, call->arg_count - 1, 2, "the values",
                                  &value));
        HR_TRY(hr_require_order(binding, call, 0));
    }
    return hr_bind_kernel(binding, call, hr_type_map(binding->arena, key, value), HR_ARGS_NULLABLE,
                          make_map);
}

/* A row number for each row, all HR_NULL_ROW at first. NULL if out of memory. */
static uint32_t *new_picks(const hr_call *call) {
    uint32_t *picks = HR_ARENA_ARRAY(call->arena, uint32_t, call->rows);
    for (uint32_t row = 0; picks != NULL && row < call->rows; row++) picks[row] = HR_NULL_ROW;
    return picks;
}

static hr_status array_element(const hr_call *call, const hr_column **out) {
    const hr_column *array = call->args[0];
    uint32_t *picks = new_picks(call);
    if (picks == NULL) return HR_FAIL_MEMORY(call->eval->err);
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        const int64_t index = HR_VALUES(call->args[1], int64_t)[row];
        const int32_t size = array->offsets[row + 1] - array->offsets[row];
        if (index < 0 || index >= size)
            return HR_FAIL_ROW(call->eval, call->expr, row, "INVALID_ARRAY_INDEX",
                               "index %lld is outside an array of size %d; the first index is 0",
                               (long long)index, size);
        picks[row] = (uint32_t)(array->offsets[row] + index);
    }
    *out = hr_column_gather(call->arena, array->children[0], picks, call->rows);
    return HR_OK;
}

static hr_status map_value(const hr_call *call, const hr_column **out) {
    const hr_column *map = call->args[0], *entries = map->children[0];
    const hr_column *keys = hr_ordered_bytes(call->arena, entries->children[0]);
    const hr_column *wanted = hr_ordered_bytes(call->arena, call->args[1]);
    uint32_t *picks = new_picks(call);
    if (keys == NULL || wanted == NULL || picks == NULL) return HR_FAIL_MEMORY(call->eval->err);
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        const hr_text key = hr_column_text(wanted, row);
        const uint32_t end = (uint32_t)map->offsets[row + 1];
        uint32_t entry = (uint32_t)map->offsets[row];
        while (entry < end && !hr_text_equal(hr_column_text(keys, entry), key)) entry++;
        if (entry < end) picks[row] = entry;
    }
    *out = hr_column_gather(call->arena, entries->children[1], picks, call->rows);
    return HR_OK;
}

static hr_status bind_subscript(hr_binding *binding, hr_expr *call) {
    const hr_type *base = call->args[0]->type, *index = call->args[1]->type;
    if (!hr_type_is_list(base))
        return HR_FAIL_QUERY(binding->err, call->place, "INVALID_EXTRACT_BASE_FIELD_TYPE",
                             "only a struct, an array or a map has parts, but this is %s",
                             hr_type_name(binding->arena, base));
    const hr_type *element = hr_type_element(base);
    if (base->id == HR_MAP) {
        HR_TRY(hr_coerce_argument(binding, call, 1, element->fields[0].type));
        return hr_bind_kernel(binding, call, element->fields[1].type, HR_ARGS_STRICT, map_value);
    }
    if (!hr_type_is_integer(index) && index->id != HR_VOID)
        return hr_refuse_argument(binding, call, 1, "an integer");
    HR_TRY(hr_coerce_to(binding, &call->args[1], hr_type_of(HR_BIGINT)));
    return hr_bind_kernel(binding, call, element, HR_ARGS_STRICT, array_element);
}

/* The same lists over one field's column. `data` is the field's index. */
static hr_status field_of_elements(const hr_call *call, const hr_column **out) {
    const hr_column *structs = call->args[0]->children[0];
    const hr_column *field = structs->children[*(const uint32_t *)call->expr->data];
    hr_column *array = HR_ARENA_ARRAY(call->arena, hr_column, 1);
    const hr_column **child = HR_ARENA_ARRAY(call->arena, const hr_column *, 1);
    if (array == NULL || child == NULL) return HR_FAIL_MEMORY(call->eval->err);
    *child = hr_column_view(call->arena, field, field->type, structs->validity);
    *array = *call->args[0];
    array->type = call->expr->type;
    array->children = child;
    *out = *child == NULL ? NULL : array;
    return HR_OK;
}

static hr_status find_field(hr_binding *binding, const hr_expr *call, const hr_type *type,
                            const char *name, uint32_t *index) {
    hr_suggestion suggestion = {.typed = name};
    uint32_t matches = 0;
    for (uint32_t i = 0; i < type->field_count; i++) {
        hr_suggestion_offer(&suggestion, type->fields[i].name);
        if (strcasecmp(type->fields[i].name, name) != 0) continue;
        *index = i;
        matches++;
    }
    if (matches == 1) return HR_OK;
    hr_error_set(binding->err, HR_ERR_QUERY, call->place,
                 matches == 0 ? "FIELD_NOT_FOUND" : "AMBIGUOUS_REFERENCE_TO_FIELDS",
                 "%s has %s field \"%s\"", hr_type_name(binding->arena, type),
                 matches == 0 ? "no" : "more than one", name);
    if (matches == 0) hr_error_suggest(binding->err, &suggestion);
    return HR_ERR_QUERY;
}

static hr_status bind_extract_field(hr_binding *binding, hr_expr *call) {
    const hr_type *base = call->args[0]->type;
    if (base->id != HR_ARRAY || hr_type_element(base)->id != HR_STRUCT)
        return hr_refuse_argument(binding, call, 0, "an array of structs");
    const char *name = NULL;
    HR_TRY(constant_name(binding, call, 1, &name));
    uint32_t *index = HR_ARENA_NEW(binding->arena, uint32_t, 1);
    if (index == NULL) return HR_FAIL_MEMORY(binding->err);
    HR_TRY(find_field(binding, call, hr_type_element(base), name, index));
    call->data = index;
    const hr_type *field = hr_type_element(base)->fields[*index].type;
    return hr_bind_kernel(binding, call, hr_type_array(binding->arena, field), HR_ARGS_STRICT,
                          field_of_elements);
}

const hr_function hr_collection_functions[] = {
    {"named_struct", 0, HR_MANY_ARGS, bind_struct, 0, 0,
     "named_struct(name, value, ...), struct(a, ...)",
     "A struct. A field that the query never reads is not computed."},
    {"array", 0, HR_MANY_ARGS, bind_array, 0, 0, "array(a, ...)",
     "An array of the arguments, in their common type."},
    {"map", 0, HR_MANY_ARGS, bind_map, 0, 0, "map(key, value, ...)",
     "A map. A NULL or repeated key is an error."},
    {"subscript", 2, 2, bind_subscript, 0, 0, "array[index], map[key]",
     "An element, counted from 0, or a key's value. A missing index is an error; a missing key "
     "gives NULL."},
    {"extract_field", 2, 2, bind_extract_field, 0, 0, "array.field",
     "An array of that field of each struct in the array."},
    {NULL},
};
