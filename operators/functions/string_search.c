/* Functions that look for one string in another. */
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

static const hr_fault *contains(hr_row *row) {
    return hr_give_bool(row,
                        hr_text_find(hr_row_text(row, 0), 0, hr_row_text(row, 1)) != HR_NOT_FOUND);
}
HR_ROW_FUNCTION(contains, "x", HR_BOOLEAN)

static inline bool is_at(hr_text text, size_t at, hr_text part) {
    return part.size == 0 ||
           (text.data[at] == part.data[0] && memcmp(text.data + at, part.data, part.size) == 0);
}

static const hr_fault *startswith(hr_row *row) {
    const hr_text text = hr_row_text(row, 0), part = hr_row_text(row, 1);
    return hr_give_bool(row, part.size <= text.size && is_at(text, 0, part));
}
HR_ROW_FUNCTION(startswith, "x", HR_BOOLEAN)

static const hr_fault *endswith(hr_row *row) {
    const hr_text text = hr_row_text(row, 0), part = hr_row_text(row, 1);
    return hr_give_bool(row, part.size <= text.size && is_at(text, text.size - part.size, part));
}
HR_ROW_FUNCTION(endswith, "x", HR_BOOLEAN)

/* The place of `part`, counted in characters from 1, after `skipped` of them; or 0. */
static int64_t position_of(hr_text text, hr_text part, size_t skipped) {
    if (part.size == 0) return 1;
    for (size_t at = skipped == 0 ? 0 : hr_utf8_offset(text, skipped);;) {
        const size_t found = hr_text_find(text, at, part);
        if (found == HR_NOT_FOUND) return 0;
        const size_t plain = hr_ascii_prefix(hr_text_between(text, at, found));
        skipped += plain;
        for (at += plain; at < found; skipped++) at += hr_utf8_width(hr_text_from(text, at));
        if (at == found) return (int64_t)skipped + 1; /* Else it was inside a character. */
    }
}

static const hr_fault *instr(hr_row *row) {
    return hr_give_int(row, position_of(hr_row_text(row, 0), hr_row_text(row, 1), 0));
}
HR_ROW_FUNCTION(instr, "s", HR_INT)

static const hr_fault *locate(hr_row *row) {
    if (row->arg_count == 3 && hr_row_is_null(row, 2)) return hr_give_int(row, 0);
    if (hr_row_is_null(row, 0) || hr_row_is_null(row, 1)) return hr_give_null(row);
    const int32_t start = hr_row_int_or(row, 2, 1);
    if (start < 1) return hr_give_int(row, 0);
    return hr_give_int(row,
                       position_of(hr_row_text(row, 1), hr_row_text(row, 0), (size_t)start - 1));
}
HR_ROW_KERNEL(locate)

static hr_status bind_locate(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_signature(binding, call, "ssi"));
    return hr_bind_kernel(binding, call, hr_type_of(HR_INT), HR_ARGS_NULLABLE, locate_kernel);
}

static const hr_fault *replace(hr_row *row) {
    const hr_text text = hr_row_text(row, 0), old = hr_row_text(row, 1);
    const hr_text new = row->arg_count == 3 ? hr_row_text(row, 2) : (hr_text){0};
    size_t at = 0;
    for (size_t found; old.size > 0 && (found = hr_text_find(text, at, old)) != HR_NOT_FOUND;
         at = found + old.size) {
        if (!hr_row_fits(row, new.size)) return &hr_too_long;
        hr_append_padded(row->bytes, hr_text_between(text, at, found));
        hr_append_padded(row->bytes, new);
    }
    return hr_give_text(row, hr_text_from(text, at));
}
HR_ROW_FUNCTION(replace, "s", HR_STRING)

static const hr_fault *find_in_set(hr_row *row) {
    const hr_text wanted = hr_row_text(row, 0), list = hr_row_text(row, 1);
    int64_t number = 1;
    for (size_t at = 0; at <= list.size; number++) {
        const size_t comma = hr_text_find(list, at, hr_text_of(",")),
                     end = HR_MIN(comma, list.size);
        if (hr_text_equal(hr_text_between(list, at, end), wanted)) return hr_give_int(row, number);
        at = end + 1;
    }
    return hr_give_int(row, 0);
}
HR_ROW_FUNCTION(find_in_set, "s", HR_INT)

