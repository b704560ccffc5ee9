"""The Delta log against delta-rs: each rule of docs/delta-log.md that needs another program."""

import json
import uuid

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from support.storage import put_rows

NO_RETENTION = """'delta.deletedFileRetentionDuration' = 'interval 0 seconds',
                  'delta.logRetentionDuration' = 'interval 0 seconds'"""


def feed(headrace, folder, numbers):
    for n in numbers:
        put_rows(headrace.folder / folder / f"{n:05}.json", [{"n": n, "p": f"é {n % 2}%"}])


def one_file_a_commit(folder):
    return f"""SELECT * FROM STREAM read_files('{folder}', format => 'json',
               schema => 'n BIGINT, p STRING', maxFilesPerTrigger => 1)"""


def numbers_in(folder, **options):
    return sorted(DeltaTable(folder).to_pyarrow_dataset().to_table(**options)["n"].to_pylist())


def our_numbers(headrace, folder):
    return sorted(row["n"] for row in headrace.sql(f"SELECT n FROM delta.`{folder}`"))


def test_delta_rs_reads_what_maintenance_leaves(headrace):
    sql = f"""CREATE STREAMING TABLE t PARTITIONED BY (p) TBLPROPERTIES ({NO_RETENTION})
              AS SELECT *, TIMESTAMP_NTZ'2024-01-01' AS at FROM ({one_file_a_commit("in")});"""
    for first in (0, 40):
        feed(headrace, "in", range(first, first + 40))
        assert "can't" not in headrace.run_pipeline(sql).stderr
    folder = headrace.folder / ".headrace/tables/t"
    assert not (folder / f"_delta_log/{0:020}.json").exists()
    assert numbers_in(folder) == our_numbers(headrace, folder) == list(range(80))
    assert numbers_in(folder, filter=(pc.field("n") < 7) & (pc.field("p") == "é 1%")) == [1, 3, 5]

    files = pa.table(DeltaTable(folder).get_add_actions(flatten=True)).to_pylist()
    assert len(files) == len(list(folder.rglob("part-*"))) <= 30
    assert sum(file["num_records"] for file in files) == 80
    assert min(file["min.n"] for file in files) == 0

    # Its checkpoint has to carry our transactions on, and ours its files.
    table = DeltaTable(folder)
    table.optimize.compact()
    table.create_checkpoint()
    feed(headrace, "in", range(80, 95))
    headrace.run_pipeline(sql)
    assert numbers_in(folder) == list(range(95))


def split_into_parts(rows, log, stem):
    for part, piece in enumerate((rows.slice(0, 2), rows.slice(2)), 1):
        pq.write_table(piece, log / f"{stem}.checkpoint.{part:010}.{2:010}.parquet")
    pq.write_table(rows.slice(0, 1), log / f"{stem}.checkpoint.{1:010}.{3:010}.parquet")


def split_into_sidecar(rows, log, stem):
    (log / "_sidecars").mkdir()
    pq.write_table(rows.select(["add", "remove"]), log / "_sidecars/files.parquet")
    first_commit = (log / f"{0:020}.json").read_text().splitlines()
    actions = [line for line in first_commit if json.loads(line).keys() & {"protocol", "metaData"}]
    actions.append(json.dumps({"sidecar": {"path": "files.parquet"}}))
    (log / f"{stem}.checkpoint.{uuid.uuid4()}.json").write_text("\n".join(actions))


@pytest.mark.parametrize("rewrite", [None, split_into_parts, split_into_sidecar])
def test_its_checkpoint_stands_in_for_deleted_commits(headrace, rewrite):
    folder = headrace.folder / "theirs"
    log = folder / "_delta_log"
    for n, mode in enumerate(["append", "overwrite", "append", "append"]):
        rows = pa.table({"n": [n], "p": [None if n == 2 else "a b"]})
        write_deltalake(folder, rows, mode=mode, partition_by=["p"])
        if n == 2:
            DeltaTable(folder).create_checkpoint()
    if rewrite:
        classic = log / f"{2:020}.checkpoint.parquet"
        rewrite(pq.read_table(classic), log, f"{2:020}")
        classic.unlink()
    for version in range(3):
        (log / f"{version:020}.json").unlink()
    assert sorted(headrace.sql(f"SELECT * FROM delta.`{folder}`"), key=str) == [
        {"n": 1, "p": "a b"},
        {"n": 2},
        {"n": 3, "p": "a b"},
    ]


def into_shared(folder):
    return f"""CREATE SINK s USING delta OPTIONS (path = 'shared');
               CREATE FLOW f AS INSERT INTO s BY NAME {one_file_a_commit(folder)};"""


def test_two_processes_create_and_append_to_one_table(headrace):
    feed(headrace, "a", range(40))
    feed(headrace, "b", range(40, 80))
    scripts = {name: headrace.write(f"{name}.sql", into_shared(name)) for name in "ab"}
    for process in [headrace.spawn("run", scripts[n], "--storage", f"{n}-own") for n in "ab"]:
        assert "can't" not in process.wait().stderr
    assert numbers_in(headrace.folder / "shared") == list(range(80))
    assert len(DeltaTable(headrace.folder / "shared").file_uris()) < 32


def test_its_table_is_only_checkpointed(headrace):
    folder = headrace.folder / "shared"
    write_deltalake(folder, pa.table({"n": [0], "p": ["x"]}))
    feed(headrace, "a", range(1, 21))
    headrace.run_pipeline(into_shared("a"))
    assert len(DeltaTable(folder).file_uris()) == 21
    (folder / f"_delta_log/{0:020}.json").unlink()
    assert numbers_in(folder) == list(range(21))


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ("quality = 'bronze'", None),
        ("'delta.deletedFileRetentionDuration' = '0 seconds'", "deletedFileRetentionDuration"),
        (NO_RETENTION, "no longer reaches back"),
    ],
    ids=["compacted", "files expired", "log expired"],
)
def test_a_stream_that_lags(headrace, properties, message):
    writer = f"CREATE STREAMING TABLE t TBLPROPERTIES ({properties}) AS {one_file_a_commit('in')};"
    reader = """SET pipelines.maxFlowRetryAttempts = 0;
                CREATE STREAMING TABLE u AS SELECT n FROM STREAM delta.`.headrace/tables/t`;"""
    feed(headrace, "in", [0])
    headrace.run_pipeline(writer)
    headrace.run_pipeline(reader, "--storage", "other")
    feed(headrace, "in", range(1, 35))
    headrace.run_pipeline(writer)
    result = headrace.run_pipeline(reader, "--storage", "other", status=1 if message else 0)
    if message:
        assert message in result.stderr
        headrace.run_pipeline(reader, "--storage", "other", "--full-refresh-all")
    assert numbers_in(headrace.folder / "other/tables/u") == list(range(35))
