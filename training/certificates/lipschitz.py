"""Radii from a bound on how far each layer can stretch a change, in L2. One pass for each image."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from planner.files import Array
from planner.norm import Norm

from ..threat import norm_named
from .reading import BATCH_VALUES, SAFETY, TINY, Affine, Chain, Kink, Step, read_chain


def lipschitz_radii(model: Any, images: Array, norm: Norm) -> Array:
    chain, flat = read_chain(model), images.reshape(len(images), -1)
    size = max(1, 8 * BATCH_VALUES // flat.shape[1])
    radii = [_radii(chain, flat[start : start + size].astype(float)) for start in range(0, len(flat), size)]
    # The longest shift in L2 that has length 1 in this norm.
    longest = math.sqrt(flat.shape[1]) / norm_named(norm).lengths(np.ones(flat.shape[1]))
    return np.concatenate([np.zeros(0), *radii]) * (1 - SAFETY) / longest


@dataclass(frozen=True)
class _Ball:
    """Within distance r of an image, the float32 network's values lie within `stretch * r + error` of `centre`."""

    centre: Array
    stretch: float
    error: Array


def _radii(chain: Chain, images: Array) -> Array:
    ball, last = _Ball(images, 1.0, np.zeros(len(images))), chain.last
    for step in chain.hidden:
        ball = _through(step, ball)
    logits, each = last.apply(ball.centre), np.arange(len(images))
    answers = logits.argmax(1)
    rounding = last.roundings * last.apply_absolute(np.abs(ball.centre), 1) + TINY
    margins = (logits - rounding)[each, answers, None] - (logits + rounding)
    lengths, steepness = np.linalg.norm(last.matrix, axis=0), np.empty_like(logits)
    for answer in np.unique(answers):
        apart = np.linalg.norm(last.matrix - last.matrix[:, [answer]], axis=0)
        steepness[answers == answer] = apart + last.roundings * (lengths + lengths[answer]) + TINY
    radii = (margins / steepness - ball.error[:, None]) / max(ball.stretch, TINY)
    radii[each, answers] = np.inf
    # No two images are further apart than the diagonal of the pixel box.
    return radii.min(1).clip(0, math.sqrt(images.shape[1]))


def _through(step: Step, ball: _Ball) -> _Ball:
    centre = step.apply(ball.centre)
    if isinstance(step, Kink):
        factor = step.steepest * (1 + step.roundings)
        rounding = step.roundings * np.linalg.norm(centre, axis=1) + TINY
        return _Ball(centre, factor * ball.stretch, factor * ball.error + rounding)
    # Each addition errs in proportion to its result. In any order, that is at most the sum of the positive terms or
    # that of the negative ones, which halves the usual bound.
    largest = (step.apply_absolute(np.abs(ball.centre), 1) + np.abs(centre)) / 2
    rounding = np.linalg.norm(step.roundings * largest + TINY, axis=1)
    return _Ball(centre, _stretch(step) * ball.stretch, _stretch(step) * ball.error + rounding)


@lru_cache(maxsize=64)
def _stretch(step: Affine) -> float:
    """Of the layer, and of its rounding. Where patches overlap, a value counts once in each."""
    overlap = math.sqrt(np.bincount(step.patches[step.patches >= 0]).max())
    return overlap * (_spectral_bound(step.matrix) + step.roundings * _spectral_bound(step.absolute))


def _spectral_bound(matrix: Array) -> float:
    """From above: LAPACK's singular values err by a small multiple of 1e-16 of the largest."""
    return float(np.linalg.norm(matrix, 2)) * (1 + 1e-9)
