/* bind_window.c: window(time, size[, slide[, start]]) and session_window(time, gap). */
#include <strings.h>

#include "kernel/sql/binder.h"
#include "kernel/sql/parser.h"

static hr_status bind_duration(const hr_scope *scope, const hr_ast *ast, int64_t *value_us) {
    hr_binding *binding = hr_scope_binding(scope);
    const hr_expr *expr = hr_bind_expr(scope, ast);
    if (expr == NULL) return hr_planner_failure(hr_scope_planner(scope));
    const hr_column *value;
    HR_TRY(hr_expr_constant(binding, expr, "a window's duration", &value));
    const bool is_valid = hr_column_is_valid(value, 0);
    if (is_valid && expr->type->id == HR_DAY_TIME) {
        *value_us = hr_column_integer(value, 0);
        return HR_OK;
    }
    const bool is_text = is_valid && expr->type->id == HR_STRING;
    if (is_text && hr_parse_fixed_interval(hr_column_text(value, 0), value_us)) return HR_OK;
    hr_error_set(binding->err, HR_ERR_QUERY, ast->place,
                 is_text ? "CANNOT_PARSE_INTERVAL" : "DATATYPE_MISMATCH",
                 "this is not a duration that a window can have");
    hr_error_hint(binding->err, "Write it like '5 minutes', with units from microseconds to weeks "
                                "spelt out. Months have no fixed length.");
    return HR_ERR_QUERY;
}

/* `durations` are size, slide and start. */
static hr_status bind_durations(const hr_scope *scope, const hr_ast *ast, int64_t durations[3]) {
    hr_error *err = hr_scope_binding(scope)->err;
    if (ast->args.count < 2 || ast->args.count > 4)
        return HR_FAIL_QUERY(err, ast->place, "WRONG_NUM_ARGS",
                             "write window(time, size[, slide[, start]])");
    for (uint32_t i = 1; i < ast->args.count; i++)
        HR_TRY(bind_duration(scope, ast->args.items[i], &durations[i - 1]));
    if (ast->args.count == 2) durations[1] = durations[0];
    const int64_t size_us = durations[0], slide_us = durations[1], start_us = durations[2];
    const char *fault = size_us <= 0 || slide_us <= 0 ? "size and slide must be positive"
                        : slide_us > size_us          ? "slide must not be longer than its size"
                        : start_us >= slide_us || start_us <= -slide_us
                            ? "start must be shorter than its slide"
                            : NULL;
    if (fault != NULL)
        return HR_FAIL_QUERY(err, ast->place, "DATATYPE_MISMATCH", "a window's %s", fault);
    if ((size_us - 1) / slide_us >= HR_MAX_WINDOW_OVERLAP)
        return HR_FAIL_QUERY(err, ast->place, "QUERY_TOO_COMPLEX",
                             "each row would be in more than %d windows", HR_MAX_WINDOW_OVERLAP);
    durations[2] = hr_floor_mod(start_us, slide_us);
    return HR_OK;
}

static hr_expr *duration(const hr_scope *scope, int64_t value_us, hr_place place) {
    return hr_expr_integer(hr_scope_binding(scope), hr_type_of(HR_DAY_TIME), value_us, place);
}

/* The time of an earlier window is its last instant. */
static hr_expr *bind_time(const hr_scope *scope, const hr_ast *ast) {
    hr_expr *time = hr_bind_expr(scope, ast);
    if (time == NULL || time->type->id != HR_STRUCT ||
        hr_type_find_field(time->type, "end", 0) != 1)
        return time;
    return hr_planner_call(hr_scope_planner(scope), "window_time", &time, 1, ast->place);
}

static hr_expr *bind_fixed(const hr_scope *scope, const hr_ast *ast, int64_t durations[3]) {
    if (bind_durations(scope, ast, durations) != HR_OK) return NULL;
    hr_expr *const args[] = {bind_time(scope, ast->args.items[0]),
                             duration(scope, durations[0], ast->place),
                             duration(scope, durations[2], ast->place)};
    return hr_planner_call(hr_scope_planner(scope), "window", args, 3, ast->place);
}

static hr_expr *bind_session(const hr_scope *scope, const hr_ast *ast) {
    if (ast->args.count != 2)
        return hr_scope_fail(scope, ast->place, "WRONG_NUM_ARGS",
                             "write session_window(time, gap)");
    hr_expr *args[2] = {bind_time(scope, ast->args.items[0])};
    if (args[0] != NULL) args[1] = hr_bind_expr(scope, ast->args.items[1]);
    return hr_planner_call(hr_scope_planner(scope), "session_window", args, 2, ast->place);
}

bool hr_names_a_window(const char *function) {
    return strcasecmp(function, "window") == 0 || strcasecmp(function, "session_window") == 0;
}

