"""Training a schedule against the clock."""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from planner.errors import NothingFits

from ...tasks.executor import OutOfTime, Stopped
from ..console import say
from ..trainer import Trainer
from .pace import Pace
from .run_folder import RunFolder

# Training stops itself at the deadline. A piece that overruns it by this share of the budget is killed.
_GRACE = 0.02
_ADVICE_MARGIN = 1.25


class TimedRun:
    """Follows a schedule while it fits, replans after each step, and stops at the deadline."""

    def __init__(self, folder: RunFolder, trainer: Trainer, budget: float) -> None:
        self.folder, self.trainer, self.budget = folder, trainer, budget
        self.stages, self.replanner = folder.stages, folder.replanner
        self.lanes, self.clock = trainer.lanes, trainer.clock
        self.pace = Pace(trainer, folder.schedule.run.costs)
        self._spent_before = folder.spent
        self._started: float | None = None
        self._plan: list[str] | None = None

    def spent(self) -> float:
        return self._spent_before + (self.clock() - self._started if self._started is not None else 0)

    def run(self) -> None:
        """The clock starts after the first timing of batches, which counts as start-up."""
        plan = self._replan()
        if not self.folder.publish().mix and not plan:
            raise self._nothing_fits()
        self._started = self.clock()
        deadline = self._started + self.budget - self._spent_before
        running: dict[Future[None], tuple[str, float, float]] = {}
        with ThreadPoolExecutor(self.lanes) as threads, self._stopping_at(deadline), suppress(OutOfTime, Stopped):
            while plan or running:
                busy = [name for name, _, _ in running.values()]
                ready = [name for name in plan if name not in busy and self.trainer.can_start(name)]
                for name in ready[: self.lanes - len(busy)]:
                    begun = name, self.pace.seconds_left(name), self.clock()
                    running[threads.submit(self.trainer.train, name, deadline)] = begun
                ended = wait(running, timeout=1, return_when=FIRST_COMPLETED).done
                self.folder.spent = self.spent()
                for future in sorted(ended, key=lambda future: future.exception() is not None):
                    future.result()
                    self._finish(*running.pop(future))
                if ended:
                    plan = self._replan()
        self.folder.spent = self.spent()

    @contextmanager
    def _stopping_at(self, deadline: float) -> Iterator[None]:
        """Closing the executor ends every step under way, whether time is up or the user pressed Ctrl-C."""
        delay = min(deadline + _GRACE * self.budget - self.clock(), threading.TIMEOUT_MAX)
        timer = threading.Timer(delay, self.trainer.executor.close)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self.trainer.executor.close()

    def _finish(self, component: str, expected: float, started: float) -> None:
        taken = self.clock() - started
        self.pace.learn(expected, taken)
        self.folder.publish(component, taken)
        planned = self.folder.schedule.planned_seconds(component)
        beside = "not in the schedule" if planned is None else f"planned {planned:.1f} s"
        say(f"{self.replanner.components.label(component)}: took {taken:.1f} s ({beside})")

    def _left(self) -> dict[str, float]:
        untrained = (name for name in self.stages.graph.components if not self.stages.is_trained(name))
        return {name: self.pace.seconds_left(name) for name in untrained}

    def _replan(self) -> list[str]:
        """Time whatever the plan would train, until it rests on no guesses."""
        while True:
            left = self._left()
            wanted = self.replanner.steps(
                left, math.inf if self._plan is None else self.budget - self.spent(), self.lanes
            )
            first, self._plan = self._plan is None, self._plan or []
            if not self._time(wanted) and not first:
                break
        if wanted != [name for name in self._plan if name in left]:
            steps = ", ".join(f"{self.replanner.components.label(name)} ({left[name]:.0f} s)" for name in wanted)
            say(f"At this machine's pace: {steps}" if wanted else "No further step fits at this machine's pace")
        self._plan = wanted
        return wanted

    def _time(self, components: list[str]) -> bool:
        unknown = [name for name in components if name not in self.pace.probed and not self.stages.is_trained(name)]
        for name in unknown:
            if not (self.trainer.can_start(name) and self.folder.reuse(name)):
                self.pace.probe(name)
        return bool(unknown)

    def _nothing_fits(self) -> NothingFits:
        seconds, components = self.replanner.cheapest(self._left(), self.lanes)
        while self._time(components):
            seconds, components = self.replanner.cheapest(self._left(), self.lanes)
        enough = math.ceil(self.spent() + _ADVICE_MARGIN * seconds) + 1
        return NothingFits(
            f"Nothing fits in {self.budget:.10g} s on this machine. The quickest plan "
            f"({self.replanner.components.join(components)}) needs about {seconds:.0f} s; pass --budget {enough}s.",
            enough,
        )
