/* Exact percentiles. The state is the set of the values, as the bytes of doubles. */
#include "operators/functions/percentile.h"

#include <stdlib.h>

#include "kernel/data/decimal.h"
#include "kernel/data/number.h"
#include "operators/functions/functions.h"

enum { CONTINUOUS, DISCRETE };

const double *hr_percentile_inputs(const hr_call *call) {
    const hr_column *column = call->args[0];
    if (column->type->id == HR_DOUBLE) return column->values;
    double *values = HR_ARENA_ARRAY(call->arena, double, call->rows);
    for (uint32_t row = 0; values != NULL && row < call->rows; row++)
        values[row] = (double)hr_column_integer(column, row);
    return values;
}

static hr_int128 decimal_of(hr_builder *results, double value) {
    hr_buffer digits = {.arena = results->arena};
    hr_format_double(&digits, value);
    hr_int128 result = 0;
    if (digits.failed || hr_parse_decimal((hr_text){digits.data, digits.size}, results->type,
                                          &result) == HR_DECIMAL_OK)
        return result;
    /* The greatest decimals become doubles that are just too great. */
    return (hr_decimal_power(results->type->precision) - 1) * (value < 0 ? -1 : 1);
}

void hr_percentile_put(hr_builder *results, double value) {
    if (results->type->id == HR_ARRAY) results = results->children[0];
    switch (results->type->id) {
    case HR_DOUBLE: hr_builder_fixed(results, &value, sizeof value); break;
    case HR_FLOAT: hr_builder_fixed(results, &(float){(float)value}, sizeof(float)); break;
    case HR_DECIMAL:
        hr_builder_fixed(results, &(hr_int128){decimal_of(results, value)}, sizeof(hr_int128));
        break;
    default: hr_builder_integer(results, value >= 0x1p63 ? INT64_MAX : (int64_t)value);
    }
}

static hr_status update_exact(const hr_call *call, char *const *entries, size_t offset,
                              size_t *heap_bytes) {
    static const hr_fault negative = {"NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION",
                                      "a negative frequency"};
    const int64_t *times = call->expr->arg_count > 2 ? call->args[2]->values : NULL;
    HR_FOR_EACH_SET (row, call->valid, times != NULL ? call->rows : 0)
        if (times[row] < 0) return hr_raise(call, row, &negative);
    int32_t *offsets = HR_ARENA_ARRAY(call->arena, int32_t, call->rows + 1);
    const hr_column bytes = {hr_type_of(HR_BINARY), call->rows, NULL, hr_percentile_inputs(call),
                             offsets};
    if (offsets == NULL || bytes.values == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row <= call->rows; row++) offsets[row] = (int32_t)(row * sizeof(double));
    return hr_value_set_add_rows(call, &bytes, times, entries, offset, heap_bytes);
}

typedef struct weighted {
    double value;
    int64_t times;
} weighted;

static int by_value(const void *left, const void *right) {
    const double a = ((const weighted *)left)->value, b = ((const weighted *)right)->value;
    return HR_FLOAT_LESS(b, a) - HR_FLOAT_LESS(a, b);
}

/* Moves the items below `pivot`, or else those not above it, to the front, and returns how many. */
static inline size_t split(weighted *items, size_t count, double pivot, bool takes_equal,
                           int64_t *times) {
    size_t front = 0;
    hr_uint128 total = 0;
    for (size_t i = 0; i < count; i++) {
        const weighted item = items[i];
        const bool goes =
            takes_equal ? !HR_FLOAT_LESS(pivot, item.value) : HR_FLOAT_LESS(item.value, pivot);
        items[i] = items[front];
        items[front] = item;
        front += goes;
        total += (uint64_t)item.times * goes;
    }
    *times = (int64_t)HR_MIN(total, INT64_MAX);
    return front;
}

/* The value that has `rank` others before it: a quickselect, which sorts what is left if its pivots
 * have been unlucky. */
static double select_rank(weighted *items, size_t count, int64_t rank) {
    enum { MOST_ROUNDS = 64 };
    for (int round = 0; round < MOST_ROUNDS && count > 1; round++) {
        const double pivot = items[count / 2].value;
        int64_t times;
        size_t front = split(items, count, pivot, false, &times);
        if (rank < times) {
            count = front;
            continue;
        }
        if (front == 0) front = split(items, count, pivot, true, &times);
        if (rank < times || front == count) return pivot;
        items += front;
        count -= front;
        rank -= times;
    }
    qsort(items, count, sizeof *items, by_value);
    for (; count > 1 && rank >= items->times; count--) rank -= items++->times;
    return items->value;
}

static double percentile_of(const hr_expr *call, weighted *items, size_t count, int64_t total,
                            double fraction) {
    const bool is_discrete = call->function->variant == DISCRETE;
    const double position =
        is_discrete ? fmax(ceil((double)total * fraction) - 1, 0) : (double)(total - 1) * fraction;
    const double below = floor(position), above = ceil(position);
    const int64_t rank = below >= (double)total ? total - 1 : (int64_t)below;
    const bool is_descending = call->index & HR_CALL_DESCENDING;
    const double low = select_rank(items, count, is_descending ? total - 1 - rank : rank);
    if (below == above) return low;
    const double high = select_rank(items, count, is_descending ? total - 2 - rank : rank + 1);
    return low == high ? low : (above - position) * low + (position - below) * high;
}

