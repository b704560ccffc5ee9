/* cast_text.c: casts from and to strings. */
#include <ctype.h>
#include <math.h>

#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/display.h"
#include "kernel/data/number.h"
#include "kernel/data/scan.h"
#include "operators/functions/cast.h"

static bool parse_boolean(hr_text text, uint64_t *bits, uint32_t row) {
    static const char *const words[] = {"false", "true", "f", "t", "0", "1", "no", "yes", "n", "y"};
    text = hr_scan_trim(text);
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        if (!hr_scan_is_word(text, words[i])) continue;
        hr_bit_put(bits, row, i % 2);
        return true;
    }
    return false;
}

/* Java's "1.8p3", after the "0x". A long double holds its leading 64 bits exactly, and the
 * last of them stands for any that follow, so that narrowing it rounds once and correctly. */
static bool parse_hexadecimal(hr_text text, long double *value) {
    uint64_t bits = 0;
    int64_t exponent, shift = 0;
    bool has_point = false, has_digit = false;
    for (; !hr_scan_word(&text, "p"); hr_scan_skip(&text, 1)) {
        const int c = text.size == 0 ? 0 : (unsigned char)text.data[0];
        if (c == '.' && !has_point) {
            has_point = true;
            continue;
        }
        if (!isxdigit(c)) return false;
        const unsigned digit = c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
        const bool is_full = bits >> 60 != 0;
        bits = is_full ? bits | (digit != 0) : bits << 4 | digit;
        shift += 4 * (is_full - has_point);
        has_digit = true;
    }
    if (!has_digit || !hr_parse_int(text, &exponent)) return false;
    exponent = hr_add_saturating(exponent, shift);
    *value = ldexpl((long double)bits, (int)HR_MAX(HR_MIN(exponent, 2000), -2000));
    return true;
}

/* Unlike Spark's own, Java's trimming leaves DEL. */
static hr_text trim_as_java(hr_text text) {
    while (text.size > 0 && (unsigned char)text.data[0] <= ' ') hr_scan_skip(&text, 1);
    while (text.size > 0 && (unsigned char)text.data[text.size - 1] <= ' ') text.size--;
    return text;
}

static hr_text without_type_letter(hr_text text) {
    const int last = text.size == 0 ? 0 : text.data[text.size - 1] | 0x20;
    text.size -= last == 'd' || last == 'f';
    return text;
}

static bool parse_unusual_real(hr_text text, long double *value) {
    const size_t signed_size = text.size;
    const bool negative = hr_scan_minus(&text);
    if (hr_scan_is_word(text, "inf") || hr_scan_is_word(text, "infinity")) {
        *value = INFINITY;
    } else if (hr_scan_is_word(text, "nan")) {
        *value = NAN;
        return text.size == signed_size || hr_text_equal(text, hr_text_of("NaN"));
    } else if (!hr_scan_word(&text, "0x") || !parse_hexadecimal(without_type_letter(text), value)) {
        return false;
    }
    if (negative) *value = -*value;
    return true;
}

#define DEFINE_PARSE_REAL(Real)                                             \
    static bool parse_##Real(hr_text text, Real *value) {                   \
        text = trim_as_java(text);                                          \
        if (hr_parse_##Real(without_type_letter(text), value)) return true; \
        long double unusual;                                                \
        if (!parse_unusual_real(text, &unusual)) return false;              \
        *value = (Real)unusual;                                             \
        return true;                                                        \
    }

DEFINE_PARSE_REAL(float)
DEFINE_PARSE_REAL(double)

/* `accepts` reads `text`, and stores the value of `row`. */
#define PARSE_EACH(accepts)                                           \
    HR_FOR_EACH_SET (row, cast->valid, cast->rows) {                  \
        const hr_text text = hr_column_text(cast->from, row);         \
        if (!(accepts)) hr_cast_reject(cast, row, HR_CAST_MALFORMED); \
    }

static void parse_decimals(hr_cast *cast, hr_int128 *out) {
    HR_FOR_EACH_SET (row, cast->valid, cast->rows) {
        const hr_text text = trim_as_java(hr_column_text(cast->from, row));
        const hr_decimal_text read = hr_parse_decimal(text, cast->to, &out[row]);
        if (read != HR_DECIMAL_OK)
            hr_cast_reject(cast, row,
                           read == HR_DECIMAL_OVERFLOW ? HR_CAST_OVERFLOW : HR_CAST_MALFORMED);
    }
}

static void parse_integers(hr_cast *cast, void *values) {
    int64_t *wide = hr_cast_wide(cast, values);
    if (wide == NULL) return;
    memset(wide, 0, cast->rows * sizeof *wide);
    if (hr_type_is_integer(cast->to)) {
        PARSE_EACH(hr_parse_int(hr_scan_trim(text), &wide[row]))
    } else {
        PARSE_EACH(hr_parse_interval(text, cast->to, &wide[row]))
    }
    hr_cast_narrow(cast, wide, values, HR_CAST_MALFORMED);
}

void hr_cast_parse(hr_cast *cast, void *values) {
    const hr_type_id id = cast->to->id;
    memset(values, 0, cast->rows * hr_type_width(cast->to));
    switch (id) {
    case HR_BOOLEAN: PARSE_EACH(parse_boolean(text, values, row)) break;
    case HR_FLOAT: PARSE_EACH(parse_float(text, (float *)values + row)) break;
    case HR_DOUBLE: PARSE_EACH(parse_double(text, (double *)values + row)) break;
    case HR_DECIMAL: parse_decimals(cast, values); break;
    case HR_DATE: PARSE_EACH(hr_parse_date(text, (int32_t *)values + row)) break;
    case HR_TIMESTAMP:
    case HR_TIMESTAMP_NTZ: PARSE_EACH(hr_parse_timestamp(text, id, (int64_t *)values + row)) break;
    default: parse_integers(cast, values);
    }
}

const hr_column *hr_cast_format(const hr_cast *cast) {
    hr_builder *builder = hr_builder_new(cast->arena, cast->to, &hr_usage_all, cast->rows);
    if (builder == NULL) return NULL;
    const hr_formatter format = hr_formatter_of(cast->from->type);
    for (uint32_t row = 0; row < cast->rows; row++) {
        if (hr_mask_has(cast->valid, row)) format(&builder->bytes, cast->from, row);
        hr_builder_end_bytes(builder);
    }
    return hr_column_view(cast->arena, hr_builder_finish(builder), cast->to, cast->valid);
}
