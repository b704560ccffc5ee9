/* headrace.h, as a host uses it. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "allocator.h"
#include "check.h"

#define PATIENCE_MS 60000
#define UNUSED __attribute__((unused))

static const char totals[] = "SELECT concat('k', CAST(id % 2 AS STRING)) AS k, sum(id) AS total "
                             "FROM range(${rows}) WHERE id > 0 GROUP BY 1";
static const char endless[] =
    "CREATE SINK screen USING console OPTIONS (format = 'json');"
    "CREATE FLOW ticks OPTIONS ('pipelines.trigger' = 'RealTime') AS "
    "INSERT INTO screen SELECT value FROM STREAM rate(rowsPerSecond => 200)";

/* One engine and what it has said. */
typedef struct host {
    hr_engine *engine;
    hr_error err;
    uint32_t workers;
    pthread_mutex_t lock; /* Guards `printed`. A test holds it to stall the printing. */
    char printed[1024];   /* The start of it. */
    size_t printed_size;
    atomic_size_t lines, errors_logged;
    bool refuses_print;
} host;

#define HOST(...) \
    { .lock = PTHREAD_MUTEX_INITIALIZER, __VA_ARGS__ }

static bool print(void *context, const char *text, size_t size) {
    host *self = context;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < size; i++) {
        if (self->printed_size + 1 < sizeof self->printed)
            self->printed[self->printed_size++] = text[i];
        if (text[i] == '\n') self->lines++;
    }
    pthread_mutex_unlock(&self->lock);
    return !self->refuses_print;
}

static void log_message(void *context, hr_log_level level, UNUSED const char *message) {
    if (level == HR_LOG_ERROR) ((host *)context)->errors_logged++;
}

static const hr_module modules[] = {hr_register_operators, hr_register_io};

static hr_status open_engine(host *self) {
    const hr_engine_config config = {modules, 2, {self, log_message, print}, self->workers};
    return hr_engine_open(&config, &self->engine, &self->err);
}

static hr_status declare(host *self, const char *sql) {
    return hr_engine_declare(self->engine, "host.sql", sql, strlen(sql), &self->err);
}

static hr_status start_query(host *self, const char *sql, const char *rows,
                             hr_print_format format) {
    hr_status status = open_engine(self);
    if (status == HR_OK) status = hr_engine_set(self->engine, "rows", rows, &self->err);
    if (status == HR_OK)
        status = hr_engine_query(self->engine, sql, strlen(sql), format, &self->err);
    const char *plan = NULL;
    if (status == HR_OK) status = hr_engine_explain(self->engine, &plan, &self->err);
    return status == HR_OK ? hr_engine_start(self->engine, &self->err) : status;
}

static hr_status finish(host *self) {
    assert_true(hr_engine_wait(self->engine, PATIENCE_MS));
    return hr_engine_result(self->engine, &self->err);
}

static hr_flow_metrics metrics_of(const host *self) {
    hr_flow_metrics metrics;
    hr_engine_flow_metrics(self->engine, 0, &metrics);
    return metrics;
}

static void start_endless(host *self) {
    check_ok(open_engine(self), &self->err);
    check_ok(declare(self, endless), &self->err);
    check_ok(hr_engine_start(self->engine, &self->err), &self->err);
}

static void wait_for_lines(const host *self, size_t lines) {
    for (int waited_ms = 0; self->lines < lines && waited_ms < PATIENCE_MS; waited_ms++)
        assert_false(hr_engine_wait(self->engine, 1));
    assert_true(self->lines >= lines);
}

