/* records.c: finds where the records of a CSV file start. */
#include "io/formats/csv/layout.h"
#include "io/formats/json/text.h"
#include "kernel/data/scan.h"

#include <stdlib.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define MOST_COLUMNS 20480 /* Spark's. */

static const char *find_line_end(const hr_csv_dialect *dialect, const char *at, const char *end) {
    const hr_csv_stops stops = {
        {hr_csv_spread(dialect->line_ends[0]), hr_csv_spread(dialect->line_ends[1])}};
    return hr_csv_find(at, end, &stops, HR_CSV_LINE_STOPS);
}

static const char *skip_mark(const char *at, const char *end) {
    hr_text text = {at, (size_t)(end - at)};
    (void)hr_scan_word(&text, BYTE_ORDER_MARK);
    return text.data;
}

/* Passes over marks, which files that were joined have in the middle, and over lines that hold no
 * record. An unfinished line is left, as it may yet hold one. */
static const char *skip_filler(const hr_csv_dialect *dialect, const char *at, const char *end,
                               bool is_final) {
    for (;;) {
        const char *stop = at = skip_mark(at, end);
        if (stop < end && *stop == dialect->comment) stop = find_line_end(dialect, stop, end);
        while (stop < end && (uint8_t)*stop <= ' ' && !hr_csv_is_line_end(dialect, *stop)) stop++;
        if (stop == end) return is_final ? end : at;
        if (!hr_csv_is_line_end(dialect, *stop)) return at;
        at = stop + 1;
    }
}

uint32_t hr_csv_split(const hr_csv_layout *layout, hr_text text, bool is_final, size_t *cursor,
                      int32_t *offsets, uint32_t most) {
    const hr_csv_scanner scanner = layout->scanner;
    const hr_csv_dialect *dialect = &scanner.dialect;
    const char *end = text.data + text.size;
    const char *at = skip_filler(dialect, text.data + *cursor, end, is_final);
    uint32_t count = 0;
    while (count < most && at < end) {
        const char *stop = hr_csv_find(at, end, &scanner.stops, HR_CSV_RECORD_STOPS);
        if (stop < end && !hr_csv_is_line_end(dialect, *stop)) {
            const hr_csv_record record = hr_csv_scan_record(&scanner, at, end);
            if (record.is_open && !is_final) break;
            stop = record.end;
        }
        if (stop == end && !is_final) break;
        offsets[count++] = (int32_t)(at - text.data);
        at = stop + (stop < end);
        at += at < end && *at == dialect->line_ends[0];
        if (HR_UNLIKELY(at < end && ((int8_t)*at <= ' ' || *at == dialect->comment ||
                                     *at == dialect->line_ends[0])))
            at = skip_filler(dialect, at, end, is_final);
    }
    *cursor = (size_t)(at - text.data);
    offsets[count] = (int32_t)*cursor;
    return count;
}

bool hr_csv_is_cut(const hr_csv_layout *layout, hr_text rest) {
    const char *end = rest.data + rest.size;
    const char *at = skip_filler(&layout->scanner.dialect, rest.data, end, true);
    if (at == end) return false;
    const hr_csv_record record = hr_csv_scan_record(&layout->scanner, at, end);
    return record.is_open || record.field_count < layout->width;
}

hr_text hr_csv_line_separator(const hr_csv_decoder *decoder) {
    const char *ends = decoder->options.dialect.line_ends;
    return (hr_text){ends, ends[0] != '\n'};
}

bool hr_csv_has_line_records(const hr_csv_decoder *decoder) {
    const hr_csv_dialect *dialect = &decoder->options.dialect;
    return (dialect->most_quoted_bytes == 0 || dialect->quote == HR_CSV_NONE) &&
           dialect->line_ends[0] == '\n';
}

/* ---- The start of a file ---- */

/* NULL if that depends on text that is yet to come. */
static const char *pass_line(const hr_csv_dialect *dialect, const char *at, const char *end,
                             bool is_final) {
    at = find_line_end(dialect, at, end);
    if (at == end || (*at == '\r' && at + 1 == end)) return is_final ? end : NULL;
    return at + 1 + (at[0] == '\r' && at[1] == '\n');
}

/* Excel names the separator in a first line such as "sep=;". */
static const char *pass_preamble(const hr_csv_options *options, hr_csv_dialect *dialect,
                                 hr_text text, bool is_final, hr_arena *arena) {
    const char *end = text.data + text.size, *at = skip_mark(text.data, end);
    hr_text line = {at, (size_t)(find_line_end(dialect, at, end) - at)};
    if (hr_scan_word(&line, "sep=") && line.size == 1 && line.data[0] != dialect->quote) {
        const char *separator = hr_arena_string(arena, line);
        if (!options->has_separator && separator != NULL)
            dialect->separator = (hr_text){separator, 1};
        at = pass_line(dialect, at, end, is_final);
    }
    for (int64_t i = 0; i < options->skipped_rows && at != NULL && at < end; i++)
        at = pass_line(dialect, at, end, is_final);
    return at;
}

