#include "io/delta/actions.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "io/delta/protocol.h"
#include "kernel/data/scan.h"

#define UNESCAPED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~=/"

static bool has_scheme(const char *path) {
    const size_t size = strcspn(path, ":/=");
    return size > 0 && strncmp(path + size, ":/", 2) == 0;
}

hr_status hr_delta_path_read(hr_arena *arena, const hr_tree *action, const char **out,
                             hr_error *err) {
    const hr_tree *member = hr_tree_get(action, "path");
    if (member == NULL || member->kind != HR_TREE_STRING || member->text.size == 0)
        return HR_FAIL(err, HR_ERR_DATA, "an action has no path");
    hr_text uri = member->text;
    if (hr_scan_word(&uri, "file:///") || hr_scan_word(&uri, "file://localhost/") ||
        (strncmp(uri.data, "file://", 7) != 0 && hr_scan_word(&uri, "file:/")))
        uri = (hr_text){uri.data - 1, uri.size + 1};
    char *path = hr_arena_string(arena, uri), *end = path;
    if (path == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < uri.size; i++) {
        const char *at = uri.data + i;
        *end = *at;
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *end = (char)strtoul((const char[]){at[1], at[2], '\0'}, NULL, 16);
            i += 2;
        }
        if (*end++ == '\0') return HR_FAIL(err, HR_ERR_DATA, "a path has a zero byte");
    }
    *end = '\0';
    *out = path;
    return HR_OK;
}

void hr_delta_path_write(const char *path, hr_buffer *out) {
    hr_buffer_string(out, "\"path\":\"");
    while (*path != '\0') {
        const size_t size = strspn(path, UNESCAPED);
        hr_buffer_append(out, path, size);
        path += size;
        if (*path != '\0') hr_buffer_printf(out, "%%%02X", (unsigned char)*path++);
    }
    hr_buffer_char(out, '"');
}

bool hr_delta_path_is_plain(const char *path) {
    const char *extension = strrchr(path, '.');
    if (extension == NULL || strcmp(extension, ".parquet") != 0 || has_scheme(path)) return false;
    for (hr_text name = {path};; name.data += name.size + 1) {
        name.size = strcspn(name.data, "/");
        if (name.size == 0 || hr_scan_is_word(name, ".") || hr_scan_is_word(name, "..") ||
            hr_scan_is_word(name, "_delta_log"))
            return false;
        if (name.data[name.size] == '\0') return true;
    }
}

