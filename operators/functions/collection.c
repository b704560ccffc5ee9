/* Making structs, arrays and maps, and reading their parts. */
#include <strings.h>

#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/list.h"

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

/* Every `stride`th argument from `first` on, end to end. NULL if out of memory. */
static const hr_column *join_arguments(const hr_call *call, const hr_type *type, uint32_t first,
                                       uint32_t stride) {
    const uint32_t count = call->expr->arg_count;
    hr_builder *builder =
        hr_builder_new(call->arena, type, &hr_usage_all, count / stride * call->rows);
    for (uint32_t i = first; builder != NULL && i < count; i += stride)
        hr_builder_copy_rows(builder, call->args[i], 0, call->rows);
    return hr_builder_finish(builder);
}

/* `state` is how many columns the source joins. */
static inline const hr_fault *pick_across(hr_picker *picker, uint32_t row) {
    const uint32_t count = *(const uint32_t *)picker->state, rows = picker->call->rows;
    for (uint32_t i = 0; i < count; i++) hr_pick(picker, i * rows + row);
    return NULL;
}

static hr_status make_array(const hr_call *call, const hr_column **out) {
    uint32_t count = call->expr->arg_count;
    return hr_pick_lists(call, pick_across, &count,
                         join_arguments(call, hr_type_element(call->expr->type), 0, 1), out);
}

static hr_status bind_array(hr_binding *binding, hr_expr *call) {
    const hr_type *element = NULL;
    HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 1, "the elements", &element));
    return hr_bind_kernel(binding, call, hr_type_array(binding->arena, element), HR_ARGS_NULLABLE,
                          make_array);
}

static hr_status make_map(const hr_call *call, const hr_column **out) {
    const hr_type *type = call->expr->type;
    uint32_t count = call->expr->arg_count / 2;
    const hr_column *entries = hr_entries_new(call, join_arguments(call, hr_key_type(type), 0, 2),
                                              join_arguments(call, hr_value_type(type), 1, 2));
    HR_TRY(hr_pick_lists(call, pick_across, &count, entries, out));
    return hr_check_map_keys(call, *out);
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
    /* Adding zero makes a key of -0.0 into 0.0, as Spark does. */
    for (uint32_t i = 0; hr_type_is_floating(key) && i < call->arg_count; i += 2) {
        hr_expr *zero = hr_expr_integer(binding, hr_type_of(HR_INT), 0, call->place);
        hr_expr *const terms[] = {call->args[i], hr_expr_cast(binding, zero, key)};
        call->args[i] = hr_expr_call(binding, "+", terms, 2, call->place);
        if (call->args[i] == NULL) return binding->err->status;
    }
    return hr_bind_kernel(binding, call, hr_type_map(binding->arena, key, value), HR_ARGS_NULLABLE,
                          make_map);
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
    {"extract_field", 2, 2, bind_extract_field, 0, 0, "array.field",
     "An array of that field of each struct in the array."},
    {NULL},
};
