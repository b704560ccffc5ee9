/* The functions that take regular expressions. Each has its text first and its pattern second. */
#include <stdlib.h>

#include "operators/functions/functions.h"
#include "operators/functions/regex.h"
#include "operators/functions/rows.h"

typedef struct matching {
    hr_search search;
    bool is_valid; /* Every row of the text is known to be UTF-8. */
} matching;

static inline __attribute__((always_inline)) hr_status
match_rows(const hr_call *call, hr_step *step, const hr_column **out) {
    matching state = {.is_valid = hr_is_ascii(hr_column_bytes(call->args[0]))};
    HR_TRY(hr_search_open(&state.search, call->eval));
    return hr_each_row(call, step, &state, out);
}

#define MATCHING_KERNEL(step)                                                    \
    static hr_status step##_kernel(const hr_call *call, const hr_column **out) { \
        return match_rows(call, step, out);                                      \
    }

static hr_search *search_of(const hr_row *row) { return &((matching *)row->state)->search; }

static hr_text subject_of(hr_row *row) {
    return ((matching *)row->state)->is_valid ? hr_row_text(row, 0) : hr_row_valid_text(row, 0);
}

static const hr_fault *start(hr_row *row) {
    return hr_search_start(search_of(row), hr_row_text(row, 1), subject_of(row));
}

/* Refuses a constant pattern before anything runs. */
static hr_status check_pattern(hr_binding *binding, const hr_expr *call, uint32_t arg) {
    if (arg >= call->arg_count || !hr_expr_is_constant(call->args[arg])) return HR_OK;
    hr_text pattern;
    HR_TRY(hr_constant_text(binding, call, arg, &pattern));
    if (pattern.data == NULL) return HR_OK;
    hr_eval eval = {.arena = binding->arena, .err = binding->err};
    hr_search search;
    hr_status status = hr_search_open(&search, &eval);
    const hr_fault *fault = status == HR_OK ? hr_search_start(&search, pattern, pattern) : NULL;
    if (fault != NULL) status = hr_refuse_fault(binding, call, arg, fault);
    hr_eval_free(&eval);
    return status;
}

