#include "io/formats/json/tape.h"

#include <math.h>

#include "io/formats/json/index.h"
#include "io/formats/json/text.h"
#include "kernel/data/number.h"
#include "kernel/data/scan.h"

static const uint32_t *add_container(hr_json_record *record, const uint32_t *token,
                                     hr_buffer *nodes);

HR_JSON_INLINE void add_scalar(const hr_json_record *record, hr_json_kind kind, hr_text text,
                               hr_buffer *nodes) {
    hr_json_node *node = (void *)hr_buffer_reserve(nodes, sizeof *node);
    if (node == NULL) return;
    memset(node, 0, sizeof *node);
    node->start = (uint32_t)(text.data - record->text);
    node->size = (uint32_t)text.size;
    node->kind = (uint8_t)kind;
    node->has_escapes = record->has_escapes && memchr(text.data, '\\', text.size) != NULL;
    nodes->size += sizeof *node;
}

HR_JSON_INLINE const uint32_t *add_element(hr_json_record *record, const uint32_t *token,
                                           void *nodes) {
    hr_text text;
    const hr_json_kind kind = hr_json_classify(record, token, &text);
    if (kind == HR_JSON_CONTAINER) return add_container(record, token, nodes);
    if (kind == HR_JSON_INVALID || kind == HR_JSON_NON_FINITE) return NULL;
    add_scalar(record, kind, text, nodes);
    return token + 1;
}

HR_JSON_INLINE const uint32_t *add_member(hr_json_record *record, const uint32_t *token,
                                          void *nodes) {
    add_scalar(record, HR_JSON_STRING, hr_json_string_at(record, token - 2), nodes);
    return add_element(record, token, nodes);
}

static const uint32_t *add_container(hr_json_record *record, const uint32_t *token,
                                     hr_buffer *nodes) {
    const size_t at = nodes->size;
    const bool is_object = record->text[*token] == '{';
    add_scalar(record, HR_JSON_CONTAINER, (hr_text){record->text, 0}, nodes);
    token = is_object ? hr_json_walk(record, token, '}', add_member, nodes)
                      : hr_json_walk(record, token, ']', add_element, nodes);
    if (nodes->failed) return NULL;
    hr_json_node *node = (void *)(nodes->data + at);
    node->is_object = is_object;
    node->size = (uint32_t)((nodes->size - at) / sizeof *node - 1);
    return token;
}

/* Appends the tape of strict JSON that starts with a container; if `unwrap`, of its one element. */
static bool add_tape(hr_json_index *index, hr_text text, bool unwrap, hr_buffer *out) {
    const uint32_t *tokens;
    const hr_status status = hr_json_index_tokens(index, text, &tokens);
    if (status == HR_ERR_MEMORY) out->arena->failed = true;
    if (status != HR_OK || !hr_json_opens(text.data[*tokens])) return false;
    hr_json_record record = {text.data, (uint32_t)text.size,
                             .has_escapes = memchr(text.data, '\\', text.size) != NULL};
    if (record.has_escapes && !hr_json_has_valid_escapes(text)) return false;
    if (unwrap && tokens[2] >= text.size) return false;
    const size_t start = out->size;
    uint32_t count = 0;
    hr_buffer_append(out, &count, sizeof count);
    const uint32_t *after =
        unwrap ? add_element(&record, tokens + 1, out) : add_container(&record, tokens, out);
    if (after == NULL || out->failed || (unwrap && *after + 1 != text.size)) {
        out->size = start;
        return false;
    }
    count = (uint32_t)((out->size - start) / sizeof(hr_json_node));
    memcpy(out->data + start, &count, sizeof count);
    hr_buffer_append(out, text.data, text.size);
    hr_buffer_append(out, "   ", -text.size % sizeof count); /* Aligns the next tape. */
    return true;
}

/* The string, number or word that starts `text`. */
static hr_text first_scalar(hr_text text) {
    const char quote = text.data[0];
    size_t size = 1;
    if (quote == '"' || quote == '\'') {
        while (size < text.size && text.data[size] != quote)
            size += text.data[size] == '\\' ? 2 : 1;
        size++;
    } else if (hr_is_letter(quote)) {
        while (size < text.size && hr_base36_digit(text.data[size]) >= 0) size++;
    } else {
        while (size < text.size && !hr_json_is_blank(text.data[size])) size++;
    }
    return (hr_text){text.data, HR_MIN(size, text.size)};
}

/* Copies JSON with double quotes, escaping the control characters in its strings. */
static void escape_controls(hr_buffer *out, hr_text text) {
    bool quoted = false, escaped = false;
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        if (quoted && !escaped && (uint8_t)c < ' ')
            hr_buffer_printf(out, "\\u%04X", (unsigned)c);
        else
            hr_buffer_char(out, c);
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
}

