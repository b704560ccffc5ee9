#include "io/file/common.h"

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
    }
    while (path.size > 1 && path.data[path.size - 1] == '/') path.size--;
    if (path.size > 2 && strncmp(path.data, "./", 2) == 0 && path.data[2] != '/')
        hr_scan_skip(&path, 2);
    if (path.size == 0) return HR_FAIL_QUERY(err, place, NULL, "the path is empty");
    *out = hr_arena_string(arena, path);
    return *out != NULL ? HR_OK : HR_FAIL_MEMORY(err);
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
