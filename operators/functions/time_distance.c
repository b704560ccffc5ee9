/* Moving dates and timestamps by a count of units, and counting the units between two. */
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"
#include "operators/functions/times.h"

static const hr_fault too_far = {"ARITHMETIC_OVERFLOW", "overflow"};

static inline const hr_fault *fit_days(int64_t days, int32_t *result) {
    *result = (int32_t)days;
    return *result == days ? NULL : &too_far;
}

static inline int32_t days_left_in_month(hr_civil_date date) {
    return hr_days_in_month(date.year, date.month) - date.day;
}

HR_GUARDED_BINARY(add_months, int32_t, int32_t, int32_t, fit_days(hr_add_months(a, b), result))
HR_CHECKED_BINARY(days_between, int32_t, int32_t, int32_t,
                  (*result = (int32_t)((uint32_t)a - (uint32_t)b), (a ^ b) & (a ^ *result)),
                  &too_far)
HR_GUARDED_UNARY(last_day, int32_t, int32_t,
                 fit_days((int64_t)a + days_left_in_month(hr_date_to_civil(a)), result))

static hr_status bind_add_months(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "di", HR_DATE, add_months);
}

static hr_status bind_days_between(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "d", HR_INT, days_between);
}

static hr_status bind_last_day(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "d", HR_DATE, last_day);
}

static hr_status bind_add_days(hr_binding *binding, hr_expr *call) {
    const hr_type *count = call->args[1]->type;
    if (hr_type_is_numeric(count) && count->id > HR_INT) {
        hr_refuse_argument(binding, call, 1, "int");
        return hr_error_hint(binding->err, "Use CAST(... AS INT).");
    }
    HR_TRY(hr_coerce_signature(binding, call, "di"));
    return hr_bind_as_call(binding, call, call->function->variant > 0 ? "+" : "-", call->args, 2);
}

static const hr_fault *next_day(hr_row *row) {
    static const hr_fault no_weekday = {"ILLEGAL_DAY_OF_WEEK", "an unknown day of the week",
                                        "Write it as 'MO', 'MON' or 'MONDAY'."};
    static const hr_time_word weekdays[] = {{" MO MON MONDAY", 0},    {" TU TUE TUESDAY", 1},
                                            {" WE WED WEDNESDAY", 2}, {" TH THU THURSDAY", 3},
                                            {" FR FRI FRIDAY", 4},    {" SA SAT SATURDAY", 5},
                                            {" SU SUN SUNDAY", 6},    {NULL}};
    const int wanted = hr_find_time_word(weekdays, hr_row_text(row, 1));
    if (wanted == HR_NO_WORD) return &no_weekday;
    const int64_t after = (int64_t)hr_row_int(row, 0) + 1;
    int32_t days;
    HR_PASS_FAULT(fit_days(after + (wanted - hr_weekday(after) + 7) % 7, &days));
    return hr_give_int(row, days);
}

HR_ROW_FUNCTION(next_day, "ds", HR_DATE)

typedef struct moment {
    hr_civil_date date;
    int64_t since_midnight_s;
} moment;

static inline moment moment_of(hr_zone zone, int64_t time_us) {
    const int64_t days = hr_floor_div(hr_zone_to_local(zone, time_us), HR_DAY);
    int64_t midnight_s = days * (HR_DAY / HR_SECOND);
    midnight_s -= hr_zone_offset_s(zone, midnight_s, true);
    return (moment){hr_date_to_civil(days), hr_floor_div(time_us, HR_SECOND) - midnight_s};
}

static inline int64_t months_from(hr_civil_date start, hr_civil_date end) {
    return ((int64_t)end.year - start.year) * 12 + end.month - start.month;
}

static const hr_fault *months_between(hr_row *row) {
    const int64_t day_s = HR_DAY / HR_SECOND;
    const hr_zone zone = row->call->expr->zone;
    const moment end = moment_of(zone, hr_row_bigint(row, 0));
    const moment start = moment_of(zone, hr_row_bigint(row, 1));
    double months = (double)months_from(start.date, end.date);
    if (end.date.day != start.date.day &&
        (days_left_in_month(end.date) != 0 || days_left_in_month(start.date) != 0)) {
        const int64_t rest_s =
            (end.date.day - start.date.day) * day_s + end.since_midnight_s - start.since_midnight_s;
        months += (double)rest_s / (double)(31 * day_s);
        if (row->arg_count < 3 || hr_column_bool(row->args[2], row->index))
            months = floor(months * 1e8 + 0.5) / 1e8;
    }
    hr_builder_fixed(row->out, &months, sizeof months);
    return NULL;
}

HR_ROW_KERNEL(months_between)

static hr_status bind_months_between(hr_binding *binding, hr_expr *call) {
    hr_use_session_zone(binding, call, hr_type_of(HR_TIMESTAMP));
    return hr_bind_rows(binding, call, "tt?", HR_DOUBLE, months_between_kernel);
}

/* A unit is so many months, or else microseconds. */
typedef struct time_unit {
    const char *name;
    int64_t months, size_us;
} time_unit;

