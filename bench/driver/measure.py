"""One run of one workload on one engine."""

import math
import time
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from .embedded import measure_embedded
from .kafka_runs import KafkaRuns
from .results import Run
from .rig import Engine, Load, Metrics, Rig, Settings
from .sockets import measure_sockets
from .state import States
from .workloads import Workload

if TYPE_CHECKING:
    from .datasets import Datasets

# Time for the sender and the checker to connect.
LEAD_S = 1.0
KEY_GROUPS = 128


def keys_after_doubling(keys: int) -> int:
    """The count by which the whole index, now holding `keys`, has doubled.

    Each key group's part doubles by itself at five eighths full, so they do so around a mean.
    """
    mean = 5
    while mean - (spread := 4 * math.isqrt(mean * KEY_GROUPS)) < keys:
        mean *= 2
    return mean + spread


class Bench:
    """Runs workloads. The inputs and the states that they share live as long as `cleanup`."""

    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self._settings = settings
        self._cleanup = cleanup

    @cached_property
    def _datasets(self) -> "Datasets":
        from .datasets import Datasets  # Its libraries would double the driver's start-up.

        return Datasets(self._settings, self._cleanup)

    @cached_property
    def _rig(self) -> Rig:
        return Rig(self._settings)

    @cached_property
    def _states(self) -> States:
        return States(self._rig, self._cleanup)

    @cached_property
    def kafka(self) -> KafkaRuns:
        return KafkaRuns(self._rig, self._cleanup)

    def end_turn(self, workload: Workload) -> None:
        """Leaves no engine running."""
        if workload.method == "latency":
            self.kafka.release()

    def run(self, workload: Workload, engine: Engine) -> Run:
        match workload.method:
            case "throughput":
                return self.kafka.throughput(workload, engine)
            case "latency":
                return self.kafka.latency(workload, engine)
            case "recovery":
                return self.kafka.recovery(workload, engine)
            case "hand-over" | "fail-over":
                return self.kafka.change_members(workload, engine)
            case _:
                return Run(self._metrics(workload, engine))

    def _metrics(self, workload: Workload, engine: Engine) -> Metrics:
        match workload.method:
            case "follow" | "grow":
                return self._follow(workload, engine)
            case "start" | "restart" | "restore":
                return self._states.time_start(engine, has_run_before=workload.method == "restart")
            case "checkpoint":
                return self._states.measure_checkpoint(engine)
            case "sockets":
                return measure_sockets(self._settings, workload, engine)
            case "embedded":
                return measure_embedded(self._settings, engine.setup.rows_a_push)
            case _:
                return self._datasets.run(workload, engine)

    def _follow(self, workload: Workload, engine: Engine) -> Metrics:
        rig, rate = self._rig, workload.rate
        warm_up = round(rate * rig.settings.warm_up_seconds)
        timed = max(1, round(rate * rig.settings.seconds))
        with (
            self._states.fresh(engine.setup) as state,
            rig.topics.temporary() as source,
            rig.topics.temporary() as output,
            rig.start(engine, source, output, state.storage) as child,
        ):
            cards = state.cards
            if workload.method == "grow":
                warm_keys = state.cards + warm_up
                timed = max(timed, keys_after_doubling(warm_keys) - warm_keys)
                cards = warm_keys + timed  # The first round goes on, so every card is new.
            start_s = time.time() + LEAD_S
            load = Load(source, start_s, rate, warm_up + timed, cards, state.payments)
            with rig.checker(load, output, warm_up) as checker, rig.sender(load) as sender:
                time.sleep(max(0, start_s + rig.settings.warm_up_seconds - time.time()))
                cpu_before_s = child.cpu_s()
                sender.wait()
                report = rig.verdict(checker, output)
            metrics = {f"p{p}_ms": report[f"p{p}_us"] / 1000 for p in (50, 90, 99, 99.9)}
            metrics["cpu_us_per_record"] = (child.cpu_s() - cpu_before_s) * 1e6 / timed
            metrics["outputs"] = report["outputs"]
            if engine.setup.held:
                metrics["keys_held"] = cards
            metrics["peak_memory_mb"] = child.peak_memory_mb()
        return metrics
