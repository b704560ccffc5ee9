/* format_string, which follows java.util.Formatter. */
#include "kernel/data/decimal.h"
#include "kernel/data/display.h"
#include "kernel/data/number.h"
#include "operators/functions/digits.h"
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

#define MAX_WIDTH 1000000

/* In the order of FLAG_LETTERS. */
enum {
    LEFT = 1,
    ALTERNATE = 2,
    PLUS = 4,
    SPACE = 8,
    ZEROS = 16,
    COMMAS = 32,
    PARENTHESES = 64,
    SAME = 128
};
#define FLAG_LETTERS "-#+ 0,(<"
#define SIGNS (PLUS | SPACE | PARENTHESES)

/* Some text, and the specifier after it. */
typedef struct piece {
    hr_text before;
    char conversion; /* In small letters; 0 after the last text. */
    bool capitals;
    unsigned flags;
    uint32_t arg;
    int64_t width, precision; /* Negative if not given. */
} piece;

#define FAULT(name, ...) static const hr_fault name = {"INVALID_FORMAT", __VA_ARGS__}

static const hr_fault *check_flags(const piece *spec) {
    FAULT(unknown, "an unknown conversion", "Write %% for a percent sign.");
    FAULT(clash, "flags, a width or a precision that the conversion does not take");
    static const hr_fault unsupported = {"UNSUPPORTED_FEATURE", "the conversion %a, %h or %t",
                                         "Use date_format for times."};
    unsigned allowed = LEFT | SAME;
    switch (spec->conversion) {
    case 's':
    case 'b':
    case 'c':
    case '%':
    case 'n': break;
    case 'd':
    case 'g': allowed |= SIGNS | ZEROS | COMMAS; break;
    case 'o':
    case 'x': allowed |= ALTERNATE | ZEROS; break;
    case 'e': allowed |= SIGNS | ZEROS | ALTERNATE; break;
    case 'f': allowed |= SIGNS | ZEROS | ALTERNATE | COMMAS; break;
    case 'a':
    case 'h':
    case 't': return &unsupported;
    default: return &unknown;
    }
    const unsigned flags = spec->flags;
    if (spec->capitals && strchr("dofn", spec->conversion) != NULL) return &unknown;
    const bool clashes = (flags & ~allowed) || ((flags & (LEFT | ZEROS)) && spec->width < 0) ||
                         ((flags & LEFT) && (flags & ZEROS)) ||
                         ((flags & PLUS) && (flags & SPACE)) ||
                         (spec->precision >= 0 && strchr("sbefg", spec->conversion) == NULL);
    return clashes ? &clash : NULL;
}

/* Reads from after the percent sign. `*ordinary` counts the arguments taken without a number. */
static const hr_fault *take_specifier(hr_text *text, uint32_t *ordinary, piece *spec) {
    static const hr_fault zero = {"INVALID_PARAMETER_VALUE", "argument number 0",
                                  "The first is %1$s."},
                          wide = {"EXCEED_LIMIT_LENGTH",
                                  "a width or a precision of over a million"};
    FAULT(unfinished, "an unfinished specifier", "Write %% for a percent sign.");
    hr_text after = *text;
    int64_t number;
    const bool is_numbered = hr_scan_digits(&after, 1, 9, &number) && hr_scan_char(&after, '$');
    if (is_numbered && number == 0) return &zero;
    if (is_numbered) *text = after;
    spec->flags = 0;
    for (const char *flag; text->size > 0 && text->data[0] != '\0' &&
                           (flag = strchr(FLAG_LETTERS, text->data[0])) != NULL;
         hr_scan_skip(text, 1))
        spec->flags |= 1U << (strlen(FLAG_LETTERS) - strlen(flag));
    if (!hr_scan_digits(text, 1, 18, &spec->width)) spec->width = -1;
    spec->precision = -1;
    if ((hr_scan_char(text, '.') && !hr_scan_digits(text, 1, 18, &spec->precision)) ||
        text->size == 0)
        return &unfinished;
    if (spec->width > MAX_WIDTH || spec->precision > MAX_WIDTH) return &wide;
    spec->capitals = text->data[0] >= 'A' && text->data[0] <= 'Z';
    spec->conversion = (char)(text->data[0] | (spec->capitals ? 0x20 : 0));
    hr_scan_skip(text, 1);
    if (spec->conversion != '%' && spec->conversion != 'n' && !(spec->flags & SAME))
        spec->arg = is_numbered ? (uint32_t)number : ++*ordinary;
    return check_flags(spec);
}

