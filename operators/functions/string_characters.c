/* Functions that read or replace a string's characters one by one. */
#include <stdlib.h>
#include <utf8proc.h>

#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

#define MAX_DISTANCE_STEPS 1000000000

static const hr_fault *ascii(hr_row *row) {
    hr_text text = hr_row_text(row, 0);
    return hr_give_int(row, text.size == 0 ? 0 : hr_utf8_take(&text));
}
HR_ROW_FUNCTION(ascii, "s", HR_INT)

static const hr_fault *chr(hr_row *row) {
    const int64_t code = hr_row_bigint(row, 0);
    if (code >= 0) hr_utf8_append(row->bytes, code & 0xFF);
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(chr, "l", HR_STRING)

typedef struct substitution {
    uint32_t from, to, place; /* A `to` of 0 removes the character. */
} substitution;

typedef struct translation {
    hr_text from, to; /* What it was made of. */
    bool is_made;
    uint32_t of_ascii[128]; /* KEPT, or as `to`. */
    hr_buffer others;       /* Substitutions, in order. */
} translation;

#define KEPT UINT32_MAX

static int by_character(const void *a, const void *b) {
    const substitution *x = a, *y = b;
    return (x->from > y->from) - (x->from < y->from);
}

static int by_character_and_place(const void *a, const void *b) {
    const substitution *x = a, *y = b;
    return x->from != y->from ? by_character(a, b) : (x->place > y->place) - (x->place < y->place);
}

/* Where a character is listed twice, the first counts. */
static void make_translation(translation *table, hr_text from, hr_text to) {
    table->from = from;
    table->to = to;
    table->is_made = true;
    table->others.size = 0;
    memset(table->of_ascii, 0xFF, sizeof table->of_ascii);
    for (uint32_t place = 0; from.size > 0; place++) {
        const substitution pair = {hr_utf8_take(&from), to.size > 0 ? hr_utf8_take(&to) : 0, place};
        if (pair.from >= 0x80)
            hr_buffer_append(&table->others, &pair, sizeof pair);
        else if (table->of_ascii[pair.from] == KEPT)
            table->of_ascii[pair.from] = pair.to;
    }
    substitution *pairs = HR_BUFFER_ITEMS(&table->others, substitution);
    const size_t count = HR_BUFFER_COUNT(&table->others, substitution);
    if (count > 1) qsort(pairs, count, sizeof *pairs, by_character_and_place);
    for (size_t i = 1; i < count; i++)
        if (pairs[i].from == pairs[i - 1].from) pairs[i].to = pairs[i - 1].to;
}

static uint32_t translated(const translation *table, uint32_t point) {
    if (point < 0x80) return table->of_ascii[point];
    if (table->others.size == 0) return KEPT;
    const substitution *pair =
        bsearch(&(substitution){point}, table->others.data,
                HR_BUFFER_COUNT(&table->others, substitution), sizeof *pair, by_character);
    return pair != NULL ? pair->to : KEPT;
}

static inline void append_character(hr_buffer *out, uint32_t point) {
    if (point < 0x80)
        hr_buffer_char(out, (char)point);
    else
        hr_utf8_append(out, point);
}

static const hr_fault *translate(hr_row *row) {
    translation *table = row->state;
    const hr_text from = hr_row_text(row, 1), to = hr_row_text(row, 2);
    if (!table->is_made || !hr_text_equal(from, table->from) || !hr_text_equal(to, table->to))
        make_translation(table, from, to);
    for (hr_text text = hr_row_text(row, 0); text.size > 0;) {
        const uint32_t point = hr_utf8_take(&text), result = translated(table, point);
        if (result != 0) append_character(row->bytes, result == KEPT ? point : result);
    }
    return hr_give_appended(row);
}

static hr_status translate_kernel(const hr_call *call, const hr_column **out) {
    translation table = {.others.arena = call->arena};
    return hr_each_row(call, translate, &table, out);
}

static hr_status bind_translate(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "s", HR_STRING, translate_kernel);
}

