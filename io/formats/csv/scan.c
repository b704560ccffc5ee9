/* Spark puts a backslash before a quote in a value; nearly everyone else doubles it. A field with
 * either is read both ways, and the way that ends it before a separator or a line end wins. If
 * neither does, it ends with its line and is read as Spark would. */
#include "io/formats/csv/scan.h"

/* One way of reading a quoted field. */
typedef struct reading {
    const char *close; /* The closing quote, or the line end that is too far, or NULL. */
    const char *end;   /* Of the field, if nothing but blanks follow that quote. Otherwise NULL. */
    size_t line_ends;
    bool is_settled;       /* More text would not change it. */
    bool has_stray_escape; /* Spark would have doubled it. */
} reading;

hr_csv_scanner hr_csv_scanner_of(const hr_csv_dialect *dialect) {
    const int stops[] = {dialect->line_ends[0], dialect->line_ends[1], dialect->quote,
                         dialect->escape, dialect->separator.data[0]};
    hr_csv_scanner scanner = {.dialect = *dialect};
    for (size_t i = 0; i < HR_COUNT_OF(stops); i++)
        scanner.stops.bytes[i] = hr_csv_spread(stops[i]);
    scanner.is_simple =
        dialect->separator.size == 1 && !dialect->trims_leading && !dialect->trims_trailing;
    return scanner;
}

static bool ends_field(const hr_csv_dialect *dialect, const char *at, const char *end) {
    const hr_text separator = dialect->separator;
    return at == end || hr_csv_is_line_end(dialect, *at) ||
           (*at == separator.data[0] && (size_t)(end - at) >= separator.size &&
            (separator.size == 1 || memcmp(at, separator.data, separator.size) == 0));
}

static bool is_blank(char c) { return (uint8_t)c <= ' '; }

static const char *skip_blanks(const hr_csv_dialect *dialect, const char *at, const char *end) {
    while (!ends_field(dialect, at, end) && is_blank(*at)) at++;
    return at;
}

static const char *find_field_end(const hr_csv_scanner *scanner, const char *at, const char *end) {
    for (;; at++) {
        at = hr_csv_find(at, end, &scanner->stops, HR_CSV_ALL_STOPS);
        if (ends_field(&scanner->dialect, at, end)) return at;
    }
}

/* `body` follows the opening quote. It gives up at a line end past `most_bytes`. */
static reading read_quoted(const hr_csv_scanner *scanner, const char *body, const char *end,
                           int escape, size_t most_bytes) {
    const hr_csv_dialect *dialect = &scanner->dialect;
    reading found = {0};
    for (const char *at = body;
         (at = hr_csv_find(at, end, &scanner->stops, HR_CSV_QUOTED_STOPS)) < end; at++) {
        if (*at == escape && end - at > 1 && (at[1] == dialect->quote || at[1] == escape)) {
            at++;
        } else if (*at == dialect->quote) {
            const char *after = skip_blanks(dialect, at + 1, end);
            found.close = at;
            found.end = ends_field(dialect, after, end) ? after : NULL;
            found.is_settled = (size_t)(end - after) >= dialect->separator.size ||
                               (after < end && *after != dialect->separator.data[0]);
            break;
        } else if (*at == escape) {
            found.has_stray_escape = true;
        } else if (hr_csv_is_line_end(dialect, *at)) {
            if ((size_t)(at - body) >= most_bytes) {
                found.close = at;
                found.is_settled = true;
                break;
            }
            found.line_ends++;
        }
    }
    return found;
}

static bool is_doubled_better(const hr_csv_dialect *dialect, const reading *doubled,
                              const reading *escaped) {
    if (doubled->end == NULL || escaped->end == NULL) return doubled->end != NULL;
    if (dialect->prefers_escape) return false;
    return doubled->line_ends < escaped->line_ends ||
           (doubled->line_ends == escaped->line_ends && escaped->has_stray_escape);
}

