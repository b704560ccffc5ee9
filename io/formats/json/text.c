#include "io/formats/json/text.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static bool is_plain(char c) {
    const uint8_t byte = (uint8_t)c;
    return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

static bool are_eight_plain(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    /* Among ASCII bytes, each subtraction sets a top bit only if the word has what it looks for. */
    const uint64_t marks = word | (word - EACH_BYTE(' ')) |
                           ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                           ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
    return (marks & EACH_BYTE(0x80)) == 0;
}

/* Copies bytes as long as they stand for themselves, and returns how many did. */
static size_t copy_plain(char *restrict to, const char *restrict from, size_t size) {
    size_t done = 0;
    for (; size - done >= 8 && are_eight_plain(from + done); done += 8)
        memcpy(to + done, from + done, 8);
    if (size >= 8 && size - done < 8 && are_eight_plain(from + size - 8)) {
        memcpy(to + size - 8, from + size - 8, 8);
        return size;
    }
    for (; done < size && is_plain(from[done]); done++) to[done] = from[done];
    return done;
}

static void append_escape(hr_buffer *out, uint8_t byte) {
    static const char letters['\\' + 1] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                           ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    if (letters[byte] != 0) {
        const char escape[] = {'\\', letters[byte]};
        hr_buffer_append(out, escape, sizeof escape);
    } else {
        const char escape[] = {
            '\\', 'u', '0', '0', (char)('0' + byte / 16), "0123456789ABCDEF"[byte % 16]};
        hr_buffer_append(out, escape, sizeof escape);
    }
}

size_t hr_json_copy_character(hr_buffer *out, hr_text text) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    const uint8_t lead = bytes[0];
    const size_t wanted = lead < 0xC2 || lead > 0xF4 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    /* The second byte's range rules out overlong forms and whatever is past U+10FFFF. */
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xF4 ? 0x8F : 0xBF;
    size_t size = 1;
    for (; size < wanted && size < text.size && bytes[size] >= low && bytes[size] <= high; size++) {
        low = 0x80;
        high = 0xBF;
    }
    if (size == wanted && !(lead == 0xED && bytes[1] >= 0xA0))
        hr_buffer_append(out, bytes, size);
    else
        hr_buffer_string(out, "\xEF\xBF\xBD");
    return size;
}

void hr_json_quote(hr_buffer *out, hr_text text) {
    char *to = hr_buffer_reserve(out, text.size + 2);
    if (to == NULL) return;
    *to++ = '"';
    out->size++;
    for (;;) {
        size_t taken = copy_plain(to, text.data, text.size);
        out->size += taken;
        if (HR_LIKELY(taken == text.size)) break;
        const hr_text rest = {text.data + taken, text.size - taken};
        if ((uint8_t)rest.data[0] < 0x80) {
            append_escape(out, (uint8_t)rest.data[0]);
            taken++;
        } else {
            taken += hr_json_copy_character(out, rest);
        }
        text = (hr_text){text.data + taken, text.size - taken};
        to = hr_buffer_reserve(out, text.size + 1);
        if (to == NULL) return;
    }
    out->data[out->size++] = '"';
}

void hr_json_encode_base64(hr_buffer *out, hr_text bytes) {
    const size_t size = (bytes.size + 2) / 3 * 4;
    char *to = hr_buffer_reserve(out, size);
    if (to == NULL) return;
    for (size_t at = 0; at < bytes.size; at += 3) {
        const size_t count = HR_MIN(bytes.size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)bytes.data[at + i] << (16 - 8 * i);
        memset(to, '=', 4);
        for (size_t i = 0; i <= count; i++) to[i] = base64_digits[(group >> (18 - 6 * i)) & 63];
        to += 4;
    }
    out->size += size;
}
