/* The clock, timestamps as counts since 1970, and tumbling windows. */
#include "kernel/base/options.h"
#include "kernel/data/decimal.h"
#include "operators/functions/functions.h"
#include "operators/functions/loops.h"

enum { SECONDS, MILLIS, MICROS };

#define MICROSECOND_PLACES 6

static hr_status read_clock(const hr_call *call, const hr_column **out) {
    void *values = NULL;
    *out = hr_column_new(call->arena, call->expr->type, call->rows, NULL, &values);
    const int64_t *batch_us = call->eval->batch_time_us;
    int64_t now_us = batch_us != NULL ? *batch_us : 0;
    if (now_us == 0) now_us = hr_wall_us();
    for (uint32_t row = 0; *out != NULL && row < call->rows; row++)
        ((int64_t *)values)[row] = now_us;
    return HR_OK;
}

static hr_status bind_now(hr_binding *binding, hr_expr *call) {
    return hr_bind_kernel(binding, call, hr_type_of(HR_TIMESTAMP), HR_ARGS_NULLABLE, read_clock);
}

static hr_status bind_local_now(hr_binding *binding, hr_expr *call) {
    hr_expr *now = hr_expr_call(binding, "current_timestamp", NULL, 0, call->place);
    const hr_type *type = hr_type_of((hr_type_id)call->function->variant);
    return hr_bind_as(binding, call, hr_expr_cast(binding, now, type));
}

static hr_status bind_zone_name(hr_binding *binding, hr_expr *call) {
    const char *name = hr_option_text(binding->settings, HR_ZONE_SETTING, "UTC");
    return hr_bind_as(binding, call, hr_expr_string(binding, hr_text_of(name), call->place));
}

static hr_status bind_from_days(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_INT)));
    return hr_bind_kernel(binding, call, hr_type_of(HR_DATE), HR_ARGS_STRICT, hr_retype_kernel);
}

static hr_status bind_to_days(hr_binding *binding, hr_expr *call) {
    const hr_type_id id = call->args[0]->type->id;
    if (id != HR_DATE && id != HR_VOID) return hr_refuse_argument(binding, call, 0, "date");
    HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_DATE)));
    return hr_bind_kernel(binding, call, hr_type_of(HR_INT), HR_ARGS_STRICT, hr_retype_kernel);
}

static const hr_fault out_of_range = {"DATETIME_OVERFLOW", "overflow",
                                      "Check that the number is in the function's unit."};

#define UNIT_KERNELS(unit, unit_us)                                                       \
    HR_CHECKED_UNARY(from_##unit, int64_t, int64_t,                                       \
                     -(int64_t)__builtin_mul_overflow(a, unit_us, result), &out_of_range) \
    HR_TOTAL_UNARY(to_##unit, int64_t, int64_t, hr_floor_div(a, unit_us))

UNIT_KERNELS(seconds, HR_SECOND)
UNIT_KERNELS(millis, HR_MILLISECOND)

static const hr_fault *decimal_micros(hr_int128 seconds, int scale, int64_t *result) {
    static const hr_fault too_fine = {NULL, "a fraction of a microsecond",
                                      "Cast to a decimal with six places."};
    const int extra_places = scale - MICROSECOND_PLACES;
    if (extra_places > 0) {
        if (seconds % hr_decimal_power(extra_places) != 0) return &too_fine;
        seconds /= hr_decimal_power(extra_places);
    }
    const hr_int128 factor = hr_decimal_power(HR_MAX(-extra_places, 0));
    return __builtin_mul_overflow(seconds, factor, result) ? &out_of_range : NULL;
}

HR_GUARDED_UNARY(from_decimal, hr_int128, int64_t,
                 decimal_micros(a, call->args[0]->type->scale, result))

/* As in Spark, NaN and the infinities give NULL, and other numbers out of range saturate. */
static hr_status from_double(const hr_call *call, const hr_column **out) {
    HR_LOOP_START(double, double, int64_t);
    uint64_t *validity = hr_bitmap_new(call->arena, rows, false);
    if (validity == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (size_t row = 0; row < rows; row++) {
        HR_LOOP_ROW(double, double);
        const double micros = a * (double)HR_SECOND;
        hr_bit_put(validity, row, isfinite(a));
        results[row] = hr_java_long(micros);
    }
    column->validity = validity;
    return HR_OK;
}

static hr_status bind_from_count(hr_binding *binding, hr_expr *call) {
    static const hr_kernel kernels[] = {
        [SECONDS] = from_seconds, [MILLIS] = from_millis, [MICROS] = hr_retype_kernel};
    const int unit = call->function->variant;
    const hr_type *from = call->args[0]->type;
    hr_kernel kernel = kernels[unit];
    if (hr_type_is_integer(from) || from->id == HR_VOID) {
        HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_BIGINT)));
    } else if (unit != SECONDS || !hr_type_is_numeric(from)) {
        return hr_refuse_argument(binding, call, 0, unit == SECONDS ? "a number" : "an integer");
    } else if (from->id == HR_DECIMAL) {
        kernel = from_decimal;
    } else {
        HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_DOUBLE)));
        kernel = from_double;
    }
    return hr_bind_kernel(binding, call, hr_type_of(HR_TIMESTAMP), HR_ARGS_STRICT, kernel);
}

