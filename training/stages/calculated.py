"""Stages that need no gradient descent: making adversarial examples, and closed-form weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planner.files import Array, Arrays

from .. import revisions
from ..attacks import METHODS
from ..effort import USUAL_PASSES
from ..models.snapshots import numbered
from ..setting import stage_of
from .workshop import Workshop


@dataclass(frozen=True)
class Examples:
    """Adversarial versions of the first `count` training images, made on the part `victim`."""

    name: str
    method: str
    victim: str
    count: int
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for the attack."""
    build = None

    @property
    def uses(self) -> list[str]:
        return [stage_of(self.victim)]

    def identity(self) -> object:
        return [self.method, self.count, *sorted(self.options.items())]

    def revisions(self) -> tuple[int, ...]:
        return (revisions.ATTACKS[self.method],)

    def size(self, train_images: int) -> tuple[int, int]:
        return min(self.count, train_images), {"fgs": 10_000, "cw": 128}.get(self.method, 2_000)

    def passes(self, train_images: int) -> dict[str, float]:
        return {self.victim: USUAL_PASSES[self.method] * min(self.count, train_images)}

    def start(self, workshop: Workshop) -> _Work:
        victim, attack = workshop.part(self.victim), METHODS[self.method]

        def perturb(done: int, count: int) -> Array:
            images = workshop.pixels[done : done + count].astype(np.float32) / 255
            labels = workshop.labels[done : done + count]
            if workshop.allows_stand_ins:  # An untrained victim misreads most images, which would end the attack early.
                labels = np.argmax(victim(images), 1)
            return attack([victim], images, labels, **self.options).astype(np.float16)

        return _Work(perturb)


@dataclass(frozen=True)
class Compute:
    """A part whose weights come from one calculation."""

    name: str
    build: Callable[[Workshop], Any]
    weights: Callable[[Workshop], Sequence[Array]]
    reads: Sequence[str] = ()
    settings: object = None
    revision: int = 1

    @property
    def uses(self) -> list[str]:
        return [stage_of(part) for part in self.reads]

    def identity(self) -> object:
        return self.settings

    def revisions(self) -> tuple[int, ...]:
        return (self.revision,)

    def size(self, train_images: int) -> tuple[int, int]:
        return 1, 1

    def passes(self, train_images: int) -> dict[str, float]:
        return {self.name: 20 * train_images}

    def start(self, workshop: Workshop) -> _Work:
        return _Work(lambda *_: numbered("weight", self.weights(workshop)))


@dataclass(frozen=True)
class _Work:
    work: Callable[[int, int], Arrays | Array]

    def advance(self, done: int, count: int, state: Arrays) -> Arrays | Array:
        return self.work(done, count)
