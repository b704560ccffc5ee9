/* The windows of a row besides a tumbling one, and the time that a window stands for. */
#include "kernel/sql/parser.h"
#include "operators/aggregate/windows.h"
#include "operators/functions/functions.h"
#include "operators/functions/times.h"

static const hr_type *window_type(hr_binding *binding, const hr_type *time) {
    const hr_field fields[] = {{"start", time}, {"end", time}};
    return hr_type_struct(binding->arena, fields, HR_COUNT_OF(fields));
}

/* Only the binder calls it, with a checked time, size, slide and offset. */
static hr_status slide(const hr_call *call, const hr_column **out) {
    const int64_t *times_us = HR_VALUES(call->args[0], int64_t);
    hr_builder *lists = hr_result_builder(call);
    if (lists == NULL) return HR_FAIL_MEMORY(call->eval->err);
    hr_builder *items = lists->children[0];
    for (uint32_t row = 0; row < call->rows; hr_builder_end_list(lists), row++) {
        if (!hr_mask_has(call->valid, row)) continue;
        const hr_windows windows = {hr_column_integer(call->args[1], row),
                                    hr_column_integer(call->args[2], row),
                                    hr_column_integer(call->args[3], row)};
        const hr_window_span span = hr_pane_at(&windows, times_us[row]).span;
        for (int64_t i = 0; i <= span.last - span.first; i++) {
            const hr_bounds bounds = hr_window_bounds(&windows, span.first + i);
            hr_builder_int64(items->children[0], bounds.start_us);
            hr_builder_int64(items->children[1], bounds.end_us);
            hr_builder_end_struct(items);
        }
    }
    *out = hr_builder_finish(lists);
    return HR_OK;
}

static hr_status bind_sliding(hr_binding *binding, hr_expr *call) {
    const hr_type *window = window_type(binding, call->args[0]->type);
    return hr_bind_kernel(binding, call, window ? hr_type_array(binding->arena, window) : NULL,
                          HR_ARGS_STRICT, slide);
}

/* A text that can't be read is no gap at all, as in Spark. */
static void add_written_gaps(const hr_call *call, int64_t *ends_us) {
    const int64_t *times_us = HR_VALUES(call->args[0], int64_t);
    const hr_zone zone = call->expr->zone;
    hr_text parsed = {"", 0};
    hr_calendar_span gap = {0};
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        const hr_text text = hr_column_text(call->args[1], (uint32_t)row);
        if (!hr_text_equal(text, parsed) && !hr_parse_calendar_span(text, &gap))
            gap = (hr_calendar_span){0};
        parsed = text;
        int64_t end_us = times_us[row];
        if (gap.months != 0)
            end_us = hr_windows_clamp(hr_time_add_months(zone, end_us, gap.months));
        if (gap.days != 0) end_us = hr_windows_clamp(hr_time_add_days(zone, end_us, gap.days));
        ends_us[row] = hr_add_saturating(end_us, gap.rest_us);
    }
}

/* NULL for a row whose gap is not positive, as that is in no session. */
static hr_status open_sessions(const hr_call *call, const hr_column **out) {
    const hr_column *times = call->args[0], *gaps = call->args[1], **bounds = NULL;
    uint64_t *validity = hr_bitmap_new(call->arena, call->rows, false);
    void *ends = NULL;
    *out = hr_column_new_struct(call->arena, call->expr->type, call->rows, validity, &bounds);
    if (*out == NULL) return HR_OK;
    bounds[0] = times;
    bounds[1] = hr_column_new(call->arena, times->type, call->rows, NULL, &ends);
    if (call->arena->failed) return HR_FAIL_MEMORY(call->eval->err);
    const int64_t *starts_us = HR_VALUES(times, int64_t);
    int64_t *ends_us = memset(ends, 0, call->rows * sizeof(int64_t));
    const bool is_written = gaps->type->id == HR_STRING;
    if (is_written) add_written_gaps(call, ends_us);
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        if (!is_written)
            ends_us[row] = hr_add_saturating(starts_us[row], HR_VALUES(gaps, int64_t)[row]);
        hr_bit_put(validity, row, ends_us[row] > starts_us[row]);
    }
    return HR_OK;
}

/* A constant of a fixed length becomes an interval. Otherwise the session's calendar counts. */
static hr_status bind_written_gap(hr_binding *binding, hr_expr *call) {
    hr_expr **gap = &call->args[1];
    hr_use_session_zone(binding, call, call->args[0]->type);
    if (!hr_expr_is_constant(*gap)) return HR_OK;
    const hr_column *value;
    HR_TRY(hr_expr_constant(binding, *gap, "a gap", &value));
    if (!hr_column_is_valid(value, 0)) return HR_OK;
    const hr_text text = hr_column_text(value, 0);
    hr_calendar_span span;
    if (!hr_parse_calendar_span(text, &span)) {
        hr_error_set(binding->err, HR_ERR_QUERY, (*gap)->place, "UNSUPPORTED_FEATURE",
                     "this gap is not a duration, so no row would be in a session");
        return hr_error_hint(binding->err, "Write it like '5 minutes', with the units spelt out.");
    }
    int64_t gap_us;
    if ((span.days != 0 && call->zone.region != NULL) || !hr_parse_fixed_interval(text, &gap_us))
        return HR_OK;
    call->zone = (hr_zone){0};
    *gap = hr_expr_integer(binding, hr_type_of(HR_DAY_TIME), gap_us, (*gap)->place);
    return *gap == NULL ? binding->err->status : HR_OK;
}

static hr_status bind_session(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_any_timestamp(binding, call, 0));
    switch (call->args[1]->type->id) {
    case HR_DAY_TIME: break;
    case HR_VOID: HR_TRY(hr_coerce_to(binding, &call->args[1], hr_type_of(HR_DAY_TIME))); break;
    case HR_STRING: HR_TRY(bind_written_gap(binding, call)); break;
    default: return hr_refuse_argument(binding, call, 1, "a string or a day-time interval");
    }
    return hr_bind_kernel(binding, call, window_type(binding, call->args[0]->type), HR_ARGS_STRICT,
                          open_sessions);
}

/* The binder knows this form as the event time of a window. */
static hr_status bind_window_time(hr_binding *binding, hr_expr *call) {
    const hr_type *window = call->args[0]->type;
    const hr_type_id end = window->id == HR_STRUCT && hr_type_find_field(window, "end", 0) == 1
                               ? window->fields[1].type->id
                               : HR_VOID;
    if (end != HR_TIMESTAMP && end != HR_TIMESTAMP_NTZ)
        return hr_refuse_argument(binding, call, 0, "a window");
    hr_expr *const args[] = {hr_expr_field(binding, call->args[0], 1, call->place),
                             hr_expr_integer(binding, hr_type_of(HR_DAY_TIME), 1, call->place)};
    return hr_bind_as(binding, call, hr_expr_call(binding, "-", args, 2, call->place));
}

const hr_function hr_time_window_functions[] = {
    {"session_window", 2, 2, bind_session, 0, 0, "session_window(time, gap)",
     "As a key of `GROUP BY`: the [session](streaming.md#sessions) that the row is in."},
    {"window_time", 1, 1, bind_window_time, 0, 0, "window_time(window)",
     "The last microsecond of a window. It stays the event time of a stream."},
    {"#sliding", 4, 4, bind_sliding},
    {NULL},
};
