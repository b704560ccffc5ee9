"""Every aggregate function gives its batch result when its state is stored and restored."""

import json
import random
import re
from pathlib import Path

import pytest

from support.storage import put_rows
from support.tables import json_files

SCHEMA = "id INT, k STRING, n INT, x DOUBLE, s STRING, ts TIMESTAMP"
LAST = "last"  # The key of the row that closes all the others' windows.

OF_NUMBER = (
    "count sum avg mean try_sum try_avg min max bit_and bit_or bit_xor median mode var_pop "
    "var_samp variance std stddev stddev_pop stddev_samp skewness kurtosis approx_count_distinct"
)
OF_PAIR = (
    "corr covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope "
    "regr_sxx regr_sxy regr_syy"
)
# The parts of a window are merged in no promised order.
BY_ARRIVAL = ("first", "any_value", "last", "listagg")
CALLS = [
    *(f"{name}(n)" for name in OF_NUMBER.split()),
    *(f"{name}(DISTINCT n)" for name in ["count", "sum", "stddev", "kurtosis", "median"]),
    *(f"{name}(x, id)" for name in OF_PAIR.split()),
    *(f"{name}(n > 0)" for name in ["any", "some", "every", "bool_and", "bool_or", "count_if"]),
    *(f"{name}(s)" for name in ["first", "first_value", "any_value", "last", "listagg"]),
    *(f"sort_array({name}(s))" for name in ["collect_list", "array_agg", "collect_set"]),
    *(f"{name}(n, array(0.1, 0.8))" for name in ["percentile", "percentile_approx"]),
    *(f"percentile_{name}(0.3) WITHIN GROUP (ORDER BY n DESC)" for name in ["cont", "disc"]),
    "approx_percentile(ts, 0.5)",
    "last_value(n) IGNORE NULLS",
    "max_by(struct(n, s), x)",
    "min_by(s, x)",
    "count(DISTINCT n, s) FILTER (WHERE x > 0.5)",
    "string_agg(DISTINCT s, ',') WITHIN GROUP (ORDER BY s DESC)",
    "try_sum(if(id < 20, 9223372036854775807, 0))",
]
ITEMS = ", ".join(f"{call} AS c{i}" for i, call in enumerate(CALLS))
GROUPINGS = {
    "keys": ("UPDATE", "k", "k"),
    "rollup": ("UPDATE", "k, grouping(k) AS part", "ROLLUP (k)"),
    "sessions": ("INSERT", "k, session_window.start AS part", "session_window(ts, '9 seconds'), k"),
    "sliding": ("INSERT", "k, window.start AS part", "window(ts, '3 minutes', '1 minute'), k"),
}


def test_every_aggregate_is_tried():
    reference = (Path(__file__).parents[2] / "docs/functions.md").read_text()
    listed = set(re.findall(r"^\| `(\w+)\(", reference.split("\n## Aggregates\n")[1], re.MULTILINE))
    assert len(listed) > 50
    assert listed <= set(re.findall(r"(\w+)\(", ITEMS))


def by_group(rows):
    return {(row.get("k"), row.get("part")): row for row in rows if row.get("k") != LAST}


def test_results_survive_restarts(headrace):
    def query(stream, keys, grouping):
        source = json_files("in", SCHEMA, stream)
        watermark = "WATERMARK ts DELAY OF INTERVAL 1 SECOND"
        return f"SELECT {keys}, {ITEMS} FROM {source} {watermark} GROUP BY {grouping}"

    pipeline = ";\n".join(
        f"CREATE SINK `{name}` USING json OPTIONS (path = '{name}');"
        f"CREATE FLOW to_{name} AS {verb} INTO `{name}` {query(True, *rest)}"
        for name, (verb, *rest) in GROUPINGS.items()
    )
    rng = random.Random(1)
    rows = [
        {
            "id": i,
            "k": "ab"[i % 2],
            "n": rng.choice([None, *range(-5, 30)]),
            "x": rng.random(),
            "s": rng.choice([None, "", "é", "a\0b", *"pqrstuvw"]),
            "ts": f"2024-01-01T00:{i // 60:02}:{i % 60:02}Z",
        }
        for i in range(240)
    ]
    pieces = [
        rows[:3],
        rows[3:100],
        rows[100:],
        [{"k": LAST, "id": 0, "ts": "2024-01-02T00:00:00Z"}],
    ]
    for number, piece in enumerate(pieces):
        put_rows(headrace.folder / f"in/{number}.json", piece)
        headrace.run_pipeline(pipeline, "--workers", number % 3 + 1)

    for name, (verb, *rest) in GROUPINGS.items():
        files = sorted((headrace.folder / name).glob("part-*.json"))
        got = by_group(json.loads(line) for file in files for line in file.read_text().splitlines())
        wanted = by_group(headrace.sql(query(False, *rest), "--workers", 1))
        assert len(wanted) >= 2
        assert got.keys() == wanted.keys()
        for group, row in wanted.items():
            for i, call in enumerate(CALLS):
                if verb == "INSERT" and call.startswith(BY_ARRIVAL):
                    continue
                value = row.get(f"c{i}")
                close = pytest.approx(value) if isinstance(value, float) else value
                assert got[group].get(f"c{i}") == close, (name, group, call)


def test_a_large_total_is_given_once(headrace):
    assert headrace.sql("SELECT count(DISTINCT id) AS n FROM range(100000)") == [{"n": 100000}]
