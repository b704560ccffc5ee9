/* to_number and to_char, whose formats are pictures of a number, such as 'S$9,990.00'. */
#include "kernel/data/decimal.h"
#include "operators/functions/digits.h"
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

typedef enum sign_style { NO_SIGN, PLUS_OR_MINUS, MINUS, ANGLES } sign_style;

/* [S | MI] [$] whole [. places] [$] [S | MI | PR] */
typedef struct picture {
    sign_style first_sign, last_sign;
    bool has_dollar, has_point;
    hr_text whole; /* Runs of 0 and 9 between separators. One that starts with 0 is always full. */
    int whole_digits, places;
} picture;

static bool is_separator(char c) { return c == ',' || (c | 0x20) == 'g'; }
static bool is_place(char c) { return c == '0' || c == '9'; }

static sign_style take_sign(hr_text *text) {
    return hr_scan_word(text, "S") ? PLUS_OR_MINUS : hr_scan_word(text, "MI") ? MINUS : NO_SIGN;
}

static bool parse_picture(hr_text text, picture *out) {
    *out = (picture){.first_sign = take_sign(&text)};
    out->has_dollar = hr_scan_char(&text, '$');
    out->whole.data = text.data;
    for (; text.size > 0 && (is_place(text.data[0]) || is_separator(text.data[0]));
         hr_scan_skip(&text, 1)) {
        const bool is_inside = out->whole.size > 0 && text.size > 1 && is_place(text.data[1]);
        if (is_separator(text.data[0]) && !is_inside) return false;
        out->whole_digits += is_place(text.data[0]);
        out->whole.size++;
    }
    out->has_point = hr_scan_char(&text, '.') || hr_scan_word(&text, "D");
    for (; text.size > 0 && is_place(text.data[0]); hr_scan_skip(&text, 1)) out->places++;
    out->last_sign = hr_scan_word(&text, "PR") ? ANGLES : take_sign(&text);
    return text.size == 0 && out->whole_digits + out->places > 0 &&
           (out->first_sign == NO_SIGN || out->first_sign != out->last_sign);
}

/* ---- Reading ---- */

/* Eats digits, commas and the white space among them. */
static hr_text take_digits(hr_text *text) {
    hr_text digits = {text->data, 0};
    for (; digits.size < text->size; digits.size++) {
        const char c = text->data[digits.size];
        if (!hr_is_digit(c) && c != ',' && !hr_is_java_space(c)) break;
    }
    hr_scan_skip(text, digits.size);
    return digits;
}

/* Compares group with group, from the right. */
static bool fits_groups(hr_text digits, hr_text groups) {
    size_t at = digits.size, place = groups.size;
    for (;; place--) {
        size_t found = 0, room = 0;
        for (; at > 0 && digits.data[at - 1] != ','; at--)
            found += hr_is_digit(digits.data[at - 1]);
        for (; place > 0 && is_place(groups.data[place - 1]); place--) room++;
        if (found > room || (groups.data[place] == '0' && found < room)) return false;
        if (place == 0) return at == 0;
        at -= at > 0;
    }
}

/* Adds at most `most` digits to `*value`, and returns how many there are. */
static int accumulate(hr_text digits, int most, hr_int128 *value) {
    int count = 0;
    for (size_t i = 0; i < digits.size; i++)
        if (hr_is_digit(digits.data[i]) && count++ < most)
            *value = *value * 10 + (digits.data[i] - '0');
    return count;
}

static bool take_minus(hr_text *text, sign_style style) {
    if (style == PLUS_OR_MINUS) return hr_scan_minus(text);
    return style == MINUS && hr_scan_char(text, '-');
}

