/* count, sum and avg. Their states hold no pointers, so a checkpoint can copy them as bytes. */
#include "kernel/data/decimal.h"
#include "kernel/data/number.h"
#include "operators/functions/accumulator.h"
#include "operators/functions/arithmetic.h"
#include "operators/functions/functions.h"

enum { SUM, AVERAGE };

static hr_status count_update(const hr_call *call, char *const *entries, size_t offset,
                              HR_UNUSED size_t *heap_bytes) {
    const uint32_t rows = call->rows;
    const uint64_t *const valid = call->valid;
    if (call->is_one_group)
        *HR_STATE(int64_t, entries[0], offset) += hr_mask_count(valid, rows);
    else
        HR_FOR_EACH_SET (row, valid, rows) ++*HR_STATE(int64_t, entries[row], offset);
    return HR_OK;
}

HR_MERGE(count_merge, int64_t, *state += *other)
HR_FINISH(count_finish, int64_t, int64_t, false, *result = *state)

static hr_status bind_count(hr_binding *binding, hr_expr *call) {
    static const hr_accumulator count = {sizeof(int64_t), count_update, count_merge, count_finish};
    return hr_bind_accumulator(binding, call, hr_type_of(HR_BIGINT), &count);
}

static hr_status count_if_update(const hr_call *call, char *const *entries, size_t offset,
                                 HR_UNUSED size_t *heap_bytes) {
    HR_FOR_EACH_SET (row, call->valid, call->rows)
        *HR_STATE(int64_t, entries[row], offset) += hr_column_bool(call->args[0], row);
    return HR_OK;
}

static hr_status bind_count_if(hr_binding *binding, hr_expr *call) {
    static const hr_accumulator count = {sizeof(int64_t), count_if_update, count_merge,
                                         count_finish};
    HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_BOOLEAN)));
    return hr_bind_accumulator(binding, call, hr_type_of(HR_BIGINT), &count);
}

static bool is_try(const hr_call *call) { return call->expr->function->flags & HR_NULL_ON_FAULT; }

/* For try_sum and try_avg it sets no error. */
static hr_status overflow(const hr_call *call, uint32_t row) {
    if (is_try(call)) return HR_ERR_DATA;
    static const hr_fault number = {"ARITHMETIC_OVERFLOW", "overflow",
                                    "Cast the argument to a wider type, such as DOUBLE."};
    const hr_type *type = call->expr->type;
    return hr_raise(call, row, hr_type_is_interval(type) ? hr_overflow_of(type) : &number);
}

/* A try_ function notes an overflow as a count that stays below zero. */
static hr_status spoil(const hr_call *call, uint32_t row, int64_t *count) {
    if (!is_try(call)) return overflow(call, row);
    *count = INT64_MIN;
    return HR_OK;
}

static bool add_doubles(double a, double b, double *sum) {
    *sum = a + b;
    return false;
}

