#include "kernel/pipeline/spool.h"

#include <inttypes.h>
#include <xxhash.h>

#include "kernel/data/column_codec.h"

#define SPOOL_VERSION 1

void hr_spool_encode(const hr_spool *spool, hr_buffer *out) {
    hr_put_u64(out, SPOOL_VERSION);
    hr_put_u64(out, spool->run);
    hr_put_u64(out, spool->checkpoint);
    hr_put_u64(out, spool->rows);
    hr_type_encode(spool->schema, true, out);
    hr_put_u64(out, spool->part_count);
    for (size_t i = 0; i < spool->part_count; i++) {
        hr_put_text(out, hr_text_of(spool->parts[i].file));
        hr_put_u64(out, spool->parts[i].size);
        hr_put_text(out, spool->parts[i].blocks);
    }
}

hr_status hr_spool_decode(hr_arena *arena, hr_text bytes, hr_spool *out, hr_error *err) {
    hr_decoder in = {bytes};
    const uint64_t version = hr_get_u64(&in);
    if (version > SPOOL_VERSION) {
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "the checkpoint's batch has format version %" PRIu64
                      ", from a newer Headrace",
                      version);
        return hr_error_hint(err, "Run the newer version.");
    }
    out->run = hr_get_u64(&in);
    out->checkpoint = hr_get_u64(&in);
    out->rows = hr_get_u64(&in);
    out->schema = hr_type_decode(arena, &in);
    out->part_count = hr_get_count(&in);
    hr_spool_part *parts = HR_ARENA_ARRAY(arena, hr_spool_part, out->part_count);
    for (size_t i = 0; parts != NULL && i < out->part_count; i++) {
        parts[i].file = hr_arena_string(arena, hr_get_text(&in));
        parts[i].size = hr_get_u64(&in);
        parts[i].blocks = hr_get_text(&in);
    }
    out->parts = parts;
    if (arena->failed) return HR_FAIL_MEMORY(err);
    return in.failed ? HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint's batch is damaged") : HR_OK;
}

uint64_t hr_spool_checksum(hr_spool_header header, uint64_t offset, hr_text columns) {
    return XXH3_64bits_withSeed(columns.data, columns.size, offset + header.rows);
}

static hr_status append_block(hr_arena *scratch, const hr_batch *batch, uint64_t offset,
                              hr_buffer *out, hr_error *err) {
    hr_spool_header header = {.rows = batch->rows};
    const size_t start = out->size;
    hr_buffer_append(out, &header, sizeof header);
    for (uint32_t i = 0; i < batch->column_count; i++)
        hr_column_encode(scratch, batch->columns[i], out);
    if (out->failed || scratch->failed) return HR_FAIL_MEMORY(err);
    const hr_text columns = {out->data + start + sizeof header, out->size - start - sizeof header};
    if (columns.size > UINT32_MAX)
        return HR_FAIL(err, HR_ERR_MEMORY, "%u rows take more than 4 GiB", batch->rows);
    header.size = (uint32_t)columns.size;
    header.checksum = hr_spool_checksum(header, offset + start, columns);
    memcpy(out->data + start, &header, sizeof header);
    return HR_OK;
}

hr_status hr_spool_append(hr_arena *scratch, const hr_batch *batch, uint64_t offset, hr_buffer *out,
                          hr_error *err) {
    if (batch->rows <= HR_BATCH_ROWS) return append_block(scratch, batch, offset, out, err);
    /* A block is read back as one batch. */
    for (uint32_t first = 0; first < batch->rows; first += HR_BATCH_ROWS) {
        hr_batch slice;
        if (!hr_batch_slice(scratch, batch, first, HR_MIN(batch->rows - first, HR_BATCH_ROWS),
                            &slice))
            return HR_FAIL_MEMORY(err);
        HR_TRY(append_block(scratch, &slice, offset, out, err));
    }
    return HR_OK;
}
