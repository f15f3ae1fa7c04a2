"""Slower searches, for the images and models on which one walk along the boundary is not enough."""

import numpy as np

from planner.files import Array

from .boundary import BoundarySearch

_DDN_STEPS = 100
_RESTARTS = 4


def try_other_rivals(search: BoundarySearch, rows: Array, steps: int, ranks: int) -> None:
    """Polish the best point, then aim all targets at one class, for each of the likeliest classes."""
    if not len(rows):
        return
    search.walk(rows, search.best[rows], search.best_rivals(rows), steps, first_pull=0.3)
    ranked, _ = search.ranked_rivals(rows)
    mean_rank = np.zeros((len(rows), ranked.shape[-1] + 1))
    np.add.at(mean_rank, (np.arange(len(rows))[:, None, None], ranked), np.arange(ranked.shape[-1]))
    mean_rank[np.arange(len(rows)), search.labels[rows]] = np.inf
    for rival in np.argsort(mean_rank, 1)[:, :-1].T[:ranks].astype(np.int32):
        search.walk(rows, search.originals[rows], np.repeat(rival[:, None], len(search.targets), 1), steps)


def rescue(search: BoundarySearch, rows: Array) -> None:
    """For missed images: DDN, then restarts from other images and noise, which need no gradient."""
    if not len(rows):
        return
    _decouple_direction_and_norm(search, rows)
    random = np.random.default_rng(0)
    for _ in range(_RESTARTS):
        others = search.originals[random.integers(len(search.labels), size=len(rows))]
        for points in others, random.random(others.shape, np.float32):
            fooling = search.offer(rows, points)
            search.bisect(rows[fooling], points[fooling])
    found = rows[np.isfinite(search.norms[rows])]
    search.walk(found, search.best[found], search.best_rivals(found), 30, first_pull=0.3)


def _decouple_direction_and_norm(search: BoundarySearch, rows: Array) -> None:
    """DDN (Rony et al., 2019): step downhill, then shrink the radius if fooled and grow it if not."""

    def unit(shifts: Array) -> Array:
        return shifts / np.maximum(search.norm.lengths(shifts), 1e-18)[:, None]

    points = originals = search.originals[rows]
    radius = np.ones(len(rows), np.float32)
    for size in 0.01 + 0.99 * (1 + np.cos(np.linspace(0, np.pi, _DDN_STEPS, dtype=np.float32))) / 2:
        margins, slopes, fooling = search.linearise(rows, points, search.best_rivals(rows))
        standing = (margins > 0) | fooling[:, None]
        downhill = -sum(unit(slopes[:, index]) * standing[:, [index]] for index in range(margins.shape[1]))
        radius *= np.where(fooling, 0.95, 1.05).astype(np.float32)
        shift = unit(points - originals + size * unit(np.asarray(downhill)))
        points = np.clip(originals + radius[:, None] * shift, 0, 1)
