#include "io/delta/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "kernel/base/machine.h"
#include "kernel/data/scan.h"

#define PART_FORMAT ".checkpoint.%010" PRIu32 ".%010" PRIu32 ".parquet"
enum { UUID_SIZE = 36 };

const char *hr_delta_log_path(hr_arena *arena, const char *folder, const char *name) {
    return hr_arena_printf(arena, "%s/" HR_DELTA_LOG "/%s", folder, name);
}

const char *hr_delta_version_path(hr_arena *arena, const char *folder, int64_t version,
                                  const char *suffix) {
    return hr_arena_printf(arena, "%s/" HR_DELTA_LOG "/%020" PRId64 "%s", folder, version, suffix);
}

const char *hr_delta_checkpoint_path(hr_arena *arena, const char *folder,
                                     const hr_delta_checkpoint *checkpoint, uint32_t part) {
    const char *suffix = checkpoint->part_count == 0 ? checkpoint->suffix
                                                     : hr_arena_printf(arena, PART_FORMAT, part + 1,
                                                                       checkpoint->part_count);
    return suffix != NULL ? hr_delta_version_path(arena, folder, checkpoint->version, suffix)
                          : NULL;
}

hr_status hr_delta_draft_path(hr_arena *arena, const char *folder, const char **out,
                              hr_error *err) {
    uint64_t random = 0;
    HR_TRY(hr_machine_random(&random, sizeof random, err));
    *out = hr_arena_printf(arena, "%s/" HR_DELTA_DRAFT_PREFIX "%016" PRIx64, folder, random);
    return *out != NULL ? HR_OK : HR_FAIL_MEMORY(err);
}

hr_status hr_delta_examine_commit(hr_disk *disk, const char *folder, int64_t version,
                                  struct stat *facts, bool *exists, hr_error *err) {
    hr_arena arena = {0};
    const char *path = hr_delta_version_path(&arena, folder, version, HR_DELTA_COMMIT);
    const hr_status status =
        path != NULL ? hr_disk_examine(disk, path, facts, exists, err) : HR_FAIL_MEMORY(err);
    hr_arena_free(&arena);
    return status;
}

hr_status hr_delta_write_draft(hr_disk *disk, const char *path, hr_text bytes, hr_error *err) {
    hr_file file;
    hr_status status = hr_file_open(disk, path, O_WRONLY | O_CREAT | O_EXCL, &file, err);
    if (status == HR_OK) status = hr_file_write(disk, file, 0, bytes, err);
    if (status == HR_OK) status = hr_file_sync(disk, file, err);
    hr_file_close(disk, &file);
    return status;
}

hr_status hr_delta_link_draft(hr_disk *disk, const char *draft, const char *path, bool *is_linked,
                              hr_error *err) {
    hr_io link = {HR_IO_LINK, .path = draft, .new_path = path};
    hr_disk_run(disk, &link, 1);
    *is_linked = link.result >= 0;
    if (link.result != -EEXIST) return hr_io_status(&link, err);
    /* NFS says that too when it has repeated a request whose answer was lost. */
    struct stat facts = {0};
    HR_TRY(hr_disk_do(disk, &(hr_io){HR_IO_STAT, .path = draft, .data = &facts}, err));
    *is_linked = facts.st_nlink > 1;
    return HR_OK;
}

static hr_status open_log(hr_disk *disk, hr_arena *arena, const char *folder, hr_file *log,
                          hr_error *err) {
    const char *path = hr_delta_log_path(arena, folder, "");
    *log = HR_NO_FILE;
    return path != NULL ? hr_file_open(disk, path, O_RDONLY | O_DIRECTORY, log, err)
                        : HR_FAIL_MEMORY(err);
}

hr_status hr_delta_sync_log(hr_disk *disk, const char *folder, hr_error *err) {
    hr_arena arena = {0};
    hr_file log;
    hr_status status = open_log(disk, &arena, folder, &log, err);
    if (status == HR_OK) {
        hr_io sync = {HR_IO_SYNC, log.fd, .path = log.path};
        hr_disk_run(disk, &sync, 1);
        if (sync.result != -EINVAL && sync.result != -EROFS) status = hr_io_status(&sync, err);
    }
    hr_file_close(disk, &log);
    hr_arena_free(&arena);
    return status;
}

