/* round, bround, ceil and floor. */
#include "kernel/data/decimal.h"
#include "kernel/data/number.h"
#include "operators/functions/digits.h"
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

typedef enum direction { HALF_UP, HALF_EVEN, UP, DOWN } direction;

/* More places than any double has on either side of its point. */
#define MAX_PLACES 1000
/* The powers of ten up to this one are exact as doubles. */
#define MAX_EXACT_POWER 22

typedef struct rounding {
    direction direction;
    int places;
    /* Integers and decimals are divided by the first and multiplied by the second. Either is 0 if
     * it would pass 38 digits. */
    hr_int128 divisor, factor;
    double power;           /* Ten to the places, without their sign; 0 if that is not exact. */
    int64_t narrow_divisor; /* The divisor, or 0 if it does not fit. */
} rounding;

static inline const rounding *rounding_of(const hr_call *call) { return hr_prepared_data(call); }

/* ---- Integers and decimals ---- */

/* What to add to a quotient that was cut toward zero. */
#define CORRECTION(name, T)                                                   \
    static inline int name(direction toward, T quotient, T rest, T divisor) { \
        if (toward >= UP) return toward == UP ? rest > 0 : -(rest < 0);       \
        const T size = rest < 0 ? -rest : rest;                               \
        const bool tie_is_kept = (toward == HALF_EVEN) & !(quotient & 1);     \
        const int away = size - tie_is_kept >= divisor - size;                \
        return rest < 0 ? -away : away;                                       \
    }

CORRECTION(narrow_correction, int64_t)
CORRECTION(wide_correction, hr_int128)

static hr_int128 divide_wide(const rounding *how, hr_int128 value) {
    /* Any number of 38 digits is less than half of a divisor that has more than 39. */
    if (how->divisor == 0)
        return how->direction >= UP ? wide_correction(how->direction, 0, value, 0) : 0;
    const hr_int128 quotient = value / how->divisor;
    return quotient + wide_correction(how->direction, quotient, value % how->divisor, how->divisor);
}

static inline hr_int128 divide(const rounding *how, hr_int128 value) {
    const int64_t narrow = (int64_t)value, divisor = how->narrow_divisor;
    if (HR_UNLIKELY(narrow != value || divisor == 0)) return divide_wide(how, value);
    const int64_t quotient = narrow / divisor;
    return quotient + narrow_correction(how->direction, quotient, narrow % divisor, divisor);
}

static inline const hr_fault *round_decimal(const hr_call *call, hr_int128 value,
                                            hr_int128 *result) {
    const rounding *how = rounding_of(call);
    *result = divide(how, value);
    if (how->places >= 0 || *result == 0) return NULL;
    const bool fits = how->factor > 0 && !__builtin_mul_overflow(*result, how->factor, result) &&
                      hr_decimal_fits(*result, call->expr->type->precision);
    return fits ? NULL : hr_overflow_of(call->expr->type);
}

static const hr_fault too_large = {"ARITHMETIC_OVERFLOW", "overflow", "Cast to a wider type."};

#define INTEGER_KERNEL(suffix, id, T, U)                                                        \
    HR_GUARDED_UNARY(                                                                           \
        round_##suffix, T, T,                                                                   \
        __builtin_mul_overflow(divide(rounding_of(call), a), rounding_of(call)->factor, result) \
            ? &too_large                                                                        \
            : NULL)

HR_INTEGERS(INTEGER_KERNEL)
HR_GUARDED_UNARY(round_decimals, hr_int128, hr_int128, round_decimal(call, a, result))

/* ---- Floating point. Spark rounds a number's shortest text, so 1.005 gives 1.01. ---- */

static double round_text(const rounding *how, double size, hr_buffer *scratch) {
    if (!isfinite(size)) return size;
    hr_digits number = hr_digits_of_double(scratch, size);
    const int64_t kept = (int64_t)number.point + how->places;
    if (kept >= number.count) return size;
    const bool tie_is_kept = how->direction == HALF_EVEN && kept + 1 == number.count &&
                             hr_digit_at(&number, kept - 1) % 2 == 0;
    hr_digits_cut(&number, kept, hr_digit_at(&number, kept) - tie_is_kept >= '5');
    scratch->size = 0;
    hr_buffer_printf(scratch, "0.%.*s0e%d", number.count, number.digits, number.point);
    hr_parse_double(hr_text_in(scratch), &size);
    return size;
}

/* A decimal of 15 digits is the shortest text of its nearest double. So comparing with the double
 * that is nearest to the halfway point says on which side of it the text lies. */
static inline double round_real(const rounding *how, double value, hr_buffer *scratch) {
    const double size = fabs(value), power = how->power;
    const bool is_fraction = how->places >= 0;
    const double scaled = is_fraction ? size * power : size / power;
    double rounded;
    if (HR_LIKELY(power > 0 && scaled < 1e14)) {
        int64_t units = (int64_t)scaled;
        const double middle = (double)units + 0.5,
                     half = is_fraction ? middle / power : middle * power;
        units +=
            (size > half) | ((size == half) & ((how->direction == HALF_UP) | (int)(units & 1)));
        rounded = is_fraction ? (double)units / power : (double)units * power;
    } else {
        rounded = round_text(how, size, scratch);
    }
    return copysign(rounded, value) + 0.0; /* Never -0.0. */
}

