"""The session time zone in sources, sinks, flows and views, and the current time of a batch."""

import json

import pytest

from support import wait_until
from support.kafka_sql import kafka_sink

SCREEN = "CREATE SINK screen USING console OPTIONS (format = 'json');"
TOKYO = "SET TIME ZONE 'Asia/Tokyo';"
NOON = "SELECT TIMESTAMP '2024-07-01 12:00:00Z' AS t"
IN_TOKYO = "2024-07-01T21:00:00.000+09:00"


def once(name, query, sink="screen", options=""):
    return f"CREATE FLOW {name} {options} AS INSERT INTO ONCE {sink} {query};"


def test_each_flow_and_view_has_its_own_zone(headrace):
    hour = "hour(timestamp_seconds(0))"
    midnight = "bigint(TIMESTAMP '1970-01-01')"
    in_lima = "OPTIONS ('spark.sql.session.timeZone' = 'America/Lima')"
    rows = headrace.run_pipeline(
        SCREEN
        + once("plain", f"SELECT 'plain' AS flow, {hour} AS own")
        + TOKYO
        + f"CREATE TEMPORARY VIEW v AS SELECT {hour} AS seen;"
        + once("lima", f"SELECT seen, {hour} AS own, {midnight} AS m FROM v", options=in_lima)
    ).rows()
    assert sorted(rows, key=len) == [
        {"flow": "plain", "own": 0},
        {"seen": 9, "own": 19, "m": 5 * 3600},
    ]


def test_sinks_write_in_the_zone(headrace, kafka):
    topic = kafka.topic(1)
    sinks = {
        "j": "json OPTIONS (path = 'j')",
        "c": "csv OPTIONS (path = 'c')",
        "own": "json OPTIONS (path = 'own', timeZone = '-01:00')",
        "screen": "console OPTIONS (truncate = 'false')",
    }
    sql = TOKYO + kafka_sink(kafka.address, topic=topic) + once("to_kafka", NOON, "target")
    for name, using in sinks.items():
        sql += f"CREATE SINK {name} USING {using};" + once(f"to_{name}", NOON, name)
    assert "2024-07-01 21:00:00" in headrace.run_pipeline(sql).stdout

    def written(folder):
        return "".join(path.read_text() for path in (headrace.folder / folder).glob("[!._]*"))

    assert json.loads(written("j")) == {"t": IN_TOKYO}
    assert written("c") == IN_TOKYO + "\n"
    assert json.loads(written("own")) == {"t": "2024-07-01T11:00:00.000-01:00"}
    assert [record.json() for record in kafka.consume(topic)] == [{"t": IN_TOKYO}]


@pytest.mark.parametrize(
    ("name", "text"), [("json", '{"t": "2024-07-01 21:00:00"}'), ("csv", "2024-07-01 21:00:00")]
)
def test_files_are_read_in_the_zone(headrace, name, text):
    headrace.write(f"in/p=2024-07-01 21%3A00%3A00/a.{name}", text + "\n")
    read = f"read_{name}('in', schema => 't TIMESTAMP, p TIMESTAMP'"
    assert headrace.sql(f"{TOKYO} SELECT * FROM {read})") == [{"t": IN_TOKYO, "p": IN_TOKYO}]
    assert headrace.sql(f"SELECT t FROM {read}, timeZone => 'Asia/Tokyo')") == [
        {"t": "2024-07-01T12:00:00.000Z"}
    ]


def test_keys_read_from_files_are_not_reused_in_another_zone(headrace):
    headrace.write("in/a.json", '{"t": "2024-07-01 21:00:00"}\n')
    counts = f"""{SCREEN} CREATE FLOW f AS UPDATE INTO screen SELECT t, count(*) AS n
                 FROM STREAM read_json('in', schema => 't TIMESTAMP') GROUP BY t"""
    headrace.run_pipeline(counts)
    headrace.run_pipeline("SET TIME ZONE 'Etc/GMT';" + counts)
    assert 'the grouping key "t"' in headrace.run_pipeline(TOKYO + counts, status=1).stderr


def test_a_batch_query_has_one_current_time(headrace):
    query = """SELECT count(DISTINCT t) AS n, max(t) = (SELECT now()) AS same
               FROM (SELECT now() AS t FROM range(50000))"""
    assert headrace.sql(query) == [{"n": 1, "same": True}]


def test_each_micro_batch_has_its_own_current_time(headrace):
    for name in "ab":
        headrace.write(f"in/{name}.json", "{}\n" * 3000)
    process = headrace.start_pipeline(
        f"""{SCREEN} CREATE FLOW f OPTIONS ('pipelines.trigger.interval' = '10 ms')
            AS UPDATE INTO screen SELECT t, count(*) AS n
            FROM (SELECT unix_micros(now()) AS t
                  FROM STREAM read_json('in', schema => 'a INT', maxFilesPerTrigger => 1))
            GROUP BY t""",
        "--continuous",
    )
    wait_until(lambda: process.stdout.count("\n") >= 2, "both batches")
    assert [row["n"] for row in process.stop().rows()] == [3000, 3000]
