/* writer.h: rows as Spark's CSV text.
 * Threads: a writer is immutable, and any number of threads may use it at once. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/data/column.h"

typedef struct hr_csv_writer hr_csv_writer;

/* A writer, in `arena`, for rows of the struct `type`. `options` are to_csv's, and may be NULL. */
hr_status hr_csv_writer_new(hr_arena *arena, const hr_type *type, const hr_option *options,
                            bool writes_files, const hr_csv_writer **out, hr_error *err);

/* What a file starts with: a line of names if the option `header` is set, or else nothing. */
hr_text hr_csv_header(const hr_csv_writer *writer);
/* Appends one row of the fields' columns and, for a file, a line end. */
void hr_csv_write_row(const hr_csv_writer *writer, const hr_column *const *columns, uint32_t row,
                      hr_buffer *out);
