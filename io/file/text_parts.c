/* text_parts.c: writes a lane's JSON or CSV files, from the worker, by asynchronous writes. */
#include <fcntl.h>
#include <zlib.h>

#include "io/file/part.h"

/* A lane fills one buffer of about this size while another is being written. */
#define BUFFER_BYTES ((size_t)256 << 10)

typedef struct text_lane {
    hr_part_lane base;
    hr_buffer filling, writing;
    hr_io io;
    bool is_busy;  /* `io` was submitted, and its result has not been taken. */
    uint64_t size; /* Of the current part. */
    bool has_rows; /* Since the last barrier. */
    bool is_sealing;
    size_t sealed_bytes; /* How much of `filling` came before the barrier. */
    z_stream *gzip;      /* Or NULL. */
} text_lane;

static hr_status take_result(text_lane *lane, hr_error *err) {
    lane->is_busy = false;
    HR_TRY(hr_io_status(&lane->io, err));
    if (lane->io.op == HR_IO_OPEN) {
        lane->base.current.fd = (int)lane->io.result;
        lane->base.current.exists = true;
        lane->size = 0;
    } else {
        lane->size += lane->writing.size;
        lane->writing.size = 0;
    }
    return HR_OK;
}

static hr_status submit_next(text_lane *lane, hr_error *err) {
    const hr_file_part *file = &lane->base.current;
    if (file->exists) {
        lane->io = (hr_io){HR_IO_WRITE,
                           file->fd,
                           .path = file->path.data,
                           .data = lane->writing.data,
                           .size = lane->writing.size,
                           .offset = lane->size};
    } else {
        HR_TRY(hr_part_name(&lane->base, err));
        lane->io =
            (hr_io){HR_IO_OPEN, .flags = O_WRONLY | O_CREAT | O_EXCL, .path = file->path.data};
    }
    lane->is_busy = true;
    hr_task_submit(lane->base.task, &lane->io);
    return HR_OK;
}

/* Each buffer becomes a gzip member, which readers join. */
static void compress_into(z_stream *gzip, char *text, size_t size, hr_buffer *out) {
    const size_t most = size <= INT32_MAX ? deflateBound(gzip, size) : 0;
    char *room = hr_buffer_reserve(out, most);
    if (room == NULL) return;
    gzip->next_in = (Bytef *)text;
    gzip->avail_in = (uInt)size;
    gzip->next_out = (Bytef *)room;
    gzip->avail_out = (uInt)most;
    out->failed |= deflate(gzip, Z_FINISH) != Z_STREAM_END;
    out->size = gzip->total_out;
    (void)deflateReset(gzip);
}

/* Moves the first `size` bytes of `filling` to `writing`, which is empty. */
static void hand_over(text_lane *lane, size_t size) {
    const hr_buffer full = lane->filling;
    lane->sealed_bytes = 0;
    if (lane->gzip != NULL) {
        compress_into(lane->gzip, full.data, size, &lane->writing);
        memmove(full.data, full.data + size, full.size - size);
        lane->filling.size -= size;
        return;
    }
    lane->filling = lane->writing;
    lane->writing = full;
    hr_buffer_append(&lane->filling, full.data + size, full.size - size);
    lane->writing.size = size;
}

/* Goes on until an operation is pending, or there is too little to write. */
static hr_status pump(text_lane *lane, hr_error *err) {
    while (!lane->io.is_pending) {
        if (lane->filling.failed || lane->writing.failed) return HR_FAIL_MEMORY(err);
        if (lane->is_busy) HR_TRY(take_result(lane, err));
        if (lane->writing.size > 0) {
            HR_TRY(submit_next(lane, err));
        } else if (lane->sealed_bytes > 0) {
            hand_over(lane, lane->sealed_bytes);
        } else if (lane->is_sealing) {
            hr_part_seal(&lane->base);
            lane->is_sealing = false;
        } else if (lane->filling.size >= BUFFER_BYTES) {
            hand_over(lane, lane->filling.size);
        } else {
            break;
        }
    }
    return HR_OK;
}

static hr_status lane_write(hr_part_lane *base, const hr_batch *batch, uint32_t *row,
                            hr_error *err) {
    text_lane *lane = (text_lane *)base;
    const hr_file_sink_config *config = base->config;
    for (; *row < batch->rows; ++*row) {
        if (HR_UNLIKELY(lane->filling.size >= BUFFER_BYTES)) {
            HR_TRY(pump(lane, err));
            if (lane->filling.size >= BUFFER_BYTES) break; /* The pending write wakes the lane. */
        }
        if (HR_UNLIKELY(!lane->has_rows)) {
            hr_buffer_append(&lane->filling, config->header.data, config->header.size);
            lane->has_rows = true;
        }
        if (config->csv != NULL) {
            hr_csv_write_row(config->csv, batch->columns, *row, &lane->filling);
        } else {
            hr_json_write_row(config->json, batch->columns, *row, &lane->filling);
            hr_buffer_char(&lane->filling, '\n');
        }
    }
    return lane->filling.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static void lane_seal(hr_part_lane *base) {
    text_lane *lane = (text_lane *)base;
    lane->has_rows = false;
    lane->is_sealing = true;
    lane->sealed_bytes = lane->filling.size;
}

static hr_status lane_poll(hr_part_lane *base, bool *settled, hr_error *err) {
    text_lane *lane = (text_lane *)base;
    HR_TRY(pump(lane, err));
    *settled = !lane->is_sealing;
    return HR_OK;
}

static void *allocate(HR_UNUSED void *context, uInt count, uInt size) {
    return hr_alloc_zeroed(count, size);
}

static void release(HR_UNUSED void *context, void *memory) { hr_free(memory); }

static hr_status lane_open(hr_part_lane *base, HR_UNUSED hr_loop_kind kind, hr_error *err) {
    enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    text_lane *lane = (text_lane *)base;
    if (!base->config->uses_gzip) return HR_OK;
    lane->gzip = HR_NEW(z_stream, 1);
    if (lane->gzip == NULL) return HR_FAIL_MEMORY(err);
    *lane->gzip = (z_stream){.zalloc = allocate, .zfree = release};
    const int result = deflateInit2(lane->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                    MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    return result == Z_OK ? HR_OK : HR_FAIL_MEMORY(err);
}

static void lane_close(hr_part_lane *base, HR_UNUSED hr_disk *disk) {
    text_lane *lane = (text_lane *)base;
    hr_error ignored;
    if (lane->is_busy) (void)take_result(lane, &ignored);
    if (lane->gzip != NULL) (void)deflateEnd(lane->gzip);
    hr_free(lane->gzip);
    hr_buffer_free(&lane->filling);
    hr_buffer_free(&lane->writing);
}

const hr_part_vtable hr_text_parts = {
    sizeof(text_lane), lane_open, lane_write, lane_seal, lane_poll, lane_close,
};
