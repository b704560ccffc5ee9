/* State across restarts, in the situations where other engines have lost or leaked it. */
#include <stdio.h>
#include <stdlib.h>

#include "allocator.h"
#include "check.h"
#include "kernel/base/clock.h"
#include "trial.h"

#define SCREEN "CREATE SINK target USING console OPTIONS (format = 'json');"
#define FILES "CREATE SINK target USING json OPTIONS (path = '/out');"
#define EVENTS                                                                   \
    " FROM STREAM read_files('/in', format => 'json', maxFilesPerTrigger => 1, " \
    "schema => 'k STRING, n BIGINT, note STRING, ts TIMESTAMP') "
#define WATERMARK "WATERMARK ts DELAY OF INTERVAL 0 SECONDS "
#define FOLDER TRIAL_STORAGE "/flows/f"

static int set_up(void **state) {
    *state = sim_new();
    return 0;
}

static int tear_down(void **state) {
    sim_free(*state);
    return 0;
}

static void add_file(sim_disk *disk, const char *lines) {
    char path[32];
    int number = 0;
    do (void)snprintf(path, sizeof path, "/in/%04d.json", number++);
    while (sim_get(disk, path).data != NULL);
    sim_put(disk, path, hr_text_of(lines));
}

static void expect_rows(const char *sql, uint32_t workers, sim_disk *disk, const char *want) {
    char *rows = trial_sorted(trial_complete(sql, workers, disk));
    assert_string_equal(rows, want);
    free(rows);
    sim_lose_power(disk, NULL);
}

static void add_size(void *total, HR_UNUSED const char *path, hr_text contents) {
    *(size_t *)total += contents.size;
}

static size_t stored_bytes(const sim_disk *disk) {
    size_t total = 0;
    sim_walk(disk, FOLDER, add_size, &total);
    return total;
}

static void count_logs(void *count, HR_UNUSED const sim_disk *disk, const hr_io *io) {
    *(size_t *)count += io->op == HR_IO_OPEN && strstr(io->path, "/state-") != NULL;
}

static void test_unchanged_entry_outlasts_rewrites(void **state) {
    static const char sql[] = SCREEN "CREATE FLOW f AS UPDATE INTO target SELECT k, sum(n) AS n, "
                                     "max(note) = 'kept' AS is_kept" EVENTS "GROUP BY k";
    sim_disk *disk = *state;
    add_file(disk, "{\"k\":\"still\",\"n\":40,\"note\":\"kept\"}");
    hr_buffer busy = {0};
    hr_buffer_printf(&busy, "{\"k\":\"busy\",\"n\":1,\"note\":\"%020000d\"}", 0);
    size_t logs = 0;
    for (uint32_t round = 0; round < 6; round++) {
        for (int i = 0; i < 13; i++) add_file(disk, hr_buffer_terminate(&busy));
        trial run = {sql, 1 + round % 3, .script = {.watch = count_logs, .context = &logs}};
        check_ok(trial_run(&run, disk), &run.err);
        sim_lose_power(disk, NULL);
        assert_in_range(stored_bytes(disk), 20000, 150000);
    }
    hr_buffer_free(&busy);
    assert_in_range(logs, 10, 39);
    add_file(disk, "{\"k\":\"still\",\"n\":2}\n{\"k\":\"busy\",\"n\":1}");
    expect_rows(sql, 2, disk,
                "{\"k\":\"busy\",\"n\":79,\"is_kept\":false}\n"
                "{\"k\":\"still\",\"n\":42,\"is_kept\":true}\n");
}

enum { KEYS = 100000 };

