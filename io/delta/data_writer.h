/* data_writer.h: turns rows into a table's data files, split by partition and rolled by size.
 * However many partitions there are, it holds a bounded number of rows and of open files.
 * Threads: one at a time, which may block. */
#pragma once

#include <stdatomic.h>

#include "io/delta/table.h"
#include "io/formats/parquet/parquet.h"

/* What the writers of one sink share. It outlives them. */
typedef struct hr_delta_destination {
    const char *folder;
    hr_delta_metadata metadata;
    hr_parquet_codec codec;
    uint64_t file_bytes; /* A file is finished once it has about this size, */
    int64_t file_rows;   /* or this many rows. */
    hr_delta_writer writer;
    _Atomic uint64_t file_count;
} hr_delta_destination;

typedef struct hr_delta_data_writer hr_delta_data_writer;

/* NULL if out of memory. */
hr_delta_data_writer *hr_delta_data_writer_new(hr_delta_destination *destination);
/* Deletes the files that no `finish` has given out. Accepts NULL. */
void hr_delta_data_writer_free(hr_delta_data_writer *self, hr_disk *disk);

/* Borrows a batch with all of the table's columns. */
hr_status hr_delta_data_write(hr_delta_data_writer *self, hr_disk *disk, const hr_batch *batch,
                              hr_arena *scratch, hr_error *err);
/* Makes all rows so far durable, and appends their files as hr_delta_pending_put_file does. */
hr_status hr_delta_data_finish(hr_delta_data_writer *self, hr_disk *disk, hr_buffer *files,
                               hr_error *err);
/* Deletes such files, as far as it can. */
void hr_delta_data_discard(const hr_delta_destination *destination, hr_disk *disk, hr_text files);
