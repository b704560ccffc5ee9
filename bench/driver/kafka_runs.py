"""How a job is measured on Kafka: throughput, latency, recovery, and changes of a group."""

import dataclasses
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from . import inputs, latency, peers
from .checker import Checked
from .cpu import CpuLog, work
from .inputs import LONGEST_WARM_UP, MOST_STEPS, Inputs, Stretch, key_count, timed
from .jobs import JOBS
from .members import Pair, now_us
from .processes import BenchError, Child, family_cpu_s
from .results import Run
from .rig import Engine, Metrics, Rig, empty_storage
from .trial import Trial, task_of
from .workloads import CONSUME_LOOP, COPY_LOOP, OWN_ENGINE, OWN_JOB, SESSION_MS, Workload

# The whole warm-up of an engine with no JIT compiler, and the first step of a peer's.
WARM_UP_STEP = 300_000
# A step is at most this many times all before it, whose cost may say little about its own.
WARM_UP_GROWTH = 4
# Of the usual count of records, where each is large.
LARGE_RECORD_SHARE = 1 / 3
# How much longer the load goes on after a crash for an engine that has a JVM to start.
PEER_RECOVERY_S = 40


@dataclasses.dataclass
class _Warmed:
    """An engine that is ready for a steady load."""

    purpose: tuple[Engine, peers.Task]
    trial: Trial
    start_s: float
    warm_up_cpu_s: float
    loads: int = 0  # That it has followed.


