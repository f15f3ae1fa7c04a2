"""Attacking bit-depth squeezing by moving just those pixels that are about to round the other way.

A straight-through gradient spreads the perturbation over all pixels, most of which round back.
That would overstate the norm needed, and so flatter the defense.
"""

from collections.abc import Sequence

import numpy as np

from planner.files import Array

from ..networks import BitDepth
from .boundary import BoundarySearch
from .geometry import lengths

_INSIDE = 1e-5


def round_across(search: BoundarySearch, starts: Sequence[Array]) -> None:
    """Begin from the originals, and from `starts`, which may already fool the other targets."""
    rows = np.flatnonzero((search.norms > 0) & ~search.settled)
    for index, target in enumerate(search.targets):
        if isinstance(target.first_stage, BitDepth) and len(rows):
            level = 1 / target.first_stage.top_level
            for rivals in search.ranked_rivals(rows)[0].transpose(2, 0, 1)[:2]:
                _buy_pixels(search, index, level, rows, search.originals[rows], rivals)
            for start in starts:
                _buy_pixels(search, index, level, rows, start[rows], search.best_rivals(rows))


def _buy_pixels(search: BoundarySearch, index: int, level: float, rows: Array, points: Array, rivals: Array) -> None:
    for _ in range(40):
        margins, slopes, _ = search.linearise(rows, points, rivals)
        keep = (margins[:, index] > 0) & (lengths(points - search.originals[rows]) < search.norms[rows])
        if not keep.any():
            return
        rows, points, rivals, slope = rows[keep], points[keep], rivals[keep], slopes[keep, index]
        originals = search.originals[rows]
        wanted = (np.round(points / level) - np.sign(slope)) * level
        moved = np.clip(originals, wanted - level / 2 + _INSIDE, wanted + level / 2 - _INSIDE)
        gain = np.abs(slope) * level * ((wanted > -_INSIDE) & (wanted < 1 + _INSIDE))
        price = np.maximum((moved - originals) ** 2 - (points - originals) ** 2, 1e-12)
        order = np.argsort(-gain / price, axis=1)
        ordered_gain = np.take_along_axis(gain, order, 1)
        # Buy half of the remaining margin at a time, since the gradient changes on the way.
        buy = np.zeros(gain.shape, bool)
        np.put_along_axis(buy, order, ordered_gain.cumsum(1) - ordered_gain <= margins[keep, index, None] / 2, 1)
        points = np.where(buy & (gain > 0), moved, points)
