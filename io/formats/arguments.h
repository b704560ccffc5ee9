/* arguments.h: what the SQL functions of JSON and of CSV do alike. Those that read or write rows
 * are lazy, so that their constant arguments are not repeated for every row. */
#pragma once

#include "io/formats/decoding.h"
#include "kernel/plan/function.h"

/* The constant map at argument `arg`, if there is one, as a list. Sets the call's zone. */
hr_status hr_bind_format_options(hr_binding *binding, hr_expr *call, uint32_t arg,
                                 const hr_option **options);

/* For from_X(text, schema[, options]). Sets the call's type and mode. */
hr_status hr_bind_parsing(hr_binding *binding, hr_expr *call, const hr_option **options);
typedef hr_status hr_call_decoder(const hr_call *call, const hr_decode_input *input,
                                  hr_decode_output *output);
hr_status hr_run_parsing(const hr_call *call, hr_call_decoder *decode, const hr_column **out);

/* For to_X(value[, options]). `writer` is the call's data, and the value is not NULL. As in
 * Spark, an empty text becomes NULL. */
typedef void hr_value_writer(const void *writer, const hr_column *column, uint32_t row,
                             hr_buffer *out);
hr_status hr_run_writing(const hr_call *call, hr_value_writer *write, const hr_column **out);

/* Replaces schema_of_X(text[, options]) by its result. */
typedef hr_status hr_sample_typer(hr_arena *arena, hr_text text, const hr_option *options,
                                  const hr_type **type, hr_error *err);
hr_status hr_bind_schema_of(hr_binding *binding, hr_expr *call, hr_sample_typer *type_of);
