"""One engine on one job, with its own topics and folders: starting it, and awaiting its output."""

import os
import re
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from . import checker, peers
from .checker import Checked, Incomplete
from .cpu import CpuLog
from .inputs import BACKLOG_RATE, TABLE, Inputs, Stretch, key_count
from .jobs import JOBS
from .log_sizes import partition_sizes
from .peers import Places, Task
from .processes import BenchError, Child
from .rig import Engine, Rig, Settings, empty_storage, headrace_command
from .topics import PARTITIONS, unique_name
from .workloads import (
    CONSUME_LOOP,
    COPY_LOOP,
    HEADRACE,
    OWN_ENGINE,
    OWN_JOB,
    PEERS,
    SESSION_MS,
    Workload,
)

JOB_FOLDER = Path(__file__).resolve().parents[1] / "jobs"
REPARTITION_TOPIC = re.compile(r"_headrace-\w+-([0-9a-f]{16})-\d+")
POLL_S = 0.05
QUIET_S = 0.4
# An engine that has written nothing for this long has ended, whatever CPU time it uses.
PATIENCE_S = 45
LONGEST_S = 900
# The most that a job's state holds where keys do not say, as of Nexmark's or 14 s of ids.
UNKEYED_STATE = 14 * BACKLOG_RATE


def task_of(settings: Settings, workload: Workload) -> Task:
    is_unkeyed = workload.job in ("dedup", "q3", "q5", "q7", "q8", "q11", "q17")
    return Task(
        job=workload.job,
        tuning="throughput" if workload.method == "throughput" else "latency",
        exactly_once=workload.exactly_once,
        interval_ms=workload.interval_ms,
        keys=UNKEYED_STATE if is_unkeyed else key_count(settings, workload),
        cores=len(os.sched_getaffinity(0)),
        will_crash=workload.method == "recovery",
        is_skewed=workload.is_skewed,
        repartitions=workload.repartitions,
    )


