#include "io/file/columns.h"

#include <ctype.h>
#include <stdlib.h>

#include "kernel/data/datetime.h"
#include "kernel/data/number.h"
#include "kernel/data/scan.h"
#include "kernel/plan/function.h"

#define METADATA "_metadata"
#define NULL_PARTITION "__HIVE_DEFAULT_PARTITION__"

enum { FILE_PATH, FILE_NAME, FILE_SIZE, BLOCK_START, BLOCK_LENGTH, MODIFIED, METADATA_FIELDS };

const hr_field *hr_field_named(const hr_type *schema, const char *name) {
    for (uint32_t i = 0; i < schema->field_count; i++)
        if (strcasecmp(schema->fields[i].name, name) == 0) return &schema->fields[i];
    return NULL;
}

const hr_type *hr_struct_of(const hr_buffer *fields) {
    static const hr_type no_fields = {.id = HR_STRUCT};
    if (fields->failed) return NULL;
    if (fields->size == 0) return &no_fields;
    return hr_type_struct(fields->arena, HR_BUFFER_ITEMS(fields, hr_field),
                          (uint32_t)HR_BUFFER_COUNT(fields, hr_field));
}

/* ---- Folders ---- */

typedef struct partition {
    const char *name;
    hr_text value; /* Without data for a NULL. */
} partition;

/* Undoes Hive's %XX. The result is terminated, and has no data if out of memory. */
static hr_text unescape(hr_arena *arena, hr_text text) {
    char *out = hr_arena_alloc(arena, text.size + 1);
    if (out == NULL) return (hr_text){0};
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        const bool is_escape = *at == '%' && i + 2 < text.size && isxdigit((unsigned char)at[1]) &&
                               isxdigit((unsigned char)at[2]);
        out[size++] = (char)(is_escape ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        if (is_escape) i += 2;
    }
    out[size] = '\0';
    return (hr_text){out, size};
}

static hr_text below_base(hr_text path, uint32_t base_depth) {
    for (uint32_t i = 0; i < base_depth && path.size > 0; i++) hr_path_next(&path);
    return path;
}

/* Takes names off the path up to the next name=value folder. */
static bool next_partition(hr_arena *arena, hr_text *path, partition *out) {
    for (hr_text folder = hr_path_next(path); path->size > 0; folder = hr_path_next(path)) {
        const char *equals = memchr(folder.data, '=', folder.size);
        if (equals == NULL || equals == folder.data) continue;
        const hr_text name = {folder.data, (size_t)(equals - folder.data)};
        hr_scan_skip(&folder, name.size + 1);
        const bool is_null = folder.size == 0 || hr_text_equal(folder, hr_text_of(NULL_PARTITION));
        out->name = unescape(arena, name).data;
        out->value = is_null ? (hr_text){0} : unescape(arena, folder);
        return out->name != NULL;
    }
    return false;
}

static hr_type_id type_of_value(hr_text value) {
    const size_t date_size = strlen("2024-01-31"), time_size = strlen("2024-01-31 23:59:59");
    int64_t integer;
    double real;
    int32_t days;
    if (value.data == NULL) return HR_VOID;
    if (hr_parse_int(value, &integer)) return integer == (int32_t)integer ? HR_INT : HR_BIGINT;
    /* A longer integer would lose digits. */
    if (strpbrk(value.data, ".eE") != NULL && hr_parse_double(value, &real)) return HR_DOUBLE;
    if (value.size == date_size && hr_parse_date(value, &days)) return HR_DATE;
    if (value.size >= time_size && value.data[date_size] == ' ' &&
        hr_parse_timestamp(value, HR_TIMESTAMP, &integer))
        return HR_TIMESTAMP;
    return HR_STRING;
}

static hr_type_id widen(hr_type_id a, hr_type_id b) {
    const hr_type_id low = HR_MIN(a, b), high = HR_MAX(a, b);
    const bool holds_both =
        low == high || low == HR_VOID || low == HR_DATE || (low == HR_INT && high <= HR_DOUBLE);
    return holds_both ? high : HR_STRING;
}

