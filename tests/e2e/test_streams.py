"""Joins, deduplication and unions of streams: what they emit, keep, forget and refuse."""

import json

import pytest

from support import wait_until
from support.storage import put_rows, statuses
from support.tables import in_any_order, json_files

SCHEMA = "id INT, n INT, ts TIMESTAMP"
CONTINUOUS = [
    {"pipelines.trigger": trigger, "pipelines.trigger.interval": "50 ms"}
    for trigger in ["MicroBatch", "RealTime"]
]


def stream(folder, delay_s=0):
    files = json_files(folder, SCHEMA)
    return files if delay_s is None else f"{files} WATERMARK ts DELAY OF INTERVAL {delay_s} SECONDS"


def flow(query, verb="INSERT"):
    return (
        "CREATE SINK out USING json OPTIONS (path = 'out');\n"
        f"CREATE FLOW f AS {verb} INTO out {query};\n"
    )


def add(headrace, folder, *rows):
    """Each row is (id, n, second)."""
    number = len(list((headrace.folder / folder).glob("*.json")))
    put_rows(
        headrace.folder / folder / f"{number:03}.json",
        [{"id": i, "n": n, "ts": f"2025-01-01T00:{s // 60:02}:{s % 60:02}Z"} for i, n, s in rows],
    )


def output(headrace):
    files = (headrace.folder / "out").glob("part-*.json")
    return in_any_order([json.loads(line) for f in files for line in f.read_text().splitlines()])


def interval_join(kind, columns="a.n, b.n AS m"):
    return flow(
        f"SELECT {columns} FROM {stream('a')} AS a {kind} JOIN {stream('b')} AS b "
        "ON a.id = b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 10 SECONDS"
    )


def test_an_outer_row_waits_until_nothing_can_match(headrace):
    pipeline = interval_join("FULL")
    add(headrace, "a", (1, 10, 0), (2, 20, 0), (None, 30, 0))
    add(headrace, "b", (1, 11, 0), (None, 31, 0))
    headrace.run_pipeline(pipeline)
    assert output(headrace) == [{"n": 10, "m": 11}]

    add(headrace, "a", (7, 70, 9))
    add(headrace, "b", (1, 12, 9))
    headrace.run_pipeline(pipeline, "--workers", 3)
    matches = [{"n": 10, "m": 11}, {"n": 10, "m": 12}]
    assert output(headrace) == in_any_order([*matches, {"m": 31}])

    add(headrace, "a", (8, 80, 60))
    add(headrace, "b", (9, 90, 60))
    headrace.run_pipeline(pipeline, "--workers", 1)
    unmatched = [{"m": 31}, {"n": 20}, {"n": 30}, {"n": 70}]
    assert output(headrace) == in_any_order(matches + unmatched)


