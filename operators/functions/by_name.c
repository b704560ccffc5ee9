/* by_name.c: by_name(value, a NULL of the wanted type) puts the fields of each struct in the value
 * into the wanted order, and adds the missing ones as NULL. A cast by position can then follow. */
#include "operators/functions/functions.h"

static const hr_type *arranged_type(hr_arena *arena, const hr_type *given, const hr_type *wanted) {
    if (given->depth == 0 || given->id != wanted->id) return given;
    hr_type *type = HR_ARENA_ARRAY(arena, hr_type, 1);
    hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, wanted->field_count);
    if (type == NULL || fields == NULL) return NULL;
    *type = *wanted;
    type->fields = fields;
    for (uint32_t i = 0; i < wanted->field_count; i++) {
        fields[i] = wanted->fields[i];
        const uint32_t from = hr_type_find_field(given, fields[i].name, 0);
        if (from != HR_NO_FIELD)
            fields[i].type = arranged_type(arena, given->fields[from].type, fields[i].type);
        if (fields[i].type == NULL) return NULL;
    }
    return type;
}

static const hr_column *arrange(hr_arena *arena, const hr_column *given, const hr_type *type) {
    if (given->type->depth == 0) return given;
    hr_column *column = HR_ARENA_ARRAY(arena, hr_column, 1);
    const hr_column **children = HR_ARENA_ARRAY(arena, const hr_column *, type->field_count);
    if (column == NULL || children == NULL) return NULL;
    *column = *given;
    column->type = type;
    column->children = children;
    for (uint32_t i = 0; i < type->field_count; i++) {
        const hr_field *field = &type->fields[i];
        const uint32_t from = hr_type_find_field(given->type, field->name, 0);
        children[i] = from == HR_NO_FIELD ? hr_column_nulls(arena, field->type, given->length)
                                          : arrange(arena, given->children[from], field->type);
        if (children[i] == NULL) return NULL;
    }
    return column;
}

static hr_status by_name(const hr_call *call, const hr_column **out) {
    *out = arrange(call->arena, call->args[0], call->expr->type);
    return HR_OK;
}

static hr_status bind_by_name(hr_binding *binding, hr_expr *call) {
    call->type = arranged_type(binding->arena, call->args[0]->type, call->args[1]->type);
    call->kernel = by_name;
    call->arg_count = 1;
    return call->type == NULL ? HR_FAIL_MEMORY(binding->err) : HR_OK;
}

const hr_function hr_by_name_functions[] = {{"by_name", 2, 2, bind_by_name}, {0}};