#define REAL_KERNEL(name, T)                                            \
    static hr_status name(const hr_call *call, const hr_column **out) { \
        HR_LOOP_START(T, T, T);                                         \
        const rounding how = *rounding_of(call);                        \
        hr_buffer scratch = {.arena = call->arena};                     \
        for (size_t row = 0; row < rows; row++) {                       \
            HR_LOOP_ROW(T, T);                                          \
            results[row] = (T)round_real(&how, a, &scratch);            \
        }                                                               \
        return HR_OK;                                                   \
    }

REAL_KERNEL(round_f32, float)
REAL_KERNEL(round_f64, double)

static inline int64_t next_whole(double value, direction toward) {
    const int64_t whole = hr_java_long(value);
    if (!(fabs(value) < 0x1p53)) return whole;
    return toward == UP ? whole + ((double)whole < value) : whole - ((double)whole > value);
}

HR_TOTAL_UNARY(ceil_reals, double, int64_t, next_whole(a, UP))
HR_TOTAL_UNARY(floor_reals, double, int64_t, next_whole(a, DOWN))

/* ---- Binding ---- */

static hr_int128 power_or_zero(int exponent) {
    return exponent <= HR_MAX_PRECISION ? hr_decimal_power(exponent) : 0;
}

static hr_status bind_places(hr_binding *binding, hr_expr *call, int64_t wanted) {
    static const hr_kernel kernels[HR_TYPE_IDS] = {
        HR_BY_INTEGER(round), HR_BY_FLOATING(round), [HR_DECIMAL] = round_decimals};
    const hr_type *type = call->args[0]->type;
    const int scale = hr_type_is_floating(type) ? MAX_PLACES : hr_fraction_digits(type);
    const int places = (int)HR_MAX(HR_MIN(wanted, scale), -MAX_PLACES);
    const int digits = places < 0 ? -places : places;
    rounding *how = HR_ARENA_NEW(binding->arena, rounding, 1);
    if (how == NULL) return HR_FAIL_MEMORY(binding->err);
    *how = (rounding){(direction)call->function->variant, places, power_or_zero(scale - places),
                      power_or_zero(HR_MAX(-places, 0)),
                      digits <= MAX_EXACT_POWER ? (double)hr_decimal_power(digits) : 0};
    if (how->divisor <= INT64_MAX) how->narrow_divisor = (int64_t)how->divisor;
    const hr_kernel kernel =
        places == scale && !hr_type_is_floating(type) ? hr_retype_kernel : kernels[type->id];
    if (type->id == HR_DECIMAL) {
        const int whole = HR_MAX(hr_whole_digits(type), -places) + 1, kept = HR_MAX(places, 0);
        type = hr_type_decimal(binding->arena, HR_MIN(whole + kept, HR_MAX_PRECISION), kept);
    }
    return hr_bind_prepared(binding, call, type, (hr_prepared){kernel, 0, how});
}

static hr_status bind_round(hr_binding *binding, hr_expr *call) {
    if (!hr_type_is_numeric(call->args[0]->type))
        HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_DOUBLE)));
    if (call->arg_count == 1) return bind_places(binding, call, 0);
    if (!hr_expr_is_constant(call->args[1]))
        return hr_refuse_argument(binding, call, 1, "a constant");
    HR_TRY(hr_coerce_argument(binding, call, 1, hr_type_of(HR_INT)));
    const hr_column *places = NULL;
    HR_TRY(hr_expr_constant(binding, call->args[1], "the number of places", &places));
    const bool is_null = !hr_column_is_valid(places, 0);
    HR_TRY(bind_places(binding, call, is_null ? 0 : hr_column_integer(places, 0)));
    return is_null ? hr_bind_null(binding, call, call->type) : HR_OK;
}

static hr_status bind_to_whole(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (type->id == HR_DECIMAL)
        return type->scale == 0 ? hr_bind_as(binding, call, call->args[0])
                                : bind_places(binding, call, 0);
    if (hr_type_is_integer(type))
        return hr_bind_rows(binding, call, "l", HR_BIGINT, hr_retype_kernel);
    return hr_bind_rows(binding, call, "r", HR_BIGINT,
                        call->function->variant == UP ? ceil_reals : floor_reals);
}

static hr_status bind_directed(hr_binding *binding, hr_expr *call) {
    if (call->arg_count == 1) return bind_to_whole(binding, call);
    const hr_column *places = NULL;
    HR_TRY(hr_expr_constant(binding, call->args[1], "the number of places", &places));
    if (places->type->id != HR_INT || !hr_column_is_valid(places, 0))
        return HR_FAIL_QUERY(binding->err, call->args[1]->place, "NON_FOLDABLE_ARGUMENT",
                             "the number of places must be a constant int");
    HR_TRY(hr_coerce_decimal(binding, call, 0));
    return bind_places(binding, call, hr_column_integer(places, 0));
}

const hr_function hr_rounding_functions[] = {
    {"round", 1, 2, bind_round, HALF_UP, 0, "round(a[, places])",
     "Rounds a half away from zero. `places` is a constant, and may be negative. A double is "
     "rounded as it is written, so 1.005 gives 1.01."},
    {"bround", 1, 2, bind_round, HALF_EVEN, 0, "bround(a[, places])",
     "As `round`, but a half goes to the even neighbour."},
    {"ceil", 1, 2, bind_directed, UP, 0, "ceil(a[, places]), ceiling",
     "Rounds up, to a bigint; to a decimal if `a` is one or `places` is given."},
    {"ceiling", 1, 2, bind_directed, UP},
    {"floor", 1, 2, bind_directed, DOWN, 0, "floor(a[, places])", "As `ceil`, but rounds down."},
    {NULL},
};
