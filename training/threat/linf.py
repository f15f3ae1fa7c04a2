"""The largest change of any pixel.

A shift of length t is written as each pixel's `lean`: 1 lowers it as far as t and the box allow, and -1 raises it.
"""

import numpy as np

from planner.files import Array

from .norm import dual_weights, nonnegative_solve

# Of the sign function, relative to the mean slope: at the first Newton step and at the last.
_SMOOTHING = 0.5, 0.003
_STEPS_PER_ITERATION = 2


class LInfinity:
    order = np.inf
    trains_from_noise = True
    finalists = 9

    def lengths(self, shifts: Array) -> Array:
        return np.abs(shifts).max(-1, initial=0)

    def steepness(self, slopes: Array) -> Array:
        return np.abs(slopes).sum(-1)

    def prices(self, shifts: Array) -> Array:
        return np.square(np.square(shifts))

    def nearest_crossing(self, anchor: Array, normals: Array, limits: Array, iterations: int) -> Array:
        """A linear program. At its optimum, pixels lean by the sign of a weighted sum of the normals."""
        needed = np.vecdot(normals, anchor[:, None]) - limits
        if normals.shape[1] == 1:
            lean, length = _across_one(anchor, normals[:, 0], needed[:, 0], iterations + 1)
        else:
            lean, length = _across_several(anchor, normals, needed, _STEPS_PER_ITERATION * iterations)
        return np.clip(anchor - _drop(anchor, lean, length)[0], 0, 1)

    def crossing_costs(self, normals: Array, needed: Array, choices: Array) -> Array:
        """Any weighted sum of boundaries gives a lower bound, and the Euclidean weights give a close one."""
        weights, wanted = dual_weights(normals, needed, choices)
        spread = np.zeros((*choices.shape[:2], normals.shape[1]), np.float32)
        np.put_along_axis(spread, choices, weights, -1)
        steepness = np.stack([self.steepness(rows @ own) for rows, own in zip(spread, normals, strict=True)])
        return np.vecdot(weights, wanted) / np.maximum(steepness, 1e-12)


def _drop(anchor: Array, lean: Array, length: Array) -> tuple[Array, Array]:
    """How far each pixel is lowered, and the derivative of that by the length."""
    length, down = length[:, None], (1 + lean) / 2
    up, room = 1 - down, 1 - anchor
    drop = down * np.minimum(length, anchor) - up * np.minimum(length, room)
    return drop, down * (length < anchor) - up * (length < room)


def _across_one(anchor: Array, normal: Array, needed: Array, steps: int) -> tuple[Array, Array]:
    """The fall is concave in the length, so Newton's method rises to the answer from below."""
    lean, length = np.sign(normal), np.zeros(len(anchor), np.float32)
    room, slope = np.where(normal > 0, anchor, 1 - anchor), np.abs(normal)
    for _ in range(steps):
        short = needed - np.vecdot(slope, np.minimum(length[:, None], room))
        length = np.clip(length + short / np.maximum((slope * (length[:, None] < room)).sum(1), 1e-6), 0, 1)
    return lean, length


def _across_several(anchor: Array, normals: Array, needed: Array, steps: int) -> tuple[Array, Array]:
    """Newton's method on the weights and the length, while a smoothed sign sharpens.

    The lean is an unknown of its own (as in Chan, Golub and Mulet, 1999), without which the steps would overshoot.
    """
    count, size = needed.shape
    weights = dual_weights(normals, needed.astype(np.float64), np.tile(np.arange(size), (count, 1, 1)))[0][:, 0]
    weights = (weights + 1e-12) / (weights + 1e-12).sum(1, keepdims=True)
    slope = _summed(weights, normals)
    length = np.clip(np.vecdot(weights, needed) / np.maximum(np.abs(slope).sum(1), 1e-9), 1e-6, 1).astype(np.float32)
    lean = np.zeros_like(slope)
    for smoothing in np.geomspace(*_SMOOTHING, steps, dtype=np.float32):
        root = np.sqrt(slope**2 + (smoothing * np.abs(slope).mean(1, keepdims=True) + 1e-12) ** 2)
        sign = slope / root
        softness = (1 - lean * sign) / root
        drop, rate = _drop(anchor, sign, length)
        # Relative to the length, so that the solver's ridge means the same at every scale.
        span = (np.minimum(1, anchor / length[:, None]) + np.minimum(1, (1 - anchor) / length[:, None])) / 2
        gram = ((normals * (span * softness)[:, None]) @ normals.transpose(0, 2, 1)).astype(np.float64)
        short = (needed - np.vecdot(normals, drop[:, None])) / length[:, None]
        speed = np.vecdot(normals, rate[:, None]).astype(np.float64)
        # The weights have no scale of their own. A penalty holds it, and its multiplier is the length's growth.
        pace = np.maximum(np.vecdot(speed, weights), 1e-9)
        stiffness = 1e3 / pace
        gram += stiffness[:, None, None] * speed[:, :, None] * speed[:, None]
        solved = nonnegative_solve(gram, short + np.vecdot(gram, weights[:, None]))
        growth = stiffness * np.vecdot(speed, solved - weights)
        lean = np.clip(sign + softness * (_summed(solved, normals) - slope), -1, 1)
        length = np.clip(length * (1 + np.clip(growth, -0.5, 2)), 1e-6, 1).astype(np.float32)
        weights = (solved + 1e-12) / (solved + 1e-12).sum(1, keepdims=True)
        slope = _summed(weights, normals)
    return lean, np.where(needed.max(1) > 0, length, 0)


def _summed(weights: Array, normals: Array) -> Array:
    return (weights.astype(np.float32)[:, None] @ normals)[:, 0]
