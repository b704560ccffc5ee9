#include "io/delta/log.h"

#include <inttypes.h>

#include "io/delta/checkpoint.h"
#include "io/delta/protocol.h"
#include "kernel/base/codec.h"

/* A log folder up to this size, some thousands of names, is listed, which shows any gap. */
#define LISTED_FOLDER_BYTES (128 << 10)
/* In a larger one, so many versions after the last are looked for, and then ever fewer. */
enum { DENSE_PROBES = 16, FARTHEST_PROBE = 1 << 16 };
/* A lost race is another writer's commit, so any number may be lost. These are the attempts in a
 * row that find a version's name taken, and no commit under it. */
enum { MOST_STALLS = 1000 };

#define NEWEST INT64_MAX

hr_status hr_delta_name_table(const char *folder, hr_status status, hr_error *err) {
    if (status != HR_OK && status != HR_ERR_MEMORY)
        hr_error_prefix(err, "the Delta table \"%s\": ", folder);
    return status;
}

static void forget(hr_delta_log *log) {
    hr_delta_state_clear(&log->state);
    hr_buffer_free(&log->anchor_path);
    hr_buffer_free(&log->text);
    log->checkpoint_version = 0;
    log->checkpoint_actions = 0;
    log->loads++;
}

void hr_delta_log_free(hr_delta_log *log) {
    forget(log);
    hr_arena_free(&log->scratch);
}

/* ---- Reading ---- */

hr_status hr_delta_visit_commit(hr_disk *disk, const char *folder, int64_t version,
                                hr_json_index *index, hr_buffer *text, hr_delta_visitor visit,
                                void *context, bool *exists, hr_error *err) {
    hr_arena arena = {0};
    struct stat facts;
    const char *path = hr_delta_version_path(&arena, folder, version, HR_DELTA_COMMIT);
    hr_status status =
        path != NULL ? hr_disk_examine(disk, path, &facts, exists, err) : HR_FAIL_MEMORY(err);
    text->size = 0;
    if (status == HR_OK && *exists) status = hr_disk_load(disk, path, text, err);
    if (status == HR_OK && *exists)
        status = hr_delta_visit_lines(index, hr_buffer_text(text), visit, context, err);
    if (status == HR_ERR_DATA)
        hr_error_prefix(err,
                        "its commit " HR_DELTA_LOG "/%020" PRId64 ".json is damaged: ", version);
    hr_arena_free(&arena);
    return status;
}

hr_status hr_delta_fail_expired(int64_t version, hr_error *err) {
    hr_error_set(err, HR_ERR_IO, hr_nowhere(), "DELTA_TRUNCATED_TRANSACTION_LOG",
                 "its log no longer reaches back to version %" PRId64, version);
    hr_error_hint(err,
                  "Commits are deleted after delta.logRetentionDuration. A full refresh of the "
                  "reader starts again from the rows that the table has now.");
    return HR_ERR_IO;
}

static hr_status set_anchor(hr_delta_log *log, hr_disk *disk, const char *path, hr_error *err) {
    log->anchor_path.size = 0;
    if (path != NULL) hr_buffer_string(&log->anchor_path, path);
    if (path == NULL || hr_buffer_terminate(&log->anchor_path) == NULL) return HR_FAIL_MEMORY(err);
    bool exists = false;
    log->anchor = (struct stat){0};
    return hr_disk_examine(disk, path, &log->anchor, &exists, err);
}

static hr_status anchor_at_commit(hr_delta_log *log, hr_disk *disk, hr_error *err) {
    return set_anchor(
        log, disk,
        hr_delta_version_path(&log->scratch, log->folder, log->state.version, HR_DELTA_COMMIT),
        err);
}

