"""The members of a group, and who has which shard."""

import re
from typing import Any

from .client import Kafka
from .program import Headrace, Process
from .waiting import wait_until

SESSION_S = 2


def shards_of(member: Process) -> set[int]:
    """As its log last said."""
    said = re.findall(r'" has (?:shards ([\d, ]+)|no shard) of group', member.stderr)
    return {int(shard) for shard in re.findall(r"\d+", said[-1])} if said else set()


class Group:
    """Starts `sql` under a group name of its own, with a short session."""

    def __init__(
        self,
        headrace: Headrace,
        sql: str,
        *args: Any,
        shards: int = 4,
        conf: dict[str, Any] | None = None,
    ):
        self.name = Kafka.unique_name("group")
        self.shards = shards
        self._headrace = headrace
        self._args = args
        self._conf = conf or {}
        self.define(sql)

    def define(self, sql: str) -> None:
        self.file = self._headrace.write(f"{self.name}.sql", sql).name

    def alone(self, *args: Any, conf: dict[str, Any] | None = None, **options: Any) -> Process:
        """The same pipeline and storage folder, without a group."""
        conf = self._conf | (conf or {})
        return self._headrace.spawn("run", self.file, *self._args, *args, conf=conf, **options)

    def join(self, *args: Any, conf: dict[str, Any] | None = None, **options: Any) -> Process:
        usual = {"headrace.sessionTimeout": f"{SESSION_S} seconds", "headrace.shards": self.shards}
        return self.alone("--group", self.name, *args, conf=usual | (conf or {}), **options)

    def settle(self, *members: Process) -> None:
        """Waits until these have all the shards between them, evenly."""

        def is_settled() -> bool:
            for member in members:
                assert member.running, member.stderr
            shares = [shards_of(member) for member in members]
            sizes = [len(share) for share in shares]
            everything = set(range(self.shards))
            return (
                set().union(*shares) == everything
                and sum(sizes) == self.shards
                and max(sizes) - min(sizes) <= 1
            )

        wait_until(is_settled, "the shards to be dealt out")
