#include "kernel/runtime/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/runtime/term.h"

#define MANIFEST "manifest"
#define LOG "state"
/* A copy of the first manifest. It shows that the flow has started even if all others are lost. */
#define ORIGIN "origin"

typedef struct file_name {
    char text[40];
} file_name;

/* A manifest that was read or written. */
typedef struct version {
    bool exists;
    hr_manifest manifest;
    hr_buffer bytes;
    hr_arena arena;
} version;

struct hr_store {
    hr_disk *disk;
    const hr_host *host;
    hr_buffer path;
    const char *folder; /* That path. */
    hr_arena scratch;
    version current, previous;
    uint64_t highest_number; /* Of any manifest, damaged ones included. */
    bool has_origin, has_log, has_litter;

    hr_log_extent extent; /* Of the checkpoint being written. */
    hr_buffer log_path;
    hr_file log;
    bool is_log_unsynced;
};

static file_name name_of(const char *kind, uint64_t number) {
    file_name name;
    (void)snprintf(name.text, sizeof name.text, "%s-%012" PRIu64, kind, number);
    return name;
}

/* 0 unless `name` is that of a file of this kind. */
static uint64_t number_in(const char *name, const char *kind) {
    const char *dash = strchr(name, '-');
    const uint64_t number = dash == NULL ? 0 : strtoull(dash + 1, NULL, 10);
    return strcmp(name, name_of(kind, number).text) == 0 ? number : 0;
}

/* It lives until the next path is asked for. */
static hr_status path_of(hr_store *store, const char *name, const char **path, hr_error *err) {
    hr_arena_reset(&store->scratch);
    *path = hr_arena_printf(&store->scratch, "%s/%s", store->folder, name);
    return *path == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

static void forget(version *old) {
    hr_buffer_free(&old->bytes);
    hr_arena_free(&old->arena);
    old->exists = false;
}

static hr_status replay_log(hr_store *store, const version *of, hr_block_reader reader,
                            void *context, hr_error *err) {
    const hr_log_extent extent = of->manifest.log;
    if (extent.number == 0) return HR_OK;
    const char *path;
    HR_TRY(path_of(store, name_of(LOG, extent.number).text, &path, err));
    return hr_log_replay(store->disk, path, extent, reader, context, err);
}

static hr_status read_version(hr_store *store, const char *name, bool checks_log, version *out,
                              bool *is_damaged, hr_error *err) {
    const char *path;
    forget(out);
    *is_damaged = false;
    HR_TRY(path_of(store, name, &path, err));
    HR_TRY(hr_disk_load(store->disk, path, &out->bytes, err));
    HR_TRY(hr_manifest_decode(&out->arena, path, hr_buffer_text(&out->bytes), &out->manifest,
                              is_damaged, err));
    const hr_status status = checks_log ? replay_log(store, out, NULL, NULL, err) : HR_OK;
    *is_damaged = status == HR_ERR_CHECKPOINT;
    out->exists = status == HR_OK;
    return status;
}

static hr_status advise(hr_error *err) {
    return hr_error_hint(err, "Restore the flow's folder from a backup; or start the flow over, "
                              "which writes its rows again, with `headrace reset FLOW`.");
}

/* `err` holds the damage to the newest checkpoint. */
static hr_status fall_back(hr_store *store, uint64_t number, bool checks_log, hr_error *err) {
    hr_error ignored;
    bool is_damaged;
    version *older = &store->current;
    if (number == 0 ||
        read_version(store, name_of(MANIFEST, number).text, checks_log, older, &is_damaged,
                     &ignored) != HR_OK ||
        older->manifest.is_exactly_once || older->manifest.epochs == 0)
        return advise(err);
    hr_log(store->host, HR_LOG_WARNING,
           "%s; flow \"%s\" goes on from checkpoint %" PRIu64 ", so some rows may be written again",
           err->message, older->manifest.flow, number);
    return HR_OK;
}

static hr_status salvage(hr_store *store, const uint64_t newest[2], hr_error *err) {
    const file_name names[] = {
        name_of(MANIFEST, newest[0]), name_of(MANIFEST, newest[1]), {ORIGIN}};
    const bool exists[] = {newest[0] > 0, newest[1] > 0, store->has_origin};
    for (size_t i = 0; i < HR_COUNT_OF(names) && !store->current.exists; i++) {
        bool is_damaged;
        if (exists[i] &&
            read_version(store, names[i].text, false, &store->current, &is_damaged, err) != HR_OK &&
            !is_damaged)
            return err->status;
    }
    return HR_OK;
}

static hr_status read_versions(hr_store *store, const hr_buffer *names, hr_store_care care,
                               hr_error *err) {
    uint64_t newest[2] = {0, 0};

    HR_FOR_EACH_NAME (name, names) {
        const uint64_t number = number_in(name, MANIFEST);
        newest[1] = HR_MAX(newest[1], HR_MIN(newest[0], number));
        newest[0] = HR_MAX(newest[0], number);
        store->has_log |= number_in(name, LOG) > 0;
        store->has_origin |= strcmp(name, ORIGIN) == 0;
    }
    store->highest_number = newest[0];
    if (care == HR_STORE_SALVAGE) return salvage(store, newest, err);
    if (newest[0] == 0) {
        if (!hr_store_has_files(store)) return HR_OK;
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "the checkpoint file \"%s/" MANIFEST "-*\" is missing", store->folder);
        return advise(err);
    }

    const bool checks_log = care == HR_STORE_ALL;
    bool is_damaged;
    if (read_version(store, name_of(MANIFEST, newest[0]).text, checks_log, &store->current,
                     &is_damaged, err) != HR_OK) {
        /* An intact manifest over a damaged log may be the first of an exactly-once sink. */
        if (!is_damaged) return err->status;
        return hr_manifest_forbids_repeats(&store->current.manifest)
                   ? advise(err)
                   : fall_back(store, newest[1], checks_log, err);
    }
    if (newest[1] == 0 || !hr_manifest_has_pending(&store->current.manifest)) return HR_OK;
    if (read_version(store, name_of(MANIFEST, newest[1]).text, false, &store->previous, &is_damaged,
                     err) == HR_OK)
        return HR_OK;
    return is_damaged ? advise(err) : err->status;
}

