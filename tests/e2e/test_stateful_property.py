"""Without late rows, a stateful query gives its batch result, however its stream is run.

Each seed makes two inputs, and feeds them in random pieces to all the queries, through runs with
random triggers, batch sizes and numbers of workers, some of which are killed.
"""

import json
import os
import random
from datetime import UTC, datetime, timedelta

import pytest

from support import wait_until
from support.storage import put_rows, statuses
from support.tables import in_any_order, json_files

FIRST_SEED = int(os.environ.get("HEADRACE_SEED", "1"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("HEADRACE_SEED_COUNT", "2")))
SCHEMA = "id INT, k STRING, n INT, ts TIMESTAMP"
DELAY_S = 20
LAST = "last"  # The key of the row that closes all the others' windows.

TOTALS = (
    "count(*) c, sum(n) s, min(n) lo, max(ts) hi, count(DISTINCT n) d, approx_count_distinct(id) e,"
    "sort_array(collect_list(n)) l, max_by(id, id) m, bool_or(n > 5) b, median(n) p"
)
NEAR = "a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL 3 SECONDS AND a.ts + INTERVAL 7 SECONDS"
PAIRS = "SELECT coalesce(a.k, b.k) k, a.id, b.id other, a.ts FROM {a} a %s JOIN {b} b ON " + NEAR
MINUTES = "SELECT window w, k, sum(n) n FROM {a} GROUP BY window(ts, '10 seconds'), k"
BOTH = "(SELECT * FROM {a} UNION ALL SELECT * FROM {b})"

APPENDS = {
    "tumbling": f"SELECT window, k, {TOTALS} FROM {{a}} GROUP BY window(ts, '30 seconds'), k",
    "sliding": f"SELECT window, k, {TOTALS} FROM {{a}} "
    "GROUP BY window(ts, '1 minute', '7 seconds'), k",
    "instants": "SELECT ts, k, count(*) c FROM {a} GROUP BY ts, k",
    "sessions": f"SELECT session_window, k, {TOTALS} FROM {{a}} "
    "GROUP BY session_window(ts, '4 seconds'), k",
    "distinct": "SELECT DISTINCT k, ts FROM {a}",
    "first_ever": "SELECT DISTINCT ON (id) * FROM {a}",
    "first_within": "SELECT DISTINCT ON (id) WITHIN WATERMARK * FROM {a}",
    **{f"{kind}_join": PAIRS % kind for kind in ["inner", "left", "right", "full"]},
    "semi_join": f"SELECT * FROM {{a}} a LEFT SEMI JOIN {{b}} b ON {NEAR} AND a.n < b.n",
    "same_time": "SELECT a.k, a.id, b.id other FROM {a} a "
    "LEFT JOIN {b} b ON a.ts = b.ts AND a.k <=> b.k",
    "lookup": "SELECT k, id, label FROM {a} "
    "LEFT JOIN VALUES (1, 'x'), (1, 'y'), (2, 'z') t(n, label) USING (n)",
    "united": f"SELECT window, k, sum(n) s FROM {BOTH} GROUP BY window(ts, '30 seconds'), k",
    "exploded": "SELECT window, k, x, count(*) c FROM {a} "
    "LATERAL VIEW explode(sequence(0, n)) AS x GROUP BY window(ts, '1 minute'), k, x",
    "two_windows": f"SELECT window, k, max(n) m FROM ({MINUTES}) GROUP BY window(w, '1 minute'), k",
    "distinct_then_window": "SELECT window, k, sum(n) s FROM (SELECT DISTINCT * FROM {a}) "
    "GROUP BY window(ts, '1 minute'), k",
    "join_then_window": f"SELECT window, k, count(other) c, count(*) d FROM ({PAIRS % 'left'}) "
    "GROUP BY window(ts, '30 seconds'), k",
    "windows_joined": f"SELECT w, k, a.n, b.n other FROM ({MINUTES}) a "
    f"JOIN ({MINUTES.replace('{a}', '{b}')}) b USING (w, k)",
}
# Their keys are the columns `k` and `window`.
UPDATES = {
    "totals": f"SELECT k, {TOTALS} FROM {BOTH} GROUP BY k",
    "moving": "SELECT window, k, sum(n) s FROM {a} "
    "GROUP BY window(ts, '20 seconds', '5 seconds'), k",
    "distinct_totals": "SELECT k, count(*) c FROM (SELECT DISTINCT ON (id) * FROM {a}) GROUP BY k",
}
QUERIES = APPENDS | UPDATES


