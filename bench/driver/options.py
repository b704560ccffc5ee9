"""The command line: what to measure, on which engines, and for how long."""

import argparse
import difflib
import fnmatch
import os
from collections.abc import Callable
from pathlib import Path

from .rig import Own, Settings
from .workloads import (
    CONSUME_LOOP,
    COPY_LOOP,
    ENGINES,
    HEADRACE,
    OWN_WORKLOADS,
    QUICK,
    WORKLOADS,
    Workload,
)

PROGRAM = "tools/dev bench"
BUILD = Path(__file__).resolve().parents[2] / "build"

SUITES: dict[str, tuple[str, Callable[[Workload], object]]] = {
    "all": ("Every workload", lambda _: True),
    "peers": ("All that Flink, Kafka Streams and Spark run too", lambda w: w.has_peers),
    "latency": ("Steady loads", lambda w: w.has_peers and w.method == "latency"),
    "throughput": (
        "Backlogs, but for Nexmark",
        lambda w: w.has_peers and w.method == "throughput" and not w.is_nexmark,
    ),
    "nexmark": ("The Nexmark queries", lambda w: w.is_nexmark),
    "exactly-once": ("Those with transactions", lambda w: w.exactly_once),
    "group": ("Groups: their cost, hand-overs and crashes", lambda w: w.setup.in_group),
    "state": ("Large state, starts and restores", lambda w: w.needs_broker and not w.job),
    "local": ("Sockets, files, tables and embedding: no broker", lambda w: not w.needs_broker),
}

# Names that scripts may still use, and the workloads that measure the same now.
FORMER_NAMES = {
    "copy-5k": "latency-copy-10k",
    "copy-50k": "latency-copy-50k",
    "copy-backlog": "copy",
    "totals-backlog": "tumbling",
    "totals-10k": "latency-count-10k",
}

QUICK_ENGINES = (HEADRACE, "flink", COPY_LOOP, CONSUME_LOOP)
# The usual value, and that of --quick, which warms a JVM up for just as long, to stay fair.
DEFAULTS = {"repeats": (3, 1), "seconds": (5.0, 3.0), "broker_warm_up": (40.0, 15.0)}


def workload_names(text: str) -> list[str]:
    known = [workload.name for workload in (*WORKLOADS, *OWN_WORKLOADS)]
    names = []
    for word in map(str.strip, text.split(",")):
        if word in SUITES:
            names += [workload.name for workload in WORKLOADS if SUITES[word][1](workload)]
        elif word in FORMER_NAMES:
            names.append(FORMER_NAMES[word])
        elif matches := fnmatch.filter(known, word):
            names += matches
        else:
            near = difflib.get_close_matches(word, [*known, *SUITES], n=1)
            hint = f'Did you mean "{near[0]}"?' if near else "--list shows them."
            raise argparse.ArgumentTypeError(f'"{word}" matches no workload or suite. {hint}')
    return names


def engine_kinds(text: str) -> list[str]:
    kinds = [kind.strip() for kind in text.split(",")]
    for kind in kinds:
        if kind not in ENGINES:
            raise argparse.ArgumentTypeError(f'"{kind}" is not one of {", ".join(ENGINES)}')
    return kinds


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


