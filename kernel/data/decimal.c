#include "kernel/data/decimal.h"

#include "kernel/data/number.h"
#include "kernel/data/scan.h"

#define TEN_POWERS(base)                                                                     \
    (base), (base)*10, (base)*100, (base)*1000, (base)*10000, (base)*100000, (base)*1000000, \
        (base)*10000000, (base)*100000000, (base)*1000000000
#define E10 ((hr_uint128)10000000000)
#define E30 (E10 * E10 * E10)

/* Only the first 39 are used: the last has wrapped around. */
static const hr_uint128 powers[] = {TEN_POWERS((hr_uint128)1), TEN_POWERS(E10),
                                    TEN_POWERS(E10 *E10), TEN_POWERS(E30)};

static hr_uint128 magnitude(hr_int128 value) {
    return value < 0 ? -(hr_uint128)value : (hr_uint128)value;
}

hr_int128 hr_decimal_power(int exponent) { return (hr_int128)powers[exponent]; }
bool hr_decimal_fits(hr_int128 value, int precision) {
    return magnitude(value) < powers[precision];
}

/* A magnitude of 256 bits, which holds the product of any two decimals. */
typedef struct wide {
    hr_uint128 low, high;
} wide;

static inline wide widen(hr_uint128 value) { return (wide){value, 0}; }
static inline bool wide_less(wide a, wide b) {
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}
static inline wide wide_add(wide a, wide b) {
    return (wide){a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
}
static inline wide wide_subtract(wide a, wide b) {
    return (wide){a.low - b.low, a.high - b.high - (a.low < b.low)};
}

static inline wide wide_product(hr_uint128 a, hr_uint128 b) {
    const hr_uint128 a_low = (uint64_t)a, a_high = a >> 64, b_low = (uint64_t)b, b_high = b >> 64;
    if (HR_LIKELY((a_high | b_high) == 0)) return widen(a_low * b_low);
    const hr_uint128 first = a_low * b_high, second = a_high * b_low;
    const wide outer = {a_low * b_low, a_high * b_high};
    return wide_add(wide_add(outer, (wide){first << 64, first >> 64}),
                    (wide){second << 64, second >> 64});
}

/* False on overflow. */
static inline bool wide_multiply(wide *value, hr_uint128 factor) {
    const wide high = wide_product(value->high, factor);
    *value = wide_product(value->low, factor);
    return high.high == 0 && !__builtin_add_overflow(value->high, high.low, &value->high);
}

/* Appends up to 76 zeros. False on overflow. */
static inline bool wide_shift(wide *value, int digits) {
    if (digits <= HR_MAX_PRECISION) return digits == 0 || wide_multiply(value, powers[digits]);
    return wide_multiply(value, powers[HR_MAX_PRECISION]) &&
           wide_multiply(value, powers[digits - HR_MAX_PRECISION]);
}

static int wide_bits(wide value) {
    const hr_uint128 half = value.high != 0 ? value.high : value.low;
    const uint64_t top = (uint64_t)(half >> 64);
    return (value.high != 0 ? 128 : 0) +
           (top != 0 ? 128 - __builtin_clzll(top) : 64 - __builtin_clzll((uint64_t)half | 1));
}

/* The low 128 bits of value >> bits. */
static hr_uint128 wide_window(wide value, int bits) {
    if (bits >= 128) return value.high >> (bits - 128);
    return bits == 0 ? value.low : (value.low >> bits) | (value.high << (128 - bits));
}

/* Long division. Each round divides the leading 127 bits of what is left by the divisor's leading
 * 63, rounded up. That never overshoots, and settles some 60 bits of the quotient. */
static wide wide_divide_long(wide *rest, wide divisor) {
    const int divisor_cut = HR_MAX(wide_bits(divisor) - 63, 0);
    const hr_uint128 leading = wide_window(divisor, divisor_cut) + (divisor_cut > 0);
    wide quotient = widen(0);
    while (!wide_less(*rest, divisor)) {
        const int cut = HR_MAX(wide_bits(*rest) - 127, divisor_cut), place = cut - divisor_cut;
        const hr_uint128 digit = HR_MAX(wide_window(*rest, cut) / leading, 1);
        /* Placed in two steps, since `place` reaches 129. */
        const hr_uint128 first = (hr_uint128)1 << (place / 2), second = first << (place % 2);
        wide step = wide_product(digit, first), taken = divisor;
        wide_multiply(&step, second);
        wide_multiply(&taken, digit);
        wide_multiply(&taken, first);
        wide_multiply(&taken, second);
        quotient = wide_add(quotient, step);
        *rest = wide_subtract(*rest, taken);
    }
    return quotient;
}

/* Returns the quotient, and leaves the remainder in `*rest`. */
static inline wide wide_divide(wide *rest, wide divisor) {
    if (HR_UNLIKELY((rest->high | divisor.high) != 0)) return wide_divide_long(rest, divisor);
    assert(divisor.low != 0);
    const hr_uint128 quotient = (rest->low | divisor.low) >> 64 == 0
                                    ? (uint64_t)rest->low / (uint64_t)divisor.low
                                    : rest->low / divisor.low;
    rest->low -= quotient * divisor.low;
    return widen(quotient);
}

static inline bool narrow(wide value, bool negative, const hr_type *to, hr_int128 *out) {
    if (value.high != 0 || value.low >= powers[to->precision]) return false;
    *out = negative ? -(hr_int128)value.low : (hr_int128)value.low;
    return true;
}

/* Gives value * 10^shift / divisor, rounded half up. */
static bool round_ratio(wide value, int shift, wide divisor, bool negative, const hr_type *to,
                        hr_int128 *out) {
    if (!wide_shift(shift < 0 ? &divisor : &value, shift < 0 ? -shift : shift)) return false;
    wide quotient = wide_divide(&value, divisor);
    if (!wide_less(value, wide_subtract(divisor, value))) quotient = wide_add(quotient, widen(1));
    return narrow(quotient, negative, to, out);
}

static inline bool rescale(wide value, int scale, bool negative, const hr_type *to,
                           hr_int128 *out) {
    if (to->scale < scale)
        return round_ratio(value, to->scale - scale, widen(1), negative, to, out);
    return wide_shift(&value, to->scale - scale) && narrow(value, negative, to, out);
}

/* The magnitude at a scale no smaller than its own. */
static inline wide aligned(hr_int128 value, int own_scale, int scale) {
    if (own_scale == scale) return widen(magnitude(value));
    return wide_product(magnitude(value), powers[scale - own_scale]);
}

bool hr_decimal_rescale(hr_int128 value, int scale, const hr_type *to, hr_int128 *out) {
    return rescale(widen(magnitude(value)), scale, value < 0, to, out);
}

bool hr_decimal_add(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                    hr_int128 *out) {
    if (a_scale == to->scale && b_scale == to->scale)
        return !__builtin_add_overflow(a, b, out) && hr_decimal_fits(*out, to->precision);
    const int scale = HR_MAX(a_scale, b_scale);
    const wide left = aligned(a, a_scale, scale), right = aligned(b, b_scale, scale);
    if ((a < 0) == (b < 0)) return rescale(wide_add(left, right), scale, a < 0, to, out);
    if (wide_less(left, right)) return rescale(wide_subtract(right, left), scale, b < 0, to, out);
    return rescale(wide_subtract(left, right), scale, a < 0, to, out);
}

bool hr_decimal_multiply(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                         hr_int128 *out) {
    return rescale(wide_product(magnitude(a), magnitude(b)), a_scale + b_scale, (a < 0) != (b < 0),
                   to, out);
}

bool hr_decimal_divide(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                       hr_int128 *out) {
    return round_ratio(widen(magnitude(a)), to->scale + b_scale - a_scale, widen(magnitude(b)),
                       (a < 0) != (b < 0), to, out);
}

bool hr_decimal_remainder(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                          hr_int128 *out) {
    const int scale = HR_MAX(a_scale, b_scale);
    wide rest = aligned(a, a_scale, scale);
    wide_divide(&rest, aligned(b, b_scale, scale));
    return rescale(rest, scale, a < 0, to, out);
}

bool hr_decimal_quotient(hr_int128 a, int a_scale, hr_int128 b, int b_scale, int64_t *out) {
    const int scale = HR_MAX(a_scale, b_scale);
    wide rest = aligned(a, a_scale, scale);
    const wide quotient = wide_divide(&rest, aligned(b, b_scale, scale));
    const int sign = (a < 0) != (b < 0) ? -1 : 1;
    return quotient.high == 0 && !__builtin_mul_overflow(quotient.low, sign, out);
}

/* Eats digits with at most one point among them, and gives how many come before the point. */
static bool scan_mantissa(hr_text *text, int64_t *whole_digits) {
    const char *start = text->data;
    while (text->size > 0 && hr_is_digit(text->data[0])) hr_scan_skip(text, 1);
    *whole_digits = text->data - start;
    const bool has_point = hr_scan_char(text, '.');
    while (text->size > 0 && hr_is_digit(text->data[0])) hr_scan_skip(text, 1);
    return text->data - start > has_point;
}

hr_decimal_text hr_parse_decimal(hr_text text, const hr_type *to, hr_int128 *out) {
    const bool negative = hr_scan_minus(&text);
    const char *at = text.data;
    int64_t whole_digits, exponent = 0;
    if (text.size == 0 || !scan_mantissa(&text, &whole_digits)) return HR_DECIMAL_INVALID;
    const char *end = text.data;
    if (text.size > 0 && !(hr_scan_word(&text, "e") && hr_parse_int(text, &exponent)))
        return HR_DECIMAL_INVALID;
    if (exponent < -INT32_MAX || exponent > INT32_MAX) return HR_DECIMAL_INVALID;

    /* The unscaled value is the first `wanted` digits, and the next one rounds it. */
    int64_t wanted = whole_digits + exponent + to->scale;
    hr_uint128 value = 0;
    for (; at < end && wanted >= 0; at++) {
        if (*at == '.') continue;
        if (wanted-- == 0) {
            value += *at >= '5';
        } else {
            if (value >= powers[HR_MAX_PRECISION - 1]) return HR_DECIMAL_OVERFLOW;
            value = value * 10 + (unsigned)(*at - '0');
        }
    }
    if (value == 0 || wanted < 0) wanted = 0;
    if (wanted > HR_MAX_PRECISION ||
        !narrow(wide_product(value, powers[wanted]), negative, to, out))
        return HR_DECIMAL_OVERFLOW;
    return HR_DECIMAL_OK;
}

#define MOST_DIGITS 40

/* Writes the digits backwards from `end`, at least `least` of them, and returns how many. */
static size_t put_digits(char *end, hr_uint128 value, size_t least) {
    char *at = end;
    while (value >> 64 != 0) {
        uint64_t part = (uint64_t)(value % powers[19]);
        value /= powers[19];
        for (int i = 0; i < 19; i++, part /= 10) *--at = (char)('0' + part % 10);
    }
    for (uint64_t part = (uint64_t)value; part != 0 || (size_t)(end - at) < least; part /= 10)
        *--at = (char)('0' + part % 10);
    return (size_t)(end - at);
}

void hr_format_decimal(hr_buffer *out, hr_int128 value, int scale) {
    char digits[MOST_DIGITS];
    char *const end = digits + MOST_DIGITS;
    const size_t count = put_digits(end, magnitude(value), (size_t)scale + 1);
    if (value < 0) hr_buffer_char(out, '-');
    hr_buffer_append(out, end - count, count - (size_t)scale);
    if (scale == 0) return;
    hr_buffer_char(out, '.');
    hr_buffer_append(out, end - scale, (size_t)scale);
}

void hr_format_decimal_scientific(hr_buffer *out, hr_int128 value, int scale) {
    if (scale <= 6 || !hr_decimal_fits(value, scale - 6)) {
        hr_format_decimal(out, value, scale);
        return;
    }
    int decimals = 0;
    while (!hr_decimal_fits(value, decimals + 1)) decimals++;
    hr_format_decimal(out, value, decimals);
    hr_buffer_char(out, 'E');
    hr_format_int(out, decimals - scale);
}
