/* bind_query.c: WITH and SELECT, clause by clause. */
#include <strings.h>

#include "kernel/sql/binder.h"

#define MAX_NAMED_QUERIES 1000

void *hr_scope_fail(const hr_scope *scope, hr_place place, const char *error_class,
                    const char *format, ...) {
    va_list args;
    va_start(args, format);
    hr_error_vset(hr_scope_binding(scope)->err, HR_ERR_QUERY, place, error_class, format, args);
    va_end(args);
    return NULL;
}

hr_status hr_scope_append(const hr_scope *scope, hr_buffer *vector, const void *item, size_t size) {
    vector->arena = hr_scope_binding(scope)->arena;
    hr_buffer_append(vector, item, size);
    return vector->failed ? HR_FAIL_MEMORY(hr_scope_binding(scope)->err) : HR_OK;
}

/* As in Spark, event time survives only where the column is passed on as it is. */
static hr_traits traits_of(const hr_relation *input, const bool *grouping, const hr_item *item) {
    const hr_expr *expr = item->expr;
    hr_traits traits = {.grouping = hr_expr_find(expr, hr_is_column, NULL) != NULL &&
                                    hr_reads_only(expr, grouping) &&
                                    hr_expr_find(expr, hr_is_volatile, NULL) == NULL};
    if (expr->kind == HR_EXPR_COLUMN) {
        traits.role = input->traits[expr->index].role;
        traits.is_hidden = item->ast == NULL && input->traits[expr->index].is_hidden;
        if (item->ast == NULL || item->ast->alias == NULL)
            traits.origin = input->traits[expr->index].origin;
    } else if (hr_is_call_of(expr, "window") && expr->args[0]->kind == HR_EXPR_COLUMN &&
               input->traits[expr->args[0]->index].role == HR_ROLE_EVENT_TIME) {
        traits.role = HR_ROLE_WINDOW;
    }
    return traits;
}

hr_status hr_bind_projection(hr_binder *binder, hr_relation *relation, const hr_item *items,
                             size_t count, hr_place place) {
    hr_planner *planner = &binder->planner;
    const uint32_t input_count = relation->node->schema->field_count;
    hr_expr **outputs = HR_PLANNER_NEW(planner, hr_expr *, count);
    const char **names = HR_PLANNER_NEW(planner, const char *, count);
    hr_traits *traits = HR_PLANNER_NEW(planner, hr_traits, count);
    bool *grouping = HR_PLANNER_NEW(planner, bool, input_count);
    if (outputs == NULL || names == NULL || traits == NULL || grouping == NULL)
        return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < input_count; i++) grouping[i] = relation->traits[i].grouping;
    for (size_t i = 0; i < count; i++) {
        if (items[i].expr == NULL) return hr_planner_failure(planner);
        outputs[i] = items[i].expr;
        names[i] = items[i].name;
        traits[i] = traits_of(relation, grouping, &items[i]);
        if (traits[i].origin == 0) traits[i].origin = ++binder->origins;
    }
    hr_node *node =
        hr_node_project(planner, relation->node, outputs, names, (uint32_t)count, place);
    if (node == NULL) return hr_planner_failure(planner);
    relation->node = node;
    relation->traits = traits;

    uint32_t steps = 0;
    for (; node != NULL; node = node->input) steps++;
    if (steps <= HR_SQL_MAX_STEPS) return HR_OK;
    return HR_FAIL_QUERY(planner->binding.err, place, "QUERY_TOO_COMPLEX",
                         "the query's plan has more than %d steps", HR_SQL_MAX_STEPS);
}

static hr_status bind_where(hr_binder *binder, const hr_ast *where, hr_relation *relation) {
    hr_select select = {0};
    const hr_scope scope = {binder, relation, &select, HR_CLAUSE_WHERE};
    hr_expr *condition = hr_bind_condition(&scope, where, "WHERE");
    if (condition == NULL) return hr_planner_failure(&binder->planner);
    HR_TRY(hr_bind_ungrouped_window(&scope, &relation->node));
    relation->node = hr_node_filter(&binder->planner, relation->node, condition);
    return relation->node == NULL ? HR_ERR_MEMORY : HR_OK;
}

/* Spark calls the column f(x).a just that, though inside struct() it is "a". */
static bool keeps_its_name(const hr_item *item) {
    const hr_ast *ast = item->ast;
    if (ast->alias != NULL) return true;
    if (ast->kind == HR_AST_FIELD) return ast->args.items[0]->kind == HR_AST_NAME;
    return item->name != NULL && ast->kind != HR_AST_SUBSCRIPT;
}

