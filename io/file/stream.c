#include "io/file/stream.h"

#include <errno.h>
#include <fcntl.h>

#include "kernel/data/scan.h"

/* Small enough to be in the cache still when it is decoded. */
#define BLOCK_BYTES ((size_t)256 << 10)
/* The least that is read past `eager_end`, as for a header or the rest of a line. */
#define SMALL_BLOCK_BYTES ((size_t)4096)
/* Room before a block for the text that is still pending, so that the block is not copied. */
#define LEAD_BYTES ((size_t)16 << 10)
/* A buffer that a long line took past this is not kept for the next file. */
#define MOST_KEPT_BYTES ((size_t)4 << 20)

hr_status hr_file_fail_changed(const char *path, const char *happened, hr_error *err) {
    (void)HR_FAIL(err, HR_ERR_IO, "the file \"%s\" %s before all of it was read", path, happened);
    return hr_error_hint(
        err, "Put it back; or, to go on without the rest of it, set ignoreMissingFiles => true.");
}

static void submit(hr_text_stream *self, hr_io io) {
    self->io = io;
    self->io.path = self->path;
    self->is_busy = true;
    if (self->task != NULL)
        hr_task_submit(self->task, &self->io);
    else
        hr_disk_run(self->disk, &self->io, 1);
}

void hr_text_stream_start(hr_text_stream *self, const char *path, uint64_t size) {
    hr_unpacker_free(self->unpacker);
    if (self->block.capacity > MOST_KEPT_BYTES) hr_buffer_free(&self->block);
    if (self->text.capacity > MOST_KEPT_BYTES) hr_buffer_free(&self->text);
    *self = (hr_text_stream){self->task,   self->disk,   self->encoding,       -1,
                             .path = path, .size = size, .block = self->block, .text = self->text};
    self->text.size = 0;
    submit(self, (hr_io){HR_IO_OPEN, .flags = O_RDONLY});
}

static void take_descriptor(hr_text_stream *self) {
    if (self->is_busy && self->io.op == HR_IO_OPEN) self->fd = (int)HR_MAX(self->io.result, -1);
    self->is_busy = false;
}

bool hr_text_stream_stop(hr_text_stream *self) {
    if (self->io.is_pending) return false;
    take_descriptor(self);
    if (self->fd >= 0) submit(self, (hr_io){HR_IO_CLOSE, self->fd});
    self->fd = -1;
    return !self->io.is_pending;
}

void hr_text_stream_free(hr_text_stream *self, hr_disk *disk) {
    take_descriptor(self);
    hr_file_close(disk, &(hr_file){self->path, self->fd});
    hr_unpacker_free(self->unpacker);
    hr_buffer_free(&self->block);
    hr_buffer_free(&self->text);
}

void hr_text_stream_seek(hr_text_stream *self, uint64_t position) {
    const uint64_t distance = position - self->position;
    const size_t passed = HR_MIN(distance, self->text.size - self->cursor);
    self->cursor += passed;
    self->position = position;
    if (self->unpacker != NULL)
        self->unwanted += distance - passed;
    else
        self->offset += distance - passed;
}

static hr_status request_block(hr_text_stream *self, hr_error *err) {
    const uint64_t wanted = self->unpacker != NULL ? BLOCK_BYTES
                            : self->offset < self->eager_end
                                ? self->eager_end - self->offset + SMALL_BLOCK_BYTES
                                : HR_MAX(self->text.size - self->cursor, SMALL_BLOCK_BYTES);
    const size_t size = HR_MIN(HR_MIN(wanted, BLOCK_BYTES), self->size - self->offset);
    self->block.size = 0;
    char *room = hr_buffer_reserve(&self->block, LEAD_BYTES + size + HR_PADDING);
    if (room == NULL) return HR_FAIL_MEMORY(err);
    submit(self, (hr_io){HR_IO_READ, self->fd, .data = room + LEAD_BYTES, .size = size,
                         .offset = self->offset});
    return HR_OK;
}

