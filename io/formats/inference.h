/* inference.h: finds a schema for samples of JSON or CSV files, as Spark would. It does no I/O.
 * Ownership: an inference, and all that it gives, lives in its arena. Samples are not kept.
 * Threads: one at a time. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/data/type.h"

/* Fields at all depths together. Further ones are left out, and so are rescued. */
#define HR_MOST_INFERRED_FIELDS 9000

typedef struct hr_inference hr_inference;

/* `options` are the format's, as its decoder takes them. Unless `infers_types`, each column is a
 * STRING. For CSV the option inferSchema, if it is given, overrides that. */
hr_status hr_json_inference_new(hr_arena *arena, const hr_option *options, bool infers_types,
                                hr_inference **out, hr_error *err);
hr_status hr_csv_inference_new(hr_arena *arena, const hr_option *options, bool infers_types,
                               hr_inference **out, hr_error *err);

/* Takes in the start of one file, under 2 GiB, which may be read HR_PADDING too far. Unless
 * `is_final`, a last record without a line end is passed over. JSON is lines.
 * On HR_ERR_DATA the caller names the file. */
hr_status hr_inference_add(hr_inference *self, hr_text text, bool is_final, hr_error *err);

/* A struct type, with no fields if the samples had none. It has _corrupt_record if a JSON line was
 * malformed, but no rescued-data column: see hr_schema_add_string. */
hr_status hr_inference_finish(hr_inference *self, const hr_type **schema, hr_error *err);

/* The type of one value, as schema_of_json and schema_of_csv give it. */
hr_status hr_json_type_of(hr_arena *arena, hr_text text, const hr_option *options,
                          const hr_type **type, hr_error *err);
hr_status hr_csv_type_of(hr_arena *arena, hr_text text, const hr_option *options,
                         const hr_type **type, hr_error *err);
