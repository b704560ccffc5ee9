#include "kernel/data/time_pattern.h"

#include "kernel/data/calendar.h"
#include "kernel/data/scan.h"

#define MAX_OPTIONAL_DEPTH 16
#define MAX_DIGITS 18
#define ABSENT INT64_MIN

/* In order: parts of a date, of a time of day, and the zone. */
typedef enum field {
    YEAR,
    QUARTER,
    MONTH,
    DAY,
    DAY_OF_YEAR,
    WEEKDAY,
    ALIGNED_WEEKDAY, /* In weeks that start on the first of the month. */
    HALF_DAY,
    HOUR,
    HOUR_OF_HALF,
    MINUTE,
    SECOND,
    NANOSECOND,
    OFFSET,
    FIELD_COUNT,
} field;

typedef struct letter {
    char name;
    field field;
    size_t most; /* Repeats. */
    bool parses;
    int64_t low, high;
    int64_t zero_as;          /* Clocks show hour 0 as 12 or 24. */
    const char *const *names; /* Of the values from `low` on. */
} letter;

static const char *const months[] = {"January",   "February", "March",    "April",
                                     "May",       "June",     "July",     "August",
                                     "September", "October",  "November", "December"};
static const char *const weekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                       "Friday", "Saturday", "Sunday"};
static const char *const quarters[] = {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"};
static const char *const short_quarters[] = {"Q1", "Q2", "Q3", "Q4"};
static const char *const halves[] = {"AM", "PM"};

static const letter letters[] = {
    {'y', YEAR, 6, true, -999999999, 999999999},
    {'Q', QUARTER, 4, false, 1, 4, .names = quarters},
    {'q', QUARTER, 4, false, 1, 4, .names = quarters},
    {'M', MONTH, 4, true, 1, 12, .names = months},
    {'L', MONTH, 4, true, 1, 12, .names = months},
    {'d', DAY, 2, true, 1, 31},
    {'D', DAY_OF_YEAR, 3, true, 1, 366},
    {'E', WEEKDAY, 4, false, 1, 7, .names = weekdays},
    {'F', ALIGNED_WEEKDAY, 1, false, 1, 7},
    {'a', HALF_DAY, 1, true, 0, 1, .names = halves},
    {'H', HOUR, 2, true, 0, 23},
    {'k', HOUR, 2, true, 1, 24, .zero_as = 24},
    {'K', HOUR_OF_HALF, 2, true, 0, 11},
    {'h', HOUR_OF_HALF, 2, true, 1, 12, .zero_as = 12},
    {'m', MINUTE, 2, true, 0, 59},
    {'s', SECOND, 2, true, 0, 59},
    {'S', NANOSECOND, 9, true, 0, 999999999},
    {'X', OFFSET, 5, true},
    {'x', OFFSET, 5, true},
    {'Z', OFFSET, 5, true},
    {'O', OFFSET, 4, false},
    {'V', OFFSET, 2, true},
    {'z', OFFSET, 4, false},
};

typedef enum step_kind { LITERAL, NUMBER, FRACTION, NAME, ZONE, OPTIONAL } step_kind;

typedef struct step {
    step_kind kind;
    const letter *letter;
    size_t count;      /* Of the letter's repeats. OPTIONAL: of the steps after it that it holds. */
    hr_text text;      /* LITERAL. ZONE: how UTC is spelt. */
    size_t max_digits; /* NUMBER, FRACTION. */
} step;

struct hr_time_pattern {
    hr_type_id id;
    hr_pattern_use use;
    hr_zone zone;
    const step *steps, *end;
};

/* Compiling. */

static hr_status refuse(hr_text part, const char *error_class, const char *why, hr_error *err) {
    return HR_FAIL_QUERY(err, hr_nowhere(), error_class, "\"%.*s\" in the datetime pattern %s",
                         (int)HR_MIN(part.size, 100), part.data, why);
}

/* Spark's class for an invalid pattern that it accepted before version 3. */
#define ONCE_VALID "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION"
#define UNSUPPORTED "UNSUPPORTED_FEATURE"
#define NEVER_VALID "INVALID_DATETIME_PATTERN.WITH_SUGGESTION"

/* NULL if there is no such form. */
static const char *spell_utc(char name, size_t count) {
    switch (name) {
    case 'X': return "Z";
    case 'x': return count == 1 ? "+00" : count % 2 == 0 ? "+0000" : "+00:00";
    case 'Z': return count < 4 ? "+0000" : count == 4 ? "GMT" : "Z";
    case 'O': return count == 1 || count == 4 ? "GMT" : NULL;
    case 'V': return count == 2 ? "UTC" : NULL;
    default: return count < 4 ? "UTC" : "Coordinated Universal Time";
    }
}

static hr_status compile_letters(hr_text run, hr_type_id id, hr_pattern_use use, step *out,
                                 hr_error *err) {
    const char name = run.data[0];
    const size_t count = run.size;
    const letter *found = letters;
    while (found < letters + HR_COUNT_OF(letters) && found->name != name) found++;
    if (name == 'G') return refuse(run, UNSUPPORTED, "is not supported", err);
    if (found == letters + HR_COUNT_OF(letters) || count > found->most)
        return refuse(run, strchr("yYMLdDEFwWuaHkKhmszZ", name) != NULL ? ONCE_VALID : NEVER_VALID,
                      "is not valid", err);
    if (use != HR_PATTERN_FORMAT && (name == 'E' || name == 'F'))
        return refuse(run, ONCE_VALID, "is only for writing", err);
    if (use != HR_PATTERN_FORMAT && (!found->parses || (name == 'Z' && count == 4)))
        return refuse(run, UNSUPPORTED, "is not supported for parsing", err);
    if (use == HR_PATTERN_FORMAT && id != HR_TIMESTAMP &&
        found->field >= (id == HR_DATE ? HALF_DAY : OFFSET))
        return refuse(run, UNSUPPORTED, "asks for a part that the type does not have", err);

    *out = (step){NUMBER, found, count, .max_digits = count};
    if (found->field == OFFSET) {
        const char *utc = spell_utc(name, count);
        if (utc == NULL) return refuse(run, NEVER_VALID, "is not valid", err);
        out->kind = ZONE;
        out->text = hr_text_of(utc);
    } else if (found->field == NANOSECOND) {
        out->kind = FRACTION;
    } else if (name == 'a' || name == 'E' || (found->names != NULL && count > 2)) {
        out->kind = NAME;
    } else if (count == 1 || (name == 'y' && count != 2)) {
        out->max_digits = MAX_DIGITS;
    } else if (name == 'D') {
        out->max_digits = 3;
    }
    return HR_OK;
}

/* Reads what follows an opening quote. Two quotes stand for one, outside quotes as well. */
static hr_status compile_quoted(hr_arena *arena, hr_text *text, step *out, hr_error *err) {
    const hr_text whole = {text->data - 1, text->size + 1};
    hr_buffer literal = {.arena = arena};
    while (!hr_scan_char(text, '\'') || (text->size > 0 && text->data[0] == '\'')) {
        if (text->size == 0) return refuse(whole, NEVER_VALID, "has no closing quote", err);
        hr_buffer_char(&literal, text->data[0]);
        hr_scan_skip(text, 1);
    }
    if (literal.size == 0) hr_buffer_char(&literal, '\'');
    *out = (step){LITERAL, .text = {literal.data, literal.size}};
    return literal.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_time_pattern_new(hr_arena *arena, hr_text text, hr_type_id id, hr_pattern_use use,
                              hr_zone zone, const hr_time_pattern **out, hr_error *err) {
    hr_time_pattern *pattern = HR_ARENA_NEW(arena, hr_time_pattern, 1);
    step *steps = HR_ARENA_NEW(arena, step, text.size);
    text.data = hr_arena_string(arena, text);
    if (pattern == NULL || steps == NULL || text.data == NULL) return HR_FAIL_MEMORY(err);

    step *next = steps, *open[MAX_OPTIONAL_DEPTH];
    size_t depth = 0;
    while (text.size > 0) {
        const char c = text.data[0];
        hr_text part = {text.data, 1};
        hr_scan_skip(&text, 1);
        if (c == '{' || c == '}' || c == '#' || (c == ']' && depth == 0))
            return refuse(part, ONCE_VALID, "must be put in single quotes", err);
        if (c == ']') {
            depth--;
            continue;
        }
        for (size_t i = 0; i < depth; i++) open[i]->count++;
        if (c == '[') {
            if (depth == MAX_OPTIONAL_DEPTH)
                return refuse(part, UNSUPPORTED, "is nested too deeply", err);
            next->kind = OPTIONAL;
            open[depth++] = next;
        } else if (c == '\'') {
            HR_TRY(compile_quoted(arena, &text, next, err));
        } else if ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') {
            while (hr_scan_char(&text, c)) part.size++;
            HR_TRY(compile_letters(part, id, use, next, err));
            if (c == 'z' && !hr_zone_is_utc(zone))
                return refuse(part, UNSUPPORTED, "is only supported in UTC: write VV or XXX", err);
        } else {
            *next = (step){LITERAL, .text = part};
        }
        next++;
    }
    *pattern = (hr_time_pattern){id, use, id == HR_TIMESTAMP ? zone : (hr_zone){0}, steps, next};
    *out = pattern;
    return HR_OK;
}

/* What formatting and parsing share. */

static hr_text name_of(const step *at, int64_t value) {
    const bool is_short = at->count < 4;
    const char *const *names =
        is_short && at->letter->field == QUARTER ? short_quarters : at->letter->names;
    hr_text name = hr_text_of(names[value - at->letter->low]);
    if (is_short) name.size = HR_MIN(name.size, 3);
    return name;
}

static bool is_short_year(const step *at) { return at->letter->field == YEAR && at->count == 2; }

/* Such a year has a plus sign if, and only if, it has more digits than the pattern has letters. */
static bool is_padded_year(const step *at) { return at->letter->field == YEAR && at->count >= 4; }

static int64_t days_of(int64_t year, int64_t month, int64_t day) {
    return hr_date_from_civil((hr_civil_date){(int32_t)year, (int32_t)month, (int32_t)day});
}

/* Formatting. */

static void format_number(hr_buffer *out, const step *at, int64_t value) {
    char digits[MAX_DIGITS];
    if (at->kind == FRACTION)
        for (size_t i = at->count; i < 9; i++) value /= 10;
    if (value == 0) value = at->letter->zero_as;
    int64_t rest = value < 0 ? -value : value;
    size_t size = 0;
    for (; size < at->count || (rest > 0 && size < at->max_digits); rest /= 10)
        digits[MAX_DIGITS - ++size] = (char)('0' + rest % 10);
    if (value < 0 && !is_short_year(at))
        hr_buffer_char(out, '-');
    else if (is_padded_year(at) && size > at->count)
        hr_buffer_char(out, '+');
    hr_buffer_append(out, digits + MAX_DIGITS - size, size);
}

static void format_offset_part(hr_buffer *out, char mark, int64_t value, bool is_padded) {
    if (mark != '\0') hr_buffer_char(out, mark);
    if (is_padded || value > 9) hr_buffer_char(out, (char)('0' + value / 10));
    hr_buffer_char(out, (char)('0' + value % 10));
}

/* The forms are +HH[mm], +HHmm, +HH:mm, +HHmm[ss] and +HH:mm[:ss]. */
static size_t offset_form(const step *at) {
    if (at->letter->name == 'X' || at->letter->name == 'x') return at->count;
    return at->letter->name == 'Z' && at->count < 4 ? 2 : 5;
}

static void format_zone(hr_buffer *out, const step *at, hr_zone zone, int64_t offset_s) {
    const char name = at->letter->name;
    const size_t form = offset_form(at);
    const int64_t size_s = offset_s < 0 ? -offset_s : offset_s;
    if (name == 'V' && zone.region != NULL) {
        hr_buffer_string(out, zone.region->name);
        return;
    }
    if (size_s == 0 || (size_s < 60 && form < 4)) {
        hr_buffer_append(out, at->text.data, at->text.size);
        return;
    }
    if (name == 'O' || (name == 'Z' && at->count == 4)) hr_buffer_string(out, "GMT");
    const bool is_short = name == 'O' && at->count == 1;
    const char colon = form == 3 || form == 5 ? ':' : '\0';
    format_offset_part(out, offset_s < 0 ? '-' : '+', size_s / 3600, !is_short);
    if (is_short ? size_s % 3600 != 0 : form > 1 || size_s % 3600 >= 60)
        format_offset_part(out, colon, size_s / 60 % 60, true);
    if (form > 3 && size_s % 60 != 0) format_offset_part(out, colon, size_s % 60, true);
}

void hr_time_pattern_format(const hr_time_pattern *pattern, hr_buffer *out, int64_t value) {
    const int64_t offset_us = hr_zone_offset_us(pattern->zone, value, false);
    value = hr_add_saturating(value, offset_us);
    const int64_t days = pattern->id == HR_DATE ? value : hr_floor_div(value, HR_DAY);
    const int64_t time_us = pattern->id == HR_DATE ? 0 : hr_floor_mod(value, HR_DAY);
    const hr_civil_date date = hr_date_to_civil(days);
    const int64_t values[FIELD_COUNT] = {
        [YEAR] = date.year,
        [QUARTER] = (date.month + 2) / 3,
        [MONTH] = date.month,
        [DAY] = date.day,
        [DAY_OF_YEAR] = days - days_of(date.year, 1, 1) + 1,
        [WEEKDAY] = hr_weekday(days) + 1,
        [ALIGNED_WEEKDAY] = (date.day - 1) % 7 + 1,
        [HALF_DAY] = time_us / HR_HOUR / 12,
        [HOUR] = time_us / HR_HOUR,
        [HOUR_OF_HALF] = time_us / HR_HOUR % 12,
        [MINUTE] = time_us / HR_MINUTE % 60,
        [SECOND] = time_us / HR_SECOND % 60,
        [NANOSECOND] = time_us % HR_SECOND * 1000,
    };
    for (const step *at = pattern->steps; at < pattern->end; at++) {
        if (at->kind == NUMBER || at->kind == FRACTION) {
            format_number(out, at, values[at->letter->field]);
        } else if (at->kind == ZONE) {
            format_zone(out, at, pattern->zone, offset_us / HR_SECOND);
        } else {
            const hr_text text =
                at->kind == NAME ? name_of(at, values[at->letter->field]) : at->text;
            hr_buffer_append(out, text.data, text.size);
        }
    }
}

/* Parsing. */

typedef struct reading {
    hr_text rest;
    int64_t values[FIELD_COUNT];
    const hr_region *region; /* Named in the text. OFFSET is then 0. */
    bool invalid;            /* A value was out of range, which is no mere failure to match. */
} reading;

static bool scan_ignoring_case(hr_text *text, hr_text wanted) {
    if (text->size < wanted.size) return false;
    for (size_t i = 0; i < wanted.size; i++)
        if (text->data[i] != wanted.data[i] && strncasecmp(&text->data[i], &wanted.data[i], 1) != 0)
            return false;
    hr_scan_skip(text, wanted.size);
    return true;
}

/* In "yyyyMMdd" the year leaves four digits to the numbers of fixed width that follow it. */
static size_t digits_reserved(const step *at, const step *end) {
    size_t reserved = 0;
    if (at->kind != NUMBER || at->count == at->max_digits) return 0;
    for (at++; at < end && (at->kind == NUMBER || (at->kind == FRACTION && at->count == 1)) &&
               at->count == at->max_digits;
         at++)
        reserved += at->count;
    return reserved;
}

static bool scan_number(hr_text *text, const step *at, const step *end, int64_t *value) {
    const bool negative = at->max_digits == MAX_DIGITS && hr_scan_char(text, '-');
    const bool plus = !negative && is_padded_year(at) && hr_scan_char(text, '+');
    const size_t least = at->kind == FRACTION ? 1 : at->count, reserved = digits_reserved(at, end);
    size_t found = 0;
    while (found < text->size && found < at->max_digits + reserved &&
           hr_is_digit(text->data[found]))
        found++;
    if (found < least) return false;
    const size_t size = found > least + reserved ? found - reserved : least;
    *value = 0;
    for (size_t i = 0; i < size; i++) *value = *value * 10 + (text->data[i] - '0');
    hr_scan_skip(text, size);

    if (at->kind == FRACTION)
        for (size_t i = size; i < 9; i++) *value *= 10;
    if (is_short_year(at)) *value += 2000;
    if (!negative) return !is_padded_year(at) || plus == (size > at->count);
    *value = -*value;
    return *value != 0;
}

static bool scan_name(hr_text *text, const step *at, int64_t *value) {
    for (*value = at->letter->low; *value <= at->letter->high; ++*value)
        if (scan_ignoring_case(text, name_of(at, *value))) return true;
    return false;
}

/* Takes nothing unless there are two digits, under 60, after any colon that is wanted. */
static bool scan_offset_part(hr_text *text, bool colon, int64_t *value) {
    hr_text rest = *text;
    if ((colon && !hr_scan_char(&rest, ':')) || rest.size < 2 || rest.data[0] > '5' ||
        !hr_is_digit(rest.data[0]) || !hr_is_digit(rest.data[1]))
        return false;
    *value = (rest.data[0] - '0') * 10 + (rest.data[1] - '0');
    hr_scan_skip(&rest, 2);
    *text = rest;
    return true;
}

static bool scan_offset(hr_text *text, const step *at, int64_t *offset_s) {
    *offset_s = 0;
    if (scan_ignoring_case(text, at->text)) return true;
    const size_t form = offset_form(at);
    const bool colon = form == 3 || form == 5, negative = hr_scan_char(text, '-');
    int64_t hours, minutes = 0, seconds = 0;
    if ((!negative && !hr_scan_char(text, '+')) || !scan_offset_part(text, false, &hours) ||
        (!scan_offset_part(text, colon, &minutes) && form > 1))
        return false;
    if (form > 3) scan_offset_part(text, colon, &seconds);
    *offset_s = (negative ? -1 : 1) * ((hours * 60 + minutes) * 60 + seconds);
    return true;
}

/* Takes the longest name that there is. */
static bool scan_zone_name(reading *read, int64_t *offset_s) {
    enum { LONGEST_NAME = 40 };
    hr_text name = {read->rest.data, HR_MIN(read->rest.size, LONGEST_NAME)};
    hr_zone zone;
    while (name.size > 0 && !hr_parse_zone(name, &zone)) name.size--;
    if (name.size == 0) return false;
    hr_scan_skip(&read->rest, name.size);
    read->region = zone.region;
    *offset_s = zone.offset_s;
    return true;
}

/* False if the field already has another value. */
static bool settle(reading *read, field which, int64_t value) {
    if (read->values[which] != ABSENT) return read->values[which] == value;
    read->values[which] = value;
    return true;
}

static bool scan_field(reading *read, const step *at, const step *end) {
    int64_t value;
    if (at->kind == ZONE) {
        if (at->letter->name == 'V' ? !scan_zone_name(read, &value)
                                    : !scan_offset(&read->rest, at, &value))
            return false;
        read->invalid |= value < -18 * 3600 || value > 18 * 3600;
    } else {
        if (at->kind == NAME ? !scan_name(&read->rest, at, &value)
                             : !scan_number(&read->rest, at, end, &value))
            return false;
        read->invalid |= value < at->letter->low || value > at->letter->high;
        if (value == at->letter->zero_as) value = 0;
    }
    return settle(read, at->letter->field, value);
}

static bool scan_steps(reading *read, const step *at, const step *end) {
    for (; at < end; at++) {
        if (at->kind == OPTIONAL) {
            reading attempt = *read;
            if (scan_steps(&attempt, at + 1, at + 1 + at->count)) *read = attempt;
            at += at->count;
        } else if (at->kind == LITERAL ? !scan_ignoring_case(&read->rest, at->text)
                                       : !scan_field(read, at, end)) {
            return false;
        }
    }
    return true;
}

static int64_t value_or(const reading *read, field which, int64_t fallback) {
    return read->values[which] != ABSENT ? read->values[which] : fallback;
}

static bool resolve_date(reading *read, int64_t *days) {
    const int64_t year = value_or(read, YEAR, 1970);
    if (read->values[DAY_OF_YEAR] != ABSENT) {
        *days = days_of(year, 1, 1) + read->values[DAY_OF_YEAR] - 1;
        const hr_civil_date date = hr_date_to_civil(*days);
        return date.year == year && settle(read, MONTH, date.month) && settle(read, DAY, date.day);
    }
    const int64_t month = value_or(read, MONTH, 1), day = value_or(read, DAY, 1);
    *days = days_of(year, month, day);
    return day <= hr_days_in_month((int32_t)year, (int32_t)month);
}

static bool resolve_time(reading *read, int64_t *time_us) {
    const int64_t hour =
        value_or(read, HOUR, value_or(read, HALF_DAY, 0) * 12 + value_or(read, HOUR_OF_HALF, 0));
    *time_us = hour * HR_HOUR + value_or(read, MINUTE, 0) * HR_MINUTE +
               value_or(read, SECOND, 0) * HR_SECOND + value_or(read, NANOSECOND, 0) / 1000;
    return settle(read, HALF_DAY, hour / 12) && settle(read, HOUR_OF_HALF, hour % 12);
}

bool hr_time_pattern_parse(const hr_time_pattern *pattern, hr_text text, int64_t *value) {
    reading read = {.rest = text};
    for (size_t i = 0; i < FIELD_COUNT; i++) read.values[i] = ABSENT;
    int64_t days, time_us;
    if (!scan_steps(&read, pattern->steps, pattern->end) || read.rest.size > 0 || read.invalid ||
        !resolve_date(&read, &days) || !resolve_time(&read, &time_us))
        return false;
    if (pattern->id == HR_DATE) {
        *value = days;
        return days == (int32_t)days;
    }
    hr_zone zone = pattern->zone;
    if (read.values[OFFSET] != ABSENT && pattern->id == HR_TIMESTAMP)
        zone = (hr_zone){read.region, (int32_t)read.values[OFFSET]};
    else if (read.values[OFFSET] != ABSENT && pattern->use == HR_PATTERN_PARSE)
        return false;
    const int64_t local_s = days * (HR_DAY / HR_SECOND) + time_us / HR_SECOND;
    const int64_t offset_s = hr_zone_offset_s(zone, local_s, true);
    return !__builtin_add_overflow((hr_int128)days * HR_DAY, time_us - offset_s * HR_SECOND, value);
}
