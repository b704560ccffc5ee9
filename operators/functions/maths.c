/* Functions of real numbers. */
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

/* The functions that have one are HR_NULL_ON_FAULT. */
static const hr_fault undefined = {NULL, "no value"};

/* Unlike C's, Java's gives NaN for 1 to a power that is not finite. */
static inline double java_power(double a, double b) {
    return fabs(a) == 1 && !isfinite(b) ? NAN : pow(a, b);
}

/* X(name, value, summary). Where Spark has a formula of its own, this is that formula. */
#define OF_ANY_NUMBER(X)                                                                        \
    X(sqrt, sqrt(a), "The square root; NaN below zero.")                                        \
    X(cbrt, cbrt(a), "The cube root.")                                                          \
    X(exp, exp(a), "e to the power `a`.")                                                       \
    X(expm1, expm1(a), "`exp(a) - 1`, precise near zero.")                                      \
    X(sin, sin(a), "The sine of an angle in radians.")                                          \
    X(cos, cos(a), "The cosine.")                                                               \
    X(tan, tan(a), "The tangent.")                                                              \
    X(cot, 1 / tan(a), "The cotangent.")                                                        \
    X(sec, 1 / cos(a), "The secant.")                                                           \
    X(csc, 1 / sin(a), "The cosecant.")                                                         \
    X(asin, asin(a), "The inverse sine, in radians.")                                           \
    X(acos, acos(a), "The inverse cosine.")                                                     \
    X(atan, atan(a), "The inverse tangent.")                                                    \
    X(sinh, sinh(a), "The hyperbolic sine.")                                                    \
    X(cosh, cosh(a), "The hyperbolic cosine.")                                                  \
    X(tanh, tanh(a), "The hyperbolic tangent.")                                                 \
    X(asinh, isinf(a *a) ? asinh(a) : log(a + sqrt(a * a + 1)), "The inverse hyperbolic sine.") \
    X(acosh, a < 1 || isinf(a * a) ? acosh(a) : log(a + sqrt(a * a - 1)),                       \
      "The inverse hyperbolic cosine.")                                                         \
    X(atanh, 0.5 * (log1p(a) - log1p(-a)), "The inverse hyperbolic tangent.")                   \
    X(degrees, a *(180 / M_PI), "An angle in radians, as degrees.")                             \
    X(radians, a *(M_PI / 180), "An angle in degrees, as radians.")                             \
    X(rint, rint(a), "The nearest whole double; a half goes to the even one.")

/* X(name, the highest number that gives NULL, value, summary) */
#define LOGARITHMS(X)                                                       \
    X(ln, 0, log(a), "The natural logarithm. NULL unless `a` is positive.") \
    X(log2, 0, log(a) / M_LN2, "As `ln`, to base 2.")                       \
    X(log10, 0, log10(a), "As `ln`, to base 10.")                           \
    X(log1p, -1, log1p(a), "`ln(1 + a)`, precise near zero.")

#define BIND(name)                                                           \
    static hr_status bind_##name(hr_binding *binding, hr_expr *call) {       \
        return hr_bind_rows(binding, call, "r", HR_DOUBLE, name##_of_reals); \
    }
#define DEFINE(name, value, summary) \
    HR_TOTAL_BINARY(name##_of_reals, double, double, double, value) BIND(name)
#define DEFINE_LOGARITHM(name, bound, value, summary)                       \
    HR_GUARDED_UNARY(name##_of_reals, double, double,                       \
                     a <= (bound) ? &undefined : (*result = (value), NULL)) \
    BIND(name)

OF_ANY_NUMBER(DEFINE)
LOGARITHMS(DEFINE_LOGARITHM)
DEFINE(power, java_power(a, b), )
DEFINE(atan2, atan2(a + 0.0, b + 0.0), )
DEFINE(hypot, hypot(a, b), )
DEFINE(real_sign, a > 0 ? 1 : a < 0 ? -1 : a, )

HR_GUARDED_BINARY(log_to_base, double, double, double,
                  a <= 0 || b <= 0 ? &undefined : (*result = log(b) / log(a), NULL))

static hr_status bind_log(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "r", HR_DOUBLE,
                        call->arg_count == 1 ? ln_of_reals : log_to_base);
}

/* An interval counts as the number that it is stored as. */
HR_TOTAL_UNARY(months_as_real, int32_t, double, a)
HR_TOTAL_UNARY(micros_as_real, int64_t, double, a)

static hr_status bind_interval_size(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (!hr_type_is_interval(type)) return hr_refuse_argument(binding, call, 0, "an interval");
    return hr_bind_kernel(binding, call, hr_type_of(HR_DOUBLE), HR_ARGS_STRICT,
                          type->id == HR_YEAR_MONTH ? months_as_real : micros_as_real);
}

/* Does so for the first `count` arguments, if the first is an interval. */
static hr_status measure_intervals(hr_binding *binding, hr_expr *call, uint32_t count) {
    const hr_type *first = call->args[0]->type;
    for (uint32_t arg = 0; hr_type_is_interval(first) && arg < count; arg++) {
        HR_TRY(hr_coerce_argument(binding, call, arg, hr_type_of(first->id)));
        call->args[arg] = hr_expr_call(binding, "interval_size", &call->args[arg], 1, call->place);
        if (call->args[arg] == NULL) return binding->err->status;
    }
    return HR_OK;
}

static hr_status bind_sign(hr_binding *binding, hr_expr *call) {
    HR_TRY(measure_intervals(binding, call, 1));
    return bind_real_sign(binding, call);
}

