/* catalog.h: the files that a source knows, and how much of each a checkpoint covers.
 *
 * Progress is kept as spans of positions, which a format defines: bytes of text, say, or rows. A
 * span stands for the records that start in it, so a file can be cut without being read first.
 * Threads: the planner finds and adds files while the control thread records and saves progress. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "kernel/base/codec.h"
#include "kernel/base/error.h"

/* A row's origin is its file's number and its position, in 64 bits. */
#define HR_FILE_OFFSET_BITS 40
#define HR_MOST_FILE_BYTES ((uint64_t)1 << HR_FILE_OFFSET_BITS)
#define HR_MOST_FILES ((size_t)1 << (64 - HR_FILE_OFFSET_BITS))

typedef struct hr_file_span {
    uint64_t start, end;
} hr_file_span;

/* How much of a file is spoken for. */
typedef struct hr_file_extent {
    uint64_t end;       /* Its size, less any last line that was left for later. */
    uint64_t head_hash; /* Of its first bytes. It tells a file that grew from one written anew. */
} hr_file_extent;

#define HR_FILE_HEAD_BYTES ((size_t)4096) /* Stored hashes depend on it. */
/* `head` holds the file's first HR_FILE_HEAD_BYTES, or at least `end` bytes. */
hr_file_extent hr_file_extent_of(const char *head, uint64_t end);

/* How sure it is that a file will not grow. */
typedef enum hr_calm {
    HR_CALM_NONE,
    HR_CALM_QUIET,     /* No one is writing: a last record that looks whole is taken to be. */
    HR_CALM_ABANDONED, /* Nor has anyone for long: what is cut short is taken to stay so. */
    HR_CALM_FINAL,     /* It is read as a batch, so there is no later. */
} hr_calm;

/* What positions count. Only messages need to know. */
typedef enum hr_file_unit { HR_IN_BYTES, HR_IN_UNPACKED_BYTES, HR_IN_ROWS } hr_file_unit;

/* Where reading stopped at the end of a file. */
typedef struct hr_file_ending {
    hr_file_extent extent;
    uint64_t position;
    /* The size of a last record that was read without its line end, and so may yet grow; or 0. */
    uint32_t unended_size;
    hr_calm rest_needs; /* To read what is left. HR_CALM_NONE if nothing is. */
    hr_file_unit unit;
} hr_file_ending;

/* It stays in place for as long as the catalog does. */
typedef struct hr_known_file {
    const char *path;
    uint32_t number;

    /* The planner's. */
    uint32_t plan_count;
    hr_file_extent planned;
    uint64_t seen_size;
    bool has_gaps;  /* An earlier run left it half read, and the rest is yet to be planned. */
    bool has_lines; /* That run may have cut it in the middle of a line, whatever it looks like. */
    bool has_warned;

    bool is_held; /* A lane is reading an open piece. Guarded by the source's lock. */
    /* Open pieces that are planned and not finished. Without any, `ending` is the planner's, and
     * otherwise it is that of the lane that holds the file. */
    _Atomic uint32_t open_count;
    hr_file_ending ending;

    /* As of the last barrier. It stands still until a piece of the file is planned. */
    hr_file_ending saved; /* All before its position has been read, */
    hr_buffer islands;    /* and so have these spans, in order, which lanes reached out of turn. */
    uint32_t saved_plan;
    bool has_ended; /* The open piece of that plan is finished. */
    bool is_recent, is_in_journal;
} hr_known_file;

#define HR_FILE_END UINT64_MAX

/* A lane's unit of work. A plan for a file has one open piece, whose span ends at HR_FILE_END and
 * starts where the one before ended, and may have other pieces that lie before that one. */
typedef struct hr_file_piece {
    hr_known_file *file;
    hr_file_span span;
    hr_file_extent extent; /* All of the file, as it was listed. */
    int64_t modified_us;
    uint32_t plan, unended_size;
    hr_calm calm;
    bool has_lines;
} hr_file_piece;

/* What a lane has done of a piece. */
typedef struct hr_file_progress {
    hr_known_file *file;
    uint32_t plan;
    bool has_ended;
    uint64_t start;
    hr_file_ending end; /* Without `has_ended` it has no rest, and the whole extent. */
} hr_file_progress;

typedef struct hr_file_catalog {
    pthread_mutex_t lock; /* Guards changes to `files`, and the control thread's reading of it. */
    hr_buffer files;      /* Pointers, by number. */
    hr_known_file **slots;
    size_t slot_count;
    hr_arena arena;
    hr_buffer recent; /* Pointers to those that have moved on since they were last journaled. */
    uint64_t begun_count;
    int64_t since_us; /* Unless it is 0, files that last changed before then are left out. */
} hr_file_catalog;

void hr_file_catalog_init(hr_file_catalog *catalog);
void hr_file_catalog_free(hr_file_catalog *catalog);
/* Files under `root` take its spelling, relative or absolute, whichever they were stored with. */
hr_status hr_file_catalog_restore(hr_file_catalog *catalog, const char *root, hr_text position,
                                  hr_text journal, hr_error *err);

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
hr_status hr_file_catalog_record(hr_file_catalog *catalog, const hr_file_progress *done,
                                 hr_error *err);
void hr_file_catalog_save(hr_file_catalog *catalog, bool rewrites, hr_buffer *position,
                          hr_buffer *journal);
const char *hr_file_catalog_path(hr_file_catalog *catalog, size_t number);

void hr_file_explain_position(hr_text position, hr_buffer *out);