static hr_status check_anchor(const hr_delta_log *log, hr_disk *disk, bool *holds, hr_error *err) {
    struct stat facts;
    *holds = false;
    if (log->state.version == HR_DELTA_NO_VERSION) return HR_OK;
    HR_TRY(hr_disk_examine(disk, log->anchor_path.data, &facts, holds, err));
    *holds = *holds && facts.st_ino == log->anchor.st_ino && facts.st_size == log->anchor.st_size &&
             hr_delta_modified_us(&facts) == hr_delta_modified_us(&log->anchor);
    return HR_OK;
}

/* Applies commits up to `last`, or to the first that is missing. */
static hr_status replay(hr_delta_log *log, hr_disk *disk, int64_t last, hr_error *err) {
    hr_delta_state *state = &log->state;
    const int64_t first = state->version;
    for (bool exists = true; exists && state->version < last;) {
        state->version++;
        HR_TRY(hr_delta_visit_commit(disk, log->folder, state->version, state->index, &log->text,
                                     hr_delta_state_apply, state, &exists, err));
        state->version -= !exists;
    }
    return state->version > first ? anchor_at_commit(log, disk, err) : HR_OK;
}

/* Begins anew at `checkpoint`, or before version 0 if that is NULL. */
static hr_status start_at(hr_delta_log *log, hr_disk *disk, const hr_delta_checkpoint *checkpoint,
                          hr_error *err) {
    forget(log);
    log->state.index = hr_json_index_new();
    if (log->state.index == NULL) return HR_FAIL_MEMORY(err);
    if (checkpoint == NULL) return HR_OK;
    HR_TRY(hr_delta_checkpoint_read(disk, log->folder, checkpoint, &log->state, err));
    log->checkpoint_version = checkpoint->version;
    log->checkpoint_actions = log->state.actions;
    return set_anchor(log, disk,
                      hr_delta_checkpoint_path(&log->scratch, log->folder, checkpoint, 0), err);
}

/* Takes the newest checkpoint up to `last` that can be read. The log before a damaged one may
 * still tell the same, so its error counts only if nothing else leads that far. */
static hr_status start_listed(hr_delta_log *log, hr_disk *disk, const hr_delta_listing *listing,
                              int64_t last, hr_error *damage, hr_error *err) {
    for (size_t i = 0; i < listing->checkpoint_count; i++) {
        const hr_delta_checkpoint *checkpoint = &listing->checkpoints[i];
        if (checkpoint->version > last) continue;
        const hr_status status = start_at(log, disk, checkpoint, err);
        if (status == HR_OK || status == HR_ERR_MEMORY) return status;
        if (damage->status == HR_OK) *damage = *err;
    }
    return start_at(log, disk, NULL, err);
}

static hr_status load_listed(hr_delta_log *log, hr_disk *disk, int64_t last, hr_error *err) {
    hr_delta_listing listing;
    hr_error damage = {HR_OK};
    HR_TRY(hr_delta_list_log(disk, &log->scratch, log->folder, &listing, err));
    HR_TRY(start_listed(log, disk, &listing, last, &damage, err));
    HR_TRY(replay(log, disk, last, err));

    int64_t newest = listing.newest_commit;
    if (listing.checkpoint_count > 0) newest = HR_MAX(newest, listing.checkpoints[0].version);
    const int64_t missing = log->state.version + 1;
    if (missing > HR_MIN(last, newest)) return HR_OK;
    if (damage.status != HR_OK) {
        *err = damage;
        return damage.status;
    }
    if (last != NEWEST && missing < listing.oldest_commit) return hr_delta_fail_expired(last, err);
    hr_error_set(err, HR_ERR_DATA, hr_nowhere(), "DELTA_VERSIONS_NOT_CONTIGUOUS",
                 "its log goes up to version %" PRId64 ", but " HR_DELTA_LOG "/%020" PRId64
                 ".json is missing, and no checkpoint stands in for it",
                 newest, missing);
    hr_error_hint(err, "Put the file back from a copy, or create the table anew.");
    return HR_ERR_DATA;
}

