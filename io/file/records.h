/* records.h: reads any format whose files are text, cut into records. A position is a byte of that
 * text. It deals with compression, encodings, long lines, and files that are still growing. */
#pragma once

#include "io/file/format.h"
#include "io/file/lines.h"
#include "io/file/stream.h"
#include "io/formats/decoding.h"
#include "io/formats/inference.h"

/* How one file is written. It starts zeroed. */
typedef struct hr_text_layout {
    bool is_known;
    bool has_line_records; /* Each line end ends a record, so reading may start at any. */
    bool has_lines;        /* After a record that is too long, the next line is a fresh start. */
    hr_text separator;     /* What ends a line, if not LF or CR. */
    size_t head_size;      /* Records start here. */
    const void *details;   /* The format's. */
    const char *warning;   /* Or NULL. It continues: the file "x" ... */
} hr_text_layout;

/* The start of a file. */
typedef struct hr_text_head {
    hr_text text;
    bool is_all;
    hr_calm calm;
} hr_text_head;

typedef struct hr_text_syntax {
    /* False if it takes calm to tell whether a file that ends in this byte has a whole last record.
     */
    bool (*is_plain_end)(const void *decoder, char last);
    /* The layout may stay unknown until there is more text, but not for all of an abandoned file.
     * The caller names the file in an error. */
    hr_status (*read_head)(const void *decoder, const hr_text_head *head, hr_arena *arena,
                           hr_text_layout *out, hr_error *err);
    /* Finds up to HR_BATCH_ROWS records at the start of `text`, and returns their count. `offsets`
     * gets where each starts, and then how far the text is used up. Unless `is_final`, it leaves a
     * record that has not ended. */
    uint32_t (*split)(const hr_text_layout *layout, hr_text text, bool is_final, int32_t *offsets);
    /* How calm a file has to be for this, which `split` left at its end, to be final. */
    hr_calm (*rest_needs)(const hr_text_layout *layout, hr_text rest);
    /* `*memory` is the lane's, and NULL at first. Without `row_ends`, each record is one row. */
    hr_status (*decode)(const void *decoder, const hr_text_layout *layout, void **memory,
                        const hr_decode_input *input, hr_arena *arena, hr_decode_output *output,
                        hr_error *err);
    void (*free_memory)(void *memory); /* May be NULL. */
    /* Adds to the message why a record is malformed. NULL if none ever is. */
    void (*explain)(hr_arena *arena, const hr_field *mismatch, hr_error *err);
} hr_text_syntax;

extern const hr_file_reading hr_text_reading;

/* From here on: survey.c, for threads that may block. */

/* Refuses what is plainly not UTF-8 text. `head` is the start of a file's text. */
hr_status hr_text_check_content(const char *path, hr_text head, hr_error *err);

/* As in hr_file_reading. */
hr_status hr_text_examine(hr_probe *probe, hr_error *err);
void hr_text_cut(const hr_file_source_config *config, hr_disk *disk, const hr_file_piece *piece,
                 hr_buffer *positions);
void hr_text_name_position(const hr_file_source_config *config, hr_disk *disk, const char *path,
                           uint64_t position, bool is_hurried, hr_buffer *out);

/* Adds a file's start to an inference. Sets `*needs_more`, and adds nothing, if it is too short. */
typedef hr_status hr_text_sampler(hr_inference *inference, const hr_option *options,
                                  const hr_text_head *head, bool *needs_more, hr_error *err);
hr_status hr_text_infer(const hr_file_sample *sample, hr_inference *inference, hr_text_sampler *add,
                        const hr_type **schema, hr_error *err);

/* `options` with one more, unless they have it or `value` is NULL. False if out of memory. */
bool hr_option_default(hr_arena *arena, const hr_option **options, const char *key,
                       const char *value);
