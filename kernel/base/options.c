#include "kernel/base/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "kernel/base/clock.h"

hr_option *hr_option_push(hr_arena *arena, const hr_option *rest, const char *key,
                          const char *value, hr_place place) {
    hr_option *option = HR_ARENA_NEW(arena, hr_option, 1);
    if (option == NULL) return NULL;
    option->key = hr_arena_string(arena, hr_text_of(key));
    option->value = hr_arena_string(arena, hr_text_of(value));
    option->place = place;
    option->next = rest;
    return option->key == NULL || option->value == NULL ? NULL : option;
}

const hr_option *hr_option_copy(hr_arena *arena, const hr_option *rest, const hr_option *option) {
    hr_option *copy = HR_ARENA_ARRAY(arena, hr_option, 1);
    if (copy == NULL) return NULL;
    *copy = *option;
    copy->next = rest;
    return copy;
}

const hr_option *hr_option_find(const hr_option *list, const char *key) {
    while (list != NULL && strcasecmp(list->key, key) != 0) list = list->next;
    return list;
}

const char *hr_option_text(const hr_option *list, const char *key, const char *fallback) {
    const hr_option *option = hr_option_find(list, key);
    return option != NULL ? option->value : fallback;
}

bool hr_option_has_prefix(const hr_option *option, const char *prefix) {
    return strncasecmp(option->key, prefix, strlen(prefix)) == 0;
}

const char *hr_option_shown(const hr_option *option) {
    static const char *const marks[] = {
        "password",   "passwd",     "secret",  "token",     "credential",        "jaas",
        "key.pem",    "store.key",  "apikey",  "api.key",   "api_key",           "accesskey",
        "access.key", "access_key", "private", "user.info", "oauthbearer.config"};
    bool secret = option->secret;
    for (size_t i = 0; i < HR_COUNT_OF(marks); i++)
        secret |= strcasestr(option->key, marks[i]) != NULL;
    return secret ? "[redacted]" : option->value;
}

static bool is_prefix(const char *known) { return known[strlen(known) - 1] == '.'; }

static bool admits(const char *known, const hr_option *option) {
    return is_prefix(known) ? hr_option_has_prefix(option, known)
                            : strcasecmp(known, option->key) == 0;
}

static void join(char *text, size_t size, const char *const *words) {
    size_t used = 0;
    text[0] = '\0';
    for (size_t i = 0; words[i] != NULL && used < size; i++) {
        const char *before = i == 0 ? "" : words[i + 1] == NULL ? " or " : ", ";
        used += (size_t)snprintf(text + used, size - used, "%s%s%s", before, words[i],
                                 is_prefix(words[i]) ? "*" : "");
    }
}

hr_status hr_options_refuse(const hr_option *list, const char *const *unsupported,
                            const char *owner, hr_error *err) {
    for (; *unsupported != NULL; unsupported++) {
        const hr_option *option = hr_option_find(list, *unsupported);
        if (option != NULL)
            return HR_FAIL_QUERY(err, option->place, "UNSUPPORTED_FEATURE",
                                 "the option \"%s\" of %s is not supported", option->key, owner);
    }
    return HR_OK;
}

hr_status hr_options_check(const hr_option *list, const char *const *known, const char *owner,
                           hr_error *err) {
    for (const hr_option *option = list; option != NULL; option = option->next) {
        size_t i = 0;
        while (known[i] != NULL && !admits(known[i], option)) i++;
        if (known[i] != NULL) continue;

        hr_error_set(err, HR_ERR_QUERY, option->place, NULL, "%s has no option \"%s\"", owner,
                     option->key);
        hr_suggestion suggestion = {.typed = option->key};
        for (i = 0; known[i] != NULL; i++) hr_suggestion_offer(&suggestion, known[i]);
        if (suggestion.best != NULL || known[0] == NULL) return hr_error_suggest(err, &suggestion);
        char names[sizeof err->hint - 16];
        join(names, sizeof names, known);
        return hr_error_hint(err, "It takes %s.", names);
    }
    return HR_OK;
}

hr_status hr_option_refuse(const hr_option *option, const char *wanted, hr_error *err) {
    return HR_FAIL_QUERY(err, option->place, NULL, "option \"%s\" is \"%.200s\", but must be %s",
                         option->key, hr_option_shown(option), wanted);
}

hr_status hr_option_choice(const hr_option *list, const char *key, const char *const *choices,
                           int *index, hr_error *err) {
    const hr_option *option = hr_option_find(list, key);
    if (option == NULL) return HR_OK;
    hr_suggestion suggestion = {.typed = option->value};
    for (int i = 0; choices[i] != NULL; i++) {
        if (strcasecmp(option->value, choices[i]) == 0) {
            *index = i;
            return HR_OK;
        }
        hr_suggestion_offer(&suggestion, choices[i]);
    }
    char wanted[256];
    join(wanted, sizeof wanted, choices);
    hr_option_refuse(option, wanted, err);
    return hr_error_suggest(err, &suggestion);
}

hr_status hr_option_bool(const hr_option *list, const char *key, bool *value, hr_error *err) {
    static const char *const choices[] = {"true", "false", NULL};
    int index = -1;
    HR_TRY(hr_option_choice(list, key, choices, &index, err));
    if (index >= 0) *value = index == 0;
    return HR_OK;
}