static const hr_fault *to_number(hr_row *row) {
    static const hr_fault mismatch = {"INVALID_FORMAT", "text that does not match the format",
                                      "try_to_number gives NULL instead."};
    const picture *form = row->call->expr->data;
    hr_text text = hr_row_text(row, 0);
    const bool is_enclosed = form->last_sign == ANGLES && hr_scan_char(&text, '<');
    bool negative = is_enclosed != take_minus(&text, form->first_sign);
    if (form->has_dollar && !hr_scan_char(&text, '$')) return &mismatch;
    hr_int128 value = 0;
    int whole = 0, places = 0;
    if (form->whole_digits > 0) {
        const hr_text digits = take_digits(&text);
        if (!fits_groups(digits, form->whole)) return &mismatch;
        whole = accumulate(digits, form->whole_digits, &value);
    }
    if (form->has_point && hr_scan_char(&text, '.') && form->places > 0) {
        const hr_text digits = take_digits(&text);
        places = accumulate(digits, form->places, &value);
        if (places > form->places || memchr(digits.data, ',', digits.size) != NULL)
            return &mismatch;
    }
    negative ^= take_minus(&text, form->last_sign);
    if ((is_enclosed && !hr_scan_char(&text, '>')) || text.size > 0 || whole + places == 0)
        return &mismatch;
    value *= hr_decimal_power(form->places - places) * (negative ? -1 : 1);
    hr_builder_fixed(row->out, &value, sizeof value);
    return NULL;
}
HR_ROW_KERNEL(to_number)

/* ---- Writing. Each step works on the text so far, in which signs and spaces change places. ----
 */

static char last_of(const hr_buffer *text) {
    return (char)(text->size > 0 ? text->data[text->size - 1] : '\0');
}

/* A space goes before any signs that end the text. */
static void add_space(hr_buffer *text) {
    hr_buffer_char(text, ' ');
    for (size_t at = text->size - 1; !text->failed && at > 0 && strchr("+-<", text->data[at - 1]);
         at--) {
        text->data[at] = text->data[at - 1];
        text->data[at - 1] = ' ';
    }
}

static void blank_lone_point(hr_buffer *text) {
    const size_t at = hr_text_find(hr_text_in(text), 0, hr_text_of("."));
    if (at != HR_NOT_FOUND && (at + 1 == text->size || text->data[at + 1] == ' '))
        text->data[at] = ' ';
}

/* A sign goes before any spaces that end the text. */
static void add_sign(hr_buffer *text, sign_style style, bool negative) {
    if (style == NO_SIGN) return;
    if (style != MINUS || negative) blank_lone_point(text);
    if (!negative && style != PLUS_OR_MINUS) {
        hr_buffer_string(text, style == ANGLES ? "  " : " ");
        return;
    }
    size_t spaces = 0;
    for (; last_of(text) == ' '; text->size--) spaces++;
    hr_buffer_string(text, style == ANGLES ? ">" : negative ? "-" : "+");
    hr_append_repeated(text, ' ', spaces);
}

static void add_whole_part(hr_buffer *text, const picture *form, const hr_digits *number,
                           bool overflows) {
    int index = number->point - form->whole_digits;
    bool is_full = false;
    for (size_t i = 0; i < form->whole.size; i++) {
        if (i == 0 || is_separator(form->whole.data[i - 1])) is_full = form->whole.data[i] == '0';
        const bool separates = is_separator(form->whole.data[i]);
        if (separates ? !hr_is_digit(last_of(text)) : index < 0 && !is_full && !overflows)
            add_space(text);
        else
            hr_buffer_char(text, (char)(separates   ? ','
                                        : overflows ? '#'
                                                    : hr_digit_at(number, index)));
        index += !separates;
    }
}

static const hr_fault *to_char(hr_row *row) {
    const picture *form = row->call->expr->data;
    hr_buffer *text = &row->scratch;
    const hr_digits number = hr_digits_of_exact(text, row->args[0], row->index);
    const bool overflows =
        number.point > form->whole_digits || number.count - number.point > form->places;
    text->size = 0;
    if (form->last_sign == ANGLES && number.negative) hr_buffer_char(text, '<');
    add_sign(text, form->first_sign, number.negative);
    if (form->has_dollar) hr_buffer_char(text, '$');
    add_whole_part(text, form, &number, overflows);
    if (form->has_point && last_of(text) == ' ') text->data[text->size - 1] = '0';
    if (form->has_point) hr_buffer_char(text, '.');
    if (overflows)
        hr_append_repeated(text, '#', (size_t)form->places);
    else
        hr_append_places(text, &number, form->places);
    add_sign(text, form->last_sign, number.negative);
    blank_lone_point(text);
    return hr_give_text(row, hr_text_in(text));
}
HR_ROW_KERNEL(to_char)