const hr_type *hr_partition_schema(hr_arena *arena, uint32_t base_depth,
                                   const hr_listed_file *files, size_t count, bool infers_types) {
    hr_buffer fields = {.arena = arena};
    hr_arena scratch = {0};
    for (size_t i = 0; i < count && !arena->failed; i++) {
        hr_text path = below_base(files[i].path, base_depth);
        for (partition found; next_partition(&scratch, &path, &found) && !arena->failed;) {
            hr_field *known = HR_BUFFER_ITEMS(&fields, hr_field);
            const size_t known_count = HR_BUFFER_COUNT(&fields, hr_field);
            size_t at = 0;
            while (at < known_count && strcasecmp(known[at].name, found.name) != 0) at++;
            const hr_type_id id = infers_types ? type_of_value(found.value) : HR_STRING;
            if (at < known_count) {
                known[at].type = hr_type_of(widen(known[at].type->id, id));
                continue;
            }
            const hr_field added = {hr_arena_string(arena, hr_text_of(found.name)), hr_type_of(id)};
            hr_buffer_append(&fields, &added, sizeof added);
        }
        arena->failed |= scratch.failed;
        hr_arena_reset(&scratch);
    }
    hr_arena_free(&scratch);
    for (size_t i = 0; i < HR_BUFFER_COUNT(&fields, hr_field); i++) {
        hr_field *field = &HR_BUFFER_ITEMS(&fields, hr_field)[i];
        if (field->type->id == HR_VOID) field->type = hr_type_of(HR_STRING);
    }
    return arena->failed ? NULL : hr_struct_of(&fields);
}

/* ---- Binding ---- */

static const hr_type *add_metadata(hr_arena *arena, const hr_type *shown) {
    const hr_type *string = hr_type_of(HR_STRING), *number = hr_type_of(HR_BIGINT);
    const hr_field facts[] = {
        [FILE_PATH] = {"file_path", string},
        [FILE_NAME] = {"file_name", string},
        [FILE_SIZE] = {"file_size", number},
        [BLOCK_START] = {"file_block_start", number},
        [BLOCK_LENGTH] = {"file_block_length", number},
        [MODIFIED] = {"file_modification_time", hr_type_of(HR_TIMESTAMP)},
    };
    const hr_field metadata = {METADATA, hr_type_struct(arena, facts, METADATA_FIELDS)};
    hr_buffer fields = {.arena = arena};
    hr_buffer_append(&fields, shown->fields, shown->field_count * sizeof(hr_field));
    hr_buffer_append(&fields, &metadata, sizeof metadata);
    return metadata.type != NULL ? hr_struct_of(&fields) : NULL;
}

hr_status hr_file_columns_bind(const hr_source_binding *binding, const hr_type *shown,
                               const hr_type *stored, const hr_type *partitions,
                               hr_file_columns *out, hr_error *err) {
    hr_file_column *each = HR_ARENA_NEW(binding->arena, hr_file_column, shown->field_count);
    out->schema =
        hr_field_named(shown, METADATA) != NULL ? shown : add_metadata(binding->arena, shown);
    if (each == NULL || out->schema == NULL) return HR_FAIL_MEMORY(err);
    out->each = each;
    out->count = shown->field_count;
    /* `stored` has them in the same order. */
    for (uint32_t i = 0, next = 0; i < shown->field_count; i++) {
        const hr_field *field = &shown->fields[i];
        const bool is_stored =
            next < stored->field_count && strcmp(stored->fields[next].name, field->name) == 0;
        each[i].field = is_stored ? (int32_t)next++ : -1;
        if (field->type->id == HR_VOID || field->type->id > HR_BINARY ||
            (partitions != shown && hr_field_named(partitions, field->name) == NULL))
            continue;
        hr_expr *text = hr_expr_column(binding->sql, 0, hr_type_of(HR_STRING), binding->place);
        each[i].cast = hr_expr_cast(binding->sql, text, field->type);
        if (each[i].cast == NULL) return err->status;
    }
    hr_buffer folder = {.arena = binding->arena};
    HR_TRY(hr_path_absolute("", &folder, err));
    out->working_folder = folder.data;
    return HR_OK;
}

const hr_usage *hr_file_columns_usage(const hr_file_columns *columns, const hr_type *stored,
                                      const hr_usage *usage, hr_arena *arena) {
    const hr_usage **fields = HR_ARENA_NEW(arena, const hr_usage *, stored->field_count);
    hr_usage *out = HR_ARENA_NEW(arena, hr_usage, 1);
    if (fields == NULL || out == NULL) return NULL;
    for (uint32_t i = 0; i < columns->count; i++)
        if (columns->each[i].field >= 0) fields[columns->each[i].field] = hr_usage_field(usage, i);
    out->fields = fields;
    return out;
}

/* ---- Values ---- */

/* As Hadoop spells a path in a URI. */
static void append_escaped(hr_buffer *out, const char *path) {
    for (; *path != '\0'; path++) {
        if ((unsigned char)*path <= ' ' || strchr("\"#%<>?[\\]^`{|}\x7F", *path) != NULL)
            hr_buffer_printf(out, "%%%02X", (unsigned char)*path);
        else
            hr_buffer_char(out, *path);
    }
}

