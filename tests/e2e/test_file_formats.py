"""The file source's formats, spellings and ways of finding files."""

import csv
import functools
import gzip
import io
import json
import os
import random
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import wait_until
from support.files import QUICK_BATCHES, REAL_TIME, SINK, append, ids, output, parts, put

SPARK_CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("spark_folders.jsonl").read_text().splitlines()
]
QUIET_S, ABANDONED_S = 10, 100


def read(kind, options="", schema="id BIGINT, s STRING"):
    words = [f"format => '{kind}'", *([f"schema => '{schema}'"] if schema else []), options]
    return f"read_files('in', {', '.join(filter(None, words))})"


def flow(table, trigger="", columns="*"):
    return (
        f"{SINK} CREATE FLOW f {trigger} AS INSERT INTO out SELECT {columns} FROM STREAM {table};"
    )


def age(path, age_s):
    os.utime(path, (time.time() - age_s,) * 2)


def rows_of(numbers):
    return [{"id": i, "s": f'é,"\n{i}]}}'} for i in numbers]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([["id", "s"], *(row.values() for row in rows)])
    return text.getvalue().encode()


def as_parquet(rows, **options):
    data = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), data, **options)
    return data.getvalue()


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def in_members(data):
    """Gzip in two members, which meet in the middle of a record."""
    middle = len(data) // 2
    return gzip.compress(data[:middle], 1) + gzip.compress(data[middle:], 1)


# For each way to store rows: the format, its options, and how to write it.
FORMS = {
    "json.gz": ("json", "", lambda rows: in_members(as_lines(rows))),
    "array": ("json", "", lambda rows: json.dumps(rows).encode()),
    "pretty array": ("json", "", lambda rows: json.dumps(rows, indent=1).encode()),
    "documents": ("json", "", lambda rows: "".join(json.dumps(r, indent=1) for r in rows).encode()),
    "csv": ("csv", "", as_csv),
    "csv.gz": ("csv", "", lambda rows: in_members(as_csv(rows))),
    "utf-16": ("csv", "encoding => 'UTF-16'", lambda rows: as_csv(rows).decode().encode("utf-16")),
    "parquet": ("parquet", "", lambda rows: as_parquet(rows, row_group_size=7000)),
}


# ---- Batches ----


@pytest.mark.parametrize("case", SPARK_CASES, ids=lambda case: f"{case[1]} {case[2]} {case[3]}")
def test_folders_read_as_in_spark(headrace, case):
    files, kind, path, options, columns, want = case
    for name, text in files.items():
        os.utime(put(headrace, f"in/{name}", text), (1_700_000_000.123456,) * 2)
    named = "".join(f", {key} => '{value}'" for key, value in options.items())
    lines = headrace.run("sql", f"SELECT {columns} FROM read_{kind}(r'in/{path}'{named})").stdout
    assert sorted(lines.replace(str(headrace.folder), "FOLDER").splitlines()) == want


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows(headrace, form):
    kind, options, write = FORMS[form]
    rows = rows_of(range(32_000))
    put(headrace, "in/big", write(rows[10:]))
    put(headrace, "in/small", write(rows[:10]))
    put(headrace, "in/empty", "")
    got = headrace.sql(f"SELECT * FROM {read(kind, options, None)}", "--workers", 2)
    assert sorted(got, key=lambda row: row["id"]) == rows


def test_an_empty_file_has_a_format_and_no_rows(headrace):
    for extension in ["json", "csv.gz", "txt", "parquet"]:
        path = put(headrace, f"a.{extension}", "")
        assert headrace.sql(f"SELECT * FROM read_files('{path}', schema => 's STRING')") == []


