/* prune.c: works out, from the root down, which columns and nested fields are read. */
#include "kernel/sql/optimizer.h"

/* A usage that is still being added to. Apart from hr_usage_all, each belongs to one slot. */
typedef struct growing_usage {
    hr_usage usage;
    const hr_usage *fields[];
} growing_usage;

/* Marks the struct in `*slot` as read. Returns its fields' slots; NULL if all of it is read
 * already, or memory has run out, which the arena remembers. */
static const hr_usage **open_struct(hr_arena *arena, const hr_usage **slot, const hr_type *type) {
    if (slot == NULL) return NULL;
    if (*slot == NULL) {
        growing_usage *fresh =
            hr_arena_alloc_zeroed(arena, sizeof *fresh + type->field_count * sizeof(hr_usage *));
        if (fresh != NULL) fresh->usage.fields = fresh->fields;
        *slot = fresh != NULL ? &fresh->usage : &hr_usage_all;
    }
    return (const hr_usage **)(*slot)->fields;
}

/* Adds `usage` to `*slot`. A NULL `slot` is part of something that is wholly read. */
static void mark(hr_arena *arena, const hr_usage **slot, const hr_type *type,
                 const hr_usage *usage) {
    if (slot == NULL || usage == NULL) return;
    if (usage->fields == NULL) {
        *slot = &hr_usage_all;
        return;
    }
    const hr_usage **fields = open_struct(arena, slot, type);
    for (uint32_t i = 0; fields != NULL && i < type->field_count; i++)
        mark(arena, &fields[i], type->fields[i].type, usage->fields[i]);
}

/* The slot for `expr`, a chain of fields, given the slot for the column or call that it ends in. */
static const hr_usage **field_slot(hr_arena *arena, const hr_expr *expr, const hr_usage **base) {
    if (expr->kind != HR_EXPR_FIELD) return base;
    const hr_usage **fields =
        open_struct(arena, field_slot(arena, expr->args[0], base), expr->args[0]->type);
    return fields != NULL ? &fields[expr->index] : NULL;
}

static const hr_usage *argument_usage(hr_arena *arena, const hr_expr *call, uint32_t arg) {
    const hr_usage *usage = NULL;
    const hr_type *type = call->args[arg]->type;
    if (call->kind == HR_EXPR_FIELD) {
        const hr_usage **fields = open_struct(arena, &usage, type);
        if (fields != NULL) fields[call->index] = call->usage;
    } else if (hr_is_call_of(call, "named_struct") && arg % 2 == 1) {
        usage = hr_usage_field(call->usage, arg / 2);
    } else if (type->id == HR_STRUCT &&
               (hr_is_call_of(call, "isnull") || hr_is_call_of(call, "isnotnull"))) {
        open_struct(arena, &usage, type);
    } else {
        usage = &hr_usage_all;
    }
    return usage;
}

/* A copy of `expr` that knows its usage. Adds what it reads to the slots of the input's columns. */
static hr_expr *prune_expr(hr_planner *planner, hr_expr *expr, const hr_usage *usage,
                           const hr_usage **columns) {
    hr_arena *arena = planner->binding.arena;
    if (expr->kind == HR_EXPR_LITERAL) return expr;
    if (usage == NULL) return hr_expr_null(&planner->binding, expr->type, expr->place);
    const hr_expr *base = expr;
    while (base->kind == HR_EXPR_FIELD) base = base->args[0];
    if (base->kind == HR_EXPR_COLUMN) {
        mark(arena, field_slot(arena, expr, &columns[base->index]), expr->type, usage);
        return expr;
    }
    hr_expr *copy = hr_expr_copy(planner, expr);
    if (copy == NULL) return NULL;
    copy->usage = usage;
    for (uint32_t i = 0; i < copy->arg_count; i++) {
        copy->args[i] = prune_expr(planner, copy->args[i], argument_usage(arena, copy, i), columns);
        if (copy->args[i] == NULL) return NULL;
    }
    return copy;
}

static void prune_aggregate(const hr_node *node, const hr_usage **columns) {
    const hr_aggregate *aggregate = &node->aggregate;
    const uint32_t first_call = node->schema->field_count - aggregate->call_count;
    for (uint32_t i = 0; i < aggregate->key_count; i++) columns[i] = &hr_usage_all;
    if (aggregate->time != HR_TIME_NONE) columns[aggregate->time_column] = &hr_usage_all;
    for (uint32_t i = 0; i < aggregate->call_count; i++) {
        if (hr_usage_field(node->usage, first_call + i) == NULL) continue;
        for (uint32_t arg = 0; arg < aggregate->calls[i]->arg_count; arg++)
            columns[aggregate->calls[i]->args[arg]->index] = &hr_usage_all;
        if (aggregate->filters[i] != NULL) columns[aggregate->filters[i]->index] = &hr_usage_all;
    }
}

static hr_status prune_node(hr_planner *planner, hr_node *node, const hr_usage **columns) {
    const hr_type *schema = node->schema;
    if (node->kind == HR_NODE_AGGREGATE) {
        prune_aggregate(node, columns);
        return HR_OK;
    }
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_usage *usage = hr_usage_field(node->usage, i);
        if (node->kind != HR_NODE_PROJECT) {
            mark(planner->binding.arena, &columns[i], schema->fields[i].type, usage);
            continue;
        }
        node->outputs[i] = prune_expr(planner, node->outputs[i], usage, columns);
        if (node->outputs[i] == NULL) return HR_ERR_MEMORY;
    }
    if (node->kind == HR_NODE_WATERMARK) columns[node->watermark.column] = &hr_usage_all;
    for (uint32_t i = 0; node->kind == HR_NODE_EXPECT && i < node->expect.count; i++) {
        hr_expr **condition = &node->expect.items[i].condition;
        *condition = prune_expr(planner, *condition, &hr_usage_all, columns);
        if (*condition == NULL) return HR_ERR_MEMORY;
    }
    if (node->kind != HR_NODE_FILTER) return HR_OK;
    node->condition = prune_expr(planner, node->condition, &hr_usage_all, columns);
    return node->condition == NULL ? HR_ERR_MEMORY : HR_OK;
}

hr_status hr_prune(hr_planner *planner, hr_node *root, const hr_usage *usage) {
    hr_arena *arena = planner->binding.arena;
    root->usage = NULL;
    mark(arena, &root->usage, root->schema, usage);
    open_struct(arena, &root->usage, root->schema);
    for (hr_node *node = root; node->input != NULL; node = node->input) {
        node->input->usage = NULL;
        const hr_usage **columns = open_struct(arena, &node->input->usage, node->input->schema);
        if (columns == NULL) return HR_FAIL_MEMORY(planner->binding.err);
        HR_TRY(prune_node(planner, node, columns));
    }
    return arena->failed ? HR_FAIL_MEMORY(planner->binding.err) : HR_OK;
}
