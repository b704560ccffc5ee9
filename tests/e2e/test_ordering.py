"""DEPENDS ON, ONCE, retries, refresh and reset: each rule of docs/ordering.md."""

import json
import os
import signal
import threading

import pytest

from support import ROOT, wait_until
from support.storage import put_rows, statuses, stored_bytes

SCREEN = "CREATE SINK screen USING console OPTIONS (format = 'json');"
NOWHERE = "CREATE SINK nowhere USING noop;"
REAL_TIME = "OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '1 hour')"
OFTEN = "OPTIONS ('pipelines.trigger.interval' = '20 milliseconds')"
FAILING = "SELECT 1 div (id - ${bad}) AS n FROM range(5)"


def flow(name, query, into="screen", after="", once=True, options=""):
    edge = after and f"DEPENDS ON {after}"
    verb = "INSERT INTO ONCE" if once else "INSERT INTO"
    return f"CREATE FLOW {name} {edge} {options} AS {verb} {into} {query};\n"


def counting(name, rows=3, **how):
    """A ONCE flow whose rows carry its name."""
    return flow(name, f"SELECT '{name}' AS f, id AS n FROM range({rows})", **how)


def ticking(name, rows=3, **how):
    """The same from a stream."""
    query = f"SELECT '{name}' AS f, value AS n FROM STREAM rate(rowsPerSecond => {rows})"
    return flow(name, query, once=False, **how)


def from_files(name, stream=""):
    source = f"read_files('{name}', format => 'json', schema => 'n INT')"
    return f"SELECT '{name}' AS f, n FROM {stream} {source}"


def to_files(name):
    return f"CREATE SINK {name} USING json OPTIONS (path = '{name}');"


def written(headrace, sink):
    files = (headrace.folder / sink).glob("[!._]*.json")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def turns(rows):
    """The flows that wrote these rows, once for each unbroken run of them."""
    names = [row["f"] for row in rows]
    return [name for i, name in enumerate(names) if i == 0 or names[i - 1] != name]


def numbers(rows, name):
    return sorted(row["n"] for row in rows if row["f"] == name)


def standings(headrace):
    return {name: row["status"] for name, row in statuses(headrace).items()}


class Gate:
    """A standard output that no one reads until it is opened. It holds up the flows that print."""

    def __init__(self):
        self._outlet, self.inlet = os.pipe()
        self._drain = threading.Thread(target=self._read_all, daemon=True)

    @staticmethod
    def held(name, **how):
        return counting(name, 200_000, **how)

    def _read_all(self):
        with os.fdopen(self._outlet, "rb") as outlet:
            while outlet.read(1 << 16):
                pass

    def open(self):
        if self._drain.ident is None:
            self._drain.start()


@pytest.fixture
def gate():
    made = Gate()
    yield made
    made.open()
    os.close(made.inlet)


class Ledger:
    """Backfills from files, and a live topic, into one partition, which shows their order."""

    def __init__(self, headrace, kafka):
        self.headrace, self.kafka = headrace, kafka
        self.input, self.output = kafka.topic(2), kafka.topic(1)
        self.sink = (
            f"SET kafka.bootstrap.servers = {kafka.address};"
            f"CREATE SINK ledger USING kafka OPTIONS (topic = '{self.output}');"
        )

    def backfill(self, name, rows=100, after=""):
        put_rows(self.headrace.folder / name / "a.json", ({"n": n} for n in range(rows)))
        return flow(name, from_files(name), "ledger", after)

    def live(self, after="", options=""):
        query = (
            "SELECT 'live' AS f, CAST(CAST(value AS STRING) AS INT) AS n "
            f"FROM STREAM read_kafka(subscribe => '{self.input}')"
        )
        return flow("live", query, "ledger", after, once=False, options=options)

    def produce(self, values):
        self.kafka.produce(self.input, values)

    def rows(self, count=None):
        return [record.json() for record in self.kafka.consume(self.output, count)]


@pytest.fixture
def ledger(headrace, kafka):
    return Ledger(headrace, kafka)


