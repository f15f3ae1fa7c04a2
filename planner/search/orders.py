"""Orders of training side by side: Figure 2 and Table IX."""

from dataclasses import dataclass, field
from itertools import permutations

from ..scoring.game import TIE
from ..sets import is_subset, mask_of, members
from .numbering import order_number
from .order import best_order
from .problem import Problem
from .schedule import Step
from .timetable import in_order

MAX_LISTED_COMPONENTS = 5
_BEST_FEW = 5


@dataclass
class Order:
    number: int | None
    name: str
    components: list[str]
    feasible: bool
    steps: list[Step]
    blocked_at: int | None = None
    """The position of the first component that comes before a prerequisite."""
    dominated_by: list[str] = field(default_factory=list)
    """Orders that score at least as much at every moment, and more at some."""
    shortlisted: bool = False


def lists_every_order(problem: Problem) -> bool:
    return problem.workload.untrained.bit_count() <= MAX_LISTED_COMPONENTS


def orders(problem: Problem) -> list[Order]:
    """Every order of a small study. Of a big one, the best order for each of its best few plans."""
    workload, study = problem.workload, problem.study
    is_complete = lists_every_order(problem)
    listed = []
    for position, order in enumerate(_every_order(problem) if is_complete else _best_few(problem)):
        early = (at for at, index in enumerate(order) if not is_subset(workload.requires[index], mask_of(order[:at])))
        blocked_at = next(early, None)
        number = position if is_complete and not workload.have else order_number(workload, order)
        listed.append(
            Order(
                number=number,
                name=f"Order {number}" if is_complete and number is not None else f"Option {position + 1}",
                components=[study.components.ids[index] for index in order],
                feasible=blocked_at is None,
                steps=problem.steps(in_order(workload, order, 1)) if blocked_at is None else [],
                blocked_at=blocked_at,
                shortlisted=number in study.manifest.shortlist,
            )
        )
    _mark_dominated([order for order in listed if order.feasible], starting_score(problem))
    return listed


def starting_score(problem: Problem) -> float:
    outcome = problem.scores.best(problem.workload.repertoire(0), problem.clock)
    return outcome.score if outcome else 0.0


def _every_order(problem: Problem) -> list[tuple[int, ...]]:
    workload = problem.workload
    every = permutations(members(workload.untrained))
    return [order for order in every if order and not workload.requires[order[0]]]


def _best_few(problem: Problem) -> list[tuple[int, ...]]:
    """The plans that score highest, and among them always the one for the budget."""
    points = [point for point in problem.search.frontier() if point.components][::-1]
    budget = problem.request.budget
    affordable = [point for point in points if budget is not None and point.ticks <= budget * 10**6 + 0.5][:1]
    chosen = [point for point in points if point not in affordable][: _BEST_FEW - len(affordable)] + affordable
    chosen.sort(key=lambda point: -point.ticks)
    return [tuple(best_order(problem.workload, problem.scores, p.components, problem.clock)[0]) for p in chosen]


def _mark_dominated(feasible: list[Order], start: float) -> None:
    moments = sorted({0.0, *(step.end_seconds for order in feasible for step in order.steps)})

    def curve(order: Order) -> list[float]:
        done = ([step.score or 0.0 for step in order.steps if step.end_seconds <= moment] for moment in moments)
        return [scores[-1] if scores else start for scores in done]

    curves = [curve(order) for order in feasible]
    for order, own in zip(feasible, curves, strict=True):
        for other, rival in zip(feasible, curves, strict=True):
            leads = [theirs - ours for ours, theirs in zip(own, rival, strict=True)]
            if min(leads) >= -TIE and max(leads) > TIE:
                order.dominated_by.append(other.name)
