"""The Kafka source across runs: pinned starts, checkpointed offsets, and logs that changed."""

import time

import pytest

from support import Record, wait_until
from support.kafka_sql import MICRO_BATCH, REAL_TIME, flow, kafka_sink, printing, read_kafka
from support.proxy import PRODUCE, Proxy

VALUES = "SELECT CAST(value AS STRING) AS v FROM "


def values(result):
    return sorted(row["v"] for row in result.rows())


def drain(headrace, kafka, *args, status=0, env=None, **options):
    """A triggered run of one flow, which by default first starts at the earliest offsets."""
    read = read_kafka(kafka.address, {"startingOffsets": "earliest"} | options)
    return headrace.run_pipeline(printing(f"{VALUES} STREAM {read}"), *args, status=status, env=env)


def spread(prefix, count, partitions):
    return [Record(f"{prefix}{i}", partition=i % partitions) for i in range(count)]


def names(prefix, count):
    return sorted(f"{prefix}{i}" for i in range(count))


def test_each_run_goes_on_with_any_number_of_workers(headrace, kafka):
    topic = kafka.topic(5)
    for workers in (3, 1, 8, 2):
        kafka.produce(topic, spread(f"{workers}-", 12, 5))
        result = drain(headrace, kafka, "--workers", workers, subscribe=topic)
        assert values(result) == names(f"{workers}-", 12)
    newest = max(headrace.folder.glob(".headrace/flows/f/manifest-*"))
    assert values(drain(headrace, kafka, subscribe=topic)) == []
    assert max(headrace.folder.glob(".headrace/flows/f/manifest-*")) == newest


def test_latest_is_pinned_before_the_first_checkpoint(headrace, kafka):
    topic = kafka.topic(2)
    kafka.produce(topic, spread("old", 4, 2))
    query = f"{VALUES} STREAM {read_kafka(kafka.address, subscribe=topic)}"
    headrace.start_pipeline(printing(query, REAL_TIME)).kill()
    kafka.produce(topic, spread("new", 4, 2))
    assert values(headrace.run_pipeline(printing(query))) == names("new", 4)


def test_a_backfill_and_a_live_flow_meet_exactly(headrace, kafka):
    topic, target = kafka.topic(3), kafka.topic(1)
    read = read_kafka(kafka.address, subscribe=topic)
    alias = read.replace("127.0.0.1", "localhost")
    sql = (
        kafka_sink(kafka.address, topic=target)
        + flow(f"SELECT value, 'history' AS key FROM {read}", verb="INSERT ONCE", name="history")
        + flow(
            f"SELECT value, 'live' AS key FROM STREAM {alias}",
            "DEPENDS ON (history) " + REAL_TIME,
            name="live",
        )
    )
    producer = kafka.producer({"linger.ms": 0, "max.in.flight": 5, "enable.idempotence": True})
    kafka.produce(topic, ["0"], producer)
    process = headrace.start_pipeline(sql, wait=False)
    count = 1
    while 'flow "live" is running' not in process.stderr:
        assert process.running, process.stderr
        producer.produce(topic, str(count), partition=count % 3)
        count += 1
        time.sleep(0.0002)
    kafka.produce(topic, [str(count)], producer)
    kafka.consume(target, count + 1)
    process.stop()
    records = kafka.consume(target)
    assert sorted(int(r.value) for r in records) == list(range(count + 1))
    assert {r.key for r in records} == {b"history", b"live"}


