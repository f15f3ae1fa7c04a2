"""What an attacker may change. No other module knows a norm.

Methods on NumPy arrays take flat images, and serve the joint attack. Those on tensors serve the projected descent.
"""

from dataclasses import dataclass

import numpy as np

from planner.errors import InputError, unknown_name
from planner.files import Array

from .backend import Tensor, tf

# isort: split
from cleverhans.tf2.utils import clip_eta, optimize_linear


class Norm:
    """The Euclidean norm."""

    order = 2

    def lengths(self, shifts: Array) -> Array:
        return np.sqrt(np.vecdot(shifts, shifts))

    def steepness(self, slopes: Array) -> Array:
        """How far a linear function can fall over a shift of length 1."""
        return self.lengths(slopes)

    def unit(self, shifts: Array) -> Array:
        """Scaled to length 1. Zero stays zero."""
        return shifts / np.maximum(self.lengths(shifts), 1e-18)[:, None]

    def prices(self, shifts: Array) -> Array:
        """Each pixel's share in a sum that grows with the length."""
        return shifts**2

    def nearest_crossing(self, anchor: Array, normals: Array, limits: Array, iterations: int) -> Array:
        """The point of [0, 1]^d nearest to `anchor` with `normals @ point <= limits`, per image.

        `normals` is (image, target, d), with rows of steepness 1 or zero. The point is
        clip(anchor - weights @ normals) for the dual weights, one per target, which Newton's method
        finds. Unlike gradient steps on the dual, it is not slowed by normals that nearly cancel.
        """
        weights = np.zeros(limits.shape, np.float32)
        point, free = anchor, normals
        for iteration in range(iterations):
            gram = (free @ free.transpose(0, 2, 1)).astype(np.float64)
            excess = np.vecdot(normals, point[:, None]) - limits
            weights = _nonnegative_solve(gram, excess + np.vecdot(gram, weights[:, None])).astype(np.float32)
            unclipped = anchor - np.einsum("it,itd->id", weights, normals)
            point = np.clip(unclipped, 0, 1)
            if iteration + 1 < iterations:
                free = normals * (point == unclipped)[:, None]
        return point

    def crossing_costs(self, normals: Array, needed: Array, choices: Array) -> Array:
        """Ranks `choices` of boundaries, shaped (image, choice, target), by the shift that crosses all of each."""
        each, size = np.arange(len(choices))[:, None, None], choices.shape[-1]
        gram = (normals @ normals.transpose(0, 2, 1)).astype(np.float64)
        blocks = gram[each[..., None], choices[..., None], choices[..., None, :]].reshape(-1, size, size)
        wanted = needed[each, choices].reshape(-1, size)
        return np.vecdot(_nonnegative_solve(blocks, wanted), wanted).reshape(len(choices), -1)


_NORMS = {"l2": Norm()}


def norm_named(name: str) -> Norm:
    if name not in _NORMS:
        raise InputError(unknown_name("norm", name, _NORMS))
    return _NORMS[name]


@dataclass(frozen=True)
class Threat:
    """The images within `radius` of the original, with pixels from 0 to 1."""

    norm: Norm
    radius: float | Tensor

    def lengths(self, shifts: Tensor) -> Tensor:
        return tf.sqrt(tf.reduce_sum(tf.square(shifts), _pixel_axes(shifts), keepdims=True))

    def steepest(self, slopes: Tensor) -> Tensor:
        """The shift of length 1 that climbs fastest."""
        # CleverHans floors the squared length of a gradient at 1e-12, which would shorten steps on flat models.
        largest = tf.reduce_max(tf.abs(slopes), _pixel_axes(slopes), keepdims=True)
        return optimize_linear(slopes * tf.math.reciprocal_no_nan(largest), 1.0, self.norm.order)

    def project(self, points: Tensor, images: Tensor) -> Tensor:
        shifts = clip_eta(tf.clip_by_value(points, 0.0, 1.0) - images, self.norm.order, self.radius)
        return tf.clip_by_value(images + shifts, 0.0, 1.0)

    def random_shift(self, images: Tensor, seed: Tensor) -> Tensor:
        """As long as the radius."""
        return self.radius * self.steepest(tf.random.stateless_uniform(tf.shape(images), seed, -1, 1))

    def random_start(self, images: Tensor, seed: Tensor) -> Tensor:
        # From far out, so that the pixel box does not leave the start short of the radius.
        return self.project(images + 4 * self.random_shift(images, seed), images)


def _pixel_axes(batch: Tensor) -> list[int]:
    return list(range(1, len(batch.shape)))


def _nonnegative_solve(gram: Array, wanted: Array) -> Array:
    """Minimise w'Gw/2 - wanted'w over w >= 0, by a primal-dual active set."""
    size = gram.shape[-1]
    # The ridge keeps equal normals solvable, and bounds the step when every pixel is at the box's wall.
    gram = gram + 1e-6 * np.eye(size)
    if size == 1:
        return np.maximum(wanted / gram[:, 0], 0)
    active = wanted > 0
    for _ in range(2 * size):
        system = np.where(active[:, :, None] & active[:, None], gram, np.eye(size))
        weights = np.linalg.solve(system, (wanted * active)[..., None])[..., 0]
        updated = np.where(active, weights > 0, wanted > np.vecdot(gram, weights[:, None]))
        if (updated == active).all():
            break
        active = updated
    return np.maximum(weights, 0)
