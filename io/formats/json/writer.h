/* writer.h: values as Spark's JSON text.
 * Threads: a writer is immutable, and any number of threads may use it at once. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/data/column.h"

typedef struct hr_json_writer hr_json_writer;

/* A writer, in `arena`, for values of `type`. `options` are to_json's, and may be NULL. */
hr_status hr_json_writer_new(hr_arena *arena, const hr_type *type, const hr_option *options,
                             const hr_json_writer **out, hr_error *err);

/* A writer of rows as Spark's toJSON gives them. Unlike to_json, that spells each interval as DAY
 * TO SECOND or YEAR TO MONTH. */
hr_status hr_json_writer_for_rows(hr_arena *arena, const hr_type *schema, const hr_option *settings,
                                  const hr_json_writer **out, hr_error *err);

/* Appends one value of a column of the writer's type. */
void hr_json_write(const hr_json_writer *writer, const hr_column *column, uint32_t row,
                   hr_buffer *out);
/* For a writer of a struct type: appends an object made of one row of its fields' columns. */
void hr_json_write_row(const hr_json_writer *writer, const hr_column *const *columns, uint32_t row,
                       hr_buffer *out);
