/* Damages each checkpoint file in many ways. The flow has to be right, or fall back and say so, or
 * fail and name the file. */
#include <stdio.h>
#include <stdlib.h>

#include "check.h"
#include "kernel/data/key.h"
#include "kernel/runtime/manifest.h"
#include "trial.h"

#define FOLDER TRIAL_STORAGE "/flows/totals"
#define FLOW                                                                               \
    "CREATE FLOW totals AS UPDATE INTO target SELECT k, count(*) AS n, max(note) AS note " \
    "FROM STREAM read_files('/in', format => 'json', schema => 'k INT, note STRING', "     \
    "maxFilesPerTrigger => 1) GROUP BY k"

enum { OLD_FILES = 3, FILES = 5, STRIDE = 12 };

typedef struct subject {
    const char *sql;
    bool is_exactly_once;
    sim_disk *disk; /* Checkpointed after the old files, with the new ones waiting. */
    char *old_rows, *new_rows, *all_rows;
    char paths[8][128];
    size_t path_count;
    size_t exact, fallen_back, refused;
} subject;

static model dice;

static void put_files(sim_disk *disk, int first, int end) {
    for (int file = first; file < end; file++) {
        char path[32], lines[128];
        (void)snprintf(path, sizeof path, "/in/%d.json", file);
        (void)snprintf(lines, sizeof lines, "{\"k\":0,\"note\":\"n%d\"}\n{\"k\":%d}\n", file,
                       file + 1);
        sim_put(disk, path, hr_text_of(lines));
    }
}

static char *joined(const char *first, const char *second) {
    hr_buffer both = {0};
    hr_buffer_printf(&both, "%s%s", first, second);
    char *sorted = trial_sorted(hr_buffer_terminate(&both));
    hr_buffer_free(&both);
    return sorted;
}

/* All that the sink has been given, once a run has printed `printed`. */
static char *sink_rows(const subject *self, const sim_disk *disk, const char *printed) {
    if (self->is_exactly_once) return trial_rows(disk, "/out");
    return joined(self->old_rows != NULL ? self->old_rows : "", printed);
}

static void note_path(void *context, const char *path, HR_UNUSED hr_text contents) {
    subject *self = context;
    if (self->path_count >= HR_COUNT_OF(self->paths)) abort();
    (void)snprintf(self->paths[self->path_count++], sizeof self->paths[0], "%s", path);
}

static int set_up(void **state) {
    subject *self = *state;
    *self = (subject){self->sql, self->is_exactly_once, sim_new()};
    put_files(self->disk, 0, OLD_FILES);
    self->old_rows = sink_rows(self, self->disk, trial_complete(self->sql, 2, self->disk));
    put_files(self->disk, OLD_FILES, FILES);
    sim_walk(self->disk, FOLDER, note_path, self);

    sim_disk *intact = sim_copy(self->disk);
    const char *printed = trial_complete(self->sql, 1, intact);
    self->new_rows = trial_sorted(printed);
    self->all_rows = sink_rows(self, intact, printed);
    check_contains(self->all_rows, "{\"k\":0,\"n\":5,\"note\":\"n4\"}\n");
    sim_free(intact);
    return 0;
}

static int tear_down(void **state) {
    subject *self = *state;
    sim_free(self->disk);
    free(self->old_rows);
    free(self->new_rows);
    free(self->all_rows);
    return 0;
}

static void check_reset(const subject *self, sim_disk *disk) {
    trial reset = {.reset = "totals"};
    check_ok(trial_run(&reset, disk), &reset.err);
    char *rows = sink_rows(self, disk, trial_complete(self->sql, 1, disk));
    char *want = joined(self->old_rows, self->all_rows);
    assert_string_equal(rows, want);
    free(rows);
    free(want);
}

/* The last old file's rows come again, and no others. */
static void check_fall_back(const subject *self, const char *printed) {
    char *rows = trial_sorted(printed);
    char *want = joined("{\"k\":0,\"n\":3,\"note\":\"n2\"}\n{\"k\":3,\"n\":1}\n", self->new_rows);
    assert_string_equal(rows, want);
    free(rows);
    free(want);
}

/* Deletes the file if `damaged.data` is NULL. */
static void try_damage(subject *self, const char *path, hr_text damaged) {
    sim_disk *disk = sim_copy(self->disk);
    const bool is_deleted = damaged.data == NULL;
    if (is_deleted)
        sim_delete(disk, path);
    else
        sim_put(disk, path, damaged);
    /* A missing manifest looks like one that was never written. */
    const bool is_unnamed = is_deleted && strstr(path, "/manifest-") != NULL;
    const uint64_t digest = sim_digest(disk, "/var") + sim_digest(disk, "/out");

    trial run = {self->sql};
    const hr_status status = trial_run(&run, disk);
    char *rows = sink_rows(self, disk, run.printed);
    if (status != HR_OK) {
        assert_int_equal(status, HR_ERR_CHECKPOINT);
        check_contains(run.err.message, is_unnamed ? FOLDER "/manifest-" : path);
        check_contains(run.err.hint, "headrace reset");
        assert_string_equal(run.printed, "");
        assert_int_equal(sim_digest(disk, "/var") + sim_digest(disk, "/out"), digest);
        if (self->refused++ % 4 == 0 || is_deleted) check_reset(self, disk);
    } else if (strcmp(rows, self->all_rows) == 0) {
        self->exact++;
    } else {
        assert_false(self->is_exactly_once);
        if (!is_unnamed) check_contains(run.warnings, path);
        check_fall_back(self, run.printed);
        self->fallen_back++;
        check_ok(trial_run(&run, disk), &run.err);
        assert_string_equal(run.printed, "");
        assert_string_equal(run.warnings, "");
    }
    free(rows);
    sim_free(disk);
}

