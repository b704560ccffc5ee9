/* columns.h: the columns that come from a file's path rather than from its content: those of
 * name=value folders, and _metadata. Threads: hr_file_columns is immutable once it is bound. */
#pragma once

#include "io/file/catalog.h"
#include "io/file/listing.h"
#include "kernel/plan/connector.h"
#include "kernel/plan/expr.h"

typedef struct hr_file_column {
    int32_t field;       /* In the format's schema, or -1. */
    const hr_expr *cast; /* If a folder can give its value: from that text. */
} hr_file_column;

typedef struct hr_file_columns {
    uint32_t base_depth; /* So many names at the start of a path give no column. */
    const hr_type *schema;
    const hr_file_column *each;
    uint32_t count; /* Any column after these is _metadata. */
    const char *working_folder;
} hr_file_columns;

const hr_field *hr_field_named(const hr_type *schema, const char *name); /* Ignores case. */
/* Of a buffer of hr_fields in an arena. NULL if out of memory. */
const hr_type *hr_struct_of(const hr_buffer *fields);

/* The columns that the folders of these files give. NULL if out of memory. */
const hr_type *hr_partition_schema(hr_arena *arena, uint32_t base_depth,
                                   const hr_listed_file *files, size_t count, bool infers_types);

/* Sets all but `base_depth`. Of the columns `shown`, the format gives those in `stored`, and a
 * folder may give those in `partitions`. */
hr_status hr_file_columns_bind(const hr_source_binding *binding, const hr_type *shown,
                               const hr_type *stored, const hr_type *partitions,
                               hr_file_columns *out, hr_error *err);
/* What is read of `stored`, with an entry for each field. NULL if out of memory. */
const hr_usage *hr_file_columns_usage(const hr_file_columns *columns, const hr_type *stored,
                                      const hr_usage *usage, hr_arena *arena);

/* For each column, one row that all of the piece has, or NULL if that is not so or it is not read.
 */
hr_status hr_file_columns_of(const hr_file_columns *columns, const hr_usage *usage,
                             const hr_file_piece *piece, hr_arena *arena,
                             const hr_column *const **constants, hr_error *err);
/* Turns the format's rows into the source's. False if out of memory. */
bool hr_file_columns_add(const hr_file_columns *columns, const hr_column *const *constants,
                         hr_arena *arena, hr_batch *batch);
