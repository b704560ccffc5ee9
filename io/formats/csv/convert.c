#include "io/formats/csv/convert.h"

#include <math.h>

#include "io/formats/json/text.h"
#include "io/formats/values.h"
#include "kernel/data/number.h"
#include "kernel/data/scan.h"

#define SHORT_TEXT_BYTES 32

/* Up to eight digits at once. */
HR_CSV_INLINE bool parse_short_integer(hr_text text, int64_t *value) {
    if (text.size - 1 >= 8) return false;
    uint64_t word;
    memcpy(&word, text.data, sizeof word);
    word = (le64toh(word) ^ UINT64_C(0x3030303030303030)) << (8 * (8 - text.size));
    if (((word | (word + UINT64_C(0x7676767676767676))) & UINT64_C(0x8080808080808080)) != 0)
        return false;
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    *value = (int64_t)((word * 10000 + (word >> 32)) & UINT32_MAX);
    return true;
}

/* `width` is the type's. */
HR_CSV_INLINE bool read_integer(hr_text text, size_t width, hr_builder *out) {
    int64_t number;
    if (!parse_short_integer(text, &number) && !hr_parse_int(text, &number)) return false;
    const int64_t most = INT64_MAX >> (64 - 8 * width);
    if (number > most || number < -most - 1) return false;
    if (width == 8)
        hr_builder_int64(out, number);
    else if (width == 4)
        hr_builder_int32(out, (int32_t)number);
    else
        hr_builder_integer(out, number);
    return true;
}

static bool read_boolean(hr_text text, hr_builder *out) {
    uint64_t word;
    memcpy(&word, text.data, sizeof word);
    word |= UINT64_C(0x2020202020202020);
    const bool is_true = (text.size == 4) & (memcmp(&word, "true", 4) == 0);
    const bool is_false = (text.size == 5) & (memcmp(&word, "false", 5) == 0);
    if (is_true == is_false) return false;
    hr_builder_bool(out, is_true);
    return true;
}

bool hr_csv_parse_special(const hr_csv_options *options, hr_text text, double *value) {
    if (hr_text_equal(text, options->nan_value))
        *value = NAN;
    else if (hr_text_equal(text, options->negative_infinity))
        *value = -INFINITY;
    else if (hr_text_equal(text, options->positive_infinity))
        *value = INFINITY;
    else
        return false;
    return true;
}

/* Whether an option gives a meaning to a text that would otherwise be a number. */
static bool has_numeric_special(const hr_csv_options *options) {
    double ignored;
    return hr_parse_double(options->nan_value, &ignored) ||
           hr_parse_double(options->positive_infinity, &ignored) ||
           hr_parse_double(options->negative_infinity, &ignored);
}

#define DEFINE_READ_REAL(Real)                                                          \
    static bool read_##Real(const hr_csv_options *options, bool is_usual, hr_text text, \
                            hr_builder *out) {                                          \
        Real number;                                                                    \
        double special;                                                                 \
        if (!is_usual || !hr_parse_##Real(text, &number)) {                             \
            if (hr_csv_parse_special(options, text, &special))                          \
                number = (Real)special;                                                 \
            else if (!hr_parse_java_##Real(text, &number))                              \
                return false;                                                           \
        }                                                                               \
        hr_builder_fixed(out, &number, sizeof number);                                  \
        return true;                                                                    \
    }

DEFINE_READ_REAL(float)
DEFINE_READ_REAL(double)

static bool read_invalid_string(hr_text text, hr_builder *out) {
    hr_json_copy_valid(&out->bytes, text);
    hr_builder_end_bytes(out);
    return true;
}

static void copy_bytes(const hr_csv_cells *cells, hr_builder *out) {
    size_t total = 0;
    for (uint32_t row = 0; row < cells->count; row++) total += cells->values[row].size;
    if (hr_buffer_reserve(&out->bytes, total + SHORT_TEXT_BYTES) == NULL) return;
    for (uint32_t row = 0; row < cells->count; row++) {
        const hr_text text = cells->values[row];
        if (HR_UNLIKELY(text.data == NULL)) {
            hr_builder_null(out);
            continue;
        }
        char *to = out->bytes.data + out->bytes.size;
        if (HR_LIKELY(text.size <= SHORT_TEXT_BYTES))
            memcpy(to, text.data, SHORT_TEXT_BYTES);
        else
            memcpy(to, text.data, text.size);
        out->bytes.size += text.size;
        hr_builder_end_bytes(out);
    }
}

/* `appends` reads `text`. */
#define CONVERT_EACH(appends)                                    \
    for (uint32_t row = 0; row < cells->count; row++) {          \
        const hr_text text = cells->values[row];                 \
        if (HR_LIKELY(text.data != NULL && (appends))) continue; \
        all_fit &= text.data == NULL;                            \
        hr_builder_null(out);                                    \
    }

static bool convert_numbers(const hr_csv_cells *cells, hr_buffer *scratch, hr_builder *out) {
    const hr_csv_options *options = cells->options;
    const bool is_usual = hr_type_is_floating(out->type) && !has_numeric_special(options);
    bool all_fit = true;
    switch (out->type->id) {
    case HR_INT: CONVERT_EACH(read_integer(text, 4, out)) break;
    case HR_BIGINT: CONVERT_EACH(read_integer(text, 8, out)) break;
    case HR_FLOAT: CONVERT_EACH(read_float(options, is_usual, text, out)) break;
    case HR_DOUBLE: CONVERT_EACH(read_double(options, is_usual, text, out)) break;
    case HR_DECIMAL: CONVERT_EACH(hr_read_decimal(text, scratch, out)) break;
    default: CONVERT_EACH(read_integer(text, hr_type_width(out->type), out))
    }
    return all_fit;
}

bool hr_csv_convert(const hr_csv_cells *cells, hr_builder *out) {
    hr_buffer scratch = {.arena = out->arena};
    if (hr_type_is_numeric(out->type)) return convert_numbers(cells, &scratch, out);
    bool all_fit = true;
    const hr_time_pattern *pattern = hr_format_pattern_for(&cells->options->shared, out->type);
    if (pattern != NULL) {
        CONVERT_EACH(hr_read_by_pattern(text, pattern, out))
        return all_fit;
    }
    if (out->type->id == HR_BINARY || (out->type->id == HR_STRING && cells->is_utf8)) {
        copy_bytes(cells, out);
        return true;
    }
    switch (out->type->id) {
    case HR_BOOLEAN: CONVERT_EACH(read_boolean(text, out)) break;
    case HR_DATE: CONVERT_EACH(hr_read_date(text, &scratch, out)) break;
    case HR_TIMESTAMP:
        CONVERT_EACH(hr_read_timestamp(text, cells->options->shared.zone, &scratch, out)) break;
    case HR_TIMESTAMP_NTZ: CONVERT_EACH(hr_read_timestamp_ntz(text, out)) break;
    case HR_STRING: CONVERT_EACH(read_invalid_string(text, out)) break;
    default: CONVERT_EACH(hr_read_interval(text, out))
    }
    return all_fit;
}
