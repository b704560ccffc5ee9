/* parse_dataset.c: streaming tables and views, with their columns and constraints. */
#include "kernel/sql/parser.h"

#define MAX_CONSTRAINTS 1000

static hr_constraint parse_constraint(hr_parser *parser) {
    static const hr_refusal other_kinds[] = {
        {"PRIMARY", "KEY", "PRIMARY KEY"},
        {"FOREIGN", "KEY", "FOREIGN KEY"},
        {"CHECK", NULL, "CHECK", "Write EXPECT (condition) ON VIOLATION FAIL UPDATE."},
        {0},
    };
    hr_constraint constraint = {hr_parse_name(parser, "the name of the constraint")};
    hr_parser_refuses(parser, other_kinds);
    hr_expect(parser, "EXPECT");
    hr_expect(parser, "(");
    constraint.condition = hr_parse_expression(parser);
    hr_expect(parser, ")");
    if (!hr_accept(parser, "ON") || !hr_expect(parser, "VIOLATION")) return constraint;
    if (hr_accept(parser, "DROP") && hr_expect(parser, "ROW"))
        constraint.action = HR_VIOLATION_DROP;
    else if (hr_accept(parser, "FAIL") && hr_expect(parser, "UPDATE"))
        constraint.action = HR_VIOLATION_FAIL;
    else
        hr_parser_expected(parser, "DROP ROW or FAIL UPDATE");
    return constraint;
}

static hr_column_definition parse_column(hr_parser *parser) {
    static const hr_refusal other_clauses[] = {
        {"GENERATED", NULL, "a GENERATED column", "Compute it in the flow's SELECT."},
        {"DEFAULT", NULL, "a column's DEFAULT", "Use coalesce in the flow's SELECT."},
        {"MASK", NULL, "a column's MASK"},
        {"PRIMARY", "KEY", "PRIMARY KEY"},
        {"REFERENCES", NULL, "REFERENCES"},
        {0},
    };
    hr_parser_refuses(parser, other_clauses + 3);
    hr_column_definition column = {hr_parse_name(parser, "the name of a column")};
    if (hr_at(parser, ",") || hr_at(parser, ")") || hr_at(parser, "COMMENT"))
        hr_parser_unsupported(parser, "a column without a type",
                              "Give its type, or leave the list out and name it in the SELECT.");
    column.type = hr_parse_type(parser);
    while (!hr_parser_refuses(parser, other_clauses)) {
        if (hr_accept(parser, "NOT"))
            column.is_required = hr_expect(parser, "NULL");
        else if (hr_accept(parser, "COMMENT"))
            column.comment = hr_parse_comment(parser);
        else
            break;
    }
    return column;
}

/* Refuses a name that `*seen` has already, and adds it. */
static void note_name(hr_parser *parser, const hr_option **seen, hr_name name, const char *what,
                      const char *error_class) {
    if (parser->failed) return;
    if (hr_option_find(*seen, name.text) != NULL)
        hr_parser_fail(parser, name.place, error_class, "%s \"%s\" is given twice", what,
                       name.text);
    *seen = hr_option_push(parser->arena, *seen, name.text, "", name.place);
    hr_parser_check(parser, *seen);
}

static void parse_elements(hr_parser *parser, hr_statement *statement) {
    hr_buffer columns = {0}, constraints = {0};
    const hr_option *column_names = NULL, *constraint_names = NULL;
    do {
        if (hr_at(parser, "CONSTRAINT") && hr_token_is_name(hr_peek(parser, 2))) {
            hr_next(parser);
            const hr_constraint constraint = parse_constraint(parser);
            note_name(parser, &constraint_names, constraint.name, "constraint", NULL);
            hr_parser_append(parser, &constraints, &constraint, sizeof constraint);
        } else if (statement->kind == HR_STATEMENT_VIEW) {
            hr_parser_unsupported(parser, "a temporary view's list of columns",
                                  "Name the columns in its SELECT.");
        } else {
            const hr_column_definition column = parse_column(parser);
            note_name(parser, &column_names, column.name, "column", "COLUMN_ALREADY_EXISTS");
            hr_parser_append(parser, &columns, &column, sizeof column);
        }
        statement->column_count = (uint32_t)HR_BUFFER_COUNT(&columns, hr_column_definition);
        statement->constraint_count = (uint32_t)HR_BUFFER_COUNT(&constraints, hr_constraint);
        if (statement->column_count > HR_SQL_MAX_COLUMNS ||
            statement->constraint_count > MAX_CONSTRAINTS)
            hr_parser_fail(parser, parser->token->place, "QUERY_TOO_COMPLEX",
                           "a dataset has at most %d columns and %d constraints",
                           HR_SQL_MAX_COLUMNS, MAX_CONSTRAINTS);
        /* Lakeflow's own examples leave the comma out before a constraint. */
    } while (hr_accept(parser, ",") || hr_at(parser, "CONSTRAINT"));
    hr_expect(parser, ")");
    statement->columns = HR_BUFFER_ITEMS(&columns, hr_column_definition);
    statement->constraints = HR_BUFFER_ITEMS(&constraints, hr_constraint);
}

