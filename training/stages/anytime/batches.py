"""The batches of anytime training. Each depends on its number alone, so that a resumed run draws the same."""

import math
from functools import cached_property

import numpy as np

from planner.files import Array

from ...datasets.shards import Rows
from .shrinking import Shrunken

Pixels = Rows | Shrunken

_GROUPS, _SHIFT = 8, 0.065
_SAMPLE_VALUES = 2 * 10**7
# Of the differences between classes' mean images, the share that a mirror may change.
_MOST_ASYMMETRY = 0.03


class Batches:
    """A class of n images is drawn in proportion to n ** (1 - `balance`)."""

    def __init__(self, pixels: Pixels, labels: Array, size: int, seed: int, balance: float) -> None:
        self.pixels, self.labels, self.size, self.seed = pixels, labels, min(size, len(labels)), seed
        weights = np.bincount(labels)[labels] ** -float(balance)
        self._ends = np.cumsum(weights) / weights.sum()
        self._per_epoch = len(labels) // self.size
        self._order: tuple[int, Array] = -1, labels

    def epochs(self, number: int) -> float:
        return number / self._per_epoch

    def usual_shift(self, epochs: float) -> float:
        """Images that are not mirrored are mostly centred too, and shifts pay only once they have been seen often."""
        return _SHIFT * min(1, epochs / (2 if self.may_mirror else 30))

    def rows(self, number: int) -> Array:
        epoch, batch = divmod(number, self._per_epoch)
        if self._order[0] != epoch:
            # Evenly spaced draws, so that equal weights show each image once.
            random, count = np.random.default_rng([self.seed, epoch]), len(self.labels)
            chosen = np.searchsorted(self._ends, (np.arange(count) + random.random()) / count).clip(max=count - 1)
            self._order = epoch, random.permutation(chosen)
        return self._order[1][batch * self.size :][: self.size]

    def draw(self, number: int, shift: float) -> tuple[Array, Array]:
        """Images move by up to `shift` of their side, and are mirrored where that keeps their class."""
        rows, random = self.rows(number), np.random.default_rng([self.seed, 1, number])
        pixels = self.pixels[rows]
        for group in np.array_split(pixels, _GROUPS):
            for axis in 1, 2:
                side = pixels.shape[axis]
                lines = (np.arange(side) + round(random.uniform(-shift, shift) * side)).clip(0, side - 1)
                is_mirrored = axis == 2 and self.may_mirror and random.random() < 0.5
                if is_mirrored or lines[0] or lines[-1] < side - 1:
                    group[:] = group.take(lines[::-1] if is_mirrored else lines, axis)
        return pixels, self.labels[rows].astype(np.int32)

    @cached_property
    def may_mirror(self) -> bool:
        """Photos of cats face both ways, so their mean is symmetric. That of a digit, a sign or a shoe is not."""
        count = max(200, _SAMPLE_VALUES // math.prod(self.pixels.shape[1:]))
        pixels, labels = self.pixels[:count], self.labels[:count]
        # The product of two halves' means is free of the noise in each.
        classes = [pixels[labels == label] for label in np.flatnonzero(np.bincount(labels) > 1)]
        if len(classes) < 2:
            return False
        weights = np.array([len(images) for images in classes])
        halves = np.array([[images[half::2].mean(0, np.float32) for images in classes] for half in (0, 1)])
        halves -= np.average(halves, 1, weights, keepdims=True)
        odd = (halves - halves[:, :, :, ::-1]) / 2
        changed, whole = (weights @ (first * second).sum((1, 2, 3)) for first, second in (odd, halves))
        return bool(changed < _MOST_ASYMMETRY * whole)
