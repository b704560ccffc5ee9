#include "io/delta/checkpoint.h"

#include <inttypes.h>

#include "io/delta/actions.h"
#include "io/formats/parquet/parquet.h"
#include "kernel/base/codec.h"

#define STRUCT(arena, ...)                            \
    struct_of(arena, (const hr_field[]){__VA_ARGS__}, \
              sizeof((const hr_field[]){__VA_ARGS__}) / sizeof(hr_field))

static const hr_type *struct_of(hr_arena *arena, const hr_field *fields, size_t count) {
    return arena->failed ? NULL : hr_type_struct(arena, fields, (uint32_t)count);
}

/* A column for each kind of entry, in order, and then one that only reading has. */
static const hr_type *row_type(hr_arena *arena, bool has_sidecars) {
    const hr_type *text = hr_type_of(HR_STRING), *flag = hr_type_of(HR_BOOLEAN);
    const hr_type *int32 = hr_type_of(HR_INT), *int64 = hr_type_of(HR_BIGINT);
    const hr_type *list = hr_type_array(arena, text), *map = hr_type_map(arena, text, text);
    const hr_type *vector =
        STRUCT(arena, {"storageType", text}, {"pathOrInlineDv", text}, {"offset", int32},
               {"sizeInBytes", int32}, {"cardinality", int64});
    const hr_type *format = STRUCT(arena, {"provider", text}, {"options", map});
    const hr_type *types[HR_DELTA_KINDS] = {
        [HR_DELTA_PROTOCOL] =
            STRUCT(arena, {"minReaderVersion", int32}, {"minWriterVersion", int32},
                   {"readerFeatures", list}, {"writerFeatures", list}),
        [HR_DELTA_METADATA] =
            STRUCT(arena, {"id", text}, {"name", text}, {"description", text}, {"format", format},
                   {"schemaString", text}, {"partitionColumns", list}, {"configuration", map},
                   {"createdTime", int64}),
        [HR_DELTA_TXN] = STRUCT(arena, {"appId", text}, {"version", int64}, {"lastUpdated", int64}),
        [HR_DELTA_DOMAIN] =
            STRUCT(arena, {"domain", text}, {"configuration", text}, {"removed", flag}),
        [HR_DELTA_ADD] = STRUCT(arena, {"path", text}, {"partitionValues", map}, {"size", int64},
                                {"modificationTime", int64}, {"dataChange", flag}, {"stats", text},
                                {"tags", map}, {"deletionVector", vector}),
        [HR_DELTA_REMOVE] = STRUCT(arena, {"path", text}, {"deletionTimestamp", int64},
                                   {"dataChange", flag}, {"deletionVector", vector}),
    };
    hr_field fields[HR_DELTA_KINDS + 1];
    for (size_t i = 0; i < HR_DELTA_KINDS; i++)
        fields[i] = (hr_field){hr_delta_kind_names[i], types[i]};
    fields[HR_DELTA_KINDS] = (hr_field){"sidecar", STRUCT(arena, {"path", text})};
    return struct_of(arena, fields, HR_DELTA_KINDS + has_sidecars);
}

/* ---- Reading ---- */

typedef struct reading {
    hr_disk *disk;
    hr_delta_state *state;
    hr_arena arena, batch, row;
    const hr_type *type;
    hr_buffer sidecars; /* Their names, each with a zero. */
} reading;

static hr_status take_action(void *context, const hr_tree *action, hr_error *err) {
    reading *self = context;
    if (strcmp(action->key, "sidecar") != 0) return hr_delta_state_apply(self->state, action, err);
    /* However it is spelled, a sidecar is in the table's own _sidecars folder. */
    const char *path = NULL;
    HR_TRY(hr_delta_path_read(&self->arena, action, &path, err));
    const char *slash = strrchr(path, '/'), *name = slash != NULL ? slash + 1 : path;
    hr_buffer_append(&self->sidecars, name, strlen(name) + 1);
    return self->sidecars.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status take_batch(reading *self, const hr_batch *batch, hr_error *err) {
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const hr_column *column = batch->columns[i];
        for (uint32_t row = 0; column != NULL && row < batch->rows; row++) {
            if (!hr_column_is_valid(column, row)) continue;
            hr_arena_reset(&self->row);
            hr_tree *action = hr_tree_of_row(&self->row, column, row);
            if (action == NULL || self->row.failed) return HR_FAIL_MEMORY(err);
            action->key = self->type->fields[i].name;
            if (action->first != NULL) HR_TRY(take_action(self, action, err));
        }
    }
    return HR_OK;
}

