"""The time limit of one search."""

import math
import time


class Clock:
    """Searches ask it before each costly step, and leave their question open once it is up."""

    def __init__(self, limit: float | None = None) -> None:
        self.has_run_out = False
        """Whether some part of the search found time up, and left its question open."""
        self.is_limited = limit is not None
        self._deadline = math.inf if limit is None else time.monotonic() + limit

    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def is_up(self) -> bool:
        self.has_run_out = self.left() == 0
        return self.has_run_out
