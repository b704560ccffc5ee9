/* plan_joins.c: finds each join's keys and, between streams, how long rows can match; and turns a
 * join with a batch into a lookup. */
#include "kernel/plan/coerce.h"
#include "kernel/sql/optimizer.h"

/* So many times each input's event time, plus a constant. */
typedef struct linear {
    int factors[2];
    int64_t constant_us;
    int64_t drift_us; /* By how much daylight saving can stretch the days among that. */
} linear;

/* False if `expr` is no such sum. */
static bool add_term(const hr_node *node, const hr_expr *expr, int sign, linear *sum) {
    if (expr->kind == HR_EXPR_LITERAL)
        return expr->type->id == HR_DAY_TIME && hr_column_is_valid(expr->value, 0) &&
               !(sign > 0
                     ? __builtin_add_overflow(sum->constant_us, hr_column_integer(expr->value, 0),
                                              &sum->constant_us)
                     : __builtin_sub_overflow(sum->constant_us, hr_column_integer(expr->value, 0),
                                              &sum->constant_us));
    if (expr->kind == HR_EXPR_COLUMN) {
        const uint32_t left_count = node->input->schema->field_count,
                       side = expr->index >= left_count;
        sum->factors[side] += sign;
        return expr->index - side * left_count == node->join.time_columns[side];
    }
    const hr_expr *amount = expr->zone.region != NULL ? expr->args[expr->arg_count - 1] : NULL;
    if (amount != NULL && amount->kind == HR_EXPR_LITERAL && amount->type->id == HR_DAY_TIME &&
        hr_column_integer(amount->value, 0) / HR_DAY != 0)
        sum->drift_us += 2 * HR_HOUR;
    const bool is_sum = hr_is_call_of(expr, "+");
    return (is_sum || hr_is_call_of(expr, "-")) && add_term(node, expr->args[0], sign, sum) &&
           add_term(node, expr->args[1], is_sum ? sign : -sign, sum);
}

/* `lesser` < or <= `greater`. If that caps how much later one side's time is than the other's, rows
 * of the other can be dropped. As in Spark, an inclusive cap lasts a millisecond longer. */
static void bound_lifetime(hr_node *node, const hr_expr *lesser, const hr_expr *greater,
                           int64_t slack_us) {
    linear room = {0};
    if (!add_term(node, greater, 1, &room) || !add_term(node, lesser, -1, &room)) return;
    for (int side = 0; side < 2; side++) {
        if (room.factors[side] != 1 || room.factors[1 - side] != -1) continue;
        const int64_t lifetime_us = hr_add_saturating(room.constant_us, slack_us + room.drift_us);
        node->join.lifetimes_us[side] = HR_MIN(node->join.lifetimes_us[side], lifetime_us);
    }
}

static void bound_lifetimes(hr_node *node, const hr_expr *test) {
    const bool is_equality = hr_is_call_of(test, "=") || hr_is_call_of(test, "<=>");
    const int64_t slack_us =
        hr_is_call_of(test, "<=") || hr_is_call_of(test, ">=") ? HR_MILLISECOND : 0;
    if (is_equality || hr_is_call_of(test, "<") || hr_is_call_of(test, "<="))
        bound_lifetime(node, test->args[0], test->args[1], slack_us);
    if (is_equality || hr_is_call_of(test, ">") || hr_is_call_of(test, ">="))
        bound_lifetime(node, test->args[1], test->args[0], slack_us);
}

static hr_status check_streams(const hr_node *node, hr_error *err) {
    const hr_join *join = &node->join;
    if (join->key_count == 0) {
        hr_error_set(err, HR_ERR_QUERY, node->place, "UNSUPPORTED_FEATURE",
                     "a join of two streams needs an equality between them in ON");
        return hr_error_hint(
            err,
            "Without one, every row would be compared with all that the other stream has had.");
    }
    const bool needs_left = join->kind != HR_JOIN_INNER && join->kind != HR_JOIN_RIGHT,
               needs_right = join->kind == HR_JOIN_RIGHT || join->kind == HR_JOIN_FULL;
    const bool lacks_left = needs_left && join->lifetimes_us[0] == HR_NEVER;
    if (!lacks_left && !(needs_right && join->lifetimes_us[1] == HR_NEVER)) return HR_OK;
    hr_error_set(err, HR_ERR_QUERY, node->place, "UNSUPPORTED_FEATURE",
                 "this join of two streams can never tell that a row of its %s side will find no "
                 "more matches",
                 lacks_left ? "left" : "right");
    return hr_error_hint(err, "Give both streams a WATERMARK, and bound their times in ON: b.ts "
                              "BETWEEN a.ts AND a.ts + INTERVAL 1 HOUR.");
}

typedef struct split_condition {
    hr_buffer keys[2], matches_null, rest;
} split_condition;