static hr_status read_parquet(reading *self, const char *path, hr_error *err) {
    const hr_usage *columns[HR_DELTA_KINDS + 1];
    for (size_t i = 0; i < HR_COUNT_OF(columns); i++)
        columns[i] = i < self->state->kind_limit || i == HR_DELTA_KINDS ? &hr_usage_all : NULL;
    const hr_usage usage = {columns};
    hr_parquet_reader *reader = NULL;
    hr_status status = hr_parquet_open(self->disk, path, &reader, err);
    if (status == HR_OK) status = hr_parquet_select(reader, self->type, &usage, 0, err);
    for (hr_batch batch = {.rows = 1}; status == HR_OK && batch.rows > 0;) {
        hr_arena_reset(&self->batch);
        batch = (hr_batch){0};
        status = hr_parquet_read(reader, self->disk, &self->batch, &batch, err);
        if (status == HR_OK && batch.rows > 0) status = take_batch(self, &batch, err);
    }
    hr_parquet_close(reader, self->disk);
    return status;
}

static hr_status read_part(reading *self, const char *path, hr_error *err) {
    if (path == NULL) return HR_FAIL_MEMORY(err);
    if (strcmp(strrchr(path, '.'), ".json") != 0) return read_parquet(self, path, err);
    hr_buffer text = {.arena = &self->arena};
    HR_TRY(hr_disk_load(self->disk, path, &text, err));
    return hr_delta_visit_lines(self->state->index, hr_buffer_text(&text), take_action, self, err);
}

static hr_status read_parts(reading *self, const char *folder,
                            const hr_delta_checkpoint *checkpoint, hr_error *err) {
    self->type = row_type(&self->arena, true);
    if (self->type == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t part = 0; part < HR_MAX(checkpoint->part_count, 1); part++)
        HR_TRY(
            read_part(self, hr_delta_checkpoint_path(&self->arena, folder, checkpoint, part), err));

    const hr_buffer names = self->sidecars;
    self->sidecars = (hr_buffer){.arena = &self->arena};
    HR_FOR_EACH_NAME (name, &names) {
        if (self->state->kind_limit == HR_DELTA_ADD) break;
        const char *path =
            hr_arena_printf(&self->arena, "%s/" HR_DELTA_LOG "/_sidecars/%s", folder, name);
        HR_TRY(path != NULL ? read_parquet(self, path, err) : HR_FAIL_MEMORY(err));
    }
    const hr_delta_set *sets = self->state->sets;
    if (sets[HR_DELTA_PROTOCOL].count > 0 && sets[HR_DELTA_METADATA].count > 0) return HR_OK;
    return HR_FAIL(err, HR_ERR_DATA, "it lacks the protocol or the metadata");
}

hr_status hr_delta_checkpoint_read(hr_disk *disk, const char *folder,
                                   const hr_delta_checkpoint *checkpoint, hr_delta_state *state,
                                   hr_error *err) {
    reading self = {disk, state};
    self.sidecars.arena = &self.arena;
    state->version = checkpoint->version;
    const hr_status status = read_parts(&self, folder, checkpoint, err);
    hr_arena_free(&self.arena);
    hr_arena_free(&self.batch);
    hr_arena_free(&self.row);
    if (status == HR_OK || status == HR_ERR_MEMORY) return status;
    hr_error_prefix(err, "can't read its checkpoint of version %" PRId64 ": ", checkpoint->version);
    return status;
}

bool hr_delta_checkpoint_hint(hr_disk *disk, hr_arena *arena, const char *folder,
                              hr_delta_checkpoint *out) {
    const char *path = hr_delta_log_path(arena, folder, HR_DELTA_HINT);
    hr_buffer text = {.arena = arena};
    const hr_tree *hint = NULL;
    hr_error ignored;
    if (path == NULL || hr_disk_load(disk, path, &text, &ignored) != HR_OK ||
        hr_tree_parse(NULL, arena, hr_buffer_text(&text), &hint, &ignored) != HR_OK)
        return false;
    *out = (hr_delta_checkpoint){hr_tree_integer(hint, "version", -1),
                                 (uint32_t)hr_tree_integer(hint, "parts", 0), HR_DELTA_CHECKPOINT};
    return out->version >= 0;
}

int64_t hr_delta_checkpoint_last(hr_disk *disk, const char *folder) {
    hr_arena arena = {0};
    hr_delta_checkpoint hint = {0};
    const char *path = hr_delta_checkpoint_hint(disk, &arena, folder, &hint)
                           ? hr_delta_checkpoint_path(&arena, folder, &hint, 0)
                           : NULL;
    struct stat facts;
    hr_error ignored;
    bool exists = false;
    if (path != NULL) (void)hr_disk_examine(disk, path, &facts, &exists, &ignored);
    hr_arena_free(&arena);
    return exists ? hint.version : HR_DELTA_NO_VERSION;
}

/* ---- Writing ---- */

typedef struct writing {
    hr_disk *disk;
    hr_json_index *index;
    hr_arena arena, batch, row;
    const hr_type *type;
    hr_parquet_writer *writer;
} writing;

