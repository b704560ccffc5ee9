#include "kernel/runtime/state_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <xxhash.h>

typedef struct header {
    uint32_t size, owner;
    uint64_t checksum;
} header;

static uint64_t checksum_after(uint64_t previous, uint32_t owner, hr_text block) {
    return XXH3_64bits_withSeed(block.data, block.size, previous + owner);
}

hr_status hr_log_append(hr_disk *disk, hr_file file, hr_log_extent *extent, uint32_t owner,
                        hr_text block, hr_error *err) {
    if (block.size > UINT32_MAX)
        return HR_FAIL(err, HR_ERR_MEMORY, "a block of state is larger than 4 GiB");
    header head = {(uint32_t)block.size, owner, checksum_after(extent->checksum, owner, block)};
    hr_io writes[] = {
        {HR_IO_WRITE, file.fd, .path = file.path, .data = &head, .size = sizeof head,
         .offset = extent->size},
        {HR_IO_WRITE, file.fd, .path = file.path, .data = (void *)block.data, .size = block.size,
         .offset = extent->size + sizeof head},
    };
    hr_disk_run(disk, writes, HR_COUNT_OF(writes));
    HR_TRY(hr_io_status(&writes[0], err));
    HR_TRY(hr_io_status(&writes[1], err));
    extent->size += sizeof head + block.size;
    extent->checksum = head.checksum;
    if (hr_log_is_source(owner)) extent->journal_bytes += sizeof head + block.size;
    return HR_OK;
}

#define READ_BYTES ((size_t)1 << 20)

typedef struct replay {
    hr_disk *disk;
    hr_file file;
    hr_buffer bytes; /* From `offset` in the file. */
    uint64_t offset;
    size_t taken;
} replay;

static hr_status damaged(const char *path, uint64_t offset, const char *how, hr_error *err) {
    return HR_FAIL(err, HR_ERR_CHECKPOINT,
                   "the checkpoint file \"%s\" is damaged at byte %" PRIu64 ": %s", path, offset,
                   how);
}

static hr_status take(replay *self, size_t size, hr_text *out, hr_error *err) {
    hr_buffer *bytes = &self->bytes;
    if (bytes->size - self->taken < size) {
        bytes->size -= self->taken;
        if (bytes->size > 0) memmove(bytes->data, bytes->data + self->taken, bytes->size);
        self->offset += self->taken;
        self->taken = 0;
        HR_TRY(hr_file_read(self->disk, self->file, self->offset + bytes->size,
                            HR_MAX(size, READ_BYTES), bytes, err));
        if (bytes->size < size)
            return damaged(self->file.path, self->offset + bytes->size, "it ends too soon", err);
    }
    *out = (hr_text){bytes->data + self->taken, size};
    self->taken += size;
    return HR_OK;
}

static hr_status read_blocks(replay *self, hr_log_extent extent, hr_block_reader reader,
                             void *context, hr_error *err) {
    uint64_t checksum = 0;
    for (uint64_t at = 0; at < extent.size; at = self->offset + self->taken) {
        header head;
        hr_text bytes;
        HR_TRY(take(self, sizeof head, &bytes, err));
        memcpy(&head, bytes.data, sizeof head);
        if (at + sizeof head + head.size > extent.size)
            return damaged(self->file.path, at, "a block is too long", err);
        HR_TRY(take(self, head.size, &bytes, err));
        checksum = checksum_after(checksum, head.owner, bytes);
        if (checksum != head.checksum)
            return damaged(self->file.path, at, "a checksum does not match", err);
        if (reader != NULL) HR_TRY(reader(context, head.owner, bytes, err));
    }
    return checksum == extent.checksum
               ? HR_OK
               : damaged(self->file.path, 0, "it belongs to another checkpoint", err);
}

hr_status hr_log_replay(hr_disk *disk, const char *path, hr_log_extent extent,
                        hr_block_reader reader, void *context, hr_error *err) {
    hr_io open = {HR_IO_OPEN, .flags = O_RDONLY, .path = path};
    if (hr_disk_do(disk, &open, err) != HR_OK)
        return open.result != -ENOENT
                   ? err->status
                   : HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint file \"%s\" is missing", path);
    replay self = {disk, {path, (int)open.result}};
    const hr_status status = read_blocks(&self, extent, reader, context, err);
    hr_file_close(disk, &self.file);
    hr_buffer_free(&self.bytes);
    return status;
}
