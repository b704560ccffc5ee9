#define ZLIB_CONST
#include "io/file/unpack.h"

#include <errno.h>
#include <iconv.h>
#include <zlib.h>

#include "kernel/data/scan.h"

#define STEP_BYTES ((size_t)256 << 10)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MOST_UTF8_BYTES_PER_BYTE 4

struct hr_unpacker {
    bool is_gzip, is_in_member, has_more;
    z_stream gzip;
    const char *encoding; /* Set once `converter` is open. */
    iconv_t converter;
    hr_buffer encoded; /* Between steps, part of a character. */
};

static bool open_converter(const char *encoding, iconv_t *out) {
    *out = iconv_open("UTF-8", encoding);
    return (intptr_t)*out != -1;
}

bool hr_encoding_exists(const char *name) {
    iconv_t converter;
    /* To iconv, no name is the locale's encoding, and a slash starts its own options. */
    if (name[0] == '\0' || strchr(name, '/') != NULL || !open_converter(name, &converter))
        return false;
    iconv_close(converter);
    return true;
}

static void *allocate(HR_UNUSED void *context, unsigned count, unsigned size) {
    return hr_alloc((size_t)count * size);
}

static void release(HR_UNUSED void *context, void *memory) { hr_free(memory); }

hr_unpacker *hr_unpacker_new(bool is_gzip, const char *encoding) {
    hr_unpacker *self = HR_NEW(hr_unpacker, 1);
    if (self == NULL) return NULL;
    self->gzip = (z_stream){.zalloc = allocate, .zfree = release};
    self->is_gzip = is_gzip && inflateInit2(&self->gzip, GZIP_WINDOW_BITS) == Z_OK;
    if (encoding != NULL && open_converter(encoding, &self->converter)) self->encoding = encoding;
    if (self->is_gzip == is_gzip && self->encoding == encoding) return self;
    hr_unpacker_free(self);
    return NULL;
}

void hr_unpacker_free(hr_unpacker *self) {
    if (self == NULL) return;
    if (self->is_gzip) inflateEnd(&self->gzip);
    if (self->encoding != NULL) iconv_close(self->converter);
    hr_buffer_free(&self->encoded);
    hr_free(self);
}

static hr_status decompress(hr_unpacker *self, hr_text *bytes, hr_buffer *out, hr_error *err) {
    z_stream *gzip = &self->gzip;
    gzip->next_out = (Bytef *)hr_buffer_reserve(out, STEP_BYTES);
    if (gzip->next_out == NULL) return HR_FAIL_MEMORY(err);
    gzip->avail_out = STEP_BYTES;
    do {
        /* Tapes and some archivers pad with zeros. */
        while (!self->is_in_member && hr_scan_char(bytes, '\0')) continue;
        if (!self->is_in_member && bytes->size == 0) break;
        gzip->next_in = (const Bytef *)bytes->data;
        gzip->avail_in = (uInt)bytes->size;
        const int result = inflate(gzip, Z_NO_FLUSH);
        hr_scan_skip(bytes, bytes->size - gzip->avail_in);
        if (result == Z_MEM_ERROR) return HR_FAIL_MEMORY(err);
        if (result != Z_OK && result != Z_BUF_ERROR && result != Z_STREAM_END)
            return HR_FAIL(err, HR_ERR_DATA, "is corrupt gzip: %s",
                           gzip->msg != NULL ? gzip->msg : zError(result));
        self->is_in_member = result != Z_STREAM_END;
        if (!self->is_in_member) inflateReset(gzip);
    } while (bytes->size > 0 && gzip->avail_out > 0);
    self->has_more = gzip->avail_out == 0;
    out->size += STEP_BYTES - gzip->avail_out;
    return HR_OK;
}

static hr_status convert(hr_unpacker *self, hr_buffer *out, hr_error *err) {
    hr_buffer *encoded = &self->encoded;
    size_t room = encoded->size * MOST_UTF8_BYTES_PER_BYTE;
    char *from = encoded->data, *to = hr_buffer_reserve(out, room);
    if (to == NULL || encoded->failed) return HR_FAIL_MEMORY(err);
    if (encoded->size == 0) return HR_OK;
    if (iconv(self->converter, &from, &encoded->size, &to, &room) == (size_t)-1 && errno != EINVAL)
        return HR_FAIL(err, HR_ERR_DATA, "has bytes that are not text in the encoding %s",
                       self->encoding);
    out->size = (size_t)(to - out->data);
    memmove(encoded->data, from, encoded->size);
    return HR_OK;
}

hr_status hr_unpack(hr_unpacker *self, hr_text *bytes, hr_buffer *out, hr_error *err) {
    if (self->encoding == NULL) return decompress(self, bytes, out, err);
    if (self->is_gzip) {
        HR_TRY(decompress(self, bytes, &self->encoded, err));
    } else {
        hr_buffer_append(&self->encoded, bytes->data, bytes->size);
        hr_scan_skip(bytes, bytes->size);
    }
    return convert(self, out, err);
}

bool hr_unpacker_has_more(const hr_unpacker *self) { return self->has_more; }

bool hr_unpacker_is_cut(const hr_unpacker *self) {
    return self->is_in_member || self->encoded.size > 0;
}
