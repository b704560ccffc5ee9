"""The headrace program: its command line, exit statuses, signals, pipes and terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import tempfile
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import wait_until
from support.paths import BINARY
from support.waiting import TIMEOUT_S

TRIGGERED = """
CREATE SINK screen USING console OPTIONS (format = 'json');
CREATE FLOW few AS INSERT INTO screen
SELECT value FROM STREAM rate(rowsPerSecond => 10) WHERE value < 4;
"""
TICKS = """
CREATE SINK screen USING console OPTIONS (format = 'json');
CREATE FLOW ticks OPTIONS ('pipelines.trigger' = 'RealTime') AS INSERT INTO screen
SELECT value FROM STREAM rate(rowsPerSecond => 20);
"""
WINDOWS = """
CREATE SINK nowhere USING noop;
CREATE FLOW windows OPTIONS ('pipelines.trigger' = 'RealTime') AS UPDATE INTO nowhere
SELECT window.start, count(*) FROM STREAM rate(rowsPerSecond => 100)
WATERMARK timestamp DELAY OF INTERVAL 1 SECOND GROUP BY window(timestamp, '1 hour');
"""
ENDLESS = "SELECT * FROM range(1000000000000)"
ERASE = "\r\x1b[K"


@contextmanager
def started(*args, **streams):
    """The program on streams of the test's choosing, by default in a folder of its own."""
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [BINARY, *args], stdin=subprocess.DEVNULL, **({"cwd": folder} | streams)
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


class Terminal:
    def __init__(self, columns):
        self.master, self.slave = pty.openpty()
        self.output = b""
        self.resize(columns)

    def resize(self, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self.output += os.read(self.master, 65536)
        return self.output.decode()

    def lines(self):
        """What a person would see on the finished lines."""
        return [line.split(ERASE)[-1] for line in self.text().split("\r\n")[:-1]]

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text()), f"the screen to show {pattern}")


@pytest.fixture
def terminal():
    screen = Terminal(columns=140)
    yield screen
    os.close(screen.master)
    os.close(screen.slave)


@pytest.mark.parametrize(
    "name", ["", "run", "dry-run", "explain", "sql", "status", "state", "reset"]
)
def test_help(headrace, name):
    command = name.split()
    assert f"\n  {name}" in headrace.run("--help").stdout
    text = headrace.run(*command, "--help").stdout
    assert " ".join(["Usage: headrace", *command]) in text
    assert max(map(len, text.splitlines())) <= 80
    assert headrace.run("help", *command).stdout == headrace.run("-h", *command).stdout == text


def test_example_in_the_help_is_valid(headrace):
    example = re.search(r"CREATE SINK.*;", headrace.run("run", "--help").stdout, re.DOTALL)[0]
    headrace.run("dry-run", "-", "--conf", "speed=5", stdin=example)


