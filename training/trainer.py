"""Training components piece by piece, with a checkpoint after each. `measure` and `run` share it."""

import math
import threading
import time
from collections.abc import Iterable

from .coordinator import Coordinator
from .progress import progress_bar
from .worker.pool import Stopped
from .worker.protocol import Piece

_PROBE_SECONDS = 0.6


class OutOfTime(Exception):
    """The deadline came first. What was done is saved."""


def train_all(coordinator: Coordinator, components: Iterable[str]) -> None:
    """Train components that are listed after their prerequisites, side by side where workers allow."""
    ended = {name: threading.Event() for name in components}

    def train_when_ready(name: str) -> None:
        try:
            for required in coordinator.outline.components[name].requires:
                ended[required].wait()
                if not coordinator.is_trained(required):
                    return
            train(coordinator, name)
        finally:
            ended[name].set()

    side_by_side = coordinator.pool.executor.is_cluster
    coordinator.pool.each(train_when_ready, ended, at_once=len(ended) if side_by_side else 1)


def train(coordinator: Coordinator, component: str, deadline: float = math.inf) -> None:
    """`deadline` is on the `time.monotonic` clock."""
    for stage in coordinator.outline.components[component].stages:
        try:
            _finish_stage(coordinator, component, stage, deadline)
        except Stopped:
            if time.monotonic() >= deadline:
                raise OutOfTime from None
            raise


def _finish_stage(coordinator: Coordinator, component: str, name: str, deadline: float) -> None:
    stage, key, store = coordinator.outline.stages[name], coordinator.keys[name], coordinator.store
    progress, state = store.checkpoint(key)
    if progress.done == stage.units:
        return
    pace = None
    with progress_bar(component if name == component else f"{component}: {name}", stage.units, progress.done) as bar:
        while progress.done < stage.units:
            count = min(stage.piece - progress.done % stage.piece, stage.units - progress.done)
            if deadline < math.inf:
                left = deadline - time.monotonic()
                # Start with a short piece, to learn how much fits before the deadline.
                affordable = math.ceil(stage.piece / 50) if pace is None else int(0.9 * left / pace)
                if left <= 0 or affordable < 1:
                    raise OutOfTime
                count = min(count, affordable)
            piece: Piece = coordinator.ask(
                "advance", ["data", *stage.uses], timed=True, stage=name, done=progress.done, count=count, state=state
            )
            pace, state = piece.seconds / count, piece.state
            if progress.pieces == 0:  # Setting up again after a restart is no part of the cost.
                progress.setup_seconds = piece.setup_seconds
            if piece.had_cores_alone:
                progress.quiet_units += count
                progress.quiet_seconds += piece.seconds
            else:
                progress.disturbed_seconds += piece.seconds
            progress.done += count
            progress.pieces += 1
            progress.machines = list(dict.fromkeys([*progress.machines, piece.machine]))
            store.save_checkpoint(key, progress, state, piece.output)
            bar.update(count)


def time_stage(coordinator: Coordinator, name: str) -> float:
    """How long all of a stage would take here, from timing a few batches."""
    stage = coordinator.outline.stages[name]
    ready = ["data", *filter(coordinator.is_finished, stage.uses)]
    sizes = {"units": stage.units, "piece": stage.piece, "seconds": _PROBE_SECONDS}
    return coordinator.ask("estimate", ready, timed=True, stage=name, **sizes)
