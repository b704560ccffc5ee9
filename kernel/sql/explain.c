/* explain.c: a plan as text, a line for each node. */
#include "kernel/sql/rewrite.h"
#include "kernel/sql/spelling.h"

typedef struct field_path {
    const char *name;
    const struct field_path *parent;
} field_path;

static void put_path(hr_buffer *out, const field_path *path) {
    if (path->parent != NULL) {
        put_path(out, path->parent);
        hr_buffer_char(out, '.');
    }
    hr_buffer_string(out, path->name);
}

/* Lists the fields that are read, or those that are not. `*separator` comes before the next. */
static void list_fields(hr_buffer *out, const hr_type *type, const hr_usage *usage, bool read,
                        const field_path *parent, const char **separator) {
    for (uint32_t i = 0; i < type->field_count; i++) {
        const hr_usage *field = hr_usage_field(usage, i);
        const field_path path = {type->fields[i].name, parent};
        if (field != NULL && field->fields != NULL) {
            list_fields(out, type->fields[i].type, field, read, &path, separator);
        } else if ((field != NULL) == read) {
            hr_buffer_string(out, *separator);
            put_path(out, &path);
            *separator = ", ";
        }
    }
}

static void put_usage(hr_buffer *out, const hr_type *type, const hr_usage *usage) {
    const char *separator = " ";
    hr_buffer_string(out, " [reads");
    list_fields(out, type, usage, true, NULL, &separator);
    if (*separator == ' ') hr_buffer_string(out, " nothing");
    separator = "; skips ";
    list_fields(out, type, usage, false, NULL, &separator);
    hr_buffer_char(out, ']');
}

static void put_expr(hr_buffer *out, const hr_expr *expr, const hr_type *input);

static void put_struct(hr_buffer *out, const hr_expr *call, const hr_type *input) {
    const char *separator = "";
    hr_buffer_string(out, "struct(");
    for (uint32_t i = 0; i < call->type->field_count; i++) {
        if (hr_usage_field(call->usage, i) == NULL) continue;
        hr_buffer_string(out, separator);
        put_expr(out, call->args[2 * i + 1], input);
        hr_buffer_printf(out, " AS %s", call->type->fields[i].name);
        separator = ", ";
    }
    hr_buffer_char(out, ')');
}

static void put_call(hr_buffer *out, const hr_expr *call, const hr_type *input) {
    const char *name = call->function->name;
    if (hr_is_call_of(call, "named_struct")) {
        put_struct(out, call, input);
    } else if (hr_is_call_of(call, "cast") || hr_is_call_of(call, "try_cast")) {
        hr_buffer_printf(out, "%s(", name);
        put_expr(out, call->args[0], input);
        hr_buffer_string(out, " AS ");
        hr_type_format(out, call->type);
        hr_buffer_char(out, ')');
    } else {
        const hr_spelling *spelling = hr_spelling_of(name);
        const bool has_schema = hr_is_call_of(call, "from_json") && call->type->id == HR_STRUCT;
        if (spelling == NULL) hr_buffer_printf(out, "%s(", name);
        for (uint32_t i = 0; i < call->arg_count; i++) {
            if (has_schema && i == 1) continue; /* Its fields are listed after the call. */
            hr_buffer_string(out, hr_spelling_before(spelling, i, call->arg_count));
            put_expr(out, call->args[i], input);
        }
        hr_buffer_string(out, spelling != NULL ? spelling->close : ")");
        if (has_schema) put_usage(out, call->type, call->usage);
    }
}

static void put_expr(hr_buffer *out, const hr_expr *expr, const hr_type *input) {
    switch (expr->kind) {
    case HR_EXPR_COLUMN: hr_buffer_string(out, input->fields[expr->index].name); break;
    case HR_EXPR_LITERAL:
        if (expr->secret)
            hr_buffer_string(out, "[redacted]");
        else
            hr_spell_literal(out, expr->value, true);
        break;
    case HR_EXPR_FIELD:
        put_expr(out, expr->args[0], input);
        hr_buffer_printf(out, ".%s", expr->args[0]->type->fields[expr->index].name);
        break;
    case HR_EXPR_CALL: put_call(out, expr, input); break;
    }
}

static void explain_scan(hr_buffer *out, const hr_node *node) {
    hr_buffer_printf(out, " %s%s", node->streaming ? "STREAM " : "", node->scan.source->name);
    if (node->scan.table != NULL) hr_buffer_printf(out, " %s", node->scan.table->name);
    for (const hr_option *option = node->scan.options; option != NULL; option = option->next)
        hr_buffer_printf(out, "%s%s%s%s%s", option == node->scan.options ? " (" : ", ", option->key,
                         *option->key != '\0' ? " = " : "", hr_option_shown(option),
                         option->next == NULL ? ")" : "");
    put_usage(out, node->schema, node->usage);
}

