/* utf8.h: the characters of a string, which as in Spark need not be valid UTF-8. */
#pragma once

#include "kernel/base/buffer.h"

#define HR_UTF8_REPLACEMENT 0xFFFD

static inline bool hr_is_surrogate(uint32_t point) { return point >= 0xD800 && point <= 0xDFFF; }

/* How many bytes of ASCII start `text`. */
static inline size_t hr_ascii_prefix(hr_text text) {
    size_t size = 0;
    for (uint64_t word; text.size - size >= sizeof word; size += sizeof word) {
        memcpy(&word, text.data + size, sizeof word);
        if ((word & UINT64_C(0x8080808080808080)) != 0) break;
    }
    while (size < text.size && (uint8_t)text.data[size] < 0x80) size++;
    return size;
}

static inline bool hr_is_ascii(hr_text text) { return hr_ascii_prefix(text) == text.size; }

/* ---- Counting, as Spark does it: by each character's first byte alone. ---- */

/* The bytes of the first character of `text`, which is not empty. */
static inline size_t hr_utf8_width(hr_text text) {
    const uint8_t lead = (uint8_t)text.data[0];
    const size_t width = lead < 0xC2 || lead > 0xF4 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    return HR_MIN(width, text.size);
}
size_t hr_utf8_count(hr_text text);
size_t hr_utf8_offset(hr_text text, size_t characters); /* Stops at the end of the text. */

/* The same for valid UTF-8 in the JVM's units, where a character past U+FFFF counts twice. An
 * offset inside such a character moves to its end. */
size_t hr_utf16_count(hr_text text);
size_t hr_utf16_offset(hr_text text, size_t units);

/* ---- Decoding. What is not UTF-8 is read as U+FFFD. ---- */

/* The two differ only in an encoded surrogate, which is one bad character to the JVM, and three to
 * Spark's own code. */
typedef enum hr_utf8_reader { HR_AS_JVM, HR_AS_SPARK } hr_utf8_reader;

uint32_t hr_utf8_take_slow(hr_text *text, hr_utf8_reader reader);
/* Eats a character from the front of `*text`, which is not empty. */
static inline uint32_t hr_utf8_take(hr_text *text) {
    if ((uint8_t)text->data[0] >= 0x80) return hr_utf8_take_slow(text, HR_AS_JVM);
    text->size--;
    return (uint8_t)*text->data++;
}

bool hr_utf8_is_valid(hr_text text);
void hr_utf8_append(hr_buffer *out, uint32_t point);
void hr_utf8_append_valid(hr_buffer *out, hr_text text, hr_utf8_reader reader);
/* `text` itself if it is valid; otherwise a mended copy, which replaces what `scratch` held. */
hr_text hr_utf8_mend(hr_buffer *scratch, hr_text text, hr_utf8_reader reader);
