"""Child processes, and what they cost."""

import ctypes
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

TIMEOUT_S = 120.0


class BenchError(Exception):
    """A run failed or gave wrong output, so it has no figures."""


class Child:
    """A process that is killed, if it still runs, when its `with` block ends."""

    def __init__(self, command: Sequence[object]) -> None:
        self._words = [str(word) for word in command]
        self._scratch = tempfile.TemporaryDirectory(prefix="headrace-bench-")
        self._stdout = Path(self._scratch.name, "stdout")
        self._stderr = Path(self._scratch.name, "stderr")
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.started_s = time.time()
            self._process = subprocess.Popen(
                self._words, cwd=self._scratch.name, stdout=stdout, stderr=stderr
            )
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self._process.pid, ctypes.byref(clock))
        self._cpu_clock = clock.value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._scratch.cleanup()

    def _failure(self, what: str) -> BenchError:
        return BenchError(f"{' '.join(self._words[:2])} {what}:\n{self._stderr.read_text()}")

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self._failure(f"ended with status {self._process.returncode}")

    def wait_for(self, condition: Callable[[], bool], what: str, poll_s: float) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            self.require_running()
            if time.monotonic() > deadline:
                raise self._failure(f"did not {what} within {TIMEOUT_S:g} s")
            time.sleep(poll_s)

    def wait_until_running(self) -> None:
        self.wait_for(lambda: " is running" in self._stderr.read_text(), "start", 0.001)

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
        self.wait_for(lambda: self._stdout.read_text().count("\n") > line, "report", 0.02)
        fields: dict[str, int] = json.loads(self._stdout.read_text().splitlines()[line])
        return fields

    def cpu_s(self) -> float:
        """User and system time so far, of all its threads."""
        self.require_running()
        return time.clock_gettime(self._cpu_clock)

    def sleeps(self) -> int:
        """How often its threads have waited so far, and so have had to be woken."""
        texts = (
            path.read_text() for path in Path(f"/proc/{self._process.pid}/task").glob("*/status")
        )
        pattern = r"\nvoluntary_ctxt_switches:\s*(\d+)"
        return sum(int(count) for text in texts for count in re.findall(pattern, text))

    def peak_memory_mb(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        found = re.search(r"VmHWM:\s*(\d+) kB", status)
        if found is None:
            raise self._failure("ended early")
        return int(found[1]) * 1024 / 1e6


class CpuLog:
    """Samples of a process's CPU time, from now on, so that an idle tail can be cut off."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._samples: list[tuple[float, float]] = []
        self.sample()

    def sample(self) -> None:
        self._samples.append((time.time(), self._child.cpu_s()))

    def sample_until_quiet(self, quiet_s: float = 1.5, step_s: float = 0.05) -> None:
        """Returns once the process has used under a twentieth of a core for `quiet_s`."""
        steps = round(quiet_s / step_s)
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            time.sleep(step_s)
            self.sample()
            if len(self._samples) > steps:
                used_s = self._samples[-1][1] - self._samples[-1 - steps][1]
                if used_s < quiet_s / 20:
                    return

    def used_until(self, wall_s: float) -> float:
        """CPU seconds from the first sample to the first one taken after `wall_s`."""
        self.sample()
        first_at_s, first_cpu_s = self._samples[0]
        if wall_s <= first_at_s:  # Too short a run to tell from the start-up, so that counts too.
            return first_cpu_s
        later = (cpu_s for at_s, cpu_s in self._samples if at_s > wall_s)
        return next(later, self._samples[-1][1]) - first_cpu_s
