"""The SQL that the Kafka tests share."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

REAL_TIME = "OPTIONS ('pipelines.trigger' = 'RealTime', 'pipelines.trigger.interval' = '5 minutes')"
MICRO_BATCH = "OPTIONS ('pipelines.trigger.interval' = '50 milliseconds')"
TRIGGERS = {"real-time": REAL_TIME, "micro-batch": MICRO_BATCH}

# What the log says of a checkpoint that was in doubt.
LOST = "whose Kafka transaction did not commit"
COMMITTED = "whose Kafka transaction did commit"


def every(interval: str, real_time: bool = True) -> str:
    """The options of a flow with that trigger interval."""
    trigger = "'pipelines.trigger' = 'RealTime', " if real_time else ""
    return f"OPTIONS ({trigger}'pipelines.trigger.interval' = '{interval}')"


def _literal(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def read_kafka(address: str, options: dict[str, Any] | None = None, **named: Any) -> str:
    """A call of read_kafka. Values that are not text are written as JSON."""
    merged = {"bootstrapServers": address} | (options or {}) | named
    arguments = ", ".join(f"`{name}` => {_literal(value)}" for name, value in merged.items())
    return f"read_kafka({arguments})"


def kafka_sink(address: str, options: dict[str, Any] | None = None, **named: Any) -> str:
    """Declares the sink `target`."""
    merged = {"kafka.bootstrap.servers": address} | (options or {}) | named
    pairs = ", ".join(f"'{name}' = {_literal(value)}" for name, value in merged.items())
    return f"CREATE SINK target USING kafka OPTIONS ({pairs});\n"


def flow(query: str, trigger: str = "", verb: str = "INSERT", name: str = "f") -> str:
    """Declares a flow into `target`."""
    return f"CREATE FLOW {name} {trigger} AS {verb} INTO target {query};\n"


def printing(query: str, trigger: str = "", verb: str = "INSERT") -> str:
    """A pipeline that prints the query's rows as JSON Lines."""
    sink = "CREATE SINK target USING console OPTIONS (format = 'json');\n"
    return sink + flow(query, trigger, verb)


@contextmanager
def refusing_address() -> Iterator[str]:
    """A loopback port that is held, but accepts no connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
