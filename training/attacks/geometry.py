"""Lengths and projections on batches of images."""

import numpy as np

from planner.files import Array


def flat(images: Array) -> Array:
    return images.reshape(len(images), int(np.prod(images.shape[1:])))


def lengths(vectors: Array) -> Array:
    """The L2 norm of each item of a batch."""
    return np.sqrt(np.vecdot(flat(vectors), flat(vectors)))


def unit(vectors: Array) -> Array:
    """Flat vectors scaled to length 1. Zero stays zero."""
    return vectors / np.maximum(lengths(vectors), 1e-18)[:, None]


def usable(slopes: Array, points: Array) -> Array:
    """Gradients without the pixels that a step downhill would push out of [0, 1]."""
    return slopes * np.where(slopes > 0, points > 0, points < 1)


def per_image(values: Array, like: Array) -> Array:
    """One value per image, shaped to broadcast against a batch."""
    return values.reshape(-1, *[1] * (like.ndim - 1))


def nearest_crossing(anchor: Array, normals: Array, limits: Array, iterations: int) -> Array:
    """The point of [0, 1]^d nearest to `anchor` with `normals @ point <= limits`, per image.

    `normals` is (image, target, d), with rows of unit length or zero. The point is
    clip(anchor - weights @ normals) for the dual weights, one per target, which Newton's method
    finds. Unlike gradient steps on the dual, it is not slowed by normals that nearly cancel.
    """
    weights = np.zeros(limits.shape, np.float32)
    point, free = anchor, normals
    for iteration in range(iterations):
        gram = (free @ free.transpose(0, 2, 1)).astype(np.float64)
        excess = np.vecdot(normals, point[:, None]) - limits
        weights = nonnegative_solve(gram, excess + np.vecdot(gram, weights[:, None])).astype(np.float32)
        unclipped = anchor - np.einsum("it,itd->id", weights, normals)
        point = np.clip(unclipped, 0, 1)
        if iteration + 1 < iterations:
            free = normals * (point == unclipped)[:, None]
    return point


def nonnegative_solve(gram: Array, wanted: Array) -> Array:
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
