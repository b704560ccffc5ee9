/* inference.c: the types of JSON samples. A record is checked whole before any of it counts. */
#include "io/formats/guess.h"
#include "io/formats/json/index.h"
#include "io/formats/json/options.h"
#include "io/formats/json/syntax.h"
#include "io/formats/json/text.h"
#include "kernel/data/number.h"
#include "kernel/data/scan.h"

typedef struct json_inference {
    hr_inference base;
    hr_json_options options;
    hr_json_index *index; /* During a call. */
    hr_json_record record;
    hr_buffer normalized, key;
} json_inference;

/* A container that is being examined. */
typedef struct frame {
    json_inference *self;
    hr_guess *guess;
    uint32_t depth;
} frame;

static const uint32_t *see_value(frame value, const uint32_t *token);

static const uint32_t *see_member(hr_json_record *record, const uint32_t *token, void *context) {
    const frame *object = context;
    json_inference *self = object->self;
    self->key.size = 0;
    hr_json_unescape(&self->key, hr_json_string_at(record, token - 2));
    const hr_text key = {self->key.data, self->key.size};
    hr_guess *field = hr_guess_field(&self->base, object->guess, key);
    /* A key in another case is not read into the field, so it has no say in its type. */
    if (field == NULL || !self->base.infers_types || !hr_text_equal(key, hr_text_of(field->name)))
        return hr_json_skip(record, token);
    return see_value((frame){self, field, object->depth + 1}, token);
}

static const uint32_t *see_element(HR_UNUSED hr_json_record *record, const uint32_t *token,
                                   void *context) {
    const frame *array = context;
    return see_value((frame){array->self, array->guess->first, array->depth + 1}, token);
}

static void see_integer(hr_guess *guess, hr_text text) {
    int64_t number;
    const size_t digits = text.size - (text.data[0] == '-');
    if (hr_parse_int(text, &number))
        hr_guess_merge(guess, HR_BIGINT, 0);
    else
        hr_guess_merge(guess, digits <= HR_MAX_PRECISION ? HR_DECIMAL : HR_DOUBLE, (int)digits);
}

static const uint32_t *see_container(frame value, const uint32_t *token) {
    hr_json_record *record = &value.self->record;
    hr_guess *guess = value.guess;
    const hr_type_id id = record->text[*token] == '{' ? HR_STRUCT : HR_ARRAY;
    hr_guess_merge(guess, value.depth < HR_MOST_INFERRED_DEPTH ? id : HR_STRING, 0);
    if (guess->id == HR_STRUCT) return hr_json_walk(record, token, '}', see_member, &value);
    if (guess->id == HR_ARRAY && guess->first == NULL)
        guess->first = HR_ARENA_NEW(value.self->base.arena, hr_guess, 1);
    if (guess->id != HR_ARRAY || guess->first == NULL) return hr_json_skip(record, token);
    return hr_json_walk(record, token, ']', see_element, &value);
}

static const uint32_t *see_value(frame value, const uint32_t *token) {
    hr_text text;
    switch (hr_json_classify(&value.self->record, token, &text)) {
    case HR_JSON_CONTAINER: return see_container(value, token);
    case HR_JSON_BOOLEAN: hr_guess_merge(value.guess, HR_BOOLEAN, 0); break;
    case HR_JSON_INTEGER: see_integer(value.guess, text); break;
    case HR_JSON_REAL:
    case HR_JSON_NON_FINITE: hr_guess_merge(value.guess, HR_DOUBLE, 0); break;
    case HR_JSON_STRING:
        if (text.size > 0) hr_guess_merge(value.guess, HR_STRING, 0);
        break;
    default: break;
    }
    return token + 1;
}

/* The tokens of the valid object or array that starts `text`, or NULL. */
static const uint32_t *index_record(json_inference *self, hr_text text) {
    hr_buffer *normalized = &self->normalized;
    normalized->size = 0;
    if (!hr_json_opens(text.data[0]) || !hr_json_normalize(normalized, text) ||
        normalized->size > INT32_MAX || hr_buffer_reserve(normalized, HR_PADDING) == NULL)
        return NULL;
    const hr_text strict = {normalized->data, normalized->size};
    const uint32_t *tokens;
    const hr_status status = hr_json_index_tokens(self->index, strict, &tokens);
    if (status == HR_ERR_MEMORY) self->base.arena->failed = true;
    if (status != HR_OK || !hr_json_has_valid_escapes(strict)) return NULL;
    self->record = (hr_json_record){strict.data, (uint32_t)strict.size, 0, true};
    return hr_json_skip_container(&self->record, tokens) != NULL ? tokens : NULL;
}

