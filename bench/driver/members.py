"""A group whose second member comes and goes."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from .processes import Child
from .topics import PARTITIONS
from .trial import POLL_S, Trial


@dataclass(frozen=True)
class Change:
    """One change of members, and the stretch of the load that is put down to it."""

    name: str
    from_us: int
    to_us: int
    moved: set[int]  # Shards. A job has one flow, so each reads the partition with its number.
    was_in_time: bool  # They had their new owner before that stretch ended.


def now_us() -> int:
    return round(time.time() * 1e6)


def _shards_of(member: Child) -> set[int]:
    """As its log last said."""
    said = re.findall(r'" has (?:shards ([\d, ]+)|no shard) of group', member.log())
    return {int(shard) for shard in re.findall(r"\d+", said[-1])} if said else set()


class Pair:
    """The trial's engine is the first member. Each step returns once the shards are dealt out."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._await_share(trial.child, PARTITIONS)

    def _await_share(self, member: Child, count: int) -> None:
        member.wait_for(lambda: len(_shards_of(member)) == count, f"get {count} shards", POLL_S)

    def join(self) -> None:
        self._second = self._trial.spawn_headrace()
        self._await_share(self._second, PARTITIONS // 2)
        self._await_share(self._trial.child, PARTITIONS // 2)

    def leave(self) -> None:
        self._second.stop()
        self._await_share(self._trial.child, PARTITIONS)

    def crash(self) -> None:
        self._trial.crash(self._second)
        self._await_share(self._trial.child, PARTITIONS)

    def change(self, name: str, step: Callable[[], None], from_us: int, length_us: int) -> Change:
        """Takes the step at that time."""
        time.sleep(max(from_us - now_us(), 0) / 1e6)
        before = _shards_of(self._trial.child)
        step()
        moved, to_us = before ^ _shards_of(self._trial.child), from_us + length_us
        return Change(name, from_us, to_us, moved, was_in_time=now_us() < to_us)
