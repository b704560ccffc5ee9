/* delta_upkeep_test.c: a Delta table's checkpoints, compaction and clean-up, also through faults.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "allocator.h"
#include "delta_tables.h"
#include "kernel/plan/catalog.h"
#include "sim_disk.h"

#define LOG TABLE_FOLDER "/_delta_log"
#define FILE_RETENTION "delta.deletedFileRetentionDuration"
#define PROPERTIES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_RETENTION \
    FILE_RETENTION, "interval 0 seconds", "delta.logRetentionDuration", "interval 0 seconds"

/* One triggered run, which ends only when its maintenance has. */
static void run_once(int64_t first, int64_t last) {
    table_user user;
    check_ok(tables_open(&user, NULL, 1, (uint64_t)first), &user.err);
    for (int64_t n = first; n <= last; n++) check_ok(tables_append(&user, n, false), &user.err);
    tables_close(&user);
}

static void check_holds_up_to(int64_t last) {
    const table_totals totals = tables_total();
    assert_int_equal(totals.rows, last);
    assert_int_equal(totals.sum, last * (last + 1) / 2);
}

static void make_old(const char *path) {
    const struct timespec times[] = {{1000}, {1000}};
    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

static void
test_short_runs_compact_and_a_lagging_reader_sees_each_row_once(HR_UNUSED void **state) {
    tables_define(true, PROPERTIES("quality", "bronze"));
    for (int64_t n = 1; n <= 33; n++) run_once(n, n);
    check_holds_up_to(33);
    assert_int_equal(tables_total().files, 3);
    assert_int_equal(tables_count_names(LOG, "checkpoint.parquet"), 3);

    table_user user;
    check_ok(tables_open(&user, NULL, 0, 0), &user.err);
    int64_t rows = 0;
    uint64_t content = 0;
    for (int64_t version = 0; version <= user.snapshot.version; version++) {
        hr_delta_change change;
        hr_delta_snapshot then;
        check_ok(hr_delta_read_change(user.table, user.disk, version, &user.snapshot.metadata,
                                      &user.arena, &change, &user.err),
                 &user.err);
        check_ok(hr_delta_at(user.table, user.disk, version, true, &user.arena, &then, &user.err),
                 &user.err);
        assert_int_equal(change.removed_count, 0);
        assert_int_equal(then.content == content, version > 0 && change.added_count == 0);
        content = then.content;
        for (size_t i = 0; i < change.added_count; i++) {
            assert_true(
                tables_exists(hr_delta_file_path(user.table, &user.arena, &change.added[i])));
            rows += change.added[i].rows;
        }
    }
    assert_int_equal(rows, 33);
    tables_close(&user);
}

static void test_retention(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES(NO_RETENTION));
    table_user idle;
    check_ok(tables_open(&idle, NULL, 2, 1), &idle.err);
    for (int64_t n = 1; n <= 40; n += 10) run_once(n, n + 9);
    check_holds_up_to(40);
    assert_int_equal(tables_count_names(TABLE_FOLDER, ".parquet"), tables_total().files);
    assert_in_range(tables_count_names(LOG, ".json"), 1, 20);

    hr_delta_change change;
    hr_delta_snapshot then;
    assert_int_not_equal(
        hr_delta_read_change(idle.table, idle.disk, 1, NULL, &idle.arena, &change, &idle.err),
        HR_OK);
    check_contains(idle.err.message, "no longer reaches back to version 1");
    /* It must not take the place of a commit that was cleaned up. */
    check_ok(tables_append(&idle, 41, false), &idle.err);
    check_holds_up_to(41);
    assert_int_not_equal(hr_delta_at(idle.table, idle.disk, 1, true, &idle.arena, &then, &idle.err),
                         HR_OK);
    check_contains(idle.err.hint, "delta.logRetentionDuration");
    tables_close(&idle);
}

static void test_a_table_of_others_is_only_checkpointed(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES(NO_RETENTION, "headrace.autoMaintain", "false"));
    table_user user;
    check_ok(tables_open(&user, NULL, 1, 99), &user.err);
    for (int64_t n = 1; n <= 2; n++) check_ok(tables_append(&user, n, true), &user.err);
    tables_close(&user);
    run_once(3, 20);
    assert_int_equal(tables_total().files, 19);
    assert_int_equal(tables_count_names(TABLE_FOLDER, ".parquet"), 20);
    assert_int_equal(tables_count_names(LOG, ".json"), 21);
    assert_true(tables_count_names(LOG, "checkpoint.parquet") > 0);
}

