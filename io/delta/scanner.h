/* scanner.h: reads the rows of pieces, less those that an earlier run has read.
 * Threads: one at a time, which may block. */
#pragma once

#include "io/delta/planner.h"
#include "io/formats/parquet/parquet.h"

/* Set `planner`, and zero the rest. */
typedef struct hr_delta_scanner {
    const hr_delta_planner *planner;
    hr_delta_piece piece; /* Its step is NULL while there is none. */
    hr_arena arena;
    const char *path;
    const hr_column **values;   /* For each column: one row, if it is a partition column. */
    hr_parquet_reader *parquet; /* NULL if the log says all that is needed. */
    int64_t file_rows, row;
    bool is_selected;   /* The reader is at `row`. */
    hr_delta_span rest; /* Of the piece. */
} hr_delta_scanner;

/* Takes over the piece, even if it fails. It has none. */
hr_status hr_delta_scanner_start(hr_delta_scanner *self, hr_disk *disk, hr_delta_piece piece,
                                 hr_error *err);
/* Gives the next rows, without origins, and the span that they finish, which may be empty. After
 * the last, it has no piece. */
hr_status hr_delta_scanner_next(hr_delta_scanner *self, hr_disk *disk, hr_arena *arena,
                                hr_batch *out, hr_delta_span *span, hr_error *err);
void hr_delta_scanner_close(hr_delta_scanner *self, hr_disk *disk);
