/* listing.h: finds a source's files. It blocks, so it never runs on a worker. */
#pragma once

#include "io/file/glob.h"
#include "kernel/loop/disk.h"

#define HR_MOST_FOLDER_DEPTH 100

typedef struct hr_file_selection {
    const char *path;  /* Without "file:", a leading "./" or a trailing slash. */
    const char *root;  /* The part of it before the first name with a wildcard. May be empty. */
    hr_glob below;     /* The rest. Without a wildcard it has no choices. */
    hr_glob file_name; /* Without choices, any will do. */
    bool is_recursive; /* Otherwise only name=value folders are entered. */
    int64_t after_us, before_us;
} hr_file_selection;

typedef struct hr_listed_file {
    hr_text path; /* Terminated, and borrowed. */
    uint64_t size;
    int64_t modified_us, changed_us;
} hr_listed_file;

typedef struct hr_listing {
    hr_status (*visit)(struct hr_listing *listing, const hr_listed_file *file, hr_error *err);
    void *context;
    bool stops; /* For `visit` to set. */
    /* Results: the root exists; so does a file or a folder that the whole path names. */
    bool has_root, has_match;
} hr_listing;

/* Visits each selected regular file that is not hidden, once, in no order. What vanishes meanwhile
 * is passed over. */
hr_status hr_list_files(hr_disk *disk, const hr_file_selection *files, hr_listing *listing,
                        hr_error *err);

/* Fails with PATH_NOT_FOUND. */
hr_status hr_file_fail_missing(const hr_file_selection *files, hr_error *err);

int64_t hr_file_time_us(struct timespec time);

static inline const char *hr_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* True if `path` is the folder or lies in it, going by their spelling alone. */
static inline bool hr_path_is_under(const char *folder, const char *path) {
    const size_t size = strlen(folder);
    return strncmp(folder, path, size) == 0 &&
           (size == 0 || folder[size - 1] == '/' || path[size] == '/' || path[size] == '\0');
}
