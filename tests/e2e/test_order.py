"""Sorting and window functions at a size, and in forms, that the recorded cases don't reach."""

import json
import random

import pytest

from support.tables import table_rows


def scattered_rows(headrace):
    """Keys with long shared prefixes, zero bytes and many ties; returns them and their source."""
    chance = random.Random(7)
    stems = ["", "a", "a\0", "é", "x" * 70, "x" * 70 + "\0y" * 30]
    rows = [
        {
            "i": i,
            "s": chance.choice(stems) + str(chance.randrange(40)) * chance.randrange(3),
            "n": chance.choice([None, 0, chance.randrange(-(2**63), 2**63), chance.randrange(300)]),
        }
        for i in range(9000)
    ]
    headrace.write("in/rows.json", "".join(json.dumps(row) + "\n" for row in rows))
    return rows, "read_json('in', schema => 'i INT, s STRING, n BIGINT')"


@pytest.mark.parametrize(
    ("tail", "part"), [("", slice(None)), ("LIMIT 1500 OFFSET 30", slice(30, 1530))]
)
def test_order_agrees_with_python(headrace, tail, part):
    rows, source = scattered_rows(headrace)
    rows.sort(key=lambda row: (row["n"] is None, row["n"] or 0, row["i"]))
    rows.sort(key=lambda row: row["s"].encode(), reverse=True)
    got = headrace.sql(f"SELECT i FROM {source} ORDER BY s DESC, n NULLS LAST, i {tail}")
    assert [row["i"] for row in got] == [row["i"] for row in rows[part]]


@pytest.mark.parametrize("workers", [1, 3])
def test_sliding_frames_agree_with_python(headrace, workers):
    rows, source = scattered_rows(headrace)
    query = f"""
        SELECT i, max(s) OVER w AS top, count(n) OVER w AS known, lag(s, 2) OVER v AS earlier
        FROM {source}
        WINDOW w AS (PARTITION BY i % 5 ORDER BY i ROWS BETWEEN 130 PRECEDING AND 7 FOLLOWING),
               v AS (PARTITION BY i % 5 ORDER BY i)
        ORDER BY i"""
    want = []
    for i in range(len(rows)):
        frame = rows[max(i - 650, i % 5) : i + 36 : 5]
        known = sum(row["n"] is not None for row in frame)
        earlier = {"earlier": rows[i - 10]["s"]} if i >= 10 else {}
        want.append({"i": i, "top": max(row["s"] for row in frame), "known": known} | earlier)
    assert headrace.sql(query, "--workers", workers) == want


def test_a_limit_bounds_memory_and_stops_the_source(headrace):
    query = "SELECT id FROM range(1000000) ORDER BY id DESC"
    assert headrace.sql(f"{query} LIMIT 1", "--memory-limit", "16M") == [{"id": 999999}]
    assert len(headrace.sql("SELECT * FROM range(1000000000000) LIMIT 3 OFFSET 5000")) == 3


def test_sums_do_not_overflow_across_partitions(headrace):
    rows = headrace.sql("""
        SELECT DISTINCT sum(if(id % 41 = 40, 9223372036854775807, 0) + if(id % 41 = 0, 1, 0))
                        OVER (PARTITION BY id div 41 ORDER BY id ROWS 39 PRECEDING) AS total
        FROM range(820) ORDER BY 1""")
    assert rows == [{"total": 1}, {"total": 2**63 - 1}]


def test_qualify_and_order_by_read_window_functions(headrace):
    rows = headrace.sql("""
        SELECT id % 4 AS k, rank() OVER (ORDER BY sum(id) DESC) AS place,
               transform(array(1), x -> x + count(*) OVER ())[0] AS more
        FROM range(10) GROUP BY 1
        QUALIFY place < 4 AND lag(max(id), 1, 0) OVER (ORDER BY id % 4) < 9
        ORDER BY sum(min(id)) OVER (ORDER BY k DESC), place""")
    assert rows == [
        {"k": 3, "place": 3, "more": 5},
        {"k": 1, "place": 1, "more": 5},
        {"k": 0, "place": 2, "more": 5},
    ]


def test_a_view_is_refreshed_when_only_its_frame_changes(headrace):
    view = """CREATE MATERIALIZED VIEW v AS
              SELECT sum(id) OVER (ORDER BY id ROWS ${n} PRECEDING) AS total FROM range(10)
              QUALIFY row_number() OVER (ORDER BY id DESC) = 1"""
    for preceding, total in [(1, 17), (2, 24)]:
        headrace.run_pipeline(view, conf={"n": preceding})
        assert table_rows(headrace, "v") == [{"total": total}]


@pytest.mark.parametrize(
    ("query", "part"),
    [
        ("SELECT rank() OVER (ORDER BY value) FROM STREAM rate()", "materialized view"),
        ("SELECT rank() OVER () FROM range(1)", "needs ORDER BY"),
        ("SELECT lag(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM range(1)", "frame of its own"),
        ("SELECT sum(id) OVER (ORDER BY id ROWS id PRECEDING) FROM range(1)", "a constant"),
        ("SELECT sum(id) FILTER (WHERE id > 0) OVER () FROM range(1)", "FILTER with OVER"),
        ("SELECT id FROM range(1) WHERE rank() OVER (ORDER BY id) = 1", "QUALIFY"),
        ("SELECT sum(count(*) OVER ()) FROM range(1)", "inside an aggregate"),
        ("SELECT explode(array(count(*) OVER ())) FROM range(1)", "generators"),
        ("SELECT transform(array(1), x -> lag(x) OVER (ORDER BY 1))", "lambda's parameter"),
        ("SELECT sum(1) OVER w WINDOW w AS v, v AS w", "MISSING_WINDOW_SPECIFICATION"),
        (
            "SELECT (SELECT count(*) OVER () FROM range(2) a WHERE a.id = b.id) FROM range(2) b",
            "cannot have a window function",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_refusal_says_why(headrace, query, part):
    assert part in headrace.run("sql", query, status=1).stderr
