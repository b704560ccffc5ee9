/* The arithmetic operators, and their kernels for integers, floating point and like intervals. */
#include "operators/functions/arithmetic.h"

#include "operators/functions/functions.h"

const hr_fault hr_divide_by_zero = {"DIVIDE_BY_ZERO", "division by zero",
                                    "try_divide gives NULL instead."};
const hr_fault hr_remainder_by_zero = {"REMAINDER_BY_ZERO", "division by zero",
                                       "try_mod gives NULL instead."};
const hr_fault hr_interval_by_zero = {"INTERVAL_DIVIDED_BY_ZERO", "division by zero",
                                      "try_divide gives NULL instead."};
static const hr_fault no_opposite = {"ARITHMETIC_OVERFLOW", "overflow", "Cast to a wider type."};

/* Sums wrap in the unsigned twin; the signs then show whether they did. */
#define INTEGER_KERNELS(suffix, id_, T, U)                                                    \
    HR_CHECKED_BINARY(add_##suffix, T, T, T,                                                  \
                      (*result = (T)((U)a + (U)b), (a ^ *result) & (b ^ *result)),            \
                      hr_overflow_of(call->expr->type))                                       \
    HR_CHECKED_BINARY(subtract_##suffix, T, T, T,                                             \
                      (*result = (T)((U)a - (U)b), (a ^ b) & (a ^ *result)),                  \
                      hr_overflow_of(call->expr->type))                                       \
    HR_CHECKED_BINARY(multiply_##suffix, T, T, T, -(T)__builtin_mul_overflow(a, b, result),   \
                      hr_overflow_of(call->expr->type))                                       \
    HR_CHECKED_UNARY(negate_##suffix, T, T, (*result = (T)(0 - (U)a), a & *result),           \
                     hr_type_is_interval(call->expr->type) ? hr_overflow_of(call->expr->type) \
                                                           : &no_opposite)                    \
    HR_CHECKED_UNARY(absolute_##suffix, T, T, *result = (T)(a < 0 ? 0 - (U)a : (U)a),         \
                     &no_opposite)                                                            \
    HR_GUARDED_BINARY(remainder_##suffix, T, T, T,                                            \
                      b == 0 ? &hr_remainder_by_zero : (*result = (T)(b == -1 ? 0 : a % b), NULL))

