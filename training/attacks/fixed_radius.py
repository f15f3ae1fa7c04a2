"""FGS and PGD, on CleverHans: raise the targets' mean cross-entropy within an L2 radius."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.errors import InputError
from planner.files import Array

from ..backend import tf
from .targets import Model, Targets, Tensor, prepare, split_logits

# isort: split
from cleverhans.tf2.attacks.fast_gradient_method import fast_gradient_method
from cleverhans.tf2.utils import clip_eta


def fgs(models: Sequence[Model], images: Any, labels: Any, *, epsilon: float = 1.5) -> Array:
    """One step of L2 length `epsilon` along the averaged gradient (the paper's equation 1)."""
    return pgd(models, images, labels, epsilon=epsilon, step_size=epsilon, steps=1)


def pgd(
    models: Sequence[Model],
    images: Any,
    labels: Any,
    *,
    epsilon: float = 0.25,
    step_size: float = 0.01,
    steps: int = 60,
) -> Array:
    """`steps` steps of L2 length `step_size`, each projected into the ball of radius `epsilon`."""
    if not (epsilon >= 0 and step_size >= 0 and steps >= 1):
        raise InputError("epsilon and step_size must be 0 or more, and steps 1 or more")
    targets, images, labels = prepare(models, images, labels)
    targets.count(steps * len(images), steps * len(images))
    options = np.float32(epsilon), np.float32(step_size), np.int32(steps)
    return targets.in_batches(lambda x, y: targets.run(_descend, x, y, *options), images, labels)


def _descend(
    targets: Targets, images: Tensor, labels: Tensor, epsilon: Tensor, step_size: Tensor, steps: Tensor
) -> Tensor:
    """CleverHans's PGD iteration, in a graph loop where its own driver has a Python one."""

    def model(inputs: Tensor) -> Tensor:
        return targets.logits(_with_unit_gradient(inputs))

    def step(done: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
        moved = fast_gradient_method(model, current, step_size, 2, steady_loss, 0.0, 1.0, labels)
        projected = tf.clip_by_value(images + clip_eta(moved - images, 2, epsilon), 0.0, 1.0)
        return done + 1, tf.ensure_shape(projected, images.shape)

    return tf.while_loop(lambda done, _: done < steps, step, (0, images))[1]


def steady_loss(labels: Tensor, logits: Tensor) -> Tensor:
    """A loss whose gradient points where the mean cross-entropy's does, but never underflows.

    Cross-entropy is softplus(odds), where odds is the log-odds of a wrong answer. Its gradient is
    sigmoid(odds) times that of odds, so rescaling those weights to sum to 1 keeps the direction.
    """
    true, others = split_logits(logits, labels)
    odds = tf.reduce_logsumexp(others, -1) - true
    return tf.reduce_sum(tf.stop_gradient(tf.nn.softmax(tf.math.log_sigmoid(odds))) * odds, -1)


@tf.custom_gradient
def _with_unit_gradient(images: Tensor) -> Any:
    """CleverHans floors the squared gradient norm at 1e-12, which shortens steps on flat models."""

    def rescale(slope: Tensor) -> Tensor:
        largest = tf.reduce_max(tf.abs(slope), list(range(1, len(images.shape))), keepdims=True)
        return tf.math.divide_no_nan(slope, largest)

    return tf.identity(images), rescale
