"""A last search at exactly the study's radius, for images that only just hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from planner.files import Array

from .boundary import BoundarySearch
from .geometry import flat, lengths, unit, usable
from .targets import Model, Targets, prepare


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


def tighten(
    models: Sequence[Model], images: Array, labels: Array, *, starts: Sequence[Array], focus: float, restarts: int
) -> Array:
    """Descend one model's margin on the sphere of radius `focus`: from its example, then from noise.

    Brief adversarial training leaves a rugged boundary, where the short steps of a walk get stuck.
    Each of the `restarts` that fools a further image earns two more, so a smooth model pays for one.
    """
    target, images, labels = prepare(models, images, labels)
    search = _SphereSearch(target, images, labels, np.array(starts[0]), focus)
    search.descend(_PLAIN, from_examples=True)
    search.descend(_PLAIN)
    earned = 1
    for number in range(restarts):
        if number == earned:
            break
        earned += 2 * bool(search.descend(_SMOOTHED, rank=_RANKS[number % len(_RANKS)]))
    return search.examples


class _SphereSearch:
    def __init__(self, target: Targets, images: Array, labels: Array, examples: Array, focus: float) -> None:
        self.target, self.images, self.labels, self.examples = target, images, labels, examples
        self.focus, self.radius = focus, np.float32(0.9999 * focus)
        self.random = np.random.default_rng(0)

    def descend(self, how: _Descent, *, from_examples: bool = False, rank: int | None = None) -> int:
        """Returns how many more images now fall within the radius."""
        norms = lengths(self.examples - self.images)
        near, fallen = np.flatnonzero((norms > self.focus) & (norms < how.reach * self.focus)), 0
        for part in self.target.batches(len(near)):
            chosen, rows = near[part], np.arange(len(near[part]))
            search = BoundarySearch([self.target], self.images[chosen], self.labels[chosen])
            search.best, search.norms = flat(self.examples[chosen]), norms[chosen]
            shifts = search.best - search.originals if from_examples else self._noise(search.best)
            rivals = (
                search.best_rivals(rows) if rank is None else search.ranked_rivals(rows)[0].take(rank, -1, mode="clip")
            )
            self._follow(search, how, shifts, rivals)
            self.examples[chosen] = search.as_images(search.best)
            fallen += int((search.norms <= self.focus).sum())
        return fallen

    def _follow(self, search: BoundarySearch, how: _Descent, shifts: Array, rivals: Array) -> None:
        rows, heading, radius = np.arange(len(shifts)), np.zeros_like(shifts), self.radius
        sizes = radius * np.geomspace(how.first_step, how.last_step, how.steps, dtype=np.float32)
        # The last quarter is exact, since only a point within the radius counts.
        spreads = how.jitter * radius * np.linspace(1, -1 / 3, how.steps, dtype=np.float32).clip(0)
        for size, spread in zip(sizes, spreads, strict=True):
            going = search.norms[rows] > self.focus
            rows, shifts, heading = rows[going], shifts[going], heading[going]
            if not len(rows):
                return
            originals = search.originals[rows]
            shifts = np.clip(originals + shifts, 0, 1) - originals
            shifts *= (radius / np.maximum(lengths(shifts), radius))[:, None]
            points = np.clip(originals + shifts, 0, 1)
            probes = np.clip(points + spread * unit(self._noise(points)), 0, 1) if spread else points
            slope = search.linearise(rows, probes, rivals[rows])[1][:, 0]
            heading = how.momentum * heading - unit(usable(slope, points))
            shifts = shifts + size * unit(heading)

    def _noise(self, like: Array) -> Array:
        return self.random.standard_normal(like.shape, np.float32)
