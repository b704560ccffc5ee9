"""Several processes, each with a storage folder of its own, write one table and one folder."""

import json
import random
import signal
import time

import pyarrow.parquet

from support import wait_until
from support.delta import actions, ids
from support.storage import put_rows

WRITER = """
    SET pipelines.trigger.interval = 2 ms;
    CREATE SINK t USING delta OPTIONS (path = 't', partitionBy = 'odd', maxRecordsPerFile = 5);
    CREATE SINK j USING json OPTIONS (path = 'j');
    CREATE SINK p USING parquet OPTIONS (path = 'p');
""" + "".join(
    f"""CREATE FLOW to_{name} AS INSERT INTO {name} BY NAME SELECT id, id % 2 AS odd FROM STREAM
        read_files('${{in}}', format => 'json', schema => 'id BIGINT', maxFilesPerTrigger => 1);"""
    for name in "tjp"
)
READER = """
    CREATE SINK copy USING delta OPTIONS (path = 'copy');
    CREATE FLOW f OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '20 ms')
    AS INSERT INTO copy BY NAME SELECT id FROM STREAM delta.`./t`;
"""


def test_writers_are_killed_and_frozen(headrace, tmp_path):
    script = headrace.write("writer.sql", WRITER)
    chance, total = random.Random(9), 0

    def start(name, *args):
        return headrace.spawn("run", script, "--storage", f"{name}-own", *args, conf={"in": name})

    def feed():
        nonlocal total
        for name in "abcd" * 2:
            rows = [{"id": total + i} for i in range(10)]
            put_rows(tmp_path / name / f"{total:06}.json", rows)
            total += 10

    feed()
    writers = {name: start(name, "--continuous") for name in "abcd"}
    wait_until(lambda: actions(tmp_path / "t", "add"), "the first commit")
    reader = headrace.start_pipeline(READER, "--continuous")
    for _ in range(10):
        killed, frozen = chance.sample("abcd", 2)
        writers[killed].wait_until_running("to_t")
        feed()
        time.sleep(chance.random() * 0.03)
        writers[frozen].pause()
        assert "can't" not in writers[killed].kill().stderr
        writers[killed] = start(killed, "--continuous").wait_until_running("to_t")
        writers[frozen].popen.send_signal(signal.SIGCONT)
    for process in writers.values():
        assert "can't" not in process.kill().stderr
    for process in [start(name) for name in writers]:
        assert "can't" not in process.wait().stderr
    count = "SELECT count(*) AS n FROM delta.`./copy`"
    wait_until(lambda: headrace.sql(count)[0]["n"] >= total, "the reader to have all rows")
    reader.stop()

    everything = list(range(total))
    assert ids(tmp_path / "t") == ids(tmp_path / "copy") == everything
    assert actions(tmp_path / "t", "remove"), "nothing was compacted"
    known = {add["path"].split("/")[1] for add in actions(tmp_path / "t", "add")}
    written = (tmp_path / "t").glob("odd=*/*.parquet")
    assert not [f for f in written if f.name not in known and "-0000000000000000-" not in f.name]
    lines = [line for part in (tmp_path / "j").iterdir() for line in part.read_text().splitlines()]
    assert sorted(json.loads(line)["id"] for line in lines) == everything
    assert sorted(pyarrow.parquet.read_table(tmp_path / "p")["id"].to_pylist()) == everything
    assert not list(tmp_path.glob("[jp]/.*"))
