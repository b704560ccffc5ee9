"""A loaded group grows and shrinks through kills and a freeze, beside one undisturbed process."""

import json
import os
import random
import signal
import threading
import time
from collections import Counter

import pytest

from support import Record, wait_until
from support.group import SESSION_S, Group
from support.kafka_sql import every, read_kafka

ROUNDS = int(os.environ.get("HEADRACE_ROUNDS", "1"))
SEED = int(os.environ.get("HEADRACE_SEED", "1"))
PARTITIONS = 4
END_MS = int(time.time()) * 1000
START_MS = END_MS - 12 * 3600 * 1000
KEYS = [f"k{i}" for i in range(23)]

EVENTS = """(SELECT CAST(key AS STRING) AS k, CAST(CAST(value AS STRING) AS BIGINT) AS i,
                    timestamp AS ts FROM STREAM {read}) WATERMARK ts DELAY OF INTERVAL 1 SECOND"""
WINDOWS = """SELECT unix_millis(window.start) AS at, k, count(*) AS n, sum(i) AS total,
                    sort_array(collect_set(i % 5)) AS kinds
             FROM {events} GROUP BY window(ts, {sizes}), k"""
DECLARED = "OPTIONS ('headrace.partitionedBy' = 'k', "
# Name: trigger, verb and query.
FLOWS = {
    "copy": (every("100 ms"), "INSERT", "SELECT i FROM {events}"),
    "windows": (every("100 ms"), "INSERT", WINDOWS.replace("{sizes}", "'500 milliseconds'")),
    "sliding": (
        every("200 ms", real_time=False),
        "INSERT",
        WINDOWS.replace("{sizes}", "'1 second', '250 milliseconds'"),
    ),
    "declared": (
        every("100 ms").replace("OPTIONS (", DECLARED),
        "UPDATE",
        "SELECT k, count(*) AS n, sum(i) AS total FROM {events} GROUP BY k",
    ),
    "pairs": (
        every("100 ms"),
        "INSERT",
        """SELECT unix_millis(window.start) AS at, count(*) AS n, sum(b_i) AS total
           FROM (SELECT a.ts, b.i AS b_i FROM {events} AS a JOIN {events} AS b
                 ON a.i = b.i - 7 AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 SECOND)
           GROUP BY window(ts, '500 milliseconds')""",
    ),
    "firsts": (every("100 ms"), "INSERT", "SELECT DISTINCT i % 5000 AS j FROM {events}"),
}
WINDOW_STEPS_MS = {"windows": 500, "sliding": 250, "pairs": 500}
LAST_ONLY = {"declared"}  # How many updates a key gets on the way depends on timing.


class Load(threading.Thread):
    """Writes the numbers from 0 on, each a millisecond after the one before."""

    def __init__(self, kafka, topic):
        super().__init__(daemon=True)
        self.count = self.late_count = 0
        self.sends_late = False
        self._topic = topic
        self._producer = kafka.producer({"enable.idempotence": True, "max.in.flight": 5})
        self._producer.list_topics(topic)
        self._finishing = threading.Event()

    def _send(self, number, key, stamp_ms):
        self._producer.produce(self._topic, str(number), key, timestamp=stamp_ms)

    def run(self):
        while not self._finishing.wait(0.02):
            for i in range(self.count, self.count + 40):
                self._send(i, KEYS[i % len(KEYS)], START_MS + i)
            self.count += 40
            if self.sends_late:
                self.late_count += 1
                self._send(-100 * self.late_count, KEYS[self.late_count % len(KEYS)], START_MS)
            self._producer.flush()

    def finish(self):
        """Ends each partition with a record that closes all the windows before it."""
        self._finishing.set()
        self.join()
        for key in KEYS:
            self._send(-1, key, END_MS)
        self._producer.flush()


