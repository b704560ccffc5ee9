"""Times SQL's functions and operators beside single-threaded DuckDB, and prints a table."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from .cases import AGGREGATES, COLUMNS, EXPRESSIONS, OPERATORS, Sql

BATCH_ROWS = 1024  # The most that the engine puts in a batch.
TARGET = 2
SPARK, DUCKDB = 0, 1


@dataclass
class Case:
    family: str
    name: str
    queries: tuple[str, ...]


@dataclass
class Timing:
    result: str
    ns_per_row: float


def dialects(sql: Sql) -> tuple[str, str]:
    return (sql, sql) if isinstance(sql, str) else sql


def all_cases() -> Iterator[Case]:
    def case(family: str, sql: Sql, template: str) -> Case:
        return Case(family, dialects(sql)[SPARK], tuple(template % each for each in dialects(sql)))

    for family, expressions in EXPRESSIONS.items():
        for sql in expressions:
            yield case(family, sql, "SELECT count(%s) FROM t")
    for sql in AGGREGATES:
        yield case("aggregate", sql, "SELECT count(v) FROM (SELECT %s AS v FROM t GROUP BY k)")
    for name, sql in OPERATORS.items():
        yield Case("operator", name, dialects(sql))


def select_list(dialect: int) -> str:
    return ", ".join(f"{dialects(sql)[dialect]} AS {name}" for name, sql in COLUMNS.items())


def time_headrace(program: Path, cases: list[Case], rows: int, batch_rows: int) -> list[Timing]:
    queries = [f"WITH t AS (SELECT * FROM read_memory()) {case.queries[SPARK]}" for case in cases]
    command = [str(program), str(rows), str(batch_rows), select_list(SPARK), *queries]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    timings = []
    for result, ns in zip(*[iter(lines.splitlines())] * 2, strict=True):
        values = json.loads(result).values() if int(ns) else [result]
        timings.append(Timing(str(*values), int(ns) / rows))
    return timings


def time_duckdb(connection: duckdb.DuckDBPyConnection, case: Case, rows: int) -> Timing:
    start_ns = time.process_time_ns()
    result = connection.execute(case.queries[DUCKDB]).fetchall()[0][0]
    return Timing(str(result), (time.process_time_ns() - start_ns) / rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench-sql", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a family, or part of a case's name")
    parser.add_argument("--batches", type=int, default=2048, help="of 1,024 rows, in the table")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    args = parser.parse_args()
    cases = [case for case in all_cases() if args.only == case.family or args.only in case.name]
    program, rows = args.build / "bench/headrace-queries", args.batches * BATCH_ROWS

    connection = duckdb.connect(config={"threads": 1})
    connection.execute(f"CREATE TABLE t AS SELECT {select_list(DUCKDB)} FROM range({rows}) r(id)")
    # With them it would answer some counts without computing the expression.
    connection.execute("SET disabled_optimizers = 'statistics_propagation'")
    runs = [
        (
            time_headrace(program, cases, max(args.batches // 32, 1) * BATCH_ROWS, 1),
            time_headrace(program, cases, rows, BATCH_ROWS),
            [time_duckdb(connection, case, rows) for case in cases],
        )
        for _ in range(args.repeats)
    ]

    print(
        "| Family | Case | 1 row, ns | 1,024 rows, ns | DuckDB, ns | Ratio |\n" + "|---" * 6 + "|"
    )
    status = 0
    for i, case in enumerate(cases):
        one, full, peer = (
            statistics.median(run[e][i].ns_per_row for run in runs) for e in range(3)
        )
        verdict = f"{full / peer:.2f}x" + (" missed" if full > TARGET * peer else "")
        ours, theirs = runs[0][1][i].result, runs[0][2][i].result
        if ours != theirs:
            verdict, status = f"wrong: {ours}, not {theirs}", 1
        print(
            f"| {case.family} | `{case.name}` | {one:.0f} | {full:.1f} | {peer:.1f} | {verdict} |"
        )
    return status


if __name__ == "__main__":
    sys.exit(main())
