/* Arithmetic that moves a date or a timestamp, subtracts two, or scales an interval. */
#include "kernel/data/decimal.h"
#include "operators/functions/arithmetic.h"
#include "operators/functions/times.h"

static inline hr_arithmetic operation_of(const hr_expr *expr) {
    return (hr_arithmetic)expr->function->variant;
}

static inline hr_int128 directed(const hr_call *call, hr_int128 amount) {
    return operation_of(call->expr) == HR_SUBTRACT ? -amount : amount;
}

#define TIME_KERNEL(name, A, B, suffix, R, value) \
    HR_GUARDED_BINARY(name, A, B, R, hr_fit_##suffix(call, value, result))

TIME_KERNEL(date_by_count, int32_t, int32_t, i32, int32_t, a + directed(call, b))
TIME_KERNEL(date_by_days, int32_t, int64_t, i32, int32_t, a + directed(call, b / HR_DAY))
TIME_KERNEL(date_by_months, int32_t, int32_t, i32, int32_t,
            hr_add_months(a, (int64_t)directed(call, b)))
TIME_KERNEL(time_by_micros, int64_t, int64_t, i64, int64_t, a + directed(call, b))
TIME_KERNEL(time_by_months, int64_t, int32_t, i64, int64_t,
            hr_time_add_months(call->expr->zone, a, (int64_t)directed(call, b)))
/* As in Spark, each 24 hours of an interval are a day of the calendar. */
TIME_KERNEL(zoned_by_micros, int64_t, int64_t, i64, int64_t,
            hr_time_add_days(call->expr->zone, a, (int64_t)directed(call, b / HR_DAY)) +
                directed(call, b % HR_DAY))
TIME_KERNEL(date_difference, int32_t, int32_t, i64, int64_t, ((hr_int128)a - b) * HR_DAY)

/* Scaling rounds half away from zero. This stands for a result that is not a 64-bit number. */
#define TOO_LARGE ((hr_int128)1 << 64)

static hr_int128 scale_by_integer(bool divide, int64_t amount, int64_t factor) {
    return divide ? hr_divide_half_up(amount, factor) : (hr_int128)amount * factor;
}

static hr_int128 scale_by_double(bool divide, int64_t amount, double factor) {
    const double scaled = round(divide ? (double)amount / factor : (double)amount * factor);
    return fabs(scaled) < 0x1p64 ? (hr_int128)scaled : TOO_LARGE;
}

static hr_int128 scale_by_decimal(bool divide, int64_t amount, hr_int128 factor, int scale) {
    static const hr_type whole = {HR_DECIMAL, .precision = HR_MAX_PRECISION};
    hr_int128 scaled = 0;
    const bool fits = (divide ? hr_decimal_divide : hr_decimal_multiply)(amount, 0, factor, scale,
                                                                         &whole, &scaled);
    return fits ? scaled : TOO_LARGE;
}

#define DIVIDES (operation_of(call->expr) == HR_DIVIDE)
#define SCALE_KERNEL(name, suffix, T, Factor, value)          \
    HR_GUARDED_BINARY(name##_##suffix, T, Factor, T,          \
                      DIVIDES &&b == 0 ? &hr_interval_by_zero \
                                       : hr_fit_##suffix(call, value, result))
#define SCALE_KERNELS(suffix, T)                                                  \
    SCALE_KERNEL(by_integer, suffix, T, int64_t, scale_by_integer(DIVIDES, a, b)) \
    SCALE_KERNEL(by_double, suffix, T, double, scale_by_double(DIVIDES, a, b))    \
    SCALE_KERNEL(by_decimal, suffix, T, hr_int128,                                \
                 scale_by_decimal(DIVIDES, a, b, call->args[1]->type->scale))

SCALE_KERNELS(i32, int32_t)
SCALE_KERNELS(i64, int64_t)

static void swap_operands(hr_expr *call) {
    hr_expr *first = call->args[0];
    call->args[0] = call->args[1];
    call->args[1] = first;
}

static hr_status bind_scale(hr_binding *binding, hr_expr *call) {
    static const hr_kernel kernels[][HR_TYPE_IDS] = {
        [HR_BIGINT] = {HR_BY_INTERVAL(by_integer)},
        [HR_DOUBLE] = {HR_BY_INTERVAL(by_double)},
        [HR_DECIMAL] = {HR_BY_INTERVAL(by_decimal)},
    };
    if (operation_of(call) == HR_MULTIPLY && hr_type_is_interval(call->args[1]->type))
        swap_operands(call);
    const hr_type *interval = call->args[0]->type, *factor = call->args[1]->type;
    if (!hr_type_is_interval(interval) ||
        !(hr_type_is_numeric(factor) || factor->id == HR_STRING || factor->id == HR_VOID))
        return hr_refuse_operands(binding, call);
    if (factor->id != HR_DECIMAL)
        factor = hr_type_of(hr_type_is_integer(factor) ? HR_BIGINT : HR_DOUBLE);
    HR_TRY(hr_coerce_operand(binding, call, 1, factor));
    return hr_bind_kernel(binding, call, hr_type_of(interval->id), HR_ARGS_STRICT,
                          kernels[factor->id][interval->id]);
}

static hr_status bind_difference(hr_binding *binding, hr_expr *call) {
    const hr_type *type = hr_common_type(binding->arena, call->args[0]->type, call->args[1]->type);
    if (type == NULL) return hr_refuse_operands(binding, call);
    HR_TRY(hr_coerce_operand(binding, call, 0, type));
    HR_TRY(hr_coerce_operand(binding, call, 1, type));
    /* It is the difference between what the clocks show. */
    if (type->id == HR_TIMESTAMP && !hr_zone_is_utc(hr_session_zone(binding->settings))) {
        HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_TIMESTAMP_NTZ)));
        HR_TRY(hr_coerce_to(binding, &call->args[1], hr_type_of(HR_TIMESTAMP_NTZ)));
    }
    if (type->id != HR_DATE)
        return hr_bind_kernel(binding, call, hr_type_of(HR_DAY_TIME), HR_ARGS_STRICT,
                              time_by_micros);
    return hr_bind_kernel(binding, call, hr_type_interval(binding->arena, HR_UNIT_DAY, HR_UNIT_DAY),
                          HR_ARGS_STRICT, date_difference);
}

