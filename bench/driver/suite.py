"""Chooses the runs, and makes them with the engines taking turns."""

import dataclasses
import itertools
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from subprocess import CalledProcessError

from confluent_kafka import KafkaException

from . import peers
from .measure import Bench
from .processes import BenchError, WrongOutput
from .results import Results, Run
from .rig import Engine, Settings
from .trial import task_of
from .workloads import HEADRACE, OWN_ENGINE, OWN_JOB, OWN_WORKLOADS, WORKLOADS, Setup, Workload

_FAILURES = (BenchError, KafkaException, OSError, CalledProcessError)


def _engines(settings: Settings, workload: Workload, workers: Sequence[int | None]) -> list[Engine]:
    floor = workload.floor
    engines = [Engine(floor)] if isinstance(floor, str) else []
    setups = [floor] if isinstance(floor, Setup) else []
    setups += [workload.setup, *workload.others]
    if workload.setup.workers:
        workers = [None]
    engines += [Engine(HEADRACE, count, setup) for count in workers for setup in setups]
    if workload.job == OWN_JOB and settings.own and settings.own.command:
        engines.append(Engine(OWN_ENGINE))
    names = [name for name in peers.NAMES if workload.has_peers or name == workload.only_peer]
    return engines + [Engine(name) for name in names]


def _refusal(settings: Settings, workload: Workload, engine: Engine) -> str | None:
    if engine.kind in peers.NAMES:
        return peers.load(engine.kind).refusal(task_of(settings, workload))
    own = settings.own
    if own and workload.name == "own-latency" and b"{{sent}}" not in own.sample.read_bytes():
        return 'to be timed, the sample needs "sent":{{sent}}, and the output that field'
    return None


def plan(
    settings: Settings,
    workload_names: Collection[str],
    engine_kinds: Collection[str],
    workers: Sequence[int | None],
) -> list[Results]:
    """The chosen workloads, with no runs yet."""
    all_results = []
    for workload in (*WORKLOADS, *(OWN_WORKLOADS if settings.own else ())):
        if workload.name not in workload_names:
            continue
        rate = settings.rate if workload.name == "own-latency" else None
        results = Results(dataclasses.replace(workload, rate=rate or workload.rate))
        for engine in _engines(settings, workload, workers):
            if engine.kind not in engine_kinds:
                continue
            if refusal := _refusal(settings, workload, engine):
                results.refusals[engine] = refusal
            else:
                results.runs[engine] = []
        if results.runs or results.refusals:
            all_results.append(results)
    return all_results


def _prepare_peers(settings: Settings, all_results: Sequence[Results]) -> dict[str, str]:
    """Describes the peers in the results. Returns what went wrong with any, by its name."""
    problems = {}
    for name in peers.NAMES:
        if not (its_results := [r for r in all_results if Engine(name) in r.runs]):
            continue
        peer = peers.load(name)
        try:
            peer.prepare()
            about = {"title": peer.title, "version": peer.version()}
        except _FAILURES as error:
            problems[name] = f"it could not be prepared: {error}"
            continue
        for results in its_results:
            task = task_of(settings, results.workload)
            results.engines[Engine(name)] = about | {"settings": peer.settings(task)}
    return problems


def _warm_broker_up(bench: Bench, duration_s: float) -> None:
    """A new broker's latency is several times its usual one until its JIT compiler is done."""
    if duration_s:
        print("Warming the broker up", file=sys.stderr)
    [busy] = [workload for workload in WORKLOADS if workload.name == "latency-copy-50k"]
    bench.kafka.exercise_broker(busy, duration_s)


def _run(bench: Bench, workload: Workload, engine: Engine) -> Run:
    try:
        return bench.run(workload, engine)
    except WrongOutput as error:
        return Run(status="wrong", problem=str(error))
    except _FAILURES as error:
        return Run(status="failed", problem=str(error) or type(error).__name__)


def _turns(all_results: Sequence[Results], repeat: int) -> Iterator[tuple[Engine, list[Results]]]:
    """Each engine, with the workloads that it runs in a row: one, or a job's steady loads."""

    def series(results: Results) -> object:
        workload = results.workload
        is_steady = workload.method == "latency"
        return (workload.job, workload.exactly_once) if is_steady else workload.name

    for _, members in itertools.groupby(all_results, series):
        group = list(members)
        engines = list(dict.fromkeys(engine for results in group for engine in results.runs))
        # Going first or last must not favour one engine.
        for engine in reversed(engines) if repeat % 2 else engines:
            yield engine, [results for results in group if engine in results.runs]


def measure(
    settings: Settings,
    all_results: Sequence[Results],
    repeats: int,
    on_start: Callable[[Results, Engine, int], None],
    on_end: Callable[[Results, Engine, Run], None],
) -> None:
    """Adds each run to its results as it ends, so that an interrupt loses only the last."""
    problems = _prepare_peers(settings, all_results)
    with ExitStack() as cleanup:
        bench = Bench(settings, cleanup)
        if any(results.workload.needs_broker for results in all_results):
            _warm_broker_up(bench, settings.broker_warm_up_seconds)
        for repeat in range(repeats):
            for engine, turn in _turns(all_results, repeat):
                if repeat >= engine.repeats(repeats, settings.peer_repeats):
                    continue
                for results in turn:
                    on_start(results, engine, repeat)
                    if problem := problems.get(engine.kind):
                        run = Run(status="failed", problem=problem)
                    else:
                        run = _run(bench, results.workload, engine)
                    results.runs[engine].append(run)
                    on_end(results, engine, run)
                bench.end_turn(turn[0].workload)