static const uint32_t *see_row(hr_json_record *record, const uint32_t *token, void *context) {
    json_inference *self = context;
    if (record->text[*token] != '{') return NULL;
    return hr_json_walk(record, token, '}', see_member, &(frame){self, &self->base.root, 0});
}

static void see_malformed(json_inference *self) {
    const hr_format_options *options = &self->options.shared;
    if (options->drops_malformed || options->fail_fast) return;
    hr_guess *field =
        hr_guess_field(&self->base, &self->base.root, hr_text_of(options->corrupt_column));
    if (field != NULL) hr_guess_merge(field, HR_STRING, 0);
}

static void see_record(json_inference *self, hr_text text) {
    text = hr_scan_trim(text);
    if (text.size == 0) return;
    const uint32_t *token = index_record(self, text);
    if (token != NULL)
        token = text.data[0] == '[' ? hr_json_walk(&self->record, token, ']', see_row, self)
                                    : see_row(&self->record, token, self);
    if (token == NULL) see_malformed(self);
}

static size_t line_size(hr_text text) {
    size_t size = 0;
    while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r') size++;
    return size;
}

static void see_file(json_inference *self, hr_text text, bool is_final) {
    for (;;) {
        hr_scan_blanks(&text);
        (void)hr_scan_word(&text, "\xEF\xBB\xBF");
        hr_scan_blanks(&text);
        if (text.size == 0) return;
        const hr_text line = {text.data, line_size(text)};
        if (line.size == text.size && !is_final && index_record(self, line) == NULL) return;
        see_record(self, line);
        hr_scan_skip(&text, line.size);
    }
}

static hr_status add_file(hr_inference *base, hr_text text, bool is_final, hr_error *err) {
    json_inference *self = (json_inference *)base;
    self->index = hr_json_index_new();
    if (self->index == NULL) return HR_FAIL_MEMORY(err);
    see_file(self, text, is_final);
    hr_json_index_free(self->index);
    return HR_OK;
}

hr_status hr_json_inference_new(hr_arena *arena, const hr_option *options, bool infers_types,
                                hr_inference **out, hr_error *err) {
    json_inference *self = HR_ARENA_NEW(arena, json_inference, 1);
    if (self == NULL) return HR_FAIL_MEMORY(err);
    self->base = (hr_inference){arena, add_file, infers_types, .sorts_fields = true};
    self->normalized.arena = self->key.arena = arena;
    *out = &self->base;
    return hr_json_options_parse(arena, options, HR_PATTERN_PARSE, &self->options, err);
}

hr_status hr_json_type_of(hr_arena *arena, hr_text text, const hr_option *options,
                          const hr_type **type, hr_error *err) {
    hr_inference *base;
    HR_TRY(hr_json_inference_new(arena, options, true, &base, err));
    json_inference *self = (json_inference *)base;
    base->is_case_sensitive = true;
    /* As the element of an array, a scalar can be indexed too. */
    const char *array = hr_arena_printf(arena, "[%.*s]", (int)text.size, text.data);
    self->index = array != NULL ? hr_json_index_new() : NULL;
    if (self->index == NULL) return HR_FAIL_MEMORY(err);
    const uint32_t *token = index_record(self, hr_text_of(array));
    if (token != NULL) (void)see_value((frame){self, &base->root, 0}, token);
    hr_json_index_free(self->index);
    *type = hr_guess_type(base, base->root.first);
    if (*type == NULL) {
        *type = hr_type_struct(arena, &(hr_field){0}, 0);
        if (base->root.first != NULL && base->root.first->id == HR_ARRAY)
            *type = hr_type_array(arena, *type);
    }
    if (arena->failed) return HR_FAIL_MEMORY(err);
    if (token != NULL) return HR_OK;
    return HR_FAIL_QUERY(err, hr_nowhere(), "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                         "the sample is not valid JSON");
}