static hr_status find_files(hr_store *store, const char *folder, hr_buffer *names, hr_error *err) {
    HR_TRY(hr_disk_list(store->disk, folder, names, err));
    const uint64_t term = hr_term_latest(names);
    if (term != 0)
        hr_term_path(folder, term, &store->path);
    else
        hr_buffer_string(&store->path, folder);
    if ((store->folder = hr_buffer_terminate(&store->path)) == NULL) return HR_FAIL_MEMORY(err);
    if (term == 0) return HR_OK;
    names->size = 0;
    return hr_disk_list(store->disk, store->folder, names, err);
}

hr_status hr_store_open(hr_disk *disk, const char *folder, hr_store_care care, const hr_host *host,
                        hr_store **out, hr_error *err) {
    hr_store *store = hr_alloc(sizeof *store);
    if (store == NULL) return HR_FAIL_MEMORY(err);
    *store = (hr_store){disk, host, .has_litter = true, .log = HR_NO_FILE};
    hr_buffer names = {0};
    hr_error failure; /* Damage that is passed over leaves `err` alone. */
    hr_status status = find_files(store, folder, &names, &failure);
    if (status == HR_OK) status = read_versions(store, &names, care, &failure);
    hr_buffer_free(&names);
    if (status == HR_OK) {
        *out = store;
    } else {
        *err = failure;
        hr_store_close(store);
    }
    return status;
}

void hr_store_close(hr_store *store) {
    if (store == NULL) return;
    hr_file_close(store->disk, &store->log);
    hr_buffer_free(&store->log_path);
    hr_buffer_free(&store->path);
    forget(&store->current);
    forget(&store->previous);
    hr_arena_free(&store->scratch);
    hr_free(store);
}

const hr_manifest *hr_store_current(const hr_store *store) {
    return store->current.exists ? &store->current.manifest : NULL;
}

hr_status hr_store_check_exists(const hr_store *store, hr_error *err) {
    if (store->current.exists) return HR_OK;
    return HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint \"%s\" has disappeared", store->folder);
}

