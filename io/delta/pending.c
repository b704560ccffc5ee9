#include "io/delta/pending.h"

#include "kernel/data/key.h"

#define FORMAT 1

static bool hash_columns(const hr_delta_metadata *metadata, uint32_t count, uint64_t *hash) {
    hr_type first = *metadata->schema;
    first.field_count = count;
    hr_buffer text = {0};
    hr_type_format(&text, &first);
    for (uint32_t i = 0; i < metadata->partition_count; i++)
        hr_put_u64(&text, metadata->partition_columns[i]);
    *hash = hr_key_hash_one(hr_buffer_text(&text));
    const bool is_whole = !text.failed;
    hr_buffer_free(&text);
    return is_whole;
}

bool hr_delta_pending_describe(hr_delta_pending *pending, const hr_delta_metadata *metadata) {
    pending->table_id = metadata->id;
    pending->column_count = metadata->schema->field_count;
    pending->partition_count = metadata->partition_count;
    return hash_columns(metadata, pending->column_count, &pending->columns_hash);
}

bool hr_delta_pending_fits(const hr_delta_pending *pending, const hr_delta_metadata *metadata) {
    uint64_t hash;
    return pending->column_count <= metadata->schema->field_count &&
           pending->partition_count == metadata->partition_count &&
           hash_columns(metadata, pending->column_count, &hash) && hash == pending->columns_hash;
}

static void put_string(hr_buffer *out, const char *string) {
    hr_put_text(out, hr_text_of(string != NULL ? string : ""));
}

void hr_delta_pending_put_head(hr_buffer *out, const hr_delta_pending *pending) {
    hr_put_u64(out, FORMAT);
    put_string(out, pending->folder);
    put_string(out, pending->table_id);
    hr_put_i64(out, pending->app_version);
    hr_put_u64(out, pending->overwrites);
    hr_put_u64(out, pending->column_count);
    hr_put_u64(out, pending->partition_count);
    hr_put_u64(out, pending->columns_hash);
}

void hr_delta_pending_put_file(hr_buffer *out, const hr_delta_file *file,
                               uint32_t partition_count) {
    put_string(out, file->path);
    for (uint32_t i = 0; i < partition_count; i++) put_string(out, file->partition_values[i]);
    hr_put_i64(out, file->size_bytes);
    hr_put_i64(out, file->modified_ms);
    put_string(out, file->stats);
}

static hr_status fail_damaged(hr_error *err) {
    return HR_FAIL(err, HR_ERR_CHECKPOINT,
                   "the checkpoint's list of a table's new files is damaged, or too new");
}

hr_status hr_delta_pending_decode_files(hr_arena *arena, hr_text bytes, hr_delta_pending *pending,
                                        hr_error *err) {
    hr_decoder in = {bytes};
    hr_buffer files = {.arena = arena};
    while (in.rest.size > 0 && !arena->failed) {
        if (pending->partition_count > in.rest.size) return fail_damaged(err);
        const char **values = HR_ARENA_ARRAY(arena, const char *, pending->partition_count);
        hr_delta_file file = {hr_arena_string(arena, hr_get_text(&in)), values, .rows = -1};
        for (uint32_t i = 0; values != NULL && i < pending->partition_count; i++) {
            const hr_text value = hr_get_text(&in);
            values[i] = value.size > 0 ? hr_arena_string(arena, value) : NULL;
        }
        file.size_bytes = hr_get_i64(&in);
        file.modified_ms = hr_get_i64(&in);
        file.stats = hr_arena_string(arena, hr_get_text(&in));
        hr_buffer_append(&files, &file, sizeof file);
    }
    if (arena->failed) return HR_FAIL_MEMORY(err);
    pending->files = HR_BUFFER_ITEMS(&files, hr_delta_file);
    pending->file_count = HR_BUFFER_COUNT(&files, hr_delta_file);
    return in.failed ? fail_damaged(err) : HR_OK;
}

hr_status hr_delta_pending_decode(hr_arena *arena, hr_text bytes, hr_delta_pending *out,
                                  hr_error *err) {
    hr_decoder in = {bytes};
    if (hr_get_u64(&in) != FORMAT) return fail_damaged(err);
    out->folder = hr_arena_string(arena, hr_get_text(&in));
    out->table_id = hr_arena_string(arena, hr_get_text(&in));
    out->app_version = hr_get_i64(&in);
    out->overwrites = hr_get_u64(&in) != 0;
    out->column_count = (uint32_t)hr_get_u64(&in);
    out->partition_count = (uint32_t)hr_get_u64(&in);
    out->columns_hash = hr_get_u64(&in);
    return in.failed ? fail_damaged(err) : hr_delta_pending_decode_files(arena, in.rest, out, err);
}
