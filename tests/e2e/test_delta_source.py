"""Reading the tables that the `deltalake` package writes: each rule of docs/delta.md."""

import datetime as dt
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, WriterProperties

from support import wait_until
from support.delta import (
    NO_RETRIES,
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
from support.storage import statuses


def batch(headrace, options=""):
    return sorted(row["id"] for row in headrace.sql(f"SELECT id FROM read_delta('t'{options})"))


def refusal(headrace, query):
    result = headrace.run("sql", query, status=None)
    assert result.returncode != 0
    return result.stderr


def streaming(options="", name="f", columns="id"):
    return f"""
        CREATE SINK to_{name} USING console OPTIONS (format = 'json');
        CREATE FLOW {name} AS INSERT INTO to_{name} BY NAME
        SELECT {columns} FROM STREAM read_delta('t'{options});
    """


def news(headrace, options="", status=0):
    """What one more triggered run reads."""
    result = headrace.run_pipeline(streaming(options), conf=NO_RETRIES, status=status)
    return sorted(row["id"] for row in result.rows()) if status == 0 else result.stderr


def data_file(table, index=0):
    return table / actions(table, "add")[index]["path"]


def metadata(fields, partitions=(), configuration=None):
    schema = json.dumps({"type": "struct", "fields": fields})
    return {
        "metaData": {"id": "test", "format": {"provider": "parquet"}, "schemaString": schema}
        | {"partitionColumns": list(partitions), "configuration": configuration or {}}
    }


def field(name, kind, physical=None):
    marks = {"delta.columnMapping.physicalName": physical} if physical else {}
    return {"name": name, "type": kind, "nullable": True, "metadata": marks}


def add(table, name, rows, values=None, **options):
    table.mkdir(exist_ok=True)
    pq.write_table(pa.table(rows), table / name, **options)
    size = (table / name).stat().st_size
    return {
        "add": {"path": name, "partitionValues": values or {}, "size": size}
        | {"modificationTime": 0, "dataChange": True}
    }


def test_partition_columns_of_every_type(headrace, tmp_path):
    rows = typed_rows(PLAIN)
    append(tmp_path / "t", rows, partition_by=rows.column_names[1:])
    headrace.run_pipeline(into_delta("copy", "SELECT * FROM delta.`./t`"))
    assert read(tmp_path / "copy").to_pylist() == rows.to_pylist()


def test_a_batch_through_a_history(headrace, tmp_path):
    table = tmp_path / "t"
    append(table, {"id": [0, 1], "p": ["a", "b"]}, partition_by=["p"])
    append(table, {"id": [2, 3], "p": ["a", "a"]}, mode="overwrite")
    append(table, {"id": [4], "p": ["a"], "more": [4.5]}, schema_mode="merge")
    DeltaTable(table).delete("id = 2")
    DeltaTable(table).optimize.compact()
    append(table, {"id": [5], "p": [None]}, schema_mode="merge")
    start = dt.datetime(2024, 1, 1, tzinfo=UTC)
    for version, path in enumerate(commits(table)):
        os.utime(path, (0, (start + dt.timedelta(days=version)).timestamp()))

    assert headrace.sql("SELECT * FROM delta.`./t` WITH (versionAsOf = 0) WHERE id = 1") == [
        {"id": 1, "p": "b"}
    ]
    assert batch(headrace, ", versionAsOf => 2") == [2, 3, 4]
    assert batch(headrace, ", timestampAsOf => '2024-01-02'") == [2, 3]
    assert batch(headrace, ", timestampAsOf => '2024-01-01 23:59:59'") == [0, 1]
    for time, message in [("2023", "before the first commit"), ("2025", "after the last commit")]:
        assert message in refusal(
            headrace, f"SELECT * FROM read_delta('t', timestampAsOf => '{time}')"
        )
    assert "99" in refusal(headrace, "SELECT * FROM read_delta('t', versionAsOf => 99)")
    assert news(headrace, ", startingTimestamp => '2024-01-04 00:00:01'") == [5]

    DeltaTable(table).create_checkpoint()
    for path in commits(table)[:-1]:
        path.unlink()
    assert sorted(headrace.sql("SELECT * FROM delta.`./t`"), key=lambda row: row["id"]) == [
        {"id": 3, "p": "a"},
        {"id": 4, "p": "a", "more": 4.5},
        {"id": 5},
    ]


def test_counts_and_partitions_come_from_the_log(headrace, tmp_path):
    append(tmp_path / "t", {"id": range(3000), "p": [1, 1, 2] * 1000}, partition_by=["p"])
    for file in (tmp_path / "t").rglob("*.parquet"):
        file.unlink()
    assert headrace.sql("SELECT count(*) AS n FROM delta.`./t`") == [{"n": 3000}]
    assert headrace.sql("SELECT sum(p) AS n FROM delta.`./t`") == [{"n": 4000}]


def test_tables_as_spark_writes_them(headrace, tmp_path):
    """INT96 times, integer decimals, no statistics, an empty file, and columns mapped by name."""
    table = tmp_path / "t"
    inner = {"type": "struct", "fields": [field("x y", "long", "col-3")]}
    fields = [field("id", "long", "col-0"), field("at", "timestamp", "col-1")]
    fields += [field("l", {"type": "array", "elementType": inner, "containsNull": True}, "col-2")]
    fields += [field("day", "timestamp", "col-4")]
    mapped = {"delta.columnMapping.mode": "name"}
    rows = pa.table({"col-0": [1], "col-1": [dt.datetime(2024, 5, 1)], "col-2": [[{"col-3": 7}]]})
    day = {"col-4": "2024-05-01 00:00:00"}
    commit(
        table,
        {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}},
        metadata(fields, ["day"], mapped),
        add(table, "a.parquet", rows, day, use_deprecated_int96_timestamps=True),
        add(table, "b.parquet", rows.slice(0, 0), day),
    )
    fields[0]["name"] = "renamed"
    commit(table, metadata(fields, ["day"], mapped))
    time = "2024-05-01T00:00:00.000Z"
    assert headrace.sql("SELECT * FROM delta.`./t`") == [
        {"renamed": 1, "at": time, "l": [{"x y": 7}], "day": time}
    ]
    assert headrace.sql("SELECT count(*) AS n FROM delta.`./t`") == [{"n": 1}]
    result = headrace.run_pipeline(streaming(", startingVersion => 0", columns="renamed, day"))
    assert result.rows() == [{"renamed": 1, "day": time}]
    assert statuses(headrace)["f"]["position"] == "next: version 2"


