"""From a study and a request to a schedule. The CLI, the app and the Python API all come through here."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..clock import Clock
from ..durations import format_seconds, to_seconds, to_ticks
from ..errors import NothingFits, some_of
from ..scoring.game import TIE, Outcome
from ..scoring.rows import RowGame
from ..scoring.scores import scores_of
from ..sets import mask_of
from ..study.evidence import JOINT
from ..study.folder import DEFAULT_STUDY, bundled_studies, load_bundled, load_study
from ..study.model import Study
from .choice import Choice, Point
from .numbering import order_number
from .problem import Problem
from .request import Request
from .schedule import FrontierPoint, HarmfulAttack, Measured, Schedule
from .timetable import Timetable

_MOST_HARMFUL_LISTED = 10


def plan(
    study: Study | str | os.PathLike[str] = DEFAULT_STUDY,
    budget: float | str | None = None,
    *,
    objective: str = "worst-case",
    attacks: str | Iterable[str] = (),
    have: str | Iterable[str] = (),
    costs: Mapping[str, float | str] | None = None,
    min_clean: float | str | None = None,
    target: float | str | None = None,
    workers: int = 1,
    epsilon: float | None = None,
    time_limit: float | str | None = None,
) -> Schedule:
    """The best schedule. The options are those of `planner plan`; without a budget, time is no object.

    Raises `InputError` for a wrong study or option, and `NothingFits` if no plan meets the request.
    """
    typed: Any = (budget, objective, attacks, have, costs or {}, min_clean, target, workers, epsilon, time_limit)
    return solve(Problem(study if isinstance(study, Study) else load_study(study), Request(*typed)))


def solve(problem: Problem) -> Schedule:
    request = problem.request
    budget = math.inf if request.budget is None else to_ticks(request.budget)
    choice = problem.search.best(budget if request.target is None else _time_to_target(problem, budget))
    if choice is None:
        first = next(problem.search.frontier(), None)
        if first is None:
            raise NothingFits(_why_no_option(problem))
        raise _over_budget(problem, "Nothing fits", "The smallest budget that does", first)
    return _schedule(problem, choice, budget)


def frontier(problem: Problem) -> list[FrontierPoint]:
    points = [_named_point(problem, point) for point in problem.search.frontier()]
    if not points:
        raise NothingFits(_why_no_option(problem))
    return points


def against(problem: Problem) -> str:
    """Which attacks a worst-case figure was tried against."""
    study, request = problem.study, problem.request
    if study.evidence:
        return _joint_attacks(study, request.epsilon)
    if study.manifest.against and len(request.attacks) == len(study.attacks):
        return study.qualified(study.manifest.against)
    return study.qualified(some_of(map(study.attacks.label, request.attacks)))


def _joint_attacks(study: Study, radius: float | None) -> str:
    return study.qualified(f"joint attacks at L2 {radius}")


def _time_to_target(problem: Problem, budget: float) -> int:
    target = problem.request.target
    assert target is not None
    point = next(problem.search.frontier(above=target - 2 * TIE), None)
    if point is None:
        best = frontier(problem)[-1]
        if not problem.search.frontier_is_proved:
            raise NothingFits(
                f"The search found no plan that reaches {target:g}% before it stopped; raise --time-limit."
            )
        raise NothingFits(
            f"No plan reaches {target:g}%. The best at any budget holds {best.score:.2f}%, "
            f"and takes {format_seconds(best.seconds)}."
        )
    if point.ticks > budget:
        raise _over_budget(problem, f"No plan reaches {target:g}%", "The smallest budget that does", point)
    return point.ticks


def _over_budget(problem: Problem, failure: str, remedy: str, point: Point) -> NothingFits:
    components, seconds = problem.study.components, to_seconds(point.ticks)
    trained = some_of(map(components.label, components.ids_in(point.components)))
    if not problem.search.frontier_is_proved:
        failure, remedy = f"{failure}, as far as the search got,", "The smallest budget found"
    return NothingFits(
        f"{failure} in {problem.request.budget:.10g} s. {remedy} is {format_seconds(seconds)} ({trained}).", seconds
    )


def _why_no_option(problem: Problem) -> str:
    if not problem.search.frontier_is_proved:
        return "The search found no plan before it stopped; raise --time-limit."
    if problem.search.options and problem.request.min_clean:
        outcomes = (problem.scores.outcome(o.defenses, 0, problem.clock) for o in problem.search.options)
        highest = max((outcome.clean for outcome in outcomes if outcome), default=0)
        return f"No plan keeps {problem.request.min_clean:g}% on clean images. The most on offer is {highest:.2f}%."
    rows = some_of(f"{row.attack} on {'+'.join(row.targets)}" for row in problem.missing_rows(math.inf))
    return f"No repertoire can be scored, because nobody attacked it. Missing rows: {rows}."


def _schedule(problem: Problem, choice: Choice, budget: float) -> Schedule:
    study, request, workload, attacker = problem.study, problem.request, problem.workload, problem.attacker
    outcome, order = choice.outcome, [slot.component for slot in choice.slots]
    is_proved = choice.is_proved and problem.search.frontier_is_proved
    repertoire = workload.repertoire(mask_of(order))
    is_covered = outcome.support in problem.worst_cases.bounds
    worst_case = attacker.worst_case(outcome.mix) if is_covered else None
    steps = problem.steps(choice.slots)
    if steps:
        # Earlier steps show the best that their repertoire allows. The last shows what is deployed.
        mix, interval = problem.named(outcome.mix), problem.interval(worst_case)
        steps[-1] = replace(steps[-1], mix=mix, score=outcome.score, worst_case=worst_case, interval=interval)
    following = next(problem.search.frontier(above=outcome.score), None)
    return Schedule(
        study=study.name,
        objective=request.objective,
        status="optimal" if is_proved else "feasible",
        bound=None if is_proved else choice.bound,
        budget_seconds=request.budget,
        total_seconds=to_seconds(Timetable(choice.slots).finish),
        score=outcome.score,
        order=order_number(workload, order) if request.workers == 1 else None,
        order_is_exact=choice.order_is_exact,
        workers=request.workers,
        have=study.components.ids_in(workload.have),
        attacks=list(request.attacks),
        against=against(problem),
        epsilon=request.epsilon,
        min_clean=request.min_clean,
        target=request.target,
        repertoire=study.defenses.ids_in(repertoire),
        mix=problem.named(outcome.mix),
        clean=outcome.clean,
        worst_case=worst_case,
        retries=problem.retries(outcome.mix),
        interval=problem.interval(worst_case),
        missed_images=study.evidence.missed.get(outcome.support) if study.evidence else None,
        most_harmful=_most_harmful(problem, outcome) if is_covered else [],
        next=_named_point(problem, following) if following else None,
        measured=_measured(study, study.defenses.ids_in(repertoire)),
        missing_rows=problem.missing_rows(budget),
        steps=steps,
        problem=problem,
    )


def _named_point(problem: Problem, point: Point) -> FrontierPoint:
    score, names = point.outcome.score, problem.study.components.ids
    components = [names[index] for index in problem.workload.completed([], point.components)]
    interval = None if problem.request.objective == "average" else problem.interval(score)
    retries = problem.retries(point.outcome.mix)
    return FrontierPoint(
        to_seconds(point.ticks), score, components, problem.named(point.outcome.mix), interval, retries
    )


def _most_harmful(problem: Problem, outcome: Outcome) -> list[HarmfulAttack]:
    names = problem.study.defenses.ids_in
    if not isinstance(problem.attacker, RowGame):
        return [HarmfulAttack(JOINT, names(outcome.support))]
    rows = problem.attacker.most_harmful(outcome.mix)[:_MOST_HARMFUL_LISTED]
    return [HarmfulAttack(attack, names(targets)) for attack, targets in rows]


def _measured(study: Study, repertoire: list[str]) -> Measured | None:
    name = study.manifest.measured
    if name is None or name not in bundled_studies():
        return None
    other = load_bundled(name)
    radius = other.manifest.epsilon
    if radius is None or not all(defense in other.defenses for defense in repertoire):
        return None
    scores = scores_of(other, "worst-case", tuple(other.attacks.ids), radius)
    outcome = scores.best(other.defenses.mask(repertoire), Clock())
    return Measured(name, radius, outcome.score, _joint_attacks(other, radius)) if outcome else None
