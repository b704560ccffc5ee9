"""Child processes, and what they cost."""

import ctypes
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

TIMEOUT_S = 300.0
LOG_END_CHARACTERS = 4000
# How often a process tree is searched for new members.
SEARCH_S = 0.5

_LIBC = ctypes.CDLL(None)


class BenchError(Exception):
    """A run failed or gave wrong output, so it has no figures."""


class WrongOutput(BenchError):
    pass


def _cpu_s(pid: int) -> float:
    """Of all the process's threads, and of the children that it has waited for."""
    clock = ctypes.c_int()
    if _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    children_s = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(clock.value) + children_s


def family_cpu_s(pid: int) -> float:
    """Of a process that the driver did not start, and of its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(_cpu_s(each) for each in (pid, *map(int, children)))


class Child:
    """A process tree that is killed, if it still runs, when its `with` block ends.

    The tree is a session of its own, by which its members are found.
    """

    def __init__(
        self, command: Sequence[object], variables: Mapping[str, str] | None = None
    ) -> None:
        self._words = [str(word) for word in command]
        self._scratch = tempfile.TemporaryDirectory(prefix="headrace-bench-")
        self._stdout = Path(self._scratch.name, "stdout")
        self._stderr = Path(self._scratch.name, "stderr")
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.started_s = time.time()
            self._process = subprocess.Popen(
                self._words,
                cwd=self._scratch.name,
                env={**os.environ, **(variables or {})},
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                bufsize=0,
                start_new_session=True,
            )
        self._members = [self._process.pid]
        self._searched_s = 0.0
        self._is_killed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._scratch.cleanup()

    def _tree(self, max_age_s: float = 0) -> list[int]:
        if time.monotonic() - self._searched_s >= max_age_s:
            members = []
            for pid in [int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit()]:
                with suppress(OSError):
                    if os.getsid(pid) == self._process.pid:
                        members.append(pid)
            self._members, self._searched_s = members, time.monotonic()
        return self._members

    def kill(self) -> None:
        if self._is_killed:
            return
        for pid in self._tree():
            with suppress(ProcessLookupError):
                os.killpg(os.getpgid(pid), signal.SIGKILL)
        self._process.communicate()
        self._is_killed = True

    def tell(self, line: str) -> None:
        assert self._process.stdin is not None
        self.require_running()
        self._process.stdin.write(f"{line}\n".encode())

    def log(self) -> str:
        return self._stderr.read_text(errors="replace")

    def _failure(self, what: str) -> BenchError:
        log = self.log()
        if len(log) > 2 * LOG_END_CHARACTERS:
            log = f"{log[:LOG_END_CHARACTERS]}\n...\n{log[-LOG_END_CHARACTERS:]}"
        return BenchError(f"{' '.join(self._words[:2])} {what}:\n{log}")

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self._failure(f"ended with status {self._process.returncode}")

    def wait_for(self, condition: Callable[[], bool], what: str, poll_s: float) -> None:
        began_s = time.monotonic()
        while not condition():
            self.require_running()
            if (waited_s := time.monotonic() - began_s) > TIMEOUT_S:
                raise self._failure(f"did not {what} within {TIMEOUT_S:g} s")
            time.sleep(max(poll_s, waited_s / 200))  # Eager looks would slow a JVM's start.

    def wait_until_running(self) -> None:
        self.wait_for(lambda: " is running" in self.log(), "start", 0.001)

    def wait(self) -> None:
        if self._process.wait() != 0:
            raise self._failure("failed")

    def stop(self) -> None:
        """Asks it to end, and requires a clean end."""
        self._process.terminate()
        try:
            self._process.wait(TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise self._failure(f"did not stop within {TIMEOUT_S:g} s") from None
        self.wait()

    def report(self, line: int = 0) -> dict[str, int]:
        """The JSON object that the process has printed on that line."""

        def has_reported() -> bool:
            return self._stdout.read_text().count("\n") > line

        try:
            self.wait_for(has_reported, "report", 0.02)
        except BenchError:
            if not has_reported():  # It may have printed and ended between the two looks.
                raise
        fields: dict[str, int] = json.loads(self._stdout.read_text().splitlines()[line])
        return fields

    def cpu_s(self) -> float:
        """User and system time so far, of the whole tree."""
        self.require_running()
        total_s = 0.0
        for pid in self._tree(SEARCH_S):
            with suppress(OSError):  # It has ended, and its parent now accounts for it.
                total_s += _cpu_s(pid)
        return total_s

    def _threads(self, file_name: str) -> Iterator[tuple[Path, bytes]]:
        """Each thread's folder, and what that file in it holds."""
        for pid in self._tree(SEARCH_S):
            with suppress(OSError):
                for folder in Path(f"/proc/{pid}/task").iterdir():
                    with suppress(OSError):
                        yield folder, (folder / file_name).read_bytes()

    def wants_cpu(self) -> bool:
        """Whether a thread is running, or waiting for a core."""
        return any(stat.rpartition(b") ")[2].startswith(b"R") for _, stat in self._threads("stat"))

    def compiler_cpu_s(self) -> dict[Path, float]:
        """The CPU time of each thread of a JVM's JIT compiler."""
        compilers = {folder for folder, name in self._threads("comm") if b"CompilerThre" in name}
        times = self._threads("schedstat")
        return {folder: int(text.split()[0]) / 1e9 for folder, text in times if folder in compilers}

    def sleeps(self) -> int:
        """How often its threads have waited so far, and so have had to be woken."""
        texts = (
            path.read_text() for path in Path(f"/proc/{self._process.pid}/task").glob("*/status")
        )
        pattern = r"\nvoluntary_ctxt_switches:\s*(\d+)"
        return sum(int(count) for text in texts for count in re.findall(pattern, text))

    def peak_memory_mb(self) -> float:
        """The sum of each process's highest resident size."""
        self.require_running()
        total_kb = 0
        for pid in self._tree():
            with suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text(errors="replace")
                total_kb += sum(map(int, re.findall(r"VmHWM:\s*(\d+) kB", status)))
        return total_kb * 1024 / 1e6
