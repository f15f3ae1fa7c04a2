"""ARC, the attack on randomised ensembles of Dbouk and Shanbhag (2022), for the L2 norm.

Each round builds a local step of fixed length, one member at a time, likeliest first. The step
turns towards the member's nearest linearised boundary just far enough to cross it, and the turn is
kept if the mix's expected accuracy does not rise.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from planner.files import Array
from planner.training.backend import tf

from .subjects import lengths


def per_image(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def expected_accuracy(models: Sequence[Any], shares: Sequence[float], images: Array, labels: Array) -> Array:
    return sum(share * (np.argmax(model(images), 1) == labels) for model, share in zip(models, shares, strict=True))


def arc(models: Sequence[Any], shares: Sequence[float], images: Array, labels: Array, radius: float) -> Array:
    step, margin = radius / 4, 0.05 * radius / 4
    boundaries = [_nearest_boundary(model) for model in models]

    def projected(shift: Array) -> Array:
        return np.clip(images + shift * per_image(radius / np.maximum(lengths(shift), radius), shift), 0, 1) - images

    def accuracy(shift: Array) -> Array:
        return expected_accuracy(models, shares, images + projected(shift), labels)

    shift = np.zeros_like(images)
    for _ in range(20):
        local = np.zeros_like(images)
        held = accuracy(shift)
        for position, member in enumerate(np.argsort(shares)[::-1]):
            towards, distance = (values.numpy() for values in boundaries[member](images + shift, labels))
            along = (towards * local).sum((1, 2, 3))
            needed = step / np.maximum(step - distance, 1e-9) * np.abs(distance - along) + margin
            weight = np.where((distance >= step) | (position == 0), step, needed)
            turned = local + per_image(weight, local) * towards
            turned *= per_image(step / np.maximum(lengths(turned), 1e-12), turned)
            now = accuracy(shift + turned)
            local, held = np.where(per_image(now <= held, local), turned, local), np.minimum(now, held)
        shift = projected(shift + local)
    return images + shift


def _nearest_boundary(model: Any) -> Callable[[Array, Array], Any]:
    """The unit direction across the boundary nearest to the true class, and its distance."""

    @tf.function
    def nearest(images: Any, labels: Any) -> Any:
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(images)
            logits = model(images)
            leads = tf.unstack(logits - tf.gather(logits, labels, batch_dims=1)[:, None], axis=1)
        slopes = tf.stack([tape.gradient(lead, images) for lead in leads], 1)
        steepness = tf.sqrt(tf.reduce_sum(slopes**2, (2, 3, 4)))
        distances = tf.where(steepness > 0, -tf.stack(leads, 1) / steepness, 1e9)
        slope = tf.gather(slopes, tf.argmin(distances, 1), batch_dims=1)
        return tf.math.l2_normalize(slope, (1, 2, 3)), tf.nn.relu(tf.reduce_min(distances, 1))

    return nearest
