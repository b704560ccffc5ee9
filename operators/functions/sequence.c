/* sequence(): integers, dates or timestamps from a start to a stop. */
#include "operators/functions/functions.h"
#include "operators/functions/list.h"
#include "operators/functions/times.h"

static const hr_fault never_arrives = {"INVALID_PARAMETER_VALUE",
                                       "a step that does not lead from the start to the stop",
                                       "To count down, give a negative step."};

typedef struct walk {
    int64_t start, stop, step;
} walk;

static bool has_room(const hr_builder *elements, hr_uint128 count) {
    return elements->length + count <= HR_MAX_NEW_ELEMENTS && !elements->arena->failed;
}

/* Each element is divided by `unit`. */
static const hr_fault *walk_evenly(hr_builder *elements, walk at, int64_t unit) {
    const bool rises = at.step > 0;
    const uint64_t span =
        rises ? (uint64_t)at.stop - (uint64_t)at.start : (uint64_t)at.start - (uint64_t)at.stop;
    const uint64_t steps = span == 0 ? 0 : span / (rises ? (uint64_t)at.step : -(uint64_t)at.step);
    if (!has_room(elements, (hr_uint128)steps + 1)) return &hr_too_many_elements;
    const bool is_int = unit == 1 && hr_type_width(elements->type) == sizeof(int32_t);
    for (uint64_t i = 0; i <= steps; i++) {
        const int64_t value = (int64_t)((uint64_t)at.start + i * (uint64_t)at.step);
        if (is_int)
            hr_builder_int32(elements, (int32_t)value);
        else
            hr_builder_integer(elements, unit == 1 ? value : hr_floor_div(value, unit));
    }
    return NULL;
}

/* Steps of months, or of days on the zone's calendar. Each counts from the start, so that a short
 * month does not shorten the later ones. The ends are microseconds, and each element is divided by
 * `unit`. */
static const hr_fault *walk_calendar(hr_builder *elements, walk at, int64_t unit, hr_zone zone,
                                     bool by_months) {
    for (int64_t i = 0;; i++) {
        const hr_int128 time = by_months
                                   ? hr_time_add_months(zone, at.start, i * at.step)
                                   : hr_time_add_days(zone, at.start, i * (at.step / HR_DAY)) +
                                         (hr_int128)i * (at.step % HR_DAY);
        if (at.step > 0 ? time > at.stop : time < at.stop) return NULL;
        if (!has_room(elements, 1)) return &hr_too_many_elements;
        hr_builder_integer(elements,
                           unit == 1 ? (int64_t)time
                                     : hr_floor_div(hr_zone_to_local(zone, (int64_t)time), unit));
        if (at.step == 0) return NULL;
    }
}

static const hr_fault *walk_row(const hr_call *call, uint32_t row, hr_builder *elements) {
    static const hr_fault too_fine = {"INVALID_PARAMETER_VALUE", "a step of less than a day",
                                      "Cast the dates to TIMESTAMP."};
    const hr_type *type = elements->type;
    const hr_column *steps = call->expr->arg_count > 2 ? call->args[2] : NULL;
    walk at = {hr_column_integer(call->args[0], row), hr_column_integer(call->args[1], row)};
    at.step = steps != NULL
                  ? hr_column_integer(steps, row)
                  : (at.start <= at.stop ? 1 : -1) * (hr_type_is_datetime(type) ? HR_DAY : 1);
    if (at.start != at.stop && (at.step == 0 || (at.step > 0) != (at.start < at.stop)))
        return &never_arrives;
    const bool by_months = steps != NULL && steps->type->id == HR_YEAR_MONTH;
    const hr_zone zone = call->expr->zone;
    int64_t unit = 1;
    if (type->id == HR_DATE && !by_months && at.step % HR_DAY == 0) {
        at.step /= HR_DAY;
        return walk_evenly(elements, at, unit);
    }
    if (type->id == HR_DATE) {
        if (!by_months && at.step / HR_DAY == 0) return &too_fine;
        unit = HR_DAY;
        if (__builtin_mul_overflow(at.start, unit, &at.start) ||
            __builtin_mul_overflow(at.stop, unit, &at.stop))
            return hr_overflow_of(type);
        at.start = hr_zone_to_instant(zone, at.start);
        at.stop = hr_zone_to_instant(zone, at.stop);
    }
    return by_months || !hr_zone_is_utc(zone) ? walk_calendar(elements, at, unit, zone, by_months)
                                              : walk_evenly(elements, at, unit);
}

static hr_status sequence(const hr_call *call, const hr_column **out) {
    hr_builder *builder = hr_result_builder(call);
    if (builder == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        const hr_fault *fault =
            hr_mask_has(call->valid, row) ? walk_row(call, row, builder->children[0]) : NULL;
        if (call->arena->failed) return HR_FAIL_MEMORY(call->eval->err);
        if (fault != NULL) return hr_raise(call, row, fault);
        hr_builder_end_list(builder);
    }
    *out = hr_builder_finish(builder);
    return HR_OK;
}

static hr_status bind_sequence(hr_binding *binding, hr_expr *call) {
    const bool has_interval = call->arg_count > 2 && hr_type_is_interval(call->args[2]->type);
    const hr_type *type = NULL;
    HR_TRY(hr_coerce_together(binding, call->args, call->arg_count - has_interval, 1,
                              "the start, the stop and the step", &type));
    if (!hr_type_is_integer(type) && !hr_type_is_datetime(type))
        return hr_refuse_argument(binding, call, 0, "an integer, a date or a timestamp");
    if (call->arg_count > 2 && has_interval != hr_type_is_datetime(type))
        return hr_refuse_argument(binding, call, 2, has_interval ? "an integer" : "an interval");
    /* Dates that go by parts of a day go as their midnights do. */
    const hr_type *step = call->args[call->arg_count - 1]->type;
    const bool has_hours =
        type->id == HR_DATE && step->id == HR_DAY_TIME && step->last > HR_UNIT_DAY;
    hr_use_session_zone(binding, call, has_hours ? hr_type_of(HR_TIMESTAMP) : type);
    return hr_bind_kernel(binding, call, hr_type_array(binding->arena, type), HR_ARGS_STRICT,
                          sequence);
}

const hr_function hr_sequence_functions[] = {
    {"sequence", 2, 3, bind_sequence, 0, 0, "sequence(start, stop[, step])",
     "The integers, dates or timestamps from `start` up to and including `stop`. The step is 1 or "
     "a day, towards `stop`, unless given."},
    {NULL},
};