def make_rows(rng, count):
    """In order of time, give or take less than the delay. Some rows come twice."""
    start = datetime(2024, 1, 1, tzinfo=UTC)
    rows, now_s = [], 0
    for id_ in range(count):
        now_s += rng.choice([0, 0, 1, 1, 2, 9])
        time = start + timedelta(seconds=now_s - rng.randrange(DELAY_S // 2))
        key, n = rng.choice(["a", "b", "c", "", None]), rng.choice([*range(8), None])
        rows += [{"id": id_, "k": key, "n": n, "ts": time.isoformat()}] * rng.choice([1, 1, 1, 2])
    return rows


def pipeline(streams, options=""):
    watermark = f"WATERMARK ts DELAY OF INTERVAL {DELAY_S} SECONDS"
    sources = {
        name: f"(SELECT * FROM {json_files(name, SCHEMA, streams, options)} {watermark})"
        for name in "ab"
    }
    folder = "streamed" if streams else "batch"
    statements = []
    for name, query in QUERIES.items():
        verb = "INSERT ONCE" if not streams else "UPDATE" if name in UPDATES else "INSERT"
        statements += [
            f"CREATE SINK `{name}` USING json OPTIONS (path = '{folder}/{name}')",
            f"CREATE FLOW `to_{name}` AS {verb} INTO `{name}` {query.format(**sources)}",
        ]
    return ";\n".join(statements)


def results(folder):
    found = {}
    for name in QUERIES:
        files = sorted((folder / name).glob("part-*.json"))
        rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        if name in UPDATES:
            rows = list({(row.get("k"), str(row.get("window"))): row for row in rows}.values())
        found[name] = in_any_order([row for row in rows if row.get("k") != LAST])
    return found


def run_once(headrace, rng, until=None):
    """A continuous run ends when `until` holds; or else is ended at some checkpoint."""
    options = rng.choice(["", ", maxFilesPerTrigger => 1", ", maxFilesPerTrigger => 2"])
    arguments = [pipeline(True, options), "--workers", rng.randint(1, 3)]
    trigger = rng.choice([None, "MicroBatch", "RealTime"])
    if trigger is None:
        headrace.run_pipeline(*arguments)
        return
    conf = {"pipelines.trigger": trigger, "pipelines.trigger.interval": "50 ms"}
    conf["headrace.idleTimeout"] = "1 hour"  # Passing an idle stream would make its rows late.
    process = headrace.start_pipeline(*arguments, "--continuous", conf=conf)
    if until is not None:
        wait_until(lambda: until() or not process.running, "the batch's result")
    else:
        statuses(headrace)
    (process.stop if until is not None or rng.random() < 0.5 else process.kill)()


@pytest.mark.parametrize("seed", SEEDS)
def test_streams_give_the_batch_result(headrace, seed):
    rng = random.Random(seed)
    inputs = {name: make_rows(rng, 200) for name in "ab"}
    files = 0
    while any(inputs.values()):
        for name, rows in inputs.items():
            for _ in range(rng.randrange(4)):
                count = rng.randint(1, 70)
                files += 1
                put_rows(headrace.folder / name / f"{files:04}.json", rows[:count])
                del rows[:count]
        if any(inputs.values()):
            run_once(headrace, rng)
    for name in inputs:
        last = {"id": -1, "k": LAST, "n": 0, "ts": "2024-02-01T00:00:00Z"}
        put_rows(headrace.folder / name / "9999.json", [last])

    headrace.run_pipeline(pipeline(False), "--storage", "batch-storage")
    wanted = results(headrace.folder / "batch")
    assert all(wanted.values())
    streamed = headrace.folder / "streamed"
    run_once(headrace, rng, until=lambda: results(streamed) == wanted)
    assert results(streamed) == wanted
    assert {name: flow["late_rows"] for name, flow in statuses(headrace).items()} == {
        f"to_{name}": 0 for name in QUERIES
    }
