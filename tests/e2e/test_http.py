"""`headrace run --http`: the endpoints, who may see what, and clients that misbehave."""

import contextlib
import http.client
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import ROOT, Record, wait_until
from support.web import MARKUP, REAL_TIME, Site, documented_metrics, literal, serve

TICKS = f"""
CREATE SINK nowhere USING noop;
CREATE FLOW ticks {REAL_TIME} AS UPDATE INTO nowhere
SELECT value % 2 AS parity, count(*) AS n FROM STREAM rate(rowsPerSecond => 100) GROUP BY 1;
"""
BROKEN = """
CREATE FLOW broken OPTIONS ('pipelines.maxFlowRetryAttempts' = '0') AS INSERT INTO ONCE nowhere
SELECT CAST(concat('private', id) AS INT) AS n FROM range(1);
CREATE FLOW after DEPENDS ON (broken) AS INSERT INTO ONCE nowhere SELECT id FROM range(1);
"""


def wait_for_more_rows(site):
    before = site.flow("ticks")["rows_in"]
    wait_until(lambda: site.flow("ticks")["rows_in"] > before, "more rows")


def read_to_end(client):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while part := client.recv(65536):
            received += part
    return received


def test_metrics_of_a_fan_in(headrace, kafka):
    left, right = kafka.topic(partitions=2), kafka.topic(partitions=1)
    sql = f"""
        SET kafka.bootstrap.servers = {kafka.address};
        CREATE SINK nowhere USING noop;
        CREATE TEMPORARY VIEW parsed (CONSTRAINT positive EXPECT (p.n > 0) ON VIOLATION DROP ROW) AS
        SELECT from_json(CAST(value AS STRING), 'n INT, ts TIMESTAMP') AS p FROM (
          SELECT value FROM STREAM read_kafka(subscribe => '{left}') UNION ALL
          SELECT value FROM STREAM read_kafka(subscribe => '{right}'));
        CREATE FLOW sums {REAL_TIME} AS UPDATE INTO nowhere
        SELECT window.start, sum(p.n) AS n
        FROM STREAM parsed WATERMARK p.ts AS ts DELAY OF INTERVAL 1 SECOND
        GROUP BY window(ts, '1 hour');
    """
    site = serve(headrace, sql, conf={"headrace.name": "shop", "headrace.idleTimeout": "100 ms"})
    row = {"n": 1, "ts": "2024-01-01T00:00:01.250Z"}
    kafka.produce(left, [row, row, row | {"n": 0}, Record("{")])
    kafka.produce(right, [row])
    site.wait_for_flow("sums", rows_in=5, lag=0, watermark="2024-01-01T00:00:00.250Z")
    wait_until(lambda: site.metrics().all("headrace_flow_latency_seconds_count"), "a latency")

    metrics = site.metrics()
    assert metrics.one("headrace_info", pipeline="shop") == 1
    assert metrics.all("headrace_flow_status", flow="sums").count(1) == 1
    assert metrics.one("headrace_flow_status", flow="sums", status="running") == 1
    assert metrics.one("headrace_flow_rows_in_total", flow="sums") == 5
    assert metrics.one("headrace_flow_malformed_rows_total") == 1
    assert metrics.one("headrace_flow_state_rows") == 1
    assert metrics.one("headrace_flow_watermark_timestamp_seconds") == 1704067200.25
    assert metrics.one("headrace_source_rows_in_total", source=left, format="kafka") == 4
    assert metrics.one("headrace_source_rows_in_total", source=right) == 1
    assert metrics.all("headrace_partition_lag_offsets", topic=left) == [0, 0]
    assert metrics.all("headrace_expectation_rows_total", expectation="positive") == [3, 2]
    assert metrics.one("headrace_flow_checkpoint_duration_seconds_count") > 0
    assert metrics.one("process_resident_memory_bytes") > 1 << 20
    buckets = metrics.all("headrace_flow_latency_seconds_bucket")
    assert buckets == sorted(buckets)
    assert buckets[-1] == metrics.one("headrace_flow_latency_seconds_count")

    assert documented_metrics(in_group=False) == set(metrics.types)
    site.process.stop()


def test_health_and_readiness(headrace):
    site = serve(headrace, TICKS)
    wait_until(lambda: site.get("/readyz").status == 200, "readiness")
    assert (site.get("/healthz").status, site.get("/healthz").text) == (200, "ok\n")
    assert site.metrics().all("headrace_flow_lag_offsets") == []
    site.process.stop()

    site = serve(headrace, TICKS + BROKEN, http=site.address[1])
    site.wait_for_flow("after", state="blocked", waits_for=["broken"])
    for path in ("/healthz", "/readyz"):
        assert site.get(path).status == 503
        assert 'flow "broken": failed' in site.get(path).text
    assert "private0" in site.flow("broken")["error"]
    assert site.metrics().one("headrace_healthy") == 0
    edges = site.get("/graph").json()["edges"]
    assert [edge["kind"] for edge in edges].count("depends_on") == 1
    site.process.stop(status=1)


