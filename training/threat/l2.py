"""The Euclidean norm."""

import numpy as np

from planner.files import Array

from .norm import dual_weights, nonnegative_solve


class L2:
    order = 2.0
    trains_from_noise = False
    finalists = 3

    def lengths(self, shifts: Array) -> Array:
        return np.sqrt(np.vecdot(shifts, shifts))

    def steepness(self, slopes: Array) -> Array:
        return self.lengths(slopes)

    def prices(self, shifts: Array) -> Array:
        return shifts**2

    def nearest_crossing(self, anchor: Array, normals: Array, limits: Array, iterations: int) -> Array:
        """The point is clip(anchor - weights @ normals) for the dual weights, which Newton's method finds.

        Unlike gradient steps on the dual, it is not slowed by normals that nearly cancel.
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

    def crossing_costs(self, normals: Array, needed: Array, choices: Array) -> Array:
        return np.vecdot(*dual_weights(normals, needed, choices))