static int by_name(const void *a, const void *b) {
    return strcasecmp(**(const char **const *)a, **(const char **const *)b);
}

/* As in Spark, a missing name is "_c" and the position, and a repeated one gets the position. */
static void make_distinct(hr_arena *arena, const char **names, uint32_t count) {
    const char ***sorted = HR_ARENA_ARRAY(arena, const char **, count);
    if (sorted == NULL) return;
    for (uint32_t i = 0; i < count; i++) sorted[i] = &names[i];
    qsort((void *)sorted, count, sizeof *sorted, by_name);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcasecmp(*sorted[first], *sorted[end]) == 0) end++;
        for (uint32_t i = first; i < end; i++) {
            const char *name = *sorted[i];
            if (end - first > 1 || name[0] == '\0')
                *sorted[i] = hr_arena_printf(arena, "%s%td", name[0] == '\0' ? "_c" : name,
                                             sorted[i] - names);
        }
    }
}

static hr_status read_names(const hr_csv_options *options, hr_arena *arena, hr_csv_opening *opening,
                            hr_error *err) {
    hr_csv_layout *layout = &opening->layout;
    const char **names = HR_ARENA_ARRAY(arena, const char *, layout->width);
    hr_csv_cursor cursor = hr_csv_cursor_of(opening->first);
    for (uint32_t i = 0; names != NULL && i < layout->width; i++) {
        hr_csv_field field;
        (void)hr_csv_scan(&layout->scanner, &cursor, &field);
        const hr_text value = hr_csv_value(options, &layout->scanner.dialect, &field, arena);
        hr_buffer name = {.arena = arena};
        hr_json_copy_valid(&name, hr_scan_trim(value));
        names[i] = hr_buffer_terminate(&name);
    }
    if (names != NULL && !arena->failed) make_distinct(arena, names, layout->width);
    layout->names = names;
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_csv_read_opening(const hr_csv_options *options, hr_text text, bool is_final,
                              hr_arena *arena, hr_csv_opening *out, hr_error *err) {
    *out = (hr_csv_opening){0};
    hr_csv_dialect dialect = options->dialect;
    const char *end = text.data + text.size;
    const char *at = pass_preamble(options, &dialect, text, is_final, arena);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    if (at == NULL) return HR_OK;
    at = skip_filler(&dialect, at, end, is_final);
    out->layout.scanner = hr_csv_scanner_of(&dialect);
    const hr_csv_record record = hr_csv_scan_record(&out->layout.scanner, at, end);
    const char *next = pass_line(&dialect, record.end, end, is_final);
    if (next == NULL || (record.is_open && !is_final)) return HR_OK;
    out->is_complete = true;
    out->size = (size_t)((options->has_header ? next : at) - text.data);
    if (at == end) return HR_OK;
    if (record.field_count > MOST_COLUMNS)
        return HR_FAIL(err, HR_ERR_DATA, "its first record has more than %d fields", MOST_COLUMNS);
    out->layout.scanner.dialect.has_crlf = next - record.end == 2;
    out->layout.width = record.field_count;
    out->first = (hr_text){at, (size_t)(record.end - at)};
    return read_names(options, arena, out, err);
}

hr_status hr_csv_check_separator(const hr_csv_opening *opening, uint32_t wanted, hr_error *err) {
    static const struct {
        const char *separator, *spelt, *plural;
    } usual[] = {
        {";", ";", "semicolons"}, {"\t", "\\t", "tabs"}, {",", ",", "commas"}, {"|", "|", "bars"}};
    hr_csv_dialect dialect = opening->layout.scanner.dialect;
    const hr_text used = dialect.separator, first = opening->first;
    for (size_t i = 0; i < HR_COUNT_OF(usual); i++) {
        dialect.separator = hr_text_of(usual[i].separator);
        if (hr_text_equal(dialect.separator, used)) continue;
        const hr_csv_scanner scanner = hr_csv_scanner_of(&dialect);
        const uint32_t count =
            hr_csv_scan_record(&scanner, first.data, first.data + first.size).field_count;
        if (count == 1 || (wanted > 0 && count != wanted)) continue;
        (void)HR_FAIL(err, HR_ERR_DATA,
                      "its fields are separated by %s, but it is read with \"%.*s\"",
                      usual[i].plural, (int)used.size, used.data);
        return hr_error_hint(err, "Set sep => '%s'.", usual[i].spelt);
    }
    return HR_OK;
}
