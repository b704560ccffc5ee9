/* Strings to and from the bytes of a character set, and the functions that check UTF-8. */
#include <iconv.h>

#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

/* Where the name leaves the byte order open, Java reads a mark, and otherwise takes big-endian. */
static const struct charset {
    const char *name, *order, *other_order;
    hr_text mark, other_mark;
    bool writes_mark;
} charsets[] = {
    {"UTF-8"},
    {"US-ASCII", "US-ASCII"},
    {"ISO-8859-1", "ISO-8859-1"},
    {"UTF-16BE", "UTF-16BE"},
    {"UTF-16LE", "UTF-16LE"},
    {"UTF-16", "UTF-16BE", "UTF-16LE", {"\xFE\xFF", 2}, {"\xFF\xFE", 2}, true},
    {"UTF-32", "UTF-32BE", "UTF-32LE", {"\0\0\xFE\xFF", 4}, {"\xFF\xFE\0\0", 4}},
};

typedef enum direction { ENCODING, DECODING, DECODING_OTHER_ORDER, DIRECTIONS } direction;

typedef struct converters {
    iconv_t open[HR_COUNT_OF(charsets)][DIRECTIONS]; /* NULL until first used. */
} converters;

static void *create_converters(void) { return HR_NEW(converters, 1); }

static void destroy_converters(void *local) {
    converters *all = local;
    for (size_t i = 0; i < HR_COUNT_OF(charsets); i++)
        for (size_t way = 0; way < DIRECTIONS; way++)
            if (all->open[i][way] != NULL) iconv_close(all->open[i][way]);
    hr_free(all);
}

static const hr_local_kind converters_kind = {create_converters, destroy_converters};

static const hr_fault malformed = {"MALFORMED_CHARACTER_CODING",
                                   "a character that the character set does not have"};

static const hr_fault *convert(hr_row *row, const struct charset *set, direction way,
                               hr_text text) {
    static const hr_fault missing = {"UNSUPPORTED_FEATURE",
                                     "a character set that this system's iconv lacks"};
    converters *all = hr_eval_local(row->call->eval, &converters_kind);
    size_t room = 4 * text.size;
    char *to = hr_buffer_reserve(row->bytes, room), *from = (char *)text.data;
    if (all == NULL) row->call->arena->failed = true;
    if (all == NULL || to == NULL) return hr_give_null(row);
    iconv_t *converter = &all->open[set - charsets][way];
    if (*converter == NULL) {
        iconv_t opened = way == ENCODING
                             ? iconv_open(set->order, "UTF-8")
                             : iconv_open("UTF-8", way == DECODING ? set->order : set->other_order);
        if ((intptr_t)opened == -1) return &missing;
        *converter = opened;
    }
    if (iconv(*converter, &from, &text.size, &to, &room) == SIZE_MAX) return &malformed;
    row->bytes->size = (size_t)(to - row->bytes->data);
    return hr_give_appended(row);
}

static bool skip_mark(hr_text *text, hr_text mark) {
    if (mark.size == 0 || text->size < mark.size || memcmp(text->data, mark.data, mark.size) != 0)
        return false;
    hr_scan_skip(text, mark.size);
    return true;
}

static const hr_fault *recode(hr_row *row) {
    static const hr_fault unknown = {
        "INVALID_PARAMETER_VALUE", "an unknown character set",
        "They are US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE and UTF-32."};
    const struct charset *set = charsets;
    while (!hr_scan_is_word(hr_row_text(row, 1), set->name))
        if (++set == charsets + HR_COUNT_OF(charsets)) return &unknown;
    if (row->out->type->id == HR_BINARY) {
        const hr_text text = hr_row_valid_text(row, 0);
        if (set->order == NULL) return hr_give_text(row, text);
        if (set->writes_mark && text.size > 0)
            hr_buffer_append(row->bytes, set->mark.data, set->mark.size);
        return convert(row, set, ENCODING, text);
    }
    hr_text bytes = hr_row_text(row, 0);
    if (set->order == NULL) return hr_utf8_is_valid(bytes) ? hr_give_text(row, bytes) : &malformed;
    const bool is_swapped = !skip_mark(&bytes, set->mark) && skip_mark(&bytes, set->other_mark);
    return convert(row, set, is_swapped ? DECODING_OTHER_ORDER : DECODING, bytes);
}
HR_ROW_FUNCTION(recode, "s", HR_BINARY)

static hr_status bind_decode(hr_binding *binding, hr_expr *call) {
    if (call->arg_count == 2) return hr_bind_rows(binding, call, "bs", HR_STRING, recode_kernel);
    return hr_bind_as(
        binding, call,
        hr_expr_call(binding, "decode_search", call->args, call->arg_count, call->place));
}

static const hr_fault *is_valid(hr_row *row) {
    return hr_give_bool(row, hr_utf8_is_valid(hr_row_text(row, 0)));
}
HR_ROW_FUNCTION(is_valid, "s", HR_BOOLEAN)

static const hr_fault *make_valid(hr_row *row) {
    hr_utf8_append_valid(row->bytes, hr_row_text(row, 0), HR_AS_SPARK);
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(make_valid, "s", HR_STRING)

static const hr_fault *validate(hr_row *row) {
    static const hr_fault invalid = {
        "INVALID_UTF8_STRING", "bytes that are not UTF-8",
        "try_validate_utf8 gives NULL, and make_valid_utf8 mends them."};
    const hr_text text = hr_row_text(row, 0);
    return hr_utf8_is_valid(text) ? hr_give_text(row, text) : &invalid;
}
HR_ROW_FUNCTION(validate, "s", HR_STRING)

const hr_function hr_charset_functions[] = {
    {"encode", 2, 2, bind_recode, 0, 0, "encode(s, charset)",
     "The bytes of `s` in US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE or UTF-32."},
    {"decode", 2, HR_MANY_ARGS, bind_decode, 0, 0,
     "decode(bytes, charset), decode(a, search, result, ...[, default])",
     "The reverse of `encode`; or the result after the first search that equals `a`, even as "
     "NULL."},
    {"is_valid_utf8", 1, 1, bind_is_valid, 0, 0, "is_valid_utf8(s)", "Whether `s` is UTF-8."},
    {"make_valid_utf8", 1, 1, bind_make_valid, 0, 0, "make_valid_utf8(s)",
     "`s` with U+FFFD for what is not UTF-8."},
    {"validate_utf8", 1, 1, bind_validate, 0, 0, "validate_utf8(s)",
     "`s`, or an error if it is not UTF-8."},
    {"try_validate_utf8", 1, 1, bind_validate, 0, HR_NULL_ON_FAULT, "try_validate_utf8(s)",
     "`s`, or NULL if it is not UTF-8."},
    {NULL},
};
