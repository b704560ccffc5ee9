/* scan.h: steps for reading short values. Each eats from the front of an hr_text. */
#pragma once

#include <strings.h>

#include "kernel/base/common.h"

static inline bool hr_is_digit(char c) { return c >= '0' && c <= '9'; }

static inline bool hr_is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/* Each gives the value of a digit, or -1 if `c` is not one. */
static inline int hr_base36_digit(char c) {
    return hr_is_digit(c) ? c - '0' : hr_is_letter(c) ? (c | 0x20) - 'a' + 10 : -1;
}
static inline int hr_hex_digit(char c) { return hr_base36_digit(c) < 16 ? hr_base36_digit(c) : -1; }
static inline int hr_base64_digit(char c) {
    if (hr_is_letter(c)) return c >= 'a' ? c - 'a' + 26 : c - 'A';
    if (hr_is_digit(c)) return c - '0' + 52;
    return c == '+' ? 62 : c == '/' ? 63 : -1;
}

/* What Java calls white space, within ASCII. */
static inline bool hr_is_java_space(char c) {
    return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
}

/* What Spark's casts trim: the space and ASCII's control characters. */
static inline bool hr_is_blank(char c) { return (unsigned char)c <= ' ' || c == 0x7f; }

static inline void hr_scan_skip(hr_text *text, size_t size) {
    text->data += size;
    text->size -= size;
}

/* False if there were none. */
static inline bool hr_scan_blanks(hr_text *text) {
    const size_t before = text->size;
    while (text->size > 0 && hr_is_blank(text->data[0])) hr_scan_skip(text, 1);
    return text->size < before;
}

static inline hr_text hr_scan_trim(hr_text text) {
    hr_scan_blanks(&text);
    while (text.size > 0 && hr_is_blank(text.data[text.size - 1])) text.size--;
    return text;
}

/* Unlike Spark's own, Java's trimming leaves DEL. */
static inline hr_text hr_scan_trim_as_java(hr_text text) {
    while (text.size > 0 && (unsigned char)text.data[0] <= ' ') hr_scan_skip(&text, 1);
    while (text.size > 0 && (unsigned char)text.data[text.size - 1] <= ' ') text.size--;
    return text;
}

static inline bool hr_scan_char(hr_text *text, char c) {
    if (text->size == 0 || text->data[0] != c) return false;
    hr_scan_skip(text, 1);
    return true;
}

/* Ignores ASCII letter case. */
static inline bool hr_scan_word(hr_text *text, const char *word) {
    const size_t size = strlen(word);
    if (text->size < size || strncasecmp(text->data, word, size) != 0) return false;
    hr_scan_skip(text, size);
    return true;
}

static inline bool hr_scan_is_word(hr_text text, const char *word) {
    return hr_scan_word(&text, word) && text.size == 0;
}

/* Eats any sign. True if it is a minus. */
static inline bool hr_scan_minus(hr_text *text) {
    return !hr_scan_char(text, '+') && hr_scan_char(text, '-');
}

/* Eats up to `most` digits, which is 18 or less. False if there are fewer than `least`. */
static inline bool hr_scan_digits(hr_text *text, size_t least, size_t most, int64_t *value) {
    size_t count = 0;
    for (*value = 0; count < HR_MIN(most, text->size) && hr_is_digit(text->data[count]); count++)
        *value = *value * 10 + (text->data[count] - '0');
    hr_scan_skip(text, count);
    return count >= least;
}

/* Eats the digits of a fraction of a second, and cuts it to microseconds. */
static inline int64_t hr_scan_fraction_us(hr_text *text) {
    static const int32_t weights[] = {100000, 10000, 1000, 100, 10, 1};
    int64_t value_us = 0;
    size_t count = 0;
    for (; count < text->size && hr_is_digit(text->data[count]); count++)
        if (count < 6) value_us += (int64_t)(text->data[count] - '0') * weights[count];
    hr_scan_skip(text, count);
    return value_us;
}