static void expire_keys(sim_disk *disk, const char *query, uint64_t rows_out, size_t spare_bytes) {
    char sql[512];
    (void)snprintf(sql, sizeof sql,
                   "CREATE SINK target USING noop; CREATE FLOW f AS INSERT INTO target %s", query);
    trial run = {sql, 2};
    add_file(disk, "{\"n\":0,\"ts\":\"2024-01-01T00:00:00Z\"}");
    check_ok(trial_run(&run, disk), &run.err);
    const size_t first_stored = stored_bytes(disk), first_held = run.last_flow.state_bytes;

    hr_buffer lines = {0};
    for (int i = 1; i < KEYS; i++)
        hr_buffer_printf(&lines, "{\"n\":%d,\"ts\":\"2024-01-01T00:00:01Z\"}\n", i);
    add_file(disk, hr_buffer_terminate(&lines));
    hr_buffer_free(&lines);
    check_ok(trial_run(&run, disk), &run.err);
    assert_int_equal(run.last_flow.state_rows, KEYS);
    assert_true(stored_bytes(disk) > 16 * KEYS);

    add_file(disk, "{\"n\":0,\"ts\":\"2024-01-01T00:05:00Z\"}");
    check_ok(trial_run(&run, disk), &run.err);
    assert_int_equal(run.last_flow.rows_out, rows_out);
    assert_in_range(run.last_flow.state_bytes, first_held, first_held + spare_bytes);
    /* The names of two more files are all that is new. */
    assert_in_range(stored_bytes(disk), 1, first_stored + 256);
    sim_free(disk);
}

#define COUNTS "SELECT n, count(*)" EVENTS WATERMARK "GROUP BY n, "

static void test_expired_keys_leave_nothing(void **state) {
    expire_keys(sim_copy(*state), COUNTS "window(ts, '1 minute')", KEYS, 0);
    expire_keys(sim_copy(*state), COUNTS "window(ts, '3 minutes', '1 minute')", 3 * KEYS, 0);
    expire_keys(sim_copy(*state), COUNTS "session_window(ts, '1 minute')", KEYS, 4096);
    /* The last row shares a chunk with some that have expired. */
    expire_keys(sim_copy(*state),
                "SELECT DISTINCT n, ts" EVENTS "WATERMARK ts DELAY OF INTERVAL 1 MINUTE", 1,
                512 << 10);
}

#define TIMES \
    "(SELECT k, timestamp_micros(n) AS ts" EVENTS ") WATERMARK ts DELAY OF INTERVAL 1 HOUR "

/* Both keep the rows at the end of time and without one. The first instant is late. */
static void test_kept_rows_at_the_ends_of_time(void **state) {
    static const char sql[] =
        SCREEN "CREATE FLOW f AS INSERT INTO target SELECT unix_micros(a.ts) AS n FROM (SELECT "
               "DISTINCT ON (k, ts) WITHIN WATERMARK * FROM " TIMES ") a "
               "JOIN " TIMES "b ON a.k <=> b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 0 SECONDS";
    for (uint32_t workers = 1; workers <= 3; workers++) {
        add_file(*state, "{\"n\":9223372036854775807}\n{\"n\":-9223372036854775808}\n{}");
        expect_rows(sql, workers, *state, "{\"n\":9223372036854775807}\n");
    }
}

static void test_unchanged_session_outlasts_rewrites(void **state) {
    static const char sql[] = SCREEN "CREATE FLOW f AS INSERT INTO target SELECT k, sum(n) AS n, "
                                     "length(max(note)) AS size" EVENTS WATERMARK
                                     "GROUP BY k, session_window(ts, '1 minute')";
    add_file(*state, "{\"n\":40,\"ts\":60}");
    hr_buffer busy = {0};
    hr_buffer_printf(&busy, "{\"k\":\"busy\",\"n\":1,\"note\":\"%020000d\",\"ts\":70}", 0);
    for (uint32_t workers = 1; workers <= 3; workers++) {
        for (int i = 0; i < 13; i++) add_file(*state, hr_buffer_terminate(&busy));
        expect_rows(sql, workers, *state, "");
        assert_in_range(stored_bytes(*state), 20000, 150000);
    }
    hr_buffer_free(&busy);
    add_file(*state, "{\"n\":2,\"ts\":120}\n{\"k\":\"last\",\"ts\":999}");
    expect_rows(sql, 2, *state, "{\"k\":\"busy\",\"n\":39,\"size\":20000}\n{\"n\":42}\n");
}

