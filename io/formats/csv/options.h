/* options.h: Spark's CSV options. As there, reading and writing each accept the other's. */
#pragma once

#include "io/formats/csv/scan.h"
#include "io/formats/options.h"

typedef enum hr_csv_matching {
    HR_CSV_MATCH_BEST,  /* The default: by name, or by position if columns were only renamed. */
    HR_CSV_BY_POSITION, /* enforceSchema => true */
    HR_CSV_BY_NAME,     /* enforceSchema => false */
} hr_csv_matching;

typedef struct hr_csv_options {
    hr_format_options shared;
    hr_csv_dialect dialect;
    bool has_separator; /* It was given. */
    bool has_header, prefers_date, quotes_all, escapes_quotes;
    bool guesses_header; /* With `has_header`: only if it names a column of the schema. */
    hr_csv_matching matching;
    int64_t skipped_rows;
    /* Each may be read HR_PADDING too far. */
    hr_text null_value, empty_value, nan_value, positive_infinity, negative_infinity;
    hr_text line_end; /* For writing. */
} hr_csv_options;

/* Some defaults depend on `use`. Outside files, line ends are ordinary characters. */
hr_status hr_csv_options_parse(hr_arena *arena, const hr_option *list, hr_pattern_use use,
                               bool is_for_files, hr_csv_options *out, hr_error *err);
