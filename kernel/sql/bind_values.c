/* bind_values.c: VALUES, computed once into a batch that the plan holds. */
#include "kernel/plan/coerce.h"
#include "kernel/sql/binder.h"
#include "kernel/sql/rewrite.h"

static hr_ast_list cells_of(hr_ast **row) {
    return (*row)->kind == HR_AST_ROW ? (*row)->args : (hr_ast_list){row, 1};
}

/* Unlike CASE, VALUES does not read a string as another type. */
static const hr_type *common_type(hr_arena *arena, const hr_type *a, const hr_type *b) {
    if (a->id != HR_VOID && b->id != HR_VOID && (a->id == HR_STRING) != (b->id == HR_STRING))
        return NULL;
    return hr_common_type(arena, a, b);
}

static hr_status append_cell(hr_binding *binding, hr_expr *cell, hr_builder *builder) {
    cell = hr_expr_cast(binding, cell, builder->type);
    if (cell == NULL) return HR_ERR_QUERY;
    hr_eval eval = {.arena = binding->arena, .err = binding->err};
    const hr_column *value;
    const hr_status status = hr_evaluate(&eval, cell, &(hr_batch){.rows = 1}, NULL, &value);
    hr_eval_free(&eval);
    if (status == HR_OK) hr_builder_copy(builder, value, 0);
    if (status != HR_ERR_DATA) return status;
    return HR_FAIL_QUERY(binding->err, cell->place, "INVALID_INLINE_TABLE",
                         "this value cannot be computed: [%s] %s", binding->err->error_class,
                         binding->err->message);
}

static bool is_subquery(const hr_expr *expr, HR_UNUSED const void *unused) {
    return expr->kind == HR_EXPR_CALL && (expr->function->flags & HR_READS_SIDE) != 0;
}

/* `cells` has room for a column. */
static const hr_column *bind_column(const hr_scope *scope, hr_ast_list rows, uint32_t column,
                                    hr_expr **cells) {
    hr_binding *binding = hr_scope_binding(scope);
    const hr_type *type = hr_type_of(HR_VOID);
    for (uint32_t row = 0; row < rows.count; row++) {
        hr_expr *cell = hr_bind_expr(scope, cells_of(&rows.items[row]).items[column]);
        if (cell == NULL) return NULL;
        const hr_expr *subquery = hr_expr_find(cell, is_subquery, NULL);
        if (subquery != NULL)
            return hr_scope_fail(scope, subquery->place, "INVALID_INLINE_TABLE",
                                 "a subquery cannot stand in VALUES: join SELECTs by UNION ALL");
        const hr_type *wider = common_type(binding->arena, type, cell->type);
        if (wider == NULL)
            return hr_scope_fail(scope, cell->place, "INVALID_INLINE_TABLE",
                                 "this value is %s, but those above it are %s",
                                 hr_type_name(binding->arena, cell->type),
                                 hr_type_name(binding->arena, type));
        type = wider;
        cells[row] = cell;
    }
    hr_builder *builder = hr_builder_new(binding->arena, type, &hr_usage_all, rows.count);
    for (uint32_t row = 0; builder != NULL && row < rows.count; row++)
        if (hr_measure_type(hr_scope_planner(scope), type, cells[row]->place) != HR_OK ||
            append_cell(binding, cells[row], builder) != HR_OK)
            return NULL;
    const hr_column *values = hr_builder_finish(builder);
    if (values == NULL) (void)HR_FAIL_MEMORY(binding->err);
    return values;
}

hr_status hr_bind_values(const hr_scope *scope, const hr_ast_table *table, hr_node **out) {
    hr_planner *planner = hr_scope_planner(scope);
    hr_arena *arena = planner->binding.arena;
    const hr_ast_list rows = table->args;
    const uint32_t count = cells_of(&rows.items[0]).count;
    if (count > HR_SQL_MAX_COLUMNS) return hr_sql_too_complex(planner->binding.err, table->place);
    for (uint32_t row = 1; row < rows.count; row++)
        if (cells_of(&rows.items[row]).count != count)
            return HR_FAIL_QUERY(planner->binding.err, rows.items[row]->place,
                                 "INVALID_INLINE_TABLE",
                                 "this row has %u values, but the first has %u",
                                 cells_of(&rows.items[row]).count, count);

    hr_field *fields = HR_PLANNER_NEW(planner, hr_field, count);
    const hr_column **columns = HR_PLANNER_NEW(planner, const hr_column *, count);
    hr_expr **cells = HR_PLANNER_NEW(planner, hr_expr *, rows.count);
    if (fields == NULL || columns == NULL || cells == NULL) return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        columns[i] = bind_column(scope, rows, i, cells);
        if (columns[i] == NULL) return hr_planner_failure(planner);
        fields[i] = (hr_field){hr_arena_printf(arena, "col%u", i + 1), columns[i]->type};
    }
    const hr_type *schema = arena->failed ? NULL : hr_type_struct(arena, fields, count);
    HR_TRY(hr_measure_type(planner, schema, table->place));
    *out = hr_node_values(arena, schema, &(hr_batch){rows.count, count, columns}, table->place);
    return *out == NULL ? HR_FAIL_MEMORY(planner->binding.err) : HR_OK;
}
