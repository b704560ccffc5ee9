/* Letter case, by Unicode's full mappings and without a locale, as Spark gets them from ICU. */
#include <utf8proc.h>

#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

enum {
    SHARP_S = 0xDF,
    DOTTED_CAPITAL_I = 0x130,
    DOT_ABOVE = 0x307,
    IOTA_BELOW = 0x345,
    CAPITAL_SIGMA = 0x3A3,
    IOTA = 0x3B9,
    FINAL_SIGMA = 0x3C2,
    LONGEST_MAPPING = 3,
};

static char ascii_upper(char c) { return (char)(c - ((uint8_t)(c - 'a') < 26 ? 32 : 0)); }
static char ascii_lower(char c) { return (char)(c + ((uint8_t)(c - 'A') < 26 ? 32 : 0)); }

static bool is_cased(int32_t point) {
    const utf8proc_category_t category = utf8proc_category(point);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT) ||
           utf8proc_tolower(point) != point || utf8proc_toupper(point) != point || point == 0xAA ||
           point == 0xBA;
}

static bool is_case_ignorable(int32_t point) {
    static const int32_t inside_words[] = {'\'',   '.',    ':',    0xB7,   0x387,  0x55F,
                                           0x5F4,  0x2018, 0x2019, 0x2024, 0x2027, 0xFE13,
                                           0xFE52, 0xFE55, 0xFF07, 0xFF0E, 0xFF1A};
    switch (utf8proc_category(point)) {
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_SK: return true;
    default: break;
    }
    for (size_t i = 0; i < HR_COUNT_OF(inside_words); i++)
        if (point == inside_words[i]) return true;
    return false;
}

/* Whether the sigma between `before` and `after`, both valid UTF-8, ends a word. */
static bool is_final(hr_text before, hr_text after) {
    int32_t point = '.';
    while (after.size > 0 && is_case_ignorable(point)) point = (int32_t)hr_utf8_take(&after);
    if (!is_case_ignorable(point) && is_cased(point)) return false;
    for (size_t at = before.size; at-- > 0;) {
        if (((uint8_t)before.data[at] & 0xC0) == 0x80) continue;
        hr_text last = hr_text_from(before, at);
        point = (int32_t)hr_utf8_take(&last);
        if (!is_case_ignorable(point)) return is_cased(point);
    }
    return false;
}

/* The letters that a small letter with no capital of its own stands for, such as "ss". They are
 * those of its case folding. Returns how many there are, or 0 for any other character. */
static int expand(int32_t point, int32_t letters[LONGEST_MAPPING]) {
    if (point < SHARP_S || utf8proc_category(point) == UTF8PROC_CATEGORY_LU) return 0;
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(point, letters, LONGEST_MAPPING, UTF8PROC_CASEFOLD, NULL);
    return count > 1 && count <= LONGEST_MAPPING ? (int)count : 0;
}

static void append_upper(hr_buffer *out, int32_t point) {
    int32_t letters[LONGEST_MAPPING];
    const int count = expand(point, letters);
    if (count == 0) hr_utf8_append(out, (uint32_t)utf8proc_toupper(point));
    for (int i = 0; i < count; i++) hr_utf8_append(out, (uint32_t)utf8proc_toupper(letters[i]));
}

static void append_title(hr_buffer *out, int32_t point) {
    int32_t letters[LONGEST_MAPPING];
    const int32_t title = utf8proc_totitle(point);
    const int count = utf8proc_category(title) == UTF8PROC_CATEGORY_LT ? 0 : expand(point, letters);
    if (count == 0) hr_utf8_append(out, (uint32_t)title);
    for (int i = 0; i < count; i++) {
        int32_t letter = letters[i];
        if (i == 0 || !is_cased(letters[0]))
            letter = utf8proc_totitle(letter);
        else if (letter == IOTA)
            letter = IOTA_BELOW;
        hr_utf8_append(out, (uint32_t)letter);
    }
}

typedef enum letter_case { UPPER, LOWER, TITLE } letter_case;

static void convert_ascii(char *restrict to, hr_text text, letter_case wanted) {
    const char *restrict from = text.data;
    if (wanted == UPPER) {
        for (size_t i = 0; i < text.size; i++) to[i] = ascii_upper(from[i]);
    } else if (wanted == LOWER) {
        for (size_t i = 0; i < text.size; i++) to[i] = ascii_lower(from[i]);
    } else if (text.size > 0) {
        to[0] = ascii_upper(from[0]);
        for (size_t i = 1; i < text.size; i++)
            to[i] = (char)(from[i - 1] == ' ' ? ascii_upper(from[i]) : ascii_lower(from[i]));
    }
}

