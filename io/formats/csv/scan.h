/* scan.h: finds the fields of CSV text, which may be read HR_PADDING too far. */
#pragma once

#include <endian.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "kernel/base/buffer.h"

#define HR_CSV_INLINE static inline __attribute__((always_inline))

#define HR_CSV_NONE 0x1FF /* For a character. It equals no char, and as one is never in UTF-8. */
/* How far a quote is followed over line ends, unless multiLine is given. */
#define HR_CSV_QUOTED_BYTES ((size_t)16 << 20)

typedef struct hr_csv_dialect {
    hr_text separator;
    int quote, escape, comment;
    char line_ends[2];
    bool has_lines;           /* Otherwise the text is one record. */
    size_t most_quoted_bytes; /* In a field with line ends. */
    bool prefers_escape;      /* Where doubled quotes would end the field on an earlier line. */
    bool has_crlf;            /* The file's lines end so. In a value, that is read as LF. */
    bool trims_leading, trims_trailing;
} hr_csv_dialect;

typedef enum hr_csv_spelling {
    HR_CSV_BARE,
    HR_CSV_QUOTED,  /* With nothing in it to undo. */
    HR_CSV_ESCAPED, /* As Spark writes it. */
    HR_CSV_DOUBLED, /* As RFC 4180 has it. */
    HR_CSV_BROKEN,  /* It goes on after its closing quote. `text` has both quotes. */
} hr_csv_spelling;

typedef struct hr_csv_field {
    hr_text text;
    const char *end; /* Of the text, or the separator or line end that follows. */
    hr_csv_spelling spelling;
    bool is_open; /* Its quote is not closed, but more text could close it. */
} hr_csv_field;

typedef char hr_csv_block __attribute__((vector_size(16)));

/* Bytes to look for, each in all places of a block. */
typedef struct hr_csv_stops {
    hr_csv_block bytes[5];
} hr_csv_stops;

HR_CSV_INLINE hr_csv_block hr_csv_spread(int c) {
    const hr_csv_block zeros = {0};
    return zeros + (char)c;
}

/* A bit for each of 16 bytes: whether it is among the first `count` stops. */
HR_CSV_INLINE uint64_t hr_csv_match(const char *at, const hr_csv_stops *stops, size_t count) {
    hr_csv_block text, block = {0};
    memcpy(&text, at, sizeof text);
    for (size_t i = 0; i < count; i++) block |= (hr_csv_block)(text == stops->bytes[i]);
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)block);
#else
    uint64_t halves[2];
    memcpy(halves, &block, sizeof halves);
    const uint64_t tops = UINT64_C(0x8080808080808080), gather = UINT64_C(0x0002040810204081);
    return (le64toh(halves[0]) & tops) * gather >> 56 |
           (le64toh(halves[1]) & tops) * gather >> 56 << 8;
#endif
}

/* The same for 64 bytes. */
HR_CSV_INLINE uint64_t hr_csv_match_wide(const char *at, const hr_csv_stops *stops, size_t count) {
    return hr_csv_match(at, stops, count) | hr_csv_match(at + 16, stops, count) << 16 |
           hr_csv_match(at + 32, stops, count) << 32 | hr_csv_match(at + 48, stops, count) << 48;
}

/* Where the first of those stops is, or `end`. */
HR_CSV_INLINE const char *hr_csv_find(const char *at, const char *end, const hr_csv_stops *stops,
                                      size_t count) {
    for (; at < end; at += 64) {
        const uint64_t found = hr_csv_match_wide(at, stops, count);
        if (found != 0) return HR_MIN(at + __builtin_ctzll(found), end);
    }
    return end;
}

HR_CSV_INLINE bool hr_csv_is_line_end(const hr_csv_dialect *dialect, char c) {
    return (c == dialect->line_ends[0] || c == dialect->line_ends[1]) && dialect->has_lines;
}

/* How many of a scanner's stops to look for. */
enum { HR_CSV_LINE_STOPS = 2, HR_CSV_RECORD_STOPS, HR_CSV_QUOTED_STOPS, HR_CSV_ALL_STOPS };

/* A dialect, made ready for one run over text. */
typedef struct hr_csv_scanner {
    hr_csv_stops stops; /* The line ends, the quote, the escape and the separator's first byte. */
    hr_csv_dialect dialect;
    bool is_simple; /* The separator is one byte, and nothing is trimmed. */
} hr_csv_scanner;

