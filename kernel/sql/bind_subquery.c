/* bind_subquery.c: scalar, IN and EXISTS subqueries. Each becomes a side, and a call that looks
 * values up in it. One that is correlated by equalities is run once, keyed by them. */
#include "kernel/plan/coerce.h"
#include "kernel/sql/binder.h"

/* `inner = outer`, either way round. If it is neither, the error says what is not supported. */
static hr_status take_key(const hr_scope *scope, const hr_ast *ast, hr_correlation *correlation) {
    hr_binder *binder = scope->binder;
    hr_error *err = binder->planner.binding.err;
    for (int side = 0; side < 2 && ast->kind == HR_AST_OPERATOR && strcmp(ast->name, "=") == 0;
         side++) {
        hr_expr *pair[2] = {hr_bind_expr(scope, ast->args.items[side])};
        if (pair[0] == NULL) continue;
        /* A name that both have means the inner one, which has no place on the outer side. */
        binder->shadow = scope;
        binder->outer = NULL;
        pair[1] = hr_bind_expr(correlation->outer, ast->args.items[1 - side]);
        binder->outer = correlation->outer;
        binder->shadow = NULL;
        const hr_type *type;
        if (pair[1] == NULL) return hr_planner_failure(&binder->planner);
        HR_TRY(
            hr_coerce_together(&binder->planner.binding, pair, 2, 1, "the sides of \"=\"", &type));
        HR_TRY(hr_scope_append(scope, &correlation->inner_keys, (const void *)&pair[0],
                               sizeof(hr_expr *)));
        return hr_scope_append(scope, &correlation->outer_keys, (const void *)&pair[1],
                               sizeof(hr_expr *));
    }
    return err->status;
}

hr_status hr_bind_correlated(const hr_scope *scope, const hr_ast *where,
                             hr_correlation *correlation, hr_node **node) {
    hr_planner *planner = hr_scope_planner(scope);
    if (where->kind == HR_AST_OPERATOR && strcmp(where->name, "and") == 0) {
        for (uint32_t i = 0; i < where->args.count; i++)
            HR_TRY(hr_bind_correlated(scope, where->args.items[i], correlation, node));
        return HR_OK;
    }
    hr_expr *condition = hr_bind_condition(scope, where, "WHERE");
    if (condition == NULL && strcmp(planner->binding.err->error_class, HR_CORRELATION_CLASS) == 0)
        return take_key(scope, where, correlation);
    *node = hr_node_filter(planner, *node, condition);
    return *node == NULL ? hr_planner_failure(planner) : HR_OK;
}

/* What an aggregate call gives for no rows. */
static hr_expr *empty_result(hr_planner *planner, hr_expr *expr, void *context) {
    const hr_scope *scope = context;
    if (expr->kind != HR_EXPR_COLUMN) return hr_rewrite_args(planner, expr, empty_result, context);
    if (!hr_has_aggregate(scope, expr)) return expr; /* Grouping refuses it. */
    const hr_expr *call =
        HR_BUFFER_ITEMS(&scope->select->aggregates,
                        hr_aggregate_call)[expr->index - hr_scope_schema(scope)->field_count]
            .call;
    const hr_accumulator *accumulator = call->data;
    char *state = HR_PLANNER_NEW(planner, char, accumulator->size);
    hr_eval eval = {planner->binding.arena, planner->binding.err};
    const hr_column *value = NULL;
    const hr_status status =
        state == NULL ? HR_ERR_MEMORY
                      : accumulator->finish(&(hr_call){call, &eval, eval.arena, .rows = 1}, &state,
                                            0, &value);
    hr_eval_free(&eval);
    return status == HR_OK ? hr_expr_literal(&planner->binding, value, expr->place) : NULL;
}

hr_status hr_add_correlation_keys(const hr_scope *scope, const hr_ast_query *query,
                                  hr_correlation *correlation) {
    hr_select *select = scope->select;
    const bool is_total = select->aggregates.size > 0 && !query->grouped;
    if (correlation->inner_keys.size == 0) return HR_OK;
    if (query->limit != NULL || query->offset != NULL || query->order.count > 0 ||
        query->distinct_on.count > 0 || (!query->grouped && query->having != NULL) ||
        (is_total && !correlation->is_scalar))
        return HR_FAIL_QUERY(
            hr_scope_binding(scope)->err, query->place, HR_CORRELATION_CLASS,
            "a correlated subquery is not supported with ORDER BY, LIMIT or DISTINCT ON; nor, "
            "without GROUP BY, with HAVING or an aggregate under IN or EXISTS");
    if (is_total) {
        correlation->fallback =
            empty_result(hr_scope_planner(scope), HR_BUFFER_ITEMS(&select->items, hr_item)[0].expr,
                         (void *)scope);
        if (correlation->fallback == NULL) return hr_planner_failure(hr_scope_planner(scope));
    }
    HR_FOR_EACH_ITEM (hr_expr *, key, &correlation->inner_keys) {
        HR_TRY(hr_scope_append(scope, &select->extras, &(hr_item){*key, "#key"}, sizeof(hr_item)));
        if ((is_total || query->grouped) && !hr_is_key(scope, *key))
            HR_TRY(hr_scope_append(scope, &select->keys, (const void *)key, sizeof(hr_expr *)));
    }
    return HR_OK;
}