#define FLOATING_KERNELS(suffix, T)                          \
    HR_TOTAL_BINARY(add_##suffix, T, T, T, a + b)            \
    HR_TOTAL_BINARY(subtract_##suffix, T, T, T, a - b)       \
    HR_TOTAL_BINARY(multiply_##suffix, T, T, T, (a) * (b))   \
    HR_TOTAL_UNARY(negate_##suffix, T, T, -a)                \
    HR_TOTAL_UNARY(absolute_##suffix, T, T, fabs((double)a)) \
    HR_GUARDED_BINARY(remainder_##suffix, T, T, T,           \
                      b == 0 ? &hr_remainder_by_zero         \
                             : (*result = (T)fmod((double)a, (double)b), NULL))

static inline const hr_fault *quotient(int64_t a, int64_t b, int64_t *result) {
    if (b == 0) return &hr_divide_by_zero;
    if (a == INT64_MIN && b == -1) return &no_opposite;
    *result = a / b;
    return NULL;
}

HR_INTEGERS(INTEGER_KERNELS)
FLOATING_KERNELS(f32, float)
FLOATING_KERNELS(f64, double)
HR_GUARDED_BINARY(divide_f64, double, double, double,
                  b == 0 ? &hr_divide_by_zero : (*result = a / b, NULL))
HR_GUARDED_BINARY(quotient_i32, int32_t, int32_t, int64_t, quotient(a, b, result))
HR_GUARDED_BINARY(quotient_i64, int64_t, int64_t, int64_t, quotient(a, b, result))
HR_TOTAL_UNARY(negate_decimal, hr_int128, hr_int128, 0 - (hr_uint128)a)
HR_TOTAL_UNARY(absolute_decimal, hr_int128, hr_int128, a < 0 ? 0 - (hr_uint128)a : (hr_uint128)a)

/* As in Spark, a negative remainder has the divisor added, which may wrap, and is divided again. */
#define MODULUS_KERNEL(suffix, T, Sum, U)                 \
    static inline T modulus_of_##suffix(T a, T b) {       \
        const T rest = (T)(b == -1 ? 0 : a % b);          \
        return (T)(b > 0      ? rest + (rest < 0 ? b : 0) \
                   : rest < 0 ? (Sum)((U)rest + (U)b) % b \
                              : rest);                    \
    }                                                     \
    HR_GUARDED_BINARY(modulus_##suffix, T, T, T,          \
                      b == 0 ? &hr_remainder_by_zero      \
                             : (*result = modulus_of_##suffix(a, b), NULL))

#define FLOATING_MODULUS_KERNEL(suffix, T, remainder)    \
    static inline T modulus_of_##suffix(T a, T b) {      \
        const T rest = remainder(a, b);                  \
        return rest < 0 ? remainder(rest + b, b) : rest; \
    }                                                    \
    HR_GUARDED_BINARY(modulus_##suffix, T, T, T,         \
                      b == 0 ? &hr_remainder_by_zero     \
                             : (*result = modulus_of_##suffix(a, b), NULL))

MODULUS_KERNEL(i8, int8_t, int32_t, uint32_t)
MODULUS_KERNEL(i16, int16_t, int32_t, uint32_t)
MODULUS_KERNEL(i32, int32_t, int32_t, uint32_t)
MODULUS_KERNEL(i64, int64_t, int64_t, uint64_t)
FLOATING_MODULUS_KERNEL(f32, float, fmodf)
FLOATING_MODULUS_KERNEL(f64, double, fmod)

#define BY_NUMBER(name) HR_BY_INTEGER(name), HR_BY_FLOATING(name)

static const hr_kernel kernels[][HR_TYPE_IDS] = {
    [HR_ADD] = {BY_NUMBER(add), HR_BY_INTERVAL(add)},
    [HR_SUBTRACT] = {BY_NUMBER(subtract), HR_BY_INTERVAL(subtract)},
    [HR_MULTIPLY] = {BY_NUMBER(multiply)},
    [HR_DIVIDE] = {[HR_DOUBLE] = divide_f64},
    [HR_REMAINDER] = {BY_NUMBER(remainder)},
    [HR_MODULUS] = {BY_NUMBER(modulus)},
    [HR_QUOTIENT] = {[HR_BIGINT] = quotient_i64, HR_BY_INTERVAL(quotient)},
    [HR_NEGATE] = {BY_NUMBER(negate), HR_BY_INTERVAL(negate), [HR_DECIMAL] = negate_decimal},
    [HR_ABSOLUTE] = {BY_NUMBER(absolute),
                     HR_BY_INTERVAL(absolute), [HR_DECIMAL] = absolute_decimal},
};

hr_status hr_coerce_operand(hr_binding *binding, hr_expr *call, uint32_t arg, const hr_type *type) {
    hr_expr *operand = call->args[arg];
    if (!(call->function->flags & HR_NULL_ON_FAULT) || operand->type->id != HR_STRING)
        return hr_coerce_to(binding, &call->args[arg], type);
    hr_expr *const args[] = {operand, hr_expr_null(binding, type, operand->place)};
    call->args[arg] = hr_expr_call(binding, "try_cast", args, 2, operand->place);
    return call->args[arg] == NULL ? binding->err->status : HR_OK;
}

hr_status hr_refuse_operands(hr_binding *binding, const hr_expr *call) {
    hr_error_set(binding->err, HR_ERR_QUERY, call->place, "DATATYPE_MISMATCH",
                 "\"%s\" does not take %s and %s", call->function->name,
                 hr_type_name(binding->arena, call->args[0]->type),
                 hr_type_name(binding->arena, call->args[1]->type));
    hr_error_hint(binding->err, "Convert an operand with CAST.");
    return HR_ERR_QUERY;
}

static bool involves_time(hr_arithmetic operation, const hr_type *a, const hr_type *b) {
    if (hr_type_is_datetime(a) || hr_type_is_datetime(b)) return true;
    if (hr_type_is_interval(a) == hr_type_is_interval(b)) return false;
    /* Except as a factor, a bare NULL beside an interval is another interval. */
    return operation == HR_MULTIPLY || operation == HR_DIVIDE ||
           (a->id != HR_VOID && b->id != HR_VOID);
}

static hr_status bind_binary(hr_binding *binding, hr_expr *call) {
    const hr_arithmetic operation = (hr_arithmetic)call->function->variant;
    const hr_type *a = call->args[0]->type, *b = call->args[1]->type;
    if (involves_time(operation, a, b)) return hr_bind_time_arithmetic(binding, call);

    const hr_type *common = hr_common_type(binding->arena, a, b), *type = common;
    if (common == NULL) return hr_refuse_operands(binding, call);
    if (common->id == HR_DECIMAL && !(operation == HR_DIVIDE && a->id == HR_VOID))
        return hr_bind_decimal_arithmetic(binding, call);
    if (common->id == HR_VOID || hr_type_is_numeric(common)) {
        if (operation == HR_QUOTIENT && !hr_type_is_floating(common))
            type = hr_type_of(HR_BIGINT);
        else if (operation == HR_DIVIDE || common->id == HR_VOID)
            type = hr_type_of(HR_DOUBLE);
    }
    const hr_kernel kernel = kernels[operation][type->id];
    if (kernel == NULL) return hr_refuse_operands(binding, call);
    for (uint32_t arg = 0; arg < 2; arg++) {
        /* A string is read as the common type even if the operator then wants another. */
        if (call->args[arg]->type->id == HR_STRING)
            HR_TRY(hr_coerce_operand(binding, call, arg, common));
        HR_TRY(hr_coerce_to(binding, &call->args[arg], type));
    }
    if (operation == HR_QUOTIENT) type = hr_type_of(HR_BIGINT);
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT, kernel);
}

static hr_status bind_sign(hr_binding *binding, hr_expr *call) {
    const hr_type_id id = call->args[0]->type->id;
    if (id == HR_VOID || id == HR_STRING)
        HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_DOUBLE)));
    const hr_type *type = call->args[0]->type;
    if (!hr_type_is_numeric(type) && !hr_type_is_interval(type))
        return hr_refuse_argument(binding, call, 0, "a number or an interval");
    const int operation = call->function->variant;
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT,
                          operation == HR_IDENTITY ? hr_retype_kernel
                                                   : kernels[operation][type->id]);
}

const hr_function hr_arithmetic_functions[] = {
    {"+", 2, 2, bind_binary, HR_ADD, 0, "a + b",
     "Adds numbers, intervals, an interval to a date or timestamp, or days to a date. Overflow is "
     "an error."},
    {"-", 2, 2, bind_binary, HR_SUBTRACT, 0, "a - b",
     "Subtracts what `+` adds. Two dates or timestamps give an interval."},
    {"*", 2, 2, bind_binary, HR_MULTIPLY, 0, "a * b",
     "Multiplies numbers, or an interval by a number."},
    {"/", 2, 2, bind_binary, HR_DIVIDE, 0, "a / b",
     "Divides a number or an interval by a number. Integers give a double. Zero is an error."},
    {"%", 2, 2, bind_binary, HR_REMAINDER, 0, "a % b", "The remainder, with the sign of `a`."},
    {"mod", 2, 2, bind_binary, HR_REMAINDER, 0, "mod(a, b)", "The same as `a % b`."},
    {"pmod", 2, 2, bind_binary, HR_MODULUS, 0, "pmod(a, b)",
     "The remainder, which is not negative if `b` is positive."},
    {"div", 2, 2, bind_binary, HR_QUOTIENT, 0, "a DIV b",
     "The quotient of integers, decimals or intervals, cut toward zero, as a bigint."},
    {"negative", 1, 1, bind_sign, HR_NEGATE, 0, "-a, negative(a)",
     "The opposite of a number or an interval."},
    {"positive", 1, 1, bind_sign, HR_IDENTITY, 0, "+a, positive(a)",
     "The number or interval itself."},
    {"abs", 1, 1, bind_sign, HR_ABSOLUTE, 0, "abs(a)", "A number or an interval without its sign."},
    {"try_add", 2, 2, bind_binary, HR_ADD, HR_NULL_ON_FAULT, "try_add(a, b)",
     "`a + b`, or NULL on overflow."},
    {"try_subtract", 2, 2, bind_binary, HR_SUBTRACT, HR_NULL_ON_FAULT, "try_subtract(a, b)",
     "`a - b`, or NULL on overflow."},
    {"try_multiply", 2, 2, bind_binary, HR_MULTIPLY, HR_NULL_ON_FAULT, "try_multiply(a, b)",
     "`a * b`, or NULL on overflow."},
    {"try_divide", 2, 2, bind_binary, HR_DIVIDE, HR_NULL_ON_FAULT, "try_divide(a, b)",
     "`a / b`, or NULL on overflow or if `b` is zero."},
    {"try_mod", 2, 2, bind_binary, HR_REMAINDER, HR_NULL_ON_FAULT, "try_mod(a, b)",
     "`a % b`, or NULL if `b` is zero."},
    {NULL},
};
