"""Waiting for a condition, so that no test depends on how fast the machine is."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long.
TIMEOUT_S = 60.0


def wait_until(
    condition: Callable[[], T], what: str = "a condition", timeout_s: float = TIMEOUT_S
) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s for {what}")
        time.sleep(0.02)
    return value
