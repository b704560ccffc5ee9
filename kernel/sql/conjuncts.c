/* conjuncts.c: conditions as lists of what AND joins, and which of a join's inputs each reads. */
#include "kernel/sql/optimizer.h"

void hr_add_conjunct(hr_buffer *conjuncts, hr_expr *conjunct) {
    hr_buffer_append(conjuncts, (const void *)&conjunct, sizeof(hr_expr *));
}

void hr_split_conjuncts(hr_expr *condition, hr_buffer *conjuncts) {
    if (hr_is_call_of(condition, "and")) {
        for (uint32_t i = 0; i < condition->arg_count; i++)
            hr_split_conjuncts(condition->args[i], conjuncts);
    } else if (condition->kind != HR_EXPR_LITERAL || !hr_column_is_valid(condition->value, 0) ||
               !hr_column_bool(condition->value, 0)) {
        hr_add_conjunct(conjuncts, condition);
    }
}

hr_expr *hr_conjunction(hr_planner *planner, hr_expr *const *conjuncts, size_t count) {
    if (count == 1) return conjuncts[0];
    hr_expr *const halves[] = {hr_conjunction(planner, conjuncts, count / 2),
                               hr_conjunction(planner, conjuncts + count / 2, count - count / 2)};
    return hr_expr_call(&planner->binding, "and", halves, 2, conjuncts[0]->place);
}

hr_status hr_join_conjuncts(hr_planner *planner, const hr_buffer *conjuncts, hr_expr **out) {
    *out = NULL;
    if (conjuncts->size == 0) return HR_OK;
    *out = hr_conjunction(planner, HR_BUFFER_ITEMS(conjuncts, hr_expr *),
                          HR_BUFFER_COUNT(conjuncts, hr_expr *));
    return *out == NULL ? hr_planner_failure(planner) : HR_OK;
}

hr_join_input hr_join_input_of(const hr_node *join, const hr_expr *expr) {
    if (expr->kind == HR_EXPR_COLUMN)
        return expr->index < join->input->schema->field_count ? HR_READS_LEFT : HR_READS_RIGHT;
    unsigned inputs = HR_READS_NEITHER;
    for (uint32_t i = 0; i < expr->arg_count; i++) inputs |= hr_join_input_of(join, expr->args[i]);
    return (hr_join_input)inputs;
}

static hr_expr *shift_columns(hr_planner *planner, hr_expr *expr, void *left_count) {
    if (expr->kind != HR_EXPR_COLUMN)
        return hr_rewrite_args(planner, expr, shift_columns, left_count);
    return hr_expr_column(&planner->binding, expr->index - *(uint32_t *)left_count, expr->type,
                          expr->place);
}

hr_expr *hr_over_second(hr_planner *planner, const hr_node *join, hr_expr *expr) {
    uint32_t left_count = join->input->schema->field_count;
    return shift_columns(planner, expr, &left_count);
}
