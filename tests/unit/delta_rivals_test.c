/* delta_rivals_test.c: processes that write and maintain one table. Each is a handle of its own. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "delta_tables.h"
#include "io/delta/cleanup.h"
#include "io/delta/compaction.h"
#include "io/delta/layout.h"

#define LOG TABLE_FOLDER "/_delta_log"
#define PROPERTIES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* The tests then do the chores themselves, at the moments that they choose. */
#define NO_CHORES "delta.autoOptimize.autoCompact", "false", "delta.checkpointInterval", "100000"

enum { MERGED_FILES = 16 };

static void append_rows(uint64_t id, int64_t first, int64_t last) {
    table_user user;
    check_ok(tables_open(&user, NULL, id, (uint64_t)first), &user.err);
    for (int64_t n = first; n <= last; n++) check_ok(tables_append(&user, n, false), &user.err);
    tables_close(&user);
}

static table_totals check_holds_up_to(int64_t last) {
    const table_totals totals = tables_total();
    assert_int_equal(totals.rows, last);
    assert_int_equal(totals.sum, last * (last + 1) / 2);
    return totals;
}

/* With the removed files loaded, as maintenance has them, but without its thread. */
static void open_maintainer(table_user *user) {
    check_ok(tables_open(user, NULL, 0, 0), &user->err);
    check_ok(hr_delta_prepare(user->table, user->disk, tables_schema(), NULL, false, &user->arena,
                              &user->snapshot, &user->err),
             &user->err);
}

static hr_delta_round compact_through(int64_t (*call)(const hr_io *io)) {
    table_user user;
    open_maintainer(&user);
    hr_buffer unreadable = {0};
    hr_delta_round outcome;
    hr_io_simulate(call);
    const hr_status status =
        hr_delta_compact(user.table, user.disk, &unreadable, &outcome, &user.err);
    hr_io_simulate(NULL);
    check_ok(status, &user.err);
    tables_close(&user);
    return outcome;
}

static void fill_for_compaction(void) {
    tables_define(false, PROPERTIES(NO_CHORES));
    append_rows(1, 1, MERGED_FILES);
}

static bool is_draft(const hr_io *io) {
    return io->op == HR_IO_OPEN && strstr(io->path, HR_DELTA_DRAFT_PREFIX) != NULL;
}

/* ---- Commits ---- */

static int races_to_lose, drafts;

static int64_t lose_races(const hr_io *io) {
    if (io->op == HR_IO_SYNC) return 0;
    drafts += is_draft(io);
    if (io->op == HR_IO_LINK && races_to_lose-- > 0) {
        FILE *rival = fopen(io->new_path, "wxe");
        assert_true(rival != NULL && fputs("{\"commitInfo\":{}}\n", rival) >= 0);
        assert_int_equal(fclose(rival), 0);
    }
    return hr_io_call(io);
}

static void test_any_number_of_races_is_lost_with_one_draft(HR_UNUSED void **state) {
    fill_for_compaction();
    races_to_lose = 1500;
    assert_int_equal(compact_through(lose_races), HR_DELTA_ROUND_WORKED);
    assert_int_equal(drafts, 1);
    assert_int_equal(check_holds_up_to(MERGED_FILES).version, MERGED_FILES + 1500 + 1);
}

static void test_a_name_that_is_taken_by_no_commit(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES(NO_CHORES));
    table_user user;
    open_maintainer(&user);
    assert_int_equal(symlink("nowhere", LOG "/00000000000000000001.json"), 0);
    assert_int_equal(tables_append(&user, 1, false), HR_ERR_IO);
    check_contains(user.err.message, "00000000000000000001.json is taken, but not by a commit");
    tables_close(&user);
}

static int64_t repeat_links(const hr_io *io) {
    if (io->op == HR_IO_LINK) (void)hr_io_call(io);
    return hr_io_call(io);
}

static void test_a_link_that_nfs_repeats(HR_UNUSED void **state) {
    fill_for_compaction();
    assert_int_equal(compact_through(repeat_links), HR_DELTA_ROUND_WORKED);
    assert_int_equal(check_holds_up_to(MERGED_FILES).files, 1);
}

static bool is_cached;

/* As NFS does: a name that was missing stays so until its folder is opened. */
static int64_t hide_first_commit(const hr_io *io) {
    if (io->op == HR_IO_OPEN && (io->flags & O_DIRECTORY) != 0) is_cached = false;
    const bool hides = is_cached && io->op == HR_IO_STAT && strstr(io->path, "01.json") != NULL;
    return hides ? -ENOENT : hr_io_call(io);
}

