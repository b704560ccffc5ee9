/* Decimal arithmetic against schoolbook arithmetic on arrays of digits. */
#include "check.h"

#include <stdlib.h>
#include <xxhash.h>

#include "kernel/data/decimal.h"

#define SEED 20240229
#define ROUNDS 4000
#define DIGITS 120

typedef struct number {
    signed char digit[DIGITS]; /* The least significant first. */
} number;

typedef struct operand {
    hr_int128 value;
    int scale;
} operand;

static number shifted(number value, int places) {
    number out = {0};
    memcpy(out.digit + places, value.digit, (size_t)(DIGITS - places));
    return out;
}

static number number_of(hr_int128 value, int places) {
    number out = {0};
    for (int i = places; value != 0; i++, value /= 10) out.digit[i] = abs((int)(value % 10));
    return out;
}

static bool less(const number *a, const number *b) {
    int i = DIGITS - 1;
    while (i > 0 && a->digit[i] == b->digit[i]) i--;
    return a->digit[i] < b->digit[i];
}

/* a + b * times, which is not negative. */
static number plus(number a, number b, int times) {
    for (int i = 0, carry = 0; i < DIGITS; i++) {
        const int sum = a.digit[i] + b.digit[i] * times + carry;
        a.digit[i] = hr_floor_mod(sum, 10);
        carry = hr_floor_div(sum, 10);
    }
    return a;
}

static number divided(number value, number divisor, number *rest) {
    number quotient = {0};
    *rest = (number){0};
    for (int i = DIGITS - 1; i >= 0; i--) {
        *rest = shifted(*rest, 1);
        rest->digit[0] = value.digit[i];
        for (; !less(rest, &divisor); quotient.digit[i]++) *rest = plus(*rest, divisor, -1);
    }
    return quotient;
}

/* The magnitude `value` cut to `scale` fewer digits and rounded. False if it does not fit. */
static bool rounded(number value, int scale, bool negative, const hr_type *to, hr_int128 *out) {
    const int cut = HR_MAX(scale - to->scale, 0);
    value = shifted(value, HR_MAX(to->scale - scale, 0));
    if (cut > 0) value = plus(value, number_of(5, cut - 1), 1);
    *out = 0;
    for (int i = DIGITS - 1; i >= cut; i--) {
        if (value.digit[i] != 0 && i - cut >= to->precision) return false;
        *out = *out * 10 + (negative ? -value.digit[i] : value.digit[i]);
    }
    return true;
}

static int below(int limit) {
    static uint64_t draws;
    draws++;
    return (int)(XXH64(&draws, sizeof draws, SEED) % (uint64_t)limit);
}

/* Random digits, or values next to a power of two or ten, where carries happen. */
static operand random_operand(void) {
    hr_int128 value = 0;
    switch (below(4)) {
    case 0: value = ((hr_int128)1 << below(127)) - below(2); break;
    case 1: value = hr_decimal_power(below(39)) - 1; break;
    default:
        for (int count = 1 + below(38); count > 0; count--) value = value * 10 + below(10);
    }
    return (operand){below(2) ? value : -value, below(39)};
}

static hr_type random_type(void) {
    const int precision = below(2) ? 38 : 1 + below(38);
    return (hr_type){.id = HR_DECIMAL, .precision = precision, .scale = below(precision + 1)};
}

typedef bool (*operation)(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                          hr_int128 *out);
typedef bool (*model)(operand a, operand b, const hr_type *to, hr_int128 *out);

static void compare(operation actual, model expected) {
    int fitting = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const operand a = random_operand(), b = random_operand();
        const hr_type to = random_type();
        if (b.value == 0) continue;
        hr_int128 got, want;
        const bool fits = expected(a, b, &to, &want);
        if (actual(a.value, a.scale, b.value, b.scale, &to, &got) != fits || (fits && got != want))
            fail_msg("seed %d, round %d", SEED, round);
        fitting += fits;
    }
    assert_in_range(fitting, ROUNDS / 50, ROUNDS - ROUNDS / 50); /* Both outcomes are tried. */
}

static number at_full_scale(operand a) { return number_of(a.value, 38 - a.scale); }

