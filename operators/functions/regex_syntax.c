/* Parses the whole of Java's grammar and writes every part out anew, so that nothing that PCRE2
 * reads differently, or that only PCRE2 has, gets through. Flags are resolved here. */
#include "operators/functions/regex_syntax.h"

#include "operators/functions/rows.h"

enum {
    CASELESS = 1,
    UNIX_LINES = 2,
    MULTILINE = 4,
    DOT_ALL = 8,
    UNICODE_CASE = 16,
    COMMENTS = 32,
    UNICODE_CLASSES = 64,
};

#define RARE_LINE_ENDS "\\x{85}\\x{2028}\\x{2029}"

typedef struct translator {
    hr_regex_syntax *syntax;
    hr_buffer *out;
    hr_text rest;
    unsigned flags, depth;
    bool is_literal;
    const hr_fault *fault; /* The first. It ends the input. */
} translator;

static void stop(translator *t, const hr_fault *fault) {
    if (t->fault == NULL) t->fault = fault;
    t->rest.size = 0;
}

#define INVALID(t, what)                                                   \
    do {                                                                   \
        static const hr_fault fault = {"INVALID_PARAMETER_VALUE",          \
                                       "a regular expression with " what}; \
        stop(t, &fault);                                                   \
    } while (0)

static void put(translator *t, const char *text) { hr_buffer_string(t->out, text); }

/* Puts `text` in at an earlier offset of the output. */
static void insert(translator *t, size_t at, const char *text) {
    const size_t size = strlen(text);
    if (hr_buffer_reserve(t->out, size) == NULL) return;
    memmove(t->out->data + at + size, t->out->data + at, t->out->size - at);
    for (size_t i = 0; i < size; i++) t->out->data[at + i] = text[i];
    t->out->size += size;
}

/* The next byte, after any comments; -1 at the end. */
static int peek(translator *t) {
    for (bool in_comment = false; t->rest.size > 0; hr_scan_skip(&t->rest, 1)) {
        const char c = t->rest.data[0];
        if (!(t->flags & COMMENTS)) return (uint8_t)c;
        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
        if (!in_comment && c != ' ' && (c < '\t' || c > '\r')) return (uint8_t)c;
    }
    return -1;
}

static bool accept(translator *t, char c) { return peek(t) == c && hr_scan_char(&t->rest, c); }

static bool accept_text(translator *t, const char *text) {
    const size_t size = strlen(text);
    if (t->rest.size < size || memcmp(t->rest.data, text, size) != 0) return false;
    hr_scan_skip(&t->rest, size);
    return true;
}

/* Eats up to `most` digits, while the value stays within `limit`. Returns how many it ate. */
static int take_number(translator *t, int base, int most, uint32_t limit, uint32_t *value) {
    int count = 0;
    for (*value = 0; count < most && t->rest.size > 0; count++, hr_scan_skip(&t->rest, 1)) {
        const int digit = hr_base36_digit(t->rest.data[0]);
        const int64_t next = (int64_t)*value * base + digit;
        if (digit < 0 || digit >= base || next > limit) break;
        *value = (uint32_t)next;
    }
    return count;
}

/* ---- Characters ---- */

static uint32_t take_utf16_escape(translator *t) {
    uint32_t high, low;
    if (take_number(t, 16, 4, 0xFFFF, &high) != 4) INVALID(t, "a bad \\u escape");
    const hr_text after = t->rest;
    if (high >> 10 == 0xD800 >> 10 && accept_text(t, "\\u") &&
        take_number(t, 16, 4, 0xFFFF, &low) == 4 && low >> 10 == 0xDC00 >> 10)
        return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
    t->rest = after;
    return high;
}

/* From after a backslash. */
static uint32_t take_escaped_character(translator *t) {
    static const hr_fault by_name = {"UNSUPPORTED_FEATURE", "\\N{name} in a regular expression",
                                     "Write the character, or \\x{code}."};
    uint32_t value = 0;
    if (t->rest.size == 0) {
        INVALID(t, "a backslash at its end");
        return 0;
    }
    const uint32_t letter = hr_utf8_take(&t->rest);
    switch (letter) {
    case 'a': return '\a';
    case 'e': return 0x1B;
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'u': return take_utf16_escape(t);
    case 'N': stop(t, &by_name); return 0;
    case 'c':
        if (t->rest.size > 0) return hr_utf8_take(&t->rest) ^ 64;
        break;
    case '0':
        if (take_number(t, 8, 3, 0xFF, &value) > 0) return value;
        break;
    case 'x':
        if (accept_text(t, "{")
                ? take_number(t, 16, INT32_MAX, 0x10FFFF, &value) > 0 && accept_text(t, "}")
                : take_number(t, 16, 2, 0xFF, &value) == 2)
            return value;
        break;
    default:
        if (letter >= 0x80 || hr_base36_digit((char)letter) < 0) return letter;
    }
    INVALID(t, "an unknown or incomplete escape");
    return 0;
}

