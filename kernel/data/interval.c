/* interval.c: the interval half of datetime.h. */
#include <inttypes.h>

#include "kernel/data/datetime.h"
#include "kernel/data/scan.h"

static const struct {
    const char *name;
    int64_t size;
    char mark; /* What parts it from the unit before. */
    uint8_t most_leading_digits;
} units[] = {
    [HR_UNIT_YEAR] = {"YEAR", 12, 0, 18},
    [HR_UNIT_MONTH] = {"MONTH", 1, '-', 18},
    [HR_UNIT_DAY] = {"DAY", HR_DAY, 0, 9},
    [HR_UNIT_HOUR] = {"HOUR", HR_HOUR, ' ', 10},
    [HR_UNIT_MINUTE] = {"MINUTE", HR_MINUTE, ':', 12},
    [HR_UNIT_SECOND] = {"SECOND", HR_SECOND, ':', 13},
};

int64_t hr_interval_unit_size(hr_interval_unit unit) { return units[unit].size; }

static bool scan_body(hr_text *text, const hr_type *type, hr_int128 *total) {
    const bool negative = hr_scan_minus(text);
    int64_t count;
    if (!hr_scan_digits(text, 1, units[type->first].most_leading_digits, &count)) return false;
    *total = (hr_int128)count * units[type->first].size;
    for (size_t unit = type->first + 1; unit <= type->last; unit++) {
        if (!hr_scan_char(text, units[unit].mark)) return false;
        if (!hr_scan_digits(text, 1, unit == HR_UNIT_MONTH ? 18 : 2, &count)) return false;
        if (count >= units[unit - 1].size / units[unit].size) return false;
        *total += (hr_int128)count * units[unit].size;
    }
    if (type->last == HR_UNIT_SECOND && hr_scan_char(text, '.')) {
        const size_t before = text->size;
        *total += hr_scan_fraction_us(text);
        if (before == text->size || before - text->size > 9) return false;
    }
    if (negative) *total = -*total;
    return true;
}

static bool scan_next_word(hr_text *text, const char *word) {
    return hr_scan_blanks(text) && hr_scan_word(text, word);
}

/* What follows the word INTERVAL. Its units must be the type's. */
static bool scan_literal(hr_text *text, const hr_type *type, hr_int128 *total) {
    if (!hr_scan_blanks(text)) return false;
    const bool negative = hr_scan_minus(text);
    if (!hr_scan_char(text, '\'') || !scan_body(text, type, total) || !hr_scan_char(text, '\''))
        return false;
    if (negative) *total = -*total;
    return scan_next_word(text, units[type->first].name) &&
           (type->first == type->last ||
            (scan_next_word(text, "TO") && scan_next_word(text, units[type->last].name)));
}

bool hr_parse_interval(hr_text text, const hr_type *type, int64_t *value) {
    text = hr_scan_trim(text);
    hr_int128 total;
    const bool read = hr_scan_word(&text, "INTERVAL") ? scan_literal(&text, type, &total)
                                                      : scan_body(&text, type, &total);
    if (!read || text.size > 0 || __builtin_add_overflow(total, 0, value)) return false;
    return type->id == HR_DAY_TIME || (*value >= INT32_MIN && *value <= INT32_MAX);
}

void hr_format_interval(hr_buffer *out, const hr_type *type, int64_t value) {
    assert(type->first <= type->last && type->last <= HR_UNIT_SECOND);
    hr_buffer_string(out, value < 0 ? "INTERVAL '-" : "INTERVAL '");
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (size_t unit = type->first; unit <= type->last; unit++) {
        const uint64_t size = (uint64_t)units[unit].size;
        if (unit != type->first) hr_buffer_char(out, units[unit].mark);
        hr_buffer_printf(out, "%0*" PRIu64, unit >= HR_UNIT_HOUR ? 2 : 1, rest / size);
        rest %= size;
    }
    if (type->last == HR_UNIT_SECOND && rest != 0) {
        int digits = 6;
        for (; rest % 10 == 0; rest /= 10) digits--;
        hr_buffer_printf(out, ".%0*" PRIu64, digits, rest);
    }
    hr_buffer_printf(out, "' %s", units[type->first].name);
    if (type->last != type->first) hr_buffer_printf(out, " TO %s", units[type->last].name);
}
