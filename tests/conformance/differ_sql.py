#!/usr/bin/env python3
"""Run random queries on Apache Spark and on Headrace, and print those that differ.

Spark's answers are kept in a folder, so a second run of the same queries is quick.
"""

import argparse
import hashlib
import random
import re
import sys
from collections import Counter
from pathlib import Path

from check_sql import Outcome, check, parse
from generate_sql import query
from py4j.protocol import Py4JError
from record_sql import record, start_spark

DIFFERENT = "different"
# Of two expressions that would fail, or one that need not be computed, SQL does not say which is.
ROW_ERROR = re.compile(
    r"\b(\w*OVERFLOW\w*|\w+_BY_ZERO|CAST_INVALID_INPUT|NUMERIC_VALUE_OUT_OF_RANGE|INVALID_\w*INDEX\w*"
    r"|INVALID_PARAMETER_VALUE|NULL_MAP_KEY|DATETIME_FIELD_OUT_OF_BOUNDS)\b"
)


def record_answers(path: Path, queries: list[str]) -> None:
    spark, lines = start_spark(), []
    for number, sql in enumerate(queries):
        try:
            lines.append(record(spark, {"id": f"random/{number}", "sql": sql}))
        except (ValueError, Py4JError):
            print(f"Spark failed without an error class on query {number}, which is left out")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")


def verdict(outcome: Outcome) -> str:
    wanted = outcome.case.get("error", "")
    if outcome.got is None:
        return "the same error" if wanted else "the same rows"
    if outcome.refused:
        return "refused by name"
    if ROW_ERROR.search(wanted) and ROW_ERROR.search(outcome.got):
        return "another row's or expression's error"
    return DIFFERENT


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev differ", description=__doc__)
    parser.add_argument("--headrace", required=True, metavar="PATH")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--answers", required=True, type=Path, metavar="FOLDER")
    args = parser.parse_args()
    rng = random.Random(args.seed)
    queries = [query(rng) for _ in range(args.count)]
    answers = args.answers / f"{hashlib.sha256(str(queries).encode()).hexdigest()[:16]}.jsonl"
    if not answers.exists():
        record_answers(answers, queries)

    counts: Counter[str] = Counter()
    for line in answers.read_bytes().splitlines():
        outcome = check(args.headrace, dict(parse(line)))
        counts[verdict(outcome)] += 1
        if outcome.got is not None:
            print(f"{outcome.id}: {verdict(outcome)}\n{outcome.details()}")
    for name, count in counts.most_common():
        print(f"{count:>6} {name}")
    return 1 if counts[DIFFERENT] else 0


if __name__ == "__main__":
    sys.exit(main())
