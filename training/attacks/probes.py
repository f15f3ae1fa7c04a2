"""The steps of an evaluation: a look at the models, and one descent for a batch. The command chooses among them."""

import time
from collections.abc import Sequence

import numpy as np

from planner.files import Array

from ..effort import Effort
from ..threat import norm_named
from .joint import joint
from .targets import Model, is_wrong, targets_of
from .tighten import tighten
from .within import Descent

RIVALS = 9
# A walk's example that is longer than so many radii will not be shortened into the radius.
_REACH = 1.3


def survey(models: Sequence[Model], images: Array, labels: Array) -> tuple[Array, Array]:
    """Which models misread each image, and each model's likeliest wrong classes, shaped (image, model, rank)."""
    targets = targets_of(models, images.shape[1:])
    logits = targets.predict(images)
    others = np.where(np.arange(targets.classes) == labels[:, None, None], np.nan, -np.nan_to_num(logits))
    ranked = np.argsort(others, -1, kind="stable")[..., : min(RIVALS, targets.classes - 1)]
    return is_wrong(logits, labels), ranked.astype(np.int32)


def descend_within(
    models: Sequence[Model],
    images: Array,
    labels: Array,
    rivals: Array,
    norm: str,
    radius: float,
    effort: Effort,
    seed: int,
    deadline: float,
) -> tuple[Array, Array]:
    """The most harmful point found for each image, and the share of the margin that is left there."""
    targets = targets_of(models, images.shape[1:])
    best, closeness = images.copy(), np.ones(len(images), np.float32)
    size = max(1, targets.batch_size // (effort.queries or 1))
    for start in range(0, len(images), size):
        part = slice(start, start + size)
        descent = Descent(
            targets, images[part], labels[part], rivals[part], norm_named(norm), effort, seed + 97 * start
        )
        rows, whole = np.arange(len(descent.images)), np.maximum(descent.margins_at_start(), 1e-12)
        while len(rows) and not descent.is_over and time.time() < deadline:
            points, margins = descent.advance(rows, np.array(radius))
            shares = np.nan_to_num(margins / whole[rows], nan=-1)
            lower = shares < closeness[part][rows]
            best[part][rows[lower]], closeness[part][rows[lower]] = points[lower], shares[lower]
            rows = rows[closeness[part][rows] >= 0]
    return best, closeness


def walk_towards(models: Sequence[Model], images: Array, labels: Array, norm: str, radius: float) -> Array:
    """The joint attack, which suits sets and rounded pixels better than a descent does."""
    examples = joint(models, images, labels, norm=norm)
    return tighten(models, images, labels, starts=[examples], shortest=radius, longest=_REACH * radius, norm=norm)
