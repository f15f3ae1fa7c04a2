"""Training on interval bounds. It only steers: proofs come from `certificates`, and trust nothing here."""

from typing import Any, ClassVar

from planner.files import Array

from ...attacks.training_examples import forgiving_loss
from ...backend import Tensor, tf
from ...certificates import Certificate, interval_radii
from ...models.networks import layers, stages_of
from ..workshop import Workshop
from .method import Method, Moment, Pace
from .muon import Muon

_RAMP_STEPS = 400
_SHARPNESS = 2.0
# Of the loss at the box's centre, which fades as the radius grows. Without it, a network soon gives one answer.
_CENTRE_SHARE, _LEAST_CENTRE_SHARE = 0.5, 0.01


class IntervalBounds(Method):
    """For a chain of convolutions and dense layers with ReLU."""

    certificate: ClassVar[Certificate | None] = staticmethod(interval_radii)
    is_float32, passes, manner = True, 6, "on interval bounds"

    def __init__(self, model: Any, workshop: Workshop, *, weight_decay: float, is_inherited: bool) -> None:
        self._trained, (*self._hidden, self._last) = model.trainable_variables, stages_of(model)
        self._optimizer = Muon(self._trained, weight_decay, "float32")
        self.variables = self._optimizer.variables

    def schedule(self, moment: Moment) -> list[float]:
        ramp = min(1, max(moment.number / _RAMP_STEPS, 2 * (moment.cooled or 0))) ** 2
        return [ramp * moment.radius, _CENTRE_SHARE * (1 - ramp) + _LEAST_CENTRE_SHARE]

    def step(self, images: Tensor, labels: Tensor, at: Pace) -> None:
        radius, centre_share = at.schedule
        with tf.GradientTape() as tape:
            low, high = tf.maximum(images - radius, 0), tf.minimum(images + radius, 1)
            centre, spread = (high + low) / 2, (high - low) / 2
            for layer in self._hidden:
                centre, spread = _through(layer, centre, spread)
            logits, kernel = self._last(centre), self._last.kernel.value
            apart = tf.abs(kernel - tf.gather(tf.transpose(kernel), labels)[:, :, None])
            worst = logits + tf.einsum("iu,iuc->ic", spread, apart)
            loss = forgiving_loss(_SHARPNESS * worst, labels, at.forgiveness)
            loss += centre_share * forgiving_loss(_SHARPNESS * logits, labels, 0)
        self._optimizer.apply(tape.gradient(loss, self._trained), at.rate, at.number)

    def deployed(self, weights: list[Array]) -> list[Array]:
        return weights


def _through(layer: Any, centre: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
    if isinstance(layer, layers.Rescaling):
        return layer(centre), abs(layer.scale) * spread
    if not isinstance(layer, layers.Conv2D | layers.Dense):  # It averages or rearranges.
        return layer(centre), layer(spread)
    product = layer.convolution_op if isinstance(layer, layers.Conv2D) else tf.matmul
    # Halved here, where it costs least, for the means below.
    kernel = layer.kernel.value / 2
    centre, spread = tf.nn.bias_add(product(centre, kernel), layer.bias.value / 2), product(spread, tf.abs(kernel))
    low, high = tf.nn.relu(centre - spread), tf.nn.relu(centre + spread)
    return high + low, high - low
