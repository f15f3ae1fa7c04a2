"""Training components piece by piece, with a checkpoint after each. `measure` and `run` share it."""

import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from ..graph import StageNode
from ..progress import Progress
from ..tasks.definitions import Advance, Estimate
from ..tasks.executor import OutOfTime, Stopped
from .console import progress_bar
from .stage_cache import StageCache

_PROBE_SECONDS = 0.6
# Short epochs share a checkpoint: for the first of these times, or up to the second where saving is slow.
_CHECKPOINT_SECONDS, _SAVING_SHARE = (1.5, 10.0), 0.01


class Trainer:
    """Trains stages on the executor's lanes, and saves them in the cache."""

    def __init__(
        self,
        cache: StageCache,
        clock: Callable[[], float] = time.monotonic,
        *,
        on_piece: Callable[[str, str, int], None] | None = None,
    ) -> None:
        """Deadlines are on `clock`. `on_piece` gets a title, the stage and the units just done, in place of a bar."""
        self.cache, self.graph, self.executor, self.clock = cache, cache.graph, cache.project.executor, clock
        self.lanes, self._on_piece = self.executor.lanes(), on_piece
        self._free_lanes: queue.LifoQueue[int] = queue.LifoQueue()
        for lane in range(self.lanes):
            self._free_lanes.put(lane)

    def train_all(self) -> None:
        """Every component after its prerequisites, side by side where the workers allow."""
        ended = {name: threading.Event() for name in self.graph.components}

        def train_when_ready(name: str) -> None:
            try:
                for required in self.graph.components[name].requires:
                    ended[required].wait()
                if self.can_start(name):
                    self.train(name)
            finally:
                ended[name].set()

        self.executor.each(train_when_ready, ended, at_once=len(ended) if self.lanes > 1 else 1)

    def can_start(self, component: str) -> bool:
        return all(map(self.cache.is_trained, self.graph.components[component].requires))

    def train(self, component: str, deadline: float = math.inf, lane: int | None = None) -> None:
        try:
            with self._lane() if lane is None else nullcontext(lane) as chosen:
                for stage in self.graph.components[component].stages:
                    if not self.cache.is_finished(stage):
                        self._finish(
                            stage, component if stage == component else f"{component}: {stage}", chosen, deadline
                        )
        except Stopped:
            if self.clock() >= deadline:
                raise OutOfTime from None
            raise

    def warm_up(self, stage: str, lane: int) -> None:
        """Trace a stage's step and take it once, apart from any clock."""
        piece = self.executor.run(Advance(self.cache.work(stage), 0, 1, None), lane)
        self.cache.save(
            stage,
            Progress().after(
                piece.model_copy(update={"seconds": 0, "setup_seconds": piece.setup_seconds + piece.seconds}), 1
            ),
        )

    def estimate(self, stage: str) -> float:
        """How long all of a stage would take here, from timing a few batches."""
        return self.executor.run(Estimate(self.cache.work(stage), _PROBE_SECONDS))

    def _finish(self, stage: str, title: str, lane: int, deadline: float) -> None:
        node, work, progress = self.graph.stages[stage], self.cache.work(stage), self.cache.progress(stage)
        pace, interval = None, _CHECKPOINT_SECONDS[0]
        with progress_bar(title, node.units, progress.done, is_shown=not self._on_piece) as bar:
            while progress.done < node.units:
                count, started = _next_piece(node, progress, pace, interval, deadline - self.clock()), self.clock()
                piece = self.executor.run(Advance(work, progress.done, count, progress.state), lane)
                pace, earlier, progress = piece.seconds / count, progress.state, progress.after(piece, count)
                self.cache.save(stage, progress)
                if earlier and earlier != progress.state:
                    self.cache.store.discard(earlier)
                saving = self.clock() - started - piece.seconds - piece.setup_seconds
                interval = sorted([saving / _SAVING_SHARE, *_CHECKPOINT_SECONDS])[1]
                bar.update(count)
                if self._on_piece:
                    self._on_piece(title, stage, count)

    @contextmanager
    def _lane(self) -> Iterator[int]:
        lane = self._free_lanes.get()
        try:
            yield lane
        finally:
            self._free_lanes.put(lane)


def _next_piece(node: StageNode, progress: Progress, pace: float | None, interval: float, seconds_left: float) -> int:
    """How many units to do before the next checkpoint. `pace` is the last piece's seconds per unit."""
    done, pieces = progress.done, max(1, int(interval / (pace * node.piece))) if pace and progress.state else 1
    count = min(pieces * node.piece - done % node.piece, node.units - done)
    if seconds_left == math.inf:
        return count
    # Start with a short piece, to learn how much fits before the deadline.
    affordable = int(0.9 * seconds_left / pace) if pace else math.ceil(node.piece / 50)
    if seconds_left <= 0 or affordable < 1:
        raise OutOfTime
    return min(count, affordable)
