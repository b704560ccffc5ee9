"""The benchmark harness works, and would notice wrong output. No test here asserts a speed."""

import collections
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from support import BUILD, ROOT, wait_until

COUNT = 200
RATE = 2
START_S = 1_700_000_000


def rounds(kafka, command, topic, earlier):
    option = f"--output={topic}" if command == "fill" else f"--input={topic}"
    schedule = [f"--start-us={START_S}000000", f"--rate={RATE}", f"--count={COUNT}", "--cards=5"]
    words = [BUILD / "bench/headrace-load", command, "--brokers", kafka.address, *schedule, option]
    words += ["--in-rounds", f"--earlier={earlier}", "--expect=balances"]
    return subprocess.run(words, capture_output=True, text=True)


def compact(rows):
    return [json.dumps(row, separators=(",", ":")) for row in rows]


@pytest.mark.parametrize(
    ("counted", "complaint"),
    [
        (lambda earlier, later: earlier + later, None),
        (lambda _, later: later[:5], "the count went backwards"),
        (lambda earlier, later: earlier[5:] + later, "the sum is not right"),
        (lambda earlier, later: earlier * 2 + later, "more payments than were sent"),
    ],
)
def test_balances_must_count_earlier_payments_once(kafka, counted, complaint):
    source, output = kafka.topic(partitions=1), kafka.topic(partitions=1)
    for earlier in (0, COUNT):
        assert rounds(kafka, "fill", source, earlier).returncode == 0
    sent = [record.json() for record in kafka.consume(source, 2 * COUNT)]
    cents = collections.defaultdict(list)
    for payment in counted(sent[:COUNT], sent[COUNT:]):
        cents[payment["card"]].append(payment["cents"])
    rows = [{"card": card, "payments": len(c), "cents": sum(c)} for card, c in cents.items()]
    kafka.produce(output, compact(rows))
    done = rounds(kafka, "check", output, COUNT)

    assert [len(card) for card in cents] == [16] * 5
    assert done.returncode == (1 if complaint else 0)
    assert (complaint or "") in done.stderr


def drive(kafka, folder, workloads, *more, status=0):
    options = ["--repeats=1", "--seconds=0.2", "--warm-up=0.1", "--backlog=5000", "--keys=20000"]
    options += ["--broker-warm-up=0", "--files=100", f"--build={BUILD}", "--workers=2"]
    options += ["--engines=headrace,consume-loop,relay,duckdb,delta-rs,yours"]
    options += [f"--broker={kafka.address}"] if kafka else []
    options += [f"--workloads={workloads}", *more]
    before = {path.name for path in folder.iterdir()}
    done = subprocess.run(
        [sys.executable, "-m", "driver", *options, "--output=results.json"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT / "bench"), "TMPDIR": str(folder)},
        capture_output=True,
        text=True,
    )

    assert done.returncode == status, done.stderr
    assert {path.name for path in folder.iterdir()} - before == {"results.json", "results.html"}
    return json.loads((folder / "results.json").read_text())["workloads"]


def judged(results):
    return {name: set(result["headrace-2w"]["targets_met"]) for name, result in results.items()}


def own_pipeline(folder):
    sample, pipeline = folder / "sample.json", folder / "pipeline.sql"
    sample.write_text('{"id":{{id}},"sent":{{sent}}}\n')
    job = (ROOT / "bench/jobs/copy.sql").read_text().replace("${delivery}", "at_least_once")
    pipeline.write_text(job)
    return [f"--pipeline={pipeline}", f"--sample={sample}"]


def test_the_driver_measures_jobs_on_kafka_though_one_engine_fails(kafka, tmp_path):
    workloads = "latency-count-1k,copy-exactly-once,tumbling,recovery,own-throughput"
    options = [*own_pipeline(tmp_path), "--command=echo broken on ${input} >&2; exit 3"]
    results = drive(kafka, tmp_path, workloads, *options, "--broker-warm-up=0.1", status=1)

    def medians(workload):
        return results[workload]["headrace-2w"]["medians"]

    assert judged(results)["tumbling"] == {"cpu_us_per_record"}
    assert medians("latency-count-1k")["p99.99_ms"] >= medians("latency-count-1k")["p50_ms"]
    assert medians("copy-exactly-once")["outputs"] == 5000

    assert medians("own-throughput")["outputs"] == 5000
    [run] = results["own-throughput"]["yours"]["runs"]
    assert (run["status"], "broken on headrace-bench-" in run["problem"]) == ("failed", True)
    runs = [run for result in results.values() for its in result.values() for run in its["runs"]]
    assert [each for each in runs if each["status"] not in ("ok", "behind")] == [run]