/* sum and avg keep the same state. `add` is true if it overflowed. */
#define TOTAL(suffix, T, Stored, add)                                                       \
    typedef struct total_##suffix {                                                         \
        Stored sum;                                                                         \
        int64_t count;                                                                      \
    } total_##suffix;                                                                       \
                                                                                            \
    static inline bool grow_##suffix(total_##suffix *state, T value, int64_t count) {       \
        T sum;                                                                              \
        if (HR_UNLIKELY(add(state->sum, value, &sum))) return false;                        \
        state->sum = sum;                                                                   \
        state->count += count;                                                              \
        return true;                                                                        \
    }                                                                                       \
    HR_UPDATE(update_##suffix, total_##suffix, T,                                           \
              if (!grow_##suffix(state, value, 1)) HR_TRY(spoil(call, row, &state->count))) \
    HR_MERGE(merge_##suffix, total_##suffix,                                                \
             if (other->count < 0 || !grow_##suffix(state, other->sum, other->count))       \
                 HR_TRY(spoil(call, HR_NULL_ROW, &state->count)))

TOTAL(i32, int32_t, int32_t, __builtin_add_overflow)
TOTAL(i64, int64_t, int64_t, __builtin_add_overflow)
TOTAL(f64, double, double, add_doubles)
TOTAL(decimal, hr_int128, hr_loose_int128, __builtin_add_overflow)

/* Spark averages decimals of at most this precision as doubles, which decides some ties. */
#define DOUBLE_AVERAGE_PRECISION 11

static hr_status decimal_average(const hr_call *call, const total_decimal *state,
                                 hr_int128 *result) {
    const hr_type *from = call->expr->args[0]->type, *to = call->expr->type;
    if (from->precision > DOUBLE_AVERAGE_PRECISION) {
        if (!hr_decimal_fits(state->sum, HR_MAX_PRECISION)) return overflow(call, HR_NULL_ROW);
        if (hr_decimal_divide(state->sum, from->scale, state->count, 0, to, result)) return HR_OK;
        return is_try(call) ? HR_ERR_DATA : hr_raise(call, HR_NULL_ROW, hr_overflow_of(to));
    }
    hr_buffer digits = {.arena = call->arena};
    hr_format_double(&digits, (double)state->sum / (double)state->count /
                                  (double)hr_decimal_power(from->scale));
    if (digits.failed) return HR_FAIL_MEMORY(call->eval->err);
    const hr_text text = {digits.data, digits.size};
    return hr_parse_decimal(text, to, result) == HR_DECIMAL_OK ? HR_OK
                                                               : overflow(call, HR_NULL_ROW);
}

static hr_status decimal_sum(const hr_call *call, const total_decimal *state, hr_int128 *result) {
    *result = state->sum;
    return hr_decimal_fits(*result, call->expr->type->precision) ? HR_OK
                                                                 : overflow(call, HR_NULL_ROW);
}

#define FINISH_UNLESS(name, suffix, R, is_null, step)                                            \
    HR_FINISH(finish_##name##_##suffix, total_##suffix, R, state->count <= 0 || (is_null), step) \
    static const hr_accumulator name##_##suffix = {sizeof(total_##suffix), update_##suffix,      \
                                                   merge_##suffix, finish_##name##_##suffix};
#define FINISH(name, suffix, R, step) FINISH_UNLESS(name, suffix, R, false, step)
#define FINISH_DECIMAL(name)                                                          \
    FINISH_UNLESS(name, decimal, hr_int128,                                           \
                  is_try(call) && decimal_##name(call, state, result) == HR_ERR_DATA, \
                  HR_TRY(decimal_##name(call, state, result)))

FINISH(sum, i32, int32_t, *result = state->sum)
FINISH(sum, i64, int64_t, *result = state->sum)
FINISH(sum, f64, double, *result = state->sum)
FINISH_DECIMAL(sum)
FINISH(average, i32, int32_t, *result = (int32_t)hr_divide_half_up(state->sum, state->count))
FINISH(average, i64, int64_t, *result = (int64_t)hr_divide_half_up(state->sum, state->count))
FINISH(average, f64, double, *result = state->sum / (double)state->count)
FINISH_DECIMAL(average)

static const hr_type *widen(hr_arena *arena, const hr_type *decimal, int digits, int places) {
    return hr_type_decimal(arena, HR_MIN(decimal->precision + digits, HR_MAX_PRECISION),
                           HR_MIN(decimal->scale + places, HR_MAX_PRECISION));
}

static hr_status bind_total(hr_binding *binding, hr_expr *call) {
    static const hr_accumulator *const accumulators[][HR_TYPE_IDS] = {
        [SUM] = {[HR_BIGINT] = &sum_i64,
                 [HR_DOUBLE] = &sum_f64,
                 [HR_DECIMAL] = &sum_decimal,
                 HR_BY_INTERVAL(&sum)},
        [AVERAGE] =
            {[HR_DOUBLE] = &average_f64, [HR_DECIMAL] = &average_decimal, HR_BY_INTERVAL(&average)},
    };
    const int variant = call->function->variant;
    const hr_type *from = call->args[0]->type, *type = NULL;
    if (from->id == HR_DECIMAL) {
        type =
            variant == SUM ? widen(binding->arena, from, 10, 0) : widen(binding->arena, from, 4, 4);
    } else if (hr_type_is_interval(from)) {
        type = variant == SUM ? from : hr_type_of(from->id);
    } else if (hr_type_is_numeric(from) || from->id == HR_STRING || from->id == HR_VOID ||
               from->id == HR_TIMESTAMP) {
        type = hr_type_of(variant == SUM && hr_type_is_integer(from) ? HR_BIGINT : HR_DOUBLE);
        HR_TRY(hr_coerce_to(binding, &call->args[0], type));
    } else {
        return hr_refuse_argument(binding, call, 0, "a number or an interval");
    }
    return hr_bind_accumulator(binding, call, type, accumulators[variant][call->args[0]->type->id]);
}

const hr_function hr_sum_functions[] = {
    {"count", 0, HR_MANY_ARGS, bind_count, 0, HR_AGGREGATE, "count(*), count(a, ...)",
     "The number of rows in which no argument is NULL."},
    {"sum", 1, 1, bind_total, SUM, HR_AGGREGATE, "sum(a)",
     "The total of numbers or intervals. Integers give a bigint; decimals gain ten digits."},
    {"avg", 1, 1, bind_total, AVERAGE, HR_AGGREGATE, "avg(a)",
     "The mean of numbers or intervals. Integers give a double; decimals gain four places."},
    {"mean", 1, 1, bind_total, AVERAGE, HR_AGGREGATE, "mean(a)", "The same as `avg`."},
    {"try_sum", 1, 1, bind_total, SUM, HR_AGGREGATE | HR_NULL_ON_FAULT, "try_sum(a)",
     "As `sum`, but NULL if it overflows."},
    {"try_avg", 1, 1, bind_total, AVERAGE, HR_AGGREGATE | HR_NULL_ON_FAULT, "try_avg(a)",
     "As `avg`, but NULL if it overflows."},
    {"count_if", 1, 1, bind_count_if, 0, HR_AGGREGATE, "count_if(condition)",
     "The number of rows in which it is true."},
    {NULL},
};
