"""Compares recorded output with a job's reference, and times it against the input, in DuckDB."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Database

from .jobs import Job
from .processes import BenchError, WrongOutput

_TEXT = r"delim = '\t', quote = '', escape = '', header = false, auto_detect = false"
_RECORDED = {
    "arrival_us": "BIGINT",
    "timestamp_ms": "BIGINT",
    "part": "INT",
    "pos": "BIGINT",
    "key": "VARCHAR",
    "value": "VARCHAR",
}
_EVENT = {"id": "BIGINT", "k": "VARCHAR", "amount": "BIGINT", "ts": "BIGINT", "sent": "BIGINT"}
_NEXMARK = {
    "person": {"id": "BIGINT", "name": "VARCHAR", "city": "VARCHAR", "state": "VARCHAR"},
    "auction": {"id": "BIGINT", "seller": "BIGINT", "category": "BIGINT"},
    "bid": {"auction": "BIGINT", "bidder": "BIGINT", "price": "BIGINT", "extra": "VARCHAR"},
}
# Fields of a reference that describe the record as a whole.
_OF_THE_RECORD = {"key": "key", "value_hash": "hash(value)"}


class Incomplete(WrongOutput):
    """Output is missing, and more of it could still put that right."""


@dataclass(frozen=True)
class Checked:
    outputs: int
    last_s: float | None  # When the broker appended the last of them.
    overcounted: int = 0  # Groups that counted some input twice.


def _quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _parsed(structure: object) -> str:
    return f"try(from_json(value, {_quoted(json.dumps(structure))}))"


@contextmanager
def database(scratch: Path) -> Iterator[Database]:
    config: dict[str, Any] = {"temp_directory": str(scratch / "spill")}
    try:
        with duckdb.connect(config=config | {"preserve_insertion_order": False}) as db:
            db.execute("SET enable_progress_bar = false")
            yield db
    except duckdb.Error as error:
        raise BenchError(f"the output could not be checked: {error}") from error
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # DuckDB wraps it.
            raise KeyboardInterrupt from None
        raise


def one_row(db: Database, query: str) -> tuple[Any, ...]:
    [row] = db.execute(query).fetchall()
    return row


def view_input(db: Database, lines: Path, table: Path | None = None) -> None:
    """Makes the views that references read, over a file of records."""
    rows = f"read_csv({_quoted(lines)}, {_TEXT}, columns = {{value: 'VARCHAR'}})"
    db.execute(f"CREATE VIEW events AS SELECT value, unnest({_parsed(_EVENT)}) FROM {rows}")
    for number, (kind, fields) in enumerate(_NEXMARK.items()):
        record = _parsed({"type": "INT", "ts": "BIGINT", kind: fields})
        db.execute(
            f"""CREATE VIEW {kind}s AS SELECT r.ts AS ts, unnest(r.{kind})
                FROM (SELECT {record} AS r FROM {rows}) WHERE r.type = {number}"""
        )
    if table:
        db.execute(f"CREATE VIEW regions AS FROM read_json({_quoted(table)})")


def view_recording(db: Database, recording: Path, name: str = "recorded") -> None:
    rows = f"read_csv({_quoted(recording)}, {_TEXT}, columns = {_RECORDED})"
    db.execute(f"CREATE VIEW {name} AS FROM {rows}")


def write_reference(job: Job, lines: Path, table: Path | None, reference: Path) -> None:
    with database(reference.parent) as db:
        view_input(db, lines, table)
        db.execute(f"COPY ({job.reference}) TO {_quoted(reference)} (FORMAT parquet)")


def _first(db: Database, query: str) -> str | None:
    """The query's first row, as JSON."""
    rows = db.execute(f"SELECT to_json(_row) FROM ({query} LIMIT 1) AS _row").fetchall()
    return str(rows[0][0]) if rows else None


def _load_output(db: Database, job: Job, types: dict[str, str], earlier: str) -> None:
    in_json = {name: kind for name, kind in types.items() if name not in _OF_THE_RECORD}
    whole = "".join(f", {sql} AS {name}" for name, sql in _OF_THE_RECORD.items() if name in types)
    db.execute(
        f"""CREATE TABLE output AS
            FROM (SELECT timestamp_ms, part, pos, unnest({_parsed(in_json)}) {whole} FROM recorded)
            WHERE {job.not_closing} AND ({earlier}) IS NOT TRUE"""
    )
    # Parsing casts text to numbers and skips other fields, so one record's form is checked apart.
    for (value,) in [] if whole else db.execute("SELECT value FROM recorded LIMIT 1").fetchall():
        try:
            form = {name: type(field) for name, field in json.loads(value).items()}
        except (ValueError, TypeError, AttributeError):
            form = {}
        if form != {name: str if kind == "VARCHAR" else int for name, kind in types.items()}:
            raise WrongOutput(f"a record does not have the fields and types {types}: {value}")


