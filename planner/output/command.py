"""The command line that gives a plan."""

import shlex

from ..search.problem import Problem


def plan_command(problem: Problem, *, with_study: bool = True) -> str:
    study, request = problem.study, problem.request
    options: list[tuple[str, object]] = [
        ("study", (study.bundled_as or study.folder or "STUDY_FOLDER") if with_study else None),
        ("budget", None if request.budget is None else f"{request.budget:.15g}s"),
        ("objective", None if request.objective == "worst-case" else request.objective),
        *(("attack", name) for name in request.attacks if problem.selects_attacks),
        *(("have", name) for name in request.have),
        *(("cost", f"{name}={seconds:.15g}s") for name, seconds in request.costs.items()),
        ("min-clean", None if request.min_clean is None else f"{request.min_clean:.15g}%"),
        ("target", None if request.target is None else f"{request.target:.15g}%"),
        ("workers", None if request.workers == 1 else request.workers),
        ("epsilon", None if request.epsilon == study.manifest.epsilon else request.epsilon),
        ("time-limit", None if request.time_limit is None else f"{request.time_limit:.15g}s"),
    ]
    given = (f"--{option} {shlex.quote(str(value))}" for option, value in options if value is not None)
    return " ".join(["planner plan", *given])