class Trial:
    """All that it makes and starts lasts as long as `cleanup`."""

    def __init__(
        self, rig: Rig, inputs: Inputs, workload: Workload, engine: Engine, cleanup: ExitStack
    ) -> None:
        assert rig.settings.brokers is not None
        self._rig, self._inputs, self._engine, self._cleanup = rig, inputs, engine, cleanup
        self._task = task_of(rig.settings, workload)
        self._partitioned_by = workload.partitioned_by
        self._has_crashed = False
        self._unchecked = [0] * PARTITIONS
        self.is_peer = engine.kind in PEERS
        is_floor = engine.kind in (COPY_LOOP, CONSUME_LOOP)
        # None where there is no reference to check against.
        self.job: str | None = "copy" if is_floor else workload.job
        if workload.job == OWN_JOB:
            self.job = None
        self.scratch = cleanup.enter_context(empty_storage())
        self.places = Places(
            brokers=rig.settings.brokers,
            input=self._topic(),
            output=self._topic(),
            table_file=inputs.table,
            table_topic=self._topic() if self.is_peer and self.job == "join" else "",
            state=cleanup.enter_context(empty_storage()),
            name=unique_name(),
            partitions=PARTITIONS,
        )
        if self.is_peer:
            cleanup.callback(rig.topics.delete_all, self.places.name)
        if engine.setup.in_group:
            cleanup.callback(self._delete_group)
        if self.places.table_topic:
            self.tool("fill", f"--output={self.places.table_topic}", *TABLE).wait()

    def _topic(self) -> str:
        return self._cleanup.enter_context(self._rig.topics.temporary())

    def _repartition_topics(self) -> list[str]:
        names = self._rig.topics.names()
        if self.is_peer:
            return [n for n in names if n.startswith(self.places.name) and "-repartition" in n]
        # Headrace names them by a random number, which the flow's record of its parts holds.
        record = b"".join(path.read_bytes() for path in self.places.state.glob("flows/*/spread"))
        found = filter(None, map(REPARTITION_TOPIC.fullmatch, names))
        return [match[0] for match in found if bytes.fromhex(match[1])[::-1] in record]

    def repartition_sizes(self) -> dict[tuple[str, int], int]:
        """The bytes in each partition of the engine's repartition topics."""
        topics = self._repartition_topics() if self._task.repartitions else []
        return partition_sizes(self.places.brokers, topics) if topics else {}

    def _delete_group(self) -> None:
        topics = self._rig.topics
        topics.delete(self._repartition_topics())
        topics.delete_all(f"_headrace-{self.places.name}", f"headrace-{self.places.name}")

    def tool(self, command: str, *options: str) -> Child:
        return self._cleanup.enter_context(self._rig.tool(command, *options))

    def write(self, command: str, stretch: Stretch, *options: str) -> Child:
        return self.tool(command, f"--output={self.places.input}", *stretch.options(), *options)

    def _headrace_command(self) -> list[object]:
        settings, places, task = self._rig.settings, self.places, self._task
        conf = {"brokers": places.brokers, "input": places.input, "output": places.output}
        if settings.own and task.job == OWN_JOB:
            pipeline = settings.own.pipeline.resolve()
        else:
            pipeline = JOB_FOLDER / f"{task.job}.{'py' if self._engine.setup.is_python else 'sql'}"
            conf["table"] = str(places.table_file)
            conf["delivery"] = "exactly_once" if task.exactly_once else "at_least_once"
            conf["pipelines.trigger.interval"] = f"{task.interval_ms} ms"
        if self._engine.setup.in_group:
            conf["headrace.group"] = places.name
            conf["headrace.shards"] = str(PARTITIONS)
            conf["headrace.sessionTimeout"] = f"{SESSION_MS} ms"
            if self._partitioned_by:
                conf["headrace.partitionedBy"] = self._partitioned_by
        command = headrace_command(settings, self._engine, pipeline, places.state, conf)
        return [*command, "--continuous"]

    def spawn_headrace(self) -> Child:
        child = Child(self._headrace_command(), self._rig.settings.variables)
        return self._cleanup.enter_context(child)

    def _own_command(self) -> list[object]:
        own = self._rig.settings.own
        assert own is not None
        assert own.command is not None
        names = ("brokers", "input", "output", "state")
        values = {name: shlex.quote(str(getattr(self.places, name))) for name in names}
        script = own.command
        for name, value in values.items():
            script = script.replace(f"${{{name}}}", value)
        return ["sh", "-c", f"cd {shlex.quote(str(Path.cwd()))} || exit\n{script}"]

    def start(self, records: int = 0) -> float:
        """Returns the seconds until it was running. The consume loop needs the count of records."""
        places, kind = self.places, self._engine.kind
        if kind == COPY_LOOP:
            topics = [f"--input={places.input}", f"--output={places.output}"]
            self.child = self.tool("copy", *topics, f"--tuning={self._task.tuning}")
        elif kind == CONSUME_LOOP:
            self.child = self.tool("consume", f"--input={places.input}", f"--count={records}")
        elif kind == HEADRACE:
            self.child = self.spawn_headrace()
        elif kind == OWN_ENGINE:
            self.child = self._cleanup.enter_context(Child(self._own_command()))
        else:
            words = peers.load(kind).command(self._task, places)
            self.child = self._cleanup.enter_context(Child(words))
        if kind != OWN_ENGINE:  # Which has promised no such line.
            self.child.wait_until_running()
        return time.time() - self.child.started_s

    def crash(self, child: Child) -> None:
        child.kill()
        self._has_crashed = True

    def _written(self) -> int:
        return self._rig.topics.offset_count(self.places.output)

    def pass_over_output(self) -> None:
        """What has been written so far will be neither recorded nor checked."""
        self._unchecked = self._rig.topics.ends(self.places.output)

    def settle(self, cpu: CpuLog, beyond: int = -1) -> int:
        """Waits until the engine rests and writes no more, and returns the output's offsets.

        While those are not `beyond` that count, it waits for as long as its patience lasts.
        """
        # With no reference to tell that output is missing, it may be waiting for a commit.
        is_blind = self.job is None and self._engine.kind in (HEADRACE, OWN_ENGINE)
        # Exactly once, a record waits for a commit at each topic that it passes.
        commits = 3 if self._task.exactly_once else int(is_blind)
        still_s = QUIET_S + commits * self._task.interval_ms / 1000
        written = self._written()
        began_s = changed_s = time.monotonic()
        while time.monotonic() - began_s < LONGEST_S:
            time.sleep(POLL_S)
            self.child.require_running()
            if (now_written := self._written()) != written:
                written, changed_s = now_written, time.monotonic()
            silent_s = time.monotonic() - changed_s
            is_resting = silent_s >= still_s and cpu.is_quiet(min(still_s, 1))
            # On a busy machine, an engine may get little CPU time though it has work.
            is_done = is_resting and written > beyond and not self.child.wants_cpu()
            if is_done or silent_s > PATIENCE_S:
                return written
        raise BenchError(f"it was still writing after {LONGEST_S} s")

    def recorder(self, name: str, *options: str) -> tuple[Child, Path]:
        path = self.scratch / name
        return self._record(self.places.output, self._unchecked, path, *options), path

    def record_input(self, offsets: Sequence[int]) -> Path:
        path = self.scratch / "input"
        self._record(self.places.input, offsets, path, "--to-end").wait()
        return path

    def _record(self, topic: str, offsets: Sequence[int], path: Path, *options: str) -> Child:
        start = f"--offsets={','.join(map(str, offsets))}"
        return self.tool("record", f"--input={topic}", f"--file={path}", start, *options)

    def _check(self, stretches: Sequence[Stretch]) -> Checked:
        recorder, recording = self.recorder("output", "--to-end")
        recorder.wait()
        if self.job is None:
            return Checked(recorder.report()["records"], None)
        kind = self._engine.kind
        return checker.check(
            JOBS[self.job],
            self._inputs.reference(self.job, stretches, self.scratch),
            recording,
            earlier=JOBS[self.job].earlier.format(**stretches[0].beginning()),
            gives_updates=kind in peers.NAMES and peers.load(kind).gives_updates(self._task),
            exactly_once=self._task.exactly_once,
            has_crashed=self._has_crashed,
            may_overcount=self._has_crashed and self.is_peer,
        )

    def await_output(self, cpu: CpuLog, stretches: Sequence[Stretch]) -> Checked:
        """Checks only while the engine rests, so as to take no CPU time from it."""
        written = self.settle(cpu)
        while True:
            try:
                return self._check(stretches)
            except Incomplete:
                before, written = written, self.settle(cpu, beyond=written)
                if written == before:
                    raise
