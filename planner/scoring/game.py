"""What every way of scoring has in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..files import Array
from ..sets import mask_of

TIE = 1e-6
"""Scores this close are equal."""

Mix = Mapping[int, float]
"""The probability of each defense in use, by its index."""


@dataclass(frozen=True)
class Outcome:
    """A mix, its score and its clean accuracy."""

    score: float
    mix: Mix
    clean: float

    @property
    def support(self) -> int:
        return mask_of(self.mix)


class Game(Protocol):
    """One way of scoring sets of defenses."""

    @property
    def sets(self) -> Sequence[int]:
        """The sets of defenses that have a score."""

    @property
    def uses_whole_repertoire(self) -> bool:
        """Whether a set counts only when it is the entire repertoire."""

    def bound(self, defenses: int) -> float:
        """A cheap figure that the set's score cannot exceed."""

    def solve(self, defenses: int, min_clean: float) -> Outcome | None:
        """The best mix of the set, or None if it has no eligible one."""


def unpack(mix: Mix) -> tuple[list[int], Array]:
    return list(mix), np.array(list(mix.values()))


def meets(clean: float, min_clean: float) -> bool:
    return clean >= min_clean - TIE
