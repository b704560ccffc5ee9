/* decimal.h: unscaled 128-bit decimals. Rounding is half up, as in Spark. */
#pragma once

#include "kernel/data/type.h"

hr_int128 hr_decimal_power(int exponent); /* Ten to the power 0 to 38. */
bool hr_decimal_fits(hr_int128 value, int precision);

/* Each is false if the result does not fit the type `to`. Operands may have any scales. */
bool hr_decimal_rescale(hr_int128 value, int scale, const hr_type *to, hr_int128 *out);
bool hr_decimal_add(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                    hr_int128 *out);
bool hr_decimal_multiply(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                         hr_int128 *out);
/* `b` is not zero. */
bool hr_decimal_divide(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                       hr_int128 *out);
bool hr_decimal_remainder(hr_int128 a, int a_scale, hr_int128 b, int b_scale, const hr_type *to,
                          hr_int128 *out);
/* The quotient cut toward zero. False if it does not fit 64 bits. */
bool hr_decimal_quotient(hr_int128 a, int a_scale, hr_int128 b, int b_scale, int64_t *out);

typedef enum hr_decimal_text {
    HR_DECIMAL_OK,
    HR_DECIMAL_INVALID,
    HR_DECIMAL_OVERFLOW,
} hr_decimal_text;

/* A sign, digits, a fraction and an exponent, without blanks around them. */
hr_decimal_text hr_parse_decimal(hr_text text, const hr_type *to, hr_int128 *out);
void hr_format_decimal(hr_buffer *out, hr_int128 value, int scale); /* "0.00000001". */
/* As BigDecimal.toString, which Spark's JSON uses: "1E-8". */
void hr_format_decimal_scientific(hr_buffer *out, hr_int128 value, int scale);
