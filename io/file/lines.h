/* lines.h: reads the lines that start in a piece of a file, a block ahead of their use.
 * As in Spark, a line ends in LF, CR or both. Threads: a reader belongs to one task. */
#pragma once

#include "io/file/catalog.h"
#include "kernel/data/column.h"
#include "kernel/loop/disk.h"

#define HR_LONGEST_LINE_BYTES ((size_t)128 << 20)

#define HR_BYTE_ORDER_MARK "\xEF\xBB\xBF"

static inline bool hr_ends_line(char c) { return c == '\n' || c == '\r'; }
/* How much of `text` is left without what follows its last line end. */
size_t hr_whole_lines_size(hr_text text);

/* Set `task`, and `fd` to -1. The rest starts out zeroed. */
typedef struct hr_line_reader {
    hr_task *task;
    int fd;
    bool ignores_missing;
    hr_file_piece piece;
    hr_io io;
    bool is_busy; /* `io` was submitted, and its result has not been taken. */

    hr_buffer filling;       /* The start of a line, and then what is being read. */
    uint64_t filling_offset; /* In the file. */
    bool is_skipping;        /* That line belongs to the piece before. */

    hr_buffer ready; /* Whole lines. */
    uint64_t ready_offset;
    size_t cursor;
    size_t next_lf, next_cr; /* The first from the cursor on, unless they are before it. */
} hr_line_reader;

typedef struct hr_lines {
    /* Bytes, without a type. Each value is a line that is not blank, with no byte-order mark, and
     * with all that lies between it and the next. They last until the reader's next call. */
    hr_column column;
    uint64_t offset;  /* In the file, of the column's first byte. */
    uint64_t reached; /* The piece has been read up to here. */
} hr_lines;

/* Once the piece before is finished. */
void hr_line_reader_start(hr_line_reader *self, const hr_file_piece *piece);
/* Gives up to a batch of lines. With none, and `io` pending, the task will be woken. If a line is
 * too long, it fails with HR_ERR_DATA and gives that line's offset. */
hr_status hr_line_reader_next(hr_line_reader *self, hr_arena *arena, hr_lines *out, hr_error *err);
static inline bool hr_line_reader_is_finished(const hr_line_reader *reader) {
    return !reader->is_busy && reader->cursor == reader->ready.size;
}
void hr_line_reader_close(hr_line_reader *self, hr_disk *disk); /* After its task has stopped. */

/* The number, from 1, of the line at `offset`. It reads the file up to there; 0 if that fails. */
uint64_t hr_line_number_at(hr_disk *disk, const char *path, uint64_t offset);

/* Fails because a file that was being read `happened`, such as "was deleted". */
hr_status hr_file_fail_changed(const char *path, const char *happened, hr_error *err);
