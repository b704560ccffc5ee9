/* The names that Java takes in \p{...}. */
#include "operators/functions/regex_syntax.h"
#include "operators/functions/rows.h"

#define CASED "\\p{Lowercase}\\p{Uppercase}\\p{Lt}"
#define WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\x{200C}\\x{200D}"
#define GRAPHIC "\\p{L}\\p{M}\\p{N}\\p{P}\\p{S}\\p{Cf}\\p{Co}"

/* POSIX's names mean ASCII alone, except under (?U) or after "Is". The others need that "Is". */
static const struct {
    const char *name, *ascii, *unicode;
    bool has_case;
} properties[] = {
    {"Lower", "a-z", "\\p{Lowercase}", true},
    {"Upper", "A-Z", "\\p{Uppercase}", true},
    {"ASCII", "\\x00-\\x7F", "\\x00-\\x7F"},
    {"Alpha", "a-zA-Z", "\\p{Alphabetic}"},
    {"Digit", "0-9", "\\p{Nd}"},
    {"Alnum", "a-zA-Z0-9", "\\p{Alphabetic}\\p{Nd}"},
    {"Punct", "\\x21-\\x2F\\x3A-\\x40\\x5B-\\x60\\x7B-\\x7E", "\\p{P}"},
    {"Graph", "\\x21-\\x7E", GRAPHIC},
    {"Print", "\\x20-\\x7E", GRAPHIC "\\p{Zs}"},
    {"Blank", "\\x20\\t", "\\p{Zs}\\t"},
    {"Cntrl", "\\x00-\\x1F\\x7F", "\\p{Cc}"},
    {"XDigit", "0-9a-fA-F", "\\p{Nd}\\p{Hex_Digit}"},
    {"Space", "\\x20\\t-\\r", "\\p{White_Space}"},
    {"Word", NULL, WORD},
    {"Alphabetic", NULL, "\\p{Alphabetic}"},
    {"Ideographic", NULL, "\\p{Ideographic}"},
    {"Letter", NULL, "\\p{L}"},
    {"Lowercase", NULL, "\\p{Lowercase}", true},
    {"Uppercase", NULL, "\\p{Uppercase}", true},
    {"Titlecase", NULL, "\\p{Lt}", true},
    {"Punctuation", NULL, "\\p{P}"},
    {"Control", NULL, "\\p{Cc}"},
    {"White_Space", NULL, "\\p{White_Space}"},
    {"WhiteSpace", NULL, "\\p{White_Space}"},
    {"Hex_Digit", NULL, "\\p{Nd}\\p{Hex_Digit}"},
    {"Assigned", NULL, "\\P{Cn}"},
};

static const struct {
    const char *name, *items;
    bool has_case;
} methods[] = {
    {"javaLowerCase", "\\p{Lowercase}", true},
    {"javaUpperCase", "\\p{Uppercase}", true},
    {"javaAlphabetic", "\\p{Alphabetic}"},
    {"javaLetter", "\\p{L}"},
    {"javaDigit", "\\p{Nd}"},
    {"javaLetterOrDigit", "\\p{L}\\p{Nd}"},
    {"javaSpaceChar", "\\p{Z}"},
    {"javaISOControl", "\\p{Cc}"},
    {"javaWhitespace", "\\t-\\r\\x1C-\\x20\\x{1680}\\x{2000}-\\x{2006}\\x{2008}-\\x{200A}"
                       "\\x{2028}\\x{2029}\\x{205F}\\x{3000}"},
};

static bool is_named(hr_text name, const char *word) {
    return hr_text_equal(name, hr_text_of(word));
}

static bool append_category(hr_buffer *out, hr_text name, bool caseless) {
    const bool has_case = is_named(name, "Lu") || is_named(name, "Ll") || is_named(name, "Lt");
    if (is_named(name, "LC") || (has_case && caseless)) {
        hr_buffer_string(out, "\\p{L&}");
        return true;
    }
    if (name.size == 0 || name.size > 2 || !hr_is_letter(name.data[0]) ||
        strchr("LMNPSZC", name.data[0]) == NULL ||
        (name.size == 2 && (name.data[1] < 'a' || name.data[1] > 'z')))
        return false;
    hr_buffer_printf(out, "\\p{%.*s}", (int)name.size, name.data);
    return true;
}

/* PCRE2 refuses the name if it is no script's. */
static bool append_script(hr_buffer *out, hr_text name) {
    for (size_t i = 0; i < name.size; i++)
        if (!hr_is_letter(name.data[i]) && name.data[i] != '_') return false;
    hr_buffer_printf(out, "\\p{sc:%.*s}", (int)name.size, name.data);
    return true;
}

bool hr_regex_append_property(hr_buffer *out, hr_text name, bool caseless, bool unicode) {
    if (hr_scan_word(&name, "sc=") || hr_scan_word(&name, "script="))
        return append_script(out, name);
    if (hr_scan_word(&name, "gc=") || hr_scan_word(&name, "general_category="))
        return append_category(out, name, caseless);
    const bool prefixed = name.size > 2 && memcmp(name.data, "Is", 2) == 0;
    if (prefixed) hr_scan_skip(&name, 2);
    for (size_t i = 0; i < HR_COUNT_OF(properties); i++) {
        if (prefixed ? !hr_scan_is_word(name, properties[i].name)
                     : properties[i].ascii == NULL || !is_named(name, properties[i].name))
            continue;
        const bool folds = caseless && properties[i].has_case;
        if (prefixed || unicode)
            hr_buffer_string(out, folds ? CASED : properties[i].unicode);
        else
            hr_buffer_string(out, folds ? "a-zA-Z" : properties[i].ascii);
        return true;
    }
    for (size_t i = 0; i < HR_COUNT_OF(methods); i++) {
        if (!is_named(name, methods[i].name)) continue;
        hr_buffer_string(out, caseless && methods[i].has_case ? CASED : methods[i].items);
        return true;
    }
    return append_category(out, name, caseless) || (prefixed && append_script(out, name));
}
