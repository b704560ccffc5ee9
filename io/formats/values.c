#include "io/formats/values.h"

#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/scan.h"

/* `text` without the first `limit` occurrences of `part`. */
static hr_text remove_part(hr_text text, const char *part, size_t limit, hr_buffer *kept) {
    hr_text rest = text;
    const char *found = memmem(rest.data, rest.size, part, strlen(part));
    if (found == NULL) return rest;
    kept->size = 0;
    for (; found != NULL && limit > 0; limit--) {
        hr_buffer_append(kept, rest.data, (size_t)(found - rest.data));
        hr_scan_skip(&rest, (size_t)(found - rest.data) + strlen(part));
        found = memmem(rest.data, rest.size, part, strlen(part));
    }
    hr_buffer_append(kept, rest.data, rest.size);
    return kept->failed ? text : (hr_text){kept->data, kept->size};
}

bool hr_read_decimal(hr_text text, hr_buffer *scratch, hr_builder *out) {
    hr_int128 number;
    if (hr_parse_decimal(text, out->type, &number) != HR_DECIMAL_OK &&
        hr_parse_decimal(remove_part(text, ",", SIZE_MAX, scratch), out->type, &number) !=
            HR_DECIMAL_OK)
        return false;
    hr_builder_fixed(out, &number, sizeof number);
    return true;
}

/* For dates and timestamps, Spark also tries what its first versions wrote, with a stray "GMT". */
bool hr_read_date(hr_text text, hr_buffer *scratch, hr_builder *out) {
    int32_t days;
    if (!hr_parse_date(text, &days) && !hr_parse_date(remove_part(text, "GMT", 1, scratch), &days))
        return false;
    hr_builder_int32(out, days);
    return true;
}

bool hr_read_timestamp(hr_text text, hr_zone zone, hr_buffer *scratch, hr_builder *out) {
    int64_t time_us;
    if (!hr_parse_timestamp_in(text, HR_TIMESTAMP, zone, &time_us) &&
        !hr_parse_timestamp_in(remove_part(text, "GMT", 1, scratch), HR_TIMESTAMP, zone, &time_us))
        return false;
    hr_builder_int64(out, time_us);
    return true;
}

/* In a valid timestamp, a zone is whatever follows the minutes and is no part of a time. */
static bool has_zone(hr_text timestamp) {
    timestamp = hr_scan_trim(timestamp);
    bool past_hour = false;
    for (size_t i = 0; i < timestamp.size; i++) {
        const char c = timestamp.data[i];
        if (c == ':') past_hour = true;
        if (past_hour && !hr_is_digit(c) && c != ':' && c != '.') return true;
    }
    return false;
}

bool hr_read_timestamp_ntz(hr_text text, hr_builder *out) {
    int64_t time_us;
    if (has_zone(text) || !hr_parse_timestamp(text, HR_TIMESTAMP_NTZ, &time_us)) return false;
    hr_builder_int64(out, time_us);
    return true;
}

bool hr_read_by_pattern(hr_text text, const hr_time_pattern *pattern, hr_builder *out) {
    int64_t time;
    if (text.size == 0 || !hr_time_pattern_parse(pattern, text, &time)) return false;
    hr_builder_integer(out, time);
    return true;
}

bool hr_read_interval(hr_text text, hr_builder *out) {
    int64_t length;
    if (!hr_parse_interval(text, out->type, &length)) return false;
    hr_builder_integer(out, length);
    return true;
}
