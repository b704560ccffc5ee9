"""A group's repartition topics and declared partitioning, changes to it, and what it refuses."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from support import Record, wait_until
from support.group import Group
from support.kafka_sql import every, flow, kafka_sink, printing, read_kafka

KEYS = [f"k{i}" for i in range(12)]
DECLARED = "SET headrace.partitionedBy = k;"


class Counter:
    """Counts the records of each key."""

    def __init__(self, kafka, **sink_options):
        self.kafka = kafka
        self.name = kafka.unique_name("f").replace("-", "_")
        self.source, self.target = kafka.topic(4), kafka.topic(2)
        self.rounds = 0
        self._sink = kafka_sink(kafka.address, sink_options, topic=self.target)

    def sql(self, calls="count(*) AS n", key="string(key)"):
        read = read_kafka(self.kafka.address, subscribe=self.source, startingOffsets="earliest")
        query = f"SELECT {key} AS k, {calls} FROM STREAM {read} GROUP BY 1"
        return self._sink + flow(query, every("50 ms"), "UPDATE", self.name)

    def add(self, is_scattered=True):
        """One record for each key. Scattered ones are not where their keys would put them."""
        self.rounds += 1
        place = self.rounds % 4 if is_scattered else None
        self.kafka.produce(self.source, [Record("1", key, place) for key in KEYS])

    def latest(self):
        return {row["k"]: row for row in map(Record.json, self.kafka.consume(self.target))}

    def expect(self, **others):
        wanted = {key: {"k": key, "n": self.rounds} | others for key in KEYS}
        wait_until(lambda: self.latest() == wanted, f"counts of {self.rounds}")

    def own_topics(self):
        names = self.kafka.admin.list_topics(timeout=60).topics
        return [name for name in names if name.startswith(f"_headrace-{self.name}-")]


def test_rows_count_once_at_least_once_and_the_topic_is_trimmed(headrace, kafka):
    counter = Counter(kafka)
    group = Group(headrace, counter.sql())
    killed, kept = group.join(), group.join()
    group.settle(killed, kept)
    for _ in range(5):
        counter.add()
    killed.kill()
    counter.add()
    counter.expect()
    (topic,) = counter.own_topics()

    def is_trimmed():
        counter.add()
        wanted = {TopicPartition(topic, p): OffsetSpec.earliest() for p in range(group.shards)}
        return any(each.result().offset > 0 for each in kafka.admin.list_offsets(wanted).values())

    wait_until(is_trimmed, "the topic to be trimmed")
    counter.expect()
    kept.stop()
    group.alone().wait_until_running().stop()
    wait_until(lambda: counter.own_topics() == [], "the topic to be deleted")


def test_state_lasts_through_changes(headrace, kafka):
    counter = Counter(kafka, delivery="exactly_once")
    group = Group(headrace, counter.sql())
    counter.add()
    member = group.join()
    counter.expect()
    counter.add()
    member.kill()

    group.shards = 3
    counter.add()
    member = group.join()
    counter.expect()
    member.stop()

    group.define(counter.sql("count(*) AS n, count(value) AS since"))
    member = group.join().wait_until_running()
    counter.add()
    counter.expect(since=1)
    member.stop()

    group.define(counter.sql(key="upper(string(key))"))
    assert "no longer fits its checkpoint" in group.join().wait(1).stderr

    group.define(counter.sql("count(*) AS n, count(value) AS since"))
    member = group.join("--full-refresh-all")
    counter.expect(since=counter.rounds)
    member.stop()
    assert len(counter.own_topics()) == 1
    assert "no longer needs the topics" in headrace.run("reset", counter.name).stderr
    group.define(counter.sql())
    member = group.join()
    counter.expect()
    member.stop()

    (spread,) = headrace.folder.glob(".headrace/flows/*/spread")
    spread.write_text("damaged")
    assert f"headrace reset {counter.name}" in group.join().wait(1).stderr
    group.join("--full-refresh-all").wait_until_running().stop()


def test_a_false_declaration_is_found_and_costs_nothing(headrace, kafka):
    counter = Counter(kafka)
    group = Group(headrace, DECLARED + counter.sql(), conf={"pipelines.maxFlowRetryAttempts": 0})
    counter.add(is_scattered=False)
    member = group.join()
    counter.expect()
    assert counter.own_topics() == []
    counter.add()
    error = member.wait(1).stderr
    assert "is not partitioned as headrace.partitionedBy declares" in error
    assert f'"{counter.source}"' in error

    group.define(counter.sql())
    member = group.join()
    counter.expect()
    member.stop()


def test_dead_letters_on_both_sides_of_the_topic(headrace, kafka):
    source, target, dead = kafka.topic(4), kafka.topic(1), kafka.topic(1)
    read = read_kafka(kafka.address, subscribe=source, startingOffsets="earliest")
    sinks = [kafka_sink(kafka.address, topic=t, delivery="exactly_once") for t in (target, dead)]
    query = f"""SELECT 100 DIV n AS share
                FROM (SELECT DISTINCT int(string(value)) AS n FROM STREAM {read})"""
    sql = sinks[0] + sinks[1].replace("SINK target", "SINK dead")
    group = Group(headrace, f"SET headrace.deadLetter = dead; {sql} {flow(query, every('50 ms'))}")
    values = ["1", "2", "x", "0", "1", "4", "0", "2"]
    kafka.produce(source, [Record(value, partition=i % 4) for i, value in enumerate(values)])
    member = group.join()
    kafka.consume(target, 3)
    kafka.consume(dead, 2)
    member.stop()
    assert sorted(record.json()["share"] for record in kafka.consume(target)) == [25, 50, 100]
    letters = [record.json() for record in kafka.consume(dead)]
    errors = {letter["error_class"]: letter.get("source_partition") for letter in letters}
    assert (len(letters), errors) == (2, {"CAST_INVALID_INPUT": 2, "DIVIDE_BY_ZERO": None})


def test_members_that_do_not_fit_are_refused(headrace, kafka):
    counter = Counter(kafka)
    group = Group(headrace, counter.sql())
    member = group.join().wait_until_running()
    rival = group.join("--storage", "elsewhere")
    assert "in use by another process" in group.alone().wait(1).stderr
    assert "in use by another process" in headrace.run("reset", counter.name, status=1).stderr
    assert "can't do a full refresh" in group.join("--full-refresh-all").wait(1).stderr
    assert "running with 4 shards" in group.join(conf={"headrace.shards": 2}).wait(1).stderr
    assert f'in use by group "{group.name}"' in group.alone("--group", "other").wait(1).stderr
    for sql in (counter.sql("count(value) AS n"), DECLARED + counter.sql()):
        group.define(sql)
        assert "with another definition" in group.join().wait(1).stderr
    assert "has members with another storage folder" in rival.wait(1).stderr
    counter.add()
    counter.expect()
    member.stop()


RATE = "SELECT value FROM STREAM rate(rowsPerSecond => 1)"
KEYED = (
    f"SELECT key AS k, count(*) FROM STREAM {read_kafka('127.0.0.1:1', subscribe='t')} GROUP BY 1"
)


@pytest.mark.parametrize(
    ("sql", "conf", "message"),
    [
        (printing(RATE), {}, "a triggered pipeline can't run as a group"),
        (printing(RATE, every("1 second")), {}, "a group needs Kafka"),
        (
            printing(RATE, every("1 second")),
            {"kafka.bootstrap.servers": "", "kafka.security.protocol": "bogus"},
            "security.protocol",
        ),
        ("", {"headrace.shards": 129}, "128"),
        ("", {"headrace.sessionTimeout": "10 ms"}, "from 1 second to 5 minutes"),
        ("", {"headrace.member": "../a"}, "letters, digits"),
        ("", {"headrace.partitioner": "random"}, "murmur2"),
        (
            printing(KEYED, every("1 second"), "UPDATE"),
            {"headrace.partitionedBy": "j"},
            'partitioned by "j", which is no string, binary or integer key',
        ),
    ],
    ids=["triggered", "no-kafka", "login", "shards", "session", "member", "partitioner", "key"],
)
def test_mistakes(headrace, sql, conf, message):
    result = headrace.run_pipeline(sql, "--group", "g", conf=conf, status=None)
    assert result.returncode != 0
    assert message in result.stderr
