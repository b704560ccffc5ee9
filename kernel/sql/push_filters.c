/* push_filters.c: takes filters apart at AND, and moves each conjunct down the plan.
 *
 * Spark moves every conjunct as far as it can, and that shows in two ways: a row that is dropped
 * early raises no error, and does not move the watermark. Wherever neither is at stake, a conjunct
 * moves only if that repeats no work. */
#include "kernel/sql/optimizer.h"

/* What is known of a node's output columns. */
typedef struct level {
    hr_node *node;
    bool *movable; /* It can be computed from the node's input instead. */
    bool *cheap;   /* And that costs nothing. */
    /* It can be computed below a watermark, without the event time. NULL if there is none below. */
    bool *early;
    struct level *below;
} level;

static bool is_call(const hr_expr *expr, HR_UNUSED const void *unused) {
    return expr->kind == HR_EXPR_CALL;
}

/* The column of an aggregate's input that is passed on as its output `column`, or UINT32_MAX. */
static uint32_t key_behind(const hr_aggregate *aggregate, uint32_t column) {
    const uint32_t key = column - (aggregate->time == HR_TIME_WINDOW);
    return key < aggregate->key_count ? key : UINT32_MAX;
}

static void describe_column(level *at, uint32_t i) {
    const hr_node *node = at->node;
    const bool *early = at->below != NULL ? at->below->early : NULL;
    if (node->kind == HR_NODE_PROJECT) {
        const hr_expr *output = node->outputs[i];
        at->movable[i] = hr_expr_find(output, hr_is_volatile, NULL) == NULL;
        at->cheap[i] = hr_expr_find(output, is_call, NULL) == NULL;
        if (early != NULL) at->early[i] = at->movable[i] && hr_reads_only(output, early);
    } else if (node->kind == HR_NODE_AGGREGATE) {
        const uint32_t key = key_behind(&node->aggregate, i);
        at->movable[i] = at->cheap[i] = key != UINT32_MAX;
        if (early != NULL) at->early[i] = key != UINT32_MAX && early[key];
    } else if (node->kind == HR_NODE_WATERMARK) {
        at->movable[i] = at->cheap[i] = at->early[i] = i != node->watermark.column;
    }
}

/* Filters get no level. */
static level *describe(hr_planner *planner, hr_node *node) {
    while (node->kind == HR_NODE_FILTER) node = node->input;
    level *below = node->input != NULL ? describe(planner, node->input) : NULL;
    if (node->input != NULL && below == NULL) return NULL;
    const size_t count = node->schema->field_count;
    level *at = HR_PLANNER_NEW(planner, level, 1);
    bool *flags = HR_PLANNER_NEW(planner, bool, 3 * count);
    if (at == NULL || flags == NULL) return NULL;
    const bool watermarked = node->kind == HR_NODE_WATERMARK || (below != NULL && below->early);
    *at = (level){node, flags, flags + count, watermarked ? flags + 2 * count : NULL, below};
    for (uint32_t i = 0; i < count; i++) describe_column(at, i);
    return at;
}

static void append(hr_buffer *conjuncts, hr_expr *conjunct) {
    hr_buffer_append(conjuncts, (const void *)&conjunct, sizeof(hr_expr *));
}

static void split(hr_expr *condition, hr_buffer *conjuncts) {
    if (hr_is_call_of(condition, "and")) {
        for (uint32_t i = 0; i < condition->arg_count; i++) split(condition->args[i], conjuncts);
    } else if (condition->kind != HR_EXPR_LITERAL || !hr_column_is_valid(condition->value, 0) ||
               !hr_column_bool(condition->value, 0)) {
        append(conjuncts, condition);
    }
}

/* The lowest filter's conjuncts come first, since it ran first. */
static void split_filters(hr_node *node, hr_buffer *conjuncts) {
    if (node->kind != HR_NODE_FILTER) return;
    split_filters(node->input, conjuncts);
    split(node->condition, conjuncts);
}

static hr_expr *join(hr_planner *planner, hr_expr *const *conjuncts, size_t count) {
    if (count == 1) return conjuncts[0];
    hr_expr *const halves[] = {join(planner, conjuncts, count / 2),
                               join(planner, conjuncts + count / 2, count - count / 2)};
    return hr_expr_call(&planner->binding, "and", halves, 2, conjuncts[0]->place);
}

/* The first conjunct that parses starts a second filter. There the parse is unconditional, so it
 * can be shared. */
