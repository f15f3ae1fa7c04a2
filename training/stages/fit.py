"""The stage that trains a network by gradient descent, resumable after any batch."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from planner.files import Array, Arrays

from .. import revisions
from ..backend import keras, precision, tf
from ..models.snapshots import numbered, stored_weights
from ..recipe import Fitting
from ..setting import stage_of
from .optimizers import optimizer_for
from .workshop import Workshop

Loss = Callable[[Any, Any, Any, Any], Any]
"""(model, its inputs, the clean images, their labels) to a scalar."""


def classification_loss(model: Any, inputs: Any, images: Any, labels: Any) -> Any:
    logits = tf.cast(model(inputs, training=True), tf.float32)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def reconstruction_loss(model: Any, inputs: Any, images: Any, labels: Any) -> Any:
    return tf.reduce_mean(tf.square(tf.cast(model(inputs, training=True), tf.float32) - images))


@dataclass(frozen=True)
class Fit:
    """A stage that trains the network that `build` makes."""

    name: str
    build: Callable[[Workshop], Any]
    fitting: Fitting
    loss: Loss = classification_loss
    behind: str | None = None
    """A trained part that the images pass through first. It stays as it is."""
    start_from: Sequence[str] = ()
    """Trained parts whose weights, one after the other, are the first weights."""
    examples: Sequence[str] = ()
    """`Examples` stages. Each epoch shows every image once, clean or in one of these forms."""
    reads: Sequence[str] = ()
    """Other trained parts that `build` or `loss` takes from the workshop."""
    settings: object = None
    """Whatever else of the recipe `build` and `loss` depend on."""
    adapt: Callable[[Workshop, Any], None] | None = None
    """Changes the model's first weights in place, after `start_from` has set them."""
    revision: int = 1
    """Of `build`, `loss` and `adapt`. Raise it when they change, and what they trained is redone."""

    @property
    def uses(self) -> list[str]:
        return [stage_of(part) for part in (self.behind, *self.start_from, *self.examples, *self.reads) if part]

    def identity(self) -> object:
        return [self.fitting, self.behind, list(self.start_from), self.settings]

    def revisions(self) -> tuple[int, ...]:
        return revisions.FITTING, self.revision

    def size(self, train_images: int) -> tuple[int, int]:
        batches = math.ceil(train_images / self.fitting.batch_size)
        return batches * self.fitting.epochs, batches

    def passes(self, train_images: int) -> dict[str, float]:
        images, attack_steps = train_images * self.fitting.epochs, getattr(self.fitting, "attack_steps", 0)
        return {self.name: images * (3.0 + 2 * attack_steps)} | ({self.behind: images} if self.behind else {})

    def start(self, workshop: Workshop) -> _Fitter:
        return _Fitter(self, workshop)


class _Fitter:
    def __init__(self, stage: Fit, workshop: Workshop) -> None:
        self.fitting, self.pixels, self.labels = stage.fitting, workshop.pixels, workshop.labels
        self.seed = (workshop.recipe.seed + zlib.crc32(stage.name.encode())) % 2**31
        self.total, self.per_epoch = stage.size(len(self.labels))
        self.forms = [form for form in map(workshop.examples, stage.examples) if len(form)]
        front = workshop.part(stage.behind) if stage.behind else None
        inherited = [weight for part in stage.start_from for weight in workshop.part(part).get_weights()]
        keras.utils.set_random_seed(self.seed)
        with precision(workshop.precision):
            self.model = model = stage.build(workshop)
        if inherited:
            model.set_weights(inherited)
        if stage.adapt:
            stage.adapt(workshop, model)
        optimizer = optimizer_for(stage.fitting, self.total)
        optimizer.build(model.trainable_variables)
        weights = {id(weight) for weight in model.weights}
        # Dropout's random state is a variable but not a weight.
        self.momentum = [*optimizer.variables, *(v for v in model.variables if id(v) not in weights)]
        self.initial = self._state(finished=False)

        # No default argument: TensorFlow would format a binding error, arrays and all, at every call.
        def step(pixels: Any, labels: Any, seed: Any, *corrupted: Any) -> None:
            images = tf.cast(pixels, tf.float32) * (1 / 255)
            inputs = tf.cast(corrupted[0], tf.float32) if corrupted else images
            if stage.fitting.augment:
                images, inputs = _augment(images, seed), _augment(inputs, seed)
            if front is not None:
                inputs = front(inputs, training=False)
            with tf.GradientTape() as tape:
                loss = stage.loss(model, inputs, images, labels)
            optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

        batch = (None, *workshop.shape)
        specs = [tf.TensorSpec(batch, tf.uint8), tf.TensorSpec([None], tf.int32), tf.TensorSpec([2], tf.int64)]
        specs += [tf.TensorSpec(batch, tf.float16)] if self.forms else []
        self.step = tf.function(step, autograph=False).get_concrete_function(*specs)

    def advance(self, done: int, count: int, state: Arrays) -> Arrays:
        state = state or self.initial
        self.model.set_weights(stored_weights(state))
        for variable, value in zip(self.momentum, stored_weights(state, "momentum"), strict=True):
            variable.assign(value)
        for number in range(done, done + count):
            epoch, batch = divmod(number, self.per_epoch)
            if number == done or batch == 0:
                order, forms = self._draw(epoch)
            rows = order[batch * self.fitting.batch_size :][: self.fitting.batch_size]
            arguments = [self.pixels[rows], self.labels[rows], np.array([self.seed, number])]
            if self.forms:
                arguments.append(self._corrupted(rows, forms[rows]))
            self.step(*map(tf.constant, arguments))
        return self._state(finished=done + count == self.total)

    def _state(self, *, finished: bool) -> Arrays:
        state = numbered("weight", self.model.get_weights())
        return state if finished else state | numbered("momentum", (v.numpy() for v in self.momentum))

    def _draw(self, epoch: int) -> tuple[Array, Array]:
        """An epoch's order, and each image's form: 0 is clean. Both depend on the epoch alone."""
        random, count = np.random.default_rng([self.seed, epoch]), len(self.labels)
        draws = random.random((1 + len(self.forms), count))
        for index, examples in enumerate(self.forms, start=1):
            draws[index, len(examples) :] = -1
        return random.permutation(count), draws.argmax(0)

    def _corrupted(self, rows: Array, forms: Array) -> Array:
        inputs = _HALF_SCALE[self.pixels[rows]]
        for index, examples in enumerate(self.forms, start=1):
            inputs[forms == index] = examples[rows[forms == index]]
        return inputs


_HALF_SCALE = (np.arange(256) / 255).astype(np.float16)


def _augment(images: Any, seed: Any) -> Any:
    """Rotate by up to 15 degrees, shift by up to 10% and flip half, all in one resampling."""
    height, width = images.shape[1:3]
    turn, right, down, flip = tf.unstack(tf.random.stateless_uniform((4, tf.shape(images)[0]), seed, -1, 1))
    cos, sin = tf.cos(turn * math.radians(15)), tf.sin(turn * math.radians(15))
    mirror, x, y = tf.where(flip < 0, -1.0, 1.0), (width - 1) / 2, (height - 1) / 2
    columns = [mirror * cos, -sin, x - mirror * cos * x + sin * y + 0.1 * width * right]
    rows = [mirror * sin, cos, y - mirror * sin * x - cos * y + 0.1 * height * down]
    moved = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.stack([*columns, *rows, 0 * cos, 0 * cos], axis=1),
        output_shape=(height, width),
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="NEAREST",
    )
    return tf.ensure_shape(moved, images.shape)