static hr_expr *look_up(hr_planner *planner, const char *function, const hr_side *side,
                        const hr_buffer *keys, const hr_type *type, hr_place place) {
    hr_expr *call = hr_planner_call(planner, function, HR_BUFFER_ITEMS(keys, hr_expr *),
                                    side->key_count, place);
    if (call == NULL) return NULL;
    call->data = side;
    call->type = type;
    return call;
}

/* What stands before IN: a value, or several in parentheses. */
static hr_ast_list sought_values(const hr_ast *ast, uint32_t width) {
    const hr_ast *first = ast->args.count > 0 ? ast->args.items[0] : NULL;
    return first != NULL && first->kind == HR_AST_ROW && width > 1 ? first->args : ast->args;
}

/* `rows` has the subquery's columns, and then its correlation's keys. Its side has those keys, and
 * then the columns: as more keys for IN, and as the payload of a scalar. */
static hr_side *make_side(const hr_scope *scope, const hr_ast *ast, hr_node *rows,
                          hr_buffer *keys) {
    hr_planner *planner = hr_scope_planner(scope);
    const uint32_t key_count = (uint32_t)HR_BUFFER_COUNT(keys, hr_expr *),
                   width = rows->schema->field_count - key_count;
    const hr_ast_list sought = sought_values(ast, width);
    const uint32_t used = strcmp(ast->name, "scalar") == 0 ? 1 : sought.count;
    if (used > 0 && width != used)
        return hr_scope_fail(scope, ast->place,
                             sought.count > 0 ? "DATATYPE_MISMATCH" : "INVALID_SUBQUERY_EXPRESSION",
                             "this subquery must give %u column%s, but gives %u", used,
                             used == 1 ? "" : "s", width);
    if (sought.count > 1 && scope->is_negated)
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_FEATURE",
                             "NOT IN with a subquery of several columns is not supported: use NOT "
                             "EXISTS, or an ANTI JOIN");
    hr_side *side = HR_PLANNER_NEW(planner, hr_side, 1);
    hr_expr **outputs = HR_PLANNER_NEW(planner, hr_expr *, key_count + width);
    const bool *matches_null = HR_PLANNER_NEW(planner, bool, key_count + width);
    if (side == NULL || outputs == NULL || matches_null == NULL) return NULL;
    for (uint32_t i = 0; i < key_count + used; i++) {
        outputs[i] = hr_schema_column(planner, rows->schema,
                                      i < key_count ? width + i : i - key_count, ast->place);
        if (outputs[i] == NULL) return NULL;
    }
    hr_scope plain = *scope;
    plain.is_negated = false;
    for (uint32_t i = 0; i < sought.count; i++) {
        hr_expr *pair[] = {hr_bind_expr(&plain, sought.items[i]), outputs[key_count + i]};
        const hr_type *type;
        if (pair[0] == NULL ||
            hr_coerce_together(&planner->binding, pair, 2, 1, "the sides of IN", &type) != HR_OK ||
            hr_scope_append(scope, keys, (const void *)&pair[0], sizeof(hr_expr *)) != HR_OK)
            return NULL;
        outputs[key_count + i] = pair[1];
    }
    *side =
        (hr_side){hr_node_project(planner, rows, outputs, NULL, key_count + used, ast->place),
                  key_count + sought.count, matches_null, sought.count > 0 && scope->is_negated};
    return side->root != NULL ? side : NULL;
}

/* As in Spark, neither IN nor NOT IN gives NULL: where the answer is unknown, both are false. */
hr_expr *hr_bind_subquery(const hr_scope *scope, const hr_ast *ast) {
    hr_binder *binder = scope->binder;
    hr_planner *planner = &binder->planner;
    hr_correlation correlation = {scope, strcmp(ast->name, "scalar") == 0};
    const hr_scope *outer = binder->outer, *shadow = binder->shadow;
    hr_relation rows;
    binder->outer = scope;
    binder->shadow = NULL;
    const hr_status status = hr_bind_query(binder, ast->query, &correlation, &rows);
    binder->outer = outer;
    binder->shadow = shadow;
    if (status != HR_OK) return NULL;
    if (rows.node->streaming)
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_FEATURE",
                             "a subquery inside an expression can't read a stream, as that has no "
                             "end: join the streams instead");
    const hr_side *side = make_side(scope, ast, rows.node, &correlation.outer_keys);
    if (side == NULL) return NULL;
    const hr_buffer *keys = &correlation.outer_keys;
    hr_expr *is_found =
        look_up(planner, side->is_for_not_in ? "subquery_may_hold" : "subquery_exists", side, keys,
                hr_type_of(HR_BOOLEAN), ast->place);
    if (!correlation.is_scalar || is_found == NULL) return is_found;
    hr_expr *value = look_up(planner, "subquery_scalar", side, keys,
                             rows.node->schema->fields[0].type, ast->place);
    if (correlation.fallback == NULL) return value;
    return hr_planner_call(planner, "if", (hr_expr *[]){is_found, value, correlation.fallback}, 3,
                           ast->place);
}
