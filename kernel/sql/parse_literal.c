/* parse_literal.c: numbers, strings and typed literals, to one-row columns. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/number.h"
#include "kernel/sql/parser.h"

static hr_ast *literal(hr_parser *parser, const hr_column *value, hr_place place) {
    hr_parser_check(parser, value);
    hr_ast *ast = hr_ast_new(parser, HR_AST_LITERAL, NULL, place, NULL, 0);
    if (ast != NULL) ast->value = value;
    return ast;
}

static hr_builder *new_builder(hr_parser *parser, const hr_type *type) {
    if (!hr_parser_check(parser, type)) return NULL;
    hr_builder *builder = hr_builder_new(parser->arena, type, &hr_usage_all, 1);
    return hr_parser_check(parser, builder) ? builder : NULL;
}

static hr_ast *fixed_literal(hr_parser *parser, const hr_type *type, const void *value, size_t size,
                             hr_place place) {
    hr_builder *builder = new_builder(parser, type);
    if (builder == NULL) return NULL;
    hr_builder_fixed(builder, value, size);
    return literal(parser, hr_builder_finish(builder), place);
}

hr_ast *hr_ast_integer(hr_parser *parser, const hr_type *type, int64_t value, hr_place place) {
    hr_builder *builder = new_builder(parser, type);
    if (builder == NULL) return NULL;
    if (type->id == HR_BOOLEAN)
        hr_builder_bool(builder, value != 0);
    else
        hr_builder_integer(builder, value);
    return literal(parser, hr_builder_finish(builder), place);
}

hr_ast *hr_ast_string(hr_parser *parser, const hr_token *token) {
    hr_builder *builder = new_builder(parser, hr_type_of(HR_STRING));
    if (builder == NULL) return NULL;
    hr_builder_bytes(builder, token->text, token->size);
    return literal(parser, hr_builder_finish(builder), token->place);
}

/* ---- Numbers. `text` has the sign, and is followed by the suffix. ---- */

static hr_ast *out_of_range(hr_parser *parser, hr_text text, hr_type_id id, hr_place place) {
    return hr_parser_fail(parser, place, "INVALID_NUMERIC_LITERAL_RANGE",
                          "%.100s is outside the range of %s", text.data,
                          hr_type_name(parser->arena, hr_type_of(id)));
}

static hr_ast *decimal_literal(hr_parser *parser, hr_text text, hr_place place) {
    long digits = 0, scale = 0;
    bool fraction = false;
    size_t at = text.data[0] == '-';
    for (; hr_is_digit(text.data[at]) || text.data[at] == '.'; at++) {
        scale += fraction;
        fraction |= text.data[at] == '.';
        digits += text.data[at] != '.' && (digits > 0 || text.data[at] != '0');
    }
    if (at < text.size) {
        const long exponent = strtol(text.data + at + 1, NULL, 10);
        scale -= HR_MAX(HR_MIN(exponent, INT32_MAX), INT32_MIN);
    }
    digits = HR_MAX(digits, 1);
    const long precision = scale < 0 ? digits - scale : HR_MAX(digits, scale);
    if (precision > HR_MAX_PRECISION)
        return hr_parser_fail(parser, place, "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                              "this number has %ld digits, and a decimal holds at most %d",
                              precision, HR_MAX_PRECISION);
    const hr_type *type = hr_type_decimal(parser->arena, (int)precision, (int)HR_MAX(scale, 0));
    hr_int128 value = 0;
    if (hr_parser_check(parser, type) && hr_parse_decimal(text, type, &value) != HR_DECIMAL_OK)
        return out_of_range(parser, text, HR_DECIMAL, place);
    return fixed_literal(parser, type, &value, sizeof value, place);
}

static hr_ast *floating_literal(hr_parser *parser, hr_text text, hr_type_id id, hr_place place) {
    float narrow;
    double wide;
    if (id == HR_FLOAT && hr_parse_float(text, &narrow) && isfinite(narrow))
        return fixed_literal(parser, hr_type_of(id), &narrow, sizeof narrow, place);
    if (id == HR_DOUBLE && hr_parse_double(text, &wide) && isfinite(wide))
        return fixed_literal(parser, hr_type_of(id), &wide, sizeof wide, place);
    return out_of_range(parser, text, id, place);
}

static bool parse_integer(hr_text text, hr_type_id id, int64_t *value) {
    const int64_t max = INT64_MAX >> (64 - 8 * hr_type_width(hr_type_of(id)));
    return hr_parse_int(text, value) && *value <= max && *value >= -max - 1;
}

