"""The one projected descent, which serves PGD, the search at the radius and adversarial training."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..backend import Tensor, tf
from ..threat import Threat
from ..threat.norm import pixel_axes


class Position(NamedTuple):
    points: Tensor
    heading: Tensor = ()
    """The sum of earlier directions, for a descent with momentum."""
    notes: Any = ()
    """Tensors that the caller carries from step to step."""


def descend(
    slope_at: Callable[[Any, Position], tuple[Tensor, Any]],
    size_at: Callable[[Any], Any],
    images: Tensor,
    threat: Threat,
    start: Position,
    steps: int | Tensor,
    *,
    momentum: Tensor | None = None,
    along_walls: bool = True,
) -> Position:
    """Step against a gradient, and back into the threat. The callables get the step's number; one also gives notes.

    With `along_walls`, no part of a step is spent on pushing pixels out of [0, 1].
    """

    def step(number: Any, at: Position) -> tuple[Any, Position]:
        slope, notes = slope_at(number, at)
        if along_walls:
            # In arithmetic, which TensorFlow does several times as fast as comparisons.
            slope = tf.maximum(slope, 0.0) * tf.sign(at.points) + tf.minimum(slope, 0.0) * tf.sign(1 - at.points)
        heading = at.heading
        if momentum is not None:
            slope = heading = momentum * heading + tf.math.l2_normalize(slope, pixel_axes(slope), 1e-36)
        moved = Position(threat.project(at.points - size_at(number) * threat.steepest(slope), images), heading, notes)
        return number + 1, tf.nest.map_structure(_shaped_like, moved, at)

    if not isinstance(steps, int):
        return tf.while_loop(lambda number, _: number < steps, step, (0, start))[1]
    for number in range(steps):
        _, start = step(number, start)
    return start


def _shaped_like(new: Tensor, old: Tensor) -> Tensor:
    return tf.ensure_shape(tf.stop_gradient(new), old.shape)
