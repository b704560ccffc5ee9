/* reader.h: reads the tokens of one record into builders, as a schema directs. */
#pragma once

#include "io/formats/json/convert.h"
#include "io/formats/json/options.h"

/* A type, prepared for reading. Immutable. */
typedef struct hr_json_shape hr_json_shape;

/* No key matches the field `hidden` of a struct `type`; give UINT32_MAX to hide none. */
hr_status hr_json_shape_new(hr_arena *arena, const hr_type *type, uint32_t hidden,
                            const hr_json_options *options, const hr_json_shape **out,
                            hr_error *err);

/* Zeroed is ready, and it is reused from record to record. The owner frees the buffers. */
typedef struct hr_json_reader {
    hr_json_record record; /* The owner sets it. */
    /* The first field or element of the last record that a value did not suit, or NULL. */
    const hr_field *mismatch;
    bool on_trial; /* Only finding out whether a value would be appended. */
    hr_buffer unescaped, scratch;
} hr_json_reader;

/* Reads the object or array that opens at `token`, and returns the token after it. Appends a row
 * unless there is a mismatch that leaves no partial result. At a syntax error it returns NULL, and
 * the caller truncates `out`. */
const uint32_t *hr_json_read(hr_json_reader *reader, const hr_json_shape *shape,
                             const uint32_t *token, hr_builder *out);
