/* table.h: a Delta table's log: what it holds, and commits to it. Data files are the caller's.
 *
 * An engine's flows share one handle for each table. It keeps the newest state in memory, reads
 * only the commits that it has not seen, and merges appends that wait at the same time into one
 * commit. Once it has committed, it checkpoints, compacts and cleans up on a thread of its own.
 *
 * Ownership: results are copies in the caller's arena. Threads: any that may block, each with its
 * own disk. Errors name the table's folder. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/data/type.h"
#include "kernel/loop/disk.h"

typedef struct hr_shared hr_shared;
typedef struct hr_delta_table hr_delta_table;

#define HR_DELTA_NO_VERSION INT64_C(-1)

/* Reads nothing yet, and the table need not exist. With a NULL `shared` the handle is private.
 * `host` may be NULL; it and `kind` serve the maintenance thread. */
hr_status hr_delta_acquire(hr_shared *shared, const char *folder, const hr_host *host,
                           hr_loop_kind kind, hr_delta_table **out, hr_error *err);
/* Accepts NULL. The last release waits for the maintenance that is due, which is bounded. */
void hr_delta_release(hr_delta_table *table);
const char *hr_delta_folder(const hr_delta_table *table); /* Absolute. */

/* ---- Reading ---- */

/* A data file. */
typedef struct hr_delta_file {
    /* Decoded, so as on disk: relative to the table's folder, or else starting with "/". */
    const char *path;
    /* One for each partition column, in the table's order, as the log spells it. NULL for null,
     * which an empty string also becomes. */
    const char *const *partition_values;
    int64_t size_bytes, modified_ms;
    const char *stats; /* JSON, or NULL. Results leave it out, but for `rows`. */
    int64_t rows;      /* In results; -1 if the log does not say. */
} hr_delta_file;

typedef struct hr_delta_metadata {
    const char *id;        /* Another table in the same place has another. */
    const hr_type *schema; /* With the partition columns. */
    /* NULL, unless the table maps columns: `schema` with the names that data files use. */
    const hr_type *physical_schema;
    const uint32_t *partition_columns; /* Indexes into `schema`. */
    uint32_t partition_count;
    const hr_option *properties;
    /* For writers: for each column, whether it is declared NOT NULL, which the sink enforces. */
    const bool *is_required;
} hr_delta_metadata;

typedef struct hr_delta_snapshot {
    int64_t version; /* HR_DELTA_NO_VERSION if there is no table, and then all else is zero. */
    hr_delta_metadata metadata;
    /* Differs whenever the rows may. Compaction leaves it alone. */
    uint64_t content;
    /* If asked for: the live files, by modification time and then path, so that every snapshot of
     * one version has them in the same order. */
    const hr_delta_file *files;
    size_t file_count;
} hr_delta_snapshot;

/* Catches up with the log, and gives its newest version. With no news that is two system calls. */
hr_status hr_delta_refresh(hr_delta_table *table, hr_disk *disk, int64_t *version, hr_error *err);

/* Catches up, and gives the newest state. Refuses, by name, a table that we can't read. */
hr_status hr_delta_latest(hr_delta_table *table, hr_disk *disk, bool with_files, hr_arena *arena,
                          hr_delta_snapshot *out, hr_error *err);
/* The same without files, and also refuses a table that we can't write. */
hr_status hr_delta_latest_writable(hr_delta_table *table, hr_disk *disk, hr_arena *arena,
                                   hr_delta_snapshot *out, hr_error *err);
/* As hr_delta_latest, at `version`. Fails if that does not exist yet, or the log no longer reaches
 * it. */
hr_status hr_delta_at(hr_delta_table *table, hr_disk *disk, int64_t version, bool with_files,
                      hr_arena *arena, hr_delta_snapshot *out, hr_error *err);
/* The first version committed at or after `time_us`, or one past the newest if there is none. */
hr_status hr_delta_version_since(hr_delta_table *table, hr_disk *disk, int64_t time_us,
                                 int64_t *version, hr_error *err);

/* What one commit did to the rows. Compaction does nothing to them. */
typedef struct hr_delta_change {
    const hr_delta_metadata *metadata; /* NULL unless the commit set it. */
    const hr_delta_file *added;        /* In the commit's order. */
    size_t added_count, removed_count;
    const char *removed_path; /* One of them, for a message. */
} hr_delta_change;

