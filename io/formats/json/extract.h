/* extract.h: the functions that take parts of JSON text without a schema. */
#pragma once

#include "kernel/plan/function.h"

extern const hr_function hr_json_extract_functions[]; /* Ends with a NULL name. */
