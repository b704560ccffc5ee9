#include "io/delta/conform.h"

#include "kernel/data/builder.h"

struct hr_delta_conformer {
    const hr_type *type; /* The table's. */
    uint32_t input;      /* Among the fields of the flow's parent type, or HR_NO_FIELD. */
    bool is_same;
    hr_delta_conformer *fields;
};

typedef struct matcher {
    hr_arena *arena;
    bool ignores_extras;
    hr_error *err;
} matcher;

static bool widens(const hr_type *from, const hr_type *to) {
    if (hr_type_is_integer(from)) return hr_type_is_integer(to) && from->id < to->id;
    return from->id == HR_FLOAT && to->id == HR_DOUBLE;
}

static hr_status match(const matcher *self, const char *path, const hr_type *from,
                       hr_delta_conformer *plan) {
    const hr_type *to = plan->type;
    plan->is_same = hr_type_equal(from, to);
    if (from->id == HR_VOID) plan->input = HR_NO_FIELD;
    if (plan->is_same || from->id == HR_VOID || widens(from, to)) return HR_OK;
    if (from->id != to->id || to->field_count == 0) {
        (void)HR_FAIL_QUERY(self->err, hr_nowhere(), "DELTA_FAILED_TO_MERGE_FIELDS",
                            "the column \"%s\" is %s in the flow, but %s in the table", path,
                            hr_type_name(self->arena, from), hr_type_name(self->arena, to));
        return hr_error_hint(self->err, "Cast it to the table's type.");
    }
    plan->fields = HR_ARENA_ARRAY(self->arena, hr_delta_conformer, to->field_count);
    if (plan->fields == NULL) return HR_FAIL_MEMORY(self->err);
    for (uint32_t i = 0; i < to->field_count; i++)
        plan->fields[i] = (hr_delta_conformer){to->fields[i].type, HR_NO_FIELD};
    for (uint32_t i = 0; i < from->field_count; i++) {
        const hr_field *field = &from->fields[i];
        const bool is_named = to->id == HR_STRUCT;
        const uint32_t at = is_named ? hr_type_find_field(to, field->name, 0) : i;
        const char *inner =
            hr_arena_printf(self->arena, "%s%s%s", path, is_named && *path != '\0' ? "." : "",
                            is_named ? field->name : "");
        if (inner == NULL) return HR_FAIL_MEMORY(self->err);
        if (at != HR_NO_FIELD) {
            plan->fields[at].input = i;
            HR_TRY(match(self, inner, field->type, &plan->fields[at]));
        } else if (!self->ignores_extras) {
            (void)HR_FAIL_QUERY(self->err, hr_nowhere(), "DELTA_METADATA_MISMATCH",
                                "the flow has the column \"%s\", which the table lacks", inner);
            return hr_error_hint(self->err,
                                 "To add it, set the sink's option mergeSchema to true.");
        }
    }
    return HR_OK;
}

hr_status hr_delta_conformer_new(hr_arena *arena, const hr_type *flow, const hr_type *table,
                                 bool ignores_extras, const hr_delta_conformer **out,
                                 hr_error *err) {
    hr_delta_conformer *plan = HR_ARENA_NEW(arena, hr_delta_conformer, 1);
    if (plan == NULL) return HR_FAIL_MEMORY(err);
    plan->type = table;
    *out = plan;
    return match(&(matcher){arena, ignores_extras, err}, "", flow, plan);
}

const hr_column *hr_delta_conformer_input(const hr_delta_conformer *plan, const hr_batch *batch,
                                          uint32_t column) {
    const uint32_t input = plan->is_same ? column : plan->fields[column].input;
    return input == HR_NO_FIELD ? NULL : batch->columns[input];
}

static const hr_column *widen(hr_arena *arena, const hr_column *column, const hr_type *type) {
    hr_builder *builder = hr_builder_new(arena, type, &hr_usage_all, column->length);
    if (builder == NULL) return NULL;
    for (uint32_t row = 0; row < column->length; row++) {
        if (!hr_column_is_valid(column, row))
            hr_builder_null(builder);
        else if (type->id == HR_DOUBLE)
            hr_builder_fixed(builder, &(double){HR_VALUES(column, float)[row]}, sizeof(double));
        else
            hr_builder_integer(builder, hr_column_integer(column, row));
    }
    return hr_builder_finish(builder);
}

static const hr_column *conform_fields(const hr_delta_conformer *plan, const hr_column *column,
                                       hr_arena *arena) {
    const hr_type *type = plan->type;

    hr_column *result = HR_ARENA_ARRAY(arena, hr_column, 1);
    const hr_column **children = HR_ARENA_ARRAY(arena, const hr_column *, type->field_count);
    if (result == NULL || children == NULL) return NULL;
    *result = *column;
    result->type = type;
    result->children = children;
    const uint32_t length = hr_type_is_list(type) ? column->children[0]->length : column->length;
    for (uint32_t i = 0; i < type->field_count; i++) {
        const hr_delta_conformer *field = &plan->fields[i];
        if (field->input == HR_NO_FIELD)
            children[i] = hr_column_nulls(arena, field->type, length);
        else if (field->is_same)
            children[i] = column->children[field->input];
        else if (field->type->field_count == 0)
            children[i] = widen(arena, column->children[field->input], field->type);
        else
            children[i] = conform_fields(field, column->children[field->input], arena);
        if (children[i] == NULL) return NULL;
    }
    return result;
}

bool hr_delta_conform(const hr_delta_conformer *plan, const hr_batch *batch, hr_arena *arena,
                      hr_batch *out) {
    const hr_column rows = {.length = batch->rows, .children = batch->columns};
    const hr_column *result = plan->is_same ? &rows : conform_fields(plan, &rows, arena);
    if (result != NULL) *out = (hr_batch){batch->rows, plan->type->field_count, result->children};
    return result != NULL;
}
