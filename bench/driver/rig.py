"""A run's settings and engine, and the rig on which state is measured."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .processes import BenchError, Child, WrongOutput
from .topics import Topics
from .workloads import CARDS, DEFAULTS, PEERS, Setup

PIPELINES = Path(__file__).resolve().parents[1] / "pipelines"
# The pace of event time in a backlog: three million records span five minutes.
BACKLOG_RATE = 10_000
DEFAULT_BACKLOG = 3_000_000

Metrics = dict[str, float]


@dataclass(frozen=True)
class Own:
    """A user's pipeline, its sample records, and a shell command for their present engine."""

    pipeline: Path
    sample: Path
    command: str | None = None


@dataclass(frozen=True)
class Settings:
    brokers: str | None
    headrace: Path
    load: Path
    conf: list[str]
    seconds: float
    warm_up_seconds: float
    backlog: int | None  # None leaves it to each workload.
    keys: int
    files: int
    broker_warm_up_seconds: float = 40
    jvm_warm_up_cpu_s: float = 15
    rate: int | None = None  # For the user's own pipeline.
    own: Own | None = None
    peer_repeats: int | None = None  # None is as many as the other engines have.
    librdkafka: Path | None = None  # A folder with another one than the system's.
    broker_pid: int | None = None  # Of the broker, or of its parent.

    @property
    def variables(self) -> dict[str, str]:
        """The environment of Headrace and of the bare loops, beyond the driver's."""
        return {"LD_LIBRARY_PATH": str(self.librdkafka)} if self.librdkafka else {}

    @property
    def records(self) -> int:
        return self.backlog or DEFAULT_BACKLOG


@dataclass(frozen=True)
class Engine:
    kind: str
    workers: int | None = None
    setup: Setup = DEFAULTS

    @property
    def name(self) -> str:
        workers = "" if self.workers is None else f"{self.workers}w"
        return "-".join(part for part in (self.setup.name or self.kind, workers) if part)

    def repeats(self, usual: int, of_peers: int | None) -> int:
        return of_peers if of_peers and self.kind in PEERS else usual


@dataclass(frozen=True)
class Load:
    """A topic, and the schedule of the payments in it. bench/harness/payments.h has the fields."""

    topic: str
    start_s: float
    rate: int
    count: int
    cards: int = CARDS
    earlier: int = 0

    def schedule(self) -> list[str]:
        return [
            f"--start-us={round(self.start_s * 1e6)}",
            f"--rate={self.rate}",
            f"--count={self.count}",
            f"--cards={self.cards}",
            f"--earlier={self.earlier}",
            "--in-rounds",
        ]


@contextmanager
def empty_storage() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="headrace-bench-storage-") as folder:
        yield Path(folder)


def headrace_command(
    settings: Settings, engine: Engine, pipeline: Path, storage: Path, conf: Mapping[str, object]
) -> list[object]:
    command: list[object] = [settings.headrace, "run", pipeline, "--storage", storage]
    for setting in [*(f"{key}={value}" for key, value in conf.items()), *settings.conf]:
        command += ["--conf", setting]
    if workers := engine.setup.workers or engine.workers:
        command += ["--workers", workers]
    return command


class Rig:
    def __init__(self, settings: Settings) -> None:
        assert settings.brokers is not None
        self.settings = settings
        self.topics = Topics(settings.brokers)

    def tool(self, command: str, *options: str) -> Child:
        words = [self.settings.load, command, "--brokers", self.settings.brokers, *options]
        # The load and the recorder stay the same, whichever librdkafka is measured.
        return Child(words, self.settings.variables if command in ("copy", "consume") else None)

    @contextmanager
    def start(self, engine: Engine, source: str, output: str, storage: Path) -> Iterator[Child]:
        """Runs the pipeline that keeps a balance for each card."""
        conf = {
            "brokers": self.settings.brokers,
            "input": source,
            "output": output,
            "interval": f"{engine.setup.interval_ms} ms",
        }
        path = PIPELINES / f"balances.{'py' if engine.setup.is_python else 'sql'}"
        command = headrace_command(self.settings, engine, path, storage, conf)
        with Child(command, self.settings.variables) as child:
            child.wait_until_running()
            try:
                yield child
            except BenchError:
                child.require_running()  # If the engine died, its log tells more than the symptom.
                raise

    def sender(self, load: Load) -> Child:
        return self.tool("send", f"--output={load.topic}", *load.schedule())

    def fill(self, topic: str, count: int, cards: int = CARDS, earlier: int = 0) -> Load:
        """Writes a backlog."""
        start_s = time.time() - count / BACKLOG_RATE
        load = Load(topic, start_s, BACKLOG_RATE, count, cards, earlier)
        with self.tool("fill", f"--output={topic}", *load.schedule()) as filler:
            filler.wait()
        return load

    def checker(self, load: Load, output: str, warm_up: int = 0) -> Child:
        options = [f"--input={output}", "--expect=balances", f"--warm-up={warm_up}"]
        return self.tool("check", *options, *load.schedule())

    def verdict(self, checker: Child, output: str) -> dict[str, int]:
        checker.wait()
        report = checker.report()
        if (extra := self.topics.offset_count(output) - report["offsets"]) > 0:
            raise WrongOutput(f"{extra} records followed the last expected one")
        return report

    def check(self, load: Load, output: str) -> dict[str, int]:
        with self.checker(load, output) as checker:
            return self.verdict(checker, output)
