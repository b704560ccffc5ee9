/* plan_over.c: a node for each window of a SELECT. Each passes on all the columns below it in their
 * places, so what is still to be planned stays valid. */
#include "kernel/sql/over.h"

typedef struct layout {
    const hr_scope *scope;
    const hr_expr *model; /* A marker with the node's partition and order. */
    hr_buffer markers;    /* hr_expr *: the different ones that the node computes. */
    hr_buffer inputs;     /* hr_expr *: the keys, the relation's columns, and what else is read. */
    uint32_t key_count, passed_count, first_result;
} layout;

static const hr_over_shape *shape_of(const layout *plan, const hr_expr *marker) {
    return &HR_BUFFER_ITEMS(&plan->scope->select->over_shapes, hr_over_shape)[marker->index];
}

/* One that holds another waits for a later node. */
static bool is_ready(const hr_expr *expr, HR_UNUSED const void *unused) {
    bool ready = hr_is_over(expr, NULL);
    for (uint32_t i = 0; ready && i < expr->arg_count; i++)
        ready = hr_expr_find(expr->args[i], hr_is_over, NULL) == NULL;
    return ready;
}

static bool belongs(const layout *plan, const hr_expr *expr) {
    if (!is_ready(expr, NULL)) return false;
    const hr_over_shape *shape = shape_of(plan, expr);
    bool is_same = shape->key_count == plan->key_count &&
                   hr_same_directions(shape->order, shape_of(plan, plan->model)->order);
    for (uint32_t i = 1; is_same && i <= shape->key_count + shape->order.count; i++)
        is_same = hr_expr_equal(expr->args[i], plan->model->args[i]);
    return is_same;
}

/* The place of `expr` in the list, from `first` on; it is added if it is not there. */
static uint32_t place_in(const layout *plan, hr_buffer *list, uint32_t first, hr_expr *expr) {
    const uint32_t count = (uint32_t)HR_BUFFER_COUNT(list, hr_expr *);
    uint32_t index = first;
    while (index < count && !hr_expr_equal(HR_BUFFER_ITEMS(list, hr_expr *)[index], expr)) index++;
    hr_scope_planner(plan->scope)->work += index - first;
    if (index == count) (void)hr_scope_append(plan->scope, list, (void *)&expr, sizeof(hr_expr *));
    return index;
}

static hr_expr *collect(hr_planner *planner, hr_expr *expr, void *context) {
    layout *plan = context;
    if (!belongs(plan, expr)) return hr_rewrite_args(planner, expr, collect, plan);
    place_in(plan, &plan->markers, 0, expr);
    return plan->markers.failed ? NULL : hr_measure(planner, expr);
}

static hr_expr *read_result(hr_planner *planner, hr_expr *expr, void *context) {
    layout *plan = context;
    if (!belongs(plan, expr)) return hr_rewrite_args(planner, expr, read_result, plan);
    return hr_expr_column(&planner->binding,
                          plan->first_result + place_in(plan, &plan->markers, 0, expr), expr->type,
                          expr->place);
}

static hr_status rewrite_select(layout *plan, hr_rewriter rewriter) {
    hr_planner *planner = hr_scope_planner(plan->scope);
    HR_TRY(hr_rewrite_items(planner, &plan->scope->select->items, rewriter, plan));
    return hr_rewrite_items(planner, &plan->scope->select->extras, rewriter, plan);
}

static uint32_t payload_column(layout *plan, hr_expr *expr) {
    if (expr->kind == HR_EXPR_COLUMN) return expr->index;
    return place_in(plan, &plan->inputs, plan->key_count + plan->passed_count, expr) -
           plan->key_count;
}

static hr_expr *feed(hr_planner *planner, hr_expr *expr, void *plan) {
    if (expr->kind == HR_EXPR_LITERAL) return expr;
    return hr_expr_column(&planner->binding, payload_column(plan, expr), expr->type, expr->place);
}

static hr_status lay_out(layout *plan, hr_over *over) {
    hr_planner *planner = hr_scope_planner(plan->scope);
    const hr_ast_order_list written = shape_of(plan, plan->model)->order;
    const uint32_t count = (uint32_t)HR_BUFFER_COUNT(&plan->markers, hr_expr *);
    hr_sort_key *order = HR_PLANNER_NEW(planner, hr_sort_key, written.count);
    hr_expr **calls = HR_PLANNER_NEW(planner, hr_expr *, count);
    hr_row_frame *frames = HR_PLANNER_NEW(planner, hr_row_frame, count);
    if (order == NULL || calls == NULL || frames == NULL) return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < written.count; i++)
        order[i] = (hr_sort_key){payload_column(plan, plan->model->args[1 + plan->key_count + i]),
                                 written.items[i].is_descending, written.items[i].has_nulls_first};
    for (uint32_t i = 0; i < count; i++) {
        const hr_expr *marker = HR_BUFFER_ITEMS(&plan->markers, hr_expr *)[i];
        calls[i] = hr_rewrite_args(planner, marker->args[0], feed, plan);
        frames[i] = shape_of(plan, marker)->frame;
        hr_expr *const *next = marker->args + 1 + plan->key_count + written.count;
        for (hr_edge *edge = frames[i].edges; edge < frames[i].edges + 2; edge++) {
            if (edge->kind != HR_EDGE_VALUE) continue;
            edge->key_column = payload_column(plan, *next++);
            edge->limit_column = payload_column(plan, *next++);
        }
    }
    *over = (hr_over){plan->key_count, order, written.count, calls, frames, count};
    return planner->binding.arena->failed ? HR_FAIL_MEMORY(planner->binding.err) : HR_OK;
}

