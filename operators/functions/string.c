/* Functions that make or match strings. */
#include "operators/functions/functions.h"
#include "operators/functions/list.h"
#include "operators/functions/rows.h"

static hr_status concat_bytes(const hr_call *call, const hr_column **out) {
    const uint32_t count = call->expr->arg_count;
    size_t total_bytes = 0;
    for (uint32_t i = 0; i < count; i++) total_bytes += (size_t)call->args[i]->offsets[call->rows];
    hr_builder *builder = hr_result_builder(call);
    if (builder == NULL || hr_buffer_reserve(&builder->bytes, total_bytes) == NULL)
        return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        for (uint32_t i = 0; i < count && hr_mask_has(call->valid, row); i++) {
            const hr_text part = hr_column_text(call->args[i], row);
            hr_buffer_append(&builder->bytes, part.data, part.size);
        }
        hr_builder_end_bytes(builder);
    }
    *out = hr_builder_finish(builder);
    return HR_OK;
}

static bool all_arguments_are(const hr_expr *call, hr_type_id id) {
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (call->args[i]->type->id != id) return false;
    return call->arg_count > 0;
}

static hr_status coerce_all(hr_binding *binding, hr_expr *call, const hr_type *type) {
    for (uint32_t i = 0; i < call->arg_count; i++)
        HR_TRY(hr_coerce_argument(binding, call, i, type));
    return HR_OK;
}

static hr_status bind_concat(hr_binding *binding, hr_expr *call) {
    const hr_type *type = hr_type_of(all_arguments_are(call, HR_BINARY) ? HR_BINARY : HR_STRING);
    if (all_arguments_are(call, HR_ARRAY)) {
        HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 1, "the arrays", &type));
        return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT, hr_concat_lists);
    }
    HR_TRY(coerce_all(binding, call, type));
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT, concat_bytes);
}

/* Where the UTF-8 character at `at` ends. */
static size_t next_character(hr_text text, size_t at) {
    do at++;
    while (at < text.size && ((unsigned char)text.data[at] & 0xC0) == 0x80);
    return at;
}

static bool has_at(hr_text text, size_t at, hr_text part) {
    return part.size <= text.size - at && memcmp(text.data + at, part.data, part.size) == 0;
}

/* A compiled LIKE pattern is its bytes without the escapes, and these for the wildcards. */
enum { ANY_CHARACTER = 256, ANY_RUN };

typedef struct like_pattern {
    hr_buffer tokens; /* Of uint16_t. */
    /* Most patterns are `literal`, with at most a % on each side. */
    hr_buffer literal;
    bool is_plain, open_start, open_end;
} like_pattern;

static void add_token(like_pattern *pattern, uint16_t token) {
    if (token == ANY_RUN)
        *(pattern->tokens.size == 0 ? &pattern->open_start : &pattern->open_end) = true;
    else if (token == ANY_CHARACTER || pattern->open_end)
        pattern->is_plain = false;
    else
        hr_buffer_char(&pattern->literal, (char)token);
    hr_buffer_append(&pattern->tokens, &token, sizeof token);
}

/* False if the escape comes before anything but a wildcard or itself. Reuses the buffers. */
static bool compile(like_pattern *pattern, hr_text source, hr_text escape) {
    pattern->tokens.size = pattern->literal.size = 0;
    pattern->is_plain = true;
    pattern->open_start = pattern->open_end = false;
    for (size_t at = 0; at < source.size;) {
        if (!has_at(source, at, escape)) {
            const unsigned char c = (unsigned char)source.data[at++];
            add_token(pattern, c == '%' ? ANY_RUN : c == '_' ? ANY_CHARACTER : c);
            continue;
        }
        at += escape.size;
        if (at == source.size ||
            !(source.data[at] == '%' || source.data[at] == '_' || has_at(source, at, escape)))
            return false;
        for (const size_t end = next_character(source, at); at < end; at++)
            add_token(pattern, (unsigned char)source.data[at]);
    }
    return true;
}

