#include "kernel/pipeline/event_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/pipeline/settings.h"

#define FILE_COUNT 4        /* That make up the limit. */
#define GROUP_FILE_COUNT 16 /* Likewise, as several are being written. */
#define MOST_FILES 512      /* Every member that comes and goes leaves one, however small. */
#define DIGITS 10
#define ENDING ".jsonl"

typedef struct known_file {
    uint64_t number, size;
    int64_t written_us;                  /* Only a member goes by it. */
    char tag[HR_LONGEST_PLAIN_NAME + 2]; /* Empty, or a hyphen and a member's name. */
} known_file;

static size_t count_of(const hr_event_files *self) {
    return HR_BUFFER_COUNT(&self->known, known_file);
}

static known_file *newest(const hr_event_files *self) {
    return &HR_BUFFER_ITEMS(&self->known, known_file)[count_of(self) - 1];
}

static const char *path_of(hr_event_files *self, const known_file *file) {
    return hr_arena_printf(&self->arena, "%s/%0*" PRIu64 "%s" ENDING, self->folder, DIGITS,
                           file->number, file->tag);
}

void hr_event_files_close(hr_event_files *self) {
    hr_file_close(self->disk, &self->file);
    hr_buffer_free(&self->known);
    hr_arena_free(&self->arena);
}

static int compare_files(const void *a, const void *b) {
    const known_file *first = a, *second = b;
    if (first->written_us != second->written_us)
        return first->written_us < second->written_us ? -1 : 1;
    return (first->number > second->number) - (first->number < second->number);
}

/* False if it is no file of the log. */
static bool parse_name(const char *name, known_file *out) {
    const size_t size = strlen(name), plain_size = DIGITS + strlen(ENDING);
    if (strspn(name, "0123456789") != DIGITS || size < plain_size ||
        size - plain_size >= sizeof out->tag || strcmp(name + size - strlen(ENDING), ENDING) != 0)
        return false;
    *out = (known_file){strtoull(name, NULL, 10)};
    memcpy(out->tag, name + DIGITS, size - plain_size);
    return out->tag[0] == '\0' || out->tag[0] == '-';
}

/* Whether it may add to the file. A member's namesake may still be writing to an earlier one. */
static bool is_own(const hr_event_files *self, const known_file *file) {
    if (self->member == NULL) return file->tag[0] == '\0';
    return file->number == self->own_number && strcmp(file->tag + 1, self->member) == 0;
}

static hr_status list_files(hr_event_files *self, hr_error *err) {
    hr_io make = {HR_IO_MAKE_FOLDER, .path = self->folder};
    hr_disk_run(self->disk, &make, 1);
    if (make.result != -EEXIST) return hr_io_status(&make, err);
    hr_buffer names = {.arena = &self->arena};
    HR_TRY(hr_disk_list(self->disk, self->folder, &names, err));
    HR_FOR_EACH_NAME (name, &names) {
        known_file found;
        if (!parse_name(name, &found)) continue;
        const char *path = path_of(self, &found);
        if (path == NULL) return HR_FAIL_MEMORY(err);
        struct stat facts;
        bool exists;
        HR_TRY(hr_disk_examine(self->disk, path, &facts, &exists, err));
        found.size = exists ? (uint64_t)facts.st_size : 0;
        if (exists && self->member != NULL)
            found.written_us = is_own(self, &found) ? INT64_MAX
                                                    : facts.st_mtim.tv_sec * HR_SECOND +
                                                          facts.st_mtim.tv_nsec / 1000;
        hr_buffer_append(&self->known, &found, sizeof found);
    }
    if (self->known.failed) return HR_FAIL_MEMORY(err);
    if (count_of(self) > 0)
        qsort(self->known.data, count_of(self), sizeof(known_file), compare_files);
    return HR_OK;
}

