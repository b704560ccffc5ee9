/* What the binder and the optimiser make of a query, as explain shows it. */
#include "check.h"
#include "planning.h"

#define EVENTS " FROM STREAM read_events()"
#define DELAY " DELAY OF INTERVAL 10 SECONDS"
#define JSON "from_json(value, 'a INT, b STRUCT<c: INT, d: INT>, t TIMESTAMP')"
#define PARSED " FROM (SELECT " JSON " AS p" EVENTS ")"

/* Each row is a query, and consecutive text of its plan. */
static void check_plans(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        hr_error err;
        const char *plan = planning_run(hr_text_of(cases[i][0]), &err);
        if (strstr(plan, cases[i][1]) == NULL)
            fail_msg("%s\ngave:\n%s%s", cases[i][0], plan, err.message);
    }
}

static void test_sources(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"SELECT k FROM events(1 + 1, a.b => '${brokers}', `c.d` => true)",
         "scan events (2, a.b = b:1, c.d = true)"},
        {"SELECT e.k FROM STREAM(READ_EVENTS()) e", "scan STREAM events"},
        {"SELECT e.k" EVENTS " AS e WATERMARK e.ts" DELAY, "watermark ts, delay 10 seconds"},
        {"SELECT e.k" EVENTS " WATERMARK ts" DELAY " e", "watermark ts, delay 10 seconds"},
        {"SELECT k FROM events() WATERMARK ts" DELAY, "project k\nscan"},
        {"WITH e AS (SELECT *" EVENTS ") SELECT e.k FROM STREAM e", "scan STREAM events [reads k;"},
        {"SET kinds = 'a', 'b'; SET one = 'c'; SELECT k IN (${kinds}, ${one}) AS v" EVENTS,
         "(k IN ('a', 'b', 'c')) AS v"},
        {"SET c = `1 -- note`; SELECT ${c} + n AS v" EVENTS, "(1 + n) AS v"},
    };
    check_plans(cases, HR_COUNT_OF(cases));
}

static void test_pruning(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"SELECT n" EVENTS " WHERE k = 'a'", "[reads k, n; skips ts, value]"},
        {"SELECT count(*), count(1)" EVENTS, "[reads nothing; skips k, n, ts, value]"},
        {"SELECT p.b.d" PARSED, "from_json(value) [reads b.d; skips a, b.c, t]"},
        {"SELECT p.b.d, p.b" PARSED " WHERE p.a > 0", "from_json(value) [reads a, b; skips t]"},
        {"SELECT p" PARSED, "from_json(value) [reads a, b, t]"},
        {"SELECT 1" PARSED " WHERE p IS NULL", "from_json(value) [reads nothing;"},
        {"SELECT a FROM (SELECT p.*" PARSED ")", "from_json(value) [reads a;"},
        {"SELECT " JSON ".b.c" EVENTS, "[reads b.c; skips a, b.d, t]"},
        {"SELECT s.q.a FROM (SELECT struct(p AS q, p.t) AS s" PARSED ")", "[reads a; skips b, t]"},
        {"SELECT s.n FROM (SELECT struct(*) AS s" EVENTS ")", "struct(n AS n) AS s\n"
                                                              "scan STREAM events [reads n;"},
        {"SELECT max(p.a)" PARSED " WATERMARK p.t" DELAY, "[reads a, t; skips b]"},
        {"SELECT c FROM (SELECT k, count(*) c, sum(n) s" EVENTS " GROUP BY k)",
         "aggregate count() AS count#1 by k [groups are kept for ever]\nproject k\n"},
    };
    check_plans(cases, HR_COUNT_OF(cases));
}

static void test_folding(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"SELECT n + 2 * 3 AS v" EVENTS " WHERE 1 < 2", "project (n + 6) AS v\nscan"},
        {"SELECT if(n > 0, 1L DIV 0L, 1L) AS v" EVENTS, "(1 div 0)"},
        {"SELECT current_timestamp AS v", "current_timestamp() AS v"},
    };
    check_plans(cases, HR_COUNT_OF(cases));
}

