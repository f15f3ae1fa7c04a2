"""The floor that no attack can break: the share of images that certificates prove safe."""

from collections.abc import Mapping

import numpy as np

from ..files import Array
from ..sets import members
from ..study.evidence import Evidence, is_proved
from .coverage import covered_sets
from .game import Mix, Outcome, meets
from .linear_program import best_mix


def proved_per_image[Key](certified: Mapping[Key, Array], mix: Mapping[Key, float], radius: float) -> Array | None:
    """The least chance of a right answer: that of drawing a member which is proved. None if none has a certificate."""
    shares = [share * is_proved(certified[key], radius) for key, share in mix.items() if key in certified]
    return np.sum(shares, axis=0, dtype=float) if shares else None


def floor_of(evidence: Evidence | None, mix: Mix, radius: float | None) -> float | None:
    proved = None if evidence is None or radius is None else proved_per_image(evidence.certified, mix, radius)
    return None if proved is None else 100 * float(proved.mean())


class CertifiedGame:
    """No attacker plays. A mix's floor is the mean of its members', so only a floor on clean accuracy calls for two."""

    uses_whole_repertoire = False

    def __init__(self, evidence: Evidence, clean: Array, radius: float) -> None:
        self.clean, self._has_certificate = clean, evidence.certified.keys()
        self.floors = np.array([floor_of(evidence, {index: 1}, radius) or 0 for index in range(len(clean))], float)
        small = (mask for mask in covered_sets(evidence.missed) if mask.bit_count() <= 2)
        self.sets = [mask for mask in small if self._has_certificate & members(mask)]

    def bound(self, defenses: int) -> float:
        return float(self.floors[members(defenses)].max())

    def solve(self, defenses: int, min_clean: float) -> Outcome | None:
        inside = members(defenses)
        floors, clean = self.floors[inside], self.clean[inside]
        if not meets(clean.max(), min_clean):
            return None
        shares = best_mix(floors[None], np.zeros(1, int), np.ones(1), clean, min_clean)
        mix = {index: float(share) for index, share in zip(inside, shares, strict=True) if share}
        return Outcome(float(shares @ floors), mix, float(shares @ clean)) if self._has_certificate & mix else None
