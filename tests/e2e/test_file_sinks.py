"""The csv and parquet sinks, and compression. test_files.py covers the commits that all share."""

import csv
import datetime
import decimal
import gzip
import io
import json
import random
import time

import pyarrow.csv
import pyarrow.parquet
import pytest

from support import wait_until

TEXTS = ["plain", "a,b", 'say "hi"', "two\nlines", "back\\slash, \\", "é😀", "#first", " pad "]
UNTRIMMED = "ignoreLeadingWhiteSpace = 'false', ignoreTrailingWhiteSpace = 'false'"


def sink(name, kind, options=""):
    more = f", {options}" if options else ""
    return f"CREATE SINK {name} USING {kind} OPTIONS (path = '{name}'{more});"


def once(name, query):
    return f"CREATE FLOW to_{name} AS INSERT INTO ONCE {name} {query};"


def parts(headrace, name):
    return sorted((headrace.folder / name).glob("part-*"))


def text_of(part):
    data = part.read_bytes()
    return (gzip.decompress(data) if part.suffix == ".gz" else data).decode()


def rows_of(part):
    if part.suffix == ".parquet":
        return pyarrow.parquet.read_table(part).to_pylist()
    if ".json" in part.suffixes:
        return [json.loads(line) for line in text_of(part).splitlines()]
    return list(csv.DictReader(io.StringIO(text_of(part), newline="")))


def ids(headrace, name):
    return sorted(int(row["id"]) for part in parts(headrace, name) for row in rows_of(part))


def test_others_read_the_csv_that_we_write(headrace):
    values = ", ".join(f"({json.dumps(text, ensure_ascii=False)})" for text in TEXTS)
    query = f"SELECT s AS `a,b`, 5 AS n FROM VALUES {values} AS t(s)"
    headrace.run_pipeline(
        sink("rfc", "csv", f"header = 'true', escape = '\"', lineSep = '\\r\\n', {UNTRIMMED}")
        + sink("spark", "csv")
        + sink("lone", "csv")
        + once("rfc", query)
        + once("spark", query)
        + once("lone", "SELECT CAST(NULL AS INT) AS n"),
        *["--workers", 1],
    )
    (rfc,), (spark,), (lone,) = (parts(headrace, name) for name in ["rfc", "spark", "lone"])
    assert rfc.suffix == ".csv"
    assert rfc.read_bytes().startswith(b'"a,b",n\r\nplain,5\r\n')
    assert [row["a,b"] for row in rows_of(rfc)] == TEXTS
    multi_line = pyarrow.csv.ParseOptions(newlines_in_values=True)
    table = pyarrow.csv.read_csv(rfc, parse_options=multi_line)
    assert table.to_pylist() == [{"a,b": text, "n": 5} for text in TEXTS]
    rows = csv.reader(io.StringIO(text_of(spark)), escapechar="\\", doublequote=False)
    assert [row[0] for row in rows] == [text.strip() for text in TEXTS]
    assert text_of(lone) == '""\n'


def test_pyarrow_reads_the_parquet_that_we_write(headrace):
    query = """SELECT 1 AS i, 'é' AS s, 1.50 AS d, DATE'2024-02-29' AS day, X'00FF' AS b,
        TIMESTAMP'2024-02-29 10:00:00.123456' AS ts, array(1, NULL) AS a, map('k', 2.5D) AS m,
        named_struct('x', true) AS n, CAST(NULL AS INT) AS z"""
    headrace.run_pipeline(
        sink("usual", "parquet")
        + sink("small", "parquet", "compression = 'zstd'")
        + sink("empty", "parquet")
        + once("usual", query)
        + once("small", query)
        + once("empty", "SELECT * FROM range(0)")
    )
    for name, codec in [("usual", "SNAPPY"), ("small", "ZSTD")]:
        (part,) = parts(headrace, name)
        assert pyarrow.parquet.read_metadata(part).row_group(0).column(0).compression == codec
        assert rows_of(part) == [
            {
                "i": 1,
                "s": "é",
                "d": decimal.Decimal("1.50"),
                "day": datetime.date(2024, 2, 29),
                "b": b"\x00\xff",
                "ts": datetime.datetime(2024, 2, 29, 10, 0, 0, 123456, datetime.UTC),
                "a": [1, None],
                "m": [("k", 2.5)],
                "n": {"x": True},
                "z": None,
            }
        ]
    assert not list((headrace.folder / "empty").iterdir())


