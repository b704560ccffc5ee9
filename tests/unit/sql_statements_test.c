/* What the parser makes of SET, CREATE SINK, CREATE FLOW and ${...}. */
#include <stdlib.h>

#include "check.h"
#include "kernel/sql/sql.h"

static hr_arena arena;

static const hr_statement *parse(const char *sql) {
    static const hr_option nasty = {"nasty", "a'b\"c`d\\n${nasty} -- /*"};
    static const hr_option settings = {"stage", "prod", .next = &nasty};
    const hr_statement *first;
    hr_error err;
    hr_arena_reset(&arena);
    check_ok(hr_sql_parse(&arena, "test.sql", hr_text_of(sql), &settings, &first, &err), &err);
    return first;
}

static void test_set(HR_UNUSED void **state) {
    static const char *const cases[][3] = {
        {"SET a.b=1", "a.b", "1"},
        {"set a-b = 10 seconds ;", "a-b", "10 seconds"},
        {"SET a = host:9092,other:9092 -- note\n;", "a", "host:9092,other:9092"},
        {"SET a = /data/*.json\r\n", "a", "/data/*.json"},
        {"SET a = x=y--z", "a", "x=y--z"},
        {"SET a =;", "a", ""},
        {"SET `a b` = `c;d`", "a b", "c;d"},
        {"SET 'a' = 'it''s; ' \"so\"", "a", "it's; so"},
        {"SET a = 'x', 'y'", "a", "'x', 'y'"},
        {"SET a.${stage} = ${stage}-1", "a.prod", "prod-1"},
        {"SET a = '${nasty}'", "a", "a'b\"c`d\\n${nasty} -- /*"},
        {"SET a = r'\\n${stage}'", "a", "\\nprod"},
        {"SET a = '$${stage} \\${stage} $$ $1'", "a", "${stage} ${stage} $$ $1"},
        {"/* ${none} */ SET a = 1 -- ${none}", "a", "1"},
        {"SET TIME ZONE 'UTC'", "spark.sql.session.timeZone", "UTC"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        const hr_statement *statement = parse(cases[i][0]);
        assert_int_equal(statement->kind, HR_STATEMENT_SET);
        assert_string_equal(statement->settings->key, cases[i][1]);
        assert_string_equal(statement->settings->value, cases[i][2]);
        assert_false(statement->settings->secret);
        assert_null(statement->next);
    }
}

static void test_set_holds_for_what_follows(HR_UNUSED void **state) {
    const hr_statement *first = parse("CREATE SINK a_${stage} USING noop; SET stage = dev;"
                                      "CREATE SINK ${stage}.`${nasty}` USING noop");
    assert_string_equal(first->name.text, "a_prod");
    assert_string_equal(hr_option_text(first->settings, "stage", ""), "prod");
    assert_string_equal(first->next->next->name.text, "dev.a'b\"c`d\\n${nasty} -- /*");
}

static void test_sink(HR_UNUSED void **state) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): this program has one thread. */
    assert_int_equal(setenv("HEADRACE_SECRET", "pw", 1), 0);
    const hr_statement *sink =
        parse("\uFEFF;;\r\n\r\nSET t = 'a b';create sink out using kafka options ('a.b' = 'x',\r\n"
              "c.`d e` 'y' 'z', n = -1.5, yes TRUE, t ${t}, s = 'u:${env:HEADRACE_SECRET}',);;")
            ->next;
    static const char *const want[][2] = {{"a.b", "x"},    {"c.d e", "yz"}, {"n", "-1.5"},
                                          {"yes", "true"}, {"t", "a b"},    {"s", "u:pw"}};
    assert_int_equal(sink->kind, HR_STATEMENT_SINK);
    assert_int_equal(sink->place.line, 3);
    assert_string_equal(sink->format.text, "kafka");
    size_t i = 0;
    for (const hr_option *option = sink->options; option != NULL; option = option->next, i++) {
        assert_string_equal(option->key, want[i][0]);
        assert_string_equal(option->value, want[i][1]);
        assert_int_equal(option->secret, option->next == NULL);
    }
    assert_int_equal(i, HR_COUNT_OF(want));
    assert_null(sink->next);
}

static void test_flow(HR_UNUSED void **state) {
    const hr_statement *flow = parse("CREATE FLOW f COMMENT 'why' DEPENDS ON (a, b.c) OPTIONS (k 1)"
                                     " AS UPDATE INTO s SELECT 1");
    assert_int_equal(flow->kind, HR_STATEMENT_FLOW);
    assert_string_equal(flow->comment, "why");
    assert_int_equal(flow->depends_on_count, 2);
    assert_string_equal(flow->depends_on[1].text, "b.c");
    assert_string_equal(flow->options->value, "1");
    assert_true(flow->update);
    assert_non_null(flow->query);

    static const struct {
        const char *sql, *target;
        bool once, by_name;
    } cases[] = {
        {"CREATE FLOW f AS INSERT INTO t (SELECT 1)", "t", false, false},
        {"CREATE FLOW f AS INSERT ONCE INTO t BY NAME SELECT 1", "t", true, true},
        {"CREATE FLOW f AS INSERT INTO ONCE c.s.t SELECT 1", "c.s.t", true, false},
        {"CREATE FLOW f AS INSERT INTO once BY NAME SELECT 1", "once", false, true},
        {"CREATE FLOW f AS INSERT INTO once SELECT 1", "once", false, false},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        flow = parse(cases[i].sql);
        assert_string_equal(flow->target.text, cases[i].target);
        assert_int_equal(flow->once, cases[i].once);
        assert_int_equal(flow->by_name, cases[i].by_name);
        assert_false(flow->update);
    }
}

static void test_nothing(HR_UNUSED void **state) {
    assert_null(parse(""));
    assert_null(parse("\uFEFF ; -- note\n/* more */;"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_set),     cmocka_unit_test(test_set_holds_for_what_follows),
        cmocka_unit_test(test_sink),    cmocka_unit_test(test_flow),
        cmocka_unit_test(test_nothing),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hr_arena_free(&arena);
    return failures;
}
