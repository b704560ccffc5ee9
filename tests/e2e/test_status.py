"""`headrace status` and `headrace state`, which read the storage folder alone."""

import json
import re
from datetime import datetime

import pytest

from support import wait_until
from support.storage import put_rows, statuses, stored_bytes

SINKS = "CREATE SINK nowhere USING noop; CREATE SINK screen USING console OPTIONS (format 'json');"
EVENTS = """STREAM read_files('in', format => 'json', schema => 'k STRING, n INT, ts TIMESTAMP')
            WATERMARK ts DELAY OF INTERVAL 10 SECONDS"""
BUSY = """CREATE FLOW busy
    OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '1 millisecond')
    AS UPDATE INTO nowhere SELECT value % 2000 AS k, count(*) AS n
    FROM STREAM rate(rowsPerSecond => 200000, numPartitions => 1) GROUP BY 1"""


def totals(name="totals", extra=""):
    return f"""CREATE FLOW {name} AS UPDATE INTO nowhere
               SELECT value % 3 AS k, count(*) AS n {extra}
               FROM STREAM rate(rowsPerSecond => 9) GROUP BY 1;"""


def at(time):
    return f"2024-01-01T00:{time}.000Z"


def put_events(headrace, name, *events):
    rows = [{"k": k, "n": n, "ts": at(time)} for k, n, time in events]
    put_rows(headrace.folder / "in" / name, rows)


