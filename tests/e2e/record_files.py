"""Records Spark's answers for test_files.py and test_file_formats.py.

Run it with a Python that has pyspark.
"""

import json
import os
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

SCHEMA = "a INT, b STRING, _corrupt_record STRING"
BOM = "\ufeff"
TEXTS = {
    "blank lines": '\n{"a":1}\n\n \t \n  {"a":2}  \n\n',
    "no last line end": '{"a":1}\n{"a":2}',
    "crlf": '{"a":1}\r\nbad \r\n\r\n{"a":2}\r\n',
    "cr": '{"a":1}\r{"a":2}\rbad\r',
    "bom": f'{BOM}{{"a":1}}\n{BOM}{{"a":2}}\n',
    "empty": "",
    "empty object": "{}\n",
    "other case": '{"A":1,"b":"x"}\n',
    "wrong type": '{"a":"x","b":"kept"}\n{"a":2,"b":"y"}\n',
    "cut off": '{"a":1,"b":"x\n{"a":2}\n  {"a":3,\n{"a":4',
    "leading zeros": '{"a":004}\n{"a":5}\n',
    "scalars": '1\n"x"\nnull\ntrue\n{"a":1}\n',
    "two on a line": '{"a":1}{"a":2}\n{"a":3} rest\n{"a":4},\n',
    "single quotes": "{'a':1,'b':'}'}\n[{'a':2},{'a':3}]\n",
    "arrays": '[{"a":1},{"a":2,"b":"x"}]\n[]\n{"a":3}\n [ {"a":4} ]',
    "array with a wrong type": '[{"a":1},{"a":"x","b":"kept"},{"a":3}]\n{"a":4}\n',
    "array with a syntax error": '[{"a":1},{"a":}]\n{"a":4}\n',
    "array of numbers": '[1,2]\n[{"a":1},2]\n{"a":4}\n',
    "array with a null": '[{"a":1},null]\n{"a":4}\n',
    "array of arrays": '[[{"a":1}]]\n{"a":4}\n',
}
QUERIES = [
    ("PERMISSIVE", "*"),
    ("PERMISSIVE", "b, _corrupt_record"),
    ("DROPMALFORMED", "a, b"),
    ("DROPMALFORMED", "b"),
    ("FAILFAST", "a, b"),
    ("FAILFAST", "b"),
]

