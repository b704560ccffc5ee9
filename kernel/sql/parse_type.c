/* parse_type.c: the names of types, and schemas in DDL. */
#include "kernel/data/number.h"
#include "kernel/sql/parser.h"

static const struct type_name {
    const char *name;
    hr_type_id id;
} type_names[] = {
    {"STRING", HR_STRING},
    {"VARCHAR", HR_STRING},
    {"CHAR", HR_STRING},
    {"CHARACTER", HR_STRING},
    {"BINARY", HR_BINARY},
    {"BOOLEAN", HR_BOOLEAN},
    {"TINYINT", HR_TINYINT},
    {"BYTE", HR_TINYINT},
    {"SMALLINT", HR_SMALLINT},
    {"SHORT", HR_SMALLINT},
    {"INT", HR_INT},
    {"INTEGER", HR_INT},
    {"BIGINT", HR_BIGINT},
    {"LONG", HR_BIGINT},
    {"FLOAT", HR_FLOAT},
    {"REAL", HR_FLOAT},
    {"DOUBLE", HR_DOUBLE},
    {"DECIMAL", HR_DECIMAL},
    {"DEC", HR_DECIMAL},
    {"NUMERIC", HR_DECIMAL},
    {"DATE", HR_DATE},
    {"TIMESTAMP", HR_TIMESTAMP},
    {"TIMESTAMP_LTZ", HR_TIMESTAMP},
    {"TIMESTAMP_NTZ", HR_TIMESTAMP_NTZ},
    {"INTERVAL", HR_DAY_TIME},
    {"VOID", HR_VOID},
    {"ARRAY", HR_ARRAY},
    {"MAP", HR_MAP},
    {"STRUCT", HR_STRUCT},
};

static const hr_refusal other_types[] = {
    {"VARIANT", NULL, "the type VARIANT"},
    {"TIME", NULL, "the type TIME"},
    {"GEOMETRY", NULL, "the type GEOMETRY"},
    {"GEOGRAPHY", NULL, "the type GEOGRAPHY"},
    {0},
};

static const hr_type *refuse_unknown(hr_parser *parser) {
    /* What other databases call Spark's types. */
    static const char *const foreign[][2] = {
        {"TEXT", "STRING"},        {"STR", "STRING"},     {"BOOL", "BOOLEAN"},
        {"INT64", "BIGINT"},       {"BYTES", "BINARY"},   {"FLOAT64", "DOUBLE"},
        {"DATETIME", "TIMESTAMP"}, {"NUMBER", "DECIMAL"},
    };
    const hr_token *token = parser->token;
    if (!hr_token_is_name(token)) return hr_parser_expected(parser, "a type");
    hr_suggestion suggestion = {.typed = token->text};
    for (size_t i = 0; i < HR_COUNT_OF(type_names); i++)
        hr_suggestion_offer(&suggestion, type_names[i].name);
    for (size_t i = 0; i < HR_COUNT_OF(foreign); i++)
        if (hr_token_is(token, foreign[i][0])) suggestion.best = foreign[i][1];
    hr_parser_fail(parser, token->place, "UNSUPPORTED_DATATYPE", "there is no type \"%.100s\"",
                   token->text);
    hr_error_suggest(parser->err, &suggestion);
    return NULL;
}

static int64_t parse_size(hr_parser *parser) {
    int64_t size = 0;
    if (parser->token->kind != HR_TOKEN_NUMBER ||
        !hr_parse_int(hr_text_of(parser->token->text), &size))
        hr_parser_expected(parser, "a whole number");
    hr_next(parser);
    return size;
}

static const hr_type *parse_decimal(hr_parser *parser, hr_place place) {
    if (!hr_accept(parser, "(")) return hr_type_of(HR_DECIMAL);
    const int64_t precision = parse_size(parser);
    const int64_t scale = hr_accept(parser, ",") ? parse_size(parser) : 0;
    if (!hr_expect(parser, ")")) return NULL;
    if (precision < 1 || precision > HR_MAX_PRECISION || scale > precision)
        return hr_parser_fail(parser, place, "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                              "a decimal has 1 to %d digits, and no more than that after the point",
                              HR_MAX_PRECISION);
    return hr_type_decimal(parser->arena, (int)precision, (int)scale);
}

/* Outside tables, Spark treats CHAR(n) and VARCHAR(n) as STRING. */
static const hr_type *parse_string_type(hr_parser *parser, const hr_token *name) {
    static const hr_refusal collation[] = {{"COLLATE", NULL, "COLLATE"}, {0}};
    if (!hr_token_is(name, "STRING")) {
        if (!hr_accept(parser, "("))
            return hr_parser_fail(parser, name->place, "DATATYPE_MISSING_SIZE",
                                  "%s needs a length; STRING needs none", name->text);
        parse_size(parser);
        hr_expect(parser, ")");
    }
    hr_parser_refuses(parser, collation);
    return hr_type_of(HR_STRING);
}

static const hr_type *parse_timestamp(hr_parser *parser, hr_type_id id) {
    if (!hr_accept(parser, "WITHOUT")) return hr_type_of(id);
    hr_expect(parser, "TIME");
    hr_expect(parser, "ZONE");
    return hr_type_of(HR_TIMESTAMP_NTZ);
}