static void test_a_new_owner_sees_commits_from_another_machine(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES(NO_CHORES));
    table_user user;
    open_maintainer(&user);
    append_rows(1, 1, 1);
    is_cached = true;
    hr_io_simulate(hide_first_commit);
    const hr_status status = hr_delta_prepare(user.table, user.disk, tables_schema(), NULL, false,
                                              &user.arena, &user.snapshot, &user.err);
    hr_io_simulate(NULL);
    check_ok(status, &user.err);
    assert_int_equal(user.snapshot.version, 1);
    tables_close(&user);
}

/* ---- Maintenance ---- */

static void test_a_flow_that_has_moved_away_keeps_its_files(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES(NO_CHORES));
    table_user former, next;
    open_maintainer(&former);
    assert_int_equal(mkdir("term", 0777), 0);
    check_ok(
        hr_delta_claim(former.table, (hr_delta_writer){1, 1, .is_tidy = true}, "term", &former.err),
        &former.err);
    assert_int_equal(rmdir("term"), 0);
    check_ok(tables_open(&next, NULL, 1, 2), &next.err);
    hr_delta_file file;
    check_ok(tables_write(&next, 1, &file), &next.err);
    check_ok(hr_delta_sweep(former.table, former.disk, &former.err), &former.err);
    assert_int_equal(tables_count_names(TABLE_FOLDER, file.path), 1);
    tables_close(&next);
    tables_close(&former);
}

static void (*while_frozen)(void);

static int64_t freeze_before_draft(const hr_io *io) {
    if (is_draft(io)) {
        hr_io_simulate(NULL);
        while_frozen();
    }
    return hr_io_call(io);
}

static void compact_first(void) { assert_int_equal(compact_through(NULL), HR_DELTA_ROUND_WORKED); }

static void test_two_compactions_of_the_same_files(HR_UNUSED void **state) {
    fill_for_compaction();
    while_frozen = compact_first;
    assert_int_equal(compact_through(freeze_before_draft), HR_DELTA_ROUND_BEATEN);
    assert_int_equal(check_holds_up_to(MERGED_FILES).files, 1);
    assert_int_equal(tables_count_names(TABLE_FOLDER, ".parquet"), MERGED_FILES + 1);
}

static void sweep_days_later(void) {
    table_user user;
    open_maintainer(&user);
    hr_buffer names = {.arena = &user.arena};
    check_ok(hr_disk_list(user.disk, TABLE_FOLDER, &names, &user.err), &user.err);
    HR_FOR_EACH_NAME (name, &names)
        assert_int_equal(utimensat(AT_FDCWD, hr_arena_printf(&user.arena, TABLE_FOLDER "/%s", name),
                                   (const struct timespec[]){{1000}, {1000}}, 0),
                         0);
    check_ok(hr_delta_sweep(user.table, user.disk, &user.err), &user.err);
    assert_int_equal(tables_count_names(TABLE_FOLDER, ".parquet"), MERGED_FILES);
    tables_close(&user);
}

static void test_a_compaction_whose_file_was_swept(HR_UNUSED void **state) {
    fill_for_compaction();
    const uint64_t content = tables_total().content;
    while_frozen = sweep_days_later;
    assert_int_equal(compact_through(freeze_before_draft), HR_DELTA_ROUND_BEATEN);
    assert_int_equal(check_holds_up_to(MERGED_FILES).content, content);
}

static void test_writers_share_checkpoints(HR_UNUSED void **state) {
    tables_define(false, PROPERTIES("delta.checkpointInterval", "5"));
    table_user slow;
    open_maintainer(&slow);
    append_rows(1, 1, 5);
    check_ok(tables_append(&slow, 6, false), &slow.err);
    tables_close(&slow);
    assert_int_equal(tables_count_names(LOG, "checkpoint.parquet"), 1);
    check_holds_up_to(6);
}

#define IN_FOLDER(test) \
    cmocka_unit_test_setup_teardown(test, check_enter_folder, check_leave_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(test_any_number_of_races_is_lost_with_one_draft),
        IN_FOLDER(test_a_name_that_is_taken_by_no_commit),
        IN_FOLDER(test_a_link_that_nfs_repeats),
        IN_FOLDER(test_a_new_owner_sees_commits_from_another_machine),
        IN_FOLDER(test_a_flow_that_has_moved_away_keeps_its_files),
        IN_FOLDER(test_two_compactions_of_the_same_files),
        IN_FOLDER(test_a_compaction_whose_file_was_swept),
        IN_FOLDER(test_writers_share_checkpoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
