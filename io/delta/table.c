/* table.c: the handle, and reading through it. */
#include <inttypes.h>

#include "io/delta/handle.h"
#include "io/delta/layout.h"
#include "io/delta/protocol.h"
#include "io/delta/upkeep.h"
#include "kernel/base/codec.h"
#include "kernel/base/shared.h"

static void destroy(void *object) {
    hr_delta_table *table = object;
    hr_delta_upkeep_free(table->upkeep);
    hr_delta_log_free(&table->log);
    HR_FOR_EACH_ITEM (hr_delta_claimant, each, &table->claims) hr_buffer_free(&each->flow_folder);
    hr_buffer_free(&table->claims);
    hr_buffer_free(&table->folder);
    hr_turn_destroy(&table->lock);
    pthread_mutex_destroy(&table->queue_lock);
    hr_free(table);
}

static hr_status create(const void *argument, void **object, hr_error *err) {
    const hr_delta_table *model = argument;
    hr_delta_table *table = HR_NEW(hr_delta_table, 1);
    if (table == NULL) return HR_FAIL_MEMORY(err);
    *table = (hr_delta_table){model->shared, model->host, model->kind};
    hr_turn_init(&table->lock);
    pthread_mutex_init(&table->queue_lock, NULL);
    hr_buffer_append(&table->folder, model->folder.data, model->folder.size);
    table->log = HR_DELTA_LOG_OF(hr_buffer_terminate(&table->folder), HR_DELTA_REMOVE);
    table->upkeep = hr_delta_upkeep_new(table);
    if (table->log.folder == NULL || table->upkeep == NULL) {
        destroy(table);
        return HR_FAIL_MEMORY(err);
    }
    *object = table;
    return HR_OK;
}

static const hr_shared_kind table_kind = {create, destroy, .lingers = true};

hr_status hr_delta_acquire(hr_shared *shared, const char *folder, const hr_host *host,
                           hr_loop_kind kind, hr_delta_table **out, hr_error *err) {
    hr_delta_table model = {shared, host, kind};
    void *object = NULL;
    hr_status status = hr_path_absolute(folder, &model.folder, err);
    while (model.folder.size > 1 && model.folder.data[model.folder.size - 1] == '/')
        model.folder.size--;
    if (status == HR_OK && shared == NULL) status = create(&model, &object, err);
    if (status == HR_OK && shared != NULL)
        status = hr_shared_acquire(shared, &table_kind, hr_buffer_text(&model.folder), &model,
                                   &object, err);
    hr_buffer_free(&model.folder);
    HR_TRY(status);
    *out = object;
    hr_delta_upkeep_enter((*out)->upkeep);
    return HR_OK;
}

hr_status hr_delta_keep(hr_delta_table *table, hr_error *err) {
    void *same = NULL;
    if (table->shared == NULL || atomic_exchange(&table->is_kept, true)) return HR_OK;
    return hr_shared_acquire(table->shared, &table_kind, hr_buffer_text(&table->folder), table,
                             &same, err);
}

void hr_delta_release(hr_delta_table *table) {
    if (table == NULL) return;
    /* Waiting in `destroy` instead would hold up all who use `shared`. */
    hr_delta_upkeep_leave(table->upkeep);
    if (table->shared != NULL)
        hr_shared_release(table->shared, table);
    else
        destroy(table);
}

const char *hr_delta_folder(const hr_delta_table *table) { return table->folder.data; }

const char *hr_delta_file_path(const hr_delta_table *table, hr_arena *arena,
                               const hr_delta_file *file) {
    if (file->path[0] == '/') return hr_arena_string(arena, hr_text_of(file->path));
    return hr_arena_printf(arena, "%s/%s", table->folder.data, file->path);
}

hr_status hr_delta_explain_missing_file(hr_error *err) {
    hr_error_suffix(
        err,
        "; a file that has left its table is deleted after delta.deletedFileRetentionDuration");
    return hr_error_hint(err,
                         "If the reader has fallen that far behind, a full refresh starts it again "
                         "from the rows that the table has now.");
}

