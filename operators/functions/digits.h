/* digits.h: a number as decimal digits, for the functions that lay one out. */
#pragma once

#include "kernel/data/column.h"

typedef struct hr_digits {
    bool negative;
    int count; /* With no zero at either end, so none for zero. */
    int point; /* How many digits come before the point. It may be negative, or past `count`. */
    char digits[48];
} hr_digits;

/* Each takes the digits that a cast to string shows, and overwrites `scratch`. */
hr_digits hr_digits_of_double(hr_buffer *scratch, double finite);
hr_digits hr_digits_of_exact(hr_buffer *scratch, const hr_column *integers_or_decimals,
                             uint32_t row);

/* Counts from the first digit, and is '0' outside them. */
static inline char hr_digit_at(const hr_digits *number, int64_t index) {
    return (char)(index >= 0 && index < number->count ? number->digits[index] : '0');
}

/* Each keeps the first `kept` digits. */
void hr_digits_cut(hr_digits *number, int64_t kept, bool round_up);
static inline void hr_digits_round_half_up(hr_digits *number, int64_t kept) {
    hr_digits_cut(number, kept, hr_digit_at(number, kept) >= '5');
}

/* Appends at least `least` digits, with commas between groups of `group` if that is not 0. */
void hr_append_whole_part(hr_buffer *out, const hr_digits *number, int least, int group);
void hr_append_places(hr_buffer *out, const hr_digits *number, int places);

/* The row of a column of floats or doubles. */
static inline double hr_column_real(const hr_column *column, uint32_t row) {
    return column->type->id == HR_FLOAT ? HR_VALUES(column, float)[row]
                                        : HR_VALUES(column, double)[row];
}