def test_a_broken_document_spoils_only_itself(headrace):
    put(headrace, "in/a", '[\n{"id": 1,\n "s": "x"\n{"id": 2}, 7,\n{"id":\n "3"}, {"id": 4}\n]')
    result = headrace.run(
        "sql", f"SELECT * FROM {read('json', '', 'id INT, _corrupt_record STRING')}"
    )
    assert result.rows() == [
        {"_corrupt_record": '{"id": 1,  "s": "x"'},
        {"id": 2},
        {"_corrupt_record": "7"},
        {"_corrupt_record": '{"id":  "3"}'},
        {"id": 4},
    ]
    assert '"in/a" line 2 is malformed' in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_lanes_share_lines_of_text_and_csv(headrace, end):
    """A line end straddles the first cut."""
    count = 17_000
    put(headrace, "in/a", " " + end.join(str(i).rjust(1024 - len(end)) for i in range(count)))
    for table in [
        "read_text('in')",
        "read_csv('in', multiLine => false, schema => 'value STRING')",
    ]:
        query = f"SELECT count(*) AS n, sum(int(value)) AS total FROM {table}"
        assert headrace.sql(query, "--workers", 3) == [{"n": count, "total": sum(range(count))}]


def test_the_spellings_and_their_defaults(headrace):
    put(headrace, "in/day=1/deep/a.csv", "id,s\n1,x\n")
    put(headrace, "in/day=2/b.csv.gz", gzip.compress(b"id,s\n2,y\n"))
    typed = {"id": 1, "s": "x", "day": 1}
    options = "map('cloudFiles.inferColumnTypes', 'true', 'cloudFiles.schemaLocation', '/none')"
    for table, want in [
        ("read_files('in')", typed),
        ("read_files('in/*/*/*.csv', partitionColumns => '')", {"id": 1, "s": "x"}),
        ("read_files('in', schemaHints => 'id DOUBLE, day STRING')", typed | {"day": "1"}),
        ("read_files('in', schema => 'id INT, day INT, s STRING')", typed),
        ("read_files('in', recursiveFileLookup => false)", {"id": 2, "s": "y", "day": 2}),
        ("read_files('in/{day=1,*1}', fileNamePattern => 'a*')", typed),
        ("cloud_files('in', 'csv')", {"id": "1", "s": "x", "day": "1"}),
        (f"cloud_files('in', 'csv', {options})", typed),
        ("cloudFiles('in', `cloudFiles.format` => 'csv', inferColumnTypes => true)", typed),
        ("csv.`in/day=2`", {"_c0": "id", "_c1": "s"}),
    ]:
        rows = headrace.sql(f"SELECT * FROM {table}", "--workers", 1)
        assert rows[0] == want, table
        assert rows.count(want) == 1, table
    assert headrace.sql("SELECT _rescued_data FROM read_files('in')") == [{}, {}]
    for table in ["read_files('in', schemaEvolutionMode => 'none')", "read_csv('in')"]:
        stderr = headrace.run("sql", f"SELECT _rescued_data FROM {table}", status=1).stderr
        assert "UNRESOLVED_COLUMN" in stderr


def test_parquet_schemas_merge_and_misfits_are_rescued(headrace):
    small = pa.table({"id": pa.array([1], pa.int32()), "p": [{"x": 1}]})
    (headrace.folder / "in").mkdir()
    pq.write_table(small, headrace.folder / "in/a.parquet")
    age(headrace.folder / "in/a.parquet", 20)
    put(headrace, "in/b.parquet", as_parquet([{"ID": 2**40, "p": {"y": "z"}, "s": "t"}]), 10)
    merged = [{"id": 1, "p": {"x": 1}}, {"id": 2**40, "p": {"y": "z"}, "s": "t"}]
    assert headrace.sql("SELECT * FROM read_parquet('in')", "--workers", 1) == merged
    pipeline = flow("read_files('in')")
    headrace.run_pipeline(pipeline, "--workers", 1)
    put(headrace, "in/c.parquet", as_parquet([{"id": "three", "s": "u", "more": [1]}]))
    headrace.run_pipeline(pipeline)
    rescued = '{"id":"three","more":[1],"_file_path":"in/c.parquet"}'
    assert output(headrace) == [*merged, {"s": "u", "_rescued_data": rescued}]
    stderr = headrace.run("sql", "SELECT * FROM read_parquet('in')", status=1).stderr
    assert "CANNOT_MERGE_SCHEMAS" in stderr
    assert "in/c.parquet" in stderr


