#include "io/delta/cleanup.h"

#include <errno.h>
#include <stdlib.h>

#include "io/delta/compaction.h"
#include "io/delta/layout.h"
#include "io/file/common.h"

/* No one who is running takes this long to commit a file that has no flow to recover it. */
#define ABANDONED_US HR_DAY
enum { MOST_DEPTH = 64 };

/* `st_mode` is 0 if nothing is there. */
static hr_status examine_link(hr_disk *disk, const char *path, struct stat *facts, hr_error *err) {
    *facts = (struct stat){0};
    hr_io examine = {HR_IO_STAT_LINK, .path = path, .data = facts};
    hr_disk_run(disk, &examine, 1);
    return examine.result == -ENOENT ? HR_OK : hr_io_status(&examine, err);
}

/* Catches up, and says whether files may be deleted. Beside a path that is not plain, there is no
 * telling which files are live. The table is locked. */
static hr_status may_delete(hr_delta_table *table, hr_disk *disk, bool *may, hr_error *err) {
    HR_TRY(hr_delta_log_catch_up(&table->log, disk, err));
    *may = table->log.state.policy.cleans_files && table->log.state.odd_files == 0;
    return HR_OK;
}

/* Whether `path`, under the table's folder, is a real folder and no other table's. */
static hr_status is_own_folder(hr_disk *disk, hr_arena *arena, const char *path, bool *is_own,
                               hr_error *err) {
    struct stat facts;
    HR_TRY(examine_link(disk, path, &facts, err));
    *is_own = S_ISDIR(facts.st_mode);
    if (!*is_own) return HR_OK;
    const char *log = hr_arena_printf(arena, "%s/" HR_DELTA_LOG, path);
    HR_TRY(log != NULL ? examine_link(disk, log, &facts, err) : HR_FAIL_MEMORY(err));
    *is_own = facts.st_mode == 0;
    return HR_OK;
}

/* ---- Removed files ---- */

static hr_status delete_removed(hr_disk *disk, hr_arena *arena, const char *folder,
                                const char *relative, hr_error *err) {
    char *path = hr_arena_printf(arena, "%s/%s", folder, relative);
    if (path == NULL) return HR_FAIL_MEMORY(err);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')) != NULL;
         *slash = '/') {
        bool is_own = false;
        *slash = '\0';
        HR_TRY(is_own_folder(disk, arena, path, &is_own, err));
        if (!is_own) return HR_OK;
    }
    hr_io remove = {HR_IO_REMOVE, .path = path};
    hr_disk_run(disk, &remove, 1);
    return remove.result == -ENOENT || remove.result == -EISDIR ? HR_OK
                                                                : hr_io_status(&remove, err);
}

hr_status hr_delta_expire_files(hr_delta_table *table, hr_disk *disk, hr_error *err) {
    hr_delta_state *state = &table->log.state;
    hr_buffer held = {0};
    bool may = false;
    hr_turn_take(&table->lock);
    hr_status status = may_delete(table, disk, &may, err);
    const int64_t cutoff_ms =
        (hr_wall_us() - hr_delta_file_retention_us(table)) / HR_MILLISECOND + 1;
    HR_FOR_EACH_ENTRY (entry, &state->sets[HR_DELTA_REMOVE])
        if (may && entry->is_plain && entry->number < cutoff_ms) hr_delta_hold(&held, entry);
    hr_turn_give(&table->lock);

    hr_arena arena = {0};
    if (held.failed) status = HR_FAIL_MEMORY(err);
    for (size_t i = 0; status == HR_OK && i < HR_BUFFER_COUNT(&held, hr_delta_entry *); i++) {
        hr_arena_reset(&arena);
        status = delete_removed(disk, &arena, table->folder.data,
                                HR_BUFFER_ITEMS(&held, hr_delta_entry *)[i]->key, err);
    }
    hr_arena_free(&arena);

    hr_turn_take(&table->lock);
    if (status == HR_OK) hr_delta_state_expire(state, cutoff_ms, may);
    hr_delta_let_go(&held);
    hr_turn_give(&table->lock);
    return status;
}