int64_t hr_delta_file_retention_us(const hr_delta_table *table) {
    const hr_delta_policy *policy = &table->log.state.policy;
    if (policy->file_retention_us >= 0) return policy->file_retention_us;
    /* No stream can follow an overwritten table, and each overwrite leaves a whole copy behind. */
    return table->is_overwritten && policy->cleans_files ? 15 * HR_MINUTE : 7 * HR_DAY;
}

/* ---- States ---- */

/* Takes the lock, also if it fails. */
static hr_status enter(hr_delta_table *table, hr_disk *disk, hr_error *err) {
    hr_turn_take(&table->lock);
    return hr_delta_log_catch_up(&table->log, disk, err);
}

static hr_status leave(hr_delta_table *table, hr_status status, hr_error *err) {
    hr_turn_give(&table->lock);
    return hr_delta_name_table(table->folder.data, status, err);
}

hr_status hr_delta_refresh(hr_delta_table *table, hr_disk *disk, int64_t *version, hr_error *err) {
    const hr_status status = enter(table, disk, err);
    *version = table->log.state.version;
    return leave(table, status, err);
}

hr_status hr_delta_app_version(hr_delta_table *table, hr_disk *disk, const char *app_id,
                               int64_t *app_version, hr_error *err) {
    const hr_status status = enter(table, disk, err);
    *app_version = hr_delta_state_app_version(&table->log.state, app_id);
    return leave(table, status, err);
}

hr_status hr_delta_latest(hr_delta_table *table, hr_disk *disk, bool with_files, hr_arena *arena,
                          hr_delta_snapshot *out, hr_error *err) {
    hr_status status = enter(table, disk, err);
    if (status == HR_OK)
        status = hr_delta_state_snapshot(&table->log.state, with_files, arena, out, err);
    return leave(table, status, err);
}

hr_status hr_delta_latest_writable(hr_delta_table *table, hr_disk *disk, hr_arena *arena,
                                   hr_delta_snapshot *out, hr_error *err) {
    hr_delta_state *state = &table->log.state;
    hr_status status = enter(table, disk, err);
    if (status == HR_OK) status = hr_delta_state_snapshot(state, false, arena, out, err);
    if (status == HR_OK && state->version != HR_DELTA_NO_VERSION)
        status = hr_delta_check_writer(state->protocol, state->metadata_action, state->schema, err);
    return leave(table, status, err);
}

/* Sets `*is_done` if the newest state tells enough about `version`. */
static hr_status recall(hr_delta_state *state, int64_t version, bool with_files, hr_arena *arena,
                        hr_delta_snapshot *out, bool *is_done, hr_error *err) {
    if (version < 0 || version > state->version) {
        hr_error_set(err, HR_ERR_IO, hr_nowhere(), "DELTA_VERSION_NOT_FOUND",
                     "it has no version %" PRId64, version);
        if (state->version >= 0) hr_error_suffix(err, "; its newest is %" PRId64, state->version);
        return HR_ERR_IO;
    }
    *is_done = version == state->version || (!with_files && version >= state->metadata_version);
    if (!*is_done) return HR_OK;
    HR_TRY(hr_delta_state_snapshot(state, with_files, arena, out, err));
    const int64_t changed = hr_delta_state_changed_version(state);
    if (version < changed) out->content -= (uint64_t)(changed - version);
    out->version = version;
    return HR_OK;
}

hr_status hr_delta_at(hr_delta_table *table, hr_disk *disk, int64_t version, bool with_files,
                      hr_arena *arena, hr_delta_snapshot *out, hr_error *err) {
    bool is_done = false;
    hr_status status = enter(table, disk, err);
    if (status == HR_OK)
        status = recall(&table->log.state, version, with_files, arena, out, &is_done, err);
    HR_TRY(leave(table, status, err));
    if (is_done) return HR_OK;

    hr_delta_log past =
        HR_DELTA_LOG_OF(table->folder.data, with_files ? HR_DELTA_REMOVE : HR_DELTA_ADD);
    status = hr_delta_log_load_at(&past, disk, version, err);
    if (status == HR_OK) status = hr_delta_state_snapshot(&past.state, with_files, arena, out, err);
    hr_delta_log_free(&past);
    return hr_delta_name_table(table->folder.data, status, err);
}

