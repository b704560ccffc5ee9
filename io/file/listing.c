#include "io/file/listing.h"

#include <errno.h>
#include <strings.h>

typedef struct walk {
    hr_disk *disk;
    const hr_type *schema;
    hr_file_visitor *visit;
    void *context;
    hr_buffer path;
    hr_error *err;
} walk;

/* The suffix is Hadoop's, for a copy in progress. */
static bool is_hidden(const char *name) {
    const char *suffix = strrchr(name, '.');
    return name[0] == '.' || name[0] == '_' ||
           (suffix != NULL && strcmp(suffix, "._COPYING_") == 0);
}

/* Spark would take the column from the folder's name, where reading the files gives NULL. */
static hr_status refuse_partition(const walk *self) {
    const char *name = strrchr(self->path.data, '/') + 1;
    const size_t size = strcspn(name, "=");
    for (uint32_t i = 0; name[size] == '=' && i < self->schema->field_count; i++) {
        const char *column = self->schema->fields[i].name;
        if (strlen(column) != size || strncasecmp(column, name, size) != 0) continue;
        hr_error_set(self->err, HR_ERR_QUERY, hr_nowhere(), "UNSUPPORTED_FEATURE",
                     "the folder \"%s\" makes \"%s\" a partition column, which is not supported",
                     self->path.data, column);
        return hr_error_hint(self->err, "Leave that column out of the schema.");
    }
    return HR_OK;
}

static hr_status walk_path(walk *self, int depth, bool *exists);

static hr_status walk_folder(walk *self, int depth) {
    if (depth > 0) HR_TRY(refuse_partition(self));
    if (depth > HR_MOST_FOLDER_DEPTH)
        return HR_FAIL(self->err, HR_ERR_DATA, "folders are nested more than %d deep at \"%s\"",
                       HR_MOST_FOLDER_DEPTH, self->path.data);
    hr_buffer names = {0};
    hr_status status = hr_disk_list(self->disk, self->path.data, &names, self->err);
    const size_t size = self->path.size;
    HR_FOR_EACH_NAME (name, &names) {
        if (status != HR_OK) break;
        if (is_hidden(name)) continue;
        self->path.size = size;
        hr_buffer_char(&self->path, '/');
        hr_buffer_string(&self->path, name);
        bool exists;
        status = walk_path(self, depth + 1, &exists);
    }
    hr_buffer_free(&names);
    return status;
}

static hr_status walk_path(walk *self, int depth, bool *exists) {
    struct stat facts;
    hr_io examine = {HR_IO_STAT, .path = hr_buffer_terminate(&self->path), .data = &facts};
    if (examine.path == NULL) return HR_FAIL_MEMORY(self->err);
    hr_disk_run(self->disk, &examine, 1);
    *exists = examine.result != -ENOENT;
    if (!*exists) return HR_OK;
    HR_TRY(hr_io_status(&examine, self->err));
    if (S_ISDIR(facts.st_mode)) return walk_folder(self, depth);
    if (S_ISREG(facts.st_mode))
        return self->visit(self->context, hr_buffer_text(&self->path), &facts, self->err);
    if (depth > 0) return HR_OK;
    return HR_FAIL(self->err, HR_ERR_DATA, "\"%s\" is a pipe or a device, not a file or a folder",
                   examine.path);
}

hr_status hr_list_files(hr_disk *disk, const hr_file_source_config *config, hr_file_visitor *visit,
                        void *context, bool *exists, hr_error *err) {
    walk self = {disk, config->schema, visit, context, .err = err};
    hr_buffer_string(&self.path, config->path);
    const hr_status status = walk_path(&self, 0, exists);
    hr_buffer_free(&self.path);
    return status;
}