@pytest.fixture
def loaded(headrace, ledger):
    """A triggered chain a -> b -> live, with 100, 100 and 5 rows, all of them delivered."""
    sql = ledger.sink + ledger.live("b") + ledger.backfill("b", after="a") + ledger.backfill("a")
    ledger.produce([-1])  # Before the start, so it is never read.
    headrace.run_pipeline(sql)
    ledger.produce(range(5))
    headrace.run_pipeline(sql)
    assert len(ledger.rows()) == 205
    return sql


def test_one_edge(headrace):
    sql = SCREEN + counting("b", after="a") + counting("a", 20_000)
    assert turns(headrace.run_pipeline(sql).rows()) == ["a", "b"]


def test_list_of_edges(headrace):
    sql = SCREEN + counting("c", after="(a, B)") + counting("a") + counting("b", 20_000)
    rows = headrace.run_pipeline(sql).rows()
    assert [row["f"] for row in rows[20_003:]] == ["c"] * 3


def test_chain_of_edges(headrace):
    chain = [counting(f"f{i}", 2000, after=f"(f{i - 1})" if i else "") for i in range(5)]
    rows = headrace.run_pipeline(SCREEN + "".join(reversed(chain)), "--workers", 3).rows()
    assert turns(rows) == [f"f{i}" for i in range(5)]


def test_edge_across_targets_waits_for_durable_output(headrace):
    (headrace.folder / "first").mkdir()
    sql = to_files("first") + to_files("second") + counting("a", 5000, into="first")
    headrace.run_pipeline(sql + flow("b", from_files("first"), "second", after="a"))
    assert numbers(written(headrace, "second"), "first") == list(range(5000))


def test_flows_without_a_path_between_them_run_concurrently(headrace, gate):
    sql = SCREEN + NOWHERE + gate.held("a") + gate.held("b")
    sql += counting("free", into="nowhere") + counting("bound", into="nowhere", after="(a, free)")
    process = headrace.start_pipeline(sql, "--workers", 1, stdout=gate.inlet)
    process.wait_until_running("a", "b", "free")
    wait_until(lambda: standings(headrace)["free"] == "complete", "the free flow")
    assert statuses(headrace)["bound"]["waits_for"] == ["a"]
    assert '"bound" is running' not in process.stderr
    gate.open()
    process.wait()
    assert set(standings(headrace).values()) == {"complete"}


@pytest.mark.parametrize(
    ("flows", "args", "message"),
    [
        (counting("history") + counting("b", after="histroy"), [], 'Did you mean "history"?'),
        (counting("a", after="screen"), [], '"screen" is a sink'),
        (counting("a", after="a"), [], "cycle: a -> a\n"),
        (
            "".join(counting(a, after=b) for a, b in ["xa", "ab", "bc", "ca"]),
            [],
            "cycle: a -> b -> c -> a\n",
        ),
        ("CREATE TEMPORARY VIEW v AS SELECT 1;" + counting("a", after="v"), [], "which is a view"),
        (ticking("a") + counting("b", after="a"), ["--continuous"], "not a ONCE flow"),
        (
            ticking("a") + counting("b", after="a") + ticking("c", options=REAL_TIME),
            [],
            "not a ONCE flow",
        ),
    ],
    ids=["unknown", "sink", "itself", "cycle", "view", "continuous", "implied continuous"],
)
def test_validation_refuses_before_anything_runs(headrace, flows, args, message):
    result = headrace.run_pipeline(SCREEN + counting("innocent") + flows, *args, status=1)
    assert message in result.stderr
    assert result.stderr.startswith("error: pipeline.sql:")
    assert result.stdout == ""
    assert not (headrace.folder / ".headrace").exists()


def test_edges_do_not_cross_pipelines(headrace):
    headrace.run_pipeline(SCREEN + counting("a"))
    result = headrace.run_pipeline(SCREEN + counting("b", after="a"), status=1)
    assert 'unknown flow "a"' in result.stderr


def test_order_holds_on_every_triggered_run(headrace):
    sql = SCREEN + ticking("c", after="b") + ticking("b", 2000, after="a") + ticking("a", 5000)
    for run in range(3):
        rows = headrace.run_pipeline(sql).rows()
        assert turns(rows) == ["a", "b", "c"]
        assert numbers(rows, "c") == list(range(3 * run, 3 * run + 3))


