/* functions.h: from_csv, to_csv and schema_of_csv. */
#pragma once

#include "kernel/plan/function.h"

extern const hr_function hr_csv_functions[]; /* Ends with a NULL name. */
