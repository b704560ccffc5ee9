/* bind_modifiers.c: an aggregate call with its DISTINCT, IGNORE NULLS and WITHIN GROUP. */
#include <strings.h>

#include "kernel/sql/binder.h"

#define WITHIN_CLASS "INVALID_WITHIN_GROUP_EXPRESSION"

static bool is_one_of(const hr_ast *ast, const char *const *names) {
    while (*names != NULL && strcasecmp(ast->name, *names) != 0) names++;
    return *names != NULL;
}

hr_expr *hr_refuse_modifiers(const hr_scope *scope, const hr_ast *ast) {
    return hr_scope_fail(scope, ast->place, "INVALID_SQL_SYNTAX", "\"%s\" takes no %s", ast->name,
                         ast->within.count > 0           ? "WITHIN GROUP"
                         : ast->nulls != HR_NULLS_UNSAID ? "IGNORE NULLS or RESPECT NULLS"
                                                         : "DISTINCT");
}

/* count(*) and count(1) read nothing, so they are bound without arguments. */
static hr_expr *bind_count(const hr_scope *scope, const hr_ast *ast) {
    const hr_ast *arg = ast->args.count == 1 ? ast->args.items[0] : NULL;
    if (ast->args.count == 0)
        return hr_scope_fail(scope, ast->place, "WRONG_NUM_ARGS", "write count(*) to count rows");
    if (arg == NULL || arg->parameter.text != NULL || ast->is_distinct)
        return hr_bind_call(scope, ast);
    if (arg->kind == HR_AST_STAR && (arg->path.count > 0 || arg->args.count > 0))
        return hr_scope_fail(scope, arg->place, "INVALID_USAGE_OF_STAR_OR_REGEX",
                             "write count(*), or list the columns");
    if (arg->kind == HR_AST_STAR ||
        (arg->kind == HR_AST_LITERAL && hr_column_is_valid(arg->value, 0)))
        return hr_planner_call(hr_scope_planner(scope), "count", NULL, 0, ast->place);
    return hr_bind_call(scope, ast);
}

static hr_expr *bind_with_nulls(const hr_scope *scope, const hr_ast *ast) {
    static const char *const names[] = {"first",      "first_value", "last",
                                        "last_value", "any_value",   NULL};
    if (!is_one_of(ast, names) || ast->within.count > 0) return hr_refuse_modifiers(scope, ast);
    const hr_expr *plain = hr_bind_call(scope, ast);
    if (plain == NULL) return NULL;
    hr_expr *const args[] = {plain->args[0],
                             hr_expr_integer(hr_scope_binding(scope), hr_type_of(HR_BOOLEAN),
                                             ast->nulls == HR_NULLS_IGNORED, ast->place)};
    return hr_planner_call(hr_scope_planner(scope), ast->name, args, 2, ast->place);
}

/* listagg_within(value, delimiter, directions, key, ...). */
static hr_expr *bind_ordered_list(const hr_scope *scope, const hr_ast *ast) {
    hr_planner *planner = hr_scope_planner(scope);
    const uint32_t count = ast->within.count;
    const hr_expr *plain = hr_bind_call(scope, ast);
    hr_expr **args = HR_PLANNER_NEW(planner, hr_expr *, 3 + count);
    char *directions = HR_PLANNER_NEW(planner, char, count);
    if (plain == NULL || args == NULL || directions == NULL) return NULL;
    for (uint32_t i = 0; i < count; i++) {
        const hr_ast_order *key = &ast->within.items[i];
        directions[i] = (char)('0' + key->is_descending * HR_DESCENDING +
                               key->has_nulls_first * HR_NULLS_FIRST);
        args[3 + i] = hr_bind_expr(scope, key->key);
        if (args[3 + i] == NULL) return NULL;
        if (!ast->is_distinct || hr_expr_equal(args[3 + i], plain->args[0])) continue;
        if (hr_is_call_of(plain->args[0], "cast") &&
            hr_expr_equal(args[3 + i], plain->args[0]->args[0]))
            continue;
        return hr_scope_fail(scope, key->key->place, WITHIN_CLASS,
                             "with DISTINCT, \"%s\" is ordered only by its own values", ast->name);
    }
    args[0] = plain->args[0];
    args[1] = plain->arg_count > 1 ? plain->args[1]
                                   : hr_expr_null(&planner->binding, plain->type, ast->place);
    args[2] = hr_expr_string(&planner->binding, (hr_text){directions, count}, ast->place);
    return hr_planner_call(planner, "listagg_within", args, 3 + count, ast->place);
}

/* The key of WITHIN GROUP becomes the first argument. */
static hr_expr *bind_over_order(const hr_scope *scope, const hr_ast *ast, uint32_t arg_count) {
    if (ast->within.count != 1 || ast->is_distinct || ast->args.count != arg_count)
        return hr_scope_fail(scope, ast->place, WITHIN_CLASS,
                             "write %s(%s) WITHIN GROUP (ORDER BY value)", ast->name,
                             arg_count > 0 ? "fraction" : "");
    hr_ast *args[] = {(hr_ast *)ast->within.items->key, arg_count > 0 ? ast->args.items[0] : NULL};
    hr_ast plain = *ast;
    plain.args = (hr_ast_list){args, 1 + arg_count};
    hr_expr *call = hr_bind_call(scope, &plain);
    if (call != NULL && ast->within.items->is_descending) call->index |= HR_CALL_DESCENDING;
    return call;
}

static hr_expr *bind_without_distinct(const hr_scope *scope, const hr_ast *ast) {
    static const char *const lists[] = {"listagg", "string_agg", NULL};
    static const char *const percentiles[] = {"percentile_cont", "percentile_disc", NULL};
    const bool is_ordered = ast->within.count > 0;
    if (ast->nulls != HR_NULLS_UNSAID) return bind_with_nulls(scope, ast);
    if (is_one_of(ast, percentiles)) return bind_over_order(scope, ast, 1);
    if (strcasecmp(ast->name, "mode") == 0 && (is_ordered || ast->args.count == 0))
        return bind_over_order(scope, ast, 0);
    if (is_ordered)
        return is_one_of(ast, lists) ? bind_ordered_list(scope, ast)
                                     : hr_refuse_modifiers(scope, ast);
    return strcasecmp(ast->name, "count") == 0 ? bind_count(scope, ast) : hr_bind_call(scope, ast);
}

hr_expr *hr_bind_aggregate_call(const hr_scope *scope, const hr_ast *ast) {
    hr_expr *call = bind_without_distinct(scope, ast);
    if (!ast->is_distinct) return call;
    return hr_planner_call(hr_scope_planner(scope), "distinct_aggregate", &call, 1, ast->place);
}
