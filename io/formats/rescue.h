/* rescue.h: writes the JSON objects of a rescued-data column. An object is built by appending its
 * members, each after a comma, and is then ended. */
#pragma once

#include "kernel/data/builder.h"

void hr_rescue_string(hr_buffer *out, const char *key, hr_text value);
/* Makes an object of the members from `start` on. False if there are none. */
bool hr_rescue_end_object(hr_buffer *out, size_t start);
/* The same for a row's bytes, adding any `file_path`. Without members the row is NULL. */
void hr_rescue_end_row(hr_builder *column, size_t start, const char *file_path);