static void test_an_overwritten_table_keeps_old_files_briefly(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES("quality", "gold"));
    char text[128];
    (void)snprintf(text, sizeof text,
                   "{\"remove\":{\"path\":\"old.parquet\",\"deletionTimestamp\":%lld}}",
                   (long long)((hr_wall_us() - HR_HOUR) / HR_MILLISECOND));
    tables_put_commit(1, text);
    tables_put(TABLE_FOLDER, "old.parquet", "");
    run_once(1, 1);
    assert_true(tables_exists(TABLE_FOLDER "/old.parquet"));
    table_user user;
    check_ok(tables_open(&user, NULL, 1, 2), &user.err);
    check_ok(tables_append(&user, 2, true), &user.err);
    tables_close(&user);
    assert_false(tables_exists(TABLE_FOLDER "/old.parquet"));
    assert_int_equal(tables_count_names(TABLE_FOLDER, ".parquet"), 2);
}

static void test_only_orphans_are_swept(HR_UNUSED void **state) {
    static const struct {
        const char *folder;
        hr_delta_writer writer;
        bool is_old, stays;
    } cases[] = {
        {"t", {1, 7}, false, false},     {"t/p=even", {1, 7}, false, false},
        {"t", {1, 1}, true, true},       {"t", {2, 7}, true, true},
        {"t", {0, 7}, false, true},      {"t", {0, 8}, true, false},
        {"t/inner", {0, 8}, true, true}, {"t/a=table", {0, 8}, true, true},
        {"outside", {1, 7}, true, true},
    };
    tables_define(true, PROPERTIES("quality", "bronze"));
    tables_put("t/a=table/_delta_log", "x", "");
    assert_int_equal(symlink("../outside", "t/p=link"), 0);
    char paths[HR_COUNT_OF(cases)][128];
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        char name[HR_DELTA_NAME_SIZE];
        hr_delta_file_name(cases[i].writer, 1000, name);
        tables_put(cases[i].folder, name, "");
        (void)snprintf(paths[i], sizeof paths[i], "%s/%s", cases[i].folder, name);
        if (cases[i].is_old) make_old(paths[i]);
    }
    run_once(1, 2);
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++)
        if (tables_exists(paths[i]) != cases[i].stays) fail_msg("%s", paths[i]);
    run_once(3, 3);
    check_holds_up_to(3);
}

static void test_a_log_cannot_have_other_files_deleted(void **state) {
    tables_define(false, PROPERTIES(NO_RETENTION));
    tables_put("outside", "a.parquet", "");
    tables_put(TABLE_FOLDER, "notes.txt", "");
    tables_put(TABLE_FOLDER, "gone.parquet", "");
    tables_put(LOG, "a.parquet", "");
    assert_int_equal(symlink("../outside", "t/link"), 0);
    hr_buffer text = {0};
    static const char *const paths[] = {"../outside/a.parquet", "%2E%2E%2Foutside/a.parquet",
                                        "link/a.parquet",       "notes.txt",
                                        "_delta_log/a.parquet", "gone.parquet"};
    for (size_t i = 0; i < HR_COUNT_OF(paths); i++)
        hr_buffer_printf(&text, "{\"remove\":{\"path\":\"%s\"}}\n", paths[i]);
    hr_buffer_printf(&text, "{\"remove\":{\"path\":\"file://%s/outside/a.parquet\"}}\n",
                     (char *)*state);
    tables_put_commit(1, hr_buffer_terminate(&text));
    hr_buffer_free(&text);
    run_once(1, 1);
    assert_true(tables_exists("outside/a.parquet") && tables_exists("t/notes.txt") &&
                tables_exists(LOG "/a.parquet"));
    assert_false(tables_exists("t/gone.parquet"));
}

static void test_damaged_files(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES("delta.checkpointInterval", "5"));
    for (int64_t n = 1; n <= 10; n++) run_once(n, n);
    tables_put(LOG, "_last_checkpoint", "{\"version\":");
    tables_put(LOG, "00000000000000000010.checkpoint.parquet", "PAR1");
    check_holds_up_to(10);

    char name[HR_DELTA_NAME_SIZE];
    hr_delta_file_name((hr_delta_writer){1, 3}, 3, name);
    tables_put(TABLE_FOLDER, name, "not Parquet");
    assert_int_equal(unlink(LOG "/00000000000000000007.json"), 0);
    table_user user;
    assert_int_not_equal(tables_open(&user, NULL, 0, 0), HR_OK);
    check_contains(user.err.message, "can't read its checkpoint of version 10");
    tables_close(&user);

    /* Compaction goes around the file that it can't read. */
    tables_put_commit(7, "{\"commitInfo\":{}}");
    run_once(11, 18);
    check_ok(tables_open(&user, NULL, 0, 0), &user.err);
    assert_int_equal(user.snapshot.file_count, 2);
    tables_close(&user);
}

/* A long log is opened by its hint, without a listing. */
static void test_a_long_log(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES("quality", "bronze"));
    run_once(1, 10);
    run_once(11, 12);
    for (int i = 0; i < 1000; i++) {
        char path[256];
        (void)snprintf(path, sizeof path, LOG "/padding-%0200d", i);
        assert_int_equal(link(LOG "/00000000000000000000.json", path), 0);
    }
    check_holds_up_to(12);
    tables_put(LOG, "_last_checkpoint", "{\"version\":3}");
    check_holds_up_to(12);
    tables_put(LOG, "_last_checkpoint", "{\"version\":10}");
    assert_int_equal(unlink(LOG "/00000000000000000011.json"), 0);
    table_user user;
    assert_int_not_equal(tables_open(&user, NULL, 0, 0), HR_OK);
    check_contains(user.err.message, "00000000000000000011.json is missing");
    tables_close(&user);
}

