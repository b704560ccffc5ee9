/* The fields of dates, timestamps and intervals. */
#include <strings.h>

#include "operators/functions/functions.h"
#include "operators/functions/rows.h"
#include "operators/functions/times.h"

/* Those of a date come first. */
typedef enum field {
    YEAR,
    WEEK_YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    DAY_OF_YEAR,
    DAY_FROM_SUNDAY,
    DAY_FROM_MONDAY,
    WEEKDAY,
    HOUR,
    MINUTE,
    SECOND,
    EXACT_SECOND,
    FIELD_COUNT,
} field;

static const hr_type seconds_type = {HR_DECIMAL, .precision = 8, .scale = 6};

int hr_find_time_word(const hr_time_word *table, hr_text name) {
    for (; table->names != NULL; table++) {
        for (const char *word = table->names; *word++ == ' ';) {
            const size_t size = strcspn(word, " ");
            if (size == name.size && strncasecmp(word, name.data, size) == 0) return table->meaning;
            word += size;
        }
    }
    return HR_NO_WORD;
}

/* A week of ISO 8601 belongs to the year that has its Thursday. */
static inline int64_t thursday_of(int64_t days) { return days - hr_weekday(days) + 3; }

#define DATE_FIELD(name, value) HR_TOTAL_UNARY(name, int32_t, int32_t, value)
#define TIME_FIELD(name, R, value) HR_TOTAL_UNARY(name, int64_t, R, value)

DATE_FIELD(year, hr_date_to_civil(a).year)
DATE_FIELD(week_year, hr_date_to_civil(thursday_of(a)).year)
DATE_FIELD(quarter, (hr_date_to_civil(a).month + 2) / 3)
DATE_FIELD(month, hr_date_to_civil(a).month)
DATE_FIELD(week, (hr_day_of_year(thursday_of(a)) + 6) / 7)
DATE_FIELD(day, hr_date_to_civil(a).day)
DATE_FIELD(day_of_year, hr_day_of_year(a))
DATE_FIELD(day_from_sunday, hr_weekday((int64_t)a + 1) + 1)
DATE_FIELD(day_from_monday, hr_weekday(a) + 1)
DATE_FIELD(weekday, hr_weekday(a))
TIME_FIELD(hour, int32_t, (uint64_t)hr_floor_mod(a, HR_DAY) / HR_HOUR)
TIME_FIELD(minute, int32_t, (uint32_t)hr_floor_mod(a, HR_HOUR) / (uint32_t)HR_MINUTE)
TIME_FIELD(second, int32_t, (uint32_t)hr_floor_mod(a, HR_MINUTE) / (uint32_t)HR_SECOND)
TIME_FIELD(exact_second, hr_int128, hr_floor_mod(a, HR_MINUTE))

static hr_status bind_field_of(hr_binding *binding, hr_expr *call, uint32_t arg, field which) {
    static const hr_kernel kernels[FIELD_COUNT] = {
        year, week_year,   quarter,         month,           week,
        day,  day_of_year, day_from_sunday, day_from_monday, weekday,
        hour, minute,      second,          exact_second};
    if (which >= HOUR) HR_TRY(hr_coerce_any_timestamp(binding, call, arg));
    HR_TRY(hr_coerce_id(binding, call, arg, which >= HOUR ? HR_TIMESTAMP_NTZ : HR_DATE));
    return hr_bind_prepared(binding, call,
                            which == EXACT_SECOND ? &seconds_type : hr_type_of(HR_INT),
                            (hr_prepared){kernels[which], arg});
}

static hr_status bind_field(hr_binding *binding, hr_expr *call) {
    return bind_field_of(binding, call, 0, (field)call->function->variant);
}

HR_TOTAL_UNARY(interval_years, int32_t, int32_t, a / 12)
HR_TOTAL_UNARY(interval_months, int32_t, int8_t, a % 12)
TIME_FIELD(interval_days, int32_t, a / HR_DAY)
TIME_FIELD(interval_hours, int8_t, a / HR_HOUR % 24)
TIME_FIELD(interval_minutes, int8_t, a / HR_MINUTE % 60)
TIME_FIELD(interval_seconds, hr_int128, a % HR_MINUTE)

