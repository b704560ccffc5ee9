/* decoder.h: JSON records to a column, with Spark's results for bad ones.
 * Threads: a decoder is immutable, and any number of threads may use it, each with a parser of its
 * own. A parser is working memory, and serves any decoder. */
#pragma once

#include "io/formats/decoding.h"

typedef struct hr_json_decoder hr_json_decoder;
typedef struct hr_json_parser hr_json_parser;

/* A decoder, in `arena`, of records of `type`: a struct, an array or a map. `options` are
 * from_json's, and may be NULL. */
hr_status hr_json_decoder_new(hr_arena *arena, const hr_type *type, const hr_option *options,
                              const hr_json_decoder **out, hr_error *err);

/* The same for the lines of a file, as Spark reads those into the struct `type`: an array is a row
 * for each element, and the mode may be DROPMALFORMED. Each record is a line that is not blank, and
 * may go on past its line end with blanks. The option rescuedDataColumn names a STRING field of
 * `type`, which gets what does not fit the others. */
hr_status hr_json_line_decoder_new(hr_arena *arena, const hr_type *type, const hr_option *options,
                                   const hr_json_decoder **out, hr_error *err);

hr_json_parser *hr_json_parser_new(void);         /* NULL if out of memory. */
void hr_json_parser_free(hr_json_parser *parser); /* Accepts NULL. */

hr_status hr_json_decode(const hr_json_decoder *decoder, hr_json_parser *parser,
                         const hr_decode_input *input, hr_arena *arena, hr_decode_output *output,
                         hr_error *err);

/* Adds to the message of `err` why a record with this mismatch, or with none, is malformed. */
void hr_json_explain_malformed(hr_arena *arena, const hr_field *mismatch, hr_error *err);
