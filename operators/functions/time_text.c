/* Dates and timestamps to and from text, by a pattern or as a cast does. */
#include "kernel/data/time_pattern.h"
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"
#include "operators/functions/times.h"

#define USUAL_PATTERN "yyyy-MM-dd HH:mm:ss"

static hr_status compile(hr_arena *arena, const hr_expr *call, hr_text text,
                         const hr_time_pattern **out, hr_error *err) {
    const hr_type_id id = call->type->id;
    const hr_pattern_use use = id == HR_STRING ? HR_PATTERN_FORMAT : HR_PATTERN_PARSE_ANY;
    return hr_time_pattern_new(arena, text, id == HR_TIMESTAMP_NTZ ? id : HR_TIMESTAMP, use,
                               call->zone, out, err);
}

static inline const hr_fault *format_row(hr_row *row, const hr_time_pattern *pattern) {
    hr_time_pattern_format(pattern, row->bytes, hr_row_bigint(row, 0));
    return hr_row_fits(row, 0) ? hr_give_appended(row) : &hr_too_long;
}

/* The call's type is a timestamp, a date, or a bigint of seconds. */
static inline const hr_fault *parse_row(hr_row *row, const hr_time_pattern *pattern) {
    static const hr_fault mismatch = {"CANNOT_PARSE_TIMESTAMP",
                                      "text that does not match the pattern",
                                      "try_to_timestamp and try_to_date give NULL instead."};
    const hr_expr *expr = row->call->expr;
    int64_t time_us;
    if (!hr_time_pattern_parse(pattern, hr_row_text(row, 0), &time_us)) return &mismatch;
    if (expr->type->id == HR_DATE)
        return hr_give_int(row, hr_floor_div(hr_zone_to_local(expr->zone, time_us), HR_DAY));
    hr_builder_int64(row->out, expr->type->id == HR_BIGINT ? time_us / HR_SECOND : time_us);
    return NULL;
}

static const hr_fault *format(hr_row *row) { return format_row(row, hr_prepared_data(row->call)); }
static const hr_fault *parse(hr_row *row) { return parse_row(row, hr_prepared_data(row->call)); }

HR_ROW_KERNEL(format)
HR_ROW_KERNEL(parse)

/* `patterns` holds only the last one. */
static hr_status convert_rows(hr_row *row, hr_arena *patterns) {
    const hr_call *call = row->call;
    hr_error *err = call->eval->err;
    const hr_time_pattern *pattern = NULL;
    hr_text text = {"", 0};
    for (; row->index < call->rows; row->index++) {
        if (!hr_mask_has(call->valid, row->index)) {
            hr_give_null(row);
            continue;
        }
        if (pattern == NULL || !hr_text_equal(text, hr_row_text(row, 1))) {
            text = hr_row_text(row, 1);
            hr_arena_reset(patterns);
            if (compile(patterns, call->expr, text, &pattern, err) != HR_OK) {
                if (err->status == HR_ERR_QUERY) err->status = HR_ERR_DATA;
                call->eval->failed_row = row->index;
                return hr_error_locate(err, call->expr->place);
            }
        }
        const hr_fault *fault =
            call->expr->type->id == HR_STRING ? format_row(row, pattern) : parse_row(row, pattern);
        if (fault != NULL) HR_TRY(hr_rows_fault(row, fault));
    }
    return HR_OK;
}

static hr_status by_varying_pattern(const hr_call *call, const hr_column **out) {
    hr_row row;
    HR_TRY(hr_rows_start(call, NULL, &row));
    hr_arena patterns = {0};
    const hr_status status = convert_rows(&row, &patterns);
    hr_arena_free(&patterns);
    if (status == HR_OK) *out = hr_builder_finish(row.out);
    return status;
}

/* The first argument is a timestamp for the result HR_STRING, and else a string. */
static hr_status bind_pattern(hr_binding *binding, hr_expr *call, hr_type_id result) {
    hr_text text = hr_text_of(USUAL_PATTERN);
    call->type = hr_type_of(result);
    if (result != HR_TIMESTAMP_NTZ) call->zone = hr_session_zone(binding->settings);
    if (call->arg_count > 1) {
        HR_TRY(hr_coerce_id(binding, call, 1, HR_STRING));
        if (!hr_expr_is_constant(call->args[1]))
            return hr_bind_kernel(binding, call, call->type, HR_ARGS_STRICT, by_varying_pattern);
        HR_TRY(hr_constant_text(binding, call, 1, &text));
        if (text.data == NULL) return hr_bind_null(binding, call, call->type);
    }
    const hr_time_pattern *pattern;
    if (compile(binding->arena, call, text, &pattern, binding->err) != HR_OK)
        return hr_error_locate(binding->err, call->args[call->arg_count - 1]->place);
    return hr_bind_prepared(
        binding, call, call->type,
        (hr_prepared){result == HR_STRING ? format_kernel : parse_kernel, 0, pattern});
}

static hr_status bind_date_format(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_id(binding, call, 0, HR_TIMESTAMP));
    return bind_pattern(binding, call, HR_STRING);
}