def damaged(data):
    return data[:20] + bytes(byte ^ 0x55 for byte in data[20:-12]) + data[-12:]


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("json", damaged(gzip.compress(as_lines(rows_of(range(99))), mtime=0))),
        ("json", gzip.compress(b"", mtime=0)[:-3]),
        ("csv", gzip.compress(b"id,s\n", mtime=0)[:-8] + b"12345678"),
        ("parquet", damaged(as_parquet(rows_of(range(99))))),
        ("parquet", as_parquet(rows_of(range(99)))[:-1]),
        ("parquet", b"id,s\n1,x\n"),
    ],
    ids=["gzip", "cut gzip", "checksum", "parquet", "no footer", "no parquet"],
)
def test_a_corrupt_file_is_named(headrace, kind, data):
    put(headrace, "in/bad", data, ABANDONED_S)
    assert "in/bad" in headrace.run("sql", f"SELECT * FROM {read(kind)}", status=1).stderr
    no_retry = {"pipelines.maxFlowRetryAttempts": 0}
    assert "in/bad" in headrace.run_pipeline(flow(read(kind)), status=1, conf=no_retry).stderr
    put(headrace, "in/good", FORMS[kind.replace("json", "array")][2](rows_of([1])))
    assert "in/bad" in headrace.run_pipeline(flow(read(kind, "ignoreCorruptFiles => true"))).stderr
    assert ids(headrace) == [1]


@pytest.mark.parametrize(
    ("files", "table", "words"),
    [
        ({"a": ""}, "read_files('in', format => 'csv')", ["UNABLE_TO_INFER_SCHEMA", "no files"]),
        ({"a": "[]"}, "read_json('in')", ["UNABLE_TO_INFER_SCHEMA", "no complete records"]),
        ({}, "read_json('in')", ["PATH_NOT_FOUND"]),
        ({"a": "x"}, "read_files('in')", ["no file has a known extension"]),
        ({"a.csv": "x", "b.json": "1"}, "read_files('in')", ["in/a.csv", "in/b.json"]),
        ({"a": "id;s\n1;x\n"}, read("csv"), ['"in/a"', "sep"]),
        ({"a": "id;s\n1;x\n"}, read("csv", "", None), ['"in/a"', "sep"]),
        ({"a": "id,s\n".encode("utf-16")}, read("csv", "", None), ['"in/a"', "UTF-16", "encoding"]),
        ({"a": "x\n".encode("utf-16")}, "read_text('in')", ['"in/a"', "UTF-16"]),
        ({"a": b"\xff\n"}, "read_text('in', encoding => 'ASCII')", ['"in/a"', "ASCII"]),
        ({"a.gz": "x\n"}, "read_text('in')", ['"in/a.gz"', "gzip"]),
        ({"a": as_parquet(rows_of([1]))}, read("csv"), ['"in/a"', "format => 'parquet'"]),
    ],
)
def test_what_does_not_suit_is_named(headrace, files, table, words):
    for name, data in files.items():
        put(headrace, f"in/{name}", data)
    stderr = headrace.run("sql", f"SELECT * FROM {table}", status=1).stderr
    assert all(word in stderr for word in words), stderr


@pytest.mark.parametrize(("form", "place"), [("csv.gz", "line 6"), ("parquet", "row 3")])
def test_errors_name_the_place(headrace, form, place):
    kind, _, write = FORMS[form]
    put(headrace, "in/a", write(rows_of([2, 1, 0])))
    stderr = headrace.run("sql", f"SELECT 1 / id FROM {read(kind)}", status=1).stderr
    assert f'file "in/a" {place}' in stderr


# ---- Streams ----


def test_the_format_and_the_schema_are_found_once(headrace):
    first = put(headrace, "in/day=1/a.json", '{"id":1}\n')
    headrace.run_pipeline(flow("read_files('in')"))
    first.unlink()
    headrace.run_pipeline(flow("read_files('in')"))
    put(headrace, "in/day=2/hour=3/b", '{"id":"two","s":"x"}\n')
    headrace.run_pipeline(flow("read_files('in', maxFilesPerTrigger => 1, mode => 'PERMISSIVE')"))
    old, new = output(headrace)
    assert old == {"id": 1, "day": 1}
    rescued = json.loads(new.pop("_rescued_data"))
    assert (new, rescued["id"], rescued["s"]) == ({"day": 2}, "two", "x")