static void test_filters(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"SELECT k" EVENTS " WATERMARK ts" DELAY " WHERE ts IS NOT NULL AND n > 1",
         "filter (ts IS NOT NULL)\nwatermark ts, delay 10 seconds\nfilter (n > 1)\nscan"},
        {"SELECT 1" PARSED " WATERMARK p.t AS ts" DELAY " WHERE p.a > 1",
         "watermark ts, delay 10 seconds\nproject p.t AS ts\nfilter (p.a > 1)\nproject from_json"},
        /* However much work that repeats. */
        {"SELECT m FROM (SELECT n + 1 AS m" EVENTS " WATERMARK ts" DELAY ") WHERE m > 1",
         "delay 10 seconds\nfilter ((n + 1) > 1)\nscan"},
        {"SELECT t FROM (SELECT ts AS t" EVENTS " WATERMARK ts" DELAY ") WHERE t IS NULL",
         "filter (ts IS NULL)\nwatermark"},
        {"SELECT k" EVENTS " WATERMARK ts" DELAY " GROUP BY k HAVING k > 'a' AND count(*) IS NULL",
         "delay 10 seconds\nfilter (k > 'a')\nscan"},
        {"SELECT count(*)" EVENTS " HAVING false", "filter false\naggregate"},
        {"SELECT m FROM (SELECT n + 1 AS m, k" EVENTS ") WHERE m > 1 AND k = 'a'",
         "filter (m > 1)\nproject (n + 1) AS m\nfilter (k = 'a')\nscan"},
        /* A conjunct that can fail stays behind its guard, and a guard goes before an output. */
        {"SELECT m FROM (SELECT n + 1 AS m, k" EVENTS ") WHERE m > 1 AND int(k) = 1",
         "filter ((m > 1) AND (cast(k AS int) = 1))\nproject"},
        {"SELECT i FROM (SELECT int(value) AS i, k || 'x' AS j" EVENTS ") WHERE j = 'a'",
         "AS i\nfilter (concat(k, 'x') = 'a')\nscan"},
        {"SELECT t FROM (SELECT now() AS t" EVENTS ") WHERE t IS NULL",
         "filter (t IS NULL)\nproject now()"},
    };
    check_plans(cases, HR_COUNT_OF(cases));
}

static void test_sharing(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"SELECT " JSON ".a AS a, " JSON ".t AS t" EVENTS,
         "project #5.a, #5.t\nproject from_json(value) [reads a, t; skips b] AS #5\nscan"},
        {"SELECT " JSON " AS p, p.a" EVENTS, "project #5 AS p, #5.a\nproject from_json"},
        {"SELECT " JSON ".t AS t" EVENTS " WHERE k = 'a' AND " JSON ".a > 1",
         "project #5.t\nfilter (#5.a > 1)\nproject from_json(value) [reads a, t; skips b] AS #5\n"
         "filter (k = 'a')\nscan"},
        {"SELECT p.t FROM (SELECT " JSON " AS p" EVENTS " WATERMARK ts" DELAY ") WHERE p.a > 1",
         "project #5 AS p\nwatermark ts, delay 10 seconds\nfilter (#5.a > 1)\nproject ts, "
         "from_json"},
        /* Rows that take neither branch must not be parsed. */
        {"SELECT if(n = 1, " JSON ".a, 0) AS a, if(n = 2, " JSON ".a, 0) AS b" EVENTS,
         "AS b\nscan"},
        {"SELECT now() AS a, a AS b, now() AS c", "project #1 AS a, #1 AS b, now() AS c\n"},
    };
    check_plans(cases, HR_COUNT_OF(cases));
}

static void test_event_time(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"SELECT 1" EVENTS " WATERMARK ts" DELAY " GROUP BY k, window(ts, INTERVAL 1 HOUR)",
         "by window(ts, 1 hour), k [the watermark closes groups]\nproject k, ts\n"},
        {"SELECT 1" EVENTS " GROUP BY window(ts, '1 hour', '10 minutes', '-1 minute')",
         "window(ts, 1 hour, every 10 minutes, offset by 9 minutes) [groups are kept for ever]"},
        {"SELECT max(t) FROM (SELECT ts AS t" EVENTS " WATERMARK ts" DELAY ") GROUP BY t",
         "by t [the watermark closes groups]\nproject t, t\n"},
        {"SELECT 1 FROM (SELECT ts + INTERVAL 1 DAY AS t" EVENTS " WATERMARK ts" DELAY
         ") GROUP BY window(t, '1 hour')",
         "[groups are kept for ever]"},
    };
    check_plans(cases, HR_COUNT_OF(cases));
}

static void test_lambdas(HR_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"SELECT transform(array(n), (e, i) -> e + n * (1 + 1)) AS v" EVENTS,
         "transform(array(n), (e, i) -> (e + (n * 2))) AS v\nscan STREAM events [reads n;"},
        {"SELECT filter(array(1), e -> e = p.b.c) AS v" PARSED, "[reads b.c; skips a, b.d, t]"},
        {"SELECT 1 FROM (SELECT k AS s" EVENTS ") WHERE exists(array('a'), e -> e = s)",
         "(e) -> (e = k))\nscan"},
    };
    check_plans(cases, HR_COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sources), cmocka_unit_test(test_pruning),
        cmocka_unit_test(test_folding), cmocka_unit_test(test_filters),
        cmocka_unit_test(test_sharing), cmocka_unit_test(test_event_time),
        cmocka_unit_test(test_lambdas),
    };
    return cmocka_run_group_tests(tests, planning_setup, planning_teardown);
}