def test_a_backfill_in_the_middle_of_a_chain_ends_where_the_live_flow_starts(headrace, kafka):
    topic, target = kafka.topic(1), kafka.topic(1)
    read = read_kafka(kafka.address, subscribe=topic)
    archive = "read_files('archive', format => 'json', schema => 'value STRING')"
    sql = (
        kafka_sink(kafka.address, topic=target)
        + flow(f"SELECT value FROM {archive}", verb="INSERT ONCE", name="archive")
        + flow(f"SELECT value FROM {read}", "DEPENDS ON (archive)", "INSERT ONCE", "history")
        + flow(f"SELECT value FROM STREAM {read}", "DEPENDS ON (history)", name="live")
    )
    kafka.produce(topic, ["before"])
    process = headrace.start_pipeline(sql, wait=False)
    wait_until(lambda: not process.running, "the failure of the first backfill")
    assert "PATH_NOT_FOUND" in process.stderr
    kafka.produce(topic, ["during"])
    (headrace.folder / "archive").mkdir()
    headrace.run_pipeline(sql)
    assert [r.value for r in kafka.consume(target)] == [b"before", b"during"]


def test_a_batch_reads_what_an_indirect_predecessor_writes(headrace, kafka):
    middle = kafka.topic(1)
    read = read_kafka(kafka.address, subscribePattern=middle)
    sql = f"""
        CREATE SINK middle USING kafka OPTIONS (bootstrapServers = '{kafka.address}',
                                                topic = '{middle}');
        CREATE SINK nowhere USING noop;
        CREATE FLOW first AS INSERT ONCE INTO middle SELECT concat('v', id) AS value FROM range(9);
        CREATE FLOW second DEPENDS ON (first) AS INSERT ONCE INTO nowhere SELECT 1;
    """ + printing(VALUES + read, "DEPENDS ON (second)", "INSERT ONCE")
    assert values(headrace.run_pipeline(sql)) == names("v", 9)


@pytest.mark.parametrize("verb", ["INSERT", "INSERT ONCE"])
def test_a_later_flow_reads_a_topic_that_the_earlier_makes(headrace, kafka, verb):
    middle = kafka.unique_name()
    stream = "STREAM" if verb == "INSERT" else ""
    sql = f"""
        CREATE SINK middle USING kafka OPTIONS (bootstrapServers = '{kafka.address}',
                                                topic = '{middle}');
        CREATE FLOW first AS INSERT ONCE INTO middle SELECT concat('v', id) AS value FROM range(9);
    """ + printing(
        f"{VALUES} {stream} {read_kafka(kafka.address, subscribe=middle)}",
        "DEPENDS ON (first)",
        verb,
    )
    assert values(headrace.run_pipeline(sql)) == names("v", 9)


def test_a_later_flow_takes_a_missing_topic_as_empty(headrace, kafka):
    read = read_kafka(kafka.address, subscribe=kafka.unique_name())
    sql = printing(VALUES + read, "DEPENDS ON (first)", "INSERT ONCE")
    result = headrace.run_pipeline(sql + flow("SELECT 'x' AS v", verb="INSERT ONCE", name="first"))
    assert values(result) == ["x"]
    assert "does not exist" in result.stderr


@pytest.mark.parametrize("is_later", [False, True])
def test_an_interrupted_batch_keeps_its_end(headrace, kafka, is_later):
    topic, target = kafka.topic(1), kafka.topic(1)
    kafka.produce(topic, map(str, range(100)), kafka.producer({"batch.num.messages": 1}))
    stingy = {"kafka.buffer.memory": 1, "kafka.linger.ms": 0}
    slowly = {"kafka.max.partition.fetch.bytes": 1, "kafka.queued.min.messages": 1}
    with Proxy(kafka.address) as proxy:
        sql = (
            kafka_sink(proxy.address, stingy, topic=target)
            + flow(
                f"SELECT value FROM {read_kafka(kafka.address, slowly, subscribe=topic)}",
                "DEPENDS ON (first)" if is_later else "",
                "INSERT ONCE",
            )
            + f"""CREATE SINK feed USING kafka
                  OPTIONS (bootstrapServers = '{kafka.address}', topic = '{topic}');
                  CREATE FLOW first AS INSERT ONCE INTO feed SELECT '' AS value FROM range(0);"""
        )
        proxy.stall(PRODUCE)
        process = headrace.start_pipeline(sql)
        wait_until(proxy.caught.is_set, "the first record")
        process.popen.terminate()
        proxy.restore()
        process.wait()
        assert len(kafka.consume(target)) < 100
        kafka.add_partitions(topic, 2)
        kafka.produce(topic, spread("late", 4, 2))
        headrace.run_pipeline(sql)
    assert [r.value.decode() for r in kafka.consume(target)] == [str(i) for i in range(100)]


