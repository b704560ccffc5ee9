/* parse_query.c: WITH, SELECT and its clauses, and what may stand after FROM. */
#include "kernel/sql/parser.h"

static const hr_refusal after_table[] = {
    {",", NULL, "a join of several tables after FROM"},
    {"JOIN", NULL, "JOIN"},
    {"INNER", NULL, "INNER JOIN"},
    {"LEFT", NULL, "LEFT JOIN"},
    {"RIGHT", NULL, "RIGHT JOIN"},
    {"FULL", NULL, "FULL JOIN"},
    {"CROSS", NULL, "CROSS JOIN"},
    {"NATURAL", NULL, "NATURAL JOIN"},
    {"SEMI", NULL, "SEMI JOIN"},
    {"ANTI", NULL, "ANTI JOIN"},
    {"LATERAL", NULL, "LATERAL VIEW"},
    {"PIVOT", NULL, "PIVOT"},
    {"UNPIVOT", NULL, "UNPIVOT"},
    {"TABLESAMPLE", NULL, "TABLESAMPLE"},
    {0},
};

static const hr_refusal after_query[] = {
    {"UNION", NULL, "UNION", "Several flows may write to one sink."},
    {"INTERSECT", NULL, "INTERSECT"},
    {"EXCEPT", NULL, "EXCEPT between queries"},
    {"MINUS", NULL, "MINUS"},
    {"ORDER", "BY", "ORDER BY"},
    {"SORT", "BY", "SORT BY"},
    {"CLUSTER", "BY", "CLUSTER BY"},
    {"DISTRIBUTE", "BY", "DISTRIBUTE BY"},
    {"LIMIT", NULL, "LIMIT"},
    {"OFFSET", NULL, "OFFSET"},
    {"WINDOW", NULL, "the WINDOW clause"},
    {"QUALIFY", NULL, "QUALIFY"},
    {"|>", NULL, "the pipe operator |>"},
    {0},
};

static const hr_refusal grouping_sets[] = {
    {"ROLLUP", "(", "ROLLUP"},    {"CUBE", "(", "CUBE"},    {"GROUPING", "SETS", "GROUPING SETS"},
    {"WITH", "ROLLUP", "ROLLUP"}, {"WITH", "CUBE", "CUBE"}, {0},
};

bool hr_starts_query(const hr_token *token) {
    static const char *const starts[] = {"SELECT", "WITH", "VALUES", "TABLE", "FROM", NULL};
    return hr_token_in(token, starts);
}

static hr_ast_list parse_list(hr_parser *parser, hr_ast *(*rule)(hr_parser *)) {
    hr_buffer items = {0};
    do hr_parser_push(parser, &items, rule(parser));
    while (hr_accept(parser, ","));
    return hr_ast_list_of(&items);
}

static hr_ast_names parse_column_names(hr_parser *parser) {
    hr_buffer names = {0};
    if (!hr_accept(parser, "(")) return (hr_ast_names){0};
    do {
        const hr_name name = hr_parse_name(parser, "the name of a column");
        hr_parser_append(parser, &names, &name, sizeof name);
    } while (hr_accept(parser, ","));
    hr_expect(parser, ")");
    return (hr_ast_names){HR_BUFFER_ITEMS(&names, hr_name),
                          (uint32_t)HR_BUFFER_COUNT(&names, hr_name)};
}

static void parse_table_alias(hr_parser *parser, hr_ast_table *table) {
    if (table->alias != NULL) return;
    table->alias = hr_parse_alias(parser);
    if (table->alias != NULL) table->columns = parse_column_names(parser);
}

static void parse_watermark(hr_parser *parser, hr_ast_table *table) {
    if (!hr_accept(parser, "WATERMARK")) return;
    table->event_time = hr_parse_aliased(parser);
    hr_expect(parser, "DELAY");
    hr_expect(parser, "OF");
    if (!hr_at(parser, "INTERVAL"))
        hr_parser_expected(parser, "an interval, such as INTERVAL 10 SECONDS");
    table->delay = hr_parse_interval_literal(parser);
}

