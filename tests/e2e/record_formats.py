"""Records Spark's answers for test_csv.py and test_schemas.py. Run it with pyspark's Python."""

import json
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

SCHEMA = "a INT, b STRING, _corrupt_record STRING"
BOM = "\ufeff"
HEADER = {"header": "true"}
CSV_FILES = {
    "blank lines": ("\n1,x\n\n \t \n2, y \n\n", {}),
    "no last line end": ("1,x\n2,y", {}),
    "crlf": ('1,x\r\nbad,"y"\r\n\r\n3,z\r\n', {}),
    "cr": ("1,x\r2,y\r", {}),
    "bom": (f"{BOM}a,b\n1,x\n", HEADER),
    "empty": ("", HEADER),
    "header alone": ("a,b", HEADER),
    "header after blank lines": ("\n\na,b\n1,x\n", HEADER),
    "repeated header": ("a,b\n1,x\na,b\n2,y\n", HEADER),
    "other names": ("p,q\n1,x\n", HEADER),
    "field counts": ("1,x\n2\n3,y,z\n,\n", {}),
    "wrong type": ("x,kept\n2,y\n", {}),
    "comments": ('#c\na,b\n#"\n1,#x\n #2,y\n', {**HEADER, "comment": "#"}),
    "unclosed quote": ('1,"x\n2,y\n3,"z"\n', {}),
    "unclosed quote at the end": ('1,x\n2,"y\n3,z\n', {}),
    "single lines": ('1,"x\ny"\n', {"multiLine": "false"}),
    "several lines": ('1,"x\ny"\n2,"\n\n"\n3,z\n', {"multiLine": "true"}),
    "several lines with crlf": ('1,"x\r\ny"\r\n2,z\r\n', {"multiLine": "true"}),
    "other line end": ("1,x~2,y\nz~", {"lineSep": "~"}),
    "tabs": ("a\tb\n1\tx,y\n\t\n", {**HEADER, "sep": "\t"}),
}
QUERIES = [
    ("PERMISSIVE", "*"),
    ("PERMISSIVE", "b, _corrupt_record"),
    ("DROPMALFORMED", "a, b"),
    ("DROPMALFORMED", "b"),
    ("FAILFAST", "a, b"),
    ("FAILFAST", "b"),
]
BIG = "9223372036854775808"
VALUES = ["", "1", "3000000000", BIG, "1.5", "true", "2024-02-29", "2024-02-29 10:00:00", "x"]
JSON_VALUES = ["null", '""', "1", BIG, "1.5", "true", '"x"', "[]", "[1]", "{}", '{"k":1}']


def pairs(values):
    """Two rows, with a column for each ordered pair of the values."""
    return [a for a in values for _ in values], [b for _ in values for b in values]


def json_line(values):
    return "{" + ",".join(f'"c{i:03}":{value}' for i, value in enumerate(values)) + "}\n"


SAMPLES = {
    "pairs of csv values": ("csv", "".join(",".join(row) + "\n" for row in pairs(VALUES)), {}),
    "header names": ("csv", "id,,x,X,a b,x,NA\n1,2,3,4,5,6,7\n", {**HEADER, "nullValue": "NA"}),
    "uneven rows": ("csv", "1,2\n3\n4,5,6\n", {}),
    "header alone": ("csv", "a,b\n", HEADER),
    "patterns": ("csv", "29.02.2024;1\n", {"sep": ";", "dateFormat": "dd.MM.yyyy"}),
    "pairs of json values": ("json", "".join(json_line(row) for row in pairs(JSON_VALUES)), {}),
    "order": ("json", '{"b":1,"é":2,"Z":{"y":1}}\n{"a":[{"q":1},{"p":2.5}],"Z":{"x":"s"}}\n', {}),
    "arrays as lines": ("json", '[{"a":1},{"b":true}]\n[]\n{"a":2}\n', {}),
    "malformed line": ("json", '{"a":1}\n{"b":1,\n{"Z":2}\n', {}),
    "scalar line": ("json", '{"a":1}\n7\n', {}),
    "dropped line": ("json", '{"a":1}\nbad\n', {"mode": "DROPMALFORMED"}),
}


def rows_of(frame):
    try:
        return [json.loads(row) for row in frame.toJSON().collect()]
    except Exception as error:
        assert "MALFORMED_RECORD_IN_PARSING" in str(error), error
        return "MALFORMED_RECORD_IN_PARSING"


def record_csv_file(spark, path, text, options):
    path.write_bytes(text.encode())
    answers = []
    for mode, columns in QUERIES:
        frame = spark.read.schema(SCHEMA).options(mode=mode, **options).csv(str(path))
        answers.append([mode, columns, rows_of(frame.selectExpr(columns.split(", ")))])
    return {"text": text, "options": options, "schema": SCHEMA, "answers": answers}


def record_sample(spark, path, kind, text, options):
    path.write_bytes(text.encode())
    frame = spark.read.format(kind).options(inferSchema="true", **options).load(str(path))
    return {"format": kind, "text": text, "options": options, "type": frame.schema.simpleString()}


def save(name, cases, record):
    lines = [json.dumps({"name": key, **record(*case)}) + "\n" for key, case in cases.items()]
    Path(__file__).with_name(name).write_text("".join(lines))


def main():
    settings = {
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.session.timeZone": "UTC",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder) / str(number) for number in range(1000))
        save("spark_csv.jsonl", CSV_FILES, lambda *case: record_csv_file(spark, next(paths), *case))
        save("spark_schemas.jsonl", SAMPLES, lambda *case: record_sample(spark, next(paths), *case))


if __name__ == "__main__":
    main()