def test_a_stream_through_compaction_and_log_cleanup(headrace, tmp_path):
    table = tmp_path / "t"
    append(table, {"id": [0]})
    append(table, {"id": [1]}, mode="overwrite")
    assert news(headrace) == [1]
    assert news(headrace) == []
    append(table, {"id": [2]})
    DeltaTable(table).optimize.compact()
    append(table, {"id": [3], "more": ["x"]}, schema_mode="merge")
    assert news(headrace, ", maxFilesPerTrigger => 1") == [2, 3]
    DeltaTable(table).optimize.compact()
    assert news(headrace) == []

    append(table, {"id": [4], "more": ["y"]})
    DeltaTable(table).create_checkpoint()
    for path in commits(table)[:-1]:
        path.unlink()
    assert news(headrace) == [4]
    headrace.run("reset", "f")
    assert news(headrace) == [1, 2, 3, 4]

    append(table, {"id": [5], "more": ["y"]})
    append(table, {"id": [6], "more": ["y"]})
    DeltaTable(table).create_checkpoint()
    for path in commits(table)[:-1]:
        path.unlink()
    assert "version 7" in news(headrace, status=1)


def test_commits_that_change_rows(headrace, tmp_path):
    table = tmp_path / "t"
    append(table, {"id": [0, 1, 2], "p": [0, 1, 1]}, partition_by=["p"])
    DeltaTable(table).delete("p = 0")
    append(table, {"id": [3], "p": [3]})
    DeltaTable(table).delete("id = 1")
    append(table, {"id": [4], "p": [4]})
    rules = {"plain": "", "ignoreDeletes": "", "ignoreChanges": "", "skipChangeCommits": ""}
    sql = "".join(
        streaming(
            ", startingVersion => 0" + (f", {rule} => true" if rule != "plain" else ""),
            rule,
            f"id, '{rule}' AS rule",
        )
        for rule in rules
    )
    result = headrace.run_pipeline(sql, conf=NO_RETRIES, status=1)
    assert {r: sorted(row["id"] for row in result.rows() if row["rule"] == r) for r in rules} == {
        "plain": [0, 1, 2],
        "ignoreDeletes": [0, 1, 2, 3],
        "ignoreChanges": [0, 1, 2, 2, 3, 4],
        "skipChangeCommits": [0, 1, 2, 3, 4],
    }
    assert 'version 1 of the Delta table "t" deletes rows' in result.stderr
    assert 'version 3 of the Delta table "t" changes rows' in result.stderr
    assert "skipChangeCommits to true" in result.stderr


