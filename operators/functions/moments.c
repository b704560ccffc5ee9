/* Variance, its relatives, and regression. States hold sums of powers of the distances from the
 * running mean (Welford; Pébay for merging), so a large offset costs no precision. */
#include "operators/functions/accumulator.h"
#include "operators/functions/functions.h"

enum {
    VAR_POP,
    VAR_SAMP,
    STDDEV_POP,
    STDDEV_SAMP,
    SKEWNESS,
    KURTOSIS,
    COVAR_POP,
    COVAR_SAMP,
    CORR,
    SXX,
    SYY,
    SXY,
    SLOPE,
    INTERCEPT,
    R2
};

static int variant_of(const hr_call *call) { return call->expr->function->variant; }

typedef struct spread {
    double count, mean, squares;
} spread;

static inline void add_value(spread *state, double value) {
    const double distance = value - state->mean, share = distance / ++state->count;
    state->mean += share;
    state->squares += distance * (distance - share);
}

/* `other` is not empty. */
static inline void add_spread(spread *state, const spread *other) {
    const double distance = other->mean - state->mean;
    const double share = distance / (state->count + other->count);
    state->mean += share * other->count;
    state->squares += other->squares;
    if (state->count > 0) state->squares += distance * share * state->count * other->count;
    state->count += other->count;
}

static inline double degrees_of(const spread *state, int variant) {
    return state->count - (variant == VAR_SAMP || variant == STDDEV_SAMP || variant == COVAR_SAMP);
}

static inline double spread_result(const spread *state, int variant) {
    const double variance = state->squares / degrees_of(state, variant);
    return variant >= STDDEV_POP ? sqrt(variance) : variance;
}

HR_UPDATE(update_spread, spread, double, add_value(state, value))
HR_MERGE(merge_spread, spread, if (other->count > 0) add_spread(state, other))
HR_FINISH(finish_spread, spread, double, degrees_of(state, variant_of(call)) <= 0,
          *result = spread_result(state, variant_of(call)))

typedef struct shape {
    spread low;
    double cubes, fourths;
} shape;

static void add_shape(shape *state, const shape *other) {
    const double a = state->low.count, b = other->low.count;
    if (a == 0) {
        *state = *other;
        return;
    }
    const double distance = other->low.mean - state->low.mean, share = distance / (a + b);
    const double cross = distance * share * a * b;
    state->fourths +=
        other->fourths + cross * share * share * (a * a - a * b + b * b) +
        6 * share * share * (a * a * other->low.squares + b * b * state->low.squares) +
        4 * share * (a * other->cubes - b * state->cubes);
    state->cubes += other->cubes + cross * share * (a - b) +
                    3 * share * (a * other->low.squares - b * state->low.squares);
    add_spread(&state->low, &other->low);
}

static inline double shape_result(const shape *state, int variant) {
    const double count = state->low.count, squares = state->low.squares;
    return variant == SKEWNESS ? sqrt(count) * state->cubes / sqrt(squares * squares * squares)
                               : count * state->fourths / (squares * squares) - 3;
}

/* One value has no spread, unless it is not finite. */
HR_UPDATE(update_shape, shape, double,
          add_shape(state, &(shape){{1, value, isfinite(value) ? 0 : (double)NAN}}))
HR_MERGE(merge_shape, shape, if (other->low.count > 0) add_shape(state, other))
HR_FINISH(finish_shape, shape, double, state->low.squares == 0,
          *result = shape_result(state, variant_of(call)))

/* `y` is the first argument. */
typedef struct pair {
    spread y, x;
    double products;
} pair;

static inline void add_point(pair *state, double y, double x) {
    const double distance = y - state->y.mean;
    add_value(&state->y, y);
    add_value(&state->x, x);
    state->products += distance * (x - state->x.mean);
}

static void add_pair(pair *state, const pair *other) {
    const double a = state->x.count, b = other->x.count;
    state->products += other->products;
    if (a > 0)
        state->products +=
            (other->y.mean - state->y.mean) * ((other->x.mean - state->x.mean) / (a + b)) * a * b;
    add_spread(&state->y, &other->y);
    add_spread(&state->x, &other->x);
}

static bool lacks_result(const pair *state, int variant) {
    if (variant == CORR) return state->x.count < 2;
    return variant >= SLOPE ? state->x.squares == 0 : degrees_of(&state->x, variant) <= 0;
}

static hr_status pair_result(const hr_call *call, const pair *state, double *result) {
    static const hr_fault flat = {"DIVIDE_BY_ZERO", "an argument that never varies",
                                  "try_divide(covar_pop(a, b), stddev_pop(a) * stddev_pop(b)) "
                                  "gives NULL instead."};
    const double products = state->products, both = state->y.squares * state->x.squares;
    switch (variant_of(call)) {
    case CORR:
        if (both == 0) return hr_raise(call, HR_NULL_ROW, &flat);
        *result = products / sqrt(both);
        break;
    case SXX: *result = state->x.squares; break;
    case SYY: *result = state->y.squares; break;
    case SXY: *result = products; break;
    case SLOPE: *result = products / state->x.squares; break;
    case INTERCEPT: *result = state->y.mean - products / state->x.squares * state->x.mean; break;
    case R2: *result = state->y.squares == 0 ? 1 : products * products / both; break;
    default: *result = products / degrees_of(&state->x, variant_of(call));
    }
    return HR_OK;
}