static void convert_unicode(hr_buffer *out, hr_text text, letter_case wanted) {
    for (hr_text rest = text; rest.size > 0;) {
        const hr_text before = {text.data, text.size - rest.size};
        const int32_t point = (int32_t)hr_utf8_take(&rest);
        const bool starts_word =
            wanted == TITLE && (before.size == 0 || before.data[before.size - 1] == ' ');
        if (point < 0x80) {
            const char c = (char)point;
            hr_buffer_char(
                out, (char)(wanted == UPPER || starts_word ? ascii_upper(c) : ascii_lower(c)));
        } else if (wanted == UPPER) {
            append_upper(out, point);
        } else if (starts_word) {
            append_title(out, point);
        } else if (point == CAPITAL_SIGMA && is_final(before, rest)) {
            hr_utf8_append(out, FINAL_SIGMA);
        } else {
            hr_utf8_append(out, (uint32_t)utf8proc_tolower(point));
            if (point == DOTTED_CAPITAL_I) hr_utf8_append(out, DOT_ABOVE);
        }
    }
}

void hr_append_upper(hr_buffer *out, hr_text text) { convert_unicode(out, text, UPPER); }

static const hr_fault *convert_row(hr_row *row) {
    const letter_case wanted = (letter_case)row->call->expr->function->variant;
    const hr_text text = hr_row_text(row, 0);
    if (!hr_is_ascii(text)) {
        convert_unicode(row->bytes, hr_utf8_mend(&row->mended, text, HR_AS_SPARK), wanted);
        return hr_give_appended(row);
    }
    char *to = hr_buffer_reserve(row->bytes, text.size);
    if (to == NULL) return hr_give_null(row);
    convert_ascii(to, text, wanted);
    row->bytes->size += text.size;
    return hr_give_appended(row);
}

/* A column of ASCII keeps its offsets, and is converted as one text. */
static hr_status convert(const hr_call *call, const hr_column **out) {
    const letter_case wanted = (letter_case)call->expr->function->variant;
    const hr_column *input = call->args[0];
    const hr_text all = hr_column_bytes(input);
    if (!hr_is_ascii(all)) return hr_each_row(call, convert_row, NULL, out);
    hr_column *column = HR_ARENA_ARRAY(call->arena, hr_column, 1);
    char *bytes = hr_arena_alloc(call->arena, all.size + 1);
    if (column == NULL || bytes == NULL) return HR_FAIL_MEMORY(call->eval->err);
    convert_ascii(bytes, all, wanted);
    bytes[all.size] = '\0';
    for (uint32_t row = 0; wanted == TITLE && row < call->rows; row++)
        bytes[input->offsets[row]] = ascii_upper(bytes[input->offsets[row]]);
    *column = *input;
    column->values = bytes;
    *out = column;
    return HR_OK;
}

static hr_status bind_convert(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "s", HR_STRING, convert);
}

static hr_status bind_ilike(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_signature(binding, call, "s"));
    for (uint32_t i = 0; i < 2; i++) {
        call->args[i] = hr_expr_call(binding, "lower", &call->args[i], 1, call->place);
        if (call->args[i] == NULL) return binding->err->status;
    }
    return hr_bind_as(binding, call,
                      hr_expr_call(binding, "like", call->args, call->arg_count, call->place));
}

const hr_function hr_string_case_functions[] = {
    {"upper", 1, 1, bind_convert, UPPER, 0, "upper(s), ucase(s)", "In capitals: `ß` becomes `SS`."},
    {"ucase", 1, 1, bind_convert, UPPER},
    {"lower", 1, 1, bind_convert, LOWER, 0, "lower(s), lcase(s)", "In small letters."},
    {"lcase", 1, 1, bind_convert, LOWER},
    {"initcap", 1, 1, bind_convert, TITLE, 0, "initcap(s)",
     "In small letters, but for a capital at the start and after each space."},
    {"ilike", 2, 3, bind_ilike, 0, 0, "a ILIKE pattern [ESCAPE c]", "`LIKE` in any letter case."},
    {NULL},
};
