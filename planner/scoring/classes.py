"""Accuracy overall, per class and balanced. Plans, `evaluate` and `verify` all get theirs from here."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..files import Array
from .game import TIE
from .images import interval

NOTABLE_LOSS = 10
"""Points of a class's clean accuracy. Outputs report a larger loss."""


@dataclass(frozen=True)
class Proportion:
    """An accuracy in percent on some images, with its 95% interval."""

    percent: float
    interval: tuple[float, float]
    images: int


@dataclass(frozen=True)
class Breakdown:
    """What holds of one set of images, under one attack or none."""

    overall: Proportion
    balanced: Proportion
    """The mean over `classes`."""
    classes: dict[str, Proportion]
    """By name, in the order of their numbers. Classes without an image are left out."""
    absent: tuple[str, ...]
    """Those that are left out."""

    @property
    def commonest(self) -> str:
        return max(self.classes, key=lambda name: self.classes[name].images)

    @property
    def majority(self) -> float:
        """The percentage that a model gets by always answering the commonest class, which no attack can lower."""
        return 100 * self.classes[self.commonest].images / self.overall.images


def by_class(held: Array, labels: Array, names: Sequence[str] = ()) -> Breakdown:
    """`held` is each image's chance of a right answer. A class without a name goes by its number."""
    counts, sums = np.bincount(labels, minlength=len(names)), np.bincount(labels, held, len(names))
    titles = _distinct([*names, *map(str, range(len(names), len(counts)))])
    classes = {titles[label]: _proportion(sums[label], int(counts[label])) for label in np.flatnonzero(counts).tolist()}
    absent = tuple(title for title in titles[: len(names)] if title not in classes)
    return Breakdown(_proportion(held.sum(), len(held)), _balanced(list(classes.values())), classes, absent)


def balancing_weights(labels: Array) -> Array:
    """A weight per image, with a mean of 1, under which every class counts alike."""
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])


def class_losses(clean: Breakdown, baseline: Breakdown) -> dict[str, float]:
    """The points of clean accuracy that each class loses, where that is notable. The largest loss comes first."""
    lost = {name: baseline.classes[name].percent - own.percent for name, own in clean.classes.items()}
    return {name: lost[name] for name in sorted(lost, key=lambda name: -lost[name]) if lost[name] > NOTABLE_LOSS + TIE}


def class_records(
    attacked: Breakdown | None, clean: Breakdown, baseline: Breakdown | None, proved: Breakdown | None
) -> list[dict[str, Any]]:
    """`per_class`, as JSON has it."""
    return [
        {
            "class": name,
            "images": own.images,
            "worst_case": attacked.classes[name].percent if attacked else None,
            "interval": attacked.classes[name].interval if attacked else None,
            "certified": proved.classes[name].percent if proved else None,
            "clean": own.percent,
            "baseline_clean": baseline.classes[name].percent if baseline else None,
        }
        for name, own in clean.classes.items()
    ]


def _proportion(held: float, images: int) -> Proportion:
    percent = 100 * float(held) / int(images)
    return Proportion(percent, interval(percent, int(images)), int(images))


def _balanced(classes: Sequence[Proportion]) -> Proportion:
    """The wider of two intervals, since each is too narrow somewhere.

    Adding the classes' own intervals in quadrature fails when classes have an image or two. Wilson's interval at the
    effective number of images fails when a rare class is far less certain than the common ones.
    """
    count = len(classes)
    mean = sum(own.percent for own in classes) / count
    below, above = (math.hypot(*(own.percent - own.interval[end] for own in classes)) / count for end in (0, 1))
    low, high = interval(mean, count**2 / sum(1 / own.images for own in classes))
    ends = max(0.0, min(low, mean - below)), min(100.0, max(high, mean + above))
    return Proportion(mean, ends, sum(own.images for own in classes))


def _distinct(names: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [f"{name} ({number})" if uses[name] > 1 else name for number, name in enumerate(names)]