def test_the_driver_measures_groups_and_deletes_their_topics(kafka, tmp_path):
    def own_topics():
        names = kafka.admin.list_topics(timeout=30).topics
        return {
            name for name in names if name.startswith(("_headrace-job-", "_headrace-headrace-"))
        }

    before = own_topics()
    options = ["--seconds=1", "--conf=headrace.sessionTimeout=2 seconds"]
    results = drive(kafka, tmp_path, "group-shuffle-dedup,group-hand-over", *options)

    shuffled = results["group-shuffle-dedup"]["headrace-2w"]["medians"]
    assert shuffled["outputs"] == results["group-shuffle-dedup"]["plain-2w"]["medians"]["outputs"]
    assert shuffled["repartitioned_bytes_per_record"] > len("key-00000000")
    [run] = results["group-hand-over"]["headrace-2w"]["runs"]
    if run["status"] != "behind":  # Its output has been checked either way.
        assert run["pause_ms"] == max(run["join_moved_ms"], run["leave_moved_ms"])
    wait_until(lambda: own_topics() <= before, "the topics to be deleted")


def test_the_driver_measures_sockets_files_tables_and_hosts_without_a_broker(tmp_path):
    workloads = "socket-20k,socket-flood,json-totals,table-write,many-files,many-commits,many-flows"
    results = drive(None, tmp_path, f"{workloads},two-workers,embedded-rows,embedded-batches")

    in_proportion = {"seconds", "peak_memory_mb"}
    assert judged({name: results[name] for name in workloads.split(",")}) == {
        "socket-20k": {"p99_us"},
        "socket-flood": set(),
        "json-totals": {"cpu_s"},
        "table-write": {"records_per_s"},
        "many-files": in_proportion,
        "many-commits": in_proportion,
        "many-flows": in_proportion,
    }
    assert set(results["two-workers"]["headrace"]["targets_met"]) == {"records_per_s"}
    assert results["socket-20k"]["relay"]["medians"]["outputs"] == 6000
    assert results["many-files"]["tenth-2w"]["medians"]["size"] == 10
    assert results["embedded-rows"]["headrace-2w"]["medians"]["outputs"] == 5000
    assert set(results["embedded-batches"]["65536-rows-2w"]["targets_met"]) == {"records_per_cpu_s"}


@pytest.mark.parametrize(
    ("answers", "is_right"),
    [([(0, 1), (1, 1)], True), ([(0, 1), (0, 1)], False), ([(0, 2)], False), ([(2, 1)], False)],
)
def test_the_socket_load_notices_wrong_counts(answers, is_right):
    command = [BUILD / "bench/headrace-sockets", "load", "counts", "0", "2", "0"]
    with ExitStack() as stack:
        load = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(load.kill)
        source, sink = (
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            for port in json.loads(load.stdout.readline()).values()
        )
        assert source.recv(22, socket.MSG_WAITALL) == b"card-00000\ncard-00001\n"
        sink.sendall(b"".join(b'{"card":"card-%05d","n":%d}\n' % answer for answer in answers))
        assert (b"p99_us" in load.stdout.readline()) == is_right


def test_the_driver_measures_state(kafka, tmp_path):
    workloads = "keys-restore,keys-restore-worst,keys-checkpoint,keys-growing,restart"
    results = drive(kafka, tmp_path, workloads)

    def median(workload, metric, engine="headrace-2w"):
        return results[workload][engine]["medians"][metric]

    restored = {"first_output_ms", "peak_memory_mb", "loading_memory_mb"}
    assert judged(results) == {
        "keys-restore": restored,
        "keys-restore-worst": restored,
        "keys-checkpoint": set(),
        "keys-growing": {"p99.9_ms"},
        "restart": {"first_output_ms"},
    }
    assert median("keys-restore-worst", "log_mb") > 1.9 * median("keys-restore", "log_mb")
    assert median("keys-growing", "keys_held") > 40960  # Five eighths of 65,536 slots.
    few_held, many_held, more_changed = (
        median("keys-checkpoint", "checkpoint_kb", engine)
        for engine in ("few-held-2w", "headrace-2w", "more-changed-2w")
    )
    assert many_held == pytest.approx(few_held, rel=0.1)
    assert more_changed > 3 * many_held
