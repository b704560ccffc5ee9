"""The rule of both runners: a case gets Spark's answer, or is refused by name and listed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

LIST_NAME = "unsupported.txt"
REFUSAL = re.compile(r"\b(UNSUPPORTED_FEATURE|UNRESOLVED_ROUTINE)\b")
SANITIZER_REPORT = re.compile(r"\w+Sanitizer|: runtime error: ")


class Verdict(Protocol):
    got: str | None  # What happened instead of Spark's answer.
    refused: bool

    @property
    def id(self) -> str: ...

    def details(self) -> str: ...


def audit(folder: Path, ids: set[str], verdicts: Sequence[Verdict], update: bool) -> list[str]:
    """Return the breaches of the rule. `ids` are all cases, and `verdicts` those that ran."""
    path = folder / LIST_NAME
    listed = set(path.read_text().split()) if path.exists() else set()
    if update:
        listed = (listed & ids) - {verdict.id for verdict in verdicts}
        listed |= {verdict.id for verdict in verdicts if verdict.refused}
        path.write_text("".join(f"{name}\n" for name in sorted(listed)))
    problems = []
    for verdict in verdicts:
        if verdict.got is None:
            if verdict.id in listed:
                problems.append(f"{verdict.id} passes: take it off {LIST_NAME}")
        elif not (verdict.refused and verdict.id in listed):
            what = f"is refused, but is not in {LIST_NAME}" if verdict.refused else "is wrong"
            problems.append(f"{verdict.id} {what}\n{verdict.details()}")
    return problems + [f"{name} is in {LIST_NAME}, but is no case" for name in sorted(listed - ids)]