void hr_delta_revalidate_log(hr_disk *disk, const char *folder) {
    hr_arena arena = {0};
    hr_file log;
    hr_error ignored; /* There may be no table yet. */
    (void)open_log(disk, &arena, folder, &log, &ignored);
    hr_file_close(disk, &log);
    hr_arena_free(&arena);
}

const char *hr_delta_split_name(const char *name, int64_t *version) {
    hr_text rest = hr_text_of(name);
    return hr_scan_word(&rest, "00") && hr_scan_digits(&rest, 18, 18, version) &&
                   rest.data[0] == '.'
               ? rest.data
               : NULL;
}

/* For a part of a checkpoint, also gives how many there are. */
static bool is_checkpoint(const char *suffix, uint32_t *part_count) {
    hr_text rest = hr_text_of(suffix);
    if (!hr_scan_word(&rest, ".checkpoint.")) return false;
    if (hr_scan_is_word(rest, "parquet")) return true;
    if (strspn(rest.data, "0123456789abcdefABCDEF-") == UUID_SIZE)
        return strcmp(rest.data + UUID_SIZE, ".json") == 0 ||
               strcmp(rest.data + UUID_SIZE, ".parquet") == 0;
    int64_t part = 0, count = 0;
    if (!hr_scan_digits(&rest, 10, 10, &part) || !hr_scan_char(&rest, '.') ||
        !hr_scan_digits(&rest, 10, 10, &count) || !hr_scan_is_word(rest, ".parquet"))
        return false;
    *part_count = (uint32_t)count;
    return part >= 1 && part <= count && count <= INT32_MAX;
}

static int compare_checkpoints(const void *left, const void *right) {
    const hr_delta_checkpoint *a = left, *b = right;
    if (a->version != b->version) return a->version > b->version ? -1 : 1;
    return (a->part_count > b->part_count) - (a->part_count < b->part_count);
}

/* Leaves one entry for each checkpoint that has all its parts, and says how many that is. */
static size_t keep_complete(hr_delta_checkpoint *parts, size_t count) {
    if (count > 0) qsort(parts, count, sizeof *parts, compare_checkpoints);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_checkpoints(&parts[first], &parts[end]) == 0) end++;
        if (end - first >= parts[first].part_count) parts[kept++] = parts[first];
    }
    return kept;
}

hr_status hr_delta_list_log(hr_disk *disk, hr_arena *arena, const char *folder,
                            hr_delta_listing *out, hr_error *err) {
    *out = (hr_delta_listing){{.arena = arena}, -1, -1};
    const char *path = hr_delta_log_path(arena, folder, "");
    if (path == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_list(disk, path, &out->names, err));
    hr_buffer parts = {.arena = arena};
    HR_FOR_EACH_NAME (name, &out->names) {
        hr_delta_checkpoint found = {0};
        found.suffix = hr_delta_split_name(name, &found.version);
        if (found.suffix == NULL) continue;
        if (is_checkpoint(found.suffix, &found.part_count))
            hr_buffer_append(&parts, &found, sizeof found);
        if (strcmp(found.suffix, HR_DELTA_COMMIT) != 0) continue;
        out->newest_commit = HR_MAX(out->newest_commit, found.version);
        if (out->oldest_commit < 0 || found.version < out->oldest_commit)
            out->oldest_commit = found.version;
    }
    if (parts.failed) return HR_FAIL_MEMORY(err);
    out->checkpoints = HR_BUFFER_ITEMS(&parts, hr_delta_checkpoint);
    out->checkpoint_count = keep_complete(HR_BUFFER_ITEMS(&parts, hr_delta_checkpoint),
                                          HR_BUFFER_COUNT(&parts, hr_delta_checkpoint));
    return HR_OK;
}

int64_t hr_delta_modified_us(const struct stat *facts) {
    return facts->st_mtim.tv_sec * HR_SECOND + facts->st_mtim.tv_nsec / 1000;
}

hr_status hr_delta_search_log(hr_disk *disk, const char *folder, int64_t newest, int64_t time_us,
                              int64_t *version, hr_error *err) {
    int64_t low = 0, high = newest + 1;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        struct stat facts;
        bool exists = false;
        HR_TRY(hr_delta_examine_commit(disk, folder, middle, &facts, &exists, err));
        if (exists && hr_delta_modified_us(&facts) >= time_us)
            high = middle;
        else
            low = middle + 1;
    }
    *version = low;
    return HR_OK;
}
