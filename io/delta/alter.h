/* alter.h: the actions that create a table, change its definition, or empty it.
 * Each is for a composer (log.h). */
#pragma once

#include "io/delta/state.h"
#include "kernel/plan/catalog.h"

/* Appends what brings the table to `wanted`, unless it is there. It keeps the properties that a
 * pipeline can't set. With `only_columns` a table that exists keeps all but its schema. */
hr_status hr_delta_alter(hr_delta_state *state, const hr_table *wanted, bool only_columns,
                         int64_t now_ms, hr_buffer *actions, hr_error *err);

/* Appends a remove for each live file. */
hr_status hr_delta_remove_all(hr_delta_state *state, bool is_append_only, int64_t now_ms,
                              hr_buffer *actions, hr_error *err);
