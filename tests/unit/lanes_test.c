/* Runs a lane that takes numbered rows from a read-ahead and gives them to a write-behind. A lost
 * wake-up shows as a test that never ends. */
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"
#include "io/lanes/read_ahead.h"
#include "io/lanes/write_behind.h"
#include "model.h"

#define BATCHES 3000

typedef struct rig {
    const hr_type *schema;
    hr_loop *loop;
    hr_task *task;
    hr_read_ahead *ahead;
    hr_write_behind *behind;
    int failing_read, failing_write;
    int64_t pause_us; /* Before the last run of the producer. */
    /* The reading thread's. */
    model random;
    int64_t made_rows;
    int made;
    /* The writing thread's. */
    int64_t consumed_rows, sealed_rows;
    int consumed;
    bool is_disordered;
    /* The lane's. */
    hr_arena arena;
    hr_produced held;
    bool is_holding, is_sealing, is_missealed;
    atomic_bool has_ended;
    int taken;
    int64_t written_rows, rows_at_seal, resume_us;
    hr_error err;
} rig;

static hr_status produce(void *context, HR_UNUSED hr_disk *disk, hr_arena *arena, hr_produced *out,
                         hr_error *err) {
    rig *self = context;
    if (++self->made == self->failing_read) return HR_FAIL(err, HR_ERR_IO, "reading failed");
    const uint32_t rows = model_below(&self->random, self->made % 500 < 250 ? 3 : HR_BATCH_ROWS);
    void *values;
    const hr_column **column = HR_ARENA_ARRAY(arena, const hr_column *, 1);
    *column = hr_column_new(arena, hr_type_of(HR_BIGINT), rows, NULL, &values);
    for (uint32_t i = 0; i < rows; i++) ((int64_t *)values)[i] = self->made_rows++;
    *out = (hr_produced){{rows, 1, column}, .is_last = self->made % 100 == 0};
    return HR_OK;
}

static hr_status consume(void *context, HR_UNUSED hr_disk *disk, const hr_batch *batch,
                         HR_UNUSED hr_arena *scratch, hr_error *err) {
    rig *self = context;
    if (++self->consumed == self->failing_write) return HR_FAIL(err, HR_ERR_IO, "writing failed");
    for (uint32_t i = 0; i < batch->rows; i++)
        self->is_disordered |= hr_column_integer(batch->columns[0], i) != self->consumed_rows++;
    return HR_OK;
}

static hr_status seal(void *context, HR_UNUSED hr_disk *disk, HR_UNUSED hr_error *err) {
    rig *self = context;
    self->sealed_rows = self->consumed_rows;
    return HR_OK;
}

static hr_status advance(rig *self, bool *has_more) {
    bool settled;
    HR_TRY(hr_write_behind_poll(self->behind, &settled, &self->err));
    if (settled) {
        self->is_missealed |= self->sealed_rows != self->rows_at_seal;
        if (self->taken == BATCHES && !self->is_sealing) self->has_ended = true;
        if (self->is_sealing) {
            hr_write_behind_seal(self->behind);
            self->rows_at_seal = self->written_rows;
            self->is_sealing = false;
            *has_more = true;
        }
    }
    if (self->resume_us > hr_now_us()) {
        hr_task_wake_at(self->task, self->resume_us);
    } else if (self->resume_us > 0) {
        self->resume_us = 0;
        HR_TRY(hr_read_ahead_start(self->ahead, &self->err));
    }
    if (!self->is_holding) {
        hr_arena_reset(&self->arena);
        if (self->taken % 2 == 0) (void)hr_arena_alloc(&self->arena, 1);
        HR_TRY(hr_read_ahead_take(self->ahead, &self->arena, &self->held, &self->is_holding,
                                  &self->err));
        if (!self->is_holding) return HR_OK;
    }
    uint32_t row = 0;
    HR_TRY(hr_write_behind_write(self->behind, &self->held.batch, &row, &self->err));
    if (row < self->held.batch.rows) return HR_OK;
    self->written_rows += row;
    self->is_holding = false;
    self->is_sealing |= ++self->taken % 60 == 0;
    if (self->held.is_last && self->taken < BATCHES)
        self->resume_us = hr_now_us() + (self->taken == BATCHES - 100 ? self->pause_us : 0);
    *has_more = true;
    return HR_OK;
}

static bool step(void *context) {
    rig *self = context;
    bool has_more = false;
    if (self->err.status != HR_OK || advance(self, &has_more) != HR_OK) self->has_ended = true;
    return has_more;
}

static void *run_loop(void *loop) {
    hr_loop_run(loop, 0);
    return NULL;
}

static void run(rig *self) {
    hr_error err;
    const hr_field field = {"n", hr_type_of(HR_BIGINT)};
    self->schema = hr_type_struct(&self->random.arena, &field, 1);
    self->resume_us = 1;
    check_ok(hr_loop_open(HR_LOOP_AUTO, &self->loop, &err), &err);
    self->task = hr_task_new(self->loop, step, self);
    check_ok(hr_read_ahead_open(self->task, HR_LOOP_AUTO, produce, self, &self->ahead, &err), &err);
    check_ok(hr_write_behind_open(self->task, HR_LOOP_AUTO, self->schema, &hr_usage_all,
                                  (hr_batch_consumer){consume, seal, self}, &self->behind, &err),
             &err);
    pthread_t worker;
    assert_int_equal(pthread_create(&worker, NULL, run_loop, self->loop), 0);
    hr_task_start(self->task);
    while (!self->has_ended) usleep(1000);
    hr_task_stop(self->task);
    hr_read_ahead_close(self->ahead);
    hr_write_behind_close(self->behind);
    hr_loop_quit(self->loop);
    pthread_join(worker, NULL);
    hr_task_free(self->task);
    hr_loop_close(self->loop);
    hr_arena_free(&self->arena);
    hr_arena_free(&self->random.arena);
    assert_false(self->is_disordered || self->is_missealed);
}

/* The pause is long enough for both threads to end, so that they have to start again. */
static void test_rows_arrive_in_order(HR_UNUSED void **state) {
    rig self = {.pause_us = 2300 * HR_MILLISECOND};
    run(&self);
    check_ok(self.err.status, &self.err);
    assert_int_equal(self.made, BATCHES);
    assert_int_equal(self.sealed_rows, self.made_rows);
    assert_in_range(self.consumed, 1, BATCHES / 5);
}

static void test_failures_reach_the_lane(HR_UNUSED void **state) {
    rig reading = {.failing_read = 333}, writing = {.failing_write = 20};
    run(&reading);
    assert_string_equal(reading.err.message, "reading failed");
    assert_int_equal(reading.taken, 332);
    run(&writing);
    assert_string_equal(writing.err.message, "writing failed");
    assert_int_equal(writing.consumed, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_arrive_in_order),
        cmocka_unit_test(test_failures_reach_the_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
