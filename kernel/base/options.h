/* options.h: options and settings, as immutable lists in which the first match wins.
 * Keys ignore ASCII letter case. NULL is the empty list. */
#pragma once

#include "kernel/base/buffer.h"
#include "kernel/base/error.h"

typedef struct hr_option {
    const char *key, *value;
    hr_place place;
    bool secret; /* The value came from the environment, in whole or in part. */
    bool quoted; /* SET gave the value as a string, so a bare ${key} is that string. */
    const struct hr_option *next;
} hr_option;

/* A new head for `rest`, with copies of the key and the value. NULL if out of memory. */
hr_option *hr_option_push(hr_arena *arena, const hr_option *rest, const char *key,
                          const char *value, hr_place place);
/* A new head for `rest` that shares all else with `option`. NULL if out of memory. */
const hr_option *hr_option_copy(hr_arena *arena, const hr_option *rest, const hr_option *option);
const hr_option *hr_option_find(const hr_option *list, const char *key);
const char *hr_option_text(const hr_option *list, const char *key, const char *fallback);
bool hr_option_has_prefix(const hr_option *option, const char *prefix);

/* The value, or "[redacted]" if it may be a secret. Whatever is printed goes through this. */
const char *hr_option_shown(const hr_option *option);

/* Refuses a key that is not among `known`, suggesting the nearest. `known` ends with NULL; an entry
 * that ends in "." admits any key with that prefix. `owner` is, say, "the kafka source". */
hr_status hr_options_check(const hr_option *list, const char *const *known, const char *owner,
                           hr_error *err);

/* Refuses, as not supported, a key that is among `unsupported`, which ends with NULL. */
hr_status hr_options_refuse(const hr_option *list, const char *const *unsupported,
                            const char *owner, hr_error *err);

/* Each leaves `*value` alone if the key is absent, and fails at the option's place if it is bad. */
hr_status hr_option_bool(const hr_option *list, const char *key, bool *value, hr_error *err);
hr_status hr_option_int(const hr_option *list, const char *key, int64_t min, int64_t max,
                        int64_t *value, hr_error *err);
hr_status hr_option_duration(const hr_option *list, const char *key, int64_t *value_us,
                             hr_error *err);
/* More than 0 bytes, as "512m", "1.5 GB" or "2GiB". As in Spark, units are powers of 1024. */
hr_status hr_option_size(const hr_option *list, const char *key, uint64_t *value_bytes,
                         hr_error *err);
/* `choices` ends with NULL, and ignores letter case. */
hr_status hr_option_choice(const hr_option *list, const char *key, const char *const *choices,
                           int *index, hr_error *err);
/* Fails with `option "key" is "value", but must be WANTED`. */
hr_status hr_option_refuse(const hr_option *option, const char *wanted, hr_error *err);

/* Reads "5 minutes", "1 hour 30 seconds", "interval 1.5 seconds", "250ms", "15m" or "-1 day".
 * Units run from microseconds to weeks; months have no fixed length. */
bool hr_parse_duration(const char *text, int64_t *value_us);
void hr_format_duration(hr_buffer *out, int64_t value_us); /* As "90 seconds" or "5 minutes". */
