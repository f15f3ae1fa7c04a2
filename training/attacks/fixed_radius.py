"""FGS and PGD: raise the targets' mean cross-entropy within a radius."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.errors import InputError
from planner.files import Array

from ..backend import Tensor, tf
from ..threat import Norm, Threat, norm_named
from .descent import Position, descend
from .targets import Model, Targets, gradient, prepare, split_logits


def fgs(models: Sequence[Model], images: Any, labels: Any, *, epsilon: float = 1.5, norm: str = "l2") -> Array:
    """One step of length `epsilon` along the averaged gradient (the paper's equation 1)."""
    return pgd(models, images, labels, epsilon=epsilon, step_size=epsilon, steps=1, norm=norm)


def pgd(
    models: Sequence[Model],
    images: Any,
    labels: Any,
    *,
    epsilon: float = 0.25,
    step_size: float = 0.01,
    steps: int = 60,
    norm: str = "l2",
) -> Array:
    """`steps` steps of length `step_size`, each projected into the ball of radius `epsilon`."""
    if not (epsilon >= 0 and step_size >= 0 and steps >= 1):
        raise InputError("epsilon and step_size must be 0 or more, and steps 1 or more")
    options = norm_named(norm), np.float32(epsilon), np.float32(step_size), np.int32(steps)
    targets, images, labels = prepare(models, images, labels)
    targets.count(steps * len(images), steps * len(images))
    return targets.in_batches(lambda x, y: targets.run(_attack, x, y, *options), images, labels)


def _attack(
    targets: Targets, images: Tensor, labels: Tensor, norm: Norm, radius: Tensor, size: Tensor, steps: Tensor
) -> Tensor:
    def slope_at(_: Tensor, at: Position) -> tuple[Tensor, Any]:
        with tf.GradientTape() as tape:
            tape.watch(at.points)
            safety = -steady_loss(labels, targets.logits(at.points))
        return gradient(tape, safety, at.points), ()

    # The paper's PGD, like CleverHans's, pushes against the walls of [0, 1].
    threat = Threat(norm, radius)
    return descend(slope_at, lambda _: size, images, threat, Position(images), steps, along_walls=False).points


def steady_loss(labels: Tensor, logits: Tensor) -> Tensor:
    """A loss whose gradient points where the mean cross-entropy's does, but never underflows.

    Cross-entropy is softplus(odds), where odds is the log-odds of a wrong answer. Its gradient is
    sigmoid(odds) times that of odds, so rescaling those weights to sum to 1 keeps the direction.
    """
    true, others = split_logits(logits, labels)
    odds = tf.reduce_sum(tf.stop_gradient(tf.nn.softmax(others)) * others, -1) - true
    if logits.shape[1] == 1:
        return odds[:, 0]
    weights = tf.nn.softmax(tf.math.log_sigmoid(tf.reduce_logsumexp(others, -1) - true))
    return tf.reduce_sum(tf.stop_gradient(weights) * odds, -1)
