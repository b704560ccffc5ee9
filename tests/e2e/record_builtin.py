"""Records Spark's answers for test_builtin.py. Run it with a Python that has pyspark."""

import json
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

RANGES = [
    *["0", "3", "-3", "2, 5", "3, 1", "5, 0, -2", "0, 5, -1", "1, 10, 3, 2", "1 + 1", "'3'"],
    *["2.7", "1e1", "9223372036854775805, 9223372036854775807, 5"],
    *["", "1, 2, 0", "1, 2, 3, 4, 5", "true"],
]
TABLES = [
    ("no rows", "id", 0),
    ("as many as are shown", "id", 20),
    ("more than are shown", "id * id * id AS cube", 21),
    ("escapes", r"'x\ty\nz\r\b' AS text, '' AS empty, CAST(NULL AS STRING) AS missing", 1),
    ("wide characters", f"'漢字é' AS `列`, '{'漢字' * 12}' AS long", 1),
    (
        "cut",
        f"'{'a' * 20}' AS fits, '{'b' * 21}' AS a_name_of_over_twenty_characters, "
        "TIMESTAMP '2024-01-02 03:04:05.12' AS t, 0.00000001 AS d, 1e10 AS e",
        1,
    ),
    (
        "nested",
        "X'00FF41' AS b, named_struct('p', NULL, 'q', X'41') AS s, "
        "from_json('[1, null]', 'array<int>') AS a, "
        """from_json('{"k": null}', 'map<string,int>') AS m""",
        1,
    ),
]

JSON_ROWS = [
    "INTERVAL 2 DAYS AS d, INTERVAL 90 MINUTES AS m, INTERVAL -1.5 SECONDS AS s",
    "INTERVAL '1 02' DAY TO HOUR AS a, INTERVAL '30:15' HOUR TO MINUTE AS b",
    "INTERVAL 3 YEARS AS y, INTERVAL -14 MONTHS AS m, INTERVAL '1-6' YEAR TO MONTH AS ym",
    "array(INTERVAL 1 HOUR, NULL) AS a, named_struct('i', INTERVAL 1 YEAR) AS s",
    "to_json(named_struct('i', INTERVAL 2 DAYS)) AS text, CAST(INTERVAL 2 DAYS AS STRING) AS cast",
]

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.session.timeZone", "UTC")
    .getOrCreate()
)


def record_range(arguments):
    try:
        rows = spark.sql(f"SELECT * FROM range({arguments})").collect()
    except PySparkException as error:
        return {"arguments": arguments, "error": error.getCondition()}
    return {"arguments": arguments, "ids": [row.id for row in rows]}


def record_table(name, columns, rows):
    frame = spark.sql(f"SELECT {columns} FROM range({rows})")
    return {
        "name": name,
        "columns": columns,
        "rows": rows,
        "default": frame._show_string(),
        "whole": frame._show_string(rows + 1, truncate=False),
    }


def record_ramp(rows_per_second, seconds):
    provider = spark._jvm.org.apache.spark.sql.execution.streaming.sources.RateStreamProvider
    totals = [provider.valueAtSecond(n + 1, rows_per_second, seconds) for n in range(seconds + 1)]
    return {"rowsPerSecond": rows_per_second, "seconds": seconds, "totals": totals}


answers = {
    "spark": spark.version,
    "range": [record_range(arguments) for arguments in RANGES],
    "show": [record_table(*case) for case in TABLES],
    "ramp": record_ramp(50, 2),
    "toJSON": {columns: spark.sql(f"SELECT {columns}").toJSON().first() for columns in JSON_ROWS},
}
Path(__file__).with_name("spark_builtin.json").write_text(
    json.dumps(answers, indent=1, ensure_ascii=False) + "\n"
)
