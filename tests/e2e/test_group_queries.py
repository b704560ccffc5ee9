"""Queries whose results depend on how a group's shards keep in step."""

import json
import signal
import time

import pytest

from support import Record, wait_until
from support.group import Group
from support.kafka_sql import every, printing, read_kafka

START_MS = (int(time.time()) - 3600) * 1000


def events(kafka, **subscription):
    read = read_kafka(kafka.address, startingOffsets="earliest", **subscription)
    return f"(SELECT string(key) AS k, int(string(value)) AS i, timestamp AS ts FROM STREAM {read})"


def printed(*members):
    return [json.loads(line) for member in members for line in member.stdout.split("\n")[:-1]]


def test_a_new_topic_waits_for_every_shard_to_find_it(headrace, kafka):
    topic = kafka.unique_name()
    query = f"""SELECT count(*) AS n FROM {events(kafka, subscribePattern=topic)}
                WATERMARK ts DELAY OF INTERVAL 1 SECOND GROUP BY window(ts, '1 second')"""
    group = Group(headrace, printing(query, every("50 ms")), shards=2)
    first, second = (group.join(conf={"headrace.sessionTimeout": "1 minute"}) for _ in range(2))
    group.settle(first, second)
    for member in (first, second):
        member.wait_until_running()
    time.sleep(1)  # For each shard to say that it has no partition.
    second.pause()
    kafka.topic(2, name=topic)
    times_ms = [*range(0, 10_000, 100), 60_000, 60_000]
    kafka.produce(topic, [Record("1", "k", i % 2, START_MS + t) for i, t in enumerate(times_ms)])
    time.sleep(2.5)  # For the first to list the topics.
    second.popen.send_signal(signal.SIGCONT)
    wait_until(lambda: len(printed(first, second)) == 10, "the windows")
    assert printed(first, second) == [{"n": 10}] * 10


def test_a_chain_is_changed_while_rows_wait_in_its_topics(headrace, kafka):
    topic = kafka.topic(2)

    def sql(calls):
        firsts = f"SELECT DISTINCT k, i FROM {events(kafka, subscribe=topic)}"
        return printing(f"SELECT {calls} FROM ({firsts}) GROUP BY k", every("50 ms"), "UPDATE")

    # Nothing crosses before the stop, and so all of it waits.
    conf = {"headrace.repartitionInterval": "1 minute"}
    group = Group(headrace, sql("count(*) AS n"), shards=2, conf=conf)
    kafka.produce(topic, [Record(str(i), "k", i % 2) for i in range(100)])
    member = group.join().wait_until_running()
    time.sleep(0.5)
    member.stop()

    group.define(sql("max(k) AS most, count(*) AS n"))
    kafka.produce(topic, [Record("100", "k")])
    alone = group.alone()
    wait_until(lambda: {"most": "k", "n": 101} in printed(alone), "the count", 20)
    alone.stop()


@pytest.mark.parametrize("conf", [{}, {"headrace.partitionedBy": "k"}], ids=["topic", "declared"])
def test_outer_rows_that_cannot_match_outlast_a_restart(headrace, kafka, conf):
    left, right = kafka.topic(3), kafka.topic(3)
    delay = "WATERMARK ts DELAY OF INTERVAL 1 SECOND"
    query = f"""SELECT a.i, b.i AS other FROM {events(kafka, subscribe=left)} {delay} AS a
                LEFT JOIN {events(kafka, subscribe=right)} {delay} AS b
                ON a.k = b.k AND a.i % 20 = b.i AND a.ts = b.ts"""
    group = Group(headrace, printing(query, every("50 ms")), shards=3, conf=conf)
    keys = [f"k{i}" for i in range(12)]

    def run_until(stamp_ms, count):
        """A row without a key in each partition, and pairs that show that those have been read."""
        kafka.produce(left, [Record(str(i), None, i % 3, stamp_ms) for i in range(20)])
        for topic in (left, right):
            kafka.produce(topic, [Record("0", key, None, stamp_ms) for key in keys])
        member = group.join()
        wait_until(lambda: len(printed(member)) >= count, f"{count} rows", 20)
        member.stop()
        return sorted(row["i"] for row in printed(member) if "other" not in row)

    assert run_until(START_MS, len(keys)) == []
    assert run_until(START_MS + 60_000, len(keys) + 20) == list(range(20))


@pytest.mark.parametrize("real_time", [True, False], ids=["real-time", "micro-batch"])
def test_a_quiet_shard_closes_its_windows(headrace, kafka, real_time):
    topic, keys = kafka.topic(2), list("abcdef")
    query = f"""SELECT k FROM {events(kafka, subscribe=topic)}
                WATERMARK ts DELAY OF INTERVAL 1 SECOND GROUP BY window(ts, '1 second'), k"""
    conf = {"headrace.partitionedBy": "k", "headrace.idleTimeout": "1 second"}
    group = Group(headrace, printing(query, every("50 ms", real_time)), shards=2, conf=conf)
    records = [Record("1", key, None, START_MS) for key in keys]
    kafka.produce(topic, [*records, Record("1", "a", None, START_MS + 60_000)])
    assert all(kafka.end_offsets(topic))
    member = group.join("--continuous")
    wait_until(lambda: sorted(row["k"] for row in printed(member)) == keys, "every key's window")


def test_a_first_batch_does_not_wait_for_the_interval(headrace, kafka):
    topic = kafka.topic(2)
    query = f"SELECT count(*) AS n FROM {events(kafka, subscribe=topic)}"
    kafka.produce(topic, [Record("1", "k", i) for i in range(2)])
    group = Group(headrace, printing(query, every("1 hour", False), "UPDATE"), shards=2)
    member = group.join("--continuous")
    wait_until(lambda: printed(member), "the first batch")
