"""Scores as they are printed, and as they are typed back as a target."""

import math
from collections.abc import Sequence

from ..scoring.game import TIE

NEAR = 0.011
"""Scores further apart than this never print alike."""


def first_to_reach(scores: Sequence[float], target: float) -> int | None:
    """The position among ascending scores. One that is printed as the target reaches it, unless another equals it."""
    equal = (at for at, score in enumerate(scores) if abs(score - target) <= TIE / 2)
    enough = (at for at, score in enumerate(scores) if score >= target - TIE or float(f"{score:.2f}") == target)
    return next(equal, next(enough, None))


def score_text(score: float, others: Sequence[float]) -> str:
    """Two decimals, or as many as tell it from the other scores on the frontier."""
    scores = sorted([score, *(other for other in others if TIE < abs(other - score) < NEAR)])
    texts = [f"{score:.2f}", *(f"{math.floor(score * 10**n) / 10**n:.{n}f}" for n in range(3, 8))]
    return next((text for text in texts if first_to_reach(scores, float(text)) == scores.index(score)), repr(score))