hr_csv_scanner hr_csv_scanner_of(const hr_csv_dialect *dialect);
void hr_csv_scan_any(const hr_csv_scanner *scanner, const char *at, const char *end,
                     hr_csv_field *out);

/* A place in a record. The stops are found 64 bytes at a time, not field by field. */
typedef struct hr_csv_cursor {
    const char *at, *end;
    const char *searched; /* Up to here. */
    uint64_t stops;       /* In the 64 bytes before that, from `at` on. */
} hr_csv_cursor;

HR_CSV_INLINE hr_csv_cursor hr_csv_cursor_of(hr_text text) {
    const hr_csv_cursor cursor = {text.data, text.data + text.size, text.data, 0};
    return cursor;
}

HR_CSV_INLINE const char *hr_csv_next_stop(const hr_csv_scanner *scanner, hr_csv_cursor *cursor) {
    while (cursor->stops == 0) {
        if (cursor->searched >= cursor->end) return cursor->end;
        cursor->stops = hr_csv_match_wide(cursor->searched, &scanner->stops, HR_CSV_ALL_STOPS);
        cursor->searched += 64;
    }
    const char *stop = cursor->searched - 64 + __builtin_ctzll(cursor->stops);
    cursor->stops &= cursor->stops - 1;
    return stop;
}

/* Reads a field that has nothing unusual in it. Otherwise its `end` is no field's end. */
HR_CSV_INLINE void hr_csv_scan_usual(const hr_csv_scanner *scanner, hr_csv_cursor *cursor,
                                     hr_csv_field *out) {
    const hr_csv_dialect *dialect = &scanner->dialect;
    const char *start = cursor->at, *end = cursor->end;
    const char *stop = hr_csv_next_stop(scanner, cursor);
    if (HR_UNLIKELY(stop > end)) stop = end;
    *out = (hr_csv_field){{start, (size_t)(stop - start)}, stop, HR_CSV_BARE, false};
    if (stop != start || stop == end || *stop != dialect->quote) return;
    do stop = hr_csv_next_stop(scanner, cursor);
    while (stop < end && *stop == dialect->separator.data[0]);
    if (stop >= end || *stop != dialect->quote) return;
    const char *after = hr_csv_next_stop(scanner, cursor);
    if (after == stop + 1 || stop + 1 == end)
        *out =
            (hr_csv_field){{start + 1, (size_t)(stop - start - 1)}, stop + 1, HR_CSV_QUOTED, false};
}

/* Reads a field, and moves past its separator. False, with the cursor at the line end or the end of
 * the text, if it is the record's last. */
HR_CSV_INLINE bool hr_csv_scan(const hr_csv_scanner *scanner, hr_csv_cursor *cursor,
                               hr_csv_field *out) {
    const hr_csv_dialect *dialect = &scanner->dialect;
    const char *end = cursor->end;
    if (HR_LIKELY(scanner->is_simple)) {
        hr_csv_scan_usual(scanner, cursor, out);
        if (HR_LIKELY(out->end < end && *out->end == dialect->separator.data[0])) {
            cursor->at = out->end + 1;
            return true;
        }
        if (HR_LIKELY(out->end == end || hr_csv_is_line_end(dialect, *out->end))) {
            cursor->at = out->end;
            return false;
        }
    }
    hr_csv_field unusual; /* So that `out` can stay in registers. */
    hr_csv_scan_any(scanner, cursor->at, end, &unusual);
    *out = unusual;
    const bool goes_on = unusual.end < end && !hr_csv_is_line_end(dialect, *unusual.end);
    cursor->at = cursor->searched = unusual.end + (goes_on ? dialect->separator.size : 0);
    cursor->stops = 0;
    return goes_on;
}

/* What a field stands for: its own text or, if that has anything to undo, a copy in `arena`. */
hr_text hr_csv_unquote(const hr_csv_dialect *dialect, const hr_csv_field *field, hr_arena *arena);

typedef struct hr_csv_record {
    const char *end; /* Its line end, or that of the text. */
    uint32_t field_count;
    bool is_open; /* One of its fields is. */
} hr_csv_record;

hr_csv_record hr_csv_scan_record(const hr_csv_scanner *scanner, const char *at, const char *end);