static hr_status bind_to_count(hr_binding *binding, hr_expr *call) {
    static const hr_kernel kernels[] = {
        [SECONDS] = to_seconds, [MILLIS] = to_millis, [MICROS] = hr_retype_kernel};
    const hr_type_id id = call->args[0]->type->id;
    if (id != HR_TIMESTAMP && id != HR_VOID)
        return hr_refuse_argument(binding, call, 0, "timestamp");
    HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_TIMESTAMP)));
    return hr_bind_kernel(binding, call, hr_type_of(HR_BIGINT), HR_ARGS_STRICT,
                          kernels[call->function->variant]);
}

typedef struct tumbling {
    int64_t size_us;
    int64_t offset_us; /* From 0 to below the size. */
} tumbling;

/* False if the window of `time_us` reaches past either end of time. */
static bool find_window(const tumbling *window, int64_t time_us, int64_t *start_us,
                        int64_t *end_us) {
    int64_t into_us = hr_floor_mod(time_us, window->size_us) - window->offset_us;
    if (into_us < 0) into_us += window->size_us;
    return !__builtin_sub_overflow(time_us, into_us, start_us) &&
           !__builtin_add_overflow(*start_us, window->size_us, end_us);
}

/* Lazy, so that the size and the offset are not made into columns. */
static hr_status tumble(const hr_call *call, const hr_column **out) {
    const hr_column *times = NULL, **bounds = NULL;
    HR_TRY(hr_evaluate_argument(call, 0, call->valid, &times));
    const uint32_t rows = call->rows;
    const uint64_t *valid = hr_mask_and(call->arena, call->valid, times->validity, rows);
    void *starts = NULL, *ends = NULL;
    *out = hr_column_new_struct(call->arena, call->expr->type, rows, times->validity, &bounds);
    if (*out == NULL) return HR_OK;
    bounds[0] = hr_column_new(call->arena, times->type, rows, NULL, &starts);
    bounds[1] = hr_column_new(call->arena, times->type, rows, NULL, &ends);
    if (call->arena->failed) return HR_FAIL_MEMORY(call->eval->err);

    /* Most rows fall in the window of the row before, which saves the division. */
    int64_t start_us = 0, end_us = 0;
    for (uint32_t row = 0; row < rows; row++) {
        const int64_t time_us = HR_VALUES(times, int64_t)[row];
        if ((time_us < start_us || time_us >= end_us) && hr_mask_has(valid, row) &&
            !find_window(call->expr->data, time_us, &start_us, &end_us))
            return hr_raise(call, row, hr_overflow_of(times->type));
        ((int64_t *)starts)[row] = start_us;
        ((int64_t *)ends)[row] = end_us;
    }
    return HR_OK;
}

