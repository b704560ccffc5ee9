"""What the process holds, as the system sees it."""

import re
from pathlib import Path

import pytest

from support import wait_until

KEYS = 1_000_000


def resident_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) / 1000


def has_small_checkpoint(headrace):
    try:
        files = (headrace.folder / ".headrace/flows/f").iterdir()
        return sum(file.stat().st_size for file in files) < 40_000
    except FileNotFoundError:  # One was deleted just then.
        return False


@pytest.mark.parametrize("restarts", [False, True])
def test_a_million_keys_expire_and_leave_nothing_behind(headrace, restarts):
    sql = """
        CREATE SINK s USING console OPTIONS (format = 'json');
        CREATE FLOW f OPTIONS ('pipelines.trigger.interval' = '50 ms') AS UPDATE INTO s
        SELECT k FROM STREAM read_files('in', format => 'json', schema => 'k INT, ts TIMESTAMP')
          WATERMARK ts DELAY OF INTERVAL 0 SECONDS
        GROUP BY window(ts, '1 minute'), k HAVING max(k) <= 0"""
    headrace.write("in/1.json", "".join(f'{{"k":{k},"ts":60}}\n' for k in range(KEYS)))
    if restarts:
        headrace.run_pipeline(sql)
    process = headrace.start_pipeline(sql, "--continuous")
    wait_until(lambda: resident_mb(process) > 35, "the keys to be held")
    headrace.write("in/2.json", '{"k":-1,"ts":600}\n')
    wait_until(lambda: '{"k":-1}' in process.stdout, "the second window")
    wait_until(lambda: resident_mb(process) < 20, "memory to be given back")
    wait_until(lambda: has_small_checkpoint(headrace), "the state log to be rewritten")
    process.stop()
