"""Session windows, as far as no recording from Spark shows them."""

import pytest

from support import wait_until
from support.storage import put_rows, statuses
from support.tables import json_files

EVENTS = json_files("in", "k STRING, ts TIMESTAMP")
WATERMARKED = f"{EVENTS} WATERMARK ts DELAY OF INTERVAL 0 SECONDS"


def visits(gap="'10 seconds'", source=WATERMARKED):
    return f"""SELECT k, CAST(session_window.end AS BIGINT) AS until, count(*) AS n
               FROM {source} GROUP BY k, session_window(ts, {gap})"""


def flow(query, verb="INSERT"):
    return f"""CREATE SINK out USING console OPTIONS (format = 'json');
               CREATE FLOW f AS {verb} INTO out {query}"""


def add(headrace, name, *rows):
    put_rows(headrace.folder / "in" / f"{name}.json", [{"k": k, "ts": ts} for k, ts in rows])


def at(second):
    return f"1970-01-01T00:00:{second:02}.000Z"


def test_open_sessions_are_shown_and_outlast_a_refused_change(headrace):
    add(headrace, 1, ("a", 1), ("b", 20), ("b", 25))
    assert headrace.run_pipeline(flow(visits())).rows() == [{"k": "a", "until": 11, "n": 1}]
    assert statuses(headrace)["f"]["open_window"]["waits_for_event_time"] == at(35)
    assert headrace.run("state", "f").rows() == [
        {"session_window": {"start": at(20), "end": at(35)}, "k": "b", "n": 2}
    ]

    refusal = headrace.run_pipeline(flow(visits("'11 seconds'")), status=1)
    assert "another time or gap" in refusal.stderr

    add(headrace, 2, ("b", 15), ("b", 35), ("c", 50))
    run = headrace.run_pipeline(flow(visits()), "--workers", 3)
    assert run.rows() == [{"k": "b", "until": 45, "n": 3}]
    assert statuses(headrace)["f"]["late_rows"] == 1


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (flow(visits(), "UPDATE"), "sessions can't be given as updates"),
        (flow(visits(source=EVENTS)), "on the time of session_window"),
        (flow(visits("5")), "must be a string or a day-time interval"),
    ],
    ids=["update", "no watermark", "number"],
)
def test_is_refused(headrace, sql, message):
    add(headrace, 1, ("a", 1))
    assert message in headrace.run_pipeline(sql, status=1).stderr


@pytest.mark.parametrize(
    ("query", "row"),
    [
        (visits(), '{"k":"a","until":11,"n":1}'),
        (
            f"""SELECT sum(n) AS n FROM (SELECT window, count(*) AS n FROM {WATERMARKED}
                GROUP BY window(ts, '5 seconds')) GROUP BY window(window, '10 seconds')""",
            '{"n":1}',
        ),
    ],
    ids=["sessions", "chain"],
)
def test_a_query_that_cannot_update_gives_final_rows(headrace, query, row):
    add(headrace, 1, ("a", 1), ("b", 20))
    process = headrace.spawn("sql", "--format", "json", query)
    wait_until(lambda: row in process.stdout, "the row")
    process.stop()
    assert process.stdout.splitlines() == [row]


def test_one_key_with_very_many_sessions_that_then_merge(headrace):
    """Anything quadratic would take minutes. Even seconds come scattered; odd ones, backwards."""
    query = """
        SELECT count(*) AS n, max(CAST(id AS STRING)) AS greatest FROM range(400000)
        GROUP BY session_window(
            timestamp_seconds(if(id < 200000, id * 7919 % 200000 * 2, (400000 - id) * 2 - 1)),
            '1 second')"""
    rows = headrace.run("sql", "--format", "json", query).rows()
    assert rows == [{"n": 400_000, "greatest": "99999"}]
