#include "kernel/pipeline/notice.h"

#include <fcntl.h>
#include <inttypes.h>

#include "kernel/pipeline/storage.h"
#include "kernel/pipeline/stored_file.h"

#define NAME "shard-%" PRIu32

static void encode(const hr_notice *notice, hr_buffer *out) {
    const size_t start = hr_stored_begin(out);
    hr_put_text(out, hr_text_of(notice->member));
    hr_put_i64(out, notice->written_us);
    hr_put_u64(out, notice->posting_count);
    for (size_t i = 0; i < notice->posting_count; i++) {
        const hr_posting *posting = &notice->postings[i];
        hr_put_text(out, hr_text_of(posting->flow));
        hr_put_u64(out, posting->state);
        hr_put_i64(out, hr_to_wall_us(posting->as_of_us));
        hr_put_u64(out, posting->has_refreshed);
    }
    hr_stored_end(out, start);
}

/* If two owners write at once, the checksum fails until the next. */
hr_status hr_notice_save(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard,
                         const hr_notice *notice, hr_error *err) {
    const char *folder = hr_storage_group_folder(arena, storage);
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    hr_io rename = {HR_IO_RENAME, .path = hr_arena_printf(arena, "%s/." NAME, folder, shard),
                    .new_path = hr_arena_printf(arena, "%s/" NAME, folder, shard)};
    hr_buffer bytes = {.arena = arena};
    encode(notice, &bytes);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    hr_file file = HR_NO_FILE;
    HR_TRY(hr_file_open(disk, rename.path, O_WRONLY | O_CREAT | O_TRUNC, &file, err));
    const hr_status status = hr_file_write(disk, file, 0, hr_buffer_text(&bytes), err);
    hr_file_close(disk, &file);
    return status == HR_OK ? hr_disk_do(disk, &rename, err) : status;
}

hr_notice hr_notice_load(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard) {
    const char *folder = hr_storage_group_folder(arena, storage);
    const char *name = hr_arena_printf(arena, NAME, shard);
    hr_stored_file file;
    if (folder == NULL || name == NULL ||
        hr_stored_file_load(disk, arena, folder, name, &file, &(hr_error){0}) != HR_OK ||
        !file.exists)
        return (hr_notice){""};
    hr_decoder *in = &file.body;
    hr_notice notice = {hr_arena_string(arena, hr_get_text(in))};
    notice.written_us = hr_get_i64(in);
    notice.posting_count = hr_get_count(in);
    notice.postings = HR_ARENA_NEW(arena, hr_posting, notice.posting_count);
    for (size_t i = 0; notice.postings != NULL && i < notice.posting_count; i++) {
        hr_posting *posting = &notice.postings[i];
        posting->flow = hr_arena_string(arena, hr_get_text(in));
        const uint64_t state = hr_get_u64(in);
        in->failed |= state > HR_FLOW_BLOCKED;
        posting->state = (hr_flow_state)state;
        posting->as_of_us = hr_from_wall_us(hr_get_i64(in));
        posting->has_refreshed = hr_get_u64(in) != 0;
    }
    return in->failed || arena->failed ? (hr_notice){""} : notice;
}
