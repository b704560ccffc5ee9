#include "kernel/data/datetime.h"

#include <endian.h>
#include <inttypes.h>

#include "kernel/data/calendar.h"
#include "kernel/data/scan.h"

#define SECONDS_PER_DAY 86400

/* Reads [sign]yyyy[-m[-d]]. Only a whole date may have text after it. */
static bool scan_date(hr_text *text, size_t most_year_digits, hr_civil_date *date) {
    const bool negative = hr_scan_minus(text);
    int64_t year, month = 1, day = 1;
    if (!hr_scan_digits(text, 4, most_year_digits, &year)) return false;
    if (text->size > 0 && !(hr_scan_char(text, '-') && hr_scan_digits(text, 1, 2, &month)))
        return false;
    if (text->size > 0 && !(hr_scan_char(text, '-') && hr_scan_digits(text, 1, 2, &day)))
        return false;
    *date = (hr_civil_date){(int32_t)(negative ? -year : year), (int32_t)month, (int32_t)day};
    return true;
}

static bool scan_time_mark(hr_text *text) {
    return hr_scan_char(text, 'T') || hr_scan_char(text, ' ');
}

bool hr_parse_date(hr_text text, int32_t *days) {
    text = hr_scan_trim(text);
    hr_civil_date date;
    if (!scan_date(&text, 7, &date) || !hr_date_exists(date)) return false;
    if (text.size > 0 && !scan_time_mark(&text)) return false;
    return !__builtin_add_overflow(hr_date_from_civil(date), 0, days);
}

/* A timestamp as it is written, up to its seconds. */
typedef struct reading {
    hr_civil_date date;
    int64_t hour, minute, second;
    bool dateless;
} reading;

/* Checks eight characters against a pattern of '0' for a digit, and punctuation. `slack` has 0x76
 * under a digit and 0x7f under punctuation: what its difference from the pattern can take without
 * reaching 0x80. Byte i of `*pairs` is then the number that characters i and i + 1 spell. */
static inline bool match_eight(const char *text, const char *pattern, uint64_t slack,
                               uint64_t *pairs) {
    uint64_t got, wanted;
    memcpy(&got, text, 8);
    memcpy(&wanted, pattern, 8);
    const uint64_t digits = le64toh(got ^ wanted);
    *pairs = digits * 10 + (digits >> 8);
    return ((digits | (digits + slack)) & UINT64_C(0x8080808080808080)) == 0;
}

/* Reads exactly yyyy-mm-ddThh:mm:ss, as nearly all data has it, eight characters at a time. */
static inline bool scan_usual_form(hr_text *text, reading *out) {
    const char *at = text->data;
    uint64_t date, time;
    if (text->size < 19 || !match_eight(at, "0000-00-", UINT64_C(0x7f76767f76767676), &date) ||
        !hr_is_digit(at[8]) || !hr_is_digit(at[9]) || (at[10] != 'T' && at[10] != ' ') ||
        !match_eight(at + 11, "00:00:00", UINT64_C(0x76767f76767f7676), &time))
        return false;
    *out = (reading){.date = {(uint8_t)date * 100 + (uint8_t)(date >> 16), (uint8_t)(date >> 40),
                              (at[8] - '0') * 10 + (at[9] - '0')},
                     .hour = (uint8_t)time,
                     .minute = (uint8_t)(time >> 24),
                     .second = (uint8_t)(time >> 48)};
    hr_scan_skip(text, 19);
    return true;
}

/* Reads a date, a time or both, either cut short. Only seconds may have text after them. */
static bool scan_any_form(hr_text *text, reading *out) {
    *out = (reading){.date = {1970, 1, 1}};
    const bool indented = text->size > 0 && hr_is_blank(text->data[0]);
    *text = hr_scan_trim(*text);
    out->dateless = (!indented && hr_scan_char(text, 'T')) ||
                    (text->size > 2 && (text->data[1] == ':' || text->data[2] == ':'));
    if (!out->dateless) {
        if (!scan_date(text, 6, &out->date)) return false;
        if (text->size == 0) return true;
        if (!scan_time_mark(text)) return false;
    }
    if (!hr_scan_digits(text, 1, 2, &out->hour)) return false;
    if (text->size == 0) return true;
    if (!hr_scan_char(text, ':') || !hr_scan_digits(text, 1, 2, &out->minute)) return false;
    return text->size == 0 || (hr_scan_char(text, ':') && hr_scan_digits(text, 1, 2, &out->second));
}

static int64_t today_in(hr_zone zone) {
    const int64_t now_s = hr_floor_div(hr_wall_us(), HR_SECOND);
    return hr_floor_div(now_s + hr_zone_offset_s(zone, now_s, false), SECONDS_PER_DAY);
}