/* ---- Faults, in the run whose commit sets off every chore ---- */

enum { BEFORE = 15, MOST_CRASHES = 256 };

static sim_disk *table_on_the_brink(void) {
    sim_disk *disk = sim_new();
    sim_mount(disk, (sim_script){0});
    tables_define(false, PROPERTIES(NO_RETENTION, "delta.checkpointInterval", "1"));
    run_once(1, BEFORE);
    sim_unmount();
    return disk;
}

static atomic_bool is_acknowledged;

static void try_last_run(void) {
    table_user user;
    is_acknowledged = false;
    if (tables_open(&user, NULL, 1, 100) == HR_OK)
        is_acknowledged = tables_append(&user, BEFORE + 1, false) == HR_OK;
    tables_close(&user);
}

static void check_survivor(sim_disk *disk, bool has_last) {
    sim_mount(disk, (sim_script){0});
    const table_totals totals = tables_total();
    assert_in_range(totals.rows, BEFORE + has_last, BEFORE + 1);
    assert_int_equal(totals.sum, totals.rows * (totals.rows + 1) / 2);
    sim_unmount();
    sim_free(disk);
}

typedef struct crashes {
    sim_disk *disks[MOST_CRASHES];
    bool has_last[MOST_CRASHES];
    size_t count;
} crashes;

static void keep_copy(void *context, const sim_disk *disk, HR_UNUSED const hr_io *io) {
    crashes *kept = context;
    if (kept->count == MOST_CRASHES) return;
    kept->has_last[kept->count] = is_acknowledged;
    kept->disks[kept->count++] = sim_copy(disk);
}

/* The simulated disk has no working folder, and a handle's path is absolute. */
static int enter_root(HR_UNUSED void **state) { return chdir("/"); }

static void test_power_loss_at_every_step(HR_UNUSED void **state) {
    sim_disk *disk = table_on_the_brink();
    crashes kept = {0};
    sim_mount(disk, (sim_script){.watch = keep_copy, .context = &kept});
    try_last_run();
    assert_int_equal(tables_count_names(TABLE_FOLDER, ".parquet"), 1);
    sim_unmount();
    assert_in_range(kept.count, 30, MOST_CRASHES - 1);
    model random = {.random = 1};
    for (size_t i = 0; i < kept.count; i++) {
        for (int way = 0; way < 3; way++) {
            sim_disk *copy = sim_copy(kept.disks[i]);
            sim_lose_power(copy, way == 0 ? NULL : &random);
            check_survivor(copy, kept.has_last[i]);
        }
        check_survivor(kept.disks[i], kept.has_last[i]);
    }
    sim_free(disk);
}

static void test_each_operation_failing(HR_UNUSED void **state) {
    sim_disk *start = table_on_the_brink();
    for (size_t failing = 1, operations = 1; failing <= operations; failing++) {
        sim_disk *disk = sim_copy(start);
        sim_mount(disk, (sim_script){failing});
        try_last_run();
        operations = sim_unmount();
        sim_lose_power(disk, NULL);
        check_survivor(disk, is_acknowledged);
    }
    sim_free(start);
}

static void test_allocations_failing(HR_UNUSED void **state) {
    sim_disk *start = table_on_the_brink();
    bool has_failed = true;
    for (size_t failing = 1; has_failed; failing += 1 + failing / 100) {
        sim_disk *disk = sim_copy(start);
        sim_mount(disk, (sim_script){0});
        allocator_install(failing, false);
        try_last_run();
        has_failed = allocator_remove();
        sim_unmount();
        check_survivor(disk, is_acknowledged);
    }
    sim_free(start);
}

#define IN_FOLDER(test) \
    cmocka_unit_test_setup_teardown(test, check_enter_folder, check_leave_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(test_short_runs_compact_and_a_lagging_reader_sees_each_row_once),
        IN_FOLDER(test_retention),
        IN_FOLDER(test_a_table_of_others_is_only_checkpointed),
        IN_FOLDER(test_an_overwritten_table_keeps_old_files_briefly),
        IN_FOLDER(test_only_orphans_are_swept),
        IN_FOLDER(test_a_log_cannot_have_other_files_deleted),
        IN_FOLDER(test_damaged_files),
        IN_FOLDER(test_a_long_log),
        cmocka_unit_test_setup(test_power_loss_at_every_step, enter_root),
        cmocka_unit_test_setup(test_each_operation_failing, enter_root),
        cmocka_unit_test_setup(test_allocations_failing, enter_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
