"""Temporary views."""

import pytest

SCREEN = "CREATE SINK screen USING console OPTIONS (format = 'json');"
TICKS = "CREATE TEMPORARY VIEW ticks AS SELECT * FROM STREAM rate(rowsPerSecond => 4);"
FINE = "CREATE FLOW fine AS INSERT INTO ONCE screen SELECT 1;"


def view(name, query):
    return f"CREATE TEMPORARY VIEW {name} AS {query};"


def reader(query, verb="INSERT INTO"):
    return f"CREATE FLOW f AS {verb} screen {query};"


def test_views_may_come_in_any_order_and_any_file(headrace):
    files = [
        headrace.write("a.sql", SCREEN + reader("SELECT odd.n FROM STREAM ODD")),
        headrace.write(
            "b.sql",
            """CREATE OR REPLACE TEMP VIEW odd COMMENT 'every other'
               AS SELECT t.value AS n FROM STREAM(ticks) t WHERE value % 2 = 1;"""
            + TICKS,
        ),
    ]
    assert headrace.run("run", *files, "--workers", 1).rows() == [{"n": 1}, {"n": 3}]


def test_each_reader_has_its_own_progress(headrace):
    first = SCREEN + TICKS + reader("SELECT value AS a FROM STREAM ticks WHERE value % 4 = 0")
    headrace.run_pipeline(first)
    second = "CREATE FLOW g AS INSERT INTO screen SELECT value b FROM STREAM ticks WHERE value < 1"
    assert sorted(headrace.run_pipeline(first + second).rows(), key=str) == [{"a": 4}, {"b": 0}]


def test_moving_a_subquery_into_a_view_keeps_the_state(headrace):
    inner = "SELECT value % 1 AS k FROM STREAM rate(rowsPerSecond => 4)"
    count = "SELECT k, count(*) AS n FROM {} GROUP BY k"
    headrace.run_pipeline(SCREEN + reader(count.format(f"({inner})"), "UPDATE INTO"))
    sql = SCREEN + view("v", inner) + reader(count.format("STREAM v"), "UPDATE INTO")
    assert headrace.run_pipeline(sql).rows() == [{"k": 0, "n": 8}]


@pytest.mark.parametrize("inside", [True, False])
def test_watermark_may_be_in_the_view_or_on_it(headrace, inside):
    mark = "WATERMARK ts DELAY OF INTERVAL 0 SECONDS"
    times = "(SELECT timestamp_seconds(value) AS ts FROM STREAM ticks)"
    sql = SCREEN + TICKS + view("v", f"SELECT * FROM {times} {mark * inside}")
    source = f"STREAM v {mark * (not inside)}"
    sql += reader(f"SELECT count(*) AS n FROM {source} GROUP BY window(ts, '2 seconds')")
    assert headrace.run_pipeline(sql).rows() == [{"n": 2}]


def test_with_hides_a_view_from_its_own_query_only(headrace):
    views = view("a", "SELECT 1 AS n") + view("b", "SELECT * FROM a")
    assert headrace.sql(views + "WITH a AS (SELECT 2 AS n) SELECT * FROM a") == [{"n": 2}]
    assert headrace.sql(views + "WITH a AS (SELECT 2 AS n) SELECT * FROM b") == [{"n": 1}]


def test_view_reads_kafka_under_the_settings_of_its_own_file(headrace, kafka):
    topic = kafka.topic(1)
    kafka.produce(topic, ["x"])
    source = f"read_kafka(subscribe => '{topic}', startingOffsets => 'earliest')"
    views = f"SET kafka.bootstrap.servers = {kafka.address};" + view("v", f"FROM {source}")
    flows = reader("SELECT offset FROM STREAM v") + FINE.replace("SELECT 1", "SELECT offset FROM v")
    files = [headrace.write("a.sql", views), headrace.write("b.sql", SCREEN + flows)]
    assert headrace.run("run", *files).rows() == [{"offset": 0}] * 2
    headrace.run("reset", "f")
    assert headrace.run("run", *files).rows() == [{"offset": 0}]


def chain(length, link):
    views = [view(f"v{i + 1}", link.format(f"v{i}")) for i in range(length)]
    return view("v0", "SELECT 1") + "".join(views)


MISTAKES = {
    'Did you mean "ticks"?': TICKS + reader("SELECT * FROM STREAM tikcs"),
    'Did you mean "value"?': TICKS + view("unread", "SELECT valeu FROM STREAM ticks"),
    "INCOMPATIBLE_STREAMING_VIEW_READ": TICKS + reader("SELECT * FROM ticks"),
    "INCOMPATIBLE_BATCH_VIEW_READ": view("v", "SELECT 1") + reader("SELECT * FROM STREAM v"),
    "cycle: v -> v\n": view("v", "SELECT * FROM v"),
    "cycle: a -> b -> c -> a\n": reader("TABLE x")
    + "".join(view(a, f"SELECT * FROM (TABLE {b})") for a, b in ["xa", "ab", "bc", "ca"]),
    '"ticks", which is a view': TICKS + "CREATE FLOW f AS INSERT INTO ONCE ticks SELECT 1",
    'view "TICKS" is declared twice': TICKS + view("TICKS", "SELECT 1"),
    "has the name of a sink": view("screen", "SELECT 1"),
    "has the name of a flow": view("fine", "SELECT 1"),
    "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS": view("a.b", "SELECT 1"),
    "list of columns": view("v (a)", "SELECT 1"),
    "nested more than 64 deep": chain(5000, "TABLE {}"),
    "more than 1000 times": chain(40, "WITH unused AS (TABLE {0}) TABLE {0}"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(headrace, message):
    path = headrace.write("a.sql", SCREEN + FINE + MISTAKES[message])
    stderr = headrace.run("dry-run", path.name, status=1).stderr
    assert message in stderr
    assert stderr.startswith("error: a.sql:1:")


def test_error_in_a_view_keeps_its_secret(headrace):
    files = [
        headrace.write("a.sql", view("v", "SELECT * FROM range(CAST('${env:KEY}' AS INT))")),
        headrace.write("b.sql", SCREEN + reader("TABLE v", "INSERT INTO ONCE")),
    ]
    stderr = headrace.run("dry-run", *files, env={"KEY": "hunter2"}, status=1).stderr
    assert "a.sql:1:" in stderr
    assert "hunter2" not in stderr


def test_explain_shows_data_edges_and_order_apart(headrace):
    sql = SCREEN + TICKS + FINE + view("late", "FROM STREAM ticks") + view("idle", "SELECT 1")
    sql += "CREATE FLOW f DEPENDS ON fine AS INSERT INTO screen SELECT value FROM STREAM late"
    text = headrace.run("explain", headrace.write("a.sql", sql)).stdout
    assert text.startswith(
        "triggered pipeline\n"
        "  data:\n"
        "    values -> [fine] -> screen, once\n"
        "    rate -> (ticks) -> (late) -> [f] -> screen\n"
        "  depends on:\n"
        "    [f] starts after [fine]\n"
    )
    assert "view idle\n  no flow reads it\n" in text
    assert "skips timestamp" in text