/* The name of the column or field that `expr` passes on, or "". */
static const char *own_name(const hr_expr *expr, const hr_type *input) {
    if (expr->kind == HR_EXPR_FIELD) return expr->args[0]->type->fields[expr->index].name;
    return expr->kind == HR_EXPR_COLUMN ? input->fields[expr->index].name : "";
}

static void explain_project(hr_buffer *out, const hr_node *node) {
    const char *separator = " ";
    for (uint32_t i = 0; i < node->schema->field_count; i++) {
        if (hr_usage_field(node->usage, i) == NULL) continue;
        const char *name = node->schema->fields[i].name;
        hr_buffer_string(out, separator);
        put_expr(out, node->outputs[i], node->input->schema);
        if (strcmp(name, own_name(node->outputs[i], node->input->schema)) != 0)
            hr_buffer_printf(out, " AS %s", name);
        separator = ", ";
    }
    if (*separator == ' ') hr_buffer_string(out, " nothing");
}

static void explain_window(hr_buffer *out, const hr_aggregate *aggregate, const char *time) {
    hr_buffer_printf(out, "window(%s, ", time);
    hr_format_duration(out, aggregate->size_us);
    if (aggregate->slide_us != aggregate->size_us) {
        hr_buffer_string(out, ", every ");
        hr_format_duration(out, aggregate->slide_us);
    }
    if (aggregate->offset_us != 0) {
        hr_buffer_string(out, ", offset by ");
        hr_format_duration(out, aggregate->offset_us);
    }
    hr_buffer_char(out, ')');
}

static void explain_aggregate(hr_buffer *out, const hr_node *node) {
    const hr_aggregate *aggregate = &node->aggregate;
    const hr_type *input = node->input->schema;
    const uint32_t first_call = node->schema->field_count - aggregate->call_count;
    const char *separator = " ";
    for (uint32_t i = 0; i < aggregate->call_count; i++) {
        if (hr_usage_field(node->usage, first_call + i) == NULL) continue;
        hr_buffer_string(out, separator);
        put_expr(out, aggregate->calls[i], input);
        if (aggregate->filters[i] != NULL)
            hr_buffer_printf(out, " FILTER (%s)", own_name(aggregate->filters[i], input));
        hr_buffer_printf(out, " AS %s", node->schema->fields[first_call + i].name);
        separator = ", ";
    }
    for (uint32_t i = 0; i < first_call; i++) {
        hr_buffer_string(out, i == 0 ? " by " : ", ");
        if (i == 0 && aggregate->time == HR_TIME_WINDOW)
            explain_window(out, aggregate, input->fields[aggregate->time_column].name);
        else
            hr_buffer_string(out, node->schema->fields[i].name);
    }
    if (node->streaming)
        hr_buffer_string(out, aggregate->expires ? " [the watermark closes groups]"
                                                 : " [groups are kept for ever]");
}

static void explain_expect(hr_buffer *out, const hr_node *node) {
    static const char *const actions[] = {[HR_VIOLATION_KEEP] = "count",
                                          [HR_VIOLATION_DROP] = "drop",
                                          [HR_VIOLATION_FAIL] = "fail",
                                          [HR_VIOLATION_REQUIRED] = "fail"};
    for (uint32_t i = 0; i < node->expect.count; i++) {
        const hr_expectation *item = &node->expect.items[i];
        hr_buffer_printf(out, "%s %s: ", i > 0 ? ";" : "", item->name);
        put_expr(out, item->condition, node->input->schema);
        hr_buffer_printf(out, " [or %s]", actions[item->action]);
    }
}

void hr_sql_explain(const hr_node *root, int indent, hr_buffer *out) {
    for (const hr_node *node = root; node != NULL; node = node->input) {
        hr_buffer_printf(out, "%*s%s", indent, "", hr_node_name(node->kind));
        if (node->input == NULL) {
            explain_scan(out, node);
        } else if (node->kind == HR_NODE_PROJECT) {
            explain_project(out, node);
        } else if (node->kind == HR_NODE_AGGREGATE) {
            explain_aggregate(out, node);
        } else if (node->kind == HR_NODE_EXPECT) {
            explain_expect(out, node);
        } else if (node->kind == HR_NODE_FILTER) {
            hr_buffer_char(out, ' ');
            put_expr(out, node->condition, node->input->schema);
        } else {
            hr_buffer_printf(out, " %s, delay ", node->schema->fields[node->watermark.column].name);
            hr_format_duration(out, node->watermark.delay_us);
        }
        hr_buffer_char(out, '\n');
    }
}