enum { CAPITAL, SMALL, DIGIT, OTHER, CHARACTER_KINDS };

static int kind_of(uint32_t point) {
    if (point < 0x80) {
        const char c = (char)point;
        return hr_is_digit(c) ? DIGIT : !hr_is_letter(c) ? OTHER : c >= 'a' ? SMALL : CAPITAL;
    }
    /* Spark looks at the halves of a surrogate pair, which are neither letters nor digits. */
    if (point > 0xFFFF) return OTHER;
    switch (utf8proc_category((int32_t)point)) {
    case UTF8PROC_CATEGORY_LU: return CAPITAL;
    case UTF8PROC_CATEGORY_LL: return SMALL;
    case UTF8PROC_CATEGORY_ND: return DIGIT;
    default: return OTHER;
    }
}

static const hr_fault *mask(hr_row *row) {
    const uint32_t *masks = row->call->expr->data;
    if (hr_row_is_null(row, 0)) return hr_give_null(row);
    for (hr_text text = hr_row_text(row, 0); text.size > 0;) {
        const uint32_t point = hr_utf8_take(&text), shown = masks[kind_of(point)];
        append_character(row->bytes, shown == KEPT ? point : shown);
        if (shown != KEPT && point > 0xFFFF) append_character(row->bytes, shown);
    }
    return hr_give_appended(row);
}
HR_ROW_KERNEL(mask)

static hr_status bind_mask(hr_binding *binding, hr_expr *call) {
    static const uint32_t usual[CHARACTER_KINDS] = {'X', 'x', 'n', KEPT};
    HR_TRY(hr_coerce_signature(binding, call, "s"));
    uint32_t *masks = hr_arena_alloc(binding->arena, sizeof usual);
    if (masks == NULL) return HR_FAIL_MEMORY(binding->err);
    memcpy(masks, usual, sizeof usual);
    for (uint32_t arg = 1; arg < call->arg_count; arg++) {
        hr_text text;
        HR_TRY(hr_constant_text(binding, call, arg, &text));
        if (text.data != NULL && hr_utf8_count(text) != 1)
            return hr_refuse_argument(binding, call, arg, "one character or NULL");
        masks[arg - 1] = text.data == NULL ? KEPT : hr_utf8_take(&text);
    }
    call->data = masks;
    return hr_bind_kernel(binding, call, hr_type_of(HR_STRING), HR_ARGS_NULLABLE, mask_kernel);
}

/* Writes each character's bytes as one number, and returns how many there are. */
static int64_t list_characters(hr_text text, uint32_t *characters) {
    int64_t count = 0;
    for (size_t width; text.size > 0; hr_scan_skip(&text, width)) {
        width = hr_utf8_width(text);
        uint32_t bytes = 0;
        for (size_t i = 0; i < width; i++) bytes = bytes << 8 | (uint8_t)text.data[i];
        characters[count++] = bytes;
    }
    return count;
}

/* Fills in only the cells within `limit` of the diagonal: the others are further than that. */
static const hr_fault *levenshtein(hr_row *row) {
    static const hr_fault too_slow = {"EXCEED_LIMIT_LENGTH", "more than a billion steps",
                                      "Give a threshold, or compare shorter strings."};
    const hr_text first = hr_row_text(row, 0), second = hr_row_text(row, 1);
    uint32_t *a =
        (void *)hr_buffer_reserve(&row->scratch, (first.size + 2 * second.size + 1) * sizeof *a);
    if (a == NULL) return hr_give_null(row);
    uint32_t *b = a + first.size, *costs = b + second.size;
    const int64_t a_count = list_characters(first, a), b_count = list_characters(second, b);
    const int64_t limit = hr_row_int_or(row, 2, INT32_MAX);
    if (llabs(a_count - b_count) > limit) return hr_give_int(row, -1);
    if (a_count * HR_MIN(b_count, 2 * limit + 1) > MAX_DISTANCE_STEPS) return &too_slow;

    for (int64_t j = 0; j <= b_count; j++) costs[j] = (uint32_t)j;
    for (int64_t i = 1; i <= a_count; i++) {
        const int64_t start = HR_MAX(i - limit, 1), end = HR_MIN(i + limit, b_count);
        uint32_t diagonal = costs[start - 1], before = (uint32_t)i;
        costs[start - 1] = before;
        for (int64_t j = start; j <= end; j++) {
            const uint32_t above = costs[j], changed = diagonal + (a[i - 1] != b[j - 1]);
            const uint32_t best = HR_MIN(above + 1, changed);
            costs[j] = before = HR_MIN(before + 1, best);
            diagonal = above;
        }
    }
    return hr_give_int(row, costs[b_count] > limit ? -1 : (int64_t)costs[b_count]);
}
HR_ROW_FUNCTION(levenshtein, "ssi", HR_INT)