static hr_status bind_from_unixtime(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_id(binding, call, 0, HR_BIGINT));
    call->args[0] = hr_expr_call(binding, "timestamp_seconds", call->args, 1, call->place);
    if (call->args[0] == NULL) return binding->err->status;
    return bind_pattern(binding, call, HR_STRING);
}

/* Given a pattern and a value that is no text, Spark ignores the pattern, and goes between the two
 * kinds of timestamp as if in UTC. */
static hr_status change_kind(hr_binding *binding, hr_expr *call, bool wants_local) {
    HR_TRY(hr_coerce_any_timestamp(binding, call, 0));
    if ((call->args[0]->type->id == HR_TIMESTAMP_NTZ) == wants_local) return HR_OK;
    hr_expr *const args[] = {call->args[0], hr_expr_string(binding, hr_text_of("Z"), call->place)};
    call->args[0] = hr_expr_call(binding, wants_local ? "instant_to_local" : "local_to_instant",
                                 args, 2, call->place);
    return call->args[0] != NULL ? HR_OK : binding->err->status;
}

static hr_status bind_to_time(hr_binding *binding, hr_expr *call) {
    const hr_type *from = call->args[0]->type,
                  *to = hr_type_of((hr_type_id)call->function->variant);
    const bool is_count =
        hr_type_is_numeric(from) && to->id == HR_TIMESTAMP && call->arg_count == 1;
    if (!hr_type_is_datetime(from) && !is_count) {
        HR_TRY(hr_coerce_id(binding, call, 0, HR_STRING));
        if (call->arg_count > 1) return bind_pattern(binding, call, to->id);
    } else if (call->arg_count > 1) {
        HR_TRY(change_kind(binding, call, to->id == HR_TIMESTAMP_NTZ));
    }
    hr_expr *const args[] = {call->args[0], hr_expr_null(binding, to, call->place)};
    return hr_bind_as_call(binding, call,
                           call->function->flags & HR_NULL_ON_FAULT ? "try_cast" : "cast", args, 2);
}

HR_TOTAL_UNARY(whole_seconds, int64_t, int64_t, a / HR_SECOND)

static hr_status bind_unix_timestamp(hr_binding *binding, hr_expr *call) {
    if (call->arg_count == 0) {
        hr_expr *now = hr_expr_call(binding, "current_timestamp", NULL, 0, call->place);
        return hr_bind_as_call(binding, call, "unix_seconds", &now, 1);
    }
    const hr_type *from = call->args[0]->type;
    if (from->id == HR_STRING) return bind_pattern(binding, call, HR_BIGINT);
    /* Spark takes the reading of a TIMESTAMP_NTZ as one in UTC. */
    HR_TRY(hr_coerce_any_timestamp(binding, call, 0));
    call->arg_count = 1;
    return hr_bind_kernel(binding, call, hr_type_of(HR_BIGINT), HR_ARGS_STRICT, whole_seconds);
}

const hr_function hr_time_text_functions[] = {
    {"date_format", 2, 2, bind_date_format, 0, 0, "date_format(timestamp, pattern)",
     "Writes it in a [pattern](times.md#patterns)."},
    {"from_unixtime", 1, 2, bind_from_unixtime, 0, 0, "from_unixtime(n[, pattern])",
     "Writes the time `n` seconds after 1970. The pattern is `" USUAL_PATTERN "` unless given."},
    {"to_date", 1, 2, bind_to_time, HR_DATE, 0, "to_date(s[, pattern])",
     "Reads a date in a [pattern](times.md#patterns), or as a cast does."},
    {"try_to_date", 1, 2, bind_to_time, HR_DATE, HR_NULL_ON_FAULT, "try_to_date(s[, pattern])",
     "As `to_date`, but NULL for malformed text."},
    {"to_timestamp", 1, 2, bind_to_time, HR_TIMESTAMP, 0,
     "to_timestamp(s[, pattern]), to_timestamp_ltz",
     "Reads a timestamp in a [pattern](times.md#patterns), or as a cast does."},
    {"to_timestamp_ltz", 1, 2, bind_to_time, HR_TIMESTAMP},
    {"to_timestamp_ntz", 1, 2, bind_to_time, HR_TIMESTAMP_NTZ, 0, "to_timestamp_ntz(s[, pattern])",
     "As `to_timestamp`, for a `TIMESTAMP_NTZ`. Any zone in the text is dropped."},
    {"try_to_timestamp", 1, 2, bind_to_time, HR_TIMESTAMP, HR_NULL_ON_FAULT,
     "try_to_timestamp(s[, pattern])", "As `to_timestamp`, but NULL for malformed text."},
    {"unix_timestamp", 0, 2, bind_unix_timestamp, 0, 0,
     "unix_timestamp([a[, pattern]]), to_unix_timestamp(a[, pattern])",
     "Seconds since 1970 of a time, or of now. The pattern of a string is `" USUAL_PATTERN
     "` unless given."},
    {"to_unix_timestamp", 1, 2, bind_unix_timestamp},
    {NULL},
};