static void test_engines_run_side_by_side(UNUSED void **state) {
    host streaming = HOST(.workers = 1);
    start_endless(&streaming);
    host hosts[] = {HOST(.workers = 1), HOST(.workers = 2), HOST(.workers = 4)};
    for (int i = 0; i < 3; i++) {
        char rows[16];
        (void)snprintf(rows, sizeof rows, "%d", 2000 * (i + 1));
        check_ok(start_query(&hosts[i], totals, rows, HR_PRINT_JSON), &hosts[i].err);
    }
    for (int i = 0; i < 3; i++) {
        check_ok(finish(&hosts[i]), &hosts[i].err);
        const int odd_numbers = 1000 * (i + 1);
        char want[64];
        (void)snprintf(want, sizeof want, "{\"k\":\"k1\",\"total\":%d}\n",
                       odd_numbers * odd_numbers);
        check_contains(hosts[i].printed, want);
        const hr_flow_metrics metrics = metrics_of(&hosts[i]);
        assert_int_equal(metrics.state, HR_FLOW_DONE);
        assert_int_equal(metrics.rows_in, 2 * odd_numbers);
        assert_int_equal(metrics.rows_out, 2);
        hr_engine_close(hosts[i].engine);
    }
    wait_for_lines(&streaming, streaming.lines + 1);
    hr_engine_close(streaming.engine);
}

static void *stop_engine(void *engine) {
    hr_engine_stop(engine);
    return NULL;
}

static void test_stop_from_another_thread_delivers_what_was_read(UNUSED void **state) {
    host self = HOST(.workers = 2);
    start_endless(&self);
    wait_for_lines(&self, 5);
    assert_int_equal(hr_engine_flow_count(self.engine), 1);
    assert_string_equal(metrics_of(&self).name, "ticks");
    assert_int_equal(metrics_of(&self).state, HR_FLOW_RUNNING);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, stop_engine, self.engine), 0);
    check_ok(finish(&self), &self.err);
    pthread_join(thread, NULL);
    assert_int_equal(metrics_of(&self).rows_in, self.lines);
    hr_engine_stop(self.engine);
    assert_true(hr_engine_wait(self.engine, 0));
    hr_engine_close(self.engine);
}

static void test_close_at_any_stage_frees_everything(UNUSED void **state) {
    hr_engine_close(NULL);
    for (int stage = 0; stage < 20; stage++) {
        allocator_install(0, false);
        host self = HOST(.workers = 2);
        check_ok(open_engine(&self), &self.err);
        if (stage >= 1) check_ok(declare(&self, endless), &self.err);
        if (stage >= 2) check_ok(hr_engine_validate(self.engine, &self.err), &self.err);
        if (stage >= 3) check_ok(hr_engine_start(self.engine, &self.err), &self.err);
        if (stage >= 4) usleep((useconds_t)(stage - 4) * 100);
        hr_engine_close(self.engine);
        allocator_remove();
    }
}

static void test_calls_out_of_order_are_refused(UNUSED void **state) {
    host self = HOST(.workers = HR_MAX_WORKERS + 1);
    assert_int_equal(open_engine(&self), HR_ERR_USAGE);
    self.workers = 1;
    check_ok(open_engine(&self), &self.err);
    check_ok(declare(&self, endless), &self.err);
    check_ok(hr_engine_validate(self.engine, &self.err), &self.err);
    check_ok(hr_engine_validate(self.engine, &self.err), &self.err);
    assert_int_equal(declare(&self, "CREATE SINK late USING noop"), HR_ERR_USAGE);
    assert_int_equal(hr_engine_query(self.engine, "SELECT 1", 8, HR_PRINT_JSON, &self.err),
                     HR_ERR_USAGE);
    assert_int_equal(hr_engine_set(self.engine, "k", "v", &self.err), HR_ERR_USAGE);
    assert_true(hr_engine_wait(self.engine, -1)); /* Nothing runs, so it must not hang. */
    check_ok(hr_engine_start(self.engine, &self.err), &self.err);
    assert_int_equal(hr_engine_start(self.engine, &self.err), HR_ERR_USAGE);
    wait_for_lines(&self, 1);
    hr_engine_close(self.engine);
}

static void test_stop_before_start_is_kept(UNUSED void **state) {
    host self = HOST(.workers = 1);
    check_ok(open_engine(&self), &self.err);
    check_ok(declare(&self, endless), &self.err);
    hr_engine_stop(self.engine);
    check_ok(hr_engine_start(self.engine, &self.err), &self.err);
    check_ok(finish(&self), &self.err);
    hr_engine_close(self.engine);
}

