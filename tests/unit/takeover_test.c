/* takeover_test.c: a flow's former owner, frozen before each of its file operations in turn, is
 * resumed while the next owner has files that are not committed yet. Each row is a number. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "delta_tables.h"
#include "io/file/file.h"
#include "kernel/base/codec.h"
#include "kernel/base/shared.h"
#include "kernel/data/builder.h"

#define MANIFEST "manifest"
/* With a file for each row, the former owner's first commit sets off a compaction. */
enum { FIRST_ROWS = 15, FLOW_ID = 7 };

/* ---- As much of a flow as a sink sees ---- */

typedef struct owner {
    const hr_sink_vtable *vtable;
    char folder[16];
    hr_arena arena;
    hr_loop *loop;
    hr_lane lane;
    hr_shared shared;
    hr_connector_context context;
    void *sink;
    int64_t rows; /* That it has read. */
    hr_buffer pending;
    hr_error err;
} owner;

static bool rest(HR_UNUSED void *context) { return false; }

static void ignore(HR_UNUSED void *context, HR_UNUSED hr_log_level level,
                   HR_UNUSED const char *message) {}

static hr_status bind_sink(owner *self, hr_sink_binding *binding) {
    hr_arena *arena = &self->arena;
    *binding = (hr_sink_binding){arena, .schema = tables_schema(), .streaming = true,
                                 .vtable = self->vtable, .usage = &hr_usage_all};
    binding->options = hr_option_push(arena, NULL, "path", TABLE_FOLDER, hr_nowhere());
    if (self->vtable == &hr_delta_sink)
        binding->options =
            hr_option_push(arena, binding->options, "maxRecordsPerFile", "1", hr_nowhere());
    return self->vtable->bind(binding, &self->err);
}

/* Takes the flow over, as a member does. The former owner is frozen or gone. */
static void begin_term(owner *self, const hr_sink_vtable *vtable, int term) {
    *self = (owner){vtable};
    char former[16], from[64], to[64];
    (void)snprintf(self->folder, sizeof self->folder, "term.%d", term);
    (void)snprintf(former, sizeof former, "term.%d", term - 1);
    assert_int_equal(mkdir(self->folder, 0777), 0);
    if (term == 1) return;
    for (int is_draft = 0; is_draft < 2; is_draft++) {
        (void)snprintf(from, sizeof from, "%s/%.*s" MANIFEST, former, is_draft, ".");
        (void)snprintf(to, sizeof to, "%s/" MANIFEST, self->folder);
        assert_true(is_draft ? unlink(from) == 0 || errno == ENOENT : rename(from, to) == 0);
    }
    assert_int_equal(rmdir(former), 0);
}

static hr_status start(owner *self, bool is_new) {
    static const hr_host host = {.log = ignore};
    hr_error *err = &self->err;
    hr_shared_init(&self->shared);
    /* It is bound for micro-batches and opened for RealTime, as a repartitioned flow's sink is. */
    self->context = (hr_connector_context){"f",
                                           .lanes = &self->lane,
                                           .lane_count = 1,
                                           .continuous = true,
                                           .real_time = true,
                                           .host = &host,
                                           .shared = &self->shared,
                                           .loop_kind = HR_LOOP_EPOLL,
                                           .folder = self->folder,
                                           .flow_id = FLOW_ID};
    HR_TRY(hr_disk_open(HR_LOOP_EPOLL, &self->context.disk, err));
    HR_TRY(hr_loop_open(HR_LOOP_EPOLL, &self->loop, err));
    self->lane.task = hr_task_new(self->loop, rest, NULL);
    hr_sink_binding binding;
    HR_TRY(bind_sink(self, &binding));
    self->context.config = binding.config;

    hr_buffer manifest = {.arena = &self->arena};
    hr_text pending = hr_text_of("");
    if (!is_new) {
        HR_TRY(hr_disk_load(self->context.disk,
                            hr_arena_printf(&self->arena, "%s/" MANIFEST, self->folder), &manifest,
                            err));
        hr_decoder in = {hr_buffer_text(&manifest)};
        self->rows = hr_get_i64(&in);
        pending = hr_get_text(&in);
    }
    HR_TRY(self->vtable->open(&self->context, &self->sink, err));
    bool is_lost = false;
    HR_TRY(self->vtable->recover(self->sink, pending, &is_lost, err));
    return is_lost ? HR_FAIL(err, HR_ERR_CHECKPOINT, "the commit is lost") : HR_OK;
}

static void stop(owner *self) {
    if (self->sink != NULL) self->vtable->close(self->sink);
    hr_shared_destroy(&self->shared);
    hr_task_free(self->lane.task);
    hr_loop_close(self->loop);
    hr_disk_close(self->context.disk);
    hr_buffer_free(&self->pending);
    hr_arena_free(&self->arena);
}

static hr_status prepare(owner *self, uint32_t count) {
    void *values = NULL;
    hr_builder *nulls = hr_builder_new(&self->arena, hr_type_of(HR_STRING), &hr_usage_all, count);
    for (uint32_t i = 0; i < count; i++) hr_builder_null(nulls);
    const hr_column *columns[] = {
        hr_column_new(&self->arena, hr_type_of(HR_BIGINT), count, NULL, &values),
        hr_builder_finish(nulls)};
    for (uint32_t i = 0; i < count; i++) ((int64_t *)values)[i] = ++self->rows;
    for (uint32_t row = 0; row < count;)
        HR_TRY(self->vtable->write(self->sink, 0, &(hr_batch){count, 2, columns}, &row,
                                   &self->arena, &self->err));
    self->vtable->seal(self->sink, 0);
    for (bool settled = false; !settled; usleep(50))
        HR_TRY(self->vtable->poll(self->sink, 0, &settled, &self->err));
    self->pending.size = 0;
    return self->vtable->prepare(self->sink, 1, &self->pending, &self->err);
}

