/* pending.h: what a Delta sink stores in a checkpoint, so that its commit can be made after a
 * crash.
 *
 * The bytes are a format number, the fields of hr_delta_pending in order, and then each file: its
 * path, its partition values (empty for null), its size, its time and its statistics.
 * Threads: any. */
#pragma once

#include "io/delta/table.h"
#include "kernel/base/codec.h"

typedef struct hr_delta_pending {
    const char *folder, *table_id;
    int64_t app_version;
    bool overwrites;
    /* What the files were written for. */
    uint32_t column_count, partition_count;
    uint64_t columns_hash;
    /* Only decoding uses these. */
    hr_delta_file *files;
    size_t file_count;
} hr_delta_pending;

/* Sets `table_id` and what the files were written for. False if out of memory. */
bool hr_delta_pending_describe(hr_delta_pending *pending, const hr_delta_metadata *metadata);
/* Whether the table still has those columns and that partitioning. */
bool hr_delta_pending_fits(const hr_delta_pending *pending, const hr_delta_metadata *metadata);

void hr_delta_pending_put_head(hr_buffer *out, const hr_delta_pending *pending);
void hr_delta_pending_put_file(hr_buffer *out, const hr_delta_file *file, uint32_t partition_count);

/* Results are copies in `arena`. */
hr_status hr_delta_pending_decode(hr_arena *arena, hr_text bytes, hr_delta_pending *out,
                                  hr_error *err);
/* The same for files without a head. `pending->partition_count` is set. */
hr_status hr_delta_pending_decode_files(hr_arena *arena, hr_text bytes, hr_delta_pending *pending,
                                        hr_error *err);
