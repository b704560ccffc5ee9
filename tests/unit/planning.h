/* planning.h: takes SQL through the whole front end, with the built-in functions and one source:
 * read_events(...) takes any arguments and has the columns k, n, ts and value. */
#pragma once

#include "kernel/sql/sql.h"

/* For cmocka_run_group_tests. */
int planning_setup(void **state);
int planning_teardown(void **state);

/* The optimised plan of one query. */
hr_status planning_plan(hr_arena *arena, const char *query, hr_plan *plan, hr_error *err);
/* Parses `sql` as the file "test.sql", and appends the optimised plan of each query to `out`.
 * The settings are brokers=b:1 and my.password=hunter2-xyz. */
hr_status planning_explain(hr_arena *arena, hr_text sql, hr_buffer *out, hr_error *err);
/* The same in an arena of its own. The text lasts until the next call, and is empty on error. */
const char *planning_run(hr_text sql, hr_error *err);
