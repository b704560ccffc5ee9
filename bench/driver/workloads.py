"""What is measured, on which engines, and what Headrace aims for."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from . import peers

CARDS = 10_000
TABLE_ROWS = 10_000
OWN_JOB = "own"

HEADRACE = "headrace"
COPY_LOOP = "copy-loop"
CONSUME_LOOP = "consume-loop"
RELAY = "relay"
DUCKDB = "duckdb"
DELTA_RS = "delta-rs"
KAFKA_STREAMS = "kafka-streams"
OWN_ENGINE = "yours"
PEERS = (*peers.NAMES, OWN_ENGINE)
ENGINES = (HEADRACE, *PEERS, COPY_LOOP, CONSUME_LOOP, RELAY, DUCKDB, DELTA_RS)

JobMethod = Literal["throughput", "latency", "recovery", "hand-over", "fail-over"]
StateMethod = Literal["follow", "grow", "restore", "checkpoint", "start", "restart"]
LocalMethod = Literal[
    "sockets", "json", "json-files", "table", "files", "commits", "flows", "embedded"
]

# Longer than any run, so that the only checkpoint is that of a clean stop.
HOUR_MS = 3_600_000
# Of a group's members: the least that a broker allows by default.
SESSION_MS = 6000


@dataclass(frozen=True)
class Target:
    """A bound on the median of one of Headrace's metrics, or on its ratio to the floor's."""

    metric: str
    bound: Literal["at most", "at least", "under"]
    limit: float
    relative: bool = False
    above_floor: bool = False  # The bound is on the difference from the floor's.
    against_peer: bool = False  # The bound is on the ratio to the best peer's.

    @property
    def name(self) -> str:
        return f"{self.metric}_to_peer" if self.against_peer else self.metric

    def is_met(self, value: float) -> bool:
        return {
            "at most": value <= self.limit,
            "at least": value >= self.limit,
            "under": value < self.limit,
        }[self.bound]


@dataclass(frozen=True)
class Setup:
    """A way to run Headrace. The counts are shares of `--keys`."""

    name: str = ""
    interval_ms: int = 300_000  # Where state is measured. A job has its workload's.
    held: float = 0  # Keys in the checkpoint from which it starts.
    has_long_log: bool = False  # That checkpoint's log is just short of being rewritten.
    changed: float = 0  # Keys that a measured checkpoint has to write.
    scale: float = 1  # Of the input's full size, for files and tables.
    is_python: bool = False  # The pipeline's Python twin.
    rows_a_push: int = 1  # For a host that embeds it.
    workers: int | None = None  # In place of `--workers`.
    in_group: bool = False


DEFAULTS = Setup()


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    method: JobMethod | StateMethod | LocalMethod
    rate: int = 0  # Records a second, to follow, to grow by, or to send to a socket.
    floor: str | Setup | None = None  # What ratios are taken against.
    targets: tuple[Target, ...] = ()
    setup: Setup = DEFAULTS  # The one that the targets are for.
    others: tuple[Setup, ...] = ()
    measures_idle: bool = False
    job: str = ""  # A file in bench/jobs, or OWN_JOB.
    keys: int = 1000
    key_share: float = 0  # Of `--keys`, in place of `keys`.
    is_skewed: bool = False
    record_bytes: int = 100
    exactly_once: bool = False
    interval_ms: int = 5000
    has_peers: bool = False
    only_peer: str = ""  # In place of all of them.
    partitioned_by: str = ""  # What a group is told of its input.
    repartitions: bool = False  # No engine may rely on how its input is partitioned.
    ladder: str = ""  # Workloads that share this differ only in `rate`, and so make one chart.

    @property
    def is_nexmark(self) -> bool:
        return self.job.startswith("q")

    @property
    def needs_broker(self) -> bool:
        return self.method not in get_args(LocalMethod)


_NEAR_THE_FLOOR = Target("p99_ms", "at most", 1.25, relative=True)
_CHECKPOINTS = Setup(interval_ms=1000, held=1)
_NO_CHECKPOINTS = Setup("no-checkpoints", interval_ms=HOUR_MS, held=1)
_UNDISTURBED = (Target("p99.9_ms", "at most", 2, relative=True),)
_RESTORED = (
    Target("first_output_ms", "at most", 5000),
    Target("peak_memory_mb", "at most", 1000),
    Target("loading_memory_mb", "at most", 1000),
)
_STARTED = (Target("first_output_ms", "at most", 200),)
_NEAR_THE_RELAY = (Target("p99_us", "at most", 100, above_floor=True),)
_PYTHON = Setup("python", is_python=True)
_TENTH = Setup("tenth", scale=0.1)
_IN_PROPORTION = tuple(
    Target(metric, "at most", 10, relative=True) for metric in ("seconds", "peak_memory_mb")
)

_SMALL = Target("peak_memory_mb", "at most", 0.05, against_peer=True)
_NEAR_THE_READER = Target("cpu_us_per_record", "at most", 2.5, relative=True)
_AT_REST = (Target("peak_memory_mb", "at most", 40), Target("idle_cpu_percent", "under", 1))

_TITLES = {
    "copy": "Pass-through",
    "filter": "JSON filter and projection",
    "count": "Count by key",
    "tumbling": "Tumbling windows",
    "sliding": "Sliding windows",
    "dedup": "Deduplication",
    "join": "Join to a table",
    "q0": "Nexmark q0, pass-through",
    "q1": "Nexmark q1, currency conversion",
    "q2": "Nexmark q2, selection",
    "q3": "Nexmark q3, local item suggestion",
    "q5": "Nexmark q5, hot items",
    "q7": "Nexmark q7, highest bid",
    "q8": "Nexmark q8, new users",
    "q11": "Nexmark q11, user sessions",
    "q17": "Nexmark q17, auction statistics",
}
_ONCE: dict[str, Any] = {"exactly_once": True, "interval_ms": 100}


def _times(factor: float) -> Target:
    return Target("records_per_cpu_s", "at least", factor, against_peer=True)


def _throughput(name: str, detail: str, *targets: Target, **fields: Any) -> Workload:
    job = name.partition("-")[0]
    floor = COPY_LOOP if job == "copy" else CONSUME_LOOP
    title = ", ".join(filter(None, [_TITLES[job], detail]))
    return Workload(
        name, title, "throughput", job=job, floor=floor, targets=targets, has_peers=True, **fields
    )


def _latency(job: str, rate: int, exactly_once: bool = False) -> Workload:
    targets: tuple[Target, ...] = ()
    measures_idle = (job, rate, exactly_once) == ("count", 10_000, False)
    if exactly_once:
        targets = (Target("p99_ms", "at most", 1, against_peer=True),)
    elif rate in (10_000, 50_000):
        targets = (Target("p99_ms", "at most", 0.5, against_peer=True), _NEAR_THE_FLOOR, _SMALL)
    return Workload(
        name=f"latency-{job}{'-exactly-once' if exactly_once else ''}-{rate // 1000}k",
        title=f"{_TITLES[job]}{', exactly once,' if exactly_once else ''} at {rate:,} records/s",
        method="latency",
        job=job,
        rate=rate,
        keys=TABLE_ROWS if job == "join" else 1000,
        floor=COPY_LOOP,
        targets=targets + (_AT_REST if measures_idle else ()),
        measures_idle=measures_idle,
        ladder=_TITLES[job] if job in ("copy", "count") and not exactly_once else "",
        has_peers=True,
        **(_ONCE if exactly_once else {}),
    )


_MEMBER = Setup(in_group=True)
_PLAIN = Setup("plain")
_DECLARED: dict[str, Any] = {"partitioned_by": "k"}
_BESIDE_STREAMS: dict[str, Any] = {"repartitions": True, "only_peer": KAFKA_STREAMS}
_NEAR_A_PLAIN_RUN = Target("records_per_cpu_s", "at least", 0.9, relative=True)


def _group(name: str, detail: str, method: JobMethod, *targets: Target, **fields: Any) -> Workload:
    """A group of one has a plain run as its floor."""
    fields = {
        "job": "count",
        "floor": _PLAIN if method in ("throughput", "latency") else None,
    } | fields
    how = "repartitioned" if fields.get("repartitions") else "not repartitioned"
    title = f"{_TITLES[fields['job']]} in a group, {how}{detail}"
    return Workload(f"group-{name}", title, method, targets=targets, setup=_MEMBER, **fields)


def _changes_of_members(prefix: str, **fields: Any) -> tuple[Workload, ...]:
    fields |= {"rate": 10_000, "key_share": 0.1}
    clean = Target("pause_ms", "at most", 2000)
    crash = Target("pause_ms", "at most", SESSION_MS + 2000)
    return (
        _group(
            f"{prefix}hand-over", ", as a member joins and leaves", "hand-over", clean, **fields
        ),
        _group(f"{prefix}crash", ", as a member is killed", "fail-over", crash, **fields),
    )


_GROUPS = (
    _group("filter", "", "throughput", _NEAR_A_PLAIN_RUN, job="filter"),
    _group("count-1k", ", few keys", "throughput", _NEAR_A_PLAIN_RUN, **_DECLARED),
    _group("shuffle-count-1k", ", few keys", "throughput", _times(3), **_BESIDE_STREAMS),
    _group(
        "shuffle-count-1m", ", many keys", "throughput", _times(3), key_share=0.1, **_BESIDE_STREAMS
    ),
    _group("shuffle-dedup", "", "throughput", _times(3), job="dedup", **_BESIDE_STREAMS),
    _group("latency", ", at 10,000 records/s", "latency", rate=10_000, **_DECLARED),
    _group("shuffle-latency", ", at 10,000 records/s", "latency", rate=10_000, repartitions=True),
    *_changes_of_members("", **_DECLARED),
    *_changes_of_members("shuffle-", repartitions=True),
)

_LADDER = (1_000, 10_000, 50_000, 100_000, 200_000)
_WITH_THE_LOOP = Target("records_per_s", "at least", 0.8, relative=True)

WORKLOADS = (
    *(_latency(job, rate) for job in ("copy", "count") for rate in _LADDER),
    *(_latency(job, rate) for job in ("filter", "join") for rate in (10_000, 50_000)),
    *(_latency(job, rate, True) for job in ("copy", "count") for rate in (10_000, 50_000)),
    _throughput("copy", "", _times(2), _WITH_THE_LOOP),
    _throughput("copy-1kb", "records of 1 KB", _times(2), record_bytes=1000),
    _throughput("filter", ""),
    _throughput("filter-1kb", "records of 1 KB", record_bytes=1000),
    _throughput("count-1k", "few keys", _times(5), _SMALL),
    _throughput("count-1k-skewed", "few keys, skewed", _times(5), _SMALL, is_skewed=True),
    _throughput("count-1k-1kb", "few keys, records of 1 KB", _times(5), record_bytes=1000),
    _throughput("count-10m", "many keys", _times(5), key_share=1),
    _throughput("count-10m-skewed", "many keys, skewed", _times(5), key_share=1, is_skewed=True),
    _throughput("tumbling", "", _times(5), _NEAR_THE_READER, keys=10_000),
    _throughput("sliding", "", _times(5), keys=10_000),
    _throughput("dedup", "", _times(5)),
    _throughput("join", "", _times(5), keys=TABLE_ROWS),
    _throughput("copy-exactly-once", "exactly once", _times(3), **_ONCE),
    _throughput("count-exactly-once", "exactly once", _times(3), **_ONCE),
    *(_throughput(job, "") for job in _TITLES if job.startswith("q")),
    Workload(
        name="recovery",
        title="Count by key at 10,000 records/s, killed and started again",
        method="recovery",
        job="count",
        rate=10_000,
        key_share=0.1,
        has_peers=True,
    ),
    *_GROUPS,
    Workload(
        name="totals-python",
        title="Tumbling windows, declared in Python",
        method="throughput",
        job="tumbling",
        keys=10_000,
        floor=Setup("sql"),
        targets=(Target("cpu_us_per_record", "at most", 1.05, relative=True),),
        setup=_PYTHON,
    ),
    Workload(
        name="keys-restore",
        title="Restoring large state",
        method="restore",
        targets=_RESTORED,
        setup=Setup(held=1),
    ),
    Workload(
        name="keys-restore-worst",
        title="Restoring large state from a log that is about to be rewritten",
        method="restore",
        targets=_RESTORED,
        setup=Setup(held=1, has_long_log=True),
    ),
    Workload(
        name="keys-checkpoint",
        title="One checkpoint, by keys held and keys changed",
        method="checkpoint",
        floor=Setup("few-held", held=0.01, changed=0.001),
        setup=Setup(held=1, changed=0.001),
        others=(Setup("more-changed", held=1, changed=0.01),),
    ),
    Workload(
        name="keys-held",
        title="Large state at 50,000 records/s, with a checkpoint each second",
        method="follow",
        rate=50_000,
        floor=_NO_CHECKPOINTS,
        targets=_UNDISTURBED,
        setup=_CHECKPOINTS,
    ),
    Workload(
        name="keys-growing",
        title="Large state that gains 50,000 keys/s, with a checkpoint each second",
        method="grow",
        rate=50_000,
        floor=_NO_CHECKPOINTS,
        targets=_UNDISTURBED,
        setup=_CHECKPOINTS,
    ),
    Workload(
        name="start",
        title="A first start",
        method="start",
        targets=_STARTED,
    ),
    Workload(
        name="start-python",
        title="A first start of a pipeline that is declared in Python",
        method="start",
        floor=Setup("sql"),
        targets=(Target("first_output_ms", "at most", 500),),
        setup=_PYTHON,
    ),
    Workload(
        name="restart",
        title="A restart from a small checkpoint",
        method="restart",
        targets=_STARTED,
    ),
    Workload(
        name="embedded-rows",
        title="A keyed count in a host that steps it, from a row's push to its callback",
        method="embedded",
        targets=(Target("p99_ns", "at most", 2000),),
    ),
    Workload(
        name="embedded-batches",
        title="The same on Arrow batches, each answered before the next",
        method="embedded",
        targets=(Target("records_per_cpu_s", "at least", 100e6),),
        setup=Setup("65536-rows", rows_a_push=65536),
        others=(Setup("8192-rows", rows_a_push=8192), Setup("1024-rows", rows_a_push=1024)),
    ),
    Workload(
        name="socket-1k",
        title="Socket to socket through a keyed count at 1,000 lines/s",
        method="sockets",
        rate=1_000,
        floor=RELAY,
        targets=_NEAR_THE_RELAY,
    ),
    Workload(
        name="socket-20k",
        title="Socket to socket through a keyed count at 20,000 lines/s",
        method="sockets",
        rate=20_000,
        floor=RELAY,
        targets=_NEAR_THE_RELAY,
    ),
    Workload(
        name="socket-flood",
        title="Socket to socket through a keyed count, as fast as it goes",
        method="sockets",
    ),
    Workload(
        name="json-totals",
        title="A file of JSON lines to a windowed aggregate",
        method="json",
        floor=DUCKDB,
        targets=(Target("cpu_s", "at most", 0.7, relative=True),),
    ),
    Workload(
        name="json-growth",
        title="The same, by the file's size",
        method="json",
        floor=_TENTH,
        targets=(Target("peak_memory_mb", "at most", 1.2, relative=True),),
    ),
    Workload(
        name="two-workers",
        title="Files of JSON lines to a windowed aggregate, on two workers and on one",
        method="json-files",
        floor=Setup("one-worker", workers=1),
        targets=(Target("records_per_s", "at least", 1.7, relative=True),),
        setup=Setup(workers=2),
    ),
    Workload(
        name="table-write",
        title="A Parquet file to a Delta table",
        method="table",
        floor=DELTA_RS,
        targets=(Target("records_per_s", "at least", 1, relative=True),),
    ),
    Workload(
        name="many-files",
        title="Input files into a table, by their number",
        method="files",
        floor=_TENTH,
        targets=_IN_PROPORTION,
    ),
    Workload(
        name="many-commits",
        title="Commits to a table, by their number",
        method="commits",
        floor=_TENTH,
        targets=_IN_PROPORTION,
    ),
    Workload(
        name="many-flows",
        title="Flows in one pipeline, each into a table, by their number",
        method="flows",
        floor=_TENTH,
        targets=_IN_PROPORTION,
    ),
)

OWN_WORKLOADS = (
    Workload(
        name="own-throughput",
        title="Your pipeline, draining a backlog",
        method="throughput",
        job=OWN_JOB,
        floor=COPY_LOOP,
    ),
    Workload(
        name="own-latency",
        title="Your pipeline under a steady load",
        method="latency",
        job=OWN_JOB,
        rate=10_000,
        floor=COPY_LOOP,
    ),
)

QUICK = ("latency-count-10k", "latency-count-50k", "copy", "count-1k")
