/* regex.h: finds the matches of Java regular expressions, with PCRE2's compiled code.
 * Ownership: each evaluator keeps the patterns that it has compiled. Threads: those of hr_eval. */
#pragma once

#include "operators/functions/regex_syntax.h"

typedef struct hr_regex hr_regex;
typedef struct hr_regex_cache hr_regex_cache;

/* A pass over the matches in one value. A kernel reuses it for all its rows. */
typedef struct hr_search {
    hr_regex_cache *cache;
    hr_arena *arena;
    hr_regex *regex;
    uint64_t generation; /* Of the cache, when `regex` was taken from it. */
    hr_text subject;
    size_t from;
    const size_t *spans; /* After a match: each group's start and end, or SIZE_MAX twice. */
    const hr_fault *fault;
    bool is_watched; /* The value is long or has proved slow, so its time is measured. */
    int64_t tick_ns, deadline_ns;
} hr_search;

hr_status hr_search_open(hr_search *search, hr_eval *eval);
/* Starts on `subject`, which is valid UTF-8. A start of another search may end this one. */
const hr_fault *hr_search_start(hr_search *search, hr_text pattern, hr_text subject);
/* Moves to the next match. False if there is none, or if `fault` is now set. */
bool hr_search_next(hr_search *search);

const hr_regex_syntax *hr_search_syntax(const hr_search *search);

/* Empty for a group that took no part. */
static inline hr_text hr_search_group(const hr_search *search, size_t group) {
    const size_t start = search->spans[2 * group], end = search->spans[2 * group + 1];
    return (hr_text){search->subject.data + (start == end ? 0 : start), end - start};
}