static void drop_passed_text(hr_text_stream *self) {
    if (self->cursor == 0) return;
    self->text.size -= self->cursor;
    memmove(self->text.data, self->text.data + self->cursor, self->text.size);
    self->cursor = 0;
}

static hr_status pad_text(hr_text_stream *self, hr_error *err) {
    hr_buffer_reserve(&self->text, HR_PADDING);
    return self->text.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static bool has_packed_text(const hr_text_stream *self) {
    return self->unpacker != NULL &&
           (self->packed.size > 0 || hr_unpacker_has_more(self->unpacker));
}

static hr_status unpack(hr_text_stream *self, hr_error *err) {
    drop_passed_text(self);
    if (hr_unpack(self->unpacker, &self->packed, &self->text, err) != HR_OK)
        return err->status == HR_ERR_DATA ? hr_error_prefix(err, "the file \"%s\" ", self->path)
                                          : err->status;
    self->cursor = HR_MIN(self->unwanted, self->text.size);
    self->unwanted -= self->cursor;
    return pad_text(self, err);
}

static hr_status take_block(hr_text_stream *self, hr_error *err) {
    const hr_text block = {self->io.data, self->io.size}, pending = hr_text_stream_pending(self);
    const char *extension = self->offset == 0 ? strrchr(self->path, '.') : NULL;
    if (extension != NULL && strcmp(extension, ".gz") == 0 && !hr_is_gzip(block))
        return HR_FAIL(err, HR_ERR_DATA, "the file \"%s\" is named as gzip, but is not",
                       self->path);
    if (self->offset == 0 && (hr_is_gzip(block) || self->encoding != NULL)) {
        self->unpacker = hr_unpacker_new(hr_is_gzip(block), self->encoding);
        if (self->unpacker == NULL) return HR_FAIL_MEMORY(err);
    }
    self->offset += block.size;
    if (self->unpacker != NULL) {
        self->packed = block;
        return unpack(self, err);
    }
    if (pending.size > LEAD_BYTES) {
        drop_passed_text(self);
        hr_buffer_append(&self->text, block.data, block.size);
        return pad_text(self, err);
    }
    const hr_buffer spent = self->text;
    self->text = self->block;
    self->block = spent;
    self->text.size = LEAD_BYTES + block.size;
    self->cursor = LEAD_BYTES - pending.size;
    memcpy(self->text.data + self->cursor, pending.data, pending.size);
    return HR_OK;
}

static hr_status take_result(hr_text_stream *self, hr_error *err) {
    const hr_io *io = &self->io;
    take_descriptor(self);
    const bool is_short = io->op == HR_IO_READ && io->result >= 0 && (size_t)io->result < io->size;
    self->is_gone = is_short || io->result == -ENOENT;
    if (self->is_gone) return hr_file_fail_changed(io->path, is_short ? "shrank" : "vanished", err);
    HR_TRY(hr_io_status(io, err));
    /* A seek may have gone past a block that was being read. */
    return io->op == HR_IO_READ && io->offset == self->offset ? take_block(self, err) : HR_OK;
}

hr_status hr_text_stream_step(hr_text_stream *self, hr_error *err) {
    if (self->io.is_pending) return HR_OK;
    if (self->is_busy)
        HR_TRY(take_result(self, err));
    else if (has_packed_text(self))
        HR_TRY(unpack(self, err));
    else if (self->offset < self->size)
        return request_block(self, err);
    if (has_packed_text(self)) return HR_OK;
    self->is_at_end = self->offset >= self->size;
    return !self->is_at_end && self->offset < self->eager_end ? request_block(self, err) : HR_OK;
}

hr_status hr_text_stream_fill(hr_text_stream *self, size_t size, hr_error *err) {
    while (!self->is_at_end && hr_text_stream_pending(self).size < size)
        HR_TRY(hr_text_stream_step(self, err));
    return HR_OK;
}
