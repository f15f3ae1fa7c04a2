"""What a norm must know. Methods on arrays take flat images; those on tensors take batches of any shape."""

from typing import Protocol

import numpy as np

from planner.files import Array

from ..backend import Tensor


class Norm(Protocol):
    order: float
    """As NumPy and CleverHans name it."""
    trains_from_noise: bool
    """Whether a network can learn to defeat a few steps that always start at the image."""
    finalists: int
    """So many of the choices that `crossing_costs` ranks first are solved exactly."""

    def lengths(self, shifts: Array) -> Array: ...

    def steepness(self, slopes: Array) -> Array:
        """How far a linear function can fall over a shift of length 1."""

    def prices(self, shifts: Array) -> Array:
        """Each pixel's share in a sum that grows with the length."""

    def nearest_crossing(self, anchor: Array, normals: Array, limits: Array, iterations: int) -> Array:
        """The point of [0, 1]^d nearest to `anchor` with `normals @ point <= limits`, per image.

        `normals` is (image, target, d), with rows of steepness 1 or zero.
        """

    def crossing_costs(self, normals: Array, needed: Array, choices: Array) -> Array:
        """Ranks `choices` of boundaries, shaped (image, choice, target), by the shift that crosses all of each."""


def pixel_axes(batch: Tensor) -> list[int]:
    return list(range(1, len(batch.shape)))


def dual_weights(normals: Array, needed: Array, choices: Array) -> tuple[Array, Array]:
    """Each choice's weights on its boundaries in the shortest Euclidean crossing, and how far those boundaries are."""
    each, size = np.arange(len(choices))[:, None, None], choices.shape[-1]
    gram = (normals @ normals.transpose(0, 2, 1)).astype(np.float64)
    blocks = gram[each[..., None], choices[..., None], choices[..., None, :]].reshape(-1, size, size)
    wanted = needed[each, choices]
    return nonnegative_solve(blocks, wanted.reshape(-1, size)).reshape(wanted.shape), wanted


def nonnegative_solve(gram: Array, wanted: Array) -> Array:
    """Minimise w'Gw/2 - wanted'w over w >= 0, by a primal-dual active set."""
    size = gram.shape[-1]
    # The ridge keeps equal normals solvable, and bounds the step when every pixel is at the box's wall.
    gram = gram + 1e-6 * np.eye(size)
    if size == 1:
        return np.maximum(wanted / gram[:, 0], 0)
    active = wanted > 0
    for attempt in range(8 * size):
        system = np.where(active[:, :, None] & active[:, None], gram, np.eye(size))
        weights = np.linalg.solve(system, (wanted * active)[..., None])[..., 0]
        wrong = active != np.where(active, weights > 0, wanted > np.vecdot(gram, weights[:, None]))
        if not wrong.any():
            break
        # Changing all at once is quick, and may cycle. Changing the first alone cannot (Murty's rule).
        active = active ^ (wrong if attempt < size else wrong & (wrong.cumsum(1) == 1))
    return np.maximum(weights, 0)
