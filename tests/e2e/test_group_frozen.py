"""Today's build has to go on from what a group of each released format left behind.

A folder tests/frozen/group-N has a pipeline, the storage of a killed group, and the records that
waited in its repartition topics. `python test_group_frozen.py BROKER FOLDER` writes those two.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support import Record, wait_until
from support.client import Kafka
from support.group import Group
from support.paths import ROOT
from support.program import Headrace

KEYS = "abcdef"
SHARDS = 2


def begin(headrace, kafka, folder):
    topic = kafka.topic(SHARDS)
    conf = {"brokers": kafka.address, "topic": topic, "headrace.eventLog": "off"}
    conf["headrace.member"] = "only"
    sql = (folder / "pipeline.sql").read_text()
    return Group(headrace, sql, "--storage", "storage", shards=SHARDS, conf=conf), topic


def add(kafka, topic, process, numbers, total, firsts):
    """`firsts` are the numbers that this process sees for the first time."""

    def is_done():
        assert process.running, process.stderr
        rows = [json.loads(line) for line in process.stdout.split("\n")[:-1]]
        totals = {(row["flow"], row["k"]): row["n"] for row in rows if row["flow"] != "rows"}
        seen = sorted(row["n"] for row in rows if row["flow"] == "rows")
        return (list(totals.values()), seen) == (
            [total] * 2 * len(KEYS),
            sorted(firsts * len(KEYS)),
        )

    kafka.produce(topic, [Record(number, key) for number in numbers for key in KEYS])
    wait_until(is_done, f"totals of {total}")


@pytest.mark.parametrize("name", ["group-3"])
def test_a_frozen_group_goes_on(headrace, kafka, name):
    folder = ROOT / "tests" / "frozen" / name
    shutil.copytree(folder / "storage", headrace.folder / "storage")
    for topic, records in json.loads((folder / "topics.json").read_text()).items():
        if kafka.partition_count(topic) > 0:  # An earlier run of this test failed.
            kafka.delete_topic(topic)
        kafka.topic(SHARDS, name=topic)
        kafka.produce(topic, [Record(bytes.fromhex(value), partition=at) for at, value in records])
    group, topic = begin(headrace, kafka, folder)
    member = group.join()
    add(kafka, topic, member, [1, 4], total=8, firsts=[2, 4])
    member.stop()


def freeze(headrace, kafka, folder):
    group, topic = begin(headrace, kafka, folder)
    alone = group.alone()
    add(kafka, topic, alone, [1], total=1, firsts=[1])
    alone.stop()
    before = set(kafka.admin.list_topics().topics)
    member = group.join()
    add(kafka, topic, member, [2], total=3, firsts=[2])
    time.sleep(0.5)  # Between two heartbeats, no commit is in doubt.
    member.kill()
    made = set(kafka.admin.list_topics().topics) - before
    topics = {
        name: [(record.partition, record.value.hex()) for record in kafka.consume(name)]
        for name in sorted(made)
        if name.startswith("_headrace-frozen_")
    }
    (folder / "topics.json").write_text(json.dumps(topics, indent=1) + "\n")
    shutil.copytree(headrace.folder / "storage", folder / "storage")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Headrace(Path(scratch)) as program:
        freeze(program, Kafka(sys.argv[1]), Path(sys.argv[2]))