HR_UPDATE(update_pair, pair, double, add_point(state, value, HR_VALUES(call->args[1], double)[row]))
HR_MERGE(merge_pair, pair, if (other->x.count > 0) add_pair(state, other))
HR_FINISH(finish_pair, pair, double, lacks_result(state, variant_of(call)),
          HR_TRY(pair_result(call, state, result)))

static hr_status bind_moment(hr_binding *binding, hr_expr *call) {
    static const hr_accumulator spreads = {sizeof(spread), update_spread, merge_spread,
                                           finish_spread},
                                shapes = {sizeof(shape), update_shape, merge_shape, finish_shape},
                                pairs = {sizeof(pair), update_pair, merge_pair, finish_pair};
    const int variant = call->function->variant;
    for (uint32_t i = 0; i < call->arg_count; i++)
        HR_TRY(hr_coerce_argument(binding, call, i, hr_type_of(HR_DOUBLE)));
    return hr_bind_accumulator(binding, call, hr_type_of(HR_DOUBLE),
                               variant >= COVAR_POP  ? &pairs
                               : variant >= SKEWNESS ? &shapes
                                                     : &spreads);
}

enum { AVERAGE_Y, AVERAGE_X, COUNT };

static hr_status bind_over_points(hr_binding *binding, hr_expr *call) {
    const int variant = call->function->variant;
    const hr_place place = call->place;
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (!hr_type_is_numeric(call->args[i]->type))
            HR_TRY(hr_coerce_argument(binding, call, i, hr_type_of(HR_DOUBLE)));
    if (variant == COUNT)
        return hr_bind_as(binding, call, hr_expr_call(binding, "count", call->args, 2, place));
    hr_expr *const choice[] = {
        hr_expr_call(binding, "isnotnull", &call->args[1 - variant], 1, place),
        call->args[variant]};
    hr_expr *value = hr_expr_call(binding, "case", choice, 2, place);
    return hr_bind_as(binding, call, hr_expr_call(binding, "avg", &value, 1, place));
}

#define OF_ONE(name, variant, summary) \
    { name, 1, 1, bind_moment, variant, HR_AGGREGATE, name "(a)", summary }
#define OF_TWO(name, bind, variant, summary) \
    { name, 2, 2, bind, variant, HR_AGGREGATE, name "(y, x)", summary }

const hr_function hr_moment_functions[] = {
    OF_ONE("var_pop", VAR_POP, "The variance of a population."),
    OF_ONE("var_samp", VAR_SAMP, "The variance of a sample; NULL for one value."),
    OF_ONE("variance", VAR_SAMP, "The same as `var_samp`."),
    OF_ONE("stddev_pop", STDDEV_POP, "The standard deviation of a population."),
    OF_ONE("stddev_samp", STDDEV_SAMP, "The standard deviation of a sample; NULL for one value."),
    OF_ONE("stddev", STDDEV_SAMP, "The same as `stddev_samp`."),
    OF_ONE("std", STDDEV_SAMP, "The same as `stddev_samp`."),
    OF_ONE("skewness", SKEWNESS, "The skewness of a population."),
    OF_ONE("kurtosis", KURTOSIS, "The excess kurtosis of a population."),
    OF_TWO("covar_pop", bind_moment, COVAR_POP, "The covariance of a population."),
    OF_TWO("covar_samp", bind_moment, COVAR_SAMP, "The covariance of a sample."),
    OF_TWO("corr", bind_moment, CORR, "Pearson's correlation. Fails if one of them never varies."),
    OF_TWO("regr_count", bind_over_points, COUNT, "The number of points: rows with both values."),
    OF_TWO("regr_avgx", bind_over_points, AVERAGE_X, "The mean of the points' `x`."),
    OF_TWO("regr_avgy", bind_over_points, AVERAGE_Y, "The mean of the points' `y`."),
    OF_TWO("regr_sxx", bind_moment, SXX, "The number of points times the variance of their `x`."),
    OF_TWO("regr_syy", bind_moment, SYY, "The number of points times the variance of their `y`."),
    OF_TWO("regr_sxy", bind_moment, SXY, "The number of points times their covariance."),
    OF_TWO("regr_slope", bind_moment, SLOPE, "The slope of the least-squares line."),
    OF_TWO("regr_intercept", bind_moment, INTERCEPT, "That line's `y` where `x` is 0."),
    OF_TWO("regr_r2", bind_moment, R2, "That line's coefficient of determination."),
    {NULL},
};