def test_two_backfills_then_live(headrace, ledger):
    sql = ledger.sink + ledger.backfill("a", 3000) + ledger.backfill("b", 2000)
    process = headrace.start_pipeline(sql + ledger.live("(a, b)", REAL_TIME))
    ledger.produce(range(50))
    rows = ledger.rows(5050)
    process.stop()
    assert numbers(rows[:5000], "a") == list(range(3000))
    assert numbers(rows[:5000], "b") == list(range(2000))
    assert numbers(rows[5000:], "live") == list(range(50))


def test_records_produced_during_a_backfill_all_arrive(headrace, ledger, gate):
    ledger.produce([-1])
    sql = SCREEN + ledger.sink + gate.held("history") + ledger.live("history", REAL_TIME)
    process = headrace.start_pipeline(sql, stdout=gate.inlet)
    ledger.produce(range(20))
    process.kill()
    ledger.produce(range(20, 40))
    process = headrace.start_pipeline(sql, stdout=gate.inlet)
    ledger.produce(range(40, 60))
    assert ledger.rows() == []
    gate.open()
    ledger.rows(60)
    process.stop()
    assert numbers(ledger.rows(), "live") == list(range(60))


def test_bounded_kafka_read_is_a_predecessor(headrace, ledger):
    ledger.produce(range(30))
    query = f"SELECT 'old' AS f, offset AS n FROM read_kafka(subscribe => '{ledger.input}')"
    sql = ledger.sink + flow("old", query, "ledger") + ledger.live("old", REAL_TIME)
    process = headrace.start_pipeline(sql)
    ledger.produce(range(5))
    ledger.rows(35)
    process.stop()
    assert [row["f"] for row in ledger.rows()] == ["old"] * 30 + ["live"] * 5


def test_chain_killed_in_its_second_flow_resumes_there(headrace, gate):
    sql = SCREEN + to_files("out") + counting("a", into="out") + gate.held("b", after="a")
    sql += counting("c", into="out", after="b")
    headrace.start_pipeline(sql, stdout=gate.inlet).wait_until_running("b").kill()
    assert turns(written(headrace, "out")) == ["a"]
    assert (standings(headrace)["a"], standings(headrace)["c"]) == ("complete", "waiting")
    gate.open()
    stderr = headrace.run_pipeline(sql, stdout=gate.inlet).stderr
    assert all(f'flow "{name}' in stderr for name in ['a" skipped', 'b" done', 'c" done'])
    rows = written(headrace, "out")
    assert numbers(rows, "a") == numbers(rows, "c") == [0, 1, 2]


def test_changed_definitions_skip_finished_once_flows(headrace):
    headrace.run_pipeline(SCREEN + counting("a") + counting("b", after="a"))
    sql = SCREEN + flow("a", "SELECT 'a' AS f, count(*) AS n FROM VALUES 1, 2")
    sql += counting("new", after="a") + counting("b", 7, after="new") + counting("c", after="b")
    assert sorted(turns(headrace.run_pipeline(sql).rows())) == ["c", "new"]


@pytest.mark.parametrize("option", ["--full-refresh=ledger", "--full-refresh-all"])
def test_full_refresh_replays_the_chain_in_order(headrace, ledger, loaded, option):
    stderr = headrace.run_pipeline(loaded, option).stderr
    again = ledger.rows()[205:]
    assert turns(again) == ["a", "b", "live"]
    assert (len(again), numbers(again, "live")) == (205, list(range(5)))
    assert stderr.count('sink "ledger" is not cleared, so it will hold the flow\'s rows twice') == 3


@pytest.mark.parametrize("files", [[], ["pipeline.sql"]])
def test_reset_of_the_live_flow_leaves_backfills_done(headrace, ledger, loaded, files):
    stderr = headrace.run("reset", "live", *files).stderr
    assert 'sink "ledger" is not cleared' in stderr
    assert "twice" in stderr
    assert standings(headrace) == {"a": "complete", "b": "complete", "live": "not_run"}
    headrace.run_pipeline(loaded)
    again = ledger.rows()[205:]
    assert (len(again), numbers(again, "live")) == (5, list(range(5)))