/* The row at the end of time is from the future, so it moves no watermark and stays open. */
static void test_final_rows_at_the_ends_of_time(void **state) {
    static const char *const windows[] = {"session_window(ts, '1 hour')",
                                          "window(ts, '2 hours', '1 hour')"};
    for (size_t i = 0; i < HR_COUNT_OF(windows); i++) {
        char sql[512];
        (void)snprintf(sql, sizeof sql,
                       SCREEN "CREATE FLOW f AS INSERT INTO target SELECT k, count(*) AS c FROM "
                              "(SELECT k, timestamp_micros(n) AS ts" EVENTS ") " WATERMARK
                              "GROUP BY k, %s",
                       windows[i]);
        sim_disk *disk = sim_copy(*state);
        for (uint32_t workers = 1; workers <= 2; workers++) {
            add_file(disk,
                     "{\"n\":9223372036854775807}\n{\"n\":-9223372036854775808}\n{}\n{\"n\":5}");
            expect_rows(sql, workers, disk, "");
        }
        add_file(disk, "{\"n\":99000000000}");
        expect_rows(sql, 3, disk, i == 0 ? "{\"c\":2}\n" : "{\"c\":2}\n{\"c\":2}\n");
        sim_free(disk);
    }
}

/* Such a window takes more room in the log than in memory, and so must not look like bloat. */
static void test_many_empty_windows_are_saved_once(void **state) {
    static const char sql[] =
        "CREATE SINK target USING noop;"
        "CREATE FLOW f AS INSERT INTO target SELECT window.start "
        "FROM (SELECT CAST(n AS TIMESTAMP) AS ts" EVENTS ") WATERMARK ts DELAY OF INTERVAL 1 DAY "
        "GROUP BY window(ts, '1 second')";
    hr_buffer lines = {0};
    for (int i = 0; i < 30000; i++) hr_buffer_printf(&lines, "{\"n\":%d}\n", i);
    add_file(*state, hr_buffer_terminate(&lines));
    hr_buffer_free(&lines);
    trial run = {sql};
    check_ok(trial_run(&run, *state), &run.err);
    assert_int_equal(run.last_flow.state_rows, 30000);
    assert_in_range(run.last_flow.epochs, 1, 2);
}

static void test_nulls_are_restored(void **state) {
    static const char sql[] =
        SCREEN "CREATE FLOW f AS UPDATE INTO target SELECT k, count(*) AS c, sum(n) AS n, "
               "min(note) AS note, max(ts) AS ts" EVENTS "GROUP BY k";
    add_file(*state, "{}\n{\"k\":\"\",\"note\":\"\"}");
    expect_rows(sql, 1, *state, "{\"c\":1}\n{\"k\":\"\",\"c\":1,\"note\":\"\"}\n");
    add_file(*state, "{}\n{\"k\":\"\",\"note\":\"a\"}");
    expect_rows(sql, 3, *state, "{\"c\":2}\n{\"k\":\"\",\"c\":2,\"note\":\"\"}\n");
    add_file(*state, "{\"n\":-1,\"note\":\"z\"}");
    expect_rows(sql, 2, *state, "{\"c\":3,\"n\":-1,\"note\":\"z\"}\n");
}

static void test_ends_of_time_are_restored(void **state) {
    static const struct {
        const char *grouping;
        size_t groups; /* That a row at either end, and one without a time, are in together. */
    } cases[] = {
        {"GROUP BY window(ts, '1 hour')", 2},
        {"GROUP BY window(ts, '3 hours', '1 hour')", 6},
        {"GROUP BY ts", 3},
        /* The first instant is behind the watermark from the start. */
        {WATERMARK "GROUP BY window(ts, '3 hours', '1 hour')", 3},
        {WATERMARK "GROUP BY ts", 2},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        char sql[512], want[256];
        (void)snprintf(sql, sizeof sql,
                       SCREEN "CREATE FLOW f%zu AS UPDATE INTO target SELECT count(*) AS c FROM "
                              "(SELECT timestamp_micros(n) AS ts" EVENTS ") %s",
                       i, cases[i].grouping);
        sim_disk *disk = sim_copy(*state);
        for (uint32_t count = 1; count <= 3; count++) {
            add_file(disk, "{\"n\":9223372036854775807}\n{\"n\":-9223372036854775808}\n{}");
            for (size_t group = 0; group < cases[i].groups; group++)
                (void)snprintf(want + 8 * group, 32, "{\"c\":%u}\n", count);
            expect_rows(sql, count, disk, want);
        }
        sim_free(disk);
    }
}

