#include "kernel/pipeline/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "kernel/data/key.h"

#define FLOWS "flows"
#define REMOVED FLOWS "/.removed"
/* A longer folder name is cut here, and ends in a hash of the whole. */
#define LONGEST_NAME 200

static hr_status open_lock(hr_disk *disk, hr_arena *arena, const char *storage, int flags,
                           hr_file *lock, hr_error *err) {
    const char *path = hr_arena_printf(arena, "%s/lock", storage);
    return path == NULL ? HR_FAIL_MEMORY(err) : hr_file_open(disk, path, flags, lock, err);
}

/* A lone process locks all of the file. A group's members share the second byte, and tell their
 * roles by the first. */
enum { ROLE_BYTE, MEMBER_BYTE };

/* These locks belong to the open file, not to the process, so two engines in one process clash too.
 */
static hr_status take_lock(hr_disk *disk, hr_arena *arena, const char *storage, struct flock range,
                           hr_file *lock, hr_error *err) {
    const char *flows = hr_arena_printf(arena, "%s/" FLOWS, storage);
    if (flows == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_make_folders(disk, storage, err));
    HR_TRY(open_lock(disk, arena, storage, O_RDWR | O_CREAT, lock, err));
    if (fcntl(lock->fd, F_OFD_SETLK, &range) == 0) return hr_disk_make_folders(disk, flows, err);
    if (errno != EAGAIN && errno != EACCES)
        return HR_FAIL(err, HR_ERR_IO, "can't lock \"%s\": %s", lock->path, strerror(errno));
    (void)HR_FAIL(err, HR_ERR_IO,
                  "the storage folder \"%s\" is locked: it is in use by another process", storage);
    return hr_error_hint(err, "Stop that one first, or give this pipeline a folder of its own with "
                              "--storage. Only the members of one --group can share a folder.");
}

hr_status hr_storage_lock(hr_disk *disk, hr_arena *arena, const char *storage, hr_file *lock,
                          hr_error *err) {
    HR_TRY(take_lock(disk, arena, storage, (struct flock){.l_type = F_WRLCK}, lock, err));
    return hr_storage_forget_group(disk, arena, storage, err);
}

hr_status hr_storage_share(hr_disk *disk, hr_arena *arena, const char *storage, hr_file *lock,
                           hr_error *err) {
    const struct flock range = {.l_type = F_RDLCK, .l_start = MEMBER_BYTE, .l_len = 1};
    return take_lock(disk, arena, storage, range, lock, err);
}

bool hr_storage_take_role(hr_file lock, hr_role role) {
    static const short types[] = {
        [HR_ROLE_NONE] = F_UNLCK, [HR_ROLE_MEMBER] = F_RDLCK, [HR_ROLE_FOUNDER] = F_WRLCK};
    struct flock range = {.l_type = types[role], .l_start = ROLE_BYTE, .l_len = 1};
    return fcntl(lock.fd, F_OFD_SETLK, &range) == 0;
}

const char *hr_storage_group_folder(hr_arena *arena, const char *storage) {
    return hr_arena_printf(arena, "%s/group", storage);
}

hr_status hr_storage_forget_group(hr_disk *disk, hr_arena *arena, const char *storage,
                                  hr_error *err) {
    const char *folder = hr_storage_group_folder(arena, storage);
    return folder == NULL ? HR_FAIL_MEMORY(err) : hr_disk_remove_tree(disk, folder, err);
}