static hr_status bind_unit(hr_binding *binding, hr_expr *call, bool adds) {
    static const time_unit units[] = {
        {"DAYOFYEAR", 0, HR_DAY}, {"YEAR", 12},
        {"QUARTER", 3},           {"MONTH", 1},
        {"WEEK", 0, 7 * HR_DAY},  {"DAY", 0, HR_DAY},
        {"HOUR", 0, HR_HOUR},     {"MINUTE", 0, HR_MINUTE},
        {"SECOND", 0, HR_SECOND}, {"MILLISECOND", 0, HR_MILLISECOND},
        {"MICROSECOND", 0, 1},
    };
    hr_text name;
    HR_TRY(hr_coerce_id(binding, call, 0, HR_STRING));
    HR_TRY(hr_constant_text(binding, call, 0, &name));
    for (const time_unit *unit = units; unit < units + HR_COUNT_OF(units); unit++)
        if (hr_scan_is_word(name, unit->name)) call->data = unit;
    if (call->data != NULL && (adds || call->data != units)) return HR_OK;
    hr_error_set(binding->err, HR_ERR_QUERY, call->args[0]->place,
                 call->data != NULL ? "INVALID_PARAMETER_VALUE.DATETIME_UNIT"
                                    : "UNRESOLVED_ROUTINE",
                 "\"%s\" has no such unit", call->function->name);
    return hr_error_hint(binding->err, "The units are YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, "
                                       "MINUTE, SECOND, MILLISECOND and MICROSECOND.");
}

static inline const hr_fault *add_units(const hr_call *call, int64_t count, int64_t time_us,
                                        int64_t *result) {
    const time_unit *unit = hr_prepared_data(call);
    const hr_zone zone = call->expr->zone;
    int64_t amount_us;
    int32_t months;
    if (__builtin_mul_overflow(count, unit->size_us, &amount_us) ||
        __builtin_mul_overflow(count, unit->months, &months))
        return hr_overflow_of(call->expr->type);
    return hr_fit_i64(call,
                      unit->months > 0 ? hr_time_add_months(zone, time_us, months)
                      : unit->size_us >= HR_DAY
                          ? hr_time_add_days(zone, time_us, amount_us / HR_DAY)
                          : (hr_int128)time_us + amount_us,
                      result);
}

/* Whole units, between what the clocks show. */
static inline const hr_fault *count_units(const hr_call *call, int64_t start_us, int64_t end_us,
                                          int64_t *result) {
    const time_unit *unit = hr_prepared_data(call);
    if (unit->months == 0) {
        if (__builtin_sub_overflow(end_us, start_us, result)) return &too_far;
        *result /= unit->size_us;
        return NULL;
    }
    const int64_t start_days = hr_floor_div(start_us, HR_DAY);
    const int64_t later_us = hr_floor_mod(end_us, HR_DAY) - hr_floor_mod(start_us, HR_DAY);
    int64_t end_days = hr_floor_div(end_us, HR_DAY);
    end_days += (end_days < start_days && later_us > 0) - (end_days > start_days && later_us < 0);
    const hr_civil_date start = hr_date_to_civil(start_days), end = hr_date_to_civil(end_days);
    *result = (months_from(start, end) * 32 + end.day - start.day) / (32 * unit->months);
    return NULL;
}

HR_GUARDED_BINARY(timestamp_add, int64_t, int64_t, int64_t, add_units(call, a, b, result))
HR_GUARDED_BINARY(timestamp_diff, int64_t, int64_t, int64_t, count_units(call, a, b, result))

static hr_status bind_timestamp_add(hr_binding *binding, hr_expr *call) {
    HR_TRY(bind_unit(binding, call, true));
    HR_TRY(hr_coerce_id(binding, call, 1, HR_BIGINT));
    HR_TRY(hr_coerce_any_timestamp(binding, call, 2));
    hr_use_session_zone(binding, call, call->args[2]->type);
    return hr_bind_prepared(binding, call, call->args[2]->type,
                            (hr_prepared){timestamp_add, 1, call->data, .takes_next = true});
}

static hr_status bind_timestamp_diff(hr_binding *binding, hr_expr *call) {
    HR_TRY(bind_unit(binding, call, false));
    HR_TRY(hr_coerce_signature(binding, call, "st"));
    HR_TRY(hr_coerce_signature(binding, call, "sn"));
    return hr_bind_prepared(binding, call, hr_type_of(HR_BIGINT),
                            (hr_prepared){timestamp_diff, 1, call->data, .takes_next = true});
}

const hr_function hr_time_distance_functions[] = {
    {"date_add", 2, 2, bind_add_days, 1, 0, "date_add(date, n), dateadd(date, n)",
     "The date `n` days later. With a unit first, the same as `timestampadd`."},
    {"dateadd", 2, 2, bind_add_days, 1},
    {"date_sub", 2, 2, bind_add_days, -1, 0, "date_sub(date, n)", "The date `n` days earlier."},
    {"datediff", 2, 2, bind_days_between, 0, 0, "datediff(end, start), date_diff(end, start)",
     "The days from one date to the other. With a unit first, the same as `timestampdiff`."},
    {"date_diff", 2, 2, bind_days_between},
    {"add_months", 2, 2, bind_add_months, 0, 0, "add_months(date, n)",
     "The date `n` months later. A day that the month lacks becomes its last."},
    {"months_between", 2, 3, bind_months_between, 0, 0, "months_between(end, start[, rounds])",
     "The months between two timestamps; a part counts in months of 31 days, to eight places "
     "unless "
     "`rounds` is false."},
    {"last_day", 1, 1, bind_last_day, 0, 0, "last_day(date)", "The last day of its month."},
    {"next_day", 2, 2, bind_next_day, 0, 0, "next_day(date, weekday)",
     "The first later date that is such a day: `'MO'`, `'Mon'` or `'Monday'`."},
    {"timestampadd", 3, 3, bind_timestamp_add, 0, 0, "timestampadd(unit, n, timestamp)",
     "The timestamp `n` [units](times.md#fields-and-units) later."},
    {"timestampdiff", 3, 3, bind_timestamp_diff, 0, 0, "timestampdiff(unit, start, end), timediff",
     "The whole units from `start` to `end`."},
    {NULL},
};
