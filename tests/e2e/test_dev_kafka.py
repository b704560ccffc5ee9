"""`tools/dev kafka` gives the broker that the other tests and the benchmarks rely on."""

import subprocess

import pytest

from support import ROOT, Record


def test_topics_are_created_on_first_use_with_four_partitions(kafka):
    topic = kafka.unique_name()
    kafka.produce(topic, [Record("v", key="k", headers=[("h", b"1")], timestamp_ms=5)])

    assert kafka.partition_count(topic) == 4
    [record] = kafka.consume(topic)
    assert (record.key, record.value, record.timestamp_ms) == (b"k", b"v", 5)
    assert record.headers == [("h", b"1")]


def test_only_committed_transactions_are_read(kafka):
    topic = kafka.topic(partitions=1)
    producer = kafka.producer({"transactional.id": kafka.unique_name()})
    producer.init_transactions(60)
    for value, end in [("no", producer.abort_transaction), ("yes", producer.commit_transaction)]:
        producer.begin_transaction()
        kafka.produce(topic, [value], producer)
        end(60)

    assert [record.value for record in kafka.consume(topic, 1)] == [b"yes"]


def test_a_broker_restarts_on_its_data(private_broker):
    topic = private_broker.client().topic(partitions=1)
    private_broker.client().produce(topic, ["before"])
    private_broker.stop()
    private_broker.start()
    kafka = private_broker.client()
    kafka.produce(topic, ["after"])

    assert [record.value for record in kafka.consume(topic)] == [b"before", b"after"]


@pytest.mark.parametrize("args", [[], ["port"], ["0"], ["65536"], ["1", "a", "b"]])
def test_wrong_usage(args):
    done = subprocess.run([ROOT / "tools/dev", "kafka", *args], capture_output=True, text=True)
    assert done.returncode == 2
    assert "port" in done.stderr
