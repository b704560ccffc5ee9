"""When a materialized view is computed, and that it is replaced all at once."""

from deltalake import DeltaTable

from support import wait_until
from support.storage import put_rows, statuses
from support.tables import commit_count, json_files, table_rows

PIPELINE = f"""
    CREATE STREAMING TABLE t AS SELECT * FROM {json_files("in", "n INT")};
    CREATE TEMPORARY VIEW scaled AS SELECT n * ${{scale}} AS n FROM t;
    CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM scaled;
    CREATE MATERIALIZED VIEW twice AS SELECT 2 * n AS n FROM total;
    CREATE MATERIALIZED VIEW files
        AS SELECT count(*) AS n FROM {json_files("other", "n INT", False)};
    CREATE MATERIALIZED VIEW clock AS SELECT current_timestamp() AS at;
"""
VIEWS = ["total", "twice", "files", "clock"]


def refreshed(headrace, sql=PIPELINE, *args, scale=1):
    before = {name: commit_count(headrace, name) for name in VIEWS}
    headrace.run_pipeline(sql, *args, conf={"scale": scale})
    return [name for name in VIEWS if commit_count(headrace, name) > before[name]]


def test_only_what_changed_is_refreshed(headrace):
    put_rows(headrace.folder / "in/1.json", [{"n": 1}])
    put_rows(headrace.folder / "other/1.json", [{"n": 1}])
    assert refreshed(headrace) == VIEWS
    assert refreshed(headrace, PIPELINE.replace("SELECT", "/* Tidied. */\nSELECT")) == ["clock"]
    put_rows(headrace.folder / "in/2.json", [{"n": 2}])
    assert refreshed(headrace) == ["total", "twice", "clock"]
    assert refreshed(headrace, scale=10) == ["total", "twice", "clock"]
    assert table_rows(headrace, "twice") == [{"n": 60}]
    put_rows(headrace.folder / "other/2.json", [{"n": 1}])
    assert refreshed(headrace, scale=10) == ["files", "clock"]
    assert table_rows(headrace, "files") == [{"n": 2}]
    assert refreshed(headrace, PIPELINE, "--full-refresh", "total", scale=10) == ["total", "twice"]


def test_rows_and_columns_change_in_one_commit_or_not_at_all(headrace):
    view = "CREATE MATERIALIZED VIEW v (CONSTRAINT c EXPECT (n != 7)) ${clause} AS ${query}"
    first = {"query": "SELECT 1 AS n, 'x' AS old", "clause": ""}
    headrace.run_pipeline(view, conf=first)
    commits = commit_count(headrace, "v")
    query = "SELECT 1.5D AS new, 1 div (id - 90000) AS n FROM range(100000)"
    headrace.run_pipeline(view, conf={"query": query, "clause": ""}, status=1)
    assert commit_count(headrace, "v") == commits

    query = "SELECT 1.5D AS new, id + 6 AS n FROM range(2)"
    headrace.run_pipeline(view, conf={"query": query, "clause": "PARTITIONED BY (n)"})
    assert commit_count(headrace, "v") == commits + 1
    stored = (
        DeltaTable(headrace.folder / ".headrace/tables/v")
        .to_pyarrow_dataset()
        .to_table()
        .sort_by("n")
    )
    assert stored.to_pylist() == [{"new": 1.5, "n": 6}, {"new": 1.5, "n": 7}]
    assert statuses(headrace)["v"]["expectations"] == [
        {"name": "c", "dataset": "v", "passed": 1, "failed": 1}
    ]
    headrace.run_pipeline(view, conf=first | {"query": "SELECT 1 AS n WHERE false"})
    assert table_rows(headrace, "v") == []


def test_a_stopped_refresh_commits_nothing(headrace):
    view = "CREATE MATERIALIZED VIEW v AS SELECT id FROM range(${rows}) WHERE id % 1000 = 0"
    headrace.run_pipeline(view, conf={"rows": 1})
    conf = {"rows": 10**15, "pipelines.trigger.interval": "1 ms"}
    process = headrace.start_pipeline(view, conf=conf, wait=False)
    wait_until(lambda: statuses(headrace)["v"]["status"] != "complete", "the refresh to begin")
    process.stop()
    assert table_rows(headrace, "v") == [{"id": 0}]
    assert 'flow "v" done' in headrace.run_pipeline(view, conf={"rows": 1}).stderr


def test_continuous_views_follow_their_inputs(headrace):
    put_rows(headrace.folder / "other/1.json", [{"n": 1}])
    conf = {"scale": 1, "pipelines.trigger.interval": "20 ms"}
    sql = PIPELINE.replace("current_timestamp()", "1")
    process = headrace.start_pipeline(sql, "--continuous", conf=conf)
    for n, total in [(1, 2), (2, 6)]:
        put_rows(headrace.folder / f"in/{n}.json", [{"n": n}])
        wait_until(lambda: table_rows(headrace, "twice") == [{"n": total}], "the view")  # noqa: B023
    put_rows(headrace.folder / "other/2.json", [{"n": 1}])
    wait_until(lambda: table_rows(headrace, "files") == [{"n": 2}], "the view of files")
    process.stop()
    assert commit_count(headrace, "clock") == 2