const char *hr_store_folder(const hr_store *store) { return store->folder; }

hr_disk *hr_store_disk(const hr_store *store) { return store->disk; }

bool hr_store_has_files(const hr_store *store) {
    return store->highest_number > 0 || store->has_origin || store->has_log;
}

bool hr_store_is_in_doubt(const hr_store *store) {
    return store->previous.exists && hr_manifest_has_pending(&store->current.manifest);
}

hr_status hr_store_replay(hr_store *store, hr_block_reader reader, void *context, hr_error *err) {
    return replay_log(store, &store->current, reader, context, err);
}

hr_status hr_store_sync(hr_store *store, hr_error *err) {
    return hr_disk_sync_folder(store->disk, store->folder, err);
}

static hr_status remove_file(hr_store *store, const char *name, hr_error *err) {
    const char *path;
    HR_TRY(path_of(store, name, &path, err));
    return hr_disk_remove(store->disk, path, err);
}

static bool is_litter(const hr_store *store, const char *name, const char *kind) {
    const uint64_t number = number_in(name + (name[0] == '.'), kind);
    if (number == 0 || name[0] == '.') return number > 0;
    const hr_manifest *current = &store->current.manifest;
    if (strcmp(kind, LOG) == 0) return number != current->log.number;
    return number != current->number &&
           !(store->previous.exists && number == store->previous.manifest.number);
}

static hr_status remove_litter(hr_store *store, hr_error *err) {
    hr_buffer names = {0};
    hr_status status = hr_disk_list(store->disk, store->folder, &names, err);
    bool is_unsynced = false;
    HR_FOR_EACH_NAME (name, &names) {
        if (status != HR_OK || !is_litter(store, name, MANIFEST)) continue;
        status = remove_file(store, name, err);
        is_unsynced = true;
    }
    /* One that is newer than the current, having been lost or damaged, must never come back. */
    if (status == HR_OK && is_unsynced && store->highest_number > store->current.manifest.number)
        status = hr_store_sync(store, err);
    HR_FOR_EACH_NAME (name, &names)
        if (status == HR_OK && is_litter(store, name, LOG)) status = remove_file(store, name, err);
    hr_buffer_free(&names);
    return status;
}

/* The checkpoint before stays only if it would be right to fall back to, and costs no log of its
 * own. */
static bool keeps_previous(const hr_store *store) {
    const hr_manifest *current = &store->current.manifest, *previous = &store->previous.manifest;
    return store->previous.exists && previous->epochs > 0 && current->epochs > 0 &&
           !hr_manifest_forbids_repeats(previous) && !hr_manifest_forbids_repeats(current) &&
           !current->is_complete && previous->log.number == current->log.number;
}

hr_status hr_store_settle(hr_store *store, bool is_lost, hr_error *err) {
    if (is_lost) {
        HR_TRY(replay_log(store, &store->previous, NULL, NULL, err));
        forget(&store->current);
        store->current = store->previous;
        store->previous = (version){0};
        store->has_litter = true;
    }
    if (!store->has_litter) return HR_OK;
    if (!keeps_previous(store)) forget(&store->previous);
    HR_TRY(remove_litter(store, err));
    store->has_litter = false;
    store->highest_number = store->current.manifest.number;
    if (store->has_origin || store->current.manifest.epochs > 0) return HR_OK;
    HR_TRY(hr_disk_save(store->disk, store->folder, ORIGIN, hr_buffer_text(&store->current.bytes),
                        err));
    store->has_origin = true;
    return HR_OK;
}

static hr_status write_version(hr_store *store, hr_manifest *manifest, hr_error *err) {
    manifest->number = store->highest_number + 1;
    manifest->written_us = hr_wall_us();
    const file_name name = name_of(MANIFEST, manifest->number);
    version next = {true};
    bool is_damaged;
    hr_manifest_encode(manifest, &next.bytes);
    const hr_text bytes = hr_buffer_text(&next.bytes);
    hr_status status = next.bytes.failed ? HR_FAIL_MEMORY(err)
                                         : hr_manifest_decode(&next.arena, name.text, bytes,
                                                              &next.manifest, &is_damaged, err);
    if (status == HR_OK) status = hr_disk_save(store->disk, store->folder, name.text, bytes, err);
    if (status != HR_OK) {
        forget(&next);
        return status;
    }
    forget(&store->previous);
    store->previous = store->current;
    store->current = next;
    store->highest_number = next.manifest.number;
    store->has_litter = true;
    return HR_OK;
}

