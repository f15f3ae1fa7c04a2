"""A last search at exactly the study's radius, for images that only just hold."""

from collections.abc import Sequence

import numpy as np

from planner.files import Array

from .boundary import BoundarySearch
from .geometry import flat, lengths, unit, usable
from .targets import Model, prepare

_REACH, _STEPS, _MOMENTUM = 1.2, 80, 0.6


def tighten(models: Sequence[Model], images: Array, labels: Array, *, starts: Sequence[Array], focus: float) -> Array:
    """Descend one model's margin on the sphere of radius `focus`, from its example and from noise.

    Brief adversarial training leaves a rugged boundary, where the short steps of a walk get stuck.
    """
    target, images, labels = prepare(models, images, labels)
    result, radius = np.array(starts[0]), np.float32(0.9999 * focus)
    norms = lengths(result - images)
    near = np.flatnonzero((norms > focus) & (norms < _REACH * focus))
    random = np.random.default_rng(0)
    for part in target.batches(len(near)):
        chosen = near[part]
        search = BoundarySearch([target], images[chosen], labels[chosen])
        search.best, search.norms = flat(result[chosen]), norms[chosen]
        for shifts in search.best - search.originals, random.standard_normal(search.best.shape, np.float32):
            _descend(search, shifts, radius)
        result[chosen] = search.as_images(search.best)
    return result


def _descend(search: BoundarySearch, shifts: Array, radius: np.float32) -> None:
    rows, heading = np.arange(len(shifts)), np.zeros_like(shifts)
    for size in np.geomspace(radius, radius / 30, _STEPS, dtype=np.float32):
        going = search.norms[rows] > 1.0001 * radius
        rows, shifts, heading = rows[going], shifts[going], heading[going]
        if not len(rows):
            return
        originals = search.originals[rows]
        shifts = np.clip(originals + shifts, 0, 1) - originals
        shifts *= (radius / np.maximum(lengths(shifts), radius))[:, None]
        points = np.clip(originals + shifts, 0, 1)
        slope = search.linearise(rows, points, search.best_rivals(rows))[1][:, 0]
        heading = _MOMENTUM * heading - unit(usable(slope, points))
        shifts = shifts + size * unit(heading)