/* NOT NULL is accepted, but as in Spark's readers, any value may still be NULL. */
static const hr_type *parse_fields(hr_parser *parser) {
    hr_buffer fields = {0};
    do {
        hr_field field = {.name = hr_parse_name(parser, "the name of a field").text};
        hr_accept(parser, ":");
        field.type = hr_parse_type(parser);
        if (hr_accept(parser, "NOT")) hr_expect(parser, "NULL");
        if (hr_accept(parser, "COMMENT")) hr_parse_string(parser);
        hr_parser_append(parser, &fields, &field, sizeof field);
        if (HR_BUFFER_COUNT(&fields, hr_field) > HR_SQL_MAX_COLUMNS)
            hr_parser_fail(parser, parser->token->place, "QUERY_TOO_COMPLEX",
                           "a struct has more than %d fields", HR_SQL_MAX_COLUMNS);
    } while (hr_accept(parser, ","));
    if (parser->failed) return NULL;
    return hr_type_struct(parser->arena, HR_BUFFER_ITEMS(&fields, hr_field),
                          (uint32_t)HR_BUFFER_COUNT(&fields, hr_field));
}

static const hr_type *parse_nested(hr_parser *parser, hr_type_id id, const hr_token *name) {
    if (id == HR_STRUCT && hr_accept(parser, "<>"))
        return hr_type_struct(parser->arena, &(hr_field){0}, 0);
    if (!hr_accept(parser, "<"))
        return hr_parser_fail(parser, name->place, "INCOMPLETE_TYPE_DEFINITION",
                              "%s needs its contents, as in %s", name->text,
                              id == HR_ARRAY ? "ARRAY<INT>"
                              : id == HR_MAP ? "MAP<STRING, INT>"
                                             : "STRUCT<id: INT>");
    const hr_type *type = id == HR_STRUCT ? parse_fields(parser) : hr_parse_type(parser);
    if (id == HR_ARRAY) type = hr_type_array(parser->arena, type);
    if (id == HR_MAP && hr_expect(parser, ","))
        type = hr_type_map(parser->arena, type, hr_parse_type(parser));
    hr_expect(parser, ">");
    return type;
}

static const hr_type *parse_named_type(hr_parser *parser, hr_type_id id) {
    const hr_token *name = hr_next(parser);
    switch (id) {
    case HR_STRING: return parse_string_type(parser, name);
    case HR_DECIMAL: return parse_decimal(parser, name->place);
    case HR_TIMESTAMP: return parse_timestamp(parser, id);
    case HR_DAY_TIME: return hr_parse_interval_type(parser);
    case HR_ARRAY:
    case HR_MAP:
    case HR_STRUCT: return parse_nested(parser, id, name);
    default: return hr_type_of(id);
    }
}

const hr_type *hr_parse_type(hr_parser *parser) {
    if (hr_parser_refuses(parser, other_types)) return NULL;
    for (size_t i = 0; i < HR_COUNT_OF(type_names); i++) {
        if (!hr_token_is(parser->token, type_names[i].name)) continue;
        /* A map is two levels, and a row is one more around whatever it holds. */
        if (!hr_parser_enter(parser, &parser->type_depth, HR_MAX_TYPE_DEPTH / 2, "types"))
            return NULL;
        const hr_type *type = parse_named_type(parser, type_names[i].id);
        parser->type_depth--;
        return hr_parser_check(parser, type) ? type : NULL;
    }
    return refuse_unknown(parser);
}

/* Tells "ARRAY<INT>" or "INT" from the columns "array INT". */
static bool at_lone_type(const hr_parser *parser) {
    static const char *const openers[] = {"<",   "<>",   "(",      "YEAR",   "MONTH",
                                          "DAY", "HOUR", "MINUTE", "SECOND", NULL};
    const hr_token *after = hr_peek(parser, 1);
    if (after->kind == HR_TOKEN_WORD && !hr_token_is(parser->token, "INTERVAL")) return false;
    return after->kind == HR_TOKEN_END || hr_token_in(after, openers);
}

static const hr_type *parse_ddl(hr_lexer *lexer, hr_text ddl) {
    if (hr_lexer_start(lexer, ddl) != HR_OK) return NULL;
    if (hr_lexer_peek(lexer, 0) == '{') {
        hr_error_set(lexer->err, HR_ERR_QUERY, lexer->place, "UNSUPPORTED_FEATURE",
                     "the JSON form is not supported");
        hr_error_hint(lexer->err, "Write it as DDL, such as 'id BIGINT, name STRING'.");
        return NULL;
    }
    if (hr_lexer_statement(lexer) != HR_OK) return NULL;
    hr_parser parser;
    hr_parser_start(&parser, lexer);
    const hr_type *type = at_lone_type(&parser) ? hr_parse_type(&parser) : parse_fields(&parser);
    if (parser.token->kind != HR_TOKEN_END || lexer->at < lexer->end)
        hr_parser_expected(&parser, "\",\" or the end of the schema");
    return hr_parser_check(&parser, type) ? type : NULL;
}

const hr_type *hr_parse_schema(hr_binding *binding, hr_text ddl, hr_place place) {
    hr_lexer lexer = {binding->arena, binding->err, .place = place};
    const hr_type *type = parse_ddl(&lexer, ddl);
    hr_buffer_free(&lexer.tokens);
    if (type == NULL && binding->err->status == HR_ERR_QUERY)
        hr_error_prefix(binding->err, "in the schema: ");
    return type;
}
