"""A last search at exactly the study's radius, for images that only just hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from planner.files import Array

from ..backend import Tensor, tf
from ..threat import Norm, Threat, norm_named
from .boundary import BoundarySearch, margin_and_gradient
from .descent import Position, descend
from .targets import Model, Targets, flat, margins, prepare


@dataclass(frozen=True)
class _Descent:
    """Lengths are in radii."""

    reach: float
    """Images whose shortest example is longer than this are left alone."""
    steps: int
    first_step: float
    last_step: float
    momentum: float
    jitter: float = 0
    """Early gradients are taken about this far from the point, which smooths the surface."""


_PLAIN = _Descent(reach=1.2, steps=80, first_step=1, last_step=1 / 30, momentum=0.6)
_SMOOTHED = _Descent(reach=1.15, steps=160, first_step=2, last_step=1 / 20, momentum=0.8, jitter=2)
# The wrong class that each restart aims at, by its rank on the clean image. None follows the leader.
_RANKS = (None, 0, 1)
# Steps between two looks at which images have fallen.
_WINDOW = 10


def tighten(
    models: Sequence[Model],
    images: Array,
    labels: Array,
    *,
    starts: Sequence[Array],
    focus: float,
    restarts: int,
    norm: str = "l2",
) -> Array:
    """Descend one model's margin within the radius `focus`: from its example, then from noise.

    Brief adversarial training leaves a rugged boundary, where the short steps of a walk get stuck.
    Each of the `restarts` that fools a further image earns two more, so a smooth model pays for one.
    """
    target, images, labels = prepare(models, images, labels)
    search = BoundarySearch([target], images, labels, norm_named(norm))
    search.best = flat(np.array(starts[0]))
    search.norms = search.norm.lengths(search.best - search.originals)
    _descend_near(search, focus, _PLAIN, seed=0)
    _descend_near(search, focus, _PLAIN, seed=1)
    earned = 1
    for number in range(restarts):
        if number == earned:
            break
        earned += 2 * bool(_descend_near(search, focus, _SMOOTHED, 2 + number, _RANKS[number % len(_RANKS)]))
    return search.as_images(search.best)


def _descend_near(search: BoundarySearch, focus: float, how: _Descent, seed: int, rank: int | None = None) -> int:
    """How many more images now fall within the radius. Seed 0 starts from the examples, and others from noise."""
    [target], near = search.targets, np.flatnonzero((search.norms > focus) & (search.norms < how.reach * focus))
    lengths = np.array([0.9999 * focus, how.first_step, how.last_step, how.momentum, how.jitter], np.float32)
    for part in target.batches(len(near)):
        rows = near[part]
        rivals = search.best_rivals(rows) if rank is None else search.ranked_rivals(rows)[0].take(rank, -1, mode="clip")
        points = search.as_images(search.best[rows])
        state = [rivals[:, 0], points, np.zeros_like(points)]
        for done in range(0, how.steps, _WINDOW):
            batch = search.as_images(search.originals[rows]), search.labels[rows], *state
            counts = np.array([seed, done, how.steps], np.int32)
            *state[1:], found, is_found = target.run(_window, *batch, search.norm, *lengths, *counts)
            target.count(_WINDOW * len(rows), _WINDOW * len(rows))
            shorter = is_found & (search.norm.lengths(flat(found) - search.originals[rows]) < search.norms[rows])
            search.offer(rows[shorter], flat(found[shorter]))
            going = search.norms[rows] > focus
            rows, state = rows[going], [values[going] for values in state]
            if not len(rows):
                break
    return int((search.norms[near] <= focus).sum())


def _window(target: Targets, images: Tensor, labels: Tensor, rivals: Tensor, *rest: Any) -> list[Tensor]:
    """Some steps of a descent: its points and heading, the shortest fooling points on the way, and which have one."""
    points, heading, norm, radius, first, last, momentum, jitter, seed, done, steps = rest
    assert isinstance(norm, Norm)
    threat = Threat(norm, radius)

    def progress(number: Tensor) -> Tensor:
        return tf.cast((done + number) / (steps - 1), tf.float32)

    def slope_at(number: Tensor, at: Position) -> tuple[Tensor, Any]:
        # The last quarter is exact, since only a point within the radius counts.
        spread = jitter * tf.nn.relu(1 - 4 / 3 * progress(number))
        probes = tf.clip_by_value(at.points + spread * threat.random_shift(images, [seed, done + number]), 0.0, 1.0)
        logits, _, slope = margin_and_gradient(target, probes, labels, rivals)
        (found, shortest), lengths = at.notes, threat.lengths(probes - images)
        fooling = tf.reshape(margins(logits[:, None], labels) < -2 * target.tolerance, tf.shape(lengths))
        better = fooling & (lengths < shortest)
        return slope, (tf.where(better, probes, found), tf.where(better, lengths, shortest))

    points = tf.where((seed > 0) & (done == 0), threat.random_start(images, [seed, -1]), threat.project(points, images))
    start = Position(points, heading, (images, threat.lengths(images) + np.inf))
    end = descend(
        slope_at,
        lambda number: radius * first * (last / first) ** progress(number),
        images,
        threat,
        start,
        tf.constant(_WINDOW),
        momentum=momentum,
    )
    return [end.points, end.heading, end.notes[0], tf.reshape(tf.math.is_finite(end.notes[1]), [-1])]