static const hr_column *metadata_of(const hr_file_columns *columns, const hr_usage *usage,
                                    const hr_file_piece *piece, hr_arena *arena) {
    hr_builder *row = hr_builder_new(arena, columns->schema->fields[columns->count].type, usage, 1);
    if (row == NULL) return NULL;
    const char *path = piece->file->path;
    /* A file is one block, so that no value depends on the number of workers. */
    const int64_t size = (int64_t)piece->extent.end;
    const int64_t numbers[] = {[FILE_SIZE] = size,
                               [BLOCK_LENGTH] = size,
                               [MODIFIED] = piece->modified_us / HR_MILLISECOND * HR_MILLISECOND};
    for (int i = 0; i < METADATA_FIELDS; i++) {
        hr_builder *field = row->children[i];
        if (field == NULL) continue;
        if (i > FILE_NAME) {
            hr_builder_int64(field, numbers[i]);
            continue;
        }
        if (i == FILE_PATH) hr_buffer_string(&field->bytes, "file:");
        if (i == FILE_PATH && path[0] != '/')
            append_escaped(&field->bytes, columns->working_folder);
        append_escaped(&field->bytes, i == FILE_PATH ? path : hr_file_name(path));
        hr_builder_end_bytes(field);
    }
    hr_builder_end_struct(row);
    return hr_builder_finish(row);
}

static hr_status cast_value(const hr_expr *cast, hr_text value, hr_arena *arena,
                            const hr_column **out, hr_error *err) {
    hr_builder *text = hr_builder_new(arena, hr_type_of(HR_STRING), &hr_usage_all, 1);
    if (text == NULL) return HR_FAIL_MEMORY(err);
    if (value.data != NULL)
        hr_builder_bytes(text, value.data, value.size);
    else
        hr_builder_null(text);
    const hr_column *column = hr_builder_finish(text);
    if (column == NULL) return HR_FAIL_MEMORY(err);
    hr_eval eval = {arena, err};
    const hr_status status = hr_evaluate(&eval, cast, &(hr_batch){1, 1, &column}, NULL, out);
    hr_eval_free(&eval);
    return status;
}

hr_status hr_file_columns_of(const hr_file_columns *columns, const hr_usage *usage,
                             const hr_file_piece *piece, hr_arena *arena,
                             const hr_column *const **constants, hr_error *err) {
    const hr_type *schema = columns->schema;
    const hr_column **values = HR_ARENA_NEW(arena, const hr_column *, schema->field_count);
    if (values == NULL) return HR_FAIL_MEMORY(err);
    *constants = values;
    hr_text path = below_base(hr_text_of(piece->file->path), columns->base_depth);
    for (partition found; next_partition(arena, &path, &found);) {
        const hr_field *field = hr_field_named(schema, found.name);
        const size_t i = field != NULL ? (size_t)(field - schema->fields) : columns->count;
        if (i == columns->count || columns->each[i].cast == NULL ||
            hr_usage_field(usage, i) == NULL)
            continue;
        if (cast_value(columns->each[i].cast, found.value, arena, &values[i], err) == HR_OK)
            continue;
        hr_error_prefix(err,
                        "the column \"%s\" comes from a folder of the file \"%s\": ", found.name,
                        piece->file->path);
        return hr_error_hint(err, "Give the column another type, in schema or schemaHints.");
    }
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (values[i] != NULL || hr_usage_field(usage, i) == NULL) continue;
        if (i == columns->count)
            values[i] = metadata_of(columns, hr_usage_field(usage, i), piece, arena);
        else if (columns->each[i].field < 0)
            values[i] = hr_column_nulls(arena, schema->fields[i].type, 1);
    }
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

bool hr_file_columns_add(const hr_file_columns *columns, const hr_column *const *constants,
                         hr_arena *arena, hr_batch *batch) {
    const uint32_t count = columns->schema->field_count;
    const hr_column **all = HR_ARENA_NEW(arena, const hr_column *, count);
    if (all == NULL) return false;
    for (uint32_t i = 0; i < count; i++) {
        if (constants[i] != NULL) {
            all[i] = hr_column_repeat(arena, constants[i], 0, batch->rows);
            if (all[i] == NULL) return false;
        } else if (i < columns->count && columns->each[i].field >= 0) {
            all[i] = batch->columns[columns->each[i].field];
        }
    }
    batch->columns = all;
    batch->column_count = count;
    return true;
}
