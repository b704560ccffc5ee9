/* layout.h: the insides of a CSV decoder, and of what it learns from the start of a file. */
#pragma once

#include "io/formats/csv/decoder.h"
#include "io/formats/csv/options.h"

struct hr_csv_layout {
    hr_csv_scanner scanner;
    uint32_t width;           /* How many fields a record should have. */
    const uint32_t *fields;   /* For each: its field of the schema, or HR_NO_FIELD. */
    const char *const *names; /* For each, if there is a header. */
};

struct hr_csv_decoder {
    const hr_type *type;
    hr_csv_options options;
    hr_decode_policy policy;
    hr_csv_layout plain;      /* For records in the schema's order. */
    const hr_field **by_name; /* The fields that hold data, sorted without regard to case. */
};

/* Sets `plain` and `by_name`. False if out of memory. */
bool hr_csv_index_fields(hr_arena *arena, hr_csv_decoder *decoder);

/* The start of a file, as far as it can be read without a schema. */
typedef struct hr_csv_opening {
    hr_csv_layout
        layout;    /* Of the first record, without fields. The width is 0 if it is missing. */
    hr_text first; /* That record. */
    size_t size;   /* Of all that precedes the first record of data. */
    bool is_complete;
} hr_csv_opening;

/* The first record gives the names, as Spark makes them distinct, even if it is no header. */
hr_status hr_csv_read_opening(const hr_csv_options *options, hr_text text, bool is_final,
                              hr_arena *arena, hr_csv_opening *out, hr_error *err);

/* Fails if another usual separator would give the first record `wanted` fields or, if that is 0,
 * several. */
hr_status hr_csv_check_separator(const hr_csv_opening *opening, uint32_t wanted, hr_error *err);

/* The value of a field, with a NULL pointer for a NULL. */
HR_CSV_INLINE hr_text hr_csv_value(const hr_csv_options *options, const hr_csv_dialect *dialect,
                                   const hr_csv_field *field, hr_arena *arena) {
    const hr_text null = {NULL, 0};
    hr_text text = field->text;
    if (HR_UNLIKELY(field->spelling > HR_CSV_QUOTED)) {
        const hr_csv_field copy = *field;
        text = hr_csv_unquote(dialect, &copy, arena);
    }
    if (text.size == 0) {
        if (field->spelling == HR_CSV_BARE) return null;
        text = options->empty_value;
    }
    return hr_text_equal(text, options->null_value) ? null : text;
}
