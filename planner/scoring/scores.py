"""Scores of sets and repertoires, solved only when a bound cannot settle the question."""

import copy
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..clock import Clock
from ..sets import as_table, is_subset
from ..study.model import Study
from .average import AverageGame
from .certified import CertifiedGame
from .classes import balancing_weights
from .game import TIE, Game, Outcome
from .images import ImageGame
from .rows import RowGame


class Scores:
    """A game's sets, each with its bound, and the outcomes solved so far."""

    def __init__(self, game: Game, sets: Sequence[int] | None = None) -> None:
        self.game = game
        self.bounds = {mask: game.bound(mask) for mask in (game.sets if sets is None else sets)}
        self.sets = sorted(self.bounds, key=lambda mask: -self.bounds[mask])
        """Most promising first."""
        self._holders = np.packbits(as_table(self.sets, max(self.sets, default=0).bit_length()).T, axis=1).copy()
        """Per defense, a bit for each set that holds it."""
        self._outcomes: dict[tuple[int, float], Outcome | None] = {}

    def unsolved(self) -> Scores:
        fresh = copy.copy(self)
        fresh._outcomes = {}
        return fresh

    def outcome(self, defenses: int, min_clean: float, clock: Clock) -> Outcome | None:
        """Once time is up, a mix that still needs the solver is left open, and counts as having none."""
        key = defenses, min_clean
        if key not in self._outcomes:
            if defenses.bit_count() > 1 and not self.game.uses_whole_repertoire and clock.is_up():
                return None
            self._outcomes[key] = self.game.solve(defenses, min_clean)
        return self._outcomes[key]

    def is_open(self, defenses: int, min_clean: float) -> bool:
        return (defenses, min_clean) not in self._outcomes

    def within(self, repertoire: int) -> list[int]:
        """Most promising first."""
        lacking = [index for index in range(len(self._holders)) if not repertoire >> index & 1]
        is_out = np.unpackbits(np.bitwise_or.reduce(self._holders[lacking]), count=len(self.sets))
        return [self.sets[position] for position in np.flatnonzero(is_out == 0).tolist()]

    def best(
        self, repertoire: int, clock: Clock, min_clean: float = 0, among: Sequence[int] | None = None
    ) -> Outcome | None:
        """The best mix that a repertoire allows. `among` narrows the sets to look through."""
        if self.game.uses_whole_repertoire:
            return self.outcome(repertoire, min_clean, clock) if repertoire in self.bounds else None
        found: list[Outcome] = []
        highest = 0.0
        for mask in self.within(repertoire) if among is None else among:
            if self.bounds[mask] < highest - TIE:
                break
            if is_subset(mask, repertoire) and (outcome := self.outcome(mask, min_clean, clock)):
                found.append(outcome)
                highest = max(highest, outcome.score)
        return min((outcome for outcome in found if outcome.score >= highest - TIE), key=_preference, default=None)


def _preference(outcome: Outcome) -> tuple[float, int, list[int]]:
    return -round(outcome.clean, 6), len(outcome.mix), list(outcome.mix)


@lru_cache(maxsize=16)
def attacker_of(study: Study, attacks: tuple[str, ...], radius: float | None) -> RowGame | ImageGame:
    if study.evidence is not None and radius is not None:
        return ImageGame(study.evidence, study.matrix.clean, radius)
    return RowGame(study.matrix, attacks)


@lru_cache(maxsize=16)
def scores_of(study: Study, objective: str, attacks: tuple[str, ...], radius: float | None) -> Scores:
    """Cached, so that a new budget or cost solves nothing twice."""
    if objective == "average":
        return Scores(AverageGame(study.matrix, attacks))
    if objective == "balanced":
        assert study.evidence is not None and study.labels is not None and radius is not None
        return Scores(ImageGame(study.evidence, study.matrix.clean, radius, balancing_weights(study.labels)))
    if objective == "certified":
        assert study.evidence is not None and radius is not None
        return Scores(CertifiedGame(study.evidence, study.matrix.clean, radius))
    game = attacker_of(study, attacks, radius)
    if objective == "retries":
        # Each further member is one more way to lose an image, so no mix beats its best member alone.
        return Scores(game, [mask for mask in game.sets if mask.bit_count() == 1])
    return Scores(game)
