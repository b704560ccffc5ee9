/* What Spark cannot record of the string, regular-expression and JSON functions: Databricks' :
 * operator, our limits and refusals, the sharing of parses, and failed allocations. */
#include "check.h"
#include "planning.h"
#include "results.h"

#include <stdio.h>

#define ORDER                                                                                 \
    "('{\"Id\": 7, \"ship to\": {\"city\": \"Z\\\\u00fcrich\"}, \"a.b\": 1, \"note\": null, " \
    "\"total\": 19.90, \"É\": 2, \"x\": 1, \"X\": 2, "                                       \
    "\"lines\": [{\"sku\": \"p\", \"n\": [1, 2]}, {\"n\": [3]}]}')"

static void test_the_colon_operator(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {ORDER ":id", "7"},
        {ORDER ":['Id']", "7"},
        {ORDER ":['id']", "NULL"},
        {ORDER ":`é`", "2"},
        {ORDER ":`SHIP TO`.city", "Zürich"},
        {ORDER ":['ship to']", "{\"city\":\"Zürich\"}"},
        {ORDER ":`a.b`", "1"},
        {ORDER ":a.b", "NULL"},
        {ORDER ":note", "NULL"},
        {ORDER ":total", "19.90"},
        {ORDER ":id::int + 1", "8"},
        {ORDER ":lines[0].sku", "p"},
        {ORDER ":lines[2]", "NULL"},
        {ORDER ":lines[*].sku", "[\"p\",null]"},
        {ORDER ":lines[*].n[*]", "[1,2,3]"},
        {ORDER ":id[*]", "NULL"},
        {ORDER ":x", "AMBIGUOUS_REFERENCE_TO_FIELDS"},
        {ORDER ":['X']", "2"},
        {"('[[5]]'):[0][0]", "5"},
        {"('{\"it\\'s\": 1}'):['it\\'s']", "1"},
        {"('{\"a\": 1'):a", "NULL"},
        {"X'7B2261223A317D'::string:a", "1"},
        {"X'7B7D':a", "DATATYPE_MISMATCH"},
        {"('[]'):[-1]", "PARSE_SYNTAX_ERROR"},
        {"('{}'):", "PARSE_SYNTAX_ERROR"},
        {"json_parse('{}')", "UNRESOLVED_ROUTINE"},
    };
    check_results(cases, HR_COUNT_OF(cases));
}

static void test_limits_and_refusals(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"repeat('ab', 2147483647)", "EXCEED_LIMIT_LENGTH"},
        {"lpad('a', 2147483647, 'é')", "EXCEED_LIMIT_LENGTH"},
        {"format_number(1.5, 2147483647)", "EXCEED_LIMIT_LENGTH"},
        {"format_string('%9999999d', 1)", "EXCEED_LIMIT_LENGTH"},
        {"levenshtein(space(40000), space(40000))", "EXCEED_LIMIT_LENGTH"},
        {"levenshtein(space(40000), repeat(' ', 40001), 5)", "1"},
        {"space(40) || '!' RLIKE '^( +)+$'", "EXCEED_LIMIT_LENGTH"},
        {"space(16) || '!' RLIKE '^( +)+$'", "false"},
        {"length(regexp_extract(repeat('ab', 50000), '((a|b)+)'))", "100000"},
        {"'a' RLIKE repeat('(', 101) || repeat(')', 101)", "QUERY_TOO_COMPLEX"},
        {"'a' RLIKE repeat('a', 65537)", "QUERY_TOO_COMPLEX"},
        {"'a' RLIKE '(?<=a{1,2})b'", "UNSUPPORTED_FEATURE"},
        {"'a' RLIKE '\\\\p{InGreek}'", "UNSUPPORTED_FEATURE"},
        {"'a' RLIKE '\\\\N{DIGIT ONE}'", "UNSUPPORTED_FEATURE"},
        {"format_string('%tY', 1)", "UNSUPPORTED_FEATURE"},
        {"format_string('%s', array(1))", "UNSUPPORTED_FEATURE"},
        {"format_string('%d', 'a')", "INVALID_FORMAT"},
        {"format_string('%s %s', 'a')", "INVALID_FORMAT"},
        {"format_string('%.1f', 1.25)", "1.3"},
        {"format_number(1, '0.0E0')", "UNSUPPORTED_FEATURE"},
        {"format_number(1, '0#')", "INVALID_FORMAT"},
        {"unbase64('a')", "CONVERSION_INVALID_INPUT"},
        {"json_array_length(repeat('[', 1000) || repeat(']', 1000))", "1"},
        {"json_array_length(repeat('[', 1001) || repeat(']', 1001))", "NULL"},
    };
    check_results(cases, HR_COUNT_OF(cases));
}

static void test_a_value_is_parsed_once(HR_UNUSED void **state) {
    static const char *const queries[] = {
        "SELECT j:a, j:b.c::int, get_json_object(j, '$.d'), json_object_keys(j) FROM e",
        "SELECT j:a FROM e WHERE j:kind = 'x' AND get_json_object(j, k) > 'a'",
        "SELECT CASE j:kind WHEN 'a' THEN j:a ELSE j:b END AS v FROM e",
        "SELECT j:kind, max(j:a), min(j:b) FROM e GROUP BY 1",
    };
    for (size_t i = 0; i < HR_COUNT_OF(queries); i++) {
        char sql[256];
        snprintf(sql, sizeof sql, "WITH e AS (SELECT k, string(value) AS j FROM events()) %s",
                 queries[i]);
        hr_error err = {0};
        const char *plan = planning_run(hr_text_of(sql), &err);
        const char *parse = strstr(plan, "json_parse(");
        if (parse == NULL || strstr(parse + 1, "json_parse(") != NULL)
            fail_msg("%s\ngave:\n%s%s", queries[i], plan, err.message);
    }
    hr_error err;
    check_contains(planning_run(hr_text_of("SELECT k:a.b[0], k:c::int FROM events()"), &err),
                   "'.a.b[0]' AS b, ");
}

static void test_each_allocation_may_fail(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"regexp_replace(space(5000) || 'ab', '(?<x> +)[a-z&&[^b]\\\\P{L}]', '')", "b"},
        {"str_to_map('a=1;b', '[;]', '=+')", "{a -> 1, b -> NULL}"},
        {"length(get_json_object(\"{'a': [\" || repeat(\"'x', \", 3000) || '1]}', '$.a[*]'))",
         "12003"},
        {"length(decode(encode(upper(repeat('é', 9000)), 'UTF-16'), 'UTF-16'))", "9000"},
        {"length(format_string('%30000S%,.2f', 'a', 1e3) || uuid())", "30044"},
    };
    check_failing_allocations(cases, HR_COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_colon_operator),
        cmocka_unit_test(test_limits_and_refusals),
        cmocka_unit_test(test_a_value_is_parsed_once),
        cmocka_unit_test(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, planning_setup, planning_teardown);
}
