"""Attacking a model that rounds its pixels, by moving just those that are about to round the other way.

A straight-through gradient spreads the perturbation over all pixels, most of which round back.
That would overstate the norm needed, and so flatter the defense.
"""

from collections.abc import Sequence

import numpy as np

from planner.files import Array

from ..models.gradients import Levels
from .boundary import BoundarySearch

# With finer levels a walk does as well, once its pixels are drawn back.
_MOST_LEVELS_BOUGHT = 64


def round_across(search: BoundarySearch, starts: Sequence[Array]) -> None:
    """Begin from the originals, and from `starts`, which may already fool the other targets."""
    rows = np.flatnonzero((search.norms > 0) & ~search.settled)
    for index, target in enumerate(search.targets):
        if target.levels and len(target.levels.lows) <= _MOST_LEVELS_BOUGHT and len(rows):
            for rivals in search.ranked_rivals(rows)[0].transpose(2, 0, 1)[:2]:
                _buy_pixels(search, index, target.levels, rows, search.originals[rows], rivals)
            for start in starts:
                _buy_pixels(search, index, target.levels, rows, start[rows], search.best_rivals(rows))


def draw_back(search: BoundarySearch) -> None:
    """Move each pixel of the best examples as near to the original as its level allows."""
    for levels in filter(None, (target.levels for target in search.targets)):
        rows = np.flatnonzero((search.norms > 0) & np.isfinite(search.norms) & ~search.settled)
        search.offer(rows, levels.nearest(search.originals[rows], levels.of(search.best[rows])))


def _buy_pixels(search: BoundarySearch, index: int, levels: Levels, rows: Array, points: Array, rivals: Array) -> None:
    top, norm = len(levels.lows) - 1, search.norm
    for _ in range(40):
        margins, slopes, _ = search.linearise(rows, points, rivals)
        keep = (margins[:, index] > 0) & (norm.lengths(points - search.originals[rows]) < search.norms[rows])
        if not keep.any():
            return
        rows, points, rivals, slope = rows[keep], points[keep], rivals[keep], slopes[keep, index]
        originals = search.originals[rows]
        wanted = levels.of(points) - np.sign(slope).astype(int)
        moved = levels.nearest(originals, wanted.clip(0, top))
        gain = np.abs(slope) / top * ((wanted >= 0) & (wanted <= top))
        price = np.maximum(norm.prices(moved - originals) - norm.prices(points - originals), 1e-24)
        order = np.argsort(-gain / price, axis=1)
        ordered_gain = np.take_along_axis(gain, order, 1)
        # Buy half of the remaining margin at a time, since the gradient changes on the way.
        buy = np.zeros(gain.shape, bool)
        np.put_along_axis(buy, order, ordered_gain.cumsum(1) - ordered_gain <= margins[keep, index, None] / 2, 1)
        points = np.where(buy & (gain > 0), moved, points)