static const hr_fault *width_bucket(hr_row *row) {
    const double value = HR_VALUES(row->args[0], double)[row->index];
    const double from = HR_VALUES(row->args[1], double)[row->index];
    const double to = HR_VALUES(row->args[2], double)[row->index];
    const int64_t count = hr_row_bigint(row, 3);
    if (count <= 0 || count == INT64_MAX || isnan(value) || from == to || !isfinite(from) ||
        !isfinite(to))
        return hr_give_null(row);
    int64_t bucket = count + 1;
    if (from < to ? value < from : value > from)
        bucket = 0;
    else if (from < to ? value < to : value > to)
        bucket = hr_add_saturating(hr_java_long((double)count * (value - from) / (to - from)), 1);
    hr_builder_int64(row->out, bucket);
    return NULL;
}

HR_ROW_KERNEL(width_bucket)

static hr_status bind_width_bucket(hr_binding *binding, hr_expr *call) {
    HR_TRY(measure_intervals(binding, call, 3));
    return hr_bind_rows(binding, call, "rrrl", HR_BIGINT, width_bucket_kernel);
}

static inline const hr_fault *multiply_up_to(int32_t n, int64_t *result) {
    if (n < 0 || n > 20) return &undefined;
    for (*result = 1; n > 1; n--) *result *= n;
    return NULL;
}

HR_GUARDED_UNARY(factorial, int32_t, int64_t, multiply_up_to(a, result))

static hr_status bind_factorial(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "i", HR_BIGINT, factorial);
}

static hr_status bind_constant(hr_binding *binding, hr_expr *call) {
    void *values = NULL;
    const hr_column *value = hr_column_new(binding->arena, hr_type_of(HR_DOUBLE), 1, NULL, &values);
    if (value != NULL) *(double *)values = call->function->variant == 'e' ? M_E : M_PI;
    return hr_bind_as(binding, call, hr_expr_literal(binding, value, call->place));
}

static hr_status find_nans(const hr_call *call, const hr_column **out) {
    const hr_column *numbers = call->args[0];
    uint64_t *bits;
    *out = hr_booleans_new(call, NULL, &bits);
    for (uint32_t row = 0; *out != NULL && row < call->rows; row++)
        if (isnan(HR_VALUES(numbers, double)[row]) && hr_column_is_valid(numbers, row))
            hr_bit_set(bits, row);
    return HR_OK;
}

static hr_status bind_isnan(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_signature(binding, call, "r"));
    return hr_bind_kernel(binding, call, hr_type_of(HR_BOOLEAN), HR_ARGS_NULLABLE, find_nans);
}

static hr_status bind_nanvl(hr_binding *binding, hr_expr *call) {
    const hr_type_id first = call->args[0]->type->id, second = call->args[1]->type->id;
    if (first != HR_FLOAT || (second != HR_FLOAT && second != HR_VOID))
        HR_TRY(hr_coerce_signature(binding, call, "r"));
    hr_expr *const args[] = {hr_expr_call(binding, "isnan", call->args, 1, call->place),
                             call->args[1], call->args[0]};
    return hr_bind_as_call(binding, call, "if", args, 3);
}

#define ROW(name, value, summary) {#name, 1, 1, bind_##name, 0, 0, #name "(a)", summary},
#define LOGARITHM_ROW(name, bound, value, summary) \
    {#name, 1, 1, bind_##name, 0, HR_NULL_ON_FAULT, #name "(a)", summary},

const hr_function hr_maths_functions[] = {
    {"log", 1, 2, bind_log, 0, HR_NULL_ON_FAULT, "log([base, ]a)",
     "The logarithm, to base e unless given. NULL unless both are positive."},
    {"pow", 2, 2, bind_power, 0, 0, "pow(a, b), power(a, b)", "`a` to the power `b`, as a double."},
    {"power", 2, 2, bind_power},
    {"atan2", 2, 2, bind_atan2, 0, 0, "atan2(y, x)", "The angle of the point, in radians."},
    {"hypot", 2, 2, bind_hypot, 0, 0, "hypot(a, b)", "`sqrt(a * a + b * b)`, without overflow."},
    {"sign", 1, 1, bind_sign, 0, 0, "sign(a), signum(a)",
     "-1.0, 0.0 or 1.0, for a number or an interval."},
    {"signum", 1, 1, bind_sign},
    {"interval_size", 1, 1, bind_interval_size},
    {"width_bucket", 4, 4, bind_width_bucket, 0, 0, "width_bucket(a, from, to, n)",
     "Which of `n` equal parts of the range has `a`, from 1; 0 before it, and `n + 1` after."},
    {"factorial", 1, 1, bind_factorial, 0, HR_NULL_ON_FAULT, "factorial(n)",
     "The factorial of 0 to 20; else NULL."},
    {"pi", 0, 0, bind_constant, 'p', 0, "pi()", "3.141592653589793."},
    {"e", 0, 0, bind_constant, 'e', 0, "e()", "2.718281828459045."},
    {"isnan", 1, 1, bind_isnan, 0, 0, "isnan(a)", "Whether it is NaN. False for NULL."},
    {"nanvl", 2, 2, bind_nanvl, 0, 0, "nanvl(a, b)", "`b` where `a` is NaN, else `a`."},
    OF_ANY_NUMBER(ROW) LOGARITHMS(LOGARITHM_ROW){NULL},
};