/* format.`path`. A table's name has none of these characters. */
static bool parse_path(hr_parser *parser, hr_ast_table *table) {
    const hr_token *path = hr_peek(parser, 2);
    if (!hr_token_is(hr_peek(parser, 1), ".") || path->kind != HR_TOKEN_QUOTED_NAME ||
        strpbrk(path->text, "/.*") == NULL)
        return false;
    const char *name = hr_arena_printf(parser->arena, "read_%s", parser->token->text);
    if (!hr_parser_check(parser, name) ||
        !hr_token_in(parser->token,
                     (const char *[]){"DELTA", "JSON", "CSV", "TEXT", "PARQUET", NULL}))
        return false;
    hr_buffer args = {0};
    hr_parser_push(parser, &args, hr_ast_string(parser, path));
    *table = (hr_ast_table){HR_TABLE_FUNCTION, parser->token->place, table->stream, name,
                            hr_ast_list_of(&args)};
    for (int i = 0; i < 3; i++) hr_next(parser);
    return true;
}

static void parse_table_options(hr_parser *parser, hr_ast_table *table) {
    const char *key = NULL;
    if (hr_token_is(hr_peek(parser, 1), "AS") && hr_token_is(hr_peek(parser, 2), "OF"))
        key = hr_accept(parser, "VERSION")     ? "versionAsOf"
              : hr_accept(parser, "TIMESTAMP") ? "timestampAsOf"
                                               : NULL;
    const hr_token *value = hr_peek(parser, 2);
    if (key != NULL && value->kind != HR_TOKEN_NUMBER && value->kind != HR_TOKEN_STRING)
        hr_parser_fail(parser, value->place, "INVALID_TIME_TRAVEL_SPEC",
                       "AS OF takes a number or a string");
    for (int i = 0; key != NULL && i < 3; i++) hr_next(parser);
    if (hr_token_is(hr_peek(parser, 1), "(") && hr_accept(parser, "WITH"))
        table->options = hr_parse_options(parser);
    if (key == NULL) return;
    table->options = hr_option_push(parser->arena, table->options, key, value->text, value->place);
    hr_parser_check(parser, table->options);
}

static void parse_named_table(hr_parser *parser, hr_ast_table *table) {
    if (hr_at_clause_keyword(parser)) hr_parser_expected(parser, "a source");
    if (parse_path(parser, table)) return;
    const hr_name name =
        hr_parse_dotted_name(parser, "a table, or a source such as read_kafka(...)");
    table->name = name.text;
    table->place = name.place;
    table->kind = hr_at(parser, "(") ? HR_TABLE_FUNCTION : HR_TABLE_NAME;
    if (table->kind == HR_TABLE_FUNCTION) table->args = hr_parse_arguments(parser);
}

static hr_ast_table *parse_table(hr_parser *parser) {
    static const hr_refusal lateral[] = {{"LATERAL", NULL, "LATERAL"}, {0}};
    hr_ast_table *table = HR_ARENA_NEW(parser->arena, hr_ast_table, 1);
    if (!hr_parser_check(parser, table) || hr_parser_refuses(parser, lateral)) return NULL;
    table->place = parser->token->place;
    const hr_token *after = hr_peek(parser, 1);
    if (hr_at(parser, "STREAM") && (hr_token_is_name(after) || hr_token_is(after, "("))) {
        hr_next(parser);
        table->stream = true;
        const bool wrapped = hr_accept(parser, "(");
        if (hr_token_is(parser->token, "SELECT"))
            hr_parser_unsupported(parser, "STREAM before a subquery",
                                  "Put STREAM before the source inside it.");
        parse_named_table(parser, table);
        if (wrapped) hr_expect(parser, ")");
    } else if (hr_accept(parser, "VALUES")) {
        table->kind = HR_TABLE_VALUES;
        table->args = parse_list(parser, hr_parse_expression);
    } else if (hr_accept(parser, "(")) {
        table->kind = HR_TABLE_QUERY;
        table->query = hr_parse_query(parser);
        hr_expect(parser, ")");
    } else {
        parse_named_table(parser, table);
    }
    if (table->name != NULL) parse_table_options(parser, table);
    parse_table_alias(parser, table);
    parse_watermark(parser, table);
    parse_table_alias(parser, table);
    hr_parser_refuses(parser, after_table);
    return table;
}

