#include "kernel/runtime/term.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "kernel/base/clock.h"

#define TERM "term." /* No flow's folder has a dot in its name. */
/* A former owner that is still at work adds a file now and then, not at every round. */
#define MOST_ROUNDS 100

static uint64_t number_of(const char *name) {
    return strncmp(name, TERM, strlen(TERM)) == 0 ? strtoull(name + strlen(TERM), NULL, 10) : 0;
}

uint64_t hr_term_latest(const hr_buffer *names) {
    uint64_t latest = 0;
    HR_FOR_EACH_NAME (name, names) latest = HR_MAX(latest, number_of(name));
    return latest;
}

/* 0 if there is none after `term`. */
static uint64_t next_after(const hr_buffer *names, uint64_t term) {
    uint64_t next = 0;
    HR_FOR_EACH_NAME (name, names)
        if (number_of(name) > term && (next == 0 || number_of(name) < next)) next = number_of(name);
    return next;
}

void hr_term_path(const char *folder, uint64_t term, hr_buffer *out) {
    hr_buffer_printf(out, "%s/" TERM "%" PRIu64, folder, term);
    (void)hr_buffer_terminate(out);
}

bool hr_path_is_term(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL && number_of(slash + 1) != 0;
}

/* A file may go while it is being moved: its owner deletes it, or a rival takes it. */
static hr_status move_files(hr_disk *disk, hr_arena *arena, const char *from, const char *to,
                            hr_error *err) {
    hr_buffer names = {.arena = arena};
    HR_TRY(hr_disk_list(disk, from, &names, err));
    HR_FOR_EACH_NAME (name, &names) {
        if (number_of(name) != 0) continue;
        hr_io move = {HR_IO_RENAME, .path = hr_arena_printf(arena, "%s/%s", from, name),
                      .new_path = hr_arena_printf(arena, "%s/%s", to, name)};
        if (arena->failed) return HR_FAIL_MEMORY(err);
        if (hr_disk_do(disk, &move, err) != HR_OK && move.result != -ENOENT) return err->status;
    }
    return HR_OK;
}

static hr_status end_term(hr_disk *disk, hr_arena *arena, const char *path, const char *heir,
                          hr_error *err) {
    for (int round = 1;; round++) {
        HR_TRY(move_files(disk, arena, path, heir, err));
        HR_TRY(hr_disk_sync_folder(disk, heir, err));
        hr_io remove = {HR_IO_REMOVE_FOLDER, .path = path};
        if (hr_disk_do(disk, &remove, err) == HR_OK || remove.result == -ENOENT) return HR_OK;
        if ((remove.result != -ENOTEMPTY && remove.result != -EEXIST) || round == MOST_ROUNDS)
            return err->status;
    }
}

/* The oldest first, as a rival only ever moves files to a later term. */
static hr_status end_terms(hr_disk *disk, hr_arena *arena, const char *folder,
                           const hr_buffer *names, uint64_t before, const char *heir,
                           hr_error *err) {
    for (uint64_t term = 0; (term = next_after(names, term)) != 0 && term < before;) {
        hr_buffer path = {.arena = arena};
        hr_term_path(folder, term, &path);
        HR_TRY(path.failed ? HR_FAIL_MEMORY(err) : end_term(disk, arena, path.data, heir, err));
    }
    return hr_disk_sync_folder(disk, folder, err);
}

static hr_status begin(hr_disk *disk, hr_arena *arena, const char *folder, hr_buffer *path,
                       hr_error *err) {
    hr_buffer names = {.arena = arena};
    HR_TRY(hr_disk_make_folders(disk, folder, err));
    HR_TRY(hr_disk_list(disk, folder, &names, err));
    /* The first is numbered by the clock, so that no path comes back after hr_terms_end. */
    const uint64_t latest = hr_term_latest(&names);
    const uint64_t term = latest != 0 ? latest + 1 : (uint64_t)(hr_wall_us() / HR_MILLISECOND);
    path->size = 0;
    hr_term_path(folder, term, path);
    if (path->failed) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_do(disk, &(hr_io){HR_IO_MAKE_FOLDER, .path = path->data}, err));
    /* The term is durable before any file is in it, and only now is it known to be the latest. */
    HR_TRY(hr_disk_sync_folder(disk, folder, err));
    names.size = 0;
    HR_TRY(hr_disk_list(disk, folder, &names, err));
    if (hr_term_latest(&names) != term) {
        hr_disk_run(disk, &(hr_io){HR_IO_REMOVE_FOLDER, .path = path->data}, 1);
        return HR_FAIL(err, HR_ERR_IO, "another member has taken \"%s\" over", folder);
    }
    HR_TRY(move_files(disk, arena, folder, path->data, err));
    HR_TRY(end_terms(disk, arena, folder, &names, term, path->data, err));
    return hr_disk_sync_folder(disk, path->data, err);
}

hr_status hr_term_begin(hr_disk *disk, const char *folder, hr_buffer *path, hr_error *err) {
    hr_arena arena = {0};
    const hr_status status = begin(disk, &arena, folder, path, err);
    hr_arena_free(&arena);
    return status;
}

bool hr_term_is_over(hr_disk *disk, const char *path) {
    hr_io stat = {HR_IO_STAT, .path = path, .data = &(struct stat){0}};
    hr_disk_run(disk, &stat, 1);
    return stat.result == -ENOENT || stat.result == -ESTALE;
}

hr_status hr_terms_end(hr_disk *disk, const char *folder, hr_error *err) {
    hr_arena arena = {0};
    hr_buffer names = {.arena = &arena};
    hr_status status = hr_disk_list(disk, folder, &names, err);
    if (status == HR_OK && hr_term_latest(&names) != 0)
        status = end_terms(disk, &arena, folder, &names, UINT64_MAX, folder, err);
    hr_arena_free(&arena);
    return status;
}
