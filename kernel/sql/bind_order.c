/* bind_order.c: ORDER BY, LIMIT and OFFSET. */
#include <strings.h>

#include "kernel/sql/binder.h"

static bool is_all(const hr_scope *scope, hr_ast_order_list order) {
    const hr_ast *key = order.items[0].key;
    if (order.count > 1 || key->kind != HR_AST_NAME || key->path.count > 1 ||
        strcasecmp(key->path.items[0].text, "ALL") != 0)
        return false;
    HR_FOR_EACH_ITEM (hr_item, item, &scope->select->items)
        if (strcasecmp(item->name, "ALL") == 0) return false;
    return true;
}

static bool is_position(const hr_ast *key) {
    return key->kind == HR_AST_LITERAL && key->value->type->id == HR_INT;
}

static hr_expr *bind_key(const hr_scope *scope, const hr_ast *key) {
    if (!is_position(key)) return hr_bind_expr(scope, key);
    const int64_t position = hr_column_integer(key->value, 0),
                  count = (int64_t)HR_BUFFER_COUNT(&scope->select->items, hr_item);
    if (position >= 1 && position <= count)
        return HR_BUFFER_ITEMS(&scope->select->items, hr_item)[position - 1].expr;
    return hr_scope_fail(scope, key->place, "ORDER_BY_POS_OUT_OF_RANGE",
                         "the SELECT list has positions 1 to %d, but not %d", (int)count,
                         (int)position);
}

static uint32_t find_item(const hr_select *select, const hr_expr *expr) {
    const hr_item *items = HR_BUFFER_ITEMS(&select->items, hr_item);
    for (uint32_t i = 0; i < HR_BUFFER_COUNT(&select->items, hr_item); i++)
        if (hr_expr_equal(items[i].expr, expr)) return i;
    return HR_NO_COLUMN;
}

static bool follows_from_items(const hr_select *select, const hr_expr *expr) {
    if (find_item(select, expr) != HR_NO_COLUMN) return true;
    bool follows = expr->kind != HR_EXPR_COLUMN && !hr_is_volatile(expr, NULL);
    for (uint32_t i = 0; follows && i < expr->arg_count; i++)
        follows = follows_from_items(select, expr->args[i]);
    return follows;
}

static hr_status add_key(const hr_scope *scope, const hr_ast_order *written, hr_expr *expr,
                         bool is_distinct) {
    hr_select *select = scope->select;
    hr_binding *binding = hr_scope_binding(scope);
    if (hr_type_contains(expr->type, HR_MAP))
        return HR_FAIL_QUERY(binding->err, written->key->place, "DATATYPE_MISMATCH",
                             "values of the type %s have no order",
                             hr_type_name(binding->arena, expr->type));
    hr_sort_key key = {find_item(select, expr), written->is_descending, written->has_nulls_first};
    if (key.column == HR_NO_COLUMN) {
        if (is_distinct && !follows_from_items(select, expr))
            return HR_FAIL_QUERY(binding->err, written->key->place, "UNRESOLVED_COLUMN",
                                 "after SELECT DISTINCT, ORDER BY can only read what is selected");
        key.column = (uint32_t)(HR_BUFFER_COUNT(&select->items, hr_item) +
                                HR_BUFFER_COUNT(&select->extras, hr_item));
        HR_TRY(hr_scope_append(scope, &select->extras, &(hr_item){expr, "#order", written->key},
                               sizeof(hr_item)));
    }
    return hr_scope_append(scope, &select->order, &key, sizeof key);
}

hr_status hr_bind_order(const hr_scope *outer, hr_ast_order_list order, bool is_distinct) {
    hr_scope scope = *outer;
    scope.clause = outer->clause == HR_CLAUSE_SELECT ? HR_CLAUSE_ORDER_BY : outer->clause;
    if (order.count > 0 && is_all(&scope, order)) {
        HR_FOR_EACH_ITEM (hr_item, item, &scope.select->items)
            HR_TRY(add_key(&scope, order.items, item->expr, false));
        return HR_OK;
    }
    for (const hr_ast_order *written = order.items; written < order.items + order.count;
         written++) {
        hr_expr *expr = bind_key(&scope, written->key);
        if (expr == NULL) return hr_planner_failure(hr_scope_planner(&scope));
        HR_TRY(add_key(&scope, written, expr, is_distinct));
    }
    return HR_OK;
}

static hr_status bind_count(const hr_scope *outer, const hr_ast *ast, const char *clause,
                            int64_t *count) {
    if (ast == NULL) return HR_OK;
    hr_binding *binding = hr_scope_binding(outer);
    hr_select nothing = {0};
    const hr_expr *expr =
        hr_bind_expr(&(hr_scope){outer->binder, outer->input, &nothing, HR_CLAUSE_LIMIT}, ast);
    if (expr == NULL) return hr_planner_failure(hr_scope_planner(outer));
    const hr_column *value = NULL;
    if (expr->type->id == HR_INT && hr_expr_is_constant(expr))
        HR_TRY(hr_expr_constant(binding, expr, clause, &value));
    *count = value != NULL && hr_column_is_valid(value, 0) ? hr_column_integer(value, 0) : -1;
    if (*count >= 0) return HR_OK;
    return HR_FAIL_QUERY(binding->err, ast->place, "INVALID_LIMIT_LIKE_EXPRESSION",
                         "%s takes a constant INT of 0 or more", clause);
}

hr_status hr_bind_sort(const hr_scope *scope, const hr_ast_query *query, hr_relation *relation) {
    hr_planner *planner = hr_scope_planner(scope);
    const hr_buffer *order = &scope->select->order;
    hr_sort sort = {HR_BUFFER_ITEMS(order, hr_sort_key),
                    (uint32_t)HR_BUFFER_COUNT(order, hr_sort_key), 0, INT64_MAX};
    if (sort.order_count == 0 && query->limit == NULL && query->offset == NULL) return HR_OK;
    HR_TRY(bind_count(scope, query->limit, "LIMIT", &sort.limit));
    HR_TRY(bind_count(scope, query->offset, "OFFSET", &sort.offset));
    const hr_place place = (sort.order_count > 0   ? query->order.items[0].key
                            : query->limit != NULL ? query->limit
                                                   : query->offset)
                               ->place;
    hr_node *input = relation->node->kind == HR_NODE_PROJECT
                         ? relation->node
                         : hr_node_with_keys(planner, relation->node, NULL, 0, place);
    relation->node = hr_node_over(planner, HR_NODE_SORT, input, relation->node->schema, place);
    if (relation->node == NULL) return hr_planner_failure(planner);
    relation->node->sort = sort;
    return HR_OK;
}
