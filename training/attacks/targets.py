"""The models under attack, behind the one interface that every attack uses."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from planner.errors import InputError
from planner.files import Array

from ..backend import keras, tf

Tensor = Any
Model = Callable[..., Tensor]

# Enough images to keep the cores busy, few enough for a layer's activations to stay in cache.
BATCH_VALUES = 128 * 28 * 28


class Targets:
    """A target set in inference mode. Stages that pipelines share run once, forward and backward."""

    def __init__(self, models: Sequence[Model], image_shape: tuple[int, ...]) -> None:
        self.models = tuple(models)
        self.image_shape = image_shape
        self.batch_size = max(8, min(512, BATCH_VALUES // int(np.prod(image_shape))))
        self.passes = np.zeros(2, np.int64)
        """Forward and backward passes so far, each of one image through one model."""
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._pipelines = [_stages(model, image_shape) for model in models]
        self.first_stage = self._pipelines[0][0][0]

    def logits(self, images: Tensor) -> Tensor:
        """Shaped (image, target, class)."""
        outputs: dict[tuple[int, ...], Tensor] = {(): images}
        logits = []
        for pipeline in self._pipelines:
            prefix: tuple[int, ...] = ()
            for stage, masks_gradient in pipeline:
                inputs, prefix = outputs[prefix], (*prefix, id(stage))
                if prefix not in outputs:
                    output = _call(stage, inputs)
                    if masks_gradient:
                        output = tf.stop_gradient(output) + (inputs - tf.stop_gradient(inputs))
                    outputs[prefix] = output
            logits.append(tf.cast(outputs[prefix], tf.float32))
        return tf.stack(logits, axis=1)

    def run(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Call `step(self, *arguments)` as a graph, which is traced once for all batch sizes."""
        key = (step, *(np.shape(value)[1:] for value in arguments))
        if key not in self._compiled:
            specs = [
                tf.TensorSpec((None, *np.shape(value)[1:]) if np.ndim(value) else (), value.dtype)
                for value in arguments
            ]
            function = tf.function(lambda *values: step(self, *values), autograph=False)
            self._compiled[key] = function.get_concrete_function(*specs)
        results = self._compiled[key](*map(tf.constant, arguments))
        return tf.nest.map_structure(np.array, results)

    def count(self, forward: int, backward: int = 0) -> None:
        self.passes += len(self.models) * np.array([forward, backward])

    def batches(self, count: int) -> Iterator[slice]:
        return (slice(start, start + self.batch_size) for start in range(0, count, self.batch_size))

    def predict(self, images: Array) -> Array:
        if not len(images):
            return self.run(Targets.logits, np.zeros((1, *self.image_shape), np.float32))[:0]
        self.count(len(images))
        return np.concatenate([self.run(Targets.logits, images[part]) for part in self.batches(len(images))])

    def fooled(self, images: Array, labels: Array) -> Array:
        """Shaped (image, target). An answer that is not a number is no right answer."""
        logits = self.predict(images)
        return (logits.argmax(-1) != labels[:, None]) | np.isnan(logits).any(-1)

    def in_batches(self, attack: Callable[[Array, Array], Array], images: Array, labels: Array) -> Array:
        if not len(images):
            return images.copy()
        return np.concatenate([attack(images[part], labels[part]) for part in self.batches(len(images))])


class _ByIdentity:
    """Lets any callable be a cache key, hashable or not."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __hash__(self) -> int:
        return id(self.model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.model is self.model


@lru_cache(maxsize=64)
def _cached_targets(models: tuple[_ByIdentity, ...], image_shape: tuple[int, ...]) -> Targets:
    return Targets([key.model for key in models], image_shape)


def targets_of(models: Sequence[Model], image_shape: tuple[int, ...]) -> Targets:
    """The same models give the same object, so that repeated calls reuse its graphs."""
    return _cached_targets(tuple(map(_ByIdentity, models)), tuple(image_shape))


def prepare(models: Sequence[Model], images: Any, labels: Any) -> tuple[Targets, Array, Array]:
    """Check an attack's arguments, before any work is done."""
    if not isinstance(models, Sequence) or not models or not all(map(callable, models)):
        raise InputError("models must be a non-empty list of callables that give logits")
    images, labels = np.asarray(images, np.float32), np.asarray(labels)
    if images.ndim < 2 or not ((images >= 0) & (images <= 1)).all():
        raise InputError("images must be a batch with every value in [0, 1]")
    if labels.shape != (len(images),) or labels.dtype.kind not in "iu":
        raise InputError(f"labels must be {len(images)} integers, one per image (not one-hot)")
    targets = targets_of(models, images.shape[1:])
    if len(images):
        classes = targets.run(Targets.logits, images[:1]).shape[-1]
        if labels.min() < 0 or labels.max() >= classes:
            raise InputError(f"labels must be from 0 to {classes - 1}, as the models have {classes} classes")
    return targets, images, labels.astype(np.int32)


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """The true logit minus the best other one, per image and target. Below zero is fooled."""
    true, others = split_logits(logits, labels)
    return true - tf.reduce_max(others, -1)


def split_logits(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The true class's logit, and all logits with that one pushed out of reach."""
    is_true = tf.one_hot(labels, logits.shape[-1], on_value=True, off_value=False)[:, None]
    return tf.reduce_sum(tf.where(is_true, logits, 0.0), -1), tf.where(is_true, -1e30, logits)


def gradient(tape: Any, value: Tensor, images: Tensor, weights: Tensor = None) -> Tensor:
    slope = tape.gradient(value, images, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return tf.where(tf.math.is_finite(slope), slope, 0.0)


def _call(stage: Model, inputs: Tensor) -> Tensor:
    return stage(inputs, training=False) if isinstance(stage, keras.Layer) else stage(inputs)


def _stages(model: Model, image_shape: tuple[int, ...]) -> list[tuple[Model, bool]]:
    """A pipeline's stages, each with whether it needs a straight-through backward pass."""
    layers = _flatten(model)
    values = tf.random.stateless_uniform((4, *image_shape), seed=(0, 0))
    stages = []
    for layer in layers[:-1]:
        with tf.GradientTape() as tape:
            tape.watch(values)
            output = _call(layer, values)
        same_shape = output.shape == values.shape and output.dtype == values.dtype
        # A ReLU whose probe inputs are all negative also has no gradient, but then its output is constant.
        masks = same_shape and np.ptp(output) > 0 and not np.any(gradient(tape, output, values))
        stages.append((layer, bool(masks)))
        values = output
    return [*stages, (layers[-1], False)]


def _flatten(model: Any) -> list[Model]:
    if type(model) is keras.Sequential:
        return [stage for layer in model.layers for stage in _flatten(layer)]
    return [model]
