/* The ordeal, for checkpoints and the json sink. */
#include <stdio.h>

#include "check.h"
#include "ordeal.h"

#define SCHEMA "format => 'json', schema => 'id INT, k STRING, note STRING, ts TIMESTAMP'"
#define EVENTS "STREAM read_files('/in/events', " SCHEMA ", maxFilesPerTrigger => 1)"

static const char pipeline[] =
    "CREATE SINK ledger USING json OPTIONS (path = '/out/ledger');"
    "CREATE SINK windows USING json OPTIONS (path = '/out/windows');"
    "CREATE SINK totals USING json OPTIONS (path = '/out/totals');"
    "CREATE FLOW oldest AS INSERT INTO ONCE ledger "
    "  SELECT id, 'oldest' AS era FROM read_files('/in/archive', " SCHEMA ");"
    "CREATE FLOW older DEPENDS ON (oldest) AS INSERT INTO ONCE ledger "
    "  SELECT min(id) AS id, 'older' AS era "
    "  FROM STREAM read_files('/in/archive', " SCHEMA ", maxFilesPerTrigger => 1)"
    "  WATERMARK ts DELAY OF INTERVAL 1 MINUTE GROUP BY window(ts, '1 minute'), k;"
    "CREATE FLOW live DEPENDS ON (older) AS INSERT INTO ledger "
    "  SELECT id, 'live' AS era FROM STREAM read_files('/in/events', " SCHEMA ");"
    "CREATE FLOW per_window AS INSERT INTO windows "
    "  SELECT window.start, k, count(*) AS n, sum(id) AS total FROM " EVENTS
    "  WATERMARK ts DELAY OF INTERVAL 5 SECONDS "
    "  GROUP BY window(ts, '20 seconds', '10 seconds'), k;"
    "CREATE FLOW per_key AS UPDATE INTO totals "
    "  SELECT k, count(*) AS n, min(note) AS least, max(note) AS greatest, "
    "         max(concat(note, '${padding}')) = concat(max(note), '${padding}') AS is_whole "
    "  FROM " EVENTS " GROUP BY k;";

enum { EVENT_FILES = 5, ARCHIVE_FILES = 2, FILE_ROWS = 8 };
/* It makes the state of per_key large enough for its log to be rewritten. */
enum { PADDING_BYTES = 12000 };

static uint64_t seed;
static hr_buffer padded;

static void put_files(sim_disk *disk, const char *folder, int count) {
    for (int file = 0; file < count; file++) {
        hr_buffer lines = {0};
        for (int row = 0; row < FILE_ROWS; row++) {
            /* The first row is late, from the fourth file on. */
            const int second = row == 0 ? 1 : file * 20 + (int)model_below(&ordeal_dice, 20);
            /* One key never changes after the first file. */
            const int key = file == 0 && row == 1 ? 9 : row % 3;
            hr_buffer_printf(&lines,
                             "{\"id\":%d,\"k\":\"k%d\",\"note\":\"%03u\","
                             "\"ts\":\"2024-01-01T00:%02d:%02dZ\"}\n",
                             file * FILE_ROWS + row, key, model_below(&ordeal_dice, 1000),
                             second / 60, second % 60);
        }
        char path[64];
        (void)snprintf(path, sizeof path, "%s/%d.json", folder, file);
        sim_put(disk, path, hr_buffer_text(&lines));
        hr_buffer_free(&lines);
    }
}

static void stage(scenario *plan, int event_files) {
    ordeal_dice.random = seed;
    plan->before.disk = sim_new();
    put_files(plan->before.disk, "/in/archive", ARCHIVE_FILES);
    put_files(plan->before.disk, "/in/events", event_files);
    if (plan->reset != NULL || plan->is_full_refresh) ordeal_prepare(plan);
    ordeal_rehearse(plan);
}

static void stage_whole_pipeline(scenario *plan) {
    plan->sql = padded.data;
    stage(plan, EVENT_FILES);
    /* A flow keeps its origin, a manifest and, until it has finished, a log. */
    assert_int_equal(plan->stored_files, 2 * 2 + 3 * 3);
}

static int set_up_one_flow(void **state) {
    static scenario plan = {"CREATE SINK totals USING json OPTIONS (path = '/out/totals');"
                            "CREATE FLOW f AS UPDATE INTO totals SELECT k, count(*) FROM " EVENTS
                            " GROUP BY k"};
    stage(*state = &plan, 1);
    assert_int_equal(plan.stored_files, 3);
    return 0;
}

