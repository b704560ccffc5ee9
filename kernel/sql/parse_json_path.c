/* parse_json_path.c: text:a.b[0]['C'], as a call of ":" with the path in a string. */
#include "kernel/sql/parser.h"

static void put_key(hr_buffer *path, hr_text key) {
    for (size_t i = 0; i < key.size; i++) {
        const char c = key.data[i];
        if (c == '.' || c == '[' || c == '\'' || c == '\\') hr_buffer_char(path, '\\');
        hr_buffer_char(path, c);
    }
}

/* From after the opening bracket. Returns the key, if it is one. */
static const char *parse_subscript(hr_parser *parser, hr_buffer *path) {
    const hr_token *token = parser->token;
    const bool is_key = token->kind == HR_TOKEN_STRING;
    const bool is_index =
        token->kind == HR_TOKEN_NUMBER && strspn(token->text, "0123456789") == token->size;
    if (!is_key && !is_index && !hr_at(parser, "*"))
        return hr_parser_expected(parser, "an index, a key in quotes or \"*\"");
    hr_next(parser);
    hr_buffer_string(path, is_key ? "['" : "[");
    put_key(path, (hr_text){token->text, token->size});
    hr_buffer_string(path, is_key ? "']" : "]");
    hr_expect(parser, "]");
    return is_key ? token->text : NULL;
}

hr_ast *hr_parse_json_path(hr_parser *parser, hr_ast *text, hr_place place) {
    hr_buffer path = {.arena = parser->arena};
    const hr_token *first = parser->token;
    const char *last_key = NULL;
    do {
        const char *key = NULL;
        if (hr_accept(parser, "[")) {
            key = parse_subscript(parser, &path);
        } else {
            key = hr_parse_name(parser, "the name of a JSON field").text;
            hr_buffer_char(&path, '.');
            if (!parser->failed) put_key(&path, hr_text_of(key));
        }
        if (key != NULL) last_key = key;
    } while (hr_at(parser, "[") || hr_accept(parser, "."));
    if (!hr_parser_check(parser, hr_buffer_terminate(&path))) return NULL;

    hr_token whole = {HR_TOKEN_STRING, false, path.data, path.size, place};
    for (const hr_token *token = first; token < parser->token; token++)
        whole.secret |= token->secret;
    hr_ast *const args[] = {text, hr_ast_string(parser, &whole)};
    hr_ast *call = hr_ast_new(parser, HR_AST_OPERATOR, ":", place, args, 2);
    if (call != NULL && !whole.secret) call->json_key = last_key;
    return call;
}
