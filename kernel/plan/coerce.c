#include "kernel/plan/coerce.h"

#include <strings.h>

static bool is_atomic(const hr_type *type) { return type->id > HR_VOID && type->id <= HR_BINARY; }

static const hr_type *common_decimal(hr_arena *arena, const hr_type *a, const hr_type *b) {
    const int whole = HR_MAX(hr_whole_digits(a), hr_whole_digits(b));
    const int scale = HR_MAX(hr_fraction_digits(a), hr_fraction_digits(b));
    /* Where both do not fit, the fraction gives way. */
    const int precision = HR_MIN(whole + scale, HR_MAX_PRECISION);
    return hr_type_decimal(arena, precision, precision - whole);
}

/* In these, a's id is not above b's and the types differ. */

static const hr_type *common_number(hr_arena *arena, const hr_type *a, const hr_type *b) {
    if (hr_type_is_floating(a) || hr_type_is_floating(b)) return hr_type_of(HR_DOUBLE);
    return b->id == HR_DECIMAL ? common_decimal(arena, a, b) : b;
}

static const hr_type *common_with_string(const hr_type *other) {
    if (hr_type_is_integer(other)) return hr_type_of(HR_BIGINT);
    if (hr_type_is_numeric(other)) return hr_type_of(HR_DOUBLE);
    return is_atomic(other) && !hr_type_is_interval(other) ? other : NULL;
}

static const hr_type *common_map(hr_arena *arena, const hr_type *a, const hr_type *b) {
    const hr_field *left = hr_type_element(a)->fields, *right = hr_type_element(b)->fields;
    /* Spark parses no keys, since that might make one NULL. */
    if ((left[0].type->id == HR_STRING) != (right[0].type->id == HR_STRING) &&
        left[0].type->id != HR_VOID && right[0].type->id != HR_VOID)
        return NULL;
    return hr_type_map(arena, hr_common_type(arena, left[0].type, right[0].type),
                       hr_common_type(arena, left[1].type, right[1].type));
}

static const hr_type *common_struct(hr_arena *arena, const hr_type *a, const hr_type *b) {
    if (a->field_count != b->field_count) return NULL;
    hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, a->field_count);
    if (fields == NULL) return NULL;
    for (uint32_t i = 0; i < a->field_count; i++) {
        if (strcasecmp(a->fields[i].name, b->fields[i].name) != 0) return NULL;
        fields[i].name = a->fields[i].name;
        fields[i].type = hr_common_type(arena, a->fields[i].type, b->fields[i].type);
        if (fields[i].type == NULL) return NULL;
    }
    return hr_type_struct(arena, fields, a->field_count);
}

const hr_type *hr_common_type(hr_arena *arena, const hr_type *a, const hr_type *b) {
    if (a->id > b->id) return hr_common_type(arena, b, a);
    if (a->id == HR_VOID) return b;
    if (hr_type_equal(a, b)) return a;
    if (hr_type_is_numeric(a) && hr_type_is_numeric(b)) return common_number(arena, a, b);
    if (hr_type_is_datetime(a) && hr_type_is_datetime(b)) return a->id == HR_DATE ? b : a;
    if (a->id == HR_STRING) return common_with_string(b);
    if (b->id == HR_STRING) return common_with_string(a);
    if (a->id != b->id) return NULL;
    switch (a->id) {
    case HR_DAY_TIME:
    case HR_YEAR_MONTH:
        return hr_type_interval(arena, HR_MIN(a->first, b->first), HR_MAX(a->last, b->last));
    case HR_ARRAY:
        return hr_type_array(arena, hr_common_type(arena, hr_type_element(a), hr_type_element(b)));
    case HR_MAP: return common_map(arena, a, b);
    case HR_STRUCT: return common_struct(arena, a, b);
    default: return NULL;
    }
}