#define MATCHING_FUNCTION(step, signature, result)                             \
    MATCHING_KERNEL(step)                                                      \
    static hr_status bind_##step(hr_binding *binding, hr_expr *call) {         \
        HR_TRY(hr_bind_rows(binding, call, signature, result, step##_kernel)); \
        return check_pattern(binding, call, 1);                                \
    }

static const hr_fault *rlike(hr_row *row) {
    hr_search *search = search_of(row);
    HR_PASS_FAULT(start(row));
    const bool found = hr_search_next(search);
    return search->fault != NULL ? search->fault : hr_give_bool(row, found);
}
MATCHING_FUNCTION(rlike, "s", HR_BOOLEAN)

static const hr_fault *count(hr_row *row) {
    hr_search *search = search_of(row);
    HR_PASS_FAULT(start(row));
    int64_t matches = 0;
    while (hr_search_next(search)) matches++;
    return search->fault != NULL ? search->fault : hr_give_int(row, matches);
}
MATCHING_FUNCTION(count, "s", HR_INT)

static const hr_fault *instr(hr_row *row) {
    hr_search *search = search_of(row);
    HR_PASS_FAULT(start(row));
    if (!hr_search_next(search)) return search->fault != NULL ? search->fault : hr_give_int(row, 0);
    return hr_give_int(
        row, (int64_t)hr_utf16_count((hr_text){search->subject.data, search->spans[0]}) + 1);
}
MATCHING_FUNCTION(instr, "ssi", HR_INT)

static const hr_fault *substr(hr_row *row) {
    hr_search *search = search_of(row);
    HR_PASS_FAULT(start(row));
    if (hr_search_next(search) && hr_search_group(search, 0).size > 0)
        return hr_give_text(row, hr_search_group(search, 0));
    return search->fault != NULL ? search->fault : hr_give_null(row);
}
MATCHING_FUNCTION(substr, "s", HR_STRING)

static const hr_fault *append_wanted_group(hr_row *row) {
    static const hr_fault no_group = {"INVALID_PARAMETER_VALUE", "a group that the pattern lacks",
                                      "The group is 1 unless given; 0 is the whole match."};
    const uint32_t group = (uint32_t)hr_row_int_or(row, 2, 1);
    if (group > hr_search_syntax(search_of(row))->groups) return &no_group;
    const hr_text text = hr_search_group(search_of(row), group);
    if (!hr_row_fits(row, text.size)) return &hr_too_long;
    hr_append_padded(row->bytes, text);
    return NULL;
}

static const hr_fault *extract(hr_row *row) {
    hr_search *search = search_of(row);
    HR_PASS_FAULT(start(row));
    HR_PASS_FAULT(hr_search_next(search) ? append_wanted_group(row) : search->fault);
    return hr_give_appended(row);
}
MATCHING_FUNCTION(extract, "ssi", HR_STRING)

static const hr_fault *extract_all(hr_row *row) {
    hr_search *search = search_of(row);
    HR_PASS_FAULT(start(row));
    while (hr_search_next(search)) {
        HR_PASS_FAULT(append_wanted_group(row));
        hr_builder_end_bytes(row->out->children[0]);
    }
    hr_builder_end_list(row->out);
    return search->fault;
}
MATCHING_FUNCTION(extract_all, "ssi", HR_ARRAY)

/* Reads what follows a dollar sign. A number takes further digits while they name a group. */
static bool take_reference(hr_text *text, const hr_regex_syntax *syntax, uint32_t *group) {
    if (hr_scan_char(text, '{')) {
        const size_t size = hr_text_find(*text, 0, hr_text_of("}"));
        if (size == HR_NOT_FOUND) return false;
        *group = hr_regex_named_group(syntax, (hr_text){text->data, size});
        hr_scan_skip(text, size + 1);
        return *group != 0;
    }
    const size_t before = text->size;
    for (*group = 0; text->size > 0 && hr_is_digit(text->data[0]); hr_scan_skip(text, 1)) {
        const uint32_t longer = *group * 10 + (uint32_t)(text->data[0] - '0');
        if (longer > syntax->groups) break;
        *group = longer;
    }
    return text->size < before;
}

static const hr_fault *append_replacement(hr_row *row, hr_text text) {
    static const hr_fault invalid = {
        "INVALID_REGEXP_REPLACE", "a replacement with an unknown group or a stray $ or backslash",
        "Write $1 or ${name} for a group, and \\$ for a dollar sign."};
    const hr_search *search = search_of(row);
    while (text.size > 0) {
        hr_text piece;
        if (hr_scan_char(&text, '$')) {
            uint32_t group;
            if (!take_reference(&text, hr_search_syntax(search), &group)) return &invalid;
            piece = hr_search_group(search, group);
        } else {
            if (hr_scan_char(&text, '\\') && text.size == 0) return &invalid;
            piece = (hr_text){text.data, 1};
            while (piece.size < text.size && text.data[piece.size] != '$' &&
                   text.data[piece.size] != '\\')
                piece.size++;
            hr_scan_skip(&text, piece.size);
        }
        if (!hr_row_fits(row, piece.size)) return &hr_too_long;
        hr_append_padded(row->bytes, piece);
    }
    return NULL;
}

static const hr_fault *replace(hr_row *row) {
    hr_search *search = search_of(row);
    hr_text text = subject_of(row);
    size_t at = hr_utf16_offset(text, (size_t)hr_row_int_or(row, 3, 1) - 1);
    if (hr_row_int_or(row, 3, 1) > 1 && at == text.size) return hr_give_text(row, text);
    hr_append_padded(row->bytes, (hr_text){text.data, at});
    hr_scan_skip(&text, at);
    HR_PASS_FAULT(hr_search_start(search, hr_row_text(row, 1), text));
    for (at = 0; hr_search_next(search); at = search->spans[1]) {
        hr_append_padded(row->bytes, hr_text_between(text, at, search->spans[0]));
        HR_PASS_FAULT(append_replacement(row, hr_row_text(row, 2)));
    }
    return search->fault != NULL ? search->fault : hr_give_text(row, hr_text_from(text, at));
}
MATCHING_FUNCTION(replace, "sssi", HR_STRING)

static hr_status bind_replace_from(hr_binding *binding, hr_expr *call) {
    HR_TRY(bind_replace(binding, call));
    if (call->arg_count < 4) return HR_OK;
    const hr_column *position = NULL;
    if (hr_expr_is_constant(call->args[3]))
        HR_TRY(hr_expr_constant(binding, call->args[3], "the position", &position));
    if (position != NULL &&
        (!hr_column_is_valid(position, 0) || hr_column_integer(position, 0) > 0))
        return HR_OK;
    return hr_refuse_argument(binding, call, 3, "a positive constant");
}

/* Appends to `pieces`, as hr_text, the parts of `text` around the matches: at most `limit`, if that
 * is positive. */
static const hr_fault *cut(hr_search *search, hr_text pattern, hr_text text, int64_t limit,
                           hr_buffer *pieces) {
    size_t at = 0;
    if (pattern.size == 0) {
        for (; at < text.size && --limit != 0; at += hr_utf8_width(hr_text_from(text, at))) {
            const hr_text character = {text.data + at, hr_utf8_width(hr_text_from(text, at))};
            if (at + character.size == text.size) break;
            hr_buffer_append(pieces, &character, sizeof character);
        }
    } else {
        HR_PASS_FAULT(hr_search_start(search, pattern, text));
        while (limit != 1 && hr_search_next(search)) {
            if (search->spans[1] == 0) continue;
            const hr_text piece = hr_text_between(text, at, search->spans[0]);
            hr_buffer_append(pieces, &piece, sizeof piece);
            at = search->spans[1];
            limit--;
        }
        HR_PASS_FAULT(search->fault);
    }
    const hr_text last = hr_text_from(text, at);
    hr_buffer_append(pieces, &last, sizeof last);
    return NULL;
}

static void add_string(hr_builder *strings, hr_text text) {
    hr_append_padded(&strings->bytes, text);
    hr_builder_end_bytes(strings);
}

static const hr_fault *split(hr_row *row) {
    row->scratch.size = 0;
    HR_PASS_FAULT(cut(search_of(row), hr_row_text(row, 1), subject_of(row),
                      hr_row_int_or(row, 2, 0), &row->scratch));
    HR_FOR_EACH_ITEM (hr_text, piece, &row->scratch) add_string(row->out->children[0], *piece);
    hr_builder_end_list(row->out);
    return NULL;
}
MATCHING_FUNCTION(split, "ssi", HR_ARRAY)

static int in_byte_order(const void *a, const void *b) {
    return hr_text_compare(*(const hr_text *)a, *(const hr_text *)b);
}

static const hr_fault *str_to_map(hr_row *row) {
    static const hr_fault repeated = {"DUPLICATED_MAP_KEY", "a key that comes twice"};
    hr_builder *entries = row->out->children[0];
    hr_buffer *pieces = &row->scratch;
    pieces->size = 0;
    HR_PASS_FAULT(cut(search_of(row), hr_row_text(row, 1), subject_of(row), 0, pieces));
    const size_t pairs = HR_BUFFER_COUNT(pieces, hr_text);
    /* Each pair is cut behind the last, and then gives its place to its key. */
    for (size_t i = 0; i < pairs; i++) {
        pieces->size = pairs * sizeof(hr_text);
        HR_PASS_FAULT(cut(search_of(row), hr_row_text(row, 2), HR_BUFFER_ITEMS(pieces, hr_text)[i],
                          2, pieces));
        if (pieces->failed) return hr_give_null(row);
        hr_text *texts = HR_BUFFER_ITEMS(pieces, hr_text);
        texts[i] = texts[pairs];
        add_string(entries->children[0], texts[i]);
        if (HR_BUFFER_COUNT(pieces, hr_text) == pairs + 2)
            add_string(entries->children[1], texts[pairs + 1]);
        else
            hr_builder_null(entries->children[1]);
        hr_builder_end_struct(entries);
    }
    hr_text *keys = HR_BUFFER_ITEMS(pieces, hr_text);
    if (pairs > 1) qsort(keys, pairs, sizeof *keys, in_byte_order);
    for (size_t i = 1; i < pairs; i++)
        if (hr_text_equal(keys[i - 1], keys[i])) return &repeated;
    hr_builder_end_list(row->out);
    return NULL;
}
MATCHING_KERNEL(str_to_map)

static hr_status bind_str_to_map(hr_binding *binding, hr_expr *call) {
    if (call->arg_count < 3) {
        hr_expr *const args[] = {call->args[0],
                                 call->arg_count == 2
                                     ? call->args[1]
                                     : hr_expr_string(binding, hr_text_of(","), call->place),
                                 hr_expr_string(binding, hr_text_of(":"), call->place)};
        return hr_bind_as(binding, call, hr_expr_call(binding, "str_to_map", args, 3, call->place));
    }
    HR_TRY(hr_coerce_signature(binding, call, "s"));
    HR_TRY(check_pattern(binding, call, 1));
    HR_TRY(check_pattern(binding, call, 2));
    const hr_type *string = hr_type_of(HR_STRING);
    return hr_bind_kernel(binding, call, hr_type_map(binding->arena, string, string),
                          HR_ARGS_STRICT, str_to_map_kernel);
}

const hr_function hr_regexp_functions[] = {
    {"rlike", 2, 2, bind_rlike, 0, 0,
     "s RLIKE pattern, s REGEXP pattern, rlike(s, pattern), regexp, regexp_like",
     "Whether the [regular expression](strings.md#regular-expressions) matches anywhere in `s`."},
    {"regexp", 2, 2, bind_rlike},
    {"regexp_like", 2, 2, bind_rlike},
    {"regexp_count", 2, 2, bind_count, 0, 0, "regexp_count(s, pattern)", "The number of matches."},
    {"regexp_instr", 2, 3, bind_instr, 0, 0, "regexp_instr(s, pattern)",
     "Where the first match starts, from 1; or 0."},
    {"regexp_substr", 2, 2, bind_substr, 0, 0, "regexp_substr(s, pattern)",
     "The first match; NULL if there is none, or it is empty."},
    {"regexp_extract", 2, 3, bind_extract, 0, 0, "regexp_extract(s, pattern[, group])",
     "A group of the first match, or an empty string. The group is 1 unless given; 0 is the whole "
     "match."},
    {"regexp_extract_all", 2, 3, bind_extract_all, 0, 0, "regexp_extract_all(s, pattern[, group])",
     "An array of that group of each match."},
    {"regexp_replace", 3, 4, bind_replace_from, 0, 0, "regexp_replace(s, pattern, new[, start])",
     "`s` with each match replaced. In `new`, `$1` and `${name}` are groups."},
    {"split", 2, 3, bind_split, 0, 0, "split(s, pattern[, limit])",
     "An array of the parts around the matches. With a positive limit, the last holds the rest."},
    {"str_to_map", 1, 3, bind_str_to_map, 0, 0, "str_to_map(s[, between_pairs[, after_key]])",
     "A map of strings, split at two patterns: `,` and `:` unless given. A repeated key is an "
     "error."},
    {NULL},
};
