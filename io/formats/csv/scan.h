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
    hr_csv_block a, b, c, d;
} hr_csv_stops;

HR_CSV_INLINE hr_csv_stops hr_csv_stops_of(int a, int b, int c, int d) {
    const hr_csv_block zeros = {0};
    const hr_csv_stops stops = {zeros + (char)a, zeros + (char)b, zeros + (char)c, zeros + (char)d};
    return stops;
}

/* A bit for each of 16 bytes. */
HR_CSV_INLINE uint32_t hr_csv_match(const char *at, const hr_csv_stops *stops) {
    hr_csv_block block;
    memcpy(&block, at, sizeof block);
    block = (hr_csv_block)((block == stops->a) | (block == stops->b) | (block == stops->c) |
                           (block == stops->d));
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)block);
#else
    uint64_t halves[2];
    memcpy(halves, &block, sizeof halves);
    const uint64_t tops = UINT64_C(0x8080808080808080), gather = UINT64_C(0x0002040810204081);
    return (uint32_t)((le64toh(halves[0]) & tops) * gather >> 56 |
                      (le64toh(halves[1]) & tops) * gather >> 56 << 8);
#endif
}

/* The first of the stops, or `end`. */
HR_CSV_INLINE const char *hr_csv_find(const char *at, const char *end, const hr_csv_stops *stops) {
    for (; at < end; at += 32) {
        const uint32_t found = hr_csv_match(at, stops) | hr_csv_match(at + 16, stops) << 16;
        if (HR_LIKELY(found != 0)) return HR_MIN(at + __builtin_ctz(found), end);
    }
    return end;
}

HR_CSV_INLINE bool hr_csv_is_line_end(const hr_csv_dialect *dialect, char c) {
    return (c == dialect->line_ends[0] || c == dialect->line_ends[1]) && dialect->has_lines;
}

/* A dialect, made ready for one run over text. */
typedef struct hr_csv_scanner {
    hr_csv_stops bare, quoted;
    hr_csv_dialect dialect;
    bool is_simple; /* The separator is one byte, and nothing is trimmed. */
} hr_csv_scanner;

hr_csv_scanner hr_csv_scanner_of(const hr_csv_dialect *dialect);
void hr_csv_scan_any(const hr_csv_scanner *scanner, const char *at, const char *end,
                     hr_csv_field *out);

/* Reads the field at `*at`, and moves past its separator. False, with `*at` at the line end or at
 * `end`, if it is the record's last. */
HR_CSV_INLINE bool hr_csv_scan(const hr_csv_scanner *scanner, const char **at, const char *end,
                               hr_csv_field *out) {
    const hr_csv_dialect *dialect = &scanner->dialect;
    const char *start = *at;
    if (HR_LIKELY(scanner->is_simple && start < end)) {
        const char *stop;
        if (*start != dialect->quote) {
            stop = hr_csv_find(start, end, &scanner->bare);
            *out = (hr_csv_field){{start, (size_t)(stop - start)}, stop, HR_CSV_BARE, false};
        } else {
            const char *close = hr_csv_find(start + 1, end, &scanner->quoted);
            stop = close < end && *close == dialect->quote ? close + 1 : start;
            *out = (hr_csv_field){
                {start + 1, (size_t)(close - start - 1)}, stop, HR_CSV_QUOTED, false};
        }
        const bool goes_on = stop < end && *stop == dialect->separator.data[0];
        *at = stop + goes_on;
        if (HR_LIKELY(goes_on || stop == end || hr_csv_is_line_end(dialect, *stop))) return goes_on;
    }
    hr_csv_field unusual; /* So that `out` can stay in registers. */
    hr_csv_scan_any(scanner, start, end, &unusual);
    *out = unusual;
    const bool goes_on = unusual.end < end && !hr_csv_is_line_end(dialect, *unusual.end);
    *at = unusual.end + (goes_on ? dialect->separator.size : 0);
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