def test_full_refresh_of_one_sink_leaves_the_others(headrace):
    sql = SCREEN + to_files("out") + counting("a", into="out") + counting("b", after="a")
    headrace.run_pipeline(sql)
    assert turns(headrace.run_pipeline(sql, "--full-refresh", "screen").rows()) == ["b"]
    assert len(written(headrace, "out")) == 3
    assert headrace.run_pipeline(sql, "--full-refresh", "out").rows() == []
    assert len(written(headrace, "out")) == 6


def test_refresh_runs_the_named_flows_and_what_they_depend_on(headrace):
    sql = SCREEN + NOWHERE + ticking("a") + ticking("b", after="a") + ticking("c")
    sql += ticking("d", into="nowhere")
    result = headrace.run_pipeline(sql, "--refresh", "b, nowhere")
    assert turns(result.rows()) == ["a", "b"]
    assert 'flow "c" skipped' in result.stderr
    assert 'flow "d" done: 3 rows in' in result.stderr
    assert numbers(headrace.run_pipeline(sql, "--refresh=a").rows(), "a") == [3, 4, 5]
    result = headrace.run_pipeline(sql, "--refresh", "a,screeen", status=1)
    assert 'Did you mean "screen"?' in result.stderr


def test_reset_of_an_unknown_flow_changes_nothing(headrace):
    assert "no checkpoint" in headrace.run("reset", "history", status=1).stderr
    assert not (headrace.folder / ".headrace").exists()
    headrace.run_pipeline(SCREEN + counting("history"))
    assert 'Did you mean "history"?' in headrace.run("reset", "histroy", status=1).stderr


@pytest.mark.parametrize(("conf", "retries"), [({}, 2), ({"pipelines.maxFlowRetryAttempts": 0}, 0)])
def test_failed_flow_is_retried(headrace, conf, retries):
    sql = SCREEN + flow("a", FAILING)
    stderr = headrace.run_pipeline(sql, conf=conf | {"bad": 2}, status=1).stderr
    assert stderr.count("will be retried") == retries
    assert stderr.count('flow "a" is running') == retries + 1


def test_retries_are_counted_since_the_last_good_checkpoint(headrace):
    folder = headrace.folder / "in"
    put_rows(folder / "0.json", [{"n": 1}])
    query = f"SELECT 6 div n AS n FROM ({from_files('in', 'STREAM')})"
    process = headrace.start_pipeline(
        SCREEN + flow("a", query, once=False, options=OFTEN),
        "--continuous",
        conf={"pipelines.maxFlowRetryAttempts": 50},
    )
    for n in (2, 3):
        wait_until(lambda n=n: statuses(headrace)["a"]["rows_out"] == n - 1, "a checkpoint")
        put_rows(folder / f"{n}.json", [{"n": 0}])
        process.wait_for_log("will be retried (1 of 50)", count=n - 1)
        put_rows(folder / f"{n}.json", [{"n": n}])
    wait_until(lambda: statuses(headrace)["a"]["rows_out"] == 3, "the last row")
    assert process.stop().rows() == [{"n": 6}, {"n": 3}, {"n": 2}]


def test_failure_stops_dependants_only(headrace):
    sql = SCREEN + NOWHERE + counting("before") + flow("bad", FAILING, "nowhere", "before")
    sql += counting("child", after="bad") + counting("grandchild", after="(child, before)")
    sql += counting("sibling", after="before") + counting("stranger")
    result = headrace.run_pipeline(sql, conf={"bad": 2}, status=1)
    assert {row["f"] for row in result.rows()} == {"before", "sibling", "stranger"}
    assert 'flow "child" does not start, because flow "bad"' in result.stderr
    assert 'flow "grandchild" blocked' in result.stderr
    assert turns(headrace.run_pipeline(sql, conf={"bad": 9}).rows()) == ["child", "grandchild"]


def test_unrelated_continuous_flow_outlives_a_failure(headrace):
    sql = SCREEN + NOWHERE + flow("bad", FAILING, "nowhere") + ticking("a", 50, options=REAL_TIME)
    process = headrace.start_pipeline(sql, conf={"bad": 2})
    process.wait_for_log('flow "bad" failed')
    so_far = len(process.stdout)
    wait_until(lambda: len(process.stdout) > so_far, "more rows")
    assert 'flow "a" done' in process.stop(status=1).stderr


