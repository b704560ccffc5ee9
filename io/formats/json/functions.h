/* functions.h: from_json and to_json. */
#pragma once

#include "kernel/plan/function.h"

extern const hr_function hr_json_functions[]; /* Ends with a NULL name. */