static hr_status read_partition_values(hr_arena *arena, const hr_tree *add,
                                       const hr_delta_metadata *metadata, hr_delta_file *out,
                                       hr_error *err) {
    const hr_type *schema =
        metadata->physical_schema != NULL ? metadata->physical_schema : metadata->schema;
    const hr_tree *given = hr_tree_get(add, "partitionValues");
    const char **values = HR_ARENA_NEW(arena, const char *, metadata->partition_count);
    if (values == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < metadata->partition_count; i++) {
        HR_FOR_EACH_CHILD (each, given) {
            if (each->key == NULL || each->text.size == 0 ||
                strcasecmp(each->key, schema->fields[metadata->partition_columns[i]].name) != 0)
                continue;
            if (strlen(each->text.data) != each->text.size)
                return HR_FAIL(err, HR_ERR_DATA, "a partition value of \"%s\" has a zero byte",
                               out->path);
            values[i] = hr_arena_string(arena, each->text);
        }
    }
    out->partition_values = values;
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_delta_add_read(hr_json_index *index, hr_arena *arena, hr_arena *scratch,
                            const hr_tree *add, const hr_delta_metadata *metadata,
                            hr_delta_file *out, hr_error *err) {
    *out = (hr_delta_file){.size_bytes = hr_tree_integer(add, "size", 0),
                           .modified_ms = hr_tree_integer(add, "modificationTime", 0)};
    if (hr_tree_get(add, "deletionVector") != NULL) return hr_delta_refuse_deletion_vectors(err);
    HR_TRY(hr_delta_path_read(arena, add, &out->path, err));
    if (has_scheme(out->path))
        return HR_FAIL(err, HR_ERR_QUERY,
                       "it has files at a \"%.*s:\" address, and only local files are supported",
                       (int)strcspn(out->path, ":"), out->path);
    /* Statistics are optional, so bad ones are as good as none. */
    const char *text = hr_tree_string(add, "stats");
    const hr_tree *stats = NULL;
    const hr_status status =
        text != NULL ? hr_tree_parse(index, scratch, hr_text_of(text), &stats, err) : HR_OK;
    if (status == HR_ERR_MEMORY) return status;
    out->rows = status == HR_OK ? hr_tree_integer(stats, "numRecords", -1) : -1;
    return read_partition_values(arena, add, metadata, out, err);
}

void hr_delta_add_write(const hr_delta_file *file, const hr_delta_metadata *metadata,
                        bool changes_rows, hr_buffer *out) {
    hr_buffer_string(out, "{\"add\":{");
    hr_delta_path_write(file->path, out);
    hr_buffer_string(out, ",\"partitionValues\":{");
    for (uint32_t i = 0; i < metadata->partition_count; i++)
        hr_tree_write_string(metadata->schema->fields[metadata->partition_columns[i]].name,
                             file->partition_values[i], out);
    hr_buffer_printf(out,
                     "},\"size\":%" PRId64 ",\"modificationTime\":%" PRId64 ",\"dataChange\":%s",
                     file->size_bytes, file->modified_ms, changes_rows ? "true" : "false");
    if (file->stats != NULL) hr_tree_write_string("stats", file->stats, out);
    hr_buffer_string(out, "}}\n");
}

void hr_delta_remove_write(const hr_tree *add, int64_t now_ms, bool changes_rows, hr_buffer *out) {
    static const char *const kept[] = {"path", "partitionValues", "size", "deletionVector"};
    hr_buffer_string(out, "{\"remove\":{");
    for (size_t i = 0; i < HR_COUNT_OF(kept); i++) {
        const hr_tree *member = hr_tree_get(add, kept[i]);
        if (member != NULL) hr_tree_write_member(member, out);
    }
    hr_buffer_printf(out,
                     ",\"deletionTimestamp\":%" PRId64
                     ",\"dataChange\":%s,\"extendedFileMetadata\":true}}\n",
                     now_ms, changes_rows ? "true" : "false");
}

/* Without lastUpdated, no engine lets it expire. */
void hr_delta_txn_write(const char *app_id, int64_t version, hr_buffer *out) {
    hr_buffer_string(out, "{\"txn\":{");
    hr_tree_write_string("appId", app_id, out);
    hr_buffer_printf(out, ",\"version\":%" PRId64 "}}\n", version);
}

static hr_status visit_line(hr_json_index *index, hr_arena *arena, hr_text line,
                            hr_delta_visitor visit, void *context, hr_error *err) {
    const hr_tree *tree = NULL;
    HR_TRY(hr_tree_parse(index, arena, line, &tree, err));
    HR_FOR_EACH_CHILD (action, tree)
        if (action->kind == HR_TREE_OBJECT) HR_TRY(visit(context, action, err));
    return HR_OK;
}

hr_status hr_delta_visit_lines(hr_json_index *index, hr_text text, hr_delta_visitor visit,
                               void *context, hr_error *err) {
    if (hr_scan_trim(text).size == 0) return HR_FAIL(err, HR_ERR_DATA, "it is empty");
    hr_arena arena = {0};
    hr_status status = HR_OK;
    for (size_t number = 1; status == HR_OK && text.size > 0; number++) {
        const char *end = memchr(text.data, '\n', text.size);
        const hr_text whole = {text.data, end != NULL ? (size_t)(end + 1 - text.data) : text.size};
        const hr_text line = hr_scan_trim(whole);
        hr_scan_skip(&text, whole.size);
        hr_arena_reset(&arena);
        if (line.size > 0) status = visit_line(index, &arena, line, visit, context, err);
        if (status == HR_ERR_DATA) hr_error_prefix(err, "line %zu: ", number);
    }
    hr_arena_free(&arena);
    return status;
}