def _keep_last_updates(db: Database, job: Job, fields: str, may_repeat: bool, step: int) -> None:
    """Leaves each group's last update in `final`. A counter must rise by at least `step`."""
    counter = job.counter or "0"
    db.execute(
        f"""CREATE TABLE final AS
            FROM (SELECT *, lead(part) OVER later AS next_part, lead({counter}) OVER later AS next
                  FROM output WINDOW later AS (PARTITION BY {job.group} ORDER BY part, pos))
            WHERE next_part IS NULL OR next_part <> part
               OR {not may_repeat and bool(job.counter)} AND next < {counter} + {step}"""
    )
    faults = f"SELECT {fields} FROM final WHERE next_part"
    if row := _first(db, f"{faults} <> part ORDER BY part, pos"):
        raise WrongOutput(f"a group's updates are in several partitions, so in no order: {row}")
    if row := _first(db, f"{faults} = part AND next < {counter} ORDER BY part, pos"):
        raise WrongOutput(f"the count went back after {row}")
    if row := _first(db, f"{faults} = part ORDER BY part, pos"):
        raise WrongOutput(f"an update was repeated: {row}")


def _forgive_overcounts(db: Database, job: Job) -> int:
    """At least once, an engine may count input again after a crash. Returns how many groups did."""
    db.execute(
        f"""CREATE TABLE too_high AS
            SELECT expected.* FROM final JOIN expected USING ({job.group})
            WHERE final.{job.counter} > expected.{job.counter} AND final.sent = expected.sent;
            DELETE FROM final WHERE ({job.group}) IN (SELECT {job.group} FROM too_high);
            INSERT INTO final BY NAME FROM too_high"""
    )
    return int(one_row(db, "SELECT count(*) FROM too_high")[0])


def _name_wrong_append(db: Database, fields: str) -> WrongOutput:
    surplus = f"SELECT {fields} FROM output EXCEPT ALL SELECT {fields} FROM expected"
    lacking = _first(db, f"FROM expected EXCEPT ALL SELECT {fields} FROM output ORDER BY ALL")
    if row := _first(db, f"SELECT {fields} FROM output EXCEPT FROM expected ORDER BY ALL"):
        missing = f"; the first that is missing is {lacking}" if lacking else ""
        return WrongOutput(f"a record is not expected: {row}{missing}")
    if row := _first(db, f"{surplus} ORDER BY ALL"):
        return WrongOutput(f"a record was repeated: {row}")
    return Incomplete(f"a record is missing: {lacking}")


def _name_wrong_update(db: Database, job: Job, fields: str) -> WrongOutput:
    db.execute(f"CREATE TABLE wrong AS SELECT {fields} FROM final EXCEPT FROM expected")
    if row := _first(db, f"FROM wrong ANTI JOIN expected USING ({job.group}) ORDER BY ALL"):
        return WrongOutput(f"a group is not expected: {row}")
    pairs = f"SELECT wrong AS written, expected FROM wrong JOIN expected USING ({job.group})"
    is_final = f"wrong.{job.counter} >= expected.{job.counter}" if job.counter else "false"
    if row := _first(db, f"{pairs} WHERE {is_final} ORDER BY ALL"):
        return WrongOutput(f"a group's last update is wrong: {row}")
    if row := _first(db, f"{pairs} ORDER BY ALL"):
        return Incomplete(f"a group's last update is missing: {row}")
    row = _first(db, f"FROM expected ANTI JOIN final USING ({job.group}) ORDER BY ALL")
    return Incomplete(f"a group is missing: {row}")


def check(
    job: Job,
    reference: Path,
    recording: Path,
    *,
    earlier: str = "false",
    gives_updates: bool = False,
    exactly_once: bool = False,
    has_crashed: bool = False,
    may_overcount: bool = False,
) -> Checked:
    """Raises WrongOutput, naming the first difference, unless the recording is right.

    Rows for which the condition `earlier` holds are left out.
    """
    has_updates = job.gives_updates or (gives_updates and bool(job.group))
    with database(recording.parent) as db:
        db.execute(f"CREATE VIEW expected AS FROM read_parquet({_quoted(reference)})")
        view_recording(db, recording)
        types = {row[0]: row[1] for row in db.execute("DESCRIBE expected").fetchall()}
        fields = ", ".join(f'"{name}"' for name in types)
        _load_output(db, job, types, earlier)
        if has_updates:
            may_repeat = has_crashed and not exactly_once
            _keep_last_updates(db, job, fields, may_repeat, step=int(exactly_once))
        overcounted = _forgive_overcounts(db, job) if may_overcount else 0
        # Equal multisets have equal sums of hashes, and those need neither a sort nor a join.
        digest = f"SELECT count(*), sum(hash(concat_ws(chr(9), {fields}))) FROM"
        written = "final" if has_updates else "output"
        if one_row(db, f"{digest} {written}") != one_row(db, f"{digest} expected"):
            raise (
                _name_wrong_update(db, job, fields)
                if has_updates
                else _name_wrong_append(db, fields)
            )
        outputs, last_s = one_row(db, "SELECT count(*), max(timestamp_ms + 1) / 1000 FROM output")
    return Checked(outputs, last_s, overcounted)
