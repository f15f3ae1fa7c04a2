"""How long a move of a slider takes to rerun the page: python -m benchmarks.app"""

import os
import statistics
from collections.abc import Sequence
from functools import partial

from planner.ui.server import STUDY_VARIABLE
from tests.apps import App
from tests.studies import big_files

from .harness import report, timed
from .planning import AT_THE_LIMITS, written

SMALL_BUDGETS = (50.0, 80.0, 100.0, 120.0, 150.0, 200.0, 250.0, 300.0, 500.0)
LARGE_BUDGETS = tuple(10 * budget for budget in SMALL_BUDGETS)


def slider_moves(title: str, study: str, stops: Sequence[float], slider: str = "Budget", view: str = "plan") -> None:
    """Each stop is new, so no answer is remembered."""
    os.environ[STUDY_VARIABLE] = study
    app = App(view=view)
    moves = [1000 * timed(partial(app.set, "select_slider", slider, stop))[0] for stop in stops]
    report(f"{title}, ms", statistics.median(moves), most=200, note=f"slowest {max(moves):.0f}")


if __name__ == "__main__":
    for name in "paper-fashion-mnist", "fashion-mnist":
        for view in "plan", "orders", "evidence":
            slider_moves(f"{name}, {view}", name, SMALL_BUDGETS, view=view)
    slider_moves("fashion-mnist, radius", "fashion-mnist", [n / 10 for n in range(1, 10)], "Attack radius")
    for title, make in {"30 components": partial(big_files, 30, 40, 1000, seed=100), **AT_THE_LIMITS}.items():
        with written(make) as folder:
            slider_moves(title, folder, LARGE_BUDGETS)