hr_expr *hr_bind_window(const hr_scope *scope, const hr_ast *ast) {
    if (scope->clause == HR_CLAUSE_CONSTANT || scope->clause == HR_CLAUSE_WATERMARK)
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_FEATURE",
                             "%s() is not supported inside FROM", ast->name);
    if (scope->clause == HR_CLAUSE_ON)
        return hr_scope_fail(
            scope, ast->place, "UNSUPPORTED_FEATURE",
            "%s() is not supported in ON: give each side a window column in a subquery", ast->name);
    for (uint32_t i = 0; i < ast->args.count; i++)
        if (ast->args.items[i]->parameter.text != NULL)
            return hr_scope_fail(scope, ast->args.items[i]->parameter.place,
                                 "NAMED_PARAMETERS_NOT_SUPPORTED",
                                 "the arguments of \"%s\" have no names", ast->name);
    hr_scope inner = *scope;
    inner.in_window = true;
    if (inner.clause == HR_CLAUSE_HAVING) inner.clause = HR_CLAUSE_GROUP_BY;
    int64_t durations[3] = {0};
    hr_expr *window = strcasecmp(ast->name, "window") == 0 ? bind_fixed(&inner, ast, durations)
                                                           : bind_session(&inner, ast);
    if (window == NULL) return NULL;
    if (hr_has_aggregate(scope, window))
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_FEATURE",
                             "%s() of an aggregate is not supported; use a subquery", ast->name);

    hr_select *select = scope->select;
    if (select->window != NULL &&
        (!hr_expr_equal(window, select->window) || durations[1] != select->slide_us))
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_FEATURE",
                             "this window differs from the one on line %u, and a SELECT can have "
                             "only one",
                             select->window->place.line);
    select->window = window;
    select->size_us = durations[0];
    select->slide_us = durations[1];
    select->offset_us = durations[2];
    return window;
}

hr_status hr_drop_timeless_rows(const hr_scope *scope, hr_node **node) {
    hr_planner *planner = hr_scope_planner(scope);
    hr_expr *window = scope->select->window;
    hr_expr *time = hr_is_session(scope->input, window) ? window : window->args[0];
    *node = hr_node_filter(planner, *node,
                           hr_planner_call(planner, "isnotnull", &time, 1, window->place));
    return *node == NULL ? hr_planner_failure(planner) : HR_OK;
}

hr_status hr_bind_ungrouped_window(const hr_scope *scope, hr_node **node) {
    const hr_select *select = scope->select;
    if (select->window == NULL) return HR_OK;
    if (select->slide_us != select->size_us)
        return HR_FAIL_QUERY(
            hr_scope_binding(scope)->err, select->window->place, "UNSUPPORTED_FEATURE",
            "a sliding window is not supported in this clause; select it in a subquery");
    return hr_drop_timeless_rows(scope, node);
}

typedef struct expansion {
    const hr_expr *window;
    hr_expr *column;
} expansion;

static hr_expr *read_expanded(hr_planner *planner, hr_expr *expr, void *context) {
    const expansion *expanded = context;
    return hr_expr_equal(expr, expanded->window)
               ? expanded->column
               : hr_rewrite_args(planner, expr, read_expanded, context);
}

hr_status hr_expand_windows(const hr_scope *scope, hr_relation *relation, hr_buffer *items,
                            hr_buffer *more_items) {
    hr_planner *planner = hr_scope_planner(scope);
    const hr_select *select = scope->select;
    const hr_expr *window = select->window;
    if (select->slide_us == select->size_us)
        return hr_bind_ungrouped_window(scope, &relation->node);
    const hr_time_role role = hr_role_of(relation, window);
    hr_expr *const args[] = {window->args[0], window->args[1],
                             duration(scope, select->slide_us, window->place), window->args[2]};
    hr_expr *list = hr_planner_call(planner, "#sliding", args, 4, window->place);
    if (list == NULL) return hr_planner_failure(planner);
    HR_TRY(hr_generate_positions(scope->binder, relation, list));

    const uint32_t last = relation->node->schema->field_count - 1;
    hr_traits *traits = (hr_traits *)&relation->traits[last]; /* New, and not yet shared. */
    traits->role = role;
    traits->is_hidden = traits->needs_qualifier = true;
    expansion expanded = {window,
                          hr_schema_column(planner, relation->node->schema, last, window->place)};
    if (expanded.column == NULL) return hr_planner_failure(planner);
    HR_TRY(hr_rewrite_items(planner, items, read_expanded, &expanded));
    return hr_rewrite_items(planner, more_items, read_expanded, &expanded);
}

/* The window of which `expr` is the last instant, as window_time writes that; or NULL. */
static const hr_expr *window_behind(const hr_expr *expr) {
    if (!hr_is_call_of(expr, "-")) return NULL;
    const hr_expr *end = expr->args[0], *step = expr->args[1];
    const bool is_one_microsecond =
        step->kind == HR_EXPR_LITERAL && step->type->id == HR_DAY_TIME &&
        hr_column_is_valid(step->value, 0) && hr_column_integer(step->value, 0) == 1;
    return is_one_microsecond && end->kind == HR_EXPR_FIELD && end->index == 1 ? end->args[0]
                                                                               : NULL;
}

hr_time_role hr_role_of(const hr_relation *input, const hr_expr *expr) {
    if (expr->kind == HR_EXPR_COLUMN) return input->traits[expr->index].role;
    if (expr->kind == HR_EXPR_CALL && hr_names_a_window(expr->function->name))
        return hr_role_of(input, expr->args[0]) == HR_ROLE_EVENT_TIME ? HR_ROLE_WINDOW
                                                                      : HR_ROLE_NONE;
    const hr_expr *window = window_behind(expr);
    return window != NULL && hr_role_of(input, window) == HR_ROLE_WINDOW ? HR_ROLE_EVENT_TIME
                                                                         : HR_ROLE_NONE;
}

bool hr_is_session(const hr_relation *input, const hr_expr *expr) {
    return expr->kind == HR_EXPR_COLUMN ? input->traits[expr->index].is_session
                                        : hr_is_call_of(expr, "session_window");
}
