"""Records Spark's answers for test_files.py. Run it with a Python that has pyspark."""

import json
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


def answer(spark, path, mode, columns):
    frame = spark.read.schema(SCHEMA).option("mode", mode).json(str(path))
    try:
        return [json.loads(row) for row in frame.selectExpr(columns.split(", ")).toJSON().collect()]
    except Exception as error:
        assert "MALFORMED_RECORD_IN_PARSING" in str(error), error
        return "MALFORMED_RECORD_IN_PARSING"


def main():
    settings = {"spark.ui.enabled": "false", "spark.log.level": "OFF"}
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    with tempfile.TemporaryDirectory() as folder:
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
