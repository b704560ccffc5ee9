"""Input files, and what a json sink has written."""

import json
import os
import time

REAL_TIME = "OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '20 ms')"
QUICK_BATCHES = "OPTIONS ('pipelines.trigger.interval' = '20 ms')"
SINK = "CREATE SINK out USING json OPTIONS (path = 'out');"


def put(headrace, name, data, age_s=0):
    """Makes a file appear whole."""
    path = headrace.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = headrace.folder / ".new"
    hidden.write_bytes(data if isinstance(data, bytes) else data.encode())
    os.utime(hidden, (time.time() - age_s,) * 2)
    return hidden.rename(path)


def append(path, data):
    with path.open("ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


def parts(headrace, folder="out"):
    return sorted((headrace.folder / folder).glob("[!._]*"))


def output(headrace, folder="out"):
    texts = (part.read_text() for part in parts(headrace, folder))
    return json.loads("[" + ",".join(line for text in texts for line in text.splitlines()) + "]")


def ids(headrace):
    return [row.get("id") for row in output(headrace)]