def test_version(headrace):
    assert re.fullmatch(r"headrace \d+\.\d+\.\d+\n", headrace.run("--version").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no command"),
        ("rnu a.sql", 'Did you mean "run"?'),
        ("dryrun a.sql", 'Did you mean "dry-run"?'),
        ("a.sql", "headrace run FILE"),
        ("run a.sql --worker 2", 'Did you mean "--workers"?'),
        ("run a.sql --workers", "--workers needs a value"),
        ("run a.sql --storage --continuous", "--storage needs a value"),
        ("run a.sql --workers 0", "from 1 to 128"),
        ("run a.sql --workers=129", "from 1 to 128"),
        ("run a.sql --workers 2x", "from 1 to 128"),
        ("run a.sql --continuous=no", "takes no value"),
        ("run a.sql --conf =1", "KEY=VALUE"),
        ("run a.sql --format json", "only for sql, status and state"),
        ("reset a --full-refresh-all", "only for run and dry-run"),
        ("status --memory-limit 1g", "only for run"),
        ("run a.sql --refresh", "--refresh needs a value"),
        ("run a.sql --full-refresh a,,b", "separated by commas"),
        ("run a.sql --full-refresh-all=yes", "takes no value"),
        *[(f"run a.sql --memory-limit={size}", "a size") for size in ["0", "lots", "-1g", "1x"]],
        ("status a.sql", "no flow or file"),
        ("state", "one flow"),
        ("state a b", "one flow"),
        ("reset", "name of a flow"),
        ("sql", "one query"),
        ("sql SELECT 1", "in quotes"),
        ("sql --format csv -", "json or table"),
        ("run", "there is no spark-pipeline.yml"),
        ("run a.sql spark-pipeline.yml", "Name it with --spec"),
        ("run --name a", "only for init"),
        ("init a --name b", "one name"),
        ("init --storage s", "other than init"),
        ("run a.sql --group", "--group needs a value"),
        ("run a.sql --http", "--http needs a value"),
        ("run a.sql --http-show-data", "needs --http"),
        ("status --http 0", "only for run"),
        *[
            (f"run a.sql --http={address}", "takes [HOST:]PORT")
            for address in ["65536", "-1", "localhost", ":80", "::1:80", "[::1]", "http://a:80"]
        ],
    ],
)
def test_wrong_usage(headrace, words, message):
    result = headrace.run(*words.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "words",
    [
        "--conf hunter2",
        "--conf =hunter2",
        "--cnof=password=hunter2",
        "--conf user=me password=hunter2",
        "--conf password=hunter2 --workers none",
        "--workers --conf=password=hunter2",
    ],
)
def test_settings_are_not_echoed(headrace, words):
    headrace.write("a.sql", TRIGGERED)
    for args in (["run", "a.sql", *words.split()], [*words.split(), "run", "a.sql"]):
        result = headrace.run(*args, status=None)
        assert result.returncode in (1, 2)
        assert "hunter2" not in result.stdout + result.stderr


def test_options_take_either_form_anywhere(headrace):
    result = headrace.run(
        *["--conf=a=old", "--workers", "2", "sql", "--storage=here", "--conf", "a=x=y"],
        *["SELECT '${a}${b}' AS v, '${headrace.storage}' AS s", "--conf", "b=", "--format=json"],
    )
    assert result.rows() == [{"v": "x=y", "s": "here"}]


def test_event_loop_comes_from_the_environment_unless_set(headrace):
    query, env = "SELECT '${headrace.eventLoop}' AS v", {"HEADRACE_EVENT_LOOP": "epoll"}
    assert headrace.sql(query, env=env) == [{"v": "epoll"}]
    assert headrace.sql(query, env=env, conf={"headrace.eventLoop": "auto"}) == [{"v": "auto"}]


@pytest.mark.parametrize("start", ["-- note\n", "--note\n", "--a=b\n", "SET k = 1;"])
def test_query_may_start_with_a_comment_or_come_from_stdin(headrace, start):
    query = f"{start}SELECT 1 AS one"
    for result in (headrace.run("sql", query), headrace.run("sql", "-", stdin=query)):
        assert (result.stdout, result.stderr) == ('{"one":1}\n', "")


def test_oversized_sql_is_refused(headrace):
    result = headrace.run("sql", "-", stdin="SELECT 1" + " " * (16 << 20), status=1)
    assert "16" in result.stderr


def test_unreadable_files(headrace):
    assert '"none.sql": No such file' in headrace.run("run", "none.sql", status=1).stderr
    assert '".": Is a directory' in headrace.run("run", ".", status=1).stderr


@pytest.mark.parametrize("command", ["run", "dry-run", "explain"])
def test_mistake_has_place_cause_and_hint(headrace, command):
    headrace.write("a.sql", TRIGGERED.replace("SELECT value", "SELECT valeu"))
    result = headrace.run(command, "a.sql", status=1)
    assert re.fullmatch(
        r"error: a.sql:4:8: \[UNRESOLVED_COLUMN.*valeu.*\nhint: .*value.*\n", result.stderr
    )


def test_dry_run_and_explain_run_nothing(headrace):
    sink, flow = TICKS.split(";", 1)
    files = [headrace.write("sink.sql", sink), headrace.write("-flow.sql", flow).name]
    assert headrace.run("dry-run", "--", *files).stdout == "the pipeline is valid: 1 flow\n"
    plan = headrace.run("explain", "--", *files).stdout
    assert all(word in plan for word in ["ticks", "screen", "RealTime", "rate"])
    assert '{"value"' not in plan
    assert not (headrace.folder / ".headrace").exists()


