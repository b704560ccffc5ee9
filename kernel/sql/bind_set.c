/* bind_set.c: UNION, INTERSECT and EXCEPT; DISTINCT and DISTINCT ON. */
#include "kernel/plan/coerce.h"
#include "kernel/sql/binder.h"

/* As in Spark: keys that hold the event time expire with it, and any event time drops late rows. */
static hr_dedup time_keys(const hr_relation *input, hr_expr *const *keys, uint32_t key_count) {
    for (uint32_t i = 0; i < key_count; i++)
        if (keys[i]->kind == HR_EXPR_COLUMN && input->traits[keys[i]->index].role != HR_ROLE_NONE)
            return (hr_dedup){key_count, keys[i]->index, 0};
    for (uint32_t i = 0; i < input->node->schema->field_count; i++)
        if (input->traits[i].role != HR_ROLE_NONE) return (hr_dedup){key_count, i, HR_NEVER};
    return (hr_dedup){key_count, HR_NO_COLUMN, HR_NEVER};
}

static hr_status deduplicate(hr_binder *binder, hr_relation *relation, hr_expr *const *keys,
                             uint32_t key_count, bool is_within_watermark, hr_place place) {
    hr_planner *planner = &binder->planner;
    hr_error *err = planner->binding.err;
    for (uint32_t i = 0; i < key_count; i++)
        if (hr_type_contains(keys[i]->type, HR_MAP))
            return HR_FAIL_QUERY(err, place, "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE",
                                 "rows that hold a map can't be compared to find duplicates");
    hr_dedup dedup = time_keys(relation, keys, key_count);
    if (is_within_watermark && relation->node->streaming) {
        if (dedup.time_column == HR_NO_COLUMN) {
            hr_error_set(err, HR_ERR_QUERY, place, "UNSUPPORTED_FEATURE",
                         "WITHIN WATERMARK needs an event time, but the stream has none here");
            return hr_error_hint(err, "Add WATERMARK ts DELAY OF INTERVAL ... after the source.");
        }
        dedup.lifetime_us =
            hr_node_find(relation->node, hr_node_is_watermark, NULL)->watermark.delay_us;
    }
    hr_node *node = hr_node_over(planner, HR_NODE_DEDUP,
                                 hr_node_with_keys(planner, relation->node, keys, key_count, place),
                                 relation->node->schema, place);
    if (node == NULL) return hr_planner_failure(planner);
    node->dedup = dedup;
    relation->node = node;
    return HR_OK;
}

hr_status hr_bind_distinct(hr_binder *binder, hr_relation *relation, hr_place place) {
    const hr_type *schema = relation->node->schema;
    hr_expr **keys = HR_PLANNER_NEW(&binder->planner, hr_expr *, schema->field_count);
    for (uint32_t i = 0; keys != NULL && i < schema->field_count; i++)
        if ((keys[i] = hr_schema_column(&binder->planner, schema, i, place)) == NULL)
            return HR_ERR_MEMORY;
    return keys == NULL ? HR_ERR_MEMORY
                        : deduplicate(binder, relation, keys, schema->field_count, false, place);
}

hr_status hr_bind_distinct_on(hr_binder *binder, const hr_ast_query *query, hr_relation *relation) {
    const hr_place place = query->distinct_on.items[0]->place;
    if (query->order.count > 0) {
        hr_error_set(binder->planner.binding.err, HR_ERR_QUERY, place, "UNSUPPORTED_FEATURE",
                     "DISTINCT ON keeps the first row that arrives, whatever ORDER BY says");
        return hr_error_hint(binder->planner.binding.err,
                             "To choose the row, use row_number() OVER (...). To sort the result, "
                             "do so in an outer query.");
    }
    hr_select select = {0};
    const hr_scope scope = {binder, relation, &select, HR_CLAUSE_DISTINCT_ON};
    hr_buffer items = {0};
    for (uint32_t i = 0; i < query->distinct_on.count; i++)
        HR_TRY(hr_bind_item(&scope, query->distinct_on.items[i], &items));
    HR_FOR_EACH_ITEM (hr_item, item, &items)
        HR_TRY(hr_scope_append(&scope, &select.keys, (const void *)&item->expr, sizeof(hr_expr *)));
    HR_TRY(hr_bind_ungrouped_window(&scope, &relation->node));
    return deduplicate(binder, relation, HR_BUFFER_ITEMS(&select.keys, hr_expr *),
                       (uint32_t)HR_BUFFER_COUNT(&select.keys, hr_expr *),
                       query->is_within_watermark, place);
}

/* Casts both sides' columns to their common types. The left one names them. */
static hr_status align(hr_binder *binder, const hr_ast_query *query, hr_relation sides[2]) {
    static const char *const names[] = {
        [HR_SET_UNION] = "UNION", [HR_SET_INTERSECT] = "INTERSECT", [HR_SET_EXCEPT] = "EXCEPT"};
    hr_binding *binding = &binder->planner.binding;
    const hr_type *left = sides[0].node->schema, *right = sides[1].node->schema;
    if (left->field_count != right->field_count)
        return HR_FAIL_QUERY(binding->err, query->place, "NUM_COLUMNS_MISMATCH",
                             "%s has %u columns on its left, but %u on its right",
                             names[query->set_kind], left->field_count, right->field_count);
    for (int side = 0; side < 2; side++) {
        hr_item *items = hr_column_items(binder, &sides[side], 0, query->place);
        bool is_cast = false;
        for (uint32_t i = 0; items != NULL && i < left->field_count; i++) {
            const hr_type *type =
                hr_common_type(binding->arena, left->fields[i].type, right->fields[i].type);
            if (type == NULL)
                return HR_FAIL_QUERY(binding->err, query->place, "INCOMPATIBLE_COLUMN_TYPE",
                                     "column %u of %s is %s on its left, but %s on its right",
                                     i + 1, names[query->set_kind],
                                     hr_type_name(binding->arena, left->fields[i].type),
                                     hr_type_name(binding->arena, right->fields[i].type));
            const hr_expr *column = items[i].expr;
            items[i].expr = hr_expr_cast(binding, items[i].expr, type);
            is_cast |= items[i].expr != column;
        }
        if (items == NULL) return HR_ERR_MEMORY;
        if (is_cast)
            HR_TRY(
                hr_bind_projection(binder, &sides[side], items, left->field_count, query->place));
    }
    return HR_OK;
}

