"""The Carlini-Wagner L2 attack (the paper's equations 4 and 5), on averaged gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.files import Array

from ..backend import Tensor, tf
from .targets import Model, Targets, gradient, margins, prepare

# Adam steps between two looks at which images have converged.
_WINDOW = 10
# A search step ends after _PATIENCE windows that each gain less than this share of the loss.
_LEAST_PROGRESS, _PATIENCE = 0.003, 2
# A pixel that starts at exactly 0 or 1 lies so far out on the sigmoid that it never moves.
_INSIDE = 0.998
_BETAS = 0.9, 0.999


def carlini_wagner(
    models: Sequence[Model],
    images: Any,
    labels: Any,
    *,
    search_steps: int = 5,
    steps: int = 400,
    learning_rate: float = 0.01,
    initial_constant: float = 0.01,
    abort_early: bool = True,
) -> Array:
    """Minimise squared distance plus c times the targets' mean hinge margin, searching over c.

    Each image runs its own search and continues from its last iterate when c changes. The result
    is the shortest iterate among those that fool the most targets.
    """
    targets, images, labels = prepare(models, images, labels)

    def search(images: Array, labels: Array) -> Array:
        count = len(images)
        best, most_fooled = images.copy(), targets.fooled(images, labels).sum(1, dtype=np.int32)
        squared = np.zeros(count, np.float32)
        variable = np.arctanh((2 * images - 1) * np.float32(_INSIDE))
        mean, variance, age = np.zeros_like(images), np.zeros_like(images), np.zeros(count, np.float32)
        constant = np.full(count, initial_constant, np.float32)
        low, high = np.zeros_like(constant), np.full_like(constant, np.inf)
        last_loss, idle, succeeded = high.copy(), np.zeros(count, int), np.zeros(count, bool)
        searches_left = np.where(most_fooled == len(models), 0, search_steps)
        state = variable, mean, variance, age, best, most_fooled, squared
        window = min(_WINDOW, steps)
        while len(active := np.flatnonzero(searches_left > 0)):
            fixed = images[active], labels[active], constant[active], np.float32(learning_rate)
            *updated, loss, success = targets.run(
                _descend, *fixed, np.int32(window), *(values[active] for values in state)
            )
            targets.count(window * len(active), window * len(active))
            for values, new in zip(state, updated, strict=True):
                values[active] = new
            succeeded[active] |= success
            idle[active] = np.where(loss < (1 - _LEAST_PROGRESS) * last_loss[active], 0, idle[active] + 1)
            last_loss[active] = np.minimum(loss, last_loss[active])
            stalled = abort_early & (idle[active] >= _PATIENCE)
            ended = active[stalled | (age[active] + window > steps)]
            high[ended] = np.where(succeeded[ended], constant[ended], high[ended])
            low[ended] = np.where(succeeded[ended], low[ended], constant[ended])
            constant[ended] = np.where(np.isinf(high[ended]), 10 * low[ended], (low + high)[ended] / 2)
            searches_left[ended] -= 1
            mean[ended], variance[ended], age[ended], last_loss[ended], succeeded[ended] = 0, 0, 0, np.inf, 0
        return best

    return targets.in_batches(search, images, labels)


def _descend(
    targets: Targets, images: Tensor, labels: Tensor, constant: Tensor, rate: Tensor, steps: Tensor, *state: Tensor
) -> Any:
    """Adam steps. Returns the new state, the lowest loss, and whether any iterate fooled all targets."""
    axes = list(range(1, len(images.shape)))

    def spread(values: Tensor) -> Tensor:
        return tf.reshape(values, [-1] + [1] * len(axes))

    def step(*carried: Tensor) -> tuple[Tensor, ...]:
        variable, mean, variance, age, best, most_fooled, shortest, lowest_loss, success = carried
        with tf.GradientTape() as tape:
            tape.watch(variable)
            current = tf.sigmoid(2 * variable)
            squared = tf.reduce_sum(tf.square(current - images), axes)
            margin = margins(targets.logits(current), labels)
            loss = squared + constant * tf.reduce_mean(tf.nn.relu(margin), 1)
        slope = gradient(tape, loss, variable)
        # A margin within rounding error of zero could change sign in a batch of another size.
        fooled = tf.reduce_sum(tf.cast(margin < -targets.tolerance, tf.int32), 1)
        better = (fooled > most_fooled) | ((fooled == most_fooled) & (squared < shortest))
        age += 1
        mean = _BETAS[0] * mean + (1 - _BETAS[0]) * slope
        variance = _BETAS[1] * variance + (1 - _BETAS[1]) * tf.square(slope)
        unbiased_rate = rate * tf.sqrt(1 - _BETAS[1] ** age) / (1 - _BETAS[0] ** age)
        updated = (
            variable - spread(unbiased_rate) * mean / (tf.sqrt(variance) + 1e-9),
            mean,
            variance,
            age,
            tf.where(spread(better), current, best),
            tf.where(better, fooled, most_fooled),
            tf.where(better, squared, shortest),
            tf.minimum(lowest_loss, loss),
            success | (fooled == len(targets.models)),
        )
        return tuple(tf.ensure_shape(new, old.shape) for new, old in zip(updated, carried, strict=True))

    start = (*state, tf.zeros_like(constant) + np.inf, tf.zeros_like(constant, tf.bool))
    return tf.while_loop(lambda *_: True, step, start, maximum_iterations=steps)