def pipeline(kafka, source):
    targets = {name: kafka.topic(2) for name in FLOWS}
    read = read_kafka(kafka.address, subscribe=source, startingOffsets="earliest")
    sql = ""
    for name, (trigger, verb, query) in FLOWS.items():
        sql += f"""
            CREATE SINK {name}_sink USING kafka OPTIONS (bootstrapServers = '{kafka.address}',
                topic = '{targets[name]}', delivery = 'exactly_once');
            CREATE FLOW {name} {trigger} AS {verb} INTO {name}_sink
                {query.format(events=EVENTS.format(read=read))};"""
    return sql, targets


def outcome(name, records):
    if name in LAST_ONLY:
        return Counter({row["k"]: json.dumps(row) for row in map(Record.json, records)}.values())
    return Counter(record.value for record in records)


def churn(group, chance):
    """From one member to three and back. Returns the one that is left."""
    first = group.join()
    group.settle(first)
    first.wait_until_running(*FLOWS)
    for _ in range(ROUNDS):
        second, third = group.join(), group.join()
        group.settle(first, second, third)
        time.sleep(chance.uniform(0.3, 0.6))
        first.kill()
        group.settle(second, third)
        time.sleep(chance.uniform(0.3, 0.6))

        second.pause()
        group.settle(third)
        time.sleep(chance.uniform(0.3, SESSION_S / 2))
        second.popen.send_signal(signal.SIGCONT)
        second.wait_for_log("drops its shards and joins again")
        group.settle(second, third)
        time.sleep(chance.uniform(0.3, 0.6))

        assert "error" not in third.stop().stderr
        group.settle(second)
        first = second
    return first


def totals_of(headrace, storage):
    rows = headrace.run("status", "--storage", storage, "--format", "json").rows()
    totals = {row["flow"]: (row["rows_in"], row["late_rows"]) for row in rows}
    # A group reads the topic once for each side of the join.
    return totals | {"pairs": totals["pairs"][1]}


def reach_window(reader, start_ms):
    reader.read_until(lambda found: any(record.json()["at"] >= start_ms for record in found))


@pytest.mark.timeout(150 + 30 * ROUNDS)
def test_a_group_gives_what_one_process_does(headrace, kafka, request):
    source = kafka.topic(PARTITIONS)
    lone_sql, lone_targets = pipeline(kafka, source)
    sql, targets = pipeline(kafka, source)
    got, wanted = ({name: kafka.reader(t[name]) for name in FLOWS} for t in (targets, lone_targets))
    for reader in (*got.values(), *wanted.values()):
        request.addfinalizer(reader.close)
    group = Group(headrace, sql, "--storage", "shared")
    lone = headrace.start_pipeline(lone_sql, "--storage", "lone")
    load = Load(kafka, source)
    load.start()

    # The group starts from a lone process's state. From here on, the first window is closed.
    before = group.alone("--workers", 2)
    for name in WINDOW_STEPS_MS:
        reach_window(got[name], START_MS + 1500)
        reach_window(wanted[name], START_MS + 1500)
    load.sends_late = True
    before.kill()

    last = churn(group, random.Random(SEED))
    last.kill()
    after = group.alone("--workers", 3).wait_until_running(*FLOWS)
    load.finish()

    count = load.count + load.late_count + len(KEYS)
    wait_until(lambda: totals_of(headrace, "lone")["copy"][0] == count, "the lone process")
    for name, step in WINDOW_STEPS_MS.items():
        reach_window(wanted[name], START_MS + (load.count - 8) // step * step)
    wait_until(lambda: totals_of(headrace, "shared") == totals_of(headrace, "lone"), "equal totals")
    lone.stop()
    assert totals_of(headrace, "lone")["windows"] == (count, load.late_count)
    assert load.late_count > 0
    results = {name: outcome(name, wanted[name].read_to_end()) for name in FLOWS}
    for name in FLOWS:
        got[name].read_until(lambda found, name=name: outcome(name, found) >= results[name])
    after.stop()
    for name in FLOWS:
        assert outcome(name, got[name].read_to_end()) == results[name], name
    assert sum(r.json()["total"] for r in got["windows"].records) == sum(range(load.count))