static void put_point(translator *t, uint32_t point) {
    put(t, "\\x{");
    hr_append_in_base(t->out, point, 16, HR_UPPER_DIGITS);
    put(t, "}");
}

/* No string holds a surrogate, and PCRE2 takes none as a bound. */
static void put_range(translator *t, uint32_t first, uint32_t last) {
    if (hr_is_surrogate(first)) first = 0xE000;
    if (hr_is_surrogate(last)) last = 0xD7FF;
    if (first > last) {
        put(t, "\\p{Cs}");
        return;
    }
    put_point(t, first);
    if (first == last) return;
    put(t, "-");
    put_point(t, last);
}

static bool folds_unicode(const translator *t) {
    return (t->flags & CASELESS) && (t->flags & UNICODE_CASE);
}

/* By itself, (?i) covers only ASCII. */
static void put_range_in_both_cases(translator *t, uint32_t first, uint32_t last) {
    put_range(t, first, last);
    for (uint32_t a = 'A'; (t->flags & CASELESS) && a <= 'a'; a += 'a' - 'A') {
        const uint32_t low = HR_MAX(first, a), high = HR_MIN(last, a + 25);
        if (low <= high) put_range(t, low ^ 0x20, high ^ 0x20);
    }
}

static void put_character(translator *t, uint32_t point) {
    const bool has_case = (t->flags & CASELESS) && (point >= 0x80 || hr_is_letter((char)point));
    if (!has_case && !hr_is_surrogate(point)) {
        put_point(t, point);
        hr_utf8_append(&t->syntax->literal, point);
        return;
    }
    t->is_literal = false;
    put(t, folds_unicode(t) ? "(?i:[" : "[");
    put_range_in_both_cases(t, point, point);
    put(t, folds_unicode(t) ? "])" : "]");
}

/* ---- Classes ---- */

/* A set of characters is written either as the inside of brackets, which is quick to match, or as
 * an expression that matches one character. */
typedef enum set_form { ITEMS, EXPRESSION } set_form;

static void close_set(translator *t, size_t start, set_form form, bool negated) {
    if (form == ITEMS) {
        insert(t, start, negated ? "[^" : "[");
        put(t, "]");
    } else if (negated) {
        insert(t, start, "(?:(?!");
        put(t, ").)");
    }
}

static hr_text take_property_name(translator *t) {
    const bool braced = accept_text(t, "{");
    const size_t size = braced ? hr_text_find(t->rest, 0, hr_text_of("}")) : 1;
    if (size == 0 || size > t->rest.size) {
        INVALID(t, "an incomplete \\p");
        return hr_text_of("L");
    }
    const hr_text name = {t->rest.data, size};
    hr_scan_skip(&t->rest, size + braced);
    return name;
}

/* Reads \d, \p{L} or the like, from after the backslash. False if none comes next. */
static bool put_named_set(translator *t, set_form *form) {
    static const hr_fault unknown = {
        "UNSUPPORTED_FEATURE", "a block or an unknown name in \\p{...} of a regular expression",
        "Name a category, or a script as in \\p{IsGreek}."};
    if (t->rest.size == 0 || !hr_is_letter(t->rest.data[0])) return false;
    const char letter = t->rest.data[0], small = (char)(letter | 0x20);
    if (strchr("dswhvp", small) == NULL) return false;
    hr_scan_skip(&t->rest, 1);
    const bool unicode = (t->flags & UNICODE_CLASSES) != 0;
    *form = ITEMS;
    if (small == 'h' || small == 'v' || (small != 'p' && !unicode)) {
        hr_buffer_append(t->out, (char[]){'\\', letter}, 2);
        return true;
    }
    const size_t start = t->out->size;
    const hr_text name = small == 'p' ? take_property_name(t)
                                      : hr_text_of(small == 'd'   ? "IsDigit"
                                                   : small == 's' ? "IsSpace"
                                                                  : "IsWord");
    if (!hr_regex_append_property(t->out, name, t->flags & CASELESS, unicode)) stop(t, &unknown);
    if (letter == small) return true;
    close_set(t, start, ITEMS, true);
    *form = EXPRESSION;
    return true;
}

