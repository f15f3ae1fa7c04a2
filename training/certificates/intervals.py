"""Radii from a lower and an upper bound on every unit, for a box around the image (Gowal et al., 2018)."""

from typing import Any

import numpy as np

from planner.files import Array
from planner.norm import Norm

from .reading import BATCH_VALUES, SAFETY, TINY, Affine, Chain, Step, read_chain

# Radii from 1 down to 2 ** -_OCTAVES are searched by halving their logarithm, which ends within 0.1% of the best.
_OCTAVES, _HALVINGS = 12, 13


def interval_radii(model: Any, images: Array, norm: Norm) -> Array:
    """The same in either norm, since the box of a radius holds the ball of that radius."""
    chain, flat = read_chain(model), images.reshape(len(images), -1)
    size = max(1, BATCH_VALUES // flat.shape[1])
    radii = [_radii(chain, flat[start : start + size].astype(float)) for start in range(0, len(flat), size)]
    return np.concatenate([np.zeros(0), *radii]) * (1 - SAFETY)


def _radii(chain: Chain, images: Array) -> Array:
    """Each radius that is returned was proved itself, so nothing rests on the search."""
    values = images
    for step in *chain.hidden, chain.last:
        values = step.apply(values)
    answers, proved, exponents = values.argmax(1), np.zeros(len(images)), np.full(len(images), -_OCTAVES / 2)
    for halving in range(_HALVINGS):
        radii = 2.0**exponents
        holds = _holds(chain, images, answers, radii[:, None])
        proved[holds] = radii[holds]
        exponents += np.where(holds, 1, -1) * _OCTAVES / 2 ** (halving + 2)
    return proved


def _holds(chain: Chain, images: Array, answers: Array, radii: Array) -> Array:
    low, high, last = (images - radii).clip(0, 1), (images + radii).clip(0, 1), chain.last
    for step in chain.hidden:
        low, high = _through(step, low, high)
    centre, spread, each = (low + high) / 2, (high - low) / 2, np.arange(len(images))
    logits, rounding = last.apply(centre), last.roundings * last.apply_absolute(np.abs(centre) + spread, 1) + TINY
    margins = (logits - rounding)[each, answers, None] - (logits + rounding)
    for answer in np.unique(answers):  # Bounds on the margins themselves are tighter than those on two logits.
        margins[answers == answer] -= spread[answers == answer] @ np.abs(last.matrix - last.matrix[:, [answer]])
    margins[each, answers] = np.inf
    return (margins > 0).all(1)


def _through(step: Step, low: Array, high: Array) -> tuple[Array, Array]:
    if isinstance(step, Affine):
        centre, spread = (low + high) / 2, (high - low) / 2
        spread += step.roundings * (np.abs(centre) + spread)
        centre, spread = step.apply(centre), step.apply_absolute(spread, step.roundings) + TINY
        return centre - spread, centre + spread
    if not step.slopes.any():
        return np.maximum(low, 0), np.maximum(high, 0)
    extremes = np.array([step.apply(values) for values in (low, high, np.clip(0, low, high))])
    rounding = step.roundings * np.abs(extremes).max(0) + TINY
    return extremes.min(0) - rounding, extremes.max(0) + rounding
