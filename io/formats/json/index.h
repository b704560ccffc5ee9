/* index.h: finds the tokens of JSON text, with simdjson's first stage.
 * Threads: one at a time uses an index. */
#pragma once

#include "kernel/base/common.h"

/* This many entries after the last token hold the size of the text, for looking ahead. */
#define HR_JSON_LOOKAHEAD 4

typedef struct hr_json_index hr_json_index;

hr_json_index *hr_json_index_new(void); /* NULL if out of memory. */
void hr_json_index_free(hr_json_index *index);

/* Gives the offset of each bracket, comma and colon outside strings, and of the first byte of each
 * other value. They last until the next call. Grammar, numbers, words and escapes are not checked.
 * HR_ERR_DATA means blank text, invalid UTF-8, or a string that is open or has a control character.
 * `text` is under 2 GiB. */
hr_status hr_json_index_tokens(hr_json_index *index, hr_text text, const uint32_t **tokens);

bool hr_json_is_utf8(hr_text text);