static const hr_fault *parse_format(hr_text text, hr_buffer *pieces) {
    piece spec = {0};
    for (uint32_t ordinary = 0;;) {
        const size_t mark = hr_text_find(text, 0, hr_text_of("%"));
        spec.before = (hr_text){text.data, HR_MIN(mark, text.size)};
        spec.conversion = '\0';
        if (mark != HR_NOT_FOUND) {
            hr_scan_skip(&text, mark + 1);
            const hr_fault *fault = take_specifier(&text, &ordinary, &spec);
            if (fault != NULL) return fault;
        }
        hr_buffer_append(pieces, &spec, sizeof spec);
        if (mark == HR_NOT_FOUND) return NULL;
    }
}

/* Spark passes dates, times and intervals as the integers that hold them. */
static bool is_integral(const hr_type *type) {
    return hr_type_is_integer(type) || hr_type_is_datetime(type) || hr_type_is_interval(type);
}

static void insert_repeated(hr_buffer *out, size_t at, char c, int64_t count) {
    if (count <= 0 || hr_buffer_reserve(out, (size_t)count) == NULL) return;
    memmove(out->data + at + count, out->data + at, out->size - at);
    memset(out->data + at, c, (size_t)count);
    out->size += (size_t)count;
}

static void append_scientific(hr_buffer *out, hr_digits *number, int places, bool shows_point) {
    hr_digits_round_half_up(number, places + 1);
    const int exponent = number->count > 0 ? number->point - 1 : 0;
    number->point = 1;
    hr_append_whole_part(out, number, 1, 0);
    if (places > 0 || shows_point) hr_buffer_char(out, '.');
    hr_append_places(out, number, places);
    hr_buffer_printf(out, "e%+03d", exponent);
}

static void append_magnitude(hr_buffer *out, hr_digits *number, const piece *spec) {
    int places = spec->conversion == 'd' ? 0 : spec->precision < 0 ? 6 : (int)spec->precision;
    bool is_scientific = spec->conversion == 'e';
    if (spec->conversion == 'g') {
        const int precision = HR_MAX(places, 1);
        hr_digits_round_half_up(number, precision);
        const int point = number->count > 0 ? number->point : 1;
        is_scientific = point < -3 || point > precision;
        places = precision - (is_scientific ? 1 : point);
    }
    if (is_scientific) {
        append_scientific(out, number, places, spec->flags & ALTERNATE);
        return;
    }
    hr_digits_round_half_up(number, number->point + places);
    hr_append_whole_part(out, number, 1, spec->flags & COMMAS ? 3 : 0);
    if (places > 0 || (spec->flags & ALTERNATE)) hr_buffer_char(out, '.');
    hr_append_places(out, number, places);
}

/* `number` is NULL for an infinity. */
static void append_signed(hr_buffer *out, bool negative, hr_digits *number, const piece *spec) {
    const size_t start = out->size;
    const bool is_enclosed = negative && (spec->flags & PARENTHESES);
    if (negative || (spec->flags & (PLUS | SPACE)))
        hr_buffer_string(out, is_enclosed ? "(" : negative ? "-" : spec->flags & PLUS ? "+" : " ");
    const size_t digits = out->size;
    if (number != NULL)
        append_magnitude(out, number, spec);
    else
        hr_buffer_string(out, "Infinity");
    if (is_enclosed) hr_buffer_char(out, ')');
    if (number != NULL && (spec->flags & ZEROS))
        insert_repeated(out, digits, '0', spec->width - (int64_t)(out->size - start));
}

