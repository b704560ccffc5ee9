/* text.h: the spelling of JSON strings, and of the bytes in them. */
#pragma once

#include "kernel/base/buffer.h"

/* Appends `text` in double quotes, escaped as Jackson does it. Invalid UTF-8 becomes U+FFFD. */
void hr_json_quote(hr_buffer *out, hr_text text);

/* Appends the character that starts `text`, whose first byte is not ASCII, and returns how many
 * bytes it took. An invalid one becomes U+FFFD, and takes as many bytes as on the JVM. */
size_t hr_json_copy_character(hr_buffer *out, hr_text text);

void hr_json_encode_base64(hr_buffer *out, hr_text bytes);
