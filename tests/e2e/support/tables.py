"""Pipelines over tables: their inputs, and what they hold."""

import json
from typing import Any

from .program import Headrace


def json_files(folder: str, schema: str, stream: bool = True, options: str = "") -> str:
    call = f"read_files('{folder}', format => 'json', schema => '{schema}'{options})"
    return f"STREAM {call}" if stream else call


def in_any_order(rows: list[Any]) -> list[Any]:
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))


def table_rows(headrace: Headrace, name: str) -> list[Any]:
    return in_any_order(headrace.sql(f"SELECT * FROM {name}"))


def commit_count(headrace: Headrace, name: str) -> int:
    return len(list((headrace.folder / ".headrace/tables" / name / "_delta_log").glob("0*.json")))
