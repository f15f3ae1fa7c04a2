"""Which hardware a process runs on, and whether it had that to itself."""

import os
import re
import socket
import time
from functools import cache
from pathlib import Path
from typing import Any

import cpuinfo
import psutil

ROOT = Path("/")
# Other processes may take this share of the cores before a timing counts as disturbed.
_TOLERATED_SHARE = 0.08
_CLOCK_SLACK_SECONDS = 0.04


@cache
def processor() -> dict[str, Any]:
    return cpuinfo.get_cpu_info()


def own_cores() -> list[int]:
    """Hyperthreads of one core stand together, so that dividing the list keeps them together."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    return sorted(cores, key=lambda core: (min(_siblings(core)), core))


def visible_gpus() -> list[str]:
    devices = [path.name.removeprefix("nvidia") for path in ROOT.glob("dev/nvidia[0-9]*")]
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(sorted(devices))).split(",")
    return [name for name in chosen if devices and name not in ("", "-1")]


def hardware_names() -> frozenset[str]:
    """Names that two workers share exactly when they compete: for a physical core, a GPU or a container's quota."""
    names = [f"core {min(_siblings(core))}" for core in own_cores()]
    names += [f"gpu {name}" for name in visible_gpus()[:1]]
    if _quota() < (os.cpu_count() or 1):
        names.append("quota")
    return frozenset(f"{socket.gethostname()} {name}" for name in names)


def usable_cores() -> int:
    return max(1, round(min(len(own_cores()), _quota())))


def pin_to(cores: list[int]) -> None:
    """Call before TensorFlow starts its threads, which inherit the choice."""
    if hasattr(os, "sched_setaffinity"):
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), cores)


class Stopwatch:
    def __init__(self) -> None:
        self._cores = {sibling for core in own_cores() for sibling in _siblings(core)}
        self._started, self._busy, self._throttled = time.perf_counter(), _busy_seconds(), _times_throttled()
        self._own = time.process_time()

    def stop(self) -> tuple[float, bool]:
        """Wall-clock seconds, and whether other processes left our hardware alone meanwhile."""
        seconds = time.perf_counter() - self._started
        busy = [now - before for now, before in zip(_busy_seconds(), self._busy, strict=True)]
        # Once a container has used up its quota, work on any core has slowed ours.
        rivals = range(len(busy)) if _times_throttled() > self._throttled else self._cores
        others = sum(busy[core] for core in rivals if core < len(busy)) - (time.process_time() - self._own)
        return seconds, others <= _TOLERATED_SHARE * usable_cores() * seconds + _CLOCK_SLACK_SECONDS


def _busy_seconds() -> list[float]:
    return [core.user + core.system + getattr(core, "nice", 0) for core in psutil.cpu_times(percpu=True)]


def _siblings(core: int) -> set[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", _text(f"sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list"))
    return {core, *(sibling for first, last in spans for sibling in range(int(first), int(last or first) + 1))}


def _quota() -> float:
    """In cores. Control groups of both versions are in use."""
    text = _text("sys/fs/cgroup/cpu.max", "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "sys/fs/cgroup/cpu/cpu.cfs_period_us")
    return int(found[1]) / int(found[2]) if (found := re.match(r"(\d+)\s+(\d+)", text)) else float("inf")


def _times_throttled() -> int:
    text = _text("sys/fs/cgroup/cpu.stat", "sys/fs/cgroup/cpu/cpu.stat")
    return sum(map(int, re.findall(r"nr_throttled (\d+)", text)))


def _text(*names: str) -> str:
    return "".join((ROOT / name).read_text() for name in names if (ROOT / name).is_file())
