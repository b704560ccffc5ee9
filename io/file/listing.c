#include "io/file/listing.h"

#include <errno.h>

#include "kernel/base/codec.h"
#include "kernel/data/scan.h"

typedef struct walk {
    hr_disk *disk;
    const hr_file_selection *files;
    hr_listing *listing;
    size_t choice;
    hr_buffer path;
    hr_error *err;
} walk;

int64_t hr_file_time_us(struct timespec time) {
    const int64_t most_s = INT64_MAX / HR_SECOND / 4;
    return HR_MAX(HR_MIN(time.tv_sec, most_s), -most_s) * HR_SECOND + time.tv_nsec / 1000;
}

/* The suffix is Hadoop's, for a copy in progress. */
static bool is_hidden(const char *name) {
    const char *suffix = strrchr(name, '.');
    return name[0] == '.' || name[0] == '_' ||
           (suffix != NULL && strcmp(suffix, "._COPYING_") == 0);
}

/* True if the choice names the file, or a folder that holds it. */
static bool covers(hr_text choice, hr_text path) {
    for (hr_text name; (name = hr_path_next(&choice)).size > 0;)
        if (path.size == 0 || !hr_glob_matches(name, hr_path_next(&path))) return false;
    return true;
}

static bool is_selected(const walk *self, const hr_listed_file *file) {
    const hr_file_selection *files = self->files;
    if (file->modified_us <= files->after_us || file->modified_us >= files->before_us) return false;
    hr_text below = file->path;
    hr_scan_skip(&below, strlen(files->root));
    for (size_t i = 0; i < self->choice; i++)
        if (covers(hr_text_of(files->below.choices[i]), below)) return false;
    for (size_t i = 0; i < files->file_name.count; i++)
        if (hr_glob_matches(hr_text_of(files->file_name.choices[i]),
                            hr_text_of(hr_file_name(file->path.data))))
            return true;
    return files->file_name.count == 0;
}

static hr_status visit_file(const walk *self, const struct stat *facts) {
    const hr_listed_file file = {hr_buffer_text(&self->path), (uint64_t)facts->st_size,
                                 hr_file_time_us(facts->st_mtim), hr_file_time_us(facts->st_ctim)};
    return is_selected(self, &file) ? self->listing->visit(self->listing, &file, self->err) : HR_OK;
}

static hr_status walk_path(walk *self, hr_text pattern, int depth, bool is_named);

static hr_status walk_name(walk *self, hr_text name, hr_text pattern, int depth, bool is_named) {
    const size_t size = self->path.size;
    if (size > 0 && self->path.data[size - 1] != '/') hr_buffer_char(&self->path, '/');
    hr_buffer_append(&self->path, name.data, name.size);
    const hr_status status = walk_path(self, pattern, depth + 1, is_named);
    self->path.size = size;
    return status;
}

/* A table's folder also holds files whose rows were deleted, replaced or never committed. */
static hr_status refuse_table(const walk *self, const char *folder) {
    hr_error_set(self->err, HR_ERR_QUERY, hr_nowhere(), "DELTA_INVALID_FORMAT",
                 "the folder \"%s\" is a Delta table, whose files may hold rows that it does not",
                 folder);
    return hr_error_hint(self->err,
                         "Read it with read_delta('%s'). For its files as they are, set "
                         "pathGlobFilter => '*.parquet'.",
                         folder);
}

static hr_status walk_folder(walk *self, const char *folder, hr_text pattern, int depth) {
    if (depth > HR_MOST_FOLDER_DEPTH)
        return HR_FAIL(self->err, HR_ERR_DATA, "folders are nested more than %d deep at \"%s\"",
                       HR_MOST_FOLDER_DEPTH, folder);
    const hr_text wanted = hr_path_next(&pattern);
    if (wanted.size > 0 && strcspn(wanted.data, "*?[\\") >= wanted.size)
        return walk_name(self, wanted, pattern, depth, true);
    hr_buffer names = {0};
    hr_status status = hr_disk_list(self->disk, folder, &names, self->err);
    const bool takes_all = wanted.size == 0 && self->files->file_name.count == 0;
    HR_FOR_EACH_NAME (name, &names)
        if (status == HR_OK && takes_all && strcmp(name, "_delta_log") == 0)
            status = refuse_table(self, folder);
    HR_FOR_EACH_NAME (name, &names) {
        if (status != HR_OK || self->listing->stops) break;
        if (!is_hidden(name) && (wanted.size == 0 || hr_glob_matches(wanted, hr_text_of(name))))
            status = walk_name(self, hr_text_of(name), pattern, depth, wanted.size > 0);
    }
    hr_buffer_free(&names);
    return status;
}

/* `pattern` is what has yet to match. `is_named` is false below a folder that matched all of it. */
static hr_status walk_path(walk *self, hr_text pattern, int depth, bool is_named) {
    struct stat facts;
    hr_io examine = {HR_IO_STAT, .path = hr_buffer_terminate(&self->path), .data = &facts};
    if (examine.path == NULL) return HR_FAIL_MEMORY(self->err);
    if (self->path.size == 0) examine.path = ".";
    hr_disk_run(self->disk, &examine, 1);
    if (examine.result == -ENOENT || (examine.result == -ENOTDIR && depth > 0)) return HR_OK;
    HR_TRY(hr_io_status(&examine, self->err));
    self->listing->has_root = true;
    self->listing->has_match |= pattern.size == 0;
    if (S_ISDIR(facts.st_mode)) {
        const bool enters = is_named || self->files->is_recursive ||
                            strchr(hr_file_name(examine.path), '=') != NULL;
        return enters ? walk_folder(self, examine.path, pattern, depth) : HR_OK;
    }
    if (S_ISREG(facts.st_mode)) return pattern.size == 0 ? visit_file(self, &facts) : HR_OK;
    if (depth > 0) return HR_OK;
    return HR_FAIL(self->err, HR_ERR_DATA, "\"%s\" is a pipe or a device, not a file or a folder",
                   examine.path);
}

hr_status hr_list_files(hr_disk *disk, const hr_file_selection *files, hr_listing *listing,
                        hr_error *err) {
    walk self = {disk, files, listing, .err = err};
    hr_buffer_string(&self.path, files->root);
    hr_status status = files->below.count == 0 ? walk_path(&self, hr_text_of(""), 0, true) : HR_OK;
    for (; status == HR_OK && !listing->stops && self.choice < files->below.count; self.choice++)
        status = walk_path(&self, hr_text_of(files->below.choices[self.choice]), 0, true);
    hr_buffer_free(&self.path);
    return status;
}

hr_status hr_file_fail_missing(const hr_file_selection *files, hr_error *err) {
    return HR_FAIL_QUERY(err, hr_nowhere(), "PATH_NOT_FOUND", "the path \"%s\" %s", files->path,
                         files->below.count > 0 ? "matches nothing" : "does not exist");
}
