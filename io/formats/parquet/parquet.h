/* parquet.h: reads and writes Parquet files, through a module that is loaded on first use.
 * Threads: every call may block, so none is for a worker (see io/lanes). One thread at a time uses
 * a reader or a writer, but each call may come from another, with its own disk.
 * Errors name the file. After one, only close the reader or writer. */
#pragma once

#include "kernel/data/column.h"
#include "kernel/loop/disk.h"

/* Loads the module, or fails with HR_ERR_QUERY and says how to get it. Opening a file implies it;
 * `bind` calls it to refuse early. `what` starts the message: say, "a Delta table". */
hr_status hr_parquet_require(const char *what, hr_error *err);

/* ---- Reading ---- */

typedef struct hr_parquet_reader hr_parquet_reader;

/* Reads the footer. A file that can't be opened or read is an HR_ERR_IO. One that is corrupt, cut
 * short or of other types than wanted is an HR_ERR_DATA, here or later. `path` is copied. */
hr_status hr_parquet_open(hr_disk *disk, const char *path, hr_parquet_reader **out, hr_error *err);
void hr_parquet_close(hr_parquet_reader *reader, hr_disk *disk); /* Accepts NULL. */

/* The file's own schema, as Spark would give it, all in `arena`. */
hr_status hr_parquet_schema(hr_parquet_reader *reader, hr_arena *arena, const hr_type **out,
                            hr_error *err);
int64_t hr_parquet_rows(const hr_parquet_reader *reader);
uint32_t hr_parquet_row_groups(const hr_parquet_reader *reader);
/* The first row of a group, or the file's row count for one past the last group. */
int64_t hr_parquet_row_group_start(const hr_parquet_reader *reader, uint32_t group);

/* Makes reads give `wanted`, from `first_row` on, by the rules of hr_arrow_importer_new. Only what
 * is in `usage` is decoded; the rest are NULL pointers. `wanted` is borrowed until the close, and
 * by the batches. May be called again. */
hr_status hr_parquet_select(hr_parquet_reader *reader, const hr_type *wanted, const hr_usage *usage,
                            int64_t first_row, hr_error *err);
/* The next rows, at most HR_BATCH_ROWS and about HR_BATCH_BYTES, all in `arena` and without
 * origins. No rows means the end. A batch never spans two row groups. */
hr_status hr_parquet_read(hr_parquet_reader *reader, hr_disk *disk, hr_arena *arena, hr_batch *out,
                          hr_error *err);

/* ---- Writing ---- */

typedef enum hr_parquet_codec {
    HR_PARQUET_SNAPPY,
    HR_PARQUET_UNCOMPRESSED,
    HR_PARQUET_GZIP,
    HR_PARQUET_ZSTD,
    HR_PARQUET_LZ4, /* Hadoop's framing, which is what Spark means by "lz4". */
    HR_PARQUET_LZ4_RAW,
    HR_PARQUET_BROTLI,
} hr_parquet_codec;

/* By Spark's name for it, in any case. The error lists the names. */
hr_status hr_parquet_codec_parse(const char *name, hr_place place, hr_parquet_codec *out,
                                 hr_error *err);
/* Refuses, naming the column, what Parquet can't hold: void, and structs without fields. */
hr_status hr_parquet_check_schema(const hr_type *schema, hr_place place, hr_error *err);

/* Zeroed gives the defaults. */
typedef struct hr_parquet_settings {
    hr_parquet_codec codec;
    size_t row_group_bytes; /* About the most that is held in memory. By default 32 MiB. */
    bool skips_sync;        /* The caller syncs the file, after the finish. */
} hr_parquet_settings;

typedef struct hr_parquet_writer hr_parquet_writer;

/* Creates the file, or empties it. `path` is copied, `schema` is borrowed until the close, and
 * `settings` may be NULL. */
hr_status hr_parquet_create(hr_disk *disk, const char *path, const hr_type *schema,
                            const hr_parquet_settings *settings, hr_parquet_writer **out,
                            hr_error *err);
/* Borrows the batch, which may have any number of rows; small ones are gathered. A column that is a
 * NULL pointer is all NULLs. In a string, what is not UTF-8 becomes U+FFFD, as other readers would
 * refuse the whole file. */
hr_status hr_parquet_write(hr_parquet_writer *writer, hr_disk *disk, const hr_batch *batch,
                           hr_error *err);
/* About how large the file would be if it were finished now, and how much of that is in memory. */
uint64_t hr_parquet_size_bytes(const hr_parquet_writer *writer);
uint64_t hr_parquet_held_bytes(const hr_parquet_writer *writer);
/* Writes the footer, and syncs the file, but not its folder. */
hr_status hr_parquet_finish(hr_parquet_writer *writer, hr_disk *disk, uint64_t *size_bytes,
                            hr_error *err);

/* What is known of a column, or of a struct's field. */
typedef struct hr_parquet_statistics {
    int64_t null_count; /* Rows in which it, or a struct around it, is NULL. */
    /* Two rows: exactly the least and the greatest value, but that a zero may have either sign.
     * NULL for nested types, if all is NULL, if there is a NaN, or if a bound is over 4 KiB. */
    const hr_column *bounds;
    const struct hr_parquet_statistics *fields; /* For a struct, one a field. Otherwise NULL. */
} hr_parquet_statistics;

/* After the finish. Gives an entry for each column, all in `arena`. */
hr_status hr_parquet_statistics_of(hr_parquet_writer *writer, hr_arena *arena,
                                   const hr_parquet_statistics **columns, hr_error *err);
/* Accepts NULL. A file that was not finished stays, for the caller to remove. */
void hr_parquet_writer_close(hr_parquet_writer *writer, hr_disk *disk);
