/* Loses power, kills the process or fails the disk at every storage operation in turn. Whatever
 * happens, the sinks have to end up as after a run that nothing disturbed. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"
#include "kernel/data/key.h"
#include "trial.h"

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

enum { EVENT_FILES = 5, ARCHIVE_FILES = 2, FILE_ROWS = 8, MOST_WORKERS = 3 };
/* It makes the state of per_key large enough for its log to be rewritten. */
enum { PADDING_BYTES = 12000 };

static uint64_t seed;
static model dice;
static hr_buffer padded;

/* How far on the next case is. ThreadSanitizer starts threads too slowly to try them all. */
static size_t stride(void) {
#ifdef __SANITIZE_THREAD__
    return 1 + model_below(&dice, 24);
#else
    return 1;
#endif
}

static void put_files(sim_disk *disk, const char *folder, int count) {
    for (int file = 0; file < count; file++) {
        hr_buffer lines = {0};
        for (int row = 0; row < FILE_ROWS; row++) {
            /* The first row is late, from the fourth file on. */
            const int second = row == 0 ? 1 : file * 20 + (int)model_below(&dice, 20);
            /* One key never changes after the first file. */
            const int key = file == 0 && row == 1 ? 9 : row % 3;
            hr_buffer_printf(&lines,
                             "{\"id\":%d,\"k\":\"k%d\",\"note\":\"%03u\","
                             "\"ts\":\"2024-01-01T00:%02d:%02dZ\"}\n",
                             file * FILE_ROWS + row, key, model_below(&dice, 1000), second / 60,
                             second % 60);
        }
        char path[64];
        (void)snprintf(path, sizeof path, "%s/%d.json", folder, file);
        sim_put(disk, path, hr_buffer_text(&lines));
        hr_buffer_free(&lines);
    }
}

/* What a reader of the sinks has seen. */
typedef struct witness {
    struct sighting {
        uint64_t path, contents;
    } files[256];
    size_t count;
    size_t present; /* At the last look. */
    bool has_seen_change;
} witness;

static void sight(void *context, const char *path, hr_text contents) {
    witness *self = context;
    if (!trial_is_published(path)) return;
    const struct sighting seen = {hr_key_hash_one(hr_text_of(path)), hr_key_hash_one(contents)};
    size_t i = 0;
    while (i < self->count && self->files[i].path != seen.path) i++;
    if (i == HR_COUNT_OF(self->files)) abort();
    if (i == self->count) self->files[self->count++] = seen;
    self->has_seen_change |= self->files[i].contents != seen.contents;
    self->present++;
}

/* A power loss may take back a name, until the next run restores it. Nothing else may. */
static void look(witness *self, const sim_disk *disk, bool has_lost_power) {
    const size_t present_before = self->present;
    self->present = 0;
    sim_walk(disk, "/out", sight, self);
    self->has_seen_change |= !has_lost_power && self->present < present_before;
}

/* A disk, and what was seen on it until then. */
typedef struct world {
    sim_disk *disk;
    witness seen;
} world;

static world world_copy(const world *self) { return (world){sim_copy(self->disk), self->seen}; }

typedef struct recorder {
    world *live;
    size_t changes;
    size_t first, last; /* The changes after which the world is copied, from 1. */
    hr_buffer copies;
} recorder;

static void record(void *context, const sim_disk *disk, const hr_io *io) {
    recorder *self = context;
    if (io->path == NULL || strncmp(io->path, "/out", 4) == 0) look(&self->live->seen, disk, false);
    if (++self->changes < self->first || self->changes > self->last) return;
    const world copy = world_copy(self->live);
    hr_buffer_append(&self->copies, &copy, sizeof copy);
}

static hr_status run_recorded(trial *run, recorder *log) {
    run->script.watch = record;
    run->script.context = log;
    return trial_run(run, log->live->disk);
}

/* One command, and all the ways in which it is interrupted. */
typedef struct scenario {
    const char *sql, *reset;
    int event_files;
    size_t stored_files; /* At the end. */
    bool is_full_refresh;
    world before;
    char *rows;         /* At the end. */
    size_t operations;  /* Of the command. */
    hr_buffer moments;  /* Of `world`: after each change that the command makes. */
    size_t last_repeat; /* Up to this moment the command has to be given again. */
} scenario;

