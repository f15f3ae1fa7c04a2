"""The CP-SAT model of finishing a set of components as early as possible on several workers."""

import math
import threading
from functools import lru_cache
from typing import Any

from ortools.sat.python import cp_model

from ..clock import Clock
from ..errors import PlannerError
from ..sets import members
from .timetable import Timetable
from .workload import Workload

# Without a time limit each solve gets this much of CP-SAT's own work measure, so results repeat exactly.
_EFFORT = 2.0

Job = tuple[int, tuple[int, ...]]
"""A duration, and the earlier jobs that it waits for."""


def shorten(workload: Workload, known: Timetable, workers: int, clock: Clock) -> tuple[list[int], int]:
    """An order of starting that finishes earlier than `known` (empty if none was found), and a lower bound."""
    components = [slot.component for slot in known.slots]
    unit = math.gcd(*(workload.ticks[index] for index in components))
    jobs = tuple(
        (workload.ticks[index] // unit, tuple(map(components.index, members(workload.requires[index]))))
        for index in components
    )
    window = -(-known.lower_bound // unit), known.finish // unit
    if clock.is_limited:  # Half of what is left, so that one hard set cannot starve the others.
        starts, bound = _solve(jobs, workers, *window, clock.left() / 2, math.inf)
    else:  # Rounded, so that the same question finds its answer in the cache.
        starts, bound = _solve(jobs, workers, *window, round(clock.left(), 0), _EFFORT)
    return [components[job] for job in sorted(range(len(starts)), key=starts.__getitem__)], bound * unit


@lru_cache(maxsize=4096)
def _solve(
    jobs: tuple[Job, ...], workers: int, lowest: int, known: int, seconds: float, effort: float
) -> tuple[list[int], int]:
    if lowest >= known:
        return [], known
    model = cp_model.CpModel()
    finish = model.new_int_var(lowest, known - 1, "finish")
    starts = [model.new_int_var(0, known - duration, "") for duration, _ in jobs]
    _respect_prerequisites(model, jobs, starts, finish)
    _share_workers(model, jobs, starts, finish, workers)
    model.minimize(finish)

    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1  # With more, the answer varies from run to run.
    solver.parameters.catch_sigint_signal = False
    solver.parameters.max_deterministic_time = effort
    solver.parameters.max_time_in_seconds = seconds
    status = _solve_interruptibly(solver, model)
    if status == cp_model.MODEL_INVALID:
        raise PlannerError(f"the scheduling model is invalid: {model.validate()}")
    if status == cp_model.INFEASIBLE:
        return [], known
    if status == cp_model.UNKNOWN:
        return [], lowest
    bound = solver.value(finish) if status == cp_model.OPTIMAL else int(solver.best_objective_bound)
    return [solver.value(start) for start in starts], max(lowest, bound)


def _respect_prerequisites(model: Any, jobs: tuple[Job, ...], starts: list[Any], finish: Any) -> None:
    for start, (duration, waits_for) in zip(starts, jobs, strict=True):
        model.add(start + duration <= finish)
        for earlier in waits_for:
            model.add(start >= starts[earlier] + jobs[earlier][0])


def _share_workers(model: Any, jobs: tuple[Job, ...], starts: list[Any], finish: Any, workers: int) -> None:
    timed = sorted((job for job in range(len(jobs)) if jobs[job][0]), key=lambda job: -jobs[job][0])
    intervals = [model.new_fixed_size_interval_var(starts[job], jobs[job][0], "") for job in timed]
    model.add_cumulative(intervals, [1] * len(timed), workers)
    # Implied by the above, but it tells the solver that jobs cannot be split to even out the load.
    loads: list[list[Any]] = [[] for _ in range(workers)]
    for rank, job in enumerate(timed):
        chosen = [model.new_bool_var("") for _ in range(min(workers, rank + 1))]
        model.add_exactly_one(chosen)
        for load, is_here in zip(loads, chosen, strict=False):
            load.append(jobs[job][0] * is_here)
    for load in loads:
        model.add(sum(load) <= finish)


def _solve_interruptibly(solver: Any, model: Any) -> Any:
    """Python handles Ctrl-C only in its main thread, and only while that is not inside the solver."""
    statuses, ended = [], threading.Event()

    def solve() -> None:
        try:
            statuses.append(solver.solve(model))
        finally:
            ended.set()

    thread = threading.Thread(target=solve)
    try:
        thread.start()
        ended.wait()
    finally:
        while thread in threading.enumerate() and not ended.wait(0.01):
            solver.stop_search()
    return statuses[0]
