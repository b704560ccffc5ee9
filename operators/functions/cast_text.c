/* cast_text.c: casts from and to strings. */
#include <math.h>

#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/display.h"
#include "kernel/data/number.h"
#include "kernel/data/scan.h"
#include "operators/functions/cast.h"

static bool parse_boolean(hr_text text, uint64_t *bits, uint32_t row) {
    static const char *const words[] = {"false", "true", "f", "t", "0", "1", "no", "yes", "n", "y"};
    text = hr_scan_trim(text);
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        if (!hr_scan_is_word(text, words[i])) continue;
        hr_bit_put(bits, row, i % 2);
        return true;
    }
    return false;
}

/* Spark's own words, beyond Java's. */
static bool parse_special_real(hr_text text, float *value) {
    text = hr_scan_trim_as_java(text);
    *value = NAN;
    if (hr_scan_is_word(text, "nan")) return true;
    *value = hr_scan_minus(&text) ? -INFINITY : INFINITY;
    return hr_scan_is_word(text, "inf") || hr_scan_is_word(text, "infinity");
}

#define DEFINE_PARSE_REAL(Real)                                \
    static bool parse_##Real(hr_text text, Real *value) {      \
        if (hr_parse_java_##Real(text, value)) return true;    \
        float special;                                         \
        if (!parse_special_real(text, &special)) return false; \
        *value = special;                                      \
        return true;                                           \
    }

DEFINE_PARSE_REAL(float)
DEFINE_PARSE_REAL(double)

/* `accepts` reads `text`, and stores the value of `row`. */
#define PARSE_EACH(accepts)                                           \
    HR_FOR_EACH_SET (row, cast->valid, cast->rows) {                  \
        const hr_text text = hr_column_text(cast->from, row);         \
        if (!(accepts)) hr_cast_reject(cast, row, HR_CAST_MALFORMED); \
    }

static void parse_decimals(hr_cast *cast, hr_int128 *out) {
    HR_FOR_EACH_SET (row, cast->valid, cast->rows) {
        const hr_text text = hr_scan_trim_as_java(hr_column_text(cast->from, row));
        const hr_decimal_text read = hr_parse_decimal(text, cast->to, &out[row]);
        if (read != HR_DECIMAL_OK)
            hr_cast_reject(cast, row,
                           read == HR_DECIMAL_OVERFLOW ? HR_CAST_OVERFLOW : HR_CAST_MALFORMED);
    }
}

static void parse_integers(hr_cast *cast, void *values) {
    int64_t *wide = hr_cast_wide(cast, values);
    if (wide == NULL) return;
    memset(wide, 0, cast->rows * sizeof *wide);
    if (hr_type_is_integer(cast->to)) {
        PARSE_EACH(hr_parse_int(hr_scan_trim(text), &wide[row]))
    } else {
        PARSE_EACH(hr_parse_interval(text, cast->to, &wide[row]))
    }
    hr_cast_narrow(cast, wide, values, HR_CAST_MALFORMED);
}

void hr_cast_parse(hr_cast *cast, void *values) {
    const hr_type_id id = cast->to->id;
    memset(values, 0, cast->rows * hr_type_width(cast->to));
    switch (id) {
    case HR_BOOLEAN: PARSE_EACH(parse_boolean(text, values, row)) break;
    case HR_FLOAT: PARSE_EACH(parse_float(text, (float *)values + row)) break;
    case HR_DOUBLE: PARSE_EACH(parse_double(text, (double *)values + row)) break;
    case HR_DECIMAL: parse_decimals(cast, values); break;
    case HR_DATE: PARSE_EACH(hr_parse_date(text, (int32_t *)values + row)) break;
    case HR_TIMESTAMP:
    case HR_TIMESTAMP_NTZ:
        PARSE_EACH(hr_parse_timestamp_in(text, id, cast->zone, (int64_t *)values + row)) break;
    default: parse_integers(cast, values);
    }
}

const hr_column *hr_cast_format(const hr_cast *cast) {
    hr_builder *builder = hr_builder_new(cast->arena, cast->to, &hr_usage_all, cast->rows);
    if (builder == NULL) return NULL;
    const hr_formatter format = hr_formatter_of(cast->from->type);
    for (uint32_t row = 0; row < cast->rows; row++) {
        if (hr_mask_has(cast->valid, row)) format(&builder->bytes, cast->from, row);
        hr_builder_end_bytes(builder);
    }
    return hr_column_view(cast->arena, hr_builder_finish(builder), cast->to, cast->valid);
}
