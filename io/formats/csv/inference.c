/* inference.c: the types of CSV samples. Files with headers are merged by name. */
#include <stdio.h>

#include "io/formats/csv/convert.h"
#include "io/formats/csv/layout.h"
#include "io/formats/guess.h"
#include "kernel/data/datetime.h"
#include "kernel/data/number.h"
#include "kernel/data/scan.h"

typedef struct csv_inference {
    hr_inference base;
    hr_csv_options options;
    const hr_time_pattern *date;
} csv_inference;

static size_t count_digits(hr_text *text, size_t *significant) {
    size_t count = 0;
    for (; text->size > 0 && hr_is_digit(text->data[0]); hr_scan_skip(text, 1), count++)
        *significant += *significant > 0 || text->data[0] != '0';
    return count;
}

/* The precision of a number that Java's BigDecimal gives the scale 0. Otherwise 0. */
static size_t whole_precision(hr_text text) {
    size_t precision = 0;
    int64_t exponent = 0;
    (void)hr_scan_minus(&text);
    const size_t whole = count_digits(&text, &precision);
    const size_t fraction = hr_scan_char(&text, '.') ? count_digits(&text, &precision) : 0;
    if (text.size > 0 && (!hr_scan_word(&text, "e") || !hr_parse_int(text, &exponent))) return 0;
    return whole + fraction > 0 && exponent == (int64_t)fraction ? HR_MAX(precision, 1) : 0;
}

/* Spark would also take a time of day alone, as one of today. */
static bool is_timestamp(const csv_inference *self, hr_text text) {
    int64_t time_us;
    const hr_time_pattern *pattern = self->options.shared.timestamp;
    if (pattern != NULL) return hr_time_pattern_parse(pattern, text, &time_us);
    int32_t days;
    return hr_parse_date(text, &days) && hr_parse_timestamp(text, HR_TIMESTAMP, &time_us);
}

static bool see_number(const csv_inference *self, hr_guess *guess, hr_text text) {
    int64_t integer;
    double real;
    const size_t precision = whole_precision(text);
    if (guess->id <= HR_BIGINT && hr_parse_int(text, &integer))
        hr_guess_merge(guess, integer == (int32_t)integer ? HR_INT : HR_BIGINT, 0);
    else if (precision > 0 && precision <= HR_MAX_PRECISION)
        hr_guess_merge(guess, HR_DECIMAL, (int)precision);
    else if (hr_parse_java_double(text, &real) || hr_csv_parse_special(&self->options, text, &real))
        hr_guess_merge(guess, HR_DOUBLE, 0);
    else
        return false;
    return true;
}

/* As in Spark, the types are tried in order, from the one that the column has so far. */
static void see_value(const csv_inference *self, hr_guess *guess, hr_text text) {
    if (guess->id <= HR_DECIMAL && see_number(self, guess, text)) return;
    const hr_csv_options *options = &self->options;
    int64_t days;
    hr_type_id id = HR_STRING;
    if (guess->id <= HR_DATE && options->prefers_date &&
        hr_time_pattern_parse(self->date, text, &days))
        id = HR_DATE;
    else if (is_timestamp(self, text))
        id = HR_TIMESTAMP;
    else if (hr_scan_is_word(text, "true") || hr_scan_is_word(text, "false"))
        id = HR_BOOLEAN;
    /* With a pattern for either, the dates so far would not be read as timestamps. */
    const bool has_pattern = options->shared.date != NULL || options->shared.timestamp != NULL;
    if (guess->id == HR_DATE && id == HR_TIMESTAMP && has_pattern) id = HR_STRING;
    hr_guess_merge(guess, id, 0);
}

static void see_record(const csv_inference *self, const hr_csv_layout *layout,
                       hr_guess *const *guesses, hr_text record, hr_arena *scratch) {
    hr_csv_cursor cursor = hr_csv_cursor_of(record);
    bool goes_on = true;
    for (uint32_t i = 0; goes_on && i < layout->width; i++) {
        hr_csv_field field;
        goes_on = hr_csv_scan(&layout->scanner, &cursor, &field);
        if (guesses[i] == NULL || guesses[i]->id == HR_STRING) continue;
        const hr_text value =
            hr_csv_value(&self->options, &layout->scanner.dialect, &field, scratch);
        if (value.size > 0) see_value(self, guesses[i], value);
    }
}

