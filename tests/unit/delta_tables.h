/* delta_tables.h: small Delta tables for the tests of the log. Each row is a number. */
#pragma once

#include "check.h"
#include "io/delta/delta.h"
#include "io/delta/table.h"

#define TABLE_FOLDER "t"

/* The columns are n, a bigint, and p, a string that partitions the table if it is partitioned. */
const hr_type *tables_schema(void);

/* A handle with what it takes to use it, for one thread. */
typedef struct table_user {
    hr_disk *disk;
    hr_delta_table *table;
    hr_arena arena;
    hr_delta_snapshot snapshot;
    hr_delta_writer writer;
    hr_error err;
} table_user;

/* `properties` are keys and values in turn, and end with NULL. */
void tables_define(bool is_partitioned, const char *const *properties);
hr_status tables_open(table_user *user, hr_shared *shared, uint64_t id, uint64_t run);
void tables_close(table_user *user);

/* Writes a data file that holds `n`, in the partition of its parity. */
hr_status tables_write(table_user *user, int64_t n, hr_delta_file *out);
/* Writes it, and commits it as version `n` of the writer's application. */
hr_status tables_append(table_user *user, int64_t n, bool overwrites);

typedef struct table_totals {
    int64_t version, rows, sum;
    size_t files;
    uint64_t content;
} table_totals;

/* Reads every live file through a new handle. */
table_totals tables_total(void);
size_t tables_count_names(const char *folder, const char *part);
bool tables_exists(const char *path);
void tables_put(const char *folder, const char *name, const char *text);
void tables_put_commit(int64_t version, const char *text);
