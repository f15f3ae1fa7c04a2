"""DeepFool (the paper's equations 6 to 8), on the averaged gradients of a target set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.files import Array

from ..backend import Tensor, tf
from .targets import Model, Targets, gradient, prepare

# Carries an image across a boundary that it has reached exactly.
_NUDGE = 1e-4
# Each boundary costs a backward pass, so between full surveys only the nearest few are followed.
_SURVEY_EVERY, _FOLLOWED = 10, 3


def deepfool(
    models: Sequence[Model], images: Any, labels: Any, *, steps: int = 50, overshoot: float = 0.02, candidates: int = 10
) -> Array:
    """Step to the nearest linearised boundary until every target is fooled.

    Logits and gradients are averaged over the targets that still stand. The boundaries surveyed
    are those of the `candidates` likeliest classes. An image retires as soon as it is done.
    """
    targets, images, labels = prepare(models, images, labels)
    logits = targets.predict(images).mean(1)
    logits[np.arange(len(labels)), labels] = -np.inf
    rivals = np.argsort(-logits, 1)[:, : max(1, min(candidates, logits.shape[1]) - 1)].astype(np.int32)
    result, shifts = images.copy(), np.zeros_like(images)
    active = np.arange(len(images))
    for number in range(steps):
        standing = ~targets.fooled(result[active], labels[active])
        active, standing = active[standing.any(1)], standing[standing.any(1)]
        if not len(active):
            break
        width = rivals.shape[1] if number % _SURVEY_EVERY == 0 else min(_FOLLOWED, rivals.shape[1])
        targets.count(len(active), width * len(active))
        for part in targets.batches(len(active)):
            batch = active[part]
            tried = rivals[batch, :width]
            step, distances = targets.run(_step, result[batch], labels[batch], standing[part], tried)
            rivals[batch, :width] = np.take_along_axis(tried, np.argsort(distances, 1), 1)
            shifts[batch] += step
            result[batch] = np.clip(images[batch] + (1 + overshoot) * shifts[batch], 0, 1)
    return result


def _step(targets: Targets, images: Tensor, labels: Tensor, standing: Tensor, rivals: Tensor) -> Any:
    """The step to the nearest of the rivals' boundaries, and the distance to each."""
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(images)
        shares = tf.linalg.normalize(tf.cast(standing, tf.float32), 1, axis=1)[0]
        mean = tf.reduce_sum(targets.logits(images) * shares[..., None], 1)

    def boundary(rival: Tensor) -> tuple[Tensor, Tensor]:
        difference = tf.one_hot(rival, mean.shape[-1]) - tf.one_hot(labels, mean.shape[-1])
        slope = tf.reshape(gradient(tape, mean, images, difference), (tf.shape(images)[0], -1))
        return slope, tf.abs(tf.reduce_sum(mean * difference, 1))

    slopes, gaps = tf.map_fn(boundary, tf.transpose(rivals), fn_output_signature=(tf.float32, tf.float32))
    steepness = tf.norm(slopes, axis=-1)
    distances = tf.where(steepness > 0, gaps / steepness, np.inf)
    nearest = tf.stack([tf.argmin(distances, output_type=tf.int32), tf.range(tf.shape(images)[0])], 1)
    stretch = tf.math.divide_no_nan(tf.math.divide_no_nan(gaps, steepness) + _NUDGE, steepness)
    step = tf.gather_nd(stretch, nearest)[:, None] * tf.gather_nd(slopes, nearest)
    return tf.reshape(step, tf.shape(images)), tf.transpose(distances)
