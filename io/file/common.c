#include "io/file/common.h"

#include <fcntl.h>

#include "io/file/listing.h"
#include "kernel/data/scan.h"

hr_status hr_file_parse_path(hr_arena *arena, const char *given, hr_place place, const char **out,
                             hr_error *err) {
    hr_text path = hr_text_of(given);
    const size_t scheme = strcspn(given, ":/");
    if (strncmp(given, "file:///", 8) == 0) {
        hr_scan_skip(&path, 7);
    } else if (strncmp(given, "file:/", 6) == 0 && given[6] != '/') {
        hr_scan_skip(&path, 5);
    } else if (strncmp(given + scheme, ":/", 2) == 0) {
        hr_error_set(err, HR_ERR_QUERY, place, "UNSUPPORTED_FEATURE",
                     "a path with a host or a scheme, here \"%.*s:\", is not supported",
                     (int)scheme, given);
        return hr_error_hint(err, "Give a path on this machine.");
    } else if (strncmp(given, "~/", 2) == 0) {
        (void)HR_FAIL_QUERY(err, place, NULL,
                            "a path can't start with \"~\", which only a shell knows");
        return hr_error_hint(err, "Write the home folder out; or, for a folder of that name, ./~");
    }
    while (path.size > 1 && path.data[path.size - 1] == '/') path.size--;
    if (path.size > 2 && strncmp(path.data, "./", 2) == 0 && path.data[2] != '/')
        hr_scan_skip(&path, 2);
    if (path.size == 0) return HR_FAIL_QUERY(err, place, NULL, "the path is empty");
    *out = hr_arena_string(arena, path);
    return *out != NULL ? HR_OK : HR_FAIL_MEMORY(err);
}

/* Gives each name from the root after a slash. The working folder has no links in it, so a ".."
 * that comes before any other name is known to lead to its parent. */
static hr_status spell_from_root(const char *path, hr_buffer *out, hr_error *err) {
    bool is_in_working_folder = path[0] != '/';
    if (is_in_working_folder) HR_TRY(hr_path_absolute("", out, err));
    while (out->size > 0 && out->data[out->size - 1] == '/') out->size--;
    hr_text rest = hr_text_of(path);
    for (hr_text name; (name = hr_path_next(&rest)).size > 0;) {
        if (hr_text_equal(name, hr_text_of("."))) continue;
        is_in_working_folder &= hr_text_equal(name, hr_text_of(".."));
        if (!is_in_working_folder)
            hr_buffer_printf(out, "/%.*s", (int)name.size, name.data);
        else
            while (out->size > 0 && out->data[--out->size] != '/') continue;
    }
    return hr_buffer_terminate(out) != NULL ? HR_OK : HR_FAIL_MEMORY(err);
}

hr_status hr_path_below(const char *folder, const char *path, bool *is_below, hr_buffer *rest,
                        hr_error *err) {
    hr_buffer outer = {0}, inner = {0};
    hr_status status = spell_from_root(folder, &outer, err);
    if (status == HR_OK) status = spell_from_root(path, &inner, err);
    *is_below = status == HR_OK && hr_path_is_under(outer.data, inner.data);
    if (*is_below) hr_buffer_string(rest, inner.data + outer.size);
    hr_buffer_free(&outer);
    hr_buffer_free(&inner);
    HR_TRY(status);
    return hr_buffer_terminate(rest) != NULL ? HR_OK : HR_FAIL_MEMORY(err);
}

hr_status hr_file_check_distinct(const hr_type *schema, hr_place place, hr_error *err) {
    for (uint32_t i = 0; i < schema->field_count; i++)
        for (uint32_t j = 0; j < i; j++)
            if (strcasecmp(schema->fields[i].name, schema->fields[j].name) == 0)
                return HR_FAIL_QUERY(err, place, "COLUMN_ALREADY_EXISTS",
                                     "a file can't have two columns named \"%s\"",
                                     schema->fields[i].name);
    return HR_OK;
}

/* NFS may answer a stat from its cache, but not an open. */
hr_status hr_file_check_owner(hr_disk *disk, const char *flow_folder, hr_error *err) {
    hr_file folder;
    HR_TRY(hr_file_open(disk, flow_folder, O_RDONLY | O_DIRECTORY, &folder, err));
    hr_file_close(disk, &folder);
    return HR_OK;
}
