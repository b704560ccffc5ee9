/* parse_interval.c: INTERVAL literals, their types, and the durations that window() takes. */
#include <strings.h>

#include "kernel/data/datetime.h"
#include "kernel/sql/parser.h"

typedef struct time_unit {
    const char *name; /* The plural. */
    hr_interval_unit field;
    int64_t size; /* In months or microseconds. */
} time_unit;

/* The first rows are the fields of interval types, in order. */
static const time_unit units[] = {
    {"YEARS", HR_UNIT_YEAR, 12},
    {"MONTHS", HR_UNIT_MONTH, 1},
    {"DAYS", HR_UNIT_DAY, HR_DAY},
    {"HOURS", HR_UNIT_HOUR, HR_HOUR},
    {"MINUTES", HR_UNIT_MINUTE, HR_MINUTE},
    {"SECONDS", HR_UNIT_SECOND, HR_SECOND},
    {"WEEKS", HR_UNIT_DAY, 7 * HR_DAY},
    {"MILLISECONDS", HR_UNIT_SECOND, HR_MILLISECOND},
    {"MICROSECONDS", HR_UNIT_SECOND, 1},
};

/* A sum of amounts of units, such as 1 DAY 2 HOURS. */
typedef struct interval_sum {
    hr_interval_unit first, last;
    hr_int128 value;
    hr_int128 months, days_us; /* Parts of that. */
    size_t terms;
} interval_sum;

static const time_unit *find_unit(hr_text word) {
    for (size_t i = 0; i < HR_COUNT_OF(units); i++) {
        const size_t size = strlen(units[i].name);
        if ((word.size == size || word.size + 1 == size) &&
            strncasecmp(word.data, units[i].name, word.size) == 0)
            return &units[i];
    }
    return NULL;
}

static const time_unit *token_unit(const hr_token *token) {
    return token->kind == HR_TOKEN_WORD ? find_unit(hr_text_of(token->text)) : NULL;
}

static bool counts_months(hr_interval_unit field) { return field <= HR_UNIT_MONTH; }

/* Only seconds may have a fraction. Digits past microseconds are dropped. */
static bool add_amount(interval_sum *sum, hr_text amount, bool negative, const time_unit *unit) {
    const char *at = amount.data, *end = at + amount.size;
    if (at < end && (*at == '-' || *at == '+')) negative ^= *at++ == '-';
    hr_int128 value = 0;
    size_t digits = 0;
    for (; at < end && hr_is_digit(*at) && value <= INT64_MAX; at++, digits++)
        value = value * 10 + (*at - '0');
    value *= unit->size;
    if (at < end && *at == '.' && unit->size == HR_SECOND) {
        int64_t weight = HR_SECOND;
        for (at++; at < end && hr_is_digit(*at); at++, digits++) {
            weight /= 10;
            value += (hr_int128)weight * (*at - '0');
        }
    }
    if (negative) value = -value;
    sum->value += value;
    if (counts_months(unit->field)) sum->months += value;
    if (unit->field == HR_UNIT_DAY) sum->days_us += value;
    sum->first = sum->terms == 0 ? unit->field : HR_MIN(sum->first, unit->field);
    sum->last = HR_MAX(sum->last, unit->field);
    sum->terms++;
    const hr_int128 max = counts_months(sum->last) ? INT32_MAX : INT64_MAX;
    return at == end && digits > 0 && sum->value <= max && sum->value >= -max - 1;
}

static hr_text next_word(hr_text *text) {
    const char *at = text->data, *end = at + text->size;
    while (at < end && (unsigned char)*at <= ' ') at++;
    const char *start = at;
    while (at < end && (unsigned char)*at > ' ') at++;
    *text = (hr_text){at, (size_t)(end - at)};
    return (hr_text){start, (size_t)(at - start)};
}

/* Reads "[interval] amount unit amount unit ...". */
static bool add_text(interval_sum *sum, hr_text text, bool negative) {
    hr_text amount = next_word(&text);
    if (amount.size == 8 && strncasecmp(amount.data, "interval", 8) == 0) amount = next_word(&text);
    do {
        const time_unit *unit = find_unit(next_word(&text));
        if (unit == NULL || !add_amount(sum, amount, negative, unit)) return false;
        amount = next_word(&text);
    } while (amount.size > 0);
    return true;
}

bool hr_parse_fixed_interval(hr_text text, int64_t *value_us) {
    interval_sum sum = {0};
    if (!add_text(&sum, text, false) || counts_months(sum.first)) return false;
    *value_us = (int64_t)sum.value;
    return true;
}

bool hr_parse_calendar_span(hr_text text, hr_calendar_span *span) {
    interval_sum sum = {0};
    if (!add_text(&sum, text, false)) return false;
    const hr_int128 days = sum.days_us / HR_DAY, rest_us = sum.value - sum.months - sum.days_us;
    *span = (hr_calendar_span){(int32_t)sum.months, (int32_t)days, (int64_t)rest_us};
    return span->months == sum.months && span->days == days && span->rest_us == rest_us;
}