static hr_status add_node(layout *plan, const hr_over *over, hr_relation *relation) {
    hr_planner *planner = hr_scope_planner(plan->scope);
    hr_arena *arena = planner->binding.arena;
    const hr_place place = plan->model->place;
    hr_node *input =
        hr_node_project(planner, relation->node, HR_BUFFER_ITEMS(&plan->inputs, hr_expr *), NULL,
                        (uint32_t)HR_BUFFER_COUNT(&plan->inputs, hr_expr *), place);
    if (input == NULL) return hr_planner_failure(planner);
    plan->first_result = input->schema->field_count - plan->key_count;
    const uint32_t count = plan->first_result + over->call_count;
    hr_field *fields = HR_PLANNER_NEW(planner, hr_field, count);
    hr_traits *traits = HR_PLANNER_NEW(planner, hr_traits, count);
    if (fields == NULL || traits == NULL) return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        traits[i] = i < plan->passed_count ? relation->traits[i] : (hr_traits){0};
        const hr_expr *call = i < plan->first_result ? NULL : over->calls[i - plan->first_result];
        fields[i] = call == NULL
                        ? input->schema->fields[plan->key_count + i]
                        : (hr_field){hr_arena_printf(arena, "%s#%u", call->function->name, i + 1),
                                     call->type};
    }
    const hr_type *schema = arena->failed ? NULL : hr_type_struct(arena, fields, count);
    *relation = (hr_relation){hr_node_over(planner, HR_NODE_OVER, input, schema, place), traits};
    if (relation->node == NULL) return hr_planner_failure(planner);
    relation->node->over = *over;
    return HR_OK;
}

static hr_status plan_window(const hr_scope *scope, const hr_expr *model, hr_relation *relation) {
    const hr_type *schema = relation->node->schema;
    layout plan = {scope, model, .passed_count = schema->field_count};
    plan.key_count = shape_of(&plan, model)->key_count;
    HR_TRY(hr_scope_append(scope, &plan.inputs, (const void *)(model->args + 1),
                           plan.key_count * sizeof(hr_expr *)));
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_expr *column = hr_schema_column(hr_scope_planner(scope), schema, i, model->place);
        if (column == NULL) return HR_ERR_MEMORY;
        HR_TRY(hr_scope_append(scope, &plan.inputs, (const void *)&column, sizeof(hr_expr *)));
    }
    hr_over over;
    HR_TRY(rewrite_select(&plan, collect));
    HR_TRY(lay_out(&plan, &over));
    HR_TRY(add_node(&plan, &over, relation));
    return rewrite_select(&plan, read_result);
}

static const hr_expr *first_marker(const hr_buffer *items) {
    HR_FOR_EACH_ITEM (hr_item, item, items) {
        const hr_expr *marker = hr_expr_find(item->expr, is_ready, NULL);
        if (marker != NULL) return marker;
    }
    return NULL;
}

static hr_expr *refuse_marker(hr_planner *planner, hr_expr *expr, void *error_class) {
    const hr_expr *marker = hr_expr_find(expr, hr_is_over, NULL);
    if (marker == NULL) return expr;
    hr_error_set(planner->binding.err, HR_ERR_QUERY, marker->place, error_class,
                 "a window function is computed after GROUP BY, HAVING and generators, so they "
                 "cannot read it");
    hr_error_hint(planner->binding.err, "Filter on it with QUALIFY, or compute it in a subquery.");
    return NULL;
}

/* An alias, a position or a generator can take a marker below the place where it is computed. */
static hr_status check_below(const hr_scope *scope, const hr_ast_query *query, hr_node *node) {
    for (; node != NULL && node != scope->input->node; node = node->input) {
        const char *error_class = node->kind == HR_NODE_FILTER ? "UNRESOLVED_COLUMN"
                                  : query->grouped             ? "MISSING_AGGREGATION"
                                                               : "UNSUPPORTED_EXPR_FOR_OPERATOR";
        HR_TRY(hr_rewrite_node(hr_scope_planner(scope), node, refuse_marker, (void *)error_class));
    }
    return HR_OK;
}

hr_status hr_plan_overs(const hr_scope *scope, const hr_ast_query *query,
                        const hr_correlation *correlation, hr_relation *relation) {
    hr_planner *planner = hr_scope_planner(scope);
    hr_select *select = scope->select;
    if (select->over_shapes.size > 0 && correlation != NULL && correlation->inner_keys.size > 0)
        return HR_FAIL_QUERY(planner->binding.err, query->place, HR_CORRELATION_CLASS,
                             "a subquery that reads the row outside it cannot have a window "
                             "function; write it as a join");
    if (select->over_shapes.size > 0) HR_TRY(check_below(scope, query, relation->node));
    while (select->over_shapes.size > 0) {
        const hr_expr *model = first_marker(&select->items);
        if (model == NULL) model = first_marker(&select->extras);
        if (model == NULL) break;
        HR_TRY(plan_window(scope, model, relation));
    }
    if (query->qualify == NULL) return HR_OK;
    select->extras.size -= sizeof(hr_item);
    relation->node = hr_node_filter(
        planner, relation->node,
        HR_BUFFER_ITEMS(&select->extras, hr_item)[HR_BUFFER_COUNT(&select->extras, hr_item)].expr);
    return relation->node == NULL ? hr_planner_failure(planner) : HR_OK;
}
