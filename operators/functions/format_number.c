/* format_number, which follows java.text.DecimalFormat. */
#include <stdio.h>

#include "operators/functions/digits.h"
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

typedef struct layout {
    hr_text prefix, suffix; /* As written, with their quotes. */
    int least_whole, least_places, most_places, group;
    bool shows_point;
} layout;

typedef struct number_pattern {
    layout positive, negative;
    bool has_negative, is_percent;
} number_pattern;

static const hr_fault malformed = {"INVALID_FORMAT", "a malformed number pattern",
                                   "Write a pattern such as '#,##0.00'."};

static bool is_numeral(char c) { return c == '#' || c == '0' || c == ',' || c == '.'; }

static hr_text take_affix(hr_text *text, number_pattern *pattern) {
    hr_text affix = {text->data, 0};
    for (bool quoted = false; affix.size < text->size; affix.size++) {
        const char c = text->data[affix.size];
        if (!quoted && (is_numeral(c) || c == ';')) break;
        quoted ^= c == '\'';
        pattern->is_percent |= !quoted && c == '%';
    }
    hr_scan_skip(text, affix.size);
    return affix;
}

static int take_run(hr_text *text, char c) {
    int count = 0;
    while (hr_scan_char(text, c)) count++;
    return count;
}

static bool take_layout(hr_text *text, number_pattern *pattern, layout *out) {
    *out = (layout){.prefix = take_affix(text, pattern)};
    int whole = 0, last_comma = -1;
    for (; text->size > 0 && is_numeral(text->data[0]) && text->data[0] != '.';
         hr_scan_skip(text, 1)) {
        if (text->data[0] == '#' && out->least_whole > 0) return false;
        out->least_whole += text->data[0] == '0';
        if (text->data[0] == ',')
            last_comma = whole;
        else
            whole++;
    }
    if (last_comma == whole) return false;
    if (last_comma >= 0) out->group = whole - last_comma;
    if (hr_scan_char(text, '.')) {
        out->least_places = take_run(text, '0');
        out->most_places = out->least_places + take_run(text, '#');
        out->shows_point = whole == 0 || out->most_places == 0;
        /* With a point and no 0, the # next to the point counts as one. */
        if (out->least_whole + out->least_places == 0 && whole + out->most_places > 0)
            *(whole > 0 ? &out->least_whole : &out->least_places) = 1;
    }
    out->suffix = take_affix(text, pattern);
    return true;
}

static const hr_fault *parse_pattern(hr_text text, number_pattern *pattern) {
    static const hr_fault unsupported = {"UNSUPPORTED_FEATURE",
                                         "an exponent, \u00A4 or \u2030 in a number pattern",
                                         "format_string has %e."};
    static const char *const refused[] = {"0E", "#E", ".E", "\u00A4", "\u2030"};
    for (size_t i = 0; i < HR_COUNT_OF(refused); i++)
        if (hr_text_find(text, 0, hr_text_of(refused[i])) != HR_NOT_FOUND) return &unsupported;
    if (text.size == 0) text = hr_text_of("#,##0");
    *pattern = (number_pattern){0};
    if (!take_layout(&text, pattern, &pattern->positive)) return &malformed;
    if (hr_scan_char(&text, ';') && text.size > 0) {
        if (!take_layout(&text, pattern, &pattern->negative)) return &malformed;
        pattern->has_negative =
            !hr_text_equal(pattern->negative.prefix, pattern->positive.prefix) ||
            !hr_text_equal(pattern->negative.suffix, pattern->positive.suffix);
    }
    return text.size == 0 ? NULL : &malformed;
}

static void append_affix(hr_buffer *out, hr_text affix) {
    while (affix.size > 0) {
        if (hr_scan_char(&affix, '\'') && (affix.size == 0 || affix.data[0] != '\'')) continue;
        hr_buffer_char(out, affix.data[0]);
        hr_scan_skip(&affix, 1);
    }
}

/* A double's short digits may end in a 5 that its exact value is just above or below. */
static int compare_to_half(double real, int index) {
    char exact[80];
    (void)snprintf(exact, sizeof exact, "%.60e", fabs(real));
    const char *digit = exact + index + (index > 0);
    if (*digit != '5') return *digit - '5';
    return digit[1 + (index == 0) + strspn(digit + 1 + (index == 0), "0")] != 'e';
}

static void round_half_even(hr_digits *number, int places, const double *real) {
    const int64_t kept = (int64_t)number->point + places;
    int side = hr_digit_at(number, kept) - '5';
    if (side == 0 && kept + 1 < number->count) side = 1;
    if (side == 0 && real != NULL) side = compare_to_half(*real, (int)kept);
    hr_digits_cut(number, kept, side > 0 || (side == 0 && hr_digit_at(number, kept - 1) % 2 == 1));
}