static hr_status open_newest(hr_event_files *self, hr_error *err) {
    const char *path = path_of(self, newest(self));
    if (path == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_file_open(self->disk, path, O_RDWR | O_CREAT, &self->file, err));
    hr_buffer last = {.arena = &self->arena};
    if (newest(self)->size > 0)
        HR_TRY(hr_file_read(self->disk, self->file, newest(self)->size - 1, 1, &last, err));
    self->is_torn = last.size > 0 && last.data[0] != '\n';
    return HR_OK;
}

static hr_status begin_file(hr_event_files *self, hr_error *err) {
    known_file next = {1};
    HR_FOR_EACH_ITEM (known_file, each, &self->known)
        next.number = HR_MAX(next.number, each->number + 1);
    if (self->member != NULL) (void)snprintf(next.tag, sizeof next.tag, "-%s", self->member);
    self->own_number = next.number;
    hr_file_close(self->disk, &self->file);
    hr_arena_reset(&self->arena);
    hr_buffer_append(&self->known, &next, sizeof next);
    return self->known.failed ? HR_FAIL_MEMORY(err) : open_newest(self, err);
}

static hr_status make_room(hr_event_files *self, uint64_t wanted_bytes, hr_error *err) {
    HR_FOR_EACH_ITEM (known_file, each, &self->known) wanted_bytes += each->size;
    known_file *oldest = HR_BUFFER_ITEMS(&self->known, known_file);
    while ((wanted_bytes > self->limit_bytes && count_of(self) > 1) ||
           count_of(self) > MOST_FILES) {
        const char *path = path_of(self, oldest);
        HR_TRY(path == NULL ? HR_FAIL_MEMORY(err) : hr_disk_remove(self->disk, path, err));
        wanted_bytes -= oldest->size;
        self->known.size -= sizeof *oldest;
        memmove(oldest, oldest + 1, self->known.size);
    }
    return HR_OK;
}

static hr_status write_text(hr_event_files *self, hr_text text, hr_error *err) {
    HR_TRY(make_room(self, text.size, err));
    HR_TRY(hr_file_write(self->disk, self->file, newest(self)->size, text, err));
    newest(self)->size += text.size;
    return HR_OK;
}

/* How many bytes of whole lines the newest file has room for. An empty one takes any one line. */
static size_t fitting(const hr_event_files *self, hr_text lines) {
    const uint64_t full =
                       self->limit_bytes / (self->member != NULL ? GROUP_FILE_COUNT : FILE_COUNT),
                   size = newest(self)->size + self->is_torn;
    const char *end = memrchr(lines.data, '\n', HR_MIN(lines.size, full - HR_MIN(size, full)));
    if (end == NULL && size == 0) end = memchr(lines.data, '\n', lines.size);
    return end == NULL ? 0 : (size_t)(end + 1 - lines.data);
}

static hr_status append(hr_event_files *self, hr_text lines, hr_error *err) {
    /* Someone may have deleted it, to make room or to start afresh. Other members change the folder
     * all the time. */
    struct stat facts;
    bool exists = false;
    if (self->file.fd >= 0 && self->member == NULL)
        HR_TRY(hr_disk_examine(self->disk, self->file.path, &facts, &exists, err));
    if (!exists || (uint64_t)facts.st_size != newest(self)->size) {
        hr_event_files_close(self);
        HR_TRY(list_files(self, err));
        HR_TRY(count_of(self) > 0 && is_own(self, newest(self)) ? open_newest(self, err)
                                                                : begin_file(self, err));
    }
    while (lines.size > 0) {
        const size_t size = fitting(self, lines);
        if (size == 0) {
            HR_TRY(begin_file(self, err));
            continue;
        }
        if (self->is_torn) HR_TRY(write_text(self, hr_text_of("\n"), err));
        self->is_torn = false;
        if (size <= self->limit_bytes) HR_TRY(write_text(self, (hr_text){lines.data, size}, err));
        lines = (hr_text){lines.data + size, lines.size - size};
    }
    return HR_OK;
}

hr_status hr_event_files_append(hr_event_files *self, hr_text lines, hr_error *err) {
    const hr_status status = append(self, lines, err);
    if (status != HR_OK) hr_event_files_close(self);
    return status;
}
