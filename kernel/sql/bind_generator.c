/* bind_generator.c: explode and its kin, in a SELECT list, after FROM and in a LATERAL VIEW. Each
 * is a list whose elements become rows. */
#include <strings.h>

#include "kernel/sql/binder.h"

typedef enum generator_form { EXPLODE, INLINE, STACK, JSON_TUPLE } generator_form;

static const struct hr_generator {
    const char *name;
    generator_form form;
    bool is_outer, has_position;
} generators[] = {
    {"explode", EXPLODE},
    {"explode_outer", EXPLODE, true},
    {"posexplode", EXPLODE, false, true},
    {"posexplode_outer", EXPLODE, true, true},
    {"inline", INLINE},
    {"inline_outer", INLINE, true},
    {"stack", STACK},
    {"json_tuple", JSON_TUPLE},
};

const hr_generator *hr_find_generator(const char *name) {
    for (size_t i = 0; i < HR_COUNT_OF(generators); i++)
        if (strcasecmp(generators[i].name, name) == 0) return &generators[i];
    return NULL;
}

/* stack(n, a, b, c, d, ...) is array(struct(a, b), struct(c, d), ...), filled up with NULLs. */
static hr_expr *bind_stack(const hr_scope *scope, const hr_item *args, uint32_t count,
                           hr_place place) {
    hr_binding *binding = hr_scope_binding(scope);
    const hr_column *value = NULL;
    if (args[0].expr->type->id == HR_INT &&
        hr_expr_constant(binding, args[0].expr, "the number of rows", &value) != HR_OK)
        return NULL;
    const int64_t rows =
        value != NULL && hr_column_is_valid(value, 0) ? hr_column_integer(value, 0) : 0;
    if (rows < 1 || rows > HR_SQL_MAX_COLUMNS)
        return hr_scope_fail(scope, args[0].expr->place, "DATATYPE_MISMATCH",
                             "the first argument of \"stack\" must be an INT from 1 to %d",
                             HR_SQL_MAX_COLUMNS);
    const uint32_t width = (uint32_t)((count - 1 + rows - 1) / rows);
    hr_expr **structs = HR_PLANNER_NEW(hr_scope_planner(scope), hr_expr *, rows);
    for (uint32_t row = 0; structs != NULL && row < rows; row++) {
        hr_buffer fields = {0};
        for (uint32_t i = 0, at = 1 + row * width; i < width; i++, at++) {
            const hr_type *first = args[1 + i].expr->type;
            const hr_item field = {at < count ? args[at].expr : hr_expr_null(binding, first, place),
                                   hr_arena_printf(binding->arena, "col%u", i)};
            if (field.expr == NULL ||
                hr_scope_append(scope, &fields, &field, sizeof field) != HR_OK)
                return NULL;
            if (first->id != HR_VOID && field.expr->type->id != HR_VOID &&
                !hr_type_equal(first, field.expr->type))
                return hr_scope_fail(scope, field.expr->place, "DATATYPE_MISMATCH",
                                     "column %u of \"stack\" is %s here, but %s in the first row",
                                     i + 1, hr_type_name(binding->arena, field.expr->type),
                                     hr_type_name(binding->arena, first));
        }
        structs[row] = hr_bind_struct(scope, &fields, place);
        if (structs[row] == NULL) return NULL;
    }
    return structs == NULL
               ? NULL
               : hr_planner_call(hr_scope_planner(scope), "array", structs, (uint32_t)rows, place);
}

hr_expr *hr_bind_list(const hr_scope *scope, const hr_generator *generator, hr_ast_list written,
                      hr_place place) {
    hr_buffer items = {0};
    if (generator->form == JSON_TUPLE) {
        hr_expr *row = hr_bind_call(
            scope, &(hr_ast){HR_AST_FUNCTION, place, .name = "json_tuple_row", .args = written});
        return hr_planner_call(hr_scope_planner(scope), "array", &row, 1, place);
    }
    for (uint32_t i = 0; i < written.count; i++)
        if (hr_bind_item(scope, written.items[i], &items) != HR_OK) return NULL;
    const hr_item *args = HR_BUFFER_ITEMS(&items, hr_item);
    const uint32_t count = (uint32_t)HR_BUFFER_COUNT(&items, hr_item);
    if (generator->form == STACK ? count < 2 : count != 1)
        return hr_scope_fail(scope, place, "WRONG_NUM_ARGS", "\"%s\" takes %s", generator->name,
                             generator->form == STACK ? "a number of rows, and then values"
                                                      : "one argument");
    if (generator->form == STACK) return bind_stack(scope, args, count, place);
    const hr_type *type = args[0].expr->type;
    if (generator->form == EXPLODE ? hr_type_is_list(type)
                                   : type->id == HR_ARRAY && hr_type_element(type)->id == HR_STRUCT)
        return args[0].expr;
    return hr_scope_fail(scope, args[0].expr->place, "DATATYPE_MISMATCH",
                         "the argument of \"%s\" must be %s, but is %s", generator->name,
                         generator->form == EXPLODE ? "an array or a map" : "an array of structs",
                         hr_type_name(hr_scope_binding(scope)->arena, type));
}