/* NULL if out of memory. */
static hr_guess **find_columns(csv_inference *self, const hr_csv_layout *layout, bool has_header,
                               hr_arena *scratch) {
    hr_guess **guesses = HR_ARENA_ARRAY(scratch, hr_guess *, layout->width);
    for (uint32_t i = 0; guesses != NULL && i < layout->width; i++) {
        char numbered[16];
        (void)snprintf(numbered, sizeof numbered, "_c%u", i);
        const hr_text name = hr_text_of(has_header ? layout->names[i] : numbered);
        guesses[i] = hr_guess_field(&self->base, &self->base.root, name);
    }
    return guesses;
}

static hr_status see_file(csv_inference *self, hr_text text, bool is_final, hr_arena *scratch,
                          hr_error *err) {
    hr_csv_opening opening;
    HR_TRY(hr_csv_read_opening(&self->options, text, is_final, scratch, &opening, err));
    const hr_csv_layout *layout = &opening.layout;
    if (layout->width == 1 && !self->options.has_separator)
        HR_TRY(hr_csv_check_separator(&opening, 0, err));
    hr_guess **guesses = find_columns(self, layout, self->options.has_header, scratch);
    if (guesses == NULL) return HR_FAIL_MEMORY(err);
    if (layout->width == 0 || !self->base.infers_types) return HR_OK;
    int32_t offsets[2];
    for (size_t cursor = opening.size; hr_csv_split(layout, text, is_final, &cursor, offsets, 1);)
        see_record(self, layout, guesses,
                   (hr_text){text.data + offsets[0], (size_t)(offsets[1] - offsets[0])}, scratch);
    return scratch->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status add_file(hr_inference *base, hr_text text, bool is_final, hr_error *err) {
    hr_arena scratch = {0};
    const hr_status status = see_file((csv_inference *)base, text, is_final, &scratch, err);
    hr_arena_free(&scratch);
    return status;
}

static hr_status start_inference(hr_arena *arena, const hr_option *options, bool reads_files,
                                 csv_inference *self, hr_error *err) {
    self->base = (hr_inference){arena, add_file, .infers_types = true};
    HR_TRY(
        hr_csv_options_parse(arena, options, HR_PATTERN_PARSE, reads_files, &self->options, err));
    self->date = self->options.shared.date;
    if (self->date != NULL) return HR_OK;
    return hr_time_pattern_new(arena, hr_text_of("yyyy-MM-dd"), HR_DATE, HR_PATTERN_PARSE,
                               (hr_zone){0}, &self->date, err);
}

hr_status hr_csv_inference_new(hr_arena *arena, const hr_option *options, bool infers_types,
                               hr_inference **out, hr_error *err) {
    csv_inference *self = HR_ARENA_NEW(arena, csv_inference, 1);
    if (self == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(start_inference(arena, options, true, self, err));
    self->base.infers_types = infers_types;
    *out = &self->base;
    return hr_option_bool(options, "inferSchema", &self->base.infers_types, err);
}

hr_status hr_csv_type_of(hr_arena *arena, hr_text text, const hr_option *options,
                         const hr_type **type, hr_error *err) {
    csv_inference self;
    HR_TRY(start_inference(arena, options, false, &self, err));
    hr_csv_layout layout = {hr_csv_scanner_of(&self.options.dialect)};
    layout.width =
        hr_csv_scan_record(&layout.scanner, text.data, text.data + text.size).field_count;
    hr_guess **guesses = find_columns(&self, &layout, false, arena);
    if (guesses == NULL) return HR_FAIL_MEMORY(err);
    see_record(&self, &layout, guesses, text, arena);
    return hr_inference_finish(&self.base, type, err);
}
