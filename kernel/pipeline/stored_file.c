#include "kernel/pipeline/stored_file.h"

hr_status hr_stored_file_load(hr_disk *disk, hr_arena *arena, const char *folder, const char *name,
                              hr_stored_file *out, hr_error *err) {
    *out = (hr_stored_file){hr_arena_printf(arena, "%s/%s", folder, name)};
    if (out->path == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_examine(disk, out->path, &(struct stat){0}, &out->exists, err));
    if (!out->exists) return HR_OK;
    hr_buffer bytes = {.arena = arena};
    HR_TRY(hr_disk_load(disk, out->path, &bytes, err));
    return hr_stored_open(out->path, hr_buffer_text(&bytes), &out->body, &(uint64_t){0},
                          &(bool){false}, err);
}

hr_status hr_stored_file_finish(const hr_stored_file *file, hr_error *err) {
    if (!file->body.failed) return HR_OK;
    return HR_FAIL(err, HR_ERR_CHECKPOINT, "the file \"%s\" is damaged: its contents make no sense",
                   file->path);
}
