"""What each metric is called, and how its values are spelt."""

import statistics
from collections import Counter
from collections.abc import Sequence

from ..results import MORE_IS_BETTER, Results
from ..rig import Engine
from ..workloads import HEADRACE, OWN_JOB, Target

# Each metric's name and unit, in the order of a table's rows.
METRICS = {
    "size": ("Size", ""),
    "seconds": ("Time", "s"),
    "cpu_s": ("CPU", "s"),
    "table_mb": ("Table", "MB"),
    "keys_held": ("Keys held", ""),
    "keys_changed": ("Keys changed", ""),
    "log_mb": ("State log", "MB"),
    "checkpoint_kb": ("Checkpoint", "kB"),
    "checkpoint_cpu_ms": ("Checkpoint's CPU", "ms"),
    "first_output_ms": ("Start to first output", "ms"),
    **{
        f"p{percent}_{suffix}": (f"p{percent} latency", unit)
        for suffix, unit in [("ms", "ms"), ("us", "µs"), ("ns", "ns")]
        for percent in (50, 90, 99, 99.9, 99.99)
    },
    "max_ms": ("Longest latency", "ms"),
    "records_per_s": ("Records a second", ""),
    "records_per_cpu_s": ("Records a CPU-second", ""),
    "longest_gap_ms": ("Longest gap", "ms"),
    "cpu_us_per_record": ("CPU a record", "µs"),
    "broker_cpu_us_per_record": ("Broker's CPU a record", "µs"),
    "repartitioned_bytes_per_record": ("Repartition topic's bytes a record", ""),
    "wake_ups_per_record": ("Wake-ups a record", ""),
    "records": ("Records read", ""),
    "outputs": ("Records written", ""),
    "duplicates": ("Duplicates", ""),
    "overcounted_keys": ("Keys counted too high after a crash", ""),
    "peak_memory_mb": ("Peak memory", "MB"),
    "loading_memory_mb": ("Peak memory while loading", "MB"),
    "idle_cpu_percent": ("Idle CPU", "% of a core"),
    "start_ms": ("Start-up", "ms"),
    "recovery_ms": ("Recovery", "ms"),
    "pause_ms": ("Longest pause of a moved shard", "ms"),
    **{
        f"{change}_{shards}_ms": (f"Worst latency at a {change}, shards that {shards}", "ms")
        for change in ("join", "leave", "crash")
        for shards in ("moved", "stayed")
    },
    "calm_stayed_ms": ("Worst latency in the calm, shards that stayed", "ms"),
    "warm_up_cpu_s": ("CPU spent on warming up", "s"),
    "compiler_cpu_percent": ("JIT compiler's share of the CPU", "%"),
    "sender_p99_ms": ("p99 of the sender's own delay", "ms"),
}
# Those that can stand for a whole workload, the most telling first.
HEADLINES = (
    *("p99_ms", "p99_us", "p99_ns", "p99.9_ms", "recovery_ms", "pause_ms", "first_output_ms"),
    *("checkpoint_kb", "records_per_cpu_s", "records_per_s", "cpu_us_per_record", "cpu_s"),
    *("seconds", "peak_memory_mb"),
)
TROUBLES = {"wrong": "WRONG OUTPUT", "failed": "FAILED", "behind": "fell behind"}


def printable(text: str) -> str:
    """One line that neither a terminal nor an XML parser takes for anything but text."""
    return "".join(c if c.isprintable() else " " for c in text)


def name(metric: str) -> str:
    return METRICS[metric][0] if metric in METRICS else metric


def label(metric: str) -> str:
    return ", ".join(filter(None, METRICS.get(metric, (metric,))))


def heading(metric: str) -> str:
    return f"{label(metric)} ({'more' if metric in MORE_IS_BETTER else 'less'} is better)"


def number(value: float) -> str:
    """Three significant digits, which is more than any run repeats."""
    value = float(f"{value:.3g}")
    for size, suffix, least in [(1e9, "G", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4)]:
        if abs(value) >= least:
            return f"{value / size:g}{suffix}"
    return f"{value:,g}"


def named(metric: str, value: float) -> str:
    words, unit = METRICS.get(metric, (metric, ""))
    return f"{words} {number(value)} {unit}".rstrip()


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{number(ratio)}x"


def with_spread(values: Sequence[float]) -> str:
    """The median, and half the distance from the lowest to the highest as a share of it."""
    median = statistics.median(values)
    if len(values) == 1 or median == 0:
        return number(median)
    return f"{number(median)} ±{(max(values) - min(values)) / 2 / median:.0%}"


def with_range(values: Sequence[float]) -> str:
    low, high = number(min(values)), number(max(values))
    return number(statistics.median(values)) + ("" if low == high else f" ({low} to {high})")


def metrics_of(results: Results) -> list[str]:
    found = {metric for runs in results.runs.values() for run in runs for metric in run.metrics}
    return [metric for metric in METRICS if metric in found] + sorted(found - METRICS.keys())


def headline(results: Results) -> str:
    workload = results.workload
    among = [target.metric for target in workload.targets] or metrics_of(results)
    usual = "p99_ms" if workload.rate else "records_per_cpu_s"
    return next((metric for metric in HEADLINES if metric in among), usual)


def engines_of(results: Results) -> list[Engine]:
    """All that were asked to run the workload, Headrace first."""
    return sorted([*results.runs, *results.refusals], key=lambda engine: engine.kind != HEADRACE)


def trouble(results: Results, engine: Engine) -> str:
    """The worst that happened in an engine's runs, if anything did."""
    if engine in results.refusals:
        return "unsupported"
    runs = results.runs.get(engine, [])
    counts = Counter[str](run.status for run in runs)
    for status, words in TROUBLES.items():
        if count := counts[status]:
            return words if count == len(runs) else f"{words} in {count} of {len(runs)}"
    return "" if runs else "not run"


def is_troubled(results: Results, engine: Engine) -> bool:
    return any(run.status != "ok" for run in results.runs.get(engine, []))


def verdicts(results: Results, engine: Engine) -> dict[str, bool]:
    """No speed makes up for a run that failed, fell behind or was wrong."""
    if is_troubled(results, engine):
        return {target.name: False for target in results.targets(engine)}
    return results.verdicts(engine)


def setup_of(results: Results, engine: Engine) -> dict[str, object]:
    """An engine's version and settings on a workload, as one flat table."""
    about = dict(results.engines.get(engine, {}))
    if isinstance(about.get("settings"), dict):
        about |= about.pop("settings")
    if engine.kind == HEADRACE:
        about["workers"] = engine.workers
        about |= {key: value for key, value in vars(engine.setup).items() if value}
        if (workload := results.workload).job not in ("", OWN_JOB):
            about |= {"interval_ms": workload.interval_ms, "exactly_once": workload.exactly_once}
    return about


def aim(target: Target) -> str:
    """Such as "at most 0.5x the best peer's"."""
    if target.against_peer or target.relative:
        whose = "best peer" if target.against_peer else "floor"
        return f"{target.bound} {target.limit:g}x the {whose}'s"
    above = " above the floor's" if target.above_floor else ""
    return f"{target.bound} {number(target.limit)}{above}"
