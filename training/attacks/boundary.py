"""The joint attack's search: walk along the targets' decision boundaries towards the original image."""

from collections.abc import Sequence

import numpy as np

from planner.files import Array

from ..backend import Tensor, tf
from ..threat import Norm
from .targets import Targets, flat, gradient, split_logits, usable

BEST_RIVAL = -1
# A walk that is this much longer than the best example, a third of the way in, will not catch up.
_HOPELESS = 1.15
_LAST_PULL = 0.05
# Gradients towards different classes seldom differ in length by more than this.
_STEEPNESS_SPREAD = 1.3


class BoundarySearch:
    """The shortest examples found so far that fool every target, for one batch of images.

    Points are flat images. Methods take `rows`, the images to work on.
    """

    def __init__(self, targets: Sequence[Targets], images: Array, labels: Array, norm: Norm) -> None:
        self.targets, self.norm = targets, norm
        self.originals, self.labels = flat(images), labels
        self.best = self.originals.copy()
        self.norms = np.full(len(images), np.inf, np.float32)
        self.settled = np.zeros(len(images), bool)
        """Images whose example is as short as one that a subset of the targets needs."""

    def offer(self, rows: Array, points: Array, *, were_found: bool = False) -> Array:
        """Keep those points that are the best yet. Returns which of them fool every target.

        Examples that an earlier search found lie just past the tolerance, and another batch may round them back.
        """
        fooling = np.ones(len(rows), bool)
        for target in self.targets:
            if fooling.any():
                logits = target.predict(self.as_images(points[fooling]))[:, 0]
                fooling[fooling] = _is_fooled(logits, self.labels[rows[fooling]], target.tolerance / (1 + were_found))
        self._keep(rows[fooling], points[fooling])
        return fooling

    def linearise(self, rows: Array, points: Array, rivals: Array) -> tuple[Array, Array, Array]:
        """Each target's margin over its rival class and that margin's gradient, and who fools all."""
        images, labels = self.as_images(points), self.labels[rows]
        results, fooling = [], np.ones(len(rows), bool)
        for index, target in enumerate(self.targets):
            results.append(target.run(margin_and_gradient, images, labels, rivals[:, index]))
            target.count(len(rows), len(rows))
            fooling &= _is_fooled(results[-1][0], labels, target.tolerance)
        self._keep(rows[fooling], points[fooling])
        margins = np.stack([margin for _, margin, _ in results], axis=1)
        return margins, np.stack([flat(slope) for _, _, slope in results], axis=1), fooling

    def survey(self, rows: Array, points: Array, width: int) -> tuple[Array, Array, Array]:
        """Each target's likeliest wrong classes, with the normals and limits of their linearised boundaries."""
        images, labels, found = self.as_images(points), self.labels[rows], []
        for target in self.targets:
            found.append(target.run(_survey_graph, images, labels, np.int32(width)))
            target.count(len(rows), found[-1][0].size)
        classes, margins, slopes = (np.stack(values, 1) for values in zip(*found, strict=True))
        normals, limits = self._half_spaces(points[:, None], margins, slopes)
        return classes, normals, limits

    def ranked_rivals(self, rows: Array) -> tuple[Array, Array]:
        """Wrong classes from likeliest to least likely, and the true logit's lead over each."""
        images = self.as_images(self.originals[rows])
        logits = np.concatenate([target.predict(images) for target in self.targets], axis=1)
        is_true = np.arange(logits.shape[-1]) == self.labels[rows, None, None]
        leads = np.where(is_true, np.inf, np.where(is_true, logits, 0).sum(-1, keepdims=True) - logits)
        return np.argsort(leads, -1)[..., :-1].astype(np.int32), np.sort(leads, -1)[..., :-1]

    def first_step(self, rows: Array, candidates: int) -> tuple[Array, Array]:
        """For a single target: choose the rival class by distance, and cross that boundary."""
        originals = self.originals[rows]
        ranked, leads = self.ranked_rivals(rows)
        rivals = ranked[..., 0].copy()
        margins, slopes, _ = self.linearise(rows, originals, rivals)
        steepest = self._usable_steepness(originals, slopes[:, 0])
        nearest = margins[:, 0] / steepest
        for rank in range(1, min(candidates, ranked.shape[-1])):
            # A gradient costs a pass. Skip rivals that could win only by being far steeper than any yet.
            worth = np.flatnonzero(leads[:, 0, rank] < _STEEPNESS_SPREAD * steepest * nearest)
            if not len(worth):
                break
            rival = ranked[worth, :, rank]
            margin, slope, _ = self.linearise(rows[worth], originals[worth], rival)
            steepness = self._usable_steepness(originals[worth], slope[:, 0])
            steepest[worth] = np.maximum(steepest[worth], steepness)
            distance = margin[:, 0] / steepness
            closer = distance < nearest[worth]
            won = worth[closer]
            nearest[won], rivals[won] = distance[closer], rival[closer]
            margins[won], slopes[won] = margin[closer], slope[closer]
        return self._project(originals, *self._half_spaces(originals, margins, slopes)), rivals

    def walk(self, rows: Array, points: Array, rivals: Array, steps: int, first_pull: float = 1.0) -> None:
        """Pull each point towards its original, then project it back across the linearised boundaries.

        The pull shrinks from step to step, which averages out the kinks of ReLU and pooling layers.
        """
        for number, pull in enumerate(np.geomspace(first_pull, _LAST_PULL, steps, dtype=np.float32)):
            if not len(rows):
                return
            margins, slopes, _ = self.linearise(rows, points, rivals)
            anchor = points - pull * (points - self.originals[rows])
            points = self._project(anchor, *self._half_spaces(points, margins, slopes))
            if number >= steps // 3:
                hopeful = self.norm.lengths(points - self.originals[rows]) < _HOPELESS * self.norms[rows]
                rows, points, rivals = rows[hopeful], points[hopeful], rivals[hopeful]
        if len(rows):
            self._land(rows, points, rivals)

    def _land(self, rows: Array, points: Array, rivals: Array) -> None:
        """Push the points that stopped just short over the boundaries, further at each try."""
        for overshoot in np.geomspace(0.002, 0.5, 9, dtype=np.float32):
            margins, slopes, fooling = self.linearise(rows, points, rivals)
            distance = self.norm.lengths(points - self.originals[rows])
            going = ~fooling & (distance < self.norms[rows])
            if not going.any():
                return
            rows, points, rivals = rows[going], points[going], rivals[going]
            normals, limits = self._half_spaces(points, margins[going], slopes[going])
            # In proportion to each boundary's own distance: where two nearly cancel, equal pushes would cost far more.
            reach = np.vecdot(normals, self.originals[rows, None]) - limits
            least = 5 * overshoot * np.maximum(distance[going], 0.1)[:, None] * normals.any(-1)
            points = self._project(points, normals, limits - overshoot * np.maximum(reach, least))
        self.offer(rows, points)

    def bisect(self, rows: Array, points: Array, halvings: int = 10, from_share: float = 0) -> None:
        """Shorten fooling points along the line to their originals. This needs no gradient."""
        near, far = (1 - from_share) * self.originals[rows] + from_share * points, points
        for _ in range(halvings):
            middle = (near + far) / 2
            fooling = self.offer(rows, middle)[:, None]
            near, far = np.where(fooling, near, middle), np.where(fooling, middle, far)

    def best_rivals(self, rows: Array) -> Array:
        """Rivals for a walk that follows whichever wrong class leads at each step."""
        return np.full((len(rows), len(self.targets)), BEST_RIVAL, np.int32)

    def as_images(self, points: Array) -> Array:
        return points.reshape(-1, *self.targets[0].image_shape)

    def _project(self, anchor: Array, normals: Array, limits: Array) -> Array:
        return self.norm.nearest_crossing(anchor, normals, limits, iterations=3 if len(self.targets) == 1 else 5)

    def _keep(self, rows: Array, points: Array) -> None:
        norms = self.norm.lengths(points - self.originals[rows])
        better = norms < self.norms[rows]
        self.best[rows[better]], self.norms[rows[better]] = points[better], norms[better]

    def _half_spaces(self, points: Array, margins: Array, slopes: Array) -> tuple[Array, Array]:
        """Where each linearised margin is spent: `normals @ point <= limits`."""
        steepness = self.norm.steepness(slopes)
        inverse = np.divide(1, steepness, out=np.zeros_like(steepness), where=steepness > 1e-18)
        normals = slopes * inverse[..., None]
        return normals, np.vecdot(normals, points[..., None, :]) - np.nan_to_num(margins) * inverse

    def _usable_steepness(self, points: Array, slopes: Array) -> Array:
        return np.maximum(self.norm.steepness(usable(slopes, points)), 1e-18)


