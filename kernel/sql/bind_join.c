/* bind_join.c: joins as they are written. plan_joins.c finds their keys, and how they run. */
#include <strings.h>

#include "kernel/sql/binder.h"

static hr_status check_streams(hr_join_kind kind, const hr_node *left, const hr_node *right,
                               hr_place place, hr_error *err) {
    static const char *const names[] = {[HR_JOIN_LEFT] = "LEFT",
                                        [HR_JOIN_RIGHT] = "RIGHT",
                                        [HR_JOIN_FULL] = "FULL",
                                        [HR_JOIN_SEMI] = "SEMI",
                                        [HR_JOIN_ANTI] = "ANTI"};
    if (left->streaming && right->streaming && kind == HR_JOIN_ANTI) {
        hr_error_set(err, HR_ERR_QUERY, place, "UNSUPPORTED_FEATURE",
                     "an ANTI join of two streams is not supported");
        return hr_error_hint(err, "Use a LEFT JOIN, and keep the rows whose right side is NULL.");
    }
    const bool keeps_left = kind != HR_JOIN_INNER && kind != HR_JOIN_RIGHT,
               keeps_right = kind == HR_JOIN_RIGHT || kind == HR_JOIN_FULL;
    if (left->streaming == right->streaming || !(left->streaming ? keeps_right : keeps_left))
        return HR_OK;
    hr_error_set(err, HR_ERR_QUERY, place, "UNSUPPORTED_FEATURE",
                 "this %s join has to know which rows of its %s side, a batch, match the stream; "
                 "but a stream has no end",
                 names[kind], left->streaming ? "right" : "left");
    return hr_error_hint(err, "Put the stream on the left of an INNER, LEFT, SEMI or ANTI join; or "
                              "join tables, in a materialized view.");
}

/* The columns of both, side by side, over a node that has no condition yet. */
static hr_status pair(hr_binder *binder, const hr_relation *left, const hr_relation *right,
                      hr_place place, hr_relation *out) {
    hr_planner *planner = &binder->planner;
    const uint32_t left_count = left->node->schema->field_count,
                   count = left_count + right->node->schema->field_count;
    if (count > HR_SQL_MAX_COLUMNS)
        return HR_FAIL_QUERY(planner->binding.err, place, "QUERY_TOO_COMPLEX",
                             "the join has more than %d columns", HR_SQL_MAX_COLUMNS);
    hr_field *fields = HR_PLANNER_NEW(planner, hr_field, count);
    hr_traits *traits = HR_PLANNER_NEW(planner, hr_traits, count);
    if (fields == NULL || traits == NULL) return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        const hr_relation *from = i < left_count ? left : right;
        fields[i] = from->node->schema->fields[i < left_count ? i : i - left_count];
        traits[i] = from->traits[i < left_count ? i : i - left_count];
    }
    *out = (hr_relation){hr_node_pair(planner, HR_NODE_JOIN, left->node, right->node,
                                      hr_type_struct(planner->binding.arena, fields, count), place),
                         traits};
    return out->node == NULL ? hr_planner_failure(planner) : HR_OK;
}

/* Of an input's event times, the one that the condition speaks of. */
static uint32_t time_column(const hr_relation *both, uint32_t first, uint32_t end,
                            const hr_expr *condition) {
    uint32_t found = HR_NO_COLUMN;
    for (uint32_t i = end; i-- > first;) {
        if (both->traits[i].role == HR_ROLE_NONE) continue;
        const bool is_read =
            condition != NULL && hr_expr_find(condition, hr_is_column_at, &i) != NULL;
        if (found == HR_NO_COLUMN || is_read) found = i - first;
    }
    return found;
}

static hr_status finish(hr_binder *binder, hr_join_kind kind, hr_expr *condition,
                        hr_relation *both) {
    hr_node *node = both->node;
    const uint32_t left_count = node->input->schema->field_count;
    HR_TRY(
        check_streams(kind, node->input, node->second, node->place, binder->planner.binding.err));
    node->join =
        (hr_join){kind, .condition = condition, .time_columns = {HR_NO_COLUMN, HR_NO_COLUMN},
                  .lifetimes_us = {HR_NEVER, HR_NEVER}};
    if (node->input->streaming && node->second->streaming) {
        node->join.time_columns[0] = time_column(both, 0, left_count, condition);
        node->join.time_columns[1] =
            time_column(both, left_count, node->schema->field_count, condition);
    }
    if (kind == HR_JOIN_SEMI || kind == HR_JOIN_ANTI) node->schema = node->input->schema;
    return HR_OK;
}

static hr_expr *compare(hr_planner *planner, const char *test, const hr_type *both,
                        const uint32_t columns[2], hr_expr *so_far, hr_place place) {
    hr_expr *const args[] = {hr_schema_column(planner, both, columns[0], place),
                             hr_schema_column(planner, both, columns[1], place)};
    hr_expr *equal = hr_expr_call(&planner->binding, test, args, 2, place);
    return so_far == NULL || equal == NULL
               ? equal
               : hr_planner_call(planner, "and", (hr_expr *[]){so_far, equal}, 2, place);
}

hr_status hr_bind_membership(hr_binder *binder, hr_join_kind kind, hr_relation *left,
                             const hr_relation *right, hr_place place) {
    const uint32_t count = left->node->schema->field_count;
    hr_expr *condition = NULL;
    hr_relation both;
    HR_TRY(pair(binder, left, right, place, &both));
    for (uint32_t i = 0; i < count; i++) {
        condition = compare(&binder->planner, "<=>", both.node->schema, (uint32_t[]){i, count + i},
                            condition, place);
        if (condition == NULL) return hr_planner_failure(&binder->planner);
    }
    *left = both;
    return finish(binder, kind, condition, left);
}