static bool enter(translator *t) {
    static const hr_fault too_deep = {"QUERY_TOO_COMPLEX",
                                      "a regular expression nested more than 100 deep"};
    t->is_literal = false;
    if (++t->depth > HR_REGEX_MAX_DEPTH) stop(t, &too_deep);
    return t->fault == NULL;
}

static set_form put_class(translator *t);

static set_form put_class_member(translator *t) {
    set_form form = ITEMS;
    if (accept(t, '[')) return put_class(t);
    const bool escaped = accept(t, '\\');
    if (escaped && put_named_set(t, &form)) return form;
    const uint32_t first = escaped ? take_escaped_character(t) : hr_utf8_take(&t->rest);
    uint32_t last = first;
    if (peek(t) == '-' && t->rest.size > 1 && t->rest.data[1] != '[' && t->rest.data[1] != ']') {
        hr_scan_skip(&t->rest, 1);
        if (peek(t) >= 0)
            last = accept(t, '\\') ? take_escaped_character(t) : hr_utf8_take(&t->rest);
        if (last < first) INVALID(t, "a range that runs backwards");
    }
    put_range_in_both_cases(t, first, last);
    return ITEMS;
}

/* Reads members up to && or the class's end. A ] that starts the class is a member. */
static set_form put_union(translator *t, bool starts_class) {
    hr_buffer *const out = t->out;
    const size_t start = out->size;
    hr_buffer others = {0}; /* The members that are expressions, each before a bar. */
    for (; peek(t) >= 0 && (starts_class || peek(t) != ']'); starts_class = false) {
        if (t->rest.size > 1 && memcmp(t->rest.data, "&&", 2) == 0) break;
        const size_t member = out->size;
        if (put_class_member(t) == ITEMS || out->failed) continue;
        hr_buffer_append(&others, out->data + member, out->size - member);
        hr_buffer_char(&others, '|');
        out->size = member;
    }
    const char *alternatives = others.size > 0 ? hr_buffer_terminate(&others) : NULL;
    t->syntax->out_of_memory |= others.failed;
    if (alternatives != NULL) {
        if (out->size > start)
            close_set(t, start, ITEMS, false);
        else
            others.data[others.size - 1] = '\0';
        insert(t, start, alternatives);
        insert(t, start, "(?>");
        put(t, ")");
    }
    const set_form form = alternatives != NULL ? EXPRESSION : ITEMS;
    hr_buffer_free(&others);
    return form;
}

/* From after the opening bracket. */
static set_form put_class(translator *t) {
    if (!enter(t)) return ITEMS;
    const size_t start = t->out->size;
    const bool negated = accept_text(t, "^");
    set_form form = put_union(t, true);
    while (accept_text(t, "&&")) {
        const size_t operand = t->out->size;
        const set_form other = put_union(t, false);
        if (operand == start) form = other;
        if (operand == start || t->out->size == operand) continue;
        close_set(t, operand, other, false);
        insert(t, operand, form == ITEMS ? "])" : ")");
        insert(t, start, form == ITEMS ? "(?:(?=[" : "(?:(?=");
        put(t, ")");
        form = EXPRESSION;
    }
    if (t->out->size == start || !accept(t, ']')) INVALID(t, "an unclosed character class");
    t->depth--;
    if (negated) close_set(t, start, form, true);
    return negated ? EXPRESSION : form;
}

/* ---- Anchors, references and groups ---- */

static void put_line_start(translator *t) {
    if (!(t->flags & MULTILINE))
        put(t, "(?:^)");
    else if (t->flags & UNIX_LINES)
        put(t, "(?:(?<![^\\n])(?=.))");
    else
        put(t, "(?:(?<![^\\n\\r" RARE_LINE_ENDS "])(?!(?<=\\r)\\n)(?=.))");
}

static void put_line_end(translator *t, bool of_any_line) {
    if (t->flags & UNIX_LINES)
        put(t, of_any_line ? "(?:(?=\\z|\\n))" : "(?:(?=\\n?\\z))");
    else if (of_any_line)
        put(t, "(?:(?=\\z|[\\r" RARE_LINE_ENDS "]|(?<!\\r)\\n))");
    else
        put(t, "(?:(?=\\z|(?:\\r\\n?|[" RARE_LINE_ENDS "]|(?<!\\r)\\n)\\z))");
}