static void append_unsigned(hr_buffer *out, const hr_column *column, uint32_t row,
                            const piece *spec) {
    const size_t start = out->size;
    if (spec->flags & ALTERNATE) hr_buffer_string(out, spec->conversion == 'x' ? "0x" : "0");
    const size_t digits = out->size;
    const uint64_t bits = (uint64_t)hr_column_integer(column, row) &
                          UINT64_MAX >> (64 - 8 * hr_type_width(column->type));
    hr_append_in_base(out, bits, spec->conversion == 'x' ? 16 : 8, HR_LOWER_DIGITS);
    if (spec->flags & ZEROS)
        insert_repeated(out, digits, '0', spec->width - (int64_t)(out->size - start));
}

static void append_as_text(hr_buffer *out, const hr_column *column, uint32_t row) {
    if (column->type->id == HR_STRING)
        hr_utf8_append_valid(out, hr_column_text(column, row), HR_AS_JVM);
    else if (is_integral(column->type))
        hr_format_int(out, hr_column_integer(column, row));
    else if (column->type->id == HR_DECIMAL)
        hr_format_decimal_scientific(out, HR_VALUES(column, hr_int128)[row], column->type->scale);
    else
        hr_format_value(out, column, row);
}

static const hr_fault *check_argument(const hr_expr *call, const piece *spec) {
    FAULT(missing, "a specifier with no argument");
    FAULT(mismatch, "a conversion that does not suit its argument's type",
          "%d, %o, %x and %c take integers; %e, %f and %g other numbers; and %s any value.");
    if (strchr("%n", spec->conversion) != NULL) return NULL;
    if (spec->arg == 0 || spec->arg >= call->arg_count) return &missing;
    const hr_type *type = call->args[spec->arg]->type;
    if (type->id == HR_VOID || spec->conversion == 's' || spec->conversion == 'b') return NULL;
    if (strchr("efg", spec->conversion) == NULL) return is_integral(type) ? NULL : &mismatch;
    return hr_type_is_floating(type) || type->id == HR_DECIMAL ? NULL : &mismatch;
}

static const hr_fault *append_value(hr_row *row, const piece *spec) {
    FAULT(no_character, "a number that is no character");
    hr_buffer *out = row->bytes;
    const hr_column *column = row->args[spec->arg];
    const bool is_null = hr_row_is_null(row, spec->arg);
    if (spec->conversion == 'b') {
        const bool is_false =
            is_null || (column->type->id == HR_BOOLEAN && !hr_column_bool(column, row->index));
        hr_buffer_string(out, is_false ? "false" : "true");
    } else if (is_null) {
        hr_buffer_string(out, "null");
    } else if (spec->conversion == 's') {
        append_as_text(out, column, row->index);
    } else if (spec->conversion == 'c') {
        const int64_t point = hr_column_integer(column, row->index);
        if (point < 0 || point > 0x10FFFF) return &no_character;
        hr_utf8_append(out, hr_is_surrogate((uint32_t)point) ? '?' : (uint32_t)point);
    } else if (spec->conversion == 'x' || spec->conversion == 'o') {
        append_unsigned(out, column, row->index, spec);
    } else if (hr_type_is_floating(column->type)) {
        const double real = hr_column_real(column, row->index);
        hr_digits number = hr_digits_of_double(&row->scratch, isfinite(real) ? real : 0);
        if (isnan(real))
            hr_buffer_string(out, "NaN");
        else
            append_signed(out, signbit(real), isinf(real) ? NULL : &number, spec);
    } else {
        hr_column plain = *column;
        if (column->type->id != HR_DECIMAL && !hr_type_is_integer(column->type))
            plain.type = hr_type_of(hr_type_width(column->type) == 4 ? HR_INT : HR_BIGINT);
        hr_digits number = hr_digits_of_exact(&row->scratch, &plain, row->index);
        append_signed(out, number.negative, &number, spec);
    }
    return NULL;
}

