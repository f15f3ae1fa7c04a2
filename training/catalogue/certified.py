"""The families whose answers are proved: Lipschitz networks for L2, and interval-bound networks for L∞."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..backend import keras
from ..models.networks import chain, layers
from ..recipe import Recipe
from ..stages.anytime import Family, IntervalBounds, Lipschitz
from ..stages.workshop import Workshop

RANK = 4
_SIDE = 32


class _Lenient(Lipschitz):
    """Where classes overlap, more images can be proved by spending less on the others."""

    plain_share = 0.008


def catalogue(recipe: Recipe) -> Iterator[Family]:
    if recipe.norm == "l2":
        kind = partial(Family, rate=0.03, batch_size=512, forgiveness=0.6, shifts=0.4, method=Lipschitz)
        yield kind("lipschitz-dense", partial(_dense, 128, 192, 6), "Lipschitz dense", "a small orthogonal network")
        wide = partial(_dense, 448, 320, 3), "Lipschitz wide", "a shallow orthogonal network that sees finer detail"
        yield kind("lipschitz-wide", *wide, forgiveness=0.8, method=_Lenient)
        convolutional = _convolutional, "Lipschitz conv", "orthogonal convolutions"
        yield kind("lipschitz-conv", *convolutional, rate=0.02, needs_colour=True)
        large = partial(_dense, 160, 320, 7), "Lipschitz large", "a large orthogonal network"
        yield kind("lipschitz-large", *large, batch_size=1024, outgrows="lipschitz-dense", overtakes_after=12_000)
        return
    kind = partial(Family, rate=0.15, weight_decay=0.003, forgiveness=0.6, shifts=0, method=IntervalBounds)
    yield kind("interval-small", partial(_bounded, 8), "Interval small", "a small convolutional network")
    large = partial(_bounded, 16), "Interval large", "a large convolutional network"
    yield kind("interval-large", *large, outgrows="interval-small", overtakes_after=6000)


def _shrink(workshop: Workshop) -> int:
    return math.ceil(max(workshop.shape[:2]) / _SIDE)


def _patches(side: int, filters: int, **options: Any) -> Any:
    return layers.Conv2D(filters, side, side, "same", **options)


def _folded(layer: Any) -> list[Any]:
    """Then the absolute value of every other unit, which keeps lengths as ReLU cannot."""
    is_dense = isinstance(layer, layers.Dense)
    slopes = np.resize([-1.0, 1.0], layer.units if is_dense else layer.filters).tolist()
    start = keras.initializers.Constant(slopes)
    return [layer, layers.PReLU(start, shared_axes=None if is_dense else [1, 2], trainable=False)]


def _head(workshop: Workshop, width: int, depth: int) -> list[Any]:
    return [*(part for _ in range(depth) for part in _folded(layers.Dense(width))), layers.Dense(workshop.classes)]


def _dense(components: int, width: int, depth: int, workshop: Workshop) -> Any:
    # The principal components of a whole photo take too long to find, so patches go first.
    front = [_patches(4 * _shrink(workshop), 16, trainable=False)] if math.prod(workshop.shape) > _SIDE**2 else []
    projection = layers.Dense(min(components, math.prod(workshop.shape)), trainable=False)
    return chain(workshop.shape, *front, layers.Flatten(), projection, *_head(workshop, width, depth))


def _convolutional(workshop: Workshop) -> Any:
    front = _patches(2 * _shrink(workshop), 4 if workshop.shape[-1] == 1 else 8, trainable=False)
    middle = [part for filters in (32, 128, 256) for part in _folded(_patches(2, filters))]
    return chain(workshop.shape, front, *middle, layers.Flatten(), *_head(workshop, 256, 3))


def _bounded(width: int, workshop: Workshop) -> Any:
    def start(inputs: int) -> Any:
        """So small that bounds do not grow from layer to layer (Shi et al., 2021)."""
        return keras.initializers.RandomNormal(stddev=2.5 / inputs)

    shrink, (rows, columns, channels) = _shrink(workshop), workshop.shape
    first, values = 4 * shrink, 2 * width * math.ceil(rows / 4 / shrink) * math.ceil(columns / 4 / shrink)
    return chain(
        workshop.shape,
        layers.Rescaling(4, -1.8 if channels > 1 else -1),
        layers.Conv2D(
            width, first, 2 * shrink, "same", activation="relu", kernel_initializer=start(first**2 * channels)
        ),
        layers.Conv2D(2 * width, 4, 2, "same", activation="relu", kernel_initializer=start(16 * width)),
        layers.Flatten(),
        layers.Dense(16 * width, "relu", kernel_initializer=start(values)),
        layers.Dense(workshop.classes, kernel_initializer=start(16 * width)),
    )