/* ---- Binding ---- */

static hr_status bind_picture(hr_binding *binding, hr_expr *call) {
    static const hr_fault invalid = {"INVALID_FORMAT", "a malformed number format",
                                     "The parts are [S | MI] [$] 9,990 [.00] [S | MI | PR]."};
    HR_TRY(hr_coerce_argument(binding, call, 1, hr_type_of(HR_STRING)));
    hr_text text;
    HR_TRY(hr_constant_text(binding, call, 1, &text));
    picture *form = HR_ARENA_NEW(binding->arena, picture, 1);
    if (form == NULL) return HR_FAIL_MEMORY(binding->err);
    call->data = form;
    if (!parse_picture(text.data != NULL ? text : hr_text_of("9999999999"), form))
        return hr_refuse_fault(binding, call, 1, &invalid);
    return HR_OK;
}

static hr_status bind_to_number(hr_binding *binding, hr_expr *call) {
    static const hr_fault too_long = {"DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                                      "more than 38 digits"};
    HR_TRY(hr_coerce_signature(binding, call, "s"));
    HR_TRY(bind_picture(binding, call));
    const picture *form = call->data;
    const int precision = form->whole_digits + form->places;
    if (precision > HR_MAX_PRECISION) return hr_refuse_fault(binding, call, 1, &too_long);
    return hr_bind_kernel(binding, call, hr_type_decimal(binding->arena, precision, form->places),
                          HR_ARGS_STRICT, to_number_kernel);
}

static hr_status bind_binary_to_char(hr_binding *binding, hr_expr *call) {
    static const hr_fault unknown = {"INVALID_PARAMETER_VALUE", "an unknown format",
                                     "The formats of a binary are 'base64', 'hex' and 'utf-8'."};
    HR_TRY(hr_coerce_signature(binding, call, "bs"));
    const hr_column *value = NULL;
    HR_TRY(hr_expr_constant(binding, call->args[1], "the format", &value));
    const hr_text format = hr_scan_trim_as_java(hr_column_text(value, 0));
    const char *function = hr_scan_is_word(format, "base64")  ? "base64"
                           : hr_scan_is_word(format, "hex")   ? "hex"
                           : hr_scan_is_word(format, "utf-8") ? "decode"
                                                              : NULL;
    if (function == NULL) return hr_refuse_fault(binding, call, 1, &unknown);
    const uint32_t count = strcmp(function, "decode") == 0 ? 2 : 1;
    return hr_bind_as(binding, call,
                      hr_expr_call(binding, function, call->args, count, call->place));
}

static hr_status bind_to_char(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (type->id == HR_BINARY) return bind_binary_to_char(binding, call);
    if (hr_type_is_datetime(type))
        return hr_bind_as(binding, call,
                          hr_expr_call(binding, "date_format", call->args, 2, call->place));
    if (!hr_type_is_integer(type)) HR_TRY(hr_coerce_decimal(binding, call, 0));
    HR_TRY(bind_picture(binding, call));
    return hr_bind_kernel(binding, call, hr_type_of(HR_STRING), HR_ARGS_STRICT, to_char_kernel);
}

const hr_function hr_number_picture_functions[] = {
    {"to_number", 2, 2, bind_to_number, 0, 0, "to_number(s, format)",
     "Reads a decimal in a constant [number format](strings.md#number-formats)."},
    {"try_to_number", 2, 2, bind_to_number, 0, HR_NULL_ON_FAULT, "try_to_number(s, format)",
     "As `to_number`, but NULL for text that does not match."},
    {"to_char", 2, 2, bind_to_char, 0, 0, "to_char(a, format), to_varchar(a, format)",
     "Writes a number in such a format, a time as `date_format` does, or a binary as `'base64'`, "
     "`'hex'` or `'utf-8'`."},
    {"to_varchar", 2, 2, bind_to_char},
    {NULL},
};
