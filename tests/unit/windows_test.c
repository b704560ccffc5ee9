#include "check.h"

#include "operators/aggregate/windows.h"

static bool holds(const hr_windows *windows, int64_t number, int64_t time_us) {
    const hr_int128 start_us = (hr_int128)number * windows->slide_us + windows->offset_us;
    return start_us <= time_us && time_us < start_us + windows->size_us;
}

static void check_pane(const hr_windows *windows, int64_t time_us) {
    const hr_pane pane = hr_pane_at(windows, time_us);
    assert_true(holds(windows, pane.span.first, time_us) &&
                holds(windows, pane.span.last, time_us));
    assert_true(pane.span.first == INT64_MIN || !holds(windows, pane.span.first - 1, time_us));
    assert_true(pane.span.last == INT64_MAX || !holds(windows, pane.span.last + 1, time_us));
    assert_true(pane.from_us <= time_us && time_us <= pane.to_us);
    const hr_pane from = hr_pane_at(windows, pane.from_us), to = hr_pane_at(windows, pane.to_us);
    assert_memory_equal(&from, &pane, sizeof pane);
    assert_memory_equal(&to, &pane, sizeof pane);
}

static void test_a_pane_is_the_windows_that_hold_a_time(HR_UNUSED void **state) {
    static const hr_windows shapes[] = {{1, 1, 0},
                                        {10, 10, 0},
                                        {10, 10, 3},
                                        {30, 10, 0},
                                        {25, 7, 6},
                                        {8, 7, 1},
                                        {INT64_MAX, INT64_MAX / 3, 5}};
    for (size_t i = 0; i < HR_COUNT_OF(shapes); i++) {
        for (int64_t step = 0; step < 100; step++) {
            check_pane(&shapes[i], step - 50);
            check_pane(&shapes[i], INT64_MIN + step);
            check_pane(&shapes[i], INT64_MAX - step);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_pane_is_the_windows_that_hold_a_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