def test_gzip_files_of_many_buffers(headrace):
    query = "SELECT id, '%s' AS pad FROM range(0, 20000, 1, 2)" % ("x" * 60)
    headrace.run_pipeline(
        sink("c", "csv", "header = 'true', compression = 'gzip'")
        + sink("j", "json", "compression = 'GZIP'")
        + once("c", query)
        + once("j", query),
        *["--workers", 2],
    )
    for name, suffixes in [("c", [".csv", ".gz"]), ("j", [".json", ".gz"])]:
        assert all(part.suffixes == suffixes for part in parts(headrace, name))
        assert ids(headrace, name) == list(range(20_000))


def test_refusals(headrace):
    for kind, options, column, words in [
        ("csv", "", "array(1)", ["UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", '"v"', "to_json"]),
        ("csv", "", "X'00'", ["UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "binary"]),
        ("csv", "partitionBy = 'v'", "1", ["UNSUPPORTED_FEATURE", "partitionBy"]),
        ("csv", "compression = 'bzip2'", "1", ["UNSUPPORTED_FEATURE", "bzip2"]),
        ("csv", "heder = 'true'", "1", ['Did you mean "header"']),
        ("csv", "sep = ''", "1", ['"sep"']),
        ("csv", "encoding = 'UTF-16'", "1", ["UNSUPPORTED_FEATURE", "encoding"]),
        ("parquet", "header = 'true'", "1", ["header", "the parquet sink"]),
        ("parquet", "compression = 'rar'", "1", ["rar", "zstd"]),
        ("parquet", "", "NULL", ['"v"']),
    ]:
        pipeline = sink("out", kind, options) + once("out", f"SELECT {column} AS v")
        stderr = headrace.run_pipeline(pipeline, status=1).stderr
        assert all(word in stderr for word in words), stderr
    assert not (headrace.folder / "out").exists()


@pytest.mark.parametrize(("trigger", "loop"), [("", "epoll"), ("'RealTime'", "auto")])
def test_kills_lose_and_repeat_nothing(headrace, trigger, loop):
    sinks = {
        "c": ("csv", "header = 'true'"),
        "g": ("csv", "header = 'true', compression = 'gzip'"),
        "p": ("parquet", ""),
    }

    def pipeline(kind):
        mode = f"'pipelines.trigger' = {kind}, " if kind else ""
        return "".join(
            f"""{sink(name, *how)} CREATE FLOW to_{name}
            OPTIONS ({mode}'pipelines.trigger.interval' = '10 ms') AS INSERT INTO {name}
            SELECT * FROM STREAM read_files('in', format => 'json', schema => 'id INT',
                                            maxFilesPerTrigger => 1);"""
            for name, how in sinks.items()
        )

    chance, count = random.Random(3), 0
    for step in range(5):
        for i in range(6):
            lines = "".join(f'{{"id":{count + row}}}\n' for row in range(400))
            headrace.write(f"in/{step}-{i}.json", lines)
            count += 400
        before = len(parts(headrace, "p"))
        process = headrace.start_pipeline(
            pipeline(trigger),
            *["--continuous", "--workers", chance.randint(1, 3)],
            conf={"headrace.eventLoop": loop},
            wait=False,
        )
        process.wait_until_running()
        if step % 2 == 0:
            wait_until(lambda before=before: len(parts(headrace, "p")) > before)
        time.sleep(chance.random() * 0.02)
        process.kill()
    headrace.run_pipeline(pipeline(""))
    for name in sinks:
        assert ids(headrace, name) == list(range(count))
        assert not list((headrace.folder / name).glob(".*"))
