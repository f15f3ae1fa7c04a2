"""Training on the examples of a brief attack."""

import math
from typing import Any, ClassVar

import numpy as np

from planner.files import Array

from ...attacks.targets import examined
from ...attacks.training_examples import forgiving_loss, perturb
from ...backend import Tensor, keras, tf
from ...certificates import Certificate
from ...threat import Threat
from ..workshop import Workshop
from .method import Method, Moment, Pace
from .muon import Muon
from .silu import compile_silu_gradients

_RAMP_STEPS = 200
# One attack step does for a radius that moves each pixel by less than this. A network learns to defeat a longer one.
_SMALL_CHANGE, _SMALL_CHANGE_FROM_NOISE = 0.02, 0.05
# After so many epochs, a network has begun to learn its images and its attack by heart.
_MANY_EPOCHS = 40


class Adversarial(Method):
    certificate: ClassVar[Certificate | None] = None
    is_float32, passes, manner = False, 6, "on adversarial examples"

    def __init__(self, model: Any, workshop: Workshop, *, weight_decay: float, is_inherited: bool) -> None:
        self._model, self._norm, self._values = model, workshop.threat.norm, math.prod(workshop.shape)
        # An even change to a block of pixels is the shortest that moves its mean so far.
        self._shrinking = self._norm.lengths(np.ones(math.prod(model.input_shape[1:]))) / self._norm.lengths(
            np.ones(self._values)
        )
        compile_silu_gradients(model)
        # A user's network may hide its gradient.
        self._target = examined(model, workshop.shape).model if is_inherited else model
        dtype = keras.DTypePolicy(workshop.precision).compute_dtype
        self._optimizer = Muon(model.trainable_variables, weight_decay, dtype)
        self.variables = self._optimizer.variables

    def schedule(self, moment: Moment) -> list[float]:
        change = moment.radius / self._norm.lengths(np.ones(self._values))
        small = _SMALL_CHANGE_FROM_NOISE if self._norm.trains_from_noise else _SMALL_CHANGE
        # A cooldown keeps its trunk's attack, so that its time can be foreseen.
        attack_steps = 1 + int(change > small) + (moment.epochs > _MANY_EPOCHS)
        ramp = min(1, 0.3 + moment.number / _RAMP_STEPS) if moment.cooled is None else 1
        return [ramp * moment.radius * float(self._shrinking), attack_steps]

    def step(self, images: Tensor, labels: Tensor, at: Pace) -> None:
        radius, attack_steps = at.schedule
        examples = perturb(self._target, images, labels, Threat(self._norm, radius), tf.cast(attack_steps, tf.int32))
        with tf.GradientTape() as tape:
            logits = self._model(examples, training=True)
            loss = forgiving_loss(logits, labels if at.soft_labels is None else at.soft_labels, at.forgiveness)
        self._optimizer.apply(tape.gradient(loss, self._model.trainable_variables), at.rate, at.number)

    def deployed(self, weights: list[Array]) -> list[Array]:
        return weights
