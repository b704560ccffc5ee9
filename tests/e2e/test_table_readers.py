"""Flows that read a table while others write it: waking, and the watermark rule."""

import socket

import pytest

from support import ROOT, wait_until
from support.kafka_sql import every
from support.storage import put_rows, statuses
from support.tables import in_any_order, json_files, table_rows

EXAMPLES = ROOT / "docs" / "examples"
PAYMENT = "account STRING, cents BIGINT, ts TIMESTAMP"
SCREEN = "CREATE SINK screen USING console OPTIONS (format = 'json');"
BOTH_TRIGGERS = pytest.mark.parametrize("real_time", [False, True], ids=["batches", "real-time"])


def payment(time, cents=1):
    return {"account": "a", "cents": cents, "ts": time}


def total(day, cents):
    return {"day": day, "account": "a", "cents": cents}


def daily_totals(table, real_time):
    return f"""
        CREATE STREAMING TABLE daily_totals {every("20 ms", real_time)} AS
        SELECT CAST(window.start AS DATE) AS day, account, sum(cents) AS cents
        FROM STREAM {table} WATERMARK ts DELAY OF INTERVAL 1 HOUR
        GROUP BY window(ts, '1 day'), account;"""


def has_read(headrace, flow, rows):
    wait_until(lambda: statuses(headrace)[flow]["rows_in"] >= rows, f"{flow} to read {rows} rows")


def holds(headrace, table, rows):
    wait_until(lambda: table_rows(headrace, table) == in_any_order(rows), f"{table} to be {rows}")


@BOTH_TRIGGERS
def test_a_commit_wakes_a_reader_that_would_not_look_for_an_hour(headrace, real_time):
    sql = f"""{SCREEN}
        CREATE STREAMING TABLE t {every("20 ms")} AS SELECT * FROM {json_files("in", "n INT")};
        CREATE FLOW show {every("1 hour", real_time)}
            AS INSERT INTO screen FROM STREAM t SELECT *"""
    process = headrace.start_pipeline(sql).wait_until_running("t", "show")
    put_rows(headrace.folder / "in/1.json", [{"n": 1}])
    wait_until(lambda: process.stdout == '{"n":1}\n', "the row")
    process.stop()


@BOTH_TRIGGERS
@pytest.mark.parametrize("slow", [2023, 2024])
def test_two_backfills_in_either_order_then_kafka(headrace, kafka, slow, real_time):
    """The slow year comes from a socket, so that the test decides when it ends."""
    years = {
        2023: [payment("2023-03-01 10:00", 1), payment("2023-03-01 11:00", 2)],
        2024: [payment("2024-12-30 10:00", 4), payment("2024-12-31 22:00", 8)],
    }
    fast = 2023 + 2024 - slow
    put_rows(headrace.folder / "fast/1.json", years[fast])
    topic = kafka.topic(partitions=2)
    parsed = f"SELECT p.* FROM (SELECT from_json(CAST(value AS STRING), '{PAYMENT}') AS p FROM"
    with socket.create_server(("127.0.0.1", 0)) as server:
        sql = f"""
            CREATE STREAMING TABLE ledger {every("20 ms", False)};
            CREATE FLOW fast AS INSERT INTO ONCE ledger
            SELECT * FROM {json_files("fast", PAYMENT, False)};
            CREATE FLOW slow AS INSERT INTO ONCE ledger
            {parsed} read_socket(host => '127.0.0.1', port => {server.getsockname()[1]}));
            CREATE FLOW live DEPENDS ON (fast, slow) {every("20 ms", real_time)}
            AS INSERT INTO ledger {parsed} STREAM read_kafka(
              bootstrapServers => '{kafka.address}', subscribe => '{topic}'));
            CREATE STREAMING TABLE cleaned {every("20 ms", real_time)}
            AS SELECT * FROM STREAM ledger;
            {daily_totals("cleaned", real_time)}"""
        process = headrace.start_pipeline(sql, "--continuous", "--workers", 2)
        has_read(headrace, "daily_totals", 2)
        kafka.produce(topic, [payment("2024-12-31 23:00", 16), payment("2025-01-05 00:00", 32)])
        assert table_rows(headrace, "daily_totals") == []
        with server.accept()[0] as client:
            client.sendall("".join(f"{row}\n" for row in years[slow]).replace("'", '"').encode())
    holds(
        headrace,
        "daily_totals",
        [total("2023-03-01", 3), total("2024-12-30", 4), total("2024-12-31", 24)],
    )
    process.stop()
    assert statuses(headrace)["daily_totals"]["late_rows"] == 0


