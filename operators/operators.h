/* operators.h: the operators that hr_register_operators adds. */
#pragma once

#include "kernel/plan/operator.h"

extern const hr_operator_vtable hr_project_operator, hr_filter_operator, hr_aggregate_operator;