/* Spark keeps the quotes of a field that goes on after them, but not a quote that is left open. */
static void scan_misquoted(const hr_csv_scanner *scanner, const char *open, const char *end,
                           hr_csv_field *out) {
    const hr_csv_dialect *dialect = &scanner->dialect;
    const char *stop = read_quoted(scanner, open + 1, end, dialect->escape, 0).close;
    const bool is_closed = stop != NULL && *stop == dialect->quote;
    out->end = stop == NULL ? end : find_field_end(scanner, stop, end);
    out->spelling = is_closed ? HR_CSV_BROKEN : HR_CSV_ESCAPED;
    const char *start = is_closed || out->end == open + 1 ? open : open + 1;
    out->text = (hr_text){start, (size_t)(out->end - start)};
}

static void scan_quoted(const hr_csv_scanner *scanner, const char *open, const char *end,
                        hr_csv_field *out) {
    const hr_csv_dialect *dialect = &scanner->dialect;
    const size_t most_bytes = dialect->most_quoted_bytes;
    const reading escaped = read_quoted(scanner, open + 1, end, dialect->escape, most_bytes);
    const reading doubled = dialect->escape == dialect->quote
                                ? escaped
                                : read_quoted(scanner, open + 1, end, dialect->quote, most_bytes);
    const bool is_doubled = is_doubled_better(dialect, &doubled, &escaped);
    const reading *best = is_doubled ? &doubled : &escaped;
    if (best->end == NULL) {
        scan_misquoted(scanner, open, end, out);
        out->is_open = !escaped.is_settled || !doubled.is_settled;
        return;
    }
    *out = (hr_csv_field){{open + 1, (size_t)(best->close - open - 1)},
                          best->end,
                          is_doubled ? HR_CSV_DOUBLED : HR_CSV_ESCAPED,
                          dialect->prefers_escape && !escaped.is_settled && best->end < end};
}

void hr_csv_scan_any(const hr_csv_scanner *scanner, const char *at, const char *end,
                     hr_csv_field *out) {
    const hr_csv_dialect *dialect = &scanner->dialect;
    if (dialect->trims_leading) at = skip_blanks(dialect, at, end);
    if (at < end && *at == dialect->quote) {
        scan_quoted(scanner, at, end, out);
        return;
    }
    const char *stop = find_field_end(scanner, at, end);
    *out = (hr_csv_field){{at, (size_t)(stop - at)}, stop, HR_CSV_BARE};
    while (dialect->trims_trailing && out->text.size > 0 && is_blank(at[out->text.size - 1]))
        out->text.size--;
}

hr_text hr_csv_unquote(const hr_csv_dialect *dialect, const hr_csv_field *field, hr_arena *arena) {
    if (field->spelling <= HR_CSV_QUOTED) return field->text;
    char *const copy = hr_arena_alloc(arena, field->text.size), *to = copy;
    if (copy == NULL) return field->text;
    const int escape = field->spelling == HR_CSV_DOUBLED ? dialect->quote : dialect->escape;
    const char *at = field->text.data, *end = at + field->text.size;
    const bool is_broken = field->spelling == HR_CSV_BROKEN;
    if (is_broken) *to++ = *at++;
    for (; at < end; *to++ = *at++) {
        const bool has_next = end - at > 1;
        if (*at == escape && has_next && (at[1] == dialect->quote || at[1] == escape))
            at++;
        else if (is_broken && *at == dialect->quote)
            break;
        else
            at += *at == '\r' && dialect->has_crlf && has_next && at[1] == '\n';
    }
    memcpy(to, at, (size_t)(end - at));
    return (hr_text){copy, (size_t)(to - copy) + (size_t)(end - at)};
}

hr_csv_record hr_csv_scan_record(const hr_csv_scanner *scanner, const char *at, const char *end) {
    hr_csv_record record = {0};
    hr_csv_cursor cursor = hr_csv_cursor_of((hr_text){at, (size_t)(end - at)});
    for (bool goes_on = true; goes_on; record.field_count++) {
        hr_csv_field field;
        goes_on = hr_csv_scan(scanner, &cursor, &field);
        record.is_open |= field.is_open;
    }
    record.end = cursor.at;
    return record;
}