bool hr_parse_timestamp_in(hr_text text, hr_type_id id, hr_zone zone, int64_t *time_us) {
    reading read;
    if (HR_UNLIKELY(!scan_usual_form(&text, &read)) && !scan_any_form(&text, &read)) return false;
    if (!hr_date_exists(read.date) || read.hour > 23 || read.minute > 59 || read.second > 59)
        return false;
    const int64_t fraction_us = hr_scan_char(&text, '.') ? hr_scan_fraction_us(&text) : 0;
    int64_t time_s = hr_date_from_civil(read.date) * SECONDS_PER_DAY +
                     (read.hour * 60 + read.minute) * 60 + read.second;

    const bool in_utc =
        text.size == 0 ? hr_zone_is_utc(zone) : text.size == 1 && text.data[0] == 'Z';
    if (!in_utc || read.dateless) {
        text = hr_scan_trim(text);
        if (text.size > 0 && !hr_parse_zone(text, &zone)) return false;
        if (read.dateless) {
            if (id == HR_TIMESTAMP_NTZ) return false;
            time_s += today_in(zone) * SECONDS_PER_DAY;
        }
        if (id == HR_TIMESTAMP) time_s -= hr_zone_offset_s(zone, time_s, true);
    }
    return !__builtin_add_overflow((hr_int128)time_s * HR_SECOND, fraction_us, time_us);
}

#define PAIRS_OF(tens) \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static inline char *put_pair(char *at, uint32_t value) {
    static const char pairs[] = PAIRS_OF("0") PAIRS_OF("1") PAIRS_OF("2") PAIRS_OF("3")
        PAIRS_OF("4") PAIRS_OF("5") PAIRS_OF("6") PAIRS_OF("7") PAIRS_OF("8") PAIRS_OF("9");
    memcpy(at, pairs + (size_t)value * 2, 2);
    return at + 2;
}

static inline char *put_marked_pair(char *at, char mark, uint32_t value) {
    *at = mark;
    return put_pair(at + 1, value);
}

/* Returns the end of the date, which has room for a time after it and is not yet counted in the
 * buffer's size, or NULL if out of memory. */
static inline char *put_date(hr_buffer *out, int64_t days) {
    const hr_civil_date date = hr_date_to_civil(days);
    const uint32_t year = (uint32_t)date.year;
    if (HR_UNLIKELY(year > 9999)) hr_buffer_printf(out, "%+05" PRId32, date.year);
    char *at = hr_buffer_reserve(out, sizeof "2024-01-02 03:04:05.123+01:00:00");
    if (at == NULL) return NULL;
    if (year <= 9999) at = put_pair(put_pair(at, year / 100), year % 100);
    at = put_marked_pair(at, '-', (uint32_t)date.month);
    return put_marked_pair(at, '-', (uint32_t)date.day);
}

/* As put_date, with the time to six decimals after it. */
static inline char *put_timestamp(hr_buffer *out, int64_t time_us, char mark) {
    char *at = put_date(out, hr_floor_div(time_us, HR_DAY));
    if (at == NULL) return NULL;
    const uint64_t of_day_us = (uint64_t)hr_floor_mod(time_us, HR_DAY);
    const uint32_t seconds = (uint32_t)(of_day_us / HR_SECOND);
    const uint32_t fraction_us = (uint32_t)(of_day_us % HR_SECOND);
    at = put_marked_pair(at, mark, seconds / 3600);
    at = put_marked_pair(at, ':', seconds / 60 % 60);
    at = put_marked_pair(at, ':', seconds % 60);
    at = put_marked_pair(at, '.', fraction_us / 10000);
    return put_pair(put_pair(at, fraction_us / 100 % 100), fraction_us % 100);
}

void hr_format_date(hr_buffer *out, int32_t days) {
    const char *end = put_date(out, days);
    if (end != NULL) out->size = (size_t)(end - out->data);
}

void hr_format_timestamp(hr_buffer *out, int64_t time_us) {
    const char *end = put_timestamp(out, time_us, ' ');
    if (end == NULL) return;
    while (end[-1] == '0') end--;
    out->size = (size_t)(end - out->data) - (end[-1] == '.');
}

void hr_format_timestamp_iso(hr_buffer *out, int64_t time_us) {
    const char *end = put_timestamp(out, time_us, 'T');
    if (end != NULL) out->size = (size_t)(end - out->data) - 3;
}

void hr_format_instant_iso(hr_buffer *out, hr_zone zone, int64_t instant_us) {
    const int64_t offset_us = hr_zone_is_utc(zone) ? 0 : hr_zone_offset_us(zone, instant_us, false);
    char *end = put_timestamp(out, hr_add_saturating(instant_us, offset_us), 'T');
    if (end == NULL) return;
    end -= 3;
    const uint32_t size_s = (uint32_t)((offset_us < 0 ? -offset_us : offset_us) / HR_SECOND);
    if (size_s == 0) {
        *end++ = 'Z';
    } else {
        end = put_marked_pair(end, offset_us < 0 ? '-' : '+', size_s / 3600);
        end = put_marked_pair(end, ':', size_s / 60 % 60);
        if (size_s % 60 != 0) end = put_marked_pair(end, ':', size_s % 60);
    }
    out->size = (size_t)(end - out->data);
}
