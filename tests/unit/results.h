/* results.h: checks what expressions without columns give. The group needs planning_setup.
 * Each case is an expression, and its value as a string or its error's class. */
#pragma once

#include <stddef.h>

void check_results(const char *const (*cases)[2], size_t count);
/* Fails each allocation in turn: the result is then the same, or out of memory. */
void check_failing_allocations(const char *const (*cases)[2], size_t count);