def test_names_and_keys_stay_text(headrace):
    sql = f"""
        CREATE SINK nowhere USING noop;
        CREATE FLOW `{MARKUP}` {REAL_TIME} AS UPDATE INTO nowhere
        SELECT {literal(MARKUP + "+")} AS a, nullif(value, 0) AS b, count(*) AS n
        FROM STREAM rate(rowsPerSecond => 100) WHERE value < 2 GROUP BY 1, 2;
    """
    site = serve(headrace, sql, conf={"headrace.name": "a\udcffb"})
    site.wait_for_flow(MARKUP, state_rows=2)
    assert site.metrics().one("headrace_flow_state_rows", flow=MARKUP) == 2
    assert site.metrics().one("headrace_info", pipeline="a\\xFFb") == 1
    key = MARKUP + "+"
    assert site.look_up(MARKUP, key, "1").json()["rows"] == [{"a": key, "b": 1, "n": 1}]
    assert [row["n"] for row in site.look_up(MARKUP, key, None).json()["rows"]] == [1]
    assert site.look_up(MARKUP, key, "2").json()["rows"] == []
    for wrong in [(MARKUP, key), (MARKUP, key, "x"), (MARKUP, "a\0", "1"), (key,), ["f"] * 66]:
        reply = site.look_up(*wrong)
        assert (reply.status, reply.headers.get_content_type()) == (400, "text/plain")
    assert "no flow is named" in site.get("/lookup").text
    assert "not flow, key or null" in site.get("/lookup?flow=a&kye=b").text


def test_it_is_read_only_and_for_this_machine(headrace):
    site = serve(headrace, TICKS)
    assert site.address[0] == "127.0.0.1"
    for host in ["localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:80"]:
        assert site.get("/status", Host=host).status == 200
    for host in ["a.test", "localhost.a.test", "127.0.0.1.a.test:80", "localhost:80@a.test", ""]:
        for path in ["/", "/metrics", "/status", "/lookup?flow=ticks&key=0"]:
            assert site.get(path, Host=host).status == 403
    for method in ["POST", "PUT", "DELETE", "OPTIONS"]:
        assert site.get("/status", method).status == 405
    assert site.get("/status", **{"Content-Length": "1000000000"}).status == 400
    for path in ["/nothing", "/../pipeline.sql", "/pipeline.sql", "/metrics/"]:
        assert site.get(path).status == 404

    page = site.get("/")
    assert page.text == (ROOT / "tools/web/page/index.html").read_text()
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert page.headers["X-Content-Type-Options"] == "nosniff"
    assert site.get("/", "HEAD").headers["Content-Length"] == page.headers["Content-Length"]

    with contextlib.closing(http.client.HTTPConnection(*site.address)) as kept:
        for _ in range(2):
            kept.request("GET", "/healthz")
            assert kept.getresponse().read() == b"ok\n"
            assert kept.sock is not None
        site.process.stop()


@pytest.mark.parametrize("flags", [[], ["--http-show-data"]])
def test_a_listener_for_others_shows_data_only_if_asked(headrace, flags):
    site = serve(headrace, TICKS + BROKEN, *flags, http="0.0.0.0:0")
    site.wait_for_flow("broken", state="failed")
    site.wait_for_flow("ticks", state="running")
    assert site.get("/metrics", Host="pipeline.test").status == 200
    texts = [site.get(path).text for path in ["/status", "/metrics", "/graph", "/healthz"]]
    assert ("private0" in "".join(texts)) == bool(flags)
    reply = site.look_up("ticks", "0")
    assert (reply.status, "--http-show-data" in reply.text) == (
        (200, False) if flags else (403, True)
    )


def test_no_endpoint_shows_a_secret(headrace, kafka):
    topic = kafka.topic(partitions=1)
    sql = f"""{TICKS}
        SET kafka.bootstrap.servers = {kafka.address};
        CREATE SINK locked USING kafka OPTIONS (topic = 'unused',
          'kafka.security.protocol' = 'SASL_PLAINTEXT', 'kafka.sasl.mechanism' = 'PLAIN',
          'kafka.sasl.jaas.config' = 'org.apache.kafka.common.security.plain.PlainLoginModule
            required username="me" password="hunter2";');
        CREATE FLOW refused OPTIONS ('pipelines.maxFlowRetryAttempts' = '0')
        AS INSERT INTO ONCE locked SELECT 'a' AS value;
        CREATE FLOW reader {REAL_TIME} AS INSERT INTO nowhere
        SELECT value, '${{env:TOKEN}}' AS token
        FROM STREAM read_kafka(subscribe => '${{env:TOPIC}}');
    """
    site = serve(headrace, sql, env={"TOPIC": topic, "TOKEN": "hunter3"})
    site.wait_for_flow("reader", state="running", lag=0)
    wait_until(lambda: site.flow("refused")["error"], "the broker to refuse a login")
    assert len(site.metrics().all("headrace_partition_lag_offsets")) == 1
    for path in ["/status", "/graph", "/metrics", "/healthz", "/readyz"]:
        text = site.get(path).text
        assert "refused" in text
        assert not re.search(f"hunter|{topic}", text)


