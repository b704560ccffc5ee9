"""Kills a loaded pipeline again and again. `tools/dev soak` runs the first test with more kills."""

import logging
import os
import random
import threading
import time
from collections import Counter

import pytest

from support import Record, wait_until
from support.kafka_sql import COMMITTED, LOST, every, read_kafka
from support.proxy import END_TXN, Proxy

KILLS = int(os.environ.get("HEADRACE_KILLS", "20"))
SEED = int(os.environ.get("HEADRACE_SEED", "1"))
PARTITIONS = 4
WINDOW = 500  # Records, as record i is stamped i milliseconds after the start.
# A restarted broker forgets a producer whose records are a day old, and takes its retries twice.
END_MS = int(time.time()) * 1000
START_MS = END_MS - 12 * 3600 * 1000

COPY = "SELECT value, partition FROM STREAM {read}"
TOTALS = """SELECT concat(unix_millis(window.start), ' ', k) AS key, count(*) AS n, sum(i) AS total
            FROM (SELECT CAST(key AS STRING) AS k, CAST(CAST(value AS STRING) AS BIGINT) AS i,
                         timestamp FROM STREAM {read})
                 WATERMARK timestamp DELAY OF INTERVAL 1 SECOND
            GROUP BY window(timestamp, '500 milliseconds'), k"""
# Name: delivery, trigger, verb and query.
FLOWS = {
    "exact_copy": ("exactly_once", every("20 ms"), "INSERT", COPY),
    "exact_totals": ("exactly_once", every("20 ms"), "UPDATE", TOTALS),
    "exact_windows": ("exactly_once", every("50 ms", real_time=False), "INSERT", TOTALS),
    "plain_copy": ("at_least_once", every("50 ms", real_time=False), "INSERT", COPY),
    "plain_totals": ("at_least_once", every("50 ms"), "UPDATE", TOTALS),
}


def key_of(i):
    return f"k{i * i % 23}"


class Load(threading.Thread):
    """Writes the numbers from 0 on, in event-time order, until it is finished."""

    def __init__(self, kafka, topic):
        super().__init__(daemon=True)
        self.count = 0
        self._topic = topic
        self._producer = kafka.producer({"enable.idempotence": True, "max.in.flight": 5})
        self._producer.list_topics(topic)
        self._finishing = threading.Event()

    def _send(self, number, stamp_ms):
        place = {"partition": number % PARTITIONS, "timestamp": stamp_ms}
        self._producer.produce(self._topic, str(number), key_of(number), **place)

    def run(self):
        while not self._finishing.wait(0.01):
            for i in range(self.count, self.count + 20):
                self._send(i, START_MS + i)
            self.count += 20
            self._producer.flush()

    def finish(self):
        """Ends each partition with a record that closes all the windows before it."""
        self._finishing.set()
        self.join()
        for i in range(self.count, self.count + PARTITIONS):
            self._send(i, END_MS)
        self._producer.flush()


def histories(records):
    """Each group's rows, in order, without those of the windows that never close."""
    groups = {}
    for row in map(Record.json, records):
        if not row["key"].startswith(f"{END_MS} "):
            groups.setdefault(row["key"], []).append((row["n"], row["total"]))
    return groups


