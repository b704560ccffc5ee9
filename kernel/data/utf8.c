#include "kernel/data/utf8.h"

#include "kernel/data/scan.h"

size_t hr_utf8_count(hr_text text) {
    size_t count = hr_ascii_prefix(text);
    for (hr_scan_skip(&text, count); text.size > 0; count++)
        hr_scan_skip(&text, hr_utf8_width(text));
    return count;
}

size_t hr_utf8_offset(hr_text text, size_t characters) {
    size_t at = hr_ascii_prefix((hr_text){text.data, HR_MIN(text.size, characters)});
    for (characters -= at; characters > 0 && at < text.size; characters--)
        at += hr_utf8_width((hr_text){text.data + at, text.size - at});
    return at;
}

size_t hr_utf16_count(hr_text text) {
    size_t units = 0;
    for (size_t i = 0; i < text.size; i++)
        units += (size_t)(((uint8_t)text.data[i] & 0xC0) != 0x80) + ((uint8_t)text.data[i] >= 0xF0);
    return units;
}

size_t hr_utf16_offset(hr_text text, size_t units) {
    size_t at = 0;
    for (size_t passed = 0; passed < units && at < text.size;) {
        const size_t width = hr_utf8_width((hr_text){text.data + at, text.size - at});
        passed += width == 4 ? 2 : 1;
        at += width;
    }
    return at;
}

uint32_t hr_utf8_take_slow(hr_text *text, hr_utf8_reader reader) {
    const uint8_t *bytes = (const uint8_t *)text->data;
    const uint8_t lead = bytes[0];
    const size_t wanted = hr_utf8_width((hr_text){text->data, 4});
    /* The second byte's range rules out overlong forms and whatever is past U+10FFFF. */
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xF4 ? 0x8F : lead == 0xED && reader == HR_AS_SPARK ? 0x9F : 0xBF;
    uint32_t point = lead & 0x7FU >> wanted;
    size_t size = 1;
    for (; size < HR_MIN(wanted, text->size) && bytes[size] >= low && bytes[size] <= high; size++) {
        point = point << 6 | (bytes[size] & 0x3FU);
        low = 0x80;
        high = 0xBF;
    }
    hr_scan_skip(text, size);
    return size == wanted && size > 1 && !hr_is_surrogate(point) ? point : HR_UTF8_REPLACEMENT;
}

bool hr_utf8_is_valid(hr_text text) {
    for (;;) {
        hr_scan_skip(&text, hr_ascii_prefix(text));
        if (text.size == 0) return true;
        const char *start = text.data;
        if (hr_utf8_take(&text) == HR_UTF8_REPLACEMENT &&
            !hr_text_equal((hr_text){start, (size_t)(text.data - start)}, hr_text_of("\uFFFD")))
            return false;
    }
}

void hr_utf8_append(hr_buffer *out, uint32_t point) {
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    char *to = hr_buffer_reserve(out, 4);
    if (to == NULL) return;
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    out->size += (size_t)following + 1;
    *to++ = (char)(leads[following] | point >> (6 * following));
    while (following-- > 0) *to++ = (char)(0x80 | ((point >> (6 * following)) & 63));
}

void hr_utf8_append_valid(hr_buffer *out, hr_text text, hr_utf8_reader reader) {
    while (text.size > 0) {
        const size_t size = hr_ascii_prefix(text);
        hr_buffer_append(out, text.data, size);
        hr_scan_skip(&text, size);
        if (text.size > 0) hr_utf8_append(out, hr_utf8_take_slow(&text, reader));
    }
}

hr_text hr_utf8_mend(hr_buffer *scratch, hr_text text, hr_utf8_reader reader) {
    if (hr_utf8_is_valid(text)) return text;
    scratch->size = 0;
    hr_utf8_append_valid(scratch, text, reader);
    return scratch->failed ? hr_text_of("") : (hr_text){scratch->data, scratch->size};
}