static void damage_file(subject *self, const char *path) {
    const hr_text intact = sim_get(self->disk, path);
    hr_buffer bytes = {0};
    hr_buffer_append(&bytes, intact.data, intact.size);
    hr_buffer_string(&bytes, "left over");
    try_damage(self, path, hr_buffer_text(&bytes));
    try_damage(self, path, (hr_text){0});
    for (size_t at = 0; at < intact.size;
         at += at < 24 || at + 24 > intact.size ? 1 : 1 + model_below(&dice, STRIDE)) {
        const char bit = (char)(1 << model_below(&dice, 8));
        bytes.data[at] ^= bit;
        try_damage(self, path, (hr_text){bytes.data, intact.size});
        bytes.data[at] ^= bit;
        if (at < 9 || at % 3 == 0) try_damage(self, path, (hr_text){bytes.data, at});
    }
    memset(bytes.data, 0, intact.size);
    try_damage(self, path, (hr_text){bytes.data, intact.size});
    hr_buffer_free(&bytes);
}

static void test_each_file_is_damaged(void **state) {
    subject *self = *state;
    assert_int_equal(self->path_count, self->is_exactly_once ? 3 : 4);
    for (size_t i = 0; i < self->path_count; i++) damage_file(self, self->paths[i]);
    assert_true(self->exact > 0 && self->refused > 0);
    assert_int_equal(self->fallen_back > 0, !self->is_exactly_once);
}

/* Every manifest is lost, and each choice of the other files is gone or damaged as well. */
static void test_reset_needs_no_manifest(void **state) {
    const subject *self = *state;
    enum { KEPT, DAMAGED, DELETED, FATES };
    for (int fates = 0; fates + 1 < FATES * FATES; fates++) {
        sim_disk *disk = sim_copy(self->disk);
        for (size_t i = 0; i < self->path_count; i++) {
            const char *path = self->paths[i];
            const int fate = strstr(path, "/origin") != NULL   ? fates % FATES
                             : strstr(path, "/state-") != NULL ? fates / FATES
                                                               : DELETED;
            if (fate == DAMAGED) sim_put(disk, path, hr_text_of("?"));
            if (fate == DELETED) sim_delete(disk, path);
        }
        assert_int_equal(trial_run(&(trial){self->sql}, disk), HR_ERR_CHECKPOINT);
        check_reset(self, disk);
        sim_free(disk);
    }
}

static void test_newer_version_is_refused_and_left_alone(void **state) {
    const subject *self = *state;
    const char *path = FOLDER "/manifest-000000000004";
    hr_buffer bytes = {0};
    hr_buffer_string(&bytes, "HEADRACE");
    hr_put_u64(&bytes, HR_CHECKPOINT_VERSION + 1);
    hr_buffer_string(&bytes, "fields of the future");
    hr_put_u64(&bytes, hr_key_hash_one(hr_buffer_text(&bytes)));
    assert_non_null(sim_get(self->disk, path).data);
    sim_put(self->disk, path, hr_buffer_text(&bytes));
    hr_buffer_free(&bytes);

    const uint64_t digest = sim_digest(self->disk, "/");
    trial runs[] = {{self->sql}, {self->sql, .is_full_refresh = true}, {.reset = "totals"}};
    for (size_t i = 0; i < HR_COUNT_OF(runs); i++) {
        assert_int_equal(trial_run(&runs[i], self->disk), HR_ERR_CHECKPOINT);
        check_contains(runs[i].err.message, path);
        check_contains(runs[i].err.message, "from a newer Headrace");
        assert_int_equal(sim_digest(self->disk, "/"), digest);
    }
}

static subject files = {"CREATE SINK target USING json OPTIONS (path = '/out');" FLOW, true};
static subject console = {"CREATE SINK target USING console OPTIONS (format = 'json');" FLOW};

#define WITH(sink, test) \
    { #test " with " #sink, test, set_up, tear_down, &sink }

int main(void) {
    dice.random = trial_seed();
    const struct CMUnitTest tests[] = {
        WITH(files, test_each_file_is_damaged),
        WITH(console, test_each_file_is_damaged),
        WITH(files, test_reset_needs_no_manifest),
        WITH(console, test_reset_needs_no_manifest),
        WITH(files, test_newer_version_is_refused_and_left_alone),
        WITH(console, test_newer_version_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
