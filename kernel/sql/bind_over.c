/* bind_over.c: a call with OVER, and its frame, to a marker. */
#include <strings.h>

#include "kernel/plan/coerce.h"
#include "kernel/sql/over.h"
#include "kernel/sql/parser.h"

static const hr_function marker_function = {"over", .flags = HR_VOLATILE};

const hr_window_function *hr_find_window_function(const char *name) {
    static const hr_window_function functions[] = {
        {"row_number", HR_FRAME_ROWS_SO_FAR},
        {"rank", HR_FRAME_ROWS_SO_FAR},
        {"dense_rank", HR_FRAME_ROWS_SO_FAR},
        {"percent_rank", HR_FRAME_ROWS_SO_FAR},
        {"ntile", HR_FRAME_ROWS_SO_FAR},
        {"cume_dist", HR_FRAME_RANGE_SO_FAR},
        {"lag", HR_FRAME_LAG, true},
        {"lead", HR_FRAME_LEAD, true},
        {"nth_value", HR_FRAME_ANY, true},
        {"first_in_frame", HR_FRAME_ANY, true},
        {"last_in_frame", HR_FRAME_ANY, true},
        {"first", HR_FRAME_ANY, true, "first_in_frame"},
        {"first_value", HR_FRAME_ANY, true, "first_in_frame"},
        {"any_value", HR_FRAME_ANY, true, "first_in_frame"},
        {"last", HR_FRAME_ANY, true, "last_in_frame"},
        {"last_value", HR_FRAME_ANY, true, "last_in_frame"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(functions); i++)
        if (strcasecmp(functions[i].name, name) == 0) return &functions[i];
    return NULL;
}

bool hr_is_over(const hr_expr *expr, HR_UNUSED const void *unused) {
    return expr->kind == HR_EXPR_CALL && expr->function == &marker_function;
}

const hr_ast_window *hr_window_of(const hr_scope *scope, const hr_ast *call) {
    const hr_ast_window *window = call->over;
    /* As in Spark, a named window may be another name, but only for one that is written out. */
    for (int step = 0; window->reference.text != NULL; step++) {
        const hr_name name = window->reference;
        window = step < 2 ? hr_find_window(scope->select->windows, name.text) : NULL;
        if (window == NULL)
            return hr_scope_fail(scope, name.place, "MISSING_WINDOW_SPECIFICATION",
                                 "no WINDOW clause of this SELECT defines \"%s\"", name.text);
    }
    return window;
}

typedef struct marking {
    const hr_scope *scope;
    const hr_ast *ast;
    const hr_ast_window *window;
    hr_over_shape shape;
    hr_buffer args; /* hr_expr *: the marker's. The first is set last. */
} marking;

#define FAIL(self, place, ...) \
    HR_FAIL_QUERY(hr_scope_binding((self)->scope)->err, place, __VA_ARGS__)

static hr_status add_argument(marking *self, hr_expr *expr) {
    if (expr == NULL) return hr_planner_failure(hr_scope_planner(self->scope));
    return hr_scope_append(self->scope, &self->args, (const void *)&expr, sizeof(hr_expr *));
}

static hr_status add_keys(marking *self) {
    const hr_ast_list partition = self->window->partition;
    for (uint32_t i = 0; i < partition.count + self->window->order.count; i++) {
        const hr_ast *ast = i < partition.count
                                ? partition.items[i]
                                : self->window->order.items[i - partition.count].key;
        hr_expr *key = hr_bind_expr(self->scope, ast);
        if (key != NULL && hr_type_contains(key->type, HR_MAP))
            return FAIL(self, ast->place,
                        i < partition.count ? "EXPRESSION_TYPE_IS_NOT_ORDERABLE"
                                            : "DATATYPE_MISMATCH",
                        "values of the type %s have no order",
                        hr_type_name(hr_scope_binding(self->scope)->arena, key->type));
        HR_TRY(add_argument(self, key));
    }
    return HR_OK;
}

/* The offset of a RANGE edge as a type that can be added to the sort key. */
static hr_expr *fit_offset(const hr_scope *scope, const hr_type *key, hr_expr *offset) {
    const hr_type *type = offset->type;
    if (hr_type_is_numeric(key) ? hr_type_is_numeric(type) || type->id == HR_STRING
                                : hr_type_is_interval(key) && key->id == type->id)
        return hr_expr_cast(hr_scope_binding(scope), offset, key);
    if (key->id == HR_DATE ? type->id == HR_INT || type->id == HR_YEAR_MONTH ||
                                 (type->id == HR_DAY_TIME && type->last == HR_UNIT_DAY)
                           : hr_type_is_datetime(key) && hr_type_is_interval(type))
        return offset;
    hr_arena *arena = hr_scope_binding(scope)->arena;
    hr_scope_fail(scope, offset->place, "DATATYPE_MISMATCH",
                  "RANGE cannot move a sort key of the type %s by %s", hr_type_name(arena, key),
                  hr_type_name(arena, type));
    hr_error_hint(hr_scope_binding(scope)->err,
                  "Numbers move by numbers, and times by intervals. ROWS counts rows.");
    return NULL;
}

static hr_status add_limit(marking *self, const hr_ast_edge *edge, hr_expr **offset) {
    const hr_ast_order_list order = self->window->order;
    if (order.count > 1)
        return FAIL(self, (*offset)->place, "DATATYPE_MISMATCH",
                    "a RANGE with an offset needs exactly one key in ORDER BY");
    hr_planner *planner = hr_scope_planner(self->scope);
    hr_expr *pair[2] = {HR_BUFFER_ITEMS(&self->args, hr_expr *)[1 + self->shape.key_count]};
    pair[1] = *offset = fit_offset(self->scope, pair[0]->type, *offset);
    pair[1] = hr_planner_call(planner, edge->is_following != order.items->is_descending ? "+" : "-",
                              pair, 2, self->ast->place);
    if (pair[1] == NULL) return hr_planner_failure(planner);
    const hr_type *type;
    HR_TRY(hr_coerce_together(&planner->binding, pair, 2, 1, "RANGE", &type));
    HR_TRY(add_argument(self, pair[0]));
    return add_argument(self, pair[1]);
}

/* `*distance` becomes the offset, negative if it precedes; or NULL if there is none. */
static hr_status bind_edge(marking *self, int side, hr_expr **distance) {
    const hr_ast_edge *written = &self->window->edges[side];
    hr_edge *edge = &self->shape.frame.edges[side];
    hr_planner *planner = hr_scope_planner(self->scope);
    const bool is_range = self->window->is_range;
    *distance = NULL;
    if (written->offset == NULL) {
        edge->kind = !written->is_current ? HR_EDGE_UNBOUNDED
                     : is_range           ? HR_EDGE_PEERS
                                          : HR_EDGE_ROWS;
        if (written->is_current || written->is_following == side) return HR_OK;
        return FAIL(self, self->ast->place, "DATATYPE_MISMATCH", "a frame cannot %s",
                    side ? "end at UNBOUNDED PRECEDING" : "start at UNBOUNDED FOLLOWING");
    }
    hr_expr *offset = hr_bind_expr(self->scope, written->offset);
    if (offset == NULL) return hr_planner_failure(planner);
    const hr_column *value = NULL;
    if (hr_expr_is_constant(offset))
        HR_TRY(hr_expr_constant(&planner->binding, offset, "a frame's offset", &value));
    if (value == NULL || !hr_column_is_valid(value, 0))
        return FAIL(self, offset->place, "INVALID_SQL_SYNTAX",
                    "a frame's offset must be a constant, and not NULL");
    edge->kind = is_range ? HR_EDGE_VALUE : HR_EDGE_ROWS;
    if (is_range)
        HR_TRY(add_limit(self, written, &offset));
    else if (offset->type->id == HR_INT)
        edge->rows = hr_column_integer(value, 0) * (written->is_following ? 1 : -1);
    else
        return FAIL(self, offset->place, "DATATYPE_MISMATCH", "an offset in ROWS must be an INT");
    *distance = written->is_following
                    ? offset
                    : hr_planner_call(planner, "negative", &offset, 1, offset->place);
    return *distance == NULL ? hr_planner_failure(planner) : HR_OK;
}

static hr_status bind_frame(marking *self) {
    const hr_ast_window *window = self->window;
    hr_planner *planner = hr_scope_planner(self->scope);
    if (!window->has_frame) {
        if (window->order.count > 0) self->shape.frame.edges[1].kind = HR_EDGE_PEERS;
        return HR_OK;
    }
    const bool is_bounded = window->edges[0].is_current || window->edges[0].offset != NULL ||
                            window->edges[1].is_current || window->edges[1].offset != NULL;
    if (window->is_range && is_bounded && window->order.count == 0)
        return FAIL(self, self->ast->place, "DATATYPE_MISMATCH", "a RANGE frame needs ORDER BY");
    hr_expr *distances[2];
    HR_TRY(bind_edge(self, 0, &distances[0]));
    HR_TRY(bind_edge(self, 1, &distances[1]));
    if (distances[0] == NULL || distances[1] == NULL) return HR_OK;
    const hr_expr *is_backwards = hr_planner_call(planner, ">", distances, 2, self->ast->place);
    if (is_backwards == NULL) return hr_planner_failure(planner);
    const hr_column *value;
    HR_TRY(hr_expr_constant(&planner->binding, is_backwards, "a frame", &value));
    return hr_column_bool(value, 0) ? FAIL(self, distances[0]->place, "DATATYPE_MISMATCH",
                                           "the frame ends before it starts")
                                    : HR_OK;
}

static hr_status check_function(const marking *self, const hr_window_function *own) {
    const hr_ast *ast = self->ast;
    const hr_ast_window *window = self->window;
    const hr_edge *edges = self->shape.frame.edges;
    if (ast->filter != NULL)
        return FAIL(self, ast->filter->place, "UNSUPPORTED_FEATURE",
                    "FILTER with OVER is not supported: write if(condition, value, NULL) as the "
                    "argument");
    if (ast->is_distinct)
        return FAIL(self, ast->place, "DISTINCT_WINDOW_FUNCTION_UNSUPPORTED",
                    "a window function takes no DISTINCT; to count, write "
                    "size(collect_set(value) OVER ...)");
    if (own == NULL || own->internal != NULL) return HR_OK;
    if (window->order.count == 0)
        return FAIL(self, ast->place, "WINDOW_FUNCTION_FRAME_NOT_ORDERED",
                    "\"%s\" needs ORDER BY in its OVER clause", ast->name);
    const bool is_so_far = edges[0].kind == HR_EDGE_UNBOUNDED && window->edges[1].is_current;
    if (!window->has_frame || own->frame == HR_FRAME_ANY ||
        (is_so_far &&
         own->frame == (window->is_range ? HR_FRAME_RANGE_SO_FAR : HR_FRAME_ROWS_SO_FAR)))
        return HR_OK;
    return FAIL(self, ast->place, "WINDOW_FUNCTION_AND_FRAME_MISMATCH",
                "\"%s\" has a frame of its own: leave out ROWS or RANGE", ast->name);
}

bool hr_same_directions(hr_ast_order_list a, hr_ast_order_list b) {
    bool is_same = a.count == b.count;
    for (uint32_t i = 0; is_same && i < a.count; i++)
        is_same = a.items[i].is_descending == b.items[i].is_descending &&
                  a.items[i].has_nulls_first == b.items[i].has_nulls_first;
    return is_same;
}

static bool same_shape(const hr_over_shape *a, const hr_over_shape *b) {
    for (int side = 0; side < 2; side++)
        if (a->frame.edges[side].kind != b->frame.edges[side].kind ||
            a->frame.edges[side].rows != b->frame.edges[side].rows)
            return false;
    return a->key_count == b->key_count && a->frame.ignores_nulls == b->frame.ignores_nulls &&
           hr_same_directions(a->order, b->order);
}

static hr_expr *mark(hr_planner *planner, hr_expr *call, const marking *self) {
    hr_buffer *shapes = &self->scope->select->over_shapes;
    const uint32_t count = (uint32_t)HR_BUFFER_COUNT(shapes, hr_over_shape);
    uint32_t index = 0;
    while (index < count &&
           !same_shape(&HR_BUFFER_ITEMS(shapes, hr_over_shape)[index], &self->shape))
        index++;
    planner->work += index;
    if (index == count &&
        hr_scope_append(self->scope, shapes, &self->shape, sizeof self->shape) != HR_OK)
        return NULL;
    hr_expr **args = HR_BUFFER_ITEMS(&self->args, hr_expr *);
    args[0] = call;
    return hr_measure(
        planner,
        hr_expr_copy(planner,
                     &(hr_expr){HR_EXPR_CALL, call->type, call->place, index, .args = args,
                                .arg_count = (uint32_t)HR_BUFFER_COUNT(&self->args, hr_expr *),
                                .function = &marker_function, .usage = &hr_usage_all}));
}

/* A function's bind may have put the aggregate calls inside a larger expression. */
static hr_expr *mark_aggregates(hr_planner *planner, hr_expr *expr, void *self) {
    if (expr->kind == HR_EXPR_CALL && (expr->function->flags & HR_AGGREGATE) != 0)
        return mark(planner, expr, self);
    return hr_rewrite_args(planner, expr, mark_aggregates, self);
}

static hr_expr *bind_function(const hr_scope *scope, const hr_ast *ast,
                              const hr_window_function *own) {
    hr_ast call = *ast;
    if (own != NULL && own->internal != NULL) call.name = own->internal;
    if (own != NULL &&
        (ast->within.count > 0 || (ast->nulls != HR_NULLS_UNSAID && !own->can_ignore_nulls)))
        return hr_refuse_modifiers(scope, ast);
    if (own != NULL) return hr_bind_call(scope, &call);
    hr_binding *binding = hr_scope_binding(scope);
    const hr_function *function = hr_registry_find(binding->registry, HR_ENTRY_FUNCTION, ast->name);
    if (function == NULL) return hr_expr_call(binding, ast->name, NULL, 0, ast->place);
    if ((function->flags & HR_AGGREGATE) == 0)
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_EXPR_FOR_WINDOW",
                             "\"%s\" is neither an aggregate nor a window function, so it takes no "
                             "OVER",
                             ast->name);
    return hr_bind_aggregate_call(scope, ast);
}

