/* Cutting dates and timestamps to the start of a unit. */
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"
#include "operators/functions/times.h"

/* Those that a date can be cut to come first. */
enum { YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND, MICROSECOND };

static int unit_of(const hr_expr *call, hr_text name) {
    static const hr_time_word units[] = {
        {" YEAR YYYY YY", YEAR},
        {" QUARTER", QUARTER},
        {" MONTH MM MON", MONTH},
        {" WEEK", WEEK},
        {" DAY DD", DAY},
        {" HOUR", HOUR},
        {" MINUTE", MINUTE},
        {" SECOND", SECOND},
        {" MILLISECOND", MILLISECOND},
        {" MICROSECOND", MICROSECOND},
        {NULL},
    };
    const int unit = hr_find_time_word(units, name);
    return call->function->variant == HR_DATE && unit > WEEK ? HR_NO_WORD : unit;
}

static inline int64_t cut_date(int unit, int64_t days) {
    if (unit == WEEK) return days - hr_weekday(days);
    const hr_civil_date date = hr_date_to_civil(days);
    if (unit == MONTH) return days - date.day + 1;
    return hr_first_of_month(date.year, unit == YEAR ? 1 : date.month - (date.month - 1) % 3);
}

/* Stops at the start of time. */
static inline int64_t round_down(int64_t time_us, int64_t size_us) {
    return hr_add_saturating(time_us, -hr_floor_mod(time_us, size_us));
}

static inline __attribute__((always_inline)) int64_t cut_time(int unit, hr_zone zone,
                                                              int64_t time_us) {
    static const int64_t sizes_us[] = {[DAY] = HR_DAY, HR_HOUR,        HR_MINUTE,
                                       HR_SECOND,      HR_MILLISECOND, 1};
    if (unit >= SECOND || (unit >= DAY && hr_zone_is_utc(zone)))
        return round_down(time_us, sizes_us[unit]);
    int64_t local_us = hr_zone_to_local(zone, time_us);
    if (unit >= DAY) return hr_zone_move(zone, time_us, round_down(local_us, sizes_us[unit]));
    if (__builtin_mul_overflow(cut_date(unit, hr_floor_div(local_us, HR_DAY)), HR_DAY, &local_us))
        return INT64_MIN;
    return hr_zone_to_instant(zone, local_us);
}

static inline int unit_in(const hr_call *call) { return *(const int *)hr_prepared_data(call); }

/* A loop for each of the usual units divides by a constant. */
#define TIME_KERNEL(name, unit) \
    HR_TOTAL_UNARY(name, int64_t, int64_t, cut_time(unit, call->expr->zone, a))

TIME_KERNEL(to_day, DAY)
TIME_KERNEL(to_hour, HOUR)
TIME_KERNEL(to_minute, MINUTE)
TIME_KERNEL(to_second, SECOND)
TIME_KERNEL(time_to_unit, unit_in(call))
HR_TOTAL_UNARY(date_to_unit, int32_t, int32_t, HR_MAX(cut_date(unit_in(call), a), INT32_MIN))

static const hr_fault *to_varying_unit(hr_row *row) {
    const hr_expr *expr = row->call->expr;
    const bool is_date = expr->type->id == HR_DATE;
    const int unit = unit_of(expr, hr_row_text(row, is_date));
    if (unit == HR_NO_WORD) return hr_give_null(row);
    if (is_date) return hr_give_int(row, HR_MAX(cut_date(unit, hr_row_int(row, 0)), INT32_MIN));
    hr_builder_int64(row->out, cut_time(unit, expr->zone, hr_row_bigint(row, 1)));
    return NULL;
}

HR_ROW_KERNEL(to_varying_unit)

static hr_status bind_trunc(hr_binding *binding, hr_expr *call) {
    static const hr_kernel usual[] = {[DAY] = to_day, to_hour, to_minute, to_second};
    const hr_type *type = hr_type_of((hr_type_id)call->function->variant);
    const uint32_t value_arg = type->id != HR_DATE, unit_arg = 1 - value_arg;
    HR_TRY(hr_coerce_signature(binding, call, type->id == HR_DATE ? "ds" : "st"));
    hr_use_session_zone(binding, call, type);
    if (!hr_expr_is_constant(call->args[unit_arg]))
        return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT, to_varying_unit_kernel);

    hr_text name;
    HR_TRY(hr_constant_text(binding, call, unit_arg, &name));
    int *unit = HR_ARENA_NEW(binding->arena, int, 1);
    if (unit == NULL) return HR_FAIL_MEMORY(binding->err);
    *unit = unit_of(call, name);
    if (*unit == HR_NO_WORD) return hr_bind_null(binding, call, type);
    const hr_kernel kernel = type->id == HR_DATE               ? date_to_unit
                             : *unit >= DAY && *unit <= SECOND ? usual[*unit]
                                                               : time_to_unit;
    return hr_bind_prepared(binding, call, type, (hr_prepared){kernel, value_arg, unit});
}

const hr_function hr_time_trunc_functions[] = {
    {"trunc", 2, 2, bind_trunc, HR_DATE, 0, "trunc(date, unit)",
     "The first day of its `'year'`, `'quarter'`, `'month'` or `'week'`. NULL for other units."},
    {"date_trunc", 2, 2, bind_trunc, HR_TIMESTAMP, 0, "date_trunc(unit, timestamp)",
     "The start of its [unit](times.md#fields-and-units). NULL for an unknown one."},
    {NULL},
};
