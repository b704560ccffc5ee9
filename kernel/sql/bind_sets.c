/* bind_sets.c: grouping sets. Each row is repeated for each set, with NULL for the keys that the
 * set leaves out, and is grouped by the set's position and id too. The id has a bit for each key
 * that is left out, the first key's highest. */
#include <strings.h>

#include "kernel/sql/binder.h"

#define MOST_KEYS 64

/* These never run: hr_grouping_value replaces their calls. */
static const hr_function grouping = {"grouping", .flags = HR_VOLATILE},
                         grouping_id = {"grouping_id", .flags = HR_VOLATILE};

bool hr_names_grouping(const char *name) {
    return strcasecmp(name, grouping.name) == 0 || strcasecmp(name, grouping_id.name) == 0;
}

bool hr_is_grouping_call(const hr_expr *expr, HR_UNUSED const void *unused) {
    return expr->kind == HR_EXPR_CALL &&
           (expr->function == &grouping || expr->function == &grouping_id);
}

hr_expr *hr_bind_grouping_call(const hr_scope *scope, const hr_ast *ast) {
    if (!scope->select->has_sets || scope->clause == HR_CLAUSE_GROUP_BY)
        return hr_scope_fail(scope, ast->place, "UNSUPPORTED_GROUPING_EXPRESSION",
                             "\"%s\" stands only over ROLLUP, CUBE or GROUPING SETS", ast->name);
    if (hr_has_modifiers(ast)) return hr_refuse_modifiers(scope, ast);
    const bool is_id = strcasecmp(ast->name, grouping_id.name) == 0;
    if (!is_id && ast->args.count != 1)
        return hr_scope_fail(scope, ast->place, "WRONG_NUM_ARGS", "write grouping(key)");
    hr_expr *call = HR_PLANNER_NEW(hr_scope_planner(scope), hr_expr, 1);
    hr_expr **args = HR_PLANNER_NEW(hr_scope_planner(scope), hr_expr *, ast->args.count);
    if (call == NULL || args == NULL) return NULL;
    for (uint32_t i = 0; i < ast->args.count; i++) {
        args[i] = hr_bind_expr(scope, ast->args.items[i]);
        if (args[i] == NULL) return NULL;
    }
    *call = (hr_expr){HR_EXPR_CALL,
                      hr_type_of(is_id ? HR_BIGINT : HR_TINYINT),
                      ast->place,
                      .args = args,
                      .arg_count = ast->args.count,
                      .function = is_id ? &grouping_id : &grouping,
                      .usage = &hr_usage_all};
    return call;
}

/* The key's bit in an id; or 0. */
static uint64_t bit_of(const hr_grouping_sets *sets, const hr_expr *key) {
    for (uint32_t i = 0; i < sets->key_count; i++)
        if (hr_expr_equal(sets->keys[i], key)) return UINT64_C(1) << (sets->key_count - 1 - i);
    return 0;
}

/* Whether the set with this id has the key with that bit. */
static hr_expr *has_key(hr_planner *planner, hr_expr *id, uint64_t bit) {
    hr_binding *binding = &planner->binding;
    hr_expr *const both[] = {id, hr_expr_integer(binding, id->type, (int64_t)bit, id->place)};
    hr_expr *const sides[] = {hr_planner_call(planner, "&", both, 2, id->place),
                              hr_expr_integer(binding, id->type, 0, id->place)};
    return hr_planner_call(planner, "=", sides, 2, id->place);
}

hr_expr *hr_grouping_value(const hr_scope *scope, const hr_grouping_sets *sets, const hr_expr *call,
                           uint32_t id_column) {
    hr_planner *planner = hr_scope_planner(scope);
    hr_expr *id = hr_expr_column(&planner->binding, id_column, hr_type_of(HR_BIGINT), call->place);
    if (id == NULL) return NULL;
    if (call->function == &grouping_id) {
        bool is_same = call->arg_count == 0 || call->arg_count == sets->key_count;
        for (uint32_t i = 0; is_same && i < call->arg_count; i++)
            is_same = hr_expr_equal(call->args[i], sets->keys[i]);
        return is_same ? id
                       : hr_scope_fail(scope, call->place, "GROUPING_ID_COLUMN_MISMATCH",
                                       "grouping_id takes nothing, or all the keys in their order");
    }
    const uint64_t bit = bit_of(sets, call->args[0]);
    if (bit == 0)
        return hr_scope_fail(scope, call->place, "GROUPING_COLUMN_MISMATCH",
                             "the argument of \"grouping\" is not a key of GROUP BY");
    hr_expr *has = has_key(planner, id, bit);
    return hr_expr_cast(&planner->binding, hr_planner_call(planner, "not", &has, 1, call->place),
                        call->type);
}

