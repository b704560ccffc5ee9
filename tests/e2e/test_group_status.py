"""What `status`, `state`, `explain`, a member's endpoints and the event log show of a group."""

import json
import time

from support import Record, wait_until
from support.group import Group, shards_of
from support.kafka_sql import every, read_kafka
from support.web import Site, documented_metrics

KEYS = [f"k{i}" for i in range(16)]
START_MS = 1_700_000_040_000
NOOP = "CREATE SINK target USING noop;"
DECLARED = every("50 ms").replace("OPTIONS (", "OPTIONS ('headrace.partitionedBy' = 'k', ")
GATE = """CREATE FLOW gate AS INSERT INTO ONCE target
          SELECT value FROM read_socket(listen => true, port => 0);"""


def pipeline(kafka, topic, after=""):
    read = read_kafka(kafka.address, subscribe=topic, startingOffsets="earliest")
    events = f"(SELECT string(key) AS k, timestamp AS ts FROM STREAM {read})"
    return f"""{NOOP}
        CREATE FLOW declared {after} {DECLARED} AS UPDATE INTO target
        SELECT k, count(*) AS n FROM {events} GROUP BY k;
        CREATE FLOW minutes {after} {every("50 ms")} AS UPDATE INTO target
        SELECT k, count(*) AS n FROM {events} WATERMARK ts DELAY OF INTERVAL 1 SECOND
        GROUP BY window(ts, '1 minute'), k;"""


def add_round(kafka, topic, second):
    kafka.produce(topic, [Record("", key, timestamp_ms=START_MS + second * 1000) for key in KEYS])


def status(headrace):
    return {row["flow"]: row for row in headrace.run("status", "--format", "json").rows()}


def counts(headrace, flow):
    return sorted((row["k"], row["n"]) for row in headrace.run("state", flow).rows())


def await_counts(headrace, count):
    wanted = sorted((key, count) for key in KEYS)
    for flow in ("declared", "minutes"):
        wait_until(lambda f=flow: counts(headrace, f) == wanted, f"{flow} to count {count}")


def join(group, name):
    return Site(group.join("--http", 0, conf={"headrace.member": name}))


def test_parts_that_have_not_run_show_each_row_once(headrace, kafka):
    topic = kafka.topic(4)
    group = Group(headrace, pipeline(kafka, topic))
    add_round(kafka, topic, 10)
    lone = group.alone("--workers", 2).wait_until_running("declared", "minutes")
    await_counts(headrace, 1)
    lone.stop()
    before = status(headrace)

    group.define(pipeline(kafka, topic, "DEPENDS ON (gate)") + GATE)
    member = group.join().wait_until_running("gate")
    for flow in ("declared", "minutes"):
        assert counts(headrace, flow) == sorted((key, 1) for key in KEYS)
        after = status(headrace)[flow]
        assert (after["status"], after["repartitioned"]) == ("waiting", flow == "minutes")
        for field in ("rows_in", "rows_out", "source", "position", "state_rows", "sink"):
            assert after[field] == before[flow][field], field
    member.kill()
    left = status(headrace)["gate"]
    assert left["group"]["owners"] == [None] * 4
    assert [each["alive"] for each in left["group"]["members"]] == [False]


