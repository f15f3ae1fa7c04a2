"""A network in training: its batches, its traced step, and the running average of its weights."""

from typing import Any

import numpy as np

from planner.files import Array, Arrays

from ...backend import Tensor, tf
from ...models.snapshots import numbered, stored_weights
from .batches import Batches
from .method import Method, Moment, Pace

# A snapshot averages the weights over about this share of the steps so far.
_AVERAGED = 0.05


class Learner:
    """All segments of a family share one."""

    def __init__(self, model: Any, method: Method, batches: Batches, forgiveness: float, taught: Array | None) -> None:
        """`taught` has soft labels for the first images."""
        self.model, self.method, self.batches = model, method, batches
        self._averages = {id(w): tf.Variable(w.numpy()) for w in model.weights if "float" in w.dtype}
        self._variables = [*model.variables, *self._averages.values(), *method.variables]
        self.initial = self.state()

        def step(pixels: Tensor, labels: Tensor, rows: Tensor, settings: Tensor) -> None:
            number, rate, *schedule = tf.unstack(settings)
            soft = None
            if taught is not None:
                known = tf.gather(taught, tf.minimum(rows, len(taught) - 1))
                soft = tf.where(rows[:, None] < len(taught), known, tf.one_hot(labels, taught.shape[1]))
            method.step(
                tf.cast(pixels, tf.float32) * (1 / 255), labels, Pace(number, rate, forgiveness, schedule, soft)
            )
            for weight in model.weights:
                if (average := self._averages.get(id(weight))) is not None:
                    average.assign_add((weight.value - average) * (1 / (1 + _AVERAGED * number)))

        settings = [2 + len(method.schedule(Moment(0, 1, None, 0)))]
        specs = [
            ((batches.size, *batches.pixels.shape[1:]), tf.uint8),
            ([batches.size], tf.int32),
            ([batches.size], tf.int32),
            (settings, tf.float32),
        ]
        self._step = tf.function(step, autograph=False).get_concrete_function(*(tf.TensorSpec(*spec) for spec in specs))

    def step(self, moment: Moment, rate: float, shift: float) -> None:
        settings = np.array([moment.number, rate, *self.method.schedule(moment)], np.float32)
        rows = self.batches.rows(moment.number).astype(np.int32)
        self._step(*map(tf.constant, (*self.batches.draw(moment.number, shift), rows, settings)))

    def state(self) -> Arrays:
        return numbered("variable", (variable.numpy() for variable in self._variables))

    def restore(self, state: Arrays) -> None:
        for variable, value in zip(self._variables, stored_weights(state, "variable"), strict=True):
            variable.assign(value)

    def averaged(self) -> Arrays:
        averages = [self._averages.get(id(weight), weight).numpy() for weight in self.model.weights]
        return numbered("weight", self.method.deployed(averages))
