/* java_number.c: the spellings that Java's Double.parseDouble takes beyond the plain ones. */
#include <ctype.h>
#include <math.h>

#include "kernel/data/number.h"
#include "kernel/data/scan.h"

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

static hr_text without_type_letter(hr_text text) {
    const int last = text.size == 0 ? 0 : text.data[text.size - 1] | 0x20;
    text.size -= last == 'd' || last == 'f';
    return text;
}

static bool parse_unusual_real(hr_text text, long double *value) {
    const bool negative = hr_scan_minus(&text);
    if (hr_text_equal(text, hr_text_of("NaN"))) {
        *value = NAN;
        return true;
    }
    if (hr_text_equal(text, hr_text_of("Infinity")))
        *value = INFINITY;
    else if (!hr_scan_word(&text, "0x") || !parse_hexadecimal(without_type_letter(text), value))
        return false;
    if (negative) *value = -*value;
    return true;
}

#define DEFINE_PARSE_REAL(Real)                                             \
    bool hr_parse_java_##Real(hr_text text, Real *value) {                  \
        text = hr_scan_trim_as_java(text);                                  \
        if (hr_parse_##Real(without_type_letter(text), value)) return true; \
        long double unusual;                                                \
        if (!parse_unusual_real(text, &unusual)) return false;              \
        *value = (Real)unusual;                                             \
        return true;                                                        \
    }

DEFINE_PARSE_REAL(float)
DEFINE_PARSE_REAL(double)
