"""A network that starts by shrinking its images trains on shrunken ones, which is the same and far quicker."""

import math
from typing import Any

import numpy as np

from planner.files import Array

from ...backend import keras
from ...datasets.shards import Rows
from ...models.networks import layers

LARGEST_SIDE = 48
_READ_VALUES = 2**24


def shrink_factor(shape: tuple[int, ...]) -> int:
    return math.ceil(max(shape[:2]) / LARGEST_SIDE)


def split_off_shrinking(model: Any) -> tuple[Any, Any]:
    """Its first layer, and a model of the others that shares their weights."""
    first = next(layer for layer in model.layers if not isinstance(layer, layers.InputLayer))
    return first, keras.Model(first.output, model.output)


class Shrunken:
    """Each image is read and shrunk when it is first drawn, so that a short training reads few."""

    def __init__(self, pixels: Rows, layer: Any) -> None:
        self._pixels, self._layer = pixels, layer.from_config(layer.get_config() | {"dtype": "float32"})
        self._known = np.zeros((len(pixels), *layer.compute_output_shape(pixels.shape)[1:]), np.uint8)
        self._is_known, self.shape = np.zeros(len(pixels), bool), self._known.shape

    def __getitem__(self, chosen: slice | Array) -> Array:
        rows = np.unique(np.arange(len(self._known))[chosen][~self._is_known[chosen]])
        size = max(1, _READ_VALUES // math.prod(self._pixels.shape[1:]))
        for part in (rows[start : start + size] for start in range(0, len(rows), size)):
            self._known[part] = np.rint(self._layer(self._pixels[part].astype(np.float32)))
        self._is_known[rows] = True
        return self._known[chosen].copy()