static const time_unit *parse_unit(hr_parser *parser, size_t choices) {
    const time_unit *unit = token_unit(parser->token);
    if (unit != NULL && unit < units + choices) {
        hr_next(parser);
        return unit;
    }
    for (size_t i = 0; i < choices; i++) hr_at(parser, units[i].name); /* For the suggestion. */
    return hr_parser_expected(parser, "a unit of time, such as SECONDS");
}

const hr_type *hr_parse_interval_type(hr_parser *parser) {
    const hr_place place = parser->token->place;
    const time_unit *first = parse_unit(parser, HR_UNIT_SECOND + 1);
    const bool ranged = hr_accept(parser, "TO");
    const time_unit *last = ranged ? parse_unit(parser, HR_UNIT_SECOND + 1) : first;
    if (first == NULL || last == NULL) return NULL;
    if (ranged && (first >= last || counts_months(first->field) != counts_months(last->field)))
        return hr_parser_fail(parser, place, "INVALID_INTERVAL_FORMAT",
                              "there is no interval from %s to %s", first->name, last->name);
    const hr_type *type = hr_type_interval(parser->arena, first->field, last->field);
    return hr_parser_check(parser, type) ? type : NULL;
}

static size_t sign_size(const hr_token *token) {
    return hr_token_is(token, "-") || hr_token_is(token, "+");
}

static bool is_amount(const hr_token *token) {
    return token->kind == HR_TOKEN_NUMBER || token->kind == HR_TOKEN_STRING;
}

static bool at_amount_and_unit(const hr_parser *parser, size_t ahead) {
    ahead += sign_size(hr_peek(parser, ahead));
    return is_amount(hr_peek(parser, ahead)) && token_unit(hr_peek(parser, ahead + 1)) != NULL;
}

bool hr_at_interval(const hr_parser *parser) {
    const hr_token *after = hr_peek(parser, 1);
    /* In INTERVAL 10s the amount is lexed as a word; that deserves the literal's error. */
    return is_amount(after) || at_amount_and_unit(parser, 1) ||
           (after->kind == HR_TOKEN_WORD && hr_is_digit(after->text[0]));
}

static const hr_token *parse_amount(hr_parser *parser, bool *negative) {
    *negative = !hr_accept(parser, "+") && hr_accept(parser, "-");
    if (!is_amount(parser->token))
        hr_parser_expected(parser, "an amount and a unit, as in 5 HOURS");
    return hr_next(parser);
}

/* INTERVAL '1 02:03' DAY TO MINUTE, from after the string. */
static hr_ast *parse_ranged(hr_parser *parser, const hr_token *body, bool negative,
                            hr_place place) {
    const hr_type *type = hr_parse_interval_type(parser);
    if (type == NULL) return NULL;
    int64_t value;
    const int64_t least = type->id == HR_YEAR_MONTH ? INT32_MIN : INT64_MIN;
    if (!hr_parse_interval((hr_text){body->text, body->size}, type, &value) ||
        (negative && value == least))
        return hr_parser_fail(parser, body->place, "INVALID_INTERVAL_FORMAT",
                              "'%.100s' is not a valid %s", body->text,
                              hr_type_name(parser->arena, type));
    return hr_ast_integer(parser, type, negative ? -value : value, place);
}

static void parse_terms(hr_parser *parser, interval_sum *sum, const hr_token *amount,
                        bool negative) {
    for (;;) {
        const time_unit *unit = parse_unit(parser, HR_COUNT_OF(units));
        if (unit != NULL && !add_amount(sum, (hr_text){amount->text, amount->size}, negative, unit))
            hr_parser_fail(parser, amount->place, "INVALID_INTERVAL_FORMAT",
                           "%.100s is not a number of %s that an interval can hold (only seconds "
                           "take a fraction)",
                           amount->text, unit->name);
        if (!at_amount_and_unit(parser, 0)) return;
        amount = parse_amount(parser, &negative);
    }
}

hr_ast *hr_parse_interval_literal(hr_parser *parser) {
    const hr_place place = hr_next(parser)->place;
    interval_sum sum = {0};
    bool negative;
    const hr_token *amount = parse_amount(parser, &negative);
    if (amount->kind == HR_TOKEN_STRING && token_unit(parser->token) == NULL) {
        if (!add_text(&sum, (hr_text){amount->text, amount->size}, negative))
            hr_parser_fail(parser, amount->place, "INVALID_TYPED_LITERAL",
                           "'%.100s' is not an interval such as '1 hour 30 minutes'", amount->text);
    } else if (hr_token_is(hr_peek(parser, 1), "TO")) {
        return parse_ranged(parser, amount, negative, place);
    } else {
        parse_terms(parser, &sum, amount, negative);
    }
    if (counts_months(sum.first) != counts_months(sum.last))
        hr_parser_fail(parser, place, "INVALID_INTERVAL_FORMAT",
                       "an interval cannot mix years or months with days or less");
    if (parser->failed) return NULL;
    return hr_ast_integer(parser, hr_type_interval(parser->arena, sum.first, sum.last),
                          (int64_t)sum.value, place);
}
