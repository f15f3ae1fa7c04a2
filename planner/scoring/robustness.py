"""Replacement-induced robustness (the paper's equations 11 and 12)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..files import Array
from ..sets import as_table, members
from ..study.evidence import JOINT, Evidence
from ..study.model import Study
from ..study.names import Roster


@dataclass(frozen=True, eq=False)
class Robustness:
    """One attack's figures, with a row per target set."""

    attack: str
    targets: list[int]
    via: Array
    """r_e(D), with a column per defense e. It is NaN for the targets, and where the attack did them no harm."""

    @property
    def lower_bounds(self) -> Array:
        return np.fmax.reduce(self.via, axis=1)

    def first(self, rows: int) -> Robustness:
        return Robustness(self.attack, self.targets[:rows], self.via[:rows])

    def records(self, defenses: Roster) -> Iterator[dict[str, Any]]:
        """As JSON has them. They come one at a time, since there may be millions of figures."""
        for targets, via, bound in zip(self.targets, self.via, or_none(self.lower_bounds), strict=True):
            named = dict(zip(defenses.ids, or_none(via), strict=True))
            yield {"attack": self.attack, "targets": defenses.ids_in(targets), "via": named, "lower_bound": bound}


def or_none(values: Array) -> list[Any]:
    """With None for NaN."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return cells.tolist()


def robustness(study: Study, attacks: Sequence[str], radius: float | None = None) -> list[Robustness]:
    """From these attacks' rows of the matrix. With evidence and a radius, also from the joint attack's sets."""
    matrix, found = study.matrix, []
    for attack in attacks:
        numbers = matrix.rows_of[attack]
        drops = study.clean_beside(attack) - matrix.values[numbers]
        found.append(_from_drops(attack, [matrix.rows[number][1] for number in numbers], drops))
    if study.evidence and study.evidence.missed and study.has_every_radius and radius is not None:
        found.append(_from_drops(JOINT, list(study.evidence.missed), _joint_drops(study.evidence, radius)))
    return found


def _from_drops(attack: str, targets: list[int], drops: Array) -> Robustness:
    aimed = as_table(targets, drops.shape[1])
    success = drops.mean(1, where=aimed, keepdims=True)
    success[~(success > 1e-9)] = np.nan
    via = 100 * (success - drops) / success
    via[aimed] = np.nan
    return Robustness(attack, targets, via)


def _joint_drops(evidence: Evidence, radius: float) -> Array:
    """Per set, each defense's loss when an image is replaced by its shortest example for the set within the radius."""
    misread = np.zeros((evidence.images, evidence.fooled.shape[1]), bool)
    image, fooled = evidence.fooled_within(0)
    misread[image] = fooled
    near = np.flatnonzero(evidence.is_within(radius))
    near = near[np.lexsort((evidence.norm[near], evidence.image[near]))]
    image, by_defense, drops = evidence.image[near], evidence.fooled.T.take(near, axis=1), []
    for targets in evidence.missed:
        fooling = np.flatnonzero(by_defense[members(targets)].all(0))
        shortest = fooling[np.diff(image[fooling], prepend=-1) != 0]
        drops.append(
            np.count_nonzero(by_defense.take(shortest, axis=1), axis=1) - misread[image[shortest]].sum(0, np.int32)
        )
    was_judged = [1 << index in evidence.missed for index in range(misread.shape[1])]
    return np.where(was_judged, 100 * np.array(drops) / evidence.images, np.nan)