@pytest.mark.parametrize(
    ("options", "batches"),
    [
        ("maxBytesPerTrigger => '6b'", [[0, 1], [2, 3], [4]]),
        ("maxBytesPerTrigger => 1", [[0], [1], [2], [3], [4]]),
        ("latestFirst => true, maxFilesPerTrigger => 3", [[4, 3, 2], [1, 0]]),
    ],
)
def test_the_size_and_order_of_batches(headrace, options, batches):
    for i in range(5):
        put(headrace, f"in/{i}", f"{i}\r\n", age_s=100 - i)
    headrace.run_pipeline(flow(f"read_text('in', {options})"), "--workers", 1)
    got = [
        [int(json.loads(row)["value"]) for row in part.read_text().split()]
        for part in parts(headrace)
    ]
    assert got == batches


def test_existing_files_can_be_left_out(headrace):
    pipeline = flow(read("json", "includeExistingFiles => false"))
    put(headrace, "in/a", '{"id":1}\n')
    headrace.run_pipeline(pipeline)
    for i in [2, 3]:
        put(headrace, f"in/{i}", f'{{"id":{i}}}\n', age_s=1000)
        headrace.run_pipeline(pipeline)
    assert ids(headrace) == [2, 3]


def test_a_view_is_refreshed_only_when_its_files_change(headrace):
    def refresh():
        headrace.run_pipeline("CREATE MATERIALIZED VIEW v AS SELECT * FROM read_text('in/*.txt');")
        commits = headrace.folder.glob(".headrace/tables/v/_delta_log/*.json")
        return len(list(commits)), headrace.sql("SELECT * FROM v")

    put(headrace, "in/a.txt", "1")
    before = refresh()
    put(headrace, "in/b.other", "2")
    assert refresh() == before
    put(headrace, "in/a.txt", "3")
    assert refresh()[1] == [{"value": "3"}]


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_held_open_yields_no_torn_row(headrace, form):
    kind, options, write = FORMS[form]
    rows = rows_of([1, 22])
    data = write(rows)
    path = put(headrace, "in/a", "")
    size = 1 if form == "csv" else len(data) // 9
    with path.open("ab", buffering=0) as file:
        for at in range(0, len(data), size):
            file.write(data[at : at + size])
            age(path, ABANDONED_S)
            headrace.run_pipeline(flow(read(kind, options)))
            assert output(headrace) == rows[: len(output(headrace))]
    assert "warning" not in headrace.run_pipeline(flow(read(kind, options))).stderr
    assert output(headrace) == rows


@pytest.mark.parametrize("form", ["json.gz", "pretty array", "csv", "csv.gz", "parquet"])
def test_a_file_that_is_plainly_cut_waits_and_is_reported(headrace, form):
    kind, options, write = FORMS[form]
    rows = rows_of(range(500))
    data = write(rows)
    path = put(headrace, "in/a", data[:-7] if form != "csv.gz" else data[:-30], QUIET_S)
    assert '"in/a"' in headrace.run_pipeline(flow(read(kind, options))).stderr
    assert output(headrace) == rows[: len(output(headrace))]
    append(path, data[path.stat().st_size :])
    assert "warning" not in headrace.run_pipeline(flow(read(kind, options))).stderr
    assert output(headrace) == rows


@pytest.mark.parametrize(
    ("table", "end"),
    [
        ("read_text('in')", "\r\n"),
        ("read_text('in', lineSep => ';;')", ";;"),
        (read("csv", "header => false", "value STRING"), "\n"),
    ],
)
def test_a_last_line_without_an_end(headrace, table, end):
    path = put(headrace, "in/a", "")

    def add(text):
        append(path, text)
        age(path, QUIET_S)
        stderr = headrace.run_pipeline(flow(table)).stderr
        return [row["value"] for row in output(headrace)], "stray row" in stderr

    assert add(f"a{end}b") == (["a", "b"], False)
    assert add("") == (["a", "b"], False)
    assert add(end) == (["a", "b"], False)
    assert add("c") == (["a", "b", "c"], False)
    assert add(f"d{end}e") == (["a", "b", "c", "cd", "e"], True)