/* The keys are the names, in order. */
static const hr_option *parse_column_list(hr_parser *parser) {
    const hr_option *reversed = NULL, *names = NULL;
    hr_expect(parser, "(");
    for (int count = 0; count == 0 || hr_accept(parser, ","); count++) {
        note_name(parser, &reversed, hr_parse_dotted_name(parser, "the name of a column"), "column",
                  "COLUMN_ALREADY_EXISTS");
        if (hr_at(parser, "("))
            hr_parser_unsupported(parser, "an expression in a list of columns",
                                  "Compute it as a column in the SELECT, and list that.");
        if (count == HR_SQL_MAX_KEYS)
            hr_parser_fail(parser, parser->token->place, "QUERY_TOO_COMPLEX",
                           "more than %d columns are listed", HR_SQL_MAX_KEYS);
    }
    hr_expect(parser, ")");
    for (; reversed != NULL; reversed = reversed->next)
        hr_parser_check(parser, names = hr_option_copy(parser->arena, names, reversed));
    return names;
}

static void parse_table_clauses(hr_parser *parser, hr_statement *statement) {
    static const hr_refusal other_clauses[] = {
        {"LOCATION", NULL, "LOCATION",
         "Tables are kept in the storage folder; a delta sink has a path."},
        {"SCHEDULE", NULL, "SCHEDULE",
         "Set pipelines.trigger.interval, and run with --continuous."},
        {"TRIGGER", NULL, "TRIGGER ON UPDATE", "Run the pipeline with --continuous."},
        {"WITH", "ROW", "WITH ROW FILTER"},
        {"DEPENDS", NULL, "DEPENDS ON for a dataset", "Give it to a flow of its own: CREATE FLOW."},
        {0},
    };
    bool comment = false, options = false, properties = false, partitions = false, format = false;
    while (!hr_parser_refuses(parser, other_clauses)) {
        if (hr_accept_clause(parser, "COMMENT", &comment))
            statement->comment = hr_parse_comment(parser);
        else if (hr_accept_clause(parser, "OPTIONS", &options))
            statement->options = hr_parse_options(parser);
        else if (hr_accept_clause(parser, "TBLPROPERTIES", &properties))
            statement->properties = hr_parse_options(parser);
        else if (hr_accept_clause(parser, "PARTITIONED", &partitions) && hr_expect(parser, "BY"))
            statement->partitioned_by = parse_column_list(parser);
        else if (hr_accept_clause(parser, "CLUSTER", &statement->is_clustered) &&
                 hr_expect(parser, "BY"))
            (void)(hr_accept(parser, "AUTO") || parse_column_list(parser));
        else if (hr_accept_clause(parser, "USING", &format))
            hr_expect(parser, "DELTA");
        else
            return;
    }
}

static bool parse_view(hr_parser *parser, hr_statement *statement) {
    static const hr_refusal other_clauses[] = {
        {"TBLPROPERTIES", NULL, "TBLPROPERTIES"},
        {"USING", NULL, "CREATE TEMPORARY VIEW ... USING",
         "Write CREATE TEMPORARY VIEW name AS query."},
        {0},
    };
    statement->kind = HR_STATEMENT_VIEW;
    statement->name = hr_parse_name(parser, "the name of the view");
    if (hr_at(parser, "."))
        hr_parser_fail(parser, statement->name.place, "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS",
                       "a temporary view's name has only one part");
    if (hr_accept(parser, "(")) parse_elements(parser, statement);
    if (hr_accept(parser, "COMMENT")) statement->comment = hr_parse_comment(parser);
    hr_parser_refuses(parser, other_clauses);
    return hr_expect(parser, "AS");
}

static bool parse_table(hr_parser *parser, hr_statement *statement, hr_statement_kind kind) {
    statement->kind = kind;
    if (hr_token_is(hr_peek(parser, 1), "NOT") && hr_accept(parser, "IF"))
        (void)(hr_expect(parser, "NOT") && hr_expect(parser, "EXISTS"));
    statement->name = hr_parse_dotted_name(parser, "a name");
    if (hr_accept(parser, "(")) parse_elements(parser, statement);
    parse_table_clauses(parser, statement);
    return kind == HR_STATEMENT_TABLE ? hr_accept(parser, "AS") : hr_expect(parser, "AS");
}

/* LIVE is Delta Live Tables' older spelling. No catalog lists a dataset, so each is PRIVATE. */
bool hr_parse_dataset(hr_parser *parser, hr_statement *statement) {
    static const char use_view[] = "Write CREATE TEMPORARY VIEW, or CREATE MATERIALIZED VIEW.";
    static const hr_refusal others[] = {
        {"TABLE", NULL, "CREATE TABLE",
         "Write CREATE STREAMING TABLE or CREATE MATERIALIZED VIEW."},
        {"GLOBAL", NULL, "CREATE GLOBAL TEMPORARY VIEW", use_view},
        {"VIEW", NULL, "CREATE VIEW", use_view},
        {"FUNCTION", NULL, "CREATE FUNCTION"},
        {0},
    };
    const bool is_temporary = hr_accept(parser, "TEMPORARY") || hr_accept(parser, "TEMP");
    if (!is_temporary) hr_accept(parser, "PRIVATE");
    const bool is_streaming = hr_accept(parser, "STREAMING"), is_live = hr_accept(parser, "LIVE");
    if ((is_temporary || is_live) && hr_accept(parser, "VIEW"))
        return parse_view(parser, statement);
    if ((is_streaming || is_live) && hr_expect(parser, "TABLE"))
        return parse_table(parser, statement,
                           is_streaming ? HR_STATEMENT_TABLE : HR_STATEMENT_MATERIALIZED_VIEW);
    if (hr_accept(parser, "MATERIALIZED") && hr_expect(parser, "VIEW"))
        return parse_table(parser, statement, HR_STATEMENT_MATERIALIZED_VIEW);
    if (!hr_parser_refuses(parser, others))
        hr_parser_expected(parser,
                           "STREAMING TABLE, MATERIALIZED VIEW, TEMPORARY VIEW, SINK or FLOW");
    return false;
}
