#include "io/file/lines.h"

#include <errno.h>
#include <fcntl.h>

/* Small enough to be in the cache still when it is decoded. */
#define BLOCK_BYTES ((size_t)256 << 10)
/* Read past a piece's end at first, for the rest of its last line. */
#define OVERRUN_BYTES 4096

size_t hr_whole_lines_size(hr_text text) {
    while (text.size > 0 && !hr_ends_line(text.data[text.size - 1])) text.size--;
    return text.size;
}

hr_status hr_file_fail_changed(const char *path, const char *happened, hr_error *err) {
    (void)HR_FAIL(err, HR_ERR_IO, "the file \"%s\" %s before all of it was read", path, happened);
    return hr_error_hint(
        err, "Put it back; or, to go on without the rest of it, set ignoreMissingFiles => true.");
}

static void submit(hr_line_reader *self, hr_io io) {
    self->io = io;
    self->io.path = self->piece.file->path;
    self->is_busy = true;
    hr_task_submit(self->task, &self->io);
}

void hr_line_reader_start(hr_line_reader *self, const hr_file_piece *piece) {
    self->piece = *piece;
    /* Only the byte before says whether a line starts at the piece's first. */
    self->is_skipping = piece->span.start > 0;
    self->filling_offset = self->ready_offset = piece->span.start - self->is_skipping;
    self->filling.size = self->ready.size = self->cursor = 0;
    submit(self, (hr_io){HR_IO_OPEN, .flags = O_RDONLY});
}

static void give_up(hr_line_reader *self) {
    if (self->fd >= 0) submit(self, (hr_io){HR_IO_CLOSE, self->fd});
    self->fd = -1;
}

static hr_status read_on(hr_line_reader *self, hr_error *err) {
    const uint64_t offset = self->filling_offset + self->filling.size, end = self->piece.span.end;
    if (self->filling_offset >= end) {
        give_up(self);
        return HR_OK;
    }
    const uint64_t wanted = offset < end ? end - offset + OVERRUN_BYTES : BLOCK_BYTES;
    const size_t size = HR_MIN(HR_MIN(wanted, BLOCK_BYTES), self->piece.extent.end - offset);
    char *room = hr_buffer_reserve(&self->filling, size + HR_PADDING);
    if (room == NULL) return HR_FAIL_MEMORY(err);
    submit(self, (hr_io){HR_IO_READ, self->fd, .data = room, .size = size, .offset = offset});
    return HR_OK;
}

static size_t find_byte(const hr_buffer *buffer, size_t from, char byte) {
    const char *found = memchr(buffer->data + from, byte, buffer->size - from);
    return found == NULL ? buffer->size : (size_t)(found - buffer->data);
}

/* Returns where the line at the cursor ends, and moves past it. */
static inline size_t pass_line(hr_line_reader *self) {
    if (self->next_lf < self->cursor) self->next_lf = find_byte(&self->ready, self->cursor, '\n');
    if (self->next_cr < self->cursor) self->next_cr = find_byte(&self->ready, self->cursor, '\r');
    const size_t end = HR_MIN(self->next_lf, self->next_cr);
    self->cursor = HR_MIN(end + 1, self->ready.size);
    return end;
}

/* Makes the first `size` bytes of `filling` the ready ones. */
static void hand_over(hr_line_reader *self, size_t size) {
    const hr_buffer full = self->filling;
    self->filling = self->ready;
    self->filling.size = 0;
    hr_buffer_append(&self->filling, full.data + size, full.size - size);
    self->ready = full;
    self->ready.size = size;
    self->ready_offset = self->filling_offset;
    self->filling_offset += size;
    self->cursor = 0;
    self->next_lf = find_byte(&self->ready, 0, '\n');
    self->next_cr = find_byte(&self->ready, 0, '\r');
    if (self->is_skipping) pass_line(self);
    self->is_skipping = false;
}

static hr_status take_block(hr_line_reader *self, hr_error *err) {
    hr_buffer *filling = &self->filling;
    const size_t before = filling->size;
    const hr_text block = {filling->data + before, self->io.size};
    size_t first_end = 0;
    while (before + block.size > HR_LONGEST_LINE_BYTES && first_end < block.size &&
           !hr_ends_line(block.data[first_end]))
        first_end++;
    if (before + first_end > HR_LONGEST_LINE_BYTES) {
        (void)HR_FAIL(err, HR_ERR_DATA, "a line is longer than the limit of %zu MiB",
                      HR_LONGEST_LINE_BYTES >> 20);
        return hr_error_hint(err, "Write each record on a line of its own.");
    }
    filling->size += block.size;
    const bool is_last = self->filling_offset + filling->size == self->piece.extent.end;
    const size_t whole = is_last ? block.size : hr_whole_lines_size(block);
    if (whole > 0) {
        hand_over(self, before + whole);
    } else if (self->is_skipping) {
        self->filling_offset += filling->size;
        filling->size = 0;
    }
    return filling->failed ? HR_FAIL_MEMORY(err) : read_on(self, err);
}

