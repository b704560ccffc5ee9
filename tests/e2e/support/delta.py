"""Delta tables as the `deltalake` package sees them, and rows of every type."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

NO_RETRIES = {"pipelines.maxFlowRetryAttempts": 0}
UTC = dt.UTC

PLAIN = {
    "boolean": (pa.bool_(), [True, False]),
    "tinyint": (pa.int8(), [-128, 127]),
    "smallint": (pa.int16(), [-32768, 32767]),
    "int": (pa.int32(), [-(2**31), 2**31 - 1]),
    "bigint": (pa.int64(), [-(2**63), 2**63 - 1]),
    "float": (pa.float32(), [-1.5, 2.0**40]),
    "double": (pa.float64(), [-0.1, 1e20]),
    "small": (pa.decimal128(5, 2), [Decimal("0.05"), Decimal("999.99")]),
    "large": (pa.decimal128(38, 10), [Decimal("1E-10"), Decimal("9" * 28 + "." + "9" * 10)]),
    "date": (pa.date32(), [dt.date(1, 1, 1), dt.date(2024, 2, 29)]),
    "timestamp": (
        pa.timestamp("us", "UTC"),
        [dt.datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), dt.datetime(2024, 5, 1, tzinfo=UTC)],
    ),
    "ntz": (
        pa.timestamp("us"),
        [dt.datetime(1900, 1, 1), dt.datetime(2024, 5, 1, 1, 2, 3, 456789)],
    ),
    "string": (pa.string(), ['a "b" %20/', "žluť 🐎"]),
}
_POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
OTHERS = {
    "binary": (pa.binary(), [b"", b"\x00\xff"]),
    "array": (pa.list_(_POINT), [[], [None, {"x": 1, "tags": ["a", None]}]]),
    "map": (pa.map_(pa.string(), _POINT), [[], [("k", {"x": None, "tags": None})]]),
    "struct": (pa.struct([("at", _POINT)]), [{"at": None}, {"at": {"x": 2, "tags": []}}]),
}


def typed_rows(columns: dict[str, Any]) -> pa.Table:
    """Three rows, numbered by `id`: each column's two values, and NULL."""
    arrays = {
        f"c_{name}": pa.array([*values, None], kind) for name, (kind, values) in columns.items()
    }
    return pa.table({"id": [0, 1, 2]} | arrays)


def append(path: Path, columns: dict[str, Any] | pa.Table, **options: Any) -> None:
    write_deltalake(path, pa.table(columns), **{"mode": "append"} | options)


def read(path: Path, **options: Any) -> pa.Table:
    return DeltaTable(path).to_pyarrow_dataset().to_table(**options).sort_by("id")


def ids(path: Path, **options: Any) -> list[int]:
    return read(path, columns=["id"], **options)["id"].to_pylist()


def commits(path: Path) -> list[Path]:
    return sorted((path / "_delta_log").glob("0*.json"))


def actions(path: Path, kind: str) -> list[Any]:
    """The actions of one kind in all of the log's commits."""
    lines = [line for commit in commits(path) for line in commit.read_bytes().splitlines()]
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(path: Path, *entries: Any) -> None:
    """Adds a commit of these actions to the log."""
    log = path / "_delta_log"
    log.mkdir(parents=True, exist_ok=True)
    version = int(commits(path)[-1].stem) + 1 if commits(path) else 0
    (log / ".next").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    (log / ".next").rename(log / f"{version:020}.json")


def into_delta(name: str, query: str, options: str = "", flow_options: str = "") -> str:
    """A flow `fill_NAME` into the table in the folder `name`. Without STREAM it runs once."""
    return f"""
        CREATE SINK {name} USING delta OPTIONS (path = '{name}'{options});
        CREATE FLOW fill_{name} {flow_options}
        AS INSERT INTO {"" if "STREAM" in query else "ONCE"} {name} BY NAME {query};
    """
