/* Functions that measure a string or take a part of it. A binary's characters are its bytes. */
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

/* True if each of the column's characters is one byte. */
static bool counts_bytes(const hr_column *column) {
    return column->type->id == HR_BINARY || hr_is_ascii(hr_column_bytes(column));
}

enum { CHARACTERS = 0, BYTES = 1, BITS = 8 };

static hr_status length(const hr_call *call, const hr_column **out) {
    const hr_column *input = call->args[0];
    const int unit = call->expr->function->variant;
    void *values = NULL;
    *out = hr_column_new(call->arena, call->expr->type, call->rows, NULL, &values);
    if (*out == NULL) return HR_OK;
    uint32_t *restrict results = values;
    if (unit == CHARACTERS && !counts_bytes(input)) {
        for (uint32_t row = 0; row < call->rows; row++)
            results[row] = (uint32_t)hr_utf8_count(hr_column_text(input, row));
        return HR_OK;
    }
    const int32_t *offsets = input->offsets;
    const int shift = unit == BITS ? 3 : 0;
    for (size_t row = 0, rows = call->rows; row < rows; row++)
        results[row] = (uint32_t)(offsets[row + 1] - offsets[row]) << shift;
    return HR_OK;
}

static hr_status bind_length(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "x", HR_INT, length);
}

/* In the steps below, `state` points to whether the first two arguments count in bytes. */
#define COUNTING_KERNEL(step, second)                                            \
    static hr_status step##_kernel(const hr_call *call, const hr_column **out) { \
        bool in_bytes = counts_bytes(call->args[0]) && (second);                 \
        return hr_each_row(call, step, &in_bytes, out);                          \
    }

static inline int64_t count_of(const hr_row *row, hr_text text) {
    return (int64_t)(*(const bool *)row->state ? text.size : hr_utf8_count(text));
}

static inline size_t offset_of(const hr_row *row, hr_text text, int64_t characters) {
    const size_t count = (size_t)HR_MAX(characters, 0);
    return *(const bool *)row->state ? HR_MIN(count, text.size) : hr_utf8_offset(text, count);
}

/* `position` counts from 1, or back from the end. */
static inline hr_text slice(const hr_row *row, hr_text text, int64_t position, int64_t count) {
    if (position == INT32_MIN && row->out->type->id == HR_BINARY)
        return text; /* Spark's overflow. */
    const int64_t start = position < 0 ? count_of(row, text) + position : position - (position > 0);
    hr_scan_skip(&text, offset_of(row, text, start));
    text.size = offset_of(row, text, count + HR_MIN(start, 0));
    return text;
}

static const hr_fault *substring(hr_row *row) {
    return hr_give_text(
        row, slice(row, hr_row_text(row, 0), hr_row_int(row, 1), hr_row_int_or(row, 2, INT32_MAX)));
}
COUNTING_KERNEL(substring, true)

static hr_status bind_substring(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "xi", HR_AS_FIRST, substring_kernel);
}

static const hr_fault *left(hr_row *row) {
    return hr_give_text(row, slice(row, hr_row_text(row, 0), 1, hr_row_int(row, 1)));
}
COUNTING_KERNEL(left, true)

static hr_status bind_left(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "xi", HR_AS_FIRST, left_kernel);
}

static const hr_fault *right(hr_row *row) {
    const int64_t count = hr_row_int(row, 1);
    return hr_give_text(row, slice(row, hr_row_text(row, 0), -count, count));
}
COUNTING_KERNEL(right, true)

static hr_status bind_right(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "si", HR_STRING, right_kernel);
}

/* Spark's sums wrap around. */
static const hr_fault *overlay(hr_row *row) {
    const hr_text text = hr_row_text(row, 0), patch = hr_row_text(row, 1);
    const int64_t position = hr_row_int(row, 2), given = hr_row_int_or(row, 3, -1);
    const int64_t covered = given >= 0 ? given : count_of(row, patch);
    hr_append_padded(row->bytes, slice(row, text, 1, (int32_t)(position - 1)));
    hr_append_padded(row->bytes, patch);
    return hr_give_text(row, slice(row, text, (int32_t)(position + covered), INT32_MAX));
}
COUNTING_KERNEL(overlay, counts_bytes(call->args[1]))

