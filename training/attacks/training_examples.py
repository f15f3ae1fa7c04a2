"""The brief attack and the loss of adversarial training."""

from typing import Any

from ..backend import Tensor, tf
from ..models.gradients import call
from ..threat import Threat
from .descent import Position, descend
from .fixed_radius import steady_loss

_RIVAL_NOISE = 2.0


def perturb(model: Any, images: Tensor, labels: Tensor, threat: Threat, steps: int | Tensor) -> Tensor:
    """PGD for very few steps, of which the first spans the radius."""
    # From the batch, so that a resumed run draws the same.
    seed = [tf.reduce_sum(labels * tf.range(tf.size(labels))), tf.math.count_nonzero(images > 0.5, dtype=tf.int32)]

    def slope_at(step: int | Tensor, at: Position) -> tuple[Tensor, Any]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(at.points)
            logits = tf.cast(call(model, at.points), tf.float32)
            logits += tf.cast(tf.equal(step, 0), tf.float32) * _rival_noise(logits, seed)
            safety = -steady_loss(labels, logits[:, None])
        return tape.gradient(safety, at.points), ()

    def size_at(step: int | Tensor) -> Tensor:
        return threat.radius / (1 + 0.2 * tf.cast(step, tf.float32))

    start = threat.training_start(images, seed[::-1])
    # Around the noisy start, as in N-FGSM (de Jorge et al., 2022): a network learns to defeat one projected step.
    centre = images if start is images else tf.cond(tf.equal(steps, 1), lambda: start, lambda: images)
    return descend(slope_at, size_at, centre, threat, Position(start), steps).points


def forgiving_loss(logits: Tensor, labels: Tensor, forgiveness: float | Tensor) -> Tensor:
    """Generalised cross-entropy (Zhang and Sabuncu, 2018) spends less on images that cannot be saved.

    `labels` are class numbers, or a share for each class.
    """
    if len(labels.shape) > 1:
        surprise = tf.nn.softmax_cross_entropy_with_logits(labels, tf.cast(logits, tf.float32))
        surprise += tf.reduce_sum(tf.math.xlogy(labels, labels), 1)
    else:
        surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, tf.cast(logits, tf.float32))
    if not tf.is_tensor(forgiveness) and not forgiveness:
        return tf.reduce_mean(surprise)
    return tf.reduce_mean(1 - tf.exp(-forgiveness * surprise)) / forgiveness


def _rival_noise(logits: Tensor, seed: Tensor) -> Tensor:
    """Gumbel noise, which varies the wrong class aimed at. A network learns to guard only those that it meets."""
    return -_RIVAL_NOISE * tf.math.log(
        -tf.math.log(tf.random.stateless_uniform(tf.shape(logits), seed, 1e-6, 1 - 1e-6))
    )