/* ---- USING and NATURAL ---- */

static uint32_t find_visible(const hr_relation *relation, const char *name, uint32_t from) {
    uint32_t index = hr_type_find_field(relation->node->schema, name, from);
    while (index != HR_NO_FIELD && relation->traits[index].is_hidden)
        index = hr_type_find_field(relation->node->schema, name, index + 1);
    return index;
}

static hr_status list_shared(hr_binder *binder, const hr_ast_table *table,
                             const hr_relation sides[2], hr_buffer *pairs) {
    const hr_type *left = sides[0].node->schema;
    hr_error *err = binder->planner.binding.err;
    for (uint32_t i = 0; i < (table->is_natural ? left->field_count : table->shared.count); i++) {
        const hr_name name = table->is_natural ? (hr_name){left->fields[i].name, table->place}
                                               : table->shared.items[i];
        if (table->is_natural &&
            (sides[0].traits[i].is_hidden || find_visible(&sides[1], name.text, 0) == HR_NO_FIELD))
            continue;
        for (int side = 0; side < 2; side++) {
            const uint32_t index = find_visible(&sides[side], name.text, 0),
                           column = index + (side == 0 ? 0 : left->field_count);
            if (index == HR_NO_FIELD)
                return HR_FAIL_QUERY(err, name.place, "UNRESOLVED_USING_COLUMN_FOR_JOIN",
                                     "the %s side of the join has no column \"%s\"",
                                     side == 0 ? "left" : "right", name.text);
            if (find_visible(&sides[side], name.text, index + 1) != HR_NO_FIELD)
                return HR_FAIL_QUERY(err, name.place, "AMBIGUOUS_REFERENCE",
                                     "more than one column is called \"%s\"", name.text);
            hr_buffer_append(pairs, &column, sizeof column);
        }
    }
    return pairs->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* The shared columns come first, once. The others of their name can then only be read qualified. */
static hr_status merge_shared(hr_binder *binder, const uint32_t *pairs, uint32_t pair_count,
                              hr_relation *joined) {
    hr_planner *planner = &binder->planner;
    const hr_node *node = joined->node;
    const uint32_t count = node->schema->field_count;
    hr_item *items = hr_column_items(binder, joined, pair_count, node->place);
    hr_traits *traits = HR_PLANNER_NEW(planner, hr_traits, count);
    if (items == NULL || traits == NULL) return HR_ERR_MEMORY;
    memcpy(traits, joined->traits, count * sizeof *traits);
    hr_item *columns = items + pair_count;
    for (size_t i = 0; i < pair_count; i++) {
        const uint32_t kept = pairs[2 * i + (node->join.kind == HR_JOIN_RIGHT)],
                       other = pairs[2 * i + (node->join.kind != HR_JOIN_RIGHT)];
        items[i] = columns[kept];
        if (other < count) traits[other].is_hidden = traits[other].needs_qualifier = true;
        if (node->join.kind != HR_JOIN_FULL) {
            columns[kept].name = NULL;
            continue;
        }
        traits[kept].is_hidden = traits[kept].needs_qualifier = true;
        items[i].expr =
            hr_planner_call(planner, "coalesce",
                            (hr_expr *[]){columns[kept].expr, columns[other].expr}, 2, node->place);
    }
    uint32_t size = 0;
    for (uint32_t i = 0; i < pair_count + count; i++)
        if (items[i].name != NULL) items[size++] = items[i];
    joined->traits = traits;
    return hr_bind_projection(binder, joined, items, size, node->place);
}

static hr_status bind_shared(hr_binder *binder, const hr_ast_table *table,
                             const hr_relation sides[2], hr_relation *both) {
    hr_buffer pairs = {.arena = binder->context->arena};
    HR_TRY(list_shared(binder, table, sides, &pairs));
    const uint32_t *columns = HR_BUFFER_ITEMS(&pairs, uint32_t),
                   count = (uint32_t)HR_BUFFER_COUNT(&pairs, uint32_t) / 2;
    hr_expr *condition = NULL;
    for (size_t i = 0; i < count; i++) {
        condition = compare(&binder->planner, "=", both->node->schema, columns + 2 * i, condition,
                            table->place);
        if (condition == NULL) return hr_planner_failure(&binder->planner);
    }
    HR_TRY(finish(binder, table->join_kind, condition, both));
    return merge_shared(binder, columns, count, both);
}

hr_status hr_bind_join(hr_binder *binder, const hr_ast_table *table, hr_relation *out) {
    hr_relation sides[2];
    HR_TRY(hr_bind_table(binder, table->left, table->place, &sides[0]));
    HR_TRY(hr_bind_table(binder, table->right, table->place, &sides[1]));
    HR_TRY(pair(binder, &sides[0], &sides[1], table->place, out));
    if (table->is_natural || table->shared.count > 0) return bind_shared(binder, table, sides, out);
    hr_select select = {0};
    const hr_scope scope = {binder, out, &select, HR_CLAUSE_ON};
    hr_expr *condition =
        table->condition != NULL ? hr_bind_condition(&scope, table->condition, "ON") : NULL;
    if (table->condition != NULL && condition == NULL) return hr_planner_failure(&binder->planner);
    return finish(binder, table->join_kind, condition, out);
}