static hr_ast *parse_grouping_key(hr_parser *parser) {
    return hr_parser_refuses(parser, grouping_sets) ? NULL : hr_parse_expression(parser);
}

static void parse_group_by(hr_parser *parser, hr_ast_query *query) {
    query->grouped = hr_expect(parser, "BY");
    const hr_token *after = hr_peek(parser, 1);
    if (hr_at(parser, "ALL") && (after->kind != HR_TOKEN_SYMBOL || hr_token_is(after, ")")))
        query->group_by_all = hr_accept(parser, "ALL");
    else
        query->group_by = parse_list(parser, parse_grouping_key);
    hr_parser_refuses(parser, grouping_sets);
}

static void parse_select(hr_parser *parser, hr_ast_query *query) {
    static const hr_refusal quantifiers[] = {
        {"DISTINCT", NULL, "SELECT DISTINCT", "GROUP BY ALL gives the same rows."},
        {0},
    };
    hr_parser_refuses(parser, quantifiers);
    const hr_token *after = hr_peek(parser, 1);
    if (!hr_token_is(after, ",") && !hr_token_is(after, "FROM") && !hr_token_is(after, "AS"))
        hr_accept(parser, "ALL");
    query->select = parse_list(parser, hr_parse_aliased);
    if (query->from == NULL && hr_accept(parser, "FROM")) query->from = parse_table(parser);
    if (hr_accept(parser, "WHERE")) query->where = hr_parse_expression(parser);
    if (hr_accept(parser, "GROUP")) parse_group_by(parser, query);
    if (hr_accept(parser, "HAVING")) query->having = hr_parse_expression(parser);
}

static void parse_with(hr_parser *parser, hr_ast_query *query) {
    hr_buffer tables = {0};
    if (hr_at(parser, "RECURSIVE") && !hr_token_is(hr_peek(parser, 1), "AS"))
        hr_parser_unsupported(parser, "WITH RECURSIVE", NULL);
    do {
        hr_ast_table table = {.kind = HR_TABLE_QUERY, .place = parser->token->place};
        table.alias = hr_parse_name(parser, "a name for the query").text;
        if (!hr_starts_query(hr_peek(parser, 1))) table.columns = parse_column_names(parser);
        hr_accept(parser, "AS");
        hr_expect(parser, "(");
        table.query = hr_parse_query(parser);
        hr_expect(parser, ")");
        hr_parser_append(parser, &tables, &table, sizeof table);
    } while (hr_accept(parser, ","));
    query->with = HR_BUFFER_ITEMS(&tables, hr_ast_table);
    query->with_count = (uint32_t)HR_BUFFER_COUNT(&tables, hr_ast_table);
}

hr_ast_query *hr_parse_query(hr_parser *parser) {
    hr_ast_query *query = HR_ARENA_NEW(parser->arena, hr_ast_query, 1);
    if (!hr_parser_check(parser, query) ||
        !hr_parser_enter(parser, &parser->query_depth, HR_SQL_MAX_SUBQUERIES, "subqueries"))
        return NULL;
    query->place = parser->token->place;
    if (hr_accept(parser, "WITH")) parse_with(parser, query);
    if (hr_accept(parser, "FROM")) {
        query->from = parse_table(parser);
        if (hr_accept(parser, "SELECT")) parse_select(parser, query);
    } else if (hr_at(parser, "VALUES") || hr_at(parser, "(") || hr_accept(parser, "TABLE")) {
        query->from = parse_table(parser);
    } else if (hr_expect(parser, "SELECT")) {
        parse_select(parser, query);
    }
    hr_parser_refuses(parser, after_query);
    parser->query_depth--;
    return parser->failed ? NULL : query;
}