def test_latest_is_pinned_and_replayed(headrace, tmp_path):
    table, latest = tmp_path / "t", ", startingVersion => 'latest'"
    append(table, {"id": [0]})
    assert news(headrace, latest) == []
    append(table, {"id": [1]})
    append(table, {"id": [2]})
    assert news(headrace, latest) == [1, 2]
    headrace.run("reset", "f")
    assert news(headrace, latest) == [1, 2]

    DeltaTable(table).create_checkpoint()
    for path in commits(table)[:-1]:
        path.unlink()
    refused = headrace.run("reset", "f", "pipeline.sql", status=None)
    assert "can't be replayed" in refused.stderr
    headrace.write("pipeline.sql", streaming())
    headrace.run("reset", "f", "pipeline.sql")
    assert news(headrace) == [0, 1, 2]


def test_a_replaced_table_stops_the_flow(headrace, tmp_path):
    append(tmp_path / "t", {"id": [0]})
    assert news(headrace) == [0]
    shutil.rmtree(tmp_path / "t")
    append(tmp_path / "t", {"id": [1]})
    append(tmp_path / "t", {"id": [2]})
    assert "is not the one that the flow has been reading" in news(headrace, status=1)
    headrace.run("reset", "f")
    assert news(headrace) == [1, 2]


@pytest.mark.parametrize(
    ("limit", "batches"),
    [
        ("", [6]),
        (", maxFilesPerTrigger => 4", [4, 6]),
        (", maxBytesPerTrigger => '1b'", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_the_size_of_a_micro_batch(headrace, tmp_path, limit, batches):
    append(tmp_path / "t", {"id": range(6), "p": range(6)}, partition_by=["p"])
    sql = streaming(limit, columns="count(*) AS n").replace("INSERT", "UPDATE")
    assert [row["n"] for row in headrace.run_pipeline(sql).rows()] == batches


@pytest.mark.parametrize("trigger", ["MicroBatch", "RealTime"])
@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("retyped", 'its column "id" has been dropped, or has changed its type'),
        ("upgraded", "catalogManaged"),
        ("replaced", "Delta table"),
    ],
)
def test_a_running_reader(headrace, tmp_path, trigger, event, message):
    table = tmp_path / "t"
    append(table, {"id": [0]})
    conf = NO_RETRIES | {"pipelines.trigger": trigger, "pipelines.trigger.interval": "10 ms"}
    sql = streaming(", skipChangeCommits => true", columns="*")
    process = headrace.start_pipeline(sql, "--continuous", "--workers", 2, conf=conf)
    append(table, {"id": [1], "more": ["x"]}, schema_mode="merge")
    wait_until(lambda: process.stdout.count("\n") == 2, "the second row")
    if event == "retyped":
        append(table, {"id": ["a"]}, mode="overwrite", schema_mode="overwrite")
    elif event == "upgraded":
        features = {"readerFeatures": ["catalogManaged"], "writerFeatures": ["catalogManaged"]}
        commit(table, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features})
    else:
        append(tmp_path / "other", {"id": [5]})
        table.rename(tmp_path / "old")
        (tmp_path / "other").rename(table)
    result = process.wait(1)
    assert sorted(result.rows(), key=str) == [{"id": 0}, {"id": 1}]
    assert message in result.stderr


