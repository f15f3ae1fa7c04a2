"""Orders of training side by side: Figure 2 and Table IX."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from ..files import Array
from ..schedule_file import Step
from ..scoring.game import TIE
from ..sets import is_subset, mask_of, members
from . import refusals
from .best_order import best_order
from .numbering import order_number
from .problem import Problem
from .schedule import Schedule
from .timetable import in_order

_MAX_LISTED_COMPONENTS = 5
_BEST_FEW = 5


@dataclass
class Order:
    """Components in order of starting."""

    number: int | None
    name: str
    components: list[str]
    feasible: bool
    steps: list[Step]
    blocked_at: int | None = None
    """The position of the first component that comes before a prerequisite."""
    blocked_by: list[str] = field(default_factory=list)
    """The prerequisites that it lacks."""
    dominated_by: list[str] = field(default_factory=list)
    """Orders that score at least as much at every moment of the budget, and more at some."""
    shortlisted: bool = False
    recommended: bool = False
    """Whether the plan is this order, or its first steps."""


def lists_every_order(untrained: int) -> bool:
    return untrained <= _MAX_LISTED_COMPONENTS


def orders(problem: Problem, schedule: Schedule | None = None, also: Collection[str] = ()) -> list[Order]:
    """Every order of a small study. Of a big one, those of its best few plans, of `schedule`, and `also` these."""
    workload, study = problem.workload, problem.study
    planned = tuple(map(study.components.index, schedule.starting_order)) if schedule else ()
    if lists_every_order(workload.untrained.bit_count()):
        word = "Option" if workload.have else "Order"
        every = enumerate(_every_order(problem), start=1 if workload.have else 0)
        listed = [_order(problem, order, f"{word} {at}", None if workload.have else at) for at, order in every]
        recommended = workload.completed(planned, workload.untrained)
    else:
        listed = [
            _order(problem, order, f"Option {rank}", order_number(workload, order))
            for rank, order in _best_few(problem, schedule, planned, also)
        ]
        recommended = list(planned)
    for order in listed:
        order.recommended = bool(planned) and order.components == [study.components.ids[i] for i in recommended]
    _mark_dominated(problem, [order for order in listed if order.feasible])
    return listed


def starting_score(problem: Problem, min_clean: float = 0) -> float:
    outcome = problem.scores.best(problem.workload.repertoire(0), problem.clock, min_clean)
    return outcome.score if outcome else 0.0


def _order(problem: Problem, order: Sequence[int], name: str, number: int | None) -> Order:
    workload, components = problem.workload, problem.study.components
    early = (at for at, index in enumerate(order) if not is_subset(workload.requires[index], mask_of(order[:at])))
    blocked_at = next(early, None)
    lacking = 0 if blocked_at is None else workload.requires[order[blocked_at]] & ~mask_of(order[:blocked_at])
    return Order(
        number=number,
        name=name,
        components=[components.ids[index] for index in order],
        feasible=blocked_at is None,
        steps=problem.steps(in_order(workload, order, problem.request.workers)) if blocked_at is None else [],
        blocked_at=blocked_at,
        blocked_by=components.ids_in(lacking),
        shortlisted=number in problem.study.manifest.shortlist,
    )


def _every_order(problem: Problem) -> list[tuple[int, ...]]:
    workload = problem.workload
    every = permutations(members(workload.untrained))
    return [order for order in every if order and not workload.requires[order[0]]]


def _best_few(
    problem: Problem, schedule: Schedule | None, planned: Sequence[int], also: Collection[str]
) -> list[tuple[int, Sequence[int]]]:
    """Each with its rank from the top of the frontier, which no change of budget alters."""
    points = list(problem.search.frontier())[::-1]
    if not points:
        raise refusals.no_plan(problem)
    ranks = {rank: point for rank, point in enumerate(points, start=1) if point.components}
    chosen: dict[int, Sequence[int]] = {}
    if schedule and planned:
        chosen[1 + sum(point.beats(schedule.score) for point in points)] = planned
    for rank, point in ranks.items():
        if rank not in chosen and (len(chosen) < _BEST_FEW or f"Option {rank}" in also):
            chosen[rank] = best_order(problem.workload, problem.scores, point.components, problem.clock)[0]
    return sorted(chosen.items())


def _mark_dominated(problem: Problem, feasible: Sequence[Order]) -> None:
    """Under a floor on clean accuracy, a rival must also be no lower among the mixes that keep it."""
    request = problem.request
    budget = math.inf if request.budget is None else request.budget
    moments = sorted({0.0, *(s.end_seconds for order in feasible for s in order.steps if s.end_seconds <= budget)})
    floors = sorted({0, request.min_clean or 0})
    curves = [np.concatenate([_curve(problem, order, moments, floor) for floor in floors]) for order in feasible]
    for order, own in zip(feasible, curves, strict=True):
        if order.recommended:  # Its steps after the plan's end are never trained, and are not to be judged.
            continue
        for other, rival in zip(feasible, curves, strict=True):
            if (rival - own).min() >= -TIE and (rival - own).max() > TIE:
                order.dominated_by.append(other.name)


def _curve(problem: Problem, order: Order, moments: Sequence[float], floor: float) -> Array:
    """The score at each moment."""
    scores = [starting_score(problem, floor)]
    for step in order.steps:
        outcome = problem.scores.best(problem.study.defenses.mask(step.repertoire), problem.clock, floor)
        scores.append(outcome.score if outcome else 0.0)
    return np.array(scores)[np.searchsorted([step.end_seconds for step in order.steps], moments, "right")]
