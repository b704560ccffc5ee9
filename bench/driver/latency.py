"""From when each input was due until the first output that reflects it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection as Database

from .checker import database, one_row, view_input, view_recording
from .jobs import Job
from .members import Change
from .processes import BenchError
from .results import Run
from .rig import Metrics

REPORTED = (50, 90, 99, 99.9, 99.99)
CURVE = (0, 10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.8, 99.9, 99.95, 99.98, 99.99)
# An engine is behind if its lowest latency grows by this share of the time that passes.
BEHIND_SHARE = 0.1
# In a shorter run, one pause would look the same.
SHORTEST_JUDGED_S = 2
# After a crash, output is current again once it is no later than this.
CURRENT_US = 1_000_000


@contextmanager
def _delays(job: Job | None, lines: Path, recording: Path, from_us: int) -> Iterator[Database]:
    """A database whose table `delays` has `sent` and `delay_us` for inputs due from then on."""
    with database(recording.parent) as db:
        view_recording(db, recording)
        db.execute(
            f"""CREATE TABLE seen AS
                FROM (SELECT arrival_us, try(value ->> 'k') AS k,
                             try((value ->> 'sent')::BIGINT) AS sent FROM recorded)
                WHERE sent >= {from_us}"""
        )
        reflected = "SELECT sent, min(arrival_us) AS arrival_us FROM seen GROUP BY sent"
        if job and job.gives_updates:
            view_input(db, lines)
            # DuckDB takes the input for tiny, and would join it in quadratic time.
            db.execute("SET asof_loop_join_threshold = 0")
            # An update reflects all earlier inputs of its key, however many it has merged.
            reflected = f"""
                SELECT e.sent, o.arrival_us
                FROM (SELECT k, sent FROM events WHERE sent >= {from_us}) AS e
                ASOF JOIN (SELECT k, sent, min(arrival_us) OVER (PARTITION BY k ORDER BY sent DESC)
                                  AS arrival_us FROM seen) AS o
                  ON e.k = o.k AND e.sent <= o.sent"""
        db.execute(
            f"CREATE TABLE delays AS SELECT sent, arrival_us - sent AS delay_us FROM ({reflected})"
        )
        if one_row(db, "SELECT count(*) FROM delays") == (0,):
            raise BenchError('no output has the field "sent" of a timed record, so none is timed')
        yield db


def summarize(job: Job | None, lines: Path, recording: Path, from_us: int) -> Run:
    with _delays(job, lines, recording, from_us) as db:
        shares = [percent / 100 for percent in CURVE]
        points, max_ms, span_us = one_row(
            db,
            f"""SELECT quantile_disc(delay_us / 1000, {shares}), max(delay_us) / 1000,
                       max(sent) - {from_us} FROM delays""",
        )
        first_us, last_us = one_row(
            db,
            f"""SELECT min(delay_us) FILTER (sent <= {from_us + span_us // 4}),
                       min(delay_us) FILTER (sent >= {from_us + span_us * 3 // 4}) FROM delays""",
        )
    is_judged = span_us >= SHORTEST_JUDGED_S * 1e6 and first_us is not None
    if is_judged and last_us - first_us > BEHIND_SHARE * span_us:
        growth = f"from {first_us / 1000:,.0f} to {last_us / 1000:,.0f} ms"
        return Run(status="behind", problem=f"it did not keep up: its latency grew {growth}")
    curve = dict(zip(CURVE, points, strict=True))
    return Run({f"p{p}_ms": curve[p] for p in REPORTED} | {"max_ms": max_ms}, list(curve.items()))


def recovery(job: Job, lines: Path, recording: Path, killed_us: int) -> Run:
    with _delays(job, lines, recording, killed_us) as db:
        back_us, last_late_us, last_delay_us = one_row(
            db,
            f"""SELECT min(sent + delay_us), max(sent + delay_us) FILTER (delay_us > {CURRENT_US}),
                       arg_max(delay_us, sent) FROM delays""",
        )
    if last_delay_us > CURRENT_US:
        problem = f"its output was still {last_delay_us / 1e6:.1f} s late when the load ended"
        return Run(status="behind", problem=problem)
    return Run({"recovery_ms": ((last_late_us or back_us) - killed_us) / 1000})


def around(
    changes: Sequence[Change], calm_us: int, job: Job, lines: Path, recording: Path, placed: Path
) -> Metrics:
    """The worst latencies around each change, and in the calm from `calm_us` until the first.

    `placed` is a recording of the input, which tells the shard that reads each record.
    """
    with _delays(job, lines, recording, calm_us) as db:
        view_recording(db, placed, "placed")
        db.execute(
            """CREATE TABLE waits AS SELECT sent, delay_us, sent + delay_us AS arrival_us, part
               FROM delays JOIN (SELECT (value ->> 'sent')::BIGINT AS sent, part FROM placed)
               USING (sent)"""
        )

        def worst_ms(rows: str) -> float:
            (delay_us,) = one_row(db, f"SELECT max(delay_us) FROM waits WHERE {rows}")
            if delay_us is None:
                raise BenchError("a stretch of the load has no input to time: raise --seconds")
            return float(delay_us) / 1000

        metrics = {}
        for change in changes:
            during = f"arrival_us >= {change.from_us} AND sent < {change.to_us}"
            has_moved = f"part IN {sorted(change.moved)}"
            metrics[f"{change.name}_moved_ms"] = worst_ms(f"{during} AND {has_moved}")
            metrics[f"{change.name}_stayed_ms"] = worst_ms(f"{during} AND NOT {has_moved}")
        calm = f"arrival_us < {changes[0].from_us}"
        metrics["calm_stayed_ms"] = worst_ms(f"{calm} AND part NOT IN {sorted(changes[0].moved)}")
    return metrics
