/* Arithmetic on decimals: Spark's result types, and plain loops wherever those leave no way to
 * overflow or round. */
#include "kernel/data/decimal.h"
#include "operators/functions/arithmetic.h"

/* A result that must give up places to fit keeps at least this many. So does any division. */
#define MIN_PLACES 6

#define EXACT(name, value) HR_TOTAL_BINARY(name, hr_int128, hr_int128, hr_int128, value)
#define ROUNDED(name, step) HR_GUARDED_BINARY(name, hr_int128, hr_int128, hr_int128, step)

typedef bool (*decimal_operation)(hr_int128 a, int a_scale, hr_int128 b, int b_scale,
                                  const hr_type *to, hr_int128 *out);

static inline const hr_fault *apply(const hr_call *call, decimal_operation operation, hr_int128 a,
                                    hr_int128 b, hr_int128 *result) {
    const hr_type *to = call->expr->type;
    const bool fits =
        operation(a, call->args[0]->type->scale, b, call->args[1]->type->scale, to, result);
    return fits ? NULL : hr_overflow_of(to);
}

static const hr_fault *whole_times(const hr_call *call, hr_int128 a, hr_int128 b, int64_t *result) {
    if (b == 0) return &hr_divide_by_zero;
    const bool fits =
        hr_decimal_quotient(a, call->args[0]->type->scale, b, call->args[1]->type->scale, result);
    return fits ? NULL : hr_overflow_of(call->expr->type);
}

static const hr_fault *modulus(const hr_call *call, hr_int128 a, hr_int128 b, hr_int128 *result) {
    if (b == 0) return &hr_remainder_by_zero;
    const hr_type *to = call->expr->type;
    const hr_fault *fault = apply(call, hr_decimal_remainder, a, b, result);
    if (fault != NULL || *result >= 0 || b < 0) return fault;
    const bool fits = hr_decimal_add(*result, to->scale, b, call->args[1]->type->scale, to, result);
    return fits ? NULL : hr_overflow_of(to);
}

/* Unsigned, because the rows that do not matter may hold anything. */
EXACT(add_exact, (hr_uint128)a + (hr_uint128)b)
EXACT(subtract_exact, (hr_uint128)a - (hr_uint128)b)
EXACT(multiply_exact, (hr_uint128)a *(hr_uint128)b)
ROUNDED(add_rounded, apply(call, hr_decimal_add, a, b, result))
ROUNDED(subtract_rounded, apply(call, hr_decimal_add, a, -b, result))
ROUNDED(multiply_rounded, apply(call, hr_decimal_multiply, a, b, result))
ROUNDED(divide_rounded, b == 0 ? &hr_divide_by_zero : apply(call, hr_decimal_divide, a, b, result))
ROUNDED(remainder_rounded,
        b == 0 ? &hr_remainder_by_zero : apply(call, hr_decimal_remainder, a, b, result))
ROUNDED(modulus_rounded, modulus(call, a, b, result))
HR_GUARDED_BINARY(quotient, hr_int128, hr_int128, int64_t, whole_times(call, a, b, result))

hr_status hr_narrow_literals(hr_binding *binding, hr_expr *call) {
    for (uint32_t arg = 0; arg < 2; arg++) {
        const hr_expr *operand = call->args[arg];
        if (call->args[1 - arg]->type->id != HR_DECIMAL || operand->kind != HR_EXPR_LITERAL ||
            !hr_type_is_integer(operand->type) || operand->type->id == HR_TINYINT ||
            !hr_column_is_valid(operand->value, 0))
            continue;
        int digits = 1;
        while (!hr_decimal_fits(hr_column_integer(operand->value, 0), digits)) digits++;
        HR_TRY(hr_coerce_to(binding, &call->args[arg], hr_type_decimal(binding->arena, digits, 0)));
    }
    return HR_OK;
}

/* Digits before and after the point. */
typedef struct shape {
    int whole, places;
} shape;

static shape result_shape(hr_arithmetic operation, shape a, shape b) {
    const int places = HR_MAX(a.places, b.places);
    switch (operation) {
    case HR_MULTIPLY: return (shape){a.whole + b.whole + 1, a.places + b.places};
    case HR_DIVIDE:
        return (shape){a.whole + b.places, HR_MAX(MIN_PLACES, a.places + b.whole + b.places + 1)};
    case HR_MODULUS:
    case HR_REMAINDER: return (shape){HR_MIN(a.whole, b.whole), places};
    default: return (shape){HR_MAX(a.whole, b.whole) + 1, places};
    }
}

static const hr_type *type_of_shape(hr_arena *arena, shape digits) {
    if (digits.whole + digits.places <= HR_MAX_PRECISION)
        return hr_type_decimal(arena, digits.whole + digits.places, digits.places);
    const int kept = HR_MIN(digits.places, MIN_PLACES);
    return hr_type_decimal(arena, HR_MAX_PRECISION, HR_MAX(HR_MAX_PRECISION - digits.whole, kept));
}

hr_status hr_bind_decimal_arithmetic(hr_binding *binding, hr_expr *call) {
    static const struct {
        hr_kernel rounded, exact;
    } kernels[] = {
        [HR_ADD] = {add_rounded, add_exact},
        [HR_SUBTRACT] = {subtract_rounded, subtract_exact},
        [HR_MULTIPLY] = {multiply_rounded, multiply_exact},
        [HR_DIVIDE] = {divide_rounded},
        [HR_REMAINDER] = {remainder_rounded},
        [HR_MODULUS] = {modulus_rounded},
        [HR_QUOTIENT] = {quotient},
    };
    const hr_arithmetic operation = (hr_arithmetic)call->function->variant;
    HR_TRY(hr_narrow_literals(binding, call));
    shape operands[2];
    for (uint32_t arg = 0; arg < 2; arg++) {
        const hr_type *type =
            call->args[call->args[arg]->type->id == HR_VOID ? 1 - arg : arg]->type;
        operands[arg] = (shape){hr_whole_digits(type), hr_fraction_digits(type)};
    }
    const shape result = result_shape(operation, operands[0], operands[1]);
    const bool exact =
        kernels[operation].exact != NULL && result.whole + result.places <= HR_MAX_PRECISION;
    for (uint32_t arg = 0; arg < 2; arg++) {
        if (exact && operation != HR_MULTIPLY) operands[arg].places = result.places;
        HR_TRY(
            hr_coerce_to(binding, &call->args[arg], type_of_shape(binding->arena, operands[arg])));
    }
    const hr_type *type =
        operation == HR_QUOTIENT ? hr_type_of(HR_BIGINT) : type_of_shape(binding->arena, result);
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT,
                          exact ? kernels[operation].exact : kernels[operation].rounded);
}