/* Where the `wanted`th `part` starts, counting from 1, or HR_NOT_FOUND. The search goes on `stride`
 * bytes after each. `*seen` gets how many it passed. */
static size_t find_nth(hr_text text, hr_text part, size_t stride, int64_t wanted, int64_t *seen) {
    *seen = 0;
    for (size_t at = 0; part.size > 0; at += stride) {
        at = hr_text_find(text, at, part);
        if (at == HR_NOT_FOUND || ++*seen == wanted) return at;
    }
    return HR_NOT_FOUND;
}

static const hr_fault *split_part(hr_row *row) {
    static const hr_fault zero = {"INVALID_INDEX_OF_ZERO", "part 0", "The first part is 1."};
    hr_text text = hr_row_valid_text(row, 0);
    const hr_text delimiter = hr_row_text(row, 1);
    int64_t part = hr_row_int(row, 2), seen;
    if (part == 0) return &zero;
    if (part < 0) {
        find_nth(text, delimiter, delimiter.size, 0, &seen);
        part += seen + 2;
    }
    if (part < 1) return hr_give_appended(row);
    if (part > 1) {
        const size_t before = find_nth(text, delimiter, delimiter.size, part - 1, &seen);
        if (before == HR_NOT_FOUND) return hr_give_appended(row);
        hr_scan_skip(&text, before + delimiter.size);
    }
    const size_t end = find_nth(text, delimiter, delimiter.size, 1, &seen);
    return hr_give_text(row, (hr_text){text.data, HR_MIN(end, text.size)});
}
HR_ROW_FUNCTION(split_part, "ssi", HR_STRING)

/* As in Spark, the delimiters that it counts may overlap. */
static const hr_fault *substring_index(hr_row *row) {
    const hr_text text = hr_row_text(row, 0), delimiter = hr_row_text(row, 1);
    const int64_t count = hr_row_int(row, 2);
    int64_t seen;
    if (count == 0 || delimiter.size == 0) return hr_give_appended(row);
    const size_t end = find_nth(text, delimiter, 1, count, &seen);
    if (count > 0) return hr_give_text(row, (hr_text){text.data, HR_MIN(end, text.size)});
    if (seen < -count) return hr_give_text(row, text);
    const size_t before = find_nth(text, delimiter, 1, seen + count + 1, &seen);
    return hr_give_text(row, hr_text_from(text, before + delimiter.size));
}
HR_ROW_FUNCTION(substring_index, "ssi", HR_STRING)

const hr_function hr_string_search_functions[] = {
    {"contains", 2, 2, bind_contains, 0, 0, "contains(s, part)", "Whether `part` is in `s`."},
    {"startswith", 2, 2, bind_startswith, 0, 0, "startswith(s, part)",
     "Whether `part` starts `s`."},
    {"endswith", 2, 2, bind_endswith, 0, 0, "endswith(s, part)", "Whether `part` ends `s`."},
    {"instr", 2, 2, bind_instr, 0, 0, "instr(s, part)",
     "Where `part` first is, in characters from 1; or 0."},
    {"locate", 2, 3, bind_locate, 0, 0,
     "locate(part, s[, start]), position(part, s[, start]), position(part IN s)",
     "As `instr`, looking from `start` on. A NULL `start` gives 0."},
    {"position", 2, 3, bind_locate},
    {"replace", 2, 3, bind_replace, 0, 0, "replace(s, old[, new])",
     "`s` with each `old` replaced, or removed."},
    {"find_in_set", 2, 2, bind_find_in_set, 0, 0, "find_in_set(s, list)",
     "Which item of a list with commas is `s`, from 1; or 0."},
    {"split_part", 3, 3, bind_split_part, 0, 0, "split_part(s, delimiter, n)",
     "Part `n`, from 1 or back from the end; or an empty string."},
    {"substring_index", 3, 3, bind_substring_index, 0, 0, "substring_index(s, delimiter, n)",
     "What comes before delimiter `n`; for a negative `n`, after that one from the end."},
    {NULL},
};