def test_ipv6(headrace):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback address")
    site = serve(headrace, TICKS, http="[::1]:0")
    assert site.url.startswith("http://[::1]:")
    assert site.get("/healthz").status == 200
    assert site.get("/healthz", Host="a.test").status == 403


def test_a_port_in_use_stops_the_run_before_it_begins(headrace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = headrace.run_pipeline(TICKS, "--http", port, status=1)
    assert f'port {port} of "127.0.0.1": Address already in use' in result.stderr
    assert not (headrace.folder / ".headrace").exists()


def test_the_server_ends_with_the_run(headrace):
    once = "CREATE SINK s USING noop; CREATE FLOW f AS INSERT INTO ONCE s SELECT 1 AS n;"
    assert 'flow "f" done' in headrace.run_pipeline(once, "--http", "localhost:0").stderr
    wrong = headrace.run_pipeline(once.replace("ONCE s", "ONCE t"), "--http", 0, status=1)
    assert wrong.stderr.count("error:") == 1


def test_only_a_run_with_http_loads_the_library(headrace):
    process = headrace.start_pipeline(TICKS)
    assert "microhttpd" not in Path(f"/proc/{process.pid}/maps").read_text()
    process.stop()
    process = serve(headrace, TICKS).process
    assert "microhttpd" in Path(f"/proc/{process.pid}/maps").read_text()


def test_malformed_requests_touch_no_flow(headrace):
    site = serve(headrace, TICKS)
    for request in [
        b"\x16\x03\x01\x02\x00" + bytes(range(256)),
        b"GET\r\n\r\n",
        b"GET / HTTP/9.9\r\n\r\n",
        b"GET  HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET /%zz%ff?%=&&= HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET /" + b"a" * 40_000 + b" HTTP/1.1\r\n\r\n",
        b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 8000 + b"\r\n",
        b"GET / HTTP/1.1\r\nHost: " + b"a" * 5000 + b"\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ]:
        with site.connect() as client:
            with contextlib.suppress(OSError):  # The server may have hung up already.
                client.sendall(request)
                client.shutdown(socket.SHUT_WR)
            assert b" 200 " not in read_to_end(client)[:20], request[:80]
    wait_for_more_rows(site)
    assert site.flow("ticks")["retries"] == 0
    assert "warning" not in site.process.stop().stderr


def test_slow_clients_hold_up_neither_flows_nor_health_checks(headrace):
    site = serve(headrace, TICKS)
    with contextlib.ExitStack() as stack:
        slow = []
        for count in range(200):
            slow.append(stack.enter_context(site.connect()))
            slow[-1].sendall(b"GET /status HTTP/1.1\r\nHost: loc")
            if count % 25 == 0:
                assert site.get("/healthz").status == 200
        assert read_to_end(slow[0]) == b""
        deaf = stack.enter_context(site.connect())
        deaf.sendall(b"GET /page.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
        wait_for_more_rows(site)

        def is_cut_off():
            try:
                slow[-1].sendall(b"a")
            except OSError:
                return True
            return False

        wait_until(is_cut_off, "the server to give up on a client that never stops sending")
        site.process.stop()


def test_many_clients_at_once(headrace):
    site = serve(headrace, TICKS)
    site.wait_for_flow("ticks", state="running")
    paths = ["/metrics", "/status", "/graph", "/lookup?flow=ticks&key=0", "/healthz"] * 40
    with ThreadPoolExecutor(30) as pool:
        answers = set(pool.map(lambda path: (path, site.get(path).status), paths))
    assert {path for path, status in answers if status == 200} == set(paths)
    assert {status for path, status in answers if path == "/healthz"} == {200}
    assert {status for _, status in answers} <= {200, 429, 503}
    wait_for_more_rows(site)
    site.process.stop()


def test_it_answers_while_the_files_load(headrace):
    path = headrace.folder / "slow.sql"
    os.mkfifo(path)
    site = Site(headrace.spawn("run", path, "--http", 0))
    assert site.get("/healthz").status == 200
    for endpoint in ["/readyz", "/status", "/metrics"]:
        reply = site.get(endpoint)
        assert (reply.status, reply.text) == (503, "loading the pipeline\n")
    path.write_text(TICKS)
    wait_until(lambda: site.get("/readyz").status == 200, "readiness")