static trial command_of(const scenario *plan, uint32_t workers) {
    return (trial){plan->sql, workers, plan->reset, plan->is_full_refresh};
}

static uint32_t other_than(uint32_t workers) {
    return (workers + model_below(&dice, MOST_WORKERS - 1)) % MOST_WORKERS + 1;
}

/* What is being tried, for a failure to say. */
static char attempt[128];

static void require(bool holds, const char *problem) {
    if (!holds) fail_msg("%s: %s", attempt, problem);
}

static void run_cleanly(trial *run, recorder *log) {
    require(run_recorded(run, log) == HR_OK, run->err.message);
    require(run->warnings[0] == '\0', run->warnings);
}

static void check_sinks(const scenario *plan, world *now) {
    look(&now->seen, now->disk, false);
    require(!now->seen.has_seen_change, "a sink's file changed or disappeared");
    require(now->seen.present == now->seen.count, "a sink's file never came back");
    char *rows = trial_rows(now->disk, "/out");
    if (strcmp(rows, plan->rows) != 0)
        fail_msg("%s: the sinks hold %zu bytes, not %zu, or other ones", attempt, strlen(rows),
                 strlen(plan->rows));
    free(rows);
}

static void lose_power(world *now, model *random) {
    sim_lose_power(now->disk, random);
    look(&now->seen, now->disk, true);
}

static void count_file(void *count, HR_UNUSED const char *path, HR_UNUSED hr_text contents) {
    ++*(size_t *)count;
}

static void count_hidden(void *count, const char *path, HR_UNUSED hr_text contents) {
    *(size_t *)count += !trial_is_published(path);
}

static void check_tidiness(const scenario *plan, const sim_disk *disk) {
    size_t hidden = 0, stored = 0;
    sim_walk(disk, "/out", count_hidden, &hidden);
    require(hidden == 0, "hidden files are left in a sink");
    sim_walk(disk, TRIAL_STORAGE "/flows", count_file, &stored);
    require(stored == plan->stored_files, "old checkpoint files are left");
}

/* Goes on to the end, and frees the disk. With `crashes`, also from a power loss on the way. */
static void recover(const scenario *plan, world now, uint32_t workers, bool repeats, bool crashes) {
    if (repeats) {
        trial again = command_of(plan, workers);
        run_cleanly(&again, &(recorder){&now});
    }
    /* What the process before left unsynced is most at risk early on. */
    const size_t moment = crashes ? 1 + model_below(&dice, 4U << model_below(&dice, 7)) : 0;
    recorder log = {&now, .first = moment, .last = moment};
    trial run = {plan->sql, other_than(workers)};
    run_cleanly(&run, &log);
    check_tidiness(plan, now.disk);
    lose_power(&now, NULL);
    check_sinks(plan, &now);
    if (crashes) {
        world crashed =
            log.copies.size > 0 ? *HR_BUFFER_ITEMS(&log.copies, world) : world_copy(&now);
        lose_power(&crashed, &dice);
        recover(plan, crashed, run.workers, false, false);
    }
    hr_buffer_free(&log.copies);
    sim_free(now.disk);
}

static size_t moment_count(const scenario *plan) { return HR_BUFFER_COUNT(&plan->moments, world); }

static const world *moment_at(const scenario *plan, size_t index) {
    return &HR_BUFFER_ITEMS(&plan->moments, world)[index];
}

enum { FIRST_WORKERS = 2 };

static void test_power_loss_at_each_moment(void **state) {
    const scenario *plan = *state;
    for (size_t i = 0; i < 2 * moment_count(plan); i += stride()) {
        (void)snprintf(attempt, sizeof attempt, "power loss after change %zu", i / 2 + 1);
        world now = world_copy(moment_at(plan, i / 2));
        lose_power(&now, i % 2 == 0 ? NULL : &dice);
        recover(plan, now, FIRST_WORKERS, i / 2 < plan->last_repeat, false);
    }
}

static void test_death_at_each_moment(void **state) {
    const scenario *plan = *state;
    for (size_t i = 0; i < moment_count(plan); i += stride()) {
        (void)snprintf(attempt, sizeof attempt, "death after change %zu", i + 1);
        recover(plan, world_copy(moment_at(plan, i)), FIRST_WORKERS, i < plan->last_repeat, true);
    }
}

