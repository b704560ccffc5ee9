/* common.h: the few macros and the text view that every file uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "headrace.h"

#define HR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HR_LIKELY(x) __builtin_expect(!!(x), 1)
#define HR_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define HR_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define HR_UNUSED __attribute__((unused))
#define HR_CACHE_LINE 64

/* Returns the status of `call` unless it is HR_OK. For functions with nothing to clean up. */
#define HR_TRY(call)                      \
    do {                                  \
        const hr_status tried = (call);   \
        if (tried != HR_OK) return tried; \
    } while (0)

__extension__ typedef __int128 hr_int128;
__extension__ typedef unsigned __int128 hr_uint128;

/* Borrowed bytes, not terminated. */
typedef struct hr_text {
    const char *data;
    size_t size;
} hr_text;

static inline hr_text hr_text_of(const char *string) {
    const hr_text text = {string, strlen(string)};
    return text;
}

static inline bool hr_text_equal(hr_text a, hr_text b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* Byte order, which is Spark's order for strings. */
static inline int hr_text_compare(hr_text a, hr_text b) {
    const int order = memcmp(a.data, b.data, HR_MIN(a.size, b.size));
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/* Fills `size` bytes with copies of `unit`, which is empty only if `size` is 0. */
static inline void hr_fill_cycle(char *to, size_t size, hr_text unit) {
    if (size == 0) return;
    size_t done = HR_MIN(unit.size, size);
    memcpy(to, unit.data, done);
    for (; done < size; done *= 2) memcpy(to + done, to, HR_MIN(done, size - done));
}

/* Division that rounds down. `divisor` is positive. */
static inline int64_t hr_floor_div(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

static inline int64_t hr_floor_mod(int64_t value, int64_t divisor) {
    const int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

static inline int64_t hr_add_saturating(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}
