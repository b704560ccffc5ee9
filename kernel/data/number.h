/* number.h: numbers to and from text, as the JVM spells them. */
#pragma once

#include "kernel/base/buffer.h"

void hr_format_int(hr_buffer *out, int64_t value);
void hr_format_double(hr_buffer *out, double value); /* "1.0", "1.0E7", "NaN", "-Infinity". */
void hr_format_float(hr_buffer *out, float value);

/* Each takes the whole of `text`, without blanks around it, and is false if it is not a number. */
bool hr_parse_int(hr_text text, int64_t *value); /* A sign and digits. False if out of range. */
/* A sign, digits, a fraction and an exponent, correctly rounded. Overflow gives infinity. */
bool hr_parse_double(hr_text text, double *value);
bool hr_parse_float(hr_text text, float *value);

/* As Double.parseDouble: also with blanks around it, "1.5f", "0x1p3", "NaN" and "-Infinity". */
bool hr_parse_java_double(hr_text text, double *value);
bool hr_parse_java_float(hr_text text, float *value);
