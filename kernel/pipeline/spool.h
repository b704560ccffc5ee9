/* spool.h: the rows of a callback's batch, kept so that they can be read many times, and again
 * after a crash. docs/checkpoint-format.md has the bytes. A spool is a view: it owns nothing. */
#pragma once

#include "kernel/plan/connector.h"
#include "kernel/plan/node.h"

/* The files of a flow's folder that belong to a batch start with one of these. */
#define HR_SPOOL_PREFIX "spool-"
#define HR_RECEIPT_PREFIX "write-"

/* What one lane wrote, as blocks: in a file or, if it is little, in the checkpoint itself. */
typedef struct hr_spool_part {
    const char *file; /* A name in the flow's folder, or empty. */
    uint64_t size;
    hr_text blocks; /* If there is no file. */
} hr_spool_part;

typedef struct hr_spool {
    uint64_t run;        /* Random. With `checkpoint` it tells this batch from all others. */
    uint64_t checkpoint; /* The number of the one that holds it. */
    uint64_t rows;
    const hr_type *schema;
    const hr_spool_part *parts;
    size_t part_count;
} hr_spool;

void hr_spool_encode(const hr_spool *spool, hr_buffer *out);
/* `out` lives in `arena` and `bytes`. */
hr_status hr_spool_decode(hr_arena *arena, hr_text bytes, hr_spool *out, hr_error *err);

typedef struct hr_spool_header {
    uint32_t size, rows;
    uint64_t checksum;
} hr_spool_header;

uint64_t hr_spool_checksum(hr_spool_header header, uint64_t offset, hr_text columns);

/* Appends the batch as blocks to `out`, whose first byte is at `offset` in its part. */
hr_status hr_spool_append(hr_arena *scratch, const hr_batch *batch, uint64_t offset, hr_buffer *out,
                          hr_error *err);

/* A scan of the rows, which keeps both pointers. NULL if out of memory. */
hr_node *hr_spool_scan(hr_arena *arena, const hr_spool *spool, const char *folder, hr_place place);
