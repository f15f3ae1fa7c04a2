"""Choosing a wrong class for each of several targets, so that one short perturbation reaches them all.

The nearest boundary of each target alone is often not the best choice: a further one may lie
where the other targets need the image to go anyway.
"""

import numpy as np

from planner.files import Array

from ..threat import Norm
from .boundary import BoundarySearch
from .targets import usable


def best_combination(search: BoundarySearch, rows: Array, points: Array, width: int) -> tuple[Array, Array]:
    """Linearise at `points` towards each target's `width` likeliest classes. Returns new points, and their rivals."""
    originals, norm = search.originals[rows], search.norm
    classes, normals, limits = search.survey(rows, points, width)
    images, targets, width = classes.shape
    normals, limits = normals.reshape(images, targets * width, -1), limits.reshape(images, -1)
    each = np.arange(images)[:, None]
    finalists = _beam(norm, originals, normals, limits, targets)
    crossings = np.stack([norm.nearest_crossing(originals, normals[each, c], limits[each, c], 5) for c in finalists])
    shortfalls = [
        np.vecdot(normals[each, c], p[:, None]) - limits[each, c] for c, p in zip(finalists, crossings, strict=True)
    ]
    # A crossing that the pixel box keeps from its boundaries is short only because it fails.
    costs = [
        norm.lengths(p - originals) + 10 * np.maximum(s, 0).sum(1) for p, s in zip(crossings, shortfalls, strict=True)
    ]
    winner = np.argmin(costs, 0), each[:, 0]
    return crossings[winner], classes.reshape(images, -1)[each, finalists[winner]]


def _beam(norm: Norm, originals: Array, normals: Array, limits: Array, targets: int) -> Array:
    """The most promising choices of one boundary per target, shaped (finalist, image, target)."""
    images, width = len(originals), limits.shape[1] // targets
    needed = (np.vecdot(normals, originals[:, None]) - limits).astype(np.float64)
    free = usable(normals, originals[:, None])
    beam = np.zeros((images, 1, 0), int)
    for target in range(targets):
        added = np.tile(np.arange(width) + target * width, (images, beam.shape[1]))
        beam = np.concatenate([beam.repeat(width, 1), added[..., None]], -1)
        costs = norm.crossing_costs(free, needed, beam)
        beam = np.take_along_axis(beam, np.argsort(costs, 1)[:, : 3 * width, None], 1)
    return beam[:, : norm.finalists].transpose(1, 0, 2)
