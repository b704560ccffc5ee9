/* catalog.h: the format in which a pipeline keeps its tables. The kernel decides where a table is
 * and what its columns are; the catalog stores it. Threads: any that may block. */
#pragma once

#include "kernel/plan/connector.h"

/* A table that the pipeline declares, or that lies in its storage folder. */
struct hr_table {
    const char *name; /* For messages. */
    const char *folder;
    const hr_type *schema;
    const hr_option *partitioned_by; /* The keys are column names, in order. */
    const hr_option *properties;
    const char *comment;                /* May be NULL. */
    const char *const *column_comments; /* NULL, or one for each column, which may be NULL. */
    /* NULL unless the pipeline writes the table. It is set only when the pipeline starts. */
    hr_feed *feed;
};

/* What is stored. It lives in the caller's arena. */
typedef struct hr_table_facts {
    bool exists;
    const char *id; /* Another table in the same place has another. */
    const hr_type *schema;
    const hr_option *partitioned_by;
    /* Differs whenever the rows may. Compaction should leave it alone. */
    uint64_t content;
} hr_table_facts;

typedef struct hr_catalog_vtable {
    const char *name;
    /* Both are bound with `table` set, and need no option. */
    const hr_source_vtable *source;
    const hr_sink_vtable *sink;

    /* Refuses, as HR_ERR_QUERY at `place`, a column name, type, partitioning or property that can't
     * be stored. It reaches nothing outside. */
    hr_status (*check)(const hr_table *table, hr_place place, hr_error *err);
    /* A folder that is missing, or holds no table, is no error. Changes nothing. */
    hr_status (*describe)(hr_disk *disk, hr_arena *arena, const char *folder, hr_table_facts *out,
                          hr_error *err);
    /* Creates the table, or brings its columns, comments and properties to `table`, in one durable
     * commit; or in none, if nothing differs. Unless `clears`, which removes every row in the same
     * commit, the caller has made sure that columns and struct fields are only added, and that the
     * partitioning stays. No flow is running. */
    hr_status (*define)(hr_disk *disk, const hr_table *table, bool clears, hr_error *err);
    /* Deletes the table's folder and all in it, following no link. A crash leaves the table whole,
     * or no table and a folder that the next call deletes. The folder need not exist. */
    hr_status (*drop)(hr_disk *disk, const char *folder, hr_error *err);
} hr_catalog_vtable;
