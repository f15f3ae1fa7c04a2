"""From a study and a request to a schedule. The CLI, the app and the Python API all come through here."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..clock import SEARCH_SECONDS, SIDE_SECONDS
from ..durations import to_seconds, to_ticks
from ..schedule_file import FrontierPoint
from ..scoring.accuracy import Accuracy
from ..sets import mask_of
from ..study.folder import DEFAULT_STUDY, load_study
from ..study.model import Study
from . import refusals
from .choice import Choice, Point
from .exposure import exposure_of
from .numbering import order_number
from .problem import Problem
from .question import Question
from .request import Request
from .schedule import Proof, Schedule
from .targets import NEAR, first_to_reach, score_text


def plan(
    study: Study | str | os.PathLike[str] = DEFAULT_STUDY, budget: float | str | None = None, **options: Any
) -> Schedule:
    """The best schedule. Without a budget, time is no object.

    The options are the fields of `Request`, which are those of `planner plan`, as numbers or as text.
    Raises `InputError` for a wrong study or option, and `NothingFits` if no plan meets the request.
    """
    request = Request().with_typed(budget=budget, **options)
    return solve(Problem(study if isinstance(study, Study) else load_study(study), request, SEARCH_SECONDS))


def solve(problem: Problem) -> Schedule:
    request = problem.request
    budget = math.inf if request.budget is None else to_ticks(request.budget)
    choice = problem.search.best(budget if request.target is None else _time_to_target(problem, request.target, budget))
    if choice is None:
        first = next(problem.search.frontier(), None)
        raise refusals.no_plan(problem) if first is None else refusals.over_budget(problem, first)
    return _schedule(problem, choice, budget)


def frontier(problem: Problem) -> list[FrontierPoint]:
    """Each budget at which the best score rises."""
    points = list(problem.search.frontier())
    if not points:
        raise refusals.no_plan(problem)
    return [_named_point(problem, point, points) for point in points]


def frontier_beside(question: Question) -> tuple[list[FrontierPoint], bool]:
    """The frontier to draw beside a plan, which may be empty, and whether it is whole."""
    return _frontier_of(question.study, replace(question.request, budget=None, target=None))


@lru_cache(maxsize=8)
def _frontier_of(study: Study, request: Request) -> tuple[list[FrontierPoint], bool]:
    problem = Problem(study, request, SIDE_SECONDS)
    points = list(problem.search.frontier())
    return [_named_point(problem, point, points) for point in points], not problem.was_cut_short


def _points_around(problem: Problem, score: float) -> list[Point]:
    """The frontier's points that might print like `score`, and the one after them."""
    points = []
    for point in problem.search.frontier(above=score - NEAR):
        points.append(point)
        if point.outcome.score > score + NEAR:
            break
    return points


def _time_to_target(problem: Problem, target: float, budget: float) -> int:
    points = _points_around(problem, target)
    position = first_to_reach([point.outcome.score for point in points], target)
    if position is None:
        raise refusals.out_of_reach(problem, frontier(problem)[-1])
    if points[position].ticks > budget:
        raise refusals.over_budget(problem, points[position])
    return points[position].ticks


def _schedule(problem: Problem, choice: Choice, budget: float) -> Schedule:
    study, workload, outcome = problem.study, problem.workload, choice.outcome
    order = [slot.component for slot in choice.slots]
    is_proved = choice.is_proved and problem.search.frontier_is_proved
    repertoire = study.defenses.ids_in(workload.repertoire(mask_of(order)))
    mix, exposure = study.defenses.named(outcome.mix), exposure_of(problem, outcome, repertoire)
    steps = problem.steps(choice.slots)
    if steps:
        # Earlier steps show the best that their repertoire allows. The last shows what is deployed.
        worst = exposure.worst_case
        deployed = {"worst_case": worst and worst.percent, "interval": worst and worst.interval}
        deployed["certified"] = problem.certified(outcome.mix)
        steps[-1] = steps[-1].model_copy(update=deployed | {"mix": mix, "score": outcome.score})
    around = _points_around(problem, outcome.score)
    following = next((point for point in around if point.beats(outcome.score)), None)
    digits = score_text(outcome.score, [point.outcome.score for point in around])
    return Schedule(
        question=problem.question,
        have=study.components.ids_in(workload.have),
        steps=steps,
        order=order_number(workload, order) if problem.request.workers == 1 else None,
        repertoire=repertoire,
        held=Accuracy(outcome.score, mix, problem.question.basis, digits),
        exposure=exposure,
        proof=Proof(None if is_proved else choice.bound, choice.order_is_exact, problem.search.frontier_is_proved),
        next=_named_point(problem, following, _points_around(problem, following.outcome.score)) if following else None,
        missing_rows=problem.missing_rows(budget),
    )


def _named_point(problem: Problem, point: Point, others: Sequence[Point]) -> FrontierPoint:
    study, score, classes = problem.study, point.outcome.score, problem.classes(point.outcome.mix)
    interval = problem.question.basis.interval(score)
    if problem.request.objective == "balanced" and classes and classes.attacked:
        interval = classes.attacked.balanced.interval
    return FrontierPoint(
        seconds=to_seconds(point.ticks),
        score=score,
        score_text=score_text(score, [other.outcome.score for other in others]),
        components=[study.components.ids[index] for index in problem.workload.completed([], point.components)],
        mix=study.defenses.named(point.outcome.mix),
        interval=interval,
        retries=problem.retries(point.outcome.mix),
        worst_case=problem.worst_case(point.outcome.mix),
        certified=problem.certified(point.outcome.mix),
        class_losses=classes.losses if classes else {},
    )
