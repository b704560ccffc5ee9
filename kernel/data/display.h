/* display.h: any value as CAST(value AS STRING) spells it. */
#pragma once

#include "kernel/data/column.h"
#include "kernel/data/zone.h"

/* What follows spells a TIMESTAMP in UTC. For another zone, first take this: the column with each
 * one, at any depth, as that zone's clocks show it. NULL if out of memory. */
const hr_column *hr_column_in_zone(hr_arena *arena, const hr_column *column, hr_zone zone);

/* A NULL, at any depth, is "null". */
void hr_format_value(hr_buffer *out, const hr_column *column, uint32_t row);
/* As show() spells it instead: at any depth, a NULL is "NULL" and a binary is "[00 FF]". */
void hr_format_shown(hr_buffer *out, const hr_column *column, uint32_t row);

/* The same for a value that is not NULL, chosen once for a whole column. */
typedef void (*hr_formatter)(hr_buffer *out, const hr_column *column, uint32_t row);
hr_formatter hr_formatter_of(const hr_type *type);