static hr_ast *parse_number(hr_parser *parser) {
    static const struct {
        const char *suffix;
        hr_type_id id;
    } suffixes[] = {{"BD", HR_DECIMAL}, {"D", HR_DOUBLE},   {"F", HR_FLOAT},
                    {"L", HR_BIGINT},   {"S", HR_SMALLINT}, {"Y", HR_TINYINT}};
    const hr_place place = parser->token->place;
    const bool negative = hr_accept(parser, "-");
    const char *written = hr_next(parser)->text;
    if (negative) written = hr_arena_printf(parser->arena, "-%s", written);
    if (!hr_parser_check(parser, written)) return NULL;
    const hr_text text = {written, strspn(written, "0123456789.eE+-")};

    hr_type_id id = strpbrk(written, "eE") != NULL ? HR_DOUBLE : HR_VOID;
    for (size_t i = 0; i < HR_COUNT_OF(suffixes); i++)
        if (strcasecmp(written + text.size, suffixes[i].suffix) == 0) id = suffixes[i].id;
    int64_t value;
    if (id == HR_VOID)
        id = parse_integer(text, HR_INT, &value)      ? HR_INT
             : parse_integer(text, HR_BIGINT, &value) ? HR_BIGINT
                                                      : HR_DECIMAL;
    if (id == HR_DECIMAL) return decimal_literal(parser, text, place);
    if (id == HR_FLOAT || id == HR_DOUBLE) return floating_literal(parser, text, id, place);
    if (!parse_integer(text, id, &value)) return out_of_range(parser, text, id, place);
    return hr_ast_integer(parser, hr_type_of(id), value, place);
}

/* ---- A type's name and a string ---- */

static const struct typed_literal {
    const char *keyword;
    hr_type_id id;
} typed_literals[] = {
    {"DATE", HR_DATE},
    {"TIMESTAMP", HR_TIMESTAMP},
    {"TIMESTAMP_LTZ", HR_TIMESTAMP},
    {"TIMESTAMP_NTZ", HR_TIMESTAMP_NTZ},
    {"X", HR_BINARY},
};

static const struct typed_literal *find_typed_literal(const hr_token *token) {
    for (size_t i = 0; i < HR_COUNT_OF(typed_literals); i++)
        if (hr_token_is(token, typed_literals[i].keyword)) return &typed_literals[i];
    return NULL;
}

/* An odd number of digits has a zero put before it. */
static hr_ast *binary_literal(hr_parser *parser, hr_text hex, hr_place place) {
    hr_builder *builder = new_builder(parser, hr_type_of(HR_BINARY));
    if (builder == NULL) return NULL;
    int byte = 0;
    for (size_t i = 0; i < hex.size; i++) {
        byte = byte % 16 * 16 + hr_hex_digit(hex.data[i]);
        if ((hex.size - i) % 2 == 1) hr_buffer_char(&builder->bytes, (char)byte);
    }
    hr_builder_end_bytes(builder);
    return literal(parser, hr_builder_finish(builder), place);
}

static hr_ast *parse_typed(hr_parser *parser, const struct typed_literal *form) {
    const hr_place place = hr_next(parser)->place;
    const hr_token string = hr_parse_string(parser);
    const hr_text text = {string.text, string.size};
    int32_t days;
    int64_t time_us;
    if (form->id == HR_BINARY) {
        if (strspn(text.data, "0123456789abcdefABCDEF") == text.size)
            return binary_literal(parser, text, place);
    } else if (form->id == HR_DATE) {
        if (hr_parse_date(text, &days))
            return hr_ast_integer(parser, hr_type_of(HR_DATE), days, place);
    } else if (hr_parse_timestamp(text, form->id, &time_us)) {
        hr_ast *ast = hr_ast_integer(parser, hr_type_of(form->id), time_us, place);
        if (ast != NULL && form->id == HR_TIMESTAMP) ast->name = text.data;
        return ast;
    }
    return hr_parser_fail(parser, place, "INVALID_TYPED_LITERAL", "'%.100s' is not a valid %s",
                          text.data, form->id == HR_BINARY ? "run of hex digits" : form->keyword);
}

bool hr_at_literal(const hr_parser *parser) {
    static const char *const words[] = {"NULL", "TRUE", "FALSE", NULL};
    const hr_token *token = parser->token, *after = hr_peek(parser, 1);
    if (token->kind == HR_TOKEN_STRING || token->kind == HR_TOKEN_NUMBER) return true;
    if (hr_token_is(token, "-")) return after->kind == HR_TOKEN_NUMBER;
    if (hr_token_is(token, "INTERVAL")) return hr_at_interval(parser);
    if (after->kind == HR_TOKEN_STRING && (find_typed_literal(token) || hr_token_is(token, "TIME")))
        return true;
    return hr_token_in(token, words);
}

static hr_ast *parse_any_literal(hr_parser *parser) {
    const hr_token *token = parser->token;
    if (token->kind == HR_TOKEN_STRING) {
        const hr_token string = hr_parse_string(parser);
        return hr_ast_string(parser, &string);
    }
    if (token->kind != HR_TOKEN_WORD) return parse_number(parser);
    if (hr_at(parser, "INTERVAL")) return hr_parse_interval_literal(parser);
    if (hr_at(parser, "TIME")) return hr_parser_unsupported(parser, "the type TIME", NULL);
    const struct typed_literal *form = find_typed_literal(token);
    if (form != NULL) return parse_typed(parser, form);
    hr_next(parser);
    if (hr_token_is(token, "NULL"))
        return literal(parser, hr_column_nulls(parser->arena, hr_type_of(HR_VOID), 1),
                       token->place);
    return hr_ast_integer(parser, hr_type_of(HR_BOOLEAN), hr_token_is(token, "TRUE"), token->place);
}

hr_ast *hr_parse_literal(hr_parser *parser) {
    const hr_token *token = parser->token;
    hr_ast *ast = parse_any_literal(parser);
    for (; ast != NULL && token < parser->token; token++) ast->secret |= token->secret;
    return ast;
}
