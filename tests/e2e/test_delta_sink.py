"""The `delta` sink, judged by the `deltalake` package: each rule of docs/delta.md."""

import datetime as dt
import json
import math
import operator
import random
import resource
import shutil
import time

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, QueryBuilder

from support import wait_until
from support.delta import (
    NO_RETRIES,
    OTHERS,
    PLAIN,
    UTC,
    actions,
    append,
    commit,
    commits,
    ids,
    into_delta,
    read,
    typed_rows,
)
from support.storage import put_rows
from support.tables import json_files

COPY = "SELECT * FROM delta.`./in`"
IDS = f"SELECT * FROM {json_files('in', 'id BIGINT')}"


def test_every_type_as_a_value_and_as_a_partition(headrace, tmp_path):
    rows = typed_rows(PLAIN | OTHERS)
    append(tmp_path / "in", rows)
    names = [f"c_{name}" for name in PLAIN]
    headrace.run_pipeline(
        into_delta("flat", COPY, ", compression = 'zstd'")
        + into_delta("split", COPY, f", partitionBy = '{', '.join(names)}'")
    )
    for table in (tmp_path / "flat", tmp_path / "split"):
        assert read(table).to_pylist() == rows.to_pylist()
        scanned = DeltaTable(table).to_pyarrow_table(engine="datafusion").to_pylist()
        assert sorted(scanned, key=lambda row: row["id"]) == rows.to_pylist()
    assert DeltaTable(tmp_path / "split").schema() == DeltaTable(tmp_path / "in").schema()
    assert DeltaTable(tmp_path / "split").metadata().partition_columns == names
    ours = headrace.sql("SELECT * FROM delta.`./split`")
    assert sorted(ours, key=lambda row: row["id"]) == headrace.sql(COPY)


def test_partition_values_stay_inside_the_table(headrace, tmp_path):
    values = ["../x", "..", "/", "a/b", "%", "%2F", "a=b", "a b+c", "\n", "_delta_log", "?#:", "\\"]
    values += ["é" * 5000, "é" * 5000 + "!", "null", "", None]
    put_rows(tmp_path / "in/1.json", [{"id": i, "p": p} for i, p in enumerate(values)])
    wide = ", ".join(f"p AS p{i}" for i in range(30))
    rows = json_files("in", "id INT, p STRING")
    headrace.run_pipeline(
        into_delta("t", f"SELECT * FROM {rows}", ", partitionBy = 'p'")
        + into_delta(
            "deep",
            f"SELECT id, {wide} FROM {rows}",
            f", partitionBy = '{','.join(f'p{i}' for i in range(30))}'",
        )
        + into_delta("bytes", "SELECT 0 AS id, string(X'2E2EFF2F') AS p", ", partitionBy = 'p'")
    )
    expected = [value or None for value in values]
    assert read(tmp_path / "t")["p"].to_pylist() == expected
    assert read(tmp_path / "deep")["p29"].to_pylist() == expected
    assert read(tmp_path / "bytes")["p"].to_pylist() == ["..\ufffd/"]
    ours = {row["id"]: row.get("p") for row in headrace.sql("SELECT * FROM delta.`./t`")}
    assert ours == dict(enumerate(expected))
    for file in tmp_path.rglob("part-*.parquet"):
        table, *folders, _ = file.relative_to(tmp_path).parts
        assert table in ("t", "deep", "bytes")
        assert folders and all(name.startswith("p") and "=" in name for name in folders)


def test_partition_values_that_a_log_cannot_hold(headrace, tmp_path):
    failed = headrace.run_pipeline(
        into_delta("zero", "SELECT 0 AS id, string(X'6100') AS p", ", partitionBy = 'p'")
        + into_delta("raw", "SELECT 0 AS id, X'FF' AS p", ", partitionBy = 'p'")
        + into_delta("text", "SELECT 0 AS id, X'C3A9' AS p", ", partitionBy = 'p'"),
        conf=NO_RETRIES,
        status=1,
    )
    assert 'partition column "p" has a zero byte' in failed.stderr
    assert 'partition column "p" is not UTF-8' in failed.stderr
    assert headrace.sql("SELECT string(p) AS p FROM delta.`./text`") == [{"p": "é"}]