/* Whether a commit lies beyond the one that is missing after the state's. */
static hr_status probe_for_gap(const hr_delta_log *log, hr_disk *disk, bool *found, hr_error *err) {
    struct stat facts;
    *found = false;
    for (int64_t step = 2; !*found && step <= FARTHEST_PROBE;
         step += step < DENSE_PROBES ? 1 : step / 2)
        HR_TRY(hr_delta_examine_commit(disk, log->folder, log->state.version + step, &facts, found,
                                       err));
    return HR_OK;
}

/* Goes by _last_checkpoint. Whatever is amiss is left for a listing to sort out. */
static bool load_hinted(hr_delta_log *log, hr_disk *disk) {
    hr_delta_checkpoint hint;
    hr_error ignored;
    struct stat facts;
    bool exists = false, has_gap = false;
    return hr_delta_checkpoint_hint(disk, &log->scratch, log->folder, &hint) &&
           hr_delta_examine_commit(disk, log->folder, hint.version, &facts, &exists, &ignored) ==
               HR_OK &&
           exists && start_at(log, disk, &hint, &ignored) == HR_OK &&
           replay(log, disk, NEWEST, &ignored) == HR_OK &&
           probe_for_gap(log, disk, &has_gap, &ignored) == HR_OK && !has_gap;
}

static hr_status load(hr_delta_log *log, hr_disk *disk, hr_error *err) {
    const char *path = hr_delta_log_path(&log->scratch, log->folder, "");
    if (path == NULL) return HR_FAIL_MEMORY(err);
    struct stat facts;
    bool exists = false;
    HR_TRY(hr_disk_examine(disk, path, &facts, &exists, err));
    if (exists && facts.st_size > LISTED_FOLDER_BYTES && load_hinted(log, disk)) return HR_OK;
    return exists ? load_listed(log, disk, NEWEST, err) : start_at(log, disk, NULL, err);
}

static hr_status read_news(hr_delta_log *log, hr_disk *disk, hr_error *err) {
    const int64_t known = log->state.version;
    bool holds = false;
    HR_TRY(check_anchor(log, disk, &holds, err));
    HR_TRY(holds ? replay(log, disk, NEWEST, err) : load(log, disk, err));
    if (log->state.version == (holds ? known : HR_DELTA_NO_VERSION)) return HR_OK;
    /* Its writer may have died before the sync, and what we do next must not outlast it. */
    return hr_delta_sync_log(disk, log->folder, err);
}

/* A failure may have left a commit half applied. */
static hr_status conclude(hr_delta_log *log, hr_status status, hr_error *err) {
    hr_arena_free(&log->scratch);
    if (status == HR_OK) return hr_delta_state_settle(&log->state, err);
    forget(log);
    return status;
}

hr_status hr_delta_log_catch_up(hr_delta_log *log, hr_disk *disk, hr_error *err) {
    return conclude(log, read_news(log, disk, err), err);
}

hr_status hr_delta_log_load_at(hr_delta_log *log, hr_disk *disk, int64_t version, hr_error *err) {
    return conclude(log, load_listed(log, disk, version, err), err);
}

/* ---- Committing ---- */

typedef struct attempt {
    const char *operation;
    hr_delta_composer compose;
    void *context;
    int64_t now_ms;
    hr_arena arena;
    const char *draft; /* NULL, or a file that may exist. */
    hr_buffer actions, drafted;
} attempt;

static void drop_draft(attempt *self, hr_disk *disk) {
    if (self->draft != NULL) hr_disk_run(disk, &(hr_io){HR_IO_REMOVE, .path = self->draft}, 1);
    self->draft = NULL;
}

/* A draft that still says the right thing is kept, so the loser of a race wins the next. */
static hr_status draft(attempt *self, hr_disk *disk, const char *folder, hr_error *err) {
    if (hr_text_equal(hr_buffer_text(&self->actions), hr_buffer_text(&self->drafted))) return HR_OK;
    drop_draft(self, disk);
    const hr_buffer spare = self->drafted;
    self->drafted = self->actions;
    self->actions = spare;
    HR_TRY(hr_delta_draft_path(&self->arena, folder, &self->draft, err));
    return hr_delta_write_draft(disk, self->draft, hr_buffer_text(&self->drafted), err);
}