hr_status hr_store_restart(hr_store *store, const hr_manifest *first, hr_error *err) {
    /* A term that has ended must not come back. */
    if (!hr_path_is_term(store->folder))
        HR_TRY(hr_disk_make_folders(store->disk, store->folder, err));
    hr_manifest manifest = *first;
    HR_TRY(write_version(store, &manifest, err));
    store->has_origin = false;
    return hr_store_settle(store, false, err);
}

uint64_t hr_store_begin(hr_store *store, bool rewrites) {
    store->extent = rewrites ? (hr_log_extent){0} : store->current.manifest.log;
    if (rewrites) hr_file_close(store->disk, &store->log);
    return store->highest_number + 1;
}

/* What an uncommitted checkpoint left past the extent is simply written over. */
static hr_status open_log(hr_store *store, hr_error *err) {
    const bool is_new = store->extent.number == 0;
    if (is_new) store->extent.number = store->highest_number + 1;
    store->log_path.size = 0;
    hr_buffer_printf(&store->log_path, "%s/%s", store->folder,
                     name_of(LOG, store->extent.number).text);
    const char *path = hr_buffer_terminate(&store->log_path);
    if (path == NULL) return HR_FAIL_MEMORY(err);
    return hr_file_open(store->disk, path, O_WRONLY | (is_new ? O_CREAT | O_TRUNC : 0), &store->log,
                        err);
}

hr_status hr_store_append(hr_store *store, uint32_t owner, hr_text block, hr_error *err) {
    if (block.size == 0) return HR_OK;
    if (store->log.fd < 0) HR_TRY(open_log(store, err));
    store->is_log_unsynced = true;
    return hr_log_append(store->disk, store->log, &store->extent, owner, block, err);
}

hr_status hr_store_share_log(hr_store *store, hr_store *owner, hr_error *err) {
    store->extent = owner->current.manifest.log;
    if (store->extent.number == 0) return HR_OK;
    const file_name name = name_of(LOG, store->extent.number);
    hr_io link = {HR_IO_LINK};
    HR_TRY(path_of(owner, name.text, &link.path, err));
    HR_TRY(path_of(store, name.text, &link.new_path, err));
    HR_TRY(hr_disk_do(store->disk, &link, err));
    return hr_store_sync(store, err);
}

hr_status hr_store_clear(hr_store *store, hr_error *err) {
    forget(&store->current);
    forget(&store->previous);
    store->current.manifest = (hr_manifest){0};
    return remove_litter(store, err);
}

static bool is_news(hr_store *store, hr_manifest next) {
    const version *current = &store->current;
    next.number = current->manifest.number;
    next.written_us = current->manifest.written_us;
    next.epochs = current->manifest.epochs;
    hr_arena_reset(&store->scratch);
    hr_buffer bytes = {.arena = &store->scratch};
    hr_manifest_encode(&next, &bytes);
    return hr_manifest_has_pending(&next) ||
           !hr_text_equal(hr_buffer_text(&bytes), hr_buffer_text(&current->bytes));
}

hr_status hr_store_commit(hr_store *store, const hr_manifest *next, bool *is_written,
                          hr_error *err) {
    hr_manifest manifest = *next;
    manifest.log = store->extent;
    *is_written = is_news(store, manifest);
    if (!*is_written) return HR_OK;
    if (store->is_log_unsynced) {
        HR_TRY(hr_file_sync(store->disk, store->log, err));
        /* A new log's name has to be durable before the manifest's can be. */
        if (store->extent.number != store->current.manifest.log.number)
            HR_TRY(hr_store_sync(store, err));
        store->is_log_unsynced = false;
    }
    return write_version(store, &manifest, err);
}