static void test_row_from_the_future_makes_no_other_late(void **state) {
    static const char sql[] = SCREEN
        "CREATE FLOW f AS INSERT INTO target SELECT window.start, count(*) AS c" EVENTS WATERMARK
        "GROUP BY window(ts, '1 minute')";
    add_file(*state, "{\"ts\":\"2099-01-01T00:00:00Z\"}");
    for (int i = 0; i < 10; i++) {
        add_file(*state, "{\"ts\":\"2024-01-01T00:00:30Z\"}");
        if (i % 5 == 4) expect_rows(sql, 2, *state, "");
    }
    add_file(*state, "{\"ts\":\"2024-01-01T00:01:00Z\"}");
    expect_rows(sql, 1, *state, "{\"start\":\"2024-01-01T00:00:00.000Z\",\"c\":10}\n");
}

#define ALLOCATING(window)                                     \
    FILES "CREATE FLOW f AS INSERT INTO target SELECT " window \
          ".start, k, max(note) AS note, sum(n) AS n" EVENTS WATERMARK "GROUP BY k, " window

static void fail_each_allocation(const sim_disk *before, const char *allocating) {
    sim_disk *disk = sim_copy(before);
    trial_complete(allocating, 1, disk);
    char *want = trial_rows(disk, "/out");
    check_contains(want, "\"note\":\"first\"");
    sim_free(disk);
    bool has_failed = true;
    for (size_t failing = 1; has_failed; failing++) {
        disk = sim_copy(before);
        trial run = {allocating, 2};
        allocator_install(failing, failing % 3 == 0);
        const hr_status status = trial_run(&run, disk);
        has_failed = allocator_remove();
        if (status != HR_OK && (status != HR_ERR_MEMORY || !has_failed))
            fail_msg("with allocation %zu failing: %s", failing, run.err.message);
        if (status != HR_OK) trial_complete(allocating, 1, disk);
        char *rows = trial_rows(disk, "/out");
        if (strcmp(rows, want) != 0) fail_msg("with allocation %zu failing: %s", failing, rows);
        free(rows);
        sim_free(disk);
    }
    free(want);
}

static void fail_before_and_after_a_restore(sim_disk *disk, const char *allocating) {
    add_file(disk, "{\"k\":\"a\",\"n\":1,\"note\":\"first\",\"ts\":\"2024-01-01T00:00:00Z\"}\n"
                   "{\"k\":\"b\",\"n\":2,\"note\":\"other\",\"ts\":\"2024-01-01T00:01:00Z\"}");
    fail_each_allocation(disk, allocating);
    trial_complete(allocating, 3, disk);
    add_file(disk, "{\"k\":\"a\",\"n\":4,\"note\":\"next\",\"ts\":\"2024-01-01T00:01:10Z\"}\n"
                   "{\"k\":\"b\",\"n\":3,\"note\":\"far\",\"ts\":\"2024-01-01T00:02:30Z\"}\n"
                   "{\"k\":\"b\",\"n\":5,\"note\":\"bridge\",\"ts\":\"2024-01-01T00:01:45Z\"}\n"
                   "{\"k\":\"c\",\"n\":8,\"note\":\"last\",\"ts\":\"2024-01-01T00:09:00Z\"}");
    fail_each_allocation(disk, allocating);
    sim_free(disk);
}

static void test_each_allocation_may_fail(void **state) {
    fail_before_and_after_a_restore(sim_copy(*state),
                                    ALLOCATING("window(ts, '2 minutes', '1 minute')"));
    fail_before_and_after_a_restore(sim_copy(*state), ALLOCATING("session_window(ts, '1 minute')"));
}

#define ON_A_DISK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_A_DISK(test_unchanged_entry_outlasts_rewrites),
        ON_A_DISK(test_expired_keys_leave_nothing),
        ON_A_DISK(test_unchanged_session_outlasts_rewrites),
        ON_A_DISK(test_kept_rows_at_the_ends_of_time),
        ON_A_DISK(test_final_rows_at_the_ends_of_time),
        ON_A_DISK(test_many_empty_windows_are_saved_once),
        ON_A_DISK(test_nulls_are_restored),
        ON_A_DISK(test_ends_of_time_are_restored),
        ON_A_DISK(test_row_from_the_future_makes_no_other_late),
        ON_A_DISK(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