def unordered(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.fixture
def mixed(headrace):
    """A flow in each standing. The pipeline's file is gone."""
    sql = f"""{SINKS} {totals("Totals")}
        CREATE FLOW `done "é"` AS INSERT INTO ONCE nowhere SELECT count(*) FROM range(5);
        CREATE FLOW bad AS INSERT INTO ONCE nowhere SELECT 1 div id FROM range(5);
        CREATE FLOW copy AS INSERT INTO nowhere SELECT * FROM STREAM rate();
        CREATE FLOW last DEPENDS ON (bad, `done "é"`, copy) AS INSERT INTO ONCE nowhere SELECT 1"""
    headrace.run_pipeline(sql, conf={"pipelines.maxFlowRetryAttempts": 0}, status=1)
    (headrace.folder / "pipeline.sql").unlink()


@pytest.mark.usefixtures("mixed")
def test_status_as_json(headrace):
    flows = statuses(headrace)
    assert [(name, flow["status"]) for name, flow in flows.items()] == [
        ("bad", "not_run"),
        ("copy", "in_progress"),
        ('done "é"', "complete"),
        ("last", "waiting"),
        ("Totals", "in_progress"),
    ]
    assert flows["last"]["waits_for"] == ["bad"]
    flow = flows["Totals"]
    assert datetime.strptime(flow.pop("checkpoint_time"), "%Y-%m-%dT%H:%M:%S.%fZ").year >= 2024
    (log,) = (headrace.folder / ".headrace/flows/totals").glob("state-*")
    assert flow == {
        "flow": "Totals",
        "status": "in_progress",
        "storage_in_use": False,
        "once": False,
        "checkpoint": 2,
        "commit_pending": False,
        "source": "rate",
        "position": "9 rows read",
        "target": "nowhere",
        "sink": "noop",
        "exactly_once": False,
        "rows_in": 9,
        "rows_out": 3,
        "late_rows": 0,
        "malformed_rows": 0,
        "future_rows": 0,
        "state_rows": 3,
        "state_bytes": log.stat().st_size,
    }


@pytest.mark.usefixtures("mixed")
def test_status_as_text(headrace):
    text = headrace.run("status").stdout
    assert re.findall(r"^\S.*", text, re.MULTILINE) == [
        'storage ".headrace": not in use',
        'flow "bad": has not run, or has made no checkpoint yet',
        'flow "copy": in progress',
        'flow "done "é"": complete',
        'flow "last": waits for "bad"',
        'flow "Totals": in progress',
    ]
    assert re.search(
        r"checkpoint: 2, written [-\d]+ [:\d]+ UTC\n  source: rate, 9 rows read\n"
        r"  sink: nowhere \(noop, at least once\)\n"
        r"  rows: 9 in, 3 out, 0 late, 0 malformed, 0 future\n  state: 3 rows, \d+ bytes stored\n$",
        text,
    )


@pytest.mark.usefixtures("mixed")
def test_neither_command_writes(headrace):
    storage = (headrace.folder / ".headrace").rename(headrace.folder / "moved")
    (storage / "lock").unlink()
    before = stored_bytes(storage)
    headrace.run("status", "--storage", "moved")
    assert len(headrace.run("state", "TOTALS", conf={"headrace.storage": "moved"}).rows()) == 3
    assert stored_bytes(storage) == before
    for command in (["status"], ["state", "totals"]):
        assert 'checkpoint in ".headrace"' in headrace.run(*command, status=1).stderr
    assert not (headrace.folder / ".headrace").exists()


@pytest.mark.usefixtures("mixed")
def test_flow_without_state_says_why(headrace):
    reasons = {"copy": "does not aggregate", 'done "é"': "is complete", "bad": "no checkpoint yet"}
    for flow, reason in reasons.items():
        result = headrace.run("state", flow)
        assert reason in result.stderr
        assert result.stdout == ""
    assert 'Did you mean "totals"?' in headrace.run("state", "total", status=1).stderr


@pytest.mark.usefixtures("mixed")
@pytest.mark.parametrize("kind", ["manifest", "state"])
def test_damage_is_named_and_other_flows_still_show(headrace, kind):
    (path,) = (headrace.folder / ".headrace/flows/totals").glob(f"{kind}-*")
    flip_a_bit(path)
    flows = statuses(headrace, status=1)
    assert flows["Totals"]["status"] == "damaged"
    assert path.name in flows["Totals"]["error"]
    assert flows["copy"]["rows_in"] == 1
    result = headrace.run("status", status=1)
    assert all(path.name in text for text in (result.stdout, result.stderr))
    assert 'flow "copy": in progress' in result.stdout
    result = headrace.run("state", "totals", status=1)
    assert path.name in result.stderr
    assert result.stdout == ""


def test_damage_with_a_checkpoint_to_fall_back_to(headrace):
    for _ in range(2):
        headrace.run_pipeline(SINKS + totals())
    newest = max((headrace.folder / ".headrace/flows/totals").glob("manifest-*"))
    flip_a_bit(newest)
    flow = statuses(headrace, status=1)["totals"]
    assert (flow["status"], flow["rows_in"]) == ("in_progress", 9)
    assert newest.name in flow["error"]
    result = headrace.run("state", "totals")
    assert newest.name in result.stderr
    assert [row["n"] for row in result.rows()] == [3, 3, 3]


def test_added_aggregate_says_from_when_it_counts(headrace):
    headrace.run_pipeline(SINKS + totals())
    since = statuses(headrace)["totals"]["checkpoint_time"]
    for _ in range(2):
        headrace.run_pipeline(SINKS + totals(extra=", min(value) AS least"))
    added = statuses(headrace)["totals"]["added_aggregates"]
    assert added == [{"name": "least", "counts_from": since}]
    assert f'"least" counts from {since[:10]} {since[11:19]} UTC' in headrace.run("status").stdout
    want = [{"k": k, "n": 9, "least": 9 + k} for k in range(3)]
    assert unordered(headrace.run("state", "totals").rows()) == unordered(want)


def test_open_window_and_what_it_waits_for(headrace):
    sql = f"""{SINKS} CREATE FLOW f AS INSERT INTO screen
              SELECT window.start, sum(n) AS total FROM {EVENTS} GROUP BY window(ts, '1 minute')"""
    put_events(headrace, "1.json", ("a", 1, "00:05"), ("a", 2, "01:09"))
    assert headrace.run_pipeline(sql).rows() == []
    flow = statuses(headrace)["f"]
    assert flow["watermark"] == at("00:59")
    assert flow["open_window"] == {
        "start": at("00:00"),
        "end": at("01:00"),
        "waits_for_event_time": at("01:10"),
        "event_time_seen": False,
    }
    assert (
        "earliest open window: 2024-01-01 00:00:00 to 2024-01-01 00:01:00 UTC\n"
        "    waits for a row with an event time of 2024-01-01 00:01:10 UTC or later\n"
    ) in headrace.run("status").stdout
    put_events(headrace, "2.json", ("a", 4, "01:10"))
    assert headrace.run_pipeline(sql).rows() == [{"start": at("00:00"), "total": 1}]
    assert statuses(headrace)["f"]["open_window"]["start"] == at("01:00")
    window = {"start": at("01:00"), "end": at("02:00")}
    assert headrace.run("state", "f").rows() == [{"window": window, "total": 6}]


def test_status_of_a_kafka_flow_after_rows_and_then_silence(headrace, kafka):
    topic = kafka.topic(1)
    process = headrace.start_pipeline(
        f"""{SINKS} CREATE FLOW f
        OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '50 milliseconds')
        AS INSERT INTO screen SELECT count(*)
        FROM STREAM read_kafka(bootstrapServers => '{kafka.address}', subscribe => '{topic}')
        WATERMARK CAST(CAST(value AS STRING) AS TIMESTAMP) AS ts DELAY OF INTERVAL 5 SECONDS
        GROUP BY window(ts, '1 minute')"""
    )
    kafka.produce(topic, [at(f"00:{second}") for second in range(10, 27)])
    wait_until(lambda: statuses(headrace)["f"]["rows_in"] == 17, "a checkpoint")
    flow = statuses(headrace)["f"]
    assert re.search(rf"{topic}.*\b17\b", flow["position"])
    assert flow["open_window"]["waits_for_event_time"] == at("01:05")
    assert process.stop().stdout == ""


@pytest.mark.parametrize("verb", ["INSERT", "UPDATE"])
def test_state_of_sliding_windows_has_the_open_ones(headrace, verb):
    put_events(headrace, "1.json", ("a", 1, "00:05"), ("a", 2, "00:35"), ("b", 4, "01:05"))
    headrace.run_pipeline(
        f"""{SINKS} CREATE FLOW f AS {verb} INTO nowhere SELECT k AS key, sum(n) AS total
            FROM {EVENTS} GROUP BY window(ts, '1 minute', '30 seconds'), k""",
        *["--workers", 3],
    )
    want = [
        {"window": {"start": at(start), "end": at(end)}, "key": key, "total": total}
        for start, end, key, total in [
            ("00:00", "01:00", "a", 3),
            ("00:30", "01:30", "a", 2),
            ("00:30", "01:30", "b", 4),
            ("01:00", "02:00", "b", 4),
        ]
    ]
    assert unordered(headrace.run("state", "f").rows()) == unordered(want)


@pytest.mark.parametrize(
    "keys",
    [
        "",
        "v % 3000 AS k",
        "nullif(v % 3, 0) AS k, named_struct('a', array(v % 2), 'b', 'x') AS s, v % 2 = 0 AS even",
    ],
)
def test_state_is_what_the_query_gives(headrace, keys):
    query = f"""SELECT {keys and keys + ","} count(*) AS n, count(v) FILTER (WHERE v > 9) AS some,
        sum(CAST(v AS INT)) AS total, avg(v) AS mean, sum(v * 0.25) AS exact, avg(v * 0.5) AS half,
        min(concat('k', v)) AS least, max(array(v, 1)) AS most, sum(v * INTERVAL 1 HOUR) AS long
        FROM {{}} {keys and "GROUP BY ALL"}"""
    stream = query.format("(SELECT value AS v FROM STREAM rate(rowsPerSecond => 4000))")
    for workers in (3, 2):
        sql = f"{SINKS} CREATE FLOW f AS UPDATE INTO nowhere {stream}"
        headrace.run_pipeline(sql, "--workers", workers)
    want = headrace.sql(query.format("(SELECT id AS v FROM range(8000))"))
    assert unordered(headrace.run("state", "f", "--workers", 2).rows()) == unordered(want)


def test_state_as_a_table(headrace):
    headrace.run_pipeline(SINKS + totals().replace("% 3", "% 1"))
    printed = headrace.run("state", "totals", "--format", "table").stdout
    assert printed == "+---+---+\n|k  |n  |\n+---+---+\n|0  |9  |\n+---+---+\n"


def test_both_work_while_checkpoints_come_and_go(headrace):
    process = headrace.start_pipeline(SINKS + BUSY)
    wait_until(lambda: statuses(headrace)["busy"]["rows_in"] >= 2000, "every key")
    assert "in use by a running process" in headrace.run("status").stdout
    for _ in range(25):
        assert statuses(headrace)["busy"]["storage_in_use"]
        result = headrace.run("state", "busy")
        counts = [row["n"] for row in sorted(result.rows(), key=lambda row: row["k"])]
        rounds, rest = divmod(sum(counts), 2000)
        assert counts == [rounds + 1] * rest + [rounds] * (2000 - rest)
        assert result.stderr == ""
    process.stop()
    assert not statuses(headrace)["busy"]["storage_in_use"]
