/* optimizer.h: the passes of hr_sql_optimize. Each changes the plan's nodes in place. */
#pragma once

#include "kernel/sql/rewrite.h"

/* Calls that are worth a column of their own to avoid repeating. */
bool hr_is_parse(const hr_expr *expr, const void *unused);

hr_status hr_push_filters(hr_planner *planner, hr_node **root);
/* Moves a call that is evaluated more than once on a row into a projection below its uses. */
hr_status hr_share_parses(hr_planner *planner, hr_node *root);
/* The same for a volatile call that an alias or BETWEEN repeats, whose uses must agree. */
hr_status hr_share_volatiles(hr_planner *planner, hr_node *root);
/* Sets every usage, and replaces what is not read with NULL. */
hr_status hr_prune(hr_planner *planner, hr_node *root, const hr_usage *usage);