def seconds_or_zero(text: str) -> float:
    return 0 if float(text) == 0 else seconds(text)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def setting(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError("must be KEY=VALUE")
    return text


def library_folder(text: str) -> Path:
    # tools/dev says where it has put the current one.
    folder = Path(os.environ.get("HEADRACE_CURRENT_RDKAFKA", text) if text == "current" else text)
    if not (folder / "librdkafka.so.1").is_file():
        raise argparse.ArgumentTypeError(f"{folder} is not a folder that holds librdkafka.so.1")
    return folder.resolve()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        usage="%(prog)s [OPTION...]\n       %(prog)s compare BEFORE.json AFTER.json\n"
        "       %(prog)s report RESULT.json... [--output FOLDER]",
        description="Measures Headrace on real Kafka, sockets, files and tables, beside its peers.",
        epilog="docs/bench.md is the manual.",
        allow_abbrev=False,
    )
    add = parser.add_argument_group("what to measure").add_argument
    add("--quick", action="store_true", help="a few minutes: one run of a few workloads, and Flink")
    add("--list", action="store_true", help="show the suites, and what would run")
    add(
        "--workloads",
        type=workload_names,
        action="extend",
        metavar="A,B",
        help=f"names, patterns such as 'count-*', or suites: {', '.join(SUITES)}",
    )
    add("--engines", type=engine_kinds, action="extend", metavar="A,B", help=", ".join(ENGINES))
    add("--workers", type=counts, default=[None], metavar="N,M", help="Headrace's worker counts")
    add(
        "--conf",
        type=setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for Headrace",
    )
    add("--broker", metavar="ADDRESS", help="use this broker instead of starting one")
    add("--broker-pid", type=count, metavar="PID", help="its process, whose CPU time is then shown")
    add(
        "--librdkafka",
        type=library_folder,
        metavar="current|FOLDER",
        help="for Headrace and the floors, in place of the system's",
    )

    add = parser.add_argument_group("your own pipeline").add_argument
    add("--pipeline", type=existing_file, metavar="FILE", help="from ${input} to ${output}")
    add("--sample", type=existing_file, metavar="FILE", help="its input, a record a line")
    add("--command", help="runs the same job on the engine that you have now")
    add("--rate", type=count, help="records a second, for its latency (default: 10000)")

    add = parser.add_argument_group("how long, and how much").add_argument
    add("--repeats", type=count, help="runs of each engine (default: 3)")
    add("--peer-repeats", type=count, help="fewer runs of each peer, whose runs take longest")
    add("--seconds", type=seconds, help="timed part of a steady load (default: 5)")
    add("--warm-up", type=seconds, default=2.0, help="untimed seconds before it (default: 2)")
    add("--broker-warm-up", type=seconds_or_zero, help="seconds of load first (default: 40)")
    add("--jvm-warm-up", type=seconds_or_zero, help="a peer's untimed CPU-seconds (default: 15)")
    add("--backlog", type=count, help="records to drain (default: by workload)")
    add("--keys", type=key_count, default=10_000_000, help="in large state (default: 10000000)")
    add("--files", type=count, default=100_000, help="the most input files (default: 100000)")

    add = parser.add_argument_group("files and output").add_argument
    add("--build", type=Path, default=BUILD, metavar="FOLDER", help="where the programs are")
    add("--output", type=Path, metavar="FILE", help="the JSON (default: bench.json in the build)")
    add("--details", action="store_true", help="also print every figure of every workload")
    add("--ask-for-broker", action="store_true", help=argparse.SUPPRESS)  # For tools/dev.
    return parser


def _mistake(arguments: argparse.Namespace) -> str | None:
    own_names = {workload.name for workload in OWN_WORKLOADS}
    if (arguments.pipeline is None) != (arguments.sample is None):
        return "--pipeline and --sample go together"
    if arguments.pipeline is None and (arguments.command or arguments.rate):
        return "--command and --rate are for a pipeline of your own: give --pipeline and --sample"
    if arguments.pipeline is None and set(arguments.workloads) <= own_names:
        return "those workloads need --pipeline and --sample"
    if arguments.pipeline and not own_names & set(arguments.workloads):
        return f"--workloads leaves your pipeline out: add {' or '.join(sorted(own_names))}"
    if (arguments.peer_repeats or 0) > arguments.repeats:
        return "--peer-repeats can't be more than --repeats"
    if arguments.output.is_dir() or arguments.output.suffix == ".html":
        return "--output names the JSON file; the page is written beside it"
    if (
        arguments.output.parent not in (arguments.build, BUILD)
        and not arguments.output.parent.is_dir()
    ):
        return f"the folder {arguments.output.parent} does not exist"
    return None


def parse(words: list[str]) -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    parser = _parser()
    arguments = parser.parse_args(words)
    for name, (usual, quick) in DEFAULTS.items():
        if getattr(arguments, name) is None:
            setattr(arguments, name, quick if arguments.quick else usual)
    if arguments.workloads is None:
        names = list(QUICK) if arguments.quick else [workload.name for workload in WORKLOADS]
        arguments.workloads = [w.name for w in OWN_WORKLOADS] if arguments.pipeline else names
    if arguments.engines is None:
        is_narrowed = arguments.quick and not arguments.pipeline
        arguments.engines = list(QUICK_ENGINES if is_narrowed else ENGINES)
    arguments.output = arguments.output or arguments.build / "bench.json"
    if mistake := _mistake(arguments):
        parser.error(mistake)
    return parser, arguments


def settings_from(arguments: argparse.Namespace) -> Settings:
    own = arguments.pipeline and Own(arguments.pipeline, arguments.sample, arguments.command)
    jvm_warm_up = arguments.jvm_warm_up
    return Settings(
        brokers=arguments.broker,
        headrace=arguments.build.resolve() / "headrace",
        load=arguments.build.resolve() / "bench" / "headrace-load",
        conf=arguments.conf,
        seconds=arguments.seconds,
        warm_up_seconds=arguments.warm_up,
        broker_warm_up_seconds=arguments.broker_warm_up,
        jvm_warm_up_cpu_s=Settings.jvm_warm_up_cpu_s if jvm_warm_up is None else jvm_warm_up,
        backlog=arguments.backlog,
        keys=arguments.keys,
        files=arguments.files,
        rate=arguments.rate,
        own=own,
        peer_repeats=arguments.peer_repeats,
        librdkafka=arguments.librdkafka,
        broker_pid=arguments.broker_pid,
    )
