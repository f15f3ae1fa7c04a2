"""Shortening examples with descents inside the radius that they have reached, so that every radius is honest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planner.files import Array

from ..effort import GLANCE, SMOOTHED, Effort
from ..threat import norm_named
from .boundary import BoundarySearch
from .rounding import draw_back
from .targets import Model, Targets, flat, prepare, targets_of
from .within import Descent

_POLISH = Effort(steps=20, first_step=0.5, last_step=0.03, momentum=0.5)
_REPOLISH = replace(_POLISH, steps=40, first_step=0.3, last_step=0.02)
# The wrong class that each restart aims at, by its rank on the clean image. None follows the example's.
_RANKS = (None, 0, 1, None, 2, None)
_PILOT = 16
# Mean shortenings. Accuracy falls by about a point for each percent of the radius, at its steepest.
_WORTH_POLISHING, _WORTH_RESTARTING, _RUGGED = 0.002, 0.003, 0.02
_INSIDE, _LEAP = 0.995, 0.9
# Another wrong class is worth a descent if a glance leaves less than this share of its margin.
_PROMISING, _RIVALS = 0.12, 9
_STEPS_BETWEEN_SHRINKING = 5


def tighten(
    models: Sequence[Model],
    images: Array,
    labels: Array,
    *,
    starts: Sequence[Array],
    longest: float,
    shortest: float = 0,
    norm: str = "l2",
) -> Array:
    """Shorten the examples in `starts[0]` whose lengths lie between `shortest` and `longest`.

    Further `starts` are those of subsets of the models. An example that is no longer than all of theirs is left alone.

    Brief adversarial training leaves a rugged boundary, where the short steps of a walk get stuck. Each kind of
    descent is tried on a few images, and goes on only while it pays, so a smooth model costs little.
    """
    together, images, labels = prepare(models, images, labels)
    alone = [targets_of([model], together.image_shape) for model in models]
    search = BoundarySearch(alone, images, labels, norm_named(norm))
    search.offer(np.arange(len(images)), flat(np.asarray(starts[0])), were_found=True)
    lengths = (search.norm.lengths(flat(start) - search.originals) for start in starts[1:])
    floors = np.max([np.full(len(images), shortest), *(length / _INSIDE for length in lengths)], 0)

    def shortening(effort: Effort, seed: int, rank: int | None, worth: float) -> float:
        """The mean share by which examples shrank. Below `worth` on the first few, the others are spared."""
        rows = np.flatnonzero((search.norms > floors) & (search.norms < longest))
        before = search.norms[rows]
        for part in slice(0, _PILOT), slice(_PILOT, None):
            for batch in together.batches(len(rows[part])):
                _shorten(search, together, rows[part][batch], effort, seed, rank)
            gain = float(np.mean(1 - (search.norms[rows] / before)[: part.stop])) if len(rows) else 0
            if gain < worth:
                break
        return gain

    gain = shortening(_POLISH, 0, None, worth=0)
    if len(models) == 1:
        rows = np.flatnonzero((search.norms > floors) & (search.norms < longest))
        for batch in together.batches(len(rows)):
            _try_other_rivals(search, together, rows[batch])
    if gain > _WORTH_POLISHING:
        # Restarts pay on few images, which a pilot might miss.
        worth, idle = (0 if gain > _RUGGED else _WORTH_RESTARTING), 0
        for seed, rank in enumerate(_RANKS, start=1):
            gain = shortening(SMOOTHED, seed, rank, worth)
            idle = idle + 1 if gain < _WORTH_RESTARTING else 0
            if idle > (seed > 1):
                break
    draw_back(search)
    return search.as_images(search.best)


def _try_other_rivals(search: BoundarySearch, targets: Targets, rows: Array) -> None:
    """The walk chose its wrong class at the image, and one that is further there may be nearer in the end."""
    ranked, images = search.ranked_rivals(rows)[0], search.as_images(search.originals[rows])
    answers, found = targets.predict(search.as_images(search.best[rows]))[:, 0].argmax(1), []
    for rank in range(min(_RIVALS, ranked.shape[-1])):
        if len(others := np.flatnonzero(ranked[:, 0, rank] != answers)):
            aim = images[others], search.labels[rows[others]], ranked[others, :, rank]
            glance = Descent(targets, *aim, search.norm, GLANCE, 0)
            points, margins = glance.advance(np.arange(len(others)), search.norms[rows[others]])
            close = margins < _PROMISING * glance.margins_at_start()
            found.append((rows[others][close], aim[2][close], points[close]))
    if found:
        rows, rivals, points = map(np.concatenate, zip(*found, strict=True))
        # In turns, since an image may have several.
        while len(rows):
            first = np.unique(rows, return_index=True)[1]
            _descend(search, targets, rows[first], rivals[first], points[first], _POLISH, 0)
            rows, rivals, points = (np.delete(values, first, 0) for values in (rows, rivals, points))


def _shorten(
    search: BoundarySearch, targets: Targets, rows: Array, effort: Effort, seed: int, rank: int | None
) -> None:
    examples = search.as_images(search.best[rows])
    if rank is None:
        rivals = targets.predict(examples).argmax(-1).astype(np.int32)
    else:
        rivals = search.ranked_rivals(rows)[0].take(rank, -1, mode="clip")
    _descend(search, targets, rows, rivals, examples, effort, seed)


def _descend(
    search: BoundarySearch, targets: Targets, rows: Array, rivals: Array, starts: Array, effort: Effort, seed: int
) -> None:
    """Whenever the descent fools the targets, it goes on within a smaller radius."""
    before = search.norms[rows]
    images, each = search.as_images(search.originals[rows]), np.arange(len(rows))
    descent = Descent(targets, images, search.labels[rows], rivals, search.norm, effort, seed)
    descent.points[:] = starts
    whole, radii = np.maximum(descent.margins_at_start(), 1e-12), _INSIDE * before
    while not descent.is_over:
        points, margins = descent.advance(each, radii, _STEPS_BETWEEN_SHRINKING)
        won = np.flatnonzero(margins < 0)
        search.offer(rows[won], flat(points[won]))
        # Were the margin linear along the ray, twice this would be to spare.
        spare = -margins[won] / (whole[won] - margins[won]) / 2
        radii[won] = search.norms[rows[won]] * np.clip(1 - spare, 0.85, _INSIDE)
    # After a leap, the steps have become too short to settle in the new place.
    has_leapt = search.norms[rows] < (1 if effort.from_noise else _LEAP) * before
    if has_leapt.any():
        _shorten(search, targets, rows[has_leapt], _REPOLISH, seed, None)
    moved = rows[~has_leapt & (search.norms[rows] < before)]
    search.bisect(moved, search.best[moved], halvings=5, from_share=0.96)
