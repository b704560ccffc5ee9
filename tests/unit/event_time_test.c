#include "check.h"

#include "kernel/runtime/event_time.h"

#define IDLE_TIMEOUT_US (10 * HR_SECOND)
#define PROBE_US (200 * HR_MILLISECOND)

/* A reader of two splits and the gate after it, on a clock that the test moves. */
typedef struct scene {
    hr_event_tracker tracker;
    hr_watermark_gate gate;
    hr_split splits[2];
    int64_t now_us;
} scene;

static int set_up(void **state) {
    scene *self = *state = HR_NEW(scene, 1);
    *self =
        (scene){{{0, 0}, IDLE_TIMEOUT_US, true, HR_NO_WATERMARK}, HR_NEW_GATE, .now_us = HR_HOUR};
    return !hr_tracker_follow(&self->tracker, self->splits, 2);
}

static int tear_down(void **state) {
    hr_tracker_free(&((scene *)*state)->tracker);
    hr_free(*state);
    return 0;
}

static int64_t watermark(scene *self) {
    return hr_gate_update(&self->gate, hr_tracker_progress(&self->tracker), ++self->now_us);
}

static uint32_t read_row(scene *self, uint32_t split, int64_t time_us) {
    const hr_column column = {hr_type_of(HR_TIMESTAMP), 1, NULL, &time_us}, *columns[] = {&column};
    const hr_batch batch = {1, 1, columns, &(hr_origin){0, split}};
    const uint32_t future_rows = hr_tracker_observe(&self->tracker, &batch, HR_DAY);
    (void)watermark(self);
    return future_rows;
}

/* Time passes, while probes find the splits in `mask` at their ends. */
static void pass(scene *self, int64_t duration_us, unsigned mask) {
    for (const int64_t end_us = self->now_us + duration_us; self->now_us < end_us;) {
        self->now_us += PROBE_US;
        for (size_t i = 0; i < 2; i++)
            if (mask >> i & 1) self->splits[i].caught_up_us = self->now_us;
        assert_true(hr_tracker_follow(&self->tracker, self->splits, 2));
        (void)watermark(self);
    }
}

static void test_is_the_minimum_less_the_delay_in_milliseconds(void **state) {
    scene *self = *state;
    self->tracker.watermark.delay_us = HR_SECOND;
    read_row(self, 0, 9 * HR_SECOND);
    assert_int_equal(watermark(self), HR_NO_WATERMARK);
    read_row(self, 1, 5 * HR_SECOND + 1999);
    read_row(self, 1, 0);
    assert_int_equal(watermark(self), 4 * HR_SECOND + 1000);
}

static void test_a_backlog_is_not_idleness(void **state) {
    scene *self = *state;
    read_row(self, 0, HR_HOUR);
    pass(self, 10 * IDLE_TIMEOUT_US, 1);
    assert_int_equal(watermark(self), HR_NO_WATERMARK);
    pass(self, IDLE_TIMEOUT_US - HR_SECOND, 3);
    assert_int_equal(watermark(self), HR_NO_WATERMARK);
    pass(self, 2 * HR_SECOND, 3);
    assert_int_equal(watermark(self), HR_HOUR);
}

static void test_an_idle_split_is_passed_only_on_fresh_evidence(void **state) {
    scene *self = *state;
    pass(self, 2 * IDLE_TIMEOUT_US, 3);
    read_row(self, 0, HR_MINUTE);
    assert_int_equal(watermark(self), HR_NO_WATERMARK);
    pass(self, PROBE_US, 3);
    assert_int_equal(watermark(self), HR_MINUTE);

    read_row(self, 0, HR_HOUR);
    pass(self, HR_SECOND, 1);
    read_row(self, 1, 2 * HR_MINUTE);
    assert_int_equal(watermark(self), 2 * HR_MINUTE);
}

static void test_idleness_starts_afresh_after_an_outage(void **state) {
    scene *self = *state;
    pass(self, 2 * IDLE_TIMEOUT_US, 3);
    pass(self, HR_MINUTE, 0);
    read_row(self, 0, HR_HOUR);
    pass(self, IDLE_TIMEOUT_US / 2, 3);
    assert_int_equal(watermark(self), HR_NO_WATERMARK);
}

static void test_the_guard_allows_a_minute_past_the_delay(void **state) {
    scene *self = *state;
    self->tracker.watermark.delay_us = HR_HOUR;
    assert_int_equal(read_row(self, 0, HR_DAY + HR_HOUR + HR_MINUTE), 0);
    assert_int_equal(read_row(self, 1, HR_DAY + HR_HOUR + HR_MINUTE + 1), 1);
    assert_int_equal(read_row(self, 1, INT64_MAX), 1);
    assert_int_equal(read_row(self, 1, INT64_MIN), 0);
    assert_int_equal(hr_tracker_progress(&self->tracker).fastest_us, HR_DAY + HR_MINUTE);
    assert_int_equal(watermark(self), HR_NO_WATERMARK);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENE(test_is_the_minimum_less_the_delay_in_milliseconds),
        SCENE(test_a_backlog_is_not_idleness),
        SCENE(test_an_idle_split_is_passed_only_on_fresh_evidence),
        SCENE(test_idleness_starts_afresh_after_an_outage),
        SCENE(test_the_guard_allows_a_minute_past_the_delay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
