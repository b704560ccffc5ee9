/* spelling.h: how literals and operators are written, in column names and in explain. */
#pragma once

#include "kernel/data/column.h"

/* The first row of `value`. Spark's column names leave a string bare; `quoted` escapes it. */
void hr_spell_literal(hr_buffer *out, const hr_column *value, bool quoted);

/* The text before the first argument, between arguments, and after the last. */
typedef struct hr_spelling {
    const char *function, *open, *separator, *close;
    const char *first_separator; /* NULL if it is like the others. */
} hr_spelling;

/* NULL if the function is written name(a, b). */
const hr_spelling *hr_spelling_of(const char *function);
/* What comes before argument `index` of `count`. A NULL `spelling` is that of a plain call. */
const char *hr_spelling_before(const hr_spelling *spelling, uint32_t index, uint32_t count);