static int set_up_first_run(void **state) {
    static scenario plan;
    stage_whole_pipeline(*state = &plan);
    check_contains(plan.rows, "{\"id\":39,\"era\":\"live\"}\n");
    check_contains(plan.rows, "{\"k\":\"k0\",\"n\":15,");
    check_contains(plan.rows, "{\"start\":\"2024-01-01T00:01:00.000Z\"");
    const sim_disk *end = ordeal_moment(&plan, ordeal_moment_count(&plan) - 1)->disk;
    assert_null(sim_get(end, TRIAL_STORAGE "/flows/per_key/state-000000000002").data);
    print_message("%zu operations, %zu changes\n", plan.operations, ordeal_moment_count(&plan));
    return 0;
}

static int set_up_reset(void **state) {
    static scenario plan;
    plan.reset = "per_key";
    stage_whole_pipeline(*state = &plan);
    return 0;
}

/* Once the resets are done, a full refresh is a first run into sinks that are not empty. */
static int set_up_full_refresh(void **state) {
    static scenario plan;
    plan.is_full_refresh = true;
    stage_whole_pipeline(*state = &plan);
    const uint64_t sinks = sim_digest(plan.before.disk, "/out");
    size_t kept = 0;
    while (sim_digest(ordeal_moment(&plan, kept)->disk, "/out") == sinks) kept++;
    plan.last_repeat = kept;
    while (ordeal_moment_count(&plan) > kept + 40) {
        sim_free(ordeal_moment(&plan, ordeal_moment_count(&plan) - 1)->disk);
        plan.moments.size -= sizeof(world);
    }
    plan.operations /= 4;
    return 0;
}

/* With nothing pending in its sink, a finished flow is skipped without a look at that sink. */
static void test_completion_is_durable_before_a_dependant_starts(HR_UNUSED void **state) {
    static const char chain[] =
        "CREATE SINK screen USING console OPTIONS (format = 'json');"
        "CREATE FLOW first AS INSERT INTO ONCE screen SELECT 'first' AS flow;"
        "CREATE FLOW second DEPENDS ON (first) AS INSERT INTO ONCE screen SELECT 'second' AS flow";
    world start = {sim_new()};
    recorder log = {&start, .last = SIZE_MAX};
    trial run = {chain};
    check_ok(ordeal_record(&run, &log), &run.err);
    assert_string_equal(run.printed, "{\"flow\":\"first\"}\n{\"flow\":\"second\"}\n");
    for (size_t i = 0; i < HR_BUFFER_COUNT(&log.copies, world); i++) {
        sim_disk *disk = HR_BUFFER_ITEMS(&log.copies, world)[i].disk;
        trial_complete(chain, 1, disk);
        sim_lose_power(disk, NULL);
        const char *printed = trial_complete(chain, 1, disk);
        if (printed[0] != '\0') fail_msg("after death at change %zu: %s", i + 1, printed);
        sim_free(disk);
    }
    hr_buffer_free(&log.copies);
    sim_free(start.disk);
}

int main(void) {
    seed = trial_seed();
    hr_buffer_printf(&padded, "SET padding = %0*d;%s", PADDING_BYTES, 0, pipeline);
    (void)hr_buffer_terminate(&padded);
    const struct CMUnitTest first_run[] = {
        cmocka_unit_test(ordeal_power_loss_at_each_moment),
        cmocka_unit_test(ordeal_death_at_each_moment),
        cmocka_unit_test(ordeal_each_operation_fails),
        cmocka_unit_test(ordeal_retry_in_the_same_process),
        cmocka_unit_test(test_completion_is_durable_before_a_dependant_starts),
    };
    const struct CMUnitTest replay[] = {
        cmocka_unit_test(ordeal_power_loss_at_each_moment),
        cmocka_unit_test(ordeal_death_at_each_moment),
        cmocka_unit_test(ordeal_each_operation_fails),
    };
    const struct CMUnitTest two_faults[] = {
        cmocka_unit_test(ordeal_each_death_then_each_power_loss),
        cmocka_unit_test(ordeal_each_retry_of_a_commit_then_each_power_loss),
    };
    int failures = cmocka_run_group_tests(two_faults, set_up_one_flow, ordeal_tear_down);
    failures += cmocka_run_group_tests(first_run, set_up_first_run, ordeal_tear_down);
    failures += cmocka_run_group_tests_name("reset", replay, set_up_reset, ordeal_tear_down);
    failures +=
        cmocka_run_group_tests_name("full refresh", replay, set_up_full_refresh, ordeal_tear_down);
    hr_buffer_free(&padded);
    return failures;
}
