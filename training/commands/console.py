"""Progress on standard error."""

import math
import sys
import time
from typing import Any, Self

from tqdm import tqdm


def progress_bar(title: str, total: int, done: int = 0, delay: float = 0, *, is_shown: bool = True) -> Any:
    """A bar with the time left. In a log file it reports twice a minute. Work that ends within `delay` shows none."""
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        bar_format="{desc:<26} {percentage:3.0f}% |{bar:20}| {elapsed} spent, {remaining} left",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        delay=delay,
        disable=not is_shown,
        miniters=1,
        smoothing=0.1,
    )


class JobBar:
    """One bar for a job whose size is only estimated, with a remark beside it."""

    def __init__(self, deadline: float = math.inf, is_shown: bool = True) -> None:
        self._is_shown = is_shown
        self._deadline, self._started, self._shown = deadline, time.time(), 0.0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def is_due(self) -> bool:
        return time.time() - self._shown > (0.2 if sys.stderr.isatty() else 30)

    def show(self, share: float, remark: str) -> None:
        self._shown = time.time()
        spent = self._shown - self._started
        left = max(0, min(spent * (1 - share) / max(share, 1e-3), self._deadline - self._shown))
        times = f"{tqdm.format_interval(spent)} spent, {tqdm.format_interval(left)} left"
        text = f"|{{bar:12}}| {times}; " + remark.replace("{", "{{").replace("}", "}}")
        if self._bar is None:
            self._bar = tqdm(total=1, initial=share, bar_format=text, disable=not self._is_shown)
        else:
            self._bar.n, self._bar.bar_format = share, text
            self._bar.refresh()


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
