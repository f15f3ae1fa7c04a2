"""Which processor cores a process may use."""

import os
import socket


def own_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def core_names() -> frozenset[tuple[str, int]]:
    """Names that two workers share exactly when they compete for a core."""
    return frozenset((socket.gethostname(), core) for core in own_cores())


def pin_to(cores: list[int]) -> None:
    """Call before TensorFlow starts its threads, which inherit the choice."""
    if hasattr(os, "sched_setaffinity"):
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), cores)