static hr_status bind_overlay(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_bind_rows(binding, call, "xxi", HR_AS_FIRST, overlay_kernel));
    if (call->args[1]->type->id == call->type->id) return HR_OK;
    return hr_refuse_argument(binding, call, 1, hr_type_name(binding->arena, call->type));
}

enum { START = 1, END = 2, BOTH = START | END, TEXT_FIRST = 4 };

/* Appends the first `size` bytes of `unit` repeated for ever. */
static void append_cycle(hr_buffer *out, hr_text unit, size_t size) {
    if (unit.size == 1) {
        hr_append_repeated(out, unit.data[0], size);
        return;
    }
    char *to = hr_buffer_reserve(out, size);
    if (to == NULL) return;
    hr_fill_cycle(to, size, unit);
    out->size += size;
}

static const hr_fault *pad(hr_row *row) {
    const hr_text text = hr_row_text(row, 0);
    const hr_text filler = row->arg_count == 3
                               ? hr_row_text(row, 2)
                               : (hr_text){row->out->type->id == HR_BINARY ? "" : " ", 1};
    const int64_t wanted = hr_row_int(row, 1), missing = wanted - count_of(row, text);
    if (missing <= 0 || filler.size == 0) return hr_give_text(row, slice(row, text, 1, wanted));
    size_t size = (size_t)missing;
    if (!*(const bool *)row->state) {
        const int64_t each = count_of(row, filler);
        size = (size_t)(missing / each) * filler.size + offset_of(row, filler, missing % each);
    }
    if (!hr_row_fits(row, size)) return &hr_too_long;
    const bool at_start = row->call->expr->function->variant == START;
    if (at_start) append_cycle(row->bytes, filler, size);
    hr_append_padded(row->bytes, text);
    if (!at_start) append_cycle(row->bytes, filler, size);
    return hr_give_appended(row);
}
COUNTING_KERNEL(pad, call->expr->arg_count == 2 || counts_bytes(call->args[2]))

static hr_status bind_pad(hr_binding *binding, hr_expr *call) {
    const bool is_binary = call->args[0]->type->id == HR_BINARY &&
                           (call->arg_count == 2 || call->args[2]->type->id == HR_BINARY);
    return hr_bind_rows(binding, call, is_binary ? "bib" : "sis", HR_AS_FIRST, pad_kernel);
}

static const hr_fault *give_repeated(hr_row *row, hr_text unit, int32_t times) {
    const size_t size = unit.size * (size_t)HR_MAX(times, 0);
    if (!hr_row_fits(row, size)) return &hr_too_long;
    append_cycle(row->bytes, unit, size);
    return hr_give_appended(row);
}

static const hr_fault *repeat(hr_row *row) {
    return give_repeated(row, hr_row_text(row, 0), hr_row_int(row, 1));
}
HR_ROW_FUNCTION(repeat, "si", HR_STRING)

static const hr_fault *space(hr_row *row) {
    return give_repeated(row, hr_text_of(" "), hr_row_int(row, 0));
}
HR_ROW_FUNCTION(space, "i", HR_STRING)

static const hr_fault *trim_spaces(hr_row *row) {
    const int sides = row->call->expr->function->variant;
    hr_text text = hr_row_text(row, 0);
    if (sides & START)
        while (text.size > 0 && text.data[0] == ' ') hr_scan_skip(&text, 1);
    if (sides & END)
        while (text.size > 0 && text.data[text.size - 1] == ' ') text.size--;
    return hr_give_text(row, text);
}
HR_ROW_KERNEL(trim_spaces)

static const hr_fault *trim_characters(hr_row *row) {
    const int sides = row->call->expr->function->variant;
    const bool text_first = (sides & TEXT_FIRST) != 0;
    const hr_text set = hr_row_text(row, text_first);
    hr_text text = hr_row_text(row, !text_first);
    while ((sides & START) && text.size > 0) {
        const hr_text first = {text.data, hr_utf8_width(text)};
        if (hr_text_find(set, 0, first) == HR_NOT_FOUND) break;
        hr_scan_skip(&text, first.size);
    }
    while ((sides & END) && text.size > 0) {
        size_t start = text.size - 1;
        while (start > 0 && text.size - start < 4 && ((uint8_t)text.data[start] & 0xC0) == 0x80)
            start--;
        if (start + hr_utf8_width(hr_text_from(text, start)) < text.size) start = text.size - 1;
        if (hr_text_find(set, 0, hr_text_from(text, start)) == HR_NOT_FOUND) break;
        text.size = start;
    }
    return hr_give_text(row, text);
}
HR_ROW_KERNEL(trim_characters)