def test_many_partitions_with_few_descriptors(headrace, tmp_path):
    sql = into_delta(
        "t", "SELECT id, id % 300 AS p FROM range(30000)", ", partitionBy = 'p'"
    ) + into_delta("runs", "SELECT id, id DIV 2048 AS p FROM range(81920)", ", partitionBy = 'p'")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        process = headrace.start_pipeline(
            sql, "--workers", 1, wait=False, conf={"pipelines.trigger.interval": "1 hour"}
        )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    process.wait()
    assert read(tmp_path / "t").to_pylist() == [{"id": i, "p": i % 300} for i in range(30000)]
    assert len(actions(tmp_path / "t", "add")) == 300
    assert read(tmp_path / "runs")["p"].to_pylist() == [i // 2048 for i in range(81920)]


def test_files_are_rolled(headrace, tmp_path):
    append(
        tmp_path / "sized",
        {"id": [-1], "x": [0.5]},
        configuration={"delta.targetFileSize": "100000"},
    )
    headrace.run_pipeline(
        into_delta("counted", "SELECT id FROM range(2500)", ", maxRecordsPerFile = 1000")
        + into_delta("sized", "SELECT id, id / 7 AS x FROM range(200000)"),
        conf={"pipelines.trigger.interval": "1 hour"},
    )
    counts = [
        json.loads(add["stats"])["numRecords"] for add in actions(tmp_path / "counted", "add")
    ]
    assert counts == [1000, 1000, 500]
    assert ids(tmp_path / "counted") == list(range(2500))
    assert len(actions(tmp_path / "sized", "add")) > 3
    assert ids(tmp_path / "sized") == list(range(-1, 200000))


def test_statistics(headrace, tmp_path):
    columns = ", ".join(f"id AS c{i}" for i in range(30))
    query = f"""
        SELECT id, IF(id = 0, NULL, named_struct('a', id * 0.5, 'b', array(id))) AS s,
            timestamp_micros(id * 1001 - 1) AS ts, concat('{"x" * 31}é', id) AS text, {columns}
        FROM range(3)"""
    append(
        tmp_path / "chosen",
        {"id": [9], "n": [9]},
        configuration={"delta.dataSkippingStatsColumns": "n"},
    )
    headrace.run_pipeline(into_delta("t", query) + into_delta("chosen", "SELECT 1 AS id, 2 AS n"))
    [stats] = [json.loads(add["stats"]) for add in actions(tmp_path / "t", "add")]
    first = [f"c{i}" for i in range(27)]
    assert stats == {
        "numRecords": 3,
        "minValues": {"id": 0, "s": {"a": 0.5}, "ts": "1969-12-31T23:59:59.999Z"}
        | {"text": "x" * 31 + "é"}
        | dict.fromkeys(first, 0),
        "maxValues": {"id": 2, "s": {"a": 1.0}, "ts": "1970-01-01T00:00:00.003Z"}
        | {"text": "x" * 31 + "ê"}
        | dict.fromkeys(first, 2),
        "nullCount": {"id": 0, "s": {"a": 1, "b": 1}, "ts": 0, "text": 0} | dict.fromkeys(first, 0),
    }
    assert json.loads(actions(tmp_path / "chosen", "add")[-1]["stats"])["maxValues"] == {"n": 2}


def test_skipping_by_our_statistics_loses_no_row(headrace, tmp_path):
    top = "\U0010ffff"
    start = dt.datetime(2024, 1, 1, tzinfo=UTC)
    choices = {
        "text": ["", "a" * 32, "a" * 33, "a" * 40 + "z", "a" * 32 + top * 2, top * 33, "\x7f" * 40],
        "real": [math.nan, math.inf, -math.inf, 0.1, 1e300, -1e-300, 5e-324],
        "time": [start + dt.timedelta(microseconds=us) for us in (-1, 0, 1, 999, 1000, 1001)],
        "whole": [-(2**63), 2**53 + 1, 2**63 - 1],
        "large": PLAIN["large"][1],
    }
    seeded = random.Random(4)
    rows = pa.table(
        {"id": range(24)}
        | {name: seeded.choices([*values, None], k=24) for name, values in choices.items()}
    )
    rows = rows.append_column("single", pa.array([0.1, 0.7, 1e-40] * 8, pa.float32()))
    append(tmp_path / "in", rows, configuration={"delta.dataSkippingNumIndexedCols": "0"})
    headrace.run_pipeline(into_delta("t", COPY, ", maxRecordsPerFile = 2"))
    dataset = DeltaTable(tmp_path / "t").to_pyarrow_dataset()
    assert len(list(dataset.get_fragments(pc.field("id") == 5))) == 1
    for name in rows.column_names[1:]:
        tests = [pc.field(name).is_null(), pc.field(name).is_valid()]
        for value in rows[name].unique().drop_null():
            tests += [compare(pc.field(name), value) for compare in (operator.le, operator.ge)]
        for test in tests:
            kept = [f.path for f in dataset.get_fragments(test)]
            needed = set(rows.filter(test)["id"].to_pylist())
            files = [add["path"] for add in actions(tmp_path / "t", "add")]
            assert {files[id // 2] for id in needed} <= set(kept), test

    engine = QueryBuilder().register("t", DeltaTable(tmp_path / "t"))
    literals = [("text", value, f"'{value}'") for value in choices["text"]]
    literals += [("time", value, f"'{value.isoformat()}'") for value in choices["time"]]
    for name, value, literal in literals:
        found = engine.execute(f'SELECT id FROM t WHERE "{name}" = {literal}').read_all()
        expected = rows.filter(pc.field(name) == value)["id"].to_pylist()
        assert sorted(pa.table(found)["id"].to_pylist()) == expected


def test_columns_match_by_name_and_merge_on_request(headrace, tmp_path):
    append(tmp_path / "t", {"id": [0], "s": [{"a": 1.5, "b": "x"}], "l": [[{"p": 1}]], "old": [1]})
    same = "SELECT named_struct('B', 'y', 'a', float(2)) AS S, 1 AS ID, NULL AS old"
    more = "SELECT 2 AS id, array(named_struct('q', 'z', 'p', 3)) AS l, DATE'2024-01-01' AS day"
    headrace.run_pipeline(into_delta("t", same))
    refused = headrace.run_pipeline(into_delta("t", more), "--storage", "b", status=None)
    assert 'the flow has the column "l.q", which the table lacks' in refused.stderr
    assert "mergeSchema" in refused.stderr
    headrace.run_pipeline(into_delta("t", more, ", mergeSchema = true"), "--storage", "b")
    nothing = {"s": None, "l": None, "old": None, "day": None}
    assert read(tmp_path / "t").to_pylist() == [
        nothing | {"id": 0, "s": {"a": 1.5, "b": "x"}, "l": [{"p": 1, "q": None}], "old": 1},
        nothing | {"id": 1, "s": {"a": 2.0, "b": "y"}},
        nothing | {"id": 2, "l": [{"p": 3, "q": "z"}], "day": dt.date(2024, 1, 1)},
    ]


@pytest.fixture(scope="module")
def strict_table(tmp_path_factory):
    path = tmp_path_factory.mktemp("strict")
    schema = pa.schema([pa.field("id", pa.int64(), False), pa.field("p", pa.string(), False)])
    append(path, pa.table({"id": [0], "p": ["a"]}, schema), partition_by=["p"])
    return path


@pytest.mark.parametrize(
    ("name", "query", "options", "message"),
    [
        ("t", "'1' AS id, 'a' AS p", "", '"id" is string in the flow, but bigint in the table'),
        ("t", "1.5 AS id, 'a' AS p", ", mergeSchema = true", "DELTA_FAILED_TO_MERGE_FIELDS"),
        ("t", "'a' AS p", "", 'lacks the column "id", which is NOT NULL'),
        ("t", "1 AS id, 'a' AS p", ", partitionBy = 'id'", "partition columns, which are (p)"),
        ("t", "1 AS id", ", replaceWhere = 'true'", '"replaceWhere" of the delta sink is not'),
        ("t", "1 AS id", ", mergeSchemas = true", 'Did you mean "mergeSchema"?'),
        ("t", "1 AS id", ", tableName = 'u'", '"path" or "tableName"'),
        ("fresh", "1 AS id, 2 AS n", ", partitionBy = 'm'", '"m"'),
        ("fresh", "1 AS id, 2 AS n", ", partitionBy = 'n,'", "column names with commas"),
        ("fresh", "1 AS `a b`", "", '"a b"'),
    ],
)
def test_refused_at_validation(headrace, tmp_path, strict_table, name, query, options, message):
    shutil.copytree(strict_table, tmp_path / "t")
    sql = into_delta(name, f"SELECT {query}", options)
    refused = headrace.run("dry-run", "-", stdin=sql, status=None)
    assert refused.returncode != 0
    assert message in refused.stderr
    assert not (tmp_path / "fresh").exists()


def test_a_writer_feature_is_refused_at_validation(headrace, tmp_path, strict_table):
    shutil.copytree(strict_table, tmp_path / "t")
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["rowTracking"]}
    commit(tmp_path / "t", {"protocol": protocol})
    sql = into_delta("t", "SELECT 1 AS id, 'a' AS p")
    assert "rowTracking" in headrace.run("dry-run", "-", stdin=sql, status=1).stderr


@pytest.mark.parametrize("bad", [{"p": "a"}, {"id": 2, "p": ""}])
def test_not_null_is_enforced(headrace, tmp_path, strict_table, bad):
    shutil.copytree(strict_table, tmp_path / "t")
    put_rows(tmp_path / "in/1.json", [{"id": 1, "p": "a"}, bad])
    sql = into_delta("t", f"SELECT * FROM {json_files('in', 'id BIGINT, p STRING')}")
    failed = headrace.run_pipeline(sql, conf=NO_RETRIES, status=1)
    assert "DELTA_NOT_NULL_CONSTRAINT_VIOLATED" in failed.stderr
    assert '1.json" line 2' in failed.stderr
    assert ids(tmp_path / "t") == [0]


def test_transactions_count_on_through_a_reset(headrace, tmp_path):
    put_rows(tmp_path / "in/1.json", [{"id": 1}])
    sql = into_delta("t", IDS)
    headrace.run_pipeline(sql)
    before = commits(tmp_path / "t")
    put_rows(tmp_path / "in/2.json", [])
    headrace.run_pipeline(sql)
    assert commits(tmp_path / "t") == before
    headrace.run("reset", "fill_t")
    headrace.run_pipeline(sql)
    assert ids(tmp_path / "t") == [1, 1]
    first, second = actions(tmp_path / "t", "txn")
    assert (second["appId"], second["version"]) == (first["appId"], first["version"] + 1)


def test_a_table_by_name(headrace):
    headrace.run_pipeline("""
        CREATE SINK s USING delta OPTIONS (tableName = 'a.b.c', partitionBy = 'p');
        CREATE FLOW f AS INSERT INTO ONCE s BY NAME SELECT 1 AS id, 'x' AS p""")
    assert headrace.sql("SELECT * FROM a.b.c") == [{"id": 1, "p": "x"}]


@pytest.mark.parametrize("event", ["nothing", "moved", "repointed", "vacuumed", "replaced"])
def test_a_commit_that_was_not_made(headrace, tmp_path, event):
    """The table's log is away at the moment of the commit, which follows the checkpoint."""
    (tmp_path / "in").mkdir()
    (tmp_path / "home").mkdir()
    sql = into_delta("t", IDS).replace("'t'", "'${table}'")
    table = tmp_path / "home/t"
    conf = NO_RETRIES | {"pipelines.trigger.interval": "10 ms", "table": table}
    process = headrace.start_pipeline(sql, "--continuous", conf=conf)
    (table / "_delta_log").rename(tmp_path / "log")
    put_rows(tmp_path / "in/1.json", [{"id": 1}])
    process.wait(1)
    (tmp_path / "log").rename(table / "_delta_log")
    [written] = table.glob("*.parquet")

    if event == "moved":
        table = conf["table"] = (tmp_path / "home").rename(tmp_path / "away") / "t"
    elif event == "repointed":
        conf["table"] = tmp_path / "other"
    elif event == "vacuumed":
        written.unlink()
    elif event == "replaced":
        shutil.rmtree(table)
    result = headrace.run_pipeline(sql, conf=conf)
    assert ids(table) == [1]
    is_lost = event in ("vacuumed", "replaced")
    assert ("it writes those rows again" in result.stderr) == is_lost
    assert (table / written.name).exists() != is_lost
    assert len(actions(table, "add")) == 1


@pytest.mark.parametrize("trigger", ["MicroBatch", "RealTime"])
def test_killed_again_and_again(headrace, tmp_path, trigger):
    """Table to table, so that reading too is cut anywhere, under ever other numbers of lanes."""
    sql = into_delta(
        "t",
        "SELECT id, id % 3 AS p FROM STREAM delta.`./in`",
        ", partitionBy = 'p'",
        f"OPTIONS ('pipelines.trigger' = '{trigger}', 'pipelines.trigger.interval' = '2 ms')",
    )
    seeded = random.Random(trigger)
    total = 0
    for _ in range(7):
        for _ in range(2):
            count = seeded.randrange(1, 60000)
            append(tmp_path / "in", {"id": range(total, total + count)})
            total += count
        workers = seeded.randint(1, 3)
        process = headrace.start_pipeline(sql, "--continuous", "--workers", workers)
        time.sleep(seeded.random() * 0.06)
        process.kill()
    process = headrace.start_pipeline(sql, "--continuous")
    count = "SELECT count(*) AS n FROM delta.`./t`"
    wait_until(lambda: headrace.sql(count)[0]["n"] >= total, "all rows")
    process.stop()
    assert ids(tmp_path / "t") == list(range(total))
    known = {add["path"].split("/")[1] for add in actions(tmp_path / "t", "add")}
    written = (tmp_path / "t").glob("p=*/*.parquet")
    assert not [f for f in written if f.name not in known and "-0000000000000000-" not in f.name]
