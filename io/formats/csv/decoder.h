/* decoder.h: CSV records to a struct column, with Spark's results for bad ones.
 * Threads: decoders and layouts are immutable, and any number of threads may use them. */
#pragma once

#include "io/formats/decoding.h"

typedef struct hr_csv_decoder hr_csv_decoder;
/* How one file is written: its separator, and which field each of its columns is. */
typedef struct hr_csv_layout hr_csv_layout;

/* Appends the name of each of Spark's CSV options, as a `const char *`. */
void hr_csv_option_names(hr_buffer *names);

/* A decoder, in `arena`, of records of the struct `type`. `options` are from_csv's, or NULL. */
hr_status hr_csv_decoder_new(hr_arena *arena, const hr_type *type, const hr_option *options,
                             const hr_csv_decoder **out, hr_error *err);

/* The same for files, where the mode may be DROPMALFORMED and rescuedDataColumn names a STRING
 * field of `type`. The option `header` is false unless it is given. */
hr_status hr_csv_file_decoder_new(hr_arena *arena, const hr_type *type, const hr_option *options,
                                  const hr_csv_decoder **out, hr_error *err);

/* True if every line end ends a record (multiLine => false), so that reading may start after any.
 * Otherwise it must start where a record is known to. */
bool hr_csv_has_line_records(const hr_csv_decoder *decoder);

/* The option lineSep. It is empty where lines end in LF, CR or both. */
hr_text hr_csv_line_separator(const hr_csv_decoder *decoder);

typedef struct hr_csv_head {
    const hr_csv_layout *layout; /* NULL if more of the file is needed. */
    size_t size;                 /* Of the mark, skipped rows and header: records start here. */
    const char *warning;         /* Or NULL. It continues: the file "x" ... */
} hr_csv_head;

/* Examines the start of a file. `is_final` says that `text` is all of it, and gives a layout for
 * certain. The results are in `arena`. Fails with HR_ERR_DATA if the file does not suit the
 * options or the schema, such as by having another separator; the caller names the file. */
hr_status hr_csv_read_head(const hr_csv_decoder *decoder, hr_text text, bool is_final,
                           hr_arena *arena, hr_csv_head *out, hr_error *err);

/* Finds up to `most` records in `text`, which is under 2 GiB and may be read HR_PADDING too far,
 * from `*cursor`, where one may start. Returns their count, and moves the cursor past them and past
 * blank lines, comments and byte-order marks. `offsets` gets where each starts, and then the
 * cursor: a column's offsets.
 * Unless `is_final`, it stops before a record that has no line end yet or that more text could
 * change. So with fewer than `most`, whatever is left from the cursor on is incomplete. */
uint32_t hr_csv_split(const hr_csv_layout *layout, hr_text text, bool is_final, size_t *cursor,
                      int32_t *offsets, uint32_t most);

/* For what hr_csv_split left: true if it is plainly cut short, as it ends inside quotes or has too
 * few fields. If false, it may still be cut within its last field. */
bool hr_csv_is_cut(const hr_csv_layout *layout, hr_text rest);

/* `layout` is that of the file whose records, from hr_csv_split, these are; NULL for from_csv. */
hr_status hr_csv_decode(const hr_csv_decoder *decoder, const hr_csv_layout *layout,
                        const hr_decode_input *input, hr_arena *arena, hr_decode_output *output,
                        hr_error *err);

/* Adds to the message of `err` why a record with this mismatch, or with none, is malformed. */
void hr_csv_explain_malformed(hr_arena *arena, const hr_field *mismatch, hr_error *err);