class Trial:
    def __init__(self, headrace, kafka, proxy):
        self._headrace, self._proxy = headrace, proxy
        self._random = random.Random(SEED)
        source = kafka.topic(PARTITIONS)
        self.targets = {name: kafka.topic(PARTITIONS) for name in FLOWS}
        read = read_kafka(kafka.address, subscribe=source, startingOffsets="earliest")
        self._sql = ""
        for name, (delivery, trigger, verb, query) in FLOWS.items():
            address = proxy.address if delivery == "exactly_once" else kafka.address
            self._sql += f"""
                CREATE SINK {name}_sink USING kafka OPTIONS (bootstrapServers = '{address}',
                    topic = '{self.targets[name]}', delivery = '{delivery}');
                CREATE FLOW {name} {trigger} AS {verb} INTO {name}_sink
                    {query.format(read=read)};"""
        self.recoveries = Counter()
        self._load = Load(kafka, source)
        self._load.start()

    def start(self):
        workers = self._random.choice([1, 2, 3])
        return self._headrace.start_pipeline(self._sql, "--workers", workers, wait=False)

    def note(self, result):
        assert '" failed: ' not in result.stderr
        self.recoveries.update({each: result.stderr.count(each) for each in (LOST, COMMITTED)})

    def crash(self, kills):
        """Most kills come at any time. Some are aimed at either side of a Kafka commit."""
        aims = [self._proxy.lose_requests, self._proxy.lose_responses]
        for kill in range(kills):
            process = self.start()
            if kill % 5 != 4:  # That one comes during the start.
                process.wait_until_running(*FLOWS)
            time.sleep(self._random.uniform(0, 0.15))
            if kill % 10 < len(aims):
                aims[kill % 10](END_TXN)
                wait_until(self._proxy.caught.is_set, "a commit")
            assert process.running, process.stderr
            self.note(process.kill())
            self._proxy.restore()

    def finish(self, kafka, process):
        """Lets `process` catch up, and checks all that the flows have written."""
        self._load.finish()
        count = self._load.count
        numbers = range(count + PARTITIONS)
        totals = {}
        for i in range(count):
            key = f"{START_MS + i // WINDOW * WINDOW} {key_of(i)}"
            n, total = totals.get(key, (0, 0))
            totals[key] = (n + 1, total + i)

        def finals(records):
            return {key: rows[-1] for key, rows in histories(records).items()}

        def is_done(name, records):
            assert process.running, process.stderr
            if name.endswith("copy"):
                return len(records) >= count and len({r.value for r in records}) == len(numbers)
            return finals(records) == totals

        for name, topic in self.targets.items():
            with kafka.reader(topic) as reader:
                reader.read_to_end()
                reader.read_until(lambda records, name=name: is_done(name, records))
        self.note(process.stop())
        output = {name: kafka.consume(topic) for name, topic in self.targets.items()}

        for p in range(PARTITIONS):
            copied = [int(r.value) for r in output["exact_copy"] if r.partition == p]
            assert copied == list(numbers[p::PARTITIONS])
        assert histories(output["exact_windows"]) == {key: [row] for key, row in totals.items()}
        assert finals(output["exact_totals"]) == totals
        for rows in histories(output["exact_totals"]).values():
            assert rows == sorted(set(rows))
        assert {int(r.value) for r in output["plain_copy"]} == set(numbers)
        assert finals(output["plain_totals"]) == totals
        return count, len(output["plain_copy"]) - len(numbers)


@pytest.mark.timeout(180 + 3 * KILLS)
def test_kills(headrace, kafka):
    logging.getLogger("soak").warning("The seed is %d.", SEED)
    with Proxy(kafka.address) as proxy:
        trial = Trial(headrace, kafka, proxy)
        trial.crash(KILLS)
        records, repeats = trial.finish(kafka, trial.start().wait_until_running(*FLOWS))
    lost, committed = trial.recoveries[LOST], trial.recoveries[COMMITTED]
    logging.getLogger("soak").warning(
        f"{KILLS} kills over {records} records: all output is right. "
        f"Flows were caught {lost} times between the manifest and the Kafka commit, and "
        f"{committed} times between that and the clean-up. "
        f"The at-least-once copy repeated {repeats} records."
    )
    assert lost > 0
    assert committed > 0 or KILLS < 2


def test_kills_across_broker_restarts(headrace, private_broker):
    with Proxy(private_broker.address) as proxy:
        kafka = private_broker.client()
        trial = Trial(headrace, kafka, proxy)
        # Only a flow that has run waits for its broker.
        process = trial.start()
        for topic in trial.targets.values():
            kafka.consume(topic, 1)
        process.stop()

        # A checkpoint is in doubt as the broker stops, and the next process starts without it.
        trial.crash(2)
        private_broker.stop()
        process = trial.start()
        process.wait_for_log("waits for an outage to end", len(FLOWS))
        private_broker.start()
        process.wait_until_running(*FLOWS)
        assert COMMITTED in process.stderr
        trial.note(process.kill())
        trial.crash(5)

        # This one lives through an outage.
        process = trial.start().wait_until_running(*FLOWS)
        private_broker.stop()
        private_broker.start()
        trial.finish(private_broker.client(), process)