def test_dry_run_checks_the_checkpoints(headrace):
    sql = TRIGGERED.replace("INSERT", "UPDATE").replace("< 4", "< 4 GROUP BY value")
    headrace.run_pipeline(sql)
    headrace.write("pipeline.sql", TRIGGERED)
    assert "no longer fits" in headrace.run("dry-run", "pipeline.sql", status=1).stderr
    headrace.run("dry-run", "pipeline.sql", "--full-refresh", "screen")
    assert len(headrace.run("state", "few").rows()) == 4


def test_memory_limit(headrace):
    sql = """CREATE SINK s USING noop; CREATE FLOW f AS INSERT INTO ONCE s
             SELECT id, count(*) FROM range(200000) GROUP BY id"""
    stderr = headrace.run_pipeline(sql, "--memory-limit", "1m", status=1).stderr
    assert "memory limit of 1.0 MiB" in stderr
    assert "200000 out" in headrace.run_pipeline(sql, "--memory-limit=0.5GB").stderr


def test_run_ends_with_a_line_for_each_flow(headrace):
    result = headrace.run_pipeline(
        TRIGGERED
        + "CREATE FLOW bad AS INSERT INTO screen SELECT 1 div value AS value FROM STREAM rate()",
        conf={"pipelines.maxFlowRetryAttempts": 0},
        status=1,
    )
    assert result.stderr.count("DIVIDE_BY_ZERO") == 1
    assert result.stderr.splitlines()[-2:] == [
        'flow "few" done: 10 rows in, 4 out, 0 late, 0 malformed, 0 future',
        'flow "bad" failed: 1 rows in, 0 out, 0 late, 0 malformed, 0 future',
    ]
    assert "\x1b" not in result.stderr


def test_sql_owns_up_to_malformed_rows(headrace):
    result = headrace.run("sql", "SELECT from_json(concat('{', id), 'a INT').a FROM range(3)")
    assert result.stderr == "warning: of 3 rows in, 0 late, 3 malformed\n"


def test_messages_cannot_steer_the_terminal(headrace):
    query = "SELECT CAST(concat('\x1b[2J\x9b', id) AS INT) FROM range(1)"
    stderr = headrace.run("sql", query, status=1).stderr
    assert "CAST_INVALID_INPUT" in stderr
    assert not {"\x1b", "\x9b"} & set(stderr)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_cleanly(headrace, how):
    process = headrace.start_pipeline(TICKS)
    wait_until(lambda: process.stdout, "a row")
    result = process.stop(how=how)
    rows = len(result.rows())
    assert f'flow "ticks" done: {rows} rows in, {rows} out' in result.stderr


def test_signal_that_is_delivered_twice_counts_once(headrace):
    process = headrace.start_pipeline(TICKS)
    process.pause()
    for how in (signal.SIGINT, signal.SIGTERM):
        process.popen.send_signal(how)
    assert 'flow "ticks" done' in process.stop(how=signal.SIGCONT).stderr


def test_signal_stops_a_long_batch_query(headrace):
    process = headrace.spawn("sql", f"{ENDLESS} WHERE id = 0")
    wait_until(lambda: process.stdout, "a row")
    assert process.stop().rows() == [{"id": 0}]


def test_second_signal_ends_a_stop_that_is_stuck():
    with started("sql", ENDLESS, stdout=subprocess.PIPE) as process:
        with Path(f"/proc/{process.pid}/fd/1").open("wb") as pipe:
            wait_until(lambda: not select.select([], [pipe], [], 0)[1], "the pipe to fill")
        process.send_signal(signal.SIGINT)
        wait_until(lambda: process.terminate() or process.poll() is not None, "the end")
        assert process.returncode == 1