/* Applies the precision, the letter case and the width to what was appended from `start` on. The
 * JVM counts a character past U+FFFF twice. */
static void fit(hr_row *row, size_t start, const piece *spec) {
    hr_buffer *out = row->bytes;
    if (spec->precision >= 0 && (strchr("sb", spec->conversion) || hr_row_is_null(row, spec->arg)))
        out->size =
            start + hr_utf16_offset(hr_text_from(hr_text_in(out), start), (size_t)spec->precision);
    if (spec->capitals) {
        row->scratch.size = 0;
        hr_append_upper(&row->scratch, hr_text_from(hr_text_in(out), start));
        out->size = start;
        hr_buffer_append(out, row->scratch.data, row->scratch.size);
    }
    if (spec->width <= 0) return;
    const size_t units = hr_utf16_count(hr_text_from(hr_text_in(out), start));
    insert_repeated(out, spec->flags & LEFT ? out->size : start, ' ', spec->width - (int64_t)units);
}

static const hr_fault *prepare(const hr_expr *call, hr_text format, hr_buffer *pieces) {
    pieces->size = 0;
    const hr_fault *fault = parse_format(format, pieces);
    HR_FOR_EACH_ITEM (piece, spec, pieces)
        if (fault == NULL) fault = check_argument(call, spec);
    return fault;
}

static const hr_fault *format(hr_row *row) {
    if (hr_row_is_null(row, 0)) return hr_give_null(row);
    const hr_buffer *pieces = row->call->expr->data;
    if (pieces == NULL) {
        HR_PASS_FAULT(prepare(row->call->expr, hr_row_text(row, 0), row->state));
        pieces = row->state;
    }
    HR_FOR_EACH_ITEM (piece, spec, pieces) {
        hr_append_padded(row->bytes, spec->before);
        if (spec->conversion == '\0') break;
        const size_t start = row->bytes->size;
        if (spec->conversion == '%' || spec->conversion == 'n')
            hr_buffer_char(row->bytes, spec->conversion == '%' ? '%' : '\n');
        else
            HR_PASS_FAULT(append_value(row, spec));
        fit(row, start, spec);
        if (!hr_row_fits(row, 0)) return &hr_too_long;
    }
    return hr_give_appended(row);
}

static hr_status format_kernel(const hr_call *call, const hr_column **out) {
    return hr_each_row(call, format, &(hr_buffer){.arena = call->arena}, out);
}

static hr_status bind_format(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_STRING)));
    for (uint32_t i = 1; i < call->arg_count; i++)
        if (call->args[i]->type->id >= HR_BINARY)
            return HR_FAIL_QUERY(binding->err, call->args[i]->place, "UNSUPPORTED_FEATURE",
                                 "\"%s\" does not format %s; cast it to a string",
                                 call->function->name,
                                 hr_type_name(binding->arena, call->args[i]->type));
    hr_text text = {0};
    if (hr_expr_is_constant(call->args[0])) HR_TRY(hr_constant_text(binding, call, 0, &text));
    if (text.data != NULL) {
        hr_buffer *pieces = HR_ARENA_NEW(binding->arena, hr_buffer, 1);
        if (pieces == NULL) return HR_FAIL_MEMORY(binding->err);
        pieces->arena = binding->arena;
        const hr_fault *fault = prepare(call, text, pieces);
        if (fault != NULL) return hr_refuse_fault(binding, call, 0, fault);
        call->data = pieces;
    }
    return hr_bind_kernel(binding, call, hr_type_of(HR_STRING), HR_ARGS_NULLABLE, format_kernel);
}

const hr_function hr_format_string_functions[] = {
    {"format_string", 1, HR_MANY_ARGS, bind_format, 0, 0, "format_string(format, a, ...), printf",
     "The values in a format of Java's, such as `'%s: %,.2f'`. A NULL value is written `null`."},
    {"printf", 1, HR_MANY_ARGS, bind_format},
    {NULL},
};