static void test_invalid_pipeline_never_starts(UNUSED void **state) {
    host self = HOST(.workers = 1);
    check_ok(open_engine(&self), &self.err);
    check_ok(declare(&self, "CREATE SINK s USING noop;\n"
                            "CREATE FLOW f AS INSERT INTO s\n"
                            "SELECT valeu FROM STREAM rate()"),
             &self.err);
    assert_int_equal(hr_engine_validate(self.engine, &self.err), HR_ERR_QUERY);
    assert_string_equal(self.err.file, "host.sql");
    assert_int_equal(self.err.line, 3);
    assert_int_equal(self.err.column, 8);
    check_contains(self.err.hint, "value");
    assert_int_not_equal(hr_engine_start(self.engine, &self.err), HR_OK);
    hr_engine_close(self.engine);
}

static void test_host_may_have_no_callbacks(UNUSED void **state) {
    host self = HOST(.workers = 0);
    check_ok(hr_engine_open(&(hr_engine_config){modules, 2}, &self.engine, &self.err), &self.err);
    const char unterminated[] = {'S', 'E', 'L', 'E', 'C', 'T', ' ', '1'};
    check_ok(
        hr_engine_query(self.engine, unterminated, sizeof unterminated, HR_PRINT_TABLE, &self.err),
        &self.err);
    check_ok(hr_engine_start(self.engine, &self.err), &self.err);
    check_ok(finish(&self), &self.err);
    assert_int_equal(metrics_of(&self).rows_out, 1);
    hr_engine_close(self.engine);
}

static void test_refused_print_fails_the_flow(UNUSED void **state) {
    static const char *const queries[] = {"SELECT 1", "SELECT * FROM range(0)",
                                          "SELECT * FROM range(1000000000000)"};
    for (int i = 0; i < 6; i++) {
        const hr_print_format format = i < 3 ? HR_PRINT_TABLE : HR_PRINT_JSON;
        const bool prints = i != 4;
        host self = HOST(.workers = 2, .refuses_print = true);
        check_ok(start_query(&self, queries[i % 3], "0", format), &self.err);
        assert_int_equal(finish(&self), prints ? HR_ERR_IO : HR_OK);
        assert_int_equal(metrics_of(&self).state, prints ? HR_FLOW_FAILED : HR_FLOW_DONE);
        assert_int_equal(self.errors_logged, prints);
        hr_engine_close(self.engine);
    }
}

static void test_stalled_print_holds_back_its_own_flow_only(UNUSED void **state) {
    host self = HOST(.workers = 1);
    pthread_mutex_lock(&self.lock);
    check_ok(open_engine(&self), &self.err);
    check_ok(declare(&self, "CREATE SINK screen USING console OPTIONS (format = 'json');"
                            "CREATE SINK nowhere USING noop;"
                            "CREATE FLOW loud AS INSERT INTO screen "
                            "SELECT value FROM STREAM rate(rowsPerSecond => 200000);"
                            "CREATE FLOW quiet AS INSERT INTO nowhere "
                            "SELECT value FROM STREAM rate(rowsPerSecond => 20000000)"),
             &self.err);
    check_ok(hr_engine_start(self.engine, &self.err), &self.err);
    hr_flow_metrics quiet = {0};
    for (int waited_ms = 0; quiet.state != HR_FLOW_DONE && waited_ms < PATIENCE_MS; waited_ms++) {
        hr_engine_wait(self.engine, 1);
        hr_engine_flow_metrics(self.engine, 1, &quiet);
    }
    const uint64_t read_while_stalled = metrics_of(&self).rows_in;
    pthread_mutex_unlock(&self.lock);
    assert_int_equal(quiet.state, HR_FLOW_DONE);
    assert_in_range(read_while_stalled, 0, 100000);
    check_ok(finish(&self), &self.err);
    assert_int_equal(self.lines, 200000);
    hr_engine_close(self.engine);
}

static void fail_each_allocation(const char *query, hr_print_format format, const char *want,
                                 bool for_good) {
    bool failed = true;
    for (size_t failing = 1; failed; failing++) {
        allocator_install(failing, for_good);
        host self = HOST(.workers = 2);
        hr_status status = start_query(&self, query, "2000", format);
        if (status == HR_OK) status = finish(&self);
        hr_engine_close(self.engine);
        failed = allocator_remove();
        if (status == HR_OK)
            check_contains(self.printed, want);
        else if (status != HR_ERR_MEMORY || !failed)
            fail_msg("with allocation %zu failing: %s", failing, self.err.message);
    }
}