/* A string is moved as a timestamp, and becomes a string again. */
static hr_status bind_string_shift(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_operand(binding, call, 0, hr_type_of(HR_TIMESTAMP)));
    hr_expr *moved = hr_expr_call(binding, call->function->name, call->args, 2, call->place);
    if (moved == NULL) return binding->err->status;
    return hr_bind_as(binding, call, hr_expr_cast(binding, moved, hr_type_of(HR_STRING)));
}

static hr_status bind_shift(hr_binding *binding, hr_expr *call) {
    if (call->args[1]->type->id == HR_VOID)
        HR_TRY(hr_coerce_to(binding, &call->args[1], hr_type_of(HR_DAY_TIME)));
    const hr_type *time = call->args[0]->type, *amount = call->args[1]->type;
    if (time->id == HR_STRING && amount->id == HR_DAY_TIME) return bind_string_shift(binding, call);
    if (!hr_type_is_datetime(time)) return hr_refuse_operands(binding, call);

    hr_kernel kernel = time_by_micros;
    if (amount->id == HR_YEAR_MONTH) {
        kernel = time->id == HR_DATE ? date_by_months : time_by_months;
    } else if (amount->id != HR_DAY_TIME) {
        if (time->id != HR_DATE || !hr_type_is_integer(amount) || amount->id == HR_BIGINT)
            return hr_refuse_operands(binding, call);
        HR_TRY(hr_coerce_to(binding, &call->args[1], hr_type_of(HR_INT)));
        kernel = date_by_count;
    } else if (time->id == HR_DATE && amount->last == HR_UNIT_DAY) {
        kernel = date_by_days;
    } else if (time->id == HR_DATE) {
        HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_TIMESTAMP)));
    }
    hr_use_session_zone(binding, call, call->args[0]->type);
    if (kernel == time_by_micros && call->zone.region != NULL) kernel = zoned_by_micros;
    return hr_bind_kernel(binding, call, call->args[0]->type, HR_ARGS_STRICT, kernel);
}

hr_status hr_bind_time_arithmetic(hr_binding *binding, hr_expr *call) {
    const hr_type *second = call->args[1]->type;
    switch (operation_of(call)) {
    case HR_ADD:
        if (!hr_type_is_datetime(call->args[0]->type) && !hr_type_is_interval(second))
            swap_operands(call);
        return bind_shift(binding, call);
    case HR_SUBTRACT:
        if (hr_type_is_interval(second) || hr_type_is_integer(second))
            return bind_shift(binding, call);
        return bind_difference(binding, call);
    case HR_MULTIPLY:
    case HR_DIVIDE: return bind_scale(binding, call);
    default: return hr_refuse_operands(binding, call);
    }
}