/* Spark also takes single quotes, control characters, bad UTF-8 and anything after the value. */
static bool add_lenient_tape(hr_json_index *index, hr_text text, hr_buffer scratch[2],
                             hr_buffer *out) {
    while (text.size > 0 && hr_json_is_blank(text.data[0])) hr_scan_skip(&text, 1);
    if (text.size == 0) return false;
    const bool is_scalar = !hr_json_opens(text.data[0]);
    scratch[0].size = scratch[1].size = 0;
    if (is_scalar) {
        text = first_scalar(text);
        hr_buffer_char(&scratch[0], '[');
        hr_buffer_append(&scratch[0], text.data, text.size);
        hr_buffer_char(&scratch[0], ']');
        text = (hr_text){scratch[0].data, scratch[0].size};
    }
    if (scratch[0].failed || !hr_json_normalize(&scratch[1], text)) return false;
    if (is_scalar && hr_is_digit(text.data[text.data[1] == '-' ? 2 : 1]) &&
        scratch[1].size != text.size)
        return false; /* A number has run into a bracket. */
    scratch[0].size = 0;
    escape_controls(&scratch[0], (hr_text){scratch[1].data, scratch[1].size});
    return !out->arena->failed &&
           add_tape(index, (hr_text){scratch[0].data, scratch[0].size}, is_scalar, out);
}

static void *create_index(void) { return hr_json_index_new(); }
static void destroy_index(void *index) { hr_json_index_free(index); }
static const hr_local_kind index_kind = {create_index, destroy_index};

static hr_status parse(const hr_call *call, const hr_column **out) {
    hr_json_index *index = hr_eval_local(call->eval, &index_kind);
    hr_builder *tapes = hr_builder_new(call->arena, call->expr->type, &hr_usage_all, call->rows);
    if (index == NULL || tapes == NULL) return HR_FAIL_MEMORY(call->eval->err);
    hr_buffer scratch[2] = {{.arena = call->arena}, {.arena = call->arena}};
    for (uint32_t row = 0; row < call->rows; row++) {
        const hr_text text = hr_column_text(call->args[0], row);
        if (hr_mask_has(call->valid, row) &&
            (add_tape(index, text, false, &tapes->bytes) ||
             add_lenient_tape(index, text, scratch, &tapes->bytes)))
            hr_builder_end_bytes(tapes);
        else
            hr_builder_null(tapes);
    }
    *out = hr_builder_finish(tapes);
    return HR_OK;
}

hr_status hr_json_bind_tape(hr_binding *binding, hr_expr *call) {
    static const hr_function parsing = {"json_parse", 1, 1}; /* It is in no registry. */
    hr_expr *tape = HR_ARENA_NEW(binding->arena, hr_expr, 1);
    hr_expr **args = HR_ARENA_NEW(binding->arena, hr_expr *, 1);
    if (tape == NULL || args == NULL) return HR_FAIL_MEMORY(binding->err);
    args[0] = call->args[0];
    *tape =
        (hr_expr){HR_EXPR_CALL,   hr_type_of(HR_BINARY), call->place,     .args = args,
                  .arg_count = 1, .function = &parsing,  .kernel = parse, .usage = &hr_usage_all};
    call->args[0] = tape;
    return HR_OK;
}

hr_text hr_json_unescaped(hr_text body, hr_buffer *scratch) {
    scratch->size = 0;
    hr_json_unescape(scratch, body);
    return scratch->failed ? hr_text_of("") : (hr_text){scratch->data, scratch->size};
}

static void append_scalar(hr_buffer *out, hr_json_tape tape, const hr_json_node *node,
                          hr_json_style style, hr_buffer *scratch) {
    hr_text text = {tape.text + node->start, node->size};
    double real;
    if (node->kind == HR_JSON_STRING && style == HR_JSON_AS_SPARK) {
        hr_json_requote(out, text);
    } else if (node->kind == HR_JSON_STRING) {
        hr_json_quote(out, hr_json_scalar(tape, node, scratch));
    } else if (node->kind == HR_JSON_REAL && style != HR_JSON_AS_WRITTEN &&
               hr_parse_double(text, &real)) {
        if (isinf(real)) hr_buffer_char(out, '"');
        hr_format_double(out, real);
        if (isinf(real)) hr_buffer_char(out, '"');
    } else {
        if (hr_text_equal(text, hr_text_of("-0"))) hr_scan_skip(&text, 1);
        hr_buffer_append(out, text.data, text.size);
    }
}

void hr_json_append_node(hr_buffer *out, hr_json_tape tape, const hr_json_node *node,
                         hr_json_style style, hr_buffer *scratch) {
    if (node->kind != HR_JSON_CONTAINER) {
        append_scalar(out, tape, node, style, scratch);
        return;
    }
    hr_buffer_char(out, node->is_object ? '{' : '[');
    size_t count = 0;
    HR_JSON_FOR_EACH_ELEMENT (member, node) {
        if (count > 0) hr_buffer_char(out, node->is_object && count % 2 == 1 ? ':' : ',');
        hr_json_append_node(out, tape, member, style, scratch);
        count++;
    }
    hr_buffer_char(out, node->is_object ? '}' : ']');
}
