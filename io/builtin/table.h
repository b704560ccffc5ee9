/* table.h: prints rows as Spark's show() does, in bounded memory.
 * Rows are held until their columns' widths are known. If they are printed before the table ends,
 * and a later row is wider, the header is printed again with the new widths.
 * Threads: hr_text_table_encode_row is for any thread. The rest may block, and are for one at a
 * time. */
#pragma once

#include "kernel/base/error.h"
#include "kernel/data/column.h"

typedef struct hr_text_table hr_text_table;

/* With `truncate`, cells are cut to 20 characters and aligned right. */
hr_status hr_text_table_open(const hr_type *schema, bool truncate, const hr_host *host,
                             hr_text_table **out, hr_error *err);
void hr_text_table_close(hr_text_table *table); /* Prints nothing. Accepts NULL. */

/* Appends one row, in the form that hr_text_table_add takes. */
void hr_text_table_encode_row(const hr_batch *batch, uint32_t row, hr_buffer *out);

/* Puts "Batch: N" above the next table. */
void hr_text_table_set_batch(hr_text_table *table, uint64_t batch);
/* With `at_once`, prints the rows before it returns. */
hr_status hr_text_table_add(hr_text_table *table, hr_text rows, bool at_once, hr_error *err);
/* Prints what is held, the bottom rule and `footer`. Later rows start a new table. */
hr_status hr_text_table_end(hr_text_table *table, const char *footer, hr_error *err);
bool hr_text_table_is_empty(const hr_text_table *table); /* No row was added since the last end. */

/* Hands whole lines to the host, which may block. */
hr_status hr_print_lines(const hr_host *host, hr_text lines, hr_error *err);
