"""Timing, and printing each figure beside its target."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def median_seconds(work: Callable[[], Any], repeats: int) -> float:
    return statistics.median(timed(work)[0] for _ in range(repeats))


def report(what: str, value: float, *, least: float | None = None, most: float | None = None, note: str = "") -> None:
    target = f"at least {least:g}" if least is not None else f"at most {most:g}" if most is not None else ""
    missed = (least is not None and value < least) or (most is not None and value > most)
    print(f"{what:<58}{value:>9.3f}  {target:<15}{'MISSED' if missed else '':<7}{note}", flush=True)