/* ---- Orphans ---- */

typedef struct sweeper {
    hr_delta_table *table;
    hr_disk *disk;
    int64_t abandoned_us; /* A file that no flow will recover has to be from before this. */
    bool has_voided;
    hr_arena scratch;
} sweeper;

static bool is_in_log(const hr_delta_table *table, hr_text path) {
    const hr_delta_set *sets = table->log.state.sets;
    return hr_delta_set_find(&sets[HR_DELTA_ADD], path) != NULL ||
           hr_delta_set_find(&sets[HR_DELTA_REMOVE], path) != NULL;
}

/* Whether a file that has been listed is of a run before the writer's claim. */
static bool is_superseded(const sweeper *self, hr_delta_writer writer) {
    const hr_delta_claimant *claim = hr_delta_find_claim(self->table, writer.id);
    hr_error ignored;
    return claim != NULL && claim->writer.run != writer.run &&
           hr_file_check_owner(self->disk, claim->flow_folder.data, &ignored) == HR_OK;
}

static hr_status check_orphan(const sweeper *self, const char *path, hr_delta_writer writer,
                              bool *is_orphan, hr_error *err) {
    hr_delta_table *table = self->table;
    const hr_text key = hr_text_of(path + table->folder.size + 1);
    hr_status status = HR_OK;
    *is_orphan = false;
    hr_turn_take(&table->lock);
    /* Most files are cleared without a fresh look at the log. */
    if (!is_in_log(table, key) && (writer.id == 0 || is_superseded(self, writer)))
        status = may_delete(table, self->disk, is_orphan, err);
    *is_orphan = *is_orphan && !is_in_log(table, key);
    hr_turn_give(&table->lock);
    return status;
}

static hr_status check_abandoned(const sweeper *self, const char *path, bool *is_abandoned,
                                 hr_error *err) {
    struct stat facts;
    HR_TRY(examine_link(self->disk, path, &facts, err));
    *is_abandoned = S_ISREG(facts.st_mode) && hr_delta_modified_us(&facts) <= self->abandoned_us;
    return HR_OK;
}

static hr_status sweep_file(sweeper *self, const char *path, hr_delta_writer writer,
                            hr_error *err) {
    bool goes = false;
    HR_TRY(check_orphan(self, path, writer, &goes, err));
    if (goes && writer.id == 0) HR_TRY(check_abandoned(self, path, &goes, err));
    if (goes && writer.id == 0 && !self->has_voided) {
        /* The process that was compacting may only be frozen. */
        HR_TRY(hr_delta_void_compactions(self->table, self->disk, err));
        self->has_voided = true;
        HR_TRY(check_orphan(self, path, writer, &goes, err));
    }
    return goes ? hr_disk_remove(self->disk, path, err) : HR_OK;
}

static hr_status sweep_draft(const sweeper *self, const char *path, hr_error *err) {
    bool goes = false;
    HR_TRY(check_abandoned(self, path, &goes, err));
    return goes ? hr_disk_remove(self->disk, path, err) : HR_OK;
}

static hr_status sweep_folder(sweeper *self, const char *folder, int depth, hr_error *err);

static hr_status sweep_name(sweeper *self, const char *path, const char *name, int depth,
                            hr_error *err) {
    hr_delta_writer writer;
    if (hr_delta_file_writer(name, &writer)) return sweep_file(self, path, writer, err);
    if (strncmp(name, HR_DELTA_DRAFT_PREFIX, strlen(HR_DELTA_DRAFT_PREFIX)) == 0)
        return sweep_draft(self, path, err);
    if (strchr(name, '=') == NULL || depth == MOST_DEPTH) return HR_OK;
    bool is_own = false;
    hr_arena_reset(&self->scratch);
    HR_TRY(is_own_folder(self->disk, &self->scratch, path, &is_own, err));
    return is_own ? sweep_folder(self, path, depth + 1, err) : HR_OK;
}

