/* catalog.c: keeps a pipeline's tables as Delta tables. */
#include <errno.h>

#include "io/delta/alter.h"
#include "io/delta/delta.h"
#include "io/delta/layout.h"
#include "io/delta/log.h"

static hr_status check(const hr_table *table, hr_place place, hr_error *err) {
    HR_TRY(hr_delta_check_columns(table->schema, table->partitioned_by, place, err));
    return hr_delta_check_properties(table->properties, place, err);
}

static hr_status gather_facts(hr_delta_state *state, hr_arena *arena, hr_table_facts *out,
                              hr_error *err) {
    hr_delta_snapshot snapshot;
    HR_TRY(hr_delta_state_snapshot(state, false, arena, &snapshot, err));
    const hr_delta_metadata *metadata = &snapshot.metadata;
    *out = (hr_table_facts){.exists = snapshot.version != HR_DELTA_NO_VERSION,
                            .id = metadata->id,
                            .schema = metadata->schema,
                            .content = snapshot.content};
    for (uint32_t i = metadata->partition_count; i-- > 0;) {
        const char *name = metadata->schema->fields[metadata->partition_columns[i]].name;
        out->partitioned_by = hr_option_push(arena, out->partitioned_by, name, "", hr_nowhere());
        if (out->partitioned_by == NULL) return HR_FAIL_MEMORY(err);
    }
    return HR_OK;
}

static hr_status describe(hr_disk *disk, hr_arena *arena, const char *folder, hr_table_facts *out,
                          hr_error *err) {
    hr_delta_log log = HR_DELTA_LOG_OF(folder, HR_DELTA_ADD);
    hr_status status = hr_delta_log_catch_up(&log, disk, err);
    if (status == HR_OK) status = gather_facts(&log.state, arena, out, err);
    hr_delta_log_free(&log);
    return hr_delta_name_table(folder, status, err);
}

typedef struct definition {
    const hr_table *table;
    bool clears;
} definition;

static hr_status compose_definition(void *context, hr_delta_state *state, int64_t now_ms,
                                    hr_buffer *actions, hr_error *err) {
    const definition *self = context;
    HR_TRY(hr_delta_alter(state, self->table, false, now_ms, actions, err));
    if (!self->clears) return HR_OK;
    const bool is_append_only =
        state->policy.is_append_only && hr_delta_policy_of(self->table->properties).is_append_only;
    return hr_delta_remove_all(state, is_append_only, now_ms, actions, err);
}

static hr_status define(hr_disk *disk, const hr_table *table, bool clears, hr_error *err) {
    HR_TRY(check(table, hr_nowhere(), err));
    hr_delta_log log = HR_DELTA_LOG_OF(table->folder, clears ? HR_DELTA_REMOVE : HR_DELTA_ADD);
    const hr_status status =
        hr_delta_log_commit(&log, disk, clears ? "REPLACE TABLE" : "UPDATE SCHEMA",
                            compose_definition, &(definition){table, clears}, err);
    hr_delta_log_free(&log);
    return hr_delta_name_table(table->folder, status, err);
}

/* One rename ends the table, before any of its files goes. */
static hr_status retire_log(hr_disk *disk, hr_arena *arena, const char *folder, hr_error *err) {
    struct stat facts;
    hr_io examine = {HR_IO_STAT_LINK, .path = folder, .data = &facts};
    hr_disk_run(disk, &examine, 1);
    if (examine.result == -ENOENT) return HR_OK;
    HR_TRY(hr_io_status(&examine, err));
    if (!S_ISDIR(facts.st_mode)) return HR_OK;

    hr_io rename = {HR_IO_RENAME, .path = hr_arena_printf(arena, "%s/" HR_DELTA_LOG, folder),
                    .new_path = hr_arena_printf(arena, "%s/_dropped_log", folder)};
    if (arena->failed) return HR_FAIL_MEMORY(err);
    /* An earlier call may have died before its rename was durable. */
    HR_TRY(hr_disk_sync_folder(disk, folder, err));
    HR_TRY(hr_disk_remove_tree(disk, rename.new_path, err));
    hr_disk_run(disk, &rename, 1);
    if (rename.result != -ENOENT) HR_TRY(hr_io_status(&rename, err));
    return hr_disk_sync_folder(disk, folder, err);
}

/* The folder above is synced even if this one was gone, as an earlier call may have died first. */
static hr_status remove_folder(hr_disk *disk, hr_arena *arena, const char *folder, hr_error *err) {
    const char *slash = strrchr(folder, '/');
    const char *parent =
        slash == NULL ? "."
                      : hr_arena_string(arena, (hr_text){folder, (size_t)(slash + 1 - folder)});
    if (parent == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_remove_tree(disk, folder, err));
    struct stat facts;
    bool exists = false;
    HR_TRY(hr_disk_examine(disk, parent, &facts, &exists, err));
    return exists ? hr_disk_sync_folder(disk, parent, err) : HR_OK;
}

static hr_status drop(hr_disk *disk, const char *folder, hr_error *err) {
    hr_arena arena = {0};
    hr_status status = retire_log(disk, &arena, folder, err);
    if (status == HR_OK) status = remove_folder(disk, &arena, folder, err);
    hr_arena_free(&arena);
    return status;
}

const hr_catalog_vtable hr_delta_catalog = {
    .name = "delta",
    .source = &hr_delta_source,
    .sink = &hr_delta_sink,
    .check = check,
    .describe = describe,
    .define = define,
    .drop = drop,
};