static hr_status bind_trim(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "s", HR_STRING,
                        call->arg_count == 1 ? trim_spaces_kernel : trim_characters_kernel);
}

static const hr_fault *reverse(hr_row *row) {
    hr_text text = hr_row_text(row, 0);
    char *restrict to = hr_buffer_reserve(row->bytes, text.size);
    if (to == NULL) return hr_give_null(row);
    row->bytes->size += text.size;
    if (*(const bool *)row->state) {
        for (size_t i = 0; i < text.size; i++) to[i] = text.data[text.size - 1 - i];
        return hr_give_appended(row);
    }
    for (size_t width; text.size > 0; hr_scan_skip(&text, width)) {
        width = hr_utf8_width(text);
        for (size_t i = 0; i < width; i++) to[text.size - width + i] = text.data[i];
    }
    return hr_give_appended(row);
}
COUNTING_KERNEL(reverse, true)

static hr_status bind_reverse(hr_binding *binding, hr_expr *call) {
    if (call->args[0]->type->id != HR_ARRAY)
        return hr_bind_rows(binding, call, "s", HR_STRING, reverse_kernel);
    return hr_bind_as(binding, call,
                      hr_expr_call(binding, "array_reverse", call->args, 1, call->place));
}

const hr_function hr_string_slice_functions[] = {
    {"length", 1, 1, bind_length, CHARACTERS, 0,
     "length(s), len(s), char_length(s), character_length(s)",
     "The characters in a string, or the bytes in a binary."},
    {"len", 1, 1, bind_length, CHARACTERS},
    {"char_length", 1, 1, bind_length, CHARACTERS},
    {"character_length", 1, 1, bind_length, CHARACTERS},
    {"octet_length", 1, 1, bind_length, BYTES, 0, "octet_length(s)", "The bytes in `s`."},
    {"bit_length", 1, 1, bind_length, BITS, 0, "bit_length(s)", "The bits in `s`."},
    {"substring", 2, 3, bind_substring, 0, 0,
     "substring(s, start[, n]), substring(s FROM start [FOR n]), substr",
     "`n` characters of a string or a binary. `start` counts from 1, or back from the end."},
    {"substr", 2, 3, bind_substring},
    {"left", 2, 2, bind_left, 0, 0, "left(s, n)", "The first `n` characters."},
    {"right", 2, 2, bind_right, 0, 0, "right(s, n)", "The last `n` characters."},
    {"overlay", 3, 4, bind_overlay, 0, 0,
     "overlay(s, new, start[, n]), overlay(s PLACING new FROM start [FOR n])",
     "`s` with `new` in the place of `n` characters, or of as many as `new` has."},
    {"lpad", 2, 3, bind_pad, START, 0, "lpad(s, n[, pad])",
     "`s` cut to `n` characters, or filled at its start with `pad`, spaces or zero bytes."},
    {"rpad", 2, 3, bind_pad, END, 0, "rpad(s, n[, pad])", "As `lpad`, but filled at its end."},
    {"repeat", 2, 2, bind_repeat, 0, 0, "repeat(s, n)", "`s`, `n` times."},
    {"space", 1, 1, bind_space, 0, 0, "space(n)", "`n` spaces."},
    {"trim", 1, 2, bind_trim, BOTH, 0,
     "trim([characters, ]s), trim([BOTH | LEADING | TRAILING] [characters] FROM s)",
     "`s` without spaces, or any of the characters, at its ends."},
    {"btrim", 1, 2, bind_trim, BOTH | TEXT_FIRST, 0, "btrim(s[, characters])", "As `trim`."},
    {"ltrim", 1, 2, bind_trim, START, 0, "ltrim([characters, ]s)", "Trims the start."},
    {"rtrim", 1, 2, bind_trim, END, 0, "rtrim([characters, ]s)", "Trims the end."},
    {"reverse", 1, 1, bind_reverse, 0, 0, "reverse(a)", "A string or an array, backwards."},
    {NULL},
};
