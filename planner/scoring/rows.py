"""The worst case over the rows of an accuracy matrix."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from ..sets import members, one_smaller
from ..study.matrix import CLEAN, Matrix, Row
from .blends import blended_bounds
from .coverage import covered_sets
from .game import TIE, Mix, Outcome, meets, unpack
from .linear_program import best_mix

_MOST_FIRST_ROWS = 40


class RowGame:
    """The defender picks a mix; the attacker then picks any row of `attacks`, or no attack."""

    uses_whole_repertoire = False

    def __init__(self, matrix: Matrix, attacks: Sequence[str]) -> None:
        selected = set(attacks)
        chosen = [number for number, (attack, _) in enumerate(matrix.rows) if attack in selected]
        self.rows: list[Row] = [*(matrix.rows[number] for number in chosen), (CLEAN, 0)]
        self.clean = matrix.clean
        # By columns, since a mix reads a few whole ones.
        self.columns = np.vstack([matrix.values[chosen], matrix.clean]).T.copy()
        self.sets = covered_sets(attacked_by_all(matrix, attacks))
        self._worst_row = self.columns.argmin(1).tolist()
        self._own_rows: dict[int, list[int]] = {}
        for number, (_, targets) in enumerate(self.rows):
            self._own_rows.setdefault(targets, []).append(number)

    def bound(self, defenses: int) -> float:
        return self._bounds[defenses]

    @cached_property
    def _bounds(self) -> dict[int, float]:
        bounds: dict[int, float] = {}
        for _, alike in groupby(self.sets, int.bit_count):
            sets = list(alike)
            inside, rows = (np.array(list(map(find, sets))).T for find in (members, self._likely_rows))
            bounds |= zip(sets, blended_bounds(self.columns[inside, rows[:, None]]).tolist(), strict=True)
        return bounds

    def solve(self, defenses: int, min_clean: float) -> Outcome | None:
        inside = members(defenses)
        columns, clean = self.columns[inside], self.clean[inside]
        if not meets(clean.max(), min_clean):
            return None
        rows = list(dict.fromkeys(self._likely_rows(defenses)))[:_MOST_FIRST_ROWS]
        while True:  # Few rows bind, so the program takes on a row only once that row beats its mix.
            shares = best_mix(columns[:, rows].T, np.zeros(len(rows), int), np.ones(1), clean, min_clean)
            held = shares @ columns
            if held.min() >= held[rows].min() - 1e-10:
                mix = {index: float(share) for index, share in zip(inside, shares, strict=True) if share}
                return Outcome(float(held.min()), mix, float(shares @ clean))
            rows += np.argpartition(held, min(len(held) - 1, 3))[:4].tolist()

    def worst_case(self, mix: Mix) -> float:
        inside, shares = unpack(mix)
        return float((shares @ self.columns[inside]).min())

    def retries(self, mix: Mix) -> float:
        """An attacker who resubmits does at least as well as against the weakest member alone."""
        return float(self.columns[list(mix)].min())

    def most_harmful(self, mix: Mix) -> list[Row]:
        inside, shares = unpack(mix)
        held = shares @ self.columns[inside]
        return [self.rows[number] for number in np.flatnonzero(held <= held.min() + TIE)]

    def _likely_rows(self, defenses: int) -> list[int]:
        """Those most likely to bind: each member's worst, and those aimed at the set or at all but one of it."""
        near = (row for targets in (defenses, *one_smaller(defenses)) for row in self._own_rows[targets])
        return [*(self._worst_row[index] for index in members(defenses)), *near]


def attacked_by_all(matrix: Matrix, attacks: Sequence[str]) -> list[int]:
    selected = set(attacks)
    counts = Counter(targets for attack, targets in matrix.rows if attack in selected)
    return [targets for targets, count in counts.items() if count == len(selected)]
