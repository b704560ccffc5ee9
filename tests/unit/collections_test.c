/* What Spark cannot record of the array and map functions: our limits, the errors that it gives no
 * class, and failed allocations. */
#include "check.h"
#include "planning.h"
#include "results.h"

static void test_limits_and_refusals(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"sequence(1, 2, 0)", "INVALID_PARAMETER_VALUE"},
        {"sequence(1, 2, -1)", "INVALID_PARAMETER_VALUE"},
        {"sequence(DATE'2024-01-01', DATE'2024-01-02', INTERVAL 1 HOUR)",
         "INVALID_PARAMETER_VALUE"},
        {"sequence(0, 67108864)", "COLLECTION_SIZE_LIMIT_EXCEEDED"},
        {"sequence(-9223372036854775808, 9223372036854775807)", "COLLECTION_SIZE_LIMIT_EXCEEDED"},
        {"array_repeat(space(2000), 1000000)", "COLLECTION_SIZE_LIMIT_EXCEEDED"},
        {"array_insert(array(1), -2147483648, 1)", "COLLECTION_SIZE_LIMIT_EXCEEDED"},
        {"slice(array(1), -2147483648, 2)", "[]"},
        {"map_from_arrays(array(1), array(1, 2))", "INVALID_PARAMETER_VALUE"},
        {"shuffle(array(1), 7)", "UNSUPPORTED_FEATURE"},
        {"transform(array(1), e -> sum(e))", "UNSUPPORTED_FEATURE"},
        {"map_zip_with(map(3, 1, 1, 1), map(2, 1, 1, 1), (k, a, b) -> a + b)",
         "{3 -> NULL, 1 -> 2, 2 -> NULL}"},
    };
    check_results(cases, HR_COUNT_OF(cases));
}

static void test_reordering_keeps_every_element(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"sort_array(shuffle(sequence(1, 99))) = sequence(1, 99)", "true"},
        {"shuffle(sequence(1, 99)) = sequence(1, 99)", "false"},
        {"sort_array(array_sort(sequence(1, 99), (a, b) -> hash(a, b))) = sequence(1, 99)", "true"},
    };
    check_results(cases, HR_COUNT_OF(cases));
}

static void test_each_allocation_may_fail(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"size(array_except(array_repeat(1, 9000) || sequence(1, 9000), sequence(3, 9000)))", "2"},
        {"length(aggregate(sequence(1, 200), '', (s, e) -> s || space(e), s -> s))", "20100"},
        {"array_sort(sequence(1, 300), (a, b) -> b - a)[0]", "300"},
        {"size(filter(sequence(1, 5000), e -> contains(space(99), string(e))))", "0"},
        {"size(map_zip_with(map_from_arrays(sequence(1, 9000), sequence(1, 9000)), map(0, 0), "
         "(k, a, b) -> a))",
         "9001"},
    };
    check_failing_allocations(cases, HR_COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_limits_and_refusals),
        cmocka_unit_test(test_reordering_keeps_every_element),
        cmocka_unit_test(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, planning_setup, planning_teardown);
}