/* Our commit has its name. */
static hr_status adopt(hr_delta_log *log, hr_disk *disk, hr_text actions, hr_error *err) {
    HR_TRY(hr_delta_sync_log(disk, log->folder, err));
    bool holds = false;
    HR_TRY(check_anchor(log, disk, &holds, err));
    if (!holds && log->state.version != HR_DELTA_NO_VERSION)
        return HR_FAIL(err, HR_ERR_IO, "its log was cleaned up or replaced during a commit");
    log->state.version++;
    HR_TRY(hr_delta_visit_lines(log->state.index, actions, hr_delta_state_apply, &log->state, err));
    return anchor_at_commit(log, disk, err);
}

static hr_status try_commit(hr_delta_log *log, hr_disk *disk, attempt *self, bool *is_done,
                            hr_error *err) {
    hr_delta_state *state = &log->state;
    HR_TRY(hr_delta_log_catch_up(log, disk, err));
    const bool exists = state->version != HR_DELTA_NO_VERSION;
    if (exists)
        HR_TRY(hr_delta_check_writer(state->protocol, state->metadata_action, state->schema, err));
    self->actions.size = 0;
    hr_buffer_printf(&self->actions,
                     "{\"commitInfo\":{\"timestamp\":%" PRId64 ",\"operation\":\"%s\","
                     "\"operationParameters\":{},\"engineInfo\":\"Headrace/" HR_VERSION "\"}}\n",
                     self->now_ms, exists ? self->operation : "CREATE TABLE");
    const size_t idle_size = self->actions.size;
    HR_TRY(self->compose(self->context, state, self->now_ms, &self->actions, err));
    const char *path =
        hr_delta_version_path(&self->arena, log->folder, state->version + 1, HR_DELTA_COMMIT);
    const char *log_folder = hr_delta_log_path(&self->arena, log->folder, "");
    if (self->arena.failed || self->actions.failed) return HR_FAIL_MEMORY(err);
    *is_done = self->actions.size == idle_size;
    if (*is_done) return HR_OK;

    if (!exists) HR_TRY(hr_disk_make_folders(disk, log_folder, err));
    HR_TRY(draft(self, disk, log->folder, err));
    HR_TRY(hr_delta_link_draft(disk, self->draft, path, is_done, err));
    if (!*is_done) return HR_OK;
    return conclude(log, adopt(log, disk, hr_buffer_text(&self->drafted), err), err);
}

hr_status hr_delta_log_commit(hr_delta_log *log, hr_disk *disk, const char *operation,
                              hr_delta_composer compose, void *context, hr_error *err) {
    attempt self = {operation, compose, context, hr_wall_us() / HR_MILLISECOND};
    hr_status status = HR_OK;
    bool is_done = false;
    for (int stalls = 0; status == HR_OK && !is_done && stalls < MOST_STALLS;) {
        const int64_t known = log->state.version;
        if (stalls > 0) hr_delta_revalidate_log(disk, log->folder);
        status = try_commit(log, disk, &self, &is_done, err);
        stalls = log->state.version == known ? stalls + 1 : 0;
    }
    drop_draft(&self, disk);
    hr_arena_free(&self.arena);
    hr_buffer_free(&self.actions);
    hr_buffer_free(&self.drafted);
    if (status != HR_OK || is_done) return status;
    hr_error_set(err, HR_ERR_IO, hr_nowhere(), "DELTA_MAX_COMMIT_RETRIES_EXCEEDED",
                 "the name " HR_DELTA_LOG "/%020" PRId64 ".json is taken, but not by a commit",
                 log->state.version + 1);
    return HR_ERR_IO;
}