def test_removed_flow_is_kept_and_reported(headrace):
    both = SCREEN + ticking("kept") + ticking("removed")
    headrace.run_pipeline(both)
    stderr = headrace.run_pipeline(SCREEN + ticking("kept")).stderr
    assert 'flows/removed", whose flow is no longer declared' in stderr
    assert numbers(headrace.run_pipeline(both).rows(), "removed") == [3, 4, 5]


def test_storage_is_locked_for_as_long_as_its_process_lives(headrace):
    sql = SCREEN + ticking("a")
    process = headrace.start_pipeline(sql, "--continuous")
    for command in (["run", "pipeline.sql"], ["reset", "a"]):
        assert '".headrace" is locked' in headrace.run(*command, status=1).stderr
    headrace.run("dry-run", "pipeline.sql")
    headrace.run("run", "pipeline.sql", "--storage", "other")
    process.kill()
    headrace.run("run", "pipeline.sql")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_signal_checkpoints_so_that_a_restart_repeats_nothing(headrace, ledger, how):
    for run in range(2):
        process = headrace.start_pipeline(ledger.sink + ledger.live(options=REAL_TIME))
        ledger.produce(range(10 * run, 10 * run + 10))
        ledger.rows(10 * run + 10)
        process.stop(how=how)
    headrace.run_pipeline(ledger.sink + ledger.live())
    assert numbers(ledger.rows(), "live") == list(range(20))


def test_no_secret_is_stored(headrace, ledger):
    ledger.produce(range(3))
    sql = f"""{ledger.sink} CREATE SINK totals USING kafka
        OPTIONS (topic = '{ledger.output}', 'kafka.client.id' = '${{env:TOKEN}}');
        CREATE FLOW a COMMENT '${{env:TOKEN}}' AS UPDATE INTO totals
        SELECT topic = '${{env:TOKEN}}', count(topic = '${{env:TOKEN}}'), max(topic > '${{token}}')
        FROM STREAM read_kafka(subscribe => '{ledger.input}', startingOffsets => 'earliest',
            `kafka.client.id` => '${{env:TOKEN}}', `kafka.sasl.password` => 'hunter2-literal')
        GROUP BY 1"""
    given = {
        "env": {"TOKEN": "hunter2-env"},
        "conf": {"kafka.ssl.key.password": "hunter2-conf", "token": "hunter2-key"},
    }
    results = [headrace.run_pipeline(sql, **given), headrace.run("status")]
    results.append(headrace.run("state", "a"))
    files = list(stored_bytes(headrace.folder / ".headrace").values())
    results.append(headrace.run("reset", "a", status=1))
    assert "headrace reset a FILE" in results[-1].stderr
    results.append(headrace.run("reset", "a", "pipeline.sql", **given))
    files += stored_bytes(headrace.folder / ".headrace").values()
    assert any(ledger.input.encode() in file for file in files)
    assert not any(b"hunter2" in file for file in files)
    assert not any("hunter2" in result.stdout + result.stderr for result in results)


def test_two_hundred_flows(headrace):
    sql = SCREEN + "".join(
        counting(f"f{i}", after=f"f{i - 20}" if i >= 20 else "") for i in range(200)
    )
    order = [row["f"] for row in headrace.run_pipeline(sql).rows()]
    assert len(order) == 600
    assert all(order[: order.index(f"f{i}")].count(f"f{i - 20}") == 3 for i in range(20, 200))
    assert list(standings(headrace).values()) == ["complete"] * 200
    assert headrace.run_pipeline(sql).stderr.count(" skipped") == 200


def test_example(headrace, ledger):
    put_rows(headrace.folder / "old" / "2023.json", [{"account": "a", "cents": 1}])
    example = ROOT / "docs" / "examples" / "backfill_then_live.sql"
    conf = {"brokers": ledger.kafka.address, "archive": "old"}
    conf |= {"payments": ledger.input, "ledger": ledger.output}
    for cents in (2, 3):
        process = headrace.spawn("run", example, conf=conf).wait_until_running()
        ledger.produce([{"account": "a", "cents": cents}])
        ledger.rows(cents)
        process.stop()
    assert ledger.rows() == [{"account": "a", "cents": cents} for cents in (1, 2, 3)]
