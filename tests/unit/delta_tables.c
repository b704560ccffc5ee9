#include "delta_tables.h"

#include <inttypes.h>
#include <stdio.h>

#include "io/formats/parquet/parquet.h"
#include "kernel/plan/catalog.h"

static const hr_type bigint = {HR_BIGINT}, string = {HR_STRING};
static const hr_field fields[] = {{"n", &bigint}, {"p", &string}};
static const hr_type stored = {HR_STRUCT, .depth = 1, .field_count = 1, .fields = fields};

const hr_type *tables_schema(void) {
    static const hr_type schema = {HR_STRUCT, .depth = 1, .field_count = 2, .fields = fields};
    return &schema;
}

static hr_disk *open_disk(void) {
    hr_disk *disk = NULL;
    hr_error err;
    check_ok(hr_disk_open(HR_LOOP_EPOLL, &disk, &err), &err);
    return disk;
}

void tables_define(bool is_partitioned, const char *const *properties) {
    hr_arena arena = {0};
    const hr_option by_p = {"p"};
    hr_table table = {"t", TABLE_FOLDER, tables_schema(), is_partitioned ? &by_p : NULL};
    for (; *properties != NULL; properties += 2)
        table.properties =
            hr_option_push(&arena, table.properties, properties[0], properties[1], hr_nowhere());
    hr_disk *disk = open_disk();
    hr_error err;
    check_ok(hr_delta_catalog.define(disk, &table, false, &err), &err);
    hr_disk_close(disk);
    hr_arena_free(&arena);
}

hr_status tables_open(table_user *user, hr_shared *shared, uint64_t id, uint64_t run) {
    *user = (table_user){.writer = {id, run}};
    HR_TRY(hr_disk_open(HR_LOOP_EPOLL, &user->disk, &user->err));
    HR_TRY(hr_delta_acquire(shared, TABLE_FOLDER, NULL, HR_LOOP_EPOLL, &user->table, &user->err));
    if (id == 0)
        return hr_delta_latest(user->table, user->disk, true, &user->arena, &user->snapshot,
                               &user->err);
    HR_TRY(hr_delta_prepare(user->table, user->disk, tables_schema(), NULL, false, &user->arena,
                            &user->snapshot, &user->err));
    return hr_delta_claim(user->table, user->writer, TABLE_FOLDER, &user->err);
}

void tables_close(table_user *user) {
    hr_delta_release(user->table);
    hr_disk_close(user->disk);
    hr_arena_free(&user->arena);
}

hr_status tables_write(table_user *user, int64_t n, hr_delta_file *out) {
    static const char *const parities[] = {"even", "o d%d"};
    const bool is_partitioned = user->snapshot.metadata.partition_count > 0;
    char name[HR_DELTA_NAME_SIZE];
    hr_delta_file_name(user->writer, (uint64_t)n, name);
    const char *root = hr_delta_folder(user->table);
    const char *folder =
        is_partitioned ? hr_arena_printf(&user->arena, "%s/p=%s", root, parities[n % 2]) : root;
    const char *path = folder != NULL ? hr_arena_printf(&user->arena, "%s/%s", folder, name) : NULL;
    void *values = NULL;
    const hr_column *column = hr_column_new(&user->arena, &bigint, 1, NULL, &values);
    if (path == NULL || column == NULL) return HR_FAIL_MEMORY(&user->err);
    *(int64_t *)values = n;

    hr_parquet_writer *writer = NULL;
    uint64_t size = 0;
    if (is_partitioned) HR_TRY(hr_disk_make_folders(user->disk, folder, &user->err));
    hr_status status = hr_parquet_create(user->disk, path, &stored, NULL, &writer, &user->err);
    if (status == HR_OK)
        status = hr_parquet_write(writer, user->disk, &(hr_batch){1, 1, &column}, &user->err);
    if (status == HR_OK) status = hr_parquet_finish(writer, user->disk, &size, &user->err);
    hr_parquet_writer_close(writer, user->disk);
    *out = (hr_delta_file){path + strlen(root) + 1, &parities[n % 2], (int64_t)size,
                           hr_wall_us() / HR_MILLISECOND, "{\"numRecords\":1}"};
    return status == HR_OK ? hr_disk_sync_folder(user->disk, folder, &user->err) : status;
}

hr_status tables_append(table_user *user, int64_t n, bool overwrites) {
    char app_id[32];
    (void)snprintf(app_id, sizeof app_id, "app-%" PRIu64, user->writer.id);
    hr_delta_file file;
    HR_TRY(tables_write(user, n, &file));
    const hr_delta_write write = {&user->snapshot.metadata, &file, 1, overwrites, app_id, n};
    return hr_delta_commit(user->table, user->disk, &write, &user->err);
}

static void add_file(table_user *user, const hr_delta_file *file, table_totals *totals) {
    hr_parquet_reader *reader = NULL;
    hr_error *err = &user->err;
    check_ok(hr_parquet_open(user->disk, hr_delta_file_path(user->table, &user->arena, file),
                             &reader, err),
             err);
    check_ok(hr_parquet_select(reader, &stored, &hr_usage_all, 0, err), err);
    assert_int_equal(file->rows, hr_parquet_rows(reader));
    for (hr_batch batch = {1}; batch.rows > 0;) {
        check_ok(hr_parquet_read(reader, user->disk, &user->arena, &batch, err), err);
        for (uint32_t row = 0; row < batch.rows; row++) {
            const int64_t n = hr_column_integer(batch.columns[0], row);
            if (user->snapshot.metadata.partition_count > 0)
                assert_string_equal(file->partition_values[0], n % 2 == 0 ? "even" : "o d%d");
            totals->sum += n;
            totals->rows++;
        }
    }
    hr_parquet_close(reader, user->disk);
}

table_totals tables_total(void) {
    table_user user;
    check_ok(tables_open(&user, NULL, 0, 0), &user.err);
    table_totals totals = {user.snapshot.version, .files = user.snapshot.file_count,
                           .content = user.snapshot.content};
    for (size_t i = 0; i < totals.files; i++) add_file(&user, &user.snapshot.files[i], &totals);
    tables_close(&user);
    return totals;
}

size_t tables_count_names(const char *folder, const char *part) {
    hr_disk *disk = open_disk();
    hr_buffer names = {0};
    hr_error err;
    check_ok(hr_disk_list(disk, folder, &names, &err), &err);
    size_t count = 0;
    HR_FOR_EACH_NAME (name, &names) count += strstr(name, part) != NULL;
    hr_buffer_free(&names);
    hr_disk_close(disk);
    return count;
}

bool tables_exists(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0;
}

void tables_put(const char *folder, const char *name, const char *text) {
    hr_disk *disk = open_disk();
    hr_error err;
    check_ok(hr_disk_make_folders(disk, folder, &err), &err);
    check_ok(hr_disk_save(disk, folder, name, hr_text_of(text), &err), &err);
    hr_disk_close(disk);
}

void tables_put_commit(int64_t version, const char *text) {
    char name[32];
    (void)snprintf(name, sizeof name, "%020" PRId64 ".json", version);
    tables_put(TABLE_FOLDER "/_delta_log", name, text);
}