hr_expr *hr_bind_over(const hr_scope *scope, const hr_ast *ast) {
    if (scope->clause != HR_CLAUSE_SELECT && scope->clause != HR_CLAUSE_ORDER_BY) {
        hr_scope_fail(scope, ast->place, "UNSUPPORTED_EXPR_FOR_OPERATOR",
                      "a window function stands only in a SELECT list, its ORDER BY or QUALIFY, "
                      "and not inside an aggregate");
        hr_error_hint(hr_scope_binding(scope)->err,
                      "Filter on it with QUALIFY, or compute it in a subquery.");
        return NULL;
    }
    const hr_window_function *own = hr_find_window_function(ast->name);
    marking self = {scope, ast, hr_window_of(scope, ast)};
    if (self.window == NULL) return NULL;
    self.shape = (hr_over_shape){self.window->partition.count, self.window->order,
                                 .frame.ignores_nulls = ast->nulls == HR_NULLS_IGNORED};
    hr_expr *call = bind_function(scope, ast, own);
    if (call == NULL || add_argument(&self, call) != HR_OK || add_keys(&self) != HR_OK ||
        bind_frame(&self) != HR_OK || check_function(&self, own) != HR_OK)
        return NULL;
    hr_planner *planner = hr_scope_planner(scope);
    return own != NULL ? mark(planner, call, &self) : mark_aggregates(planner, call, &self);
}

hr_status hr_bind_qualify(const hr_scope *scope, const hr_ast_query *query) {
    if (query->qualify == NULL) return HR_OK;
    const hr_item item = {hr_bind_condition(scope, query->qualify, "QUALIFY"), "#qualify",
                          query->qualify};
    return item.expr == NULL ? hr_planner_failure(hr_scope_planner(scope))
                             : hr_scope_append(scope, &scope->select->extras, &item, sizeof item);
}
