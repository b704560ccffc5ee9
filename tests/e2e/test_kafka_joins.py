"""Joins of two Kafka topics, under both triggers, across a crash."""

import json
import random

import pytest

from support import Record, wait_until
from support.kafka_sql import every, read_kafka

START_S = 1_700_000_000
REACH_S = 5
KINDS = ["INNER", "LEFT", "RIGHT", "FULL", "SEMI"]
PARTITIONS = 2


def pipeline(kafka, topics, real_time):
    a, b = (
        "(SELECT p.* FROM (SELECT from_json(CAST(value AS STRING), 'k INT, n INT, ts TIMESTAMP') p "
        f"FROM STREAM {read_kafka(kafka.address, subscribe=topic, startingOffsets='earliest')})) "
        "WATERMARK ts DELAY OF INTERVAL 1 SECOND"
        for topic in topics
    )
    return "".join(
        f"CREATE SINK to_{kind} USING json OPTIONS (path = '{kind}');\n"
        f"CREATE FLOW join_{kind} {every('100 ms', real_time)} AS INSERT INTO to_{kind} "
        f"SELECT a.n{'' if kind == 'SEMI' else ', b.n AS m'} FROM {a} a {kind} JOIN {b} b "
        f"ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL {REACH_S} SECONDS;\n"
        for kind in KINDS
    )


def expected(kind, left, right):
    """Pairs of row numbers, with 0 for a missing side."""
    pairs = [
        (a["n"], b["n"])
        for a in left
        for b in right
        if a["k"] is not None and a["k"] == b["k"] and 0 <= b["ts"] - a["ts"] <= REACH_S
    ]
    matched = {n for n, _ in pairs}, {m for _, m in pairs}
    if kind == "SEMI":
        return sorted((n, 0) for n in matched[0])
    if kind in ("LEFT", "FULL"):
        pairs += [(a["n"], 0) for a in left if a["n"] not in matched[0]]
    if kind in ("RIGHT", "FULL"):
        pairs += [(0, b["n"]) for b in right if b["n"] not in matched[1]]
    return sorted(pairs)


def written(headrace, kind):
    files = (headrace.folder / kind).glob("part-*.json")
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return sorted((row.get("n", 0), row.get("m", 0)) for row in rows if -1 not in row.values())


@pytest.mark.parametrize("real_time", [True, False], ids=["real-time", "micro-batch"])
def test_each_kind_of_join_writes_each_row_once_across_a_crash(headrace, kafka, real_time):
    chance = random.Random(1)
    topics = [kafka.topic(PARTITIONS) for _ in "ab"]
    sides = [
        [{"k": chance.choice([None, *range(12)]), "n": n, "ts": START_S + n} for n in range(1, 401)]
        for _ in topics
    ]
    sql = pipeline(kafka, topics, real_time)

    def send(side, rows):
        records = [Record(row, partition=i % PARTITIONS) for i, row in enumerate(rows)]
        kafka.produce(topics[side], records)

    def start(workers):
        conf = {"headrace.idleTimeout": "1 hour"}
        return headrace.start_pipeline(sql, "--continuous", "--workers", workers, conf=conf)

    send(0, sides[0][:250])
    send(1, sides[1][:100])
    process = start(3)
    wait_until(lambda: any(m == 0 for _, m in written(headrace, "FULL")), "an unmatched row")
    send(1, sides[1][100:300])
    process.kill()

    process = start(2)
    for side, sent in enumerate([250, 300]):
        closing = [{"k": None, "n": -1, "ts": START_S + 1000}] * PARTITIONS
        send(side, sides[side][sent:] + closing)
    wanted = {kind: expected(kind, *sides) for kind in KINDS}
    wait_until(
        lambda: all(len(written(headrace, kind)) >= len(wanted[kind]) for kind in KINDS), "all rows"
    )
    process.stop()
    assert {kind: written(headrace, kind) for kind in KINDS} == wanted
