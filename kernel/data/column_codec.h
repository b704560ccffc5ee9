/* column_codec.h: types and columns as stored bytes. docs/checkpoint-format.md has the layout. */
#pragma once

#include "kernel/base/codec.h"
#include "kernel/data/column.h"

/* Without names the bytes can be compared, but not decoded. */
void hr_type_encode(const hr_type *type, bool has_names, hr_buffer *out);
/* Gives void if `in` or `arena` has failed. */
const hr_type *hr_type_decode(hr_arena *arena, hr_decoder *in);

/* Appends a column that has all its fields. Check `scratch` and `out` for failure. */
void hr_column_encode(hr_arena *scratch, const hr_column *column, hr_buffer *out);
/* The same for what `usage` reads of a column. The rest is decoded as NULL pointers. */
void hr_column_encode_part(hr_arena *scratch, const hr_column *column, const hr_usage *usage,
                           hr_buffer *out);
/* A copy of the next column in `in`; or, unless `is_read`, it is passed over. NULL then, and if
 * `in` or `arena` has failed. Offsets are trusted, so the bytes must have passed a checksum. */
const hr_column *hr_column_decode(hr_arena *arena, hr_decoder *in, const hr_type *type,
                                  uint32_t rows, bool is_read);