static void fail_operation(const scenario *plan, sim_script script, bool retries) {
    (void)snprintf(attempt, sizeof attempt, "errno %d in operation %zu", script.error,
                   script.failing);
    world now = world_copy(&plan->before);
    trial run = command_of(plan, FIRST_WORKERS);
    run.script = script;
    run.retries = retries;
    const hr_status status = run_recorded(&run, &(recorder){&now});
    if (status != HR_OK) {
        require(status == HR_ERR_IO && strstr(run.err.message, "\"/") != NULL, run.err.message);
    } else if (plan->reset == NULL) {
        check_sinks(plan, &now);
    }
    const bool repeats = status != HR_OK && !run.has_started;
    recover(plan, now, FIRST_WORKERS, repeats, model_below(&dice, 3) == 0);
}

static void test_each_operation_fails(void **state) {
    const scenario *plan = *state;
    static const sim_script faults[] = {
        {.error = EIO}, {.error = ENOSPC}, {.error = ENOSPC, .is_lasting = true}, {.error = 0}};
    for (size_t failing = 1; failing <= plan->operations; failing += stride()) {
        sim_script script = faults[model_below(&dice, HR_COUNT_OF(faults))];
        script.failing = failing;
        fail_operation(plan, script, false);
    }
}

static void test_retry_in_the_same_process(void **state) {
    const scenario *plan = *state;
    for (int i = 0; i < 8; i++)
        fail_operation(plan, (sim_script){1 + model_below(&dice, (uint32_t)plan->operations), EIO},
                       true);
}

/* Loses power, in several ways, after each change from `first` on that `run` makes to `now`. */
static void lose_power_throughout(const scenario *plan, world now, trial run, size_t first) {
    recorder log = {&now, .first = first, .last = SIZE_MAX};
    require(run_recorded(&run, &log) == HR_OK, run.err.message);
    for (size_t i = 0; i < HR_BUFFER_COUNT(&log.copies, world); i++) {
        const world *moment = &HR_BUFFER_ITEMS(&log.copies, world)[i];
        for (int way = 0; way < 2; way++) {
            world crashed = world_copy(moment);
            lose_power(&crashed, way == 0 ? NULL : &dice);
            recover(plan, crashed, run.workers, false, false);
        }
        sim_free(moment->disk);
    }
    hr_buffer_free(&log.copies);
    sim_free(now.disk);
}

static void test_each_death_then_each_power_loss(void **state) {
    const scenario *plan = *state;
    for (size_t i = moment_count(plan) / 2; i < moment_count(plan); i += stride()) {
        (void)snprintf(attempt, sizeof attempt, "death after change %zu, then power loss", i + 1);
        lose_power_throughout(plan, world_copy(moment_at(plan, i)), command_of(plan, 1), 1);
    }
}

/* The last operations are those of the commit. */
static void test_each_retry_of_a_commit_then_each_power_loss(void **state) {
    const scenario *plan = *state;
    for (size_t failing = plan->operations - 20; failing <= plan->operations; failing += stride()) {
        (void)snprintf(attempt, sizeof attempt, "retry of operation %zu, then power loss", failing);
        trial run = {plan->sql, FIRST_WORKERS, .retries = true, .script = {failing, EIO}};
        lose_power_throughout(plan, world_copy(&plan->before), run, moment_count(plan) - 8);
    }
}

static void rehearse(scenario *plan) {
    (void)snprintf(attempt, sizeof attempt, "undisturbed");
    dice.random = seed;
    plan->before.disk = sim_new();
    put_files(plan->before.disk, "/in/archive", ARCHIVE_FILES);
    put_files(plan->before.disk, "/in/events", plan->event_files);
    if (plan->reset != NULL || plan->is_full_refresh)
        run_cleanly(&(trial){plan->sql}, &(recorder){&plan->before});

    world now = world_copy(&plan->before);
    recorder log = {&now, .last = SIZE_MAX};
    trial run = command_of(plan, FIRST_WORKERS);
    run_cleanly(&run, &log);
    plan->moments = log.copies;
    plan->operations = run.operations;
    if (plan->reset != NULL) {
        plan->last_repeat = log.changes;
        run_cleanly(&(trial){plan->sql}, &(recorder){&now});
    }
    plan->rows = trial_rows(now.disk, "/out");
    sim_free(now.disk);
}

