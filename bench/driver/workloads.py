"""What is measured, on which engines, and what Headrace aims for."""

from dataclasses import dataclass
from typing import Literal

CARDS = 10_000

HEADRACE = "headrace"
COPY_LOOP = "copy-loop"
CONSUME_LOOP = "consume-loop"
ENGINES = (HEADRACE, COPY_LOOP, CONSUME_LOOP)


@dataclass(frozen=True)
class Target:
    """A bound on the median of one of Headrace's metrics, or on its ratio to the floor's."""

    metric: str
    bound: Literal["at most", "at least", "under"]
    limit: float
    relative: bool = False

    def is_met(self, value: float) -> bool:
        return {
            "at most": value <= self.limit,
            "at least": value >= self.limit,
            "under": value < self.limit,
        }[self.bound]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    pipeline: Literal["copies", "totals"]  # A file in bench/pipelines, and what its output holds.
    rate: int | None  # Records a second; None drains a backlog.
    floor: str | None
    targets: tuple[Target, ...]
    measures_idle: bool = False


_CLOSE_TO_THE_FLOOR = (
    Target("p50_ms", "at most", 1.25, relative=True),
    Target("p99_ms", "at most", 1.25, relative=True),
)

WORKLOADS = (
    Workload(
        name="copy-5k",
        title="Pass-through at 5,000 records/s",
        pipeline="copies",
        rate=5_000,
        floor=COPY_LOOP,
        targets=_CLOSE_TO_THE_FLOOR,
    ),
    Workload(
        name="copy-50k",
        title="Pass-through at 50,000 records/s",
        pipeline="copies",
        rate=50_000,
        floor=COPY_LOOP,
        targets=_CLOSE_TO_THE_FLOOR,
    ),
    Workload(
        name="copy-backlog",
        title="Pass-through, draining a backlog",
        pipeline="copies",
        rate=None,
        floor=COPY_LOOP,
        targets=(
            Target("records_per_s", "at least", 0.8, relative=True),
            Target("longest_gap_ms", "under", 500),
        ),
    ),
    Workload(
        name="totals-backlog",
        title="Windowed JSON aggregate, draining a backlog",
        pipeline="totals",
        rate=None,
        floor=CONSUME_LOOP,
        targets=(Target("cpu_us_per_record", "at most", 2.5, relative=True),),
    ),
    Workload(
        name="totals-10k",
        title="Windowed JSON aggregate at 10,000 records/s, then idle",
        pipeline="totals",
        rate=10_000,
        floor=None,
        targets=(Target("peak_memory_mb", "at most", 40), Target("idle_cpu_percent", "under", 1)),
        measures_idle=True,
    ),
)
