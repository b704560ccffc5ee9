"""The machine, versions and settings that a result file records, and what it must not."""

import dataclasses
import hashlib
import os
import platform
import re
import subprocess
import sys
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from .reports.stored import Machine, Origin
from .rig import Settings
from .workloads import DELTA_RS, DUCKDB

# The engines that are Python packages.
PACKAGES = {DUCKDB: "duckdb", DELTA_RS: "deltalake"}

_PRINT_VERSION = """import ctypes, sys
version = ctypes.CDLL(sys.argv[1]).rd_kafka_version_str
version.restype = ctypes.c_char_p
print(version().decode())
"""
_PLAIN_VALUE = re.compile(r"-?[\d.]+ ?(ms|s|[kmg]b?|seconds?|minutes?)?|true|false", re.IGNORECASE)
_TUNING_KEY = re.compile(r"(headrace|kafka|spark|pipelines)\.[\w.]+")
_SECRET_KEY = re.compile(r"pass|secret|token|key|cred|auth|sasl|ssl", re.IGNORECASE)


def _is_public(setting: str) -> bool:
    """Any setting may hold a credential, but for an engine's own that is a plain number."""
    key, _, value = setting.partition("=")
    is_tuning = _TUNING_KEY.fullmatch(key) and not _SECRET_KEY.search(key)
    return bool(is_tuning and _PLAIN_VALUE.fullmatch(value))


def secrets(settings: Settings) -> list[str]:
    found = [setting.partition("=")[2] for setting in settings.conf if not _is_public(setting)]
    found += (settings.brokers or "").split(",")
    found += [settings.own.command] if settings.own and settings.own.command else []
    # Hiding every "1" or "on" would leave no message or version readable.
    return [secret for secret in found if len(secret) > 3]


def _machine() -> Machine:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return Machine(
        cpu=model[1] if model else platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        memory_gb=round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
        kernel=platform.release(),
    )


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def _librdkafka_version(settings: Settings) -> str:
    """Of the library that Headrace loads, which is not the one in Python's client."""
    in_its_environment = ["env", *map("=".join, settings.variables.items())]
    libraries = _output(*in_its_environment, "ldd", settings.headrace)
    if (found := re.search(r"librdkafka\.so\S* => (/.*) \(", libraries)) is None:
        return "unknown"
    # In this process, it could clash with the libraries that are already loaded.
    asking = [sys.executable, "-c", _PRINT_VERSION, found[1]]
    return _output(*in_its_environment, *asking).strip() or "unknown"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:8]


def describe(settings: Settings, repeats: int, kinds: set[str]) -> Origin:
    release = _output(settings.headrace, "--version").removeprefix("headrace").strip()
    versions = {
        "Headrace": f"{release} (build {_digest(settings.headrace)})",
        "librdkafka": _librdkafka_version(settings),
        **{kind: metadata.version(package) for kind, package in PACKAGES.items() if kind in kinds},
    }
    recorded: dict[str, object] = {
        name: value
        for name, value in dataclasses.asdict(settings).items()
        if value is None or isinstance(value, int | float)
        if name not in ("brokers", "broker_pid", "own", "librdkafka")
    }
    recorded["repeats"] = repeats
    recorded["conf"] = [s if _is_public(s) else s.partition("=")[0] for s in settings.conf]
    if own := settings.own:
        for name, path in [("pipeline", own.pipeline), ("sample", own.sample)]:
            recorded[name] = f"{path.name} ({_digest(path)})"
    return Origin(f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC", _machine(), versions, recorded)