/* A flow keeps its origin, a manifest and, until it has finished, a log. */
static scenario whole_pipeline(void) {
    return (scenario){padded.data, .event_files = EVENT_FILES, .stored_files = 2 * 2 + 3 * 3};
}

static int set_up_one_flow(void **state) {
    static scenario plan = {"CREATE SINK totals USING json OPTIONS (path = '/out/totals');"
                            "CREATE FLOW f AS UPDATE INTO totals SELECT k, count(*) FROM " EVENTS
                            " GROUP BY k",
                            .event_files = 1, .stored_files = 3};
    rehearse(*state = &plan);
    return 0;
}

static int set_up_first_run(void **state) {
    static scenario plan;
    plan = whole_pipeline();
    rehearse(*state = &plan);
    check_contains(plan.rows, "{\"id\":39,\"era\":\"live\"}\n");
    check_contains(plan.rows, "{\"k\":\"k0\",\"n\":15,");
    check_contains(plan.rows, "{\"start\":\"2024-01-01T00:01:00.000Z\"");
    const sim_disk *end = moment_at(&plan, moment_count(&plan) - 1)->disk;
    assert_null(sim_get(end, TRIAL_STORAGE "/flows/per_key/state-000000000002").data);
    print_message("%zu operations, %zu changes\n", plan.operations, moment_count(&plan));
    return 0;
}

static int set_up_reset(void **state) {
    static scenario plan;
    plan = whole_pipeline();
    plan.reset = "per_key";
    rehearse(*state = &plan);
    return 0;
}

/* Once the resets are done, a full refresh is a first run into sinks that are not empty. */
static int set_up_full_refresh(void **state) {
    static scenario plan;
    plan = whole_pipeline();
    plan.is_full_refresh = true;
    rehearse(*state = &plan);
    const uint64_t sinks = sim_digest(plan.before.disk, "/out");
    size_t kept = 0;
    while (sim_digest(moment_at(&plan, kept)->disk, "/out") == sinks) kept++;
    plan.last_repeat = kept;
    while (moment_count(&plan) > kept + 40) {
        sim_free(moment_at(&plan, moment_count(&plan) - 1)->disk);
        plan.moments.size -= sizeof(world);
    }
    plan.operations /= 4;
    return 0;
}

static int tear_down(void **state) {
    scenario *plan = *state;
    if (plan == NULL) return 0;
    for (size_t i = 0; i < moment_count(plan); i++) sim_free(moment_at(plan, i)->disk);
    hr_buffer_free(&plan->moments);
    sim_free(plan->before.disk);
    free(plan->rows);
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
    trial run = {chain, .script = {.watch = record, .context = &log}};
    check_ok(trial_run(&run, start.disk), &run.err);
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
        cmocka_unit_test(test_power_loss_at_each_moment),
        cmocka_unit_test(test_death_at_each_moment),
        cmocka_unit_test(test_each_operation_fails),
        cmocka_unit_test(test_retry_in_the_same_process),
        cmocka_unit_test(test_completion_is_durable_before_a_dependant_starts),
    };
    const struct CMUnitTest replay[] = {
        cmocka_unit_test(test_power_loss_at_each_moment),
        cmocka_unit_test(test_death_at_each_moment),
        cmocka_unit_test(test_each_operation_fails),
    };
    const struct CMUnitTest two_faults[] = {
        cmocka_unit_test(test_each_death_then_each_power_loss),
        cmocka_unit_test(test_each_retry_of_a_commit_then_each_power_loss),
    };
    int failures = cmocka_run_group_tests(two_faults, set_up_one_flow, tear_down);
    failures += cmocka_run_group_tests(first_run, set_up_first_run, tear_down);
    failures += cmocka_run_group_tests_name("reset", replay, set_up_reset, tear_down);
    failures += cmocka_run_group_tests_name("full refresh", replay, set_up_full_refresh, tear_down);
    hr_buffer_free(&padded);
    return failures;
}