/* Appends the generator's columns to `*relation`, after the list itself, which is hidden. */
static hr_status generate(hr_binder *binder, hr_relation *relation, const hr_generator *generator,
                          hr_expr *list, bool is_outer, hr_ast_names names, const char *alias,
                          hr_place place) {
    hr_planner *planner = &binder->planner;
    const hr_type *element = hr_type_element(list->type);
    const hr_generate plan = {relation->node->schema->field_count, is_outer || generator->is_outer,
                              generator->has_position,
                              generator->form != EXPLODE || list->type->id == HR_MAP};
    const uint32_t first = plan.column + 1,
                   added = plan.has_position + (plan.is_spread ? element->field_count : 1);
    if (names.count > 0 && names.count != added)
        return HR_FAIL_QUERY(
            planner->binding.err, names.items[0].place, "UDTF_ALIAS_NUMBER_MISMATCH",
            "\"%s\" gives %u columns here, but %u are named", generator->name, added, names.count);
    hr_item *items = hr_column_items(binder, relation, 1, place);
    hr_field *fields = HR_PLANNER_NEW(planner, hr_field, first + added);
    hr_traits *traits = HR_PLANNER_NEW(planner, hr_traits, first + added);
    if (items == NULL || fields == NULL || traits == NULL) return HR_ERR_MEMORY;
    memmove(items, items + 1, plan.column * sizeof *items);
    items[plan.column] = (hr_item){list, "#list"};
    HR_TRY(hr_bind_projection(binder, relation, items, first, place));
    memcpy(fields, relation->node->schema->fields, first * sizeof *fields);
    memcpy(traits, relation->traits, first * sizeof *traits);
    traits[plan.column] = (hr_traits){.is_hidden = true, .needs_qualifier = true};
    for (uint32_t i = 0; i < added; i++) {
        hr_field *field = &fields[first + i];
        if (i < plan.has_position)
            *field = (hr_field){"pos", hr_type_of(HR_INT)};
        else
            *field = plan.is_spread ? element->fields[i - plan.has_position]
                                    : (hr_field){"col", element};
        if (names.count > 0) field->name = names.items[i].text;
        traits[first + i] = (hr_traits){++binder->origins, .qualifier = alias};
    }
    *relation = (hr_relation){
        hr_node_over(planner, HR_NODE_GENERATE, relation->node,
                     hr_type_struct(planner->binding.arena, fields, first + added), place),
        traits};
    if (relation->node == NULL) return hr_planner_failure(planner);
    relation->node->generate = plan;
    return HR_OK;
}

hr_status hr_generate_positions(hr_binder *binder, hr_relation *relation, hr_expr *list) {
    return generate(binder, relation, hr_find_generator("posexplode"), list, false,
                    (hr_ast_names){0}, NULL, list->place);
}

hr_status hr_bind_lateral(hr_binder *binder, const hr_ast_table *table, hr_relation *out) {
    const hr_generator *generator = hr_find_generator(table->name);
    if (generator == NULL)
        return HR_FAIL_QUERY(binder->planner.binding.err, table->place,
                             "UNSUPPORTED_GENERATOR.NOT_GENERATOR",
                             "\"%s\" is not a generator, such as explode", table->name);
    HR_TRY(hr_bind_table(binder, table->left, table->place, out));
    hr_select select = {0};
    const hr_scope scope = {binder, out, &select, HR_CLAUSE_CONSTANT};
    hr_expr *list = hr_bind_list(&scope, generator, table->args, table->place);
    if (list == NULL) return hr_planner_failure(&binder->planner);
    return generate(binder, out, generator, list, table->join_kind == HR_JOIN_LEFT, table->columns,
                    table->alias, table->place);
}

hr_status hr_bind_generators(const hr_scope *scope, hr_relation *relation) {
    hr_buffer items = {0};
    HR_FOR_EACH_ITEM (hr_item, item, &scope->select->items) {
        if (item->generator == NULL) {
            HR_TRY(hr_scope_append(scope, &items, item, sizeof *item));
            continue;
        }
        const hr_ast *ast = item->ast;
        const hr_name alias = {ast->alias, ast->place};
        const uint32_t first = relation->node->schema->field_count + 1;
        HR_TRY(generate(scope->binder, relation, item->generator, item->expr, false,
                        ast->alias != NULL ? (hr_ast_names){&alias, 1} : ast->aliases, NULL,
                        ast->place));
        const hr_type *schema = relation->node->schema;
        for (uint32_t i = first; i < schema->field_count; i++)
            HR_TRY(hr_scope_append(
                scope, &items,
                &(hr_item){hr_schema_column(hr_scope_planner(scope), schema, i, ast->place),
                           schema->fields[i].name, ast},
                sizeof(hr_item)));
    }
    scope->select->items = items;
    return HR_OK;
}