/* False, with nothing added, unless `test` equates something of each input. */
static bool take_key(hr_planner *planner, const hr_node *node, const hr_expr *test,
                     split_condition *out) {
    const bool matches_null = hr_is_call_of(test, "<=>");
    if ((!matches_null && !hr_is_call_of(test, "=")) ||
        hr_expr_find(test, hr_is_volatile, NULL) != NULL)
        return false;
    const hr_join_input first = hr_join_input_of(node, test->args[0]),
                        second = hr_join_input_of(node, test->args[1]);
    const hr_type *type =
        hr_common_type(planner->binding.arena, test->args[0]->type, test->args[1]->type);
    if (type == NULL || first + second != HR_READS_BOTH || first == HR_READS_NEITHER ||
        second == HR_READS_NEITHER)
        return false;
    for (int side = 0; side < 2; side++) {
        hr_expr *key = test->args[(first == HR_READS_LEFT) == (side == 1)];
        if (side == 1) key = hr_over_second(planner, node, key);
        hr_add_conjunct(&out->keys[side], hr_expr_cast(&planner->binding, key, type));
    }
    hr_buffer_append(&out->matches_null, &matches_null, sizeof matches_null);
    return true;
}

static hr_expr *swap_columns(hr_planner *planner, hr_expr *expr, void *context) {
    const hr_node *node = context;
    if (expr->kind != HR_EXPR_COLUMN) return hr_rewrite_args(planner, expr, swap_columns, context);
    const uint32_t left_count = node->input->schema->field_count;
    return hr_expr_column(&planner->binding,
                          expr->index < left_count ? expr->index + node->second->schema->field_count
                                                   : expr->index - left_count,
                          expr->type, expr->place);
}

/* Exchanges the inputs, under a projection that puts the columns back in their order. */
static hr_status swap_inputs(hr_planner *planner, hr_node **link) {
    hr_node *node = *link;
    const hr_type *schema = node->schema;
    hr_field *fields = HR_PLANNER_NEW(planner, hr_field, schema->field_count);
    hr_expr **outputs = HR_PLANNER_NEW(planner, hr_expr *, schema->field_count);
    for (uint32_t i = 0; fields != NULL && outputs != NULL && i < schema->field_count; i++) {
        hr_expr *column = hr_schema_column(planner, schema, i, node->place);
        outputs[i] = column == NULL ? NULL : swap_columns(planner, column, node);
        if (outputs[i] == NULL) return HR_ERR_MEMORY;
        fields[outputs[i]->index] = schema->fields[i];
    }
    if (fields == NULL || outputs == NULL) return HR_ERR_MEMORY;
    HR_TRY(hr_rewrite_node(planner, node, swap_columns, node));
    node->schema = hr_type_struct(planner->binding.arena, fields, schema->field_count);
    if (node->schema == NULL) return HR_FAIL_MEMORY(planner->binding.err);
    hr_node *left = node->input;
    node->input = node->second;
    node->second = left;
    if (node->join.kind == HR_JOIN_RIGHT) node->join.kind = HR_JOIN_LEFT;
    *link = hr_node_project(planner, node, outputs, NULL, schema->field_count, node->place);
    return *link == NULL ? hr_planner_failure(planner) : HR_OK;
}

static hr_status find_keys(hr_planner *planner, hr_node *node) {
    hr_join *join = &node->join;
    const hr_buffer empty = {.arena = planner->binding.arena};
    hr_buffer tests = empty;
    split_condition split = {{empty, empty}, empty, empty};
    if (join->condition != NULL) hr_split_conjuncts(join->condition, &tests);
    HR_FOR_EACH_ITEM (hr_expr *, test, &tests) {
        bound_lifetimes(node, *test);
        if (!take_key(planner, node, *test, &split)) hr_add_conjunct(&split.rest, *test);
    }
    if (planner->binding.arena->failed) return HR_FAIL_MEMORY(planner->binding.err);
    join->key_count = (uint32_t)split.matches_null.size;
    join->matches_null = HR_BUFFER_ITEMS(&split.matches_null, bool);
    HR_TRY(hr_join_conjuncts(planner, &split.rest, &join->condition));
    node->input =
        hr_node_with_keys(planner, node->input, HR_BUFFER_ITEMS(&split.keys[0], hr_expr *),
                          join->key_count, node->place);
    node->second =
        hr_node_with_keys(planner, node->second, HR_BUFFER_ITEMS(&split.keys[1], hr_expr *),
                          join->key_count, node->place);
    return node->input == NULL || node->second == NULL ? hr_planner_failure(planner) : HR_OK;
}

hr_status hr_plan_joins(hr_planner *planner, hr_node **link) {
    hr_node *node = *link;
    if (node->input != NULL) HR_TRY(hr_plan_joins(planner, &node->input));
    if (node->second != NULL) HR_TRY(hr_plan_joins(planner, &node->second));
    if (node->kind != HR_NODE_JOIN) return HR_OK;
    assert(node->input != NULL && node->second != NULL);
    const bool is_of_streams = node->input->streaming && node->second->streaming;
    if (!is_of_streams && (node->join.kind == HR_JOIN_RIGHT || node->second->streaming))
        HR_TRY(swap_inputs(planner, link));
    HR_TRY(find_keys(planner, node));
    if (is_of_streams) return check_streams(node, planner->binding.err);
    if (node->join.kind == HR_JOIN_FULL) return HR_OK;
    node->join.side = HR_PLANNER_NEW(planner, hr_side, 1);
    if (node->join.side == NULL) return HR_ERR_MEMORY;
    *node->join.side = (hr_side){node->second, node->join.key_count, node->join.matches_null};
    node->kind = HR_NODE_LOOKUP;
    node->second = NULL;
    return HR_OK;
}
