"""The wall clock of `harden`, which goes on from one command to the next, and where its time went."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

START_UP = "start-up and reading"


class Budget:
    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds, self.clock = seconds, clock
        self.end = clock() + seconds
        self.start_up_seconds = self.earlier_seconds = 0.0
        self._started = clock()
        self._uses: dict[str, float] = {}
        self._doing: list[str] = [START_UP]
        self._noted, self._lock = clock(), threading.Lock()

    def carry_over(self, uses: Mapping[str, float]) -> None:
        """Count what earlier commands spent."""
        self._uses, self.earlier_seconds = dict(uses), sum(uses.values())
        self.end -= self.earlier_seconds

    def left(self) -> float:
        return self.end - self.clock()

    def uses(self) -> dict[str, float]:
        """Seconds by activity. Those under way at once share the time."""
        with self._lock:
            now, doing = self.clock(), self._doing or ["planning and saving"]
            for activity in doing:
                self._uses[activity] = self._uses.get(activity, 0) + (now - self._noted) / len(doing)
            self._noted = now
            return dict(self._uses)

    def has_started_up(self) -> None:
        self.uses()
        self._doing.remove(START_UP)
        self.start_up_seconds = self.clock() - self._started

    @contextmanager
    def spent_on(self, activity: str) -> Iterator[None]:
        self.uses()
        self._doing.append(activity)
        try:
            yield
        finally:
            self.uses()
            self._doing.remove(activity)
