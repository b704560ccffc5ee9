"""A process tree's CPU time as it passes, and which part of that time was work."""

import bisect
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from .processes import BenchError

STEP_S = 0.01
# A tree waits while it uses under this share of a core for at least WAIT_S.
IDLE_SHARE = 0.1
WAIT_S = 0.2
# A wait is taken to be for a timer once this share of the CPU time has been spent.
NEARLY_DONE = 0.9
# Of a core. Spark polls at rest, and uses a fifth.
RESTING_SHARE = 0.35

Samples = Sequence[tuple[float, float]]  # The wall clock, and the CPU seconds used by then.


def _used_by(samples: Samples, wall_s: float) -> float:
    index = bisect.bisect(samples, (wall_s,))
    if index in (0, len(samples)):
        return samples[min(index, len(samples) - 1)][1]
    (before_s, before), (after_s, after) = samples[index - 1], samples[index]
    return before + (after - before) * (wall_s - before_s) / (after_s - before_s)


def work(samples: Samples, from_s: float, to_s: float) -> tuple[float, float]:
    """The wall and CPU seconds between two times, less waits before the work and near its end.

    A stall in the middle is the engine's own, and counts.
    """
    steps = max(1, round((to_s - from_s) / STEP_S))
    step_s, span = (to_s - from_s) / steps, round(WAIT_S / STEP_S)
    used = [_used_by(samples, from_s + step * step_s) for step in range(steps + 1)]
    costs = [after - before for before, after in itertools.pairwise(used)]
    waits: set[int] = set()
    is_leading = True
    for first in range(steps - span + 1):
        is_idle = used[first + span] - used[first] < IDLE_SHARE * WAIT_S
        is_leading &= is_idle
        is_trailing = used[first + span] - used[0] >= NEARLY_DONE * (used[-1] - used[0])
        if is_idle and (is_leading or is_trailing):
            waits.update(s for s in range(first, first + span) if costs[s] < step_s / 2)
    working = [cost for step, cost in enumerate(costs) if step not in waits]
    if sum(working) < sum(costs) / 2:  # The work was too slight to be told from waiting.
        working = costs
    return max(len(working) * step_s, 0.001), max(sum(working), 0.0001)


class CpuLog:
    """Samples a tree's CPU time, on a thread, for as long as its `with` block lasts."""

    def __init__(self, cpu_s: Callable[[], float]) -> None:
        self._cpu_s = cpu_s
        self.samples = [(time.time(), cpu_s())]
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()

    def _sample(self) -> None:
        with suppress(BenchError):  # Whoever waits for the engine reports its end.
            while not self._is_over.wait(STEP_S):
                self.samples.append((time.time(), self._cpu_s()))

    def used_between(self, from_s: float, to_s: float) -> float:
        return _used_by(self.samples, to_s) - _used_by(self.samples, from_s)

    def is_quiet(self, quiet_s: float) -> bool:
        """Whether it has rested that long."""
        now_s, used = self.samples[-1]
        is_known = now_s - self.samples[0][0] >= quiet_s
        return is_known and used - _used_by(self.samples, now_s - quiet_s) < RESTING_SHARE * quiet_s