hr_status hr_bind_sets(const hr_scope *scope, const hr_ast_query *query, hr_expr *const *written,
                       hr_grouping_sets *out) {
    hr_planner *planner = hr_scope_planner(scope);
    const hr_buffer *keys = &scope->select->keys;
    if (HR_BUFFER_COUNT(keys, hr_expr *) > MOST_KEYS)
        return HR_FAIL_QUERY(planner->binding.err, query->place, "GROUPING_SIZE_LIMIT_EXCEEDED",
                             "grouping sets have more than %d keys", MOST_KEYS);
    *out = (hr_grouping_sets){HR_PLANNER_NEW(planner, hr_expr *, MOST_KEYS)};
    uint64_t *bits = HR_PLANNER_NEW(planner, uint64_t, query->group_by.count);
    const hr_type *type = hr_type_array(planner->binding.arena, hr_type_of(HR_BIGINT));
    hr_builder *ids = type ? hr_builder_new(planner->binding.arena, type, &hr_usage_all, 1) : NULL;
    if (out->keys == NULL || bits == NULL || ids == NULL)
        return HR_FAIL_MEMORY(planner->binding.err);
    uint64_t all = 0;
    HR_FOR_EACH_ITEM (hr_expr *, key, keys) {
        out->keys[out->key_count++] = *key;
        all = all << 1 | 1;
    }
    for (uint32_t i = 0; i < query->group_by.count; i++) bits[i] = bit_of(out, written[i]);
    for (const hr_ast_set *set = query->sets; set < query->sets + query->set_count; set++) {
        uint64_t id = all;
        for (uint32_t i = 0; i < set->count; i++) id &= ~bits[set->keys[i]];
        hr_builder_int64(ids->children[0], (int64_t)id);
        out->optional |= id;
    }
    hr_builder_end_list(ids);
    out->ids = hr_expr_literal(&planner->binding, hr_builder_finish(ids), query->place);
    if (out->ids == NULL) return HR_ERR_MEMORY;
    if (scope->select->window != NULL && (bit_of(out, scope->select->window) & out->optional))
        return HR_FAIL_QUERY(planner->binding.err, query->place, "UNSUPPORTED_FEATURE",
                             "a window that only some grouping sets have is not supported");
    return HR_OK;
}

typedef struct expansion {
    const hr_scope *scope;
    const hr_grouping_sets *sets;
    uint32_t id_column;
} expansion;

static hr_expr *replace_grouping(hr_planner *planner, hr_expr *expr, void *context) {
    const expansion *self = context;
    return hr_is_grouping_call(expr, NULL)
               ? hr_grouping_value(self->scope, self->sets, expr, self->id_column)
               : hr_rewrite_args(planner, expr, replace_grouping, context);
}

static hr_expr *masked_key(hr_planner *planner, const hr_grouping_sets *sets, hr_expr *key,
                           hr_expr *id) {
    const uint64_t bit = bit_of(sets, key) & sets->optional;
    if (bit == 0) return key;
    return hr_planner_call(planner, "case", (hr_expr *[]){has_key(planner, id, bit), key}, 2,
                           key->place);
}

hr_status hr_expand_sets(const hr_scope *scope, const hr_grouping_sets *sets, hr_select *select,
                         hr_relation *input) {
    hr_planner *planner = hr_scope_planner(scope);
    *select = *scope->select;
    *input = *scope->input;
    HR_TRY(hr_generate_positions(scope->binder, input, sets->ids));
    const hr_type *schema = input->node->schema;
    expansion self = {scope, sets, schema->field_count - 1};
    hr_expr *const added[] = {
        hr_schema_column(planner, schema, self.id_column - 1, sets->ids->place),
        hr_schema_column(planner, schema, self.id_column, sets->ids->place)};
    if (added[0] == NULL || added[1] == NULL) return HR_ERR_MEMORY;
    select->keys = (hr_buffer){0};
    HR_FOR_EACH_ITEM (hr_expr *, key, &scope->select->keys) {
        const hr_expr *masked = masked_key(planner, sets, *key, added[1]);
        if (masked == NULL) return hr_planner_failure(planner);
        HR_TRY(hr_scope_append(scope, &select->keys, (const void *)&masked, sizeof(hr_expr *)));
    }
    HR_FOR_EACH_ITEM (hr_aggregate_call, call, &select->aggregates) {
        call->call = replace_grouping(planner, call->call, &self);
        if (call->call == NULL) return hr_planner_failure(planner);
        if (call->filter == NULL) continue;
        call->filter = replace_grouping(planner, call->filter, &self);
        if (call->filter == NULL) return hr_planner_failure(planner);
    }
    return hr_scope_append(scope, &select->keys, (const void *)added, sizeof added);
}
