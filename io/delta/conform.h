/* conform.h: gives a flow's rows the columns of the table that it writes, matched by name in any
 * letter case. What the flow lacks is NULL, and a number widens where that loses nothing.
 * Threads: a plan is immutable. */
#pragma once

#include "kernel/base/error.h"
#include "kernel/data/column.h"

typedef struct hr_delta_conformer hr_delta_conformer;

/* Refuses a type that clashes and, unless `ignores_extras`, a column or field that `table` lacks.
 * The types are borrowed. */
hr_status hr_delta_conformer_new(hr_arena *arena, const hr_type *flow, const hr_type *table,
                                 bool ignores_extras, const hr_delta_conformer **out,
                                 hr_error *err);

/* The flow's column that fills one of the table's, or NULL if there is none. */
const hr_column *hr_delta_conformer_input(const hr_delta_conformer *plan, const hr_batch *batch,
                                          uint32_t column);
/* `out` shares what it can with `batch`. False if out of memory. */
bool hr_delta_conform(const hr_delta_conformer *plan, const hr_batch *batch, hr_arena *arena,
                      hr_batch *out);