def test_a_triggered_flow_waits_for_a_fresh_file_to_be_quiet(headrace):
    headrace.write("in/a.csv", "id,s\n1,x\n2,y")
    assert "warning" not in headrace.run_pipeline(flow("read_files('in')")).stderr
    assert ids(headrace) == [1, 2]
    assert len(parts(headrace)) == 1


@pytest.mark.parametrize("trigger", [REAL_TIME, QUICK_BATCHES])
def test_a_continuous_flow_takes_the_last_line_when_its_writer_has_gone(headrace, trigger):
    path = put(headrace, "in/a", "")
    process = headrace.start_pipeline(flow(read("csv"), trigger), "--continuous", "--workers", 2)
    with path.open("ab", buffering=0) as file:
        file.write(b"s,id\nx,1\ny,2")
        wait_until(lambda: ids(headrace) == [1])
        file.write(b"0\nz,3")
        wait_until(lambda: ids(headrace) == [1, 20])
    age(path, QUIET_S)
    wait_until(lambda: ids(headrace) == [1, 20, 3])
    assert "warning" not in process.stop().stderr


def test_a_last_line_that_waits_for_quiet_is_not_late(headrace):
    put(headrace, "in/a", "ts\n2024-01-01 00:05:00\n2024-01-01 00:00:00", age_s=2)
    process = headrace.start_pipeline(
        f"""{SINK} CREATE FLOW f {REAL_TIME} AS INSERT INTO out SELECT count(*) AS n
            FROM STREAM {read("csv", "", "ts TIMESTAMP")} WATERMARK ts DELAY OF INTERVAL 0 SECONDS
            GROUP BY window(ts, '1 minute');"""
    )
    wait_until(lambda: output(headrace) == [{"n": 1}])
    process.stop()


LARGE_COUNT = 100_000


@functools.cache
def large_file(form):
    """Where the format allows, it is large enough for lanes to share."""
    if form == "text":
        return "".join(f"{i:170}\n" for i in range(LARGE_COUNT))
    chance = random.Random(5)
    rows = [{"id": i, "s": f"{chance.getrandbits(160):x}\n"} for i in range(LARGE_COUNT)]
    return FORMS[form][2](rows)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("form", ["json.gz", "array", "csv", "text", "parquet"])
def test_kills_in_the_middle_of_a_file(headrace, form, workers):
    """The flow gets on only as fast as its output is read, and goes on with other workers."""
    put(headrace, "in/a", large_file(form))
    query = "int(value) AS id FROM STREAM read_text('in')"
    if form != "text":
        query = f"id FROM STREAM {read(FORMS[form][0])}"
    pipeline = f"""CREATE SINK out USING console OPTIONS (format = 'json');
        CREATE FLOW f {REAL_TIME} AS INSERT INTO out SELECT {query};"""

    def rows_saved():
        status = headrace.run("status", "--format", "json", status=None).rows()
        return status[0].get("rows_in", 0) if status else 0

    reading, writing = os.pipe()
    process = headrace.start_pipeline(pipeline, "--workers", workers, stdout=writing, wait=False)
    os.close(writing)
    with os.fdopen(reading, "rb") as printed:
        chunks = []
        wait_until(lambda: chunks.append(printed.read1(16384)) or rows_saved() > 0)
        process.kill()
        before = b"".join([*chunks, printed.read()]).split(b"\n")[:-1]
    saved = rows_saved()
    assert 0 < saved < LARGE_COUNT
    after = headrace.run_pipeline(pipeline.replace(REAL_TIME, ""), "--workers", 4 - workers).stdout
    assert len(set(after.split())) == len(after.split()) == LARGE_COUNT - saved
    everything = {*map(bytes.decode, before), *after.split()}
    assert everything == {f'{{"id":{i}}}' for i in range(LARGE_COUNT)}
