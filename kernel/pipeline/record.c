#include "kernel/pipeline/record.h"

#include <strings.h>

#include "kernel/runtime/manifest.h"

#define FILE_NAME "datasets"

static hr_status read_file(hr_disk *disk, const char *path, hr_buffer *out, hr_error *err) {
    struct stat facts;
    bool exists;
    if (path == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_examine(disk, path, &facts, &exists, err));
    if (!exists) return HR_OK;
    HR_TRY(hr_disk_load(disk, path, out, err));
    /* So that an empty file counts as damaged, not as missing. */
    if (out->size == 0) hr_buffer_char(out, '\0');
    return HR_OK;
}

static void decode(hr_decoder *in, hr_record *out) {
    hr_arena *arena = out->arena;
    for (size_t left = hr_get_count(in); left > 0; left--) {
        hr_recorded_dataset dataset = {hr_arena_string(arena, hr_get_text(in))};
        dataset.is_view = hr_get_u64(in) != 0;
        dataset.id = hr_arena_string(arena, hr_get_text(in));
        dataset.must_clear = hr_get_u64(in) != 0;
        hr_buffer_append(&out->datasets, &dataset, sizeof dataset);
    }
    for (size_t left = hr_get_count(in); left > 0; left--) {
        hr_recorded_flow flow = {hr_arena_string(arena, hr_get_text(in))};
        const hr_option **link = &flow.memos;
        for (size_t memos = hr_get_count(in); memos > 0; memos--) {
            hr_option *memo = HR_ARENA_NEW(arena, hr_option, 1);
            if (memo == NULL) return;
            memo->key = hr_arena_string(arena, hr_get_text(in));
            memo->value = hr_arena_string(arena, hr_get_text(in));
            *link = memo;
            link = &memo->next;
        }
        hr_buffer_append(&out->flows, &flow, sizeof flow);
    }
}

hr_status hr_record_load(hr_disk *disk, hr_arena *arena, const char *storage, hr_record *out,
                         hr_error *err) {
    *out = (hr_record){arena, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    const char *path = hr_arena_printf(arena, "%s/" FILE_NAME, storage);
    HR_TRY(read_file(disk, path, &out->stored, err));
    if (out->stored.size == 0) return HR_OK;
    hr_decoder in;
    uint64_t version;
    bool is_damaged;
    if (hr_stored_open(path, hr_buffer_text(&out->stored), &in, &version, &is_damaged, err) !=
        HR_OK)
        return !is_damaged
                   ? err->status
                   : hr_error_hint(
                         err,
                         "Restore it from a backup; or delete it, and schemas are inferred anew.");
    decode(&in, out);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    if (!in.failed) return HR_OK;
    return HR_FAIL(err, HR_ERR_CHECKPOINT, "the file \"%s\" is damaged: its contents make no sense",
                   path);
}

hr_status hr_record_confirm(hr_disk *disk, const char *storage, const hr_record *record,
                            hr_error *err) {
    hr_buffer now = {.arena = record->arena};
    HR_TRY(read_file(disk, hr_arena_printf(record->arena, "%s/" FILE_NAME, storage), &now, err));
    if (hr_text_equal(hr_buffer_text(&now), hr_buffer_text(&record->stored))) return HR_OK;
    (void)HR_FAIL(err, HR_ERR_IO,
                  "another process changed \"%s\" while the pipeline was being validated", storage);
    return hr_error_hint(err, "Start it again.");
}

/* Returns how many entries that is. */
static size_t encode(const hr_record *record, hr_buffer *out) {
    size_t datasets = 0, flows = 0;
    HR_FOR_EACH_RECORDED (each, record) datasets += each->name[0] != '\0';
    hr_put_u64(out, datasets);
    HR_FOR_EACH_RECORDED (each, record) {
        if (each->name[0] == '\0') continue;
        hr_put_text(out, hr_text_of(each->name));
        hr_put_u64(out, each->is_view);
        hr_put_text(out, hr_text_of(each->id));
        hr_put_u64(out, each->must_clear);
    }
    HR_FOR_EACH_ITEM (hr_recorded_flow, each, &record->flows) flows += each->memos != NULL;
    hr_put_u64(out, flows);
    HR_FOR_EACH_ITEM (hr_recorded_flow, each, &record->flows) {
        size_t count = 0;
        for (const hr_option *memo = each->memos; memo != NULL; memo = memo->next) count++;
        if (count == 0) continue;
        hr_put_text(out, hr_text_of(each->name));
        hr_put_u64(out, count);
        for (const hr_option *memo = each->memos; memo != NULL; memo = memo->next) {
            hr_put_text(out, hr_text_of(memo->key));
            hr_put_text(out, hr_text_of(memo->value));
        }
    }
    return datasets + flows;
}

hr_status hr_record_save(hr_disk *disk, const char *storage, hr_record *record, hr_error *err) {
    hr_buffer bytes = {.arena = record->arena};
    const size_t start = hr_stored_begin(&bytes), count = encode(record, &bytes);
    hr_stored_end(&bytes, start);
    if (record->arena->failed) return HR_FAIL_MEMORY(err);
    if ((count == 0 && record->stored.size == 0) ||
        hr_text_equal(hr_buffer_text(&bytes), hr_buffer_text(&record->stored)))
        return HR_OK;
    HR_TRY(hr_disk_save(disk, storage, FILE_NAME, hr_buffer_text(&bytes), err));
    record->stored = bytes;
    return HR_OK;
}

hr_recorded_dataset *hr_record_dataset(const hr_record *record, const char *name) {
    HR_FOR_EACH_RECORDED (each, record)
        if (strcasecmp(each->name, name) == 0) return each;
    return NULL;
}

hr_recorded_flow *hr_record_flow(const hr_record *record, const char *name) {
    HR_FOR_EACH_ITEM (hr_recorded_flow, each, &record->flows)
        if (strcasecmp(each->name, name) == 0) return each;
    return NULL;
}