static hr_status constant_duration(hr_binding *binding, const hr_expr *call, uint32_t arg,
                                   int64_t *duration_us) {
    const hr_column *value = NULL;
    HR_TRY(hr_expr_constant(binding, call->args[arg], "a window's duration", &value));
    if (value->type->id != HR_DAY_TIME || !hr_column_is_valid(value, 0))
        return hr_refuse_argument(binding, call, arg, "a day-time interval");
    *duration_us = hr_column_integer(value, 0);
    return HR_OK;
}

static hr_status bind_window(hr_binding *binding, hr_expr *call) {
    tumbling *window = HR_ARENA_NEW(binding->arena, tumbling, 1);
    if (window == NULL) return HR_FAIL_MEMORY(binding->err);
    HR_TRY(constant_duration(binding, call, 1, &window->size_us));
    HR_TRY(constant_duration(binding, call, 2, &window->offset_us));
    if (window->size_us <= 0) return hr_refuse_argument(binding, call, 1, "a positive interval");
    window->offset_us = hr_floor_mod(window->offset_us, window->size_us);
    call->data = window;

    if (call->args[0]->type->id != HR_TIMESTAMP_NTZ)
        HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_TIMESTAMP)));
    const hr_field fields[] = {{"start", call->args[0]->type}, {"end", call->args[0]->type}};
    return hr_bind_kernel(binding, call,
                          hr_type_struct(binding->arena, fields, HR_COUNT_OF(fields)), HR_ARGS_LAZY,
                          tumble);
}

const hr_function hr_time_functions[] = {
    {"current_timestamp", 0, 0, bind_now, 0, HR_VOLATILE, "current_timestamp()",
     "When the query or the micro-batch began. In a RealTime flow, the wall clock."},
    {"current_date", 0, 0, bind_local_now, HR_DATE, 0, "current_date(), curdate()",
     "The date of `current_timestamp()`."},
    {"curdate", 0, 0, bind_local_now, HR_DATE},
    {"localtimestamp", 0, 0, bind_local_now, HR_TIMESTAMP_NTZ, 0, "localtimestamp()",
     "`current_timestamp()` as a `TIMESTAMP_NTZ`."},
    {"current_timezone", 0, 0, bind_zone_name, 0, 0, "current_timezone()",
     "The name of the [session time zone](times.md#the-session-time-zone)."},
    {"date_from_unix_date", 1, 1, bind_from_days, 0, 0, "date_from_unix_date(n)",
     "The date `n` days after 1970-01-01."},
    {"unix_date", 1, 1, bind_to_days, 0, 0, "unix_date(date)", "Days since 1970-01-01."},
    {"now", 0, 0, bind_now, 0, HR_VOLATILE, "now()", "The same as `current_timestamp()`."},
    {"timestamp_seconds", 1, 1, bind_from_count, SECONDS, 0, "timestamp_seconds(n)",
     "The timestamp `n` seconds after 1970. `n` may have a fraction."},
    {"timestamp_millis", 1, 1, bind_from_count, MILLIS, 0, "timestamp_millis(n)",
     "The timestamp `n` milliseconds after 1970."},
    {"timestamp_micros", 1, 1, bind_from_count, MICROS, 0, "timestamp_micros(n)",
     "The timestamp `n` microseconds after 1970."},
    {"unix_seconds", 1, 1, bind_to_count, SECONDS, 0, "unix_seconds(timestamp)",
     "Seconds since 1970, rounded down."},
    {"unix_millis", 1, 1, bind_to_count, MILLIS, 0, "unix_millis(timestamp)",
     "Milliseconds since 1970, rounded down."},
    {"unix_micros", 1, 1, bind_to_count, MICROS, 0, "unix_micros(timestamp)",
     "Microseconds since 1970."},
    {"window", 3, 3, bind_window},
    {NULL},
};