def test_the_subscription_may_change(headrace, kafka):
    a, b = kafka.topic(1), kafka.topic(1)
    kafka.produce(b, ["gone", "b0"])
    kafka.delete_records(b, 0, 1)
    assert values(drain(headrace, kafka, subscribe=a, startingOffsets="latest")) == []
    kafka.add_partitions(a, 2)
    kafka.produce(a, spread("a", 2, 2))
    both = drain(headrace, kafka, subscribe=f"{a},{b}", startingOffsets="latest")
    assert values(both) == ["a0", "a1", "b0"]
    kafka.produce(a, ["a2"])
    kafka.produce(b, ["b1"])
    one = drain(headrace, kafka, subscribePattern=b)
    assert values(one) == ["b1"]
    assert f'no longer subscribes to topic "{a}" partition 1' in one.stderr


def test_a_corrected_subscription_starts_where_its_options_say(headrace, kafka):
    wrong, right = kafka.topic(1), kafka.topic(1)
    kafka.produce(right, ["old"])
    drain(headrace, kafka, subscribe=wrong)
    assert values(drain(headrace, kafka, subscribe=right, startingOffsets="latest")) == []
    kafka.produce(right, ["new"])
    for args in ([], ["--full-refresh-all"]):
        result = drain(headrace, kafka, *args, subscribe=right, startingOffsets="latest")
        assert values(result) == ["new"]


def test_a_secret_topic_is_not_stored(headrace, kafka):
    topic = kafka.topic(2)
    for prefix in "ab":
        kafka.produce(topic, spread(prefix, 3, 2))
        result = drain(headrace, kafka, subscribe="${env:TOPIC}", env={"TOPIC": topic})
        assert values(result) == names(prefix, 3)
    stored = [path for path in (headrace.folder / ".headrace").rglob("*") if path.is_file()]
    assert len(stored) > 2
    assert not any(topic.encode() in path.read_bytes() for path in stored)


@pytest.mark.parametrize("start", ["earliest", "latest"])
@pytest.mark.parametrize("count", [300, 800])
def test_a_topic_that_was_made_again(headrace, kafka, count, start):
    topic = kafka.topic(1)
    kafka.produce(topic, spread("old", 500, 1))
    drain(headrace, kafka, subscribe=topic, startingOffsets=start)
    kafka.delete_topic(topic)
    kafka.topic(1, name=topic)
    kafka.produce(topic, spread("new", count, 1))

    for args in ([], ["--full-refresh-all"]):
        strict = drain(headrace, kafka, *args, subscribe=topic, status=1)
        assert "KAFKA_DATA_LOSS.PARTITION_OFFSET_CHANGED" in strict.stderr
        assert "made again" in strict.stderr
        assert strict.rows() == []
    lax = drain(headrace, kafka, subscribe=topic, failOnDataLoss=False)
    assert values(lax) == names("new", count)
    assert values(drain(headrace, kafka, subscribe=topic)) == []


def test_a_topic_that_was_deleted(headrace, kafka):
    topic = kafka.topic(1)
    kafka.produce(topic, ["v"])
    drain(headrace, kafka, subscribe=topic)
    kafka.delete_topic(topic)
    assert "PARTITIONS_DELETED" in drain(headrace, kafka, subscribe=topic, status=1).stderr
    assert "deleted" in drain(headrace, kafka, subscribe=topic, failOnDataLoss=False).stderr


