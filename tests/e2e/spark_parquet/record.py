"""Has Spark write the Parquet files in this folder, and records what it reads back from each.

Run it with pyspark installed. test_parquet.py compares Headrace's rows and types with the record.
"""

import json
import shutil
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

HERE = Path(__file__).parent
DAYS = ["0001-01-01", "0200-02-28", "1000-03-01", "1582-10-04", "1582-10-15", "1970-01-01"]
QUERY = f"""
SELECT cast(day AS date) d, cast(day || ' 01:02:03.456789' AS timestamp) t,
       array(cast(day AS date), NULL) days, cast(-length(day) / 8 AS decimal(5,2)) small,
       cast(12345678901234.5 AS decimal(18,1)) medium, cast(-1e25 AS decimal(30,3)) large,
       array(array(1, 2), array()) nested, array(named_struct('a', day)) structs,
       map(1Y, named_struct('x', 2S, 'y', array(day))) m, cast(day AS binary) b
FROM VALUES {", ".join(f"('{day}')" for day in DAYS)}, ('9999-12-31'), (NULL) AS v(day)
"""
LEGACY = {"datetimeRebaseModeInWrite": "LEGACY", "int96RebaseModeInWrite": "LEGACY"}
FILES = {
    "default": {},
    "legacy": {**LEGACY, "writeLegacyFormat": "true", "compression.codec": "lz4"},
    "legacy_dates_only": {"datetimeRebaseModeInWrite": "LEGACY"},
    "legacy_millis": {**LEGACY, "outputTimestampType": "TIMESTAMP_MILLIS"},
}

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.sql.session.timeZone", "UTC")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
record = {}
for name, settings in FILES.items():
    session = spark.newSession()
    for key, value in settings.items():
        session.conf.set(f"spark.sql.parquet.{key}", value)
    target = HERE / f"{name}.parquet"
    with tempfile.TemporaryDirectory() as folder:
        session.sql(QUERY).coalesce(1).write.mode("overwrite").parquet(folder)
        shutil.copy(next(Path(folder).glob("*.parquet")), target)
    read = spark.read.parquet(str(target))
    rows = read.selectExpr("cast(struct(*) AS string) text", "typeof(struct(*)) type").collect()
    record[name] = {"type": rows[0].type, "rows": [row.text for row in rows]}
(HERE / "record.json").write_text(json.dumps(record, indent=1) + "\n")
