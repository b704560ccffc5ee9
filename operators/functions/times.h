/* times.h: what the functions of dates and times share.
 *
 * Most of them know no zone: their bind casts an instant to a DATE or a TIMESTAMP_NTZ, and the cast
 * applies the session time zone. */
#pragma once

#include "kernel/data/calendar.h"
#include "operators/functions/loops.h"

static inline hr_status hr_coerce_id(hr_binding *binding, hr_expr *call, uint32_t arg,
                                     hr_type_id id) {
    return hr_coerce_argument(binding, call, arg, hr_type_of(id));
}

/* Makes the argument a TIMESTAMP, unless it is a TIMESTAMP_NTZ. */
static inline hr_status hr_coerce_any_timestamp(hr_binding *binding, hr_expr *call, uint32_t arg) {
    if (call->args[arg]->type->id == HR_TIMESTAMP_NTZ) return HR_OK;
    return hr_coerce_id(binding, call, arg, HR_TIMESTAMP);
}

/* For a call that works on the calendar with values of `type`. */
static inline void hr_use_session_zone(const hr_binding *binding, hr_expr *call,
                                       const hr_type *type) {
    if (type->id == HR_TIMESTAMP) call->zone = hr_session_zone(binding->settings);
}

/* Kernels work in 128 bits, and then one of these checks that the result fits. */

static inline const hr_fault *hr_fit_i32(const hr_call *call, hr_int128 value, int32_t *result) {
    *result = (int32_t)value;
    return *result == value ? NULL : hr_overflow_of(call->expr->type);
}

static inline const hr_fault *hr_fit_i64(const hr_call *call, hr_int128 value, int64_t *result) {
    *result = (int64_t)value;
    return *result == value ? NULL : hr_overflow_of(call->expr->type);
}

/* Each keeps the time of day that the zone's clocks show. */

static inline hr_int128 hr_time_add_days(hr_zone zone, int64_t time_us, int64_t days) {
    const hr_int128 local_us = hr_zone_to_local(zone, time_us) + (hr_int128)days * HR_DAY;
    if (hr_zone_is_utc(zone) || local_us != (int64_t)local_us) return local_us;
    return hr_zone_move(zone, time_us, (int64_t)local_us);
}

static inline hr_int128 hr_time_add_months(hr_zone zone, int64_t time_us, int64_t months) {
    const int64_t days = hr_floor_div(hr_zone_to_local(zone, time_us), HR_DAY);
    return hr_time_add_days(zone, time_us, hr_add_months(days, months) - days);
}

/* A unit, a field or a weekday, under the names that it may be given by. */
typedef struct hr_time_word {
    const char *names; /* In capitals, each after a space. NULL ends a table. */
    int meaning;
} hr_time_word;

#define HR_NO_WORD (-1)

/* Ignores letter case. */
int hr_find_time_word(const hr_time_word *table, hr_text name);
