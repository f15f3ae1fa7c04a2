"""A family, and the pieces of trunk and the cooldowns that a recipe takes of it."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from planner.files import Arrays

from ... import revisions
from ...artifacts.digests import key_of
from ...backend import keras, precision
from ...memory import fitting_batch
from ...recipe import Recipe, Rung, snapshot_name, trunk_name
from ...setting import stage_of
from ..declarations import Component, Defense
from ..workshop import Workshop
from .adversarial import Adversarial
from .batches import Batches, Pixels
from .learner import Learner
from .method import Method, Moment
from .shrinking import Shrunken, shrink_factor, split_off_shrinking
from .teaching import soft_labels

_WARM_UP_STEPS = 20
_BATCH_VALUES, _LEAST_BATCHES = 256 * 48 * 48 * 3, 12
_PLENTY_OF_IMAGES, _MOST_DECAY_FACTOR = 20_000, 8
_STEPS_PER_PIECE = 20
_KEPT_LEARNERS = 4


@dataclass(frozen=True)
class Family:
    """One way to train, for as long as there is time."""

    id: str
    build: Callable[[Workshop], Any]
    label: str = ""
    about: str = ""
    rate: float = 0.035
    """Of a step, relative to each layer's first weights."""
    weight_decay: float = 0.1
    batch_size: int = 256
    forgiveness: float = 0.7
    shifts: float = True
    """How far its images are moved, as a share of the usual."""
    start_from: Sequence[str] = ()
    outgrows: str | None = None
    """A smaller family. `harden` turns to this one where the budget is more than that one can use."""
    revision: int = 1
    overtakes_after: int = 3000
    """The steps of the smaller family from which this one holds more in the same time."""
    needs_colour: bool = False
    """Whether `harden` passes it over on grey images."""
    method: type[Method] = Adversarial
    shrinks: bool = False
    """Whether its first layer averages large images down, by `shrink_factor`."""
    teacher: str | None = None
    """A trained part whose answers it learns beside the labels."""

    def shrink(self, shape: tuple[int, ...]) -> int:
        return shrink_factor(shape) if self.shrinks and shape else 1

    def entries(self, recipe: Recipe, shape: tuple[int, ...]) -> Iterator[Component | Defense]:
        """For each rung of the recipe: a piece of trunk, its cooldown, and the snapshot as a defense."""
        label, done = self.label or self.id, 0
        for number, rung in enumerate(recipe.anytime.get(self.id, ()), start=1):
            after = trunk_name(self.id, number - 1) if done else None
            name, how = (
                snapshot_name(self.id, number),
                (rung.stretch * recipe.radius, recipe.class_balance, self.shrink(shape)),
            )
            trunk = _Segment(trunk_name(self.id, number), name, self, after, done, rung.steps - done, *how)
            done = rung.steps
            cooldown = replace(
                trunk, name=name, after=trunk.name, first=done, steps=rung.cooling, decay=rung.whole_cooldown
            )
            yield Component(trunk.name, [trunk], f"{label} trunk {number}")
            yield Component(name, [cooldown], f"{label} {number}")
            yield Defense(name, [name], f"{label} {number}", self._about(rung), label, self.method.certificate)

    def batch_size_for(self, shape: tuple[int, ...], images: int) -> int:
        shape = (*(math.ceil(side / self.shrink(shape)) for side in shape[:2]), *shape[2:])
        most = min(_BATCH_VALUES // math.prod(shape), images // _LEAST_BATCHES // 16 * 16)
        return min(self.batch_size, images, max(fitting_batch(16, shape), most))

    def weight_decay_for(self, images: int) -> float:
        """Few images need more, but it would wipe out what a trained network brings along."""
        scarcity = 1 if self.start_from else (_PLENTY_OF_IMAGES / images) ** (2 / 3)
        return self.weight_decay * min(_MOST_DECAY_FACTOR, max(1, scarcity))

    def _about(self, rung: Rung) -> str:
        return f"{self.about or self.id}, after {rung.steps + rung.cooling:,} steps {self.method.manner}"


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
    shrink: int
    decay: int = 0
    """The steps over which the rate falls to zero. A trunk has none."""

    @property
    def is_cooldown(self) -> bool:
        return self.decay > 0

    @property
    def uses(self) -> list[str]:
        return [*map(stage_of, self.family.start_from), *filter(None, [self.family.teacher, self.after])]

    @property
    def build(self) -> Callable[[Workshop], Any] | None:
        return self.family.build if self.is_cooldown else None

    def identity(self) -> object:
        shrunken = [self.shrink] if self.shrink > 1 else []
        return [_settings(self.family), self.first, self.steps, self.decay, self.radius, self.balance, *shrunken]

    def revisions(self) -> tuple[int, ...]:
        return revisions.ANYTIME, self.family.revision

    def size(self, train_images: int) -> tuple[int, int]:
        return self.steps, _STEPS_PER_PIECE

    def passes(self, train_images: int) -> dict[str, float]:
        images = min(train_images // _LEAST_BATCHES, self.family.batch_size)
        return {self.snapshot: self.family.method.passes * self.steps * images}

    def start(self, workshop: Workshop) -> _Runner:
        earlier = workshop.results.get(self.after or "")
        origin = workshop.snapshots.artifacts.arrays(earlier[0]) if earlier else {}
        return _Runner(self, _learner(self.family, workshop), origin)


def _settings(family: Family) -> list[object]:
    return [family.id, family.rate, family.weight_decay, family.batch_size, family.forgiveness, family.shifts]


def _new_learner(family: Family, workshop: Workshop) -> Learner:
    seed, count = (workshop.recipe.seed + zlib.crc32(family.id.encode())) % 2**31, len(workshop.labels)
    size = family.batch_size_for(workshop.shape, count)
    inherited = [weight for part in family.start_from for weight in workshop.part(part).get_weights()]
    keras.utils.set_random_seed(seed)
    with precision("float32" if family.method.is_float32 else workshop.precision):
        model = family.build(workshop)
    if inherited:
        model.set_weights(inherited)
    pixels: Pixels = workshop.pixels
    if family.shrink(workshop.shape) > 1:
        shrinking, model = split_off_shrinking(model)
        pixels = Shrunken(workshop.pixels, shrinking)
    batches = Batches(pixels, workshop.labels, size, seed, workshop.recipe.class_balance)
    method = family.method(model, workshop, weight_decay=family.weight_decay_for(count), is_inherited=bool(inherited))
    taught = soft_labels(workshop.part(family.teacher), workshop) if family.teacher else None
    return Learner(model, method, batches, family.forgiveness, taught)


_learners: dict[str, Learner] = {}


def _learner(family: Family, workshop: Workshop) -> Learner:
    """The last few are kept, since tracing takes as long as a short trial."""
    setting, recipe = workshop.setting, workshop.recipe
    inherited = [workshop.results.get(stage_of(part)) for part in (*family.start_from, family.teacher) if part]
    how = recipe.seed, recipe.norm, recipe.class_balance, recipe.families, workshop.precision
    key = key_of(_settings(family), how, workshop.data, inherited, setting.code, setting.class_names)
    _learners[key] = _learners.pop(key) if key in _learners else _new_learner(family, workshop)
    for old in list(_learners)[:-_KEPT_LEARNERS]:
        del _learners[old]
    return _learners[key]


@dataclass(frozen=True)
class _Runner:
    segment: _Segment
    learner: Learner
    origin: Arrays

    def advance(self, done: int, count: int, state: Arrays) -> Arrays:
        segment, family, learner = self.segment, self.segment.family, self.learner
        learner.restore(state or self.origin or learner.initial)
        for step in range(done, done + count):
            number = segment.first + step
            epochs = learner.batches.epochs(number)
            rate = family.rate * min(1, (number + 1) / _WARM_UP_STEPS)
            if segment.is_cooldown:
                moment = Moment(number, segment.radius, step / segment.decay, learner.batches.epochs(segment.first))
            else:
                moment = Moment(number, segment.radius, None, epochs)
            shift = family.shifts * learner.batches.usual_shift(epochs)
            learner.step(moment, rate * (1 - (moment.cooled or 0)), shift)
        return learner.averaged() if segment.is_cooldown and done + count == segment.steps else learner.state()