/* Reads commit `version`, which is at most the newest. `before` is the metadata that held before
 * it, and orders the partition values unless the commit sets another; it may be NULL for version 0.
 * Refuses a feature that we can't read, and says so if retention has taken the commit. */
hr_status hr_delta_read_change(hr_delta_table *table, hr_disk *disk, int64_t version,
                               const hr_delta_metadata *before, hr_arena *arena,
                               hr_delta_change *out, hr_error *err);

/* Where `file` is. NULL if out of memory. */
const char *hr_delta_file_path(const hr_delta_table *table, hr_arena *arena,
                               const hr_delta_file *file);
/* Adds to `err`, about a data file that is gone, that retention may have taken it, and a hint. */
hr_status hr_delta_explain_missing_file(hr_error *err);

/* ---- Writing ---- */

/* A flow that writes. Its data files may lie in the table's folder or in COLUMN=VALUE folders, and
 * are named by hr_delta_file_name. Clean-up leaves those that no commit has added alone, however
 * old they are, until the same `id` calls hr_delta_claim with another `run`. */
typedef struct hr_delta_writer {
    uint64_t id;  /* hr_connector_context.flow_id. 0 is for files that nothing will recover. */
    uint64_t run; /* Random, for each opening of the sink. */
    bool is_tidy; /* Its earlier runs left no files to delete. */
} hr_delta_writer;

#define HR_DELTA_NAME_SIZE 80
/* `number` must not repeat within a run. */
void hr_delta_file_name(hr_delta_writer writer, uint64_t number, char name[HR_DELTA_NAME_SIZE]);

/* Says that the writer has committed all that it ever will of earlier runs, so that maintenance
 * deletes their other files. Call it at the end of `recover`, before this run creates a file.
 * The claim ends when `flow_folder` is removed, as a later run may then be another process's. */
hr_status hr_delta_claim(hr_delta_table *table, hr_delta_writer writer, const char *flow_folder,
                         hr_error *err);

/* Refuses, as HR_ERR_QUERY at `place`, a column name, type or partitioning that a table can't have.
 * The keys of `partitioned_by` are column names. Reaches nothing outside. */
hr_status hr_delta_check_columns(const hr_type *schema, const hr_option *partitioned_by,
                                 hr_place place, hr_error *err);

/* Makes the table ready for rows of `schema`, and gives its state, without files. If there is no
 * table, it is created with `partitioned_by`. Otherwise it keeps its partitioning; a feature that
 * we can't write is refused by name; and if `adds_columns`, the columns and struct fields that it
 * lacks, by name in any letter case, are added at the end. Comparing types is up to the caller. */
hr_status hr_delta_prepare(hr_delta_table *table, hr_disk *disk, const hr_type *schema,
                           const hr_option *partitioned_by, bool adds_columns, hr_arena *arena,
                           hr_delta_snapshot *out, hr_error *err);

typedef struct hr_delta_write {
    /* What the files were written for. The commit fails if the table has since been replaced or
     * repartitioned, or has changed these columns by more than adding to them. `id` and `schema`
     * may be NULL, to leave that check out. */
    const hr_delta_metadata *metadata;
    const hr_delta_file *files; /* Durable, and so are their names. */
    size_t file_count;
    bool overwrites; /* Removes all other files. */
    /* Unless `app_id` is NULL, nothing is done if it has committed `app_version` or a later one. */
    const char *app_id;
    int64_t app_version;
    /* NULL, or with `overwrites` what the same commit brings the table to. `metadata` then has its
     * columns and partitioning, and only the id is checked. */
    const struct hr_table *definition;
} hr_delta_write;

/* Commits durably, going after whatever other processes commit meanwhile. After a failure the
 * commit may yet have been made. */
hr_status hr_delta_commit(hr_delta_table *table, hr_disk *disk, const hr_delta_write *write,
                          hr_error *err);
/* Catches up, and gives the last version that `app_id` committed, or HR_DELTA_NO_VERSION. */
hr_status hr_delta_app_version(hr_delta_table *table, hr_disk *disk, const char *app_id,
                               int64_t *app_version, hr_error *err);
