"""Pipelines over JSON files, and what `headrace status` says of them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .program import Headrace


def put_rows(path: Path, rows: Iterable[Any]) -> None:
    """Makes a JSON Lines file appear whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".{path.name}")
    hidden.write_text("".join(json.dumps(row) + "\n" for row in rows))
    hidden.rename(path)


def stored_bytes(folder: Path) -> dict[Path, bytes]:
    """Every file under the folder."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def statuses(headrace: Headrace, *args: Any, **options: Any) -> dict[str, Any]:
    """Each flow's line of `headrace status`, in the order printed."""
    rows = headrace.run("status", "--format", "json", *args, **options).rows()
    return {row["flow"]: row for row in rows}
