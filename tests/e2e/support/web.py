"""A client of what `--http` serves, and a strict reader of Prometheus's text format."""

import http.client
import json
import re
import socket
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import urlencode, urlsplit

from .paths import ROOT
from .program import Headrace, Process
from .waiting import TIMEOUT_S, wait_until

REAL_TIME = "OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '200 ms')"
MARKUP = '<img src=x onerror="document.title=1">\'\\n\n&amp; é'

_LABEL = r'([a-z_]+)="((?:[^"\\\n]|\\[\\"n])*)"'
_SAMPLE = re.compile(
    rf"(?P<name>[a-z_]+)(?:\{{(?P<labels>{_LABEL}(,{_LABEL})*)\}})? (?P<value>\S+)"
)
_SUFFIXES = {"histogram": ("_bucket", "_sum", "_count"), "summary": ("_sum", "_count")}


def literal(text: str) -> str:
    """`text` as a SQL string."""
    return f"CAST(X'{text.encode().hex()}' AS STRING)"


def documented_metrics(in_group: bool) -> set[str]:
    manual = (ROOT / "docs/monitoring.md").read_text()
    if not in_group:
        manual = manual[: manual.index("## In a group")]
    names = re.findall(r"\b(?:headrace|process)_[a-z_]+", manual)
    return {re.sub("_(bucket|sum|count)$", "", name) for name in names}


class Metrics:
    """Fails on anything that Prometheus would refuse, and on a metric without HELP and TYPE."""

    def __init__(self, text: str):
        self.types: dict[str, str] = {}
        self.samples: dict[tuple[str, frozenset], float] = {}
        family = ""
        assert text.endswith("\n")
        for line in text[:-1].split("\n"):
            if line.startswith("# HELP "):
                family = line.split()[2]
                assert family not in self.types
            elif line.startswith(f"# TYPE {family} "):
                self.types[family] = line.split()[3]
                assert family.endswith("_total") == (self.types[family] == "counter")
            else:
                self._add(family, line)

    def _add(self, family: str, line: str) -> None:
        sample = _SAMPLE.fullmatch(line)
        assert sample, line
        assert sample["name"].removeprefix(family) in _SUFFIXES.get(self.types[family], ("",))
        labels = frozenset(
            (name, re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], value))
            for name, value in re.findall(_LABEL, sample["labels"] or "")
        )
        assert (sample["name"], labels) not in self.samples, line
        self.samples[sample["name"], labels] = float(sample["value"])

    def all(self, name: str, /, **labels: Any) -> list[float]:
        wanted = {(label, str(value)) for label, value in labels.items()}
        return [value for (n, has), value in self.samples.items() if n == name and wanted <= has]

    def one(self, name: str, /, **labels: Any) -> float:
        (value,) = self.all(name, **labels)
        return value


@dataclass
class Reply:
    status: int
    headers: Message
    text: str

    def json(self) -> Any:
        assert (self.status, self.headers["Content-Type"]) == (200, "application/json"), self.text
        return json.loads(self.text)


class Site:
    """The server of a process that was started with --http."""

    def __init__(self, process: Process):
        process.wait_for_log("serving http://")
        self.process = process
        self.url = re.search(r"serving (\S+)", process.stderr)[1].replace("0.0.0.0", "127.0.0.1")
        self.address = (urlsplit(self.url).hostname, urlsplit(self.url).port)

    def connect(self) -> socket.socket:
        return socket.create_connection(self.address, TIMEOUT_S)

    def get(self, path: str, method: str = "GET", body: Any = None, **headers: str) -> Reply:
        connection = http.client.HTTPConnection(*self.address, timeout=TIMEOUT_S)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def metrics(self) -> Metrics:
        reply = self.get("/metrics")
        assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4"), reply.text
        return Metrics(reply.text)

    def flow(self, name: str) -> dict[str, Any]:
        (flow,) = (flow for flow in self.get("/status").json()["flows"] if flow["name"] == name)
        return flow

    def wait_for_flow(self, name: str, **fields: Any) -> None:
        wait_until(lambda: fields.items() <= self.flow(name).items(), f"{name} to have {fields}")

    def look_up(self, flow: str, *key: str | None) -> Reply:
        parts = [("null", "") if value is None else ("key", value) for value in key]
        return self.get(f"/lookup?{urlencode([('flow', flow), *parts])}")


def serve(headrace: Headrace, sql: str, *args: Any, http: Any = 0, **options: Any) -> Site:
    """Starts a pipeline, and waits until one of its flows is running."""
    return Site(headrace.start_pipeline(sql, "--http", http, *args, **options))
