/* optimize.c: the order of the passes, and constant folding. */
#include "kernel/sql/optimizer.h"

static bool is_foldable(const hr_expr *expr) {
    if (expr->kind == HR_EXPR_COLUMN || expr->kind == HR_EXPR_LITERAL) return false;
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i]->kind != HR_EXPR_LITERAL) return false;
    return hr_expr_is_constant(expr);
}

/* What fails is left as it is: its branch may never be taken. */
static hr_expr *fold(hr_planner *planner, hr_expr *expr, void *scratch_error) {
    expr = hr_rewrite_args(planner, expr, fold, scratch_error);
    if (expr == NULL || !is_foldable(expr)) return expr;
    hr_binding trial = planner->binding;
    trial.err = scratch_error;
    const bool secret = hr_expr_find(expr, hr_is_secret, NULL) != NULL;
    const hr_column *value;
    const hr_status status = hr_expr_constant(&trial, expr, "it", &value);
    if (status == HR_ERR_MEMORY) return hr_planner_check(planner, NULL);
    if (status != HR_OK && secret) {
        /* At run time the message would quote the value. */
        hr_error_set(planner->binding.err, HR_ERR_QUERY, expr->place, trial.err->error_class,
                     "\"%s\" fails on a secret value, which is not shown", expr->function->name);
        return NULL;
    }
    if (status != HR_OK) return expr;
    hr_expr *literal = hr_expr_literal(&planner->binding, value, expr->place);
    if (literal != NULL) literal->secret = secret;
    return literal;
}

hr_status hr_sql_optimize(const hr_query_context *context, hr_plan *plan, const hr_usage *usage,
                          hr_error *err) {
    hr_planner planner = hr_planner_new(context, err);
    hr_error scratch_error;
    HR_TRY(hr_share_volatiles(&planner, plan->root));
    for (hr_node *node = plan->root; node != NULL; node = node->input)
        HR_TRY(hr_rewrite_node(&planner, node, fold, &scratch_error));
    /* What no one reads must not sway the passes that follow. */
    HR_TRY(hr_prune(&planner, plan->root, usage));
    HR_TRY(hr_push_filters(&planner, &plan->root));
    HR_TRY(hr_share_parses(&planner, plan->root));
    HR_TRY(hr_prune(&planner, plan->root, usage));
    return context->arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_expr *find_volatile(HR_UNUSED hr_planner *planner, hr_expr *expr, void *found) {
    *(bool *)found |= hr_expr_find(expr, hr_is_volatile, NULL) != NULL;
    return expr;
}

bool hr_sql_is_volatile(const hr_node *root) {
    bool found = false;
    for (const hr_node *node = root; node != NULL; node = node->input)
        (void)hr_rewrite_node(NULL, (hr_node *)node, find_volatile, &found);
    return found;
}