class _Compiling:
    """How much of a JVM's CPU time goes to its JIT compiler, which tells how warm it is."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._compiler_s, self._all_s = child.compiler_cpu_s(), child.cpu_s()

    def metrics(self) -> Metrics:
        if not self._compiler_s:
            return {}
        threads = self._child.compiler_cpu_s().items()
        compiler_s = sum(used_s - self._compiler_s.get(thread, 0) for thread, used_s in threads)
        all_s = max(self._child.cpu_s() - self._all_s, 0.001)
        return {"compiler_cpu_percent": 100 * compiler_s / all_s}


class KafkaRuns:
    def __init__(self, rig: Rig, cleanup: ExitStack) -> None:
        self._rig = rig
        self._settings = rig.settings
        self._inputs = Inputs(rig.settings, cleanup.enter_context(empty_storage()))
        self._warmed: _Warmed | None = None
        self._kept = cleanup.enter_context(ExitStack())

    def release(self) -> None:
        """Ends the peer that was kept for a further steady load, if there is one."""
        self._warmed = None
        self._kept.close()

    def exercise_broker(self, workload: Workload, seconds: float) -> None:
        """Sends the workload's load through the copy loop, unmeasured."""
        if count := round(workload.rate * seconds):
            with ExitStack() as cleanup:
                trial = Trial(self._rig, self._inputs, workload, Engine(COPY_LOOP), cleanup)
                trial.start()
                trial.recorder("arrivals")
                trial.write("send", timed(self._settings, workload, count)).wait()

    def _scaled(self, workload: Workload, count: int) -> int:
        return round(count * (LARGE_RECORD_SHARE if workload.record_bytes >= 1000 else 1))

    def _first_step(self, workload: Workload) -> Stretch:
        count = min(self._scaled(workload, WARM_UP_STEP), self._settings.records)
        return inputs.warm_up(self._settings, workload, count)

    def _warm_up(self, trial: Trial, step: Stretch, cpu: CpuLog, *closing: str) -> None:
        """Gives a peer backlogs until it has worked for long enough.

        The first has all that a timed one has, such as a transaction and closing records. A JVM
        that met those late would throw its compiled code away.
        """
        wanted_s = self._settings.jvm_warm_up_cpu_s * trial.is_peer
        least, used_s = step.count, 0.0
        for _ in range(MOST_STEPS):
            before_s = trial.child.cpu_s()
            if wanted_s and step.first == 0:
                filler = trial.write("fill", step, "--transaction", *closing)
                filler.tell("commit")
            else:
                filler = trial.write("fill", step, *closing)
            filler.wait()
            if not wanted_s:
                return
            # An engine of the user's has not said that it is running.
            trial.settle(cpu, beyond=0 if trial.job is None else -1)
            step_s = max(trial.child.cpu_s() - before_s, 0.001)
            used_s += step_s
            written = step.first + step.count
            if used_s >= wanted_s or written >= LONGEST_WARM_UP:
                return
            # It gets faster as it warms up, so the last step's pace would leave it short.
            needed = max(least, round(1.3 * (wanted_s - used_s) * step.count / step_s))
            most = min(WARM_UP_GROWTH * written, LONGEST_WARM_UP - written)
            step = step.after_closing(min(needed, most))

    def throughput(self, workload: Workload, engine: Engine) -> Run:
        settings, first_step = self._settings, self._first_step(workload)
        count = max(self._scaled(workload, settings.records), key_count(settings, workload))
        backlog = timed(settings, workload, settings.backlog or count)
        # Closing records have one key in every partition, which a declaration rules out.
        closing = [] if workload.job == OWN_JOB or workload.partitioned_by else ["--closing"]
        with ExitStack() as cleanup:
            trial = Trial(self._rig, self._inputs, workload, engine, cleanup)
            start_s = trial.start(first_step.count + backlog.count)
            cpu = cleanup.enter_context(CpuLog(trial.child.cpu_s))
            self._warm_up(trial, first_step, cpu, *closing)
            filler = trial.write("fill", backlog, "--transaction", *closing)
            filler.report()
            trial.settle(cpu, beyond=0 if engine.kind == OWN_ENGINE else -1)
            trial.pass_over_output()
            metrics: Metrics = {"warm_up_cpu_s": trial.child.cpu_s() - cpu.samples[0][1]}
            sizes = trial.repartition_sizes()
            broker = None
            if pid := settings.broker_pid:
                broker = cleanup.enter_context(CpuLog(partial(family_cpu_s, pid)))
            compiling = _Compiling(trial.child)
            filler.tell("commit")
            filler.wait()
            released_s = filler.report(1)["commit_began_us"] / 1e6
            if engine.kind == CONSUME_LOOP:
                last_s = (trial.child.report()["last_ms"] + 1) / 1000
                trial.settle(cpu)
            else:
                checked = trial.await_output(cpu, [backlog])
                if checked.outputs == 0 and workload.job == OWN_JOB:
                    raise BenchError("it wrote nothing to ${output}")
                metrics["outputs"] = checked.outputs
                last_s = checked.last_s or 0
            # With no output known to be the last that is due, the work ends where the CPU rests.
            ended_s = last_s if last_s > released_s else time.time()
            wall_s, cpu_s = work(cpu.samples, released_s, ended_s)
            if broker:
                broker_s = broker.used_between(released_s, ended_s)
                metrics["broker_cpu_us_per_record"] = broker_s * 1e6 / backlog.count
            growths = [size - sizes.get(at, 0) for at, size in trial.repartition_sizes().items()]
            if growths and min(growths) >= 0:  # Or else the broker has just deleted a segment.
                metrics["repartitioned_bytes_per_record"] = sum(growths) / backlog.count
            # A job that runs for days pays next to nothing for compiling.
            metrics |= compiling.metrics()
            cpu_s *= max(1 - metrics.get("compiler_cpu_percent", 0) / 100, 0.01)
            metrics |= {
                "records": backlog.count,
                "records_per_s": backlog.count / wall_s,
                "records_per_cpu_s": backlog.count / cpu_s,
                "cpu_us_per_record": cpu_s * 1e6 / backlog.count,
            }
            return Run(metrics | _footprint(trial, engine, start_s))

    def _end_steady(
        self, trial: Trial, before: list[Stretch], load: Stretch, sender: Child, recorder: Child
    ) -> tuple[Checked, Path]:
        """Checks the output. Also returns a file of the records that were sent."""
        load = dataclasses.replace(load, start_us=sender.report()["start_us"])
        with CpuLog(trial.child.cpu_s) as cpu:
            checked = trial.await_output(cpu, [*before, load])
        recorder.tell("stop")
        recorder.wait()
        lines = trial.scratch / "sent"
        self._inputs.write([load], lines)
        return checked, lines

    def _warm(self, workload: Workload, engine: Engine) -> _Warmed:
        purpose = (engine, task_of(self._settings, workload))
        if self._warmed is None or self._warmed.purpose != purpose:
            self.release()
            trial = Trial(self._rig, self._inputs, workload, engine, self._kept)
            start_s = trial.start()
            step = self._first_step(workload)
            if not trial.is_peer:  # A backlog would count in its peak memory, and gain it nothing.
                step = dataclasses.replace(step, count=min(step.count, 1000))
            with CpuLog(trial.child.cpu_s) as cpu:
                self._warm_up(trial, step, cpu)
                trial.settle(cpu, beyond=0)
                warm_up_cpu_s = trial.child.cpu_s() - cpu.samples[0][1]
            self._warmed = _Warmed(purpose, trial, start_s, warm_up_cpu_s)
        return self._warmed

    def latency(self, workload: Workload, engine: Engine) -> Run:
        """A peer stays for the next run, which goes on with it if only the rate differs."""
        with ExitStack() as ending:
            ending.callback(self.release)
            warmed = self._warm(workload, engine)
            run = self._follow_load(workload, engine, warmed)
            warmed.loads += 1
            if warmed.trial.is_peer:
                ending.pop_all()
        return run

    def _follow_load(self, workload: Workload, engine: Engine, warmed: _Warmed) -> Run:
        settings, rate, trial = self._settings, workload.rate, warmed.trial
        untimed_s = settings.warm_up_seconds
        if trial.is_peer and not warmed.loads:
            # A steady load takes other paths than a backlog, which a JVM must compile too.
            untimed_s += settings.jvm_warm_up_cpu_s / 3
        load = timed(settings, workload, round(rate * (untimed_s + settings.seconds)), warmed.loads)
        trial.pass_over_output()
        recorder, recording = _follow(trial)
        sender = trial.write("send", load)
        sender.wait_until_running()
        time.sleep(untimed_s)
        began_s, cpu_before_s = time.time(), trial.child.cpu_s()
        compiling = _Compiling(trial.child)
        sender.wait()
        cores = (trial.child.cpu_s() - cpu_before_s) / (time.time() - began_s)
        metrics = compiling.metrics()
        checked, lines = self._end_steady(trial, [], load, sender, recorder)
        metrics |= {
            "records": load.count,
            "outputs": checked.outputs,
            "cpu_us_per_record": cores * 1e6 / rate,
            "warm_up_cpu_s": warmed.warm_up_cpu_s,
            "sender_p99_ms": sender.report()["late_p99_us"] / 1000,
        } | _footprint(trial, engine, warmed.start_s)
        if workload.measures_idle and engine.kind != COPY_LOOP:
            metrics["idle_cpu_percent"] = _idle_cpu_percent(trial.child, settings.seconds)
        from_us = sender.report()["start_us"] + round(untimed_s * 1e6)
        run = latency.summarize(JOBS.get(trial.job or ""), lines, recording, from_us)
        return Run(run.metrics | metrics, run.curve) if run.status == "ok" else run

    def _build_state(self, trial: Trial, workload: Workload) -> Stretch:
        state = timed(self._settings, workload, 2 * key_count(self._settings, workload))
        trial.write("fill", state).wait()
        with CpuLog(trial.child.cpu_s) as cpu:
            trial.settle(cpu, beyond=0)
        return state

    def recovery(self, workload: Workload, engine: Engine) -> Run:
        settings = self._settings
        with ExitStack() as cleanup:
            trial = Trial(self._rig, self._inputs, workload, engine, cleanup)
            # By default, long enough for a checkpoint to hold all of that state.
            before_s = settings.warm_up_seconds + settings.seconds
            after_s = settings.seconds + trial.is_peer * PEER_RECOVERY_S
            trial.start()
            state = self._build_state(trial, workload)
            load = state.then(round(workload.rate * (before_s + after_s)))
            recorder, recording = _follow(trial)
            sender = trial.write("send", load)
            sender.wait_until_running()
            time.sleep(before_s)
            killed_us = now_us()
            trial.crash(trial.child)
            start_s = trial.start()
            sender.wait()
            checked, lines = self._end_steady(trial, [state], load, sender, recorder)
            metrics: Metrics = {"records": state.count + load.count, "outputs": checked.outputs}
            metrics["overcounted_keys"] = checked.overcounted
            footprint = _footprint(trial, engine, start_s)
            # A short load may have ended before the kill, on a busy machine.
            last_due_us = sender.report()["start_us"] + round((before_s + after_s) * 1e6)
            if killed_us > last_due_us - after_s * 1e6 / 2:
                return Run(status="behind", problem="the machine was too busy to kill it in time")
            run = latency.recovery(JOBS[workload.job], lines, recording, killed_us)
        return Run(run.metrics | metrics | footprint) if run.status == "ok" else run

    def change_members(self, workload: Workload, engine: Engine) -> Run:
        """A second member joins and leaves, or is killed, while the load goes on."""
        settings, will_crash = self._settings, workload.method == "fail-over"
        with ExitStack() as cleanup:
            trial = Trial(self._rig, self._inputs, workload, engine, cleanup)
            trial.start()
            pair = Pair(trial)
            steps = {"join": pair.join, "leave": pair.leave}
            if will_crash:
                pair.join()
                steps = {"crash": pair.crash}
            state = self._build_state(trial, workload)
            calm_us = round(settings.seconds * 1e6)
            step_us = calm_us + will_crash * SESSION_MS * 1000
            # The checkpoint that writes all of that state would make the calm look worse.
            untimed_us = round(settings.warm_up_seconds * 1e6) + calm_us
            load_us = untimed_us + calm_us + len(steps) * step_us
            load = state.then(workload.rate * load_us // 1_000_000)
            input_ends = self._rig.topics.ends(trial.places.input)
            recorder, recording = _follow(trial)
            sender = trial.write("send", load)
            sender.wait_until_running()
            calm_from_us = now_us() + untimed_us
            changes = [
                pair.change(name, step, calm_from_us + calm_us + number * step_us, step_us)
                for number, (name, step) in enumerate(steps.items())
            ]
            sender.wait()
            checked, lines = self._end_steady(trial, [state], load, sender, recorder)
            if late := next((change for change in changes if not change.was_in_time), None):
                problem = f"shards were still moving {step_us / 1e6:g} s after the {late.name}"
                return Run(status="behind", problem=problem)
            placed = trial.record_input(input_ends)
            job = JOBS[workload.job]
            metrics = latency.around(changes, calm_from_us, job, lines, recording, placed)
        # A moved shard also counts rows that the others have read, if they are repartitioned.
        readers = ("moved", "stayed") if workload.repartitions else ("moved",)
        metrics["pause_ms"] = max(metrics[f"{s}_{which}_ms"] for s in steps for which in readers)
        return Run(metrics | {"records": state.count + load.count, "outputs": checked.outputs})


def _follow(trial: Trial) -> tuple[Child, Path]:
    recorder, recording = trial.recorder("arrivals")
    recorder.wait_until_running()
    return recorder, recording


def _footprint(trial: Trial, engine: Engine, start_s: float) -> Metrics:
    start = {} if engine.kind == OWN_ENGINE else {"start_ms": start_s * 1000}
    return start | {"peak_memory_mb": trial.child.peak_memory_mb()}


def _idle_cpu_percent(child: Child, seconds: float) -> float:
    cpu_before_s, before_s = child.cpu_s(), time.monotonic()
    time.sleep(seconds)
    return 100 * (child.cpu_s() - cpu_before_s) / (time.monotonic() - before_s)
