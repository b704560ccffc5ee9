"""Inferred schemas, hints and rescued data. Spark's answers come from record_formats.py."""

import json
from pathlib import Path

import pytest

SPARK_CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("spark_schemas.jsonl").read_text().splitlines()
]
RESCUED = ",_rescued_data:string>"


def source(headrace, kind, text, **options):
    headrace.write("in/a", text)
    named = "".join(f", {key} => '{value}'" for key, value in options.items())
    return f"read_files('in', format => '{kind}'{named})"


def type_of(headrace, read):
    no_rows = f"SELECT struct(*) AS r FROM {read} WHERE false"
    (row,) = headrace.sql(f"SELECT typeof(max(r)) AS t FROM ({no_rows})")
    return row["t"]


def rescued(rows):
    """The rows, with rescued data parsed and without its path."""
    for row in rows:
        if "_rescued_data" in row:
            row["_rescued_data"] = json.loads(row["_rescued_data"])
            assert row["_rescued_data"].pop("_file_path").endswith("in/a")
    return rows


@pytest.mark.parametrize("case", SPARK_CASES, ids=lambda case: case["name"])
def test_types_are_inferred_as_in_spark(headrace, case):
    options = {"header": "false"} if case["format"] == "csv" else {}
    read = source(headrace, case["format"], case["text"], **options | case["options"])
    assert type_of(headrace, read) == case["type"][:-1] + RESCUED


def test_without_types_all_columns_are_strings(headrace):
    read = source(headrace, "json", '{"a":1,"b":{"c":[2]}}\n', inferColumnTypes="false")
    assert headrace.sql(f"SELECT * FROM {read}") == [{"a": "1", "b": '{"c":[2]}'}]
    read = source(headrace, "csv", "a,b\n007,true\n", header="true", inferSchema="false")
    assert headrace.sql(f"SELECT * FROM {read}") == [{"a": "007", "b": "true"}]


def test_what_no_column_can_hold_is_rescued(headrace):
    read = source(headrace, "json", '{"id":1,"":2}\n{"ID":"x","a\\u0000":3,"_rescued_data":4}\n')
    assert rescued(headrace.sql(f"SELECT * FROM {read}")) == [
        {"id": 1, "_rescued_data": {"": 2}},
        {"_rescued_data": {"ID": "x", "a\0": 3, "_rescued_data": 4}},
    ]


def test_width_and_depth_are_bounded(headrace):
    wide = {f"k{i}": i for i in range(9002)}
    read = source(headrace, "json", json.dumps(wide) + "\n")
    assert rescued(headrace.sql(f"SELECT k8999, _rescued_data FROM {read}")) == [
        {"k8999": 8999, "_rescued_data": {"k9000": 9000, "k9001": 9001}}
    ]
    read = source(headrace, "json", '{"a":' * 300 + "1" + "}" * 300 + "\n")
    deep = headrace.sql(f"SELECT {'.'.join('a' * 40)} AS v FROM {read}")
    assert deep == [{"v": '{"a":' * 260 + "1" + "}" * 260}]


def test_hints(headrace):
    text = '{"ID":1,"a b":2,"items":[{"n":1,"x":2}],"tags":{"k":1},"user":{"born":"2000-01-02"}}\n'
    hints = """id INT, `a b` DECIMAL(9,2), items.element.n: TINYINT, user.born DATE,
        tags MAP<STRING, INT>, tags.value DOUBLE, new.list.element INT"""
    read = source(headrace, "json", text, schemaHints=hints)
    assert headrace.sql(f"SELECT typeof(struct(*)) AS t FROM {read}")[0]["t"] == (
        "struct<ID:int,a b:decimal(9,2),items:array<struct<n:tinyint,x:bigint>>,"
        "tags:map<string,double>,user:struct<born:date>,new:struct<list:array<int>>" + RESCUED
    )
    for hints, words in [
        ("id", "needs a name and a type"),
        ("id INT,", "needs a name and a type"),
        ("id NUMBR", "NUMBR"),
        ("id.x INT", 'looks for "x" in a value of type bigint'),
        ("items.n INT", 'looks for "n" in a value of type array'),
    ]:
        query = f"SELECT * FROM {source(headrace, 'json', text, schemaHints=hints)}"
        assert words in headrace.run("sql", query, status=1).stderr


def test_rescued_json(headrace):
    lines = [
        '{"id":1,"s":{"a":1},"l":[{"a":1}]}',
        '{"id":"x", "new" : [1, {"é":"\\n"}] }',
        '{"s":{"a":"x","b":2,"t":{"c":3}},"id":3}',
        '{"l":[{"a":1},{"a":2,"b":3}],"s":7}',
        "[{'id':5},{'Id':6}]",
        '{"id":7,',
    ]
    options = {
        "schema": "id INT, s STRUCT<a: INT, t: STRUCT<c: INT>>, l ARRAY<STRUCT<a: INT>>",
        "rescuedDataColumn": "_rescued_data",
    }
    want = [
        {"id": 1, "s": {"a": 1}, "l": [{"a": 1}]},
        {"_rescued_data": {"id": "x", "new": [1, {"é": "\n"}]}},
        {"id": 3, "s": {"t": {"c": 3}}, "_rescued_data": {"s": {"a": "x", "b": 2}}},
        {"l": [{"a": 1}, {"a": 2}], "_rescued_data": {"l": [{"a": 1}, {"a": 2, "b": 3}], "s": 7}},
        {"id": 5},
        {"_rescued_data": {"Id": 6}},
        {"_rescued_data": {"_corrupt_record": lines[-1]}},
    ]
    text = "\n".join(lines) + "\n"
    read = source(headrace, "json", text, **options)
    assert rescued(headrace.sql(f"SELECT * FROM {read}")) == want
    alone = rescued(headrace.sql(f"SELECT _rescued_data FROM {read}"))
    assert [row.get("_rescued_data") for row in alone] == [row.get("_rescued_data") for row in want]
    read = source(headrace, "json", text, mode="DROPMALFORMED", **options)
    assert headrace.sql(f"SELECT count(*) AS n, sum(id) AS s FROM {read}") == [{"n": 6, "s": 9}]


def test_rescued_csv(headrace):
    text = 'new,ID\n,1\n"a""b",x\n,3,z\n'
    options = {"schema": "id INT, old INT", "rescuedDataColumn": "_rescued_data", "header": "true"}
    assert rescued(headrace.sql(f"SELECT * FROM {source(headrace, 'csv', text, **options)}")) == [
        {"id": 1},
        {"_rescued_data": {"new": 'a"b', "id": "x"}},
        {"id": 3, "_rescued_data": {"_c2": "z"}},
    ]
    read = source(headrace, "csv", text, mode="DROPMALFORMED", **options)
    assert headrace.sql(f"SELECT id FROM {read}") == [{"id": 1}, {}]
    read = source(headrace, "csv", "d\n2024-02-28\n2024-02-29 10:00\n", schemaHints="d DATE")
    assert rescued(headrace.sql(f"SELECT * FROM {read}")) == [
        {"d": "2024-02-28"},
        {"d": "2024-02-29", "_rescued_data": {"d": "2024-02-29 10:00"}},
    ]


def test_a_separator_is_not_taken_for_part_of_a_name(headrace):
    query = f"SELECT * FROM {source(headrace, 'csv', 'a;b', header='true')}"
    assert "semicolons" in headrace.run("sql", query, status=1).stderr
