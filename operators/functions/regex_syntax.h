/* regex_syntax.h: rewrites a Java regular expression as one that means the same to PCRE2. */
#pragma once

#include "operators/functions/loops.h"

#define HR_REGEX_MAX_BYTES 65536
#define HR_REGEX_MAX_DEPTH 100

typedef struct hr_group_name {
    uint32_t group, start, size; /* The name's place in `text` below. */
} hr_group_name;

/* Zero it before use. Its buffers are on the heap. */
typedef struct hr_regex_syntax {
    hr_buffer text;       /* Java's pattern, with \Q...\E spelled out. */
    hr_buffer translated; /* For PCRE2_UTF and PCRE2_DOTALL. The groups keep their numbers. */
    hr_buffer names;      /* Of hr_group_name. */
    hr_buffer literal;    /* Empty, unless the pattern matches only this text. */
    uint32_t groups;
    bool out_of_memory;
} hr_regex_syntax;

/* NULL, or why the pattern is invalid or unsupported. */
const hr_fault *hr_regex_translate(hr_regex_syntax *syntax, hr_text pattern);
uint32_t hr_regex_named_group(const hr_regex_syntax *syntax, hr_text name); /* 0 if none. */
void hr_regex_syntax_free(hr_regex_syntax *syntax);

/* Appends, as the inside of a character class, what Java means by \p{name}. `unicode` is the flag
 * (?U). False if the name is not known. */
bool hr_regex_append_property(hr_buffer *out, hr_text name, bool caseless, bool unicode);