def test_lanes_share_a_file_and_resume_inside_it(headrace, tmp_path):
    total = 2_400_000
    layout = WriterProperties(max_row_group_size=200_000, compression="UNCOMPRESSED")
    append(tmp_path / "t", {"id": pa.arange(0, total)}, writer_properties=layout)
    assert data_file(tmp_path / "t").stat().st_size > 16 << 20
    query = (
        "SELECT id FROM STREAM delta.`./t` WHERE id % 1000 = 0 AND 1 / (id - ${bad}) IS NOT NULL"
    )
    sql = into_delta("copy", query)
    conf = NO_RETRIES | {"pipelines.trigger": "RealTime", "pipelines.trigger.interval": "1 ms"}
    for workers, bad in [(3, 700_000), (2, 1_900_000)]:
        failed = headrace.run_pipeline(
            sql, "--workers", workers, conf=conf | {"bad": bad}, status=1
        )
        assert f'{data_file(tmp_path / "t").name}" row {bad + 1})' in failed.stderr
    headrace.run_pipeline(sql, "--workers", 4, conf={"bad": -1})
    assert ids(tmp_path / "copy") == list(range(0, total, 1000))


@pytest.mark.parametrize("damage", ["missing", "cut", "scrambled", "partition"])
def test_a_bad_file_is_named(headrace, tmp_path, damage):
    table = tmp_path / "t"
    entry = add(
        table, "a.parquet", {"id": range(5000)}, {"p": "x" if damage == "partition" else "1"}
    )
    protocol = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    commit(table, protocol, metadata([field("id", "long"), field("p", "integer")], ["p"]), entry)
    file = table / "a.parquet"
    whole = file.read_bytes()
    if damage == "missing":
        file.unlink()
    elif damage == "cut":
        file.write_bytes(whole[:-20])
    elif damage == "scrambled":
        file.write_bytes(whole[:4] + b"\xff" * 200 + whole[204:])
    assert "t/a.parquet" in refusal(headrace, "SELECT * FROM delta.`./t`")


def test_refusals(headrace, tmp_path):
    append(tmp_path / "t", {"id": [0]})
    for source, message in [
        ("read_delta('t', readChangeFeed => true)", '"readChangeFeed" of the delta source is not'),
        ("read_delta('t', excludeRegex => 'a')", '"excludeRegex" of the delta source is not'),
        ("read_delta('t', versionAsOff => 0)", 'Did you mean "versionAsOf"?'),
        ("read_delta('t', startingVersion => 0)", '"startingVersion" is not for a batch'),
        ("STREAM read_delta('t', versionAsOf => 0)", '"versionAsOf" is not for a stream'),
        ("STREAM read_delta('t', startingVersion => 5)", "is only at version 0"),
        ("STREAM read_delta('t', startingVersion => 'first')", "a version number, or latest"),
        ("STREAM read_delta('t', startingTimestamp => '9999')", "is in the future"),
        ("read_delta('t', versionAsOf => 0, timestampAsOf => '2024')", "not both"),
        ("read_delta('nowhere')", 'there is no Delta table at "nowhere"'),
        ("read_delta('s3://bucket/t')", '"s3:", is not supported'),
        ("read_delta()", "takes one path"),
    ]:
        assert message in refusal(headrace, f"SELECT * FROM {source}")

    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    [entry] = actions(tmp_path / "t", "add")
    vector = {"storageType": "i", "pathOrInlineDv": "0" * 20, "sizeInBytes": 16, "cardinality": 1}
    commit(
        tmp_path / "t",
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features},
        {"remove": {"path": entry["path"], "dataChange": True}},
        {"add": entry | {"deletionVector": vector}},
    )
    for source in ["delta.`./t`", "STREAM read_delta('t', startingVersion => 1)"]:
        assert "deletionVectors" in refusal(headrace, f"SELECT count(*) FROM {source}")
