/* parse_group.c: GROUP BY, with ROLLUP, CUBE and GROUPING SETS written out as lists of sets. */
#include "kernel/sql/parser.h"

typedef struct grouping {
    hr_parser *parser;
    hr_buffer keys; /* hr_ast *: every one that is written. */
    size_t size;    /* Of all the sets that were made on the way. */
    bool has_sets;
} grouping;

#define MOST_SET_ENTRIES 1000000

static uint32_t count_of(const hr_buffer *sets) {
    return (uint32_t)HR_BUFFER_COUNT(sets, hr_ast_set);
}

static hr_ast_set set_at(const hr_buffer *sets, uint32_t index) {
    return HR_BUFFER_ITEMS(sets, hr_ast_set)[index];
}

static hr_ast_set unite(grouping *self, hr_ast_set a, hr_ast_set b) {
    hr_parser *parser = self->parser;
    self->size += a.count + b.count;
    if (self->size > MOST_SET_ENTRIES)
        hr_parser_fail(parser, parser->token->place, "QUERY_TOO_COMPLEX",
                       "the grouping sets have more than %d entries", MOST_SET_ENTRIES);
    hr_buffer keys = {0};
    hr_parser_append(parser, &keys, a.keys, a.count * sizeof *a.keys);
    hr_parser_append(parser, &keys, b.keys, b.count * sizeof *b.keys);
    return (hr_ast_set){HR_BUFFER_ITEMS(&keys, uint32_t),
                        (uint32_t)HR_BUFFER_COUNT(&keys, uint32_t)};
}

static void add_set(grouping *self, hr_buffer *sets, hr_ast_set set) {
    if (count_of(sets) == HR_SQL_MAX_GROUPING_SETS)
        hr_parser_fail(self->parser, self->parser->token->place, "QUERY_TOO_COMPLEX",
                       "GROUP BY has more than %d grouping sets", HR_SQL_MAX_GROUPING_SETS);
    hr_parser_append(self->parser, sets, &set, sizeof set);
}

/* Each of `sets` with each of `more`. */
static hr_buffer multiply(grouping *self, const hr_buffer *sets, const hr_buffer *more) {
    hr_buffer product = {0};
    for (uint32_t i = 0; i < count_of(sets) && !self->parser->failed; i++)
        for (uint32_t j = 0; j < count_of(more); j++)
            add_set(self, &product, unite(self, set_at(sets, i), set_at(more, j)));
    return product;
}

static hr_buffer only(grouping *self, hr_ast_set set) {
    hr_buffer sets = {0};
    add_set(self, &sets, set);
    return sets;
}

static hr_ast_set add_keys(grouping *self, hr_ast_list keys) {
    hr_buffer places = {0};
    for (uint32_t i = 0; i < keys.count; i++) {
        const uint32_t place = (uint32_t)HR_BUFFER_COUNT(&self->keys, hr_ast *);
        hr_parser_append(self->parser, &places, &place, sizeof place);
        hr_parser_push(self->parser, &self->keys, keys.items[i]);
    }
    return (hr_ast_set){HR_BUFFER_ITEMS(&places, uint32_t),
                        (uint32_t)HR_BUFFER_COUNT(&places, uint32_t)};
}

/* A key, or several in parentheses. */
static hr_ast_set parse_set(grouping *self) {
    hr_ast *key = hr_parse_expression(self->parser);
    if (key == NULL) return (hr_ast_set){0};
    const bool is_list = key->kind == HR_AST_ROW && key->name == NULL;
    return add_keys(self, is_list ? key->args : (hr_ast_list){&key, 1});
}

static void add_rollup_or_cube(grouping *self, const hr_buffer *parts, bool is_cube,
                               hr_buffer *sets) {
    hr_buffer made = only(self, (hr_ast_set){0});
    for (uint32_t i = 0; i < count_of(parts) && !self->parser->failed; i++) {
        const uint32_t count = count_of(&made);
        for (uint32_t j = is_cube ? 0 : count - 1; j < count; j++)
            add_set(self, &made, unite(self, set_at(&made, j), set_at(parts, i)));
    }
    for (uint32_t i = count_of(&made); i > 0; i--) add_set(self, sets, set_at(&made, i - 1));
}

static bool accept_pair(hr_parser *parser, const char *first, const char *second) {
    return hr_token_is(hr_peek(parser, 1), second) && hr_accept(parser, first) &&
           hr_accept(parser, second);
}

/* Adds the sets of a ROLLUP, a CUBE or GROUPING SETS, if one comes. */
static bool accept_sets(grouping *self, hr_buffer *sets) {
    hr_parser *parser = self->parser;
    const bool is_cube = accept_pair(parser, "CUBE", "(");
    if (is_cube || accept_pair(parser, "ROLLUP", "(")) {
        hr_buffer parts = {0};
        do add_set(self, &parts, parse_set(self));
        while (hr_accept(parser, ","));
        add_rollup_or_cube(self, &parts, is_cube, sets);
    } else if (accept_pair(parser, "GROUPING", "SETS")) {
        hr_expect(parser, "(");
        if (!hr_parser_enter(parser, &parser->expression_depth, HR_SQL_MAX_DEPTH, "grouping sets"))
            return true;
        do {
            if (accept_pair(parser, "(", ")"))
                add_set(self, sets, (hr_ast_set){0});
            else if (!accept_sets(self, sets))
                add_set(self, sets, parse_set(self));
        } while (hr_accept(parser, ","));
        parser->expression_depth--;
    } else {
        return false;
    }
    hr_expect(parser, ")");
    self->has_sets = true;
    return true;
}

/* What may follow a list of plain keys: WITH ROLLUP, WITH CUBE or GROUPING SETS. */
static bool accept_ending(grouping *self, const hr_buffer *parts, hr_buffer *sets) {
    const bool is_cube = accept_pair(self->parser, "WITH", "CUBE");
    if (!is_cube && !accept_pair(self->parser, "WITH", "ROLLUP"))
        return hr_token_is(self->parser->token, "GROUPING") && accept_sets(self, sets);
    add_rollup_or_cube(self, parts, is_cube, sets);
    return true;
}

void hr_parse_grouping_keys(hr_parser *parser, hr_ast_query *query) {
    grouping self = {parser};
    hr_buffer plain = {0}, sets = only(&self, (hr_ast_set){0});
    do {
        hr_buffer more = {0};
        if (accept_sets(&self, &more)) {
            sets = multiply(&self, &sets, &more);
            continue;
        }
        hr_ast *key = hr_parse_expression(parser);
        const hr_ast_set alone = add_keys(&self, (hr_ast_list){&key, 1});
        hr_parser_append(parser, &plain, &alone, sizeof alone);
    } while (hr_accept(parser, ","));
    if (self.has_sets) {
        for (uint32_t i = 0; i < count_of(&plain); i++) {
            const hr_buffer alone = only(&self, set_at(&plain, i));
            sets = multiply(&self, &sets, &alone);
        }
    } else {
        sets = (hr_buffer){0};
        accept_ending(&self, &plain, &sets);
    }
    query->group_by = hr_ast_list_of(&self.keys);
    query->sets = HR_BUFFER_ITEMS(&sets, hr_ast_set);
    query->set_count = count_of(&sets);
}
