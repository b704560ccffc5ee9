"""One run of one workload on one engine."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .processes import BenchError, Child, CpuLog
from .topics import Topics
from .workloads import CARDS, CONSUME_LOOP, COPY_LOOP, Workload

PIPELINES = Path(__file__).resolve().parents[1] / "pipelines"
# The pace of event time in a backlog: three million records span five minutes.
BACKLOG_RATE = 10_000
# Time for the sender and the checker to connect.
LEAD_S = 1.0

Metrics = dict[str, float]


@dataclass(frozen=True)
class Settings:
    brokers: str
    headrace: Path
    load: Path
    conf: list[str]
    seconds: float
    warm_up_seconds: float
    backlog: int


@dataclass(frozen=True)
class Engine:
    kind: str
    workers: int | None = None

    @property
    def name(self) -> str:
        return self.kind if self.workers is None else f"{self.kind}-{self.workers}w"


@dataclass(frozen=True)
class Load:
    """A topic, and the schedule of the payments in it."""

    topic: str
    start_s: float
    rate: int
    count: int

    def schedule(self) -> list[str]:
        return [
            f"--start-us={round(self.start_s * 1e6)}",
            f"--rate={self.rate}",
            f"--count={self.count}",
            f"--cards={CARDS}",
        ]


class Bench:
    """Runs workloads. The backlog that they share lives as long as `cleanup`."""

    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self._settings = settings
        self._cleanup = cleanup
        self._topics = Topics(settings.brokers)
        self._backlog: Load | None = None

    def run(self, workload: Workload, engine: Engine) -> Metrics:
        with self._topics.temporary() as output:
            if workload.rate is None:
                return self._drain(workload, engine, output)
            with self._topics.temporary() as source:
                return self._follow(workload, workload.rate, engine, source, output)

    def _tool(self, command: str, *options: str) -> Child:
        return Child([self._settings.load, command, "--brokers", self._settings.brokers, *options])

    @contextmanager
    def _start(
        self, workload: Workload, engine: Engine, source: str, output: str
    ) -> Iterator[Child]:
        settings = self._settings
        if engine.kind == COPY_LOOP:
            child = self._tool("copy", f"--input={source}", f"--output={output}")
        elif engine.kind == CONSUME_LOOP:
            child = self._tool("consume", f"--input={source}", f"--count={settings.backlog}")
        else:
            command: list[object] = [
                settings.headrace,
                "run",
                PIPELINES / f"{workload.pipeline}.sql",
            ]
            topics = [f"brokers={settings.brokers}", f"input={source}", f"output={output}"]
            for setting in topics + settings.conf:
                command += ["--conf", setting]
            if engine.workers is not None:
                command += ["--workers", str(engine.workers)]
            child = Child(command)
        with child:
            child.wait_until_running()
            try:
                yield child
            except BenchError:
                child.require_running()  # If the engine died, its log tells more than the symptom.
                raise

    def _checker(self, workload: Workload, load: Load, output: str, warm_up: int = 0) -> Child:
        options = [f"--input={output}", f"--expect={workload.pipeline}", f"--warm-up={warm_up}"]
        return self._tool("check", *options, *load.schedule())

    def _verdict(self, checker: Child, output: str) -> dict[str, int]:
        checker.wait()
        report = checker.report()
        if (extra := self._topics.record_count(output) - report["outputs"]) != 0:
            raise BenchError(f"wrong output: {extra} records followed the last expected one")
        return report

    def _follow(
        self, workload: Workload, rate: int, engine: Engine, source: str, output: str
    ) -> Metrics:
        warm_up = round(rate * self._settings.warm_up_seconds)
        timed = max(1, round(rate * self._settings.seconds))
        with self._start(workload, engine, source, output) as child:
            load = Load(source, time.time() + LEAD_S, rate, warm_up + timed)
            with (
                self._checker(workload, load, output, warm_up) as checker,
                self._tool("send", f"--output={source}", *load.schedule()) as sender,
            ):
                time.sleep(max(0, load.start_s + self._settings.warm_up_seconds - time.time()))
                cpu_before_s = child.cpu_s()
                sender.wait()
                report = self._verdict(checker, output)
            metrics = {f"p{p}_ms": report[f"p{p}_us"] / 1000 for p in (50, 90, 99, 99.9)}
            metrics["cpu_us_per_record"] = (child.cpu_s() - cpu_before_s) * 1e6 / timed
            metrics["outputs"] = report["outputs"]
            if workload.measures_idle:
                metrics["idle_cpu_percent"] = self._idle_cpu_percent(child)
            metrics["peak_memory_mb"] = child.peak_memory_mb()
        return metrics

    def _idle_cpu_percent(self, child: Child) -> float:
        cpu_before_s, before_s = child.cpu_s(), time.monotonic()
        time.sleep(self._settings.seconds)
        return 100 * (child.cpu_s() - cpu_before_s) / (time.monotonic() - before_s)

    def _filled_backlog(self) -> Load:
        if self._backlog is None:
            count = self._settings.backlog
            topic = self._cleanup.enter_context(self._topics.temporary())
            load = Load(topic, time.time() - count / BACKLOG_RATE, BACKLOG_RATE, count)
            with self._tool("fill", f"--output={topic}", *load.schedule()) as filler:
                filler.wait()
            self._backlog = load
        return self._backlog

    def _drain(self, workload: Workload, engine: Engine, output: str) -> Metrics:
        load = self._filled_backlog()
        with self._start(workload, engine, load.topic, output) as child:
            cpu = CpuLog(child)
            # The checker would compete for the cores, so it reads the broker's timestamps later.
            cpu.sample_until_quiet()
            if engine.kind == CONSUME_LOOP:
                report = child.report()
            else:
                with self._checker(workload, load, output) as checker:
                    report = self._verdict(checker, output)
            elapsed_ms = max(1, report["last_ms"] - report["first_ms"])
            metrics = {
                "records_per_s": load.count * 1000 / elapsed_ms,
                "longest_gap_ms": report["longest_gap_ms"],
                "cpu_us_per_record": cpu.used_until(report["last_ms"] / 1000) * 1e6 / load.count,
                "peak_memory_mb": child.peak_memory_mb(),
            }
        if engine.kind != CONSUME_LOOP:
            metrics["outputs"] = report["outputs"]
        return metrics
