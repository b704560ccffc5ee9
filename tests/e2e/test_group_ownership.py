"""What runs on one member of a group at a time, and tables that all members write."""

import json
import signal

from support import Record, wait_until
from support.files import output, put
from support.group import Group, shards_of
from support.kafka_sql import every, read_kafka
from support.paths import ROOT
from support.proxy import PRODUCE, Proxy
from support.tables import json_files, table_rows

EXAMPLE = (ROOT / "docs" / "examples" / "backfill_then_live.sql").read_text()
ARCHIVED = 60_000


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_a_backfill_is_taken_over_and_goes_first(headrace, kafka):
    payments, ledger = kafka.topic(4), kafka.topic(1)
    archive = lines({"account": "old", "cents": i} for i in range(ARCHIVED))
    put(headrace, "archive/all.json", archive)
    sql = EXAMPLE.replace("(topic =", "(delivery = 'exactly_once', topic =")
    with Proxy(kafka.address) as proxy:
        conf = {"brokers": proxy.address, "archive": "archive"}
        conf |= {"payments": payments, "ledger": ledger}
        group = Group(headrace, sql, conf=conf)
        proxy.stall(PRODUCE, after_bytes=len(archive) // 2)
        owner = group.join()
        assert proxy.caught.wait(60)
        others = [group.join(), group.join()]
        live = [Record({"account": "new", "cents": i}, partition=i % 4) for i in range(100)]
        kafka.produce(payments, live)
        assert wait_until(lambda: kafka.end_offsets(ledger)[0]) < ARCHIVED
        assert '"live" is running' not in owner.kill().stderr
        proxy.restore()
        group.settle(*others)
        kafka.consume(ledger, ARCHIVED + len(live))
        for member in others:
            member.wait_until_running("live")
        assert sum('"history" is running' in member.stop().stderr for member in others) >= 1

        again = group.join().wait_until_running("live").stop()
        assert '"history" is running' not in again.stderr
    rows = [record.json() for record in kafka.consume(ledger)]
    assert [row["account"] for row in rows] == ["old"] * ARCHIVED + ["new"] * len(live)
    assert sorted(row["cents"] for row in rows[:ARCHIVED]) == list(range(ARCHIVED))
    assert sorted(row["cents"] for row in rows[ARCHIVED:]) == list(range(len(live)))


def test_tables_files_and_views(headrace, kafka):
    source = kafka.topic(4)
    read = read_kafka(kafka.address, subscribe=source, startingOffsets="earliest")
    sql = f"""
        SET pipelines.trigger.interval = 100 milliseconds;
        CREATE STREAMING TABLE numbers;
        CREATE FLOW from_topic {every("100 ms")} AS INSERT INTO numbers
            SELECT int(string(value)) AS n FROM STREAM {read};
        CREATE FLOW from_files AS INSERT INTO numbers SELECT n FROM {json_files("in", "n INT")};
        CREATE MATERIALIZED VIEW total AS SELECT count(*) AS rows, sum(n) AS n FROM numbers;
        CREATE SINK out USING json OPTIONS (path = 'out');
        CREATE FLOW onward AS INSERT INTO out SELECT n FROM STREAM numbers;"""
    count = 0

    def add():
        nonlocal count
        kafka.produce(source, [Record(n, partition=n % 4) for n in range(count, count + 40)])
        put(headrace, f"in/{count}.json", lines({"n": n} for n in range(count + 40, count + 50)))
        count += 50

    def is_all_there():
        wanted = [{"rows": count, "n": sum(range(count))}]
        return len(output(headrace)) >= count and table_rows(headrace, "total") == wanted

    add()
    group = Group(headrace, sql)
    members = [group.join() for _ in range(3)]
    group.settle(*members)
    wait_until(is_all_there, "the first rows")
    assert all(shards_of(member) for member in members)
    killed, frozen, last = members
    add()
    killed.kill()
    frozen.pause()
    add()
    group.settle(last)
    add()
    frozen.popen.send_signal(signal.SIGCONT)
    frozen.wait_for_log("drops its shards and joins again")
    group.settle(frozen, last)
    add()
    wait_until(is_all_there, "all rows")
    for member in (frozen, last):
        member.stop()

    add()
    alone = group.alone()
    wait_until(is_all_there, "a lone process to go on")
    alone.stop()
    assert sorted(row["n"] for row in table_rows(headrace, "numbers")) == list(range(count))
    assert sorted(row["n"] for row in output(headrace)) == list(range(count))