static const hr_fault *soundex(hr_row *row) {
    /* From A to Z. A 0 separates equal sounds, and a dash does not. */
    static const char sounds[] = "0123012-02245501262301-202";
    const hr_text text = hr_row_text(row, 0);
    if (text.size == 0 || !hr_is_letter(text.data[0])) return hr_give_text(row, text);
    char code[] = {(char)(text.data[0] & ~0x20), '0', '0', '0'};
    char last = sounds[code[0] - 'A'];
    for (size_t i = 1, size = 1; i < text.size && size < sizeof code; i++) {
        const char sound =
            (char)(hr_is_letter(text.data[i]) ? sounds[(text.data[i] | 0x20) - 'a'] : '0');
        if (sound == '-') continue;
        if (sound != '0' && sound != last) code[size++] = sound;
        last = sound;
    }
    hr_buffer_append(row->bytes, code, sizeof code);
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(soundex, "s", HR_STRING)

static const hr_fault *luhn_check(hr_row *row) {
    const hr_text text = hr_row_text(row, 0);
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!hr_is_digit(text.data[i])) return hr_give_bool(row, false);
        const unsigned value = (unsigned)(text.data[i] - '0') << ((text.size - 1 - i) % 2);
        sum += value > 9 ? value - 9 : value;
    }
    return hr_give_bool(row, text.size > 0 && sum % 10 == 0);
}
HR_ROW_FUNCTION(luhn_check, "s", HR_BOOLEAN)

static const hr_fault *quote(hr_row *row) {
    const hr_text text = hr_row_valid_text(row, 0);
    hr_buffer_char(row->bytes, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'') hr_buffer_char(row->bytes, '\\');
        hr_buffer_char(row->bytes, text.data[i]);
    }
    hr_buffer_char(row->bytes, '\'');
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(quote, "s", HR_STRING)

const hr_function hr_string_character_functions[] = {
    {"ascii", 1, 1, bind_ascii, 0, 0, "ascii(s)", "The code point of the first character, or 0."},
    {"chr", 1, 1, bind_chr, 0, 0, "chr(n), char(n)", "The character whose code is `n % 256`."},
    {"char", 1, 1, bind_chr},
    {"translate", 3, 3, bind_translate, 0, 0, "translate(s, from, to)",
     "Replaces each character of `from` with its partner in `to`, or removes it if it has none."},
    {"mask", 1, 5, bind_mask, 0, 0, "mask(s[, upper[, lower[, digit[, other]]]])",
     "Replaces each kind of character with a constant: `X`, `x` and `n` unless given. NULL keeps "
     "that kind."},
    {"levenshtein", 2, 3, bind_levenshtein, 0, 0, "levenshtein(a, b[, threshold])",
     "The edit distance, or -1 if it is over the threshold."},
    {"soundex", 1, 1, bind_soundex, 0, 0, "soundex(s)", "The Soundex code of an English name."},
    {"luhn_check", 1, 1, bind_luhn_check, 0, 0, "luhn_check(s)",
     "Whether `s` is digits that end in their Luhn check digit."},
    {"quote", 1, 1, bind_quote, 0, 0, "quote(s)",
     "`s` in single quotes, with a backslash before each one inside."},
    {NULL},
};
