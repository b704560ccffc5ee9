/* arithmetic.h: what the files behind the arithmetic operators share.
 * arithmetic.c has the table and the machine numbers, and hands other operands on. */
#pragma once

#include "operators/functions/loops.h"

/* The variants in hr_arithmetic_functions. */
typedef enum hr_arithmetic {
    HR_ADD,
    HR_SUBTRACT,
    HR_MULTIPLY,
    HR_DIVIDE,
    HR_REMAINDER,
    HR_MODULUS,
    HR_QUOTIENT,
    HR_NEGATE,
    HR_ABSOLUTE,
    HR_IDENTITY,
} hr_arithmetic;

extern const hr_fault hr_divide_by_zero, hr_remainder_by_zero, hr_interval_by_zero;

/* Beside a decimal, an integer literal becomes a decimal of just its own digits. */
hr_status hr_narrow_literals(hr_binding *binding, hr_expr *call);
/* As hr_coerce_to, except that under HR_NULL_ON_FAULT a string that does not parse is NULL. */
hr_status hr_coerce_operand(hr_binding *binding, hr_expr *call, uint32_t arg, const hr_type *type);
/* Fails with DATATYPE_MISMATCH, naming both operands' types. */
hr_status hr_refuse_operands(hr_binding *binding, const hr_expr *call);

/* Both operands are decimals, integers or void. */
hr_status hr_bind_decimal_arithmetic(hr_binding *binding, hr_expr *call);
/* An operand is a date or a timestamp, or just one is an interval. */
hr_status hr_bind_time_arithmetic(hr_binding *binding, hr_expr *call);

/* `divisor` is not zero. The result is wide because INT64_MIN / -1 is. */
static inline hr_int128 hr_divide_half_up(int64_t value, int64_t divisor) {
    if (divisor == -1) return -(hr_int128)value;
    const hr_int128 twice = 2 * (hr_int128)(value % divisor), wide = divisor;
    const bool away = (twice < 0 ? -twice : twice) >= (wide < 0 ? -wide : wide);
    return value / divisor + (!away ? 0 : (value < 0) == (divisor < 0) ? 1 : -1);
}