static void append_digits(hr_buffer *out, const hr_digits *number, const layout *form) {
    const int places = HR_MAX(form->least_places, number->count - number->point);
    hr_append_whole_part(out, number, HR_MAX(form->least_whole, places == 0), form->group);
    if (places > 0 || form->shows_point) hr_buffer_char(out, '.');
    hr_append_places(out, number, places);
}

static const hr_fault *give_formatted(hr_row *row, const number_pattern *pattern) {
    const hr_column *input = row->args[0];
    const bool is_real = hr_type_is_floating(input->type);
    const double real =
        is_real ? hr_column_real(input, row->index) * (pattern->is_percent ? 100 : 1) : 0;
    if (isnan(real)) {
        hr_buffer_string(row->bytes, "NaN");
        return hr_give_appended(row);
    }
    hr_digits number = {.negative = real < 0};
    if (!is_real) {
        number = hr_digits_of_exact(&row->scratch, input, row->index);
        if (pattern->is_percent && number.count > 0) number.point += 2;
    } else if (isfinite(real)) {
        number = hr_digits_of_double(&row->scratch, real);
    }
    round_half_even(&number, pattern->positive.most_places, is_real ? &real : NULL);
    const layout *affixes =
        number.negative && pattern->has_negative ? &pattern->negative : &pattern->positive;
    if (number.negative && !pattern->has_negative) hr_buffer_char(row->bytes, '-');
    append_affix(row->bytes, affixes->prefix);
    if (isinf(real))
        hr_buffer_string(row->bytes, "\u221E");
    else
        append_digits(row->bytes, &number, &pattern->positive);
    append_affix(row->bytes, affixes->suffix);
    return hr_give_appended(row);
}

static const hr_fault *with_places(hr_row *row) {
    enum { MOST_PLACES_OF_DOUBLE = 340 };
    int32_t places = hr_row_int(row, 1);
    if (places < 0) return hr_give_null(row);
    if (row->args[0]->type->id != HR_DECIMAL) places = HR_MIN(places, MOST_PLACES_OF_DOUBLE);
    if (!hr_row_fits(row, (size_t)places)) return &hr_too_long;
    return give_formatted(row, &(number_pattern){{.least_whole = 1, places, places, .group = 3}});
}
HR_ROW_KERNEL(with_places)

static const hr_fault *with_pattern(hr_row *row) {
    if (row->call->expr->data != NULL) return give_formatted(row, row->call->expr->data);
    number_pattern pattern;
    const hr_fault *fault = parse_pattern(hr_row_text(row, 1), &pattern);
    return fault != NULL ? fault : give_formatted(row, &pattern);
}
HR_ROW_KERNEL(with_pattern)

static hr_status prepare_pattern(hr_binding *binding, hr_expr *call) {
    hr_text text;
    HR_TRY(hr_constant_text(binding, call, 1, &text));
    number_pattern *pattern = HR_ARENA_NEW(binding->arena, number_pattern, 1);
    if (pattern == NULL) return HR_FAIL_MEMORY(binding->err);
    call->data = pattern;
    const hr_fault *fault = text.data != NULL ? parse_pattern(text, pattern) : NULL;
    return fault != NULL ? hr_refuse_fault(binding, call, 1, fault) : HR_OK;
}

static hr_status bind_format_number(hr_binding *binding, hr_expr *call) {
    const hr_type_id second = call->args[1]->type->id;
    if (call->args[0]->type->id == HR_VOID)
        HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_DOUBLE)));
    if (!hr_type_is_numeric(call->args[0]->type))
        return hr_refuse_argument(binding, call, 0, "a number");
    if (second != HR_INT && second != HR_STRING && second != HR_VOID)
        return hr_refuse_argument(binding, call, 1, "an int or a string");
    const bool has_pattern = second == HR_STRING;
    if (has_pattern && hr_expr_is_constant(call->args[1])) HR_TRY(prepare_pattern(binding, call));
    return hr_bind_kernel(binding, call, hr_type_of(HR_STRING), HR_ARGS_STRICT,
                          has_pattern ? with_pattern_kernel : with_places_kernel);
}

const hr_function hr_format_number_functions[] = {
    {"format_number", 2, 2, bind_format_number, 0, 0,
     "format_number(n, places), format_number(n, pattern)",
     "`n` rounded half to even, with commas between thousands; or in a pattern such as "
     "`'#,##0.00'`."},
    {NULL},
};
