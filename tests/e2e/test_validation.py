"""What validation says of pipelines that are nearly right."""

import pytest

SINK = "CREATE SINK s USING noop;"
TICKS = "STREAM rate() WATERMARK timestamp AS ts DELAY OF INTERVAL 1 SECOND"
COUNT = f"SELECT count(*) FROM {TICKS} GROUP BY"


def dry_run(headrace, sql, status):
    return headrace.run("dry-run", headrace.write("p.sql", sql).name, status=status).stderr


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (f"{SINK} CREATE FLOW f AS INSERT INTO s {COUNT} value", 'The watermark is on "ts"'),
        (f"{SINK} CREATE FLOW f AS INSERT ONCE INTO s VALUES (1 IN (SELECT 1))", "UNION ALL"),
        (
            f"{SINK} CREATE FLOW f AS UPDATE INTO s SELECT max(n) FROM "
            f"(SELECT count(*) AS n FROM {TICKS} GROUP BY value)",
            "can't follow an updating aggregate",
        ),
        (f"{SINK} CREATE FLOW f AS INSERT INTO s SELECT 1", "write INSERT INTO ONCE"),
        (f"{SINK} CREATE FLOW f AS INSERT INTO S2 SELECT 1", "does not declare"),
        (f"{SINK} {SINK}", "declared twice"),
        ("SET pipeline.trigger = RealTime", 'Did you mean "pipelines.trigger"?'),
        ("SET headrace.idleTimeot = 1s", 'Did you mean "headrace.idleTimeout"?'),
        ("SET pipelines.trigger = RealTim", 'Did you mean "RealTime"?'),
        ("SET spark.sql.session.timeZone = Europe/Olso", "must be a time zone"),
        ("SET spark.sql.ansi.enabled = false", 'only supported as "true"'),
        ("CREATE SINK s USING noop OPTIONS (checkpointLocation = 'c')", "--storage"),
    ],
)
def test_is_refused_with_its_place_and_the_way_out(headrace, sql, message):
    log = dry_run(headrace, sql, 1)
    assert "p.sql:1:" in log
    assert message in log


@pytest.mark.parametrize(
    ("group", "warns"), [("value", True), ("window(ts, '1 minute')", False), ("ts", False)]
)
def test_a_watermark_that_evicts_nothing_is_pointed_out(headrace, group, warns):
    log = dry_run(headrace, f"{SINK} CREATE FLOW f AS UPDATE INTO s {COUNT} {group}", 0)
    assert ("never expires" in log) == warns


@pytest.mark.parametrize(
    ("keys", "warns"),
    [("(value)", True), ("(value, ts)", False), ("(value) WITHIN WATERMARK", False)],
)
def test_a_deduplication_that_never_forgets_is_pointed_out(headrace, keys, warns):
    source = "STREAM rate() WATERMARK timestamp AS ts DELAY OF INTERVAL 1 SECOND"
    query = f"SELECT DISTINCT ON {keys} value FROM {source}"
    log = dry_run(headrace, f"{SINK} CREATE FLOW f AS INSERT INTO s {query}", 0)
    assert ("never expires" in log) == warns
    assert ("dropDuplicatesWithinWatermark" in log) == warns


def test_cluster_settings_get_one_notice(headrace):
    settings = "SET spark.sql.shuffle.partitions = 8; SET channel = PREVIEW;"
    log = dry_run(headrace, f"{settings} {SINK} CREATE FLOW f AS UPDATE INTO s {COUNT} ts", 0)
    assert len(log.splitlines()) == 1
    assert "spark.sql.shuffle.partitions" in log
    assert "channel" in log


def test_a_flow_outranks_its_sink_which_outranks_set_and_conf(headrace):
    key = "pipelines.trigger.interval"
    sql = f"""
        CREATE SINK plain USING noop;
        CREATE SINK tuned USING noop OPTIONS ('{key}' = '3 hours');
        CREATE FLOW a AS INSERT INTO plain SELECT * FROM STREAM rate();
        SET {key} = 2 hours;
        CREATE FLOW b AS INSERT INTO plain SELECT * FROM STREAM rate();
        CREATE FLOW c AS INSERT INTO tuned SELECT * FROM STREAM rate();
        CREATE FLOW d OPTIONS ('{key}' = '4 hours') AS INSERT INTO tuned SELECT * FROM STREAM rate()
    """
    file = headrace.write("p.sql", sql).name
    plan = headrace.run("explain", file, "--continuous", conf={key: "1 hour"}).stdout
    hours = [line.split()[-2] for line in plan.splitlines() if "trigger:" in line]
    assert hours == ["1", "2", "3", "4"]
