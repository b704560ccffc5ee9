"""Kafka Streams: runs bench/peers/streams. docs/bench-peers.md explains each setting."""

from . import Places, Task
from .fetch import fetch

STATELESS_JOBS = ("copy", "filter", "q0", "q1", "q2")
HEAP_BYTES_PER_KEY = 200
KEYS_BEYOND_CACHE = 1_000_000

COMMON = {
    "default.key.serde": "org.apache.kafka.common.serialization.Serdes$ByteArraySerde",
    "default.value.serde": "org.apache.kafka.common.serialization.Serdes$ByteArraySerde",
    "consumer.isolation.level": "read_committed",
    "main.consumer.session.timeout.ms": "10000",
    "main.consumer.heartbeat.interval.ms": "1000",
    "restore.consumer.max.poll.records": "10000",
    "restore.consumer.fetch.max.wait.ms": "10",
    "max.task.idle.ms": "-1",
    "receive.buffer.bytes": "-1",
    "send.buffer.bytes": "-1",
    "enable.metrics.push": "false",
}

TUNINGS = {
    "latency": {
        "statestore.cache.max.bytes": "0",
        "producer.linger.ms": "0",
        "producer.batch.size": str(64 << 10),
    },
    "throughput": {
        "statestore.cache.max.bytes": str(64 << 20),
        "producer.batch.size": str(256 << 10),
        "main.consumer.max.poll.records": "5000",
        "buffered.records.per.partition": "20000",
        "main.consumer.fetch.min.bytes": "100000",
        "main.consumer.fetch.max.wait.ms": "100",
    },
}

COLLECTORS = {
    "latency": ["-XX:+UseG1GC", "-XX:MaxGCPauseMillis=10"],
    "throughput": ["-XX:+UseParallelGC"],
}


def streams_settings(task: Task) -> dict[str, str]:
    settings = COMMON | TUNINGS[task.tuning]
    settings["num.stream.threads"] = str(task.cores)
    settings["commit.interval.ms"] = str(task.interval_ms)
    if task.job == "count" and task.keys >= KEYS_BEYOND_CACHE and not task.is_skewed:
        settings["statestore.cache.max.bytes"] = "0"
    if task.exactly_once:
        settings["processing.guarantee"] = "exactly_once_v2"
        settings["producer.transaction.timeout.ms"] = str(max(10_000, 3 * task.interval_ms))
    return settings


def java_options(task: Task) -> list[str]:
    """The heap starts with room for the state, and may grow well beyond it."""
    state_mib = 0 if task.job in STATELESS_JOBS else task.keys * HEAP_BYTES_PER_KEY >> 20
    heap = [f"-Xms{256 + 2 * state_mib}m", f"-Xmx{2048 + 3 * state_mib}m"]
    if task.tuning == "throughput":
        heap.append(f"-Xmn{128 + state_mib // 2}m")
    return [*COLLECTORS[task.tuning], *heap, "-XX:-UsePerfData"]


class KafkaStreams:
    title = "Kafka Streams"

    def prepare(self) -> None:
        fetch("streams")

    def version(self) -> str:
        return fetch("streams").jar_version("kafka-streams")

    def refusal(self, task: Task) -> str | None:
        return None

    def gives_updates(self, task: Task) -> bool:
        return False

    def settings(self, task: Task) -> dict[str, str]:
        return streams_settings(task) | {
            "main.consumer.group.instance.id": "fixed for the run",
            "state stores": "in memory, with changelogs",
            "java": " ".join(java_options(task)),
        }

    def command(self, task: Task, places: Places) -> list[str]:
        settings = streams_settings(task) | {
            "bootstrap.servers": places.brokers,
            "application.id": places.name,
            "main.consumer.group.instance.id": places.name,
            "state.dir": str(places.state),
        }
        job = f"{task.job}-repartitioned" if task.repartitions else task.job
        return [
            str(fetch("streams").java),
            *java_options(task),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            *("-cp", fetch("streams").class_path, "Main"),
            *(job, places.input, str(places.partitions), places.output, places.table_topic),
            *(f"{name}={value}" for name, value in settings.items()),
        ]


PEER = KafkaStreams()
