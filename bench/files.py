"""Times the file source beside single-threaded DuckDB, by CPU time, and prints Markdown tables.

It needs the package duckdb, build/headrace, and 2 GB in the temporary folder.
"""

import contextlib
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb

BINARY = Path(__file__).resolve().parent.parent / "build/headrace"
ROWS = 3_000_000
RUNS = 3
COLUMNS = {"id": "BIGINT", "card": "STRING", "cents": "BIGINT", "ts": "TIMESTAMP"}
COLUMNS |= {"merchant": "STRING", "currency": "STRING", "note": "STRING"}
SCHEMA = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
# The file, and DuckDB's function and options for it.
INPUTS = [
    ("lines.json", "read_json", f"columns={COLUMNS}, format='newline_delimited'"),
    ("array.json", "read_json", f"columns={COLUMNS}, format='array'"),
    ("lines.json.gz", "read_json", f"columns={COLUMNS}, format='newline_delimited'"),
    ("rows.csv", "read_csv", f"columns={COLUMNS}, header=true"),
    ("rows.csv.gz", "read_csv", f"columns={COLUMNS}, header=true"),
    ("rows.parquet", "read_parquet", "hive_partitioning=false"),
]


def write_inputs() -> None:
    database = duckdb.connect()
    database.sql(f"""CREATE TABLE t AS SELECT i AS id,
        'card-' || lpad((hash(i) % 10000)::STRING, 8, '0') AS card,
        (hash(i + 1) % 100000)::BIGINT AS cents,
        strftime(TIMESTAMP '2024-01-01' + to_milliseconds(i), '%Y-%m-%dT%H:%M:%S.%gZ') AS ts,
        'merchant-' || hash(i + 2) % 5000 AS merchant, 'EUR' AS currency, md5(i::STRING) AS note
        FROM range({ROWS}) r(i)""")
    database.sql("COPY t TO 'lines.json'; COPY t TO 'array.json' (ARRAY); COPY t TO 'rows.csv'")
    database.sql("COPY (SELECT * REPLACE (ts::TIMESTAMPTZ AS ts) FROM t) TO 'rows.parquet'")
    subprocess.run(["gzip", "-1", "--keep", "lines.json", "rows.csv"], check=True)


def run_headrace(query: str) -> tuple[float, int]:
    """CPU seconds and peak megabytes. GNU time keeps this process's memory out of the peak."""
    Path("p.sql").write_text(f"CREATE SINK o USING noop; CREATE FLOW f AS UPDATE INTO o {query};")
    shutil.rmtree(".headrace", ignore_errors=True)
    command = ["time", "-f", "%U %S %M", str(BINARY), "run", "p.sql", "--workers", "1"]
    stderr = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    user_s, system_s, peak_kb = stderr.split()[-3:]
    return float(user_s) + float(system_s), int(peak_kb) // 1000


def run_duckdb(query: str) -> float:
    database = duckdb.connect()
    database.sql("SET threads = 1; SET enable_progress_bar = false")
    began_s = time.process_time()
    database.sql(f"CREATE TABLE result AS {query}")
    return time.process_time() - began_s


def compare(name: str, ours: str, theirs: str) -> None:
    our_s, peak_mb = min(run_headrace(ours) for _ in range(RUNS))
    their_s = min(run_duckdb(theirs) for _ in range(RUNS))
    print(f"| {name} | {our_s:.2f} s | {their_s:.2f} s | {our_s / their_s:.2f} | {peak_mb} MB |")


def compare_formats() -> None:
    print("| Input | Headrace | DuckDB | Ratio | Peak memory |\n|---|---|---|---|---|")
    totals = "SELECT card, count(*) AS n, sum(cents) AS total FROM"
    for name, function, options in INPUTS:
        compare(
            f"`{name}`",
            f"""{totals} STREAM read_files('{name}', schema => '{SCHEMA}')
                GROUP BY card, window(ts, '1 minute')""",
            f"{totals} {function}('{name}', {options}) GROUP BY card, epoch_us(ts) // 60000000",
        )
    compare(
        "`rows.csv` as text",
        "SELECT max(value) AS last FROM STREAM read_text('rows.csv')",
        "FROM read_csv('rows.csv', columns={v: 'TEXT'}, sep='|', auto_detect=false) SELECT max(v)",
    )


def count_files() -> None:
    print("\n| Files of one row | CPU time | Peak memory |\n|---|---|---|")
    Path("many").mkdir()
    for count in [10_000, 100_000]:
        for i in range(count):
            Path(f"many/{i}.json").write_text(f'{{"id":{i}}}\n')
        query = "SELECT sum(id) AS total FROM STREAM read_files('many')"
        cpu_s, peak_mb = min(run_headrace(query) for _ in range(RUNS))
        print(f"| {count:,} | {cpu_s:.2f} s | {peak_mb} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        compare_formats()
        count_files()
