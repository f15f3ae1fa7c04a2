"""The worst case on per-image evidence: the attacker picks the best known example for each image."""

import math
from functools import lru_cache

import numpy as np

from ..files import Array
from ..sets import members
from ..study.evidence import Evidence
from .coverage import covered_sets
from .game import TIE, Mix, Outcome, meets, unpack
from .linear_program import best_mix

_Z_95 = 1.959964


class ImageGame:
    """The defender picks a mix; the attacker then picks an example for each image.

    `weights` say how much each image counts, and have a mean of 1.
    """

    uses_whole_repertoire = False

    def __init__(self, evidence: Evidence, clean: Array, radius: float, weights: Array | None = None) -> None:
        self.count, self.clean = evidence.images, clean
        self.weights = np.ones(self.count) if weights is None else weights
        self.image, self.fooled = evidence.fooled_within(radius)
        self.sets = covered_sets(evidence.missed)
        self.falls = np.zeros((len(clean), self.count), bool)
        """Per defense and image, whether any example fools that defense."""
        for falls, fooled in zip(self.falls, self.fooled.T, strict=True):
            falls[self.image[np.flatnonzero(fooled)]] = True
        self._held = lru_cache(maxsize=16)(self._held_by)

    def bound(self, defenses: int) -> float:
        """An image is lost if one example fools all members. If each falls alone, the likeliest one does."""
        inside = members(defenses)
        held = np.where(self.falls[inside].all(0), 1 - 1 / len(inside), 1.0)
        held[self.image[np.flatnonzero(self.fooled[:, inside].all(1))]] = 0
        return self._percent(held)

    def solve(self, defenses: int, min_clean: float) -> Outcome | None:
        inside = members(defenses)
        if not meets(self.clean[inside].max(), min_clean):
            return None
        shares = best_mix(*self._program(inside), self.clean[inside], min_clean) if inside[1:] else np.ones(1)
        mix = {index: float(share) for index, share in zip(inside, shares, strict=True) if share}
        held = self.per_image(mix)
        best_member = min(mix, key=lambda index: self._percent(self.falls[index]))
        if len(mix) > 1 and not self.is_clearly_better(mix, {best_member: 1}):
            return None
        return Outcome(self._percent(held), mix, float(shares @ self.clean[inside]))

    def is_clearly_better(self, mix: Mix, other: Mix) -> bool:
        return beyond_noise(self.weights * self.per_image(mix), self.weights * self.per_image(other))

    def per_image(self, mix: Mix) -> Array:
        """The chance of a right answer to each image's most harmful example."""
        return self._held(tuple(mix.items()))

    def _held_by(self, mix: tuple[tuple[int, float], ...]) -> Array:
        inside, shares = unpack(dict(mix))
        held = np.ones(self.count)
        image, fooled = self._fooling_some(inside)
        np.minimum.at(held, image, ~fooled @ shares)
        held.flags.writeable = False
        return held

    def worst_case(self, mix: Mix) -> float:
        return self._percent(self.per_image(mix))

    def retries(self, mix: Mix) -> float:
        return self._percent(np.logical_not(self.falls[list(mix)].any(0)))

    def _percent(self, per_image: Array) -> float:
        return 100 * float((self.weights * per_image).sum()) / self.count

    def _fooling_some(self, inside: list[int]) -> tuple[Array, Array]:
        """The examples that matter to these defenses: their images, and which of these they fool."""
        fooled = self.fooled[:, inside]
        examples = np.flatnonzero(fooled.any(1))
        return self.image[examples], fooled[examples]

    def _program(self, inside: list[int]) -> tuple[Array, Array, Array]:
        """Images with the same largest fooled subsets form one group, which keeps the program small."""
        subsets = np.arange(2 ** len(inside))
        reached = np.zeros((len(subsets), self.count), bool)
        reached[0] = True
        image, fooled = self._fooling_some(inside)
        reached[fooled @ (1 << np.arange(len(inside))), image] = True
        lacking = [subsets[subsets >> bit & 1 == 0] for bit in range(len(inside))]
        for bit, without in enumerate(lacking):
            reached[without] |= reached[without | 1 << bit]
        largest = reached.copy()
        for bit, without in enumerate(lacking):
            largest[without] &= ~reached[without | 1 << bit]
        packed = np.packbits(largest.T.copy(), axis=1)
        _, first, group = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True, return_inverse=True)
        sizes = np.bincount(group.ravel(), self.weights)
        groups, fooled = np.nonzero(largest.T[first])
        return 100.0 * (fooled[:, None] >> np.arange(len(inside)) & 1 == 0), groups, sizes / self.count


def beyond_noise(better: Array, worse: Array) -> bool:
    """Whether the paired 95% interval of the per-image gain lies above zero."""
    gains = better - worse
    return len(gains) > 1 and bool(gains.mean() - _Z_95 * gains.std(ddof=1) / math.sqrt(len(gains)) > TIE)


def interval(percent: float, images: float) -> tuple[float, float]:
    """Wilson's 95% interval. For a mix, whose images score between 0 and 1, it errs on the wide side."""
    share, spread = min(percent / 100, 1), _Z_95**2 / images
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(0.0, 100 * (middle - half)), min(100.0, 100 * (middle + half))


def accuracy_by_radius(evidence: Evidence, mix: Mix, radii: Array) -> Array:
    """The worst case of one fixed mix, at each of these ascending radii."""
    inside, shares = unpack(mix)
    fooling = np.flatnonzero(evidence.fooled[:, inside].any(1))
    harm = evidence.fooled[:, inside][fooling] @ shares
    # The chance of a wrong answer takes few values. Each adds its step once an image has such an example in reach.
    lost, levels = np.zeros(len(radii)), np.unique(harm)
    for level, step in zip(levels, np.diff(levels, prepend=0), strict=True):
        lost += step * evidence.images_reached(fooling[harm >= level], radii)
    return 100 * (1 - lost / evidence.images)
