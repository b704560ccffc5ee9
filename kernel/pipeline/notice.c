#include "kernel/pipeline/notice.h"

#include <fcntl.h>
#include <inttypes.h>
#include <strings.h>

#include "kernel/pipeline/storage.h"
#include "kernel/pipeline/stored_file.h"

#define SHARD "shard-%" PRIu32
#define SPARE "spare-"
#define STALE_AFTER_US (2 * HR_NOTICE_PERIOD_US + HR_SECOND)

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
        hr_put_i64(out, posting->watermark_us);
    }
    hr_stored_end(out, start);
}

/* If two owners write at once, the checksum fails until the next. */
static hr_status save(hr_disk *disk, hr_arena *arena, const char *storage, const char *name,
                      const hr_notice *notice, hr_error *err) {
    const char *folder = hr_storage_group_folder(arena, storage);
    if (folder == NULL || name == NULL) return HR_FAIL_MEMORY(err);
    hr_io rename = {HR_IO_RENAME, .path = hr_arena_printf(arena, "%s/.%s", folder, name),
                    .new_path = hr_arena_printf(arena, "%s/%s", folder, name)};
    hr_buffer bytes = {.arena = arena};
    encode(notice, &bytes);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    hr_file file = HR_NO_FILE;
    HR_TRY(hr_file_open(disk, rename.path, O_WRONLY | O_CREAT | O_TRUNC, &file, err));
    const hr_status status = hr_file_write(disk, file, 0, hr_buffer_text(&bytes), err);
    hr_file_close(disk, &file);
    return status == HR_OK ? hr_disk_do(disk, &rename, err) : status;
}

static hr_notice load(hr_disk *disk, hr_arena *arena, const char *storage, const char *name) {
    const char *folder = hr_storage_group_folder(arena, storage);
    hr_stored_file file;
    if (folder == NULL || name == NULL ||
        hr_stored_file_load(disk, arena, folder, name, &file, &(hr_error){0}) != HR_OK ||
        !file.exists)
        return (hr_notice){""};
    hr_decoder *in = &file.body;
    hr_notice notice = {hr_arena_string(arena, hr_get_text(in))};
    notice.written_us = hr_get_i64(in);
    notice.is_stale = notice.written_us < hr_wall_us() - STALE_AFTER_US;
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
        posting->watermark_us = hr_get_i64(in);
    }
    return in->failed || arena->failed ? (hr_notice){""} : notice;
}

hr_status hr_notice_save(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard,
                         const hr_notice *notice, hr_error *err) {
    return save(disk, arena, storage, hr_arena_printf(arena, SHARD, shard), notice, err);
}

hr_notice hr_notice_load(hr_disk *disk, hr_arena *arena, const char *storage, uint32_t shard) {
    return load(disk, arena, storage, hr_arena_printf(arena, SHARD, shard));
}

const char *hr_notice_owner(const hr_notice *notice) {
    return notice->member == NULL || notice->member[0] == '\0' || notice->is_stale ? NULL
                                                                                   : notice->member;
}

const hr_posting *hr_notice_find(const hr_notice *notice, const char *flow) {
    for (size_t i = 0; i < notice->posting_count; i++)
        if (strcasecmp(notice->postings[i].flow, flow) == 0) return &notice->postings[i];
    return NULL;
}

hr_status hr_spare_save(hr_disk *disk, hr_arena *arena, const char *storage, const char *member,
                        hr_error *err) {
    return save(disk, arena, storage, hr_arena_printf(arena, SPARE "%s", member),
                &(hr_notice){member, hr_wall_us()}, err);
}

void hr_spare_remove(hr_disk *disk, hr_arena *arena, const char *storage, const char *member) {
    const char *folder = hr_storage_group_folder(arena, storage);
    const char *path =
        folder == NULL ? NULL : hr_arena_printf(arena, "%s/" SPARE "%s", folder, member);
    if (path != NULL) (void)hr_disk_remove(disk, path, &(hr_error){0});
}

hr_spares hr_spares_load(hr_disk *disk, hr_arena *arena, const char *storage) {
    const char *folder = hr_storage_group_folder(arena, storage);
    hr_buffer names = {.arena = arena}, found = names;
    if (folder == NULL || hr_disk_list(disk, folder, &names, &(hr_error){0}) != HR_OK)
        return (hr_spares){0};
    HR_FOR_EACH_NAME (name, &names) {
        if (strncmp(name, SPARE, strlen(SPARE)) != 0) continue;
        const hr_notice notice = load(disk, arena, storage, name);
        if (strcmp(notice.member, name + strlen(SPARE)) == 0)
            hr_buffer_append(&found, &notice, sizeof notice);
    }
    return (hr_spares){HR_BUFFER_ITEMS(&found, hr_notice), HR_BUFFER_COUNT(&found, hr_notice)};
}