hr_status hr_coerce_together(hr_binding *binding, hr_expr **exprs, uint32_t count, uint32_t stride,
                             const char *what, const hr_type **type) {
    hr_arena *arena = binding->arena;
    const hr_type *common = hr_type_of(HR_VOID);
    for (uint32_t i = 0; i < count; i += stride) {
        const hr_type *wider = hr_common_type(arena, common, exprs[i]->type);
        if (wider == NULL) {
            if (arena->failed) return HR_FAIL_MEMORY(binding->err);
            hr_error_set(binding->err, HR_ERR_QUERY, exprs[i]->place, "DATATYPE_MISMATCH",
                         "%s have no common type: %s and %s", what, hr_type_name(arena, common),
                         hr_type_name(arena, exprs[i]->type));
            hr_error_hint(binding->err, "Bring them to one type with CAST.");
            return HR_ERR_QUERY;
        }
        common = wider;
    }
    *type = common;
    for (uint32_t i = 0; i < count; i += stride) HR_TRY(hr_coerce_to(binding, &exprs[i], common));
    return HR_OK;
}

hr_status hr_coerce_to(hr_binding *binding, hr_expr **expr, const hr_type *type) {
    if (type == NULL) return HR_FAIL_MEMORY(binding->err);
    hr_expr *cast = hr_expr_cast(binding, *expr, type);
    if (cast == NULL) return binding->err->status;
    *expr = cast;
    return HR_OK;
}

/* The standard's rule for storing a value in a column. */
static bool is_assignable(const hr_type *from, const hr_type *to) {
    if (from->id == HR_VOID) return true;
    if (hr_type_is_numeric(from) && hr_type_is_numeric(to)) return true;
    if (hr_type_is_datetime(from) && hr_type_is_datetime(to)) return true;
    if (to->id == HR_STRING) return is_atomic(from);
    if (from->id != to->id || from->field_count != to->field_count) return false;
    for (uint32_t i = 0; i < from->field_count; i++)
        if (!is_assignable(from->fields[i].type, to->fields[i].type)) return false;
    return true;
}

hr_status hr_coerce_argument(hr_binding *binding, hr_expr *call, uint32_t arg,
                             const hr_type *type) {
    const hr_type *from = call->args[arg]->type;
    if (!(from->id == HR_STRING && is_atomic(type)) && !is_assignable(from, type))
        return hr_refuse_argument(binding, call, arg, hr_type_name(binding->arena, type));
    return hr_coerce_to(binding, &call->args[arg], type);
}

bool hr_can_store(const hr_type *from, const hr_type *to) {
    if (from->id == HR_VOID || (to->id == HR_STRING && is_atomic(from))) return true;
    if (hr_type_is_numeric(from)) return hr_type_is_numeric(to);
    if (hr_type_is_datetime(from)) return hr_type_is_datetime(to);
    if (from->id != to->id) return false;
    for (const hr_field *field = from->fields; field < from->fields + from->field_count; field++) {
        const uint32_t index = hr_type_find_field(to, field->name, 0);
        if (index == HR_NO_FIELD || !hr_can_store(field->type, to->fields[index].type))
            return false;
    }
    return true;
}

const hr_type *hr_merge_types(hr_arena *arena, const hr_type *a, const hr_type *b) {
    if (b->id == HR_VOID || hr_type_equal(a, b)) return a;
    if (a->id == HR_VOID) return b;
    if (a->id != b->id || a->id < HR_ARRAY) return NULL;
    hr_type *merged = HR_ARENA_ARRAY(arena, hr_type, 1);
    hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, a->field_count + b->field_count);
    if (merged == NULL || fields == NULL) return NULL;
    *merged = *a;
    merged->fields = fields;
    merged->depth = HR_MAX(a->depth, b->depth);
    for (uint32_t i = 0; i < a->field_count; i++) fields[i] = a->fields[i];
    for (const hr_field *field = b->fields; field < b->fields + b->field_count; field++) {
        const uint32_t index = hr_type_find_field(a, field->name, 0);
        if (index == HR_NO_FIELD) {
            fields[merged->field_count++] = *field;
            continue;
        }
        fields[index].type = hr_merge_types(arena, fields[index].type, field->type);
        if (fields[index].type == NULL) return NULL;
    }
    return merged;
}
