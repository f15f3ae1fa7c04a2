"""A deployed network as plain steps in float64. Whatever is not known exactly is refused."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from planner.errors import PlannerError
from planner.files import Array

from ..backend import keras
from ..models import networks
from ..models.networks import layers

UNIT = 2.0**-24
"""The most that one float32 operation errs, relative to its result."""
TINY = 1e-30
"""More than a sum loses by flushing its smallest terms to zero."""
SAFETY = 1e-6
"""Radii are shortened by this share, which is far more than our own float64 sums can err."""
BATCH_VALUES = 2**16


@dataclass(frozen=True, eq=False)
class Affine:
    """A dense layer or a convolution: each patch of its input times one matrix."""

    matrix: Array
    bias: Array
    patches: Array
    """Positions in the flat input, shaped (patch, value). Padding is -1, which reads a zero put after the end."""

    def gathered(self, values: Array) -> Array:
        padded = np.pad(values, ((0, 0), (0, 1)))
        return padded.take(self.patches, axis=1).reshape(-1, len(self.matrix))

    def apply(self, values: Array) -> Array:
        return (self.gathered(values) @ self.matrix + self.bias).reshape(len(values), -1)

    def apply_absolute(self, values: Array, bias_share: float = 0) -> Array:
        return (self.gathered(values) @ self.absolute + bias_share * np.abs(self.bias)).reshape(len(values), -1)

    @cached_property
    def absolute(self) -> Array:
        return np.abs(self.matrix)

    @property
    def roundings(self) -> float:
        """The relative error of a sum with this many terms in any order, with room for the products and the bias."""
        count = (len(self.matrix) + 4) * UNIT
        return count / (1 - count)


@dataclass(frozen=True, eq=False)
class Kink:
    """Each value as it is if positive, and otherwise times its slope."""

    slopes: Array

    def apply(self, values: Array) -> Array:
        return np.where(values > 0, values, values * self.slopes)

    @property
    def steepest(self) -> float:
        return max(1, float(np.abs(self.slopes).max()))

    @property
    def roundings(self) -> float:
        return 0 if np.isin(self.slopes, (-1, 0, 1)).all() else 2 * UNIT


Step = Affine | Kink


@dataclass(frozen=True, eq=False)
class Chain:
    """Values are flat between steps."""

    hidden: list[Step]
    last: Affine


def read_chain(model: Any) -> Chain:
    """The same weights give the same object, so that what is worked out from them can be kept."""
    return _chain(model, b"".join(weight.tobytes() for weight in model.get_weights()))


@lru_cache(maxsize=4)
def _chain(model: Any, _weights: bytes) -> Chain:
    steps: list[Step] = []
    shape = tuple(model.input_shape[1:])
    for layer in networks.stages_of(model):
        # A quantised layer computes in float32 too, but its kernel is not what it multiplies by.
        if layer.dtype_policy.name != "float32" or getattr(layer, "data_format", "channels_last") != "channels_last":
            raise PlannerError(f"no proof covers the layer {layer.name}: it must be float32, with channels last")
        steps += _steps_of(layer, shape)
        shape = tuple(layer.compute_output_shape((None, *shape))[1:])
    if not steps or not isinstance(last := steps.pop(), Affine) or len(shape) > 1 or shape[0] < 2:
        raise PlannerError("no proof covers this network: it must end in a dense layer that gives logits")
    _require_no_overflow([*steps, last], math.prod(model.input_shape[1:]))
    return Chain(steps, last)


def _require_no_overflow(steps: list[Step], values: int) -> None:
    """On any image. Errors are relative to a result only while float32 can hold it."""
    largest = np.ones((1, values))
    for step in steps:
        largest = step.apply_absolute(largest, 1) if isinstance(step, Affine) else largest * step.steepest
        largest *= 1 + step.roundings
        if largest.max() >= float(np.finfo(np.float32).max):
            raise PlannerError("no proof covers this network: its weights are so large that float32 might overflow")


def _steps_of(layer: Any, shape: tuple[int, ...]) -> list[Step]:
    """By exact type, since a subclass may compute anything."""
    kind, places = type(layer), np.arange(np.prod(shape)).reshape(shape)
    if kind in (layers.Flatten, layers.Reshape, layers.Dropout):
        return []
    if kind is layers.Rescaling and np.ndim(layer.scale) == np.ndim(layer.offset) == 0:
        scale, offset = np.array([[layer.scale]], np.float32), np.array([layer.offset], np.float32)
        return [Affine(scale.astype(float), offset.astype(float), places.reshape(-1, 1))]
    if kind is layers.PReLU and np.isfinite(slopes := np.asarray(layer.alpha, np.float64)).all():
        return [Kink(np.broadcast_to(slopes, shape).ravel())]
    if kind is layers.Dense:
        return _linear(layer, places.reshape(-1, shape[-1]))
    if kind is layers.Conv2D and layer.groups == 1 and set(layer.dilation_rate) == {1}:
        return _linear(layer, _patches(places, layer.kernel_size, layer.strides, layer.padding))
    raise PlannerError(f"no proof covers the layer {layer.name}, a {kind.__name__} with these settings")


def _linear(layer: Any, patches: Array) -> list[Step]:
    kernel = np.asarray(layer.kernel, np.float64)
    bias = np.asarray(layer.bias, np.float64) if layer.use_bias else np.zeros(kernel.shape[-1])
    if not (np.isfinite(kernel).all() and np.isfinite(bias).all()):
        raise PlannerError(f"no proof covers the layer {layer.name}: its weights are not finite")
    affine = Affine(kernel.reshape(-1, kernel.shape[-1]), bias, patches)
    if layer.activation is keras.activations.linear:
        return [affine]
    if layer.activation is keras.activations.relu:
        return [affine, Kink(np.zeros(1))]
    raise PlannerError(f"no proof covers the layer {layer.name}: its activation must be linear or relu")


def _patches(places: Array, window: tuple[int, int], strides: tuple[int, int], padding: str) -> Array:
    margins = [
        max(0, (-(-side // stride) - 1) * stride + size - side) if padding == "same" else 0
        for side, size, stride in zip(places.shape[:2], window, strides, strict=True)
    ]
    widths = [*((margin // 2, margin - margin // 2) for margin in margins), (0, 0)]
    padded = np.pad(places, widths, constant_values=-1)
    views = np.lib.stride_tricks.sliding_window_view(padded, (*window, places.shape[2]))
    return views[:: strides[0], :: strides[1]].reshape(-1, window[0] * window[1] * places.shape[2])