def test_a_join_forgets_what_can_no_longer_match(headrace):
    held = []
    for rows in [(n, n, n // 1000) for n in range(20_000)], [(0, 0, 600)]:
        for folder in "ab":
            add(headrace, folder, *rows)
        headrace.run_pipeline(interval_join("INNER"))
        held.append(statuses(headrace)["f"]["state_rows"])
    assert len(output(headrace)) == 20_001
    assert held[0] > 10_000
    assert held[1] < 2_000


def test_a_join_drops_and_counts_late_rows(headrace):
    pipeline = interval_join("INNER")
    for rows in [(1, 1, 50), (1, 2, 55)], [(1, 3, 20), (1, 4, 56)]:
        add(headrace, "a", *rows)
        add(headrace, "b", *rows)
        headrace.run_pipeline(pipeline)
    pairs = [(1, 1), (1, 2), (1, 4), (2, 2), (2, 4), (4, 4)]
    assert output(headrace) == in_any_order([{"n": n, "m": m} for n, m in pairs])
    assert statuses(headrace)["f"]["late_rows"] == 2


def test_one_key_can_match_more_rows_than_a_batch_holds(headrace):
    for folder in "ab":
        add(headrace, folder, *[(1, n, 0) for n in range(300)])
    sides = f"{stream('a', None)} AS a JOIN {stream('b', None)} AS b USING (id)"
    result = headrace.run_pipeline(
        flow(f"SELECT count(*) c, sum(a.n * b.n) s FROM {sides}", "UPDATE")
    )
    assert output(headrace) == [{"c": 300**2, "s": sum(range(300)) ** 2}]
    assert "never" in result.stderr


def test_a_join_that_keeps_other_columns_needs_a_reset(headrace):
    add(headrace, "a", (1, 10, 0))
    add(headrace, "b", (2, 20, 0))
    headrace.run_pipeline(interval_join("INNER", "a.n"))
    refusal = headrace.run_pipeline(interval_join("INNER"), status=1).stderr
    assert "join" in refusal
    assert "reset" in refusal

    add(headrace, "b", (1, 11, 1))
    headrace.run_pipeline(interval_join("INNER", "a.n + 1 AS next"))
    assert output(headrace) == [{"next": 11}]


def test_a_join_with_other_bounds_needs_a_reset(headrace):
    add(headrace, "a", (1, 10, 0))
    add(headrace, "b", (2, 20, 0))
    pipeline = interval_join("LEFT")
    headrace.run_pipeline(pipeline)
    narrower = pipeline.replace("10 SECONDS", "2 SECONDS")
    assert "other bounds" in headrace.run_pipeline(narrower, status=1).stderr
    assert "(right.ts >= left.ts)" in headrace.run("explain", "pipeline.sql").stdout


def test_a_time_that_nothing_reads_makes_no_match_late(headrace):
    joined = f"{stream('a')} a JOIN {stream('b')} b USING (id) JOIN {stream('c')} c USING (id)"
    for ids, second in ((1, 2, 1), 0), ((3, 4, 5), 30), ((6, 7, 8), 60), ((9, 1, 10), 90):
        for folder, key in zip("abc", ids, strict=True):
            add(headrace, folder, (key, second, second))
        result = headrace.run_pipeline(flow(f"SELECT a.n, b.n AS m FROM {joined}"))
    assert output(headrace) == [{"n": 0, "m": 90}]
    assert "can lose rows" not in result.stderr


def test_a_window_over_rows_that_are_kept_for_ever_is_warned_of(headrace):
    joined = f"{stream('a')} a JOIN {stream('b')} b ON a.id = b.id AND b.ts >= a.ts"
    for time, warns in ("a.ts", True), ("b.ts", False):
        query = f"SELECT count(*) FROM {joined} GROUP BY window({time}, '1 minute')"
        headrace.write("pipeline.sql", flow(query))
        assert ("can lose rows" in headrace.run("dry-run", "pipeline.sql").stderr) == warns


def test_a_backlog_of_one_key_is_searched_by_time(headrace):
    """Looking through all of the key's rows for each would take minutes."""
    put_rows(headrace.folder / "a" / "0.json", [{"id": 1, "n": n} for n in range(200)])
    spread = (
        f"(SELECT id, timestamp_seconds(1 + n * 1000 + e) AS ts FROM {stream('a', None)} "
        "LATERAL VIEW explode(sequence(0, 999)) AS e) WATERMARK ts DELAY OF INTERVAL 0 SECONDS"
    )
    on = "a.id = b.id AND b.ts BETWEEN a.ts - INTERVAL 1 SECOND AND a.ts + INTERVAL 2 SECONDS"
    query = f"SELECT count(*) c FROM {spread} a JOIN {spread} b ON {on} GROUP BY a.id"
    headrace.run_pipeline(flow(query, "UPDATE"))
    assert output(headrace) == [{"c": 4 * 200_000 - 4}]


def test_one_match_settles_a_row_of_a_busy_key(headrace):
    """Judging every pair would take minutes."""
    for kind, count in ("SEMI", 149_997), ("ANTI", 3):
        on = "a.id % 2 = b.id % 2 AND a.id > b.id + 1 AND a.id + b.id <> 2"
        query = f"SELECT count(*) c FROM range(150000) a {kind} JOIN range(150000) b ON {on}"
        assert headrace.sql(query) == [{"c": count}]


def test_a_key_is_forgotten_a_delay_after_its_first_row(headrace):
    pipeline = flow(f"SELECT DISTINCT ON (id) WITHIN WATERMARK id, n FROM {stream('a', 10)}")
    for rows in [(1, 1, 0), (1, 2, 5)], [(1, 3, 15)], [(2, 4, 30)], [(1, 5, 31), (2, 6, 32)]:
        add(headrace, "a", *rows)
        headrace.run_pipeline(pipeline)
    assert sorted(row["n"] for row in output(headrace)) == [1, 4, 5]


def test_distinct_keeps_a_key_until_the_watermark_passes_its_time(headrace):
    pipeline = flow(f"SELECT n FROM (SELECT DISTINCT ON (id, ts) * FROM {stream('a', 10)})")
    for rows in [(1, 1, 0), (1, 2, 0), (1, 3, 1)], [(1, 4, 1), (2, 5, 40)], [(1, 6, 0)]:
        add(headrace, "a", *rows)
        headrace.run_pipeline(pipeline)
    assert output(headrace) == [{"n": 1}, {"n": 3}, {"n": 5}]
    status = statuses(headrace)["f"]
    assert (status["state_rows"], status["late_rows"]) == (1, 1)


@pytest.mark.parametrize("conf", CONTINUOUS, ids=lambda conf: conf["pipelines.trigger"])
def test_a_stream_joins_the_table_as_it_is_now(headrace, conf):
    pipeline = f"CREATE STREAMING TABLE prices AS SELECT id, n FROM {stream('b', None)};\n" + flow(
        f"SELECT a.n, p.n AS price FROM {stream('a', None)} AS a LEFT JOIN prices p USING (id)"
    )
    add(headrace, "a", (2, 0, 0))
    add(headrace, "b", (1, 100, 0))
    process = headrace.start_pipeline(pipeline, "--continuous", conf=conf)
    wait_until(lambda: output(headrace) == [{"n": 0}], "the row without a price")

    add(headrace, "b", (2, 200, 0))

    def has_price():
        add(headrace, "a", (2, 1, 0))
        return {"n": 1, "price": 200} in output(headrace)

    wait_until(has_price, "a row with the new price")
    process.stop()
    assert output(headrace).count({"n": 0}) == 1


def test_other_sources_need_a_reset(headrace):
    for folder in "ab":
        add(headrace, folder, (1, 1, 0))
    headrace.run_pipeline(flow(f"SELECT n FROM {stream('a')}"))
    united = flow(f"SELECT n FROM {stream('a')} UNION ALL SELECT n FROM {stream('b')}")
    assert "reset" in headrace.run_pipeline(united, status=1).stderr
    assert output(headrace) == [{"n": 1}]


A, B, BATCH = stream("a"), stream("b"), json_files("b", SCHEMA, stream=False)
REFUSED = {
    f"SELECT a.n FROM {A} a LEFT JOIN {B} b ON a.id = b.id": "BETWEEN",
    f"SELECT a.n FROM {A} a JOIN {B} b ON a.n < b.n": "equal",
    f"SELECT a.n FROM {A} a ANTI JOIN {B} b ON a.ts = b.ts": "ANTI",
    f"SELECT a.n FROM {A} a FULL JOIN {BATCH} b ON a.id = b.id": "FULL",
    f"SELECT n FROM {A} UNION ALL SELECT n FROM {BATCH}": "streaming table",
    f"SELECT n FROM {A} ORDER BY n": "materialized view",
    f"SELECT n FROM {A} LIMIT 3": "LIMIT",
    f"SELECT DISTINCT ON (id) WITHIN WATERMARK n FROM {stream('a', None)}": "WATERMARK",
}


def test_windows_in_on_are_refused_with_the_way_out(headrace):
    on = "window(a.ts, '1 minute') = window(b.ts, '1 minute')"
    refusal = headrace.run("sql", f"SELECT a.n FROM {A} a JOIN {B} b ON {on}", status=1)
    assert "give each side a window column" in refusal.stderr


def test_a_query_that_cannot_stream_says_why(headrace):
    for query, words in REFUSED.items():
        headrace.write("pipeline.sql", flow(query))
        message = headrace.run("dry-run", "pipeline.sql", status=1).stderr
        assert "pipeline.sql:2:" in message
        assert words in message
        assert "hint:" in message