static hr_status sweep_folder(sweeper *self, const char *folder, int depth, hr_error *err) {
    hr_buffer names = {0}, path = {0};
    hr_status status = hr_disk_list(self->disk, folder, &names, err);
    HR_FOR_EACH_NAME (name, &names) {
        if (status != HR_OK) break;
        path.size = 0;
        hr_buffer_printf(&path, "%s/%s", folder, name);
        status = hr_buffer_terminate(&path) != NULL ? sweep_name(self, path.data, name, depth, err)
                                                    : HR_FAIL_MEMORY(err);
    }
    hr_buffer_free(&names);
    hr_buffer_free(&path);
    return status;
}

hr_status hr_delta_sweep(hr_delta_table *table, hr_disk *disk, hr_error *err) {
    sweeper self = {table, disk, hr_wall_us() - ABANDONED_US};
    const hr_status status = sweep_folder(&self, table->folder.data, 0, err);
    hr_arena_free(&self.scratch);
    return status;
}

/* ---- The log ---- */

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The oldest go first, so that what is left is always a whole log. */
static hr_status delete_before(hr_disk *disk, hr_arena *arena, const char *folder,
                               const hr_delta_listing *listing, int64_t kept, hr_error *err) {
    hr_buffer paths = {.arena = arena};
    HR_FOR_EACH_NAME (name, &listing->names) {
        int64_t version = 0;
        if (hr_delta_split_name(name, &version) == NULL || version >= kept) continue;
        const char *path = hr_delta_log_path(arena, folder, name);
        hr_buffer_append(&paths, (const void *)&path, sizeof path);
    }
    if (arena->failed) return HR_FAIL_MEMORY(err);
    const size_t count = HR_BUFFER_COUNT(&paths, const char *);
    if (count > 0) qsort(paths.data, count, sizeof(const char *), compare_names);
    for (size_t i = 0; i < count; i++)
        HR_TRY(hr_disk_remove(disk, HR_BUFFER_ITEMS(&paths, const char *)[i], err));
    return HR_OK;
}

static hr_status expire_log(hr_disk *disk, hr_arena *arena, const char *folder, int64_t version,
                            int64_t retention_us, hr_error *err) {
    /* Ages are by the file system's clock, which stamped the commits. */
    struct stat facts;
    const char *log = hr_arena_printf(arena, "%s/" HR_DELTA_LOG, folder);
    HR_TRY(log != NULL ? examine_link(disk, log, &facts, err) : HR_FAIL_MEMORY(err));
    if (!S_ISDIR(facts.st_mode)) return HR_OK;
    const int64_t cutoff_us = hr_delta_modified_us(&facts) - retention_us;

    /* Listing costs as much as the log is long, so it waits until a share of that has expired. */
    int64_t oldest = 0, unexpired = 0;
    HR_TRY(hr_delta_search_log(disk, folder, version, INT64_MIN, &oldest, err));
    HR_TRY(hr_delta_search_log(disk, folder, version, cutoff_us + 1, &unexpired, err));
    if (unexpired - oldest <= (version - oldest) / 16) return HR_OK;

    hr_delta_listing listing;
    HR_TRY(hr_delta_list_log(disk, arena, folder, &listing, err));
    for (size_t i = 0; i < listing.checkpoint_count; i++)
        if (listing.checkpoints[i].version < unexpired)
            return delete_before(disk, arena, folder, &listing, listing.checkpoints[i].version,
                                 err);
    return HR_OK;
}

hr_status hr_delta_expire_log(hr_disk *disk, const char *folder, int64_t version,
                              int64_t retention_us, hr_error *err) {
    hr_arena arena = {0};
    const hr_status status = expire_log(disk, &arena, folder, version, retention_us, err);
    hr_arena_free(&arena);
    return status;
}
