"""`tools/dev bench`: runs the chosen workloads, engines taking turns, and reports."""

import argparse
import dataclasses
import json
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from subprocess import CalledProcessError

from confluent_kafka import KafkaException

from . import report
from .measure import Bench
from .processes import BenchError
from .report import Results
from .rig import Engine, Settings
from .workloads import COPY_LOOP, ENGINES, HEADRACE, WORKLOADS, Setup, Workload

BUILD = Path(__file__).resolve().parents[2] / "build"


def names_from(known: Sequence[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f'"{name}" is not one of {", ".join(known)}')
        return text.split(",")

    return names


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def key_count(text: str) -> int:
    if not 1000 <= int(text) <= 50_000_000:
        raise argparse.ArgumentTypeError("must be from 1000 to 50000000")
    return int(text)


def seconds(text: str) -> float:
    if not 0.1 <= float(text) <= 3600:
        raise argparse.ArgumentTypeError("must be from 0.1 to 3600")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    workloads = [workload.name for workload in WORKLOADS]
    parser = argparse.ArgumentParser(
        prog="tools/dev bench",
        description="Measures Headrace on real Kafka, sockets, files and tables, beside its peers.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--broker", metavar="ADDRESS", help="use this broker instead of starting one")
    for option, known in [("--workloads", workloads), ("--engines", ENGINES)]:
        add(option, type=names_from(known), default=known, metavar="A,B", help=", ".join(known))
    add("--workers", type=counts, default=[None], metavar="N,M", help="Headrace's worker counts")
    add("--conf", action="append", default=[], metavar="KEY=VALUE", help="a setting for Headrace")
    add("--repeats", type=count, default=3, help="runs of each engine (default: 3)")
    add("--seconds", type=seconds, default=5.0, help="timed part of a steady load (default: 5)")
    add("--warm-up", type=seconds, default=2.0, help="untimed seconds before it (default: 2)")
    add("--broker-warm-up", type=seconds, default=40.0, help="seconds of load first (default: 40)")
    add("--backlog", type=count, default=3_000_000, help="records to drain (default: 3000000)")
    add("--keys", type=key_count, default=10_000_000, help="in large state (default: 10000000)")
    add("--files", type=count, default=100_000, help="the most input files (default: 100000)")
    add("--ask-for-broker", action="store_true", help=argparse.SUPPRESS)  # For tools/dev.
    add("--build", type=Path, default=BUILD, metavar="FOLDER", help="where the programs are")
    add("--output", type=Path, metavar="FILE", help="the JSON (default: bench.json in the build)")
    arguments = parser.parse_args()
    arguments.needs_broker = any(workload.needs_broker for workload in plan(arguments))
    lacks_broker = arguments.needs_broker and arguments.broker is None
    if arguments.ask_for_broker:
        print("yes" if lacks_broker else "no")
        parser.exit()
    if lacks_broker:
        parser.error("--broker is needed, unless tools/dev starts the driver")
    arguments.output = arguments.output or arguments.build / "bench.json"
    if not arguments.output.parent.is_dir():
        parser.error(f"the folder {arguments.output.parent} does not exist")
    if not plan(arguments):
        parser.error("none of those engines runs any of those workloads")
    return arguments


def plan(arguments: argparse.Namespace) -> dict[Workload, list[Engine]]:
    chosen = {}
    for workload in WORKLOADS:
        floor = workload.floor
        engines = [Engine(floor)] if isinstance(floor, str) else []
        setups = [floor] if isinstance(floor, Setup) else []
        setups += [workload.setup, *workload.others]
        engines += [Engine(HEADRACE, workers, s) for workers in arguments.workers for s in setups]
        engines = [engine for engine in engines if engine.kind in arguments.engines]
        if engines and workload.name in arguments.workloads:
            chosen[workload] = engines
    return chosen


def warm_broker_up(bench: Bench, duration_s: float) -> None:
    """A new broker's latency is several times its usual one until its JIT compiler is done."""
    print("Warming the broker up", file=sys.stderr)
    copies = [workload for workload in WORKLOADS if workload.floor == COPY_LOOP]
    busiest = max(copies, key=lambda workload: workload.rate)
    deadline = time.monotonic() + duration_s
    while time.monotonic() < deadline:
        bench.run(busiest, Engine(COPY_LOOP))


def measure(bench: Bench, chosen: dict[Workload, list[Engine]], repeats: int) -> list[Results]:
    all_results = [Results(workload, {e: [] for e in chosen[workload]}) for workload in chosen]
    for repeat in range(repeats):
        for results in all_results:
            engines = list(results.runs)
            # Going first or last must not favour one engine.
            for engine in reversed(engines) if repeat % 2 else engines:
                name = results.workload.name
                print(f"[{repeat + 1}/{repeats}] {name}: {engine.name}", file=sys.stderr)
                results.runs[engine].append(bench.run(results.workload, engine))
    return all_results


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(
        brokers=arguments.broker,
        headrace=arguments.build.resolve() / "headrace",
        load=arguments.build.resolve() / "bench" / "headrace-load",
        conf=arguments.conf,
        seconds=arguments.seconds,
        warm_up_seconds=arguments.warm_up,
        backlog=arguments.backlog,
        keys=arguments.keys,
        files=arguments.files,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as cleanup:
            bench = Bench(settings, cleanup)
            if arguments.needs_broker:
                warm_broker_up(bench, arguments.broker_warm_up)
            all_results = measure(bench, plan(arguments), arguments.repeats)
    except (BenchError, KafkaException, OSError, CalledProcessError) as error:
        print(f"tools/dev bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130

    machine = report.machine()
    print(f"\n{machine['cpu']}, {machine['cores']} cores, Linux {machine['kernel']}.")
    print(f"Medians of {arguments.repeats}, with the lowest and the highest.\n")
    print(*(report.table(results) for results in all_results), sep="\n\n")
    # Settings for Headrace may hold credentials, so only their names are kept.
    conf_names = [setting.partition("=")[0] for setting in settings.conf]
    document = {
        "machine": machine,
        "settings": dataclasses.asdict(settings) | {"conf": conf_names},
        "workloads": {results.workload.name: report.as_json(results) for results in all_results},
    }
    arguments.output.write_text(json.dumps(document, indent=2, default=str) + "\n")
    print(f"\nWrote {arguments.output}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
