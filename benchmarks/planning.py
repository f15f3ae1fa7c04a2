"""Planning speed: python -m benchmarks.planning"""

import json
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

from planner import load_study, plan
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.request import Request
from planner.sets import members
from planner.study.folder import parse_study
from planner.study.model import Study
from tests.studies import big_files

from .harness import median_seconds, report, timed

PLANNER = str(Path(sys.executable).with_name("planner"))


def command(*arguments: str) -> bytes:
    return subprocess.check_output(arguments)


def start_up() -> None:
    imports = "import networkx, pandas, ortools.sat.python.cp_model"
    bare = median_seconds(partial(command, sys.executable, "-c", imports), 7)
    for arguments, most in (["plan", "--budget", "400s"], 1.5), (["--help"], 1 / 3):
        seconds = median_seconds(partial(command, PLANNER, *arguments), 7)
        report(f"planner {' '.join(arguments)} / bare import", seconds / bare, most=most, note=f"{seconds:.2f} s")


def replans() -> None:
    paper, measured = load_study(), load_study("fashion-mnist")
    budgets, radii = iter(range(100, 500, 7)), iter(np.linspace(0.3, 1.5, 9).tolist())
    report("warm replan, ms", 1000 * median_seconds(lambda: plan(paper, next(budgets)), 50), most=20)
    slowest = max(timed(lambda: plan(measured, 400, epsilon=next(radii)))[0] for _ in range(9))
    report("replan on 1,000 images at a new radius, slowest, ms", 1000 * slowest, most=300)


def one_program_per_set(study: Study, budget: float) -> float:
    """The peer. It is spared the sets that are over budget, and the order."""
    problem = Problem(study, Request())
    payoffs, best = np.vstack([study.matrix.values, study.matrix.clean]), 0.0
    for option in problem.search.candidates:
        if option.cost <= budget * 10**6:
            inside = members(option.defenses)
            limits = np.hstack([-payoffs[:, inside], np.ones((len(payoffs), 1))])
            ones = [[1] * len(inside) + [0]]
            best = max(best, -linprog([0] * len(inside) + [-1], limits, np.zeros(len(limits)), ones, [1]).fun)
    return best


def random_studies() -> None:
    plans, frontiers = [], []
    for seed in range(100, 105):
        files = big_files(30, 40, 1000, seed)
        for budget in 1000, 2500:
            ours, schedule = timed(partial(plan, parse_study(files), budget))
            peer, score = timed(partial(one_program_per_set, parse_study(files), budget))
            assert schedule.status == "optimal" and abs(schedule.score - score) < 1e-5
            plans.append(peer / ours)
        ours, _ = timed(lambda study=parse_study(files): frontier(Problem(study, Request())))  # noqa: B008
        frontiers.append(timed(partial(one_program_per_set, parse_study(files), np.inf))[0] / ours)
    for what, ratios, least in ("plan", plans, 5), ("frontier", frontiers, 2):
        note = f"from {min(ratios):.1f} to {max(ratios):.1f}"
        report(f"30 components, {what}: times as fast as SciPy", float(np.median(ratios)), least=least, note=note)


def large_study() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in big_files(100, 200, 10_000, seed=100).items():
            Path(folder, name).write_bytes(content)
        base = PLANNER, "plan", "--study", folder, "--budget", "2500", "--format", "json"
        for options in [], ["--workers", "4", "--time-limit", "2"]:
            seconds, printed = timed(partial(command, *base, *options))
            note = "{status}, score {score:.2f}, bound {bound}".format(**json.loads(printed))
            report(f"100 components, whole command {' '.join(options)}, s", seconds, note=note)
        for limit in 0.2, 2:
            seconds, _ = timed(partial(plan, load_study(folder), 1200, workers=4, time_limit=limit))
            report(f"100 components, search with a limit of {limit} s, s", seconds)
    report("peak memory of those commands, GB", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20, most=1)


if __name__ == "__main__":
    start_up()
    replans()
    random_studies()
    large_study()
