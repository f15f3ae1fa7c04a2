"""The time limit of one search."""

import math
import time

SEARCH_SECONDS = 5.0
"""For a request without a time limit. Only studies near the size limits, or with hard timetables, use it up."""
SIDE_SECONDS = 1.5
"""Likewise for what goes with a plan: its chart of budgets, and the mixes to fall back on."""


class Clock:
    """Searches ask it before each costly step, and leave their question open once it is up."""

    def __init__(self, limit: float | None = None, default: float = math.inf) -> None:
        self.has_run_out = False
        """Whether some part of the search found time up, and left its question open."""
        self.is_limited = limit is not None
        """Whether the user chose the limit."""
        self._deadline = time.monotonic() + (default if limit is None else limit)

    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def is_up(self) -> bool:
        self.has_run_out = self.left() == 0
        return self.has_run_out