MODIFIED_S = 1_700_000_000.123456
NAMES = ["a1.txt", "a2.log", "b1.txt", "é1.txt", "x/c.txt", "x/y/d.txt", "z/c.txt", "{q}.txt"]
NAMED = {name: name + "\n" for name in NAMES}
GLOBS = ["*", "?1.txt", "[a-b]1.*", "[^a]1.txt", "{a1,b1}.txt", "{x,z}/c.txt", "*/c.txt", "x/*"]
GLOBS += ["{a{1,2},b1}.*", "{x/y,z}", "\\{q\\}.*", "*1*t"]
ROW = '{"a":1}\n'
DAYS = {"day=1/k=a/f.json": ROW, "day=2/k=b%2Fc d/f.json": ROW}
DAYS |= {"day=__HIVE_DEFAULT_PARTITION__/k=c/f.json": ROW}
VALUES = [["1", "3000000000"], ["1", "1.5"], ["007", "-1"], ["2024-01-31"], ["1", "x"], ["true"]]
VALUES += [["2024-01-31", "2024-02-01 03%3A04%3A05"], ["3000000000", "1.5"], ["1", "2024-01-31"]]
TEXT = {"f": f"{BOM}a\r\n\n b \rc;;d;\r\r\nlast"}
# Files; the format; the path, below the folder; options; and the columns to select.
FOLDERS = [
    *[(NAMED, "text", glob, {}, "*") for glob in ["", *GLOBS]],
    (NAMED, "text", "", {"recursiveFileLookup": "true"}, "*"),
    (NAMED, "text", "", {"recursiveFileLookup": "true", "pathGlobFilter": "{c,a?}.txt"}, "*"),
    (NAMED, "text", "", {"modifiedAfter": "2023-11-14T22:13:20"}, "*"),
    (NAMED, "text", "", {"modifiedAfter": "2023-11-14T22:13:21"}, "*"),
    (NAMED, "text", "", {"modifiedBefore": "2023-11-14T22:13:20"}, "*"),
    *[(TEXT, "text", "", options, "*") for options in [{}, {"lineSep": ";"}, {"lineSep": ";;"}]],
    ({"f": "a\r\n\nb\n", "empty": ""}, "text", "", {"wholetext": "true"}, "*"),
    ({"a b%é#.txt": "x\n"}, "text", "", {}, "*, _metadata"),
    (DAYS, "json", "", {}, "*"),
    (DAYS, "json", "day=1", {}, "*"),
    (DAYS, "json", "*/*/*.json", {}, "*"),
    (DAYS, "json", "day=1", {"basePath": "in"}, "*"),
    (DAYS, "json", "", {"recursiveFileLookup": "true"}, "*"),
    (DAYS, "json", "", {"schema": "k STRING, a INT"}, "*"),
    (DAYS, "json", "", {"schema": "day STRING, a INT"}, "*"),
    ({"a=2/f.json": '{"a":1,"b":1}'}, "json", "", {}, "*"),
    ({"d=1/f.csv": "1,x\n"}, "csv", "", {"schema": "a INT, d INT, b STRING"}, "*"),
    ({"d=1/f.csv": "a,b\n1,x\n"}, "csv", "", {}, "*"),
    *[
        ({f"p={v}/f.json": ROW for v in values}, "json", "", {}, "p, typeof(p) AS t")
        for values in VALUES
    ],
    (
        {"f": '[\n {"a": 1,\n  "b": {"c": [1, "]"]}},\n {"a": 2}\n]\n'},
        "json",
        "",
        {"multiLine": "true"},
        "*",
    ),
    ({"f": '{\r\n "a": "}\\""\r\n}'}, "json", "", {"multiLine": "true"}, "*"),
]


def read_folder(spark, folder, files, kind, path, options, columns):
    for name, text in files.items():
        file = folder / "in" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        os.utime(file, (MODIFIED_S, MODIFIED_S))
    options = {
        key: f"{folder}/{value}" if key == "basePath" else value for key, value in options.items()
    }
    frame = spark.read.load(f"{folder}/in/{path}", kind, **options)
    rows = frame.selectExpr(columns.split(", ")).toJSON().collect()
    return sorted(row.replace(str(folder), "FOLDER") for row in rows)


def answer(spark, path, mode, columns):
    frame = spark.read.schema(SCHEMA).option("mode", mode).json(str(path))
    try:
        return [json.loads(row) for row in frame.selectExpr(columns.split(", ")).toJSON().collect()]
    except Exception as error:
        assert "MALFORMED_RECORD_IN_PARSING" in str(error), error
        return "MALFORMED_RECORD_IN_PARSING"


def main():
    settings = {"spark.ui.enabled": "false", "spark.log.level": "OFF"}
    settings["spark.sql.session.timeZone"] = "UTC"
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    with tempfile.TemporaryDirectory() as folder:
        cases = [
            json.dumps([*case, read_folder(spark, Path(folder) / f"f{number}", *case)]) + "\n"
            for number, case in enumerate(FOLDERS)
        ]
        Path(__file__).with_name("spark_folders.jsonl").write_text("".join(cases))
        lines = []
        for number, (name, text) in enumerate(TEXTS.items()):
            path = Path(folder) / f"{number}.json"
            path.write_bytes(text.encode())
            answers = [[*query, answer(spark, path, *query)] for query in QUERIES]
            case = {"name": name, "text": text, "schema": SCHEMA, "answers": answers}
            lines.append(json.dumps(case) + "\n")
    Path(__file__).with_name("spark_files.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