static hr_status finish_exact(const hr_call *call, char *const *entries, size_t offset,
                              const hr_column **out) {
    const hr_percentiles *plan = call->expr->data;
    uint32_t most = 0;
    for (uint32_t row = 0; row < call->rows; row++)
        most = HR_MAX(most, HR_STATE(hr_value_set, entries[row], offset)->count);
    hr_builder *results = hr_result_builder(call);
    weighted *items = HR_ARENA_ARRAY(call->arena, weighted, most);
    if (results == NULL || items == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        const hr_value_set *set = HR_STATE(hr_value_set, entries[row], offset);
        const hr_member *member;
        size_t count = 0;
        int64_t total = 0;
        for (uint32_t at = 0; (member = hr_value_set_next(set, &at)) != NULL; count++) {
            memcpy(&items[count].value, member->value, sizeof(double));
            items[count].times = member->times;
            total = hr_add_saturating(total, member->times);
        }
        if (count == 0 || plan->count == 0) {
            hr_builder_null(results);
            continue;
        }
        for (uint32_t i = 0; i < plan->count; i++)
            hr_percentile_put(results,
                              percentile_of(call->expr, items, count, total, plan->fractions[i]));
        if (results->type->id == HR_ARRAY) hr_builder_end_list(results);
    }
    *out = hr_builder_finish(results);
    return HR_OK;
}

static hr_status read_fractions(hr_binding *binding, hr_expr *call, hr_percentiles *plan) {
    const bool is_list = call->args[1]->type->id == HR_ARRAY;
    const hr_type *type = hr_type_of(HR_DOUBLE);
    if (is_list) type = hr_type_array(binding->arena, type);
    if (type == NULL) return HR_FAIL_MEMORY(binding->err);
    HR_TRY(hr_coerce_argument(binding, call, 1, type));
    const hr_column *value;
    HR_TRY(hr_constant_argument(binding, call, 1, &value));
    bool is_right = hr_column_is_valid(value, 0);
    plan->count = is_list ? (uint32_t)value->offsets[1] : 1;
    if (is_list) value = value->children[0];
    plan->fractions = value->values;
    for (uint32_t i = 0; is_right && i < plan->count; i++)
        is_right =
            hr_column_is_valid(value, i) && plan->fractions[i] >= 0 && plan->fractions[i] <= 1;
    return is_right
               ? HR_OK
               : HR_FAIL_QUERY(binding->err, call->args[1]->place, "DATATYPE_MISMATCH",
                               "a fraction of \"%s\" must be from 0 to 1", call->function->name);
}

hr_status hr_bind_percentiles(hr_binding *binding, hr_expr *call, const hr_type *type,
                              hr_percentiles plan) {
    if (call->arg_count > 1) {
        HR_TRY(read_fractions(binding, call, &plan));
        if (call->args[1]->type->id == HR_ARRAY) type = hr_type_array(binding->arena, type);
    }
    hr_percentiles *kept = HR_ARENA_NEW(binding->arena, hr_percentiles, 1);
    if (kept == NULL) return HR_FAIL_MEMORY(binding->err);
    *kept = plan;
    return hr_bind_accumulator(binding, call, type, &kept->accumulator);
}

static hr_status bind_exact(hr_binding *binding, hr_expr *call) {
    static const double half = 0.5;
    if (!hr_type_is_interval(call->args[0]->type))
        HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_DOUBLE)));
    if (call->arg_count > 2) {
        if (!hr_type_is_integer(call->args[2]->type))
            return hr_refuse_argument(binding, call, 2, "an integer");
        HR_TRY(hr_coerce_to(binding, &call->args[2], hr_type_of(HR_BIGINT)));
    }
    return hr_bind_percentiles(
        binding, call, hr_type_of(call->args[0]->type->id),
        (hr_percentiles){HR_SET_ACCUMULATOR(update_exact, finish_exact), &half, 1});
}

const hr_function hr_percentile_functions[] = {
    {"median", 1, 1, bind_exact, CONTINUOUS, HR_AGGREGATE, "median(a)",
     "The same as `percentile(a, 0.5)`."},
    {"percentile", 2, 3, bind_exact, CONTINUOUS, HR_AGGREGATE,
     "percentile(a, fraction[, frequency])",
     "The exact percentile of numbers or intervals, interpolated. An array of fractions gives an "
     "array."},
    {"percentile_cont", 2, 2, bind_exact, CONTINUOUS, HR_AGGREGATE,
     "percentile_cont(fraction) WITHIN GROUP (ORDER BY a)", "The same as `percentile`."},
    {"percentile_disc", 2, 2, bind_exact, DISCRETE, HR_AGGREGATE,
     "percentile_disc(fraction) WITHIN GROUP (ORDER BY a)",
     "The first value at or past that fraction of the rows."},
    {NULL},
};
