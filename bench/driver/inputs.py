"""The records that a job reads, and the reference for each input."""

import dataclasses
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import checker
from .jobs import JOBS
from .rig import Settings
from .workloads import OWN_JOB, TABLE_ROWS, Workload

# The pace of event time in a backlog: three million records span half a minute.
BACKLOG_RATE = 100_000
ORIGIN_MS = 1_740_830_400_000
# Each step of a warm-up begins this much later in event time, after the last's closing records.
STEP_MS = 3 * 3_600_000
MOST_STEPS = 24
# Timed records are the same after a warm-up of any length, and share no id, window or group with
# it: their numbers begin here, and it has days and keys of its own.
FIRST_TIMED = 50_000_000
LONGEST_WARM_UP = 45_000_000
FIRST_WARM_UP_KEY = 50_000_000
MOST_WARM_UP_KEYS = 100_000
TABLE = ("--records=table", f"--count={TABLE_ROWS}")


@dataclass(frozen=True)
class Stretch:
    """Consecutive records from the generator. The same fields always give the same bytes."""

    kind: tuple[str, ...]
    rate: int
    count: int
    first: int = 0
    start_us: int | None = None
    origin_ms: int = ORIGIN_MS

    def options(self) -> list[str]:
        start = [] if self.start_us is None else [f"--start-us={self.start_us}"]
        numbers = [f"--first={self.first}", f"--count={self.count}", f"--rate={self.rate}"]
        return [*self.kind, *numbers, f"--origin-ms={self.origin_ms}", *start]

    def beginning(self) -> dict[str, int]:
        """For the condition `earlier` of a job."""
        ms = self.origin_ms + self.first * 1000 // self.rate
        return {"number": self.first, "ms": ms, "due_us": self.start_us or ms * 1000}

    def then(self, count: int) -> "Stretch":
        return dataclasses.replace(self, first=self.first + self.count, count=count)

    def after_closing(self, count: int) -> "Stretch":
        return dataclasses.replace(self.then(count), origin_ms=self.origin_ms + STEP_MS)


def key_count(settings: Settings, workload: Workload) -> int:
    return (
        max(1, round(settings.keys * workload.key_share)) if workload.key_share else workload.keys
    )


def _kind(settings: Settings, workload: Workload, keys: int, first_key: int) -> tuple[str, ...]:
    if workload.job == OWN_JOB:
        assert settings.own is not None
        return ("--records=sample", f"--sample={settings.own.sample.resolve()}")
    if workload.is_nexmark:
        return ("--records=nexmark",)
    kind = ["--records=events", f"--keys={keys}", f"--size={workload.record_bytes}"]
    # Only a count remembers a key for ever, and a join needs the keys of its table.
    kind += [f"--first-key={first_key}"] * (workload.job == "count")
    kind += ["--zipf"] * workload.is_skewed + ["--duplicates"] * (workload.job == "dedup")
    # A steady load stays keyed: `sent` tells what an update reflects only if a key keeps its order.
    kind += ["--unkeyed"] * (workload.repartitions and workload.method == "throughput")
    return tuple(kind)


def warm_up(settings: Settings, workload: Workload, count: int) -> Stretch:
    """The first records of a warm-up."""
    keys = min(key_count(settings, workload), MOST_WARM_UP_KEYS)
    kind = _kind(settings, workload, keys, FIRST_WARM_UP_KEY)
    return Stretch(kind, BACKLOG_RATE, count, origin_ms=ORIGIN_MS - (MOST_STEPS + 8) * STEP_MS)


def timed(settings: Settings, workload: Workload, count: int, loads_before: int = 0) -> Stretch:
    """The records that are measured. Each load on one process has keys of its own."""
    keys = key_count(settings, workload)
    kind = _kind(settings, workload, keys, keys * loads_before)
    return Stretch(kind, workload.rate or BACKLOG_RATE, count, FIRST_TIMED)


class Inputs:
    """Keeps the join's table, and the references of backlogs, in a folder."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._load = settings.load
        self._folder = folder
        self._references: dict[tuple[object, ...], Path] = {}
        self.table = folder / "table.json"
        self._print([TABLE], self.table)

    def _print(self, parts: Sequence[Sequence[str]], path: Path) -> None:
        with path.open("w") as file:
            for options in parts:
                subprocess.run([self._load, "print", *options], stdout=file, check=True)

    def write(self, stretches: Sequence[Stretch], path: Path) -> None:
        self._print([stretch.options() for stretch in stretches], path)

    def reference(self, job: str, stretches: Sequence[Stretch], scratch: Path) -> Path:
        """That of a steady load serves one run only, and so goes into the run's `scratch`."""
        if (job, *stretches) in self._references:
            return self._references[job, *stretches]
        is_shared = all(stretch.start_us is None for stretch in stretches)
        path = (self._folder if is_shared else scratch) / f"{len(self._references)}.parquet"
        lines = scratch / "reference-input"
        self.write(stretches, lines)
        checker.write_reference(JOBS[job], lines, self.table, path)
        lines.unlink()
        self._references[job, *stretches] = path
        return path
