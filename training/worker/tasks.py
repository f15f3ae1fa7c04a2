"""The tasks that a worker performs."""

import os
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import PlannerError
from planner.files import Array, Arrays

from ..attacks import METHODS, joint
from ..attacks.geometry import lengths
from ..attacks.joint import MissedImagesWarning, transfer
from ..attacks.targets import targets_of
from ..attacks.tighten import tighten
from ..backend import keras
from ..catalogue import Workshop, given
from ..catalogue.declarations import Runner
from ..catalogue.outline import outline_of
from ..recipe import ADVERSARY
from ..serving import Deployment
from .machine import Stopwatch, describe_machine
from .protocol import Attacked, Outline, Piece

__all__ = ["describe_machine"]

_ATTACKS = dict(METHODS)
_ATTACKS.update(joint=joint, transfer=transfer, tighten=tighten)


@dataclass
class Bench:
    workshop: Workshop
    runner: tuple[str, Runner] | None = None
    """The stage last advanced, kept so that its graph is traced once."""


def download(name: str) -> Arrays:
    # Without its cache folder, Keras would download to a temporary one each time.
    Path(os.environ.get("KERAS_HOME", "~/.keras"), "datasets").expanduser().mkdir(parents=True, exist_ok=True)
    module = {"fashion-mnist": "fashion_mnist", "mnist": "mnist", "cifar-10": "cifar10"}[name]
    try:
        (x_train, y_train), (x_test, y_test) = getattr(keras.datasets, module).load_data()
    except Exception as error:
        raise PlannerError(
            f"could not download {name}; is this machine offline? Give a local copy with --data PATH, named {name}, "
            f"or try --recipe quick, which needs no download. Keras said: {str(error)[:200]}"
        ) from error
    return {"x_train": x_train, "y_train": y_train, "x_test": x_test, "y_test": y_test}


def model_input_shape(file: Array, source: str) -> tuple[int, ...] | None:
    return given.input_shape(given.load(file, source), source)


def calibrate(file: Array, images: Array, labels: Array, class_names: tuple[str, ...], source: str) -> Arrays:
    return given.calibrate(given.load(file, source), images, labels, class_names, source)


@lru_cache(maxsize=1)
def _deployment(folder: Path, trust: bool) -> Deployment:
    return Deployment(folder, trust=trust)


def predict(folder: Path, trust: bool, images: Array) -> Array:
    """Only for a local worker, like `export`: both read the folder."""
    return _deployment(folder, trust).predict(images)


def export(folder: Path, trust: bool, target: Path) -> None:
    _deployment(folder, trust).export(target)


def outline(bench: Bench, train_images: int) -> Outline:
    return outline_of(bench.workshop, train_images)


def advance(bench: Bench, stage: str, done: int, count: int, state: Arrays) -> Piece:
    started = time.perf_counter()
    if bench.runner is None or bench.runner[0] != stage:
        bench.runner = stage, bench.workshop.stages[stage].start(bench.workshop)
    setup_seconds = time.perf_counter() - started
    stopwatch = Stopwatch()
    state, output = bench.runner[1].advance(done, count, state)
    seconds, alone = stopwatch.stop()
    if not all(np.isfinite(values).all() for values in state.values()):
        raise PlannerError(f"training {stage} diverged: its weights are not finite. Lower its learning_rate")
    machine = f"{describe_machine()['hardware']}, {bench.workshop.setting.precision}"
    return Piece(state, output, setup_seconds, seconds, alone, machine)


def estimate(bench: Bench, stage: str, units: int, piece: int, seconds: float) -> float:
    """Time a few units of a stage, for about `seconds`, and extrapolate to all of them."""
    bench.runner, bench.workshop.allows_stand_ins = None, True
    try:
        first = advance(bench, stage, 0, 1, {})
        done, count, last = 1, 1, first
        while done < units and (done == 1 or (last.seconds < seconds / 3 and count < piece)):
            count = min(4 * count, piece, units - done)
            last = advance(bench, stage, done, count, {})
            done += count
    finally:
        # Its prerequisites may have been stand-ins, so it must not go on to train for real.
        bench.runner, bench.workshop.allows_stand_ins = None, False
    return first.setup_seconds + first.seconds + (units - 1) * last.seconds / count


def attack(
    bench: Bench,
    method: str,
    options: Mapping[str, Any],
    targets: Sequence[str],
    images: Array,
    labels: Array,
    predicted_labels: bool = False,
    on_adversary: bool = False,
) -> Attacked:
    models = [bench.workshop.defense(name, {"clf": ADVERSARY} if on_adversary else {}) for name in targets]
    together = targets_of(models, images.shape[1:])
    if predicted_labels:
        labels = together.predict(images).mean(1).argmax(1)
    counters = {together, *(targets_of([model], images.shape[1:]) for model in models)}
    before = sum(counter.passes for counter in counters)
    with warnings.catch_warnings(action="ignore", category=MissedImagesWarning):  # The coordinator counts them.
        examples = _ATTACKS[method](models, images, labels, **options)
    return Attacked(examples, np.asarray(sum(counter.passes for counter in counters) - before))


def judge(
    bench: Bench, defenses: Sequence[str], images: Array, examples: Array, labels: Array, radius: float | None
) -> Arrays:
    """Which defenses each example fools. An attack's own word is never taken for it."""
    norms = lengths(examples.astype(np.float64) - images)
    if not ((examples >= 0) & (examples <= 1)).all():
        raise PlannerError("an attack returned pixels that are not finite or not in [0, 1]")
    if radius is not None and norms.max() > radius * 1.001 + 1e-5:
        raise PlannerError(f"an attack moved an image by {norms.max():g}, beyond its radius of {radius:g}")
    models = [bench.workshop.defense(name) for name in defenses]
    return {"fooled": targets_of(models, images.shape[1:]).fooled(examples, labels), "norms": norms}