static bool model_add(operand a, operand b, const hr_type *to, hr_int128 *out) {
    const number left = at_full_scale(a), right = at_full_scale(b);
    const int times = (a.value < 0) == (b.value < 0) ? 1 : -1;
    if (less(&left, &right)) return rounded(plus(right, left, times), 38, b.value < 0, to, out);
    return rounded(plus(left, right, times), 38, a.value < 0, to, out);
}

static bool model_multiply(operand a, operand b, const hr_type *to, hr_int128 *out) {
    const number factor = number_of(b.value, 0);
    number product = {0};
    for (int i = 0; i < 38; i++) product = plus(product, number_of(a.value, i), factor.digit[i]);
    return rounded(product, a.scale + b.scale, (a.value < 0) != (b.value < 0), to, out);
}

static bool model_divide(operand a, operand b, const hr_type *to, hr_int128 *out) {
    number rest;
    const number quotient =
        divided(shifted(at_full_scale(a), to->scale + 1), at_full_scale(b), &rest);
    return rounded(quotient, to->scale + 1, (a.value < 0) != (b.value < 0), to, out);
}

static bool model_remainder(operand a, operand b, const hr_type *to, hr_int128 *out) {
    number rest;
    divided(at_full_scale(a), at_full_scale(b), &rest);
    return rounded(rest, 38, a.value < 0, to, out);
}

static bool model_quotient(operand a, operand b, HR_UNUSED const hr_type *to, hr_int128 *out) {
    number rest;
    const number quotient = divided(at_full_scale(a), at_full_scale(b), &rest);
    return rounded(quotient, 0, (a.value < 0) != (b.value < 0), &(hr_type){.precision = 19}, out) &&
           *out >= INT64_MIN && *out <= INT64_MAX;
}

static bool wide_quotient(hr_int128 a, int a_scale, hr_int128 b, int b_scale,
                          HR_UNUSED const hr_type *to, hr_int128 *out) {
    int64_t quotient = 0;
    const bool fits = hr_decimal_quotient(a, a_scale, b, b_scale, &quotient);
    *out = quotient;
    return fits;
}

static void test_add(HR_UNUSED void **state) { compare(hr_decimal_add, model_add); }
static void test_multiply(HR_UNUSED void **state) { compare(hr_decimal_multiply, model_multiply); }
static void test_divide(HR_UNUSED void **state) { compare(hr_decimal_divide, model_divide); }
static void test_remainder(HR_UNUSED void **state) {
    compare(hr_decimal_remainder, model_remainder);
}
static void test_quotient(HR_UNUSED void **state) { compare(wide_quotient, model_quotient); }

static void test_parsing_its_text_rescales_a_decimal(HR_UNUSED void **state) {
    hr_buffer text = {0};
    for (int round = 0; round < ROUNDS; round++) {
        const operand a = random_operand();
        const hr_type to = random_type();
        hr_int128 want, rescaled, parsed;
        const bool fits = rounded(number_of(a.value, 0), a.scale, a.value < 0, &to, &want);
        text.size = 0;
        (round % 2 ? hr_format_decimal : hr_format_decimal_scientific)(&text, a.value, a.scale);
        assert_int_equal(hr_decimal_rescale(a.value, a.scale, &to, &rescaled), fits);
        assert_int_equal(hr_parse_decimal((hr_text){text.data, text.size}, &to, &parsed),
                         fits ? HR_DECIMAL_OK : HR_DECIMAL_OVERFLOW);
        assert_true(!fits || (rescaled == want && parsed == want));
    }
    hr_buffer_free(&text);
}

static void test_scientific_spelling(HR_UNUSED void **state) {
    static const struct {
        int value, scale;
        const char *want;
    } cases[] = {{1, 6, "0.000001"}, {1, 7, "1E-7"},         {10, 7, "0.0000010"}, {0, 8, "0E-8"},
                 {0, 6, "0.000000"}, {-120, 10, "-1.20E-8"}, {-5, 0, "-5"}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_buffer text = {0};
        hr_format_decimal_scientific(&text, cases[i].value, cases[i].scale);
        assert_string_equal(hr_buffer_terminate(&text), cases[i].want);
        hr_buffer_free(&text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_add),
        cmocka_unit_test(test_multiply),
        cmocka_unit_test(test_divide),
        cmocka_unit_test(test_remainder),
        cmocka_unit_test(test_quotient),
        cmocka_unit_test(test_parsing_its_text_rescales_a_decimal),
        cmocka_unit_test(test_scientific_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
