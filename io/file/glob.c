#include "io/file/glob.h"

#include "kernel/data/scan.h"

/* Each group of braces is a level of recursion. */
#define MOST_GROUPS 100

typedef struct expansion {
    hr_arena *arena;
    hr_buffer choices;
    const char *fault;
} expansion;

/* The next of `stops` that is not escaped or in a set, or else the end. */
static const char *find_syntax(expansion *self, const char *at, const char *stops) {
    for (bool is_in_set = false;; at++) {
        if (*at == '\0' && is_in_set) self->fault = "a [ is not closed";
        if (*at == '\0' || (!is_in_set && strchr(stops, *at) != NULL)) return at;
        if (*at == '[' || *at == ']') is_in_set = *at == '[';
        if (*at == '\\' && at[1] != '\0') at++;
    }
}

/* The comma or the brace that ends the option at `at`, or else the end. */
static const char *find_option_end(expansion *self, const char *at) {
    for (size_t depth = 0;; at++) {
        at = find_syntax(self, at, "{,}");
        if (*at == '\0' || (depth == 0 && *at != '{')) return at;
        if (*at == '{') depth++;
        if (*at == '}') depth--;
    }
}

static void expand(expansion *self, const char *pattern, int depth) {
    const char *open = find_syntax(self, pattern, "{"), *close = open;
    if (depth > MOST_GROUPS || HR_BUFFER_COUNT(&self->choices, char *) == HR_MOST_GLOB_CHOICES)
        self->fault = "its braces give too many choices";
    if (*open == '\0') {
        hr_buffer_append(&self->choices, (const void *)&pattern, sizeof pattern);
        return;
    }
    do close = find_option_end(self, close + 1);
    while (*close == ',');
    if (*close == '\0') self->fault = "a { is not closed";
    for (const char *at = open; self->fault == NULL && at < close;) {
        const char *end = find_option_end(self, ++at);
        const char *chosen = hr_arena_printf(self->arena, "%.*s%.*s%s", (int)(open - pattern),
                                             pattern, (int)(end - at), at, close + 1);
        if (chosen == NULL) return;
        expand(self, chosen, depth + 1);
        at = end;
    }
}

hr_status hr_glob_new(hr_arena *arena, const char *pattern, hr_place place, hr_glob *out,
                      hr_error *err) {
    expansion self = {arena, {.arena = arena}};
    expand(&self, pattern, 0);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    if (self.fault != NULL) {
        hr_error_set(err, HR_ERR_QUERY, place, NULL, "the glob \"%s\" is not valid: %s", pattern,
                     self.fault);
        return hr_error_hint(err,
                             "A backslash before *, ?, [ or { makes it an ordinary character.");
    }
    *out = (hr_glob){HR_BUFFER_ITEMS(&self.choices, const char *),
                     HR_BUFFER_COUNT(&self.choices, const char *)};
    return HR_OK;
}

/* A UTF-8 character's bytes sort as it does. */
static hr_text take_character(hr_text *text) {
    hr_text character = {text->data, text->size > 0};
    while (character.size < text->size && (text->data[character.size] & 0xC0) == 0x80)
        character.size++;
    hr_scan_skip(text, character.size);
    return character;
}

static hr_text take_literal(hr_text *pattern) {
    if (pattern->size > 1) hr_scan_char(pattern, '\\');
    return take_character(pattern);
}

/* Takes one item other than a star off the pattern. */
static bool take_match(hr_text *pattern, hr_text character) {
    if (hr_scan_char(pattern, '?')) return true;
    if (!hr_scan_char(pattern, '[')) return hr_text_equal(take_literal(pattern), character);
    const bool is_negated = hr_scan_char(pattern, '^') || hr_scan_char(pattern, '!');
    bool is_member = false;
    while (pattern->size > 0 && !hr_scan_char(pattern, ']')) {
        const hr_text low = take_literal(pattern);
        const bool is_range =
            pattern->size > 1 && pattern->data[1] != ']' && hr_scan_char(pattern, '-');
        const hr_text high = is_range ? take_literal(pattern) : low;
        is_member |= hr_text_compare(low, character) <= 0 && hr_text_compare(character, high) <= 0;
    }
    return is_member != is_negated;
}

bool hr_glob_matches(hr_text choice, hr_text name) {
    /* On a mismatch only the latest star needs to take more. */
    hr_text after_star = {0}, untaken = {0};
    while (name.size > 0) {
        if (hr_scan_char(&choice, '*')) {
            after_star = choice;
            untaken = name;
        } else if (!take_match(&choice, take_character(&name))) {
            if (after_star.data == NULL) return false;
            take_character(&untaken);
            choice = after_star;
            name = untaken;
        }
    }
    while (hr_scan_char(&choice, '*')) continue;
    return choice.size == 0;
}

hr_text hr_path_next(hr_text *path) {
    while (hr_scan_char(path, '/')) continue;
    const char *slash = memchr(path->data, '/', path->size);
    const hr_text name = {path->data, slash != NULL ? (size_t)(slash - path->data) : path->size};
    hr_scan_skip(path, name.size);
    return name;
}