static hr_status bind_extract(hr_binding *binding, hr_expr *call) {
    static const hr_time_word fields[] = {
        {" YEAR Y YEARS YR YRS", YEAR},
        {" YEAROFWEEK", WEEK_YEAR},
        {" QUARTER QTR", QUARTER},
        {" MONTH MON MONS MONTHS", MONTH},
        {" WEEK W WEEKS", WEEK},
        {" DAY D DAYS", DAY},
        {" DOY", DAY_OF_YEAR},
        {" DAYOFWEEK DOW", DAY_FROM_SUNDAY},
        {" DAYOFWEEK_ISO DOW_ISO", DAY_FROM_MONDAY},
        {" HOUR H HOURS HR HRS", HOUR},
        {" MINUTE M MIN MINS MINUTES", MINUTE},
        {" SECOND S SEC SECONDS SECS", EXACT_SECOND},
        {NULL},
    };
    static const struct {
        int field;
        hr_type_id result;
        hr_kernel kernel;
    } of_intervals[] = {
        [HR_UNIT_YEAR] = {YEAR, HR_INT, interval_years},
        [HR_UNIT_MONTH] = {MONTH, HR_TINYINT, interval_months},
        [HR_UNIT_DAY] = {DAY, HR_INT, interval_days},
        [HR_UNIT_HOUR] = {HOUR, HR_TINYINT, interval_hours},
        [HR_UNIT_MINUTE] = {MINUTE, HR_TINYINT, interval_minutes},
        [HR_UNIT_SECOND] = {EXACT_SECOND, HR_DECIMAL, interval_seconds},
    };
    const hr_column *value = NULL;
    HR_TRY(hr_expr_constant(binding, call->args[0], "the field", &value));
    if (!hr_column_is_valid(value, 0)) return hr_bind_null(binding, call, hr_type_of(HR_DOUBLE));
    if (value->type->id != HR_STRING)
        return HR_FAIL_QUERY(binding->err, call->args[0]->place, "NON_FOLDABLE_ARGUMENT",
                             "the field must be a constant string");
    const hr_text name = hr_column_text(value, 0);
    const int which = hr_find_time_word(fields, name);
    const hr_type *from = call->args[1]->type;
    if (which != HR_NO_WORD && !hr_type_is_interval(from))
        return bind_field_of(binding, call, 1, (field)which);
    for (unsigned unit = from->first; hr_type_is_interval(from) && unit <= from->last; unit++) {
        if (of_intervals[unit].field != which) continue;
        const hr_type_id id = of_intervals[unit].result;
        return hr_bind_prepared(binding, call, id == HR_DECIMAL ? &seconds_type : hr_type_of(id),
                                (hr_prepared){of_intervals[unit].kernel, 1});
    }
    hr_error_set(binding->err, HR_ERR_QUERY, call->args[0]->place, "INVALID_EXTRACT_FIELD",
                 "%s has no field \"%.*s\"", hr_type_name(binding->arena, from),
                 (int)HR_MIN(name.size, 100), name.data);
    return hr_error_hint(binding->err, "docs/times.md lists the fields.");
}

static const hr_fault *give_name(hr_row *row, const char *names, int32_t index) {
    hr_builder_bytes(row->out, names + (size_t)index * 3, 3);
    return NULL;
}

static const hr_fault *day_name(hr_row *row) {
    return give_name(row, "MonTueWedThuFriSatSun", hr_weekday(hr_row_int(row, 0)));
}

static const hr_fault *month_name(hr_row *row) {
    return give_name(row, "JanFebMarAprMayJunJulAugSepOctNovDec",
                     hr_date_to_civil(hr_row_int(row, 0)).month - 1);
}

HR_ROW_FUNCTION(day_name, "d", HR_STRING)
HR_ROW_FUNCTION(month_name, "d", HR_STRING)

const hr_function hr_time_field_functions[] = {
    {"year", 1, 1, bind_field, YEAR, 0, "year(date)", "The year."},
    {"quarter", 1, 1, bind_field, QUARTER, 0, "quarter(date)", "The quarter, from 1 to 4."},
    {"month", 1, 1, bind_field, MONTH, 0, "month(date)", "The month, from 1 to 12."},
    {"weekofyear", 1, 1, bind_field, WEEK, 0, "weekofyear(date)",
     "The week of ISO 8601: it starts on Monday, and week 1 has the year's first Thursday."},
    {"day", 1, 1, bind_field, DAY, 0, "day(date), dayofmonth(date)", "The day of the month."},
    {"dayofmonth", 1, 1, bind_field, DAY},
    {"dayofyear", 1, 1, bind_field, DAY_OF_YEAR, 0, "dayofyear(date)", "The day, from 1 to 366."},
    {"dayofweek", 1, 1, bind_field, DAY_FROM_SUNDAY, 0, "dayofweek(date)",
     "From 1 for Sunday to 7 for Saturday."},
    {"weekday", 1, 1, bind_field, WEEKDAY, 0, "weekday(date)",
     "From 0 for Monday to 6 for Sunday."},
    {"hour", 1, 1, bind_field, HOUR, 0, "hour(timestamp)", "The hour, from 0 to 23."},
    {"minute", 1, 1, bind_field, MINUTE, 0, "minute(timestamp)", "The minute."},
    {"second", 1, 1, bind_field, SECOND, 0, "second(timestamp)", "The whole second."},
    {"extract", 2, 2, bind_extract, 0, 0, "extract(field FROM a), date_part('field', a), datepart",
     "A [field](times.md#fields-and-units) of a date, a timestamp or an interval."},
    {"date_part", 2, 2, bind_extract},
    {"datepart", 2, 2, bind_extract},
    {"dayname", 1, 1, bind_day_name, 0, 0, "dayname(date)", "From `Mon` to `Sun`."},
    {"monthname", 1, 1, bind_month_name, 0, 0, "monthname(date)", "From `Jan` to `Dec`."},
    {NULL},
};
