"""Topics that last for one run."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewTopic

from .processes import BenchError

PARTITIONS = 4
TIMEOUT_S = 15


def unique_name() -> str:
    return f"headrace-bench-{uuid.uuid4().hex[:12]}"


class Topics:
    def __init__(self, brokers: str) -> None:
        self._admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
        try:
            self._admin.list_topics(timeout=TIMEOUT_S)
        except KafkaException as error:
            raise BenchError(f"no Kafka broker answers at {brokers}") from error

    @contextmanager
    def temporary(self) -> Iterator[str]:
        """A new topic, whose records the broker stamps with the time at which it appends them."""
        name = unique_name()
        config = {"message.timestamp.type": "LogAppendTime", "file.delete.delay.ms": "0"}
        request = NewTopic(name, num_partitions=PARTITIONS, config=config)
        created = self._admin.create_topics([request])[name]
        try:
            created.result(TIMEOUT_S)
            self._wait_for_leaders(name)
            yield name
        finally:
            self.delete([name])

    def delete(self, names: list[str]) -> None:
        for answer in self._admin.delete_topics(names).values() if names else ():
            with suppress(KafkaException, TimeoutError):  # The error that matters came before.
                answer.result(TIMEOUT_S)

    def names(self) -> list[str]:
        return list(self._admin.list_topics(timeout=TIMEOUT_S).topics)

    def delete_all(self, *prefixes: str) -> None:
        """Deletes the topics and the empty groups that an engine has made for itself."""
        self.delete([name for name in self.names() if name.startswith(prefixes)])
        groups = self._admin.list_consumer_groups().result(TIMEOUT_S).valid
        for name in (group.group_id for group in groups if group.group_id.startswith(prefixes)):
            with suppress(KafkaException):  # A killed member stays until its session ends.
                self._admin.delete_consumer_groups([name])[name].result(TIMEOUT_S)

    def ends(self, name: str) -> list[int]:
        ends = {TopicPartition(name, number): OffsetSpec.latest() for number in range(PARTITIONS)}
        answers = {at.partition: answer for at, answer in self._admin.list_offsets(ends).items()}
        return [answers[number].result(TIMEOUT_S).offset for number in range(PARTITIONS)]

    def offset_count(self, name: str) -> int:
        return sum(self.ends(name))

    def _is_ready(self, name: str) -> bool:
        # Asking for a topic by name too early would leave "unknown" in the client's cache.
        if name not in self.names():
            return False
        try:
            return self.offset_count(name) == 0
        except KafkaException:
            return False

    def _wait_for_leaders(self, name: str) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not self._is_ready(name):
            if time.monotonic() > deadline:
                raise BenchError(f"the new topic {name} got no leaders")
            time.sleep(0.05)