hr_status hr_option_int(const hr_option *list, const char *key, int64_t min, int64_t max,
                        int64_t *value, hr_error *err) {
    const hr_option *option = hr_option_find(list, key);
    if (option == NULL) return HR_OK;
    char *end;
    errno = 0;
    const int64_t number = strtoll(option->value, &end, 10);
    if (errno == 0 && end != option->value && *end == '\0' && number >= min && number <= max) {
        *value = number;
        return HR_OK;
    }
    char wanted[96];
    if (max == INT64_MAX)
        (void)snprintf(wanted, sizeof wanted, "a whole number of at least %" PRId64, min);
    else
        (void)snprintf(wanted, sizeof wanted, "a whole number from %" PRId64 " to %" PRId64, min,
                       max);
    return hr_option_refuse(option, wanted, err);
}

hr_status hr_option_duration(const hr_option *list, const char *key, int64_t *value_us,
                             hr_error *err) {
    const hr_option *option = hr_option_find(list, key);
    if (option == NULL) return HR_OK;
    int64_t duration_us;
    if (!hr_parse_duration(option->value, &duration_us) || duration_us < 0)
        return hr_option_refuse(option, "a duration such as '5 seconds'", err);
    *value_us = duration_us;
    return HR_OK;
}

static const struct unit {
    int64_t size_us;
    const char *names[3]; /* The first, and any longer than two letters, may take an "s". */
} units[] = {
    {7 * HR_DAY, {"week", "w"}},
    {HR_DAY, {"day", "d"}},
    {HR_HOUR, {"hour", "h"}},
    {HR_MINUTE, {"minute", "m", "min"}},
    {HR_SECOND, {"second", "s", "sec"}},
    {HR_MILLISECOND, {"millisecond", "ms"}},
    {1, {"microsecond", "us"}},
};

static const char *skip_blanks(const char *text) { return text + strspn(text, " \t\r\n"); }

static int64_t read_unit(const char **text) {
    const char *word = *text;
    size_t size = 0;
    while (isalpha((unsigned char)word[size])) size++;
    *text += size;
    if (size > 3 && tolower((unsigned char)word[size - 1]) == 's') size--;
    for (size_t i = 0; i < HR_COUNT_OF(units); i++) {
        for (size_t j = 0; j < HR_COUNT_OF(units[i].names); j++) {
            const char *name = units[i].names[j];
            if (name != NULL && strlen(name) == size && strncasecmp(name, word, size) == 0)
                return units[i].size_us;
        }
    }
    return 0;
}

/* Reads digits and a fraction, and the blanks after them, as `*digits` over `*scale`. */
static bool read_number(const char **text, hr_int128 *digits, hr_int128 *scale) {
    const char *next = *text;
    int digit_count = 0;
    *digits = 0;
    *scale = 1;
    for (bool in_fraction = false;; next++) {
        if (*next == '.' && !in_fraction) {
            in_fraction = true;
        } else if (isdigit((unsigned char)*next)) {
            if (++digit_count > 20) return false;
            *digits = *digits * 10 + (*next - '0');
            if (in_fraction) *scale *= 10;
        } else {
            break;
        }
    }
    *text = skip_blanks(next);
    return digit_count > 0;
}

/* Reads one signed number and its unit. */
static bool read_term(const char **text, hr_int128 *term_us) {
    const bool negative = **text == '-';
    if (negative || **text == '+') *text = skip_blanks(*text + 1);
    hr_int128 digits, scale;
    if (!read_number(text, &digits, &scale)) return false;
    const int64_t unit_us = read_unit(text);
    *term_us = (negative ? -digits : digits) * unit_us / scale;
    *text = skip_blanks(*text);
    return unit_us > 0;
}

hr_status hr_option_size(const hr_option *list, const char *key, uint64_t *value_bytes,
                         hr_error *err) {
    static const char prefixes[] = "kmgt";
    const hr_option *option = hr_option_find(list, key);
    if (option == NULL) return HR_OK;
    const char *text = skip_blanks(option->value);
    hr_int128 bytes, scale;
    const bool is_number = read_number(&text, &bytes, &scale);
    const char *prefix = *text == '\0' ? NULL : strchr(prefixes, tolower((unsigned char)*text));
    if (prefix != NULL) {
        bytes <<= 10 * (prefix - prefixes + 1);
        text += 1 + (tolower((unsigned char)text[1]) == 'i');
    }
    text += tolower((unsigned char)*text) == 'b';
    bytes /= scale;
    if (!is_number || *skip_blanks(text) != '\0' || bytes < 1 || bytes > INT64_MAX)
        return hr_option_refuse(option, "a size such as '512m' or '4g'", err);
    *value_bytes = (uint64_t)bytes;
    return HR_OK;
}

bool hr_parse_duration(const char *text, int64_t *value_us) {
    static const char keyword[] = "interval ";
    text = skip_blanks(text);
    if (strncasecmp(text, keyword, strlen(keyword)) == 0)
        text = skip_blanks(text + strlen(keyword));
    hr_int128 total_us = 0;
    do {
        hr_int128 term_us;
        if (!read_term(&text, &term_us)) return false;
        total_us += term_us;
        if (total_us > INT64_MAX || total_us < -INT64_MAX) return false;
    } while (*text != '\0');
    *value_us = (int64_t)total_us;
    return true;
}

void hr_format_duration(hr_buffer *out, int64_t value_us) {
    const struct unit *unit = &units[1];
    while (value_us == 0 ? unit->size_us != HR_SECOND : value_us % unit->size_us != 0) unit++;
    const int64_t count = value_us / unit->size_us;
    hr_buffer_printf(out, "%" PRId64 " %s%s", count, unit->names[0], count == 1 ? "" : "s");
}
