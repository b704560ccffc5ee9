/* partition.h: partition values as the log spells them, and the folders that they name.
 * Threads: any. */
#pragma once

#include "kernel/base/error.h"
#include "kernel/data/column.h"
#include "kernel/data/zone.h"

/* Fails at the first row from `*row` on whose value the log can't hold, and moves `*row` there. */
hr_status hr_delta_partition_check(const char *name, const hr_column *column, uint32_t *row,
                                   hr_error *err);

/* NULL for a NULL or empty value, or if `arena` has failed. */
const char *hr_delta_partition_spell(hr_arena *arena, const hr_column *column, uint32_t row);
/* A column of one row. `text` may be NULL. */
hr_status hr_delta_partition_parse(hr_arena *arena, const hr_field *field, const char *text,
                                   hr_zone zone, const hr_column **out, hr_error *err);

/* Appends "name=value/" to a relative path, escaped and shortened so that any value makes one
 * harmless name. Values may therefore share a folder; readers take them from the log. */
void hr_delta_partition_folder(hr_buffer *path, const char *name, const char *value);