static void test_each_allocation_may_fail(UNUSED void **state) {
    fail_each_allocation(totals, HR_PRINT_JSON, "{\"k\":\"k1\",\"total\":1000000}\n", false);
    fail_each_allocation(totals, HR_PRINT_TABLE, "|k1 |1000000|\n", false);
    fail_each_allocation(totals, HR_PRINT_TABLE, "|k1 |1000000|\n", true);
    fail_each_allocation(
        "SELECT max(string(id)) OVER (ORDER BY id RANGE 40 PRECEDING) AS top, "
        "lag(id, 1, 0) OVER (ORDER BY id) AS n FROM range(1100) ORDER BY n DESC LIMIT 1",
        HR_PRINT_JSON, "{\"top\":\"1099\",\"n\":1098}\n", false);
}

static const char counts[] = "CREATE SINK s USING noop;"
                             "CREATE TEMPORARY VIEW v AS FROM STREAM rate(rowsPerSecond => 5);"
                             "CREATE FLOW f AS UPDATE INTO s "
                             "SELECT count(*) AS n, max(CAST(value AS STRING)) AS m FROM STREAM v";

static hr_status inspect(host *self) {
    const char *text = NULL;
    bool has_state = false;
    hr_status status = open_engine(self);
    if (status == HR_OK) status = hr_engine_status(self->engine, HR_PRINT_TABLE, &text, &self->err);
    if (status == HR_OK) check_contains(text, "rows: 5 in, 1 out");
    if (status == HR_OK) status = hr_engine_status(self->engine, HR_PRINT_JSON, &text, &self->err);
    if (status == HR_OK) check_contains(text, "\"state_rows\":1,");
    if (status == HR_OK)
        status = hr_engine_query_state(self->engine, "f", HR_PRINT_JSON, &has_state, &self->err);
    if (status == HR_OK) assert_true(has_state);
    if (status == HR_OK) status = hr_engine_start(self->engine, &self->err);
    return status == HR_OK ? finish(self) : status;
}

static void test_status_and_state_need_no_lock_and_survive_failed_allocations(UNUSED void **state) {
    host owner = HOST(.workers = 2);
    check_ok(open_engine(&owner), &owner.err);
    check_ok(declare(&owner, counts), &owner.err);
    check_ok(hr_engine_start(owner.engine, &owner.err), &owner.err);
    check_ok(finish(&owner), &owner.err);
    host rival = HOST(.workers = 1);
    check_ok(open_engine(&rival), &rival.err);
    assert_int_equal(hr_engine_reset(rival.engine, "f", &rival.err), HR_ERR_IO);
    hr_engine_close(rival.engine);
    check_ok(inspect(&rival), &rival.err);
    hr_engine_close(rival.engine);
    hr_engine_close(owner.engine);

    bool failed = true;
    for (size_t failing = 1; failed; failing++) {
        allocator_install(failing, false);
        host self = HOST(.workers = 2);
        const hr_status status = inspect(&self);
        hr_engine_close(self.engine);
        failed = allocator_remove();
        if (status == HR_OK)
            assert_string_equal(self.printed, "{\"n\":5,\"m\":\"4\"}\n");
        else if (status != HR_ERR_MEMORY || !failed)
            fail_msg("with allocation %zu failing: %s", failing, self.err.message);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, check_enter_folder, check_leave_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_status_and_state_need_no_lock_and_survive_failed_allocations),
        TEST(test_engines_run_side_by_side),
        TEST(test_stop_from_another_thread_delivers_what_was_read),
        TEST(test_close_at_any_stage_frees_everything),
        TEST(test_calls_out_of_order_are_refused),
        TEST(test_stop_before_start_is_kept),
        TEST(test_invalid_pipeline_never_starts),
        TEST(test_host_may_have_no_callbacks),
        TEST(test_refused_print_fails_the_flow),
        TEST(test_stalled_print_holds_back_its_own_flow_only),
        TEST(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
