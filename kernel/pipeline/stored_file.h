/* stored_file.h: reads a small file that has a manifest's frame. It lives in an arena. */
#pragma once

#include "kernel/loop/disk.h"
#include "kernel/runtime/manifest.h"

typedef struct hr_stored_file {
    const char *path;
    bool exists;
    hr_decoder body;
} hr_stored_file;

hr_status hr_stored_file_load(hr_disk *disk, hr_arena *arena, const char *folder, const char *name,
                              hr_stored_file *out, hr_error *err);
/* After the body has been read: fails if it made no sense. */
hr_status hr_stored_file_finish(const hr_stored_file *file, hr_error *err);