static hr_node *filter_over(hr_planner *planner, hr_node *node, const hr_buffer *conjuncts) {
    hr_expr *const *items = HR_BUFFER_ITEMS(conjuncts, hr_expr *);
    const size_t count = HR_BUFFER_COUNT(conjuncts, hr_expr *);
    size_t plain = 0;
    while (plain < count && hr_expr_find(items[plain], hr_is_parse, NULL) == NULL) plain++;
    if (plain > 0) node = hr_node_filter(planner, node, join(planner, items, plain));
    if (plain == count) return node;
    return hr_node_filter(planner, node, join(planner, items + plain, count - plain));
}

static hr_expr *substitute(hr_planner *planner, hr_expr *expr, void *context) {
    const hr_node *node = context;
    if (expr->kind != HR_EXPR_COLUMN) return hr_rewrite_args(planner, expr, substitute, context);
    if (node->kind == HR_NODE_PROJECT) return node->outputs[expr->index];
    if (node->kind == HR_NODE_WATERMARK) return expr;
    return hr_schema_column(planner, node->input->schema, key_behind(&node->aggregate, expr->index),
                            expr->place);
}

static bool is_column_at(const hr_expr *expr, const void *index) {
    return expr->kind == HR_EXPR_COLUMN && expr->index == *(const uint32_t *)index;
}

/* True if the conjunct may be there to keep bad rows from another of the projection's outputs. */
static bool guards_an_output(hr_planner *planner, const hr_node *node, const hr_expr *conjunct) {
    for (uint32_t i = 0; node->kind == HR_NODE_PROJECT && i < node->schema->field_count; i++) {
        planner->work++;
        if (hr_can_fail(node->outputs[i]) && hr_expr_find(conjunct, is_column_at, &i) == NULL)
            return true;
    }
    return false;
}

static bool goes_below(hr_planner *planner, const level *at, const hr_expr *conjunct,
                       bool overtakes) {
    if (at->below == NULL || at->node->kind == HR_NODE_EXPECT ||
        !hr_reads_only(conjunct, at->movable))
        return false;
    /* An aggregate without keys makes a row out of none. */
    if (at->node->kind == HR_NODE_AGGREGATE && hr_expr_find(conjunct, hr_is_column, NULL) == NULL)
        return false;
    if (at->early != NULL && hr_reads_only(conjunct, at->early)) return true;
    const bool is_cheap = hr_reads_only(conjunct, at->cheap);
    /* An earlier conjunct that stays may be this one's guard. */
    if (overtakes && (!is_cheap || hr_can_fail(conjunct))) return false;
    return is_cheap || guards_an_output(planner, at->node, conjunct);
}

/* Sorts `conjuncts`, which read the level's output, into those that stay and those that go on. */
static hr_status sort(hr_planner *planner, const level *at, const hr_buffer *conjuncts,
                      hr_buffer *staying, hr_buffer *going) {
    for (size_t i = 0; i < HR_BUFFER_COUNT(conjuncts, hr_expr *); i++) {
        hr_expr *conjunct = HR_BUFFER_ITEMS(conjuncts, hr_expr *)[i];
        const bool goes = goes_below(planner, at, conjunct, staying->size > 0);
        conjunct = hr_measure(planner, goes ? substitute(planner, conjunct, at->node) : conjunct);
        if (conjunct == NULL) return hr_planner_failure(planner);
        append(goes ? going : staying, conjunct);
    }
    return HR_OK;
}

hr_status hr_push_filters(hr_planner *planner, hr_node **root) {
    hr_arena *arena = planner->binding.arena;
    const level *at = describe(planner, *root);
    if (at == NULL) return HR_ERR_MEMORY;
    hr_buffer going = {.arena = arena};
    for (hr_node **link = root; at != NULL; link = &at->node->input, at = at->below) {
        hr_buffer conjuncts = {.arena = arena}, staying = {.arena = arena};
        split_filters(*link, &conjuncts);
        for (size_t i = 0; i < HR_BUFFER_COUNT(&going, hr_expr *); i++)
            split(HR_BUFFER_ITEMS(&going, hr_expr *)[i], &conjuncts);
        going.size = 0;
        HR_TRY(sort(planner, at, &conjuncts, &staying, &going));
        *link = filter_over(planner, at->node, &staying);
        if (*link == NULL) return hr_planner_failure(planner);
    }
    return arena->failed ? HR_FAIL_MEMORY(planner->binding.err) : HR_OK;
}
