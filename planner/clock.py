"""The time limit of one search."""

import math
import time


class Clock:
    def __init__(self, limit: float | None = None) -> None:
        self.is_limited = limit is not None
        self._deadline = math.inf if limit is None else time.monotonic() + limit

    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def is_up(self) -> bool:
        return self.left() == 0
