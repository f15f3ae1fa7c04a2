"""Choosing among the scored sets of defenses: the best for a budget, and the best at every budget."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

import numpy as np

from ..clock import Clock
from ..scoring.game import TIE, Outcome
from ..scoring.scores import Scores
from ..sets import as_table
from .best_order import best_order, is_larger
from .timetable import Slot, Timetable, in_order
from .timetabler import Timetabler
from .workload import Workload


@dataclass(frozen=True, slots=True)
class Candidate:
    """A scored set of defenses, and what it takes to train."""

    defenses: int
    components: int
    cost: int
    soonest: int
    """No timetable finishes before this. On one worker it is the cost."""
    bound: float


@dataclass(frozen=True)
class Choice:
    """The mix to deploy and the timetable that trains it, by index."""

    outcome: Outcome
    slots: list[Slot]
    is_proved: bool
    bound: float
    order_is_exact: bool


@dataclass(frozen=True)
class Point:
    """A budget at which the best score rises."""

    ticks: int
    outcome: Outcome
    components: int

    def beats(self, score: float) -> bool:
        return self.outcome.score > score + TIE


@lru_cache(maxsize=8)
def _candidates(workload: Workload, scores: Scores, workers: int) -> list[Candidate]:
    """Most promising first. They are cached, since they are the same at every budget."""
    closures = {mask: workload.closure(mask) for mask in scores.sets}
    if scores.game.uses_whole_repertoire:
        closures = {mask: needed for mask, needed in closures.items() if workload.repertoire(needed) == mask}
    table = as_table(list(closures.values()), len(workload.ticks))
    costs = table @ np.array(workload.ticks, np.int64)
    soonest = np.maximum(-(-costs // workers), (table * workload.earliest_end).max(1, initial=0))
    return [
        Candidate(mask, needed, cost, time, scores.bounds[mask])
        for (mask, needed), cost, time in zip(closures.items(), costs.tolist(), soonest.tolist(), strict=True)
    ]


class Search:
    """Branch and bound over the scored sets, most promising first, until the answer is proved or time is up."""

    def __init__(
        self, workload: Workload, scores: Scores, *, workers: int = 1, min_clean: float = 0, clock: Clock | None = None
    ) -> None:
        self.workload, self.scores, self.workers, self.min_clean = workload, scores, workers, min_clean
        self.clock = clock or Clock()
        self.timetabler = Timetabler(workload, workers, self.clock)
        self.frontier_is_proved = True
        self.candidates = _candidates(workload, scores, workers)

    def best(self, budget: float) -> Choice | None:
        affordable = [candidate for candidate in self.candidates if candidate.soonest <= budget]
        score, undecided = self._highest_score(affordable, budget)
        if score is None:
            return None
        tied, is_proved = self._earliest(
            [candidate for candidate in affordable if candidate.bound >= score - TIE], score, budget
        )
        bound = max([score, *undecided])
        return self._largest_area(tied, is_proved and bound <= score + TIE, bound)

    def frontier(self, above: float = -math.inf) -> Iterator[Point]:
        """Candidates wait in order of their soonest finish, and are timetabled only if they would raise the score."""
        hopeful = takewhile(lambda candidate: candidate.bound > above + TIE, self.candidates)
        queue = [(candidate.soonest, candidate.cost, number, False) for number, candidate in enumerate(hopeful)]
        heapq.heapify(queue)
        pending: Point | None = None
        while queue:
            ticks, cost, number, is_timetabled = heapq.heappop(queue)
            if pending and ticks > pending.ticks:
                yield pending
                pending = None
            candidate = self.candidates[number]
            if candidate.bound <= above + TIE:
                continue
            outcome = self._outcome(candidate)
            self.frontier_is_proved &= not self._is_open(candidate)
            if outcome is None or outcome.score <= above + TIE:
                continue
            if is_timetabled or self.workers == 1:
                above, pending = outcome.score, Point(ticks, outcome, candidate.components)
            else:
                timetable = self.timetabler.shortest(candidate.components)
                self.frontier_is_proved &= timetable.is_proved
                heapq.heappush(queue, (timetable.finish, cost, number, True))
        if pending:
            yield pending

    def _highest_score(self, candidates: list[Candidate], budget: float) -> tuple[float | None, list[float]]:
        """Also the bounds of candidates that time did not suffice to decide."""
        score: float | None = None
        undecided = []
        for candidate in candidates:
            if score is not None and candidate.bound <= score:
                break
            outcome = self._outcome(candidate)
            if self._is_open(candidate):
                undecided.append(candidate.bound)
            elif outcome and (score is None or outcome.score > score):
                timetable = self.timetabler.fitting(candidate.components, budget)
                if timetable.finish <= budget:
                    score = outcome.score
                elif timetable.lower_bound <= budget:
                    undecided.append(outcome.score)
        return score, undecided

    def _earliest(self, candidates: list[Candidate], score: float, budget: float) -> tuple[dict[int, Timetable], bool]:
        """The sets of components that reach the score with the earliest finish, then the lowest cost."""
        best = budget, math.inf
        tied: dict[int, Timetable] = {}
        doubts = []
        for candidate in sorted(candidates, key=lambda candidate: (candidate.soonest, candidate.cost)):
            if (candidate.soonest, candidate.cost) > best:
                break
            outcome = self._outcome(candidate)
            if self._is_open(candidate):
                doubts.append((candidate.soonest, candidate.cost))
            elif outcome and outcome.score >= score - TIE:
                timetable = self.timetabler.shortest(candidate.components)
                doubts.append((timetable.lower_bound, candidate.cost))
                if (timetable.finish, candidate.cost) < best:
                    best, tied = (timetable.finish, candidate.cost), {}
                if (timetable.finish, candidate.cost) == best:
                    tied[candidate.components] = timetable
        return tied, min(doubts) >= best

    def _largest_area(self, tied: dict[int, Timetable], is_proved: bool, bound: float) -> Choice:
        ranked: list[tuple[float, float, list[int], Choice]] = []
        for components, timetable in tied.items():
            if ranked and self.clock.is_up():
                break
            order, area, is_exact = best_order(self.workload, self.scores, components, self.clock)
            outcome = self.scores.best(self.workload.repertoire(components), self.clock, self.min_clean)
            assert outcome is not None
            slots = in_order(self.workload, order, self.workers)
            if Timetable(slots).finish > timetable.finish:
                slots = timetable.slots
            choice = Choice(outcome, slots, is_proved, bound, is_exact and self.workers == 1)
            ranked.append((area, -round(outcome.clean, 6), order, choice))
        largest = max(area for area, *_ in ranked)
        return min((entry for entry in ranked if not is_larger(largest, entry[0])), key=lambda entry: entry[1:3])[3]

    def _outcome(self, candidate: Candidate) -> Outcome | None:
        return self.scores.outcome(candidate.defenses, self.min_clean, self.clock)

    def _is_open(self, candidate: Candidate) -> bool:
        return self.scores.is_open(candidate.defenses, self.min_clean)
