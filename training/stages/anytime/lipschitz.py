"""Training networks that stretch no distance in L2. It only steers: proofs trust nothing here."""

from typing import Any, ClassVar

import numpy as np

from planner.files import Array

from ...attacks.training_examples import forgiving_loss
from ...backend import Tensor, tf
from ...certificates import Certificate, lipschitz_radii
from ...models.networks import layers, stages_of
from ..workshop import Workshop
from .method import Method, Moment, Pace
from .muon import OrthogonalMuon

_RAMP_STEPS = 200
_SAMPLE_VALUES, _LEAST_SAMPLE = 2000 * 32 * 32 * 3, 256
_MOST_PATCHES = 20_000
# Margins are judged on this scale, in L2. A cooldown lowers it to a share, which spends more on the nearest misses.
_TEMPERATURE, _LAST_TEMPERATURE_SHARE = 0.42, 0.4
_LARGEST_USUAL_RADIUS = 1.5


class Lipschitz(Method):
    """For a chain of orthogonal layers on patches that do not overlap, with folds between them.

    A layer that is not trainable projects on principal components. The last has columns of length 1.
    """

    certificate: ClassVar[Certificate | None] = staticmethod(lipschitz_radii)
    is_float32, passes, manner = True, 4, "on proved margins"
    plain_share = 0.03
    """Of the plain loss, without which a class that is once given up never comes back."""

    def __init__(self, model: Any, workshop: Workshop, *, weight_decay: float, is_inherited: bool) -> None:
        self._model, (*self._hidden, self._last) = model, stages_of(model)
        self._trained = model.trainable_variables
        self._orthogonal = {id(layer.kernel) for layer in self._hidden if layer.trainable_weights}
        self._optimizer = OrthogonalMuon(self._trained, self._orthogonal)
        self.variables = self._optimizer.variables
        count = max(_LEAST_SAMPLE, _SAMPLE_VALUES // int(np.prod(workshop.shape)))
        values, random = tf.constant(np.float32(workshop.pixels[:count] / 255)), np.random.default_rng(0)
        for layer in self._hidden:
            if hasattr(layer, "kernel"):
                _start_on_principal_axes(layer, values, random)
            values = layer(values)

    def schedule(self, moment: Moment) -> list[float]:
        ramp = min(1, 0.3 + moment.number / _RAMP_STEPS) if moment.cooled is None else 1
        temperature = _TEMPERATURE * max(1, moment.radius / _LARGEST_USUAL_RADIUS)
        return [ramp * moment.radius, temperature * (1 - (1 - _LAST_TEMPERATURE_SHARE) * (moment.cooled or 0))]

    def step(self, images: Tensor, labels: Tensor, at: Pace) -> None:
        with tf.GradientTape() as tape:
            # Two halves side by side keep both cores busy between these small products.
            sizes = [labels.shape[0] // 2, -1]
            loss = sum(map(self._loss, tf.split(images, sizes), tf.split(labels, sizes), [at] * 2, strict=True))
        self._optimizer.apply(tape.gradient(loss, self._trained), at.rate, at.number)

    def _loss(self, values: Tensor, labels: Tensor, at: Pace) -> Tensor:
        radius, temperature = at.schedule
        for layer in self._hidden:
            values = _through(layer, values)
        columns = tf.math.l2_normalize(self._last.kernel.value, 0)
        cosines = tf.matmul(tf.gather(columns, labels, axis=1), columns, transpose_a=True)
        logits, apart = values @ columns + self._last.bias.value, tf.sqrt(tf.maximum(2 - 2 * cosines, 1e-5))
        loss = forgiving_loss((logits + radius * apart) / temperature, labels, at.forgiveness)
        return loss + self.plain_share * forgiving_loss(logits / temperature, labels, 0)

    def deployed(self, weights: list[Array]) -> list[Array]:
        """An average of orthogonal matrices is not quite orthogonal, and every excess would shorten the radii."""

        def settled(variable: Any, values: Array) -> Array:
            if id(variable) in self._orthogonal:
                left, _, right = np.linalg.svd(values.reshape(-1, values.shape[-1]).astype(float), full_matrices=False)
                return (left @ right).reshape(values.shape).astype(np.float32)
            return values / np.linalg.norm(values, axis=0) if variable is self._last.kernel else values

        return list(map(settled, self._model.weights, weights, strict=True))


def _through(layer: Any, values: Tensor) -> Tensor:
    """As the layer does it, but quicker to differentiate on a CPU."""
    if isinstance(layer, layers.PReLU):
        return values * tf.stop_gradient(tf.where(values < 0, layer.alpha, 1))
    if not isinstance(layer, layers.Conv2D):
        return layer(values)
    patches = _as_patches(layer, values)
    rows, matrix = tf.reshape(patches, (-1, patches.shape[-1])), tf.reshape(layer.kernel, (-1, layer.filters))
    return tf.reshape(tf.nn.bias_add(rows @ matrix, layer.bias), (*patches.shape[:-1], layer.filters))


def _as_patches(layer: Any, values: Tensor) -> Tensor:
    if not isinstance(layer, layers.Conv2D):
        return values
    side = layer.strides[0]
    margins = [(0, 0), *((-size % side // 2, (-size % side + 1) // 2) for size in values.shape[1:3]), (0, 0)]
    return tf.nn.space_to_depth(tf.pad(values, margins) if any(map(any, margins)) else values, side)


def _start_on_principal_axes(layer: Any, values: Tensor, random: np.random.Generator) -> None:
    """Orthogonal, keeping as much of the images' spread as the layer has room for, and centred."""
    values = _as_patches(layer, values)
    rows, units = np.reshape(values, (-1, values.shape[-1])), layer.kernel.shape[-1]
    rows = rows[random.permutation(len(rows))[:_MOST_PATCHES]]
    mean, size = rows.mean(0), rows.shape[1]
    axes = np.linalg.eigh((rows - mean).T @ (rows - mean))[1][:, -units:] if size > units else np.eye(size, units)
    if layer.trainable:  # Turned at random, so that every fold gets its share.
        axes = axes @ np.linalg.qr(random.standard_normal((units, units)))[0]
    layer.set_weights([axes.reshape(layer.kernel.shape), -mean @ axes])
