"""Training for any length of time: a trunk at a constant rate, and short cooldowns from it, which give snapshots."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from planner.files import Arrays

from .. import revisions
from ..artifacts.digests import key_of
from ..attacks.targets import examined
from ..attacks.training_examples import forgiving_loss, perturb
from ..backend import Tensor, keras, precision, tf
from ..models.snapshots import numbered, stored_weights
from ..recipe import Recipe, Rung, snapshot_name, trunk_name
from ..setting import stage_of
from ..threat import Threat
from .batches import Batches
from .declarations import Component, Defense
from .muon import Muon
from .silu import compile_silu_gradients
from .workshop import Workshop

_WARM_UP_STEPS, _RAMP_STEPS, _FORGIVING_STEPS = 20, 200, 400
# One attack step does for a radius that moves each pixel by less than this. A network learns to defeat a longer one.
_SMALL_CHANGE, _SMALL_CHANGE_FROM_NOISE = 0.02, 0.05
# After so many epochs, a network has begun to learn its images and its attack by heart.
_MANY_EPOCHS = 40
# A snapshot averages the weights over about this share of the steps so far.
_AVERAGED = 0.05
_BATCH_VALUES, _LEAST_BATCHES = 256 * 48 * 48 * 3, 12
_PLENTY_OF_IMAGES, _MOST_DECAY_FACTOR = 20_000, 8
_STEPS_PER_PIECE = 20
_KEPT_LEARNERS = 4


@dataclass(frozen=True)
class Family:
    """One way to train adversarially, for as long as there is time."""

    id: str
    build: Callable[[Workshop], Any]
    label: str = ""
    about: str = ""
    rate: float = 0.035
    """Of a step, relative to each layer's first weights."""
    weight_decay: float = 0.1
    batch_size: int = 256
    forgiveness: float = 0.7
    shifts: bool = True
    """Whether it gains from images that are moved a little."""
    start_from: Sequence[str] = ()
    outgrows: str | None = None
    """A smaller family. `harden` turns to this one where the budget is more than that one can use."""
    revision: int = 1

    def entries(self, recipe: Recipe) -> Iterator[Component | Defense]:
        """For each rung of the recipe: a piece of trunk, its cooldown, and the snapshot as a defense."""
        label, done = self.label or self.id, 0
        for number, rung in enumerate(recipe.anytime.get(self.id, ()), start=1):
            after = trunk_name(self.id, number - 1) if done else None
            name, how = snapshot_name(self.id, number), (rung.stretch * recipe.radius, recipe.class_balance)
            trunk = _Segment(trunk_name(self.id, number), name, self, after, done, rung.steps - done, *how)
            done = rung.steps
            cooldown = replace(
                trunk, name=name, after=trunk.name, first=done, steps=rung.cooling, decay=rung.whole_cooldown
            )
            yield Component(trunk.name, [trunk], f"{label} trunk {number}")
            yield Component(name, [cooldown], f"{label} {number}")
            yield Defense(name, [name], f"{label} {number}", self._about(rung), snapshot_of=label)

    def batch_size_for(self, shape: tuple[int, ...], images: int) -> int:
        most = min(_BATCH_VALUES // math.prod(shape), images // _LEAST_BATCHES // 16 * 16)
        return min(self.batch_size, images, max(16, most))

    def weight_decay_for(self, images: int) -> float:
        """Few images need more, but it would wipe out what a trained network brings along."""
        scarcity = 1 if self.start_from else (_PLENTY_OF_IMAGES / images) ** (2 / 3)
        return self.weight_decay * min(_MOST_DECAY_FACTOR, max(1, scarcity))

    def _about(self, rung: Rung) -> str:
        return f"{self.about or self.id}, after {rung.steps + rung.cooling:,} steps on adversarial examples"


@dataclass(frozen=True)
class _Segment:
    """A step depends on its number and not on where a trunk ends, so a trunk may be cut anywhere."""

    name: str
    snapshot: str
    family: Family
    after: str | None
    first: int
    steps: int
    radius: float
    balance: float
    decay: int = 0
    """The steps over which the rate falls to zero. A trunk has none."""

    @property
    def is_cooldown(self) -> bool:
        return self.decay > 0

    @property
    def uses(self) -> list[str]:
        return [*map(stage_of, self.family.start_from), *filter(None, [self.after])]

    @property
    def build(self) -> Callable[[Workshop], Any] | None:
        return self.family.build if self.is_cooldown else None

    def identity(self) -> object:
        return [_settings(self.family), self.first, self.steps, self.decay, self.radius, self.balance]

    def revisions(self) -> tuple[int, ...]:
        return revisions.ANYTIME, self.family.revision

    def size(self, train_images: int) -> tuple[int, int]:
        return self.steps, _STEPS_PER_PIECE

    def passes(self, train_images: int) -> dict[str, float]:
        return {self.snapshot: 6 * self.steps * min(train_images // _LEAST_BATCHES, self.family.batch_size)}

    def start(self, workshop: Workshop) -> _Runner:
        earlier = workshop.results.get(self.after or "")
        origin = workshop.snapshots.artifacts.arrays(earlier[0]) if earlier else {}
        return _Runner(self, _learner(self.family, workshop), origin)


def _settings(family: Family) -> list[object]:
    return [family.id, family.rate, family.weight_decay, family.batch_size, family.forgiveness, family.shifts]


class _Learner:
    """A family's network and its traced step, which all of its segments share."""

    def __init__(self, family: Family, workshop: Workshop) -> None:
        seed = (workshop.recipe.seed + zlib.crc32(family.id.encode())) % 2**31
        count, self._norm, self._values = len(workshop.labels), workshop.threat.norm, math.prod(workshop.shape)
        size = family.batch_size_for(workshop.shape, count)
        self.batches = Batches(workshop.pixels, workshop.labels, size, seed, workshop.recipe.class_balance)
        inherited = [weight for part in family.start_from for weight in workshop.part(part).get_weights()]
        keras.utils.set_random_seed(seed)
        with precision(workshop.precision):
            self.model = model = family.build(workshop)
        if inherited:
            model.set_weights(inherited)
        compile_silu_gradients(model)
        # A user's network may hide its gradient.
        target = examined(model, workshop.shape).model if inherited else model
        trained = model.trainable_variables
        optimizer = Muon(trained, family.weight_decay_for(count), keras.DTypePolicy(workshop.precision).compute_dtype)
        self._averages = {id(w): tf.Variable(w.numpy()) for w in model.weights if "float" in w.dtype}
        self._variables = [*model.variables, *self._averages.values(), *optimizer.variables]
        self.initial = self.state()

        def step(pixels: Tensor, labels: Tensor, schedule: Tensor) -> None:
            number, rate, radius, attack_steps = tf.unstack(schedule)
            images, threat = tf.cast(pixels, tf.float32) * (1 / 255), Threat(self._norm, radius)
            examples = perturb(target, images, labels, threat, tf.cast(attack_steps, tf.int32))
            # From the start, forgiveness would let the network give up whole classes.
            forgiveness = family.forgiveness * tf.minimum(1.0, 0.05 + number / _FORGIVING_STEPS) + 1e-3
            with tf.GradientTape() as tape:
                loss = forgiving_loss(model(examples, training=True), labels, forgiveness)
            optimizer.apply(tape.gradient(loss, trained), rate, number)
            for weight in model.weights:
                if (average := self._averages.get(id(weight))) is not None:
                    average.assign_add((weight.value - average) * (1 / (1 + _AVERAGED * number)))

        specs = [((self.batches.size, *workshop.shape), tf.uint8), ([self.batches.size], tf.int32), ([4], tf.float32)]
        self.step = tf.function(step, autograph=False).get_concrete_function(*(tf.TensorSpec(*spec) for spec in specs))

    def attack_steps(self, radius: float, epochs: float) -> int:
        change = radius / self._norm.lengths(np.ones(self._values))
        small = _SMALL_CHANGE_FROM_NOISE if self._norm.trains_from_noise else _SMALL_CHANGE
        return 1 + int(change > small) + (epochs > _MANY_EPOCHS)

    def state(self) -> Arrays:
        return numbered("variable", (variable.numpy() for variable in self._variables))

    def restore(self, state: Arrays) -> None:
        for variable, value in zip(self._variables, stored_weights(state, "variable"), strict=True):
            variable.assign(value)

    def averaged(self) -> Arrays:
        return numbered("weight", (self._averages.get(id(weight), weight).numpy() for weight in self.model.weights))


_learners: dict[str, _Learner] = {}


def _learner(family: Family, workshop: Workshop) -> _Learner:
    """The last few are kept, since tracing takes as long as a short trial."""
    setting, recipe = workshop.setting, workshop.recipe
    inherited = [workshop.results.get(stage_of(part)) for part in family.start_from]
    how = recipe.seed, recipe.norm, recipe.class_balance, recipe.families, workshop.precision
    key = key_of(_settings(family), how, workshop.data, inherited, setting.code, setting.class_names)
    _learners[key] = _learners.pop(key) if key in _learners else _Learner(family, workshop)
    for old in list(_learners)[:-_KEPT_LEARNERS]:
        del _learners[old]
    return _learners[key]


@dataclass(frozen=True)
class _Runner:
    segment: _Segment
    learner: _Learner
    origin: Arrays

    def advance(self, done: int, count: int, state: Arrays) -> Arrays:
        segment, family, learner = self.segment, self.segment.family, self.learner
        learner.restore(state or self.origin or learner.initial)
        for step in range(done, done + count):
            number = segment.first + step
            epochs = learner.batches.epochs(number)
            rate = family.rate * min(1, (number + 1) / _WARM_UP_STEPS)
            if segment.is_cooldown:
                rate, radius = rate * (1 - step / segment.decay), segment.radius
            else:
                radius = segment.radius * min(1, 0.3 + number / _RAMP_STEPS)
            # A cooldown keeps its trunk's attack, so that its time can be foreseen.
            attack_steps = learner.attack_steps(
                segment.radius, learner.batches.epochs(segment.first) if segment.is_cooldown else epochs
            )
            schedule = np.array([number, rate, radius, attack_steps], np.float32)
            shift = learner.batches.usual_shift(epochs) if family.shifts else 0
            learner.step(*map(tf.constant, (*learner.batches.draw(number, shift), schedule)))
        return learner.averaged() if segment.is_cooldown and done + count == segment.steps else learner.state()
