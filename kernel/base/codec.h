/* codec.h: numbers and text as stored bytes. A number is 8 bytes, little-endian; text is its size
 * and then itself. */
#pragma once

#include "kernel/base/buffer.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Stored formats and Arrow's bitmaps assume a little-endian machine."
#endif

static inline void hr_put_u64(hr_buffer *out, uint64_t value) {
    hr_buffer_append(out, &value, sizeof value);
}
static inline void hr_put_i64(hr_buffer *out, int64_t value) { hr_put_u64(out, (uint64_t)value); }
static inline void hr_put_text(hr_buffer *out, hr_text text) {
    hr_put_u64(out, text.size);
    hr_buffer_append(out, text.data, text.size);
}

/* Seven bits a byte, the lowest first, for sizes that are stored by the million. */
static inline void hr_put_varint(hr_buffer *out, uint64_t value) {
    for (; value >= 128; value >>= 7) hr_buffer_char(out, (char)(value | 128));
    hr_buffer_char(out, (char)value);
}

/* Reading past the end sets `failed` and gives zeros or empty text: check it once, afterwards. */
typedef struct hr_decoder {
    hr_text rest;
    bool failed;
} hr_decoder;

static inline hr_text hr_get_bytes(hr_decoder *in, uint64_t size) {
    if (HR_UNLIKELY(size > in->rest.size)) {
        in->failed = true;
        in->rest.size = size = 0;
    }
    const hr_text bytes = {in->rest.data, size};
    if (size > 0) in->rest.data += size;
    in->rest.size -= size;
    return bytes;
}

static inline uint64_t hr_get_u64(hr_decoder *in) {
    uint64_t value = 0;
    const hr_text bytes = hr_get_bytes(in, sizeof value);
    if (bytes.size > 0) memcpy(&value, bytes.data, sizeof value);
    return value;
}
static inline int64_t hr_get_i64(hr_decoder *in) { return (int64_t)hr_get_u64(in); }
static inline hr_text hr_get_text(hr_decoder *in) { return hr_get_bytes(in, hr_get_u64(in)); }

/* How many items follow, each of at least a byte, so that it is safe to allocate for them. */
static inline size_t hr_get_count(hr_decoder *in) {
    const uint64_t count = hr_get_u64(in);
    in->failed |= count > in->rest.size;
    return in->failed ? 0 : count;
}

static inline uint64_t hr_get_varint(hr_decoder *in) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const hr_text next = hr_get_bytes(in, 1);
        const uint64_t byte = next.size > 0 ? (uint8_t)next.data[0] : 0;
        value |= (byte & 127) << shift;
        if (byte < 128) break;
    }
    return value;
}

static inline hr_text hr_buffer_text(const hr_buffer *buffer) {
    const hr_text text = {buffer->data != NULL ? buffer->data : "", buffer->size};
    return text;
}