/* Only the latest % ever needs to take more, so the time is at most the product of the lengths. */
static bool match_tokens(const like_pattern *pattern, hr_text text) {
    const uint16_t *tokens = HR_BUFFER_ITEMS(&pattern->tokens, uint16_t);
    const size_t count = HR_BUFFER_COUNT(&pattern->tokens, uint16_t);
    size_t token = 0, at = 0, after_run = 0, run_end = 0;
    while (at < text.size) {
        if (token < count && tokens[token] == ANY_RUN) {
            after_run = ++token;
            run_end = at;
        } else if (token < count && tokens[token] == ANY_CHARACTER) {
            token++;
            at = next_character(text, at);
        } else if (token < count && tokens[token] == (unsigned char)text.data[at]) {
            token++;
            at++;
        } else if (after_run == 0) {
            return false;
        } else {
            token = after_run;
            at = run_end = next_character(text, run_end);
        }
    }
    while (token < count && tokens[token] == ANY_RUN) token++;
    return token == count;
}

static bool match(const like_pattern *pattern, hr_text text) {
    if (!pattern->is_plain) return match_tokens(pattern, text);
    const hr_text literal = {pattern->literal.data, pattern->literal.size};
    if (literal.size == 0 || literal.data == NULL) return pattern->open_start || text.size == 0;
    if (text.size < literal.size) return false;
    if (!pattern->open_start)
        return pattern->open_end ? has_at(text, 0, literal) : hr_text_equal(text, literal);
    if (!pattern->open_end) return has_at(text, text.size - literal.size, literal);
    return hr_text_find(text, 0, literal) != HR_NOT_FOUND;
}

static hr_status like(const hr_call *call, const hr_column **out) {
    static const hr_fault bad_escape = {"INVALID_FORMAT", "a misplaced escape character",
                                        "In a pattern it may come only before %, _ or itself."};
    const hr_text escape =
        call->expr->arg_count == 3 ? hr_column_text(call->expr->data, 0) : hr_text_of("\\");
    const bool varies = call->expr->args[1]->kind != HR_EXPR_LITERAL;
    like_pattern pattern = {.tokens.arena = call->arena, .literal.arena = call->arena};
    bool compiled = false;
    uint64_t *bits = NULL;
    *out = hr_booleans_new(call, NULL, &bits);
    if (*out == NULL) return HR_OK;
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        if (varies || !compiled) {
            compiled = compile(&pattern, hr_column_text(call->args[1], row), escape);
            if (!compiled) return hr_raise(call, row, &bad_escape);
        }
        hr_bit_put(bits, row, match(&pattern, hr_column_text(call->args[0], row)));
    }
    return HR_OK;
}

static hr_status bind_like(hr_binding *binding, hr_expr *call) {
    HR_TRY(coerce_all(binding, call, hr_type_of(HR_STRING)));
    if (call->arg_count == 3) {
        const hr_column *value = NULL;
        HR_TRY(hr_expr_constant(binding, call->args[2], "the escape character", &value));
        const hr_text escape = hr_column_text(value, 0);
        if (!hr_column_is_valid(value, 0) || next_character(escape, 0) != escape.size)
            return HR_FAIL_QUERY(binding->err, call->args[2]->place, "INVALID_ESC",
                                 "the escape must be one character");
        call->data = value;
    }
    return hr_bind_kernel(binding, call, hr_type_of(HR_BOOLEAN), HR_ARGS_STRICT, like);
}

static hr_status name_type(const hr_call *call, const hr_column **out) {
    *out = hr_column_repeat(call->arena, call->expr->data, 0, call->rows);
    return HR_OK;
}

/* Stays a call, so that an aggregate in its argument still makes the query one. */
static hr_status bind_typeof(hr_binding *binding, hr_expr *call) {
    const char *name = hr_type_name(binding->arena, call->args[0]->type);
    const hr_expr *literal = hr_expr_string(binding, hr_text_of(name), call->place);
    if (literal == NULL) return binding->err->status;
    call->data = literal->value;
    return hr_bind_kernel(binding, call, literal->type, HR_ARGS_LAZY, name_type);
}

const hr_function hr_string_functions[] = {
    {"concat", 0, HR_MANY_ARGS, bind_concat, 0, 0, "concat(a, ...), a || b",
     "Strings, binaries or arrays end to end. NULL if any is."},
    {"like", 2, 3, bind_like, 0, 0, "a LIKE pattern [ESCAPE c]",
     "Whether the pattern matches all of `a`: `%` is any text, and `_` one character. The escape "
     "is a backslash unless given."},
    {"typeof", 1, 1, bind_typeof, 0, 0, "typeof(a)",
     "The name of the type of `a`, which is not computed."},
    {NULL},
};