static hr_status take_result(hr_line_reader *self, hr_error *err) {
    const hr_io *io = &self->io;
    self->is_busy = false;
    if (io->op == HR_IO_CLOSE) return HR_OK;
    const bool is_short = io->op == HR_IO_READ && io->result >= 0 && (size_t)io->result < io->size;
    if (is_short || io->result == -ENOENT) {
        if (!self->ignores_missing)
            return hr_file_fail_changed(io->path, is_short ? "shrank" : "vanished", err);
        give_up(self);
        return HR_OK;
    }
    HR_TRY(hr_io_status(io, err));
    if (io->op == HR_IO_READ) return take_block(self, err);
    self->fd = (int)io->result;
    return read_on(self, err);
}

static bool is_blank(const char *text, size_t from, size_t end) {
    while (from < end && (text[from] == ' ' || text[from] == '\t')) from++;
    return from == end;
}

static bool split_lines(hr_line_reader *self, hr_arena *arena, hr_column *out) {
    int32_t *offsets = HR_ARENA_ARRAY(arena, int32_t, HR_BATCH_ROWS + 1);
    if (offsets == NULL) return false;
    const char *text = self->ready.data;
    const size_t mark_size = strlen(HR_BYTE_ORDER_MARK);
    const size_t limit = HR_MIN(self->ready.size, self->piece.span.end - self->ready_offset);
    uint32_t count = 0;
    while (count < HR_BATCH_ROWS && self->cursor < limit) {
        size_t start = self->cursor;
        const size_t end = pass_line(self);
        if (HR_UNLIKELY(start == end || text[start] != '{')) {
            /* Files that were joined have marks in the middle. */
            if (end - start >= mark_size &&
                memcmp(text + start, HR_BYTE_ORDER_MARK, mark_size) == 0)
                start += mark_size;
            if (is_blank(text, start, end)) continue;
        }
        offsets[count++] = (int32_t)start;
    }
    offsets[count] = (int32_t)self->cursor;
    *out = (hr_column){.length = count, .values = text, .offsets = offsets};
    if (self->cursor >= limit) self->cursor = self->ready.size;
    return true;
}

hr_status hr_line_reader_next(hr_line_reader *self, hr_arena *arena, hr_lines *out, hr_error *err) {
    *out = (hr_lines){.offset = self->filling_offset};
    if (self->cursor == self->ready.size && self->is_busy && !self->io.is_pending)
        HR_TRY(take_result(self, err));
    if (self->cursor < self->ready.size && !split_lines(self, arena, &out->column))
        return HR_FAIL_MEMORY(err);
    const hr_file_span span = self->piece.span;
    const uint64_t reached = HR_MAX(self->ready_offset + self->cursor, span.start);
    out->offset = self->ready_offset;
    out->reached = hr_line_reader_is_finished(self) ? span.end : HR_MIN(reached, span.end);
    return HR_OK;
}

void hr_line_reader_close(hr_line_reader *self, hr_disk *disk) {
    if (self->is_busy && self->io.op == HR_IO_OPEN) self->fd = (int)HR_MAX(self->io.result, -1);
    hr_file_close(disk, &(hr_file){self->io.path, self->fd});
    hr_buffer_free(&self->filling);
    hr_buffer_free(&self->ready);
}

uint64_t hr_line_number_at(hr_disk *disk, const char *path, uint64_t offset) {
    hr_error ignored;
    hr_file file;
    hr_buffer block = {0};
    uint64_t number = hr_file_open(disk, path, O_RDONLY, &file, &ignored) == HR_OK;
    char previous = '\0';
    for (uint64_t at = 0; number > 0 && at < offset; at += block.size) {
        const size_t size = HR_MIN(offset - at, BLOCK_BYTES);
        block.size = 0;
        if (hr_file_read(disk, file, at, size, &block, &ignored) != HR_OK || block.size < size) {
            number = 0;
            break;
        }
        for (size_t i = 0; i < size; previous = block.data[i++])
            number += block.data[i] == '\r' || (block.data[i] == '\n' && previous != '\r');
    }
    hr_file_close(disk, &file);
    hr_buffer_free(&block);
    return number;
}
