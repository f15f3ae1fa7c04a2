"""Descending the targets' margin within a radius: the search behind evaluation, and behind tight distances."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.files import Array

from ..backend import Tensor, tf
from ..effort import Effort
from ..threat import Norm, Threat
from .boundary import margin_and_gradient, rival_weights
from .descent import Position, descend
from .targets import Targets, flat, gradient, targets_of

# Steps between two looks at which images have fallen.
_WINDOW = 10
# Of the margins of a set, those within about this many steps of the largest are descended together.
_SOFTNESS = 0.15


class Descent:
    """One batch on its way down. `rivals` has a wrong class for each image and target.

    An image's margin is the largest of its targets', so it is below zero when all are fooled.
    """

    def __init__(
        self, targets: Targets, images: Array, labels: Array, rivals: Array, norm: Norm, effort: Effort, seed: int
    ) -> None:
        self.targets, self.norm, self.effort, self.seed = targets, norm, effort, seed
        self.images, self.labels, self.rivals = images, labels, rivals
        self.points, self.heading = images.copy(), np.zeros_like(images)
        self.scales = self._scales()
        self.done = 0

    @property
    def is_over(self) -> bool:
        return self.done >= self.effort.steps

    def advance(self, rows: Array, radii: Array, steps: int = _WINDOW) -> tuple[Array, Array]:
        """Some steps for these images. Returns the lowest point on the way, and its margin."""
        effort, steps = self.effort, min(steps, self.effort.steps - self.done)
        # Each new batch size costs TensorFlow fresh kernels, so the few sizes at the end of a search are rounded up.
        count, rows = len(rows), np.resize(rows, -(-len(rows) // 4) * 4)
        batch = (values[rows] for values in (self.images, self.labels, self.rivals, self.scales))
        lengths = np.array([effort.first_step, effort.last_step, effort.momentum, effort.jitter], np.float32)
        counts = np.array([self.seed, self.done, steps, effort.steps, effort.from_noise, effort.queries], np.int32)
        radii = np.resize(radii, len(rows)).astype(np.float32).reshape(-1, *[1] * (self.images.ndim - 1))
        state = self.points[rows], self.heading[rows]
        self.points[rows], self.heading[rows], lowest, margins = self.targets.run(
            _window, *batch, radii, *state, self.norm, bool(effort.queries), *lengths, *counts
        )
        self.targets.count(len(rows) * (steps * (effort.queries or 1) + 1), 0 if effort.queries else len(rows) * steps)
        self.done += steps
        return lowest[:count], margins[:count]

    def margins_at_start(self) -> Array:
        self.targets.count(len(self.images))
        return self.targets.run(_largest_margin, self.images, self.labels, self.rivals, self.scales)

    def _scales(self) -> Array:
        """They turn the margins of a set into distances, which can be compared."""
        if len(self.targets.models) == 1:
            return np.ones(self.rivals.shape, np.float32)
        alone = (targets_of([model], self.targets.image_shape) for model in self.targets.models)
        found = (t.run(margin_and_gradient, self.images, self.labels, self.rivals[:, n]) for n, t in enumerate(alone))
        self.targets.count(len(self.images), len(self.images))
        return 1 / np.maximum(np.stack([self.norm.steepness(flat(slope)) for *_, slope in found], 1), 1e-6)


def _margins(targets: Targets, logits: Tensor, labels: Tensor, rivals: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
    """Per image and target, less what may be a rounding error; and their weights on the logits."""
    weights = rival_weights(logits, labels, rivals)
    return (tf.reduce_sum(weights * logits, -1) + 2 * targets.tolerance) * scales, weights * scales[..., None]


def _largest_margin(targets: Targets, images: Tensor, *aim: Tensor) -> Tensor:
    return tf.reduce_max(_margins(targets, targets.logits(images), *aim)[0], 1)


def _window(
    targets: Targets, images: Tensor, labels: Tensor, rivals: Tensor, scales: Tensor, radii: Tensor, *rest: Any
) -> list[Tensor]:
    points, heading, norm, is_blind, first, last, momentum, jitter, seed, done, steps, total, from_noise, queries = rest
    threat, aim = Threat(norm, radii), (labels, rivals, scales)

    def progress(number: Tensor) -> Tensor:
        return tf.cast((done + number) / (total - 1), tf.float32)

    def size_at(number: Tensor) -> Tensor:
        return radii * first * (last / first) ** progress(number)

    def lower(notes: tuple[Tensor, Tensor], points: Tensor, margins: Tensor) -> tuple[Tensor, Tensor]:
        # Choosing whole rows, which is several times as fast as broadcasting the choice.
        is_lower = margins < notes[1]
        return tf.compat.v1.where(is_lower, points, notes[0]), tf.where(is_lower, margins, notes[1])

    def slope_at(number: Tensor, at: Position) -> tuple[Tensor, Any]:
        draw = [seed, done + number]
        if is_blind:
            return _estimated_slope(targets, at.points, aim, threat, queries, draw), at.notes
        # The last quarter is exact, since only a point within the radius counts.
        spread = jitter * tf.nn.relu(1 - 4 / 3 * progress(number))
        probes = tf.cond(
            spread > 0,
            lambda: tf.clip_by_value(at.points + spread * threat.random_shift(images, draw), 0.0, 1.0),
            lambda: at.points,
        )
        with tf.GradientTape() as tape:
            tape.watch(probes)
            logits = targets.logits(probes)
        margins, weights = _margins(targets, logits, *aim)
        if len(targets.models) > 1:
            weights *= tf.nn.softmax(margins / (_SOFTNESS * tf.reshape(size_at(number), (-1, 1))))[..., None]
        margin = tf.where(spread > 0, np.inf, tf.reduce_max(margins, 1))
        return gradient(tape, logits, probes, weights), lower(at.notes, probes, margin)

    points = tf.cond(
        (from_noise > 0) & (done == 0),
        lambda: threat.random_start(images, [seed, -1]),
        lambda: threat.project(points, images),
    )
    start = Position(points, heading, (images, scales[:, 0] + np.inf))
    end = descend(slope_at, size_at, images, threat, start, steps, momentum=momentum)
    return [end.points, end.heading, *lower(end.notes, end.points, _largest_margin(targets, end.points, *aim))]


def _estimated_slope(
    targets: Targets, points: Tensor, aim: Sequence[Tensor], threat: Threat, queries: Tensor, seed: list[Tensor]
) -> Tensor:
    """From the margins at noisy copies. The noise is as long as the radius, so it spans steps and plateaus."""
    height, width, channels = points.shape[1:]
    # In blocks, since a few answers can tell only a few directions apart.
    side = math.ceil(max(height, width) / 32) * (1 + seed[1] % 3)
    coarse = tf.stack([queries * tf.shape(points)[0], height // side + 2, width // side + 2, channels])
    blocks = tf.image.resize(tf.random.stateless_normal(coarse, seed), coarse[1:3] * side, "nearest")
    top, left = tf.unstack(tf.random.stateless_uniform([2], seed, 0, side, tf.int32))
    noise = tf.reshape(blocks[:, top : top + height, left : left + width], (-1, height, width, channels))
    shifts = tf.reshape(threat.steepest(noise), (queries, -1, height, width, channels))
    copies = tf.reshape(tf.clip_by_value(points + threat.radius * shifts, 0.0, 1.0), tf.shape(noise))
    repeated = (tf.tile(values, [queries, *[1] * (len(values.shape) - 1)]) for values in aim)
    margins = tf.reshape(_largest_margin(targets, tf.ensure_shape(copies, noise.shape), *repeated), (queries, -1))
    slope = tf.einsum("qi,qihwc->ihwc", margins - tf.reduce_mean(margins, 0), shifts)
    return tf.where(tf.math.is_finite(slope), slope, 0.0)
