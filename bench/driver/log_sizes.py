"""Kafka's DescribeLogDirs request, version 1, which Python's client lacks."""

import socket
import struct
from collections.abc import Collection
from typing import BinaryIO

from .processes import BenchError
from .topics import TIMEOUT_S

# Its length, API key, version and correlation id; no client id; and all topics.
_REQUEST = struct.pack(">ihhihi", 14, 35, 1, 0, -1, -1)


def _take(answer: BinaryIO, layout: str) -> tuple[int, ...]:
    form = struct.Struct(f">{layout}")
    if len(data := answer.read(form.size)) < form.size:
        raise BenchError("the broker did not tell the sizes of its logs")
    return form.unpack(data)


def _text(answer: BinaryIO) -> str:
    return answer.read(*_take(answer, "h")).decode(errors="replace")


def partition_sizes(brokers: str, topics: Collection[str]) -> dict[tuple[str, int], int]:
    """The bytes of each of those topics' partitions. Empty if several brokers are named."""
    if "," in brokers:
        return {}
    host, colon, port = brokers.rpartition("://")[2].rpartition(":")
    address = (host.strip("[]"), int(port)) if colon else (port, 9092)
    sizes = {}
    with socket.create_connection(address, TIMEOUT_S) as broker, broker.makefile("rb") as answer:
        broker.sendall(_REQUEST)
        _length, _correlation, _throttle, folders = _take(answer, "iiii")
        for _ in range(folders):
            _error, _folder = _take(answer, "h"), _text(answer)
            for _ in range(*_take(answer, "i")):
                topic = _text(answer)
                for _ in range(*_take(answer, "i")):
                    partition, size, _lag, _is_future = _take(answer, "iqq?")
                    if topic in topics:
                        sizes[topic, partition] = size
    return sizes