def _is_fooled(logits: Array, labels: Array, tolerance: float) -> Array:
    return logits.max(1) - np.take_along_axis(logits, labels[:, None], 1)[:, 0] > tolerance


def _survey_graph(target: Targets, images: Tensor, labels: Tensor, width: Tensor) -> list[Tensor]:
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(images)
        logits = target.logits(images)
    true, others = (values[:, 0] for values in split_logits(logits, labels))
    rival_logits, rivals = tf.math.top_k(others, tf.minimum(width, others.shape[-1] - 1))

    def slope_towards(rival: Tensor) -> Tensor:
        weights = (tf.one_hot(labels, others.shape[-1]) - tf.one_hot(rival, others.shape[-1]))[:, None]
        return tf.reshape(gradient(tape, logits, images, weights), (tf.shape(images)[0], -1))

    slopes = tf.map_fn(slope_towards, tf.transpose(rivals), fn_output_signature=tf.float32)
    return [rivals, true[:, None] - rival_logits, tf.transpose(slopes, (1, 0, 2))]


def margin_and_gradient(target: Targets, images: Tensor, labels: Tensor, rivals: Tensor) -> list[Tensor]:
    """One target's logits, its margin over each image's rival, and that margin's gradient."""
    with tf.GradientTape() as tape:
        tape.watch(images)
        logits = target.logits(images)
    weights = rival_weights(logits, labels, rivals[:, None])
    return [logits[:, 0], tf.reduce_sum(weights * logits, (1, 2)), gradient(tape, logits, images, weights)]


def rival_weights(logits: Tensor, labels: Tensor, rivals: Tensor) -> Tensor:
    """1 on the true logit and -1 on the rival's, per image and target."""
    true, others = split_logits(logits, labels)
    leader = tf.argmax(others, -1, output_type=tf.int32)
    # Whichever class has already overtaken the true one is at least as good as the chosen rival.
    rivals = tf.where((rivals == BEST_RIVAL) | (tf.reduce_max(others, -1) > true), leader, rivals)
    return tf.one_hot(labels, others.shape[-1])[:, None] - tf.one_hot(rivals, others.shape[-1])