/* Unlike its \w, Java 17's \b knows the letters and digits of all scripts. */
static void put_boundary(translator *t, bool wanted) {
#define WORD "[\\w\\p{L}\\p{Nd}\\p{Mn}]"
    put(t, wanted ? "(?(?<=" WORD ")(?!" WORD ")|(?=" WORD "))"
                  : "(?(?<=" WORD ")(?=" WORD ")|(?!" WORD "))");
#undef WORD
}

uint32_t hr_regex_named_group(const hr_regex_syntax *syntax, hr_text name) {
    HR_FOR_EACH_ITEM (hr_group_name, each, &syntax->names)
        if (hr_text_equal(name, (hr_text){syntax->text.data + each->start, each->size}))
            return each->group;
    return 0;
}

/* From after the opening angle bracket. */
static hr_text take_group_name(translator *t) {
    hr_text name = {t->rest.data, 0};
    while (name.size < t->rest.size && hr_base36_digit(name.data[name.size]) >= 0) name.size++;
    hr_scan_skip(&t->rest, name.size);
    if (name.size == 0 || hr_is_digit(name.data[0]) || !accept_text(t, ">"))
        INVALID(t, "a group's name that is not a letter and then letters or digits");
    return name;
}

static void put_escape(translator *t) {
    static const hr_fault graphemes = {"UNSUPPORTED_FEATURE", "\\b{g} in a regular expression"};
    const char letter = (char)(t->rest.size > 0 ? t->rest.data[0] : '\0');
    const size_t start = t->out->size;
    uint32_t group = 0;
    set_form form;
    if (put_named_set(t, &form)) {
        close_set(t, start, form, false);
    } else if (letter >= '1' && letter <= '9') {
        take_number(t, 10, INT32_MAX, HR_MAX(t->syntax->groups, 9), &group);
    } else if (accept_text(t, "k<")) {
        group = hr_regex_named_group(t->syntax, take_group_name(t));
        if (group == 0) INVALID(t, "a reference to an unknown group");
    } else if (accept_text(t, "b{g}")) {
        stop(t, &graphemes);
    } else if (accept_text(t, "b") || accept_text(t, "B")) {
        put_boundary(t, letter == 'b');
    } else if (accept_text(t, "Z")) {
        put_line_end(t, false);
    } else if (accept_text(t, "R")) {
        put(t, "(?:\\r\\n|\\v)");
    } else if (letter != '\0' && strchr("AGzX", letter) != NULL) {
        hr_scan_skip(&t->rest, 1);
        hr_buffer_printf(t->out, "(?:\\%c)", letter);
    } else {
        put_character(t, take_escaped_character(t));
        return;
    }
    if (group > 0) hr_buffer_printf(t->out, "(?%s:\\g{%u})", t->flags & CASELESS ? "i" : "", group);
    t->is_literal = false;
}

static void take_flags(translator *t) {
    static const char letters[] = "idmsuxU";
    for (bool clearing = false;; hr_scan_skip(&t->rest, 1)) {
        const int c = peek(t);
        const char *letter = c > 0 ? strchr(letters, c) : NULL;
        if (c == '-' && !clearing) {
            clearing = true;
            continue;
        }
        if (letter == NULL) return;
        const unsigned flags = 1U << (letter - letters) | (c == 'U' ? UNICODE_CASE : 0);
        t->flags = clearing ? t->flags & ~flags : t->flags | flags;
    }
}

static void put_alternatives(translator *t);

static void open_capture(translator *t, hr_text name) {
    hr_regex_syntax *syntax = t->syntax;
    syntax->groups++;
    put(t, "(");
    if (name.size == 0) return;
    if (hr_regex_named_group(syntax, name) != 0) INVALID(t, "two groups of one name");
    const hr_group_name entry = {syntax->groups, (uint32_t)(name.data - syntax->text.data),
                                 (uint32_t)name.size};
    hr_buffer_append(&syntax->names, &entry, sizeof entry);
}

/* From after the parenthesis. False if it only sets flags. */
static bool put_group(translator *t) {
    static const char *const kinds[] = {"?=", "?!", "?>", "?<=", "?<!"};
    const unsigned outer_flags = t->flags;
    size_t kind = 0;
    while (kind < HR_COUNT_OF(kinds) && !accept_text(t, kinds[kind])) kind++;
    if (kind < HR_COUNT_OF(kinds)) {
        hr_buffer_printf(t->out, "(%s", kinds[kind]);
    } else if (accept_text(t, "?<")) {
        open_capture(t, take_group_name(t));
    } else if (accept_text(t, "?")) {
        take_flags(t);
        if (accept(t, ')')) return false;
        if (!accept(t, ':')) INVALID(t, "an unknown flag or kind of group");
        put(t, "(?:");
    } else {
        open_capture(t, (hr_text){0});
    }
    if (enter(t)) put_alternatives(t);
    t->depth--;
    if (!accept(t, ')')) INVALID(t, "an unclosed group");
    put(t, ")");
    t->flags = outer_flags;
    return true;
}