static hr_status append_entry(writing *self, const hr_delta_entry *entry, hr_builder *rows,
                              hr_error *err) {
    hr_arena_reset(&self->row);
    hr_text text = hr_delta_entry_body(entry);
    if (text.size == 0) {
        hr_buffer remove = {.arena = &self->row};
        hr_buffer_char(&remove, '{');
        hr_delta_path_write(entry->key, &remove);
        hr_buffer_printf(&remove, ",\"deletionTimestamp\":%" PRId64 ",\"dataChange\":false}",
                         entry->number);
        if (remove.failed) return HR_FAIL_MEMORY(err);
        text = hr_buffer_text(&remove);
    }
    const hr_tree *body = NULL;
    HR_TRY(hr_tree_parse(self->index, &self->row, text, &body, err));
    for (size_t kind = 0; kind < HR_DELTA_KINDS; kind++)
        hr_tree_append(kind == entry->kind ? body : NULL, rows->children[kind]);
    hr_builder_end_struct(rows);
    return HR_OK;
}

static hr_status write_rows(writing *self, const char *path, hr_delta_entry *const *entries,
                            size_t count, hr_error *err) {
    const hr_parquet_settings settings = {.row_group_bytes = (size_t)8 << 20};
    HR_TRY(hr_parquet_create(self->disk, path, self->type, &settings, &self->writer, err));
    for (size_t first = 0; first < count; first += HR_BATCH_ROWS) {
        const uint32_t length = (uint32_t)HR_MIN(count - first, HR_BATCH_ROWS);
        hr_arena_reset(&self->batch);
        hr_builder *builder = hr_builder_new(&self->batch, self->type, &hr_usage_all, length);
        if (builder == NULL) return HR_FAIL_MEMORY(err);
        for (size_t i = first; i < first + length; i++)
            HR_TRY(append_entry(self, entries[i], builder, err));
        const hr_column *rows = hr_builder_finish(builder);
        if (rows == NULL) return HR_FAIL_MEMORY(err);
        HR_TRY(hr_parquet_write(self->writer, self->disk,
                                &(hr_batch){length, HR_DELTA_KINDS, rows->children}, err));
    }
    uint64_t size_bytes = 0;
    return hr_parquet_finish(self->writer, self->disk, &size_bytes, err);
}

static hr_status publish(writing *self, const char *folder, const char *draft, int64_t version,
                         size_t count, bool *is_new, hr_error *err) {
    const char *path = hr_delta_version_path(&self->arena, folder, version, HR_DELTA_CHECKPOINT);
    const char *hint_path = hr_delta_log_path(&self->arena, folder, HR_DELTA_HINT);
    const char *hint =
        hr_arena_printf(&self->arena, "{\"version\":%" PRId64 ",\"size\":%zu}\n", version, count);
    if (self->arena.failed) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_delta_link_draft(self->disk, draft, path, is_new, err));
    if (!*is_new) return HR_OK;
    /* Other readers fail on a hint that leads nowhere. */
    HR_TRY(hr_delta_sync_log(self->disk, folder, err));
    if (hr_delta_checkpoint_last(self->disk, folder) > version) return HR_OK;
    HR_TRY(hr_delta_draft_path(&self->arena, folder, &draft, err));
    hr_status status = hr_delta_write_draft(self->disk, draft, hr_text_of(hint), err);
    if (status == HR_OK)
        status = hr_disk_do(self->disk,
                            &(hr_io){HR_IO_RENAME, .path = draft, .new_path = hint_path}, err);
    if (status != HR_OK) hr_disk_run(self->disk, &(hr_io){HR_IO_REMOVE, .path = draft}, 1);
    return status == HR_OK ? hr_delta_sync_log(self->disk, folder, err) : status;
}

hr_status hr_delta_checkpoint_write(hr_disk *disk, const char *folder, int64_t version,
                                    hr_delta_entry *const *entries, size_t count, bool *is_new,
                                    hr_error *err) {
    writing self = {disk, hr_json_index_new()};
    self.type = row_type(&self.arena, false);
    const char *draft = NULL;
    hr_status status = self.type != NULL ? hr_delta_draft_path(&self.arena, folder, &draft, err)
                                         : HR_FAIL_MEMORY(err);
    if (status == HR_OK) status = write_rows(&self, draft, entries, count, err);
    hr_parquet_writer_close(self.writer, disk);
    if (status == HR_OK) status = publish(&self, folder, draft, version, count, is_new, err);
    if (draft != NULL) hr_disk_run(disk, &(hr_io){HR_IO_REMOVE, .path = draft}, 1);
    hr_json_index_free(self.index);
    hr_arena_free(&self.arena);
    hr_arena_free(&self.batch);
    hr_arena_free(&self.row);
    return status;
}
