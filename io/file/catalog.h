/* catalog.h: the files that a source knows, and how much of each a checkpoint covers.
 *
 * Progress is kept as spans of bytes. A span stands for the lines that start in it, so a file can
 * be cut anywhere without being read first. Threads: the planner finds and adds files while the
 * control thread records and saves progress. */
#pragma once

#include <pthread.h>

#include "kernel/base/codec.h"
#include "kernel/base/error.h"

/* A row's origin is its file's number and its line's offset, in 64 bits. */
#define HR_FILE_OFFSET_BITS 40
#define HR_MOST_FILES ((size_t)1 << (64 - HR_FILE_OFFSET_BITS))

typedef struct hr_file_span {
    uint64_t start, end;
} hr_file_span;

/* What was found to be readable of a file, when it was last looked into. */
typedef struct hr_file_extent {
    uint64_t end;       /* Its size, less a last line that is still being written. */
    uint64_t head_hash; /* Of its first bytes. It tells a file that grew from one written anew. */
} hr_file_extent;

/* It stays in place for as long as the catalog does. */
typedef struct hr_known_file {
    const char *path;
    uint32_t number;

    /* The planner's. */
    hr_file_extent planned;
    uint64_t seen_size;
    bool has_gaps; /* An earlier run left it half read, and the rest is yet to be planned. */
    bool has_warned;

    /* As of the last barrier. It stands still until a piece of the file is planned. */
    hr_file_extent saved;
    uint64_t offset;   /* All before it has been read, */
    hr_buffer islands; /* and so have these spans, in order, which lanes reached out of turn. */
    bool is_recent, is_in_journal;
} hr_known_file;

/* A lane's unit of work, or what it has done of one. */
typedef struct hr_file_piece {
    hr_known_file *file;
    hr_file_span span;
    hr_file_extent extent;
} hr_file_piece;

typedef struct hr_file_catalog {
    pthread_mutex_t lock; /* Guards changes to `files`, and the control thread's reading of it. */
    hr_buffer files;      /* Pointers, by number. */
    hr_known_file **slots;
    size_t slot_count;
    hr_arena arena;
    hr_buffer recent; /* Pointers to those that have moved on since they were last journaled. */
    uint64_t begun_count;
} hr_file_catalog;

void hr_file_catalog_init(hr_file_catalog *catalog);
void hr_file_catalog_free(hr_file_catalog *catalog);
hr_status hr_file_catalog_restore(hr_file_catalog *catalog, hr_text position, hr_text journal,
                                  hr_error *err);

/* The planner's thread. `get` adds the file if it is new. */
hr_status hr_file_catalog_get(hr_file_catalog *catalog, hr_text path, hr_known_file **out,
                              hr_error *err);
static inline size_t hr_file_catalog_count(const hr_file_catalog *catalog) {
    return HR_BUFFER_COUNT(&catalog->files, hr_known_file *);
}
static inline hr_known_file *hr_file_catalog_at(const hr_file_catalog *catalog, size_t number) {
    return HR_BUFFER_ITEMS(&catalog->files, hr_known_file *)[number];
}

/* The control thread. */
hr_status hr_file_catalog_record(hr_file_catalog *catalog, const hr_file_piece *done,
                                 hr_error *err);
void hr_file_catalog_save(hr_file_catalog *catalog, bool rewrites, hr_buffer *position,
                          hr_buffer *journal);
const char *hr_file_catalog_path(hr_file_catalog *catalog, size_t number);

void hr_file_explain_position(hr_text position, hr_buffer *out);
