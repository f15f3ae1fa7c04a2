"""The joint attack: the smallest perturbation that fools every target at once."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.files import Array

from ..threat import norm_named
from .boundary import BoundarySearch
from .fallbacks import rescue, try_other_rivals
from .rivals import best_combination
from .rounding import draw_back, round_across
from .targets import Model, flat, prepare, targets_of

_CURVED = 0.8
_SWITCH_WIDTH = 3


class MissedImagesWarning(UserWarning):
    """No example that fools all targets was found for some images. They are returned unchanged."""


def joint(
    models: Sequence[Model],
    images: Any,
    labels: Any,
    *,
    steps: int = 8,
    candidates: int = 9,
    starts: Sequence[Array] = (),
    norm: str = "l2",
) -> Array:
    """Find the shortest example that all `models` get wrong, for each image.

    `steps` is the length of a walk along one boundary; several targets without starts get twice as many.
    `candidates` is the number of wrong classes weighed as the first rival.
    `starts` are batches of examples made for related targets, which the search may begin from.
    `norm` is "l2" or "linf".
    """
    together, images, labels = prepare(models, images, labels)
    targets = [targets_of([model], together.image_shape) for model in models]
    steps *= 1 if starts else min(len(models), 2)
    result, missed = images.copy(), 0
    for part in together.batches(len(images)):
        search = BoundarySearch(targets, images[part], labels[part], norm_named(norm))
        rows = np.arange(len(search.labels))
        if points := [flat(np.asarray(start[part], np.float32)) for start in starts]:
            _continue_from(search, points, steps)
        if len(rows := rows[np.isinf(search.norms)]):
            _from_scratch(search, rows, steps, candidates)
        if len(models) > 1:
            _switch_rivals(search, np.flatnonzero(~search.settled), steps)
        round_across(search, points)
        rescue(search, np.flatnonzero(np.isinf(search.norms)))
        draw_back(search)
        result[part] = search.as_images(search.best)
        missed += int(np.isinf(search.norms).sum())
    if missed:
        message = f"the joint attack missed {missed} of {len(images)} images, and returns them unchanged"
        warnings.warn(message, MissedImagesWarning, stacklevel=2)
    return result


def _from_scratch(search: BoundarySearch, rows: Array, steps: int, candidates: int) -> None:
    if len(search.targets) == 1:
        points, rivals = search.first_step(rows, candidates)
    else:
        search.offer(rows, search.originals[rows])
        points, rivals = best_combination(search, rows, search.originals[rows], candidates)
    going = search.norms[rows] > 0
    rows, points = rows[going], points[going]
    search.walk(rows, points, rivals[going], steps)
    # Where the first step misjudged the distance, it may have misjudged the class as well.
    surprise = search.norms[rows] / np.maximum(search.norm.lengths(points - search.originals[rows]), 1e-9)
    try_other_rivals(search, rows[(surprise < _CURVED) | (surprise > 1 / _CURVED)], steps, ranks=3)


def _switch_rivals(search: BoundarySearch, rows: Array, steps: int) -> None:
    """Walk again where, seen from the best point, other wrong classes promise a shorter example."""
    rows = rows[(search.norms[rows] > 0) & np.isfinite(search.norms[rows])]
    if len(rows):
        points, rivals = best_combination(search, rows, search.best[rows], _SWITCH_WIDTH)
        shorter = search.norm.lengths(points - search.originals[rows]) < 0.995 * search.norms[rows]
        leaders = np.stack([t.predict(search.as_images(search.best[rows]))[:, 0].argmax(1) for t in search.targets], 1)
        going = shorter & (rivals != leaders).any(1)
        search.walk(rows[going], points[going], rivals[going], steps // 2, first_pull=0.5)


def _continue_from(search: BoundarySearch, starts: list[Array], steps: int) -> None:
    """Walk on from the best start. With subsets' examples as starts, the longest is a lower bound."""
    rows = np.arange(len(search.labels))
    norms = np.stack([search.norm.lengths(start - search.originals) for start in starts])
    for start, norm in zip(starts, norms, strict=True):
        shorter = rows[norm < search.norms]
        search.offer(shorter, start[shorter], were_found=True)
    longest = np.stack(starts)[norms.argmax(0), rows]
    search.settled = search.norms <= norms.max(0)
    unsettled = rows[~search.settled]
    search.walk(unsettled, longest[unsettled], search.best_rivals(unsettled), steps, first_pull=0.5)


def transfer(
    models: Sequence[Model], images: Array, labels: Array, *, starts: Sequence[Array], norm: str = "l2"
) -> Array:
    """Shorten one model's examples (the first of `starts`) with the directions that fooled others.

    A model with useless gradients resists its own attack and still falls to these.
    """
    target, images, labels = prepare(models, images, labels)
    own, *donors = starts
    result = images.copy()
    for part in target.batches(len(images)):
        search = BoundarySearch([target], images[part], labels[part], norm_named(norm))
        rows = np.arange(len(search.labels))
        search.offer(rows, flat(own[part]), were_found=True)
        for donor in donors:
            shift = flat(donor[part]) - search.originals
            norms = search.norm.lengths(shift)
            usable = rows[(norms > 0) & (search.norms > 0)]
            stretch = np.minimum(0.98 * search.norms[usable] / norms[usable], 4)[:, None]
            points = np.clip(search.originals[usable] + stretch * shift[usable], 0, 1)
            fooling = search.offer(usable, points)
            search.bisect(usable[fooling], points[fooling])
            improved = usable[fooling]
            search.walk(improved, search.best[improved], search.best_rivals(improved), 6, first_pull=0.5)
        result[part] = search.as_images(search.best)
    return result