hr_status hr_delta_version_since(hr_delta_table *table, hr_disk *disk, int64_t time_us,
                                 int64_t *version, hr_error *err) {
    int64_t newest = 0;
    HR_TRY(hr_delta_refresh(table, disk, &newest, err));
    return hr_delta_search_log(disk, table->folder.data, newest, time_us, version, err);
}

/* ---- Single commits ---- */

typedef struct change_reader {
    hr_json_index *index;
    hr_arena *arena, scratch;
    const hr_delta_metadata *metadata;
    hr_buffer added;
    hr_delta_change *out;
} change_reader;

static hr_status take_metadata(void *context, const hr_tree *action, hr_error *err) {
    change_reader *self = context;
    if (strcmp(action->key, "protocol") == 0) return hr_delta_check_reader(action, err);
    if (strcmp(action->key, "metaData") != 0) return HR_OK;
    hr_delta_metadata *metadata = HR_ARENA_NEW(self->arena, hr_delta_metadata, 1);
    hr_buffer copy = {.arena = self->arena};
    hr_tree_write(action, &copy);
    if (metadata == NULL || copy.failed) return HR_FAIL_MEMORY(err);
    const hr_tree *schema = NULL;
    HR_TRY(hr_tree_parse(self->index, self->arena, hr_buffer_text(&copy), &action, err));
    self->metadata = self->out->metadata = metadata;
    return hr_delta_metadata_read(self->arena, action, metadata, &schema, err);
}

static hr_status take_file(void *context, const hr_tree *action, hr_error *err) {
    change_reader *self = context;
    if (!hr_tree_bool(action, "dataChange", true)) return HR_OK;
    if (strcmp(action->key, "remove") == 0 && self->out->removed_count++ == 0)
        return hr_delta_path_read(self->arena, action, &self->out->removed_path, err);
    if (strcmp(action->key, "add") != 0) return HR_OK;
    if (self->metadata == NULL) return HR_FAIL(err, HR_ERR_DATA, "it has no metadata");
    hr_delta_file file;
    hr_arena_reset(&self->scratch);
    HR_TRY(hr_delta_add_read(self->index, self->arena, &self->scratch, action, self->metadata,
                             &file, err));
    hr_buffer_append(&self->added, &file, sizeof file);
    return self->added.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_delta_read_change(hr_delta_table *table, hr_disk *disk, int64_t version,
                               const hr_delta_metadata *before, hr_arena *arena,
                               hr_delta_change *out, hr_error *err) {
    *out = (hr_delta_change){0};
    change_reader self = {hr_json_index_new(), arena, .metadata = before, .added.arena = arena,
                          .out = out};
    hr_buffer text = {0};
    bool exists = false;
    /* Actions are in no order, so the metadata may come after the files that it describes. */
    hr_status status = hr_delta_visit_commit(disk, table->folder.data, version, self.index, &text,
                                             take_metadata, &self, &exists, err);
    if (status == HR_OK && !exists) status = hr_delta_fail_expired(version, err);
    if (status == HR_OK)
        status = hr_delta_visit_lines(self.index, hr_buffer_text(&text), take_file, &self, err);
    out->added = HR_BUFFER_ITEMS(&self.added, hr_delta_file);
    out->added_count = HR_BUFFER_COUNT(&self.added, hr_delta_file);
    hr_buffer_free(&text);
    hr_arena_free(&self.scratch);
    hr_json_index_free(self.index);
    return hr_delta_name_table(table->folder.data, status, err);
}
