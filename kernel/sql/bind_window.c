/* bind_window.c: window(time, size[, slide[, start]]). */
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
    for (uint32_t i = 0; i < ast->args.count; i++) {
        const hr_ast *arg = ast->args.items[i];
        if (arg->parameter.text != NULL)
            return HR_FAIL_QUERY(err, arg->parameter.place, "NAMED_PARAMETERS_NOT_SUPPORTED",
                                 "the arguments of \"window\" have no names");
        if (i > 0) HR_TRY(bind_duration(scope, arg, &durations[i - 1]));
    }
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
    hr_expr *const args[] = {hr_expr_field(hr_scope_binding(scope), time, 1, ast->place),
                             duration(scope, 1, ast->place)};
    return hr_planner_call(hr_scope_planner(scope), "-", args, 2, ast->place);
}

hr_expr *hr_bind_window(const hr_scope *scope, const hr_ast *ast) {
    if (scope->clause == HR_CLAUSE_CONSTANT || scope->clause == HR_CLAUSE_WATERMARK)
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_FEATURE",
                             "window() is not supported inside FROM");
    hr_scope inner = *scope;
    inner.in_window = true;
    if (inner.clause == HR_CLAUSE_HAVING) inner.clause = HR_CLAUSE_GROUP_BY;
    int64_t durations[3] = {0};
    if (bind_durations(&inner, ast, durations) != HR_OK) return NULL;
    hr_expr *const args[] = {bind_time(&inner, ast->args.items[0]),
                             duration(scope, durations[0], ast->place),
                             duration(scope, durations[2], ast->place)};
    hr_expr *window = hr_planner_call(hr_scope_planner(scope), "window", args, 3, ast->place);
    if (window == NULL) return NULL;
    if (hr_has_aggregate(scope, window))
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_FEATURE",
                             "window() of an aggregate is not supported; use a subquery");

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
    const hr_expr *window = scope->select->window;
    *node = hr_node_filter(planner, *node,
                           hr_planner_call(planner, "isnotnull", window->args, 1, window->place));
    return *node == NULL ? hr_planner_failure(planner) : HR_OK;
}

hr_status hr_bind_ungrouped_window(const hr_scope *scope, hr_node **node) {
    const hr_select *select = scope->select;
    if (select->window == NULL) return HR_OK;
    if (select->slide_us != select->size_us)
        return HR_FAIL_QUERY(hr_scope_binding(scope)->err, select->window->place,
                             "UNSUPPORTED_FEATURE",
                             "a sliding window is supported only as a key of GROUP BY");
    return hr_drop_timeless_rows(scope, node);
}