static hr_status checkpoint(owner *self, uint32_t count) {
    HR_TRY(prepare(self, count));
    hr_buffer manifest = {.arena = &self->arena};
    hr_put_i64(&manifest, self->rows);
    hr_put_text(&manifest, hr_buffer_text(&self->pending));
    return hr_disk_save(self->context.disk, self->folder, MANIFEST, hr_buffer_text(&manifest),
                        &self->err);
}

static hr_status commit(owner *self) { return self->vtable->commit(self->sink, 0, &self->err); }

/* ---- Freezing ---- */

static atomic_int operations_left; /* Until this process freezes; never, if it is not above 0. */

/* Nothing here loses power, so syncs only take time. */
static int64_t call_or_freeze(const hr_io *io) {
    if (io->op == HR_IO_SYNC) return 0;
    const bool is_by_name = io->op != HR_IO_READ && io->op != HR_IO_WRITE && io->op != HR_IO_CLOSE;
    if (is_by_name && atomic_fetch_sub(&operations_left, 1) == 1) (void)raise(SIGSTOP);
    return hr_io_call(io);
}

/* It leaves a commit in doubt, and files that are in no manifest. */
static void run_first_owner(const hr_sink_vtable *vtable) {
    owner first;
    begin_term(&first, vtable, 1);
    check_ok(start(&first, true), &first.err);
    check_ok(checkpoint(&first, FIRST_ROWS), &first.err);
    check_ok(prepare(&first, 1), &first.err);
    stop(&first);
}

/* Once it has been replaced, any call may fail. */
static _Noreturn void run_former_owner(owner *self, int freezes_at) {
    operations_left = freezes_at;
    hr_status status = start(self, false);
    for (int epoch = 0; status == HR_OK && epoch < 2; epoch++)
        if ((status = checkpoint(self, 1)) == HR_OK) status = commit(self);
    stop(self);
    _exit(status != HR_OK && operations_left > 0);
}

static table_totals total_of_csv(hr_disk *disk) {
    hr_arena arena = {0};
    hr_buffer names = {.arena = &arena}, text = names;
    hr_error err;
    check_ok(hr_disk_list(disk, TABLE_FOLDER, &names, &err), &err);
    HR_FOR_EACH_NAME (name, &names)
        if (name[0] != '.')
            check_ok(
                hr_disk_load(disk, hr_arena_printf(&arena, TABLE_FOLDER "/%s", name), &text, &err),
                &err);
    table_totals totals = {0};
    for (const char *line = hr_buffer_terminate(&text); *line != '\0';
         line = strchr(line, '\n') + 1, totals.rows++)
        totals.sum += strtoll(line, NULL, 10);
    hr_arena_free(&arena);
    return totals;
}

/* False if the former owner ended before it was to freeze. */
static bool try_takeover(const hr_sink_vtable *vtable, int freezes_at, hr_disk *disk) {
    if (vtable == &hr_delta_sink)
        tables_define(false, (const char *const[]){"delta.checkpointInterval", "2",
                                                   "delta.deletedFileRetentionDuration",
                                                   "interval 0 seconds", NULL});
    run_first_owner(vtable);
    owner former, next;
    begin_term(&former, vtable, 2);
    const pid_t child = fork();
    if (child == 0) run_former_owner(&former, freezes_at);
    int ending = 0;
    assert_int_equal(waitpid(child, &ending, WUNTRACED), child);
    const bool is_frozen = WIFSTOPPED(ending);

    begin_term(&next, vtable, 3);
    hr_status status = start(&next, false);
    if (status == HR_OK) status = checkpoint(&next, 1);
    if (status == HR_OK) status = commit(&next);
    if (status == HR_OK) status = checkpoint(&next, 2);
    if (is_frozen) assert_true(kill(child, SIGCONT) == 0 && waitpid(child, &ending, 0) == child);
    assert_int_equal(ending, 0);
    if (status == HR_OK) status = commit(&next);
    stop(&next);
    check_ok(status, &next.err);

    const table_totals totals = vtable == &hr_delta_sink ? tables_total() : total_of_csv(disk);
    if (totals.rows != next.rows || totals.sum != next.rows * (next.rows + 1) / 2)
        fail_msg("frozen at %d: %" PRId64 " rows of %" PRId64, freezes_at, totals.rows, next.rows);
    hr_error err;
    check_ok(hr_disk_remove_tree(disk, TABLE_FOLDER, &err), &err);
    check_ok(hr_disk_remove_tree(disk, next.folder, &err), &err);
    return is_frozen;
}

static void try_takeovers(const hr_sink_vtable *vtable) {
    hr_disk *disk = NULL;
    hr_error err;
    check_ok(hr_disk_open(HR_LOOP_EPOLL, &disk, &err), &err);
    hr_io_simulate(call_or_freeze);
    int freezes_at = 1;
    while (try_takeover(vtable, freezes_at, disk)) freezes_at++;
    hr_io_simulate(NULL);
    hr_disk_close(disk);
    assert_true(freezes_at > 20);
}

static void test_a_table(HR_UNUSED void **state) { try_takeovers(&hr_delta_sink); }

/* The file sinks differ only in what they put into a file. */
static void test_files(HR_UNUSED void **state) { try_takeovers(&hr_csv_sink); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_files, check_enter_folder, check_leave_folder),
        cmocka_unit_test_setup_teardown(test_a_table, check_enter_folder, check_leave_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
