"""What the driver needs from another engine. Each module here defines `PEER`, a `Peer`."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

_MODULES = {"flink": "flink", "kafka-streams": "streams", "spark": "spark"}
NAMES = tuple(_MODULES)

Tuning = Literal["latency", "throughput"]


@dataclass(frozen=True)
class Task:
    """What an engine is to compute, and how. docs/benchmarks.md defines the jobs."""

    job: str
    tuning: Tuning
    exactly_once: bool = False
    interval_ms: int = 5000  # Between checkpoints or commits.
    keys: int = 1000  # The most entries that its state holds, to size a heap by.
    cores: int = 1
    will_crash: bool = False  # Its recovery is timed, so it must keep to `interval_ms`.
    is_skewed: bool = False  # A few of its keys have most of the records.
    repartitions: bool = False  # It may not rely on the input's Kafka keys.


@dataclass(frozen=True)
class Places:
    """Where one run reads and writes. All of it is new for the run, and outlives a restart."""

    brokers: str
    input: str
    output: str
    table_file: Path  # The join's table as JSON Lines. It and the topic exist only for that job.
    table_topic: str
    state: Path
    # Unique. Groups and topics whose names begin with it are deleted after the run.
    name: str
    partitions: int


class Peer(Protocol):
    title: str

    def prepare(self) -> None:
        """Fetches and builds what is missing. Called once, before `version` and `command`."""

    def version(self) -> str: ...

    def refusal(self, task: Task) -> str | None:
        """Why it cannot run the task, or None if it can."""

    def gives_updates(self, task: Task) -> bool:
        """Whether a windowed job gives updates, so that each group's last one is judged."""

    def settings(self, task: Task) -> dict[str, str]:
        """Every setting that differs from the engine's default, for the report."""

    def command(self, task: Task, places: Places) -> list[str]:
        """One process tree that runs until it is killed, in a scratch folder of its own.

        It prints a line holding " is running" on standard error once it is consuming, and
        resumes from its checkpoint if it is started again. Use `env` to set variables.
        """


def load(name: str) -> Peer:
    peer: Peer = importlib.import_module(f"{__name__}.{_MODULES[name]}").PEER
    return peer
