"""The models under attack, behind the one interface that every attack uses."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from planner.errors import InputError
from planner.files import Array

from ..backend import LEAST_BATCH, Tensor, tf
from ..datasets.arrays import as_labels
from ..memory import fitting_batch
from ..models.gradients import Examined, call, examine
from ..models.gradients import Model as Model
from ..models.networks import stages_of

# Enough images to keep the cores busy, few enough for a layer's activations to stay in cache.
BATCH_VALUES = 128 * 28 * 28
# An example must stay one in a batch of another size, where float32 sums round differently.
_ROUNDING = 2e-5


class Targets:
    """A target set in inference mode. Stages that pipelines share run once, forward and backward."""

    def __init__(self, models: Sequence[Model], image_shape: tuple[int, ...]) -> None:
        self.models = tuple(models)
        self.image_shape = image_shape
        self.batch_size = fitting_batch(max(8, min(512, BATCH_VALUES // int(np.prod(image_shape)))), image_shape)
        self.passes = np.zeros(2, np.int64)
        """Forward and backward passes so far, each of one image through one model."""
        self._compiled: dict[tuple[Any, ...], Any] = {}
        views = [examined(model, image_shape) for model in models]
        self._pipelines = [stages_of(view.model) for view in views]
        self._compiles_each_size = any(view.compiles_each_size for view in views)
        self.classes, self.levels = views[0].classes, views[0].levels
        # Not the logits' size at the example: with two classes, they may both be zero at the boundary.
        self.tolerance = _ROUNDING * max(view.logit_size for view in views)
        """A margin that is nearer to zero may be a rounding error."""

    def logits(self, images: Tensor) -> Tensor:
        """Shaped (image, target, class)."""
        outputs: dict[tuple[int, ...], Tensor] = {(): images}
        logits = []
        for pipeline in self._pipelines:
            prefix: tuple[int, ...] = ()
            for stage in pipeline:
                inputs, prefix = outputs[prefix], (*prefix, id(stage))
                if prefix not in outputs:
                    outputs[prefix] = call(stage, inputs)
            logits.append(tf.cast(outputs[prefix], tf.float32))
        return tf.stack(logits, axis=1)

    def run(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Call `step(self, *arguments)` as a graph, which is traced once for all batch sizes.

        Arrays have a row per image, as do the results. What is not NumPy's is built into the graph.
        """
        key = (step, *(value.shape[1:] if _is_data(value) else value for value in arguments))
        data, count = list(filter(_is_data, arguments)), len(arguments[0])
        if key not in self._compiled:

            def traced(*tensors: Tensor) -> Any:
                given = iter(tensors)
                return step(self, *(next(given) if _is_data(value) else value for value in arguments))

            specs = [tf.TensorSpec((None, *value.shape[1:]) if value.ndim else (), value.dtype) for value in data]
            self._compiled[key] = tf.function(traced, autograph=False).get_concrete_function(*specs)
        size = max(4, 1 << (count - 1).bit_length()) if self._compiles_each_size else max(count, LEAST_BATCH)
        if size > count > 0:
            rows = np.resize(np.arange(count), size)
            data = [value[rows] if value.ndim else value for value in data]
        results = self._compiled[key](*map(tf.constant, data))
        return tf.nest.map_structure(lambda values: np.array(values)[:count], results)

    def count(self, forward: int, backward: int = 0) -> None:
        self.passes += len(self.models) * np.array([forward, backward])

    def batches(self, count: int) -> Iterator[slice]:
        return (slice(start, start + self.batch_size) for start in range(0, count, self.batch_size))

    def predict(self, images: Array) -> Array:
        if not len(images):
            return np.zeros((0, len(self.models), self.classes), np.float32)
        self.count(len(images))
        return np.concatenate([self.run(Targets.logits, images[part]) for part in self.batches(len(images))])

    def fooled(self, images: Array, labels: Array) -> Array:
        return is_wrong(self.predict(images), labels)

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
def _examined(key: _ByIdentity, image_shape: tuple[int, ...]) -> Examined:
    return examine(key.model, image_shape)


@lru_cache(maxsize=64)
def _cached_targets(models: tuple[_ByIdentity, ...], image_shape: tuple[int, ...]) -> Targets:
    return Targets([key.model for key in models], image_shape)


def examined(model: Model, image_shape: tuple[int, ...]) -> Examined:
    return _examined(_ByIdentity(model), image_shape)


def targets_of(models: Sequence[Model], image_shape: tuple[int, ...]) -> Targets:
    """The same models give the same object, so that repeated calls reuse its graphs."""
    return _cached_targets(tuple(map(_ByIdentity, models)), tuple(image_shape))


def prepare(models: Sequence[Model], images: Any, labels: Any) -> tuple[Targets, Array, Array]:
    """Check an attack's arguments, before any work is done."""
    if not isinstance(models, Sequence) or not models or not all(map(callable, models)):
        raise InputError("models must be a non-empty list of callables that give logits")
    images = np.asarray(images, np.float32)
    if images.ndim < 2 or not ((images >= 0) & (images <= 1)).all():
        raise InputError("images must be a batch with every value in [0, 1]")
    targets = targets_of(models, images.shape[1:])
    return targets, images, as_labels(np.asarray(labels), len(images), "labels", targets.classes)


def is_wrong(logits: Array, labels: Array) -> Array:
    """Shaped (image, target). An answer that is not a number is no right answer."""
    return (logits.argmax(-1) != labels[:, None]) | np.isnan(logits).any(-1)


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


def flat(images: Array) -> Array:
    return images.reshape(len(images), int(np.prod(images.shape[1:])))


def usable(slopes: Array, points: Array) -> Array:
    """Gradients without the pixels that a step downhill would push out of [0, 1]."""
    return slopes * np.where(slopes > 0, points > 0, points < 1)


def _is_data(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)
