/* unpack.h: turns a file's bytes into UTF-8, a piece at a time: out of gzip, out of another
 * encoding, or both. Threads: one at a time. */
#pragma once

#include "kernel/base/buffer.h"
#include "kernel/base/error.h"

typedef struct hr_unpacker hr_unpacker;

static inline bool hr_is_gzip(hr_text head) {
    return head.size >= 2 && head.data[0] == '\x1F' && head.data[1] == '\x8B';
}
bool hr_encoding_exists(const char *name);

/* `encoding` is borrowed, and NULL for UTF-8. NULL if out of memory. */
hr_unpacker *hr_unpacker_new(bool is_gzip, const char *encoding);
void hr_unpacker_free(hr_unpacker *self); /* Accepts NULL. */

/* Takes from the front of `bytes`, and appends a bounded amount to `out`. Bad bytes are an
 * HR_ERR_DATA whose message continues: the file "x" ... */
hr_status hr_unpack(hr_unpacker *self, hr_text *bytes, hr_buffer *out, hr_error *err);
bool hr_unpacker_has_more(const hr_unpacker *self); /* Even without more bytes. */
bool hr_unpacker_is_cut(const hr_unpacker *self);   /* The bytes can't rightly end here. */
