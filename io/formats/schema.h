/* schema.h: amends and stores an inferred schema. Results live in the arena that is given. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/plan/function.h"

/* Applies schemaHints, such as "id BIGINT, user.dob DATE, tags.element INT, m.value INT". A hint
 * gives a column or a nested field its type, and adds it if it is missing. Errors go to sql->err.
 */
hr_status hr_schema_apply_hints(hr_binding *sql, const hr_option *hints, const hr_type **schema);

/* Adds a last column of type STRING, in place of any of that name. NULL if out of memory. */
const hr_type *hr_schema_add_string(hr_arena *arena, const hr_type *schema, const char *name);

/* Appends `type` as Spark's DDL, such as STRUCT<id: BIGINT, `unit price`: DOUBLE>. A binding's
 * parse_schema reads it back exactly, whatever the names are. */
void hr_schema_write(hr_buffer *out, const hr_type *type);