def test_records_deleted_up_to_and_past_the_checkpoint(headrace, kafka):
    topic = kafka.topic(1)
    kafka.produce(topic, spread("a", 5, 1))
    drain(headrace, kafka, subscribe=topic)
    kafka.produce(topic, spread("b", 5, 1))
    kafka.delete_records(topic, 0, 5)
    assert values(drain(headrace, kafka, subscribe=topic)) == names("b", 5)

    kafka.produce(topic, spread("c", 5, 1))
    kafka.delete_records(topic, 0, 13)
    gap = f'offsets 10 to 12 of topic "{topic}" partition 0 are no longer in Kafka'
    assert gap in drain(headrace, kafka, subscribe=topic, status=1).stderr
    lax = drain(headrace, kafka, subscribe=topic, failOnDataLoss=False)
    assert gap in lax.stderr
    assert values(lax) == ["c3", "c4"]


def test_a_reset_is_refused_when_the_first_offsets_are_gone(headrace, kafka):
    topic = kafka.topic(1)
    kafka.produce(topic, spread("a", 5, 1))
    drain(headrace, kafka, subscribe=topic)
    assert values(drain(headrace, kafka, "--full-refresh-all", subscribe=topic)) == names("a", 5)
    kafka.delete_records(topic, 0, 3)
    refusals = [
        headrace.run("reset", "f", status=1),
        drain(headrace, kafka, "--full-refresh-all", subscribe=topic, status=1),
    ]
    for refusal in refusals:
        assert "nothing was reset" in refusal.stderr
        assert "offsets 0 to 2 of" in refusal.stderr
    assert values(drain(headrace, kafka, subscribe=topic)) == []
    lax = drain(headrace, kafka, "--full-refresh-all", subscribe=topic, failOnDataLoss=False)
    assert values(lax) == ["a3", "a4"]


def backfill(headrace, kafka, **options):
    """The values of a ONCE flow, whose dependant has to run too."""
    sql = printing(VALUES + read_kafka(kafka.address, options), verb="INSERT ONCE")
    sql += flow("SELECT '~after' AS v", "DEPENDS ON (f)", "INSERT ONCE", name="g")
    result = headrace.run_pipeline(sql, "--storage", kafka.unique_name())
    assert "warning" not in result.stderr
    assert result.rows()[-1] == {"v": "~after"}
    return values(result)[:-1]


def test_backfills_of_logs_that_end_in_markers(headrace, kafka):
    topic = kafka.topic(4)  # The last stays empty.
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    kafka.produce(topic, spread("kept", 2, 2), producer)
    producer.commit_transaction()
    producer.begin_transaction()
    kafka.produce(topic, [Record("aborted", partition=p) for p in (1, 2)], producer)
    producer.abort_transaction()
    wait_until(lambda: kafka.end_offsets(topic) == [2, 4, 2, 0], "the markers")
    for partition, expected in enumerate([["kept0"], ["kept1"], [], []]):
        assert backfill(headrace, kafka, assign={topic: [partition]}) == expected

    # A checkpoint lies past the markers, so that deleting them loses nothing.
    assert values(drain(headrace, kafka, subscribe=topic)) == names("kept", 2)
    for partition, end in enumerate([2, 4, 2]):
        kafka.delete_records(topic, partition, end)
    assert values(drain(headrace, kafka, subscribe=topic)) == []


def test_compaction_is_no_loss(headrace, kafka):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.topic(1, eager)
    kafka.produce(topic, [Record(key + str(i), key, 0, 1000) for i, key in enumerate("abxx")])
    assert values(drain(headrace, kafka, subscribe=topic)) == ["a0", "b1", "x2", "x3"]
    for value, stamp_ms in [("x4", 2000), ("y5", 3000)]:  # Each starts a segment.
        kafka.produce(topic, [Record(value, value[0], 0, stamp_ms)])
    wait_until(lambda: len(kafka.consume(topic)) == 4, "compaction", 60)

    assert values(drain(headrace, kafka, subscribe=topic)) == ["x4", "y5"]
    hole = {"subscribe": topic, "endingOffsets": {topic: {"0": 4}}}
    assert backfill(headrace, kafka, **hole) == ["a0", "b1"]
    assert backfill(headrace, kafka, **hole, startingOffsets={topic: {"0": 2}}) == []