bool hr_storage_is_locked(hr_disk *disk, hr_arena *arena, const char *storage) {
    hr_error ignored;
    hr_file lock = HR_NO_FILE;
    struct flock whole = {.l_type = F_WRLCK};
    const bool is_locked = open_lock(disk, arena, storage, O_RDONLY, &lock, &ignored) == HR_OK &&
                           fcntl(lock.fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
    hr_file_close(disk, &lock);
    return is_locked;
}

static char lower_case(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }

static bool is_plain(char lower) {
    return (lower >= 'a' && lower <= 'z') || (lower >= '0' && lower <= '9') || lower == '_' ||
           lower == '-';
}

hr_status hr_storage_table_folder(hr_arena *arena, const char *storage, hr_name name,
                                  bool keeps_case, const char **out, hr_error *err) {
    hr_buffer path = {.arena = arena};
    hr_buffer_printf(&path, "%s/tables", storage);
    bool is_valid = true;
    const char *part = name.text;
    for (int parts = 1; is_valid; parts++) {
        const size_t size = strcspn(part, ".");
        is_valid = parts <= 3 && size > 0 && size <= LONGEST_NAME;
        hr_buffer_char(&path, '/');
        for (const char *end = part + size; part < end; part++) {
            is_valid &= is_plain(lower_case(*part)) || (unsigned char)*part >= 128;
            hr_buffer_char(&path, keeps_case ? *part : lower_case(*part));
        }
        if (*part++ == '\0') break;
    }
    *out = hr_buffer_terminate(&path);
    if (is_valid) return *out == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
    hr_error_set(err, HR_ERR_QUERY, name.place, "INVALID_SCHEMA_OR_RELATION_NAME",
                 "\"%s\" can't be the name of a table", name.text);
    return hr_error_hint(err,
                         "A name has one to three parts, separated by dots, each of at most %d "
                         "letters, digits, _ and -.",
                         LONGEST_NAME);
}

hr_status hr_storage_finish_removal(hr_disk *disk, hr_arena *arena, const char *storage,
                                    hr_error *err) {
    const char *flows = hr_arena_printf(arena, "%s/" FLOWS, storage);
    const char *removed = hr_arena_printf(arena, "%s/" REMOVED, storage);
    if (flows == NULL || removed == NULL) return HR_FAIL_MEMORY(err);
    /* The rename is durable before any file goes. */
    HR_TRY(hr_disk_sync_folder(disk, flows, err));
    HR_TRY(hr_disk_remove_tree(disk, removed, err));
    return hr_disk_sync_folder(disk, flows, err);
}

hr_status hr_storage_remove_flow(hr_disk *disk, hr_arena *arena, const char *storage,
                                 const char *folder, hr_error *err) {
    hr_io rename = {HR_IO_RENAME, .path = folder,
                    .new_path = hr_arena_printf(arena, "%s/" REMOVED, storage)};
    if (rename.new_path == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_do(disk, &rename, err));
    return hr_storage_finish_removal(disk, arena, storage, err);
}

const char *hr_storage_flow_folder(hr_arena *arena, const char *storage, const char *flow) {
    hr_buffer path = {.arena = arena};
    hr_buffer_printf(&path, "%s/" FLOWS "/", storage);
    const size_t start = path.size;
    for (const char *next = flow; *next != '\0'; next++) {
        const char c = lower_case(*next);
        if (is_plain(c))
            hr_buffer_char(&path, c);
        else
            hr_buffer_printf(&path, "%%%02x", (unsigned char)c);
    }
    if (path.size == start) hr_buffer_char(&path, '%');
    if (!path.failed && path.size - start > LONGEST_NAME) {
        const uint64_t hash = hr_key_hash_one((hr_text){path.data + start, path.size - start});
        path.size = start + LONGEST_NAME;
        hr_buffer_printf(&path, "~%016" PRIx64, hash);
    }
    return hr_buffer_terminate(&path);
}

hr_status hr_storage_list(hr_disk *disk, const char *storage, hr_buffer *folders, hr_error *err) {
    hr_buffer path = {0}, names = {0};
    hr_buffer_printf(&path, "%s/" FLOWS, storage);
    hr_status status = hr_buffer_terminate(&path) == NULL
                           ? HR_FAIL_MEMORY(err)
                           : hr_disk_list(disk, path.data, &names, err);
    HR_FOR_EACH_NAME (name, &names)
        if (name[0] != '.') hr_buffer_printf(folders, "%s/%s%c", path.data, name, '\0');
    if (status == HR_OK && folders->failed) status = HR_FAIL_MEMORY(err);
    hr_buffer_free(&path);
    hr_buffer_free(&names);
    return status;
}

hr_status hr_storage_refuse_flow(hr_disk *disk, hr_arena *arena, const char *storage,
                                 const char *flow, hr_error *err) {
    const char *folder = hr_storage_flow_folder(arena, storage, flow);
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    hr_buffer folders = {.arena = arena};
    HR_TRY(hr_storage_list(disk, storage, &folders, err));
    hr_suggestion suggestion = {.typed = flow};
    HR_FOR_EACH_NAME (other, &folders)
        if (strcmp(other, folder) != 0) hr_suggestion_offer(&suggestion, strrchr(other, '/') + 1);
    (void)HR_FAIL(err, HR_ERR_QUERY, "flow \"%s\" has no checkpoint in \"%s\"", flow, storage);
    hr_error_hint(
        err, "`headrace status` lists the flows that have one; --storage names another folder.");
    return hr_error_suggest(err, &suggestion);
}

hr_status hr_storage_open_flow(hr_disk *disk, hr_arena *arena, const char *storage,
                               const char *flow, hr_store_care care, const hr_host *host,
                               hr_store **out, hr_error *err) {
    const char *folder = hr_storage_flow_folder(arena, storage, flow);
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    hr_store *store;
    HR_TRY(hr_store_open(disk, folder, care, host, &store, err));
    if (hr_store_has_files(store)) {
        *out = store;
        return HR_OK;
    }
    hr_store_close(store);
    return hr_storage_refuse_flow(disk, arena, storage, flow, err);
}
