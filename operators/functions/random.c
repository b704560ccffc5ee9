/* Random numbers. */
#include "kernel/base/machine.h"
#include "operators/functions/functions.h"
#include "operators/functions/loops.h"

enum { UNIFORM, NORMAL };

static void *create_counter(void) { return HR_NEW(uint64_t, 1); }
static const hr_local_kind counter_kind = {create_counter, hr_free};

/* SplitMix64, cut to a fraction from 0 to below 1. */
static inline double next_fraction(uint64_t *counter) {
    uint64_t bits = *counter += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)(int64_t)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* The Box-Muller transform. */
static inline double next_normal(uint64_t *counter) {
    const double radius = sqrt(-2 * log(1 - next_fraction(counter)));
    return radius * cos(2 * M_PI * next_fraction(counter));
}

static hr_status draw(const hr_call *call, const hr_column **out) {
    uint64_t *counter = hr_eval_local(call->eval, &counter_kind);
    if (counter == NULL) return HR_FAIL_MEMORY(call->eval->err);
    if (*counter == 0) HR_TRY(hr_machine_random(counter, sizeof *counter, call->eval->err));
    const bool is_normal = call->expr->function->variant == NORMAL;
    void *values = NULL;
    *out = hr_column_new(call->arena, call->expr->type, call->rows, NULL, &values);
    for (uint32_t row = 0; *out != NULL && row < call->rows; row++)
        ((double *)values)[row] = is_normal ? next_normal(counter) : next_fraction(counter);
    return HR_OK;
}

static hr_status bind_random(hr_binding *binding, hr_expr *call) {
    if (call->arg_count == 0)
        return hr_bind_kernel(binding, call, hr_type_of(HR_DOUBLE), HR_ARGS_NULLABLE, draw);
    hr_error_set(binding->err, HR_ERR_QUERY, call->place, "UNSUPPORTED_FEATURE",
                 "a seed for \"%s\" is not supported", call->function->name);
    return hr_error_hint(binding->err, "For a sample that repeats, use pmod(xxhash64(key), 100).");
}

const hr_function hr_random_functions[] = {
    {"rand", 0, 1, bind_random, UNIFORM, HR_VOLATILE, "rand(), random()",
     "A random double from 0 to below 1. A seed is refused."},
    {"random", 0, 1, bind_random, UNIFORM, HR_VOLATILE},
    {"randn", 0, 1, bind_random, NORMAL, HR_VOLATILE, "randn()",
     "A random double from the standard normal distribution."},
    {NULL},
};