static hr_status unite(hr_binder *binder, const hr_relation sides[2], hr_place place,
                       hr_relation *out) {
    hr_planner *planner = &binder->planner;
    const hr_type *schema = sides[0].node->schema;
    if (sides[0].node->streaming != sides[1].node->streaming) {
        hr_error_set(planner->binding.err, HR_ERR_QUERY, place, "UNSUPPORTED_FEATURE",
                     "UNION of a stream and a batch is not supported");
        return hr_error_hint(planner->binding.err,
                             "Write both to one streaming table: the batch with INSERT INTO ONCE.");
    }
    hr_traits *traits = HR_PLANNER_NEW(planner, hr_traits, schema->field_count);
    if (traits == NULL) return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < schema->field_count; i++)
        traits[i] = (hr_traits){++binder->origins, sides[0].traits[i].role,
                                sides[0].traits[i].grouping && sides[1].traits[i].grouping};
    *out = (hr_relation){
        hr_node_pair(planner, HR_NODE_UNION, sides[0].node, sides[1].node, schema, place), traits};
    return out->node == NULL ? hr_planner_failure(planner) : HR_OK;
}

/* Adds a column that counts equal rows from 1, which makes each row unique. */
static hr_status number_copies(hr_binder *binder, hr_relation *relation, hr_place place) {
    static const hr_row_frame partition;
    hr_planner *planner = &binder->planner;
    const hr_type *schema = relation->node->schema;
    const uint32_t count = schema->field_count;
    hr_expr **exprs = HR_PLANNER_NEW(planner, hr_expr *, count + 1);
    hr_field *fields = HR_PLANNER_NEW(planner, hr_field, count + 1);
    hr_traits *traits = HR_PLANNER_NEW(planner, hr_traits, count + 1);
    if (exprs == NULL || fields == NULL || traits == NULL) return HR_ERR_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        if ((exprs[i] = hr_schema_column(planner, schema, i, place)) == NULL) return HR_ERR_MEMORY;
        fields[i] = schema->fields[i];
        traits[i] = relation->traits[i];
    }
    exprs[count] = hr_planner_call(planner, "row_number", exprs, 0, place);
    if (exprs[count] == NULL) return hr_planner_failure(planner);
    fields[count] = (hr_field){"#copy", exprs[count]->type};
    hr_node *node = hr_node_over(planner, HR_NODE_OVER,
                                 hr_node_with_keys(planner, relation->node, exprs, count, place),
                                 hr_type_struct(planner->binding.arena, fields, count + 1), place);
    if (node == NULL) return hr_planner_failure(planner);
    node->over = (hr_over){count, .calls = &exprs[count], .frames = &partition, .call_count = 1};
    *relation = (hr_relation){node, traits};
    return HR_OK;
}

/* INTERSECT or EXCEPT, but for removing duplicates. Under ALL, each copy meets only its own. */
static hr_status compare_sides(hr_binder *binder, const hr_ast_query *query, hr_relation sides[2]) {
    hr_error *err = binder->planner.binding.err;
    const uint32_t count = sides[0].node->schema->field_count;
    if (sides[1].node->streaming || (sides[0].node->streaming && !query->is_distinct)) {
        hr_error_set(err, HR_ERR_QUERY, query->place, "UNSUPPORTED_FEATURE",
                     "INTERSECT and EXCEPT can't have a stream on their right, or with ALL on "
                     "either side, as it has no end");
        return hr_error_hint(err,
                             "Write the stream to a table, and put this in a materialized view.");
    }
    for (int side = 0; side < 2 && !query->is_distinct; side++)
        HR_TRY(number_copies(binder, &sides[side], query->place));
    HR_TRY(hr_bind_membership(binder,
                              query->set_kind == HR_SET_EXCEPT ? HR_JOIN_ANTI : HR_JOIN_SEMI,
                              &sides[0], &sides[1], query->place));
    if (query->is_distinct) return HR_OK;
    const hr_item *items = hr_column_items(binder, &sides[0], 0, query->place);
    return items == NULL ? HR_ERR_MEMORY
                         : hr_bind_projection(binder, &sides[0], items, count, query->place);
}

hr_status hr_bind_set_operation(hr_binder *binder, const hr_ast_query *query, hr_relation *out) {
    hr_relation sides[2];
    HR_TRY(hr_bind_body(binder, query->left, NULL, &sides[0]));
    HR_TRY(hr_bind_body(binder, query->right, NULL, &sides[1]));
    HR_TRY(align(binder, query, sides));
    if (query->set_kind == HR_SET_UNION) {
        HR_TRY(unite(binder, sides, query->place, out));
    } else {
        HR_TRY(compare_sides(binder, query, sides));
        *out = sides[0];
    }
    return query->is_distinct ? hr_bind_distinct(binder, out, query->place) : HR_OK;
}
