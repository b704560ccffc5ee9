/* subquery.c: the functions that a subquery inside an expression becomes. Their arguments are the
 * keys of its side. */
#include "operators/lookup/side.h"

static const hr_built_side *side_of(const hr_call *call) {
    return call->eval->sides[((const hr_side *)call->expr->data)->index];
}

static char *const *find_chains(const hr_call *call) {
    return hr_side_find(&side_of(call)->chains, call->arena, call->args, call->expr->arg_count,
                        call->rows);
}

static hr_status exists(const hr_call *call, const hr_column **out) {
    char *const *chains = find_chains(call);
    void *found;
    *out = chains == NULL ? NULL
                          : hr_column_new(call->arena, call->expr->type, call->rows, NULL, &found);
    for (uint32_t row = 0; *out != NULL && row < call->rows; row++)
        hr_bit_put(found, row, chains[row] != NULL);
    return HR_OK;
}

/* A value that is not found may still be among the NULLs, and a NULL among any values. */
static hr_status may_hold(const hr_call *call, const hr_column **out) {
    const uint32_t last = call->expr->arg_count - 1;
    char *const *chains = find_chains(call);
    char *const *groups =
        hr_side_find(&side_of(call)->groups, call->arena, call->args, last, call->rows);
    void *found;
    *out = chains == NULL || groups == NULL
               ? NULL
               : hr_column_new(call->arena, call->expr->type, call->rows, NULL, &found);
    for (uint32_t row = 0; *out != NULL && row < call->rows; row++) {
        const hr_in_group *group = (const hr_in_group *)groups[row];
        const bool is_unknown =
            group != NULL && (group->has_null || !hr_column_is_valid(call->args[last], row));
        hr_bit_put(found, row, chains[row] != NULL || is_unknown);
    }
    return HR_OK;
}

static hr_status scalar(const hr_call *call, const hr_column **out) {
    char *const *chains = find_chains(call);
    uint32_t *numbers = HR_ARENA_ARRAY(call->arena, uint32_t, call->rows);
    if (chains == NULL || numbers == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        const hr_chain *chain =
            hr_mask_has(call->valid, row) ? (const hr_chain *)chains[row] : NULL;
        numbers[row] = chain != NULL ? chain->first : HR_NULL_ROW;
        if (chain != NULL && chain->last != chain->first)
            return HR_FAIL_ROW(call->eval, call->expr, row, "SCALAR_SUBQUERY_TOO_MANY_ROWS",
                               "a subquery that stands for one value gave more than one row");
    }
    *out =
        hr_rows_gather(&side_of(call)->rows, call->arena, 0, call->expr->type, numbers, call->rows);
    return HR_OK;
}

/* As in Spark, nothing is computed, and so nothing fails, to be looked up among no rows. */
static hr_status look_up(const hr_call *lazy, const hr_column **out) {
    static const hr_kernel kernels[] = {exists, may_hold, scalar};
    const hr_expr *expr = lazy->expr;
    const hr_column **keys = HR_ARENA_ARRAY(lazy->arena, const hr_column *, expr->arg_count + 1);
    if (keys == NULL) return HR_FAIL_MEMORY(lazy->eval->err);
    for (uint32_t i = 0; i < expr->arg_count; i++) {
        if (side_of(lazy)->totals.entries > 0)
            HR_TRY(hr_evaluate(lazy->eval, expr->args[i], lazy->batch, lazy->valid, &keys[i]));
        else if ((keys[i] = hr_column_nulls(lazy->arena, expr->args[i]->type, lazy->rows)) == NULL)
            return HR_FAIL_MEMORY(lazy->eval->err);
    }
    hr_call call = *lazy;
    call.args = keys;
    return kernels[expr->function->variant](&call, out);
}

static hr_status bind_subquery(HR_UNUSED hr_binding *binding, hr_expr *call) {
    call->type = hr_type_of(HR_BOOLEAN);
    call->kernel = look_up;
    call->mode = HR_ARGS_LAZY;
    return HR_OK;
}

const hr_function hr_subquery_functions[] = {
    {"subquery_exists", 0, HR_MANY_ARGS, bind_subquery, 0, HR_READS_SIDE},
    {"subquery_may_hold", 1, HR_MANY_ARGS, bind_subquery, 1, HR_READS_SIDE},
    {"subquery_scalar", 0, HR_MANY_ARGS, bind_subquery, 2, HR_READS_SIDE},
    {0},
};
