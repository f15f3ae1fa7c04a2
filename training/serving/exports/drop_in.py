"""A defense in stock Keras layers, taking and giving what the user's own model does."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax

from planner.errors import PlannerError
from planner.files import Array

from ...backend import Tensor, keras, tf
from ...inputs import CONVENTIONS
from ...models import networks
from ...models.foreign.bridge import Bridge
from ...models.gradients import probe_images
from ...models.networks import layers
from ...models.user_model import UserModel
from ..loader import Loader

_MOST_DIFFERENCE = 2e-3


class DropIn:
    """Without a model of the user's, it takes pixels from 0 to 1 with channels last, and gives logits."""

    def __init__(self, defense: Any, loader: Loader) -> None:
        setting, self._defense, self.stages = loader.setting, defense, networks.stages_of(defense)
        self._shape, self._inputs = setting.shape, setting.inputs or CONVENTIONS["0..1"]
        self.last = self.stages.pop() if isinstance(self.stages[-1], UserModel) else None
        """The user's model, if the defense ends in it."""
        self.own = own = self.last or (loader.user_model() if setting.classifier else None)
        # On the grid of 256 levels, which a model of bytes can be given, and off the edges at which defenses round.
        self._probes = np.rint(255 * probe_images(self._shape)) / 255
        self.examples = self._probes if own is None else np.asarray(own.as_taken(own.fed(self._probes)))
        if own and isinstance(own.model, Bridge):
            self.examples = own.model.as_own(self.examples)
        self._output_shape = tuple(own.own_output(self._probes).shape[1:]) if own else (len(setting.class_names),)
        self._kind = own.output_kind() if own else "logits"

    @property
    def usage(self) -> str:
        kind = {"logarithms": "log-probabilities"}.get(self._kind, self._kind)
        like = ", as your model does" if self.own else ""
        shape = ", ".join(map(str, self.examples.shape[1:]))
        takes = f"{self.examples.dtype} images shaped (N, {shape}), with inputs {self._inputs.name}"
        return f"It takes {takes}, and gives {kind}{like}."

    def in_keras(self) -> Any:
        if self.last and not self.stages:
            return self.last.model
        inputs, values = self._through_stages()
        return keras.Model(inputs, self.last.model(self._as_taken(values)) if self.last else self._as_given(values))

    def front(self) -> Any:
        """What comes before the user's model."""
        inputs, values = self._through_stages()
        return keras.Model(inputs, self._as_taken(values))

    def check(self, run: Callable[[Array], Any], target: Path) -> None:
        """Some output must give the deployment's log-probabilities. Probabilities would hide much near 0 and 1."""
        # One output in float32 says little of a probability near 1.
        least = np.log(1e-4 if math.prod(self._output_shape) == 1 else 1e-30)
        wanted = log_softmax(np.asarray(self._defense(self._probes, training=False), float), 1).clip(least)
        outputs = [np.asarray(part, float).reshape(len(wanted), -1) for part in tf.nest.flatten(run(self.examples))]
        found = (self._logarithms(values).clip(least) for values in outputs)
        gap = min((np.abs(values - wanted).max() for values in found if values.shape == wanted.shape), default=np.inf)
        if not gap <= _MOST_DIFFERENCE * (1 + np.abs(wanted).max()):
            raise PlannerError(f"{target}: not written, since its logits differ from the deployment's by {gap:.2g}")

    def _logarithms(self, values: Array) -> Array:
        if self._kind == "logits":
            return log_softmax(np.c_[0 * values, values] if values.shape[1] == 1 else values, 1)
        shares = np.exp(values) if self._kind == "logarithms" else values
        with np.errstate(all="ignore"):
            return np.log(np.c_[1 - shares, shares] if shares.shape[1] == 1 else shares / shares.sum(1, keepdims=True))

    def _through_stages(self) -> tuple[Tensor, Tensor]:
        values = inputs = keras.Input(self.examples.shape[1:], dtype=self.examples.dtype.name, name="images")
        values = values if inputs.dtype == "float32" else layers.Rescaling(1.0)(values)
        if inputs.shape[1:] != self._shape:
            values = (
                layers.Permute((2, 3, 1))(values) if len(inputs.shape) == 4 else layers.Reshape(self._shape)(values)
            )
        matrix, offset = self._feeding()
        values = _per_pixel(values, np.linalg.inv(matrix), -offset @ np.linalg.inv(matrix))
        for stage in self.stages:
            values = _in_stock_layers(stage, values)
        return inputs, values

    def _as_taken(self, values: Tensor) -> Tensor:
        values, shape = _per_pixel(values, *self._feeding()), self.examples.shape[1:]
        if shape != self._shape:
            values = layers.Permute((3, 1, 2))(values) if len(shape) == 3 else layers.Reshape(shape)(values)
        return (
            values
            if self.examples.dtype.kind == "f"
            else keras.ops.cast(keras.ops.round(values), self.examples.dtype.name)
        )

    def _feeding(self) -> tuple[Array, Array]:
        """The model takes `pixel @ matrix + offset`."""
        eye = np.eye(self._shape[-1])
        return (eye[:, ::-1] if self._inputs.reverses_channels else eye) * self._inputs.scale, eye.sum(
            0
        ) * self._inputs.offset

    def _as_given(self, logits: Tensor) -> Tensor:
        is_single = math.prod(self._output_shape) == 1
        values = _fixed(layers.Dense(1), logits, [[-1], [1]], [0]) if is_single else logits
        if self._kind != "logits":
            prefix = "log_" if self._kind == "logarithms" else ""
            values = layers.Activation(prefix + ("sigmoid" if is_single else "softmax"))(values)
        return values if values.shape[1:] == self._output_shape else layers.Reshape(self._output_shape)(values)


def _per_pixel(values: Tensor, matrix: Array, offset: Array) -> Tensor:
    if np.array_equal(matrix, np.eye(len(matrix))) and not offset.any():
        return values
    return _fixed(layers.Conv2D(len(matrix), 1), values, matrix[None, None], offset)


def _fixed(layer: Any, values: Tensor, *weights: Array | Sequence[Any]) -> Tensor:
    result, layer.trainable = layer(values), False
    layer.set_weights([np.array(weight, np.float32) for weight in weights])
    return result


def _in_stock_layers(layer: Any, values: Tensor) -> Tensor:
    if isinstance(layer, networks.BitDepth):
        return keras.ops.round(values * layer.top_level) / layer.top_level
    if isinstance(layer, networks.SpaceToDepth):
        side, (rows, columns, channels) = layer.side, layer.compute_output_shape(values.shape)[1:]
        values = layers.ZeroPadding2D(tuple((0, -size % side) for size in values.shape[1:3]))(values)
        blocks = layers.Reshape((rows, side, columns, channels // side))(values)
        return layers.Reshape((rows, columns, channels))(layers.Permute((1, 3, 2, 4))(blocks))
    if type(layer) is keras.src.Functional and any(isinstance(leaf, networks.SpaceToDepth) for leaf in layer.layers):
        layer = keras.models.clone_model(layer, clone_function=lambda same: same, call_function=_cloned_call)
    # Layers that were loaded from different snapshots may share a name, which one model cannot hold twice.
    return networks.chain(values.shape[1:], layer)(values)


def _cloned_call(layer: Any, *arguments: Any, **options: Any) -> Tensor:
    return (
        _in_stock_layers(layer, *arguments)
        if isinstance(layer, networks.SpaceToDepth)
        else layer(*arguments, **options)
    )