/* GROUP BY's window comes first, since the SELECT list may read it by the name "window". */
static hr_status bind_select_list(const hr_scope *scope, const hr_ast_query *query) {
    hr_planner *planner = hr_scope_planner(scope);
    hr_scope group_by = *scope;
    group_by.clause = HR_CLAUSE_GROUP_BY;
    for (uint32_t i = 0; i < query->group_by.count; i++) {
        const hr_ast *key = query->group_by.items[i];
        if (key->kind == HR_AST_FUNCTION && strcasecmp(key->name, "window") == 0 &&
            hr_bind_expr(&group_by, key) == NULL)
            return hr_planner_failure(planner);
    }
    hr_buffer *items = &scope->select->items;
    static const hr_ast star = {HR_AST_STAR};
    if (query->select.count == 0) return hr_bind_item(scope, &star, items);
    for (uint32_t i = 0; i < query->select.count; i++)
        HR_TRY(hr_bind_item(scope, query->select.items[i], items));
    for (size_t i = 0; i < HR_BUFFER_COUNT(items, hr_item); i++) {
        hr_item *item = &HR_BUFFER_ITEMS(items, hr_item)[i];
        if (!keeps_its_name(item)) item->name = hr_default_name(scope, item);
        if (item->name == NULL) return HR_ERR_MEMORY;
    }
    return HR_OK;
}

static hr_status bind_select(hr_binder *binder, const hr_ast_query *query, hr_relation *out) {
    hr_relation input;
    HR_TRY(hr_bind_table(binder, query->from, query->place, &input));
    if (query->where != NULL) HR_TRY(bind_where(binder, query->where, &input));
    *out = input;
    const uint32_t count = input.node->schema->field_count;
    if (query->select.count == 0 && (count == 0 || !input.traits[count - 1].is_hidden))
        return HR_OK;

    hr_select select = {0};
    const hr_scope scope = {binder, &input, &select, HR_CLAUSE_SELECT};
    HR_TRY(bind_select_list(&scope, query));
    if (query->grouped || query->having != NULL || select.aggregates.size > 0)
        HR_TRY(hr_bind_grouping(&scope, query, out));
    else
        HR_TRY(hr_bind_ungrouped_window(&scope, &out->node));
    return hr_bind_projection(binder, out, HR_BUFFER_ITEMS(&select.items, hr_item),
                              HR_BUFFER_COUNT(&select.items, hr_item), query->place);
}

/* Each is bound once. A plan has no branches, so at most one reader of it ends up in the plan. */
static hr_status bind_with(hr_binder *binder, const hr_ast_query *query) {
    hr_error *err = binder->planner.binding.err;
    if (query->with_count > MAX_NAMED_QUERIES)
        return HR_FAIL_QUERY(err, query->place, "QUERY_TOO_COMPLEX",
                             "WITH names more than %d queries", MAX_NAMED_QUERIES);
    for (uint32_t i = 0; i < query->with_count; i++) {
        const hr_ast_table *table = &query->with[i];
        for (uint32_t j = 0; j < i; j++)
            if (strcasecmp(query->with[j].alias, table->alias) == 0)
                return HR_FAIL_QUERY(err, table->place, "DUPLICATED_CTE_NAMES",
                                     "WITH names two queries \"%s\"", table->alias);
        hr_named_query *named = HR_PLANNER_NEW(&binder->planner, hr_named_query, 1);
        if (named == NULL) return HR_ERR_MEMORY;
        HR_TRY(hr_bind_table(binder, table, table->place, &named->relation));
        named->next = binder->named;
        binder->named = named;
    }
    return HR_OK;
}

hr_status hr_bind_query(hr_binder *binder, const hr_ast_query *query, hr_relation *out) {
    const hr_named_query *outer = binder->named;
    if (++binder->query_depth > HR_SQL_MAX_SUBQUERIES)
        return HR_FAIL_QUERY(binder->planner.binding.err, query->place, "QUERY_TOO_COMPLEX",
                             "views and subqueries are nested more than %d deep",
                             HR_SQL_MAX_SUBQUERIES);
    HR_TRY(bind_with(binder, query));
    HR_TRY(bind_select(binder, query, out));
    binder->named = outer;
    binder->query_depth--;
    out->alias = NULL;
    return HR_OK;
}

hr_status hr_sql_bind(const hr_query_context *context, const hr_ast_query *query, hr_plan *plan,
                      hr_error *err) {
    hr_binder binder = {hr_planner_new(context, err), context};
    hr_named_query given = {0};
    if (context->given != NULL) {
        HR_TRY(hr_relation_of_scan(&binder, context->given, &given.relation));
        given.relation.alias = context->given_name;
        binder.named = &given;
    }
    hr_relation result;
    if (hr_bind_query(&binder, query, &result) != HR_OK) {
        if (context->arena->failed) return HR_FAIL_MEMORY(err);
        /* A constant that could not be computed is a mistake in the query. */
        if (err->status == HR_ERR_DATA) err->status = HR_ERR_QUERY;
        for (size_t i = 0; i < context->views.count; i++)
            hr_error_redact(err, context->views.items[i].query->secrets);
        return hr_error_redact(err, query->secrets);
    }
    const uint32_t count = result.node->schema->field_count;
    bool *grouping = HR_ARENA_NEW(context->arena, bool, count);
    if (grouping == NULL || context->arena->failed) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < count; i++) grouping[i] = result.traits[i].grouping;
    *plan = (hr_plan){result.node, grouping};
    return HR_OK;
}
