/* bind_target.c: brings a query's rows to a dataset's columns, and checks its constraints. */
#include <strings.h>

#include "kernel/plan/coerce.h"
#include "kernel/sql/binder.h"

/* A query may read a view twice, and the two then count together. */
static uint32_t tally_of(const hr_binder *binder, const char *dataset, const char *name) {
    hr_buffer *tallies = binder->context->tallies;
    for (size_t i = 0; i < HR_BUFFER_COUNT(tallies, hr_tally); i++) {
        const hr_tally *known = &HR_BUFFER_ITEMS(tallies, hr_tally)[i];
        if (known->dataset == dataset && known->name == name) return (uint32_t)i;
    }
    hr_buffer_append(tallies, &(hr_tally){dataset, name}, sizeof(hr_tally));
    return (uint32_t)HR_BUFFER_COUNT(tallies, hr_tally) - 1;
}

hr_status hr_bind_constraints(hr_binder *binder, const hr_statement *dataset,
                              hr_relation *relation) {
    hr_planner *planner = &binder->planner;
    const hr_type *schema = relation->node->schema;
    const char *name = dataset->name.text;
    hr_expectation *items =
        HR_PLANNER_NEW(planner, hr_expectation, dataset->constraint_count + dataset->column_count);
    if (items == NULL) return HR_ERR_MEMORY;
    uint32_t count = 0;
    for (uint32_t i = 0; i < dataset->constraint_count; i++) {
        const hr_constraint *constraint = &dataset->constraints[i];
        hr_select select = {0};
        const hr_scope scope = {binder, relation, &select, HR_CLAUSE_EXPECT};
        items[count++] = (hr_expectation){
            name, constraint->name.text, hr_bind_condition(&scope, constraint->condition, "EXPECT"),
            constraint->action, tally_of(binder, name, constraint->name.text)};
        if (items[count - 1].condition == NULL) return hr_planner_failure(planner);
    }
    for (uint32_t i = 0; i < dataset->column_count; i++) {
        const hr_name *column = &dataset->columns[i].name;
        if (!dataset->columns[i].is_required) continue;
        hr_expr *value = hr_schema_column(
            planner, schema, hr_type_find_field(schema, column->text, 0), column->place);
        items[count++] = (hr_expectation){
            name, column->text, hr_planner_call(planner, "isnotnull", &value, 1, column->place),
            HR_VIOLATION_REQUIRED};
        if (items[count - 1].condition == NULL) return hr_planner_failure(planner);
    }
    if (count == 0) return HR_OK;
    hr_node *node = hr_node_new(binder->context->arena, HR_NODE_EXPECT, relation->node, schema,
                                dataset->name.place);
    if (node == NULL || binder->context->arena->failed) return HR_FAIL_MEMORY(planner->binding.err);
    node->expect = (hr_expect_list){items, count};
    relation->node = node;
    return HR_OK;
}

static hr_expr *stored_value(hr_planner *planner, const hr_type *input, const hr_field *column,
                             hr_place place) {
    hr_binding *binding = &planner->binding;
    const uint32_t index = hr_type_find_field(input, column->name, 0);
    hr_expr *null = hr_expr_null(binding, column->type, place);
    if (index == HR_NO_FIELD) return null;
    hr_expr *value = hr_schema_column(planner, input, index, place);
    if (value != NULL && value->type->depth > 0 && !hr_type_equal(value->type, column->type))
        value = hr_planner_call(planner, "by_name", (hr_expr *[]){value, null}, 2, place);
    return hr_expr_cast(binding, value, column->type);
}

static hr_status check_storable(hr_binding *binding, const hr_type *input, const hr_type *schema,
                                const char *table, hr_place place) {
    for (const hr_field *given = input->fields; given < input->fields + input->field_count;
         given++) {
        const uint32_t index = hr_type_find_field(schema, given->name, 0);
        if (index == HR_NO_FIELD) {
            hr_suggestion suggestion = {.typed = given->name};
            for (uint32_t i = 0; i < schema->field_count; i++)
                hr_suggestion_offer(&suggestion, schema->fields[i].name);
            hr_error_set(binding->err, HR_ERR_QUERY, place,
                         "INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS", "\"%s\" has no column \"%s\"",
                         table, given->name);
            hr_error_hint(binding->err,
                          "Columns are matched by name. Declare it, or leave it out.");
            return hr_error_suggest(binding->err, &suggestion);
        }
        const hr_type *type = schema->fields[index].type;
        if (hr_can_store(given->type, type)) continue;
        hr_error_set(binding->err, HR_ERR_QUERY, place,
                     "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
                     "column \"%s\" of \"%s\" is %s, but is given as %s", given->name, table,
                     hr_type_name(binding->arena, type), hr_type_name(binding->arena, given->type));
        return hr_error_hint(binding->err, "CAST it in the query.");
    }
    return HR_OK;
}

static hr_status check_required(const hr_statement *table, const hr_type *input, hr_place place,
                                hr_error *err) {
    for (uint32_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name.text;
        if (table->columns[i].is_required && hr_type_find_field(input, name, 0) == HR_NO_FIELD)
            return HR_FAIL_QUERY(
                err, place, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_FIND_DATA",
                "column \"%s\" of \"%s\" is NOT NULL, but the query does not give it", name,
                table->name.text);
    }
    return HR_OK;
}

hr_status hr_sql_conform(const hr_query_context *context, hr_plan *plan, const hr_statement *table,
                         const hr_type *declared, const hr_type *schema, hr_place place,
                         hr_error *err) {
    hr_binder binder = {hr_planner_new(context, err), context};
    hr_planner *planner = &binder.planner;
    const hr_type *input = plan->root->schema;
    HR_TRY(check_storable(&planner->binding, input, declared, table->name.text, place));
    HR_TRY(check_required(table, input, place, err));
    hr_relation relation = {plan->root, HR_PLANNER_NEW(planner, hr_traits, input->field_count)};
    hr_item *items = HR_PLANNER_NEW(planner, hr_item, schema->field_count);
    plan->grouping = HR_PLANNER_NEW(planner, bool, schema->field_count);
    if (relation.traits == NULL || items == NULL || plan->grouping == NULL) return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        items[i] = (hr_item){stored_value(planner, input, &schema->fields[i], place),
                             schema->fields[i].name};
        if (items[i].expr == NULL) return hr_planner_failure(planner);
    }
    HR_TRY(hr_bind_projection(&binder, &relation, items, schema->field_count, place));
    if (hr_bind_constraints(&binder, table, &relation) != HR_OK)
        return hr_error_redact(err, table->secrets);
    plan->root = relation.node;
    return HR_OK;
}
