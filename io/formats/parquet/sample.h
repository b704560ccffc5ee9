/* sample.h: judges from a file's first rows which columns are worth a dictionary. libparquet would
 * otherwise build one for each, and give up only after hashing a megabyte in every row group. */
#pragma once

#include "kernel/data/column.h"

/* Appends a bool for each leaf of the mended batch: whether its values repeat. */
void hr_parquet_sample(const hr_batch *batch, hr_buffer *repeats);