/* False if what it read takes no quantifier. */
static bool put_atom(translator *t) {
    if (peek(t) == '{') { /* Java lets it repeat nothing. */
        put(t, "(?:)");
        return true;
    }
    const size_t start = t->out->size;
    const uint32_t point = hr_utf8_take(&t->rest);
    switch (point) {
    case '(': return put_group(t);
    case '\\': put_escape(t); return true;
    case '[':
        close_set(t, start, put_class(t), false);
        if (!folds_unicode(t)) break;
        insert(t, start, "(?i:");
        put(t, ")");
        break;
    case '^': put_line_start(t); break;
    case '$': put_line_end(t, t->flags & MULTILINE); break;
    case '.':
        put(t, t->flags & DOT_ALL      ? "."
               : t->flags & UNIX_LINES ? "[^\\n]"
                                       : "[^\\n\\r" RARE_LINE_ENDS "]");
        break;
    case '*':
    case '+':
    case '?': INVALID(t, "nothing to repeat before *, + or ?"); break;
    default: put_character(t, point); return true;
    }
    t->is_literal = false;
    return true;
}

static void put_quantifier(translator *t) {
    const int c = peek(t);
    if (c != '*' && c != '+' && c != '?' && c != '{') return;
    const char *start = t->rest.data;
    hr_scan_skip(&t->rest, 1);
    if (c == '{') {
        uint32_t least, most;
        const bool counted = take_number(t, 10, INT32_MAX, INT32_MAX, &least) > 0;
        if (!accept_text(t, ",") || take_number(t, 10, INT32_MAX, INT32_MAX, &most) == 0)
            most = least;
        if (!counted || most < least || !accept_text(t, "}")) INVALID(t, "a bad {min,max}");
    }
    hr_buffer_append(t->out, start, (size_t)(t->rest.data - start));
    if (accept(t, '?'))
        put(t, "?");
    else if (accept(t, '+'))
        put(t, "+");
    t->is_literal = false;
}

static void put_alternatives(translator *t) {
    while (peek(t) >= 0 && peek(t) != ')') {
        if (accept(t, '|')) {
            put(t, "|");
            t->is_literal = false;
        } else if (put_atom(t)) {
            put_quantifier(t);
        }
    }
}

/* Java too does this first, so that \Q works anywhere. */
static void spell_out_quotes(hr_buffer *out, hr_text pattern) {
    for (bool quoted = false; pattern.size > 0;) {
        const bool escapes = pattern.size > 1 && pattern.data[0] == '\\';
        if (escapes && pattern.data[1] == (quoted ? 'E' : 'Q')) {
            quoted = !quoted;
            hr_scan_skip(&pattern, 2);
            continue;
        }
        if (escapes && !quoted) hr_utf8_append(out, hr_utf8_take(&pattern));
        const uint32_t point = hr_utf8_take(&pattern);
        if (quoted)
            hr_buffer_printf(out, "\\x{%X}", point);
        else
            hr_utf8_append(out, point);
    }
}

const hr_fault *hr_regex_translate(hr_regex_syntax *syntax, hr_text pattern) {
    static const hr_fault too_long = {"QUERY_TOO_COMPLEX", "a regular expression of over 64 KiB"};
    if (pattern.size > HR_REGEX_MAX_BYTES) return &too_long;
    spell_out_quotes(&syntax->text, pattern);
    translator t = {syntax, &syntax->translated, hr_text_in(&syntax->text), .is_literal = true};
    put_alternatives(&t);
    if (t.rest.size > 0) INVALID(&t, "a parenthesis that closes nothing");
    if (!t.is_literal) syntax->literal.size = 0;
    syntax->out_of_memory |= syntax->text.failed || syntax->translated.failed ||
                             syntax->names.failed || syntax->literal.failed;
    return t.fault;
}

void hr_regex_syntax_free(hr_regex_syntax *syntax) {
    hr_buffer_free(&syntax->text);
    hr_buffer_free(&syntax->translated);
    hr_buffer_free(&syntax->names);
    hr_buffer_free(&syntax->literal);
}
