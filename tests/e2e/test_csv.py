"""Reading CSV files. Spark's answers come from record_formats.py."""

import csv
import io
import json
from pathlib import Path

import pytest

SPARK_CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("spark_csv.jsonl").read_text().splitlines()
]
SCHEMA = "id INT, name STRING"
ROWS = [{"id": 1, "name": "Ann"}, {"id": 2, "name": "Bo"}]


def source(headrace, text, options="header => true", schema=SCHEMA):
    (headrace.folder / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return f"read_files('in.csv', format => 'csv', schema => '{schema}', {options})"


def read(headrace, *args, status=0):
    return headrace.run("sql", f"SELECT * FROM {source(headrace, *args)}", status=status)


@pytest.mark.parametrize("case", SPARK_CASES, ids=lambda case: case["name"])
def test_files_read_as_in_spark(headrace, case):
    options = {"header": "false", **case["options"]}
    for mode, columns, want in case["answers"]:
        named = ", ".join(f"{key} => '{value}'" for key, value in {**options, "mode": mode}.items())
        query = f"SELECT {columns} FROM {source(headrace, case['text'], named, case['schema'])}"
        if isinstance(want, str):
            assert want in headrace.run("sql", query, status=1).stderr, query
        else:
            assert headrace.sql(query) == want, query


def test_files_as_people_save_them_read_as_the_clean_one(headrace):
    for text in [
        "\ufeffid,name\r\n1,Ann\r\n\r\n2,Bo",
        '"ID"," Name "\n"1","Ann"\n"2","Bo"\n',
        "name,id\nAnn,1\nBo,2\n",
        "note,NAME,id,\nx,Ann,1,\ny,Bo,2,\n",
        "sep=;\r\nid;name\r\n1;Ann\r\n2;Bo\r\n",
    ]:
        result = read(headrace, text)
        assert (result.rows(), result.stderr) == (ROWS, ""), text
    titled = read(headrace, 'Report "A\n\nid,name\n1,Ann\n2,Bo\n', "header => true, skipRows => 2")
    assert titled.rows() == ROWS


def test_with_a_schema_a_header_is_optional(headrace):
    for text in ["1,Ann\n2,Bo\n", "Name,ID\nAnn,1\nBo,2\n"]:
        result = read(headrace, text, "mode => 'FAILFAST'")
        assert (result.rows(), result.stderr) == (ROWS, ""), text


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_pythons_csv_is_read_with_no_option(headrace, quoting):
    names = ['say "hi"', "a\n\nb", '"', "C:\\dir\\", "a,\\", "\\\\host\\a,b", '{"k":"\\""}', "é,"]
    rows = [{"id": i, "name": names[i % len(names)]} for i in range(30_000)]
    file = io.StringIO()
    writer = csv.DictWriter(file, ["id", "name"], quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    assert sorted(read(headrace, file.getvalue()).rows(), key=lambda row: row["id"]) == rows


def test_doubtful_files_are_read_with_a_warning(headrace):
    for text, options, rows, words in [
        ("id,who\n1,Ann\n2,Bo\n", "header => true", ROWS, '"who" where the schema has "name"'),
        ("id\n1\n", "header => true", [{"id": 1}], 'no column "name"'),
        ("id,,\n1,,\n", "header => true, rescuedDataColumn => 'r'", [{"id": 1}], "skipRows"),
        ("id,name\n", "header => false", [{"name": "name"}], "header => true"),
        (b"1,Jos\xe9 P\n", "header => false", [{"id": 1, "name": "Jos\ufffd P"}], "UTF-8"),
    ]:
        result = read(headrace, text, options)
        assert result.rows() == rows
        assert words in result.stderr and "in.csv" in result.stderr
    result = read(headrace, "name,id\n1,Ann\n2,Bo\n", "header => true, enforceSchema => true")
    assert (result.rows(), result.stderr) == (ROWS, "")


def test_files_that_would_be_misread_are_refused(headrace):
    for text, options, words in [
        ("id;name\n1;Ann\n", "header => true", ["semicolons", "sep => ';'"]),
        ('"id"\t"name"\t"x"\n1\tAnn\t\n', "header => true", ["tabs", "sep => '\\t'"]),
        ("1;2,5,x\n", "header => false", ["semicolons"]),
        ("id,name\n", "header => true, sep => ';'", ["commas"]),
        ("who,id\nAnn,1\n", "header => true", ['no column "name"', '"who"', "enforceSchema"]),
        ("Report\nid,name\n", "header => true", ['"Report"', "skipRows"]),
        ("id,who\n", "header => true, enforceSchema => false", ['no column "name"']),
        ('1,"a\nb"\nx,y\n', "header => false, mode => 'FAILFAST'", ["line 3", 'field "id"']),
    ]:
        stderr = read(headrace, text, options, status=1).stderr
        assert all(word in stderr for word in [*words, "in.csv"]), stderr


def test_bad_options_and_schemas_are_refused(headrace):
    for options, schema, words in [
        ("quote => 'ab'", SCHEMA, ['"quote"', "one ASCII character"]),
        ("sep => '\"'", SCHEMA, ['"sep"']),
        ("lineSep => 'ab'", SCHEMA, ['"lineSep"']),
        ("maxColumns => 5", SCHEMA, ["UNSUPPORTED_FEATURE", "maxColumns"]),
        ("header => true", "a ARRAY<INT>", ["UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", '"a"']),
    ]:
        stderr = read(headrace, "", options, schema, status=1).stderr
        assert all(word in stderr for word in words), stderr
