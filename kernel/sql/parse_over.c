/* parse_over.c: OVER, its frames, and the WINDOW clause. */
#include <strings.h>

#include "kernel/sql/parser.h"

static hr_ast_edge parse_edge(hr_parser *parser) {
    hr_ast_edge edge = {.is_current =
                            hr_token_is(hr_peek(parser, 1), "ROW") && hr_accept(parser, "CURRENT")};
    if (edge.is_current) {
        hr_next(parser);
        return edge;
    }
    if (!hr_accept(parser, "UNBOUNDED")) edge.offset = hr_parse_operand(parser);
    edge.is_following = !hr_accept(parser, "PRECEDING") && hr_expect(parser, "FOLLOWING");
    return edge;
}

static void parse_frame(hr_parser *parser, hr_ast_window *window) {
    window->is_range = hr_accept(parser, "RANGE");
    window->has_frame = window->is_range || hr_accept(parser, "ROWS");
    if (!window->has_frame) return;
    const bool has_both = hr_accept(parser, "BETWEEN");
    window->edges[0] = parse_edge(parser);
    window->edges[1] = has_both && hr_expect(parser, "AND") ? parse_edge(parser)
                                                            : (hr_ast_edge){.is_current = true};
    static const hr_refusal exclusion[] = {{"EXCLUDE", NULL, "EXCLUDE in a frame"}, {0}};
    hr_parser_refuses(parser, exclusion);
}

static bool accept_by(hr_parser *parser, const char *keyword, const char *synonym) {
    return (hr_accept(parser, keyword) || hr_accept(parser, synonym)) && hr_expect(parser, "BY");
}

static hr_ast_window *parse_window(hr_parser *parser) {
    hr_ast_window *window = HR_ARENA_NEW(parser->arena, hr_ast_window, 1);
    if (!hr_parser_check(parser, window)) return NULL;
    const bool is_enclosed = hr_accept(parser, "(");
    if (!is_enclosed || (hr_token_is_name(parser->token) && hr_token_is(hr_peek(parser, 1), ")"))) {
        window->reference = hr_parse_name(parser, "\"(\" or the name of a window");
    } else {
        if (accept_by(parser, "PARTITION", "DISTRIBUTE"))
            window->partition = hr_parse_list(parser, hr_parse_expression);
        if (window->partition.count > HR_SQL_MAX_KEYS)
            hr_parser_fail(parser, parser->token->place, "QUERY_TOO_COMPLEX",
                           "PARTITION BY has more than %d keys", HR_SQL_MAX_KEYS);
        if (accept_by(parser, "ORDER", "SORT")) window->order = hr_parse_order(parser);
        parse_frame(parser, window);
    }
    if (is_enclosed) hr_expect(parser, ")");
    return parser->failed ? NULL : window;
}

static void deepen(hr_ast *call, const hr_ast *part) {
    if (part != NULL) call->depth = HR_MAX(call->depth, part->depth + 1);
}

void hr_parse_over(hr_parser *parser, hr_ast *call) {
    const hr_token *after = hr_peek(parser, 1);
    if (call == NULL || !(hr_token_is(after, "(") || hr_token_is_name(after)) ||
        hr_token_is(after, "FROM") || !hr_accept(parser, "OVER"))
        return;
    const hr_ast_window *window = call->over = parse_window(parser);
    if (window == NULL) return;
    for (uint32_t i = 0; i < window->partition.count; i++) deepen(call, window->partition.items[i]);
    for (uint32_t i = 0; i < window->order.count; i++) deepen(call, window->order.items[i].key);
    deepen(call, window->edges[0].offset);
    deepen(call, window->edges[1].offset);
}

const hr_ast_window *hr_find_window(const hr_ast_window *windows, const char *name) {
    while (windows != NULL && strcasecmp(windows->name.text, name) != 0) windows = windows->next;
    return windows;
}

void hr_parse_named_windows(hr_parser *parser, hr_ast_query *query) {
    if (!hr_accept(parser, "WINDOW")) return;
    int count = 0;
    do {
        const hr_name name = hr_parse_name(parser, "a name for the window");
        hr_expect(parser, "AS");
        hr_ast_window *window = parse_window(parser);
        if (window == NULL) return;
        if (hr_find_window(query->windows, name.text) != NULL)
            hr_parser_fail(parser, name.place, "INVALID_SQL_SYNTAX", "WINDOW defines \"%s\" twice",
                           name.text);
        if (++count > HR_SQL_MAX_KEYS)
            hr_parser_fail(parser, name.place, "QUERY_TOO_COMPLEX",
                           "WINDOW defines more than %d windows", HR_SQL_MAX_KEYS);
        window->name = name;
        window->next = query->windows;
        query->windows = window;
    } while (hr_accept(parser, ","));
}
