"""Progress on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(title: str, total: int, done: int = 0, delay: float = 0) -> Any:
    """A bar with the time left. In a log file it reports twice a minute. Work that ends within `delay` shows none."""
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        bar_format="{desc:<26} {percentage:3.0f}% |{bar:20}| {elapsed} spent, {remaining} left",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        delay=delay,
        miniters=1,
        smoothing=0.1,
    )


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