def test_a_group_shows_who_has_what(headrace, kafka):
    topic = kafka.topic(4)
    group = Group(headrace, pipeline(kafka, topic))
    add_round(kafka, topic, 10)
    a = join(group, "a")
    group.settle(a.process)
    await_counts(headrace, 1)
    a.wait_for_flow(
        "minutes", rows_in=16, lag=0, state_rows=16, watermark="2023-11-14T22:14:09.000Z"
    )
    assert a.flow("minutes")["repartition"]["rows_sent"] == 16
    wait_until(lambda: a.flow("minutes")["latency_ms"], "a latency")
    assert a.flow("declared")["repartition"] is None

    b = join(group, "b")
    while not shards_of(b.process):  # Through the hand-over, nothing is missing or shown twice.
        assert counts(headrace, "minutes") == sorted((key, 1) for key in KEYS)
        assert status(headrace)["declared"]["rows_in"] == 16
    group.settle(a.process, b.process)
    owners = ["a" if shard in shards_of(a.process) else "b" for shard in range(4)]
    shards = [{"shard": i, "member": name, "state": "running"} for i, name in enumerate(owners)]
    for site in (a, b):
        site.wait_for_flow("declared", shards=shards, ready=True)
        site.wait_for_flow("minutes", shards=shards, ready=True)
        assert site.get("/readyz").status == 200
    assert (a.flow("minutes")["rows_in"], b.flow("minutes")["rows_in"]) == (16, 0)

    add_round(kafka, topic, 20)
    await_counts(headrace, 2)
    for flow in ("declared", "minutes"):
        mine, theirs = a.flow(flow), b.flow(flow)
        assert mine["rows_in"] + theirs["rows_in"] == 32
        assert mine["state_rows"] + theirs["state_rows"] == 16
        partitions = [each["sources"][0]["partitions"] for each in (mine, theirs)]
        assert sorted(each["partition"] for own in partitions for each in own) == [0, 1, 2, 3]
        for key in KEYS:
            replies = {"a": a.look_up(flow, key), "b": b.look_up(flow, key)}
            owner, other = sorted(replies, key=lambda name, r=replies: r[name].status)
            assert [row["n"] for row in replies[owner].json()["rows"]] == [2]
            assert replies[other].status == 503
            assert f'which member "{owner}" has' in replies[other].text

    wait_until(
        lambda: status(headrace)["minutes"].get("watermark") == "2023-11-14T22:14:19.000Z",
        "the watermark",
    )
    row = status(headrace)["minutes"]
    assert (row["rows_in"], row["state_rows"], row["shards"]) == (32, 16, shards)
    ends = {str(i): end for i, end in enumerate(kafka.end_offsets(topic))}
    assert json.loads(row["position"]) == {topic: ends}
    assert row["open_window"]["waits_for_event_time"] == "2023-11-14T22:15:01.000Z"
    assert (row["group"]["name"], row["group"]["owners"]) == (group.name, owners)
    holds = [site.flow("minutes")["watermark_hold"] for site in (a, b)]
    assert sorted(hold["cause"] for hold in holds) == ["shard", "slowest"]
    own = ", ".join(map(str, sorted(shards_of(b.process))))
    text = headrace.run("status").stdout
    assert f'member "b": shards {own}\n' in text
    assert f'shards {own}: running on member "b"\n' in text

    metrics = b.metrics()
    assert documented_metrics(in_group=True) == set(metrics.types)
    assert metrics.one("headrace_group_info", group=group.name, member="b") == 1
    assert metrics.one("headrace_group_members") == 2
    assert len(metrics.all("headrace_group_shard_owner", owner="a")) == 2
    assert len(metrics.all("headrace_flow_shard", flow="minutes")) == 2
    assert metrics.one("headrace_flow_repartition_rows_received_total", flow="minutes") > 0

    logs = [site.process.stop().stderr for site in (a, b)]
    assert f'flow "minutes" done: {mine["rows_in"]} rows in' in logs[0]
    row = status(headrace)["minutes"]
    assert (row["rows_in"], row["group"]["members"]) == (32, [])
    assert counts(headrace, "declared") == sorted((key, 2) for key in KEYS)
    logged = headrace.sql(
        "SELECT origin.member, count(*) AS n FROM event_log() WHERE event_type LIKE 'run_%' "
        "GROUP BY 1 ORDER BY 1"
    )
    assert logged == [{"member": "a", "n": 2}, {"member": "b", "n": 2}]


def test_a_spare_is_a_member_and_a_silent_one_is_not(headrace, kafka):
    sql = (
        f"{NOOP} CREATE FLOW f {every('50 ms')} AS INSERT INTO target SELECT * FROM STREAM rate();"
    )
    group = Group(headrace, sql, shards=1, conf={"kafka.bootstrap.servers": kafka.address})
    a = join(group, "a")
    wait_until(lambda: a.process.running and "is running" in a.process.stderr, "the flow")
    b = join(group, "b")

    def members():
        return {each["name"]: each["shards"] for each in status(headrace)["f"]["group"]["members"]}

    wait_until(lambda: members() == {"a": [0], "b": []}, "a spare")
    wait_until(lambda: a.flow("f")["rows_in"] > 0, "rows")
    b.wait_for_flow(
        "f", rows_in=0, ready=True, shards=[{"shard": 0, "member": "a", "state": "running"}]
    )
    b.process.stop()
    assert members() == {"a": [0]}

    a.process.pause()  # It keeps its lock on the folder.
    silent = 'member "a": silent since'
    wait_until(lambda: time.sleep(0.25) or silent in headrace.run("status").stdout, "its silence")
    assert status(headrace)["f"]["shards"] == [{"shard": 0, "member": None, "state": None}]


def test_explain_says_how_each_flow_is_shared(headrace, kafka):
    path = headrace.write("pipeline.sql", pipeline(kafka, "events") + GATE)
    text = headrace.run("explain", path.name, "--group", "g").stdout
    shares = text.partition("\ngroup g\n")[2].splitlines()
    assert shares == [
        '  [declared] is spread by partition, as its input is declared to be partitioned by "k"',
        "  [minutes] is spread, and repartitioned through 1 topic for its aggregate",
        "  [gate] runs on one member at a time, as it runs once",
    ]