@pytest.mark.parametrize(
    "args",
    [
        [ENDLESS],
        [ENDLESS, "--format", "table"],
        ["SELECT value FROM STREAM rate() WHERE value = 0"],  # It never writes again.
    ],
)
def test_query_ends_quietly_when_its_reader_leaves(args):
    with started("sql", *args, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.wait(TIMEOUT_S) == 0
        assert process.stderr.read() == b""


def test_pipeline_fails_when_its_reader_leaves(headrace):
    path = headrace.write("a.sql", TICKS)
    with started("run", path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait(TIMEOUT_S) == 1
        assert b"Broken pipe" in process.stderr.read()


@pytest.mark.parametrize(
    "args",
    [
        ["--help"],
        ["explain", "a.sql"],
        ["run", "a.sql"],
        ["status"],
        ["sql", "SELECT 1"],
        ["sql", "--format=table", "SELECT * FROM range(0)"],
    ],
)
def test_full_disk_is_a_failure(headrace, args):
    headrace.run("run", headrace.write("a.sql", TRIGGERED.replace("< 4", ">= 0")))
    with (
        Path("/dev/full").open("wb") as full,
        started(*args, stdout=full, stderr=subprocess.PIPE, cwd=headrace.folder) as process,
    ):
        assert process.wait(TIMEOUT_S) == 1
        assert process.stderr.read().count(b"No space left on device") == 1


def test_query_prints_a_table_on_a_terminal(terminal):
    with started("sql", "SELECT 1 AS one", stdout=terminal.slave, stderr=terminal.slave) as process:
        assert process.wait(TIMEOUT_S) == 0
    terminal.wait_for(r"1  \|\r\n\+---\+\r\n")
    assert terminal.lines() == ["+---+", "|one|", "+---+", "|1  |", "+---+"]


def test_progress_line_fits_and_garbles_nothing(headrace, terminal):
    path = headrace.write("a.sql", TICKS + WINDOWS)
    with started("run", path, stdout=terminal.slave, stderr=terminal.slave) as process:
        terminal.wait_for(
            r"2/2 running \| in \d+ \(\d+/s\) \| out \d+ \(\d+/s\) \| late 0 \| malformed 0 "
            r"\| state \d+ \(.*B\) \| watermark [-\d ]*\d\d:\d\d:\d\d"
        )
        terminal.resize(columns=40)
        shorter = terminal.wait_for(r"(?:\n|\[K)(in .*?)\r")[1]
        assert len(shorter) < 40
        process.terminate()
        terminal.wait_for(r'"windows" done.*future\r\n')
        assert process.wait(TIMEOUT_S) == 0
    whole = r'\{"value":\d+\}|flow "\w+" (is running|done: [\w ,]+ future)'
    assert [line for line in terminal.lines() if not re.fullmatch(whole, line)] == []
    assert terminal.text().endswith("future\r\n")


def test_progress_line_counts_flows_that_do_not_run(headrace, terminal):
    path = headrace.write(
        "a.sql",
        WINDOWS
        + """CREATE FLOW bad AS INSERT INTO ONCE nowhere SELECT 1 div id FROM range(1);
        CREATE FLOW a DEPENDS ON bad AS INSERT INTO ONCE nowhere SELECT 1;
        CREATE FLOW slow OPTIONS ('pipelines.maxFlowRetryAttempts' = '100')
            AS INSERT INTO ONCE nowhere SELECT 1 div id FROM range(1);
        CREATE FLOW b DEPENDS ON slow AS INSERT INTO ONCE nowhere SELECT 1;
        CREATE FLOW c AS INSERT INTO ONCE nowhere SELECT 1""",
    )
    terminal.resize(columns=200)
    with started("run", path, "--refresh", "windows,a,b", stderr=terminal.slave):
        terminal.wait_for(r"/6 running \| 1 failed \| 1 blocked \| 1 waiting \| 1 skipped \| in ")


def test_state_is_a_table_on_a_terminal(headrace, terminal):
    headrace.run_pipeline(TRIGGERED.replace("INSERT", "UPDATE").replace("< 4", "= 7 GROUP BY 1"))
    with started("state", "few", stdout=terminal.slave, cwd=headrace.folder) as process:
        assert process.wait(TIMEOUT_S) == 0
    terminal.wait_for(r"\|value\|\r\n\+-----\+\r\n\|7    \|")