@pytest.mark.parametrize("cause", ["stalled-sink", "restart"])
def test_a_backlog_makes_no_row_late(headrace, kafka, cause):
    topic, target = kafka.topic(2), kafka.topic(1)
    seconds = 200

    def produce(first, end):
        """Partition 0 is sparse, so its event time runs far ahead of the other's."""
        stamps = [1000 * second for second in range(first, end)]
        records = [Record("v", None, p, ms) for ms in stamps for p in [0] + [1] * 99]
        kafka.produce(topic, records, kafka.producer({"batch.num.messages": 200}))

    small = {"kafka.max.partition.fetch.bytes": 1000, "kafka.queued.min.messages": 100}
    read = read_kafka(kafka.address, small, subscribe=topic, startingOffsets="earliest")
    query = f"""SELECT count(*) AS n FROM STREAM {read}
                WATERMARK timestamp DELAY OF INTERVAL 0 SECONDS
                GROUP BY window(timestamp, '1 second')"""
    conf = {"headrace.idleTimeout": "200 milliseconds"}
    with Proxy(kafka.address) as proxy:
        sink = kafka_sink(proxy.address, {"kafka.buffer.memory": 1}, topic=target)
        sql = sink + flow(query, REAL_TIME)
        produce(1, 5)
        if cause == "restart":
            process = headrace.start_pipeline(sql, "--workers", 1, conf=conf)
            kafka.consume(target, 3)
            process.stop()
        else:
            proxy.stall(PRODUCE)
        produce(5, seconds + 2)
        process = headrace.start_pipeline(sql, "--workers", 2, conf=conf)
        if cause == "stalled-sink":
            process.wait_for_log("unable to write to Kafka")
            proxy.restore()
        assert [r.json()["n"] for r in kafka.consume(target, seconds)] == [100] * seconds
        process.stop()


def test_a_dependant_reads_its_predecessors_rows_from_behind_an_open_transaction(headrace, kafka):
    topic = kafka.topic(1)
    stranger = kafka.producer({"transactional.id": topic})
    stranger.init_transactions()
    stranger.begin_transaction()
    kafka.produce(topic, ["aborted"], stranger)
    sql = f"""{kafka_sink(kafka.address, topic=topic)}
        CREATE SINK screen USING console OPTIONS (format = 'json');
        CREATE FLOW a AS INSERT INTO ONCE target SELECT 'a' || id AS value FROM range(3);
        CREATE FLOW b DEPENDS ON (a) AS INSERT INTO ONCE screen
        {VALUES} {read_kafka(kafka.address, subscribe=topic)}"""
    process = headrace.start_pipeline(sql)
    process.wait_for_log("an open transaction")
    stranger.abort_transaction()
    assert values(process.wait()) == names("a", 3)


def test_a_flow_that_has_run_waits_for_its_broker(headrace, kafka):
    topic, target = kafka.topic(1), kafka.topic(1)
    with Proxy(kafka.address) as proxy:
        read = read_kafka(proxy.address, subscribe=topic, startingOffsets="earliest")
        sql = kafka_sink(kafka.address, topic=target)
        sql += flow(f"SELECT value FROM STREAM {read}", MICRO_BATCH)
        kafka.produce(topic, ["before"])
        headrace.run_pipeline(sql)
        proxy.go_down()
        kafka.produce(topic, ["during"])
        process = headrace.start_pipeline(sql, "--continuous", wait=False)
        process.wait_for_log("waits for an outage to end")
        proxy.restore()
        assert [r.value for r in kafka.consume(target, 2)] == [b"before", b"during"]
        process.stop()
