/* percentile.h: what the exact and the approximate percentiles share. */
#pragma once

#include "operators/functions/held.h"

/* A call's `data`. */
typedef struct hr_percentiles {
    hr_accumulator accumulator;
    const double *fractions;
    uint32_t count;
    double error; /* Of an approximate rank, as a share of the rows. */
} hr_percentiles;

/* Ends a bind whose second argument, if any, is a fraction or an array of them. Each gives a
 * `type`. */
hr_status hr_bind_percentiles(hr_binding *binding, hr_expr *call, const hr_type *type,
                              hr_percentiles plan);

/* A column of doubles, or of what hr_column_integer reads, as doubles. NULL if out of memory. */
const double *hr_percentile_inputs(const hr_call *call);

/* Appends a result to `results`, or to the list that it is making. */
void hr_percentile_put(hr_builder *results, double value);
