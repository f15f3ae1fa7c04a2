"""Planning speed: python -m benchmarks.planning"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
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
from tests.studies import big_evidence, big_files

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


AT_THE_LIMITS = {
    "200 components, 500 defenses, 10,000 rows": partial(big_files, 200, 500, 10_000, seed=100),
    "100 components, 100 defenses, 50,000 rows": partial(big_files, 100, 100, 50_000, seed=100),
    "20 components, 20 defenses, 50,000 rows": partial(big_files, 20, 20, 50_000, seed=100, largest=6),
    "13 defenses, evidence on 100,000 images": partial(big_evidence, 100_000, 13, seed=100),
}


@contextmanager
def written(make: Callable[[], dict[str, bytes]]) -> Iterator[str]:
    """Another process makes the files, since a command's peak memory starts at its parent's."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
        for name, content in maker.submit(make).result().items():
            Path(folder, name).write_bytes(content)
        yield folder


def seconds_and_gigabytes(*arguments: str) -> tuple[float, float]:
    child = os.posix_spawn(PLANNER, [PLANNER, *arguments], os.environ)
    seconds, (_, status, usage) = timed(partial(os.wait4, child, 0))
    assert status == 0
    return seconds, usage.ru_maxrss / 2**20


def at_the_limits() -> None:
    runs = [
        ("plan --budget=2500", "txt"),
        ("plan --budget=1200 --workers=4", "txt"),
        ("plan --budget=2500", "html"),
        ("robustness", "txt"),
        ("robustness", "json"),
    ]
    for title, make in AT_THE_LIMITS.items():
        print(title)
        with written(make) as folder:
            for words, suffix in runs:
                file = Path(folder, f"result.{suffix}")
                seconds, peak = seconds_and_gigabytes(
                    *words.split(), f"--study={folder}", f"--output={file}", "--force"
                )
                found = re.search(r"holds [\d.]+%.*?(proved best|up to [\d.]+%)", " ".join(head(file).split()))
                note = f"{peak:.2f} GB{' MISSED' if peak > 1 else ''}" + (
                    f"; {found[0][:12]}, {found[1]}" if found else ""
                )
                report(f"  {words}, .{suffix}, s", seconds, most=10, note=note)


def head(file: Path) -> str:
    with file.open() as text:
        return text.read(50_000)


def time_limits() -> None:
    files = big_files(100, 200, 10_000, seed=100)
    for limit in 0.2, 2:
        seconds, _ = timed(partial(plan, parse_study(files), 1200, workers=4, time_limit=limit))
        report(f"100 components, 4 workers, a limit of {limit} s, s", seconds)


if __name__ == "__main__":
    at_the_limits()
    start_up()
    replans()
    random_studies()
    time_limits()
