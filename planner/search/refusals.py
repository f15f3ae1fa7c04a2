"""Why no plan meets a request. Each refusal names the conditions that caused it."""

import math

from ..durations import exact_seconds, to_seconds
from ..errors import NothingFits, some_of
from ..schedule_file import FrontierPoint
from .choice import Point
from .problem import Problem


def over_budget(problem: Problem, point: Point) -> NothingFits:
    """`point` is the quickest plan that meets everything but the budget."""
    request, components, seconds = problem.request, problem.study.components, to_seconds(point.ticks)
    failure = "Nothing fits" if request.target is None else f"No plan reaches {request.target:.10g}%"
    remedy = "The smallest budget that does"
    if not problem.search.frontier_is_proved:
        failure, remedy = f"{failure}, as far as the search got,", "The smallest budget found"
    trained = some_of(map(components.label, components.ids_in(point.components)))
    return NothingFits(
        f"{failure} in {exact_seconds(request.budget or 0)} s{_floor(problem)}. "
        f"{remedy} is {exact_seconds(seconds)} s ({trained}).",
        seconds,
    )


def out_of_reach(problem: Problem, best: FrontierPoint) -> NothingFits:
    target = f"{problem.request.target:.10g}%{_floor(problem)}"
    held = f"holds {best.score_text}%, and takes {exact_seconds(best.seconds)} s"
    if not problem.search.frontier_is_proved:
        return NothingFits(
            f"The search stopped before it found a plan that reaches {target}. "
            f"The best found {held}; a longer time limit may find more."
        )
    kept = "that keeps that floor" if problem.request.min_clean else "at any budget"
    return NothingFits(f"No plan reaches {target}. The best {kept} {held}.")


def no_plan(problem: Problem) -> NothingFits:
    """At any budget."""
    search, floor = problem.search, problem.request.min_clean
    if not search.frontier_is_proved:
        return NothingFits("The search stopped before it found a plan; give it a longer time limit.")
    if search.candidates and floor:
        # Rounded down, so that it can be typed as the floor.
        highest = math.floor(100 * problem.highest_clean() + 1e-6) / 100
        offer = f"The most on offer is {highest:.2f}%"
        if problem.request.objective == "certified":
            offer += ", among the certified defenses and those of their mixes that were attacked"
        return NothingFits(f"No plan keeps {floor:.10g}% on clean images. {offer}.")
    rows = some_of(f"{row.attack} on {'+'.join(row.targets)}" for row in problem.missing_rows(math.inf))
    return NothingFits(f"No repertoire can be scored, because not every attack aimed at it. Missing rows: {rows}.")


def _floor(problem: Problem) -> str:
    floor = problem.request.min_clean
    return f" with at least {floor:.10g}% on clean images" if floor else ""
