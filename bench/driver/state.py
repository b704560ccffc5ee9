"""Checkpoints for runs to start from, and what starts, restores and checkpoints cost."""

import dataclasses
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .cpu import CpuLog
from .processes import TIMEOUT_S, BenchError
from .rig import Engine, Load, Metrics, Rig, empty_storage
from .workloads import CARDS, HEADRACE, Setup

# What waits in the topic for a process whose start is timed.
WAITING_RECORDS = 100
# A log is rewritten at twice the entries' size in memory, which is 2.18 rounds of these keys.
LONG_LOG_ROUNDS = 2.15
FIRST_INTERVAL_MS = 1000
# How long before a checkpoint is due its measurement begins.
MARGIN_S = 0.02


@dataclass(frozen=True)
class State:
    """A storage folder, and the payments that it has counted."""

    storage: Path
    cards: int
    payments: int
    loading_memory_mb: float = 0


def log_bytes(storage: Path) -> int:
    return sum(path.stat().st_size for path in storage.glob("flows/*/state-*"))


def newest_manifest(storage: Path) -> Path:
    return max(storage.glob("flows/*/manifest-*"))


class States:
    """Each state is loaded once, lives as long as `cleanup`, and is copied for each run."""

    def __init__(self, rig: Rig, cleanup: ExitStack) -> None:
        self._rig = rig
        self._cleanup = cleanup
        self._loaded: dict[tuple[int, bool], State] = {}

    def _share(self, share: float) -> int:
        return max(1, round(self._rig.settings.keys * share))

    def _advance(self, state: State, payments: int, source: str) -> State:
        """Runs `state` on in place, until it has counted `payments`."""
        load = self._fill(source, state, payments - state.payments)
        engine = Engine(HEADRACE, setup=Setup(interval_ms=1000))
        with (
            self._rig.topics.temporary() as output,
            self._rig.start(engine, source, output, state.storage) as child,
        ):
            self._rig.check(load, output)
            memory_mb = max(state.loading_memory_mb, child.peak_memory_mb())
            child.stop()
        return State(state.storage, state.cards, payments, memory_mb)

    def _fill(self, source: str, state: State, count: int) -> Load:
        return self._rig.fill(source, count, state.cards, state.payments)

    def _load(self, cards: int, has_long_log: bool) -> State:
        if (cards, has_long_log) in self._loaded:
            return self._loaded[cards, has_long_log]
        storage = self._cleanup.enter_context(empty_storage())
        state, payments = State(storage, cards, 0), cards
        if has_long_log:
            state = _copy(self._load(cards, has_long_log=False), storage)
            payments = round(cards * LONG_LOG_ROUNDS)
        print(f"Loading {payments - state.payments:,} records on {cards:,} keys", file=sys.stderr)
        bytes_before = log_bytes(storage)
        with self._rig.topics.temporary() as source:
            state = self._advance(state, payments, source)
        if log_bytes(storage) < 1.5 * bytes_before:
            raise BenchError("the state log was rewritten sooner than the harness expects")
        self._loaded[cards, has_long_log] = state
        return state

    @contextmanager
    def fresh(self, setup: Setup) -> Iterator[State]:
        """Storage for one run, holding the keys that `setup` starts with."""
        with empty_storage() as storage:
            if setup.held:
                yield _copy(self._load(self._share(setup.held), setup.has_long_log), storage)
            else:
                yield State(storage, CARDS, 0)

    def time_start(self, engine: Engine, has_run_before: bool) -> Metrics:
        rig = self._rig
        with (
            self.fresh(engine.setup) as fresh,
            rig.topics.temporary() as source,
            rig.topics.temporary() as output,
        ):
            state = self._advance(fresh, fresh.cards, source) if has_run_before else fresh
            metrics: Metrics = {}
            if engine.setup.held:
                metrics["keys_held"] = state.cards
                metrics["log_mb"] = log_bytes(state.storage) / 1e6
                metrics["loading_memory_mb"] = state.loading_memory_mb
            load = self._fill(source, state, WAITING_RECORDS)
            with rig.start(engine, source, output, state.storage) as child:
                with CpuLog(child.cpu_s) as cpu:
                    child.wait_for(lambda: cpu.is_quiet(0.3), "come to rest", 0.05)
                report = rig.check(load, output)
                metrics["first_output_ms"] = report["first_ms"] - child.started_s * 1000
                metrics["peak_memory_mb"] = child.peak_memory_mb()
        return metrics

    def measure_checkpoint(self, engine: Engine) -> Metrics:
        interval_ms = FIRST_INTERVAL_MS
        while interval_ms < TIMEOUT_S * 1000:
            setup = dataclasses.replace(engine.setup, interval_ms=interval_ms)
            if metrics := self._first_checkpoint(dataclasses.replace(engine, setup=setup)):
                return metrics
            interval_ms *= 2
        raise BenchError("no checkpoint could be told apart from the work on its records")

    def _first_checkpoint(self, engine: Engine) -> Metrics | None:
        """None unless all the output came before the measurement, and the checkpoint after."""
        rig = self._rig
        with (
            self.fresh(engine.setup) as state,
            rig.topics.temporary() as source,
            rig.topics.temporary() as output,
        ):
            storage = state.storage
            load = self._fill(source, state, self._share(engine.setup.changed))
            bytes_before = log_bytes(storage)
            with rig.start(engine, source, output, storage) as child:
                time.sleep(engine.setup.interval_ms / 1000 - MARGIN_S)
                began_s, cpu_before_s = time.time(), child.cpu_s()
                manifest = newest_manifest(storage)
                if log_bytes(storage) != bytes_before:
                    return None
                child.wait_for(lambda: newest_manifest(storage) != manifest, "checkpoint", 0.002)
                cpu_s = child.cpu_s() - cpu_before_s
                written = (
                    log_bytes(storage) - bytes_before + newest_manifest(storage).stat().st_size
                )
                if rig.check(load, output)["last_ms"] >= (began_s - MARGIN_S) * 1000:
                    return None
        return {
            "keys_held": state.cards,
            "keys_changed": load.count,
            "checkpoint_kb": written / 1000,
            "checkpoint_cpu_ms": cpu_s * 1000,
        }


def _copy(state: State, storage: Path) -> State:
    shutil.copytree(state.storage, storage, dirs_exist_ok=True)
    # Otherwise the run's first checkpoint would have to flush the whole copy.
    for path in storage.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file)
    return dataclasses.replace(state, storage=storage)