def test_an_unfinished_backfill_holds_the_watermark_from_run_to_run(headrace):
    sql = f"""
        CREATE STREAMING TABLE ledger AS SELECT * FROM {json_files("live", PAYMENT)};
        CREATE FLOW old AS INSERT INTO ONCE ledger
            SELECT * FROM {json_files("old", PAYMENT, False)};
        CREATE FLOW more AS INSERT INTO ledger SELECT * FROM {json_files("more", PAYMENT)};
        {daily_totals("ledger WITH (maxFilesPerTrigger = 1)", False)}"""
    put_rows(headrace.folder / "live/1.json", [payment("2025-01-01"), payment("2025-01-03")])
    put_rows(headrace.folder / "old/1.json", [payment("2023-01-01")])
    put_rows(headrace.folder / "more/1.json", [payment("2024-01-01")])
    headrace.run_pipeline(sql, "--refresh", "more")
    put_rows(headrace.folder / "more/2.json", [payment("2024-06-01")])
    headrace.run_pipeline(sql, "--refresh", "more,daily_totals")
    assert statuses(headrace)["daily_totals"]["rows_in"] == 2
    assert table_rows(headrace, "daily_totals") == []
    headrace.run_pipeline(sql)
    days = ["2023-01-01", "2024-01-01", "2024-06-01", "2025-01-01"]
    assert table_rows(headrace, "daily_totals") == [total(day, 1) for day in days]


def test_a_once_reader_of_a_continuous_table_waits_until_that_has_caught_up(headrace):
    for n in range(20):
        put_rows(headrace.folder / f"in/{n}.json", [{"n": n}])
    source = json_files("in", "n INT", options=", maxFilesPerTrigger => 1")
    sql = f"""{SCREEN}
        CREATE STREAMING TABLE t {every("1 ms", False)} AS SELECT * FROM {source};
        CREATE MATERIALIZED VIEW v {every("1 ms", False)} AS TABLE t;
        CREATE FLOW snapshot AS INSERT INTO ONCE screen SELECT count(*) AS n FROM v"""
    process = headrace.start_pipeline(sql, "--continuous")
    wait_until(lambda: process.stdout, "the count")
    assert process.stop().rows() == [{"n": 20}]


def test_example_backfill_into_table(headrace, kafka):
    put_rows(headrace.folder / "archive/2023/a.json", [payment("2023-12-31 10:00", 1)])
    put_rows(headrace.folder / "archive/2024/a.json", [payment("2024-12-31 10:00", 2)])
    topic = kafka.topic()
    conf = {"brokers": kafka.address, "archive": "archive", "payments": topic, "every": "20 ms"}
    process = headrace.spawn("run", EXAMPLES / "backfill_into_table.sql", conf=conf)
    process.wait_until_running()
    kafka.produce(topic, [payment("2024-12-31 23:00", 4), payment("2025-01-02 00:00", 8)])
    holds(headrace, "daily_totals", [total("2023-12-31", 1), total("2024-12-31", 6)])
    process.stop()


def test_example_topics_into_one_table(headrace, kafka):
    conf = {"brokers": kafka.address, "web": kafka.topic(), "shops": kafka.topic()}
    kafka.produce(conf["web"], [{"id": 1, "cents": 250, "coupon": "X"}, b"not json"])
    kafka.produce(conf["shops"], [{"receipt": 2, "total": 1.99, "shop": "Oslo"}])
    headrace.run("run", EXAMPLES / "topics_into_one_table.sql", conf=conf)
    assert table_rows(headrace, "sales.orders") == [
        {"channel": "shop", "id": 2, "cents": 199, "shop": "Oslo"},
        {"channel": "web", "id": 1, "cents": 250, "coupon": "X"},
    ]


def test_example_regional_views(headrace, kafka):
    lines = ["id,region,customer,cents", "1,EU,ann,5", "2,EU,ann,100000", "3,US,bo,7", ""]
    headrace.write("orders/1.csv", "\n".join(lines))
    conf = {"brokers": kafka.address, "input": "orders", "alerts": kafka.topic()}
    headrace.run("run", EXAMPLES / "regional_views.sql", conf=conf)
    assert table_rows(headrace, "eu_customers") == [
        {"customer": "ann", "orders": 2, "cents": 100005}
    ]
    assert table_rows(headrace, "us_customers") == [{"customer": "bo", "orders": 1, "cents": 7}]
    alerts = [record.json() for record in kafka.consume(conf["alerts"])]
    assert alerts == [{"id": 2, "region": "EU", "cents": 100000}]
