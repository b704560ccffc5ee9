"""Times a peer's work alone, so that starting Python and its imports do not count against it."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stopwatch() -> Iterator[None]:
    wall_ns, cpu_ns = time.monotonic_ns(), time.process_time_ns()
    yield
    wall_ns, cpu_ns = time.monotonic_ns() - wall_ns, time.process_time_ns() - cpu_ns
    print(json.dumps({"wall_us": wall_ns // 1000, "cpu_us": cpu_ns // 1000}), flush=True)
