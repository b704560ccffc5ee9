/* statistics.h: what a written file's columns hold. Bounds come from the file's own statistics. */
#pragma once

#include "io/formats/parquet/module.h"
#include "io/formats/parquet/parquet.h"

/* What those leave out: NaNs, and the NULLs of nested columns. One for each field of a struct. */
typedef struct hr_parquet_tally hr_parquet_tally;

hr_parquet_tally *hr_parquet_tally_new(hr_arena *arena, const hr_type *schema);
/* The batch is mended. Running out of memory fails `scratch`. */
void hr_parquet_tally_add(hr_parquet_tally *tally, const hr_batch *batch, hr_arena *scratch);
/* After the encoder's finish. NULL if out of memory. */
const hr_parquet_statistics *hr_parquet_tally_finish(const hr_parquet_tally *tally,
                                                     const hr_type *schema,
                                                     const hr_parquet_module *module,
                                                     hr_parquet_encoder *encoder, hr_arena *arena);
